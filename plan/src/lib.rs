//! Filterbanks and their inversions as checked types. Nothing here reads a file or a flag.
//!
//! A [`Cascade`] of [`Filterbank`]s says how to channelize. The [`Metadata`] of some spectra and the user's [`Choices`]
//! give an [`Inversion`], and a [`Plan`] adds the tables that the fast engines use.

mod beamformer;
mod cascade;
mod channel_list;
mod choices;
mod convention;
mod dedispersion;
mod designs;
mod filterbank;
mod geometry;
mod grouping;
mod inversion;
mod metadata;
mod method;
mod observation;
mod plan;
mod recorded_bank;
mod resolved;
mod selection;
mod spectral_taper;
mod station;
mod station_grid;
mod weights;

pub use beamformer::Beamformer;
pub use cascade::Cascade;
pub use channel_list::{ChannelList, ChannelRange};
pub use choices::{Choices, Configuration, Dc};
pub use convention::{Channelizer, Convention};
pub use dedispersion::{DISPERSION, Dedispersion};
pub use designs::remembered_filter;
pub use filterbank::{Alignment, ChannelOrder, Filterbank, check_decimation};
pub use geometry::{Geometry, MAX_CHANNELS, MAX_FFT_LENGTH, check_channel_count};
pub use inversion::{AlignmentSource, Analysis, Inversion};
pub use ipfb_filters::{Trapezoid, Window};
pub use metadata::Metadata;
pub use method::{DUAL_PERIODS, Method, OverlapSave, Synthesis, Taper};
pub use observation::{Observation, Placement, StartTime};
pub use plan::Plan;
pub use recorded_bank::RecordedBank;
pub use resolved::Resolved;
pub use selection::{ChannelSelection, Selected};
pub use spectral_taper::{SpectralTaper, WindowChoice};
pub use station::Station;
pub use station_grid::STATION_CHANNELS;

/// A setting that cannot work, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    /// The setting at fault, as a TOML key.
    pub key: &'static str,
    message: String,
}

type Result<T, E = SettingsError> = std::result::Result<T, E>;

impl SettingsError {
    /// An error in the setting `key`.
    pub fn new(key: &'static str, message: impl ToString) -> Self {
        Self { key, message: message.to_string() }
    }

    /// The error for a setting that nothing gives.
    pub fn missing(key: &'static str, example: &str) -> Self {
        let remedy = format!("give it, as in --{} {example}, or a --preset", key.replace('_', "-"));
        Self::new(key, format!("the setting {key} is missing: {remedy}"))
    }
}

/// Returns the error that refuses the setting `key`, with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($key:expr, $($message:tt)+) => { return Err($crate::SettingsError::new($key, format!($($message)+)).into()) };
}

/// Refuses the setting `key` unless `condition` holds. The message is formatted only then.
#[macro_export]
macro_rules! require {
    ($condition:expr, $key:expr, $($message:tt)+) => {
        bool::ok_or_else($condition, || $crate::SettingsError::new($key, format!($($message)+)))?
    };
}

/// Names the multiples of `unit` on either side of `value`, leaving out any below `least`.
fn nearest_multiples(value: usize, unit: usize, least: usize) -> String {
    let below = value / unit * unit;
    if below < least {
        format!("the nearest value that works is {}", least.next_multiple_of(unit))
    } else {
        format!("the nearest values that work are {below} and {}", below + unit)
    }
}

/// Names the divisors of `whole` on either side of `value`, among those that `work`.
fn nearest_divisors(whole: usize, value: usize, work: impl Fn(usize) -> bool) -> String {
    let serves = |&count: &usize| count != value && whole.is_multiple_of(count) && work(count);
    let fewer = (1..=value.min(whole)).rev().find(serves);
    let more = (value.max(1)..=whole).find(serves);
    Vec::from_iter(fewer.iter().chain(&more).map(usize::to_string)).join(" or ")
}
