//! What users say, and the one place that turns it into checked types.
//!
//! Flags, the keys of a case and Python's keywords all come from the one table of [`Settings`]. A [`Resolver`] lays them
//! over a recording's metadata and a preset, and gives the types of `ipfb-plan`. It notes each setting that it reads, so
//! that its [`Usage`] can refuse one that had no effect.

mod design;
mod preset;
mod resolver;
mod settings;
mod spectral_taper;
mod station;
mod table;
mod usage;

pub use design::{Designed, Designer, FilterKind};
pub use preset::Preset;
pub use resolver::Resolver;
pub use settings::{Purpose, Settings};
pub use table::{Field, Table};
pub use usage::Usage;

type Result<T, E = ipfb_plan::SettingsError> = std::result::Result<T, E>;

/// A setting of a [`Resolver`], which is thereby noted as used.
macro_rules! read {
    ($resolver:ident . $key:ident) => {{
        $resolver.usage.note(stringify!($key));
        $resolver.settings.$key.clone()
    }};
}
use read;
