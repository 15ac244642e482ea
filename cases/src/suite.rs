//! Many cases on many engines.

use ipfb_engine::EngineFactory;
use ipfb_pipeline::{Error, Study};
use ipfb_plan::SettingsError;

use crate::{CaseError, Conditions, Job, Measured, Report};

/// Each job on each of the engines that it is for. An engine need not be one of ipfb's own.
#[derive(Clone)]
pub struct Suite<'a>(Vec<(&'a Job, Vec<&'a dyn EngineFactory>)>);

impl<'a> Suite<'a> {
    /// Checks that the engines which the cases name exist, and that there is something to run.
    pub fn new(jobs: &'a [Job], engines: &[&'a dyn EngineFactory]) -> Result<Self, CaseError> {
        let mut runs = Vec::new();
        for job in jobs {
            let named = job.case.keys.engines.iter().flatten();
            for name in named.filter(|&name| engines.iter().all(|engine| engine.name() != name)) {
                ipfb_engines::by_name(name)
                    .map_err(|message| job.case.blame(&SettingsError::new("engines", message)))?;
            }
            let own: Vec<_> = engines.iter().copied().filter(|engine| job.is_for(*engine)).collect();
            runs.extend((!own.is_empty()).then_some((job, own)));
        }
        let none = "none of the cases is for these engines: name one that has their method, or list it in a case's engines";
        (!runs.is_empty()).ok_or_else(|| CaseError::new(none)).map(|()| Self(runs))
    }

    /// Each job with each of its engines.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (&Job, &dyn EngineFactory)> {
        self.0.iter().flat_map(|(job, engines)| engines.iter().map(move |&engine| (*job, engine)))
    }

    /// The name of each run.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.runs().map(|(job, engine)| name(job, engine))
    }

    /// Makes and judges every run.
    pub fn run(&self, conditions: Conditions<'_>) -> Report {
        let mut study = SuiteStudy { suite: self.clone(), conditions, announce: &|_| {} };
        study.run().expect("a run that fails is an outcome")
    }
}

fn name(job: &Job, engine: &dyn EngineFactory) -> String {
    format!("{} on {}", job.case.name.escape_debug(), engine.name())
}

/// A suite as a study. A trial is one case on all its engines, so that no part gets all of the slowest engine's work.
pub struct SuiteStudy<'a> {
    /// What is run.
    pub suite: Suite<'a>,
    /// How the jobs are run. Their progress is counted in cases.
    pub conditions: Conditions<'a>,
    /// Told the name of each run as it starts.
    pub announce: &'a dyn Fn(String),
}

impl Study for SuiteStudy<'_> {
    type Trial = usize;
    type Measurement = Vec<Measured>;
    type Findings = Report;

    fn trials(&self) -> Vec<usize> {
        (0..self.suite.0.len()).collect()
    }

    fn measure(&mut self, trials: &[usize]) -> Result<Vec<Vec<Measured>>, Error> {
        let measure = |(done, &trial): (u64, &usize)| {
            let (job, engines) = &self.suite.0[trial];
            let progress = &|_, _| (self.conditions.progress)(done, trials.len() as u64);
            let announced = engines.iter().inspect(|engine| (self.announce)(name(job, **engine)));
            announced.map(|engine| job.measure(*engine, Conditions { progress, ..self.conditions })).collect()
        };
        Ok((0..).zip(trials).map(measure).collect())
    }

    fn conclude(&mut self, measurements: Vec<Vec<Measured>>) -> Result<Report, Error> {
        let mut outcomes = Vec::new();
        for ((job, engines), measured) in self.suite.0.iter().zip(measurements) {
            let judge = |(engine, measured): (&&dyn EngineFactory, _)| job.judge(engine.name(), measured);
            let own = Vec::from_iter(engines.iter().zip(measured).map(judge));
            let impossible =
                job.impossible.iter().flat_map(|one| own.iter().map(|sibling| one.outcome(sibling)));
            outcomes.extend([own.clone(), impossible.collect()].concat());
        }
        Ok(Report::new(outcomes))
    }
}
