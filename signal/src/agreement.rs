use num_complex::{Complex, Complex64};

use crate::{Component, decibels, widen, worst};

/// The rule |a − b| ≤ atol + rtol·|b|, where b is the reference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The absolute part.
    pub atol: f64,
    /// The part relative to each reference value.
    pub rtol: f64,
    /// Judge real and imaginary parts as separate values.
    pub parts_apart: bool,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { atol: 1e-5, rtol: 1e-5, parts_apart: false }
    }
}

impl Tolerance {
    /// The rule that results from dividing both sides by `scale` first.
    pub fn in_units_of(self, scale: f64) -> Self {
        Self { atol: self.atol * scale, ..self }
    }

    fn accepts(self, error: f64, reference: f64) -> bool {
        let bound = self.atol + self.rtol * reference;
        error <= bound && bound.is_finite()
    }
}

/// The root mean square of some samples.
pub fn rms(samples: &[Complex64]) -> f64 {
    (samples.iter().map(Complex64::norm_sqr).sum::<f64>() / samples.len().max(1) as f64).sqrt()
}

/// How well values agree with a reference, gathered piece by piece.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Agreement {
    /// Values compared.
    pub values: u64,
    /// Values within the tolerance. A NaN never is, and nothing is close to an infinity.
    pub close: u64,
    /// The largest |a − b|.
    pub max_error: f64,
    error_power: f64,
    reference_power: f64,
}

impl Agreement {
    /// Compares two whole arrays with the default tolerance, in units of the reference's RMS.
    pub fn normalised<T: Component>(values: &[Complex<T>], reference: &[Complex64]) -> Self {
        let mut agreement = Self::default();
        agreement.add(values, reference, Tolerance::default().in_units_of(rms(reference)));
        agreement
    }

    /// Takes in one more piece. The slices must be equally long.
    pub fn add<T: Component>(&mut self, values: &[Complex<T>], reference: &[Complex64], rule: Tolerance) {
        assert_eq!(values.len(), reference.len(), "compared arrays differ in length");
        let mut largest = 0.0;
        for (&value, expected) in values.iter().zip(reference) {
            let error = widen(value) - expected;
            let (error_power, power) = (error.norm_sqr(), expected.norm_sqr());
            self.error_power += error_power;
            self.reference_power += power;
            largest = worst(largest, error_power);
            self.close += if rule.parts_apart {
                u64::from(rule.accepts(error.re.abs(), expected.re.abs()))
                    + u64::from(rule.accepts(error.im.abs(), expected.im.abs()))
            } else {
                u64::from(rule.accepts(error_power.sqrt(), power.sqrt()))
            };
        }
        self.max_error = worst(self.max_error, largest.sqrt());
        self.values += values.len() as u64 * if rule.parts_apart { 2 } else { 1 };
    }

    /// The share of values that are close, from 0 to 100. NaN if none were compared.
    pub fn close_percent(&self) -> f64 {
        100.0 * (self.close as f64 / self.values as f64)
    }

    /// ‖a − b‖ / ‖b‖. NaN if nothing was compared, or if ‖b‖ is not finite.
    pub fn relative_l2(&self) -> f64 {
        if !self.reference_power.is_finite() {
            return f64::NAN;
        }
        if self.values > 0 && self.error_power == 0.0 {
            return 0.0;
        }
        (self.error_power / self.reference_power).sqrt()
    }

    /// The error's power relative to the reference's.
    pub fn error_db(&self) -> f64 {
        decibels(self.relative_l2().powi(2))
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn normalising_exposes_errors_in_tiny_values() {
        let reference = [Complex64::new(1e-9, 0.0); 4];
        let values = reference.map(|value| value * 1.001);
        let mut plain = Agreement::default();
        plain.add(&values, &reference, Tolerance::default());
        assert_eq!(plain.close_percent(), 100.0);
        let normalised = Agreement::normalised(&values, &reference);
        assert_eq!(normalised.close, 0);
        assert_relative_eq!(normalised.error_db(), -60.0, epsilon = 1e-6);
    }

    #[test]
    fn a_reference_whose_power_is_infinite_excuses_nothing() {
        for huge in [f64::INFINITY, 1e200] {
            let [values, reference] = [2.0, 1.0].map(|other| [huge, other].map(Complex64::from));
            let agreement = Agreement::normalised(&values, &reference);
            assert_eq!(agreement.close, 0);
            assert!(agreement.error_db().is_nan());
        }
    }

    #[test]
    fn a_nan_spoils_every_figure() {
        let values = [Complex64::new(f64::NAN, 0.0), Complex64::ONE];
        let agreement = Agreement::normalised(&values, &[Complex64::ONE; 2]);
        assert_eq!(agreement.close, 1);
        assert!(agreement.relative_l2().is_nan() && agreement.max_error.is_nan());
    }
}
