//! Results, as plain data.

use ipfb_bench::{Machine, Throughput};
use ipfb_plan::Geometry;
use ipfb_purity::{Limits, Purity, Verdict};
use serde::{Deserialize, Serialize};

use crate::{CaseError, Changes, Family, Inputs, Kind, Profiles};

/// The version of the JSON that ipfb writes. Keys may be added within a version.
pub const FORMAT_VERSION: u32 = 1;

/// Which side of its limit a value must be on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// No more than the limit.
    AtMost,
    /// No less than the limit.
    AtLeast,
}

/// One measurement against its limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What was measured.
    pub name: String,
    /// The value that was found.
    pub measured: f64,
    /// The most or the least that the value may be.
    pub limit: f64,
    /// The side of the limit that the value must be on.
    pub bound: Bound,
    /// The unit of the value and of the limit.
    pub unit: String,
    /// Whether the value is on that side. A NaN never is.
    pub passed: bool,
    /// Where it was worst, if that can be said.
    pub place: String,
}

impl Check {
    /// Judges a measurement.
    pub fn new(name: impl Into<String>, measured: f64, bound: Bound, limit: f64, unit: &str) -> Self {
        let passed = if bound == Bound::AtMost { measured <= limit } else { measured >= limit };
        Self { name: name.into(), measured, limit, bound, unit: unit.into(), passed, place: String::new() }
    }

    /// Judges a measurement that must not exceed its limit.
    pub fn at_most(name: impl Into<String>, measured: f64, limit: f64, unit: &str) -> Self {
        Self::new(name, measured, Bound::AtMost, limit, unit)
    }

    /// The check that a verdict has at least this margin.
    pub fn of_verdict(verdict: &Verdict, margin_db: f64) -> Self {
        let check = Self::at_most(&verdict.id, verdict.measured_db, verdict.limit_db - margin_db, "dB");
        Self { place: verdict.place.clone(), ..check }
    }

    /// Whether it is of a rate, which differs from one run to the next. Nothing else but a share has a lower limit.
    pub fn is_rate(&self) -> bool {
        self.bound == Bound::AtLeast && self.unit != "%"
    }

    /// How far the value is on the right side of its limit.
    pub fn margin(&self) -> f64 {
        if self.bound == Bound::AtMost { self.limit - self.measured } else { self.measured - self.limit }
    }
}

/// How a case went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Every check passed.
    Passed,
    /// The checks that had to fail did, and no others.
    FailedAsExpected,
    /// A check went the wrong way, or the engine broke.
    Failed,
    /// The engine cannot run this case here.
    NotRun,
}

impl Status {
    /// The verdict as tables show it.
    pub fn text(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::FailedAsExpected => "failed as expected",
            Self::Failed => "FAILED",
            Self::NotRun => "not run",
        }
    }
}

/// What a case measured beyond its checks.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Detail {
    /// The sweeps of a purity case.
    Purity {
        /// The figures and the verdicts.
        #[serde(flatten)]
        purity: Box<Purity>,
        /// What they were judged against.
        limits: Limits,
        /// The requirements among those that were not measured, since their sweep was left out.
        not_run: Vec<String>,
    },
    /// The profiles of a timing case, which are only plotted.
    Timing {
        /// The folded pulses before and after the chain.
        #[serde(skip)]
        profiles: Box<Profiles>,
    },
    /// The rate of a throughput case.
    Throughput {
        /// The case's row in a table of rates.
        throughput: Box<Throughput>,
    },
}

impl Detail {
    /// What sweeps found, and the limits that they were judged against.
    pub fn of_purity(purity: Purity, limits: Limits) -> Self {
        let impulses = limits.on_impulses().map(|one| (&one.id, purity.temporal.is_some()));
        let tones = limits.on_tones().map(|one| (&one.id, purity.spectral.is_some()));
        let has_verdict = |id: &String| purity.requirements.iter().any(|verdict| verdict.id == *id);
        let left_out = impulses.chain(tones).filter(|&(id, is_swept)| !(is_swept && has_verdict(id)));
        let not_run = left_out.map(|(id, _)| id.clone()).collect();
        Self::Purity { purity: purity.into(), limits, not_run }
    }
}

/// One case on one engine.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The case's name.
    pub case: String,
    /// The values that it took from lists.
    #[serde(flatten)]
    pub family: Family,
    /// What it tests.
    pub kind: Kind,
    /// The engine's name.
    pub engine: String,
    /// What the engine ran on.
    pub platform: Option<String>,
    /// How it went.
    pub status: Status,
    /// Why it failed or was not run.
    pub reason: Option<String>,
    /// What was judged.
    pub checks: Vec<Check>,
    /// What else was measured.
    #[serde(flatten)]
    pub detail: Option<Detail>,
    /// The case as TOML, which runs it again.
    pub settings: String,
    /// The sizes that those came to, unless they cannot work.
    pub geometry: Option<Geometry>,
    /// The seed of its noise or phases.
    pub seed: u64,
    /// The SHA-256 of the taps of each filterbank in turn, as little-endian doubles.
    pub taps_sha256: Option<String>,
    /// What it was made from, for a report.
    #[serde(skip)]
    pub inputs: Option<Box<Inputs>>,
}

impl Outcome {
    /// The check of this name.
    pub fn check(&self, name: &str) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == name)
    }

    /// The requirements that apply, and that were left out.
    pub fn not_run(&self) -> &[String] {
        if let Some(Detail::Purity { not_run, .. }) = &self.detail { not_run } else { &[] }
    }
}

/// Outcomes, with what made them.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// [`FORMAT_VERSION`].
    pub format_version: u32,
    /// The version of ipfb.
    pub version: &'static str,
    /// What it all ran on.
    pub machine: Machine,
    /// Whether something ran, and nothing failed.
    pub passed: bool,
    /// Each case on each engine.
    pub outcomes: Vec<Outcome>,
    /// How those differ from earlier results, if they were compared with any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
}

impl Report {
    /// The name of its JSON in a folder of results.
    pub const FILE_NAME: &str = "results.json";

    /// The report of outcomes from this machine.
    pub fn new(outcomes: Vec<Outcome>) -> Self {
        let statuses = || outcomes.iter().map(|outcome| outcome.status);
        let passed = statuses().any(|status| status != Status::NotRun)
            && statuses().all(|status| status != Status::Failed);
        let version = env!("CARGO_PKG_VERSION");
        Self {
            format_version: FORMAT_VERSION,
            version,
            machine: Machine::this(),
            passed,
            outcomes,
            changes: None,
        }
    }

    /// What the sweeps of its first outcome found, or why they found nothing.
    pub fn purity(&self) -> Result<&Purity, CaseError> {
        match self.outcomes.first() {
            Some(Outcome { detail: Some(Detail::Purity { purity, .. }), .. }) => Ok(purity),
            Some(Outcome { reason: Some(reason), .. }) => Err(CaseError::new(reason)),
            _ => Err(CaseError::new("no purity case was run")),
        }
    }

    /// A report of nothing is an error, and no verdict.
    pub fn check_something_ran(&self) -> Result<(), CaseError> {
        let reason = self.outcomes.first().and_then(|outcome| outcome.reason.as_deref()).unwrap_or_default();
        let has_run = self.outcomes.iter().any(|outcome| outcome.status != Status::NotRun);
        has_run.ok_or_else(|| CaseError(format!("no case could run on this machine: {reason}")))
    }

    /// How many outcomes have each status, in words.
    pub fn summary(&self) -> String {
        let count = |status: Status| {
            let count = self.outcomes.iter().filter(|outcome| outcome.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.text()))
        };
        let statuses = [Status::Failed, Status::Passed, Status::FailedAsExpected, Status::NotRun];
        statuses.into_iter().filter_map(count).collect::<Vec<_>>().join(", ")
    }
}
