//! How fast the engines run: the published shapes, the SKA's bands, and the bounds that a machine sets.

mod shapes;
mod timing;
mod workload;

pub use shapes::{BANDS, Band, PUBLISHED, PublishedShape};
pub use timing::{Effort, Rate, Timing};
pub use workload::Workload;
