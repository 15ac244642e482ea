//! Figures of filters, impulses and tones.

use ipfb_filters::Filter;
use ipfb_purity::{Curve, Limits, Measure, Purity, Spectral, Temporal, peaks};
use ipfb_signal::{Oversampling, decibels, significant};

use crate::{Axis, Figure, Scale, Series, Style, values};

const RELATIVE_POWER: &str = "Power relative to the peak (dB)";

/// Below this lies only rounding error.
const FLOOR_DB: f64 = -160.0;

/// A level line for each requirement on `measures`.
fn flat_limits(limits: &Limits, measures: &[Measure], x: &Axis) -> impl Iterator<Item = Series> {
    limits.on(measures).map(|limit| Series::new(&limit.id, Style::Limit, x.ends.map(|x| [x, limit.limit_db])))
}

/// A curve for the largest spur and one for the total, with the limits on those `measures`.
fn spurs(
    style: Style,
    curves: [&Curve; 2],
    measures: [Measure; 2],
    limits: &Limits,
    x: &Axis,
) -> Vec<Series> {
    let labelled = ["Largest spur", "Total spurious power"].into_iter().zip(curves).zip(measures);
    let mut series = Vec::from_iter(labelled.map(|((label, curve), measure)| {
        Series::new(label, style, curve.clone()).judged(limits.on(&[measure]).next().is_some())
    }));
    series.sort_by_key(|series| series.is_judged);
    series.extend(flat_limits(limits, &measures, x));
    series
}

/// Stems, of which those at a distance that is not judged are set apart under `other_label`.
fn stems(curve: &Curve, [label, other_label]: [&str; 2], is_judged: impl Fn(f64) -> bool) -> Vec<Series> {
    let (judged, others): (Curve, Curve) = curve.iter().partition(|point| is_judged(point[0]));
    let both = [
        Series::new(other_label, Style::Stems, others).judged(false),
        Series::new(label, Style::Stems, judged),
    ];
    both.into_iter().filter(|series| !series.points.is_empty()).collect()
}

fn power_axis(series: &[Series]) -> Axis {
    Axis::fitting(RELATIVE_POWER, Scale::Linear, values(series, 1).map(|level| level.max(FLOOR_DB)))
}

/// The figures of one engine's sweeps.
pub fn of_sweeps(purity: &Purity, limits: &Limits) -> Vec<Figure> {
    let impulses = purity.temporal.iter().flat_map(|found| [response, positions].map(|of| of(found, limits)));
    let tones = purity.spectral.iter().flat_map(|found| [spectrum, frequencies].map(|of| of(found, limits)));
    let uneven = purity.spectral.iter().filter(|found| !found.band_curve.is_empty());
    impulses.chain(tones).chain(uneven.map(|found| band(found, limits))).collect()
}

fn response(temporal: &Temporal, limits: &Limits) -> Figure {
    let is_judged = |us: f64| {
        limits
            .on_impulses()
            .any(|limit| (limit.exclusion_us..=limit.until_us.unwrap_or(f64::MAX)).contains(&us))
    };
    let mut series =
        stems(&temporal.worst_response, ["Largest sample at each distance", "Other samples"], is_judged);
    let x = Axis::fitting("Distance from the impulse, before or after (µs)", Scale::Log, values(&series, 0));
    for limit in limits.on(&[Measure::ImpulseMax]) {
        let start = limit.exclusion_us.max(x.ends[0]);
        let span = limit.flat_from_us().max(start) / start;
        let slope = (0..=40).map(|step| start * span.powf(f64::from(step) / 40.0));
        let distances = slope.chain([limit.until_us.unwrap_or(x.ends[1])]);
        series.push(Series::new(&limit.id, Style::Limit, distances.map(|x| [x, limit.limit_at(x)])));
    }
    let floor = (temporal.worst_max_db.min(-80.0) - 40.0).max(FLOOR_DB);
    let y = Axis::linear(RELATIVE_POWER, [floor, 5.0]);
    Figure { name: "impulse-response", title: "The impulse with the least margin".into(), x, y, series }
}

fn position_axis(temporal: &Temporal) -> Axis {
    Axis::linear("Impulse position within the period (input samples)", [0.0, temporal.period as f64])
}

fn style_for(temporal: &Temporal) -> Style {
    if temporal.sampled { Style::Points } else { Style::Line }
}

fn positions(temporal: &Temporal, limits: &Limits) -> Figure {
    let x = position_axis(temporal);
    let curves = [&temporal.max_curve, &temporal.total_curve];
    let series = spurs(style_for(temporal), curves, [Measure::ImpulseMax, Measure::ImpulseTotal], limits, &x);
    let Temporal { positions, period, exclusion_us, .. } = *temporal;
    let beyond =
        if exclusion_us > 0.0 { format!(" beyond {} µs", significant(exclusion_us)) } else { String::new() };
    let title = format!("Spurious power{beyond} at {positions} of {period} positions");
    Figure { name: "impulse-positions", title, x, y: power_axis(&series), series }
}

fn spectrum(spectral: &Spectral, limits: &Limits) -> Figure {
    let has_limit = limits.on_tones().next().is_some();
    let peak = spectral.worst_spectrum.iter().max_by(|a, b| a[1].total_cmp(&b[1])).map(|point| point[0]);
    let labels = ["Largest bin at each distance", if has_limit { "The tone itself" } else { "Each bin" }];
    let mut series = stems(&spectral.worst_spectrum, labels, |distance| has_limit && Some(distance) != peak);
    let reach = values(&series, 0).fold(1.0, |reach, x| x.abs().max(reach));
    let label = "Distance from the tone (channels)".into();
    let x = Axis { label, scale: Scale::Symmetric(0.01), ends: [-reach, reach] };
    series.extend(flat_limits(limits, &[Measure::ToneMax], &x));
    let y = Axis::linear(RELATIVE_POWER, [FLOOR_DB + 20.0, 5.0]);
    let title = format!("The worst tone, at {:.4} of a channel", spectral.worst_max_offset);
    Figure { name: "tone-spectrum", title, x, y, series }
}

fn frequencies(spectral: &Spectral, limits: &Limits) -> Figure {
    let x = Axis::linear("Tone's distance above a channel's centre (channels)", [0.0, 1.0]);
    let style =
        if spectral.tones > 1 && spectral.band_curve.is_empty() { Style::Line } else { Style::Points };
    let curves = [&spectral.max_curve, &spectral.total_curve];
    let series = spurs(style, curves, [Measure::ToneMax, Measure::ToneTotal], limits, &x);
    let title = "Spurious power of tones across one channel".into();
    Figure { name: "tone-frequencies", title, x, y: power_axis(&series), series }
}

fn band(spectral: &Spectral, limits: &Limits) -> Figure {
    let at_edges = Series::new("At an edge", Style::Points, spectral.unjudged_curve.clone()).judged(false);
    let within = Series::new("Largest spur", Style::Points, spectral.band_curve.clone());
    let both = [at_edges, within.judged(limits.on(&[Measure::ToneMax]).next().is_some())];
    let mut series = Vec::from_iter(both.into_iter().filter(|series| !series.points.is_empty()));
    let x = Axis::fitting("Tone's frequency (cycles per input sample)", Scale::Linear, values(&series, 0));
    series.extend(flat_limits(limits, &[Measure::ToneMax], &x));
    let title = "The largest spur of tones across the band".into();
    Figure { name: "tone-band", title, x, y: power_axis(&series), series }
}

/// The prototype filter's whole response, and its pass band.
pub fn of_filter(prototype: &Filter, channels: usize, oversampling: Oversampling) -> [Figure; 2] {
    [filter(prototype, channels, oversampling), pass_band(prototype, channels)]
}

fn pass_band(filter: &Filter, channels: usize) -> Figure {
    const STEPS: usize = 512;
    let gains = filter.relative_magnitudes(STEPS * channels, STEPS / 2 + 1);
    let curve =
        gains.iter().enumerate().map(|(step, gain)| [step as f64 / STEPS as f64, decibels(gain * gain)]);
    let series = vec![Series::new("Before any deripple", Style::Line, curve)];
    let x = Axis::linear("Frequency (channels)", [0.0, 0.5]);
    let y = Axis::fitting("Gain (dB)", Scale::Linear, values(&series, 1));
    Figure { name: "pass-band", title: "The filter's pass band".into(), x, y, series }
}

/// The prototype filter's response.
pub fn filter(filter: &Filter, channels: usize, oversampling: Oversampling) -> Figure {
    let gains = filter.spectrum();
    let nyquist = channels as f64 / 2.0;
    let x = Axis { label: "Frequency (channels)".into(), scale: Scale::Symmetric(0.3), ends: [0.0, nyquist] };
    let per_bin = nyquist / (gains.len() - 1) as f64;
    let points = gains.iter().enumerate().map(|(bin, &gain)| [(bin as f64 * per_bin).asinh(), gain]);
    let highest = peaks(points, [0.0, nyquist.asinh()], 1600);
    let curve = highest.into_iter().map(|[x, gain]| [x.sinh(), decibels(gain * gain)]);
    let y = Axis::linear("Gain (dB)", [-140.0, 5.0]);
    let aliased = oversampling.ratio() - 0.5;
    let series = vec![
        Series::new(format!("{} taps", filter.taps().len()), Style::Line, curve),
        Series::new("Edge of the kept band", Style::Line, y.ends.map(|y| [0.5, y])),
        Series::new("Aliases into it from here on", Style::Line, y.ends.map(|y| [aliased, y])),
    ];
    Figure { name: "filter", title: "The prototype filter".into(), x, y, series }
}

/// The same sweep on several engines, and how each differs from the first.
pub fn side_by_side(engines: &[(&str, &Temporal)]) -> Vec<Figure> {
    let [(first_name, first), _, ..] = engines else { return Vec::new() };
    let largest = |&(name, found): &(&str, _)| Series::new(name, style_for(found), found.max_curve.clone());
    let difference = |&(name, found): &(&str, &Temporal)| {
        let at = |x: f64| first.max_curve.iter().find(|point| point[0] == x).map(|point| point[1]);
        let points = found.max_curve.iter().filter_map(|&[x, y]| Some([x, y - at(x)?]));
        Series::new(format!("{name} less {first_name}"), style_for(found), points)
    };
    let figure = |name, title: &str, y, series| Figure {
        name,
        title: title.into(),
        x: position_axis(first),
        y,
        series,
    };
    let levels = Vec::from_iter(engines.iter().map(largest));
    let differences = Vec::from_iter(engines[1..].iter().map(difference));
    let y = Axis::fitting("Difference (dB)", Scale::Linear, values(&differences, 1).chain([-0.01, 0.01]));
    vec![
        figure("engines", "The largest spur on each engine", power_axis(&levels), levels),
        figure("engine-differences", "How the engines differ", y, differences),
    ]
}
