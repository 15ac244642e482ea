use ipfb_filters::{Dual, Filter, Window};

use crate::{
    Alignment, ChannelOrder, Dc, Dedispersion, Filterbank, Geometry, Result, Station, Synthesis,
    nearest_divisors, refuse, require,
};

/// Where the relation between a channelizer's input and output comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum AlignmentSource {
    /// From the conventions and taps of a bank that ipfb knows.
    Derived(Filterbank),
    /// From a header or the user.
    Stated(Alignment),
}

/// What is known about the filterbank that made the spectra.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    /// M: the filterbank's FFT length.
    pub channels: usize,
    /// How many of those channels it kept.
    pub kept_channels: usize,
    /// The order in which the kept channels lie.
    pub order: ChannelOrder,
    /// The signed number of the lowest kept channel, or 0 in FFT order.
    pub first_channel: i64,
    /// Whether the channels run on from one bank into the next, as SKA-Mid's do, so that M of them are no full band.
    pub spans_banks: bool,
    /// The filterbank's delay, mixer origin and gain.
    pub alignment: AlignmentSource,
    /// k₀: the spectra it made before the first one given.
    pub first_spectrum: u64,
}

impl AlignmentSource {
    pub(crate) fn alignment(&self) -> Alignment {
        match self {
            Self::Derived(bank) => bank.alignment(),
            Self::Stated(alignment) => *alignment,
        }
    }
}

impl Analysis {
    /// The delay, mixer origin and gain.
    pub fn alignment(&self) -> Alignment {
        self.alignment.alignment()
    }
}

/// A checked description of an inversion, with nothing computed from it yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Inversion {
    /// The channels that are joined, and the block.
    pub geometry: Geometry,
    /// The method, with what only it needs.
    pub synthesis: Synthesis,
    /// The window across each output channel.
    pub spectral_taper: Window,
    /// The frequency that becomes zero.
    pub dc: Dc,
    /// The filterbank that made the input.
    pub analysis: Analysis,
    /// The station's filterbank, if it is undone too. The analysis then stands for both.
    pub station: Option<Station>,
    /// The dispersion that is removed.
    pub dedispersion: Option<Dedispersion>,
}

impl Inversion {
    /// An inversion of channels that come from no particular bank: a Tukey taper, and no delay or taps.
    pub fn bare(geometry: Geometry) -> Self {
        let channels = geometry.channels;
        let alignment = Alignment { delay: 0.0, mixer_origin: 0, gain: channels as f64 };
        Self {
            geometry,
            synthesis: Synthesis::Fft { taper_edge: geometry.overlap, deripple: None },
            spectral_taper: Window::Flat,
            dc: Dc::FirstChannel,
            station: None,
            dedispersion: None,
            analysis: Analysis {
                first_channel: 0,
                spans_banks: false,
                channels,
                kept_channels: channels,
                order: ChannelOrder::Fft,
                alignment: AlignmentSource::Stated(alignment),
                first_spectrum: 0,
            },
        }
    }

    /// The same inversion of spectra that were multiplied by `scale` when they were stored.
    pub(crate) fn with_input_scale(mut self, scale: f64) -> Result<Self> {
        if scale != 1.0 {
            let own = self.analysis.alignment();
            let scaled = Alignment { gain: own.gain * scale, ..own }.checked()?;
            self.analysis.alignment = AlignmentSource::Stated(scaled);
        }
        Ok(self)
    }

    /// E: the spectra in each edge of the Tukey window. Zero for no window.
    pub fn taper_edge(&self) -> usize {
        if let Synthesis::Fft { taper_edge, .. } = self.synthesis { taper_edge } else { 0 }
    }

    /// The filter whose pass-band ripple is corrected, if any is.
    pub fn deripple(&self) -> Option<&Filter> {
        if let Synthesis::Fft { deripple, .. } = &self.synthesis { deripple.as_ref() } else { None }
    }

    /// The synthesis filter of the dual method.
    pub fn dual(&self) -> Option<&Dual> {
        if let Synthesis::Dual(dual) = &self.synthesis { Some(dual) } else { None }
    }

    /// Checks that this many spectra fill a block.
    pub fn check_input_length(&self, spectra: u64) -> Result<()> {
        let Geometry { fft_length: needed, overlap, oversampling, .. } = self.geometry;
        if spectra >= needed as u64 {
            return Ok(());
        }
        let unit = oversampling.fft_length_unit();
        let length = spectra as usize / unit * unit;
        let shorter = match self.synthesis {
            Synthesis::Fft { .. } if length > 2 * overlap => {
                format!(", or use FFT length {length} with overlap {overlap}")
            }
            // Only dedispersion cannot do with less overlap.
            Synthesis::Fft { taper_edge, .. } if length > 0 && self.dedispersion.is_none() => {
                let nu = oversampling.numerator();
                let overlap = length / 4 / nu * nu;
                let edge =
                    if taper_edge > overlap { format!(" and taper edge {overlap}") } else { String::new() };
                format!(", or use FFT length {length} with overlap {overlap}{edge}, which is less pure")
            }
            _ => String::new(),
        };
        let cause = format!("the input has {spectra} spectra, less than one block");
        refuse!("fft_length", "{cause}: give at least {needed}{shorter}")
    }

    /// Whether each output channel joins all M channels of a bank.
    pub fn is_full_band(&self) -> bool {
        self.geometry.channels == self.analysis.channels && !self.analysis.spans_banks
    }

    /// Whether each output channel could be split into this many, in any kind of file.
    pub(crate) fn can_split(&self, parts: usize) -> bool {
        let Analysis { kept_channels, order, .. } = self.analysis;
        let channels = self.geometry.channels;
        let unit = self.station.as_ref().map_or(1, |station| station.fine_kept);
        (channels / unit).is_multiple_of(parts) && order.can_split(kept_channels / channels * parts)
    }

    /// Where the lowest channel lies in a group whose middle is cut out, and otherwise 0.
    ///
    /// All else here numbers such a group's channels as if they ascended from its first place.
    pub fn lowest_channel(&self) -> usize {
        let order = self.analysis.order;
        if order.is_cut() { order.lowest(self.geometry.channels) } else { 0 }
    }

    /// b₀: the stitched bin that becomes zero frequency.
    pub fn dc_bin(&self) -> usize {
        let channels = self.geometry.channels;
        let kept = self.geometry.kept_bins();
        match self.dc {
            Dc::FirstChannel => kept / 2,
            Dc::Centre if self.is_full_band() && self.analysis.order == ChannelOrder::Ascending => {
                (-self.analysis.first_channel).rem_euclid(channels as i64) as usize * kept + kept / 2
            }
            Dc::Centre if self.analysis.order.is_cut() => {
                (channels - self.lowest_channel()) % channels * kept + kept / 2
            }
            Dc::Centre => channels / 2 * kept + kept / 2,
            Dc::BandCentre => channels * kept / 2,
            Dc::BandEdge => 0,
        }
    }

    /// 2z: how far zero frequency lies above the centre of a group's first channel, in half channels.
    pub fn dc_half_channels(&self) -> i64 {
        (2 * self.dc_bin() / self.geometry.kept_bins()) as i64 - 1
    }

    /// The signed number, within its bank, of the first channel of output channel `group`.
    pub fn first_channel(&self, group: usize) -> i64 {
        let Analysis { channels, kept_channels, order, first_channel, .. } = self.analysis;
        let index = group * self.geometry.channels % kept_channels;
        let is_negative = order == ChannelOrder::Fft && 2 * index >= channels;
        first_channel + index as i64 - if is_negative { channels as i64 } else { 0 }
    }

    /// The frequency that becomes zero in output channel `group`, in half channels above the bank's centre.
    pub fn zero_frequency(&self, group: usize) -> i64 {
        2 * self.first_channel(group) + self.dc_half_channels()
    }

    /// The groups in ascending order of frequency. Those that are cut from a bank in FFT order are rotated.
    pub fn ascending_groups(&self) -> Result<Vec<usize>> {
        let per_bank = self.analysis.kept_channels / self.geometry.channels;
        let banks = self.geometry.groups.div_ceil(per_bank);
        let shift = if self.analysis.order == ChannelOrder::Fft { per_bank / 2 } else { 0 };
        require!(
            shift == 0 || per_bank.is_multiple_of(2),
            "output_channels",
            "one of {per_bank} output channels in FFT order would hold both edges of the band, which a header cannot say: \
             use {}, or write a .npy file",
            nearest_divisors(banks * self.analysis.kept_channels, self.geometry.groups, |count| {
                count.is_multiple_of(banks) && ChannelOrder::Fft.can_split(count / banks)
            })
        );
        let group = |output: usize| output / per_bank * per_bank + (output + shift) % per_bank;
        Ok(Vec::from_fn(self.geometry.groups, group))
    }

    /// The same inversion of only these output channels, in this order.
    pub fn of_groups(&self, groups: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut part = Self { geometry: Geometry { groups: groups.len(), ..self.geometry }, ..self.clone() };
        if let Some(dedispersion) = &mut part.dedispersion {
            dedispersion.centres = groups.map(|group| dedispersion.centres[group]).collect();
        }
        part
    }

    /// M of the last filterbank, whose pass band the deripple corrects.
    pub fn last_bank_channels(&self) -> usize {
        self.station.as_ref().map_or(self.analysis.channels, |station| station.fine_channels)
    }

    /// The channelizer's input time that the first output sample describes: ⌊τ⌋ + (k₀ + V)·S.
    pub fn start_time(&self) -> i128 {
        let Geometry { oversampling, overlap, .. } = self.geometry;
        let spectra = i128::from(self.analysis.first_spectrum) + overlap as i128;
        let samples = spectra * (self.analysis.channels * oversampling.denominator()) as i128;
        self.analysis.alignment().delay.floor() as i128 + samples / oversampling.numerator() as i128
    }
}
