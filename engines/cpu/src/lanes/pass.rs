//! One pass of a mixed-radix FFT: every butterfly of one digit of the index.

use fearless_simd::prelude::*;
use ipfb_signal::{Complex32, narrow, phasor};

use super::{Lanes, Prefetcher, butterfly, unrolled};

/// Radices up to this have unrolled butterflies. Larger ones are primes, which take a loop.
pub const LARGEST_UNROLLED: usize = 8;

/// One value of one butterfly.
#[derive(Clone, Copy)]
pub struct Leg {
    /// The digits above the pass's own.
    pub upper: usize,
    /// The pass's own digit.
    pub digit: usize,
    /// The digits below the pass's own.
    pub lower: usize,
    /// All the digits together.
    pub index: usize,
}

/// Where a pass finds its values and leaves its results.
pub trait Ends<S: Simd> {
    fn load(&self, leg: Leg) -> Lanes<S>;
    fn store(&mut self, leg: Leg, value: Lanes<S>);
}

/// Results replace the values that they came from.
pub struct InPlace<'a, S: Simd>(pub &'a mut [Lanes<S>]);

impl<S: Simd> Ends<S> for InPlace<'_, S> {
    #[inline(always)]
    fn load(&self, leg: Leg) -> Lanes<S> {
        self.0[leg.index]
    }

    #[inline(always)]
    fn store(&mut self, leg: Leg, value: Lanes<S>) {
        self.0[leg.index] = value;
    }
}

/// What every pass needs beside its data.
pub struct Context<'a, S: Simd> {
    pub simd: S,
    /// Memory for later work, which is fetched a little with each butterfly.
    pub ahead: Prefetcher<'a>,
    /// Scratch memory for the values of the largest radix.
    pub legs: &'a mut [Lanes<S>],
}

/// Where a butterfly's twiddles go: on its inputs, on its outputs, or nowhere.
const BEFORE: u8 = 0;
const AFTER: u8 = 1;
const NONE: u8 = 2;

/// The butterflies of one digit, whose place value is `span`.
pub struct Pass {
    pub radix: usize,
    pub span: usize,
    /// `[lower][digit]`.
    twiddles: Vec<Complex32>,
    /// e^(−2πi·n/radix).
    roots: Vec<Complex32>,
}

impl Pass {
    pub fn new(radix: usize, span: usize) -> Self {
        let root = |turns: usize, length: usize| narrow(phasor(-(turns as i128), length as i128));
        let twiddles = (0..span * radix).map(|i| root(i / radix * (i % radix), span * radix)).collect();
        Self { radix, span, twiddles, roots: (0..radix).map(|n| root(n, radix)).collect() }
    }

    /// The twiddle factors and the roots of unity.
    pub fn twiddles(&mut self) -> [&mut [f32]; 2] {
        [&mut self.twiddles, &mut self.roots].map(|table| bytemuck::cast_slice_mut(table))
    }

    /// Decimates `length` values in frequency: towards digit-reversed order.
    pub fn decimate_in_frequency<S: Simd>(
        &self,
        context: &mut Context<'_, S>,
        length: usize,
        ends: impl Ends<S>,
    ) {
        self.run::<S, AFTER>(context, length, ends);
    }

    /// Decimates in time: back towards natural order.
    pub fn decimate_in_time<S: Simd>(&self, context: &mut Context<'_, S>, length: usize, ends: impl Ends<S>) {
        self.run::<S, BEFORE>(context, length, ends);
    }

    /// Transforms the last digit, which needs no twiddles.
    pub fn finish<S: Simd>(&self, context: &mut Context<'_, S>, length: usize, ends: impl Ends<S>) {
        assert_eq!(self.span, 1);
        self.run::<S, NONE>(context, length, ends);
    }

    fn run<S: Simd, const TWIDDLES: u8>(
        &self,
        context: &mut Context<'_, S>,
        length: usize,
        ends: impl Ends<S>,
    ) {
        let uppers = length / (self.radix * self.span);
        match self.radix {
            1 => self.unrolled::<S, TWIDDLES, 1>(context, uppers, ends),
            2 => self.unrolled::<S, TWIDDLES, 2>(context, uppers, ends),
            3 => self.unrolled::<S, TWIDDLES, 3>(context, uppers, ends),
            4 => self.unrolled::<S, TWIDDLES, 4>(context, uppers, ends),
            5 => self.unrolled::<S, TWIDDLES, 5>(context, uppers, ends),
            6 => self.unrolled::<S, TWIDDLES, 6>(context, uppers, ends),
            7 => self.unrolled::<S, TWIDDLES, 7>(context, uppers, ends),
            8 => self.unrolled::<S, TWIDDLES, 8>(context, uppers, ends),
            _ => self.prime::<S, TWIDDLES>(context, uppers, ends),
        }
    }

    #[inline(never)]
    fn unrolled<S: Simd, const TWIDDLES: u8, const R: usize>(
        &self,
        context: &mut Context<'_, S>,
        uppers: usize,
        ends: impl Ends<S>,
    ) {
        let simd = context.simd;
        simd.vectorize(
            #[inline(always)]
            move || {
                // Local copies, which the compiler can see that no store changes.
                let (mut ends, mut ahead) = (ends, context.ahead);
                let span = if TWIDDLES == NONE { 1 } else { self.span };
                let twiddles = &self.twiddles.as_chunks::<R>().0[..span];
                for upper in 0..uppers {
                    for (lower, twiddles) in twiddles.iter().enumerate() {
                        let leg = |digit| Leg { upper, digit, lower, index: (upper * R + digit) * span + lower };
                        let mut values = [Lanes::zero(simd); R];
                        unrolled!(i < R => {
                            let value = ends.load(leg(i));
                            values[i] = if TWIDDLES == BEFORE && i > 0 { value * twiddles[i] } else { value };
                        });
                        ahead.advance(R);
                        butterfly(&mut values);
                        unrolled!(i < R => {
                            let value = if TWIDDLES == AFTER && i > 0 { values[i] * twiddles[i] } else { values[i] };
                            ends.store(leg(i), value);
                        });
                    }
                }
                context.ahead = ahead;
            },
        );
    }

    /// The odd butterfly as a loop. Its cost for each value grows with the radix.
    #[inline(never)]
    fn prime<S: Simd, const TWIDDLES: u8>(
        &self,
        context: &mut Context<'_, S>,
        uppers: usize,
        mut ends: impl Ends<S>,
    ) {
        let (simd, radix, span) = (context.simd, self.radix, self.span);
        simd.vectorize(
            #[inline(always)]
            move || {
                let folded = context.legs[..radix - 1].as_chunks_mut::<2>().0;
                for (upper, lower) in (0..uppers * span).map(|number| (number / span, number % span)) {
                    let leg =
                        |digit| Leg { upper, digit, lower, index: (upper * radix + digit) * span + lower };
                    let twiddles = &self.twiddles[lower * radix..][..radix];
                    let first = ends.load(leg(0));
                    let mut total = first;
                    for (n, pair) in (1..).zip(folded.iter_mut()) {
                        let (mut low, mut high) = (ends.load(leg(n)), ends.load(leg(radix - n)));
                        if TWIDDLES == BEFORE {
                            (low, high) = (low * twiddles[n], high * twiddles[radix - n]);
                        }
                        *pair = [low + high, low - high];
                        total = total + pair[0];
                    }
                    ends.store(leg(0), total);
                    // Two outputs at once share their loads. An odd one out is simply made twice.
                    for k in (1..=radix / 2).step_by(2).map(|k| [k, k + 1]) {
                        context.ahead.advance(4);
                        let sums = cosine_and_sine_sums(first, folded, &self.roots, k);
                        for (k, [even, odd]) in k.into_iter().zip(sums) {
                            for (k, value) in
                                [(k, even - odd.quarter_turn()), (radix - k, even + odd.quarter_turn())]
                            {
                                ends.store(
                                    leg(k),
                                    if TWIDDLES == AFTER { value * twiddles[k] } else { value },
                                );
                            }
                        }
                    }
                }
            },
        );
    }
}

/// For two outputs k: `first` + Σ sums·cos(2πnk/radix), and −Σ differences·sin(2πnk/radix).
#[inline(always)]
fn cosine_and_sine_sums<S: Simd>(
    first: Lanes<S>,
    folded: &[[Lanes<S>; 2]],
    roots: &[Complex32],
    k: [usize; 2],
) -> [[Lanes<S>; 2]; 2] {
    /// Rounding error grows with the length of a running sum, so a long one is made in parts.
    const PART: usize = 32;
    let zero = Lanes::zero(first.re.token());
    let (mut totals, mut turns) = ([[first, zero]; 2], [0; 2]);
    for part in folded.chunks(PART) {
        let mut sums = [[zero; 2]; 2];
        for &[sum, difference] in part {
            unrolled!(i < 2 => {
                turns[i] = usize::min(turns[i] + k[i], (turns[i] + k[i]).wrapping_sub(roots.len()));
                let root = roots[turns[i]];
                sums[i] = [sum.scaled_add(root.re, sums[i][0]), difference.scaled_add(root.im, sums[i][1])];
            });
        }
        unrolled!(i < 2 => { totals[i] = [totals[i][0] + sums[i][0], totals[i][1] + sums[i][1]] });
    }
    totals
}
