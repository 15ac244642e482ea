//! What a user chooses of an inversion.

use ipfb_filters::{Filter, FilterError, Margin};
use ipfb_signal::{SampleFormat, Shape, choice};

use crate::{
    Cascade, ChannelSelection, Inversion, Metadata, Method, OverlapSave, Placement, RecordedBank, Resolved,
    Result, SettingsError, WindowChoice,
};

choice! {
    /// The frequency of a group of channels that becomes zero in the output.
    Dc {
        /// The first channel's centre; the default for a full band in FFT order
        FirstChannel = "first-channel",
        /// The middle channel's centre; the default for a full band in ascending order
        Centre = "centre",
        /// The middle of the band; the default for a partial band
        BandCentre = "band-centre",
        /// The band's lower edge, as in the SKA model's partial-band output
        BandEdge = "band-edge",
    }
}

/// How spectra are to be inverted. Whatever is left open follows from the filterbank.
#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    /// The method that runs.
    pub method: Method,
    /// The block of the FFT method.
    pub overlap_save: OverlapSave,
    /// The length of the dual method's synthesis filter.
    pub margin: Margin,
    /// The window across each output channel.
    pub spectral_taper: WindowChoice,
    /// O: how many channels the input's are joined into.
    pub output_channels: Option<usize>,
    /// The frequency that becomes zero.
    pub dc: Option<Dc>,
    /// Whether a station's filterbank is undone too, where there is one.
    pub undoes_station: bool,
    /// Whether a setting speaks of the station, so that one that a recording only implies is undone too.
    pub names_station: bool,
    /// Whether the station's pass-band ripple is then corrected.
    pub deripples_station: bool,
    /// The dispersion measure that is removed, never zero.
    pub dm: Option<f64>,
    /// Time and sky, in place of the recording's.
    pub placement: Placement,
}

/// Filterbanks together with the inversion of what they make, as cases and studies run them.
#[derive(Clone, Debug)]
pub struct Configuration {
    /// The filterbanks.
    pub cascade: Cascade,
    /// What the inversion is told of them, in their order. A stated alignment may differ from the true one.
    pub told: Vec<RecordedBank>,
    /// How their spectra are inverted.
    pub choices: Choices,
}

impl Configuration {
    /// The inversion, for 1 or 2 polarisations.
    pub fn inversion(&self, polarisations: usize) -> Result<Inversion> {
        let shape = Shape::new(0, self.cascade.output_channels(), polarisations, SampleFormat::F32);
        let spectra = Metadata { filterbanks: self.told.clone(), ..Metadata::new(shape) };
        Ok(Resolved::new(spectra, &self.choices, &ChannelSelection::default())?.inversion)
    }

    /// The microseconds between the first filterbank's input samples, if they are known.
    pub fn sample_time(&self) -> Option<f64> {
        let station_decimation = self.cascade.decimation() / self.cascade.bank.decimation();
        Some(self.choices.placement.sample_time.as_ref()?.to_f64() / station_decimation as f64)
    }

    /// The same with each bank's taps changed, and the inversion told of it.
    pub fn map_taps(mut self, change: impl Fn(&Filter) -> Result<Filter, FilterError>) -> Result<Self> {
        let banks = self.cascade.station.iter_mut().chain([&mut self.cascade.bank]);
        for (bank, told) in banks.zip(&mut self.told) {
            told.filter = Some(change(&bank.filter).map_err(|error| SettingsError::new("filter", error))?);
            *bank = told.filterbank()?;
        }
        Ok(self)
    }
}
