//! Test signals, as endless series.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use ipfb_signal::Complex64;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

fn random(seed: u64, draw: impl Fn(&mut Xoshiro256PlusPlus) -> f64) -> impl Iterator<Item = Complex64> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    std::iter::repeat_with(move || Complex64::new(draw(&mut generator), draw(&mut generator)))
}

/// Complex Gaussian noise of unit power.
pub fn gaussian_noise(seed: u64) -> impl Iterator<Item = Complex64> {
    random(seed, |generator| FRAC_1_SQRT_2 * generator.sample::<f64, _>(StandardNormal))
}

/// Noise whose parts are uniform on [0, 1).
pub fn uniform_noise(seed: u64) -> impl Iterator<Item = Complex64> {
    random(seed, RngExt::random)
}

/// Values of unit magnitude and random phase.
pub fn random_phases(seed: u64) -> impl Iterator<Item = Complex64> {
    uniform_noise(seed).map(|value| Complex64::cis(TAU * value.re))
}

/// A tone of unit amplitude and zero phase at sample 0, at `frequency` cycles per sample.
pub fn tone(frequency: f64) -> impl Iterator<Item = Complex64> {
    (0u64..).map(move |time| {
        // The fused multiply-add recovers what the product's rounding lost, so the phase does not drift.
        let turns = frequency * time as f64;
        Complex64::cis(TAU * (turns.fract() + frequency.mul_add(time as f64, -turns)))
    })
}
