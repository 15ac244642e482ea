//! A check that cannot fail proves nothing. Each of these faults must make a built-in case fail.

mod support;

use ipfb::{
    bench::Effort,
    cases::{self, Conditions, Job, Status},
    engine::{Engine, EngineError, EngineFactory, Footprint, Options, Platform},
    engines,
    plan::Plan,
    signal::{Complex64, Stage},
};
use support::{PROGRAM, Workspace};

/// An engine that is built from a damaged plan.
struct Faulty(&'static dyn EngineFactory, fn(&mut Plan));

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
        self.0.build(&plan, options)
    }
}

/// The first check that fails in the first case of the file called `case`.
fn first_failure(case: &str, engine: &str, fault: fn(&mut Plan)) -> Option<String> {
    let job = Job::new(
        cases::built_in().into_iter().find(|found| found.name.split('[').next() == Some(case)).unwrap(),
    )
    .unwrap();
    let conditions = Conditions { options: &Options::default(), effort: Effort::TOKEN, progress: &|_, _| {} };
    let outcome = job.run(&Faulty(engines::by_name(engine).unwrap(), fault), conditions);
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

/// Whether a CUDA case passes on the emulator, with one of its variables set.
fn passes_emulated(variable: &str, value: &str) -> bool {
    let (work, emulator) =
        (Workspace::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/engines/cuda-emulator/run"));
    let mut command = work.command(emulator, "");
    command.arg(PROGRAM).args("verify --only agreement/ska-mid --engine cuda --batch-blocks 1".split(' '));
    let output = command.env(variable, value).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(!said.contains("cannot compile") && output.status.code() != Some(2), "{output:?}");
    output.status.success()
}

#[test]
#[ignore = "builds the CUDA emulator, and needs g++"]
fn the_emulator_catches_an_overrun_a_missing_barrier_and_a_missing_wait() {
    assert!(passes_emulated("IPFB_EMULATOR_EDIT", ""));
    assert!(!passes_emulated("IPFB_EMULATOR_EDIT", "kept_row < KEPT_ROWS=>kept_row <= KEPT_ROWS"));
    assert!(!passes_emulated(
        "IPFB_EMULATOR_EDIT",
        "__syncthreads();\n        pass<Transform=>pass<Transform"
    ));
    assert!(!passes_emulated("IPFB_EMULATOR_SKIP_WAITS", "1"));
}

#[test]
#[ignore = "builds the CUDA emulator, and needs g++"]
fn the_emulator_has_no_rate_and_a_small_memory() {
    let (work, emulator) =
        (Workspace::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/engines/cuda-emulator/run"));
    let run = |words: &str| work.command(emulator, "").arg(PROGRAM).args(words.split(' ')).output().unwrap();
    let timed: serde_json::Value =
        serde_json::from_slice(&run("bench --engine cuda --channels 8 --batch-blocks 2 --json").stdout)
            .unwrap();
    let row = &timed["results"][0];
    assert!(
        row["correct"] == true
            && row["nominal_gbps"].is_null()
            && row["platform"].as_str().unwrap().contains("emulated")
    );

    let fitted: serde_json::Value =
        serde_json::from_slice(&run("bench --engine cuda --channels 4096 --dry-run --json").stdout).unwrap();
    assert!(
        fitted["batch_blocks"].as_u64().unwrap() < 32 && fitted["device_bytes"].as_u64().unwrap() < 256 << 20
    );
    let refused = run("bench --engine cuda --channels 32768 --fft-length 2048");
    assert!(
        refused.status.code() == Some(2)
            && String::from_utf8_lossy(&refused.stderr).contains("GiB of device memory")
    );
}
