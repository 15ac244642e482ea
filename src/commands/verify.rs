use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    bench::Effort,
    cases::{self, Conditions, Job, Report, Status},
    engines,
    plan::Settings,
    plots::tables,
};

use super::{
    flags::{ENGINE, Engine, Hardware, check_available, engine_names},
    results::{Results, unused_folder},
    terminal::{Bar, say},
};

#[derive(Args)]
#[command(after_help = "Without --out, the results go into a new folder under ipfb-results.")]
pub struct Verify {
    /// Case files, or folders of them [default: the built-in cases]
    #[arg(value_name = "CASE.toml or DIR")]
    cases: Vec<PathBuf>,
    /// Run only the cases whose names hold this text
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Check the cases and list them, without running them
    #[arg(long)]
    dry_run: bool,
    /// Run only these engines, which must be available [default: all that are]
    #[arg(long, value_name = "NAME", value_parser = engine_names(), value_delimiter = ',', help_heading = ENGINE)]
    engine: Vec<Engine>,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    settings: Settings,
}

impl Verify {
    fn jobs(&self) -> Result<Vec<Job>> {
        let mut all = if self.cases.is_empty() { cases::built_in() } else { Vec::new() };
        for path in &self.cases {
            all.extend(cases::load(path)?);
        }
        all.retain(|case| self.only.is_empty() || self.only.iter().any(|text| case.name.contains(text)));
        ensure!(!all.is_empty(), "no case's name holds {:?}: --dry-run without --only lists them", self.only);
        let job = |mut case: cases::Case| {
            case.settings = self.settings.clone().over(case.settings);
            Job::new(case)
        };
        Ok(all.into_iter().map(job).collect::<Result<_, _>>()?)
    }

    pub fn run(mut self) -> Result<bool> {
        let (options, jobs) = (&self.hardware.options(), self.jobs()?);
        check_available(&self.engine, options)?;
        let engines = if self.engine.is_empty() { &engines::ALL[..] } else { &self.engine };
        let runs: Vec<(&Job, Engine)> =
            jobs.iter().flat_map(|job| engines.iter().map(move |&engine| (job, engine))).collect();
        let runs: Vec<_> = runs.into_iter().filter(|(job, engine)| job.is_for(*engine)).collect();
        ensure!(
            !runs.is_empty(),
            "none of the cases is for these engines: name another, or list it in a case's engines"
        );
        if self.dry_run {
            runs.iter().try_for_each(|(job, engine)| {
                say(format_args!("{} on {}", job.case.name.escape_debug(), engine.name()))
            })?;
            return Ok(true);
        }
        self.results.out.get_or_insert_with(|| unused_folder(Path::new("ipfb-results")));
        self.results.check()?;

        let bar = Bar::new("");
        let run = |(done, (job, engine)): (u64, &(&Job, Engine))| {
            bar.label(format!("{} on {}", job.case.name.escape_debug(), engine.name()));
            bar.set(done, runs.len() as u64);
            job.run(*engine, Conditions { options, effort: Effort::DEFAULT, progress: &|_, _| bar.tick() })
        };
        let report = Report::new((0..).zip(&runs).map(run).collect());
        drop(bar);

        if !self.results.json {
            say(format_args!("{}\n", tables::outcomes(&report.outcomes).text()))?;
            tables::reasons(&report.outcomes).iter().try_for_each(say)?;
            say(report.summary())?;
        }
        self.results.deliver_report(&report, &report)?;
        let ran = |status: Status| status != Status::NotRun;
        ensure!(
            report.outcomes.iter().any(|outcome| ran(outcome.status)),
            "no case could run on this machine"
        );
        Ok(report.passed)
    }
}
