//! Cases: TOML files that say what to run and what must come of it. `docs/cases.md` describes them.
//!
//! A file becomes one or more [`Case`]s, each of which is checked into a [`Job`]. Running a job on an engine
//! gives an [`Outcome`], which is plain data. A [`Suite`] does that for many jobs and engines.
//! A [`Generator`] makes test signals, and their [`Description`] grades what another implementation makes of them.

mod baseline;
mod family;
mod generate;
mod grade;
mod inputs;
mod job;
mod keys;
mod kinds;
mod measured;
mod outcome;
mod parse;
mod search;
mod sources;
mod suite;

pub use baseline::{Baseline, Change, Changes, Trend};
pub use family::{Family, Impossible};
pub use generate::{Description, Generator, Signal, SignalSettings};
pub use grade::{Fit, Submission};
pub use inputs::{InputText, Inputs};
pub use job::{Conditions, Job};
pub use keys::{Keys, Sweeps};
pub use kinds::{Kind, timing::Profiles};
pub use measured::{Findings, Measured};
pub use outcome::{Bound, Check, Detail, FORMAT_VERSION, Outcome, Report, Status};
pub use parse::{Case, CaseError, read_keys};
pub use search::{KernelTuning, Tuning};
pub use sources::{built_in, load, select};
pub use suite::{Suite, SuiteStudy};
