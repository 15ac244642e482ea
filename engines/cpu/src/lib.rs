//! The CPU engines and the streaming channelizer.

mod cascade;
mod channelizer;
mod fused;
mod lanes;
#[allow(unsafe_code, reason = "it writes as the engine does, past the cache")]
mod peak;
mod reference;
mod staged;
mod workers;

pub use cascade::Channelizer;
pub use fused::{Fused, Rounded, Rounder, Site};
pub use lanes::simd_levels;
pub use peak::{PeakRates, peak_rates};
pub use reference::Reference;
pub use staged::Staged;

type Result<T, E = ipfb_engine::EngineError> = std::result::Result<T, E>;
