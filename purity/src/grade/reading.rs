//! Sums that say how a stretch of output relates to what it should be.

use ipfb_signal::{Complex32, Complex64, widen};

/// The sums over one impulse, one comb or one period of a tone, of output y and ideal x.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Where the stretch lies, in output samples.
    pub time: f64,
    /// Σ y·conj x.
    pub overlap: Complex64,
    /// Σ y·x, which is large if y is conjugated.
    pub mirrored: Complex64,
    /// Σ |y||x|.
    pub magnitudes: f64,
    /// The sum of each y·conj x times the conjugate of the one before, whose phase gives an offset in frequency.
    pub steps: Complex64,
    /// The sum of the magnitudes of those.
    pub step_magnitudes: f64,
    /// Σ |y|² and Σ |x|².
    pub powers: [f64; 2],
    /// Σ y² and Σ x², which are as large as the powers if all phases are alike.
    pub squares: [Complex64; 2],
}

impl Reading {
    pub fn new(time: f64, samples: &[Complex32], ideals: impl Iterator<Item = Complex64>) -> Self {
        let mut sums = Self { time, ..Self::default() };
        let mut before = Complex64::ZERO;
        let mut magnitude_before = 0.0;
        for (sample, ideal) in samples.iter().copied().map(widen).zip(ideals) {
            let product = sample * ideal.conj();
            let magnitude = product.norm_sqr().sqrt();
            sums.overlap += product;
            sums.mirrored += sample * ideal;
            sums.magnitudes += magnitude;
            sums.steps += product * before.conj();
            sums.step_magnitudes += magnitude * magnitude_before;
            for (side, value) in [sample, ideal].into_iter().enumerate() {
                sums.powers[side] += value.norm_sqr();
                sums.squares[side] += value * value;
            }
            before = product;
            magnitude_before = magnitude;
        }
        sums
    }

    /// The output's RMS over the ideal's, whatever its phases.
    pub fn level(&self) -> f64 {
        (self.powers[0] / self.powers[1]).sqrt()
    }

    /// The factor that brings the ideal closest to the output.
    pub fn gain(&self) -> Complex64 {
        self.overlap / self.powers[1]
    }
}
