//! Filters and spectral tapers: designing them, and measuring what they do.

/// Returns a [`FilterError`] with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        bool::ok_or_else($condition, || $crate::FilterError(format!($($message)+)))?
    };
}

mod design;
mod dual;
mod filter;
mod fit;
mod measure;
mod ringing;
mod toeplitz;
mod window;

pub use design::{Design, MAX_SOLVED_ORDER};
pub use dual::{Dual, Margin};
pub use filter::{Filter, MAX_TAPS};
pub use fit::MAX_MARGIN_DB;
pub use measure::Measurement;
pub use ringing::Mask;
pub use window::{Trapezoid, Window};

/// Why taps are no prototype filter, or why one cannot be designed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(String);

type Result<T, E = FilterError> = std::result::Result<T, E>;
