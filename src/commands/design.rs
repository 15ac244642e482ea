use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ipfb::{
    formats::{OutputFile, taps},
    plan::{Designer, Settings},
};
use serde_json::json;

use super::terminal::describe;

#[derive(Args)]
pub struct Design {
    /// The designer
    designer: Designer,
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
        ensure!(
            self.settings.design.is_none_or(|design| design == self.designer),
            "two designers are named: drop --design"
        );
        let settings = Settings { design: Some(self.designer), ..self.settings };
        let ((channels, oversampling), file) =
            (settings.bank_size()?, OutputFile::create(&self.output, self.force)?);
        let filter = settings.prototype()?.context("a design makes a filter")?;
        taps::write(file, &filter)?;
        describe(&json!(filter.measure(channels, oversampling)), self.json)?;
        Ok(true)
    }
}
