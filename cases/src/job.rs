use ipfb_bench::{BANDS, Band, Effort};
use ipfb_engine::{EngineError, EngineFactory, Options};
use ipfb_pipeline::Progress;
use ipfb_plan::{Cascade, Plan, Settings, SettingsError};
use ipfb_purity::{Limits, Loss, OutputChannel, Positions, Purity, Setup, Share, Tones};
use ipfb_reference::pulsar::Pulsar;
use ipfb_signal::{SampleFormat, Stage};
use sha2::{Digest, Sha256};

use crate::{
    Case, CaseError, Check, Detail, Keys, Kind, Measured, Outcome, Status, Sweeps, agreement,
    measured::Findings, round_trip, throughput, timing,
};

const MAX_REQUIREMENTS_BYTES: u64 = 1 << 20;

/// How jobs are run.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    /// For the engine.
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
}

/// A case whose settings have been checked.
#[derive(Clone, Debug)]
pub struct Job {
    /// The case.
    pub case: Case,
    /// Its inversion.
    pub plan: Plan,
    work: Work,
    input: SampleFormat,
}

#[derive(Clone, Debug)]
enum Work {
    Agreement,
    RoundTrip(Cascade),
    Timing(Cascade, Pulsar, f64),
    Purity(Cascade, Limits, Loss),
    Throughput(Option<&'static Band>),
}

fn require(condition: bool, key: &'static str, message: impl ToString) -> Result<(), SettingsError> {
    if condition { Ok(()) } else { Err(SettingsError::new(key, message)) }
}

impl Job {
    /// The purity case of some settings, named after their preset.
    pub fn purity(settings: Settings, keys: Keys) -> Result<Self, CaseError> {
        let name = settings.preset.map_or_else(|| "purity".into(), |preset| preset.to_string());
        Self::new(Case::new(&name, Kind::Purity, settings, keys))
    }

    /// Checks a case, and designs its filter.
    pub fn new(case: Case) -> Result<Self, CaseError> {
        Self::check(&case).map_err(|error| case.blame(&error))
    }

    fn check(case: &Case) -> Result<Self, SettingsError> {
        let (keys, settings) = (&case.keys, &case.settings);
        let stages = [&Stage::ALL.map(Stage::name)[..], &[agreement::OUTPUT]].concat();
        for name in keys.stages.iter().flatten() {
            require(
                stages.contains(&&**name),
                "stages",
                format_args!("there is no stage {name}: use {}", stages.join(", ")),
            )?;
        }
        let mut input = SampleFormat::from_bits(keys.input_bits.unwrap_or(32))
            .ok_or_else(|| SettingsError::new("input_bits", "input_bits must be 8, 16, 32 or 64"))?;
        let polarisations = keys.polarisations.unwrap_or(2);
        let (work, inversion) = match case.kind {
            Kind::Agreement => (Work::Agreement, settings.synthetic_inversion(polarisations)?),
            Kind::RoundTrip | Kind::Timing => {
                let (cascade, inversion) = settings.chain(polarisations)?;
                let message = "this kind needs the whole band in one output channel, with no spectral taper: use a purity case";
                require(OutputChannel::new(&inversion).is_whole(), "kind", message)?;
                match (case.kind, settings.checked_sample_time()?) {
                    (Kind::RoundTrip, _) => (Work::RoundTrip(cascade), inversion),
                    (_, None) => {
                        return Err(SettingsError::new(
                            "sample_time",
                            "timing needs a sample time: give sample_time or a preset",
                        ));
                    }
                    (_, Some(time)) => (
                        Work::Timing(cascade, timing::checked_pulsar(keys, time, &inversion)?, time),
                        inversion,
                    ),
                }
            }
            Kind::Purity => {
                let (cascade, inversion) = settings.chain(1)?;
                let loss = Self::loss(case, &cascade)?;
                (Work::Purity(cascade, Self::read_limits(case)?, loss), inversion)
            }
            Kind::Throughput if let Some(name) = &keys.band => {
                let names = BANDS.map(|band| band.name).join(", ");
                let band = BANDS.iter().find(|band| band.name.eq_ignore_ascii_case(name));
                let band = band.ok_or_else(|| {
                    SettingsError::new("band", format_args!("there is no band {name}: use one of {names}"))
                })?;
                let is_alone =
                    *settings == Settings::default() && keys.input_bits.or(keys.polarisations).is_none();
                require(is_alone, "band", "a band has its own settings: drop the others")?;
                input = band.format();
                (Work::Throughput(Some(band)), band.inversion())
            }
            Kind::Throughput => {
                require(
                    keys.min_real_time_factor.is_none(),
                    "min_real_time_factor",
                    "a real-time factor needs a band: give one",
                )?;
                (Work::Throughput(None), settings.synthetic_inversion(polarisations)?)
            }
        };
        Ok(Self { case: case.clone(), plan: Plan::new(inversion), work, input })
    }

    fn loss(case: &Case, cascade: &Cascade) -> Result<Loss, SettingsError> {
        let keys = &case.keys;
        let channels = keys
            .lost_channels
            .clone()
            .unwrap_or_default()
            .within(cascade.output_channels(), "lost_channels")?;
        for (key, is_given) in
            [("lost_spectra", keys.lost_spectra.is_some()), ("lost_db", keys.lost_db.is_some())]
        {
            require(
                !is_given || !channels.is_empty(),
                key,
                format_args!("{key} needs channels: give lost_channels"),
            )?;
        }
        let lost_db = keys.lost_db.unwrap_or(f64::INFINITY);
        require(lost_db > 0.0, "lost_db", format_args!("the loss is {lost_db} dB: give a positive number"))?;
        Ok(Loss {
            channels,
            spectra: keys.lost_spectra.map(Into::into),
            gain: 10f64.powf(-lost_db / 20.0) as f32,
        })
    }

    fn read_limits(case: &Case) -> Result<Limits, SettingsError> {
        let limits = match &case.keys.requirements {
            None => Limits::new(Limits::SKA, &case.settings)?,
            Some(path) => {
                let refuse = |message: String| SettingsError::new("requirements", message);
                let text = ipfb_formats::read_text(path, MAX_REQUIREMENTS_BYTES)
                    .map_err(|error| refuse(error.to_string()))?;
                Limits::new(&text, &case.settings)
                    .map_err(|error| refuse(format!("{}: {error}", path.display())))?
            }
        };
        let judged = match case.keys.sweeps {
            Some(Sweeps::Impulses) => limits.on_impulses().count(),
            Some(Sweeps::Tones) => limits.on_tones().count(),
            _ => limits.requirements.len(),
        };
        require(judged > 0, "sweeps", "no requirement applies to this sweep: add one, or run the other")?;
        Ok(limits)
    }

    /// The limits of a purity case.
    pub fn limits(&self) -> Option<&Limits> {
        if let Work::Purity(_, limits, _) = &self.work { Some(limits) } else { None }
    }

    /// Whether the case is for this engine. One that is not named needs the case's method, and the reference is not
    /// compared with itself or timed.
    pub fn is_for(&self, engine: &dyn EngineFactory) -> bool {
        let is_judge = engine.name() == ipfb_engines::REFERENCE.name();
        let is_wanted = match &self.case.keys.engines {
            Some(names) => names.iter().any(|name| name == engine.name()),
            None => {
                engine.methods().contains(&self.plan.inversion.method())
                    && !(is_judge && matches!(self.work, Work::Agreement | Work::Throughput(_)))
            }
        };
        is_wanted && !agreement::judged(&self.case.keys, engine).is_empty()
    }

    /// Runs the case and judges it.
    pub fn run(&self, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Outcome {
        self.judge(engine.name(), self.measure(engine, conditions, &Share::default()))
    }

    /// Runs the case, less any part of its sweeps that is `known`.
    pub fn measure(&self, engine: &dyn EngineFactory, conditions: Conditions<'_>, known: &Share) -> Measured {
        let options = &Options { input: self.input, ..conditions.options.clone() };
        let platform = engine.platform(options).map(|platform| platform.description);
        let described = platform.as_ref().ok().cloned();
        Measured::new(
            described,
            platform.and_then(|_| self.findings(engine, Conditions { options, ..conditions }, known)),
        )
    }

    /// The outcome of what was measured on `engine`.
    pub fn judge(&self, engine: &str, measured: Measured) -> Outcome {
        let platform = measured.platform.clone();
        match measured.findings() {
            Ok((checks, detail)) => Outcome { platform, ..self.outcome(engine, checks, detail) },
            Err((status, reason)) => {
                Outcome { platform, status, reason: Some(reason), ..self.outcome(engine, Vec::new(), None) }
            }
        }
    }

    /// What a purity case sweeps on `engine`, and against which limits.
    pub fn setup<'a>(
        &'a self,
        engine: &'a dyn EngineFactory,
        conditions: Conditions<'a>,
    ) -> Option<(Setup<'a>, &'a Limits)> {
        let (Work::Purity(cascade, limits, loss), Conditions { options, progress, .. }) =
            (&self.work, conditions)
        else {
            return None;
        };
        Some((
            Setup { cascade, plan: &self.plan, engine, options, loss, seed: self.seed(), progress },
            limits,
        ))
    }

    /// The sweeps of a purity case.
    pub fn sweeps(&self) -> (Option<Positions>, Option<Tones>) {
        let keys = &self.case.keys;
        (
            (keys.sweeps != Some(Sweeps::Tones)).then(|| keys.positions.unwrap_or_default()),
            (keys.sweeps != Some(Sweeps::Impulses)).then_some(Tones::Thorough),
        )
    }

    fn cascade(&self) -> Option<&Cascade> {
        match &self.work {
            Work::RoundTrip(cascade) | Work::Timing(cascade, ..) | Work::Purity(cascade, ..) => Some(cascade),
            Work::Agreement | Work::Throughput(_) => None,
        }
    }

    /// The SHA-256 of the taps of each filterbank in turn, as little-endian doubles.
    fn taps_sha256(&self) -> Option<String> {
        let inversion = &self.plan.inversion;
        let filters: Vec<_> = match self.cascade() {
            Some(cascade) => cascade.banks().map(|bank| &bank.filter).collect(),
            None => {
                inversion.deripple.iter().chain(inversion.dual.as_ref().map(|dual| &dual.filter)).collect()
            }
        };
        let bytes: Vec<u8> =
            filters.iter().flat_map(|filter| filter.taps()).flat_map(|tap| tap.to_le_bytes()).collect();
        (!filters.is_empty()).then(|| format!("{:x}", Sha256::digest(bytes)))
    }

    /// What the files that the case names held, so that a change in one can be noticed.
    pub fn file_contents(&self) -> String {
        let settings = &self.case.settings;
        // Designed taps can differ in their last digit from one processor to another.
        let taps =
            self.taps_sha256().filter(|_| settings.filter.is_some() || settings.station_filter.is_some());
        format!("{taps:?} {:?}", self.limits())
    }

    fn seed(&self) -> u64 {
        self.case.keys.seed.unwrap_or(1)
    }

    fn findings(
        &self,
        engine: &dyn EngineFactory,
        conditions: Conditions<'_>,
        known: &Share,
    ) -> Result<Findings, EngineError> {
        let (options, plan, keys, seed) = (conditions.options, &self.plan, &self.case.keys, self.seed());
        let trip = |cascade| round_trip::Trip { cascade, plan, blocks: keys.input_blocks(), engine, options };
        match &self.work {
            Work::Agreement => Ok((agreement::run(plan, keys, seed, engine, options)?, None)),
            Work::RoundTrip(cascade) => Ok((round_trip::run(&trip(cascade), keys, seed)?, None)),
            Work::Timing(cascade, pulsar, sample_time) => {
                let (checks, profiles) = timing::run(&trip(cascade), (pulsar, seed), *sample_time, keys)?;
                Ok((checks, Some(Detail::Timing { profiles: profiles.into() })))
            }
            Work::Purity(..) => {
                let (setup, limits) = self.setup(engine, conditions).expect("it is a purity case");
                let purity = Purity::finish(&setup, limits, self.sweeps(), known)?;
                let checks = purity
                    .requirements
                    .iter()
                    .map(|verdict| Check::of_verdict(verdict, keys.margin_db.unwrap_or(0.0)));
                Ok((checks.collect(), Some(Detail::Purity { purity: purity.into(), limits: limits.clone() })))
            }
            Work::Throughput(band) => throughput::run((plan, self.input, *band), keys, engine, conditions),
        }
    }

    /// The outcome of checks that were made of `engine`.
    pub fn outcome(&self, engine: &str, checks: Vec<Check>, detail: Option<Detail>) -> Outcome {
        let expected = self.case.keys.expect_failure.as_deref().unwrap_or_default();
        let failed: Vec<&String> =
            checks.iter().filter(|check| !check.passed).map(|check| &check.name).collect();
        // A check of a stage that this engine does not hand out is not held against it.
        let is_unseen_stage = |name: &str| {
            Stage::ALL.iter().any(|stage| name.starts_with(&format!("{stage} ")))
                && checks.iter().all(|check| check.name != name)
        };
        let unexpected =
            failed.iter().filter(|name| !expected.contains(name)).map(|name| format!("{name} failed"));
        let missing = expected.iter().filter(|name| !failed.contains(name) && !is_unseen_stage(name));
        let problems: Vec<String> = unexpected
            .chain(missing.map(|name| format!("{name} was expected to fail, and did not")))
            .collect();
        let status = match (problems.is_empty(), failed.is_empty()) {
            (false, _) => Status::Failed,
            (true, true) => Status::Passed,
            (true, false) => Status::FailedAsExpected,
        };
        Outcome {
            case: self.case.name.clone(),
            kind: self.case.kind,
            engine: engine.into(),
            platform: None,
            status,
            reason: (!problems.is_empty()).then(|| problems.join("; ")),
            detail,
            settings: self.case.to_toml(),
            geometry: self.plan.geometry,
            seed: self.seed(),
            taps_sha256: self.taps_sha256(),
            bank: self.cascade().map(|cascade| cascade.bank.clone()),
            checks,
        }
    }
}
