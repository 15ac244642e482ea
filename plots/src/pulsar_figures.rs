//! Figures of a folded pulsar.

use ipfb_cases::Profiles;

use crate::{Axis, Figure, Scale, Series, Style, values};

fn phase_axis() -> Axis {
    Axis::linear("Pulse phase (turns)", [0.0, 1.0])
}

fn line(label: &str, profile: impl ExactSizeIterator<Item = f64>) -> Series {
    let bins = profile.len() as f64;
    let points = profile.enumerate().map(|(bin, value)| [(bin as f64 + 0.5) / bins, value]);
    Series::new(label, Style::Line, points)
}

fn lines(name: &'static str, title: &str, series: Vec<Series>) -> Figure {
    let y = Axis::fitting("Stokes I (background of 2)", Scale::Linear, values(&series, 1));
    Figure { name, title: title.into(), x: phase_axis(), y, series }
}

fn sub_bands(name: &'static str, title: &str, powers: &[f64]) -> Figure {
    let (least, most) =
        powers.iter().fold((f64::MAX, 0.0), |(least, most), &power| (power.min(least), power.max(most)));
    let cells = powers.iter().map(|power| [0.0, ((power - least) / (most - least)).sqrt()]);
    let series = vec![Series::new("Darker is stronger", Style::Image(Profiles::PHASES), cells)];
    let y = Axis::linear("Frequency (cycles per sample)", [-0.5, 0.5]);
    Figure { name, title: title.into(), x: phase_axis(), y, series }
}

/// The profiles, their difference, and frequency against phase before and after the chain.
pub fn of(profiles: &Profiles) -> [Figure; 4] {
    let (clean, after) = (profiles.clean.iter().copied(), profiles.after.iter().copied());
    let difference = after.clone().zip(clean.clone()).map(|(after, clean)| after - clean);
    let difference = line("After the chain, less clean", difference);
    [
        lines("profiles", "The folded pulse", vec![line("Clean", clean), line("After the chain", after)]),
        lines("profile-difference", "What the chain changed", vec![difference]),
        sub_bands("dispersed", "Frequency against phase, without dedispersion", &profiles.sub_bands[0]),
        sub_bands("dedispersed", "Frequency against phase, after the chain", &profiles.sub_bands[1]),
    ]
}
