//! The second pass of the dual method: a real FIR filter along time, for each column.
//!
//! Output row r of column u₁ is Σₖ g\[u₁ + rM + centre − kS\]·U\[k, u₁\]. Going on δ rows moves that by ν spectra, so
//! each tile has δ sets of taps, and each set serves several rows while it is in registers.

use std::{collections::HashMap, ops::Range};

use fearless_simd::prelude::*;
use ipfb_filters::Dual;
use ipfb_plan::{DUAL_PERIODS, Geometry, Plan};

use super::{
    Rounder, Site,
    tiles::{ColumnTwiddles, KeptRows, Tiling},
};
use crate::lanes::{Context, Lanes, Sink, lane_count, unrolled};

/// The taps of one of a tile's first δ kept rows.
struct Phase {
    first_spectrum: usize,
    /// Where the taps lie in the table.
    taps: Range<usize>,
}

pub struct DualFilter<S: Simd> {
    geometry: Geometry,
    /// `[tile][row]`.
    phases: Vec<Phase>,
    /// Rows whose lanes lie at the same places within a step share their taps, which keeps this in the cache.
    taps: Vec<S::f32s>,
    /// The spectra of a block that reach its output.
    used: Range<usize>,
    /// Moves another frequency than the first channel's to zero.
    mixer: Option<ColumnTwiddles<S>>,
}

impl<S: Simd> DualFilter<S> {
    /// An upper bound on the size of the tables.
    pub fn bytes(geometry: Geometry, dual: &Dual, tiling: Tiling) -> usize {
        let step = geometry.oversampling.critical(geometry.channels);
        let sets = tiling.tiles() * geometry.oversampling.denominator();
        let span = (dual.filter.taps().len() + tiling.lanes).div_ceil(step) + 1;
        sets.min(step * tiling.lanes) * span * size_of::<S::f32s>() + sets * size_of::<Phase>()
    }

    pub fn new(simd: S, plan: &Plan, dual: &Dual, tiling: Tiling) -> Self {
        let geometry = plan.geometry;
        let g = dual.filter.taps();
        let gain = plan.inversion.analysis.alignment().gain;
        let step = geometry.oversampling.critical(geometry.channels);
        let rows = geometry.oversampling.denominator();
        let (mut phases, mut taps, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for (tile, row) in (0..tiling.tiles() * rows).map(|index| (index / rows, index % rows)) {
            let columns = tiling.columns(tile);
            let origin = (geometry.discarded_rows() + row) * geometry.channels + dual.centre as usize;
            // The tap that spectrum 0 would have in each lane. Spare lanes repeat the last.
            let tap_of =
                |lane: usize| origin + (columns.start + lane).min(columns.end - 1) / geometry.series();
            let first_spectrum = (tap_of(0) + 1).saturating_sub(g.len()).div_ceil(step);
            let first_taps: Vec<usize> =
                (0..lane_count::<S>()).map(|lane| tap_of(lane) - first_spectrum * step).collect();
            let place = known.entry(first_taps).or_insert_with_key(|first_taps| {
                let start = taps.len();
                taps.extend((0..=first_taps[first_taps.len() - 1]).step_by(step).map(|back| {
                    let tap = |lane: usize| g.get(first_taps[lane].wrapping_sub(back));
                    S::f32s::from_fn(simd, |lane| tap(lane).map_or(0.0, |tap| tap / gain) as f32)
                }));
                start..taps.len()
            });
            phases.push(Phase { first_spectrum, taps: place.clone() });
        }
        let first = phases.iter().map(|phase| phase.first_spectrum).min().unwrap_or(0);
        let end = phases.iter().map(|phase| phase.first_spectrum + phase.taps.len()).max().unwrap_or(0);
        let used = first..end + geometry.hop() - geometry.oversampling.numerator();
        let shift = plan.bin_shift();
        let mixer = (shift != 0).then(|| ColumnTwiddles::new(simd, plan, tiling, &[shift]));
        Self { geometry, phases, taps, used, mixer }
    }

    pub fn round_tables(&mut self, round: &Rounder) {
        let mut floats: Vec<f32> = self.taps.iter().flat_map(|taps| taps.as_slice()).copied().collect();
        round(Site::Response, &mut floats);
        for (taps, rounded) in self.taps.iter_mut().zip(floats.chunks(lane_count::<S>())) {
            taps.as_mut_slice().copy_from_slice(rounded);
        }
        self.mixer.iter_mut().for_each(|mixer| mixer.round_tables(round));
    }

    /// The values that it makes for each block of a tile.
    pub fn work_values(&self) -> usize {
        self.geometry.kept_rows()
    }

    /// Filters the block of a tile that starts at row `first_row` of its `ring`.
    #[inline(never)]
    pub fn run(
        &self,
        context: &mut Context<'_, S>,
        work: &mut [Lanes<S>],
        (tile, ring, first_row): (usize, &[f32], usize),
        mut output: KeptRows<'_>,
    ) {
        let (simd, geometry, ring_rows) = (context.simd, self.geometry, ring.len() / Lanes::<S>::FLOATS);
        let (nu, de) = (geometry.oversampling.numerator(), geometry.oversampling.denominator());
        let (phases, mixer) =
            (&self.phases[tile * de..][..de], self.mixer.as_ref().map(|mixer| mixer.of(tile)[0]));
        let (discarded, mut ahead) = (geometry.discarded_rows(), context.ahead);
        simd.vectorize(
            #[inline(always)]
            move || {
                // A copy spares the sums the ring's end.
                for (value, row) in work[self.used.clone()].iter_mut().zip(first_row + self.used.start..) {
                    *value = Lanes::read(simd, ring, row.min(row.wrapping_sub(ring_rows)));
                }
                for period in (0..geometry.hop() / nu).step_by(DUAL_PERIODS) {
                    for (row, phase) in (discarded + period * de..).zip(phases) {
                        ahead.advance(DUAL_PERIODS);
                        let spectra = &work[phase.first_spectrum + period * nu..];
                        let sums = filter(simd, &self.taps[phase.taps.clone()], spectra, nu);
                        unrolled!(i < DUAL_PERIODS => {
                            let sum = if let Some(mixer) = mixer { sums[i] * mixer } else { sums[i] };
                            output.store(row + i * de, sum.swapped());
                        });
                    }
                }
            },
        );
    }
}

/// The sums of `taps` times the spectra that start 0, 1, … periods of `nu` into `spectra`.
#[inline(always)]
fn filter<S: Simd>(simd: S, taps: &[S::f32s], spectra: &[Lanes<S>], nu: usize) -> [Lanes<S>; DUAL_PERIODS] {
    let mut runs = [&spectra[..taps.len()]; DUAL_PERIODS];
    unrolled!(i < DUAL_PERIODS => { runs[i] = &spectra[i * nu..][..taps.len()] });
    let mut sums = [Lanes::zero(simd); DUAL_PERIODS];
    for (index, &tap) in taps.iter().enumerate() {
        unrolled!(i < DUAL_PERIODS => {
            let value = runs[i][index];
            sums[i] = Lanes { re: value.re.mul_add(tap, sums[i].re), im: value.im.mul_add(tap, sums[i].im) };
        });
    }
    sums
}
