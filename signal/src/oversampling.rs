use std::{fmt, str::FromStr};

use num_integer::Integer;
use serde::{Deserialize, Serialize};

/// A filterbank's oversampling ratio ν/δ, in lowest terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Oversampling {
    numerator: usize,
    denominator: usize,
}

/// Text or numbers that are no oversampling ratio.
#[derive(Debug, thiserror::Error)]
#[error("'{0}' is not an oversampling ratio: write a fraction of at least 1, such as 4/3, 8/7 or 32/27")]
pub struct BadOversampling(String);

impl Oversampling {
    /// SKA-Low's fine channels.
    pub const LOW: Self = Self { numerator: 4, denominator: 3 };
    /// SKA-Mid's fine channels.
    pub const MID: Self = Self { numerator: 8, denominator: 7 };
    /// The coarse channels of an SKA-Low station.
    pub const STATION: Self = Self { numerator: 32, denominator: 27 };

    /// The ratio `numerator / denominator`, which must be at least 1.
    pub fn new(numerator: u16, denominator: u16) -> Result<Self, BadOversampling> {
        if denominator == 0 || numerator < denominator {
            return Err(BadOversampling(format!("{numerator}/{denominator}")));
        }
        let common = numerator.gcd(&denominator);
        Ok(Self { numerator: (numerator / common).into(), denominator: (denominator / common).into() })
    }

    /// The ratio's numerator ν.
    pub fn numerator(self) -> usize {
        self.numerator
    }

    /// The ratio's denominator δ.
    pub fn denominator(self) -> usize {
        self.denominator
    }

    /// ν/δ as a number.
    pub fn ratio(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    /// `count` · δ/ν: what remains of `count`, a multiple of ν, without the oversampling.
    pub fn critical(self, count: usize) -> usize {
        debug_assert!(count.is_multiple_of(self.numerator));
        count / self.numerator * self.denominator
    }

    /// Every FFT length that keeps an even number of bins is a multiple of this.
    pub fn fft_length_unit(self) -> usize {
        if self.denominator.is_even() { self.numerator } else { 2 * self.numerator }
    }
}

impl FromStr for Oversampling {
    type Err = BadOversampling;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
        match (numerator.trim().parse(), denominator.trim().parse()) {
            (Ok(numerator), Ok(denominator)) => Self::new(numerator, denominator),
            _ => Err(BadOversampling(text.to_owned())),
        }
    }
}

impl fmt::Display for Oversampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.numerator, self.denominator)
    }
}

crate::stored_as_text!(Oversampling);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_reduced() {
        assert_eq!(" 8 / 6".parse::<Oversampling>().unwrap(), Oversampling::LOW);
        assert_eq!("1".parse::<Oversampling>().unwrap().to_string(), "1/1");
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["3/4", "4/0", "1.333", "", "4/3/2", "-4/3"] {
            assert!(text.parse::<Oversampling>().is_err(), "{text}");
        }
    }
}
