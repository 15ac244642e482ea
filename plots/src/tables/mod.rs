//! The tables that results are shown in, and the text of a terminal that is made from them.

mod configuration;
mod findings;
mod rates;
mod verdicts;
mod worst;

pub use configuration::configuration;
pub use findings::findings;
use ipfb_cases::{Outcome, Report, Status};
use ipfb_purity::Purity;
pub use rates::{bounds, candidates, rates, steps, variants};
pub use verdicts::{changes, changes_in_words, checks, folders, outcomes, reasons};
pub(crate) use worst::{describe, worst_finding};

use crate::Table;

fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty())).join("\n\n")
}

fn text(table: &Table) -> String {
    if table.is_empty() { String::new() } else { table.text() }
}

fn of_suite_with(report: &Report, tables: &[Table]) -> String {
    let changed = report.changes.iter().flat_map(|all| [text(&changes(all)), changes_in_words(all)]);
    let last = [reasons(&report.outcomes), vec![report.summary()]].concat().join("\n");
    paragraphs(tables.iter().map(text).chain(changed).chain([last]))
}

/// Many cases for a terminal, with a line for each run.
pub fn of_suite(report: &Report) -> String {
    of_suite_with(report, &[outcomes(&report.outcomes)])
}

/// Many cases for a terminal, with a line for each folder and for each run that failed.
pub fn summary_of_suite(report: &Report) -> String {
    let failed = report.outcomes.iter().filter(|outcome| outcome.status == Status::Failed);
    of_suite_with(report, &[folders(&report.outcomes), outcomes(failed)])
}

/// One purity case for a terminal. What matters most comes first, and the verdict last.
pub fn of_purity(report: &Report, purity: &Purity) -> String {
    let outcome @ Outcome { status, reason, .. } = &report.outcomes[0];
    let verdict = reason.as_ref().map_or(status.text().into(), |reason| format!("FAILED: {reason}"));
    let verdict = match outcome.not_run() {
        [] => verdict,
        left_out => format!("{verdict}; not run: {}", left_out.join(", ")),
    };
    let settings = configuration(outcome).into_iter().map(|(name, value)| format!("{name}: {value}"));
    paragraphs([
        Vec::from_iter(settings).join("\n"),
        worst_finding(report).map_or_default(|worst| worst.sentence),
        checks(&report.outcomes, false).text(),
        findings(purity).join("\n"),
        verdict,
    ])
}
