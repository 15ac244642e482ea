use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    cases::{Job, Keys, Sweeps},
    describe_plan,
    pipeline::Driver,
    plan::Settings,
    purity::Positions,
};

use super::{
    flags::OneEngine,
    results::Results,
    split::{
        Split,
        task::{Goal, Task},
    },
    terminal::{describe, note},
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
        let keys = Keys { requirements: self.requirements.clone(), margin_db: self.margin_db, ..keys };
        let job = Job::purity(settings.clone(), keys)?;
        if let (None, Some(limits)) = (settings.with_preset().sample_time, job.limits()) {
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
    split: Split,
    #[command(flatten)]
    settings: Settings,
}

impl Purity {
    pub fn run(self) -> Result<bool> {
        let sweeps = [(self.no_tones, Sweeps::Impulses), (self.no_impulses, Sweeps::Tones)];
        let sweeps = sweeps.into_iter().find_map(|(wanted, sweeps)| wanted.then_some(sweeps));
        let keys =
            Keys { sweeps, positions: self.positions, seed: self.seed.map(u64::from), ..Keys::default() };
        let (job, engine) = (self.judged.job(&self.settings, keys)?, self.engine.engine);
        if self.dry_run {
            describe(
                &describe_plan(
                    &job.plan,
                    engine,
                    &Driver::footprint(engine, &job.plan, &self.engine.options()?)?,
                ),
                self.results.json,
            )?;
            return Ok(true);
        }
        Task { goal: Goal::Purity, jobs: vec![job], engines: vec![engine] }.run(
            &self.split,
            (&self.engine.hardware, &[engine]),
            self.results,
        )
    }
}
