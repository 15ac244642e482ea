//! A pulsar's signal, and the interstellar medium that it crosses.

use std::f64::consts::{LN_2, TAU};

use ipfb_plan::{Configuration, Inversion};
use ipfb_signal::Complex64;
use rustfft::FftPlanner;

use crate::signals::gaussian_noise;

/// The cold-plasma delay is DM / (2.41·10⁻⁴ f²) seconds, for f in MHz.
const INVERSE_DISPERSION: f64 = 2.41e-4;

/// A train of Gaussian pulses of noise, on noise of unit power in each polarisation. Times are in samples.
#[derive(Clone, Copy, Debug)]
pub struct Pulsar {
    /// From one pulse to the next. The first peaks half a period in.
    pub period: f64,
    /// The full width at half of the peak's power.
    pub width: f64,
    /// The peak's power over the background's.
    pub signal_to_noise: f64,
}

impl Pulsar {
    /// The pulses' polarisation: Q, U and V are 0.60, 0.48 and 0.64 of I, so that no mistake leaves them all alone.
    const JONES: [Complex64; 2] = [
        Complex64::new(1.264_911_064_067_351_8, 0.0),
        Complex64::new(0.379_473_319_220_205_5, 0.505_964_425_626_940_7),
    ];

    /// Both polarisations of `samples`, not dispersed.
    pub fn samples(&self, samples: usize, seed: u64) -> [Vec<Complex64>; 2] {
        let envelope = |time: usize| {
            let from_peak = (time as f64 % self.period - self.period / 2.0) / self.width;
            self.signal_to_noise.sqrt() * (-2.0 * LN_2 * from_peak * from_peak).exp()
        };
        let pulses = (0..samples).zip(gaussian_noise(seed)).map(|(time, field)| field * envelope(time));
        let pulses: Vec<Complex64> = pulses.collect();
        [0, 1].map(|one| {
            let noise = gaussian_noise(seed ^ ((one as u64 + 1) << 62));
            pulses.iter().zip(noise).map(|(pulse, noise)| pulse * Self::JONES[one] + noise).collect()
        })
    }
}

/// A band's place in the sky, and the plasma in front of it.
#[derive(Clone, Copy, Debug)]
pub struct Medium {
    /// The dispersion measure in pc cm⁻³.
    pub dm: f64,
    /// The sky frequency of the samples' zero frequency, in MHz.
    pub frequency: f64,
    /// The sample rate in MHz; negative for a lower sideband.
    pub rate: f64,
    /// The sky frequency that is given no delay and no phase.
    pub reference: f64,
}

impl Medium {
    /// The medium that a configuration describes, if it has a DM, as the channelizer's input sees it.
    ///
    /// `inversion` gives only the centre of the first output channel. What it would remove is never consulted.
    pub fn of(configuration: &Configuration, inversion: &Inversion) -> Option<Self> {
        let choices = &configuration.choices;
        let sideband = if choices.placement.is_lower_sideband == Some(true) { -1.0 } else { 1.0 };
        let rate = sideband / configuration.sample_time()?;
        let frequency = choices.placement.sky_frequency.as_ref()?.to_f64();
        let reference = frequency + inversion.centre(0) / inversion.analysis.channels as f64 * rate;
        Some(Self { dm: choices.dm?, frequency, rate, reference })
    }

    /// What the plasma multiplies the samples' component of this many cycles a sample by.
    pub fn transfer(&self, cycles: f64) -> Complex64 {
        let sky = self.frequency + cycles * self.rate;
        let strength = 1e6 * self.dm / INVERSE_DISPERSION;
        // A plasma advances a wave by strength/f turns. The constant and the slope at the reference are taken out.
        let turns =
            strength * (1.0 / sky - 1.0 / self.reference + (sky - self.reference) / self.reference.powi(2));
        Complex64::cis(TAU * turns.fract() * self.rate.signum())
    }
}

/// Multiplies the spectrum of `samples`, taken as periodic, by `response(cycles a sample)`.
pub fn filter(samples: &mut [Complex64], response: impl Fn(f64) -> Complex64) {
    let length = samples.len() as f64;
    let mut planner = FftPlanner::new();
    planner.plan_fft_forward(samples.len()).process(samples);
    for (bin, value) in samples.iter_mut().enumerate() {
        *value *= response((bin as f64 / length + 0.5).fract() - 0.5) / length;
    }
    planner.plan_fft_inverse(samples.len()).process(samples);
}

/// The least length from `length` on whose FFT is quick.
pub fn quick_length(length: usize) -> usize {
    let lengths = [1, 3, 5, 9, 15].map(|odd| odd * length.div_ceil(odd).next_power_of_two());
    lengths.into_iter().fold(usize::MAX, usize::min)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signals::tone;

    #[test]
    fn a_lower_frequency_arrives_later_by_the_cold_plasma_law() {
        for (rate, cycles) in [(1.0, -0.25), (-1.0, 0.25)] {
            let medium = Medium { dm: 0.5, frequency: 100.0, rate, reference: 100.0 };
            let packet = |(time, carrier): (usize, Complex64)| {
                carrier * (-((time as f64 - 2000.0) / 200.0).powi(2)).exp()
            };
            let mut samples: Vec<Complex64> = tone(cycles).take(8192).enumerate().map(packet).collect();
            filter(&mut samples, |cycles| medium.transfer(cycles));
            let peak =
                (0..samples.len()).max_by(|&a, &b| samples[a].norm().total_cmp(&samples[b].norm())).unwrap();
            // 4149.38 s · 0.5 · (1/99.75² − 1/100²) is 1041 µs.
            assert_eq!(peak, 2000 + 1041);
        }
    }
}
