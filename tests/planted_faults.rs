//! A check that cannot fail proves nothing. Each of these faults must make a case fail.

use bytemuck::cast_slice_mut;
use ipfb::{
    bench::Effort,
    cases::{self, Case, Conditions, Job, Status},
    engine::{
        Batch, Engine, EngineError, EngineFactory, Footprint, Layout, Options, Platform, Probe, StepProfile,
    },
    engines,
    plan::Plan,
    signal::{Complex32, Complex64, Stage, phasor},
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
    let is_named = |found: &Case| found.name.split('[').next() == Some(case);
    first_failure_in(cases::built_in().into_iter().find(is_named).unwrap(), engine)
}

fn first_failure_in(case: Case, engine: &Faulty) -> Option<String> {
    let job = Job::new(case).unwrap();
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

/// An engine whose input is changed on its way in.
struct Tampered(Box<dyn Engine>, fn(Layout, &mut [u8]));

impl Engine for Tampered {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn new_batch(&self) -> Result<Batch, EngineError> {
        self.0.new_batch()
    }

    fn submit(&mut self, mut batch: Batch, probe: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        self.1(self.layout(), batch.input_mut());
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
    fn swap(layout: Layout, input: &mut [u8]) {
        let size = layout.input.bytes();
        input.chunks_mut(2 * size).for_each(|pair| pair.rotate_left(size));
    }
    let faulty = Faulty(engines::DEFAULT, |_| {}, |engine| Box::new(Tampered(engine, swap)));
    assert_eq!(first_failure_of("timing/ska-mid", &faulty).as_deref(), Some("polarisation leakage"));
}

/// It lies on the mask's slope, and between the samples that a comb reads.
#[test]
fn an_echo_twelve_samples_late_fails_a_full_band() {
    let echo = |plan: &mut Plan| {
        for (channel, phase) in (0..).zip(&mut plan.channel_phases) {
            *phase *= 1.0 + 0.005 * phasor(-12 * channel, 256);
        }
    };
    assert_eq!(first_failure("purity/ska-low", "cpu", echo).as_deref(), Some("SKAO-CSP_Low_PST_REQ-697"));
}

/// Whether one of the `sweeps` of four output channels, each of 54 channels, fails on an engine that is `tampered` with.
fn four_outputs_fail(sweeps: &str, tampered: fn(Box<dyn Engine>) -> Box<dyn Engine>) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let limits = "requirement = [{ id = 'tones', measure = 'tone-max', limit_db = -55 },
        { id = 'impulses', measure = 'impulse-max', exclusion_us = 100, limit_db = -55 }]";
    std::fs::write(folder.path().join("limits.toml"), limits).unwrap();
    let text = format!(
        "kind = 'purity'\npreset = 'ska-low-cbf'\noutput_channels = 4\nspectral_taper = 'hann'\n\
         requirements = 'limits.toml'\nsweeps = '{sweeps}'"
    );
    let case = Case::parse(&text, &folder.path().join("case.toml"), "case").unwrap().remove(0);
    first_failure_in(case, &Faulty(engines::DEFAULT, |_| {}, tampered)).is_some()
}

fn spectra(input: &mut [u8]) -> impl Iterator<Item = &mut [Complex32]> {
    cast_slice_mut(input).chunks_mut(216)
}

#[test]
fn four_output_channels_pass_with_no_fault() {
    assert!(!four_outputs_fail("both", |engine| engine));
}

#[test]
fn impulses_find_a_dead_channel_in_the_third_output_channel() {
    fn kill(_: Layout, input: &mut [u8]) {
        spectra(input).for_each(|spectrum| spectrum[2 * 54 + 20] = Complex32::ZERO);
    }
    assert!(four_outputs_fail("impulses", |engine| Box::new(Tampered(engine, kill))));
}

#[test]
fn tones_find_a_hum_in_the_third_output_channel() {
    fn hum(_: Layout, input: &mut [u8]) {
        for spectrum in spectra(input).step_by(4) {
            spectrum[2 * 54..3 * 54].iter_mut().for_each(|value| *value *= 1.02);
        }
    }
    assert!(four_outputs_fail("tones", |engine| Box::new(Tampered(engine, hum))));
}

/// Each output channel alone stays as pure as it was.
#[test]
fn only_tones_find_leakage_from_one_output_channel_into_the_next() {
    fn leak(_: Layout, input: &mut [u8]) {
        for spectrum in spectra(input) {
            (54..2 * 54).for_each(|channel| spectrum[channel + 54] += 0.005 * spectrum[channel]);
        }
    }
    let failures = ["impulses", "tones"]
        .map(|sweeps| four_outputs_fail(sweeps, |engine| Box::new(Tampered(engine, leak))));
    assert_eq!(failures, [false, true]);
}
