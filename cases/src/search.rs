//! Searches that start from a purity case: for the fastest block, and for the fewest bits.

use ipfb_bench::{Candidate, Machine, Sizes, VariantTrial, Workload, tune_variants};
use ipfb_engine::{EngineError, EngineFactory, Options};
use ipfb_pipeline::Result;
use ipfb_plan::{Method, SettingsError, SpectralTaper, require};
use ipfb_purity::precision::{Aims, PrecisionStudy, Subject};
use ipfb_settings::{Purpose, Resolver, Settings, Table};
use ipfb_signal::SampleFormat;
use serde::Serialize;

use crate::{Case, Conditions, FORMAT_VERSION, Job};

/// What a search for the fastest settings found.
#[derive(Clone, Debug, Serialize)]
pub struct Tuning {
    format_version: u32,
    machine: Machine,
    /// The fastest candidate that has the margin in the full sweeps, if any has.
    pub winner: Option<Candidate>,
    /// The spectral taper of every candidate: the one that was given, or else the fitted one if the band needs it.
    pub spectral_taper: SpectralTaper,
    /// The share of the signal-to-noise ratio that the taper keeps.
    pub signal_to_noise_kept: f64,
    /// The winner as the TOML of a case.
    pub case: Option<String>,
    /// The same, with paths that serve from any folder.
    #[serde(skip)]
    pub portable_case: Option<String>,
    /// All that were tried, fastest first.
    pub candidates: Vec<Candidate>,
    /// The engine's variants that were tried on the given shape, if it has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantTrial>,
    /// The margin that was asked for.
    #[serde(skip)]
    pub wanted_db: f64,
}

/// What a trial of an engine's variants found.
#[derive(Clone, Debug, Serialize)]
pub struct KernelTuning {
    format_version: u32,
    platform: String,
    /// All that were tried, in that order.
    pub variants: Vec<VariantTrial>,
}

impl KernelTuning {
    /// Tries the engine's own variants, or those `given`, on any shape that can be timed. It remembers the best.
    pub fn new(
        settings: &Settings,
        engine: &dyn EngineFactory,
        options: &Options,
        given: &[String],
    ) -> Result<Self> {
        let lacking =
            || format!("the engine {} has no variants of its kernels: use --engine cuda", engine.name());
        engine.variants().ok_or_else(|| EngineError::Unsupported(lacking()))?;
        let mut resolver = Resolver::new(settings);
        let inversion = resolver.synthetic_inversion(2)?;
        resolver.usage.check(settings)?;
        let given = Vec::from_iter(given.iter().map(String::as_str));
        let variants = tune_variants(engine, &Workload::new(inversion, SampleFormat::F32), options, &given)?;
        Ok(Self { format_version: FORMAT_VERSION, platform: engine.platform(options)?.description, variants })
    }
}

/// What only a purity case can do. The others panic.
impl Job {
    /// Searches the sizes of its method, or of `any_method`, for the fastest that has its margin on `engine`.
    ///
    /// A partial band that needs a taper, and is given none, gets the fitted one. An engine that has variants is also tuned, for the given sizes.
    pub fn tune(
        &self,
        engine: &dyn EngineFactory,
        any_method: bool,
        conditions: Conditions<'_>,
    ) -> Result<Tuning> {
        // A file may hold the taper's edge, as a winner does, and the search replaces it.
        let taper_edge = self.case.settings.taper_edge.filter(|_| !self.case.is_from_file());
        Settings { taper_edge, ..self.case.settings.clone() }.check_use(Purpose::Tune)?;
        if self.case.settings.spectral_taper.is_none() && self.cure_for_ringing().is_some() {
            return self.with_fitted_taper()?.tune(engine, any_method, conditions);
        }
        let window = &self.plan.inversion.spectral_taper;
        let spectral_taper = SpectralTaper::of(window);
        let signal_to_noise_kept = window.signal_to_noise_kept();
        let cost = (spectral_taper != SpectralTaper::None).then(|| {
            format!("# The spectral taper keeps {signal_to_noise_kept:.3} of the signal-to-noise ratio.\n")
        });
        let setup = self.setup(engine, conditions);
        let wanted_db = self.margin_db();
        let methods = if any_method { Method::ALL } else { &[self.plan.inversion.method()] };
        let configuration = self.configuration();
        let candidates = ipfb_bench::tune(&setup, configuration, methods, self.purity_limits(), wanted_db)?;
        let winner = candidates.iter().copied().find(|one| one.is_confirmed && one.margin_db >= wanted_db);
        let tuned = winner.map(|winner| Case {
            name: format!("{}-tuned", self.case.name.trim_suffix("-tuned")),
            settings: settings_of(winner.sizes).over(self.case.settings.clone()),
            ..self.case.clone()
        });
        let with_cost = |toml: String| toml + cost.as_deref().unwrap_or_default();
        let case = tuned.as_ref().map(Case::to_toml).map(with_cost);
        let portable_case = tuned.and_then(|case| case.to_portable_toml().ok()).map(with_cost);
        // Last, so that every candidate was timed on the same kernels.
        let mut variants = Vec::new();
        if engine.variants().is_some() {
            let workload = Workload::new(configuration.inversion(2)?, SampleFormat::F32);
            variants = tune_variants(engine, &workload, conditions.options, &[])?;
        }
        let machine = Machine::this();
        Ok(Tuning {
            format_version: FORMAT_VERSION,
            machine,
            winner,
            spectral_taper,
            signal_to_noise_kept,
            case,
            portable_case,
            candidates,
            variants,
            wanted_db,
        })
    }

    fn with_fitted_taper(&self) -> Result<Self> {
        let mut case = self.case.clone();
        case.settings.spectral_taper = Some(SpectralTaper::Fitted);
        Ok(Self::new(case).map_err(|error| SettingsError::new("spectral_taper", error))?)
    }

    /// The job's study of bit widths.
    pub fn precision_study<'a>(
        &'a self,
        aims: &'a Aims,
        conditions: Conditions<'a>,
    ) -> Result<PrecisionStudy<'a>> {
        let has_no_loss = self.case.keys.lost_channels.is_none();
        require!(
            has_no_loss,
            "lost_channels",
            "lost_channels has no effect on a study of bit widths: drop it"
        );
        let Conditions { options, progress, .. } = conditions;
        let limits = self.purity_limits();
        PrecisionStudy::new(Subject { configuration: self.configuration(), limits, aims, options, progress })
    }
}

/// Sizes are serialised under the names of their settings.
fn settings_of(sizes: Sizes) -> Settings {
    toml::Table::try_from(sizes).ok().and_then(|keys| keys.try_into().ok()).expect("each size is a setting")
}
