//! Compares an engine with the reference, one block of one series at a time.

use std::collections::{BTreeMap, HashMap};

use ipfb_bench::MAX_ERROR;
use ipfb_engine::{EngineFactory, Options, Probe, Unit};
use ipfb_pipeline::{Driver, Error, check_memory};
use ipfb_plan::{Geometry, SettingsError, require};
use ipfb_reference::{Inverter, signals};
use ipfb_settings::Resolver;
use ipfb_signal::{Agreement, Complex, Complex32, Complex64, Component, Stage, Tolerance};
use ipfb_signal::{narrow, rms, widen};

use crate::{Bound, Case, Check, Conditions, Job, Keys, keys::Noise, measured::Findings};

/// The name of the last comparison, which every engine has.
const OUTPUT: &str = "output";

/// The steps that a unit of noise spans when it is stored as integers.
const INTEGER_STEPS: f64 = 30.0;

#[derive(Clone, Copy)]
struct Rule {
    tolerance: Tolerance,
    normalise: bool,
}

impl Rule {
    fn add<T: Component>(self, agreement: &mut Agreement, values: &[Complex<T>], expected: &[Complex64]) {
        let unit = if self.normalise { rms(expected) } else { 1.0 };
        agreement.add(values, expected, self.tolerance.in_units_of(unit));
    }
}

/// Takes the reference through the same stages as the engine.
struct StageProbe<'a> {
    geometry: Geometry,
    inverter: &'a Inverter,
    spectra: &'a [Complex64],
    rule: Rule,
    /// The reference's data for each unit that the engine has not finished.
    open: HashMap<Unit, Vec<Complex64>>,
    stages: BTreeMap<Stage, Agreement>,
}

impl Probe for StageProbe<'_> {
    fn visit(&mut self, stage: Stage, unit: Unit, samples: &mut [Complex32]) {
        let geometry = self.geometry;
        let first = unit.block as usize * geometry.hop();
        let sample = |time, channel| {
            self.spectra[(first + time) * geometry.width() + geometry.column(unit.series, channel)]
        };
        let before = self.open.remove(&unit).unwrap_or_else(|| self.inverter.gather(sample));
        let expected = self.inverter.apply(stage, unit.series / geometry.polarisations, before);
        self.rule.add(self.stages.entry(stage).or_default(), samples, &expected);
        if stage != Stage::Ifft {
            self.open.insert(unit, expected);
        }
    }
}

/// The names of the comparisons that a case asks for and an engine offers.
pub fn judged(keys: &Keys, engine: &dyn EngineFactory) -> Vec<&'static str> {
    let is_wanted = |name: &&str| keys.stages.as_ref().is_none_or(|all| all.iter().any(|one| one == name));
    engine.stages().iter().map(|stage| stage.name()).chain([OUTPUT]).filter(is_wanted).collect()
}

pub fn prepare(case: &Case, resolver: &mut Resolver) -> Result<Job, SettingsError> {
    let stages = [&Stage::ALL.map(Stage::name)[..], &[OUTPUT]].concat();
    for name in case.keys.stages.iter().flatten() {
        require!(stages.contains(&&**name), "stages", "there is no stage {name}: use {}", stages.join(", "));
    }
    Job::of(case, resolver.synthetic_inversion(case.keys.polarisations.unwrap_or(2))?)
}

pub fn measure(job: &Job, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Result<Findings, Error> {
    let options = conditions.options;
    let Job { plan, case: Case { keys, .. }, .. } = job;
    let geometry = plan.geometry;
    let blocks = keys.input_blocks();
    let values = geometry.spectra_for(blocks) * geometry.width();
    check_memory(values.saturating_mul(6 * size_of::<Complex64>()), "use fewer blocks or channels")?;
    // Both sides get values that the engine's format holds exactly.
    let stored = |value: Complex64| match options.input.is_float() {
        true => widen(narrow(value)),
        false => Complex64::new((value.re * INTEGER_STEPS).round(), (value.im * INTEGER_STEPS).round()),
    };
    let spectra: Vec<Complex64> = match keys.noise {
        Some(Noise::Uniform) => signals::uniform_noise(job.seed()).take(values).map(stored).collect(),
        _ => signals::gaussian_noise(job.seed()).take(values).map(stored).collect(),
    };

    let usual = Tolerance::default();
    let tolerance = Tolerance {
        atol: keys.atol.unwrap_or(usual.atol),
        rtol: keys.rtol.unwrap_or(usual.rtol),
        parts_apart: keys.parts_apart.unwrap_or(usual.parts_apart),
    };
    let rule = Rule { tolerance, normalise: keys.normalise.unwrap_or(true) };
    let inverter = &Inverter::new(&plan.inversion);
    let spectra = &spectra[..];
    let mut probe = StageProbe { geometry, inverter, spectra, rule, open: [].into(), stages: [].into() };
    let options = Options { stream_blocks: Some(blocks as u64), ..options.clone() };
    let wanted_probe = (!engine.stages().is_empty()).then_some(&mut probe as &mut dyn Probe);
    let output = Driver::new(engine, plan, &options)?.invert(spectra, wanted_probe)?;

    let checks = |name: &str| {
        let stage = Stage::ALL.into_iter().find(|stage| stage.name() == name);
        let mut agreement = stage.and_then(|stage| probe.stages.get(&stage).copied()).unwrap_or_default();
        if name == OUTPUT {
            rule.add(&mut agreement, &output, &inverter.invert_all(spectra));
        }
        let least_close = keys.min_close_percent.unwrap_or(100.0);
        let most_error = keys.max_relative_l2.unwrap_or(MAX_ERROR);
        [
            Check::new(format!("{name} close"), agreement.close_percent(), Bound::AtLeast, least_close, "%"),
            Check::at_most(format!("{name} relative L2"), agreement.relative_l2(), most_error, ""),
        ]
    };
    Ok((judged(keys, engine).into_iter().flat_map(checks).collect(), None))
}
