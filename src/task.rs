//! The work of `verify`, `purity` and `precision`, in a form that can be shared out among processes.

use std::path::Path;

use ipfb_bench::Machine;
use ipfb_cases::{
    Baseline, Case, CaseError, Conditions, Family, Impossible, Job, Outcome, Report, Suite, SuiteStudy,
};
use ipfb_engine::EngineFactory;
use ipfb_pipeline::Study;
use ipfb_plots::Document;
use ipfb_purity::precision::Aims;
use ipfb_signal::Shard;
use serde::{Deserialize, Serialize};

/// Which study is made.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// Every job on every engine that it is for.
    Verify {
        /// Earlier results, from whose margins none may be lost.
        against: Option<Baseline>,
        /// Whether the text has a line for every run.
        shows_all: bool,
    },
    /// The sweeps of one purity case on one engine.
    Purity,
    /// The bit widths of one purity case.
    Precision(Aims),
}

/// A study of some cases.
pub struct Task<'a> {
    /// What is asked of them.
    pub goal: Goal,
    /// The cases, checked.
    pub jobs: Vec<Job>,
    /// The engines that run them.
    pub engines: Vec<&'a dyn EngineFactory>,
}

/// A task as another process can rebuild it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Request {
    goal: Goal,
    jobs: Vec<RequestedJob>,
    engines: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct RequestedJob {
    toml: String,
    /// What the files that it names held.
    contents: String,
    family: Family,
    impossible: Vec<Impossible>,
}

/// Any [`Study`], with its measurements as bytes and its findings as a document.
pub trait Portable {
    /// Makes one part of the trials.
    fn share(&mut self, shard: Shard) -> Result<Vec<u8>, CaseError>;

    /// Concludes from the shares of every part, in their order, which were made on `machine`.
    fn merge(&mut self, shares: &[Vec<u8>], machine: Machine) -> Result<Document, CaseError>;
}

impl<S: Study, F: Fn(S::Findings, Machine) -> Result<Document, CaseError>> Portable for (S, F) {
    fn share(&mut self, shard: Shard) -> Result<Vec<u8>, CaseError> {
        let mut bytes = Vec::new();
        ciborium::into_writer(&self.0.share(shard)?, &mut bytes).map_err(CaseError::new)?;
        Ok(bytes)
    }

    fn merge(&mut self, shares: &[Vec<u8>], machine: Machine) -> Result<Document, CaseError> {
        let shares = shares.iter().map(|bytes| ciborium::from_reader(&bytes[..]).map_err(CaseError::new));
        self.1(self.0.merge(shares.collect::<Result<_, _>>()?)?, machine)
    }
}

impl Task<'_> {
    /// The task's study. A suite tells `announce` the name of each run.
    pub fn study<'a>(
        &'a self,
        conditions: Conditions<'a>,
        announce: &'a dyn Fn(String),
    ) -> Result<Box<dyn Portable + 'a>, CaseError> {
        let job = &self.jobs[0];
        Ok(match &self.goal {
            Goal::Verify { against, shows_all } => {
                let suite = Suite::new(&self.jobs, &self.engines)?;
                let present = move |report, machine| {
                    let report = against.iter().fold(Report { machine, ..report }, |new, old| old.judge(new));
                    Document::of_suite(report, *shows_all)
                };
                Box::new((SuiteStudy { suite, conditions, announce }, present))
            }
            Goal::Purity => {
                let engine = self.engines[0];
                let platform = Some(engine.platform(conditions.options)?.description);
                let present = move |purity, machine| {
                    let judged = job.outcome(engine.name(), job.judge_purity(purity));
                    let outcome = Outcome { platform: platform.clone(), ..judged };
                    Document::of_purity(Report { machine, ..Report::new(vec![outcome]) }, None)
                };
                Box::new((job.purity_study(engine, conditions)?, present))
            }
            Goal::Precision(aims) => {
                let present = move |precision, machine| Ok(Document::of_precision(&precision, job, machine));
                Box::new((job.precision_study(aims, conditions)?, present))
            }
        })
    }

    /// What another process needs to rebuild it.
    pub fn request(&self) -> std::io::Result<Request> {
        let job = |job: &Job| {
            Ok(RequestedJob {
                toml: job.case.to_portable_toml()?,
                contents: job.file_contents(),
                family: job.case.family.clone(),
                impossible: job.impossible.clone(),
            })
        };
        let jobs = self.jobs.iter().map(job).collect::<std::io::Result<_>>()?;
        let engines = self.engines.iter().map(|engine| engine.name().into()).collect();
        Ok(Request { goal: self.goal.clone(), jobs, engines })
    }

    /// The task that the part at `path` was made for, unless its files have changed since.
    pub fn of(Request { goal, jobs, engines }: Request, path: &Path) -> Result<Self, CaseError> {
        let job = |RequestedJob { toml, contents, family, impossible }| {
            let mut job = Job::new(Case::parse(&toml, path, "")?.remove(0))?;
            job.case.family = family;
            job.impossible = impossible;
            let name = job.case.name.escape_debug();
            let cause = format!("the taps or requirements of {name} have changed since its parts were made");
            let changed = CaseError::new(format!("{cause}: restore them, or make the parts again"));
            (job.file_contents() == contents).ok_or(changed).map(|()| job)
        };
        let jobs = jobs.into_iter().map(job).collect::<Result<_, _>>()?;
        let engines = engines.iter().map(|name| ipfb_engines::by_name(name).map_err(CaseError::new));
        Ok(Self { goal, jobs, engines: engines.collect::<Result<_, _>>()? })
    }
}
