//! What a recording shows of its own filterbank, at the seams between its channels.
//!
//! Neighbouring channels of an oversampled bank hold the same signal around the frequency between them. A [`SeamMeter`]
//! only measures how the two copies compare. [`Seams::settle`] decides what that means for an inversion.

mod edges;
mod meter;
mod neighbours;
mod survey;
mod verdict;

pub use edges::Seam;
pub use meter::SeamMeter;
pub use survey::{Misfit, PhaseStep, Seams};
