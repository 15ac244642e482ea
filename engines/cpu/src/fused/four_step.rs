//! The inverse FFT across channels in SIMD lanes, with C = C₁·C₂, c = c₁·C₂ + c₂ and u₁ = k₁ + C₁·k₂.
//!
//! 1. Lanes hold neighbouring c₂, as they lie in the input, and c₁ is transformed to k₁.
//! 2. After a twiddle, a transposition puts neighbouring k₁ and series in the lanes, as they lie in the output.
//! 3. c₂ is transformed to k₂, and each result is a whole tile.
//!
//! With enough series to fill the lanes C₁ can be 1, which leaves only the transposition and one transform.

use fearless_simd::Simd;
use ipfb_plan::Geometry;
use ipfb_signal::{Complex, Complex32, Component, narrow, phasor};

use super::{
    Rounder, Site,
    tiles::{RingRow, Tiling},
};
use crate::lanes::{Context, LaneFft, Lanes, Prefetcher, lane_count, radices, unrolled};

/// What fits the first and second-level caches of most processors.
const L1_BYTES: usize = 32 << 10;
const L2_BYTES: usize = 512 << 10;

/// Vector operations for each value of a transform, roughly.
fn operations(length: usize, vector_bytes: usize) -> f64 {
    let pass = |radix: usize| if radix > 8 { 12.0 + 1.5 * radix as f64 } else { 6.0 + radix as f64 };
    let spilling = if length * vector_bytes > L1_BYTES { 1.3 } else { 1.0 };
    spilling * radices(length).into_iter().map(pass).sum::<f64>()
}

/// The cheapest C₁, and the vector operations that the whole inversion then spends on each value.
pub fn best_split(geometry: Geometry, lanes: usize) -> (usize, f64) {
    let Geometry { channels, polarisations, .. } = geometry;
    let padding = |columns: usize| columns.next_multiple_of(lanes) as f64 / columns as f64;
    let cost = |outer: usize| {
        let (inner, run) = (channels / outer, outer * geometry.series());
        let (twiddles, staging) =
            if outer > 1 { (8.0, 8 * geometry.width()) } else { (0.0, 8 * lanes * channels) };
        let first = operations(outer, 8 * lanes) + twiddles + if staging > L2_BYTES { 24.0 } else { 12.0 };
        // Idle lanes are carried through the pass along time too, whose stores then straddle cache lines.
        let along_time = if run.is_multiple_of(lanes) { 100.0 } else { 140.0 };
        padding(inner * polarisations) * first + padding(run) * (operations(inner, 8 * lanes) + along_time)
    };
    let small_divisors = (1..=channels.isqrt()).filter(|&divisor| channels.is_multiple_of(divisor));
    let splits = small_divisors.flat_map(|divisor| [divisor, channels / divisor]);
    splits.map(|outer| (outer, cost(outer))).min_by(|a, b| a.1.total_cmp(&b.1)).expect("1 divides C")
}

pub fn tiling(geometry: Geometry, outer: usize, lanes: usize) -> Tiling {
    Tiling { runs: geometry.channels / outer, run_columns: outer * geometry.series(), lanes }
}

/// One of the rows (k₁, group) that are transposed into a tile's lanes.
#[derive(Clone, Copy, Default)]
struct Row {
    k1: usize,
    /// The row's place in each strip of the staging buffer.
    place: usize,
}

pub struct FourStep<S: Simd> {
    simd: S,
    geometry: Geometry,
    outer: LaneFft,
    inner: LaneFft,
    /// The vectors that one c₁ of one group fills. The staging buffer is `[strip][group][c₁]`.
    strips: usize,
    /// The groups that are staged together: all of them, or with C₁ = 1 those of one tile.
    section_groups: usize,
    /// The rows of each tile of a run.
    rows: Vec<Row>,
    /// The twiddle e^(−2πi·k₁c₂/C) is `strip_twiddles[k₁][strip]` times `lane_twiddles[k₁]`.
    strip_twiddles: Vec<Complex32>,
    lane_twiddles: Vec<Lanes<S>>,
}

impl<S: Simd> FourStep<S> {
    pub fn new(simd: S, geometry: Geometry, outer: usize) -> Self {
        let Geometry { channels, groups, polarisations, .. } = geometry;
        let per_vector = lane_count::<S>() / polarisations;
        let outer_fft = LaneFft::new(outer);
        let strips = (channels / outer).div_ceil(per_vector);
        let section_groups = if outer == 1 { groups.min(per_vector) } else { groups };
        let places = outer_fft.places();
        let row = |row: usize| Row {
            k1: row / groups,
            place: row % groups % section_groups * outer + places[row / groups],
        };
        let mut rows: Vec<Row> = (0..outer * groups).map(row).collect();
        // Spare lanes repeat a real row, and are never stored.
        rows.resize(rows.len().next_multiple_of(per_vector), Row::default());
        let twiddle = |k1: usize, c2: usize| phasor(-((k1 * c2) as i128), channels as i128);
        let strip_twiddle = |i: usize| narrow(twiddle(i / strips, i % strips * per_vector));
        let lane_twiddles = |k1| Lanes::from_fn(simd, |lane| twiddle(k1, lane / polarisations));
        Self {
            simd,
            geometry,
            outer: outer_fft,
            inner: LaneFft::new(channels / outer),
            strips,
            section_groups,
            rows,
            strip_twiddles: Vec::from_fn(outer * strips, strip_twiddle),
            lane_twiddles: Vec::from_fn(outer, lane_twiddles),
        }
    }

    pub fn round_tables(&mut self, round: &Rounder) {
        let of_lanes = self.lane_twiddles.iter_mut().flat_map(Lanes::parts);
        let tables = self.outer.twiddles().chain(self.inner.twiddles()).chain(of_lanes);
        tables.for_each(|table| round(Site::Twiddles, table));
        round(Site::Twiddles, bytemuck::cast_slice_mut(&mut self.strip_twiddles));
    }

    /// Odd, so that the transposition's reads spread over the cache's sets.
    fn strip_stride(&self) -> usize {
        (self.section_groups * self.outer.length()) | 1
    }

    pub fn staging_vectors(&self) -> usize {
        self.strips * self.strip_stride()
    }

    /// The values that the passes go through for each spectrum.
    pub fn work_values(&self) -> usize {
        let outer_sweeps = if self.outer.length() > 1 { self.outer.sweeps() } else { 0 };
        self.geometry.width().div_ceil(lane_count::<S>()) * (outer_sweeps + self.inner.sweeps())
    }

    /// Transforms one spectrum, each channel times its entry of `factors`, which is as a spectrum is,
    /// or as one group of it, or empty.
    pub fn transform<T: Component>(
        &self,
        context: &mut Context<'_, S>,
        (spectrum, factors): (&[Complex<T>], &[Complex32]),
        (staging, work): (&mut [Lanes<S>], &mut [Lanes<S>]),
        ring: RingRow<'_>,
    ) {
        let Geometry { channels, polarisations, .. } = self.geometry;
        let per_vector = lane_count::<S>() / polarisations;
        let run_tiles = self.rows.len() / per_vector;
        let section_tiles = if self.outer.length() == 1 { 1 } else { run_tiles };
        let section_values = self.section_groups * channels * polarisations;
        for (section, samples) in spectrum.chunks(section_values).enumerate() {
            let first = section * section_values;
            self.stage(samples, &factors[first % factors.len().max(1)..], staging);
            if self.outer.length() > 1 {
                for strip in staging.chunks_mut(self.strip_stride()) {
                    self.outer.in_place(context, &mut strip[..self.section_groups * self.outer.length()]);
                }
            }
            for tile in section * section_tiles..(section + 1) * section_tiles {
                let rows = &self.rows[tile * per_vector..][..per_vector];
                self.transpose(&mut context.ahead, staging, rows, work);
                self.inner.transform(context, work, ring.every(tile, run_tiles));
            }
        }
    }

    /// Reads the samples in order, and swaps their parts so that forward transforms act as inverse ones.
    #[inline(never)]
    fn stage<T: Component>(&self, samples: &[Complex<T>], factors: &[Complex32], staging: &mut [Lanes<S>]) {
        let (simd, lanes, stride) = (self.simd, lane_count::<S>(), self.strip_stride());
        let row_values = self.inner.length() * self.geometry.polarisations;
        simd.vectorize(
            #[inline(always)]
            move || {
                let factor_rows = (0..(factors.len() / row_values).max(1)).cycle();
                for (row, factor_row) in (0..samples.len() / row_values).zip(factor_rows) {
                    // A row's last vector may run into the next row, in lanes that are dropped later.
                    for (strip, first) in (0..row_values).step_by(lanes).enumerate() {
                        let mut value = Lanes::unpack_padded(simd, &samples[row * row_values + first..]);
                        if !factors.is_empty() {
                            value = value
                                * Lanes::unpack_padded(simd, &factors[factor_row * row_values + first..]);
                        }
                        staging[strip * stride + row] = value.swapped();
                    }
                }
            },
        );
    }

    fn transpose(
        &self,
        ahead: &mut Prefetcher<'_>,
        staging: &[Lanes<S>],
        rows: &[Row],
        work: &mut [Lanes<S>],
    ) {
        match rows.len() {
            2 => self.transpose_rows::<2>(ahead, staging, rows, work),
            4 => self.transpose_rows::<4>(ahead, staging, rows, work),
            8 => self.transpose_rows::<8>(ahead, staging, rows, work),
            _ => self.transpose_rows::<16>(ahead, staging, rows, work),
        }
    }

    /// Twiddles `ROWS` rows, and turns each strip of them into `ROWS` consecutive values of c₂.
    #[inline(never)]
    fn transpose_rows<const ROWS: usize>(
        &self,
        ahead: &mut Prefetcher<'_>,
        staging: &[Lanes<S>],
        rows: &[Row],
        work: &mut [Lanes<S>],
    ) {
        let rows: [Row; ROWS] = rows.try_into().expect("a vector holds this many rows");
        let (simd, twiddled) = (self.simd, self.outer.length() > 1);
        let strips = staging.chunks_exact(self.strip_stride()).zip(work.as_chunks_mut::<ROWS>().0);
        simd.vectorize(
            #[inline(always)]
            move || {
                for (strip, (staged, transposed)) in strips.enumerate() {
                    let mut values = [Lanes::zero(simd); ROWS];
                    unrolled!(long i < ROWS => { values[i] = staged[rows[i].place] });
                    if twiddled {
                        unrolled!(long i < ROWS => {
                            let k1 = rows[i].k1;
                            values[i] = values[i] * self.lane_twiddles[k1] * self.strip_twiddles[k1 * self.strips + strip];
                        });
                    }
                    ahead.advance(ROWS);
                    // Each round rotates the bits of a value's position by one.
                    unrolled!(_round < ROWS.ilog2() as usize => {
                        let before = values;
                        unrolled!(i < ROWS / 2 => {
                            let (low, high) = (before[i], before[i + ROWS / 2]);
                            (values[2 * i], values[2 * i + 1]) =
                                if ROWS == lane_count::<S>() { low.zip(high) } else { low.zip_pairs(high) };
                        });
                    });
                    *transposed = values;
                }
            },
        );
    }
}
