//! The table of settings.

use std::path::PathBuf;

use ipfb_filters::Filter;
use ipfb_plan::{
    Alignment, ChannelOrder, ChannelRange, Channelizer, Dc, MAX_CHANNELS, Method, SpectralTaper, Taper,
};
use ipfb_signal::{Oversampling, choice};

use self::Purpose::{Bench, Channelize, Convert, Design, Generate, Grade, Info, Invert, Judge, Tune};
use crate::{Designer, Preset, Table, table};

choice! {
    /// What settings are given for.
    Purpose {
        /// Designing a filter
        Design = "design",
        /// Making a test signal
        Generate = "generate",
        /// Splitting a series into channels
        Channelize = "channelize",
        /// Joining channels
        Invert = "invert",
        /// Writing a recording in another format
        Convert = "convert",
        /// Describing a recording or a filter
        Info = "info",
        /// Running cases, sweeps or a study of bit widths
        Judge = "cases and sweeps",
        /// Timing an engine
        Bench = "bench",
        /// Searching for the fastest block
        Tune = "tune",
        /// Judging another implementation's output
        Grade = "grade",
    }
}

const ALL: &[Purpose] = Purpose::ALL;
/// Those that run an engine on the user's block.
const RUN: &[Purpose] = &[Invert, Judge, Bench];
/// Those that only need to know an inversion's band and period.
const STIMULUS: &[Purpose] = &[Generate, Grade];
/// Those that record a filterbank in a header.
const RECORD: &[Purpose] = &[Channelize, Convert];
const DESIGN: &[Purpose] = &[Design];
const GENERATE: &[Purpose] = &[Generate];
const INFO: &[Purpose] = &[Info];
const INVERT: &[Purpose] = &[Invert];
const TUNE: &[Purpose] = &[Tune];

const BANK: &str = "Filterbank";
const FILTER: &str = "Filter";
pub const SINGLE_STAGE: &str = "Single-stage design";
pub const TWO_STAGE: &str = "Two-stage design";
const INVERSION: &str = "Inversion";
pub const FFT: &str = "FFT method";
pub const DUAL: &str = "Dual method";
pub const STATION: &str = "Two filterbanks, as in SKA-Low";
pub const SKY: &str = "Time and sky, in place of a header's";
const ALIGNMENT: &str = "Other conventions";

const PLACED: &str = "with --dm, or for an output that has a header";
const TIMED: &str = "with --dm or a fitted taper, or for an output that has a header";
const TAPERED: &str = "for an inversion or its taper";

table! {
    /// What a user has said about a filterbank and its inversion, not yet checked.
    ///
    /// One set serves flags, TOML and Python: `--fft-length` is `fft_length`.
    Settings for Purpose;
    BANK {
        /// A telescope's settings, which any other setting overrides
        preset: Preset = "NAME" for ALL;
        /// The analysis filterbank's conventions
        channelizer: Channelizer = "NAME" for ALL;
        /// The analysis FFT length
        channels: usize = "M" for ALL;
        /// Only this many central channels are kept, by default in ascending order
        kept_channels: usize = "n" for RUN | TUNE | STIMULUS | RECORD | INFO | DESIGN;
        /// The oversampling ratio, such as 4/3
        oversampling: Oversampling = "RATIO" for ALL;
    }
    FILTER {
        /// The prototype filter's taps, as text, CSV, .coe, .mem, C, .npy or MAT v5
        filter: PathBuf = "FILE" for ALL;
        /// The variable, array or column that holds the taps [default: h, or the only one]
        filter_variable: String = "NAME" for ALL, only "with a MAT file";
        /// The base of taps that are bare digits, as in a .mem file
        taps_base: u32 = "2|10|16" for ALL, only "with a file of taps that does not give its base";
        /// The bits of each tap, where those are in two's complement
        taps_bits: u32 = "n" for ALL, only "with binary or hexadecimal taps";
        /// Design the filter
        design: Designer = "NAME" for ALL;
    }
    SINGLE_STAGE {
        /// The filter's order over the number of channels [default: 12]
        taps_per_channel: usize = "n" for ALL;
    }
    TWO_STAGE {
        /// The filter's order over the decimation [default: 28]
        taps_per_step: usize = "n" for ALL;
        /// How many times shorter the first design is [default: 32, or less for a small bank]
        stuffing: usize = "Z" for RUN | TUNE | GENERATE | RECORD | INFO | DESIGN;
        /// A factor on the stop band's edge [default: 0.996]
        edge: f64 = "FACTOR" for RUN | TUNE | GENERATE | RECORD | INFO | DESIGN;
    }
    INVERSION {
        /// How to invert [default: fft]
        method: Method = "NAME" for RUN | TUNE | STIMULUS;
        /// The window across each output channel [default: none]
        spectral_taper: SpectralTaper = "NAME" for RUN | TUNE | STIMULUS | DESIGN, only TAPERED;
        /// The share of the band in the Tukey spectral taper's two edges, up to 1 [default: 0.5]
        spectral_taper_width: f64 = "SHARE" for RUN | TUNE | STIMULUS | DESIGN, only "with --spectral-taper tukey";
        /// Join the channels into this many [default: one for each filterbank]
        output_channels: usize = "O" for RUN | TUNE | STIMULUS | INFO | DESIGN;
        /// The frequency that becomes zero
        dc: Dc = "NAME" for RUN | TUNE | STIMULUS;
        /// Remove this dispersion measure within each output channel, in pc/cm³
        dm: f64 = "DM" for RUN | STIMULUS;
    }
    FFT {
        /// Spectra in each block [default: from the filter; 256 for SKA-Low, 512 for SKA-Mid]
        fft_length: usize = "N" for RUN | TUNE | STIMULUS | DESIGN, only TAPERED;
        /// Spectra discarded at each end of a block [default: from the filter; 48 for SKA-Low, 128 for SKA-Mid]
        overlap: usize = "V" for RUN | TUNE | STIMULUS;
        /// The window along time [default: tukey]
        taper: Taper = "NAME" for RUN | TUNE;
        /// Spectra in each edge of the Tukey window [default: the overlap]
        taper_edge: usize = "E" for RUN, only "with the Tukey taper";
        /// Leave the filter's pass-band ripple uncorrected
        deripple: bool = "false" for RUN | TUNE;
    }
    DUAL {
        /// The most that any sample may err by, in dB relative to the largest [default: -125]
        target_db: f64 = "dB" for RUN | TUNE | STIMULUS | DESIGN, only "for a dual filter";
        /// The taps that the synthesis filter has more at each end, in place of a target
        dual_margin: usize = "A" for RUN | TUNE | STIMULUS | DESIGN, only "for a dual filter";
    }
    STATION {
        /// A station's filterbank comes first, and these of its channels are kept
        station_channels: ChannelRange = "FIRST-LAST" for RUN | TUNE | STIMULUS | RECORD | INFO | DESIGN;
        /// The station's FFT length, at 32/27 [default: 1024]
        station_size: usize = "M" for RUN | TUNE | STIMULUS | RECORD | INFO;
        /// The station's taps [default: none for a telescope's recording, or else a design of 19 for each channel]
        station_filter: PathBuf = "FILE" for RUN | TUNE | GENERATE | RECORD | INFO, only "where the station is run or undone";
        /// The input time that the station's spectrum 0 describes [default: the centre of its taps; 9216 for SKA-Low]
        station_delay: f64 = "τ" for INVERT, only "where the station is undone";
        /// Leave the station filter's pass-band ripple uncorrected
        station_deripple: bool = "false" for RUN | TUNE, only "where the station is undone";
        /// Undo only the last filterbank, or both [default: both]
        undo_stages: u8 = "1|2" for RUN | TUNE | STIMULUS | INFO;
    }
    SKY {
        /// The time between the last filterbank's input samples, in microseconds
        sample_time: f64 = "µs" for RUN | TUNE | STIMULUS | RECORD | DESIGN, only TIMED;
        /// The sky frequency of the channelizer's zero frequency
        sky_frequency: f64 = "MHz" for RUN | STIMULUS | RECORD, only PLACED;
        /// Sky frequency falls as the samples' frequency rises
        lower_sideband: bool = "true" for RUN | STIMULUS | RECORD, only PLACED;
    }
    ALIGNMENT {
        /// The order of the channels
        channel_order: ChannelOrder = "NAME" for RUN | TUNE | STIMULUS | RECORD | INFO;
        /// How many of the channelizer's spectra come before the first in hand [default: 0, or from OBS_OFFSET]
        first_spectrum: u64 = "k" for RUN | TUNE | GENERATE | RECORD | INFO;
        /// The input time that spectrum 0 describes, in whole or half samples
        delay: f64 = "τ" for RUN | TUNE | GENERATE | RECORD | INFO;
        /// The input time at which every channel's mixer has zero phase, in samples
        mixer_origin: i64 = "φ" for RUN | TUNE | STIMULUS | RECORD | INFO;
        /// The channelizer's gain for a tone at a channel's centre
        gain: f64 = "G" for RUN | RECORD | INFO;
        /// Do not ask the seams between channels for the phase origin and convention
        seams: bool = "false" for INVERT;
    };
    /// Taps that are already in memory.
    taps: Filter,
    /// The station's taps, if they are already in memory.
    station_taps: Filter,
    /// The station's ratio, from a header.
    station_oversampling: Oversampling,
    /// The station's delay, mixer origin and gain, from a header.
    station_timing: Alignment,
    /// A file of requirements that a taper is fitted to, in place of the SKA's. A case has this as a key.
    requirements: PathBuf,
    /// The margin that a fitted taper meets them by. A case has this as a key.
    margin_db: f64,
}

impl Settings {
    /// The keys that TOML can set.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        Self::FIELDS.iter().map(|field| field.key)
    }

    /// Whether they give the prototype filter in any way.
    pub(crate) fn names_filter(&self) -> bool {
        self.filter.is_some() || self.taps.is_some() || self.design.is_some()
    }

    fn clear(&mut self, sections: &[&str]) {
        let fields = Self::FIELDS.iter().filter(|field| sections.contains(&field.section));
        fields.for_each(|field| drop((field.set)(self, None)));
    }

    /// These settings, with the gaps filled from `weaker`.
    ///
    /// Settings that say the same thing in different ways override each other: a filter file replaces a
    /// design, a named channelizer replaces a stated delay, mixer origin and gain, and a method replaces the
    /// other one's settings.
    #[must_use]
    pub fn over(self, mut weaker: Self) -> Self {
        if self.names_filter() {
            weaker = Self { filter: None, taps: None, ..weaker };
            if weaker.design.take() != self.design {
                weaker.clear(&[SINGLE_STAGE, TWO_STAGE]);
            }
        }
        if self.channelizer.is_some() {
            weaker = Self { delay: None, mixer_origin: None, gain: None, ..weaker };
        }
        if self.spectral_taper.is_some_and(|taper| taper != SpectralTaper::Tukey) {
            weaker.spectral_taper_width = None;
        }
        if self.method == Some(Method::Dual) {
            weaker.clear(&[FFT]);
        }
        if self.method == Some(Method::Fft) || self.given().any(|field| field.section == DUAL) {
            weaker.clear(&[DUAL]);
        }
        self.or(weaker)
    }

    /// These settings, with the gaps filled from their preset, and from any firmware or order that fixes a size.
    #[must_use]
    pub fn with_preset(&self) -> Self {
        let mut settings = self.clone().over(self.preset.map_or_default(Preset::settings));
        if let Some((channels, kept, ratio)) = settings.channelizer.and_then(Channelizer::firmware_sizes) {
            settings.channels.get_or_insert(channels);
            settings.kept_channels.get_or_insert(kept);
            settings.oversampling.get_or_insert(ratio);
        }
        if settings.channel_order == Some(ChannelOrder::Critical)
            && let (Some(channels @ ..=MAX_CHANNELS), Some(ratio)) =
                (settings.channels, settings.oversampling)
        {
            settings.kept_channels.get_or_insert(ratio.critical(channels));
        }
        settings
    }
}
