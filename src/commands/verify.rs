use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    cases::{self, Report, Suite},
    engines,
    plan::Settings,
    plots::tables,
};

use super::{
    flags::SomeEngines,
    results::Results,
    split::{
        Split,
        task::{Goal, Task},
    },
    terminal::say,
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
    #[command(flatten)]
    engines: SomeEngines,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    split: Split,
    #[command(flatten)]
    settings: Settings,
}

impl Verify {
    pub fn run(self) -> Result<bool> {
        let jobs = cases::select(&self.cases, &self.only, &self.settings)?;
        let engines =
            if self.engines.named.is_empty() { engines::ALL.to_vec() } else { self.engines.named.clone() };
        let suite = Suite::new(&jobs, &engines)?;
        if self.dry_run {
            self.engines.options()?;
            suite.names().try_for_each(say)?;
            return Ok(true);
        }
        Task { goal: Goal::Verify, jobs, engines }.run(
            &self.split,
            (&self.engines.hardware, &self.engines.named),
            self.results,
        )
    }
}

pub fn deliver(report: &Report, results: &Results) -> Result<bool> {
    if !results.json {
        say(tables::of_suite(report))?;
    }
    results.deliver_report(report, report)?;
    report.check_something_ran()?;
    Ok(report.passed)
}
