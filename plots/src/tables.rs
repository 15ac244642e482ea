//! The tables that results are shown in.

use ipfb_bench::{Candidate, Device, RateBound, Sizes, Throughput, VariantTrial};
use ipfb_cases::{Bound, Check, Detail, Outcome, Report, Status};
use ipfb_purity::{Purity, Residual, Spectral, Temporal};

use crate::{Cell, Table};

fn bound(check: &Check) -> &'static str {
    if check.bound == Bound::AtMost { "at most" } else { "at least" }
}

fn decimals(check: &Check) -> usize {
    if check.unit == "%" { 4 } else { 2 }
}

/// The check that says most about an outcome: one that failed, or else the last of the closest to its limit.
fn telling_check(outcome: &Outcome) -> Option<&Check> {
    let closeness =
        |check: &Check| if check.unit == "%" { f64::MAX } else { check.margin() / check.limit.abs() };
    let closest = || outcome.checks.iter().rev().min_by(|a, b| closeness(a).total_cmp(&closeness(b)));
    outcome.checks.iter().find(|check| !check.passed).or_else(closest)
}

/// All that a terminal shows of many cases.
pub fn of_suite(report: &Report) -> String {
    let table = outcomes(&report.outcomes).text() + "\n";
    [vec![table], reasons(&report.outcomes), vec![report.summary()]].concat().join("\n")
}

/// All that a terminal shows of one purity case.
pub fn of_purity(report: &Report, purity: &Purity) -> String {
    let outcome @ Outcome { status, reason, .. } = &report.outcomes[0];
    let verdict = reason.as_ref().map_or(status.text().into(), |reason| format!("FAILED: {reason}"));
    let verdict = match outcome.not_run() {
        [] => verdict,
        left_out => format!("{verdict}; not run: {}", left_out.join(", ")),
    };
    [findings(purity).join("\n"), checks(&report.outcomes, false).text(), verdict].join("\n\n")
}

/// A check's measurement beside its limit.
fn describe(check: &Check) -> String {
    let shown = |value: f64| Cell::number(value, decimals(check)).shown();
    let measured = format!("{} {}", shown(check.measured), check.unit);
    format!("{} {} ({} {})", check.name, measured.trim_end(), bound(check), shown(check.limit))
}

/// The rate of a benchmark that passed, where no limit was set on it.
fn unjudged_rate(outcome: &Outcome) -> Option<String> {
    let Detail::Throughput { throughput } = outcome.detail.as_ref()? else { return None };
    let gbps = throughput.benchmark.nominal_gbps?;
    let factor = throughput.real_time.map(|rate| rate.real_time_factor);
    let factor = factor.map_or_default(|factor| format!(", {factor:.2} of real time"));
    let is_unjudged = outcome.checks.len() == 1 && outcome.status == Status::Passed;
    is_unjudged.then(|| format!("{gbps:.1} nominal Gb/s{factor}"))
}

/// A row for each case and engine that ran.
pub fn outcomes(outcomes: &[Outcome]) -> Table {
    let row = |outcome: &Outcome| {
        let closest = unjudged_rate(outcome).or_else(|| telling_check(outcome).map(describe));
        [
            ("case", Cell::text(&outcome.case)),
            ("engine", Cell::text(&outcome.engine)),
            ("verdict", Cell::text(outcome.status.text())),
            ("closest check", Cell::text(closest.unwrap_or_default())),
            ("not run", Cell::text(outcome.not_run().join(", "))),
        ]
    };
    outcomes.iter().filter(|outcome| outcome.status != Status::NotRun).map(row).collect()
}

/// Why cases failed or were not run, with each reason said once for each engine.
pub fn reasons(outcomes: &[Outcome]) -> Vec<String> {
    let mut groups: Vec<(&Outcome, usize)> = Vec::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.reason.is_some()) {
        let is_alike = |known: &Outcome| known.engine == outcome.engine && known.reason == outcome.reason;
        match groups.iter_mut().find(|(known, _)| known.status == Status::NotRun && is_alike(known)) {
            Some((_, count)) => *count += 1,
            None => groups.push((outcome, 1)),
        }
    }
    let sentence = |(outcome, count): (&Outcome, usize)| {
        let cases = if count > 1 { format!("{count} cases") } else { Cell::text(&outcome.case).shown() };
        let reason = outcome.reason.as_deref().unwrap_or_default();
        format!("{cases} on {}, {}: {reason}", outcome.engine, outcome.status.text())
    };
    groups.into_iter().map(sentence).collect()
}

/// A row for each check, and for each requirement that was not run. `with_names` adds the case and engine, and a row for each outcome that has no checks.
pub fn checks(outcomes: &[Outcome], with_names: bool) -> Table {
    let row = |outcome: &Outcome, check: Option<&Check>, left_out: Option<&String>| {
        let name = |text: &str| Cell::text(if with_names { text } else { "" });
        let number = |value: fn(&Check) -> f64| {
            check.map_or(Cell::Empty, |check| Cell::number(value(check), decimals(check)))
        };
        let text = |words: fn(&Check) -> &str| Cell::text(check.map_or("", words));
        let verdict = text(|check| if check.passed { "passed" } else { "FAILED" });
        [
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
        ]
    };
    let rows = outcomes.iter().flat_map(|outcome| {
        let alone = (with_names && outcome.checks.is_empty()).then(|| row(outcome, None, None));
        let left_out = outcome.not_run().iter().map(move |id| row(outcome, None, Some(id)));
        outcome.checks.iter().map(move |check| row(outcome, Some(check), None)).chain(left_out).chain(alone)
    });
    rows.collect()
}

/// What the sweeps found, as a line for each figure.
pub fn findings(purity: &Purity) -> Vec<String> {
    let impulses = purity.temporal.iter().flat_map(impulse_findings);
    impulses.chain(purity.spectral.iter().flat_map(tone_findings)).collect()
}

fn impulse_findings(found: &Temporal) -> Vec<String> {
    let Temporal { positions, period, exclusion_us, worst_max_db, worst_total_db, .. } = *found;
    let sampled = if found.sampled { ", sampled" } else { "" };
    let outputs = found.output_channels;
    let each = if outputs > 1 { format!(", in each of {outputs} output channels") } else { String::new() };
    let outside = if exclusion_us > 0.0 { format!(" beyond {exclusion_us:.3} µs") } else { String::new() };
    let spur = |name, db: f64, position| format!("  {name}{outside}: {db:.2} dB, at position {position}");
    let mut lines = vec![
        format!("Impulses at {positions} of {period} positions{sampled}{each}"),
        spur("largest spur", worst_max_db, found.worst_max_position),
        spur("total spurious power", worst_total_db, found.worst_total_position),
        format!(
            "  errors: amplitude {:.1e}, phase {:.1e} rad, arrival time {:.3} ns",
            found.amplitude_error, found.phase_error_rad, found.arrival_error_ns
        ),
    ];
    if let Some(Residual { max_db, total_db, on_grid_max_db, signal_to_noise_kept: kept }) = found.residual {
        if let Some(level) = on_grid_max_db {
            lines.push(format!("  largest spur of impulses on the output's grid: {level:.2} dB"));
        }
        let levels = format!("largest {max_db:.2} dB, total {total_db:.2} dB");
        lines.push(format!("  residual, less the ideal band-limited impulse: {levels}"));
        if kept < 1.0 {
            lines.push(format!("  the spectral taper keeps {kept:.3} of the signal-to-noise ratio"));
        }
    }
    lines
}

fn tone_findings(found: &Spectral) -> Vec<String> {
    let across = if found.band_curve.is_empty() { "a channel" } else { "the band" };
    let frequencies =
        if found.tones == 1 { "frequency".into() } else { format!("frequencies across {across}") };
    let [of_max, of_total] = found.places();
    let mut lines = vec![
        format!("Tones at {} {frequencies}", found.tones),
        format!("  largest spur: {:.2} dB, at {of_max}", found.worst_max_db),
        format!("  total spurious power: {:.2} dB, at {of_total}", found.worst_total_db),
    ];
    lines.extend(
        found.leakage_max_db.map(|level| format!("  largest spur in another output channel: {level:.2} dB")),
    );
    lines.extend((found.tones > 1).then(|| format!("  gain flat to {:.4} dB", found.gain_flatness_db)));
    lines.extend(found.band_edge_max_db.map(|level| {
        format!("  largest spur within 0.05 channel of the band's edge, not judged: {level:.2} dB")
    }));
    lines.extend(found.roll_off_max_db.map(|level| {
        format!(
            "  largest spur where the spectral taper keeps under half the power, not judged: {level:.2} dB"
        )
    }));
    lines
}

/// A row for each benchmark. `processor` adds how close each CPU engine comes to its roof.
pub fn rates(rows: &[&Throughput], processor: Option<&Device>) -> Table {
    let row = |row: &&Throughput| {
        let Throughput { benchmark, real_time, .. } = row;
        let size = |size: usize| Cell::count(row.band.is_none().then_some(size));
        let roof = processor.filter(|_| benchmark.device_gbps.is_none());
        let roof = roof.map(|device| device.most_gbps(benchmark.cost()).0);
        let share = roof.zip(benchmark.nominal_gbps).map(|(roof, rate)| 100.0 * rate / roof);
        [
            ("band", Cell::text(row.band.as_deref().unwrap_or_default())),
            ("channels", size(benchmark.channels)),
            ("outputs", size(benchmark.output_channels)),
            ("FFT length", benchmark.dual_taps.map_or(size(benchmark.fft_length), |_| Cell::Empty)),
            ("dual taps", Cell::number(benchmark.dual_taps, 0)),
            ("engine", Cell::text(&benchmark.engine)),
            ("threads", Cell::count(benchmark.threads)),
            ("nominal Gb/s", Cell::number(benchmark.nominal_gbps, 1)),
            ("new Msamples a second", Cell::number(benchmark.msamples_per_second, 0)),
            ("spread %", Cell::number(benchmark.spread.map(|spread| 100.0 * spread), 0)),
            ("on-device Gb/s", Cell::number(benchmark.device_gbps, 0)),
            ("% of roof", Cell::number(share, 0)),
            ("published CUDA", Cell::number(row.published.map(|shape| shape.cuda_gbps), 0)),
            ("published C++", Cell::number(row.published.map(|shape| shape.cpp_gbps), 1)),
            ("real-time Gb/s", Cell::number(real_time.map(|rate| rate.real_time_gbps), 1)),
            ("real-time factor", Cell::number(real_time.map(|rate| rate.real_time_factor), 2)),
            ("on-device factor", Cell::number(real_time.and_then(|rate| rate.device_real_time_factor), 1)),
            ("cores or GPUs", Cell::number(real_time.map(|rate| rate.units_needed as f64), 0)),
            ("slowest over deadline", Cell::number(real_time.map(|rate| rate.slowest_over_deadline), 2)),
            ("joules a band second", Cell::number(real_time.and_then(|rate| rate.joules_per_band_second), 0)),
            ("new over old", Cell::number(row.change.map(|change| change.ratio), 2)),
            ("change", Cell::text(row.change.map_or("", |change| change.verdict))),
            ("output", Cell::text(if benchmark.correct { "right" } else { "WRONG" })),
        ]
    };
    rows.iter().map(row).collect()
}

/// A row for each pass, stage or kernel of each benchmark.
pub fn steps(rows: &[&Throughput]) -> Table {
    let steps = rows.iter().flat_map(|row| {
        let total: f64 = row.benchmark.steps.iter().map(|step| step.seconds).sum();
        row.benchmark.steps.iter().map(move |step| {
            [
                ("shape", Cell::text(row.shape())),
                ("engine", Cell::text(&row.benchmark.engine)),
                ("step", Cell::text(&step.name)),
                ("ms a block", Cell::number(1e3 * step.seconds / row.benchmark.batch_blocks as f64, 3)),
                ("% of time", Cell::number(100.0 * step.seconds / total, 0)),
                ("registers", Cell::count(step.resources.map(|kernel| kernel.registers))),
                ("spilt bytes", Cell::count(step.resources.map(|kernel| kernel.local_bytes))),
                ("shared bytes", Cell::count(step.resources.map(|kernel| kernel.shared_bytes))),
                ("occupancy %", Cell::number(step.resources.map(|kernel| 100.0 * kernel.occupancy), 0)),
            ]
        })
    });
    steps.collect()
}

/// A row for each device and band.
pub fn bounds(bounds: &[RateBound]) -> Table {
    let row = |bound: &RateBound| {
        [
            ("device", Cell::text(&bound.device)),
            ("band", Cell::text(bound.band)),
            ("passes", Cell::count(bound.passes)),
            ("limited by", Cell::text(bound.limited_by)),
            ("upper bound on real-time factor", Cell::number(bound.most_real_time_factor, 2)),
            ("lower bound on watts", Cell::number(bound.least_watts, 1)),
        ]
    };
    bounds.iter().map(row).collect()
}

/// A row for each variant of an engine that was tried.
pub fn variants(trials: &[VariantTrial]) -> Table {
    let row = |trial: &VariantTrial| {
        [
            ("variant", Cell::text(if trial.variant.is_empty() { "the default" } else { &trial.variant })),
            ("Gb/s on the device", Cell::number(trial.device_gbps, 0)),
            ("output", Cell::text(if trial.correct { "right" } else { "WRONG" })),
            ("remembered", Cell::text(if trial.is_chosen { "yes" } else { "no" })),
        ]
    };
    trials.iter().map(row).collect()
}

/// A row for each candidate of a search.
pub fn candidates(candidates: &[Candidate]) -> Table {
    let row = |candidate: &Candidate| {
        let (fft, dual_margin) = match candidate.sizes {
            Sizes::Fft { fft_length, overlap, taper_edge } => (Some([fft_length, overlap, taper_edge]), None),
            Sizes::Dual { dual_margin } => (None, Some(dual_margin)),
        };
        [
            ("FFT length", Cell::count(fft.map(|[length, ..]| length))),
            ("overlap", Cell::count(fft.map(|[_, overlap, _]| overlap))),
            ("taper edge", Cell::count(fft.map(|[.., edge]| edge))),
            ("dual margin", Cell::count(dual_margin)),
            ("Msamples a second", Cell::number(candidate.msamples_per_second, 0)),
            ("margin dB", Cell::number(candidate.margin_db, 2)),
            ("sweep", Cell::text(if candidate.is_confirmed { "full" } else { "short" })),
        ]
    };
    candidates.iter().map(row).collect()
}
