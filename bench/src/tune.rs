//! Searches a method's sizes for the fastest settings that are pure enough.

use std::{num::NonZeroU32, time::Duration};

use ipfb_engine::EngineError;
use ipfb_filters::Margin;
use ipfb_pipeline::{Error, Study};
use ipfb_plan::{Choices, Configuration, Inversion, Method, OverlapSave, Plan};
use ipfb_purity::{Limits, Positions, PurityStudy, Setup, Tones};
use ipfb_signal::SampleFormat;
use serde::Serialize;

use crate::{Benchmark, Effort, Workload};

/// The margins that are tried, from none to the one that the settings give.
const DUAL_CANDIDATES: usize = 13;

/// The sizes of one method.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "method", rename_all = "kebab-case")]
pub enum Sizes {
    /// The block of the FFT method.
    Fft {
        /// N: the spectra in a block.
        fft_length: usize,
        /// V: the spectra discarded at each end of it.
        overlap: usize,
        /// E: the spectra in each edge of the taper.
        taper_edge: usize,
    },
    /// The synthesis filter of the dual method.
    Dual {
        /// A: the taps that it has more at each end than the analysis filter.
        dual_margin: usize,
    },
}

impl Sizes {
    /// `choices` with these sizes and their method.
    fn put_in(self, choices: &Choices) -> Choices {
        match self {
            Self::Fft { fft_length, overlap, taper_edge } => {
                let [fft_length, overlap, taper_edge] = [fft_length, overlap, taper_edge].map(Some);
                let overlap_save = OverlapSave { fft_length, overlap, taper_edge, ..choices.overlap_save };
                Choices { method: Method::Fft, overlap_save, ..choices.clone() }
            }
            Self::Dual { dual_margin } => {
                Choices { method: Method::Dual, margin: Margin::Taps(dual_margin), ..choices.clone() }
            }
        }
    }

    /// N, if there is one to choose.
    pub fn fft_length(self) -> Option<usize> {
        if let Self::Fft { fft_length, .. } = self { Some(fft_length) } else { None }
    }
}

/// One set of sizes, with what was measured of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Candidate {
    /// The sizes that were tried.
    #[serde(flatten)]
    pub sizes: Sizes,
    /// The smallest margin of any requirement.
    pub margin_db: f64,
    /// Whether that comes from the full sweeps. The short ones that screen candidates can only overstate it.
    pub is_confirmed: bool,
    /// Millions of new input samples each second, in both polarisations together.
    pub msamples_per_second: f64,
}

struct Search<'a> {
    setup: Setup<'a>,
    configuration: &'a Configuration,
    limits: &'a Limits,
    wanted_db: f64,
    tried: Vec<Candidate>,
}

impl Search<'_> {
    fn inversion(&self, choices: Choices, polarisations: usize) -> Result<Inversion, Error> {
        Ok(Configuration { choices, ..self.configuration.clone() }.inversion(polarisations)?)
    }

    fn margin(&self, sizes: Sizes, positions: Option<Positions>, tones: Tones) -> Result<f64, Error> {
        let plan = &Plan::new(self.inversion(sizes.put_in(&self.configuration.choices), 1)?);
        let setup = Setup { plan, progress: &|_, _| {}, ..self.setup };
        Ok(PurityStudy::new(&setup, self.limits, positions, Some(tones))?.run()?.margin_db())
    }

    /// Screens and times a candidate, and says whether it may be pure enough.
    fn screen(&mut self, sizes: Sizes) -> Result<bool, Error> {
        let margin_db = self.margin(sizes, NonZeroU32::new(6).map(Positions::Runs), Tones::Few)?;
        let workload =
            Workload::new(self.inversion(sizes.put_in(&self.configuration.choices), 2)?, SampleFormat::F32);
        let effort = Effort { runs: 3, blocks: 1, time: Duration::from_millis(20) };
        let msamples_per_second =
            Benchmark::measure(self.setup.engine, &workload, self.setup.options, effort)?
                .msamples_per_second
                .ok_or_else(|| EngineError::Unsupported("an emulated device has no rate to tune".into()))?;
        self.tried.push(Candidate { sizes, margin_db, is_confirmed: false, msamples_per_second });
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
            let edges = if given.taper_edge() > 0 { vec![overlap, overlap * 3 / 4] } else { vec![0] };
            edges.into_iter().try_fold(false, |passed, taper_edge| {
                Ok::<_, Error>(passed || self.screen(Sizes::Fft { fft_length, overlap, taper_edge })?)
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

    /// Margins from none up to `most`, in halves of the decimation.
    fn margins(&mut self, most: usize) -> Result<(), Error> {
        let decimation = self.setup.cascade.bank.decimation();
        let halves = (2 * most).div_ceil(decimation);
        let mut margins: Vec<usize> =
            (0..DUAL_CANDIDATES).map(|part| part * halves / (DUAL_CANDIDATES - 1) * decimation / 2).collect();
        margins.dedup();
        for (done, &dual_margin) in (0..).zip(&margins) {
            (self.setup.progress)(done, margins.len() as u64 + 1);
            self.screen(Sizes::Dual { dual_margin })?;
        }
        Ok(())
    }
}

/// Every candidate of `methods` that was tried, fastest first. The first that is confirmed with the wanted margin wins.
///
/// `configuration` is what `setup` was made from.
pub fn tune(
    setup: &Setup<'_>,
    configuration: &Configuration,
    methods: &[Method],
    limits: &Limits,
    wanted_db: f64,
) -> Result<Vec<Candidate>, Error> {
    let mut search = Search { setup: *setup, configuration, limits, wanted_db, tried: Vec::new() };
    let given = |&method: &Method| search.inversion(Choices { method, ..configuration.choices.clone() }, 1);
    for inversion in methods.iter().map(given).collect::<Result<Vec<_>, _>>()? {
        match inversion.dual() {
            Some(dual) => search.margins(dual.margin)?,
            None => search.blocks(&inversion)?,
        }
    }
    let mut tried = std::mem::take(&mut search.tried);
    tried.sort_by(|a, b| b.msamples_per_second.total_cmp(&a.msamples_per_second));
    for candidate in tried.iter_mut().filter(|candidate| candidate.margin_db >= wanted_db) {
        candidate.margin_db = search.margin(candidate.sizes, Some(Positions::Auto), Tones::Thorough)?;
        candidate.is_confirmed = true;
        if candidate.margin_db >= wanted_db {
            break;
        }
    }
    Ok(tried)
}
