use ipfb_signal::{Complex64, Oversampling, decibels};
use rustfft::FftPlanner;
use serde::Serialize;

use crate::{Filter, design::band_edges};

/// Points across half of the pass band.
const BAND_POINTS: usize = 2048;

/// What a prototype filter does in a given bank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Measurement {
    /// The number of taps.
    pub taps: usize,
    /// The group delay in samples.
    pub centre: f64,
    /// The sum of the taps.
    pub sum: f64,
    /// The pass band's highest gain over its lowest.
    pub ripple_db: f64,
    /// The stop band's highest gain, relative to zero frequency.
    pub stop_band_db: f64,
}

impl Filter {
    /// Measures the filter as the prototype of a bank of `channels`.
    pub fn measure(&self, channels: usize, oversampling: Oversampling) -> Measurement {
        let pass_band = self.relative_magnitudes(2 * channels * BAND_POINTS, BAND_POINTS + 1);
        let highest = pass_band.iter().copied().fold(0.0, f64::max);
        let lowest = pass_band.iter().copied().fold(f64::INFINITY, f64::min);

        // The response is often highest exactly at the stop band's edge, which this grid includes.
        let (nu, de) = (oversampling.numerator(), oversampling.denominator());
        let edge = 2 * nu - de;
        let at_edge = self.relative_magnitudes(2 * channels * de, edge + 1)[edge];
        let spectrum = self.spectrum();
        let stop = band_edges(channels, oversampling).1;
        let first = (stop * (spectrum.len() - 1) as f64).ceil() as usize;
        let stop_band = spectrum.iter().skip(first).copied().fold(at_edge, f64::max);

        Measurement {
            taps: self.taps().len(),
            centre: self.centre(),
            sum: self.sum(),
            ripple_db: decibels((highest / lowest).powi(2)),
            stop_band_db: decibels(stop_band.powi(2)),
        }
    }

    /// |H| / |H(0)| at even steps from zero frequency to Nyquist inclusive, fine enough to show each lobe.
    pub fn spectrum(&self) -> Vec<f64> {
        let taps = self.taps().len().next_power_of_two();
        let length = (64 * taps).min(1 << 21).max(4 * taps);
        let mut bins: Vec<Complex64> = self.taps().iter().map(|tap| (tap / self.sum()).into()).collect();
        bins.resize(length, Complex64::ZERO);
        FftPlanner::new().plan_fft_forward(length).process(&mut bins);
        bins[..=length / 2].iter().map(|bin| bin.norm()).collect()
    }
}
