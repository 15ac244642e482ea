//! How fast the engines run: the published shapes, the SKA's bands, and the bounds that a machine sets.

mod benchmark;
mod machine;
mod roofline;
mod shapes;
mod throughput;
mod tune;
mod variants;
mod workload;

pub use benchmark::{Benchmark, Effort, MAX_ERROR};
pub use machine::Machine;
pub use roofline::{Cost, Device, RateBound};
pub use shapes::{BANDS, Band, PUBLISHED, PublishedShape};
pub use throughput::{Change, Earlier, RealTime, Throughput};
pub use tune::{Candidate, Sizes, tune};
pub use variants::{VariantTrial, tune_variants};
pub use workload::Workload;
