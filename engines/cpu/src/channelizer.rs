//! One streaming filterbank in f32: a window of taps that slides along the input, in any convention.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use ipfb_engine::Options;
use ipfb_plan::{Convention, Filterbank};
use ipfb_signal::{Complex, Complex32, Component, narrow};
use rustfft::{Fft, FftPlanner};

use crate::{
    Result,
    lanes::{SimdLevel, lane_count, unrolled, with_simd},
    workers::Workers,
};

/// Vectors that are summed side by side, to hide the latency of each sum.
const STRIP_VECTORS: usize = 8;

/// Complex values in the widest strip. Rows are padded to a multiple of it.
const STRIP_VALUES: usize = 64;

/// One filterbank of a [`crate::Channelizer`].
pub struct Polyphase {
    bank: Filterbank,
    polarisations: usize,
    window: Window,
    workers: Workers<Scratch>,
    /// Each series' samples from the start of the next window.
    pending: Vec<Vec<Complex32>>,
    samples_seen: u64,
    next_window: u64,
    /// The first spectra of `mid`, which it gives last.
    wrapped: Vec<Complex32>,
    spectra: Vec<Complex32>,
}

struct Window {
    simd: SimdLevel,
    channels: usize,
    /// M, padded to whole strips.
    padded: usize,
    rows: usize,
    /// `[strip][row][value]`, scaled, and each given twice: for the real part and for the imaginary one.
    taps: Vec<f32>,
    /// The mixers' phase at the first window's first sample, in samples.
    origin: usize,
    fft: Arc<dyn Fft<f32>>,
}

struct Scratch {
    sums: Vec<Complex32>,
    bins: Vec<Complex32>,
    fft: Vec<Complex32>,
}

impl Polyphase {
    /// Spectra that a thread makes together, while each strip of taps is in the first-level cache.
    pub const TASK_SPECTRA: usize = 16;

    /// A channelizer from `[time][group][polarisation]` to `[time][group][channel][polarisation]`.
    pub fn new(bank: &Filterbank, groups: usize, polarisations: usize, options: &Options) -> Result<Self> {
        let window = Window::new(bank, SimdLevel::choose(options)?.1);
        let zeros = |count| vec![Complex32::ZERO; count];
        let scratch = || {
            let sums = zeros(Self::TASK_SPECTRA * window.padded);
            Ok(Scratch { sums, bins: zeros(bank.channels), fft: zeros(window.fft.get_inplace_scratch_len()) })
        };
        Ok(Self {
            bank: bank.clone(),
            polarisations,
            workers: Workers::new(options, scratch)?,
            window,
            pending: vec![zeros(bank.convention.lead.max(0) as usize); groups * polarisations],
            samples_seen: 0,
            next_window: 0,
            wrapped: Vec::new(),
            spectra: Vec::new(),
        })
    }

    /// Takes more of the input, and gives the spectra that it completes.
    pub fn push<T: Component>(&mut self, samples: &[Complex<T>]) -> &[Complex32] {
        let width = self.pending.len();
        // A negative lead passes over the first samples.
        let passed_over = (-self.bank.convention.lead - self.samples_seen as i64).max(0) as usize;
        self.samples_seen += (samples.len() / width) as u64;
        let samples = samples.get(passed_over * width..).unwrap_or_default();
        for (series, pending) in self.pending.iter_mut().enumerate() {
            match width {
                1 => pending.extend(samples.iter().copied().map(narrow)),
                _ => pending.extend(samples.chunks_exact(width).map(|time| narrow(time[series]))),
            }
        }
        let whole_windows =
            (self.pending[0].len() + self.bank.decimation()).saturating_sub(self.bank.filter.taps().len());
        let due = self.bank.spectra_in(self.samples_seen) - self.next_window;
        self.transform((whole_windows / self.bank.decimation()).min(due as usize));
        self.hold_wrapped()
    }

    /// Gives the last spectra, and starts a new stream.
    pub fn finish(&mut self) -> &[Complex32] {
        let count = self.bank.spectra_in(self.samples_seen);
        self.transform((count - self.next_window) as usize);
        let given = self.hold_wrapped().len();
        self.spectra.drain(..self.spectra.len() - given);
        if (1..self.bank.convention.wrapped_spectra as u64).contains(&count) {
            let shift = self.bank.convention.wrapped_spectra % count as usize * self.width();
            self.wrapped.rotate_left(shift);
        }
        self.spectra.append(&mut self.wrapped);
        for pending in &mut self.pending {
            pending.clear();
            pending.resize(self.bank.convention.lead.max(0) as usize, Complex32::ZERO);
        }
        (self.samples_seen, self.next_window) = (0, 0);
        &self.spectra
    }

    /// The values in each spectrum of the output.
    fn width(&self) -> usize {
        self.bank.output_channels() * self.pending.len()
    }

    fn hold_wrapped(&mut self) -> &[Complex32] {
        let wrapping = self.bank.convention.wrapped_spectra * self.width();
        let (held, given) = self.spectra.split_at((wrapping - self.wrapped.len()).min(self.spectra.len()));
        self.wrapped.extend_from_slice(held);
        given
    }

    fn transform(&mut self, count: usize) {
        let Self { ref bank, ref window, polarisations, .. } = *self;
        let (decimation, channels) = (bank.decimation(), bank.channels);
        let runs = bank.output_bins();
        let group_width = bank.output_channels() * polarisations;
        let width = self.width();
        // Whole strips reach past a window's last tap, and past the input's end there are zeros.
        let reach = count * decimation + window.rows * channels + window.padded;
        let known = self.pending[0].len();
        self.pending.iter_mut().for_each(|pending| pending.resize(known.max(reach), Complex32::ZERO));
        self.spectra.resize(count * width, Complex32::ZERO);
        let first_turn = window.origin + (self.next_window % channels as u64) as usize * decimation;
        let task_values = Self::TASK_SPECTRA * width;
        self.workers.for_each_chunk(&mut self.spectra, task_values, |scratch, task, spectra| {
            let Scratch { sums, bins, fft } = scratch;
            let first = task * Self::TASK_SPECTRA * decimation;
            let sums = &mut sums[..spectra.len() / width * window.padded];
            for (series, pending) in self.pending.iter().enumerate() {
                let (group, polarisation) = (series / polarisations, series % polarisations);
                with_simd!(window.simd, simd => window.fold(simd, &pending[first..], decimation, sums));
                let windows = sums.chunks(window.padded).zip(spectra.chunks_mut(width));
                for (index, (sums, spectrum)) in windows.enumerate() {
                    let turn = (first_turn + first + index * decimation) % channels;
                    bins[turn..].copy_from_slice(&sums[..channels - turn]);
                    bins[..turn].copy_from_slice(&sums[channels - turn..channels]);
                    window.fft.process_with_scratch(bins, fft);
                    let (start, end) = spectrum[group * group_width..][..group_width]
                        .split_at_mut(runs[0].len() * polarisations);
                    for (places, run) in [start, end].into_iter().zip(&runs) {
                        let places = places.chunks_exact_mut(polarisations);
                        places.zip(&bins[run.clone()]).for_each(|(place, &bin)| place[polarisation] = bin);
                    }
                }
            }
        });
        for pending in &mut self.pending {
            pending.truncate(known);
            pending.drain(..known.min(count * decimation));
        }
        self.next_window += count as u64;
    }
}

impl Window {
    fn new(bank: &Filterbank, simd: SimdLevel) -> Self {
        let Convention { reverses_taps, lead, mixer_origin, .. } = bank.convention;
        let channels = bank.channels;
        let mut taps = bank.filter.taps().to_vec();
        if reverses_taps {
            taps.reverse();
        }
        let origin = (-lead - mixer_origin % channels as i64).rem_euclid(channels as i64) as usize;
        let (rows, padded) = (taps.len().div_ceil(channels), channels.next_multiple_of(STRIP_VALUES));
        let strip_values = with_simd!(simd, simd => strip_floats(simd) / 2);
        let tap = |index: usize| {
            let (strip, row) = (index / strip_values / rows, index / strip_values % rows);
            let column = strip * strip_values + index % strip_values;
            let tap = taps.get(row * channels + column).filter(|_| column < channels);
            [tap.map_or(0.0, |tap| (tap * bank.convention.scale) as f32); 2]
        };
        let taps = (0..rows * padded).flat_map(tap).collect();
        let fft = FftPlanner::new().plan_fft_forward(channels);
        Self { simd, channels, padded, rows, taps, origin, fft }
    }

    /// Weights windows that start every `decimation` samples, and adds up each one's rows.
    #[inline(never)]
    fn fold<S: Simd>(&self, simd: S, samples: &[Complex32], decimation: usize, sums: &mut [Complex32]) {
        let (samples, sums): (&[f32], &mut [f32]) = (cast_slice(samples), cast_slice_mut(sums));
        let (lanes, strip_floats) = (lane_count::<S>(), strip_floats(simd));
        simd.vectorize(
            #[inline(always)]
            move || {
                let strips = self.taps.chunks_exact(self.rows * strip_floats).take((2 * self.channels).div_ceil(strip_floats));
                for (strip, taps) in strips.enumerate() {
                    for (window, sums) in sums.chunks_exact_mut(2 * self.padded).enumerate() {
                        let mut totals = [S::f32s::splat(simd, 0.0); STRIP_VECTORS];
                        for (row, taps) in taps.chunks_exact(strip_floats).enumerate() {
                            let samples = &samples[2 * (window * decimation + row * self.channels) + strip * strip_floats..][..strip_floats];
                            unrolled!(i < STRIP_VECTORS => {
                                let samples = S::f32s::from_slice(simd, &samples[i * lanes..][..lanes]);
                                totals[i] = samples.mul_add(S::f32s::from_slice(simd, &taps[i * lanes..][..lanes]), totals[i]);
                            });
                        }
                        let sums = &mut sums[strip * strip_floats..][..strip_floats];
                        unrolled!(i < STRIP_VECTORS => { sums[i * lanes..][..lanes].copy_from_slice(totals[i].as_slice()) });
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn strip_floats<S: Simd>(_: S) -> usize {
    STRIP_VECTORS * lane_count::<S>()
}
