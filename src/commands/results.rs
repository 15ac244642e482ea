//! Where the results of a command that judges something go.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    formats::{OutputFile, is_standard_stream, write_folder},
    plots::{Bundle, Document},
};

use super::terminal::{note, say};

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Results {
    /// Write JSON, CSV, plots and any report into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write the main table as CSV; - prints it in place of text
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write the verdicts as JUnit XML; - prints it in place of text
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print one JSON document in place of text
    #[arg(long)]
    pub json: bool,
    /// Replace files that exist
    #[arg(long)]
    pub force: bool,
}

impl Results {
    /// Without `--out`, uses the first folder `ipfb-results/run-n` that is not taken.
    pub fn default_to_new_folder(&mut self) {
        let mut folders = (1..).map(|number| PathBuf::from(format!("ipfb-results/run-{number}")));
        self.out = self.out.take().or_else(|| folders.find(|folder| !folder.exists()));
    }

    pub fn has_files(&self) -> bool {
        self.out.is_some() || self.single_files().next().is_some()
    }

    /// The files that were asked for by name.
    pub fn single_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.csv.iter().chain(&self.junit)
    }

    /// Refuses before any work what would be refused after it.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.has_files() || !self.force,
            "--force has no effect without --out, --csv or --junit: drop it"
        );
        let new_folder = self.out.as_deref().filter(|out| !out.exists());
        let placed =
            self.single_files().filter(|path| new_folder.is_none_or(|new| path.parent() != Some(new)));
        let _held =
            placed.map(|path| OutputFile::reserve(path, self.force)).collect::<Result<Vec<_>, _>>()?;
        if let Some(folder) = self.out.as_ref().filter(|out| out.exists()) {
            ensure!(folder.is_dir(), "{} is a file: give --out a folder", folder.display());
            OutputFile::reserve(&folder.join(Bundle::RESULTS), self.force)?;
        }
        Ok(())
    }

    /// Prints the results, writes the files that were asked for, and says whether they passed.
    pub fn deliver(&self, document: &Document) -> Result<bool> {
        let files = self.out.as_ref().map_or_default(|_| document.files(&command_line()).0);
        let csv = self.csv.iter().map(|path| (path.clone(), document.table.csv()));
        let command = std::env::args_os().nth(1).unwrap_or_default();
        let junit =
            self.junit.iter().map(|path| (path.clone(), document.junit(&command.to_string_lossy()).into()));
        let others = csv.chain(junit).collect();
        // The verdicts are shown even if a file cannot be written.
        let written = write_folder(self.out.as_deref().unwrap_or(Path::new("")), files, others, self.force);
        if self.json || !self.single_files().any(|path| is_standard_stream(path)) {
            say(if self.json { &document.json } else { &document.text })?;
        }
        written?;
        if let Some(folder) = &self.out {
            let report = folder.join("report.html");
            let place = if report.exists() { &report } else { folder };
            note(format_args!("the results are in {}", place.display()));
        }
        Ok(document.passed)
    }
}

/// This command, quoted so that it can be pasted into a shell.
fn command_line() -> String {
    let words = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    format!("ipfb {}", shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no NUL"))
}
