//! Sweeps a tone across one channel.
//!
//! The chain repeats every P samples, so a tone's output, once it is mixed down by the tone, repeats too. One FFT
//! of one period then holds every spur in a bin of its own, whatever the tone's frequency.

use std::{collections::BTreeSet, f64::consts::TAU};

use ipfb_engine::EngineError;
use ipfb_signal::{Complex32, Complex64, decibels, narrow, worst};
use rustfft::{Fft, FftPlanner};
use serde::Serialize;

use crate::{Curve, Limits, Measure, OutputChannel, Verdict, chain::Chains, peaks};

/// Tones lie on a grid of this many to a bin.
const STEPS_PER_BIN: i64 = 16;

/// How closely tones are spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tones {
    /// Across the channel, through both slivers at 1/16 of a bin, and around the worst.
    Thorough,
    /// A few in each sliver: enough to rule settings out, but not to pass them.
    Few,
}

/// What a sweep of tones found. Powers are relative to the tone's own bin.
#[derive(Clone, Debug, Serialize)]
pub struct Spectral {
    /// The tones that were tried.
    pub tones: usize,
    /// The largest spur.
    pub worst_max_db: f64,
    /// Its tone's distance above a channel's centre, in channels.
    pub worst_max_offset: f64,
    /// The largest sum of spurs.
    pub worst_total_db: f64,
    /// Its tone's distance above a channel's centre, in channels.
    pub worst_total_offset: f64,
    /// The highest gain over the lowest.
    pub gain_flatness_db: f64,
    /// For a partial band, the largest spur of tones within 0.05 channel of its edge, which no verdict counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band_edge_max_db: Option<f64>,
    /// The largest spur against the tone's distance from a channel's centre.
    #[serde(skip)]
    pub max_curve: Curve,
    /// The total against the same.
    #[serde(skip)]
    pub total_curve: Curve,
    /// The worst tone's spectrum, against the distance from it in channels.
    #[serde(skip)]
    pub worst_spectrum: Curve,
}

/// One tone's result.
#[derive(Clone, Copy, Debug)]
pub struct Tone {
    pub offset: f64,
    pub gain: f64,
    max: f64,
    total: f64,
}

/// Multiplies samples from time `first` on by a tone, as a product of two short tables, which needs few sines.
fn mix(samples: &mut [Complex32], frequency: f64, first: i64) {
    const RUN: usize = 512;
    let at = |time: i64| narrow(Complex64::cis(TAU * (frequency * time as f64).fract()));
    let within: Vec<Complex32> = (0..RUN.min(samples.len()) as i64).map(at).collect();
    for (start, run) in (first..).step_by(RUN).zip(samples.chunks_mut(RUN)) {
        let start = at(start);
        run.iter_mut().zip(&within).for_each(|(sample, step)| *sample *= start * step);
    }
}

impl Tone {
    /// Turns whole periods of a tone's output into their spectrum, with the tone in bin 0, and measures it.
    pub fn measure(
        samples: &mut [Complex32],
        output_frequency: f64,
        offset: f64,
        fft: &dyn Fft<f32>,
    ) -> Self {
        mix(samples, -output_frequency, 0);
        fft.process(samples);
        let power = |bin: &Complex32| f64::from(bin.norm_sqr());
        let (max, total) = samples[1..]
            .iter()
            .map(power)
            .fold((0.0, 0.0), |(max, sum), power| (worst(max, power), sum + power));
        let tone = power(&samples[0]);
        Self { offset, gain: tone.sqrt() / samples.len() as f64, max: max / tone, total: total / tone }
    }
}

/// A spectrum from [`Tone::measure`] in dB, on an axis that gives the nearest bins room.
pub fn spectrum_curve(bins: &[Complex32], channel: &OutputChannel) -> Curve {
    let per_channel = bins.len() as f64 / channel.channels as f64;
    let signed = |bin: usize| if 2 * bin < bins.len() { bin as f64 } else { bin as f64 - bins.len() as f64 };
    let points =
        bins.iter().enumerate().map(|(bin, value)| [signed(bin).asinh(), f64::from(value.norm_sqr())]);
    let (reach, tone) = ((bins.len() as f64 / 2.0).asinh(), f64::from(bins[0].norm_sqr()));
    peaks(points, [-reach, reach], 1600)
        .into_iter()
        .map(|[x, power]| [x.sinh() / per_channel, decibels(power / tone)])
        .collect()
}

fn worst_by(tones: &[Tone], power: fn(&Tone) -> f64) -> Tone {
    // The absolute value puts a NaN of either sign last.
    *tones.iter().max_by(|a, b| power(a).abs().total_cmp(&power(b).abs())).expect("there are tones")
}

impl Spectral {
    pub(crate) fn of(mut tones: Vec<Tone>, worst_spectrum: Curve) -> Self {
        tones.sort_by(|a, b| a.offset.total_cmp(&b.offset));
        let (max, total) = (worst_by(&tones, |tone| tone.max), worst_by(&tones, |tone| tone.total));
        let flatness =
            worst_by(&tones, |tone| tone.gain).gain / worst_by(&tones, |tone| 1.0 / tone.gain).gain;
        Self {
            tones: tones.len(),
            worst_max_db: decibels(max.max),
            worst_max_offset: max.offset,
            worst_total_db: decibels(total.total),
            worst_total_offset: total.offset,
            gain_flatness_db: decibels(flatness * flatness),
            band_edge_max_db: None,
            max_curve: tones.iter().map(|tone| [tone.offset, decibels(tone.max)]).collect(),
            total_curve: tones.iter().map(|tone| [tone.offset, decibels(tone.total)]).collect(),
            worst_spectrum,
        }
    }

    pub(crate) fn verdicts(&self, limits: &Limits) -> Vec<Verdict> {
        let verdict = |requirement: &crate::Requirement| {
            let (measured, offset) = match requirement.measure {
                Measure::ToneTotal => (self.worst_total_db, self.worst_total_offset),
                _ => (self.worst_max_db, self.worst_max_offset),
            };
            requirement.verdict(measured, None, format!("the tone at {offset:.4} of a channel"))
        };
        limits.on_tones().map(verdict).collect()
    }
}

pub fn sweep(chains: &mut Chains<'_>, tones: Tones) -> Result<Spectral, EngineError> {
    let (channel, bank) = (chains.channel.clone(), &chains.setup.cascade.bank);
    let (steps, (centre, lower_edge)) = (channel.kept_bins as i64 * STEPS_PER_BIN, channel.landmarks());
    let fft = FftPlanner::new().plan_fft_forward(channel.output_period());
    // Blocks are passed over until every spectrum's window lies within the input.
    let hop = chains.setup.plan.geometry.hop();
    let blocks = 1 + bank.lead().div_ceil(bank.step()).saturating_sub(bank.wrapped_spectra()).div_ceil(hop);
    let mut send = |base: f64, places: &[i64], wants_curve: bool| {
        chains.map(places, |chain, &place| {
            let offset = place as f64 / steps as f64;
            let frequency = (base + offset) / channel.bank_channels as f64;
            let output = chain.run(blocks, |first, piece| {
                piece.fill(Complex32::ONE);
                mix(piece, frequency, first);
            })?;
            let period = &mut output[(blocks - 1) * fft.len()..];
            let tone = Tone::measure(period, channel.output_frequency(frequency), offset, &*fft);
            Ok((tone, if wants_curve { spectrum_curve(period, &channel) } else { Curve::new() }))
        })
    };

    // A tone this far from a centre has its alias land on the edge of the kept band.
    let alias = ((bank.oversampling.ratio() - 0.5) * steps as f64).round() as i64;
    let around = |place: i64, reach: i64, step: i64| {
        (-reach / step..=reach / step).map(move |count| place + count * step)
    };
    let (coarse, fine) =
        if tones == Tones::Thorough { ((steps / 48).max(1), 1) } else { (steps, STEPS_PER_BIN / 4) };
    let boundary_reach =
        (steps / 100).clamp(STEPS_PER_BIN, if fine == 1 { 5 * STEPS_PER_BIN } else { 2 * STEPS_PER_BIN });
    let slivers = [alias, -alias].into_iter().flat_map(|place| around(place, STEPS_PER_BIN / fine, fine));
    let mut places: Vec<i64> = (0..steps)
        .step_by(coarse as usize)
        .chain(slivers)
        .chain(around(steps / 2, boundary_reach, fine))
        .collect();
    let (mut tried, mut found) = (BTreeSet::new(), Vec::new());
    let worst_place =
        |found: &[Tone]| (worst_by(found, |tone| tone.max).offset * steps as f64).round() as i64;
    for step in [coarse / 4, coarse / 16, 1, 0] {
        let jobs: Vec<i64> =
            places.iter().map(|place| place.rem_euclid(steps)).filter(|&place| tried.insert(place)).collect();
        found.extend(send(centre, &jobs, false)?.into_iter().map(|(tone, _)| tone));
        places = if tones == Tones::Thorough {
            around(worst_place(&found), 4 * step, step.max(1)).collect()
        } else {
            Vec::new()
        };
    }
    let curve = send(centre, &[worst_place(&found)], true)?.remove(0).1;
    let mut spectral = Spectral::of(found, curve);
    if channel.channels < channel.bank_channels && !channel.is_tapered && tones == Tones::Thorough {
        let places: Vec<i64> = (1..=16).map(|count| count * count * steps / (256 * 20) + 1).collect();
        let at_edge = send(lower_edge, &places, false)?.into_iter().map(|(tone, _)| tone.max);
        spectral.band_edge_max_db = Some(decibels(at_edge.fold(0.0, worst)));
    }
    Ok(spectral)
}
