use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{Conditions, KernelTuning, Keys},
    plots::Document,
};

use super::{
    flags::{OneEngine, PurityCase},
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
    /// Keep the sizes, and only find the cuda engine's fastest kernels for them. --channels is then any number
    #[arg(long, conflicts_with_all = ["any_method", "case", "requirements", "margin_db"])]
    kernels: bool,
    /// Try this variant of the kernels, such as along.columns=4,along.threads=512, in place of the usual ones
    #[arg(long, value_name = "CHANGES", requires = "kernels")]
    variant: Vec<String>,
    #[command(flatten)]
    case: PurityCase,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    results: Results,
}

impl Tune {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let options = &self.engine.options()?;
        self.results.check()?;
        if self.kernels {
            let tuning = KernelTuning::new(settings, self.engine.engine, options, &self.variant)?;
            return self.results.deliver(&Document::of_kernel_tuning(&tuning));
        }
        let job = self.case.job(settings, Keys::default())?;
        let tuning = job.tune(
            self.engine.engine,
            self.any_method,
            Conditions::new(options).telling(&Bar::new("searching").progress()),
        )?;
        self.results.deliver(&Document::of_tuning(&tuning))
    }
}
