use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    formats::{OutputFile, taps},
    plan::{FilterKind, Settings},
};
use serde_json::json;

use super::terminal::describe;

#[derive(Args)]
pub struct Design {
    /// The filter
    kind: FilterKind,
    /// The file to write: .npy, or text with one tap on each line
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Print the filter's figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Design {
    pub fn run(self) -> Result<bool> {
        let file = OutputFile::create(&self.output, self.force)?;
        let (filter, facts) = self.settings.design_filter(self.kind)?;
        taps::write(file, &filter)?;
        describe(&json!(facts), self.json)?;
        Ok(true)
    }
}
