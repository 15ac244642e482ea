//! Forward DFTs of a small, fixed length, in registers.

use fearless_simd::Simd;
use ipfb_signal::Complex32;

use super::{Lanes, unrolled};

/// e^(−2πi·n/R) for each n, from the Taylor series, since the library's sine is not `const`.
const fn roots<const R: usize>() -> [Complex32; R] {
    let mut roots = [Complex32::new(0.0, 0.0); R];
    let mut n = 0;
    while n < R {
        let angle = -std::f64::consts::TAU * n as f64 / R as f64;
        let (mut term, mut sum, mut power) = ((1.0, 0.0), (0.0, 0.0), 1.0);
        while power < 48.0 {
            sum = (sum.0 + term.0, sum.1 + term.1);
            term = (-term.1 * angle / power, term.0 * angle / power);
            power += 1.0;
        }
        roots[n] = Complex32::new(sum.0 as f32, sum.1 as f32);
        n += 1;
    }
    roots
}

/// `value` · e^(−2πi·n/R), for an `n` that the compiler knows.
#[inline(always)]
fn rotated<S: Simd, const R: usize>(value: Lanes<S>, n: usize) -> Lanes<S> {
    const DIAGONAL: f32 = std::f32::consts::FRAC_1_SQRT_2;
    match (8 * n % R, 8 * n / R) {
        (0, 0) => value,
        (0, 1) => (value + value.quarter_turn()) * DIAGONAL,
        (0, 2) => value.quarter_turn(),
        (0, 3) => (value - value.quarter_turn()) * -DIAGONAL,
        _ => value * const { roots::<R>() }[n],
    }
}

/// `values[k]` becomes the sum over n of `values[n]` · e^(−2πi·nk/R).
#[inline(always)]
pub fn butterfly<S: Simd, const R: usize>(values: &mut [Lanes<S>; R]) {
    if const { R == 2 } {
        (values[0], values[1]) = (values[0] + values[1], values[0] - values[1]);
    } else if const { R == 3 || R == 5 || R == 7 } {
        odd(values);
    } else if const { R == 4 } {
        composite::<S, R, 2, 2>(values);
    } else if const { R == 6 } {
        composite::<S, R, 2, 3>(values);
    } else if const { R == 8 } {
        composite::<S, R, 2, 4>(values);
    } else if const { R == 9 } {
        composite::<S, R, 3, 3>(values);
    } else if const { R == 27 } {
        composite::<S, R, 3, 9>(values);
    } else if const { R == 32 } {
        composite::<S, R, 4, 8>(values);
    } else {
        assert!(R == 1, "there is no butterfly of this length");
    }
}

/// Outputs k and R − k of an odd DFT share their cosine terms and negate their sine terms.
#[inline(always)]
fn odd<S: Simd, const R: usize>(values: &mut [Lanes<S>; R]) {
    let mut folded = *values;
    unrolled!(n < R / 2 => {
        (folded[n + 1], folded[R - 1 - n]) = (values[n + 1] + values[R - 1 - n], values[n + 1] - values[R - 1 - n]);
        values[0] = values[0] + folded[n + 1];
    });
    unrolled!(k < R / 2 => {
        let (mut even, mut odd) = (folded[0], folded[0]);
        unrolled!(n < R / 2 => {
            let root = const { roots::<R>() }[(k + 1) * (n + 1) % R];
            even = folded[n + 1].scaled_add(root.re, even);
            odd = if n == 0 { folded[R - 1] * root.im } else { folded[R - 1 - n].scaled_add(root.im, odd) };
        });
        (values[k + 1], values[R - 1 - k]) = (even - odd.quarter_turn(), even + odd.quarter_turn());
    });
}

#[inline(always)]
fn composite<S: Simd, const R: usize, const OUTER: usize, const INNER: usize>(values: &mut [Lanes<S>; R]) {
    let mut rows = [[values[0]; INNER]; OUTER];
    unrolled!(n < INNER => {
        let mut column = [values[0]; OUTER];
        unrolled!(k < OUTER => { column[k] = values[k * INNER + n] });
        butterfly(&mut column);
        unrolled!(k < OUTER => { rows[k][n] = rotated::<S, R>(column[k], k * n) });
    });
    unrolled!(k < OUTER => {
        butterfly(&mut rows[k]);
        unrolled!(n < INNER => { values[k + OUTER * n] = rows[k][n] });
    });
}
