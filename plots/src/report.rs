//! The page that a review panel reads.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use ipfb_bench::Throughput;
use ipfb_cases::{Detail, InputText, Outcome, Report, Status};
use ipfb_plan::Filterbank;
use ipfb_purity::Requirement;
use jiff::Timestamp;
use minijinja::{Environment, context, value::Serde};
use serde::Serialize;

use crate::bundle::slug;
use crate::{
    Bundle, Figure, Table, distinct, family_figures, pulsar_figures, purity_figures, rate_figures,
    table::Grid, tables,
};

/// The table and figures of a case, a family, a filter or all the timings.
#[derive(Default, Serialize)]
struct Section {
    title: String,
    has_failed: bool,
    note: String,
    configuration: Vec<(&'static str, String)>,
    table: Option<Grid>,
    findings: Vec<String>,
    /// Titles, and SVG in base 64.
    images: Vec<(String, String)>,
}

/// A file that the page holds.
#[derive(Serialize)]
struct Attachment {
    name: String,
    role: String,
    text: String,
    base64: String,
}

impl Attachment {
    fn new(InputText { name, text }: InputText, role: &str) -> Self {
        Self { name, role: role.into(), base64: BASE64_STANDARD.encode(&text), text }
    }
}

/// A report whose sections are being drawn.
struct Page<'a> {
    report: &'a Report,
    bundle: Bundle,
    sections: Vec<Section>,
}

fn cases(outcomes: &[Outcome]) -> impl Iterator<Item = &[Outcome]> {
    outcomes.chunk_by(|a, b| a.settings == b.settings)
}

fn families(outcomes: &[Outcome]) -> impl Iterator<Item = &[Outcome]> {
    outcomes.chunk_by(|a, b| a.family.includes(&b.family))
}

/// The station's bank if there is one, and the last.
fn banks(outcome: &Outcome) -> impl Iterator<Item = &Filterbank> {
    outcome.inputs.iter().flat_map(|inputs| &inputs.cascade).flat_map(|cascade| cascade.banks())
}

fn requirements(outcome: &Outcome) -> impl Iterator<Item = &Requirement> {
    outcome.inputs.iter().flat_map(|inputs| &inputs.limits).flat_map(|limits| &limits.requirements)
}

fn grid(table: &Table) -> Option<Grid> {
    (!table.is_empty()).then(|| table.grid())
}

impl Page<'_> {
    /// Adds a section, and its figures to `plots/` under a `prefix`.
    fn add(&mut self, section: Section, prefix: &str, figures: &[Figure]) {
        let images = self.images(prefix, figures);
        self.sections.push(Section { images, ..section });
    }

    fn images(&mut self, prefix: &str, figures: &[Figure]) -> Vec<(String, String)> {
        let svgs = self.bundle.add_figures(&format!("plots/{prefix}"), figures);
        let titles = figures.iter().map(|figure| figure.title.clone());
        titles.zip(svgs.iter().map(|svg| BASE64_STANDARD.encode(svg))).collect()
    }

    fn add_family(&mut self, number: usize, outcomes: &[Outcome]) {
        let family = &outcomes[0].family;
        let mut images = Vec::new();
        for (index, figure) in (1..).zip(family_figures::of(outcomes)) {
            images.extend(self.images(&format!("lists-{number}-{}-{index}-", slug(&family.name)), &[figure]));
        }
        if !images.is_empty() {
            let keys = Vec::from_iter(family.values.keys().map(String::as_str)).join(" and ");
            let title = format!("{}, against {keys}", family.name);
            let has_failed = outcomes.iter().any(|outcome| outcome.status == Status::Failed);
            self.sections.push(Section { title, has_failed, images, ..Section::default() });
        }
    }

    /// The figures of one case come from an engine that failed it, or else from the default, or else from the first.
    fn add_case(&mut self, prefix: &str, outcomes: &[Outcome]) -> Option<()> {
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
                figures.extend(purity_figures::side_by_side(&Vec::from_iter(engines)));
                (tables::findings(purity), figures)
            }
            Detail::Timing { profiles } => (Vec::new(), pulsar_figures::of(profiles).into()),
            Detail::Throughput { .. } => return None,
        };
        let is_alone = outcomes.len() == self.report.outcomes.len();
        let section = Section {
            title: format!("{} on {}", outcome.case, outcome.engine),
            has_failed: outcome.status == Status::Failed,
            note: description(outcome).filter(|_| only_family(self.report).is_none()).unwrap_or_default(),
            configuration: if is_alone { Vec::new() } else { tables::configuration(outcome) },
            table: grid(&tables::checks(std::slice::from_ref(outcome), false)),
            findings,
            images: Vec::new(),
        };
        self.add(section, prefix, &figures);
        Some(())
    }

    /// Each filter of the purity `cases` once, under the prefix of the first that has it.
    fn add_filters(&mut self, cases: &[(String, &Outcome)]) {
        let response = |bank: &Filterbank| (bank.filter.clone(), bank.channels, bank.oversampling);
        for shared in distinct(cases.iter().flat_map(|(_, outcome)| banks(outcome).map(response))) {
            let users = Vec::from_iter(
                cases.iter().filter(|(_, one)| banks(one).any(|bank| response(bank) == shared)),
            );
            let (prefix, first) = users[0];
            let is_of_station = banks(first).last().is_some_and(|last| response(last) != shared);
            let (filter, channels, ratio) = shared;
            let measured = filter.measure(channels, ratio);
            let names = distinct(users.iter().map(|(_, outcome)| &*outcome.family.name)).join(", ");
            let section = Section {
                title: format!(
                    "The filter of {} taps, for {channels} channels at {ratio}",
                    filter.taps().len()
                ),
                note: format!(
                    "Ripple {:.3} dB, stop band {:.1} dB. Used by {names}.",
                    measured.ripple_db, measured.stop_band_db
                ),
                ..Section::default()
            };
            let prefix = format!("{prefix}{}", if is_of_station { "station-" } else { "" });
            self.add(section, &prefix, &purity_figures::of_filter(&filter, channels, ratio));
        }
    }

    fn add_rates(&mut self) {
        let rates = self.report.outcomes.iter().filter_map(|outcome| match &outcome.detail {
            Some(Detail::Throughput { throughput }) => Some(&**throughput),
            _ => None,
        });
        let rows: Vec<&Throughput> = rates.collect();
        if let Some(figure) = rate_figures::rates(&rows) {
            let table = tables::rates(&rows, None);
            self.bundle.add("throughput.csv", table.csv());
            self.add(
                Section { title: "Throughput".into(), table: grid(&table), ..Section::default() },
                "",
                &[figure],
            );
        }
    }

    fn add_sections(&mut self) {
        let mut with_filters = Vec::new();
        let mut drawn = 0;
        for (number, family) in (1..).zip(families(&self.report.outcomes)) {
            self.add_family(number, family);
            for outcomes in cases(family) {
                let prefix = format!("{}-{}-", drawn + 1, slug(&outcomes[0].case));
                if self.add_case(&prefix, outcomes).is_some() {
                    drawn += 1;
                    with_filters.extend(requirements(&outcomes[0]).next().map(|_| (prefix, &outcomes[0])));
                }
            }
        }
        self.add_filters(&with_filters);
        self.add_rates();
        self.sections.sort_by_key(|section| !section.has_failed);
    }
}

fn description(outcome: &Outcome) -> Option<String> {
    outcome.inputs.as_ref()?.case.keys.description.clone()
}

/// The one file's cases that a report is about, if it is about no others.
fn only_family(report: &Report) -> Option<&Outcome> {
    report.outcomes.first().filter(|_| families(&report.outcomes).count() == 1)
}

fn title(report: &Report) -> String {
    match only_family(report) {
        Some(Outcome { kind, family, .. }) if family.name == kind.to_string() => {
            format!("PFB inversion: {kind}")
        }
        Some(Outcome { kind, family, .. }) => format!("PFB inversion: {kind} of {}", family.name),
        None => format!("PFB inversion: verification of {} cases", cases(&report.outcomes).count()),
    }
}

/// Each case as a file, and then the files that those read.
fn attachments(report: &Report) -> Vec<Attachment> {
    let mut all = Vec::new();
    let mut read = Vec::new();
    let firsts = || cases(&report.outcomes).map(|outcomes| &outcomes[0]);
    for (number, (outcome, inputs)) in (1..).zip(firsts().filter_map(|one| Some((one, one.inputs.as_ref()?))))
    {
        let (toml, files) = inputs.self_contained();
        let digest = outcome
            .taps_sha256
            .iter()
            .map(|sha| format!("# SHA-256 of the taps as little-endian doubles: {sha}\n"));
        let name = format!("{number:03}-{}.toml", slug(&outcome.case));
        all.push(Attachment::new(InputText { name, text: toml + &String::from_iter(digest) }, &outcome.case));
        for file in files {
            if !read.contains(&file) {
                read.push(file);
            }
        }
    }
    // A report of many files would grow by megabytes for taps that its settings make again.
    let filters =
        distinct(firsts().filter(|_| only_family(report).is_some()).flat_map(banks).map(|bank| &bank.filter));
    let designed =
        Vec::from_iter(filters.into_iter().map(InputText::of_taps).filter(|file| !read.contains(file)));
    all.extend(read.into_iter().map(|file| Attachment::new(file, "read by the cases")));
    all.extend(designed.into_iter().map(|file| Attachment::new(file, "what the settings design")));
    all
}

impl Bundle {
    /// `report.html` and `results.csv` for a run of `command` that ended at `date`, with every figure also in `plots/`.
    pub fn of_report(report: &Report, command: &str, date: Timestamp) -> Self {
        let mut page = Page { report, bundle: Self::default(), sections: Vec::new() };
        page.add_sections();
        let outcomes = &report.outcomes;
        let worst = tables::worst_finding(report);
        let quoted = worst.as_ref().and_then(|worst| {
            requirements(worst.outcome).find(|one| worst.check.is_some_and(|check| check.name == one.id))
        });
        let platforms = outcomes.iter().filter_map(|one| Some((&one.engine, one.platform.as_ref()?)));
        let has_folders = outcomes.iter().any(|one| one.family.folder() != outcomes[0].family.folder());
        let values = context! {
            title => title(report),
            date => date.strftime("%Y-%m-%d %H:%M UTC").to_string(),
            description => only_family(report).and_then(description),
            passed => report.passed,
            summary => report.summary(),
            worst => worst.as_ref().map(|worst| worst.sentence.clone()),
            left_out => Serde(distinct(outcomes.iter().flat_map(Outcome::not_run))),
            quoted => Serde(quoted),
            configured => worst.as_ref().filter(|_| cases(outcomes).count() > 1).map(|worst| worst.outcome.case.clone()),
            configuration => Serde(worst.as_ref().map_or_default(|worst| tables::configuration(worst.outcome))),
            reasons => tables::reasons(outcomes),
            folders => Serde(has_folders.then(|| tables::folders(outcomes).grid())),
            verdicts => Serde(grid(&tables::outcomes(outcomes)).filter(|_| outcomes.len() > 1)),
            changes => Serde(report.changes.as_ref().map(|all| (tables::changes_in_words(all), grid(&tables::changes(all))))),
            requirements => Serde(distinct(outcomes.iter().flat_map(requirements))),
            sections => Serde(&page.sections),
            command,
            is_repeatable => outcomes.iter().all(|outcome| ipfb_engines::by_name(&outcome.engine).is_ok()),
            version => report.version,
            machine => report.machine.to_string(),
            platforms => Serde(BTreeSet::from_iter(platforms)),
            attachments => Serde(attachments(report)),
        };
        // The name's ending turns on the escaping of every value.
        let html = Environment::new().render_named_str("report.html", include_str!("report.html"), values);
        page.bundle.add("report.html", html.expect("the template is fixed"));
        page.bundle.add("results.csv", tables::checks(outcomes, true).csv());
        page.bundle
    }
}
