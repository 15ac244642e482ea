//! Verdicts as JUnit XML.

use std::collections::BTreeMap;

use ipfb_cases::{Outcome, Report, Status};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::tables;

fn to_xml(suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut report = quick_junit::Report::new("ipfb");
    report.add_test_suites(suites);
    report.to_string().expect("memory takes any text")
}

fn test(name: &str, class: &str, status: Status, message: Option<&str>, output: &str) -> TestCase {
    let mut verdict = match status {
        Status::Passed | Status::FailedAsExpected => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::NotRun => TestCaseStatus::skipped(),
    };
    if let Some(message) = message {
        verdict.set_message(message).set_description(output);
    }
    let mut test = TestCase::new(name, verdict);
    test.set_classname(class).set_system_out(output);
    test
}

/// A test for the outcome, and a skipped one for each requirement that it left out.
fn tests(outcome: &Outcome) -> Vec<TestCase> {
    let Outcome { case, engine, status, reason, checks, .. } = outcome;
    let name = format!("{case} on {engine}");
    let class = &outcome.family.name;
    let measured = Vec::from_iter(checks.iter().map(tables::describe)).join("\n");
    let left_out = outcome.not_run().iter();
    let skipped =
        left_out.map(|id| test(&format!("{name}: {id}"), class, Status::NotRun, Some("it was left out"), ""));
    [test(&name, class, *status, reason.as_deref(), &measured)].into_iter().chain(skipped).collect()
}

/// A suite for each folder of cases.
pub fn of_report(report: &Report) -> String {
    let mut suites = BTreeMap::new();
    for outcome in &report.outcomes {
        let folder = outcome.family.folder();
        suites.entry(folder).or_insert_with(|| TestSuite::new(folder)).add_test_cases(tests(outcome));
    }
    to_xml(suites.into_values())
}

/// One test, for a command that has one verdict.
pub fn of_verdict(command: &str, passed: bool, text: &str) -> String {
    let status = if passed { Status::Passed } else { Status::Failed };
    let mut suite = TestSuite::new(command);
    suite.add_test_case(test(command, "ipfb", status, (!passed).then_some("a check failed"), text));
    to_xml([suite])
}
