use std::ops::{Add, Mul, Neg, Sub};

use fearless_simd::prelude::*;
use ipfb_signal::{Complex, Complex32, Complex64, Component, SampleFormat};

/// The columns in one vector.
pub const fn lane_count<S: Simd>() -> usize {
    <S::f32s as SimdBase<S>>::LEN
}

/// One complex value for each lane. In memory it is all the real parts, then all the imaginary ones.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd> {
    pub re: S::f32s,
    pub im: S::f32s,
}

impl<S: Simd> Lanes<S> {
    /// Its size in memory.
    pub const FLOATS: usize = 2 * lane_count::<S>();

    /// For tables: the vector whose values are `entry(lane)`.
    pub fn from_fn(simd: S, entry: impl Fn(usize) -> Complex64) -> Self {
        let mut lanes = Self::zero(simd);
        for lane in 0..lane_count::<S>() {
            let value = entry(lane);
            (lanes.re[lane], lanes.im[lane]) = (value.re as f32, value.im as f32);
        }
        lanes
    }

    #[inline(always)]
    pub fn splat(simd: S, value: Complex32) -> Self {
        Self { re: S::f32s::splat(simd, value.re), im: S::f32s::splat(simd, value.im) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, Complex32::ZERO)
    }

    /// Vector `index` of those that are stored in `floats`.
    #[inline(always)]
    pub fn read(simd: S, floats: &[f32], index: usize) -> Self {
        let (re, im) = floats[index * Self::FLOATS..][..Self::FLOATS].split_at(lane_count::<S>());
        Self { re: S::f32s::from_slice(simd, re), im: S::f32s::from_slice(simd, im) }
    }

    /// The first samples of a recording, one to a lane.
    #[inline(always)]
    pub fn unpack<T: Component>(simd: S, samples: &[Complex<T>]) -> Self {
        let samples = &samples[..lane_count::<S>()];
        let (mut re, mut im) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        if T::FORMAT == SampleFormat::F32 {
            let (low, high) = bytemuck::cast_slice(samples).split_at(lane_count::<S>());
            (re, im) = S::f32s::from_slice(simd, low).deinterleave(S::f32s::from_slice(simd, high));
        } else {
            for (lane, sample) in samples.iter().enumerate() {
                (re[lane], im[lane]) = (sample.re.to_f32(), sample.im.to_f32());
            }
        }
        Self { re, im }
    }

    /// As [`Self::unpack`], with zeros in the lanes that the samples do not reach.
    #[inline(always)]
    pub fn unpack_padded<T: Component>(simd: S, samples: &[Complex<T>]) -> Self {
        if samples.len() >= lane_count::<S>() {
            return Self::unpack(simd, samples);
        }
        Self::unpack::<T>(simd, &padded(samples))
    }

    /// The real parts, and the imaginary ones.
    pub fn parts(&mut self) -> [&mut [f32]; 2] {
        [self.re.as_mut_slice(), self.im.as_mut_slice()]
    }

    /// The two vectors that hold the lanes as ordinary complex numbers.
    #[inline(always)]
    pub fn packed(self) -> Self {
        let (re, im) = self.re.interleave(self.im);
        Self { re, im }
    }

    /// Exchanges the parts. A forward FFT between two of these is an inverse FFT.
    #[inline(always)]
    pub fn swapped(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    /// Multiplies by −i.
    #[inline(always)]
    pub fn quarter_turn(self) -> Self {
        Self { re: self.im, im: -self.re }
    }

    /// `self · factor + addend`.
    #[inline(always)]
    pub fn scaled_add(self, factor: f32, addend: Self) -> Self {
        Self { re: self.re.mul_add(factor, addend.re), im: self.im.mul_add(factor, addend.im) }
    }

    /// The lanes of two vectors in turn: the first halves, then the second.
    #[inline(always)]
    pub fn zip(self, other: Self) -> (Self, Self) {
        let ((re_low, re_high), (im_low, im_high)) =
            (self.re.interleave(other.re), self.im.interleave(other.im));
        (Self { re: re_low, im: im_low }, Self { re: re_high, im: im_high })
    }

    /// As [`Self::zip`], with each pair of lanes kept together.
    #[inline(always)]
    pub fn zip_pairs(self, other: Self) -> (Self, Self) {
        let (re_low, re_high) = self.re.bitcast::<S::f64s>().interleave(other.re.bitcast::<S::f64s>());
        let (im_low, im_high) = self.im.bitcast::<S::f64s>().interleave(other.im.bitcast::<S::f64s>());
        (
            Self { re: re_low.bitcast(), im: im_low.bitcast() },
            Self { re: re_high.bitcast(), im: im_high.bitcast() },
        )
    }
}

/// Out of line, because its call to `memcpy` would make the callers save their vectors.
#[cold]
#[inline(never)]
fn padded<T: Component>(samples: &[Complex<T>]) -> [Complex<T>; 16] {
    let mut padded = [bytemuck::Zeroable::zeroed(); 16];
    padded[..samples.len()].copy_from_slice(samples);
    padded
}

impl<S: Simd> Add for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}

impl<S: Simd> Mul for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

impl<S: Simd> Mul<Complex32> for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: Complex32) -> Self {
        self * Self::splat(self.re.token(), factor)
    }
}

impl<S: Simd> Mul<f32> for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}
