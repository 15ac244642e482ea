//! Across channels once for each spectrum, then along time once for each block.

use std::time::{Duration, Instant};

use fearless_simd::Simd;
use ipfb_engine::{Blocks, EngineError, Layout, Probe, Processor};
use ipfb_plan::Plan;
use ipfb_signal::{Complex32, narrow};

use super::{
    Recipe, Scratch, Site,
    across_channels::{AcrossChannels, Rows},
    along_time::AlongTime,
    dual_filter::DualFilter,
    rounded::DataRounding,
    tiles::{KeptRows, Ring, RingShape, Strip, shared_part},
};
use crate::{
    lanes::{Lanes, Prefetcher},
    workers::Workers,
};

/// The two methods differ only in what they do along time.
enum SecondPass<S: Simd> {
    Fft(AlongTime<S>),
    Dual(DualFilter<S>),
}

pub struct TwoPasses<S: Simd> {
    across: AcrossChannels<S>,
    along: SecondPass<S>,
    /// Empty if every one is 1.
    phases: Vec<Complex32>,
    dc_between_channels: bool,
    /// Holds a batch's spectra, so those where it overlaps the batch before are not transformed again.
    ring: Ring,
    rounding: DataRounding,
    workers: Workers<Scratch<S>>,
    times: [(&'static str, Duration); 2],
}

impl<S: Simd> TwoPasses<S> {
    pub(super) fn bytes(_: S, recipe: Recipe<'_>) -> usize {
        let layout @ Layout { geometry, .. } = recipe.layout();
        let tiling = AcrossChannels::<S>::tiling(recipe);
        let tables = match recipe.plan.inversion.dual() {
            Some(dual) => DualFilter::<S>::bytes(geometry, dual, tiling),
            None => tiling.tiles() * AlongTime::<S>::twiddles_for_tile(geometry) * size_of::<Lanes<S>>(),
        };
        let ring = RingShape::new(tiling, geometry.spectra_for(layout.batch_blocks)).bytes(tiling);
        ring + tables + recipe.options.thread_count() * Scratch::<S>::bytes(layout)
    }

    pub(super) fn new(simd: S, recipe: Recipe<'_>) -> Result<Self, EngineError> {
        let plan @ &Plan { geometry, .. } = recipe.plan;
        let mut across = AcrossChannels::new(simd, recipe);
        let phases = if plan.has_channel_phases() { &plan.channel_phases[..] } else { &[] };
        let mut phases: Vec<Complex32> = phases.iter().copied().map(narrow).collect();
        let mut along = match plan.inversion.dual() {
            Some(dual) => SecondPass::Dual(DualFilter::new(simd, plan, dual, across.tiling)),
            None => SecondPass::Fft(AlongTime::new(simd, plan, across.tiling)),
        };
        if let Some(round) = recipe.rounder {
            round(Site::Twiddles, bytemuck::cast_slice_mut(&mut phases));
            across.round_tables(round);
            match &mut along {
                SecondPass::Fft(along) => along.round_tables(round),
                SecondPass::Dual(along) => along.round_tables(round),
            }
        }
        Ok(Self {
            along,
            phases,
            dc_between_channels: plan.dc_between_channels(),
            ring: Ring::new(across.tiling, geometry.spectra_for(recipe.layout().batch_blocks))?,
            rounding: DataRounding::new(recipe),
            workers: Workers::new(recipe.options, || Ok(Scratch::new(simd, &across, geometry.fft_length)))?,
            across,
            times: Default::default(),
        })
    }
}

impl<S: Simd> Processor for TwoPasses<S> {
    #[allow(unsafe_code, reason = "threads share the output")]
    fn process(&mut self, blocks: Blocks<'_>, _: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let start = Instant::now();
        let Blocks { layout, first, count: blocks, input, output, whole_output_bytes } = blocks;
        let Layout { geometry, input: format, .. } = layout;
        let rows = self.ring.shape.rows;
        let first_row = |block: usize| ((first % rows as u64) as usize + block) * geometry.hop() % rows;
        let first_new = first_row(0) + layout.known_spectra(first);
        let samples = self.rounding.spectra(input);
        let spectra = Rows { samples, format, factors: &self.phases, factor_channels: geometry.channels };
        self.across.run(&self.workers, spectra, &mut self.ring, first_new);
        self.rounding
            .apply(Site::AfterPass(0), self.ring.rows_mut(first_new, input.len() / layout.spectrum_bytes()));
        let across_time = start.elapsed();

        let tiling = self.across.tiling;
        let floats = bytemuck::cast_slice_mut(output);
        let output = shared_part(whole_output_bytes, floats);
        let work_values = match &self.along {
            SecondPass::Fft(along) => along.work_values(),
            SecondPass::Dual(along) => along.work_values(),
        };
        // A tile's blocks follow each other, so the rows where they overlap are still in the cache.
        self.workers.for_each(tiling.tiles() * blocks, |scratch, index| {
            let (tile, block) = (index / blocks, index % blocks);
            let (now, then) = match block + 1 < blocks {
                true => {
                    self.ring.stretches(tile, (first_row(block) + geometry.fft_length) % rows, geometry.hop())
                }
                false => self.ring.stretches(tile + 1, first_row(0), geometry.fft_length),
            };
            let (mut context, work) = scratch.context(Prefetcher::new(now, then, work_values));
            // SAFETY: each task has its own columns of its own block.
            unsafe {
                output.write_part(|writer| {
                    let strip = Strip::new(writer, tiling, tile, block * geometry.kept_rows());
                    let kept = KeptRows::new(strip, geometry, self.dc_between_channels);
                    let rows = (tile, self.ring.tile(tile), first_row(block));
                    match &self.along {
                        SecondPass::Fft(along) => along.run(&mut context, work, rows, kept),
                        SecondPass::Dual(along) => along.run(&mut context, work, rows, kept),
                    }
                });
            }
        });
        self.rounding.apply(Site::Output, [floats]);
        self.times = [("across_channels", across_time), ("along_time", start.elapsed() - across_time)];
        Ok(())
    }

    fn steps(&self) -> &[(&'static str, Duration)] {
        &self.times
    }
}
