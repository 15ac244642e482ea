use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    bench::Effort,
    cases::{Case, Conditions, Job, Keys, Kind, Report, Sweeps},
    pipeline::Driver,
    plan::Settings,
    purity::Positions,
};
use serde_json::json;

use super::{
    flags::OneEngine,
    invert::describe_plan,
    results::Results,
    terminal::{Bar, describe, note},
};

/// What a configuration is judged against.
#[derive(Args)]
pub struct Judged {
    /// A TOML file of limits [default: the SKA's, for the preset's or the channelizer's telescope]
    #[arg(long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// The margin that every requirement must be met by [default: 0]
    #[arg(long, value_name = "dB", alias = "margin", allow_negative_numbers = true)]
    pub margin_db: Option<f64>,
}

impl Judged {
    /// The purity case of these settings.
    pub fn job(&self, settings: &Settings, keys: Keys) -> Result<Job> {
        let name = settings.preset.map_or_else(|| "purity".into(), |preset| preset.to_string());
        let keys = Keys { requirements: self.requirements.clone(), margin_db: self.margin_db, ..keys };
        let job = Job::new(Case::new(&name, Kind::Purity, settings.clone(), keys))?;
        if let (None, Some((_, limits))) = (settings.with_preset().sample_time, job.purity_parts()) {
            note(format_args!("assuming a sample time of {} µs (--sample-time)", limits.sample_time_us));
        }
        Ok(job)
    }
}

#[derive(Args)]
pub struct Purity {
    /// Impulse positions: auto is every one where a comb can do that, and a refined sample otherwise
    #[arg(long, value_name = "auto|all|RUNS")]
    positions: Option<Positions>,
    /// Sweep only impulses
    #[arg(long, conflicts_with = "no_impulses")]
    no_tones: bool,
    /// Sweep only tones
    #[arg(long)]
    no_impulses: bool,
    /// Chooses the impulses' phases [default: 1]
    #[arg(long, value_name = "n")]
    seed: Option<u32>,
    #[command(flatten)]
    judged: Judged,
    /// Print the plan and do no work
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    settings: Settings,
}

impl Purity {
    pub fn run(self) -> Result<bool> {
        let sweeps = [(self.no_tones, Sweeps::Impulses), (self.no_impulses, Sweeps::Tones)];
        let sweeps = sweeps.into_iter().find_map(|(wanted, sweeps)| wanted.then_some(sweeps));
        let keys =
            Keys { sweeps, positions: self.positions, seed: self.seed.map(u64::from), ..Keys::default() };
        let (job, engine, options) =
            (self.judged.job(&self.settings, keys)?, self.engine.engine, &self.engine.options()?);
        if self.dry_run {
            describe(
                &describe_plan(&job.plan, engine, &Driver::footprint(engine, &job.plan, options)?),
                self.results.json,
            )?;
            return Ok(true);
        }
        self.results.check()?;
        let bar = Bar::new("sweeping");
        let outcome = job.run(
            engine,
            Conditions { options, effort: Effort::DEFAULT, progress: &|done, total| bar.set(done, total) },
        );
        drop(bar);
        self.results.deliver_purity(&Report::new(vec![outcome]), json!({}))
    }
}
