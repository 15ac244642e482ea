//! The equations of `docs/maths.md` in double precision, written to be read beside them.
//!
//! This is the judge of every fast engine and channelizer. It takes only checked settings from `ipfb-plan`
//! and derives its own taper, response, delay and gain, so that a wrong plan fails a case.

mod channelize;
mod dual;
mod invert;
pub mod pulsar;
pub mod signals;

pub use channelize::{alignment, channelize, channelize_all, channelize_through};
pub use invert::Inverter;
