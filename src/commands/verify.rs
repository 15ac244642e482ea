use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{self, Baseline, Suite},
    engines,
    task::{Goal, Task},
};

use super::terminal::{note, say, say_json};
use super::{flags::SomeEngines, split::study};

#[derive(Args)]
#[command(after_help = "Without --out, the results go into a new folder under ipfb-results.")]
pub struct Verify {
    /// Case files, or folders of them [default: the built-in cases]
    #[arg(value_name = "CASE.toml or DIR")]
    cases: Vec<PathBuf>,
    /// Run only the cases whose names hold this text
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Show what has changed since these results, and fail any case that has lost margin
    #[arg(long, value_name = "OLD.json")]
    against: Option<PathBuf>,
    /// Print a line for every case on every engine, and not only for those that failed
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Check the cases and list them, without running them
    #[arg(long, conflicts_with_all = ["against", "all", "out", "csv", "junit", "force", "shard"])]
    dry_run: bool,
    #[command(flatten)]
    engines: SomeEngines,
    #[command(flatten)]
    study: study::Flags,
}

impl Verify {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let jobs = cases::select(&self.cases, &self.only, settings)?;
        let SomeEngines { named, hardware } = &self.engines;
        let engines = if named.is_empty() { engines::ALL.to_vec() } else { named.clone() };
        let suite = Suite::new(&jobs, &engines)?;
        if self.dry_run {
            hardware.options_for(named)?;
            jobs.iter().flat_map(|job| &job.impossible).for_each(|case| note(case.describe()));
            let names = Vec::from_iter(suite.names());
            names.iter().filter(|_| !self.study.results.json).try_for_each(say)?;
            return say_json(&serde_json::json!({"runs": names}), self.study.results.json);
        }
        let against = self.against.map(|path| Baseline::read(&path, &suite)).transpose()?;
        let goal = Goal::Verify { against, shows_all: self.all };
        study::run(&Task { goal, jobs, engines }, self.study, hardware, named)
    }
}
