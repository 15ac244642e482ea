//! Prototype filters: designing them, and measuring what they do.

mod design;
mod dual;
mod filter;
mod measure;
mod toeplitz;

pub use design::{Design, MAX_SOLVED_ORDER};
pub use dual::{Dual, Margin};
pub use filter::{Filter, MAX_TAPS};
pub use measure::Measurement;

/// Why taps are no prototype filter, or why one cannot be designed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(String);
