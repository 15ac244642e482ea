//! Limits on spurious power. Tapers are fitted to them, and sweeps are judged against them.

mod limits;

pub use limits::*;
