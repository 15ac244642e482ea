//! The second of two passes: taper, FFT of length N, keep K bins, response, inverse FFT, discard.
//!
//! N and K are given the same radices but for the last. The forward transform decimates in frequency, the two
//! meet in the last digit, and the inverse decimates in time, so nothing is reordered. The first digit splits a
//! tile into leaves, each of which goes down and comes back up within the first-level cache.

use fearless_simd::Simd;
use ipfb_plan::{Geometry, Plan};
use ipfb_signal::{Complex32, narrow};

use super::{
    Rounder, Site,
    tiles::{ColumnTwiddles, KeptRows, Tiling},
};
use crate::lanes::{
    Context, Ends, InPlace, Lanes, Leg, Pass, Sink, butterfly, digit_reversal, passes, radices, unrolled,
};

/// Evaluates `$body` with the last radices of N and K as constants, for the ratios that have them.
macro_rules! with_inner_radices {
    ($ratio:expr, $forward:ident, $inverse:ident => $body:expr) => {
        with_inner_radices!(@ $ratio, $forward, $inverse, $body,
            (4, 3) => (8, 6), (8, 7) => (8, 7), (32, 27) => (32, 27), (5, 4) => (5, 4), (3, 2) => (3, 2),
            (2, 1) => (4, 2), (1, 1) => (2, 2))
    };
    (@ $ratio:expr, $forward:ident, $inverse:ident, $body:expr, $($pattern:pat => ($n:literal, $k:literal)),*) => {
        match ($ratio.numerator(), $ratio.denominator()) {
            $($pattern => {
                const $forward: usize = $n;
                const $inverse: usize = $k;
                Some($body)
            })*
            _ => None,
        }
    };
}

/// The last radices of N and K, if this pass has butterflies for the ratio.
pub fn inner_radix(geometry: Geometry) -> Option<(usize, usize)> {
    with_inner_radices!(geometry.oversampling, FORWARD, INVERSE => (FORWARD, INVERSE))
}

/// Bin j is leaf + leaves·rest + high·lows, where `high` is the signed last digit.
pub struct AlongTime<S: Simd> {
    geometry: Geometry,
    taper: Vec<f32>,
    dif_passes: Vec<Pass>,
    dit_passes: Vec<Pass>,
    /// The `rest` of each of a leaf's innermost butterflies.
    rests: Vec<usize>,
    /// `[leaf][butterfly][last digit]`.
    response: Vec<Complex32>,
    /// For each leaf, then for each innermost butterfly, then for each `high`.
    twiddles: ColumnTwiddles<S>,
}

/// The radices of N and K but for the last. There is always one, to make the leaves.
fn outer_radices(geometry: Geometry) -> Vec<usize> {
    let (forward, _) = inner_radix(geometry).expect("the form was chosen for the ratio");
    let radices = radices(geometry.fft_length / forward);
    if radices.is_empty() { vec![1] } else { radices }
}

impl<S: Simd> AlongTime<S> {
    /// The column twiddles that each tile has.
    pub fn twiddles_for_tile(geometry: Geometry) -> usize {
        let radices = outer_radices(geometry);
        radices[0] + radices[1..].iter().product::<usize>() + geometry.oversampling.numerator().max(8)
    }

    pub fn new(simd: S, plan: &Plan, tiling: Tiling) -> Self {
        let geometry = plan.geometry;
        let radices = outer_radices(geometry);
        let (leaves, lows) = (radices[0], radices.iter().product::<usize>());
        let (forward, inverse) = (geometry.fft_length / lows, geometry.kept_bins() / lows);
        let rests = digit_reversal(&radices[1..]);
        let slots = digit_reversal(&[&radices[..], &[inverse]].concat());
        let shifts: Vec<i64> = (0..leaves as i64)
            .map(|leaf| leaf + plan.bin_shift())
            .chain(rests.iter().map(|rest| (leaves * rest) as i64))
            .chain((0..=inverse as i64).map(|high| (high - inverse.div_ceil(2) as i64) * lows as i64))
            .collect();
        Self {
            geometry,
            taper: plan.taper.iter().map(|&weight| weight as f32).collect(),
            dif_passes: passes(&radices, forward),
            dit_passes: passes(&radices, inverse),
            rests,
            response: slots.into_iter().map(|slot| narrow(plan.scaled_response(slot))).collect(),
            twiddles: ColumnTwiddles::new(simd, plan, tiling, &shifts),
        }
    }

    pub fn round_tables(&mut self, round: &Rounder) {
        round(Site::Response, &mut self.taper);
        round(Site::Response, bytemuck::cast_slice_mut(&mut self.response));
        let tables = self.dif_passes.iter_mut().chain(&mut self.dit_passes).flat_map(Pass::twiddles);
        tables.for_each(|table| round(Site::Twiddles, table));
        self.twiddles.round_tables(round);
    }

    /// The values that the passes go through for each block of a tile, up to the last, which writes to memory.
    pub fn work_values(&self) -> usize {
        (self.geometry.fft_length + self.geometry.kept_bins()) * self.dif_passes.len()
    }

    /// Inverts the block of a tile that starts at row `first_row` of its `ring`.
    pub fn run(
        &self,
        context: &mut Context<'_, S>,
        work: &mut [Lanes<S>],
        (tile, ring, first_row): (usize, &[f32], usize),
        output: KeptRows<'_>,
    ) {
        let (length, kept) = (self.geometry.fft_length, self.geometry.kept_bins());
        let (work, twiddles) = (&mut work[..length], self.twiddles.of(tile));
        let (split, join) = (&self.dif_passes[0], &self.dit_passes[0]);
        let tapered = Tapered { simd: context.simd, ring, first_row, taper: &self.taper, work };
        split.decimate_in_frequency(context, length, tapered);
        for (leaf, values) in work.chunks_mut(split.span).enumerate() {
            self.dif_passes[1..]
                .iter()
                .for_each(|pass| pass.decimate_in_frequency(context, split.span, InPlace(values)));
            with_inner_radices!(self.geometry.oversampling, FORWARD, INVERSE => {
                self.meet::<FORWARD, INVERSE>(context, leaf, values, twiddles)
            });
            self.dit_passes[1..]
                .iter()
                .rev()
                .for_each(|pass| pass.decimate_in_time(context, join.span, InPlace(values)));
        }
        join.decimate_in_time(context, kept, Joined { work, leaf_stride: split.span, output });
    }

    /// Finishes a leaf's forward transform, keeps and weights its bins, and starts its inverse, in registers.
    ///
    /// The results are packed at the leaf's start with their parts swapped, which makes the rest an inverse.
    #[inline(never)]
    fn meet<const FORWARD: usize, const INVERSE: usize>(
        &self,
        context: &mut Context<'_, S>,
        leaf: usize,
        values: &mut [Lanes<S>],
        twiddles: &[Lanes<S>],
    ) {
        let (leaves, count) = (self.dif_passes[0].radix, self.rests.len());
        let (of_rests, of_highs) = twiddles[leaves..].split_at(count);
        let response = &self.response.as_chunks::<INVERSE>().0[leaf * count..][..count];
        context.simd.vectorize(
            #[inline(always)]
            move || {
                let (mut ahead, of_leaf) = (context.ahead, twiddles[leaf]);
                let of_high = |negative: bool, digit: usize| digit + INVERSE.div_ceil(2) - usize::from(negative) * INVERSE;
                let mut weights = [of_leaf; INVERSE];
                unrolled!(long i < INVERSE => { weights[i] = of_leaf * of_highs[of_high(2 * i >= INVERSE, i)] });
                // The middle digit of an odd radix holds bins of both signs.
                let lowest_weight = of_leaf * of_highs[0];
                for (number, ((&rest, &of_rest), response)) in self.rests.iter().zip(of_rests).zip(response).enumerate() {
                    let mut bins: [Lanes<S>; FORWARD] = *values[number * FORWARD..].first_chunk().expect("a whole leaf");
                    ahead.advance(FORWARD);
                    butterfly(&mut bins);
                    let mut kept = [of_leaf; INVERSE];
                    unrolled!(long i < INVERSE => {
                        let weighted = if 2 * i + 1 == INVERSE && 2 * (leaf + leaves * rest) >= leaves * count {
                            bins[FORWARD - INVERSE + i] * lowest_weight
                        } else {
                            bins[if 2 * i >= INVERSE { FORWARD - INVERSE + i } else { i }] * weights[i]
                        };
                        kept[i] = (weighted * response[i] * of_rest).swapped();
                    });
                    butterfly(&mut kept);
                    *values[number * INVERSE..].first_chunk_mut().expect("a whole leaf") = kept;
                }
                context.ahead = ahead;
            },
        );
    }
}

/// From the ring, through the taper, into the leaves.
struct Tapered<'a, S: Simd> {
    simd: S,
    ring: &'a [f32],
    first_row: usize,
    taper: &'a [f32],
    work: &'a mut [Lanes<S>],
}

impl<S: Simd> Ends<S> for Tapered<'_, S> {
    #[inline(always)]
    fn load(&self, leg: Leg) -> Lanes<S> {
        // Unless the row has passed the ring's end, the subtraction wraps to a huge number.
        let row = self.first_row + leg.index;
        let row = row.min(row.wrapping_sub(self.ring.len() / Lanes::<S>::FLOATS));
        Lanes::read(self.simd, self.ring, row) * self.taper[leg.index]
    }

    #[inline(always)]
    fn store(&mut self, leg: Leg, value: Lanes<S>) {
        self.work[leg.index] = value;
    }
}

/// From the leaves to the output.
struct Joined<'a, S: Simd> {
    work: &'a [Lanes<S>],
    leaf_stride: usize,
    output: KeptRows<'a>,
}

impl<S: Simd> Ends<S> for Joined<'_, S> {
    #[inline(always)]
    fn load(&self, leg: Leg) -> Lanes<S> {
        self.work[leg.digit * self.leaf_stride + leg.lower]
    }

    #[inline(always)]
    fn store(&mut self, leg: Leg, value: Lanes<S>) {
        self.output.store(leg.index, value);
    }
}
