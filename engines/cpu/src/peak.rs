//! What this processor can do at best, measured with the instructions that the engine uses.

use std::{hint::black_box, time::Instant};

use fearless_simd::prelude::*;
use ipfb_engine::{EngineError, Options, Pages};

use crate::{
    lanes::{Lanes, Prefetcher, SharedBuffer, SimdLevel, lane_count, unrolled, with_simd},
    workers::Workers,
};

/// Floats that each thread copies: far more than any cache holds.
const COPY_FLOATS: usize = 64 << 20;
const ROUNDS: usize = 5_000_000;

/// The best of a few tries, on all the threads together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeakRates {
    /// Bytes read plus bytes written each second, in a copy.
    pub bytes_per_second: f64,
    /// Single-precision operations each second, a fused multiply-add being two.
    pub operations_per_second: f64,
}

/// Measures the peak rates, which takes about a second.
pub fn peak_rates(options: &Options) -> Result<PeakRates, EngineError> {
    let (_, level) = SimdLevel::choose(options)?;
    let threads = options.thread_count();
    let workers = Workers::new(options, || Ok(()))?;
    let floats = (COPY_FLOATS * threads.min(4)).next_multiple_of(threads * 32);
    let (mut source, mut target) = (Pages::<f32>::new(floats)?, Pages::<f32>::new(floats)?);
    source.fill(1.0);
    let best = |amount: usize, work: &mut dyn FnMut()| {
        let rate = |_| {
            let start = Instant::now();
            work();
            amount as f64 / start.elapsed().as_secs_f64()
        };
        (0..5).map(rate).fold(0.0, f64::max)
    };
    with_simd!(level, simd => Ok(PeakRates {
        bytes_per_second: best(8 * floats, &mut || {
            workers.for_each_chunk(&mut target, floats / threads, |(), index, part| copy(simd, &source[index * part.len()..], part));
        }),
        operations_per_second: best(threads * operations(simd), &mut || workers.for_each(threads, |(), _| multiply_add(simd))),
    }))
}

fn copy<S: Simd>(simd: S, source: &[f32], target: &mut [f32]) {
    const AHEAD: usize = 2048;
    let (vectors, floats) = (target.len() / Lanes::<S>::FLOATS, Lanes::<S>::FLOATS);
    // SAFETY: no other task has this buffer.
    unsafe {
        SharedBuffer::new(target, true).write_part(|writer| {
            simd.vectorize(
                #[inline(always)]
                || {
                    for vector in 0..vectors {
                        let later = source.get(vector * floats + AHEAD..(vector + 1) * floats + AHEAD);
                        Prefetcher::fetch(bytemuck::cast_slice(later.unwrap_or_default()));
                        writer.write(vector * floats, Lanes::read(simd, source, vector), floats);
                    }
                },
            );
        });
    }
}

/// Independent sums, enough to fill every unit and few enough for sixteen registers.
const SUMS: usize = 12;

fn operations<S: Simd>(_: S) -> usize {
    2 * SUMS * ROUNDS * lane_count::<S>()
}

fn multiply_add<S: Simd>(simd: S) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (mut sums, half) =
                (black_box([S::f32s::splat(simd, 1.0); SUMS]), black_box(S::f32s::splat(simd, 0.5)));
            for _ in 0..ROUNDS {
                unrolled!(long i < SUMS => { sums[i] = sums[i].mul_add(half, half) });
            }
            black_box(sums);
        },
    );
}
