//! Where the results of a command that judges something go.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::Args;
use ipfb::{
    cases::{Detail, Report},
    engines,
    formats::OutputFile,
    plots::{Bundle, File, Table, tables},
};
use serde::Serialize;

use super::terminal::{note, say, say_json};

const RESULTS: &str = "Results";

/// Every results folder holds this, so it marks one that has been used.
const MAIN_FILE: &str = "results.json";

#[derive(Args)]
pub struct Results {
    /// Write JSON, CSV, plots and any report into this folder
    #[arg(long, value_name = "DIR", help_heading = RESULTS)]
    pub out: Option<PathBuf>,
    /// Write the main table as CSV
    #[arg(long, value_name = "FILE", help_heading = RESULTS)]
    csv: Option<PathBuf>,
    /// Print one JSON document in place of text
    #[arg(long, help_heading = RESULTS)]
    pub json: bool,
    /// Replace files that exist
    #[arg(long, help_heading = RESULTS)]
    force: bool,
}

impl Results {
    /// Refuses before any work what would be refused after it.
    pub fn check(&self) -> Result<()> {
        let is_in_new_folder = |path: &&PathBuf| path.parent() == self.out.as_deref() && !path.exists();
        if let Some(path) = self.csv.as_ref().filter(|path| !is_in_new_folder(path)) {
            OutputFile::create(path, self.force)?;
        }
        match &self.out {
            Some(folder) if folder.is_dir() => drop(OutputFile::create(&folder.join(MAIN_FILE), self.force)?),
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
        self.out.iter().for_each(|_| bundle.add_json(MAIN_FILE, document));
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
        let outcome = &report.outcomes[0];
        let Some(Detail::Purity { purity, .. }) = &outcome.detail else {
            bail!("{}", outcome.reason.as_deref().unwrap_or_default());
        };
        #[derive(Serialize)]
        struct Document<A, B, C> {
            #[serde(flatten)]
            extra: A,
            #[serde(flatten)]
            purity: B,
            #[serde(flatten)]
            report: C,
        }
        self.deliver_report(&Document { extra, purity, report }, report)?;
        if !self.json {
            say(format_args!(
                "{}\n\n{}\n",
                tables::findings(purity).join("\n"),
                tables::checks(&report.outcomes, false).text()
            ))?;
            say(outcome
                .reason
                .as_ref()
                .map_or_else(|| outcome.status.text().into(), |reason| format!("FAILED: {reason}")))?;
        }
        Ok(report.passed)
    }
}

/// Writes `files` into a folder and `others` where they say, unless any of them cannot be written.
pub fn write_folder(
    folder: &Path,
    files: Vec<File>,
    others: Vec<(PathBuf, Vec<u8>)>,
    force: bool,
) -> Result<()> {
    let mut all = BTreeMap::new();
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .with_context(|| format!("cannot make {}", folder.display()))?;
        all.insert(path, contents);
    }
    all.extend(others);
    all.keys().try_for_each(|path| OutputFile::create(path, force).map(drop))?;
    Ok(all.iter().try_for_each(|(path, contents)| OutputFile::create(path, force)?.finish_with(contents))?)
}

/// The first folder `run-n` under `parent` that is not taken.
pub fn unused_folder(parent: &Path) -> PathBuf {
    (1..)
        .map(|number| parent.join(format!("run-{number}")))
        .find(|folder| !folder.exists())
        .expect("numbers do not run out")
}

/// This command, quoted so that it can be pasted into a shell.
fn command_line() -> String {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    format!("ipfb {}", shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no NUL"))
}
