//! Figures of a recording's power, and of its seams.

use std::f64::consts::TAU;

use ipfb_formats::Shape;
use ipfb_pipeline::{Levels, Seam, Seams};
use ipfb_plan::Inversion;
use ipfb_purity::peaks;
use ipfb_signal::{Complex64, decibels};

use crate::{Axis, Figure, Scale, Series, Style, values};

/// A blank channel or a gap is drawn this far below the highest level.
const DEPTH_DB: f64 = 60.0;

/// The band pass, and the level against time.
pub fn of(levels: &Levels, shape: Shape, sample_time_us: Option<f64>) -> [Figure; 2] {
    let Shape { channels, polarisations, .. } = shape;
    // A line for each polarisation of `powers`, whose points lie `step` apart from `start`.
    let figure = |name, title: &str, label, powers: &[f64], [start, step]: [f64; 2]| {
        let floor = decibels(powers.iter().copied().fold(0.0, f64::max)) - DEPTH_DB;
        let x = Axis::linear(label, [start, start + step * (powers.len() / polarisations).max(1) as f64]);
        let line = |polarisation: usize| {
            let own = powers.iter().skip(polarisation).step_by(polarisations);
            let levels = own.map(|&power| decibels(power).max(floor));
            let points = (0u32..).zip(levels).map(|(index, level)| [start + step * f64::from(index), level]);
            Series::new(format!("Polarisation {polarisation}"), Style::Line, peaks(points, x.ends, 2048))
        };
        let series: Vec<Series> = (0..polarisations).map(line).collect();
        let y = Axis::fitting("Mean power (dB)", Scale::Linear, values(&series, 1));
        Figure { name, title: title.into(), x, y, series }
    };
    let bins = (levels.band_pass.len() / polarisations) as f64;
    let (frequency, grid) = match channels {
        2.. => ("Channel", [0.0, 1.0]),
        _ => ("Frequency (cycles per sample)", [-0.5, 1.0 / bins]),
    };
    let (time, unit) = sample_time_us.map_or(("Time (samples)", 1.0), |us| ("Time (ms)", us / 1e3));
    [
        figure("band-pass", "Band pass", frequency, &levels.band_pass, grid),
        figure("level", "Level against time", time, &levels.in_time, [0.0, unit * levels.point_times as f64]),
    ]
}

/// The phase of each usable seam in a recording of this many `channels`, less the one that `inversion` expects within a bank.
pub fn seams(seams: &Seams, inversion: &Inversion, channels: usize) -> Figure {
    let expected =
        Complex64::cis(TAU * Seams::expected_origin(inversion) / inversion.last_bank_channels() as f64);
    let points = |label: &str, seams: &[Seam]| {
        let point = |seam: &Seam| [seam.channel as f64 + 0.5, (seam.coherence / expected).arg().to_degrees()];
        Series::new(label, Style::Points, seams.iter().filter(|seam| seam.is_usable).map(point))
    };
    let x = Axis::linear("Channel", [0.0, channels as f64]);
    let mut series = vec![points("Between channels", &seams.within_banks)];
    if !seams.between_stations.is_empty() {
        series.push(points("Between station channels", &seams.between_stations));
    }
    series.push(Series::new("Expected", Style::Limit, x.ends.map(|channel| [channel, 0.0])));
    let y = Axis::linear("Phase step, less the expected (degrees)", [-190.0, 190.0]);
    Figure { name: "seams", title: "Phase at the seams".into(), x, y, series }
}
