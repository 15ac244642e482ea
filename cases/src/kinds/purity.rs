//! Sweeps impulses and tones, and judges them against the requirements.

use ipfb_engine::EngineFactory;
use ipfb_pipeline::{Result, Study};
use ipfb_plan::{SettingsError, require};
use ipfb_purity::{Limits, Loss, Purity, PurityStudy, Setup, Tones};
use ipfb_settings::{Resolver, Settings};

use crate::{Case, CaseError, Check, Conditions, Detail, Job, Keys, Kind, Sweeps, measured::Findings};

pub fn prepare(case: &Case, resolver: &mut Resolver) -> Result<Job, SettingsError> {
    let job = Job::of_chain(case, resolver.configuration()?, 1)?;
    let Keys { lost_channels, lost_spectra, lost_db, .. } = case.keys.clone();
    let all = job.configuration().cascade.output_channels();
    let channels = lost_channels.unwrap_or_default().within(all, "lost_channels")?;
    for (key, is_given) in [("lost_spectra", lost_spectra.is_some()), ("lost_db", lost_db.is_some())] {
        require!(!is_given || !channels.is_empty(), key, "{key} needs channels: give lost_channels");
    }
    let lost_db = lost_db.unwrap_or(f64::INFINITY);
    require!(lost_db > 0.0, "lost_db", "the loss is {lost_db} dB: give a positive number");
    let loss =
        Loss { channels, spectra: lost_spectra.map(Into::into), gain: 10f64.powf(-lost_db / 20.0) as f32 };
    let limits = resolver.limits()?;
    let judged = match case.keys.sweeps {
        Some(Sweeps::Impulses) => limits.on_impulses().count(),
        Some(Sweeps::Tones) => limits.on_tones().count(),
        _ => limits.requirements.len(),
    };
    require!(judged > 0, "sweeps", "no requirement applies to this sweep: add one, or run the other");
    Ok(Job { purity: Some((limits, loss)), ..job })
}

pub fn measure(job: &Job, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Result<Findings> {
    Ok(job.judge_purity(job.purity_study(engine, conditions)?.run()?))
}

/// What only a purity case can do. The others panic.
impl Job {
    /// The purity case of some settings, named after their preset. Each of them must have an effect.
    pub fn purity(settings: Settings, keys: Keys) -> Result<Self, CaseError> {
        let job = Self::new(Case::purity(settings, keys))?;
        Ok(job.usage.check(&job.case.settings).map(|()| job)?)
    }

    /// The limits, if it is a purity case.
    pub fn limits(&self) -> Option<&Limits> {
        self.purity.as_ref().map(|(limits, _)| limits)
    }

    /// What it sweeps on `engine`.
    pub(crate) fn setup<'a>(&'a self, engine: &'a dyn EngineFactory, how: Conditions<'a>) -> Setup<'a> {
        let (_, loss) = self.purity.as_ref().expect("it is a purity case");
        let Conditions { options, progress, .. } = how;
        let cascade = &self.configuration().cascade;
        let Self { medium, ref plan, .. } = *self;
        Setup { medium, cascade, plan, engine, options, loss, seed: self.seed(), progress }
    }

    pub(crate) fn purity_limits(&self) -> &Limits {
        self.limits().expect("it is a purity case")
    }

    /// The job's sweeps on `engine`.
    pub fn purity_study<'a>(
        &'a self,
        engine: &'a dyn EngineFactory,
        conditions: Conditions<'a>,
    ) -> Result<PurityStudy<'a>> {
        let Keys { sweeps, positions, .. } = self.case.keys;
        let positions = (sweeps != Some(Sweeps::Tones)).then(|| positions.unwrap_or_default());
        let tones = (sweeps != Some(Sweeps::Impulses)).then_some(Tones::Thorough);
        PurityStudy::new(&self.setup(engine, conditions), self.purity_limits(), positions, tones)
    }

    /// The margin that each of its requirements must be met by.
    pub fn margin_db(&self) -> f64 {
        self.case.keys.margin_db.unwrap_or(0.0)
    }

    /// The checks and the detail of what its sweeps found.
    pub fn judge_purity(&self, purity: Purity) -> Findings {
        let checks =
            purity.requirements.iter().map(|verdict| Check::of_verdict(verdict, self.margin_db())).collect();
        (checks, self.limits().map(|limits| Detail::of_purity(purity, limits.clone())))
    }
}

impl Case {
    pub(crate) fn purity(settings: Settings, keys: Keys) -> Self {
        let name = settings.preset.map_or_else(|| "purity".into(), |preset| preset.to_string());
        Self::new(&name, Kind::Purity, settings, keys)
    }
}
