//! Figures of filters, impulses and tones.

use ipfb_filters::Filter;
use ipfb_purity::{Limits, Measure, Purity, Spectral, Temporal, peaks};
use ipfb_signal::{Oversampling, decibels};

use crate::{
    Figure,
    axis::{Axis, Scale},
    figure::{Series, Style, values},
};

const RELATIVE_POWER: &str = "Power relative to the peak (dB)";

/// Below this lies only rounding error.
const FLOOR_DB: f64 = -160.0;

/// A level line for each requirement on `measures`.
fn flat_limits(limits: &Limits, measures: [Measure; 2], ends: [f64; 2]) -> impl Iterator<Item = Series> {
    limits
        .on(measures)
        .map(move |limit| Series::new(&limit.id, Style::Limit, ends.map(|x| [x, limit.limit_db])))
}

fn power_axis(series: &[Series]) -> Axis {
    Axis::fitting(RELATIVE_POWER, Scale::Linear, values(series, 1).map(|level| level.max(FLOOR_DB)))
}

/// The figures of one engine's sweeps.
pub fn of_sweeps(purity: &Purity, limits: &Limits) -> Vec<Figure> {
    let impulses =
        purity.temporal.iter().flat_map(|temporal| [response(temporal, limits), positions(temporal, limits)]);
    let tones = purity
        .spectral
        .iter()
        .flat_map(|spectral| [spectrum(spectral, limits), frequencies(spectral, limits)]);
    impulses.chain(tones).collect()
}

fn response(temporal: &Temporal, limits: &Limits) -> Figure {
    let mut series =
        vec![Series::new("Largest sample at each distance", Style::Stems, temporal.worst_response.clone())];
    let x = Axis::fitting("Distance from the impulse, before or after (µs)", Scale::Log, values(&series, 0));
    for limit in limits.on([Measure::ImpulseMax; 2]) {
        let start = limit.exclusion_us.max(x.ends[0]);
        let slope = (0..=40)
            .map(|step| start * (limit.flat_from_us().max(start) / start).powf(f64::from(step) / 40.0));
        series.push(Series::new(
            &limit.id,
            Style::Limit,
            slope.chain([limit.until_us.unwrap_or(x.ends[1])]).map(|x| [x, limit.limit_at(x)]),
        ));
    }
    let floor = (temporal.worst_max_db.min(-80.0) - 40.0).max(FLOOR_DB);
    Figure {
        name: "impulse-response",
        title: "The impulse with the least margin".into(),
        x,
        y: Axis::linear(RELATIVE_POWER, [floor, 5.0]),
        series,
    }
}

fn position_axis(temporal: &Temporal) -> Axis {
    Axis::linear("Impulse position within the period (input samples)", [0.0, temporal.period as f64])
}

fn style_for(temporal: &Temporal) -> Style {
    if temporal.sampled { Style::Points } else { Style::Line }
}

fn positions(temporal: &Temporal, limits: &Limits) -> Figure {
    let (x, style) = (position_axis(temporal), style_for(temporal));
    let mut series = vec![
        Series::new("Largest spur", style, temporal.max_curve.clone()),
        Series::new("Total spurious power", style, temporal.total_curve.clone()),
    ];
    series.extend(flat_limits(limits, [Measure::ImpulseMax, Measure::ImpulseTotal], x.ends));
    let title = format!("Spurious power at {} of {} impulse positions", temporal.positions, temporal.period);
    Figure { name: "impulse-positions", title, x, y: power_axis(&series), series }
}

fn spectrum(spectral: &Spectral, limits: &Limits) -> Figure {
    let mut series =
        vec![Series::new("Largest bin at each distance", Style::Stems, spectral.worst_spectrum.clone())];
    let reach = values(&series, 0).fold(1.0, |reach, x| x.abs().max(reach));
    let x = Axis {
        label: "Distance from the tone (channels)".into(),
        scale: Scale::Symmetric(0.01),
        ends: [-reach, reach],
    };
    series.extend(flat_limits(limits, [Measure::ToneMax; 2], x.ends));
    let title = format!("The worst tone, at {:.4} of a channel", spectral.worst_max_offset);
    Figure {
        name: "tone-spectrum",
        title,
        x,
        y: Axis::linear(RELATIVE_POWER, [FLOOR_DB + 20.0, 5.0]),
        series,
    }
}

fn frequencies(spectral: &Spectral, limits: &Limits) -> Figure {
    let x = Axis::linear("Tone's distance above a channel's centre (channels)", [0.0, 1.0]);
    let style = if spectral.tones > 1 { Style::Line } else { Style::Points };
    let mut series = vec![
        Series::new("Largest spur", style, spectral.max_curve.clone()),
        Series::new("Total spurious power", style, spectral.total_curve.clone()),
    ];
    series.extend(flat_limits(limits, [Measure::ToneMax, Measure::ToneTotal], x.ends));
    Figure {
        name: "tone-frequencies",
        title: "Spurious power of tones across one channel".into(),
        x,
        y: power_axis(&series),
        series,
    }
}

/// The prototype filter's response.
pub fn filter(filter: &Filter, channels: usize, oversampling: Oversampling) -> Figure {
    let gains = filter.spectrum();
    let nyquist = channels as f64 / 2.0;
    let x = Axis { label: "Frequency (channels)".into(), scale: Scale::Symmetric(0.3), ends: [0.0, nyquist] };
    let per_bin = nyquist / (gains.len() - 1) as f64;
    let points = gains.iter().enumerate().map(|(bin, &gain)| [(bin as f64 * per_bin).asinh(), gain]);
    let curve = peaks(points, [0.0, nyquist.asinh()], 1600)
        .into_iter()
        .map(|[x, gain]| [x.sinh(), decibels(gain * gain)]);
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
    let [(first_name, first), others @ ..] = engines else { return Vec::new() };
    if others.is_empty() {
        return Vec::new();
    }
    let series: Vec<Series> = engines
        .iter()
        .map(|(name, found)| Series::new(*name, style_for(found), found.max_curve.clone()))
        .collect();
    let difference = |(name, found): &(&str, &Temporal)| {
        let at = |x: f64| first.max_curve.iter().find(|point| point[0] == x).map(|point| point[1]);
        Series::new(
            format!("{name} less {first_name}"),
            style_for(found),
            found.max_curve.iter().filter_map(|&[x, y]| Some([x, y - at(x)?])),
        )
    };
    let differences: Vec<Series> = others.iter().map(difference).collect();
    let y = Axis::fitting("Difference (dB)", Scale::Linear, values(&differences, 1).chain([-0.01, 0.01]));
    vec![
        Figure {
            name: "engines",
            title: "The largest spur on each engine".into(),
            x: position_axis(first),
            y: power_axis(&series),
            series,
        },
        Figure {
            name: "engine-differences",
            title: "How the engines differ".into(),
            x: position_axis(first),
            y,
            series: differences,
        },
    ]
}
