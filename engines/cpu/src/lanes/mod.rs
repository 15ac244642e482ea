//! Arithmetic on SIMD lanes, written once for every vector width.
//!
//! Each lane holds a different column, and real and imaginary parts lie in separate vectors. An FFT down the
//! columns is then scalar code on vectors, with no shuffles.
//!
//! Every function that handles vectors is `#[inline(always)]`, and is reached through [`Simd::vectorize`],
//! which is what compiles it for the instruction set that was chosen at run time.
//!
//! [`Simd::vectorize`]: fearless_simd::Simd::vectorize

mod butterfly;
mod fft;
mod level;
#[allow(unsafe_code, reason = "threads write interleaved parts of one buffer, and steer the cache")]
mod memory;
mod pass;
mod vector;

pub use butterfly::butterfly;
pub use fft::{LaneFft, Sink, digit_reversal, passes, radices};
pub(crate) use level::with_simd;
pub use level::{SimdLevel, simd_levels};
pub use memory::{Prefetcher, SharedBuffer, SharedWriter};
pub use pass::{Context, Ends, InPlace, Leg, Pass};
pub use vector::{Lanes, lane_count};

/// Repeats `$body` for `$index` from 0 up to `$count`, a constant of at most 9, or 32 after `long`.
///
/// The compiler gives up unrolling a loop as large as a butterfly, and its vectors then live in memory.
macro_rules! unrolled {
    (long $index:ident < $count:expr => $body:block) => {
        $crate::lanes::unrolled!(@ $index, $count, $body, 32:
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($index:ident < $count:expr => $body:block) => {
        $crate::lanes::unrolled!(@ $index, $count, $body, 9: 0 1 2 3 4 5 6 7 8)
    };
    (@ $index:ident, $count:expr, $body:block, $limit:literal: $($value:literal)*) => {{
        assert!($count <= $limit);
        $(if const { $value < $count } {
            let $index: usize = std::convert::identity($value);
            $body
        })*
    }};
}
pub(crate) use unrolled;
