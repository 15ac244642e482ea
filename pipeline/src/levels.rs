use ipfb_formats::Reader;
use ipfb_signal::Complex64;
use rustfft::FftPlanner;

use crate::{Error, Progress, pieces::Pieces};

/// The bins that a recording of one channel is split into for its band pass.
const BINS: usize = 256;

/// The most points along time.
const POINTS: usize = 1024;

/// A recording's mean power against frequency and against time, for each polarisation.
pub struct Levels {
    /// `[channel][polarisation]`. For one channel they are the bins of its spectrum, ascending.
    pub band_pass: Vec<f64>,
    /// `[point][polarisation]`.
    pub in_time: Vec<f64>,
    /// The time samples in each point.
    pub point_times: u64,
}

impl Levels {
    /// Reads the whole recording.
    pub fn measure(reader: &mut Reader, progress: Progress<'_>) -> Result<Self, Error> {
        let shape = reader.shape();
        let (polarisations, channels) =
            (shape.polarisations, if shape.channels > 1 { shape.channels } else { BINS });
        let mut levels =
            Self { band_pass: vec![0.0; channels * polarisations], in_time: Vec::new(), point_times: 1 };
        let (mut pieces, mut time, fft) =
            (Pieces::new(reader)?, 0u64, FftPlanner::new().plan_fft_forward(BINS));
        while pieces.advance(usize::MAX, true)? > 0 {
            let values = pieces.values();
            for row in values.chunks(shape.width()) {
                levels.add_time(time, row, polarisations);
                time += 1;
            }
            if shape.channels > 1 {
                (0..levels.band_pass.len())
                    .cycle()
                    .zip(values)
                    .for_each(|(column, value)| levels.band_pass[column] += value.norm_sqr());
            } else {
                for polarisation in 0..polarisations {
                    let mut bins: Vec<Complex64> =
                        values[polarisation..].iter().step_by(polarisations).copied().collect();
                    bins.resize(bins.len().next_multiple_of(BINS), Complex64::ZERO);
                    fft.process(&mut bins);
                    (BINS / 2..).zip(bins).for_each(|(bin, value)| {
                        levels.band_pass[bin % BINS * polarisations + polarisation] += value.norm_sqr()
                    });
                }
            }
            pieces.reader.take_dropped();
            progress(time, shape.times);
        }
        levels.band_pass.iter_mut().for_each(|power| *power /= time as f64);
        for (point, powers) in (0..).zip(levels.in_time.chunks_mut(polarisations)) {
            let values = (time - point * levels.point_times).min(levels.point_times) * shape.channels as u64;
            powers.iter_mut().for_each(|power| *power /= values as f64);
        }
        Ok(levels)
    }

    /// Neighbouring points merge whenever there are too many, so a stream's length need not be known.
    fn add_time(&mut self, time: u64, row: &[Complex64], polarisations: usize) {
        if time == POINTS as u64 * self.point_times {
            let pairs = self.in_time.chunks(2 * polarisations);
            self.in_time = pairs
                .flat_map(|pair| (0..polarisations).map(move |one| pair[one] + pair[polarisations + one]))
                .collect();
            self.point_times *= 2;
        }
        let first = (time >> self.point_times.ilog2()) as usize * polarisations;
        self.in_time.resize(first + polarisations, 0.0);
        for channel in row.chunks_exact(polarisations) {
            self.in_time[first..]
                .iter_mut()
                .zip(channel)
                .for_each(|(power, value)| *power += value.norm_sqr());
        }
    }
}
