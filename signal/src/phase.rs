use std::f64::consts::TAU;

use num_complex::Complex64;

/// e^(2πi · numerator / denominator).
///
/// Whole turns are removed in integers first, so the result is as accurate after a billion turns as in
/// the first.
pub fn phasor(numerator: i128, denominator: i128) -> Complex64 {
    Complex64::cis(TAU * numerator.rem_euclid(denominator) as f64 / denominator as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_turns_cost_no_accuracy() {
        assert_eq!(phasor(3 + 7 * 10i128.pow(30), 7), phasor(3, 7));
        assert!((phasor(-1, 4) + Complex64::I).norm() < 1e-15);
    }
}
