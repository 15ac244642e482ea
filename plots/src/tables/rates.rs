//! Tables of benchmarks and of searches for speed.

use ipfb_bench::{Candidate, Device, RateBound, Sizes, Throughput, VariantTrial};

use crate::{Cell, Table};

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
