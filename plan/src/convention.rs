//! The conventions of each channelizer, as data. `docs/maths.md` gives the one equation that they all go into.

use ipfb_signal::{Oversampling, choice};

use crate::{Result, require};

/// How a filterbank lays its taps over its input.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Convention {
    /// Whether the first tap meets the newest sample, as in a convolution.
    pub reverses_taps: bool,
    /// L: the zeros that stand before the input in the first window. If negative, that many samples are passed over.
    pub lead: i64,
    /// The input samples that do not count towards the number of spectra.
    pub unused_samples: u64,
    /// d: the spectra that are moved from the start of the output to its end.
    pub wrapped_spectra: usize,
    /// The constant in front of the sum.
    pub scale: f64,
    /// φ: the input time at which every channel's mixer has zero phase.
    pub mixer_origin: i64,
}

choice! {
    /// The name of a [`Convention`].
    Channelizer {
        /// The SKA-Low model: no padding, forward FFT
        Low = "low",
        /// The SKA-Mid model: a delay line of zeros, inverse FFT, output shifted circularly
        Mid = "mid",
        /// The SKA-Low firmware: 256 channels at 4/3, of which 216 are kept
        LowCbf = "low-cbf",
    }
}

impl Channelizer {
    /// The channelizer's convention in a bank of these sizes.
    pub fn convention(self, channels: usize, decimation: usize, taps: usize) -> Convention {
        let plain = Convention { scale: channels as f64, ..Convention::default() };
        match self {
            Self::Low => Convention { unused_samples: taps.next_multiple_of(channels) as u64, ..plain },
            Self::Mid => Convention {
                reverses_taps: true,
                lead: taps as i64,
                wrapped_spectra: (taps - 1).div_ceil(2 * decimation),
                mixer_origin: -1,
                ..plain
            },
            // The firmware's mixer starts with its leading zeros, which are a whole number of turns.
            Self::LowCbf => Convention { lead: 1536, unused_samples: 1536, scale: 1.0 / 65536.0, ..plain },
        }
    }

    /// The likeliest for a bank of which only the mixer origin is known.
    pub fn with_origin(mixer_origin: i64) -> Self {
        if mixer_origin == -1 { Self::Mid } else { Self::Low }
    }

    /// For a firmware, which has only one size: its channels, those that it keeps, and its ratio.
    pub fn firmware_sizes(self) -> Option<(usize, usize, Oversampling)> {
        (self == Self::LowCbf).then_some((256, 216, Oversampling::LOW))
    }

    /// Checks that it can have these sizes.
    pub(crate) fn check_sizes(self, channels: usize, ratio: Oversampling) -> Result<()> {
        let Some((size, _, own_ratio)) = self.firmware_sizes() else { return Ok(()) };
        require!(
            (size, own_ratio) == (channels, ratio),
            "channelizer",
            "{self} is the firmware's bank of {size} channels at {own_ratio}, not {channels} at {ratio}: for other \
             sizes use --channelizer low"
        );
        Ok(())
    }
}
