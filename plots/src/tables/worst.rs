//! Picks the check that says most about some outcomes.

use ipfb_cases::{Bound, Check, Outcome, Report, Status};

use crate::Cell;

pub(super) fn bound(check: &Check) -> &'static str {
    if check.bound == Bound::AtMost { "at most" } else { "at least" }
}

/// A value in a check's unit.
pub(super) fn in_unit(check: &Check, value: f64) -> Cell {
    // A spur that is itself the peak comes to 0 dB but for the rounding of a logarithm.
    let value = if check.unit == "dB" && value.abs() < 1e-9 { 0.0 } else { value };
    Cell::number(value, if check.unit == "%" { 4 } else { 2 })
}

fn with_unit(check: &Check, value: f64) -> String {
    format!("{} {}", in_unit(check, value).shown(), check.unit).trim_end().into()
}

/// A check's measurement beside its limit.
pub(crate) fn describe(check: &Check) -> String {
    let limit = in_unit(check, check.limit).shown();
    format!("{} {} ({} {limit})", check.name, with_unit(check, check.measured), bound(check))
}

/// The margin in decibels, whatever the unit, so that any two checks can be ranked.
fn margin_db(check: &Check) -> f64 {
    let ratio_db = 20.0 * (check.limit / check.measured).abs().log10();
    let margin = match check.bound {
        _ if check.unit == "dB" => check.margin(),
        // A share that is whole has no more to give.
        Bound::AtLeast if !check.is_rate() && check.passed => f64::INFINITY,
        Bound::AtLeast => -ratio_db,
        Bound::AtMost => ratio_db,
    };
    match (margin.is_nan(), check.passed) {
        (false, _) => margin,
        (true, true) => f64::INFINITY,
        (true, false) => f64::NEG_INFINITY,
    }
}

/// Orders the checks of a failed case before those of one that passed, and those that had to fail last.
fn rank(outcome: &Outcome, check: &Check) -> (u8, f64) {
    let expected = outcome.inputs.as_ref().and_then(|inputs| inputs.case.keys.expect_failure.as_ref());
    let must_fail = expected.is_some_and(|names| names.contains(&check.name));
    let class = match (outcome.status, check.passed) {
        (Status::Failed, false) if !must_fail => 0,
        (Status::Failed, _) => 1,
        (Status::Passed, _) => 2,
        (_, false) => 3,
        (_, true) => 4,
    };
    (class, margin_db(check))
}

/// The check that fails by most, or else the last of the closest to its limit.
pub(super) fn worst_check<'a>(
    outcomes: impl IntoIterator<Item = &'a Outcome>,
) -> Option<(&'a Outcome, &'a Check)> {
    let all = outcomes
        .into_iter()
        .flat_map(|outcome| outcome.checks.iter().rev().map(move |check| (outcome, check)));
    all.min_by(|a, b| {
        let [a, b] = [a, b].map(|(outcome, check)| rank(outcome, check));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    })
}

/// What a reader of a report should know first.
pub(crate) struct Finding<'a> {
    pub outcome: &'a Outcome,
    /// The check that it is about, unless the case failed for another reason.
    pub check: Option<&'a Check>,
    pub sentence: String,
}

pub(crate) fn worst_finding(report: &Report) -> Option<Finding<'_>> {
    let within = |outcome: &Outcome| match report.outcomes.len() {
        1 => String::new(),
        _ => format!(", in {} on {}", Cell::text(&outcome.case).shown(), outcome.engine),
    };
    let worst = worst_check(&report.outcomes);
    let failed = report.outcomes.iter().find(|outcome| outcome.status == Status::Failed);
    if let Some(outcome) = failed.filter(|_| worst.is_none_or(|(outcome, check)| rank(outcome, check).0 > 0))
    {
        let sentence = format!("Worst finding{}: {}.", within(outcome), outcome.reason.as_deref()?);
        return Some(Finding { outcome, check: None, sentence });
    }
    let (outcome, check) = worst?;
    let margin = with_unit(check, check.margin().abs());
    let fate = match check.passed {
        true => format!("passes by {margin}"),
        false if check.measured.is_nan() => "could not be measured".into(),
        false => format!("fails by {margin}"),
    };
    let place = if check.place.is_empty() { String::new() } else { format!(" Where: {}.", check.place) };
    let values = format!(
        "It is {}, and must be {} {}.",
        with_unit(check, check.measured),
        bound(check),
        with_unit(check, check.limit)
    );
    let sentence = format!("Worst finding{}: {} {fate}. {values}{place}", within(outcome), check.name);
    Some(Finding { outcome, check: Some(check), sentence })
}
