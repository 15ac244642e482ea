//! The CPU engines and the streaming channelizer.

mod channelizer;
mod fused;
mod lanes;
mod reference;
mod staged;
mod workers;

pub use channelizer::Channelizer;
pub use fused::Fused;
pub use lanes::simd_levels;
pub use reference::Reference;
pub use staged::Staged;
