//! Searches a method's sizes for the fastest settings that are pure enough.

use std::{num::NonZeroU32, time::Duration};

use ipfb_engine::EngineError;
use ipfb_pipeline::Error;
use ipfb_plan::{Inversion, Method, Plan, Settings};
use ipfb_purity::{Limits, Positions, Purity, Setup, Tones};
use ipfb_signal::SampleFormat;
use serde::Serialize;

use crate::{Effort, Timing, Workload};

/// The margins that are tried, from none to the one that the settings give.
const DUAL_CANDIDATES: usize = 13;

/// The sizes of one method.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "method", rename_all = "kebab-case")]
pub enum Choice {
    /// A block.
    Fft {
        /// N.
        fft_length: usize,
        /// V.
        overlap: usize,
        /// E.
        taper_edge: usize,
    },
    /// A dual filter.
    Dual {
        /// A.
        dual_margin: usize,
    },
}

impl Choice {
    /// The settings that make this choice, to be put over the rest.
    pub fn settings(self) -> Settings {
        match self {
            Self::Fft { fft_length, overlap, taper_edge } => Settings {
                method: Some(Method::Fft),
                fft_length: Some(fft_length),
                overlap: Some(overlap),
                taper_edge: Some(taper_edge),
                ..Settings::default()
            },
            Self::Dual { dual_margin } => {
                Settings { method: Some(Method::Dual), dual_margin: Some(dual_margin), ..Settings::default() }
            }
        }
    }

    /// N, if it has one.
    pub fn fft_length(self) -> Option<usize> {
        self.settings().fft_length
    }
}

/// One choice of settings, with what was measured of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Candidate {
    /// The choice.
    #[serde(flatten)]
    pub choice: Choice,
    /// The smallest margin of any requirement.
    pub margin_db: f64,
    /// Whether that comes from the full sweeps. The short ones that screen candidates can only overstate it.
    pub is_confirmed: bool,
    /// Millions of new input samples each second, in both polarisations together.
    pub msamples_per_second: f64,
}

struct Search<'a> {
    setup: Setup<'a>,
    settings: &'a Settings,
    limits: &'a Limits,
    wanted_db: f64,
    tried: Vec<Candidate>,
}

impl Search<'_> {
    fn inversion(&self, changes: Settings, polarisations: usize) -> Result<Inversion, Error> {
        Ok(changes.over(self.settings.clone()).chain(polarisations)?.1)
    }

    fn margin(&self, choice: Choice, positions: Option<Positions>, tones: Tones) -> Result<f64, Error> {
        let plan = &Plan::new(self.inversion(choice.settings(), 1)?);
        let setup = Setup { plan, progress: &|_, _| {}, ..self.setup };
        Ok(Purity::sweep(&setup, self.limits, positions, Some(tones))?.margin_db())
    }

    /// Screens and times a candidate, and says whether it may be pure enough.
    fn screen(&mut self, choice: Choice) -> Result<bool, Error> {
        let margin_db = self.margin(choice, NonZeroU32::new(6).map(Positions::Runs), Tones::Few)?;
        let workload = Workload::new(self.inversion(choice.settings(), 2)?, SampleFormat::F32);
        let effort = Effort { runs: 3, blocks: 1, time: Duration::from_millis(20) };
        let msamples_per_second = Timing::measure(self.setup.engine, &workload, self.setup.options, effort)?
            .msamples_per_second
            .ok_or_else(|| EngineError::Unsupported("an emulated device has no rate to tune".into()))?;
        self.tried.push(Candidate { choice, margin_db, is_confirmed: false, msamples_per_second });
        Ok(margin_db >= self.wanted_db)
    }

    /// FFT lengths run from half that of `given` to four times it, and overlaps up to twice its own.
    fn blocks(&mut self, given: &Inversion) -> Result<(), Error> {
        let geometry = given.geometry;
        for (done, halves) in (0..).zip([1, 2, 4, 8]) {
            (self.setup.progress)(done, 5);
            let length =
                (geometry.fft_length * halves / 2).next_multiple_of(geometry.oversampling.fft_length_unit());
            self.least_overlap(given, length, (2 * geometry.overlap).max(geometry.fft_length / 4))?;
        }
        Ok(())
    }

    /// Bisects for the least overlap that passes the screen, since purity only grows with it.
    fn least_overlap(&mut self, given: &Inversion, fft_length: usize, most: usize) -> Result<(), Error> {
        let nu = given.geometry.oversampling.numerator();
        let (mut failing, mut passing) = (0, most.min(fft_length * 3 / 8) / nu);
        let mut passes = |units: usize| {
            let overlap = units * nu;
            let edges = if given.taper_edge > 0 { vec![overlap, overlap * 3 / 4] } else { vec![0] };
            edges.into_iter().try_fold(false, |passed, taper_edge| {
                Ok::<_, Error>(passed || self.screen(Choice::Fft { fft_length, overlap, taper_edge })?)
            })
        };
        if !passes(passing)? {
            return Ok(());
        }
        while passing - failing > (passing / 8).max(1) {
            let middle = usize::midpoint(failing, passing);
            *if passes(middle)? { &mut passing } else { &mut failing } = middle;
        }
        Ok(())
    }

    /// Margins from none up to `most`, in half steps.
    fn margins(&mut self, most: usize) -> Result<(), Error> {
        let step = self.setup.cascade.bank.step();
        let halves = (2 * most).div_ceil(step);
        let mut margins: Vec<usize> =
            (0..DUAL_CANDIDATES).map(|part| part * halves / (DUAL_CANDIDATES - 1) * step / 2).collect();
        margins.dedup();
        for (done, &dual_margin) in (0..).zip(&margins) {
            (self.setup.progress)(done, margins.len() as u64 + 1);
            self.screen(Choice::Dual { dual_margin })?;
        }
        Ok(())
    }
}

/// Every candidate of `methods` that was tried, fastest first. The first that is confirmed with the wanted margin wins.
///
/// `settings` are those that `setup` was made from.
pub fn tune(
    (setup, settings): (&Setup<'_>, &Settings),
    methods: &[Method],
    limits: &Limits,
    wanted_db: f64,
) -> Result<Vec<Candidate>, Error> {
    let mut search = Search { setup: *setup, settings, limits, wanted_db, tried: Vec::new() };
    let given = |&method: &Method| {
        let changes = Settings {
            method: Some(method).filter(|&method| settings.method != Some(method)),
            ..Settings::default()
        };
        search.inversion(changes, 1)
    };
    for inversion in methods.iter().map(given).collect::<Result<Vec<_>, _>>()? {
        match &inversion.dual {
            Some(dual) => search.margins(dual.margin)?,
            None => search.blocks(&inversion)?,
        }
    }
    let mut tried = std::mem::take(&mut search.tried);
    tried.sort_by(|a, b| b.msamples_per_second.total_cmp(&a.msamples_per_second));
    for candidate in tried.iter_mut().filter(|candidate| candidate.margin_db >= wanted_db) {
        candidate.margin_db = search.margin(candidate.choice, Some(Positions::Auto), Tones::Thorough)?;
        candidate.is_confirmed = true;
        if candidate.margin_db >= wanted_db {
            break;
        }
    }
    Ok(tried)
}
