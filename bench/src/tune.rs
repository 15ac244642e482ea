//! Searches FFT length, overlap and taper edge for the fastest settings that are pure enough.

use std::{num::NonZeroU32, time::Duration};

use ipfb_engine::EngineError;
use ipfb_plan::{Geometry, Inversion, Plan};
use ipfb_purity::{Limits, Positions, Purity, Setup, Tones};
use ipfb_signal::SampleFormat;
use serde::Serialize;

use crate::{Effort, Timing, Workload};

/// One choice of settings, with what was measured of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Candidate {
    /// N.
    pub fft_length: usize,
    /// V.
    pub overlap: usize,
    /// E.
    pub taper_edge: usize,
    /// The smallest margin of any requirement.
    pub margin_db: f64,
    /// Whether that comes from the full sweeps. The short ones that screen candidates can only overstate it.
    pub is_confirmed: bool,
    /// Millions of new input samples each second, in both polarisations together.
    pub msamples_per_second: f64,
}

struct Search<'a> {
    setup: Setup<'a>,
    limits: &'a Limits,
    wanted_db: f64,
    tried: Vec<Candidate>,
}

impl Search<'_> {
    fn inversion(&self, [fft_length, overlap, taper_edge]: [usize; 3]) -> Inversion {
        let base = &self.setup.plan.inversion;
        Inversion { geometry: Geometry { fft_length, overlap, ..base.geometry }, taper_edge, ..base.clone() }
    }

    fn margin(
        &self,
        sizes: [usize; 3],
        positions: Option<Positions>,
        tones: Option<Tones>,
    ) -> Result<f64, EngineError> {
        let plan = &Plan::new(self.inversion(sizes));
        Ok(Purity::sweep(&Setup { plan, progress: &|_, _| {}, ..self.setup }, self.limits, positions, tones)?
            .margin_db())
    }

    /// Screens and times a candidate, and says whether it may be pure enough.
    fn screen(&mut self, sizes: [usize; 3]) -> Result<bool, EngineError> {
        let margin_db = self.margin(sizes, NonZeroU32::new(6).map(Positions::Runs), Some(Tones::Few))?;
        let mut inversion = self.inversion(sizes);
        inversion.geometry.polarisations = 2;
        let (geometry, effort) =
            (inversion.geometry, Effort { runs: 3, blocks: 1, time: Duration::from_millis(20) });
        let timing = Timing::measure(
            self.setup.engine,
            &Workload::new(inversion, SampleFormat::F32),
            self.setup.options,
            effort,
        )?;
        let gbps = timing
            .nominal_gbps
            .ok_or_else(|| EngineError::Unsupported("an emulated device has no rate to tune".into()))?;
        let msamples_per_second = gbps * 1e3 / 64.0 * geometry.hop() as f64 / geometry.fft_length as f64;
        let [fft_length, overlap, taper_edge] = sizes;
        self.tried.push(Candidate {
            fft_length,
            overlap,
            taper_edge,
            margin_db,
            is_confirmed: false,
            msamples_per_second,
        });
        Ok(margin_db >= self.wanted_db)
    }

    /// Bisects for the least overlap that passes the screen, since purity only grows with it.
    fn least_overlap(&mut self, fft_length: usize, most: usize) -> Result<(), EngineError> {
        let nu = self.setup.plan.geometry.oversampling.numerator();
        let has_taper = self.setup.plan.inversion.taper_edge > 0;
        let (mut failing, mut passing) = (0, most.min(fft_length * 3 / 8) / nu);
        let mut passes = |units: usize| {
            let edges = if has_taper { vec![units * nu, units * nu * 3 / 4] } else { vec![0] };
            edges
                .into_iter()
                .try_fold(false, |passed, edge| Ok(passed || self.screen([fft_length, units * nu, edge])?))
        };
        if !passes(passing)? {
            return Ok(());
        }
        while passing - failing > (passing / 8).max(1) {
            let middle = usize::midpoint(failing, passing);
            *if passes(middle)? { &mut passing } else { &mut failing } = middle;
        }
        Ok::<_, EngineError>(())
    }
}

/// Every candidate that was tried, fastest first. The first that is confirmed with the wanted margin wins.
///
/// FFT lengths run from half that of `setup` to four times it, and overlaps up to twice its own.
pub fn tune(setup: &Setup<'_>, limits: &Limits, wanted_db: f64) -> Result<Vec<Candidate>, EngineError> {
    let (geometry, mut search) =
        (setup.plan.geometry, Search { setup: *setup, limits, wanted_db, tried: Vec::new() });
    let lengths = [1, 2, 4, 8].map(|halves| {
        (geometry.fft_length * halves / 2).next_multiple_of(geometry.oversampling.fft_length_unit())
    });
    for (done, fft_length) in (0..).zip(lengths) {
        (setup.progress)(done, lengths.len() as u64 + 1);
        search.least_overlap(fft_length, (2 * geometry.overlap).max(geometry.fft_length / 4))?;
    }
    (setup.progress)(lengths.len() as u64, lengths.len() as u64 + 1);
    let mut tried = std::mem::take(&mut search.tried);
    tried.sort_by(|a, b| b.msamples_per_second.total_cmp(&a.msamples_per_second));
    for candidate in tried.iter_mut().filter(|candidate| candidate.margin_db >= wanted_db) {
        let sizes = [candidate.fft_length, candidate.overlap, candidate.taper_edge];
        candidate.margin_db = search.margin(sizes, Some(Positions::Auto), Some(Tones::Thorough))?;
        candidate.is_confirmed = true;
        if candidate.margin_db >= wanted_db {
            break;
        }
    }
    Ok(tried)
}
