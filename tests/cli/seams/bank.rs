//! Spectra from the channelizer's equation, right or wrong in a chosen way, with none of ipfb's code.

use std::f64::consts::{PI, TAU};

use ipfb::{Settings, filters::Filter, signal::Complex64};
use rustfft::FftPlanner;

/// What a channelizer can do differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    Usual,
    Conjugated,
    OtherSign,
    Unrotated,
    OtherSignUnrotated,
}

#[derive(Clone, Copy, Debug)]
pub struct Bank {
    pub channels: usize,
    /// ν and δ.
    pub ratio: [usize; 2],
    pub taps: usize,
    pub convention: Convention,
}

impl Bank {
    /// One whose filter is just long enough, and has its centre at a multiple of M.
    pub fn new(channels: usize, ratio @ [nu, de]: [usize; 2]) -> Self {
        let taps = (11 * de).div_ceil(2 * (nu - de)).next_multiple_of(2) * channels + 1;
        Self { channels, ratio, taps, convention: Convention::Usual }
    }

    pub fn decimation(self) -> usize {
        self.channels / self.ratio[0] * self.ratio[1]
    }

    /// A sinc under a Blackman window, whose sum is 1.
    pub fn filter(self) -> Vec<f64> {
        let half = (self.taps - 1) as f64 / 2.0;
        let tap = |index: usize| {
            let time = index as f64 - half;
            let angle = PI * time / self.decimation() as f64;
            let window = 0.42 + 0.5 * (PI * time / half).cos() + 0.08 * (TAU * time / half).cos();
            window * if time == 0.0 { 1.0 } else { angle.sin() / angle }
        };
        let taps = Vec::from_fn(self.taps, tap);
        let sum: f64 = taps.iter().sum();
        taps.iter().map(|tap| tap / sum).collect()
    }

    /// Its sizes and taps, which say nothing of its phase origin.
    pub fn settings(self) -> Settings {
        let [nu, de] = self.ratio;
        Settings {
            channels: Some(self.channels),
            oversampling: Some(format!("{nu}/{de}").parse().unwrap()),
            taps: Some(Filter::new(self.filter()).unwrap()),
            ..Settings::default()
        }
    }

    /// The samples that make this many spectra.
    pub fn samples_for(self, spectra: usize) -> usize {
        (spectra - 1) * self.decimation() + self.taps
    }

    /// X[k, c] = M Σ h[n] x[kS + n] e^(−2πi c (kS + n)/M), in FFT order.
    pub fn spectra(self, series: &[Complex64]) -> Vec<Complex64> {
        use Convention::{Conjugated, OtherSign, OtherSignUnrotated, Unrotated};
        let filter = self.filter();
        let is_rotated = !matches!(self.convention, Unrotated | OtherSignUnrotated);
        let mut spectra = Vec::new();
        for (start, window) in series.windows(self.taps).enumerate().step_by(self.decimation()) {
            let mut arms = vec![Complex64::ZERO; self.channels];
            for (taps, samples) in filter.chunks(self.channels).zip(window.chunks(self.channels)) {
                for ((arm, tap), sample) in arms.iter_mut().zip(taps).zip(samples) {
                    *arm += sample * tap;
                }
            }
            arms.rotate_right(if is_rotated { start % self.channels } else { 0 });
            spectra.extend(arms.iter().map(|arm| arm * self.channels as f64));
        }
        let mut planner = FftPlanner::new();
        match self.convention {
            OtherSign | OtherSignUnrotated => planner.plan_fft_inverse(self.channels).process(&mut spectra),
            _ => planner.plan_fft_forward(self.channels).process(&mut spectra),
        }
        if self.convention == Conjugated {
            spectra.iter_mut().for_each(|value| *value = value.conj());
        }
        spectra
    }

    /// The channels of `spectra` that have these signed numbers.
    pub fn kept(self, spectra: &[Complex64], channels: impl Iterator<Item = i64> + Clone) -> Vec<Complex64> {
        let places = channels.map(|channel| channel.rem_euclid(self.channels as i64) as usize);
        spectra.chunks(self.channels).flat_map(|row| places.clone().map(|place| row[place])).collect()
    }

    /// Multiplies each channel of `spectra` by the `gain` of its signed number.
    pub fn weigh(self, spectra: &mut [Complex64], gain: impl Fn(i64) -> Complex64) {
        let half = self.channels as i64 / 2;
        let gains = Vec::from_fn(self.channels, |place| gain((place as i64 + half) % (2 * half) - half));
        spectra.iter_mut().zip(gains.iter().cycle()).for_each(|(value, gain)| *value *= gain);
    }
}

/// Multiplies `series` by the `response` at each frequency, from −1/2 to 1/2 cycles per sample.
pub fn filtered(mut series: Vec<Complex64>, response: impl Fn(f64) -> Complex64) -> Vec<Complex64> {
    let length = series.len();
    series.resize(length.next_power_of_two(), Complex64::ZERO);
    let bins = series.len() as f64;
    let mut planner = FftPlanner::new();
    planner.plan_fft_forward(series.len()).process(&mut series);
    for (bin, value) in series.iter_mut().enumerate() {
        *value *= response((bin as f64 / bins + 0.5).fract() - 0.5) / bins;
    }
    planner.plan_fft_inverse(series.len()).process(&mut series);
    series.truncate(length);
    series
}

/// Rounds each part to this many bits, as a recorder would, and keeps its units.
pub fn rounded(spectra: &mut [Complex64], bits: u32) {
    let power = spectra.iter().map(Complex64::norm_sqr).sum::<f64>() / spectra.len() as f64;
    let most = f64::from((1u32 << (bits - 1)) - 1);
    let step = (power / 2.0).sqrt() * if bits <= 4 { 2.5 } else { 5.0 } / most;
    let round = |part: f64| (part / step).round().clamp(-most, most) * step;
    spectra.iter_mut().for_each(|value| *value = Complex64::new(round(value.re), round(value.im)));
}
