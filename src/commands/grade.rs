use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{Description, Submission},
    formats::InputFile,
    plots::Document,
};

use super::{flags::Judged, results::Results};

#[derive(Args)]
pub struct Grade {
    /// The other implementation's output: .npy or DADA. Every channel and polarisation is judged
    #[arg(value_name = "OUTPUT")]
    output: PathBuf,
    /// The file that `ipfb generate` wrote, or its description
    #[arg(long, value_name = "FILE")]
    stimulus: PathBuf,
    /// Its time stamp is known to be this many of its samples early, as DSPSR's is by 1
    #[arg(long, value_name = "n", allow_negative_numbers = true)]
    stamp_early: Option<f64>,
    #[command(flatten)]
    judged: Judged,
    #[command(flatten)]
    results: Results,
}

impl Grade {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let description = Description::read(&self.stimulus)?;
        // The signal is not read, and is no less an input for that.
        let names = [self.stimulus.clone(), self.stimulus.with_extension("")];
        names.iter().filter(|name| name.is_file()).for_each(|name| drop(InputFile::open(name)));
        self.results.check()?;
        let mut output = Submission::read(&self.output)?;
        output.stamp_early = self.stamp_early;
        let (report, fit) = description.grade(output, settings, self.judged.keys())?;
        self.results.deliver(&Document::of_purity(report, Some(fit))?)
    }
}
