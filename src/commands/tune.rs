use anyhow::Result;
use clap::Args;
use ipfb::{
    bench::{self, Machine},
    cases::{Conditions, FORMAT_VERSION, Keys},
    plan::{Method, Settings},
    plots::{Bundle, rate_figures, tables},
};
use serde_json::json;

use super::{
    flags::OneEngine,
    purity::Judged,
    results::Results,
    terminal::{Bar, note, say},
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
    #[command(flatten)]
    settings: Settings,
}

impl Tune {
    pub fn run(self) -> Result<bool> {
        let (job, options) = (self.judged.job(&self.settings, Keys::default())?, &self.engine.options()?);
        anyhow::ensure!(
            self.settings.nonzero_dm().is_none(),
            "dedispersion derives its own block: tune without --dm"
        );
        self.results.check()?;
        let bar = Bar::new("searching");
        let conditions =
            Conditions { progress: &|done, total| bar.set(done, total), ..Conditions::new(options) };
        let (setup, limits) = job.setup(self.engine.engine, conditions).expect("it is a purity case");
        let wanted_db = self.judged.margin_db.unwrap_or(0.0);
        let methods =
            if self.any_method { &[Method::Fft, Method::Dual][..] } else { &[job.plan.inversion.method()] };
        let candidates = bench::tune((&setup, &self.settings), methods, limits, wanted_db)?;
        drop(bar);

        let winner =
            candidates.iter().find(|candidate| candidate.is_confirmed && candidate.margin_db >= wanted_db);
        let case = winner.map(|winner| {
            let mut case = job.case.clone();
            case.name += "-tuned";
            case.settings = winner.choice.settings().over(case.settings);
            case.to_toml()
        });
        let table = tables::candidates(&candidates);
        let document = json!({
            "format_version": FORMAT_VERSION, "machine": Machine::this(), "winner": winner, "case": case, "candidates": candidates,
        });
        self.results.deliver(&document, &table, || {
            let mut bundle = Bundle::default();
            bundle.add("candidates.csv", table.csv());
            bundle.add_figures("", &[rate_figures::candidates(&candidates, wanted_db)]);
            case.iter().for_each(|case| bundle.add("winner.toml", case.clone()));
            bundle
        })?;
        if !self.results.json {
            // The table is a comment, so that the whole output is a case file.
            table.text().lines().try_for_each(|line| say(format_args!("#{line}")))?;
            case.iter().try_for_each(|case| say(format_args!("\n{}", case.trim_end())))?;
        }
        if winner.is_none() {
            note(format_args!(
                "no candidate has a margin of {wanted_db} dB: ask for less, or use a longer filter"
            ));
        }
        Ok(winner.is_some())
    }
}
