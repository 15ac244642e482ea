//! What a perfect inversion would give.

use std::f64::consts::TAU;

use ipfb_plan::{Inversion, Window};
use ipfb_signal::{Complex64, Oversampling, phasor};

/// An output channel of an inversion, in the channelizer's input time and frequency.
#[derive(Clone, Debug)]
pub struct OutputChannel {
    /// M: the filterbank's channels.
    pub(crate) bank_channels: usize,
    /// C: the channels that are joined.
    pub(crate) channels: usize,
    /// K: the bins that are kept of each channel.
    pub(crate) kept_bins: usize,
    /// P: the input samples after which the chain repeats.
    pub(crate) period: usize,
    /// The frequencies that become zero and that lie in the middle of the band, in half channels.
    zero: i64,
    middle: i64,
    mixer_origin: i64,
    window: Window,
    pub(crate) is_tapered: bool,
    /// Whether anything else makes the response differ by channel.
    pub(crate) mixes_impulses: bool,
}

impl OutputChannel {
    /// Describes an inversion's first output channel.
    pub fn new(inversion: &Inversion) -> Self {
        Self::of_group(inversion, 0)
    }

    /// Describes the output channel that is made from one group of channels.
    pub(crate) fn of_group(inversion: &Inversion, group: usize) -> Self {
        let geometry = inversion.geometry;
        let bank_channels = inversion.analysis.channels;
        let zero = inversion.zero_frequency(group);
        let first = zero - inversion.dc_half_channels();
        Self {
            bank_channels,
            channels: geometry.channels,
            kept_bins: geometry.kept_bins(),
            period: geometry.kept_rows() * bank_channels,
            zero,
            middle: if inversion.is_full_band() { 0 } else { first + geometry.channels as i64 - 1 },
            mixer_origin: inversion.analysis.alignment().mixer_origin,
            mixes_impulses: inversion.station.is_some() || inversion.dedispersion.is_some(),
            window: inversion.spectral_taper.clone(),
            is_tapered: inversion.spectral_taper != Window::Flat,
        }
    }

    /// Whether the output is meant to be the input itself.
    pub fn is_whole(&self) -> bool {
        self.channels == self.bank_channels && !self.is_tapered
    }

    /// Whether an impulse reaches only outputs a multiple of M away, so that a comb can test M positions at once.
    pub fn is_sharp(&self) -> bool {
        self.is_whole() && !self.mixes_impulses
    }

    /// The impulses that can be sent together.
    pub(crate) fn teeth(&self) -> usize {
        if self.is_sharp() { self.bank_channels } else { 1 }
    }

    /// Input samples for each output sample.
    pub fn stride(&self) -> f64 {
        self.bank_channels as f64 / self.channels as f64
    }

    /// The input samples after which one of them falls on an output sample again.
    pub(crate) fn cycle(&self) -> usize {
        let falls_on = |count: &usize| (count * self.channels).is_multiple_of(self.bank_channels);
        (1..self.bank_channels).find(falls_on).unwrap_or(self.bank_channels)
    }

    /// How many channels above the middle of the band a frequency in channels lies, the shorter way round.
    pub(crate) fn above_middle(&self, frequency: f64) -> f64 {
        let all = self.bank_channels as f64;
        (frequency - self.middle as f64 / 2.0 + all / 2.0).rem_euclid(all) - all / 2.0
    }

    /// The output samples after which the chain repeats.
    pub(crate) fn output_period(&self) -> usize {
        self.period / self.bank_channels * self.channels
    }

    /// The centre of a channel near the middle of the band, and the band's lower edge, in channels.
    pub(crate) fn landmarks(&self) -> (f64, f64) {
        (self.middle.div_euclid(2) as f64, (self.middle - self.channels as i64) as f64 / 2.0)
    }

    /// A tone whose alias lands just inside the kept band, in cycles per input sample.
    ///
    /// It lies between bins, since a tone on a bin would pass even with no taper.
    pub fn aliased_tone(&self, oversampling: Oversampling) -> f64 {
        (self.landmarks().0 + oversampling.ratio() - 0.5 - 0.125 / self.kept_bins as f64)
            / self.bank_channels as f64
    }

    /// The mixer that moves the band to zero frequency, at an input time.
    pub fn mixer(&self, time: i64) -> Complex64 {
        phasor(-i128::from(self.zero) * i128::from(time - self.mixer_origin), 2 * self.bank_channels as i128)
    }

    /// Where an input tone of this many cycles per sample should come out, in cycles per output sample.
    pub fn output_frequency(&self, frequency: f64) -> f64 {
        (frequency * self.bank_channels as f64 - self.zero as f64 / 2.0) / self.channels as f64
    }

    /// What a unit impulse at input time `position` should give at the input time `position + offset`, and at
    /// each output sample after that.
    pub fn impulse(&self, position: i64, offset: f64) -> impl Iterator<Item = Complex64> + use<> {
        let first = offset / self.stride();
        let cycles = (self.middle - self.zero) as f64 / (2 * self.channels) as f64;
        let step = Complex64::cis(TAU * cycles);
        let mut carrier =
            self.mixer(position) * Complex64::cis(TAU * (cycles * first).fract()) / self.stride();
        self.window.responses(first).map(move |response| {
            let value = carrier * response;
            carrier *= step;
            value
        })
    }

    /// The share of a broad pulse's signal-to-noise ratio that the spectral taper keeps: Σw² / √(nΣw⁴).
    pub fn signal_to_noise_kept(&self) -> f64 {
        self.window.signal_to_noise_kept()
    }
}
