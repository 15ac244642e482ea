use ipfb_engine::Batch;
use ipfb_plan::{Inversion, Plan};
use ipfb_reference::Inverter;
use ipfb_signal::{Agreement, Complex, Complex64, Component, SampleFormat, with_component};

/// Noise to invert, and part of the right answer.
///
/// The noise repeats from one block to the next, so a batch that is filled once serves a stream of any length.
pub struct Workload {
    /// What is timed.
    pub plan: Plan,
    /// How the spectra are stored.
    pub format: SampleFormat,
    /// Values of one block's output, with their places in it.
    expected: Vec<(usize, Complex64)>,
}

/// Whole numbers that fit every format, from a hash, so that any one of them can be had on its own.
fn noise(time: usize, column: usize) -> Complex64 {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (((time as u64) << 32) + column as u64 + 1).wrapping_mul(GOLDEN_RATIO);
    let [.., re, im] = (mixed ^ (mixed >> 29)).wrapping_mul(GOLDEN_RATIO).to_le_bytes();
    Complex64::new(f64::from(re as i8), f64::from(im as i8))
}

impl Workload {
    /// Has the reference work out three columns of the last series, from all of that series' input.
    pub fn new(inversion: Inversion, format: SampleFormat) -> Self {
        let geometry = inversion.geometry;
        let (channels, series, hop) = (geometry.channels, geometry.series() - 1, geometry.hop());
        let columns = [0, channels / 3, channels - 1];
        let sample = |time: usize, channel| noise(time % hop, geometry.column(series, channel));
        let answers = Inverter::new(&inversion).invert_columns(geometry.groups - 1, &columns, sample);
        let place = |row: usize, column| (row * channels + column) * geometry.series() + series;
        let expected = columns.into_iter().zip(answers).flat_map(|(column, answers)| {
            answers.into_iter().enumerate().map(move |(row, answer)| (place(row, column), answer))
        });
        Self { expected: expected.collect(), plan: Plan::new(inversion), format }
    }

    pub(crate) fn fill(&self, batch: &mut Batch) {
        let (geometry, first_time) = (self.plan.geometry, batch.known_spectra());
        with_component!(self.format, T => {
            let samples: &mut [Complex<T>] = bytemuck::cast_slice_mut(batch.input_mut());
            let (period, rest) = samples.split_at_mut(geometry.hop() * geometry.width());
            for (time, spectrum) in (first_time..).zip(period.chunks_mut(geometry.width())) {
                let time = time % geometry.hop();
                for (column, sample) in spectrum.iter_mut().enumerate() {
                    let value = noise(time, column);
                    *sample = Complex::new(T::nearest(value.re), T::nearest(value.im));
                }
            }
            rest.chunks_mut(period.len()).for_each(|copy| copy.copy_from_slice(&period[..copy.len()]));
        });
    }

    /// How the known part of each block agrees with the reference.
    pub(crate) fn check(&self, batch: &Batch) -> Agreement {
        let layout = batch.layout();
        let pairs = batch.output().chunks(layout.block_bytes()).flat_map(|block| {
            self.expected.iter().map(move |&(place, answer)| (layout.output.get(block, place), answer))
        });
        let (values, answers): (Vec<_>, Vec<_>) = pairs.unzip();
        Agreement::normalised(&values, &answers)
    }
}
