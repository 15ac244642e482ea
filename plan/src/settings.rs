use std::path::PathBuf;

use ipfb_filters::Filter;
use ipfb_signal::Oversampling;
use serde::{Deserialize, Serialize};

use crate::{
    ChannelOrder, ChannelRange, Channelizer, Dc, Designer, Method, Preset, SpectralTaper, Taper, Timing,
};

/// Declares [`Settings`] with every field optional, and the merge that must name them all.
macro_rules! settings {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)*) => {
        /// What a user has said about a filterbank and its inversion, not yet checked.
        ///
        /// One set serves flags and TOML: `--fft-length` is `fft_length`.
        #[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
        #[command(about = None, long_about = None)]
        pub struct Settings {
            $($(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl Settings {
            /// The keys that TOML can set.
            pub fn keys() -> impl Iterator<Item = &'static str> {
                [$(stringify!($field)),*].into_iter().filter(|&key| !["taps", "station_taps", "station_timing", "station_oversampling"].contains(&key))
            }

            fn or(self, other: Self) -> Self {
                Self { $($field: self.$field.or(other.$field),)* }
            }
        }
    };
}

const BANK: &str = "Filterbank";
const FILTER: &str = "Filter";
const INVERSION: &str = "Inversion";
const STATION: &str = "Two filterbanks, as in SKA-Low";
const SKY: &str = "Dedispersion";
const RECORDING: &str = "Recordings from other channelizers";

settings! {
    /// A telescope's settings, which any other setting overrides
    #[arg(long, value_name = "NAME", help_heading = BANK)]
    preset: Preset,
    /// The analysis filterbank's conventions
    #[arg(long, value_name = "NAME", help_heading = BANK)]
    channelizer: Channelizer,
    /// The analysis FFT length
    #[arg(long, value_name = "M", help_heading = BANK)]
    channels: usize,
    /// Only this many central channels are kept, in ascending order
    #[arg(long, value_name = "n", help_heading = BANK)]
    kept_channels: usize,
    /// The oversampling ratio, such as 4/3
    #[arg(long, value_name = "RATIO", help_heading = BANK)]
    oversampling: Oversampling,
    /// The time between the last filterbank's input samples, in microseconds
    #[arg(long, value_name = "µs", help_heading = BANK)]
    sample_time: f64,

    /// The prototype filter's taps, as text, .npy or MAT v5
    #[arg(long, value_name = "FILE", help_heading = FILTER)]
    filter: PathBuf,
    /// The variable of a MAT file that holds the taps [default: h, or the only vector]
    #[arg(long, value_name = "NAME", help_heading = FILTER)]
    filter_variable: String,
    /// Taps that are already in memory
    #[arg(skip)]
    #[serde(skip_deserializing, skip_serializing)]
    taps: Filter,
    /// Design the filter
    #[arg(long, value_name = "NAME", help_heading = FILTER, conflicts_with = "filter")]
    design: Designer,
    /// Single stage: the filter's order over the number of channels [default: 12]
    #[arg(long, value_name = "n", help_heading = FILTER)]
    taps_per_channel: usize,
    /// Two stage: the filter's order over the step [default: 28]
    #[arg(long, value_name = "n", help_heading = FILTER)]
    taps_per_step: usize,
    /// Two stage: how many times shorter the first design is [default: 32, or less for a small bank]
    #[arg(long, value_name = "Z", help_heading = FILTER)]
    stuffing: usize,
    /// Two stage: a factor on the stop band's edge [default: 0.996]
    #[arg(long, value_name = "FACTOR", help_heading = FILTER)]
    edge: f64,

    /// How to invert [default: fft]
    #[arg(long, value_name = "NAME", help_heading = INVERSION)]
    method: Method,
    /// Dual: the most that any sample may err by, relative to the largest [default: -125]
    #[arg(long, value_name = "dB", allow_negative_numbers = true, help_heading = INVERSION)]
    target_db: f64,
    /// Dual: the taps added at each end of the filter, in place of a target
    #[arg(long, value_name = "A", conflicts_with = "target_db", help_heading = INVERSION)]
    dual_margin: usize,
    /// Spectra in each block [default: from the filter; 256 for SKA-Low, 512 for SKA-Mid]
    #[arg(long, value_name = "N", help_heading = INVERSION)]
    fft_length: usize,
    /// Spectra discarded at each end of a block [default: from the filter; 48 for SKA-Low, 128 for SKA-Mid]
    #[arg(long, value_name = "V", help_heading = INVERSION)]
    overlap: usize,
    /// The window along time [default: tukey]
    #[arg(long, value_name = "NAME", help_heading = INVERSION)]
    taper: Taper,
    /// Spectra in each edge of the Tukey window [default: the overlap]
    #[arg(long, value_name = "E", help_heading = INVERSION)]
    taper_edge: usize,
    /// Leave the filter's pass-band ripple uncorrected
    #[arg(long = "no-deripple", num_args = 0, default_missing_value = "false", help_heading = INVERSION)]
    deripple: bool,
    /// The window across each output channel [default: none]
    #[arg(long, value_name = "NAME", help_heading = INVERSION)]
    spectral_taper: SpectralTaper,
    /// Join the channels into this many [default: one for each filterbank]
    #[arg(long, value_name = "O", help_heading = INVERSION)]
    output_channels: usize,
    /// The frequency that becomes zero
    #[arg(long, value_name = "NAME", help_heading = INVERSION)]
    dc: Dc,

    /// A station's filterbank comes first, and these of its channels are kept
    #[arg(long, value_name = "FIRST-LAST", help_heading = STATION)]
    station_channels: ChannelRange,
    /// The station's FFT length, at 32/27 [default: 1024]
    #[arg(long, value_name = "M", help_heading = STATION)]
    station_size: usize,
    /// The station's taps [default: a single-stage design of 19 for each channel]
    #[arg(long, value_name = "FILE", help_heading = STATION)]
    station_filter: PathBuf,
    /// Leave the station filter's pass-band ripple uncorrected
    #[arg(long = "no-station-deripple", num_args = 0, default_missing_value = "false", help_heading = STATION)]
    station_deripple: bool,
    /// Undo only the last filterbank, or both [default: both]
    #[arg(long, value_name = "1|2", help_heading = STATION)]
    undo_stages: u8,
    /// The station's taps, if they are already in memory
    #[arg(skip)]
    #[serde(skip_deserializing, skip_serializing)]
    station_taps: Filter,
    /// The station's ratio, from a header
    #[arg(skip)]
    #[serde(skip_deserializing, skip_serializing)]
    station_oversampling: Oversampling,
    /// The station's delay, mixer origin and gain, from a header
    #[arg(skip)]
    #[serde(skip_deserializing, skip_serializing)]
    station_timing: Timing,

    /// Remove this dispersion measure within each output channel, in pc/cm³
    #[arg(long, value_name = "DM", help_heading = SKY)]
    dm: f64,
    /// The sky frequency of the channelizer's zero frequency, where no header gives it
    #[arg(long, value_name = "MHz", help_heading = SKY)]
    sky_frequency: f64,
    /// Sky frequency falls as the samples' frequency rises, where no header says so
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = SKY)]
    lower_sideband: bool,

    /// The order of the input's channels
    #[arg(long, value_name = "NAME", help_heading = RECORDING)]
    channel_order: ChannelOrder,
    /// How many spectra the channelizer made before the input's first [default: 0, or from OBS_OFFSET]
    #[arg(long, value_name = "k", help_heading = RECORDING)]
    first_spectrum: u64,
    /// The input time that spectrum 0 describes, in whole or half samples
    #[arg(long, value_name = "τ", allow_negative_numbers = true, help_heading = RECORDING)]
    delay: f64,
    /// The input time at which every channel's mixer has zero phase, in samples
    #[arg(long, value_name = "φ", allow_negative_numbers = true, help_heading = RECORDING)]
    mixer_origin: i64,
    /// The channelizer's gain for a tone at a channel's centre
    #[arg(long, value_name = "G", allow_negative_numbers = true, help_heading = RECORDING)]
    gain: f64,
}

impl Settings {
    /// These settings, with the gaps filled from `weaker`.
    ///
    /// Settings that say the same thing in different ways override each other: a filter file replaces a
    /// design, a named channelizer replaces a stated delay, mixer origin and gain, and a method replaces the
    /// other one's settings.
    #[must_use]
    pub fn over(self, mut weaker: Self) -> Self {
        if self.filter.is_some() || self.taps.is_some() || self.design.is_some() {
            (weaker.filter, weaker.taps) = (None, None);
            if weaker.design != self.design {
                weaker = Self {
                    design: None,
                    taps_per_channel: None,
                    taps_per_step: None,
                    stuffing: None,
                    edge: None,
                    ..weaker
                };
            }
        }
        if self.channelizer.is_some() {
            (weaker.delay, weaker.mixer_origin, weaker.gain) = (None, None, None);
        }
        if self.is_dual() {
            weaker = Self {
                fft_length: None,
                overlap: None,
                taper: None,
                taper_edge: None,
                deripple: None,
                ..weaker
            };
        }
        if self.method == Some(Method::Fft) || self.target_db.is_some() || self.dual_margin.is_some() {
            (weaker.target_db, weaker.dual_margin) = (None, None);
        }
        self.or(weaker)
    }

    /// These settings, with the gaps filled from their preset.
    #[must_use]
    pub fn with_preset(&self) -> Self {
        let settings = self.clone().over(self.preset.map(Preset::settings).unwrap_or_default());
        match settings.channelizer {
            Some(Channelizer::LowCbf) => settings.or(crate::bank::firmware_geometry()),
            _ => settings,
        }
    }
}
