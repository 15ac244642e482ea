//! From what a user says to what an engine needs.
//!
//! Flags, cases, headers and presets all become [`Settings`]. These are checked once, into a [`Bank`] for
//! channelizing or an [`Inversion`] for inverting. A [`Plan`] adds the tables that the fast engines use.

mod bank;
mod cascade;
mod channel_list;
mod choices;
mod dedispersion;
mod designs;
mod dual;
mod geometry;
mod inversion;
mod plan;
mod preset;
mod resolve;
mod settings;
mod two_stages;
mod weights;

pub use bank::{Bank, Timing};
pub use cascade::{Cascade, Station};
pub use channel_list::{ChannelList, ChannelRange};
pub use choices::{ChannelOrder, Channelizer, Dc, Designer, FilterKind, Method, SpectralTaper, Taper};
pub use dedispersion::{DISPERSION, Dedispersion};
pub use designs::Designed;
pub use dual::DUAL_PERIODS;
pub use geometry::{Geometry, MAX_CHANNELS, MAX_FFT_LENGTH, check_channel_count};
pub use inversion::{Analysis, Inversion, TimingSource};
pub use plan::Plan;
pub use preset::Preset;
pub use resolve::Resolved;
pub use settings::Settings;

/// A setting that cannot work, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    /// The setting at fault, as a TOML key.
    pub key: &'static str,
    message: String,
}

impl SettingsError {
    /// An error in the setting `key`.
    pub fn new(key: &'static str, message: impl ToString) -> Self {
        Self { key, message: message.to_string() }
    }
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
