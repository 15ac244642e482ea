use ipfb_filters::Filter;
use ipfb_signal::Oversampling;
use serde::Serialize;

use crate::{
    ChannelOrder, Channelizer, Settings, SettingsError, geometry::check_channel_count, nearest_multiples,
};

/// The zeros that the SKA-Low firmware starts with.
const FIRMWARE_LEAD: usize = 1536;
const FIRMWARE_SCALE: f64 = 1.0 / 65536.0;

pub(crate) fn firmware_geometry() -> Settings {
    Settings {
        channels: Some(256),
        kept_channels: Some(216),
        oversampling: Some(Oversampling::LOW),
        ..Settings::default()
    }
}

/// How a channelizer's output relates to its input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Timing {
    /// τ: spectrum k describes input time τ + kS. A whole or half number of samples.
    pub delay: f64,
    /// φ: the input time at which every channel's mixer has zero phase.
    pub mixer_origin: i64,
    /// G: the gain for a tone at a channel's centre.
    pub gain: f64,
}

impl Timing {
    /// The timing of this bank, whose step is `step`, and then `later` on its output.
    pub fn followed_by(self, later: Self, step: usize) -> Self {
        Self { delay: self.delay + later.delay * step as f64, gain: self.gain * later.gain, ..self }
    }
}

/// A checked analysis filterbank.
#[derive(Clone, Debug, PartialEq)]
pub struct Bank {
    /// Its conventions.
    pub channelizer: Channelizer,
    /// M: the FFT length.
    pub channels: usize,
    /// How many channels are kept, ascending; otherwise all M, in FFT order.
    pub kept_channels: Option<usize>,
    /// The signed number of the first channel that is kept.
    pub first_channel: i64,
    /// ν/δ.
    pub oversampling: Oversampling,
    /// The prototype filter.
    pub filter: Filter,
}

/// Checks that a bank of `channels` advances by a whole number of samples.
pub(crate) fn check_step(channels: usize, oversampling: Oversampling) -> Result<(), SettingsError> {
    check_channel_count(channels)?;
    let nu = oversampling.numerator();
    if channels.is_multiple_of(nu) {
        return Ok(());
    }
    let message = format!(
        "{channels} channels at {oversampling} give a step of {:.2} samples, which must be whole: {}",
        channels as f64 / oversampling.ratio(),
        nearest_multiples(channels, nu, nu)
    );
    Err(SettingsError::new("channels", message))
}

/// d, for `mid`.
pub(crate) fn mid_shift(filter: &Filter, step: usize) -> usize {
    (filter.taps().len() - 1).div_ceil(2 * step)
}

pub(crate) fn check_kept(kept: Option<usize>, channels: usize) -> Result<(), SettingsError> {
    match kept {
        Some(kept) if kept == 0 || kept > channels => Err(SettingsError::new(
            "kept_channels",
            format!("{kept} channels cannot be kept of {channels}: keep 1 to {channels}"),
        )),
        _ => Ok(()),
    }
}

impl Bank {
    /// Checks that the parts work together.
    pub fn checked(self) -> Result<Self, SettingsError> {
        check_step(self.channels, self.oversampling)?;
        check_kept(self.kept_channels, self.channels)?;
        if self.channelizer == Channelizer::LowCbf
            && (self.channels, self.oversampling) != (256, Oversampling::LOW)
        {
            let message = format!(
                "low-cbf is the firmware's bank of 256 channels at 4/3, not {} at {}: for other sizes use \
                 the low channelizer, with kept channels",
                self.channels, self.oversampling
            );
            return Err(SettingsError::new("channelizer", message));
        }
        crate::inversion::check_gain(self.timing().gain)?;
        Ok(self)
    }

    /// The same bank for real input, whose negative frequencies only mirror the positive ones.
    pub fn for_real_input(self) -> Result<Self, SettingsError> {
        if self.kept_channels.is_some() || self.channels < 2 {
            let message = "the input is real, so the lower half of the channels is kept: use the low or mid channelizer, with \
                           two channels or more and no --kept-channels";
            return Err(SettingsError::new("kept_channels", message));
        }
        Ok(Self { kept_channels: Some(self.channels / 2), first_channel: 0, ..self })
    }

    /// S: input samples from one spectrum to the next.
    pub fn step(&self) -> usize {
        self.oversampling.critical(self.channels)
    }

    /// The channels in each output spectrum.
    pub fn output_channels(&self) -> usize {
        self.kept_channels.unwrap_or(self.channels)
    }

    /// The order of the output's channels.
    pub fn order(&self) -> ChannelOrder {
        if self.kept_channels.is_some() { ChannelOrder::Ascending } else { ChannelOrder::Fft }
    }

    /// The FFT bin that becomes the output's first channel. The rest follow it, wrapping at M.
    pub fn first_bin(&self) -> usize {
        self.first_channel.rem_euclid(self.channels as i64) as usize
    }

    /// The constant in front of the channelizer's sum.
    pub fn scale(&self) -> f64 {
        match self.channelizer {
            Channelizer::Low | Channelizer::Mid => self.channels as f64,
            Channelizer::LowCbf => FIRMWARE_SCALE,
        }
    }

    /// The zeros that stand before the input in the first window.
    pub fn lead(&self) -> usize {
        match self.channelizer {
            Channelizer::Low => 0,
            Channelizer::Mid => self.filter.taps().len(),
            Channelizer::LowCbf => FIRMWARE_LEAD,
        }
    }

    /// d: the spectra that are moved from the start of the output to its end.
    pub fn wrapped_spectra(&self) -> usize {
        match self.channelizer {
            Channelizer::Low | Channelizer::LowCbf => 0,
            Channelizer::Mid => mid_shift(&self.filter, self.step()),
        }
    }

    /// The input samples that are needed to make this many spectra.
    pub fn samples_for(&self, spectra: u64) -> u64 {
        let unused = match self.channelizer {
            Channelizer::Low => self.filter.taps().len().next_multiple_of(self.channels),
            Channelizer::Mid => 0,
            Channelizer::LowCbf => FIRMWARE_LEAD,
        };
        spectra * self.step() as u64 + unused as u64
    }

    /// The spectra that this many input samples make.
    pub fn spectra_in(&self, samples: u64) -> u64 {
        samples.saturating_sub(self.samples_for(0)) / self.step() as u64
    }

    /// The delay, mixer origin and gain, derived from the taps.
    pub fn timing(&self) -> Timing {
        let centre = self.filter.centre();
        let (delay, mixer_origin) = match self.channelizer {
            Channelizer::Low => (centre, 0),
            Channelizer::Mid => ((self.wrapped_spectra() * self.step()) as f64 - 1.0 - centre, -1),
            // The firmware's mixer starts with its leading zeros, which are a whole number of turns.
            Channelizer::LowCbf => (centre - FIRMWARE_LEAD as f64, 0),
        };
        Timing { delay, mixer_origin, gain: self.scale() * self.filter.sum() }
    }
}
