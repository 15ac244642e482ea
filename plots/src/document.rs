//! The results of each command that judges something, in every form that users take them in.

use std::sync::Arc;

use ipfb_bench::Machine;
use ipfb_cases::{CaseError, FORMAT_VERSION, Fit, Job, KernelTuning, Report, Tuning};
use ipfb_purity::precision::Precision;
use ipfb_signal::significant;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::{Bundle, Figure, Table, junit, precision, rate_figures, tables};

/// Results as text, as JSON, as a table and as a folder of files.
pub struct Document {
    /// Whether every check passed.
    pub passed: bool,
    /// What a terminal shows.
    pub text: String,
    /// What `--json` prints.
    pub json: String,
    /// What `--csv` writes.
    pub table: Table,
    /// The cases that were judged, if it has any.
    report: Option<Arc<Report>>,
    /// Draws the other files of the folder, for the command that it is given.
    draw: Arc<dyn Fn(&str) -> Bundle + Send + Sync>,
}

/// The keys of two things in one JSON object.
#[derive(Serialize)]
struct Joined<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results are plain data")
}

impl Document {
    /// Results whose folder holds these `files` and `figures` beside their JSON.
    pub fn new(
        passed: bool,
        text: String,
        facts: &impl Serialize,
        table: Table,
        files: Bundle,
        figures: Vec<Figure>,
    ) -> Self {
        let draw = move |_: &str| {
            let mut bundle = Bundle(files.0.clone());
            bundle.add_figures("", &figures);
            bundle
        };
        Self { passed, text, json: to_json(facts), table, report: None, draw: Arc::new(draw) }
    }

    /// The files of the results folder. Any report says that `command` repeats the run.
    pub fn files(&self, command: &str) -> Bundle {
        let mut bundle = (self.draw)(command);
        bundle.add(Bundle::RESULTS, format!("{}\n", self.json));
        bundle
    }

    /// What `--junit` writes: a test for each case on each engine, or else one that has the name of the `command`.
    pub fn junit(&self, command: &str) -> String {
        self.report
            .as_deref()
            .map_or_else(|| junit::of_verdict(command, self.passed, &self.text), junit::of_report)
    }

    fn of_report(text: String, json: String, report: Report) -> Self {
        let table = tables::checks(&report.outcomes, true);
        let passed = report.passed;
        let date = Timestamp::now();
        let drawn = Arc::new(report);
        let report = Some(drawn.clone());
        let draw = Arc::new(move |command: &str| Bundle::of_report(&drawn, command, date));
        Self { passed, text, json, table, report, draw }
    }

    /// The results of many cases, some of which must have run. The text names those that passed if it `shows_all`.
    pub fn of_suite(report: Report, shows_all: bool) -> Result<Self, CaseError> {
        report.check_something_ran()?;
        let text = if shows_all { tables::of_suite(&report) } else { tables::summary_of_suite(&report) };
        Ok(Self::of_report(text, to_json(&report), report))
    }

    /// The results of one purity case, with its figures at the top of the JSON, after any `fit` of a graded output.
    pub fn of_purity(report: Report, fit: Option<Fit>) -> Result<Self, CaseError> {
        let purity = report.purity()?;
        let fitted = fit.map_or_default(|Fit { delay, gain, phase_rad, .. }| {
            let delay = delay.map_or_default(|delay| {
                format!("Delay: the first sample is the stimulus's sample {delay:.2}\n")
            });
            let phase = phase_rad.map_or_default(|phase| format!(", at a phase of {phase:.4} rad"));
            format!("{delay}Gain: {}{phase}\n", significant(gain))
        });
        let not_run = json!({ "not_run": report.outcomes[0].not_run() });
        let found = Joined { first: purity, second: not_run };
        let json = to_json(&Joined { first: fit, second: Joined { first: found, second: &report } });
        Ok(Self::of_report(fitted + &tables::of_purity(&report, purity), json, report))
    }

    /// The results of a job's study of bit widths.
    pub fn of_precision(study: &Precision, job: &Job, machine: Machine) -> Self {
        let table = precision::table(study);
        let text = format!("{}\n\n{}", table.text(), precision::findings(study).join("\n"));
        let first = json!({
            "format_version": FORMAT_VERSION, "version": env!("CARGO_PKG_VERSION"), "machine": machine,
            "settings": job.case.to_toml(),
        });
        let files = Bundle(vec![("precision.csv".into(), table.csv())]);
        let facts = Joined { first, second: study };
        Self::new(study.passed, text, &facts, table, files, precision::figures(study))
    }

    /// The results of a search. The text is a case file, with the table as a comment.
    pub fn of_tuning(tuning: &Tuning) -> Self {
        let table = tables::candidates(&tuning.candidates);
        let variants = tables::variants(&tuning.variants);
        let shown = Vec::from_iter(
            [&variants, &table].into_iter().filter(|table| !table.is_empty()).map(Table::text),
        );
        let comment: String = shown.join("\n").lines().map(|line| format!("#{line}\n")).collect();
        let wanted_db = tuning.wanted_db;
        let none =
            format!("# No candidate has a margin of {wanted_db} dB: ask for less, or use a longer filter.");
        let text = format!("{comment}\n{}", tuning.case.as_ref().unwrap_or(&none).trim_end());
        let mut files = Bundle(vec![("candidates.csv".into(), table.csv())]);
        tuning.portable_case.iter().for_each(|case| files.add("winner.toml", case.clone()));
        let figure = rate_figures::candidates(&tuning.candidates, wanted_db);
        let passed = tuning.winner.is_some() && tuning.variants.iter().all(|trial| trial.correct);
        Self::new(passed, text, tuning, table, files, vec![figure])
    }

    /// The results of a trial of an engine's variants.
    pub fn of_kernel_tuning(tuning: &KernelTuning) -> Self {
        let table = tables::variants(&tuning.variants);
        let files = Bundle(vec![("variants.csv".into(), table.csv())]);
        let passed = tuning.variants.iter().all(|trial| trial.correct);
        Self::new(passed, table.text().trim_end().into(), tuning, table, files, Vec::new())
    }
}
