use std::ops::Range;

use ipfb_filters::{Filter, MAX_TAPS};
use ipfb_signal::{Oversampling, choice};
use serde::Serialize;

use crate::{Channelizer, Convention, RecordedBank, Result, check_channel_count, nearest_multiples, require};

choice! {
    /// The order of a filterbank's channels.
    ChannelOrder {
        /// Zero frequency, the positive frequencies, then the negative ones
        Fft = "fft",
        /// From the lowest frequency to the highest
        Ascending = "ascending",
        /// FFT order with the middle cut out, which leaves the kept channels
        FftCut = "fft-cut",
        /// The SKA model's two-stage critical output: as fft-cut, but it keeps a band one channel lower
        Critical = "critical",
    }
}

impl ChannelOrder {
    /// Whether it starts at zero frequency, but holds only part of a bank.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::FftCut | Self::Critical)
    }

    /// Whether a bank in this order can make this many output channels, each of which is one band.
    pub(crate) fn can_split(self, parts: usize) -> bool {
        parts == 1 || self == Self::Ascending || (self == Self::Fft && parts.is_multiple_of(2))
    }

    /// The signed number of the lowest of a bank's `kept` central channels.
    pub fn lowest_number(self, kept: usize) -> i64 {
        -((kept / 2) as i64) - i64::from(self == Self::Critical)
    }

    /// Where that channel lies among them. From there on they ascend, round to the one before it.
    pub fn lowest(self, kept: usize) -> usize {
        if self == Self::Ascending { 0 } else { (kept as i64 + self.lowest_number(kept)).max(0) as usize }
    }
}

/// How a channelizer's output relates to its input, in time, phase and level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Alignment {
    /// τ: spectrum k describes input time τ + kS. A whole or half number of samples.
    pub delay: f64,
    /// φ: the input time at which every channel's mixer has zero phase.
    pub mixer_origin: i64,
    /// G: the gain for a tone at a channel's centre.
    pub gain: f64,
}

impl Alignment {
    /// The alignment of a bank with this `decimation`, and then `later` on its output.
    pub fn followed_by(self, later: Self, decimation: usize) -> Self {
        Self { delay: self.delay + later.delay * decimation as f64, gain: self.gain * later.gain, ..self }
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let Self { delay, gain, .. } = self;
        check_gain(gain, "rescale the taps")?;
        require!(delay.abs() <= 1e15, "delay", "delay {delay} is past the limit: give one within ±1e15");
        require!(
            (2.0 * delay).fract() == 0.0,
            "delay",
            "delay {delay} must be a whole or half number of samples: the nearest value that works is {}",
            delay.round()
        );
        Ok(self)
    }
}

pub(crate) fn check_gain(gain: f64, remedy: &str) -> Result<()> {
    require!(
        (1e-20..=1e20).contains(&gain.abs()),
        "gain",
        "the channelizer's gain is {gain:e}, outside the range of 1e-20 to 1e20 that single precision can carry: {remedy}"
    );
    Ok(())
}

/// A checked analysis filterbank.
#[derive(Clone, Debug, PartialEq)]
pub struct Filterbank {
    /// The name of the convention that it started from.
    pub channelizer: Channelizer,
    /// How it lays its taps over its input.
    pub convention: Convention,
    /// M: the FFT length.
    pub channels: usize,
    /// How many channels are kept; otherwise all M, in FFT order.
    pub kept_channels: Option<usize>,
    /// The order of the channels, if it keeps a number of them.
    pub kept_order: ChannelOrder,
    /// The signed number of the lowest channel that is kept, or 0 in FFT order.
    pub first_channel: i64,
    /// The oversampling ratio ν/δ.
    pub oversampling: Oversampling,
    /// The prototype filter.
    pub filter: Filter,
}

/// S for a bank of `channels`, if it is a whole number of samples.
pub fn check_decimation(channels: usize, oversampling: Oversampling) -> Result<usize> {
    check_channel_count(channels)?;
    let nu = oversampling.numerator();
    require!(
        channels.is_multiple_of(nu),
        "channels",
        "{channels} channels at {oversampling} give a decimation of {:.2} samples, which must be whole: {}",
        channels as f64 / oversampling.ratio(),
        nearest_multiples(channels, nu, nu)
    );
    Ok(oversampling.critical(channels))
}

impl Filterbank {
    /// A bank that keeps all its channels, in FFT order.
    pub fn new(name: Channelizer, channels: usize, ratio: Oversampling, filter: Filter) -> Result<Self> {
        let decimation = check_decimation(channels, ratio)?;
        name.check_sizes(channels, ratio)?;
        let bank = Self {
            channelizer: name,
            convention: name.convention(channels, decimation, filter.taps().len()),
            channels,
            kept_channels: None,
            kept_order: ChannelOrder::Ascending,
            first_channel: 0,
            oversampling: ratio,
            filter,
        };
        bank.alignment().checked().map(|_| bank)
    }

    /// The same bank with whatever delay, mixer origin and gain are `stated`.
    pub fn aligned(mut self, stated: &RecordedBank) -> Result<Self> {
        let own = self.alignment();
        let wanted = stated.alignment_over(own)?;
        let later = wanted.delay - own.delay;
        require!(
            later.fract() == 0.0 && later.abs() <= MAX_TAPS as f64,
            "delay",
            "these taps cannot give a delay of {}: give {}, plus or minus a whole number of samples up to {MAX_TAPS}",
            wanted.delay,
            own.delay
        );
        let convention = &mut self.convention;
        convention.lead -= later as i64;
        convention.unused_samples = convention.unused_samples.saturating_add_signed(later as i64);
        convention.mixer_origin = wanted.mixer_origin;
        convention.scale *= wanted.gain / own.gain;
        Ok(self)
    }

    /// The same bank for real input, whose negative frequencies only mirror the positive ones.
    pub(crate) fn for_real_input(self) -> Result<Self> {
        require!(
            self.kept_channels.is_none_or(|kept| kept == self.channels) && self.channels >= 2,
            "kept_channels",
            "the input is real, so the lower half of the channels is kept: use the low or mid channelizer, with two \
             channels or more, and drop --kept-channels and --channel-order"
        );
        Ok(Self { kept_channels: Some(self.channels / 2), first_channel: 0, ..self })
    }

    /// S: the input samples from one spectrum to the next.
    pub fn decimation(&self) -> usize {
        self.oversampling.critical(self.channels)
    }

    /// The channels in each output spectrum.
    pub fn output_channels(&self) -> usize {
        self.kept_channels.unwrap_or(self.channels)
    }

    /// The order of the output's channels.
    pub fn order(&self) -> ChannelOrder {
        if self.kept_channels.is_some() { self.kept_order } else { ChannelOrder::Fft }
    }

    /// The bins of its FFT that make a spectrum, as two runs.
    pub fn output_bins(&self) -> [Range<usize>; 2] {
        let kept = self.output_channels();
        let lowest = self.first_channel.rem_euclid(self.channels as i64) as usize;
        let lower = lowest..self.channels.min(lowest + kept);
        let upper = 0..kept - lower.len();
        if self.order().is_cut() { [upper, lower] } else { [lower, upper] }
    }

    /// The input samples that are needed to make this many spectra.
    pub fn samples_for(&self, spectra: u64) -> u64 {
        spectra.saturating_mul(self.decimation() as u64).saturating_add(self.convention.unused_samples)
    }

    /// The spectra that this many input samples make.
    pub fn spectra_in(&self, samples: u64) -> u64 {
        samples.saturating_sub(self.convention.unused_samples) / self.decimation() as u64
    }

    /// The delay, mixer origin and gain, derived from the convention and the taps.
    pub fn alignment(&self) -> Alignment {
        let Convention { reverses_taps, lead, wrapped_spectra, scale, mixer_origin, .. } = self.convention;
        let last_tap = (self.filter.taps().len() - 1) as f64;
        let centre = if reverses_taps { last_tap - self.filter.centre() } else { self.filter.centre() };
        let delay = centre - lead as f64 + (wrapped_spectra * self.decimation()) as f64;
        Alignment { delay, mixer_origin, gain: scale * self.filter.sum() }
    }
}
