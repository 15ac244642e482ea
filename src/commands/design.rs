use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    formats::{OutputFile, is_standard_stream, taps},
    settings::{FilterKind, Resolver, Settings},
};
use serde_json::json;

use super::{
    flags::{Judged, choice},
    terminal::describe,
};

#[derive(Args)]
pub struct Design {
    /// The filter
    #[arg(value_parser = choice::<FilterKind>())]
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
    fitted_to: Judged,
}

impl Design {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let settings = &self.fitted_to.keys().aim(settings);
        let file = OutputFile::create(&self.output, self.force)?;
        let mut resolver = Resolver::new(settings);
        let (filter, facts) = resolver.design(self.kind)?;
        resolver.usage.check(settings)?;
        taps::write(file, &filter)?;
        // On standard output the figures would be taken for more taps.
        if is_standard_stream(&self.output) { Ok(true) } else { describe(&json!(facts), self.json) }
    }
}
