use bytemuck::cast_slice;
use ipfb_formats::{At, Reader, Source};
use ipfb_signal::{Complex64, SampleFormat, Shape};
use rustfft::FftPlanner;

use crate::{Error, Progress};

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
        let polarisations = shape.polarisations;
        let columns = if shape.channels > 1 { shape.width() } else { BINS * polarisations };
        let mut levels = Self { band_pass: vec![0.0; columns], in_time: Vec::new(), point_times: 1 };
        let fft = FftPlanner::new().plan_fft_forward(BINS);
        let mut time = 0;
        while let values @ [_, ..] = &reader.read_values(u64::MAX)?[..] {
            Shape { format: SampleFormat::F64, ..shape }
                .check_finite(cast_slice(values), time)
                .at(reader.path())?;
            for row in values.chunks(shape.width()) {
                levels.add_time(time, row, polarisations);
                time += 1;
            }
            if shape.channels > 1 {
                (0..columns)
                    .cycle()
                    .zip(values)
                    .for_each(|(column, value)| levels.band_pass[column] += value.norm_sqr());
            }
            for polarisation in (0..polarisations).filter(|_| shape.channels == 1) {
                let mut bins = Vec::from_iter(values[polarisation..].iter().step_by(polarisations).copied());
                bins.resize(bins.len().next_multiple_of(BINS), Complex64::ZERO);
                fft.process(&mut bins);
                for (bin, value) in (BINS / 2..).zip(bins) {
                    levels.band_pass[bin % BINS * polarisations + polarisation] += value.norm_sqr();
                }
            }
            reader.take_dropped();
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
