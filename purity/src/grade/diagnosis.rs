//! Says what a ruined output looks like.

use std::f64::consts::TAU;

use ipfb_signal::{Complex64, decibels};

use super::{FIDELITY, Series, reading::Reading};

/// Two things that correlate by more than this are taken for the same.
const ALIKE: f64 = 0.9;

/// A cause is named only if it is this many times as large as what it leaves unexplained.
const DOMINANCE: f64 = 4.0;

/// A familiar fault.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// One word for it.
    pub kind: &'static str,
    /// What was seen, as a sentence without its full stop.
    pub text: String,
}

fn sum(readings: &[Reading], term: impl Fn(&Reading) -> f64) -> f64 {
    readings.iter().map(term).sum()
}

/// A sum of each reading, as a share of the most that it could be.
fn share(readings: &[Reading], term: impl Fn(&Reading) -> f64) -> f64 {
    sum(readings, term) / sum(readings, |one| (one.powers[0] * one.powers[1]).sqrt())
}

/// Half the variance of the phase error within each reading, while that is small, and at most 1.
fn scatter(readings: &[Reading]) -> f64 {
    1.0 - sum(readings, |one| one.overlap.norm()) / sum(readings, |one| one.magnitudes)
}

/// The offset in cycles per output sample, if one explains the scatter within the readings.
fn offset_within(readings: &[Reading]) -> Option<f64> {
    let steps: Complex64 = readings.iter().map(|one| one.steps).sum();
    let left = 1.0 - steps.norm() / sum(readings, |one| one.step_magnitudes);
    (DOMINANCE * left < scatter(readings)).then(|| steps.arg() / TAU)
}

/// The offset near `rough` that turns the phase steadily from one reading to the next, if it is the main error.
fn offset_between(readings: &[Reading], rough: f64) -> Option<f64> {
    let mut turned = 0.0;
    let phases = Vec::from_iter(readings.array_windows().map(|[earlier, later]| {
        let expected = TAU * rough * (later.time - earlier.time);
        turned += expected + (later.overlap * earlier.overlap.conj() * Complex64::cis(-expected)).arg();
        (later.time - readings[0].time, turned)
    }));
    let slope = turned / phases.last()?.0;
    let misses = phases.iter().map(|(time, phase)| (phase - slope * time).abs());
    let unexplained = misses.fold((2.0 * scatter(readings)).max(0.0).sqrt(), f64::max);
    (turned.abs() > DOMINANCE * unexplained).then_some(slope / TAU)
}

/// The highest level over the lowest in dB, if that is more than an amplitude may err by.
fn level_range(readings: &[Reading]) -> Option<f64> {
    let levels = || readings.iter().map(Reading::level);
    let ratio = levels().reduce(f64::max)? / levels().reduce(f64::min)?;
    (ratio > 1.0 + FIDELITY[0].1 / 100.0).then(|| -decibels(ratio.powi(-2)))
}

impl Diagnosis {
    pub(super) fn misplaced([right, found]: [usize; 2]) -> Self {
        let text =
            format!("its channels look out of order: the tone for output channel {right} is in {found}");
        Self { kind: "misordered", text }
    }

    /// The fault of a series, whose input samples were `sample_time` µs apart.
    pub(super) fn of(series: &Series<'_>, has_combs: bool, sample_time: f64) -> Option<Self> {
        let Series { impulses, tones, channel, suffix, .. } = series;
        let [is_amplitude_wrong, is_phase_wrong, _] = series.faults();
        (is_amplitude_wrong || is_phase_wrong).then_some(())?;
        let looks = |kind, text: &str| Some(Self { kind, text: format!("it looks {text}{suffix}") });
        // Long stretches show frequency, and alike ones at even steps show a trend.
        let long = if tones.is_empty() { impulses } else { tones };
        let even = if impulses.is_empty() { tones } else { impulses };
        let is_long = has_combs || !tones.is_empty();
        if sum(long, |one| one.powers[0]) == 0.0 {
            return looks("silent", "silent");
        }
        let realness = |side: usize| {
            let squares: Complex64 = long.iter().map(|one| one.squares[side]).sum();
            squares.norm() / sum(long, |one| one.powers[side])
        };
        if realness(0) > 0.999 && realness(1) < ALIKE {
            return looks("real", "real, as if reduced to its magnitude or its real part");
        }
        let is_lost = share(long, |one| one.overlap.norm()) < ALIKE;
        if is_lost && share(long, |one| one.mirrored.norm()) > ALIKE {
            return looks("conjugated", "conjugated, as with the other sideband or I and Q swapped");
        }
        let rough = offset_within(long).filter(|_| is_long);
        let steady = || offset_between(even, rough.unwrap_or(0.0)).filter(|_| is_phase_wrong);
        if let Some(offset) = if is_lost { rough } else { steady() } {
            let hertz = 1e6 * offset / (sample_time * channel.stride());
            return match offset.abs() {
                _ if !is_long => looks(
                    "mistuned",
                    "shifted or mistuned, since its phase turns from each impulse to the next",
                ),
                0.499.. => looks("shifted", "shifted by half the band"),
                size if size * channel.channels as f64 > 0.25 => {
                    let channels = offset * channel.channels as f64;
                    looks("shifted", &format!("shifted by {channels:+.2} of the filterbank's channels"))
                }
                _ => looks("mistuned", &format!("mistuned by {hertz:+.3e} Hz")),
            };
        }
        if is_amplitude_wrong && !is_lost {
            if let Some(range) = level_range(even) {
                return looks("faded", &format!("faded, since its gain changes with time by {range:.2} dB"));
            }
            if let Some(range) = level_range(tones) {
                return looks(
                    "filtered",
                    &format!("filtered or faded, since its tones differ by {range:.2} dB"),
                );
            }
        }
        let is_scrambled = is_phase_wrong && share(long, |one| one.magnitudes) > 0.999;
        looks("scrambled", "scrambled, with the right magnitudes and the wrong phases")
            .filter(|_| is_scrambled)
    }
}
