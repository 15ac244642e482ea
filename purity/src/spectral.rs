//! Sweeps a tone across one channel.
//!
//! The chain repeats every P samples, so a tone's output, once it is mixed down by the tone, repeats too. One FFT
//! of one period then holds every spur in a bin of its own, whatever the tone's frequency.

use std::collections::BTreeSet;

use ipfb_signal::{Complex32, decibels, worst};
use rustfft::{Fft, FftPlanner};
use serde::{Deserialize, Serialize};

use crate::chain::{Chain, Chains, Result, mix};
use crate::{Curve, Limits, Measure, OutputChannel, Requirement, Verdict, peaks};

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spectral {
    /// The tones that were tried.
    pub tones: usize,
    /// The largest spur.
    pub worst_max_db: f64,
    /// Where the tone with the largest spur lies above a channel's centre, in channels.
    pub worst_max_offset: f64,
    /// The largest sum of spurs.
    pub worst_total_db: f64,
    /// Where the tone with the largest sum of spurs lies above a channel's centre, in channels.
    pub worst_total_offset: f64,
    /// The highest gain over the lowest.
    pub gain_flatness_db: f64,
    /// For a partial band, the largest spur of tones within 0.05 channel of its edge, which no verdict counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band_edge_max_db: Option<f64>,
    /// The largest spur against the tone's distance from a channel's centre.
    #[serde(skip)]
    pub max_curve: Curve,
    /// The sum of spurs against the tone's distance from a channel's centre.
    #[serde(skip)]
    pub total_curve: Curve,
    /// The worst tone's spectrum, against the distance from it in channels.
    #[serde(skip)]
    pub worst_spectrum: Curve,
}

/// One tone's result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tone {
    pub offset: f64,
    pub gain: f64,
    max: f64,
    total: f64,
}

impl Tone {
    /// Turns whole periods of output into their spectrum, with the tone at `frequency` in bin 0, and measures it.
    pub fn measure(samples: &mut [Complex32], frequency: f64, offset: f64, fft: &dyn Fft<f32>) -> Self {
        mix(samples, -frequency, 0);
        fft.process(samples);
        let power = |bin: &Complex32| f64::from(bin.norm_sqr());
        let spurs = samples[1..].iter().map(power);
        let (max, total) = spurs.fold((0.0, 0.0), |(max, sum), power| (worst(max, power), sum + power));
        let tone = power(&samples[0]);
        Self { offset, gain: tone.sqrt() / samples.len() as f64, max: max / tone, total: total / tone }
    }
}

/// A spectrum from [`Tone::measure`] in dB, on an axis that gives the nearest bins room.
pub fn spectrum_curve(bins: &[Complex32], channel: &OutputChannel) -> Curve {
    let per_channel = bins.len() as f64 / channel.channels as f64;
    let signed = |bin: usize| if 2 * bin < bins.len() { bin as f64 } else { bin as f64 - bins.len() as f64 };
    let power = |bin: usize| f64::from(bins[bin].norm_sqr());
    let reach = (bins.len() as f64 / 2.0).asinh();
    let curve = peaks((0..bins.len()).map(|bin| [signed(bin).asinh(), power(bin)]), [-reach, reach], 1600);
    curve.into_iter().map(|[x, peak]| [x.sinh() / per_channel, decibels(peak / power(0))]).collect()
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
        let verdict = |requirement: &Requirement| {
            let (measured, offset) = match requirement.measure {
                Measure::ToneTotal => (self.worst_total_db, self.worst_total_offset),
                _ => (self.worst_max_db, self.worst_max_offset),
            };
            requirement.verdict(measured, None, format!("the tone at {offset:.4} of a channel"))
        };
        limits.on_tones().map(verdict).collect()
    }
}

/// Sends tones through a chain. A tone's place is its steps of the grid above a channel's centre.
pub struct ToneSweep<'a> {
    chains: &'a Chains<'a>,
    /// The centre of the channel that is swept, in channels.
    centre: f64,
    blocks: usize,
    /// Places in each channel.
    steps: i64,
    /// A tone this many places from a centre has its alias land on the edge of the kept band.
    alias: i64,
}

fn around(place: i64, reach: i64, step: i64) -> impl Iterator<Item = i64> {
    (-reach / step..=reach / step).map(move |count| place + count * step)
}

impl<'a> ToneSweep<'a> {
    pub fn new(chains: &'a Chains<'a>) -> Self {
        let bank = &chains.setup.cascade.bank;
        let steps = chains.channel.kept_bins as i64 * STEPS_PER_BIN;
        // Blocks are passed over until every spectrum's window lies within the input.
        let leading = (bank.convention.lead.max(0) as usize).div_ceil(bank.decimation());
        let starting = leading.saturating_sub(bank.convention.wrapped_spectra);
        let blocks = 1 + starting.div_ceil(chains.setup.plan.geometry.hop());
        let alias = ((bank.oversampling.ratio() - 0.5) * steps as f64).round() as i64;
        Self { chains, centre: chains.channel.landmarks().0, blocks, steps, alias }
    }

    /// Sends a tone `offset` channels above `base`, and gives its result and its spectrum.
    fn send<'c>(&self, chain: &'c mut Chain, base: f64, offset: f64) -> Result<(Tone, &'c [Complex32])> {
        let Chains { channel, tone_fft, .. } = self.chains;
        let period = channel.output_period();
        let fft = tone_fft.get_or_init(|| FftPlanner::new().plan_fft_forward(period));
        let frequency = (base + offset) / channel.bank_channels as f64;
        let last = &mut chain.tone(self.blocks, frequency)?[(self.blocks - 1) * period..][..period];
        Ok((Tone::measure(last, channel.output_frequency(frequency), offset, &**fft), last))
    }

    /// Measures a tone at each of `places` above `base`, which is in channels.
    fn measure_above(&self, base: f64, places: &[i64]) -> Result<Vec<Tone>> {
        let offset = |place: i64| place as f64 / self.steps as f64;
        self.chains.map(places, |chain, &place| Ok(self.send(chain, base, offset(place))?.0))
    }

    pub fn measure(&self, places: &[i64]) -> Result<Vec<Tone>> {
        self.measure_above(self.centre, places)
    }

    /// The spacing of the tones that cross the whole channel.
    fn coarse(&self, tones: Tones) -> i64 {
        if tones == Tones::Thorough { (self.steps / 48).max(1) } else { self.steps }
    }

    /// The places that depend on no result.
    pub fn first_places(&self, tones: Tones) -> Vec<i64> {
        let Self { steps, alias, .. } = *self;
        let (fine, bins) = if tones == Tones::Thorough { (1, 5) } else { (STEPS_PER_BIN / 4, 2) };
        let boundary = around(steps / 2, (steps / 100).clamp(STEPS_PER_BIN, bins * STEPS_PER_BIN), fine);
        let slivers = [alias, -alias].into_iter().flat_map(|place| around(place, STEPS_PER_BIN / fine, fine));
        let places = (0..steps).step_by(self.coarse(tones) as usize).chain(slivers).chain(boundary);
        Vec::from_iter(BTreeSet::from_iter(places.map(|place| place.rem_euclid(steps))))
    }

    /// Refines a sweep around the worst of the tones that were `found` at its first places.
    pub fn conclude(&self, tones: Tones, mut found: Vec<Tone>) -> Result<Spectral> {
        let Self { chains: chains @ Chains { channel, .. }, centre, steps, .. } = *self;
        let coarse = self.coarse(tones);
        let mut tried = BTreeSet::from_iter(self.first_places(tones));
        for step in [coarse / 4, coarse / 16, 1].into_iter().filter(|_| tones == Tones::Thorough) {
            let worst = (worst_by(&found, |tone| tone.max).offset * steps as f64).round() as i64;
            let places = around(worst, 4 * step, step.max(1)).map(|place| place.rem_euclid(steps));
            found.extend(self.measure(&Vec::from_iter(places.filter(|&place| tried.insert(place))))?);
        }
        let mut curves = chains.map(&[worst_by(&found, |tone| tone.max)], |chain, tone| {
            Ok(spectrum_curve(self.send(chain, centre, tone.offset)?.1, channel))
        })?;
        let mut spectral = Spectral::of(found, curves.remove(0));
        if channel.channels < channel.bank_channels && !channel.is_tapered && tones == Tones::Thorough {
            let places: Vec<i64> = (1..=16).map(|count| count * count * steps / (256 * 20) + 1).collect();
            let at_edge = self.measure_above(channel.landmarks().1, &places)?;
            spectral.band_edge_max_db = Some(decibels(at_edge.iter().map(|tone| tone.max).fold(0.0, worst)));
        }
        Ok(spectral)
    }

    /// Sends the tone at offset `also`, and up to `count` across the channel with whole cycles in the period.
    ///
    /// In a chain that is not linear only those repeat, so that their harmonics too fall on bins.
    pub fn periodic(&self, count: usize, also: f64) -> Result<Spectral> {
        let cycles = self.chains.setup.plan.geometry.kept_rows();
        // A channel's centre makes its rounding errors constant, and an odd count of cycles makes them repeat least.
        let whole: BTreeSet<usize> = (1..count).map(|tone| (tone * cycles / count) | 1).chain([0]).collect();
        let offsets = Vec::from_iter(whole.iter().map(|&whole| whole as f64 / cycles as f64).chain([also]));
        let tones = self.chains.map(&offsets, |chain, &offset| Ok(self.send(chain, self.centre, offset)?.0));
        Ok(Spectral::of(tones?, Curve::new()))
    }
}
