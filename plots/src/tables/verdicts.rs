//! Tables of verdicts.

use std::collections::BTreeSet;

use ipfb_cases::{Change, Changes, Check, Detail, Family, Outcome, Status, Trend};

use super::worst::{bound, describe, in_unit, worst_check};
use crate::{Cell, Table};

/// The rate of a benchmark that passed, where no limit was set on it.
fn unjudged_rate(outcome: &Outcome) -> Option<String> {
    let Detail::Throughput { throughput } = outcome.detail.as_ref()? else { return None };
    let gbps = throughput.benchmark.nominal_gbps?;
    let factor = throughput.real_time.map(|rate| rate.real_time_factor);
    let factor = factor.map_or_default(|factor| format!(", {factor:.2} of real time"));
    let is_unjudged = outcome.checks.len() == 1 && outcome.status == Status::Passed;
    is_unjudged.then(|| format!("{gbps:.1} nominal Gb/s{factor}"))
}

fn closest_check<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> String {
    worst_check(outcomes).map_or_default(|(_, check)| describe(check))
}

/// A row for each case and engine that ran.
pub fn outcomes<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Table {
    let row = |outcome: &Outcome| {
        [
            ("case", Cell::text(&outcome.case)),
            ("engine", Cell::text(&outcome.engine)),
            ("verdict", Cell::text(outcome.status.text())),
            ("closest check", Cell::text(unjudged_rate(outcome).unwrap_or_else(|| closest_check([outcome])))),
            ("not run", Cell::text(outcome.not_run().join(", "))),
        ]
    };
    outcomes.into_iter().filter(|outcome| outcome.status != Status::NotRun).map(row).collect()
}

/// A row for each folder of cases.
pub fn folders(outcomes: &[Outcome]) -> Table {
    let row = |folder: &str| {
        let own = || outcomes.iter().filter(move |outcome| outcome.family.folder() == folder);
        let count = |status: Status| {
            let count = own().filter(|outcome| outcome.status == status).count();
            (status.text(), Cell::count((count > 0).then_some(count)))
        };
        let left_out = BTreeSet::from_iter(own().flat_map(Outcome::not_run).map(String::as_str));
        [
            ("folder", Cell::text(folder)),
            count(Status::Failed),
            count(Status::Passed),
            count(Status::FailedAsExpected),
            count(Status::NotRun),
            ("closest check", Cell::text(closest_check(own()))),
            ("requirements not run", Cell::text(Vec::from_iter(left_out).join(", "))),
        ]
    };
    BTreeSet::from_iter(outcomes.iter().map(|outcome| outcome.family.folder())).into_iter().map(row).collect()
}

/// Why cases failed or were not run. Those that were not run for the same reason share a line.
pub fn reasons(outcomes: &[Outcome]) -> Vec<String> {
    let mut groups: Vec<Vec<&Outcome>> = Vec::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.reason.is_some()) {
        let is_alike = |known: &Outcome| {
            (known.status, &known.reason) == (outcome.status, &outcome.reason)
                && (known.status == Status::NotRun || known.case == outcome.case)
        };
        match groups.iter_mut().find(|group| is_alike(group[0])) {
            Some(group) => group.push(outcome),
            None => groups.push(vec![outcome]),
        }
    }
    let sentence = |group: Vec<&Outcome>| {
        let cases = match BTreeSet::from_iter(group.iter().map(|outcome| &outcome.case)).len() {
            1 => Cell::text(&group[0].case).shown(),
            count => format!("{count} cases"),
        };
        let engines =
            Vec::from_iter(BTreeSet::from_iter(group.iter().map(|outcome| &*outcome.engine))).join(", ");
        let reason = Cell::text(group[0].reason.as_deref().unwrap_or_default()).shown();
        format!("{cases} on {engines}, {}: {reason}", group[0].status.text())
    };
    groups.into_iter().map(sentence).collect()
}

/// A row for each check, and for each requirement that was not run.
///
/// `with_names` adds the case, the engine, a column for each listed key, and a row for each outcome that has no checks.
pub fn checks(outcomes: &[Outcome], with_names: bool) -> Table {
    let listed = outcomes.iter().flat_map(|outcome| outcome.family.values.keys()).filter(|_| with_names);
    let listed = BTreeSet::from_iter(listed);
    let row = |outcome: &Outcome, check: Option<&Check>, left_out: Option<&String>| {
        let name = |text: &str| Cell::text(if with_names { text } else { "" });
        let number =
            |value: fn(&Check) -> f64| check.map_or(Cell::Empty, |check| in_unit(check, value(check)));
        let text = |words: fn(&Check) -> &str| Cell::text(check.map_or("", words));
        let verdict = text(|check| if check.passed { "passed" } else { "FAILED" });
        let cells = [
            ("case", name(&outcome.case)),
            ("engine", name(&outcome.engine)),
            ("case verdict", name(outcome.status.text())),
            ("check", left_out.map_or_else(|| text(|check| &check.name), Cell::text)),
            ("measured", number(|check| check.measured)),
            ("must be", text(|check| bound(check))),
            ("limit", number(|check| check.limit)),
            ("margin", number(Check::margin)),
            ("unit", text(|check| &check.unit)),
            ("verdict", if left_out.is_some() { Cell::text(Status::NotRun.text()) } else { verdict }),
            ("worst at", text(|check| &check.place)),
        ];
        let values = listed.iter().map(|key| (key.as_str(), listed_value(&outcome.family, key)));
        Vec::from_iter(cells.into_iter().chain(values))
    };
    let rows = outcomes.iter().flat_map(|outcome| {
        let alone = (with_names && outcome.checks.is_empty()).then(|| row(outcome, None, None));
        let left_out = outcome.not_run().iter().map(move |id| row(outcome, None, Some(id)));
        outcome.checks.iter().map(move |check| row(outcome, Some(check), None)).chain(left_out).chain(alone)
    });
    rows.collect()
}

fn listed_value(family: &Family, key: &str) -> Cell {
    let Some(value) = family.values.get(key) else { return Cell::Empty };
    let decimals = if value.is_float() { 3 } else { 0 };
    Family::number_of(value)
        .map_or_else(|| Cell::text(Family::text_of(value)), |number| Cell::Number(number, decimals))
}

/// A row for each check that both runs measured, and that has changed.
pub fn changes(changes: &Changes) -> Table {
    let row = |change: &Change| {
        let (old, new) = change.old.as_ref().zip(change.new.as_ref())?;
        Some([
            ("case", Cell::text(&change.case)),
            ("engine", Cell::text(&change.engine)),
            ("check", Cell::text(&change.check)),
            ("was", in_unit(old, old.measured)),
            ("now", in_unit(new, new.measured)),
            ("margin was", in_unit(old, old.margin())),
            ("margin now", in_unit(new, new.margin())),
            ("unit", Cell::text(&new.unit)),
            ("change", Cell::text(change.trend.text())),
        ])
    };
    changes.checks.iter().filter_map(row).collect()
}

/// How many checks have changed in each way, and which runs only one side has.
pub fn changes_in_words(changes: &Changes) -> String {
    let with = |trend: Trend| changes.checks.iter().filter(move |change| change.trend == trend);
    let [lost, worse, gained] = [Trend::Lost, Trend::Worse, Trend::Gained].map(|trend| with(trend).count());
    let same = changes.compared - lost - worse - gained;
    let counts = format!("{lost} lost margin, {worse} fail by more, {gained} gained, {same} are unchanged");
    let named = |trend| {
        Vec::from_iter(with(trend).map(|one| format!("{} of {} on {}", one.check, one.case, one.engine)))
    };
    let lists = [
        ("New", named(Trend::New)),
        ("No longer measured", named(Trend::NotRun)),
        ("Not in this run", changes.absent.clone()),
    ];
    let lines = lists.into_iter().filter(|(_, names)| !names.is_empty()).map(|(heading, names)| {
        let more = if names.len() > 3 { format!("; and {} more", names.len() - 3) } else { String::new() };
        format!("\n{heading}: {}{more}", Cell::text(names[..names.len().min(3)].join("; ")).shown())
    });
    format!("Of {} checks that were measured before, {counts}.{}", changes.compared, String::from_iter(lines))
}
