//! Finds a train of impulses in an output.

use ipfb_signal::{Complex32, widen};

use super::reading::Reading;
use crate::OutputChannel;

/// Output samples on each side of a broad response that are fitted.
pub const REACH: usize = 16;

/// An impulse with less than this share of the strongest's power cannot be told from a spur.
const FAINTEST: f64 = 1e-5;

/// An impulse has at least this many times the mean power of what lies between it and the next.
const CONTRAST: f64 = 100.0;

fn powers(samples: &[Complex32]) -> impl Iterator<Item = f64> {
    samples.iter().map(|&sample| widen(sample).norm_sqr())
}

/// The sample at which the first strong group starts, and how many of `count`, `spacing` samples apart, came before it.
pub fn first_strong(samples: &[Complex32], count: usize, spacing: f64) -> Option<(usize, usize)> {
    let peak = powers(samples).fold(0.0, f64::max);
    let first = powers(samples).position(|power| power > peak / 4.0)?;
    // An output that fades in has weak groups first.
    let is_group = |back: &usize| {
        let place = first as f64 - *back as f64 * spacing;
        let at = |samples_later: f64| (place + samples_later).max(0.0) as usize;
        let own = powers(&samples[at(0.0)..at(3.0).min(first)]).fold(0.0, f64::max);
        let between = &samples[at(spacing / 4.0)..at(spacing * 3.0 / 4.0)];
        own > FAINTEST * peak && own * between.len() as f64 > CONTRAST * powers(between).sum::<f64>()
    };
    Some((first, (1..count).take_while(is_group).count()))
}

/// The input time of the first sample, if the impulse at input time `position` is strong from sample `first` on.
pub fn delay(samples: &[Complex32], channel: &OutputChannel, position: i64, first: usize) -> f64 {
    if channel.is_sharp() {
        return (position - first as i64) as f64;
    }
    let start = first.saturating_sub(REACH);
    let stride = channel.stride();
    let samples = &samples[start..samples.len().min(first + REACH)];
    // The power that the ideal response explains, if `start` lies this far from the impulse.
    let quality = |offset: f64| {
        let reading = Reading::new(0.0, samples, channel.impulse(position, offset));
        reading.overlap.norm_sqr() / reading.powers[1]
    };
    let mut offset = (start as f64 - first as f64) * stride;
    for step in [0.1, 0.01, 0.001].map(|fraction| fraction * stride) {
        let nearby = (-20..=20).map(|steps| offset + f64::from(steps) * step);
        offset = nearby.max_by(|&a, &b| quality(a).total_cmp(&quality(b))).unwrap_or(offset);
    }
    position as f64 + offset - start as f64 * stride
}
