//! The files of a results folder.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use ipfb_bench::Throughput;
use ipfb_cases::{Detail, Outcome, Report, Status};
use minijinja::{Environment, context, value::Serde};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Figure, pulsar_figures, purity_figures, rate_figures, table::Grid, tables};

/// A file's path within its folder, and its contents.
pub type File = (String, Vec<u8>);

/// The files of a results folder, still in memory.
#[derive(Default)]
pub struct Bundle(pub Vec<File>);

/// The figures of one case, or of all the timings.
#[derive(Serialize)]
struct Section {
    title: String,
    findings: Vec<String>,
    table: Grid,
    /// Titles, and SVG in base 64.
    images: Vec<(String, String)>,
}

/// Letters and digits alone, so that a case's name cannot steer where its files go.
fn slug(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| format!("{word}-")).collect::<String>().chars().take(80).collect()
}

impl Bundle {
    /// The JSON that every results folder holds, which therefore marks one that has been used.
    pub const RESULTS: &str = "results.json";

    /// Adds a file.
    pub fn add(&mut self, name: &str, contents: impl Into<Vec<u8>>) {
        self.0.push((name.into(), contents.into()));
    }

    /// Adds each figure as SVG and PNG, with names that start with `prefix`, and gives the SVGs.
    pub fn add_figures(&mut self, prefix: &str, figures: &[Figure]) -> Vec<String> {
        let drawn: Vec<_> = figures.par_iter().map(|figure| (figure.svg(), figure.png())).collect();
        for (figure, (svg, png)) in figures.iter().zip(&drawn) {
            self.add(&format!("{prefix}{}.svg", figure.name), svg.clone());
            self.add(&format!("{prefix}{}.png", figure.name), png.clone());
        }
        drawn.into_iter().map(|(svg, _)| svg).collect()
    }

    /// Adds each figure to `plots/`, and gives them as [`Section::images`].
    fn add_images(&mut self, prefix: &str, figures: &[Figure]) -> Vec<(String, String)> {
        let svgs = self.add_figures(&format!("plots/{prefix}"), figures);
        let titles = figures.iter().map(|figure| figure.title.clone());
        titles.zip(svgs.iter().map(|svg| BASE64_STANDARD.encode(svg))).collect()
    }

    /// The figures of one case come from an engine that failed it, or else from the default, or else from the first.
    fn case_section(&mut self, number: usize, outcomes: &[Outcome]) -> Option<Section> {
        let detailed = || outcomes.iter().filter_map(|outcome| Some((outcome, outcome.detail.as_ref()?)));
        let (outcome, detail) = detailed().min_by_key(|(one, _)| {
            (one.status != Status::Failed, one.engine != ipfb_engines::DEFAULT.name())
        })?;
        let (findings, figures) = match detail {
            Detail::Purity { purity, limits, .. } => {
                let engines = detailed().filter_map(|(outcome, detail)| match detail {
                    Detail::Purity { purity, .. } => Some((&*outcome.engine, purity.temporal.as_ref()?)),
                    _ => None,
                });
                let mut figures = purity_figures::of_sweeps(purity, limits);
                if let Some(bank) = &outcome.bank {
                    figures.push(purity_figures::filter(&bank.filter, bank.channels, bank.oversampling));
                }
                figures.extend(purity_figures::side_by_side(&Vec::from_iter(engines)));
                (tables::findings(purity), figures)
            }
            Detail::Timing { profiles } => (Vec::new(), pulsar_figures::of(profiles).into()),
            Detail::Throughput { .. } => return None,
        };
        let title = format!("{} on {}", outcome.case, outcome.engine);
        let table = tables::checks(std::slice::from_ref(outcome), false).grid();
        let images = self.add_images(&format!("{number}-{}", slug(&outcome.case)), &figures);
        Some(Section { title, findings, table, images })
    }

    /// `report.html` and `results.csv`, with every figure also in `plots/`.
    pub fn of_report(report: &Report, command: &str) -> Self {
        let mut bundle = Self::default();
        let mut sections = Vec::new();
        let cases = || report.outcomes.chunk_by(|a, b| a.settings == b.settings);
        for outcomes in cases() {
            sections.extend(bundle.case_section(sections.len() + 1, outcomes));
        }
        let rates = report.outcomes.iter().filter_map(|outcome| match &outcome.detail {
            Some(Detail::Throughput { throughput }) => Some(&**throughput),
            _ => None,
        });
        let rows: Vec<&Throughput> = rates.collect();
        if let Some(figure) = rate_figures::rates(&rows) {
            let table = tables::rates(&rows, None);
            bundle.add("throughput.csv", table.csv());
            let images = bundle.add_images("", &[figure]);
            sections.push(Section {
                title: "Throughput".into(),
                findings: vec![],
                table: table.grid(),
                images,
            });
        }
        let platforms = report.outcomes.iter().filter_map(|one| Some((&one.engine, one.platform.as_ref()?)));
        let values = context! {
            passed => report.passed,
            summary => report.summary(),
            verdicts => Serde(tables::outcomes(&report.outcomes).grid()),
            reasons => tables::reasons(&report.outcomes),
            sections => Serde(&sections),
            command,
            version => report.version,
            machine => report.machine.to_string(),
            platforms => Serde(BTreeSet::from_iter(platforms)),
            cases => Serde(cases().map(|outcomes| &outcomes[0]).collect::<Vec<_>>()),
        };
        // The name's ending turns on the escaping of every value.
        let page = Environment::new().render_named_str("report.html", include_str!("report.html"), values);
        bundle.add("report.html", page.expect("the template is fixed"));
        bundle.add("results.csv", tables::checks(&report.outcomes, true).csv());
        bundle
    }
}
