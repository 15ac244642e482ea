//! Many cases on many engines, whole or in parts.

use std::collections::BTreeMap;

use ipfb_engine::EngineFactory;
use ipfb_plan::SettingsError;
use ipfb_signal::Shard;

use crate::{CaseError, Conditions, Job, Measured, Report};

/// What was measured in some of a suite's runs, by their numbers.
pub type Measurements = BTreeMap<usize, Measured>;

/// Told the number of the run that is starting, how many there are, and its name.
pub type Announce<'a> = &'a dyn Fn(u64, u64, String);

/// Each job on each of the engines that it is for. An engine need not be one of ipfb's own.
pub struct Suite<'a> {
    runs: Vec<(&'a Job, &'a dyn EngineFactory)>,
}

impl<'a> Suite<'a> {
    /// Checks that the engines which the cases name exist, and that there is something to run.
    pub fn new(jobs: &'a [Job], engines: &[&'a dyn EngineFactory]) -> Result<Self, CaseError> {
        for job in jobs {
            for name in job
                .case
                .keys
                .engines
                .iter()
                .flatten()
                .filter(|&name| engines.iter().all(|engine| engine.name() != name))
            {
                ipfb_engines::by_name(name)
                    .map_err(|message| job.case.blame(&SettingsError::new("engines", message)))?;
            }
        }
        let pairs = jobs.iter().flat_map(|job| engines.iter().map(move |&engine| (job, engine)));
        let runs: Vec<_> = pairs.filter(|(job, engine)| job.is_for(*engine)).collect();
        if runs.is_empty() {
            return Err(CaseError(
                "none of the cases is for these engines: name one that has their method, or list it in a case's engines".into(),
            ));
        }
        Ok(Self { runs })
    }

    /// The name of each run.
    pub fn names(&self) -> impl Iterator<Item = String> {
        (0..self.runs.len()).map(|number| self.name(number))
    }

    fn name(&self, number: usize) -> String {
        let (job, engine) = self.runs[number];
        format!("{} on {}", job.case.name.escape_debug(), engine.name())
    }

    fn measure(
        &self,
        numbers: Vec<usize>,
        conditions: Conditions<'_>,
        announce: Announce<'_>,
    ) -> Measurements {
        let measure = |(done, &number): (u64, &usize)| {
            announce(done, numbers.len() as u64, self.name(number));
            let (job, engine) = self.runs[number];
            (number, job.measure(engine, conditions, &Default::default()))
        };
        (0..).zip(&numbers).map(measure).collect()
    }

    /// Makes one part of the runs.
    pub fn share(&self, shard: Shard, conditions: Conditions<'_>, announce: Announce<'_>) -> Measurements {
        // Neighbours are one case on each engine, and dealing by case gives no part all of the slowest engine's work.
        let numbers: Vec<usize> = (0..self.runs.len()).collect();
        let by_case = numbers.chunk_by(|&a, &b| std::ptr::eq(self.runs[a].0, self.runs[b].0));
        self.measure(shard.deal(by_case).concat(), conditions, announce)
    }

    /// Makes every run that is not `known` from [`Self::share`], and judges them all.
    pub fn finish(
        &self,
        mut known: Measurements,
        conditions: Conditions<'_>,
        announce: Announce<'_>,
    ) -> Report {
        let missing = (0..self.runs.len()).filter(|number| !known.contains_key(number)).collect();
        known.extend(self.measure(missing, conditions, announce));
        let runs = self.runs.iter().zip(known.into_values());
        Report::new(runs.map(|((job, engine), measured)| job.judge(engine.name(), measured)).collect())
    }

    /// Makes and judges every run.
    pub fn run(&self, conditions: Conditions<'_>) -> Report {
        self.finish(Measurements::new(), conditions, &|_, _, _| {})
    }
}
