//! How few bits are enough? Rounds points of the real chain, alone and then together. `docs/methods.md` explains it.

mod rounding;
mod trial;

use std::collections::BTreeMap;

use ipfb_engine::Options;
use ipfb_pipeline::{Error, Progress, Study};
use ipfb_plan::{Configuration, SettingsError, require};
use ipfb_signal::NumberFormat;
use serde::{Deserialize, Serialize};

use self::{rounding::HEADROOM_DB, trial::TestSet};
pub use self::{
    rounding::{Point, Widths},
    trial::Trial,
};
use crate::Limits;

/// What is tried, and what counts as enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aims {
    /// The points that are rounded alone.
    pub points: Vec<Point>,
    /// The formats that each is rounded to.
    pub formats: Vec<NumberFormat>,
    /// The formats that are checked together, in place of the narrowest.
    pub together: Option<Widths>,
    /// The RMS of noise relative to full scale; by default the best for each format.
    pub level_db: Option<f64>,
    /// The margin that every requirement must be met by.
    pub margin_db: f64,
    /// The most signal-to-noise ratio that may be lost.
    pub max_loss_percent: f64,
}

impl Default for Aims {
    fn default() -> Self {
        Self {
            points: vec![],
            formats: vec![],
            together: None,
            level_db: None,
            margin_db: 0.0,
            max_loss_percent: 0.1,
        }
    }
}

impl Aims {
    /// Checks the limits, and lists each point and format once. Where none is named, all the usual ones are tried.
    pub fn checked(self) -> Result<Self, SettingsError> {
        fn chosen<T: PartialEq + Copy>(given: &[T], all: Vec<T>) -> Vec<T> {
            let firsts = given.iter().enumerate().filter(|(index, one)| !given[..*index].contains(one));
            if given.is_empty() { all } else { firsts.map(|(_, one)| *one).collect() }
        }
        let level = self.level_db.unwrap_or(0.0);
        require!(
            (-200.0..=0.0).contains(&level),
            "level_db",
            "the level is {level} dB: give one below full scale, from -200 to 0, such as -18"
        );
        let loss = self.max_loss_percent;
        require!(
            loss > 0.0 && loss < 100.0,
            "max_loss_percent",
            "the loss that is allowed is {loss}%: give more than 0 and less than 100"
        );
        let together = self.together.filter(|widths| !widths.is_empty());
        require!(
            together.is_none() || (self.points.is_empty() && self.formats.is_empty()),
            "together",
            "--together names its own points and formats: drop --points and --formats"
        );
        let points = if together.is_some() { Vec::new() } else { chosen(&self.points, Point::ALL.into()) };
        Ok(Self { points, formats: chosen(&self.formats, NumberFormat::usual()), together, ..self })
    }
}

/// The results of a study.
#[derive(Clone, Debug, Serialize)]
pub struct Precision {
    /// What was asked.
    pub aims: Aims,
    /// How the test signals were put into each format.
    pub stimulus: String,
    /// The chain in single precision.
    pub unrounded: Trial,
    /// Each point in each format.
    pub alone: Vec<Trial>,
    /// The narrowest format at each point that passes alone, if any does.
    pub narrowest: BTreeMap<Point, Option<NumberFormat>>,
    /// The narrowest formats together, and then with one widened at a time until they pass.
    pub together: Vec<Trial>,
    /// Whether the last formats that were tried together passed.
    pub passed: bool,
}

/// A chain, and what is asked of it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The filterbank and its inversion.
    pub configuration: &'a Configuration,
    /// What the chain is judged against.
    pub limits: &'a Limits,
    /// What is tried.
    pub aims: &'a Aims,
    /// How the engine runs.
    pub options: &'a Options,
    /// Told about each trial.
    pub progress: Progress<'a>,
}

/// Tries each point alone in each format, confirms the narrowest that pass, and tries those together.
pub struct PrecisionStudy<'a> {
    subject: Subject<'a>,
    short: TestSet<'a>,
}

impl<'a> PrecisionStudy<'a> {
    /// Measures the signals of the chain that is not rounded.
    pub fn new(subject: Subject<'a>) -> Result<Self, Error> {
        Ok(Self { subject, short: TestSet::short(subject)? })
    }
}

impl Study for PrecisionStudy<'_> {
    type Trial = Widths;
    type Measurement = Trial;
    type Findings = Precision;

    fn trials(&self) -> Vec<Widths> {
        let Aims { points, formats, .. } = self.subject.aims;
        let alone = |&point| formats.iter().map(move |&format| Widths::from([(point, format)]));
        points.iter().flat_map(alone).collect()
    }

    fn measure(&mut self, trials: &[Widths]) -> Result<Vec<Trial>, Error> {
        let announced =
            (0..).zip(trials).inspect(|&(done, _)| (self.subject.progress)(done, trials.len() as u64));
        announced.map(|(_, widths)| self.short.trial(widths.clone())).collect()
    }

    fn conclude(&mut self, mut alone: Vec<Trial>) -> Result<Precision, Error> {
        let Subject { aims, progress, .. } = self.subject;
        let full = TestSet::full(self.subject)?;
        let unrounded = full.trial(Widths::new())?;
        let mut narrowest = BTreeMap::new();
        for (done, &point) in (0..).zip(&aims.points) {
            progress(done, aims.points.len() as u64);
            while let Some(foot) = ladder(&alone, point).first().filter(|trial| !trial.is_confirmed) {
                let confirmed = full.trial(foot.formats.clone())?;
                let same = alone.iter_mut().filter(|trial| trial.formats == confirmed.formats);
                same.for_each(|trial| trial.clone_from(&confirmed));
            }
            narrowest.insert(point, ladder(&alone, point).first().map(|trial| trial.formats[&point]));
        }
        let together = match &aims.together {
            Some(widths) => vec![full.trial(widths.clone())?],
            None => self.widen(&full, narrowest.keys().map(|&point| ladder(&alone, point)).collect())?,
        };
        let is_complete = aims.together.is_some() || narrowest.values().all(Option::is_some);
        let stated_level = aims.level_db.map(|level| format!("an RMS of {level} dB of full scale"));
        let level = stated_level.as_deref().unwrap_or("the best level for each format");
        Ok(Precision {
            aims: aims.clone(),
            stimulus: format!(
                "Impulses and tones are scaled, with no noise, to peak {HEADROOM_DB} dB below the largest code at each \
                 point. Signal-to-noise ratios are of Gaussian noise at {level}."
            ),
            passed: is_complete && together.last().is_some_and(|trial| trial.passed),
            unrounded,
            alone,
            narrowest,
            together,
        })
    }
}

impl PrecisionStudy<'_> {
    /// Starts from the foot of every ladder, and moves the point that does most harm up its own until all pass.
    fn widen(&self, full: &TestSet<'_>, mut ladders: Vec<Vec<&Trial>>) -> Result<Vec<Trial>, Error> {
        let Subject { aims, progress, .. } = self.subject;
        ladders.retain(|ladder| !ladder.is_empty());
        if ladders.is_empty() {
            return Ok(Vec::new());
        }
        let mut tried = Vec::new();
        loop {
            progress(tried.len() as u64, tried.len() as u64 + 2);
            let widths: Widths = ladders.iter().flat_map(|ladder| ladder[0].formats.clone()).collect();
            let trial = self.short.trial(widths.clone())?;
            let trial = if trial.passed { full.trial(widths)? } else { trial };
            let weakest = trial.margins_db.iter().min_by(|a, b| a.1.total_cmp(b.1));
            let broken = weakest.filter(|(_, margin)| **margin < aims.margin_db).map(|(id, _)| id);
            let harm = |alone: &Trial| broken.map_or(alone.loss_percent, |id| -alone.margins_db[id]);
            let widenable = ladders.iter_mut().filter(|ladder| ladder.len() > 1 && !trial.passed);
            let worst = widenable.max_by(|a, b| harm(a[0]).total_cmp(&harm(b[0])));
            tried.push(trial);
            let Some(ladder) = worst else { return Ok(tried) };
            ladder.remove(0);
        }
    }
}

/// The trials of `point` that passed, narrowest first. An integer that passed by luck, below one that failed, is left out.
fn ladder(alone: &[Trial], point: Point) -> Vec<&Trial> {
    let own = || alone.iter().filter_map(|trial| Some((*trial.formats.get(&point)?, trial)));
    let is_integer = |format: &NumberFormat| matches!(format, NumberFormat::Integer { .. });
    let failures = own().filter(|(format, trial)| is_integer(format) && !trial.passed);
    let widest_failure = failures.map(|(format, _)| format.bits()).max();
    let is_lucky = |format: &NumberFormat| is_integer(format) && Some(format.bits()) <= widest_failure;
    let mut passed = Vec::from_iter(own().filter(|(format, trial)| trial.passed && !is_lucky(format)));
    passed.sort_by(|a, b| a.0.bits().cmp(&b.0.bits()).then(b.1.noise_db.total_cmp(&a.1.noise_db)));
    passed.into_iter().map(|(_, trial)| trial).collect()
}
