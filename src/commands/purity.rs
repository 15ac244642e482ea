use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{Keys, Sweeps},
    describe_plan,
    pipeline::Driver,
    purity::Positions,
    task::{Goal, Task},
};

use super::flags::{OneEngine, PurityCase};
use super::{split::study, terminal::describe};

#[derive(Args)]
pub struct Purity {
    /// Impulse positions: auto is every one where a comb can do that, and a refined sample otherwise
    #[arg(long, value_name = "auto|all|RUNS")]
    positions: Option<Positions>,
    /// Sweep only impulses
    #[arg(long, conflicts_with = "no_impulses")]
    no_tones: bool,
    /// Sweep only tones
    #[arg(long, conflicts_with_all = ["positions", "seed"])]
    no_impulses: bool,
    /// Chooses the impulses' phases [default: 1]
    #[arg(long, value_name = "n")]
    seed: Option<u32>,
    #[command(flatten)]
    case: PurityCase,
    /// Print the plan and do no work
    #[arg(long, conflicts_with_all = ["out", "csv", "junit", "force", "shard"])]
    dry_run: bool,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    study: study::Flags,
}

impl Purity {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let sweeps = self.no_tones.then_some(Sweeps::Impulses).or(self.no_impulses.then_some(Sweeps::Tones));
        let keys =
            Keys { sweeps, positions: self.positions, seed: self.seed.map(u64::from), ..Keys::default() };
        let job = self.case.job(settings, keys)?;
        let engine = self.engine.engine;
        if self.dry_run {
            let footprint = Driver::footprint(engine, &job.plan, &self.engine.options()?)?;
            return describe(&describe_plan(&job.plan, engine, &footprint), self.study.results.json);
        }
        let task = Task { goal: Goal::Purity, jobs: vec![job], engines: vec![engine] };
        study::run(&task, self.study, &self.engine.hardware, &[engine])
    }
}
