use ipfb_signal::Oversampling;
use serde::{Deserialize, Serialize};

use crate::{Result, SettingsError, nearest_divisors, nearest_multiples, refuse, require};

/// The most channels in a spectrum, twelve times SKA-Low's whole band.
pub const MAX_CHANNELS: usize = 1 << 20;

/// The longest forward FFT.
pub const MAX_FFT_LENGTH: usize = 1 << 22;

/// Every size of an inversion.
///
/// Input is laid out `[time][group][channel][polarisation]` and output `[time][group][polarisation]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Geometry {
    /// C: the channels joined into each output channel.
    pub channels: usize,
    /// O: the output channels.
    pub groups: usize,
    /// P: the polarisations, 1 or 2.
    pub polarisations: usize,
    /// The oversampling ratio ν/δ.
    pub oversampling: Oversampling,
    /// N: spectra in a block.
    pub fft_length: usize,
    /// V: spectra discarded at each end of a block.
    pub overlap: usize,
}

impl Geometry {
    /// C, for `channels` that are split into `groups` output channels.
    pub fn group_size(channels: usize, groups: usize) -> Result<usize> {
        check_channel_count(channels)?;
        if groups > 0 && channels.is_multiple_of(groups) {
            return Ok(channels / groups);
        }
        let cause = format!("{channels} channels do not split into {groups} equal output channels");
        refuse!("output_channels", "{cause}: use {}", nearest_divisors(channels, groups, |_| true))
    }

    /// Checks that the sizes work together.
    pub fn checked(self) -> Result<Self> {
        self.checked_above(0)
    }

    /// As [`Self::checked`], with no remedy that has an overlap below `least_overlap`.
    pub(crate) fn checked_above(self, least_overlap: usize) -> Result<Self> {
        let Self { oversampling, fft_length, overlap, polarisations, .. } = self;
        check_channel_count(self.channels.saturating_mul(self.groups))?;
        let is_taken = matches!(polarisations, 1 | 2);
        require!(is_taken, "polarisations", "there are {polarisations} polarisations: ipfb takes 1 or 2");
        for (key, name, size) in [("fft_length", "FFT length", fft_length), ("overlap", "overlap", overlap)] {
            let is_within = size <= MAX_FFT_LENGTH;
            require!(is_within, key, "{name} {size} is past the limit of {MAX_FFT_LENGTH}: use less");
        }
        let nu = oversampling.numerator();
        let unit = oversampling.fft_length_unit();
        let shortest = self.shortest_block();
        require!(
            fft_length > 0 && fft_length.is_multiple_of(unit),
            "fft_length",
            "FFT length {fft_length} at {oversampling} keeps {} bins, which must be an even, positive, whole number: {}",
            (fft_length as f64 / oversampling.ratio() * 100.0).round() / 100.0,
            nearest_multiples(fft_length, unit, shortest)
        );
        let widest = (fft_length - 1) / 2 / nu * nu;
        if 2 * overlap >= fft_length {
            let narrower = if widest >= least_overlap {
                format!("an overlap of at most {widest}, or ")
            } else {
                String::new()
            };
            let cause =
                format!("an overlap of {overlap} at each end leaves nothing of FFT length {fft_length}");
            refuse!("overlap", "{cause}: use {narrower}an FFT length of at least {shortest}");
        }
        if !overlap.is_multiple_of(nu) {
            let nearest = if overlap < widest {
                nearest_multiples(overlap, nu, least_overlap.min(overlap))
            } else {
                format!("the nearest value that works is {widest}")
            };
            refuse!("overlap", "overlap {overlap} at {oversampling} must be a multiple of {nu}: {nearest}");
        }
        Ok(self)
    }

    /// The shortest FFT length that leaves something between its overlaps.
    pub(crate) fn shortest_block(&self) -> usize {
        let overlap = self.overlap.next_multiple_of(self.oversampling.numerator());
        (2 * overlap + 1).next_multiple_of(self.oversampling.fft_length_unit())
    }

    /// K: the bins kept of each channel.
    pub fn kept_bins(&self) -> usize {
        self.oversampling.critical(self.fft_length)
    }

    /// CK: the length of the stitched spectrum.
    pub fn stitched_length(&self) -> usize {
        self.channels * self.kept_bins()
    }

    /// Spectra from the start of one block to the start of the next.
    pub fn hop(&self) -> usize {
        self.fft_length - 2 * self.overlap
    }

    /// Output samples dropped at each end of a block, in units of C.
    pub fn discarded_rows(&self) -> usize {
        self.oversampling.critical(self.overlap)
    }

    /// Output samples kept of each block, in units of C.
    pub fn kept_rows(&self) -> usize {
        self.oversampling.critical(self.hop())
    }

    /// Output samples that a block adds to each output channel and polarisation.
    pub fn block_samples(&self) -> usize {
        self.channels * self.kept_rows()
    }

    /// O·P: the separate series in the output.
    pub fn series(&self) -> usize {
        self.groups * self.polarisations
    }

    /// C·O·P: the complex values in one spectrum.
    pub fn width(&self) -> usize {
        self.channels * self.series()
    }

    /// The spectra that `blocks` consecutive blocks span.
    pub fn spectra_for(&self, blocks: usize) -> usize {
        blocks * self.hop() + 2 * self.overlap
    }

    /// The whole blocks in this many spectra.
    pub fn blocks_in(&self, spectra: u64) -> u64 {
        spectra.saturating_sub(2 * self.overlap as u64) / self.hop() as u64
    }

    /// Where channel `channel` of output series `series` lies within a spectrum.
    #[inline]
    pub fn column(&self, series: usize, channel: usize) -> usize {
        let group = series / self.polarisations;
        (group * self.channels + channel) * self.polarisations + series % self.polarisations
    }
}

/// Checks that a spectrum of this many channels is within the limits.
pub fn check_channel_count(channels: usize) -> Result<()> {
    let message = || format!("there are {channels} channels: ipfb takes 1 to {MAX_CHANNELS}");
    (1..=MAX_CHANNELS).contains(&channels).ok_or_else(|| SettingsError::new("channels", message()))
}
