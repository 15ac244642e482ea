//! Compares results with earlier ones.

use std::collections::BTreeMap;
use std::path::Path;

use ipfb_formats::{At, read_text, require_of};
use serde::{Deserialize, Serialize};

use crate::{Bound, CaseError, Check, FORMAT_VERSION, Outcome, Report, Status, Suite};

const MAX_RESULTS_BYTES: u64 = 1 << 28;

/// A margin in decibels may move by this much, as it does from one processor to another.
const TOLERANCE_DB: f64 = 0.1;
/// Below this level most of a measurement is the rounding of single precision, which moves further.
const ROUNDING_LEVEL_DB: f64 = -120.0;
const ROUNDING_TOLERANCE_DB: f64 = 3.0;
/// Any other margin may move by this share of itself.
const TOLERANCE_SHARE: f64 = 0.1;

/// The part of an earlier `results.json` that can be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    format_version: u32,
    outcomes: Vec<OldOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OldOutcome {
    case: String,
    engine: String,
    checks: Vec<OldCheck>,
}

/// JSON has null for a value that is not finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OldCheck {
    name: String,
    measured: Option<f64>,
    limit: f64,
    bound: Bound,
    unit: String,
    passed: bool,
}

impl OldCheck {
    fn to_check(&self) -> Check {
        let beyond_measure = if self.passed { f64::NEG_INFINITY } else { f64::NAN };
        Check::new(&self.name, self.measured.unwrap_or(beyond_measure), self.bound, self.limit, &self.unit)
    }
}

/// How a check differs from its earlier self.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    /// It passed, and now has less margin. Only this fails a case.
    Lost,
    /// It failed, and now does so by more.
    Worse,
    /// It has more margin.
    Gained,
    /// It was not measured before.
    New,
    /// It is not measured now.
    NotRun,
}

impl Trend {
    /// The trend as tables show it.
    pub fn text(self) -> &'static str {
        match self {
            Self::Lost => "LOST",
            Self::Worse => "worse",
            Self::Gained => "gained",
            Self::New => "new",
            Self::NotRun => "not run",
        }
    }

    fn between(old: &Check, new: &Check) -> Option<Self> {
        let tolerance = match &*new.unit {
            "dB" if new.measured < ROUNDING_LEVEL_DB => ROUNDING_TOLERANCE_DB,
            "dB" => TOLERANCE_DB,
            // Rates differ from run to run, so only their verdicts are compared.
            _ if new.is_rate() => f64::INFINITY,
            _ => TOLERANCE_SHARE * old.margin().abs(),
        };
        let gain = new.margin() - old.margin();
        match (old.passed, new.passed) {
            (true, false) => Some(Self::Lost),
            (false, true) => Some(Self::Gained),
            (true, true) if gain < -tolerance => Some(Self::Lost),
            (false, false) if gain < -tolerance => Some(Self::Worse),
            _ => (gain > tolerance).then_some(Self::Gained),
        }
    }
}

/// A check that is not as it was.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The case's name.
    pub case: String,
    /// The engine's name.
    pub engine: String,
    /// The check's name.
    pub check: String,
    /// What it was.
    pub old: Option<Check>,
    /// What it is.
    pub new: Option<Check>,
    /// Which way it went.
    pub trend: Trend,
}

/// How a report differs from a baseline.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Changes {
    /// The checks that both have.
    pub compared: usize,
    /// Each case and engine that had checks in the baseline, and is not in this run.
    pub absent: Vec<String>,
    /// The checks that differ.
    pub checks: Vec<Change>,
}

impl Baseline {
    /// Reads the JSON of `verify` or `purity`, or the folder that holds it. It must have some run of `suite`.
    pub fn read(path: &Path, suite: &Suite<'_>) -> Result<Self, CaseError> {
        let path = &if path.is_dir() { path.join(Report::FILE_NAME) } else { path.to_owned() };
        let not_results =
            |error| format!("these are no results of cases ({error}): give a results.json of `ipfb verify`");
        let baseline: Self =
            serde_json::from_str(&read_text(path, MAX_RESULTS_BYTES)?).map_err(not_results).at(path)?;
        require_of!(path, baseline.format_version <= FORMAT_VERSION, "this is from a later ipfb: upgrade");
        let measured = baseline.measured();
        require_of!(
            path,
            suite
                .runs()
                .any(|(job, engine)| measured.contains_key(&(job.case.name.clone(), engine.name().into()))),
            "it has none of these cases on these engines: give the results of a run with the same cases"
        );
        Ok(baseline)
    }

    /// The checks of each case and engine that had any.
    fn measured(&self) -> BTreeMap<(String, String), &[OldCheck]> {
        let measured = self.outcomes.iter().filter(|old| !old.checks.is_empty());
        measured.map(|old| ((old.case.clone(), old.engine.clone()), &*old.checks)).collect()
    }

    /// `report` with what has changed. A case that has lost margin fails.
    pub fn judge(&self, mut report: Report) -> Report {
        let mut earlier = self.measured();
        let mut changes = Changes::default();
        for outcome in &mut report.outcomes {
            let old = earlier.remove(&(outcome.case.clone(), outcome.engine.clone())).unwrap_or_default();
            let old = Vec::from_iter(old.iter().map(OldCheck::to_check));
            changes.compared += old.iter().filter(|old| outcome.check(&old.name).is_some()).count();
            let own = changes_in(outcome, &old);
            let lost = Vec::from_iter(own.iter().filter_map(loss));
            if !lost.is_empty() {
                outcome.status = Status::Failed;
                outcome.reason =
                    Some(Vec::from_iter(outcome.reason.take().into_iter().chain(lost)).join("; "));
                report.passed = false;
            }
            changes.checks.extend(own);
        }
        changes.absent = earlier.keys().map(|(case, engine)| format!("{case} on {engine}")).collect();
        Report { changes: Some(changes), ..report }
    }
}

fn changes_in(outcome: &Outcome, earlier: &[Check]) -> Vec<Change> {
    let change = |name: &str, old: Option<&Check>, new: Option<&Check>, trend| Change {
        case: outcome.case.clone(),
        engine: outcome.engine.clone(),
        check: name.into(),
        old: old.cloned(),
        new: new.cloned(),
        trend,
    };
    let measured = outcome.checks.iter().filter_map(|new| {
        let old = earlier.iter().find(|old| old.name == new.name);
        let trend = old.map_or(Some(Trend::New), |old| Trend::between(old, new))?;
        Some(change(&new.name, old, Some(new), trend))
    });
    let dropped = earlier.iter().filter(|old| outcome.check(&old.name).is_none());
    measured.chain(dropped.map(|old| change(&old.name, Some(old), None, Trend::NotRun))).collect()
}

/// A check that now fails has been named as such already.
fn loss(change: &Change) -> Option<String> {
    let is_only_loss = change.trend == Trend::Lost && change.new.as_ref()?.passed;
    is_only_loss.then(|| format!("{} lost margin", change.check))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loss_beyond_the_noise_of_its_kind_counts() {
        let rows = [
            ("dB", -60.0, -75.0, -74.95, None),
            ("dB", -60.0, -75.0, -74.8, Some(Trend::Lost)),
            ("dB", -60.0, -75.0, -75.2, Some(Trend::Gained)),
            ("dB", -60.0, -60.02, -59.98, Some(Trend::Lost)),
            ("dB", -60.0, -50.0, -40.0, Some(Trend::Worse)),
            ("dB", -60.0, -50.0, f64::NAN, None),
            ("dB", -60.0, -70.0, f64::NAN, Some(Trend::Lost)),
            ("dB", -60.0, -135.0, -133.0, None),
            ("dB", -60.0, -135.0, -131.0, Some(Trend::Lost)),
            ("dB", -60.0, f64::NEG_INFINITY, f64::NEG_INFINITY, None),
            ("", 1e-6, 1.4e-7, 1.9e-7, None),
            ("", 1e-6, 1.4e-7, 4e-7, Some(Trend::Lost)),
        ];
        for (unit, limit, old, new, trend) in rows {
            let [old, new] = [old, new].map(|measured| Check::at_most("spur", measured, limit, unit));
            assert_eq!(Trend::between(&old, &new), trend, "{old:?} {new:?}");
        }
        let [fast, slow, too_slow] =
            [20.0, 11.0, 9.0].map(|rate| Check::new("rate", rate, Bound::AtLeast, 10.0, "Gb/s"));
        assert_eq!([slow, too_slow].map(|new| Trend::between(&fast, &new)), [None, Some(Trend::Lost)]);
    }
}
