use anyhow::Result;
use clap::Args;
use ipfb::{Settings, cases::Conditions, plots::Document};

use super::{
    flags::{Judged, OneEngine},
    results::Results,
    terminal::Bar,
};

#[derive(Args)]
#[command(
    after_help = "FFT lengths from half the given one to four times it are tried, or dual margins up to the given one. The winner is printed as a case."
)]
pub struct Tune {
    /// Search both methods
    #[arg(long)]
    any_method: bool,
    #[command(flatten)]
    judged: Judged,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    results: Results,
}

impl Tune {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let job = Judged::job(settings, self.judged.keys())?;
        let options = &self.engine.options()?;
        self.results.check()?;
        let tuning = job.tune(
            self.engine.engine,
            self.any_method,
            Conditions::new(options).telling(&Bar::new("searching").progress()),
        )?;
        self.results.deliver(&Document::of_tuning(&tuning))
    }
}
