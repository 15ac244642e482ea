//! Where the results of a command that judges something go.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use ipfb::{
    cases::{Headed, Report},
    engines,
    formats::{OutputFile, write_folder},
    plots::{Bundle, Table, tables},
};
use serde::Serialize;

use super::terminal::{note, say, say_json};

const RESULTS: &str = "Results";

#[derive(Args)]
pub struct Results {
    /// Write JSON, CSV, plots and any report into this folder
    #[arg(long, value_name = "DIR", help_heading = RESULTS)]
    pub out: Option<PathBuf>,
    /// Write the main table as CSV
    #[arg(long, value_name = "FILE", help_heading = RESULTS)]
    pub csv: Option<PathBuf>,
    /// Print one JSON document in place of text
    #[arg(long, help_heading = RESULTS)]
    pub json: bool,
    /// Replace files that exist
    #[arg(long, help_heading = RESULTS)]
    pub force: bool,
}

impl Results {
    /// Without `--out`, uses the first folder `ipfb-results/run-n` that is not taken.
    pub fn default_to_new_folder(&mut self) {
        let mut folders = (1..).map(|number| PathBuf::from(format!("ipfb-results/run-{number}")));
        self.out = self.out.take().or_else(|| folders.find(|folder| !folder.exists()));
    }

    /// Refuses before any work what would be refused after it.
    pub fn check(&self) -> Result<()> {
        let is_in_new_folder = |path: &&PathBuf| path.parent() == self.out.as_deref() && !path.exists();
        if let Some(path) = self.csv.as_ref().filter(|path| !is_in_new_folder(path)) {
            OutputFile::create(path, self.force)?;
        }
        match &self.out {
            Some(folder) if folder.is_dir() => {
                drop(OutputFile::create(&folder.join(Bundle::RESULTS), self.force)?)
            }
            Some(folder) if folder.exists() => bail!("{} is a file: give --out a folder", folder.display()),
            _ => {}
        }
        Ok(())
    }

    /// Writes the files that were asked for, and prints the JSON if that was.
    pub fn deliver(
        &self,
        document: &impl Serialize,
        table: &Table,
        bundle: impl FnOnce() -> Bundle,
    ) -> Result<()> {
        let mut bundle = self.out.as_ref().map(|_| bundle()).unwrap_or_default();
        self.out.iter().for_each(|_| bundle.add_json(Bundle::RESULTS, document));
        let others = self.csv.iter().map(|path| (path.clone(), table.csv())).collect();
        write_folder(self.out.as_deref().unwrap_or(Path::new("")), bundle.0, others, self.force)?;
        if let Some(folder) = &self.out {
            let report = folder.join("report.html");
            note(format_args!(
                "the results are in {}",
                if report.exists() { &report } else { folder }.display()
            ));
        }
        Ok(if self.json { say_json(document) } else { Ok(()) }?)
    }

    /// Delivers `document`, with the report's page and table.
    pub fn deliver_report(&self, document: &impl Serialize, report: &Report) -> Result<()> {
        let bundle = || Bundle::of_report(report, &command_line(), engines::DEFAULT.name());
        self.deliver(document, &tables::checks(&report.outcomes, true), bundle)
    }

    /// Shows and delivers a report of one purity case. Its figures are also at the top of the JSON, with `extra`.
    pub fn deliver_purity(&self, report: &Report, extra: serde_json::Value) -> Result<bool> {
        let purity = report.purity()?;
        self.deliver_report(&Headed { head: extra, rest: report.headed_by(purity) }, report)?;
        if !self.json {
            say(tables::of_purity(report, purity))?;
        }
        Ok(report.passed)
    }
}

/// This command, quoted so that it can be pasted into a shell.
fn command_line() -> String {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    format!("ipfb {}", shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no NUL"))
}
