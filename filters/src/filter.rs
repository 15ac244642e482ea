use std::{fmt, sync::Arc};

use ipfb_signal::{Complex64, phasor};
use rustfft::FftPlanner;

use crate::FilterError;

/// The longest filter that is accepted, forty times SKA-Mid's.
pub const MAX_TAPS: usize = 1 << 22;

/// The real taps of a low-pass prototype filter, at any scale. Cloning is cheap.
#[derive(Clone, PartialEq)]
pub struct Filter {
    taps: Arc<[f64]>,
    sum: f64,
    centre: f64,
}

impl Filter {
    /// Checks that `taps` are finite and make a low-pass filter.
    pub fn new(taps: Vec<f64>) -> Result<Self, FilterError> {
        let count = taps.len();
        require!((1..=MAX_TAPS).contains(&count), "a filter needs 1 to {MAX_TAPS} taps, not {count}");
        if let Some(index) = taps.iter().position(|tap| !tap.is_finite()) {
            return Err(FilterError(format!("tap {index} is {}: every tap must be finite", taps[index])));
        }
        let sum: f64 = taps.iter().sum();
        let moment: f64 = taps.iter().enumerate().map(|(n, tap)| n as f64 * tap).sum();
        let centre = (2.0 * moment / sum).round() / 2.0;
        let magnitude: f64 = taps.iter().map(|tap| tap.abs()).sum();
        require!(
            sum.abs() >= 1e-3 * magnitude && (0.0..count as f64).contains(&centre),
            "these {count} taps sum to {sum:.3e} and are no low-pass filter: give the prototype's real taps, \
             in time order"
        );
        Ok(Self { taps: taps.into(), sum, centre })
    }

    /// The taps h, in time order.
    pub fn taps(&self) -> &[f64] {
        &self.taps
    }

    /// Σh, the gain at zero frequency.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// The group delay D = Σn·h\[n\]/Σh, rounded to the nearest half sample.
    pub fn centre(&self) -> f64 {
        self.centre
    }

    /// |H(j/period)| / |H(0)| for j = 0 … count − 1.
    ///
    /// This is a chirp-z transform, so its cost does not depend on `period`, which can reach billions.
    pub fn relative_magnitudes(&self, period: usize, count: usize) -> Vec<f64> {
        let chirp = |n: usize| phasor(-(n as i128).pow(2), 2 * period as i128);
        let length = (self.taps.len() + count).next_power_of_two();
        let mut signal = vec![Complex64::ZERO; length];
        let mut kernel = signal.clone();
        for (n, tap) in self.taps.iter().enumerate() {
            let chirp = chirp(n);
            signal[n] = chirp * (tap / self.sum);
            kernel[(length - n) % length] = chirp.conj();
        }
        for (j, value) in kernel.iter_mut().enumerate().take(count) {
            *value = chirp(j).conj();
        }
        let mut planner = FftPlanner::new();
        let forward = planner.plan_fft_forward(length);
        forward.process(&mut signal);
        forward.process(&mut kernel);
        signal.iter_mut().zip(&kernel).for_each(|(value, weight)| *value *= weight);
        planner.plan_fft_inverse(length).process(&mut signal);
        signal[..count].iter().map(|value| value.norm() / length as f64).collect()
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({} taps, centre {}, sum {})", self.taps.len(), self.centre, self.sum)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_centre_is_the_group_delay() {
        let centre = |taps: &[f64]| Filter::new(taps.to_vec()).unwrap().centre();
        assert_eq!(centre(&[1.0, 2.0, 1.0]), 1.0);
        assert_eq!(centre(&[1.0, 2.0, 2.0, 1.0]), 1.5);
        assert_eq!(centre(&[0.0, -1.0, -2.0, -1.0]), 2.0);
    }

    #[test]
    fn the_response_of_two_equal_taps_is_a_cosine() {
        let magnitudes = Filter::new(vec![3.0, 3.0]).unwrap().relative_magnitudes(100, 40);
        for (j, magnitude) in magnitudes.into_iter().enumerate() {
            assert_abs_diff_eq!(magnitude, (std::f64::consts::PI * j as f64 / 100.0).cos(), epsilon = 1e-14);
        }
    }

    #[test]
    fn taps_that_are_no_low_pass_filter_are_refused() {
        for taps in [vec![], vec![0.0; 3], vec![1.0, -1.0], vec![1.0, f64::NAN]] {
            assert!(Filter::new(taps).is_err());
        }
    }
}
