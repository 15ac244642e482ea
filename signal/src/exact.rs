use std::{fmt, ops, str::FromStr};

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use serde::{Deserialize, Serialize};

/// A number without rounding error, for times and frequencies.
///
/// An f64 resolves a date to about 200 ns, which is forty samples of SKA-Mid.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Exact(BigRational);

/// Text that is neither a decimal number nor a fraction.
#[derive(Debug, thiserror::Error)]
#[error("'{0}' is not a number")]
pub struct NotANumber(String);

/// Keeps a mistyped exponent from asking for gigabytes of digits.
const MAX_EXPONENT: u32 = 400;

impl Exact {
    /// The fraction `numerator / denominator`.
    pub fn ratio(numerator: i128, denominator: i128) -> Self {
        Self(BigRational::new(numerator.into(), denominator.into()))
    }

    /// 10 to the power of `exponent`.
    pub fn power_of_ten(exponent: i32) -> Self {
        Self(Self::from(10).0.pow(exponent))
    }

    /// The magnitude.
    pub fn abs(&self) -> Self {
        Self(self.0.abs())
    }

    /// Whether this is below zero.
    pub fn is_negative(&self) -> bool {
        self.0.is_negative()
    }

    /// Whether this is zero.
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    /// The largest whole number that is not above this one.
    pub fn floor(&self) -> Self {
        Self(self.0.floor())
    }

    /// The nearest whole number.
    pub fn round(&self) -> Self {
        Self(self.0.round())
    }

    /// The value, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.0.is_integer().then(|| self.0.to_i64()).flatten()
    }

    /// The nearest f64.
    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().unwrap_or(f64::NAN)
    }

    /// Decimal text with exactly `places` digits after the point.
    pub fn fixed(&self, places: usize) -> String {
        let scaled = (self.abs() * Self::power_of_ten(places as i32)).0.round().to_integer();
        let digits = format!("{scaled:0>width$}", width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        format!("{}{whole}.{fraction}", if self.0.is_negative() { "-" } else { "" })
    }

    /// Reads a decimal number, and gives the value of one unit in its last place too.
    pub fn parse_decimal(text: &str) -> Result<(Self, Self), NotANumber> {
        let parse = || {
            let (mantissa, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
            if exponent.unsigned_abs().max(whole.len() as u32) > MAX_EXPONENT {
                return None;
            }
            let digits = Self(BigRational::from_integer(format!("{whole}{fraction}").parse().ok()?));
            let unit = Self::power_of_ten(exponent);
            Some((digits * unit.clone(), unit))
        };
        parse().ok_or_else(|| NotANumber(text.to_owned()))
    }
}

impl FromStr for Exact {
    type Err = NotANumber;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
        match [numerator, denominator].map(Self::parse_decimal) {
            [Ok((above, _)), Ok((below, _))] if !below.is_zero() => Ok(above / below),
            _ => Err(NotANumber(text.to_owned())),
        }
    }
}

/// Decimal text to 24 places, without trailing zeros.
impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.fixed(24).trim_end_matches('0').trim_end_matches('.'))
    }
}

impl TryFrom<String> for Exact {
    type Error = NotANumber;

    fn try_from(text: String) -> Result<Self, NotANumber> {
        text.parse()
    }
}

/// A fraction, which unlike [`fmt::Display`] loses nothing.
impl From<Exact> for String {
    fn from(number: Exact) -> Self {
        number.0.to_string()
    }
}

impl From<&Exact> for Exact {
    fn from(number: &Exact) -> Self {
        number.clone()
    }
}

macro_rules! from_integer {
    ($($type:ty),*) => {$(
        impl From<$type> for Exact {
            fn from(value: $type) -> Self {
                Self(BigRational::from_integer(value.into()))
            }
        }
    )*};
}

from_integer!(i32, i64, u64, usize);

macro_rules! operator {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Into<Exact>> ops::$trait<T> for Exact {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self(self.0.$method(other.into().0))
            }
        }

        impl<T: Into<Exact>> ops::$trait<T> for &Exact {
            type Output = Exact;

            fn $method(self, other: T) -> Exact {
                self.clone().$method(other)
            }
        }
    )*};
}

operator!(Add add, Sub sub, Mul mul, Div div);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_and_fractions_are_read_without_rounding() {
        let read = |text: &str| text.parse::<Exact>().unwrap();
        assert_eq!(read("0.1") + read("2e-1"), read("3/10"));
        assert_eq!(read("-.0625").to_string(), "-0.0625");
        assert_eq!(read("+320.000").to_string(), "320");
        assert_eq!(read("2/3").fixed(3), "0.667");
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "1/0", "unset", "1e999999999", "1.2.3", "nan"] {
            assert!(text.parse::<Exact>().is_err(), "{text}");
        }
    }
}
