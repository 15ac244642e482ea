//! Narrow number formats, and rounding to them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Adding this and taking it away again rounds to a whole number, with ties to even, in any SIMD.
const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;

/// How a real number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum NumberFormat {
    /// `int2` to `int16`, symmetric and saturating. Two bits give ±½ and ±1½; more leave the lowest code unused.
    Integer {
        /// The width, sign included.
        bits: u8,
    },
    /// `f16`, `bf16` or such as `e5m2`: laid out as IEEE 754's, with subnormals, but saturating.
    Float {
        /// Bits in the exponent.
        exponent: u8,
        /// Bits in the fraction.
        mantissa: u8,
    },
}

const NAMED_FLOATS: [(&str, NumberFormat); 3] = [
    ("f16", NumberFormat::Float { exponent: 5, mantissa: 10 }),
    ("bf16", NumberFormat::Float { exponent: 8, mantissa: 7 }),
    ("f32", NumberFormat::Float { exponent: 8, mantissa: 23 }),
];

impl NumberFormat {
    /// Every integer, then `f16` and `bf16`.
    pub fn usual() -> Vec<Self> {
        let floats = NAMED_FLOATS[..2].iter().map(|&(_, format)| format);
        (2..=16).map(|bits| Self::Integer { bits }).chain(floats).collect()
    }

    /// The bits that one number takes.
    pub fn bits(self) -> u8 {
        match self {
            Self::Integer { bits } => bits,
            Self::Float { exponent, mantissa } => 1 + exponent + mantissa,
        }
    }

    /// Half the span of its codes, which levels are counted from.
    fn full_scale(self) -> f64 {
        match self {
            Self::Integer { bits } => f64::from(1 << (bits - 1)),
            Self::Float { .. } => self.largest(),
        }
    }

    fn largest(self) -> f64 {
        match self {
            Self::Integer { bits: 2 } => 1.5,
            Self::Integer { .. } => self.full_scale() - 1.0,
            Self::Float { exponent, mantissa } => {
                (2.0 - 0.5f64.powi(mantissa.into())) * 2f64.powi(bias(exponent))
            }
        }
    }
}

fn bias(exponent: u8) -> i32 {
    (1 << (exponent - 1)) - 1
}

impl FromStr for NumberFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        let width =
            |digits: &str, least, most| digits.parse().ok().filter(|bits| (least..=most).contains(bits));
        let integer = || Some(Self::Integer { bits: width(name.strip_prefix("int")?, 2, 16)? });
        let float = || {
            let (exponent, mantissa) = name.strip_prefix('e')?.split_once('m')?;
            Some(Self::Float { exponent: width(exponent, 2, 8)?, mantissa: width(mantissa, 0, 23)? })
        };
        let named = NAMED_FLOATS.into_iter().find(|&(known, _)| known == name).map(|(_, format)| format);
        named.or_else(integer).or_else(float).ok_or_else(|| {
            format!(
                "{text:?} is no number format: give int2 to int16, f16, bf16, or such as e5m2, with 2 to 8 bits of \
                 exponent and up to 23 of mantissa"
            )
        })
    }
}

impl fmt::Display for NumberFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, NAMED_FLOATS.iter().find(|(_, format)| format == self)) {
            (_, Some((name, _))) => f.write_str(name),
            (Self::Integer { bits }, _) => write!(f, "int{bits}"),
            (Self::Float { exponent, mantissa }, _) => write!(f, "e{exponent}m{mantissa}"),
        }
    }
}

crate::stored_as_text!(NumberFormat);

/// Scales values into a format, rounds them, and scales them back.
#[derive(Clone, Copy, Debug)]
pub struct Quantiser {
    format: NumberFormat,
    gain: f64,
    /// 1/gain.
    unit: f64,
    largest: f64,
    /// A float's least normal value, and the step between those from 1 to 2.
    float_steps: [f64; 2],
}

impl Quantiser {
    fn new(format: NumberFormat, gain: f64) -> Self {
        let (gain, float_steps) = match format {
            NumberFormat::Integer { .. } => (gain, [1.0; 2]),
            // A power of two leaves each mantissa as hardware would find it.
            NumberFormat::Float { exponent, mantissa } => {
                (gain.log2().floor().exp2(), [2f64.powi(1 - bias(exponent)), 0.5f64.powi(mantissa.into())])
            }
        };
        // Nothing but zeros has no size to scale by.
        let gain = if gain.is_finite() { gain } else { 1.0 };
        Self { format, gain, unit: gain.recip(), largest: format.largest(), float_steps }
    }

    /// A quantiser that just holds `peak`.
    pub fn for_peak(format: NumberFormat, peak: f64) -> Self {
        Self::new(format, format.largest() / peak)
    }

    /// A quantiser that puts noise of this `rms` at `level_db` relative to full scale.
    pub fn for_noise(format: NumberFormat, rms: f64, level_db: f64) -> Self {
        Self::new(format, format.full_scale() * 10f64.powf(level_db / 20.0) / rms)
    }

    /// The quantiser that keeps the most signal-to-noise ratio of some noise, to 0.2 dB in its level.
    pub fn best_for(format: NumberFormat, noise: &[f32]) -> Self {
        const BULK_VALUES: usize = 1 << 15;
        let values = || noise.iter().map(|&value| f64::from(value));
        let rms = (values().map(|x| x * x).sum::<f64>() / noise.len() as f64).sqrt();
        let step = noise.len().div_ceil(BULK_VALUES) | 1;
        // A few of the common values stand for the rest, but every rare one counts, since those are what clip.
        let is_rare = |x: &f64| x.abs() > 3.0 * rms;
        let common = values().step_by(step).filter(|x| !is_rare(x)).map(|x| (x, step as f64));
        let sample: Vec<(f64, f64)> = common.chain(values().filter(is_rare).map(|x| (x, 1.0))).collect();
        let added_noise = |quantiser: &Self| {
            let (mut cross, mut power, mut clean) = (0.0, 0.0, 0.0);
            for &(x, weight) in &sample {
                let error = quantiser.round(x) - x;
                cross += weight * x * error;
                power += weight * error * error;
                clean += weight * x * x;
            }
            ((power * clean - cross * cross) / (clean + cross).powi(2)).abs()
        };
        let candidates = (15..=150).map(|fifths| Self::for_noise(format, rms, f64::from(fifths) / -5.0));
        let scored = candidates.map(|one| (one, added_noise(&one)));
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are levels").0
    }

    /// The nearest value that it can hold.
    #[inline]
    pub fn round(&self, value: f64) -> f64 {
        const EXPONENT_BITS: u64 = 0x7FF << 52;
        let value = (value * self.gain).clamp(-self.largest, self.largest);
        let rounded = match self.format {
            NumberFormat::Integer { bits: 2 } => if value.abs() < 1.0 { 0.5f64 } else { 1.5 }.copysign(value),
            NumberFormat::Integer { .. } => value + SHIFTER - SHIFTER,
            NumberFormat::Float { .. } => {
                let [least, step] = self.float_steps;
                let shifter = f64::from_bits(value.to_bits() & EXPONENT_BITS).max(least) * step * SHIFTER;
                value + shifter - shifter
            }
        };
        rounded * self.unit
    }

    /// Rounds every value.
    pub fn apply(&self, values: &mut [f32]) {
        values.iter_mut().for_each(|value| *value = self.round(f64::from(*value)) as f32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unscaled(name: &str) -> Quantiser {
        Quantiser::new(name.parse().unwrap(), 1.0)
    }

    #[test]
    fn floats_round_as_ieee_754_does() {
        let half = unscaled("f16");
        let least = 0.5f64.powi(24);
        let pairs = [
            (2049.0, 2048.0),
            (2051.0, 2052.0),
            (0.1, 0.0999755859375),
            (-1e9, -65504.0),
            (1.4 * least, least),
            (0.5 * least, 0.0),
        ];
        assert_eq!(pairs.map(|(value, _)| half.round(value)), pairs.map(|(_, rounded)| rounded));
        assert_eq!(unscaled("bf16").round(std::f64::consts::PI), 3.140625);
        for value in [0.1, -3e-41, 7.123456789e30] {
            assert_eq!(unscaled("e8m23").round(value), f64::from(value as f32));
        }
    }

    #[test]
    fn integers_are_symmetric_and_saturate() {
        assert_eq!(
            [-9.0, -2.5, 0.4, 1.5, 9.0].map(|value| unscaled("int4").round(value)),
            [-7.0, -2.0, 0.0, 2.0, 7.0]
        );
        assert_eq!([-9.0, -0.9, 0.1, 1.1].map(|value| unscaled("int2").round(value)), [-1.5, -0.5, 0.5, 1.5]);
    }

    #[test]
    fn names_come_back() {
        for name in ["int2", "int16", "f16", "bf16", "e4m3"] {
            assert_eq!(name.parse::<NumberFormat>().unwrap().to_string(), name);
        }
        assert!(
            ["int1", "int17", "e1m2", "e9m2", "e5m24", "8", ""]
                .iter()
                .all(|name| name.parse::<NumberFormat>().is_err())
        );
    }
}
