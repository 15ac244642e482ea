//! The work of `verify`, `purity` and `precision`, whole or in parts.
//!
//! A part makes some of the measurements. The whole then runs as it always does, less those that it is given, so its
//! figures are the same however the work was split.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ipfb::{
    bench::Machine,
    cases::{Case, Conditions, Job, Measurements, Report, Suite},
    engine::Options,
    engines,
    formats::OutputFile,
    purity::{
        self,
        precision::{Aims, Study, Trial},
    },
    signal::Shard,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Role, Split,
    parts::{Contents, EXTENSION, Part},
};
use crate::commands::{
    flags::{Engine, Hardware},
    precision,
    results::Results,
    terminal::{Bar, note, say_json},
    verify,
};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    Verify,
    Purity,
    Precision(Aims),
}

/// All but [`Goal::Verify`] have one purity case and one engine.
pub struct Task {
    pub goal: Goal,
    pub jobs: Vec<Job>,
    pub engines: Vec<Engine>,
}

/// A task as another process can rebuild it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Request {
    goal: Goal,
    /// Each as TOML, with what its files held.
    cases: Vec<(String, String)>,
    engines: Vec<String>,
}

/// The measurements of some parts.
#[derive(Default, Serialize, Deserialize)]
pub struct Share {
    runs: Measurements,
    sweeps: purity::Share,
    trials: Vec<Trial>,
}

impl FromIterator<Self> for Share {
    fn from_iter<Shares: IntoIterator<Item = Self>>(shares: Shares) -> Self {
        shares.into_iter().fold(Self::default(), |mut all, share| {
            all.runs.extend(share.runs);
            all.sweeps.merge(share.sweeps);
            all.trials.extend(share.trials);
            all
        })
    }
}

impl Task {
    fn request(&self) -> Result<Request> {
        let case = |job: &Job| Ok((job.case.to_portable_toml()?, job.file_contents()));
        Ok(Request {
            goal: self.goal.clone(),
            cases: self.jobs.iter().map(case).collect::<Result<_>>()?,
            engines: self.engines.iter().map(|engine| engine.name().into()).collect(),
        })
    }

    /// The task that the part at `path` was made for.
    pub fn of(request: Request, path: &Path) -> Result<Self> {
        let job = |(toml, contents): &(String, String)| {
            let job = Job::new(Case::parse(toml, path, "")?.remove(0))?;
            ensure!(
                job.file_contents() == *contents,
                "the taps or requirements of {} have changed since its parts were made: restore them, or make the parts again",
                job.case.name.escape_debug()
            );
            Ok(job)
        };
        let engines =
            request.engines.iter().map(|name| engines::by_name(name).map_err(|message| anyhow!(message)));
        Ok(Self {
            jobs: request.cases.iter().map(job).collect::<Result<_>>()?,
            engines: engines.collect::<Result<_>>()?,
            goal: request.goal,
        })
    }

    fn study<'a>(
        &'a self,
        aims: &'a Aims,
        Conditions { options, progress, .. }: Conditions<'a>,
    ) -> Study<'a> {
        let job = &self.jobs[0];
        Study {
            settings: &job.case.settings,
            limits: job.limits().expect("it is a purity case"),
            aims,
            options,
            progress,
        }
    }

    fn share(&self, shard: Shard, options: &Options, bar: &Bar) -> Result<Share> {
        let (mut share, job) = (Share::default(), &self.jobs[0]);
        let conditions =
            Conditions { progress: &|done, total| bar.set(done, total), ..Conditions::new(options) };
        match &self.goal {
            Goal::Verify => {
                let conditions = Conditions { progress: &|_, _| bar.tick(), ..conditions };
                share.runs =
                    Suite::new(&self.jobs, &self.engines)?
                        .share(shard, conditions, &|done, total, name| bar.start(done, total, name));
            }
            Goal::Purity => {
                let (setup, limits) = job.setup(self.engines[0], conditions).expect("it is a purity case");
                share.sweeps = purity::Share::measure(&setup, limits, job.sweeps(), shard)?;
            }
            Goal::Precision(aims) => share.trials = self.study(aims, conditions).share(shard)?,
        }
        Ok(share)
    }

    /// Measures what is not `known`, which came from `machine`, and delivers the results.
    pub fn finish(
        &self,
        (known, machine): (Share, Machine),
        options: &Options,
        results: &Results,
    ) -> Result<bool> {
        let (bar, job, engine) = (Bar::new("measuring"), &self.jobs[0], self.engines[0]);
        let conditions =
            Conditions { progress: &|done, total| bar.set(done, total), ..Conditions::new(options) };
        match &self.goal {
            Goal::Verify => {
                let conditions = Conditions { progress: &|_, _| bar.tick(), ..conditions };
                let report = Suite::new(&self.jobs, &self.engines)?.finish(
                    known.runs,
                    conditions,
                    &|done, total, name| bar.start(done, total, name),
                );
                drop(bar);
                verify::deliver(&Report { machine, ..report }, results)
            }
            Goal::Purity => {
                let outcome = job.judge(engine.name(), job.measure(engine, conditions, &known.sweeps));
                drop(bar);
                results.deliver_purity(&Report { machine, ..Report::new(vec![outcome]) }, json!({}))
            }
            Goal::Precision(aims) => {
                let study = self.study(aims, conditions).run(&known.trials)?;
                drop(bar);
                precision::deliver(&study, job, results)
            }
        }
    }

    /// Checks where the results will go, which for `verify` is always a folder.
    pub fn prepare(&self, results: &mut Results) -> Result<()> {
        if self.goal == Goal::Verify {
            results.default_to_new_folder();
        }
        results.check()
    }

    /// Does this process's share of the task, if the engines that the user `named` can run on its device.
    pub fn run(
        &self,
        split: &Split,
        (hardware, named): (&Hardware, &[Engine]),
        mut results: Results,
    ) -> Result<bool> {
        let role = split.role()?;
        let options = &role.options(hardware, &self.engines);
        engines::check_available(named, options)?;
        let known = match role {
            Role::Shard(shard) => return self.write_part(shard, options, &results),
            Role::Whole => self.prepare(&mut results).map(|()| Vec::new())?,
            Role::Rank(ranks) => {
                ranks.agree(self.request()?)?;
                if ranks.is_leader() {
                    self.prepare(&mut results)?;
                }
                let share = self.share(ranks.shard, options, &Bar::new("measuring"))?;
                let Some(shares) = ranks.finish(share)? else { return Ok(true) };
                shares
            }
        };
        self.finish((known.into_iter().collect(), Machine::this()), options, &results)
    }

    fn write_part(&self, shard: Shard, options: &Options, results: &Results) -> Result<bool> {
        let folder = results
            .out
            .as_ref()
            .context("a part needs a folder: give --out DIR, and then `ipfb merge DIR`")?;
        ensure!(results.csv.is_none(), "a part has no table: give --csv to `ipfb merge`");
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let path = folder.join(format!("{}-of-{}.{EXTENSION}", shard.index(), shard.count()));
        let (file, request) = (OutputFile::create(&path, results.force)?, self.request()?);
        let share = self.share(shard, options, &Bar::new("measuring"))?;
        Part { shard, contents: Contents::Results { request, share, machine: Machine::this() } }
            .write(file)?;
        note(format_args!("wrote part {shard} into {}; `ipfb merge` gives the verdicts", path.display()));
        if results.json {
            say_json(&json!({"shard": shard.to_string(), "part": path}))?;
        }
        Ok(true)
    }
}
