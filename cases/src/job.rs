use ipfb_bench::Effort;
use ipfb_engine::{EngineFactory, Options};
use ipfb_pipeline::Progress;
use ipfb_plan::{Configuration, Inversion, Plan, SettingsError, Window, refuse, require};
use ipfb_purity::{Limits, Loss};
use ipfb_reference::pulsar::Medium;
use ipfb_settings::{Resolver, Usage};
use ipfb_signal::{SampleFormat, Stage, hexadecimal};
use sha2::{Digest, Sha256};

use crate::{
    Case, CaseError, Impossible, Inputs, Measured, Outcome, Status, kinds::agreement, measured::Findings,
};

type Result<T, E = SettingsError> = std::result::Result<T, E>;

/// How jobs are run.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    /// How each engine runs.
    pub options: &'a Options,
    /// For throughput cases. With [`Effort::TOKEN`] their rates are not judged.
    pub effort: Effort,
    /// Told about long work.
    pub progress: Progress<'a>,
}

impl<'a> Conditions<'a> {
    /// The usual effort, and no word of progress.
    pub fn new(options: &'a Options) -> Self {
        Self { options, effort: Effort::DEFAULT, progress: &|_, _| {} }
    }

    /// These conditions, with `progress` told about long work.
    #[must_use]
    pub fn telling(self, progress: Progress<'a>) -> Self {
        Self { progress, ..self }
    }
}

/// A case whose settings have been checked.
#[derive(Clone, Debug)]
pub struct Job {
    /// What was asked for.
    pub case: Case,
    /// The inversion that each engine runs.
    pub plan: Plan,
    /// The settings that it has used.
    pub usage: Usage,
    /// For the last job from some lists, the combinations that cannot work. A suite reports them as not run.
    pub impossible: Vec<Impossible>,
    pub(crate) input: SampleFormat,
    /// For the kinds whose signal goes through filterbanks, and through any medium before them.
    pub(crate) configuration: Option<Configuration>,
    pub(crate) medium: Option<Medium>,
    pub(crate) purity: Option<(Limits, Loss)>,
}

impl Job {
    /// Checks a case, and designs its filter.
    ///
    /// A setting that it does not use is let be, since another case from the same lists may need it.
    pub fn new(case: Case) -> Result<Self, CaseError> {
        Self::prepare(&case).map_err(|error| case.blame(&error))
    }

    pub(crate) fn prepare(case: &Case) -> Result<Self> {
        let mut resolver = Resolver::new(&case.keys.aim(&case.settings));
        let job = case.kind.work().0(case, &mut resolver)?;
        Ok(Self { usage: resolver.usage, ..job })
    }

    pub(crate) fn of(case: &Case, inversion: Inversion) -> Result<Self> {
        let Some(input) = SampleFormat::from_bits(case.keys.input_bits.unwrap_or(32)) else {
            refuse!("input_bits", "input_bits must be 8, 16, 32 or 64")
        };
        Ok(Self {
            case: case.clone(),
            plan: Plan::new(inversion),
            usage: Usage::default(),
            impossible: Vec::new(),
            input,
            configuration: None,
            medium: None,
            purity: None,
        })
    }

    /// The job of a case whose signal goes through filterbanks.
    pub(crate) fn of_chain(case: &Case, chain: Configuration, polarisations: usize) -> Result<Self> {
        let job = Self::of(case, chain.inversion(polarisations)?)?;
        require!(
            chain.cascade.station.is_none() || job.plan.inversion.station.is_some(),
            "undo_stages",
            "with only the last filterbank undone, the output cannot be judged against the station's input: drop \
             --undo-stages, and also the station's settings to judge the last filterbank alone"
        );
        let medium = Medium::of(&chain, &job.plan.inversion);
        Ok(Self { medium, configuration: Some(chain), ..job })
    }

    pub(crate) fn configuration(&self) -> &Configuration {
        self.configuration.as_ref().expect("this kind of case has filterbanks")
    }

    pub(crate) fn seed(&self) -> u64 {
        self.case.keys.seed.unwrap_or(1)
    }

    /// Whether the case is for this engine. One that is not named needs the case's method, and the reference is not
    /// compared with itself or timed.
    pub fn is_for(&self, engine: &dyn EngineFactory) -> bool {
        let is_own_judge = engine.name() == ipfb_engines::REFERENCE.name() && self.configuration.is_none();
        let is_wanted = match &self.case.keys.engines {
            Some(names) => names.iter().any(|name| name == engine.name()),
            None => engine.methods().contains(&self.plan.inversion.method()) && !is_own_judge,
        };
        is_wanted && !agreement::judged(&self.case.keys, engine).is_empty()
    }

    /// Runs the case and judges it.
    pub fn run(&self, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Outcome {
        self.judge(engine.name(), self.measure(engine, conditions))
    }

    pub(crate) fn measure(&self, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Measured {
        let options = &Options { input: self.input, ..conditions.options.clone() };
        let (_, measure) = self.case.kind.work();
        match engine.platform(options) {
            Ok(platform) => {
                let findings = measure(self, engine, Conditions { options, ..conditions });
                Measured::new(Some(platform.description), findings)
            }
            Err(error) => Measured::new(None, Err(error.into())),
        }
    }

    pub(crate) fn judge(&self, engine: &str, measured: Measured) -> Outcome {
        let platform = measured.platform.clone();
        match measured.findings() {
            Ok(findings) => Outcome { platform, ..self.outcome(engine, findings) },
            Err((status, reason)) => {
                Outcome { platform, status, reason: Some(reason), ..self.outcome(engine, Default::default()) }
            }
        }
    }

    /// The SHA-256 of the taps of each filterbank in turn, as little-endian doubles.
    fn taps_sha256(&self) -> Option<String> {
        let inversion = &self.plan.inversion;
        let dual = inversion.dual().map(|dual| &dual.filter);
        let filters: Vec<_> = match &self.configuration {
            Some(configuration) => configuration.cascade.banks().map(|bank| &bank.filter).collect(),
            None => inversion.deripple().into_iter().chain(dual).collect(),
        };
        let bytes = filters.iter().flat_map(|filter| filter.taps()).flat_map(|tap| tap.to_le_bytes());
        (!filters.is_empty()).then(|| hexadecimal(&Sha256::digest(Vec::from_iter(bytes))))
    }

    /// What the files that the case names held, so that a change in one can be noticed.
    pub fn file_contents(&self) -> String {
        // Designed taps can differ in their last digit from one processor to another.
        let has_files = self.case.settings.filter.is_some() || self.case.settings.station_filter.is_some();
        format!("{:?} {:?}", self.taps_sha256().filter(|_| has_files), self.limits())
    }

    /// The fitted taper, if the ringing of the band's edges breaks the job's limits and that would not.
    pub(crate) fn cure_for_ringing(&self) -> Option<Window> {
        self.plan.inversion.cure_for_ringing(self.limits()?, self.margin_db())
    }

    /// What to tell a user whose impulses fail because the band's edges ring.
    pub fn remedy_for_ringing(&self) -> Option<String> {
        let kept = self.cure_for_ringing()?.signal_to_noise_kept();
        Some(format!(
            "the edges of a partial band ring even in a perfect inversion: use --spectral-taper fitted, which keeps \
             {kept:.3} of the signal-to-noise ratio"
        ))
    }

    /// The outcome of checks that were made of `engine`.
    pub fn outcome(&self, engine: &str, (checks, detail): Findings) -> Outcome {
        let expected = self.case.keys.expect_failure.as_deref().unwrap_or_default();
        let failed = Vec::from_iter(checks.iter().filter(|check| !check.passed).map(|check| &check.name));
        // A check of a stage that this engine does not hand out is not held against it.
        let is_unseen_stage = |name: &str| {
            Stage::ALL.iter().any(|stage| name.starts_with(&format!("{stage} ")))
                && checks.iter().all(|check| check.name != name)
        };
        let unexpected = failed.iter().filter(|name| !expected.contains(name));
        let missing = expected.iter().filter(|name| !failed.contains(name) && !is_unseen_stage(name));
        let mut problems = Vec::from_iter(unexpected.clone().map(|name| format!("{name} failed")));
        let is_on_impulses =
            |name: &&&String| self.limits().is_some_and(|all| all.on_impulses().any(|one| one.id == ***name));
        if unexpected.filter(is_on_impulses).count() > 0 {
            problems.extend(self.remedy_for_ringing());
        }
        problems.extend(missing.map(|name| format!("{name} was expected to fail, and did not")));
        let status = match (problems.is_empty(), failed.is_empty()) {
            (false, _) => Status::Failed,
            (true, true) => Status::Passed,
            (true, false) => Status::FailedAsExpected,
        };
        Outcome {
            case: self.case.name.clone(),
            family: self.case.family.clone(),
            kind: self.case.kind,
            engine: engine.into(),
            platform: None,
            status,
            reason: (!problems.is_empty()).then(|| problems.join("; ")),
            detail,
            settings: self.case.to_toml(),
            geometry: Some(self.plan.geometry),
            seed: self.seed(),
            taps_sha256: self.taps_sha256(),
            inputs: Some(Inputs::of(self).into()),
            checks,
        }
    }
}
