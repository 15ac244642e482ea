use bytemuck::Pod;
use num_complex::{Complex, Complex32, Complex64};
use serde::{Deserialize, Serialize};

/// How the two parts of a complex sample are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SampleFormat {
    /// Two's complement, 8 bits.
    I8,
    /// Two's complement, 16 bits.
    I16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

/// The real or imaginary part of a stored sample.
pub trait Component: Pod + Into<f64> + Send + Sync {
    /// The format that has parts of this type.
    const FORMAT: SampleFormat;

    /// The nearest value of this type. Integers saturate.
    fn nearest(value: f64) -> Self;

    /// The value in single precision.
    fn to_f32(self) -> f32;
}

macro_rules! component {
    ($type:ty, $format:ident, $round:expr) => {
        impl Component for $type {
            const FORMAT: SampleFormat = SampleFormat::$format;

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                $round(value) as $type
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }
        }
    };
}

component!(i8, I8, f64::round);
component!(i16, I16, f64::round);
component!(f32, F32, std::convert::identity);
component!(f64, F64, std::convert::identity);

/// Evaluates `$body` with `$type` standing for the [`Component`] of a [`SampleFormat`].
#[macro_export]
macro_rules! with_component {
    ($format:expr, $type:ident => $body:expr) => {
        $crate::with_component!(@ $format, $type, $body, I8 => i8, I16 => i16, F32 => f32, F64 => f64)
    };
    (@ $format:expr, $type:ident, $body:expr, $($variant:ident => $part:ty),*) => {
        match $format {
            $($crate::SampleFormat::$variant => {
                type $type = $part;
                $body
            })*
        }
    };
}

impl SampleFormat {
    /// Every format, narrowest first.
    pub const ALL: [Self; 4] = [Self::I8, Self::I16, Self::F32, Self::F64];

    /// The format whose parts have this many bits.
    pub fn from_bits(bits: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.bits() == bits)
    }

    /// Bits in each part.
    pub fn bits(self) -> usize {
        4 * self.bytes()
    }

    /// Bytes in one complex sample.
    pub fn bytes(self) -> usize {
        with_component!(self, T => size_of::<Complex<T>>())
    }

    /// Whether the parts are floating-point numbers.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Converts samples of this format into as many of another. Both slices must be aligned.
    pub fn convert(self, samples: &[u8], target: Self, converted: &mut [u8]) {
        self.unscale(samples, 1.0, target, converted);
    }

    /// As [`Self::convert`], and divides each value by `scale`.
    pub fn unscale(self, samples: &[u8], scale: f64, target: Self, converted: &mut [u8]) {
        fn each<S: Component, T: Component>(from: &[u8], scale: f64, to: &mut [u8]) {
            for (to, &from) in bytemuck::cast_slice_mut(to).iter_mut().zip(bytemuck::cast_slice::<_, S>(from))
            {
                *to = T::nearest(if scale == 1.0 { from.into() } else { from.into() / scale });
            }
        }
        assert_eq!(samples.len() / self.bytes(), converted.len() / target.bytes());
        if self == target && scale == 1.0 {
            return converted.copy_from_slice(samples);
        }
        with_component!(self, S => with_component!(target, T => each::<S, T>(samples, scale, converted)))
    }

    /// Sample `index` of aligned samples of this format.
    #[inline]
    pub fn get(self, samples: &[u8], index: usize) -> Complex64 {
        with_component!(self, T => widen(bytemuck::cast_slice::<u8, Complex<T>>(samples)[index]))
    }

    /// The index of the first sample that holds a NaN or an infinity.
    pub fn first_non_finite(self, samples: &[u8]) -> Option<usize> {
        fn search<T: Component>(parts: &[T], finite: impl Fn(T) -> bool) -> Option<usize> {
            // A fold has no early exit, so it vectorises.
            if parts.iter().fold(true, |all, &part| all & finite(part)) {
                return None;
            }
            parts.iter().position(|&part| !finite(part)).map(|part| part / 2)
        }
        match self {
            Self::I8 | Self::I16 => None,
            Self::F32 => search(bytemuck::cast_slice(samples), f32::is_finite),
            Self::F64 => search(bytemuck::cast_slice(samples), f64::is_finite),
        }
    }
}

/// A stored sample in double precision.
#[inline(always)]
pub fn widen<T: Component>(sample: Complex<T>) -> Complex64 {
    Complex64::new(sample.re.into(), sample.im.into())
}

/// A stored sample in single precision.
#[inline(always)]
pub fn narrow<T: Component>(sample: Complex<T>) -> Complex32 {
    Complex32::new(sample.re.to_f32(), sample.im.to_f32())
}

#[cfg(test)]
mod tests {
    use bytemuck::{cast_slice, cast_slice_mut};

    use super::*;

    #[test]
    fn conversion_to_integers_rounds_and_saturates() {
        let mut parts = [0i8; 4];
        let floats = [1.6f32, -1.6, 300.0, -300.0];
        SampleFormat::F32.convert(cast_slice(&floats), SampleFormat::I8, cast_slice_mut(&mut parts));
        assert_eq!(parts, [2, -2, 127, -128]);
    }

    #[test]
    fn a_non_finite_part_is_located() {
        let parts = [0.0, 1.0, 2.0, f64::INFINITY];
        assert_eq!(SampleFormat::F64.first_non_finite(cast_slice(&parts)), Some(1));
        assert_eq!(SampleFormat::F64.first_non_finite(cast_slice(&parts[..2])), None);
    }
}
