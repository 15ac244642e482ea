//! How fast the engines run: the published shapes, the SKA's bands, and the bounds that a machine sets.

mod machine;
mod roofline;
mod shapes;
mod throughput;
mod timing;
mod tune;
mod workload;

pub use machine::Machine;
pub use roofline::{Bound, Cost, Device};
pub use shapes::{BANDS, Band, PUBLISHED, PublishedShape};
pub use throughput::{Change, Earlier, RealTime, Throughput};
pub use timing::{Effort, MAX_ERROR, Timing};
pub use tune::{Candidate, Choice, tune};
pub use workload::Workload;
