use ipfb_filters::{Dual, Filter};

use crate::{
    Bank, ChannelOrder, Dc, Dedispersion, Geometry, Method, SettingsError, SpectralTaper, Station, Timing,
};

/// Where the relation between a channelizer's input and output comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum TimingSource {
    /// From the conventions and taps of a bank that ipfb knows.
    Derived(Bank),
    /// From a header or the user.
    Stated(Timing),
}

/// What is known about the filterbank that made the spectra.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    /// M: its FFT length.
    pub channels: usize,
    /// How many of those channels it kept.
    pub kept_channels: usize,
    /// Their order.
    pub order: ChannelOrder,
    /// The signed number of the first of them.
    pub first_channel: i64,
    /// Its delay, mixer origin and gain.
    pub timing: TimingSource,
    /// k₀: the spectra it made before the first one given.
    pub first_spectrum: u64,
}

impl Analysis {
    /// The delay, mixer origin and gain.
    pub fn timing(&self) -> Timing {
        match &self.timing {
            TimingSource::Derived(bank) => bank.timing(),
            TimingSource::Stated(timing) => *timing,
        }
    }
}

/// A checked description of an inversion, with nothing computed from it yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Inversion {
    /// Its sizes.
    pub geometry: Geometry,
    /// E: spectra in each edge of the Tukey window. Zero for no taper.
    pub taper_edge: usize,
    /// The filter whose pass-band ripple is corrected, if any is.
    pub deripple: Option<Filter>,
    /// The window across each output channel.
    pub spectral_taper: SpectralTaper,
    /// The frequency that becomes zero.
    pub dc: Dc,
    /// The filterbank that made the input.
    pub analysis: Analysis,
    /// The station's filterbank, if it is undone too. The analysis then stands for both.
    pub station: Option<Station>,
    /// The dispersion that is removed.
    pub dedispersion: Option<Dedispersion>,
    /// The synthesis filter, for the dual method. Blocks then only say how spectra are handed over.
    pub dual: Option<Dual>,
}

impl Inversion {
    /// An inversion of channels that come from no particular bank: a Tukey taper, and no delay or taps.
    pub fn bare(geometry: Geometry) -> Self {
        let channels = geometry.channels;
        let timing = TimingSource::Stated(Timing { delay: 0.0, mixer_origin: 0, gain: channels as f64 });
        Self {
            geometry,
            taper_edge: geometry.overlap,
            deripple: None,
            spectral_taper: SpectralTaper::None,
            dc: Dc::FirstChannel,
            station: None,
            dedispersion: None,
            dual: None,
            analysis: Analysis {
                first_channel: 0,
                channels,
                kept_channels: channels,
                order: ChannelOrder::Fft,
                timing,
                first_spectrum: 0,
            },
        }
    }

    /// The same inversion of spectra that were multiplied by `scale` when they were stored.
    pub fn with_input_scale(mut self, scale: f64) -> Result<Self, SettingsError> {
        if scale != 1.0 {
            let timing = self.analysis.timing();
            check_gain(timing.gain * scale)?;
            self.analysis.timing = TimingSource::Stated(Timing { gain: timing.gain * scale, ..timing });
        }
        Ok(self)
    }

    /// How it is done.
    pub fn method(&self) -> Method {
        if self.dual.is_some() { Method::Dual } else { Method::Fft }
    }

    /// Checks that this many spectra fill a block.
    pub fn check_input_length(&self, spectra: u64) -> Result<(), SettingsError> {
        let Geometry { fft_length: needed, overlap, oversampling, .. } = self.geometry;
        if spectra >= needed as u64 {
            return Ok(());
        }
        let (nu, unit) = (oversampling.numerator(), oversampling.fft_length_unit());
        let shorter = match spectra as usize / unit * unit {
            length @ 1.. if self.dual.is_none() => {
                format!(", or use FFT length {length} with overlap {}", overlap.min(length / 4 / nu * nu))
            }
            _ => String::new(),
        };
        let message =
            format!("the input has {spectra} spectra, less than one block: give at least {needed}{shorter}");
        Err(SettingsError::new("fft_length", message))
    }

    /// Whether each output channel joins all M channels of a bank.
    pub fn is_full_band(&self) -> bool {
        self.geometry.channels == self.analysis.channels
    }

    /// b₀: the stitched bin that becomes zero frequency.
    pub fn dc_bin(&self) -> usize {
        let (channels, kept) = (self.geometry.channels, self.geometry.kept_bins());
        match self.dc {
            Dc::FirstChannel => kept / 2,
            Dc::Centre if self.is_full_band() && self.analysis.order == ChannelOrder::Ascending => {
                (-self.analysis.first_channel).rem_euclid(channels as i64) as usize * kept + kept / 2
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
        first_channel + index as i64
            - if order == ChannelOrder::Fft && 2 * index >= channels { channels as i64 } else { 0 }
    }

    /// The frequency that becomes zero in output channel `group`, in half channels above the bank's centre.
    pub fn zero_frequency(&self, group: usize) -> i64 {
        2 * self.first_channel(group) + self.dc_half_channels()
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
        self.analysis.timing().delay.floor() as i128 + samples / oversampling.numerator() as i128
    }
}

/// Beyond this range the single-precision engines could overflow or lose digits to underflow.
pub(crate) fn check_gain(gain: f64) -> Result<(), SettingsError> {
    if (1e-20..=1e20).contains(&gain.abs()) {
        return Ok(());
    }
    let message = format!(
        "the channelizer's gain is {gain:e}, outside the range of 1e-20 to 1e20 that single precision can \
         carry: rescale the taps"
    );
    Err(SettingsError::new("gain", message))
}
