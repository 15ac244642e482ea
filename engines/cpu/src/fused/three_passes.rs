//! Along time, across channels with the whole response, and along time again.

use std::time::{Duration, Instant};

use bytemuck::cast_slice;
use fearless_simd::Simd;
use ipfb_engine::{Blocks, EngineError, History, Layout, Pages, Probe, Processor, Spectra};
use ipfb_plan::Geometry;
use ipfb_signal::{Complex, Complex32, Component, SampleFormat, with_component};

use super::{
    Recipe, Rounder, Scratch, Site,
    across_channels::{AcrossChannels, Rows},
    rounded::DataRounding,
    tiles::{ColumnTwiddles, KeptRows, Ring, RingShape, Strip, Tiling, shared, shared_part},
};
use crate::{
    lanes::{LaneFft, Lanes, Prefetcher, SharedBuffer, Sink, lane_count},
    workers::Workers,
};

/// How many rows ahead the first pass fetches its input, which the processor cannot predict.
const ROWS_AHEAD: usize = 24;

pub struct ThreePasses<S: Simd> {
    forward: Forward,
    across: AcrossChannels<S>,
    inverse: Inverse<S>,
    /// `[slot][channel]`.
    response: Vec<Complex32>,
    history: History,
    /// K rows for each block, at j mod K, laid out as spectra are.
    bins: Pages<f32>,
    joined: Ring,
    rounding: DataRounding,
    workers: Workers<Scratch<S>>,
    times: [(&'static str, Duration); 3],
}

/// The size of the low part of a slot's number: a divisor of K/2, so that the high part settles j's sign.
fn low_slots(geometry: Geometry) -> usize {
    let half = geometry.kept_bins() / 2;
    let divisors = (1..=half).filter(|&lows| half.is_multiple_of(lows));
    divisors.min_by_key(|lows| lows + 2 * half / lows).unwrap_or(1)
}

impl<S: Simd> ThreePasses<S> {
    pub(super) fn bytes(_: S, recipe: Recipe<'_>) -> usize {
        let Recipe { plan, options, .. } = recipe;
        let layout @ Layout { geometry, .. } = recipe.layout();
        let tiling = AcrossChannels::<S>::tiling(recipe);
        let rows = layout.batch_blocks * geometry.kept_bins();
        let lows = low_slots(geometry);
        let twiddles = tiling.tiles() * (lows + geometry.kept_bins() / lows) * size_of::<Lanes<S>>();
        let values = rows * geometry.width() + plan.weighted_channels() * geometry.kept_bins();
        let buffers = values * size_of::<Complex32>() + RingShape::new(tiling, rows).bytes(tiling);
        buffers + twiddles + History::bytes(&layout) + options.thread_count() * Scratch::<S>::bytes(layout)
    }

    pub(super) fn new(simd: S, recipe: Recipe<'_>) -> Result<Self, EngineError> {
        let Recipe { plan, options, .. } = recipe;
        let layout @ Layout { geometry, .. } = recipe.layout();
        let across = AcrossChannels::new(simd, recipe);
        let (kept, lows) = (geometry.kept_bins(), low_slots(geometry));
        let highs = (0..kept).step_by(lows).map(|slot| plan.bin_at(slot) + plan.bin_shift());
        let shifts: Vec<i64> = (0..lows as i64).chain(highs).collect();
        let taper = plan.taper.iter().map(|&weight| weight as f32).collect();
        let mut engine = Self {
            rounding: DataRounding::new(recipe),
            forward: Forward { layout, taper, fft: LaneFft::new(geometry.fft_length) },
            inverse: Inverse {
                geometry,
                tiling: across.tiling,
                lows,
                twiddles: ColumnTwiddles::new(simd, plan, across.tiling, &shifts),
                fft: LaneFft::new(kept),
                dc_between_channels: plan.dc_between_channels(),
            },
            response: plan.response_table(),
            history: History::new(&layout)?,
            bins: Pages::new(2 * layout.batch_blocks * kept * geometry.width())?,
            joined: Ring::new(across.tiling, layout.batch_blocks * kept)?,
            workers: Workers::new(options, || Ok(Scratch::new(simd, &across, geometry.fft_length)))?,
            across,
            times: Default::default(),
        };
        recipe.rounder.into_iter().for_each(|round| engine.round_tables(round));
        Ok(engine)
    }

    fn round_tables(&mut self, round: &Rounder) {
        round(Site::Response, &mut self.forward.taper);
        round(Site::Response, bytemuck::cast_slice_mut(&mut self.response));
        let tables = self.forward.fft.twiddles().chain(self.inverse.fft.twiddles());
        tables.for_each(|table| round(Site::Twiddles, table));
        self.inverse.twiddles.round_tables(round);
        self.across.round_tables(round);
    }
}

impl<S: Simd> Processor for ThreePasses<S> {
    fn process(&mut self, blocks: Blocks<'_>, _: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let start = Instant::now();
        let Blocks { layout, first, count: blocks, input, output, whole_output_bytes } = blocks;
        let geometry = layout.geometry;
        let input = self.rounding.spectra(input);
        let bins = &mut self.bins[..2 * blocks * geometry.kept_bins() * geometry.width()];
        self.history.extend(first, input, |spectra| self.forward.run(&self.workers, spectra, bins));
        self.rounding.apply(Site::AfterPass(0), [&mut *bins]);
        let transformed = start.elapsed();
        let rows = Rows {
            samples: cast_slice(bins),
            format: SampleFormat::F32,
            factors: &self.response,
            factor_channels: self.response.len() / geometry.kept_bins(),
        };
        self.across.run(&self.workers, rows, &mut self.joined, 0);
        self.rounding.apply(Site::AfterPass(1), self.joined.rows_mut(0, blocks * geometry.kept_bins()));
        let joined = start.elapsed();
        let floats = bytemuck::cast_slice_mut(output);
        self.inverse.run(&self.workers, &self.joined, blocks, shared_part(whole_output_bytes, floats));
        self.rounding.apply(Site::Output, [floats]);
        self.times = [
            ("forward_along_time", transformed),
            ("across_channels", joined - transformed),
            ("inverse_along_time", start.elapsed() - joined),
        ];
        Ok(())
    }

    fn steps(&self) -> &[(&'static str, Duration)] {
        &self.times
    }
}

/// The taper and the FFT of length N.
struct Forward {
    layout: Layout,
    taper: Vec<f32>,
    fft: LaneFft,
}

impl Forward {
    #[allow(unsafe_code, reason = "threads share the bins")]
    fn run<S: Simd>(&self, workers: &Workers<Scratch<S>>, spectra: Spectra<'_>, bins: &mut [f32]) {
        let geometry = self.layout.geometry;
        let blocks = bins.len() / (2 * geometry.kept_bins() * geometry.width());
        let tiling = Tiling { runs: 1, run_columns: geometry.width(), lanes: lane_count::<S>() };
        let bins = shared(bins);
        workers.for_each(tiling.tiles() * blocks, |scratch, index| {
            let (tile, block) = (index % tiling.tiles(), index / tiling.tiles());
            let (mut context, work) = scratch.context(Prefetcher::default());
            let place = (block * geometry.hop(), tiling.columns(tile).start);
            with_component!(self.layout.input, T => self.gather::<S, T>(context.simd, spectra, place, work));
            // SAFETY: each task has its own columns of its own block.
            unsafe {
                bins.write_part(|writer| {
                    let strip = Strip::new(writer, tiling, tile, block * geometry.kept_bins());
                    let sink = KeptBins { strip, length: geometry.fft_length, kept: geometry.kept_bins() };
                    self.fft.transform(&mut context, work, sink);
                });
            }
        });
    }

    #[inline(never)]
    fn gather<S: Simd, T: Component>(
        &self,
        simd: S,
        spectra: Spectra<'_>,
        (first_spectrum, column): (usize, usize),
        work: &mut [Lanes<S>],
    ) {
        let samples =
            |time: usize| &cast_slice::<u8, Complex<T>>(spectra.get(first_spectrum + time))[column..];
        simd.vectorize(
            #[inline(always)]
            move || {
                for (time, (value, &weight)) in work.iter_mut().zip(&self.taper).enumerate() {
                    let later = samples((time + ROWS_AHEAD).min(self.taper.len() - 1));
                    Prefetcher::fetch(cast_slice(&later[..later.len().min(lane_count::<S>())]));
                    *value = Lanes::unpack_padded(simd, samples(time)) * weight;
                }
            },
        );
    }
}

/// Stores bin j in row j mod K, if it is kept.
struct KeptBins<'a> {
    strip: Strip<'a>,
    length: usize,
    kept: usize,
}

impl<S: Simd> Sink<S> for KeptBins<'_> {
    #[inline(always)]
    fn store(&mut self, bin: usize, value: Lanes<S>) {
        if bin < self.kept / 2 {
            self.strip.write(bin, value);
        } else if bin >= self.length - self.kept / 2 {
            self.strip.write(bin - (self.length - self.kept), value);
        }
    }
}

/// The column twiddle, the inverse FFT of length K and the discard.
struct Inverse<S: Simd> {
    geometry: Geometry,
    tiling: Tiling,
    lows: usize,
    /// For each low part of a slot, then for each high part.
    twiddles: ColumnTwiddles<S>,
    fft: LaneFft,
    dc_between_channels: bool,
}

impl<S: Simd> Inverse<S> {
    #[allow(unsafe_code, reason = "threads share the output")]
    fn run(&self, workers: &Workers<Scratch<S>>, joined: &Ring, blocks: usize, output: SharedBuffer<'_>) {
        let kept = self.geometry.kept_bins();
        workers.for_each(self.tiling.tiles() * blocks, |scratch, index| {
            let (tile, block) = (index / blocks, index % blocks);
            let (now, then) = joined.stretches((index + 1) / blocks, (index + 1) % blocks * kept, kept);
            let (mut context, work) = scratch.context(Prefetcher::new(now, then, kept * self.fft.sweeps()));
            let rows = &joined.tile(tile)[block * kept * Lanes::<S>::FLOATS..];
            self.twiddle(context.simd, rows, self.twiddles.of(tile), work);
            // SAFETY: each task has its own columns of its own block.
            unsafe {
                output.write_part(|writer| {
                    let strip = Strip::new(writer, self.tiling, tile, block * self.geometry.kept_rows());
                    let sink = KeptRows::new(strip, self.geometry, self.dc_between_channels);
                    self.fft.transform(&mut context, work, sink);
                });
            }
        });
    }

    /// Also swaps the parts, so that the forward transform acts as an inverse one.
    #[inline(never)]
    fn twiddle(&self, simd: S, rows: &[f32], twiddles: &[Lanes<S>], work: &mut [Lanes<S>]) {
        let (of_lows, of_highs) = twiddles.split_at(self.lows);
        simd.vectorize(
            #[inline(always)]
            move || {
                for (high, (values, &of_high)) in work.chunks_mut(self.lows).zip(of_highs).enumerate() {
                    for (low, (value, &of_low)) in values.iter_mut().zip(of_lows).enumerate() {
                        *value =
                            (Lanes::read(simd, rows, high * self.lows + low) * of_high * of_low).swapped();
                    }
                }
            },
        );
    }
}
