//! Every built-in case on every engine, each as a test of its own. Throughput cases only have to run.

use ipfb::{
    bench::Effort,
    cases::{self, Case, Conditions, Job, Status},
    engine::{EngineFactory, Options},
    engines,
    plots::tables,
};
use libtest_mimic::{Arguments, Failed, Trial};

fn holds(job: &Job, engine: &dyn EngineFactory) -> Result<(), Failed> {
    let outcome = job.run(
        engine,
        Conditions { options: &Options::default(), effort: Effort::TOKEN, progress: &|_, _| {} },
    );
    match outcome.status {
        Status::Passed | Status::FailedAsExpected if !outcome.checks.is_empty() => Ok(()),
        _ => Err(format!(
            "{:?}\n{}",
            outcome.reason,
            tables::checks(std::slice::from_ref(&outcome), false).text()
        )
        .into()),
    }
}

fn trials(case: Case) -> impl Iterator<Item = Trial> {
    let job = Job::new(case).expect("the built-in cases are valid");
    engines::ALL.into_iter().filter_map(move |engine| {
        let (name, job) = (format!("{}::{}", engine.name(), job.case.name), job.clone());
        let trial = job.is_for(engine).then(|| Trial::test(name, move || holds(&job, engine)))?;
        Some(trial.with_ignored_flag(engine.platform(&Options::default()).is_err()))
    })
}

fn main() {
    libtest_mimic::run(&Arguments::from_args(), cases::built_in().into_iter().flat_map(trials).collect())
        .exit();
}
