//! The inverse FFT across the channels of each spectrum, from rows of samples into a ring of tiles.

use std::sync::Arc;

use bytemuck::cast_slice;
use fearless_simd::Simd;
use ipfb_plan::Geometry;
use ipfb_signal::{Complex, Complex32, Component, SampleFormat, narrow, with_component};
use rustfft::{Fft, FftPlanner};

use super::{
    Recipe, Rounder, Scratch,
    four_step::{self, FourStep},
    tiles::{Ring, RingRow, Tiling},
};
use crate::{
    lanes::{Context, Lanes, Prefetcher, Sink, lane_count},
    workers::Workers,
};

/// Values in the rows that a thread takes at once.
const TASK_VALUES: usize = 1 << 15;

enum Method<S: Simd> {
    Lanes(Box<FourStep<S>>),
    /// For a C with a large prime factor, or too few columns to fill the lanes.
    Library(Arc<dyn Fft<f32>>),
}

pub struct AcrossChannels<S: Simd> {
    simd: S,
    geometry: Geometry,
    pub tiling: Tiling,
    method: Method<S>,
}

/// One thread's memory for a row.
pub struct RowScratch<S: Simd> {
    staging: Vec<Lanes<S>>,
    /// The factor on each channel, repeated for each polarisation.
    factors: Vec<Complex32>,
    /// For the library: the row as `[series][channel]`, the row as `[u₁][series]`, and its own scratch.
    library: [Vec<Complex32>; 3],
}

/// Rows of `[group][channel][polarisation]`, and what each channel is multiplied by.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub samples: &'a [u8],
    pub format: SampleFormat,
    /// `[row][channel]`, repeated as often as needed. Empty for no factors.
    pub factors: &'a [Complex32],
    /// The factors in each row: those of one group, or of all.
    pub factor_channels: usize,
}

/// C₁, unless the library is the cheaper way and its tables need not be rounded.
fn split(recipe: Recipe<'_>, lanes: usize) -> Option<usize> {
    let geometry = recipe.plan.geometry;
    let geometry = Geometry { groups: recipe.options.whole_groups.unwrap_or(geometry.groups), ..geometry };
    let (outer, cost) = four_step::best_split(geometry, lanes);
    let padding = geometry.width().next_multiple_of(lanes) as f64 / geometry.width() as f64;
    // The library takes about as long for each value as forty vector operations.
    (cost < 120.0 * padding + 40.0 * lanes as f64 || recipe.rounder.is_some()).then_some(outer)
}

impl<S: Simd> AcrossChannels<S> {
    pub(super) fn tiling(recipe: Recipe<'_>) -> Tiling {
        let (geometry, lanes) = (recipe.plan.geometry, lane_count::<S>());
        four_step::tiling(geometry, split(recipe, lanes).unwrap_or(geometry.channels), lanes)
    }

    pub(super) fn new(simd: S, recipe: Recipe<'_>) -> Self {
        let geometry = recipe.plan.geometry;
        let method = match split(recipe, lane_count::<S>()) {
            Some(outer) => Method::Lanes(FourStep::new(simd, geometry, outer).into()),
            None => Method::Library(FftPlanner::new().plan_fft_inverse(geometry.channels)),
        };
        Self { simd, geometry, tiling: Self::tiling(recipe), method }
    }

    pub fn round_tables(&mut self, round: &Rounder) {
        if let Method::Lanes(method) = &mut self.method {
            method.round_tables(round);
        }
    }

    pub fn scratch(&self) -> RowScratch<S> {
        let width = self.geometry.width();
        let (staging, library) = match &self.method {
            Method::Lanes(method) => (method.staging_vectors(), [0; 3]),
            Method::Library(fft) => (0, [width, width, fft.get_inplace_scratch_len()]),
        };
        RowScratch {
            staging: vec![Lanes::zero(self.simd); staging],
            factors: Vec::with_capacity(width),
            library: library.map(|length| vec![Complex32::ZERO; length]),
        }
    }

    /// Transforms `rows` into the ring, from `first_row` on.
    #[allow(unsafe_code, reason = "threads share the ring")]
    pub fn run(&self, workers: &Workers<Scratch<S>>, rows: Rows<'_>, ring: &mut Ring, first_row: usize) {
        let polarisations = self.geometry.polarisations;
        let shape = ring.shape;
        let row_bytes = self.geometry.width() * rows.format.bytes();
        let count = rows.samples.len() / row_bytes;
        let task_rows = TASK_VALUES.div_ceil(self.geometry.width());
        assert!(count <= shape.rows);
        let ring = ring.shared();
        workers.for_each(count.div_ceil(task_rows), |scratch, task| {
            let first = task * task_rows;
            let transform_rows = |writer: crate::lanes::SharedWriter<'_>| {
                for row in first..count.min(first + task_rows) {
                    if row == first || rows.factors.len() > rows.factor_channels {
                        let start = (row * rows.factor_channels).checked_rem(rows.factors.len());
                        let factors = start.map_or_default(|start| &rows.factors[start..][..rows.factor_channels]);
                        repeat_each(factors, polarisations, &mut scratch.row.factors);
                    }
                    let (spectrum, later) = rows.samples[row * row_bytes..].split_at(row_bytes);
                    let (next, place) = (&later[..row_bytes.min(later.len())], (first_row + row) % shape.rows);
                    let place = RingRow::new(writer, shape, place);
                    with_component!(rows.format, T => self.transform::<T>(scratch, cast_slice(spectrum), next, place));
                }
            };
            // SAFETY: each task has rows of its own, and there are too few rows to come round the ring.
            unsafe { ring.write_part(transform_rows) };
        });
    }

    fn transform<T: Component>(
        &self,
        scratch: &mut Scratch<S>,
        spectrum: &[Complex<T>],
        next: &[u8],
        ring: RingRow<'_>,
    ) {
        let Scratch { work, legs, row, .. } = scratch;
        match &self.method {
            Method::Lanes(method) => {
                let ahead = Prefetcher::new(next, &[], method.work_values());
                let mut context = Context { simd: self.simd, ahead, legs };
                method.transform(&mut context, (spectrum, &row.factors), (&mut row.staging, work), ring);
            }
            Method::Library(fft) => self.transform_with_library(&**fft, row, spectrum, ring),
        }
    }

    fn transform_with_library<T: Component>(
        &self,
        fft: &dyn Fft<f32>,
        scratch: &mut RowScratch<S>,
        spectrum: &[Complex<T>],
        mut ring: RingRow<'_>,
    ) {
        let (geometry, simd) = (self.geometry, self.simd);
        let [by_series, by_column, fft_scratch] = &mut scratch.library;
        for (series, values) in by_series.chunks_mut(geometry.channels).enumerate() {
            let samples = spectrum[geometry.column(series, 0)..].iter().step_by(geometry.polarisations);
            values.iter_mut().zip(samples).for_each(|(value, &sample)| *value = narrow(sample));
            let first_factor = geometry.column(series, 0) % scratch.factors.len().max(1);
            let factors = scratch.factors.iter().skip(first_factor).step_by(geometry.polarisations);
            values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
            fft.process_with_scratch(values, fft_scratch);
            let places = by_column[series..].iter_mut().step_by(geometry.series());
            places.zip(values).for_each(|(to, from)| *to = *from);
        }
        simd.vectorize(
            #[inline(always)]
            move || {
                for (tile, values) in by_column.chunks(lane_count::<S>()).enumerate() {
                    ring.store(tile, Lanes::unpack_padded(simd, values).swapped());
                }
            },
        );
    }
}

fn repeat_each(values: &[Complex32], times: usize, repeated: &mut Vec<Complex32>) {
    repeated.clear();
    match times {
        1 => repeated.extend_from_slice(values),
        _ => repeated.extend(values.iter().flat_map(|&value| [value; 2])),
    }
}
