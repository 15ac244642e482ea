//! Cases: TOML files that say what to run and what must come of it. `docs/cases.md` describes them.
//!
//! A file becomes one or more [`Case`]s, each of which is checked into a [`Job`]. Running a job on an engine
//! gives an [`Outcome`], which is plain data.

mod agreement;
mod job;
mod keys;
mod outcome;
mod parse;
mod round_trip;
mod sources;
mod timing;

pub use job::{Conditions, Job};
pub use keys::{Keys, Kind, Sweeps};
pub use outcome::{Bound, Check, Detail, FORMAT_VERSION, Outcome, Report, Status};
pub use parse::{Case, CaseError};
pub use sources::{built_in, load};
pub use timing::{Profiles, pulsar_of};
