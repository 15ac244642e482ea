//! Cases: TOML files that say what to run and what must come of it. `docs/cases.md` describes them.
//!
//! A file becomes one or more [`Case`]s, each of which is checked into a [`Job`]. Running a job on an engine
//! gives an [`Outcome`], which is plain data. A [`Suite`] does that for many jobs and engines.

mod agreement;
mod job;
mod keys;
mod measured;
mod outcome;
mod parse;
mod round_trip;
mod sources;
mod suite;
mod throughput;
mod timing;

pub use job::{Conditions, Job};
pub use keys::{Keys, Kind, Sweeps};
pub use measured::Measured;
pub use outcome::{Bound, Check, Detail, FORMAT_VERSION, Headed, Outcome, Report, Status};
pub use parse::{Case, CaseError, read_keys};
pub use sources::{built_in, load, select};
pub use suite::{Announce, Measurements, Suite};
pub use timing::{Profiles, pulsar_of};
