//! DADA files: an ASCII header, padded with NULs, then samples.

mod header;
pub(crate) mod layout;
mod observation;

pub use header::{Header, MAX_HEADER_BYTES};
pub use observation::{Observation, StartTime};
