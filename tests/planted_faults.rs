//! A check that cannot fail proves nothing. Each of these faults must make a built-in case fail.

use ipfb::{
    bench::Effort,
    cases::{self, Conditions, Job, Status},
    engine::{
        Batch, Engine, EngineError, EngineFactory, Footprint, Layout, Options, Platform, Probe, StepProfile,
    },
    engines,
    plan::Plan,
    signal::{Complex64, Stage, phasor},
};

/// An engine that is built from a damaged plan, and then tampered with.
struct Faulty(&'static dyn EngineFactory, fn(&mut Plan), fn(Box<dyn Engine>) -> Box<dyn Engine>);

impl EngineFactory for Faulty {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn stages(&self) -> &'static [Stage] {
        self.0.stages()
    }

    fn platform(&self, options: &Options) -> Result<Platform, EngineError> {
        self.0.platform(options)
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        self.0.check(plan, options)
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        let mut plan = plan.clone();
        self.1(&mut plan);
        self.0.build(&plan, options).map(self.2)
    }
}

fn first_failure(case: &str, engine: &str, fault: fn(&mut Plan)) -> Option<String> {
    first_failure_of(case, &Faulty(engines::by_name(engine).unwrap(), fault, |engine| engine))
}

/// The first check that fails in the first case of the file called `case`.
fn first_failure_of(case: &str, engine: &Faulty) -> Option<String> {
    let job = Job::new(
        cases::built_in().into_iter().find(|found| found.name.split('[').next() == Some(case)).unwrap(),
    )
    .unwrap();
    let conditions = Conditions { options: &Options::default(), effort: Effort::TOKEN, progress: &|_, _| {} };
    let outcome = job.run(engine, conditions);
    let failure = outcome.checks.into_iter().find(|check| !check.passed).map(|check| check.name);
    assert_eq!(outcome.status == Status::Failed, failure.is_some());
    failure
}

/// The staged engine must also show the stage that went wrong.
fn assert_caught(fault: fn(&mut Plan), stage: Stage) {
    assert_eq!(first_failure("agreement/ska-mid", "cpu", fault).as_deref(), Some("output close"));
    assert_eq!(first_failure("agreement/ska-mid", "cpu-staged", fault), Some(format!("{stage} close")));
}

#[test]
fn no_fault_fails_nothing() {
    assert_eq!(first_failure("agreement/ska-mid", "cpu", |_| {}), None);
}

#[test]
fn a_wrong_sign_is_caught() {
    assert_caught(
        |plan| plan.channel_phases.iter_mut().for_each(|phase| phase.im = -phase.im),
        Stage::ResponseStitch,
    );
}

#[test]
fn a_shift_by_one_bin_is_caught() {
    assert_caught(|plan| plan.bin_response.rotate_left(1), Stage::ResponseStitch);
    assert!(first_failure("agreement/ska-mid", "cpu", |plan| plan.dc_bin += 1).is_some());
}

#[test]
fn a_missing_deripple_is_caught() {
    assert_caught(|plan| plan.bin_response.fill(Complex64::ONE), Stage::ResponseStitch);
}

#[test]
fn a_gain_of_one_part_in_a_thousand_is_caught() {
    assert_caught(|plan| plan.scale *= 1.001, Stage::Ifft);
    assert!(first_failure("throughput/presets", "cpu", |plan| plan.scale *= 1.001).is_some());
}

#[test]
fn a_nan_is_caught_by_every_kind_of_case() {
    assert_caught(|plan| plan.taper[5] = f64::NAN, Stage::FftWindow);
    for case in ["round-trip/any-start", "purity/ska-low", "throughput/presets"] {
        assert!(first_failure(case, "cpu", |plan| plan.taper[5] = f64::NAN).is_some(), "{case}");
    }
}

#[test]
fn a_delay_of_one_sample_fails_the_timing_case() {
    let delay = |plan: &mut Plan| {
        let (channels, kept) = (plan.geometry.channels as i128, plan.geometry.kept_bins() as i128);
        (0..).zip(&mut plan.channel_phases).for_each(|(channel, phase)| *phase *= phasor(-channel, channels));
        (-kept / 2..)
            .zip(&mut plan.bin_response)
            .for_each(|(bin, response)| *response *= phasor(-bin, channels * kept));
    };
    assert_eq!(first_failure("timing/ska-mid", "cpu", delay).as_deref(), Some("arrival time bias"));
}

#[test]
fn a_dm_that_is_one_percent_off_fails_the_timing_case() {
    assert!(
        first_failure("timing/ska-mid", "cpu", |plan| plan
            .inversion
            .dedispersion
            .iter_mut()
            .for_each(|wrong| wrong.dm *= 1.01))
        .is_some()
    );
}

/// An engine that exchanges the polarisations of its input.
struct Swapping(Box<dyn Engine>);

impl Engine for Swapping {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn new_batch(&self) -> Result<Batch, EngineError> {
        self.0.new_batch()
    }

    fn submit(&mut self, mut batch: Batch, probe: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let size = self.layout().input.bytes();
        batch.input_mut().chunks_mut(2 * size).for_each(|pair| pair.rotate_left(size));
        self.0.submit(batch, probe)
    }

    fn collect(&mut self) -> Result<Batch, EngineError> {
        self.0.collect()
    }

    fn profile(&mut self) -> Result<Vec<StepProfile>, EngineError> {
        self.0.profile()
    }
}

#[test]
fn swapped_polarisations_fail_the_timing_case() {
    let faulty = Faulty(engines::DEFAULT, |_| {}, |engine| Box::new(Swapping(engine)));
    assert_eq!(first_failure_of("timing/ska-mid", &faulty).as_deref(), Some("polarisation leakage"));
}
