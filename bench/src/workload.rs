//! Input for a benchmark, whose right output is known.

use ipfb_engine::{Batch, Layout};
use ipfb_plan::{Geometry, Inversion, Plan};
use ipfb_reference::Inverter;
use ipfb_signal::{Agreement, Complex, Complex64, Component, SampleFormat, with_component};
use rayon::prelude::*;

/// Noise to invert, and part of the right answer.
///
/// Each block brings a stretch of new spectra. All stretches hold the same noise, times a power of i that differs
/// between them, so that a misplaced block shows and yet the reference need invert only one. The batches in flight
/// are filled twice over, and then serve a stream of any length.
pub struct Workload {
    /// What is timed.
    pub plan: Plan,
    /// How the spectra are stored.
    pub format: SampleFormat,
    /// Some places in a block's output.
    places: Vec<usize>,
    /// What a block's own stretch gives at those places, then the stretch before it, and so on.
    shares: Vec<Vec<Complex64>>,
}

fn hash(number: u64) -> [u8; 8] {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = number.wrapping_add(1).wrapping_mul(GOLDEN_RATIO);
    (mixed ^ (mixed >> 29)).wrapping_mul(GOLDEN_RATIO).to_le_bytes()
}

/// Whole numbers that fit every format with either sign, from a hash, so that each can be had on its own.
fn noise(time: usize, column: usize) -> Complex64 {
    let [.., re, im] = hash(((time as u64) << 32) + column as u64).map(|part| (part as i8).max(-i8::MAX));
    Complex64::new(re.into(), im.into())
}

/// How many stretches before a block's own its spectrum `time` lies, and where in that stretch.
fn locate(geometry: Geometry, time: usize) -> (usize, usize) {
    let (hop, to_end) = (geometry.hop(), geometry.fft_length - 1 - time);
    (to_end / hop, hop - 1 - to_end % hop)
}

/// The factor on a stretch of the stream. Those before the first block's own count back from zero.
fn factor(layout: Layout, stretch: i64) -> Complex64 {
    let round = (layout.in_flight * layout.batch_blocks) as i64;
    let label = if stretch < round { stretch } else { round + stretch % round };
    Complex64::I.powu(u32::from(hash(label as u64)[7] >> 6))
}

impl Workload {
    /// Has the reference work out three columns of the last series, from all of that series' input.
    pub fn new(inversion: Inversion, format: SampleFormat) -> Self {
        let geometry = inversion.geometry;
        let (channels, series) = (geometry.channels, geometry.series() - 1);
        let (columns, inverter) = ([0, channels / 3, channels - 1], Inverter::new(&inversion));
        let share = |back: usize| {
            let sample = |time, channel| match locate(geometry, time) {
                (its_back, time) if its_back == back => noise(time, geometry.column(series, channel)),
                _ => Complex64::ZERO,
            };
            inverter.invert_columns(geometry.groups - 1, &columns, sample).concat()
        };
        let shares = (0..=locate(geometry, 0).0).map(share).collect();
        let places = columns.into_iter().flat_map(|column| {
            (0..geometry.kept_rows()).map(move |row| (row * channels + column) * geometry.series() + series)
        });
        Self { places: places.collect(), shares, plan: Plan::new(inversion), format }
    }

    /// Whether a batch is of the first two rounds, and must be filled. Later ones keep what their buffers hold.
    pub(crate) fn is_new(batch: &Batch) -> bool {
        batch.first_block() < (2 * batch.layout().in_flight * batch.layout().batch_blocks) as u64
    }

    pub(crate) fn fill(&self, batch: &mut Batch) {
        let (layout, geometry) = (batch.layout(), self.plan.geometry);
        let last = (batch.first_block() + batch.blocks() as u64 - 1) as i64;
        with_component!(self.format, T => {
            let samples: &mut [Complex<T>] = bytemuck::cast_slice_mut(batch.input_mut());
            samples.par_rchunks_mut(geometry.width()).enumerate().for_each(|(to_end, spectrum)| {
                let factor = factor(layout, last - (to_end / geometry.hop()) as i64);
                let time = geometry.hop() - 1 - to_end % geometry.hop();
                for (column, sample) in spectrum.iter_mut().enumerate() {
                    let value = factor * noise(time, column);
                    *sample = Complex::new(T::nearest(value.re), T::nearest(value.im));
                }
            });
        });
    }

    /// The relative L2 error of the known part of each block.
    pub(crate) fn check(&self, batch: &Batch) -> f64 {
        let layout = batch.layout();
        let (mut values, mut answers) = (Vec::new(), Vec::new());
        for (block, output) in (batch.first_block() as i64..).zip(batch.output().chunks(layout.block_bytes()))
        {
            let factors =
                Vec::from_iter((0..self.shares.len()).map(|back| factor(layout, block - back as i64)));
            for (index, &place) in self.places.iter().enumerate() {
                values.push(layout.output.get(output, place));
                answers.push(
                    self.shares
                        .iter()
                        .zip(&factors)
                        .map(|(share, factor)| share[index] * factor)
                        .sum::<Complex64>(),
                );
            }
        }
        Agreement::normalised(&values, &answers).relative_l2()
    }
}
