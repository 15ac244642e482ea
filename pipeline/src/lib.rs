//! Source, transform, sink: the one loop that carries samples, and the jobs that use it.

mod channelize;
mod compare;
mod convert;
mod driver;
mod flow;
mod invert;
mod levels;
mod seams;
mod stream;
mod study;

pub use channelize::{ChannelizeJob, Channelized, Splitter};
pub use compare::{Compared, Comparison, compare};
pub use convert::convert;
pub use driver::{Driver, check_memory};
pub use flow::{Input, Outlet, Output, Transform, copy, pump};
pub use invert::{Assembly, Axis, InvertJob, Inverted, Manifest, PartJob, Place, RunContext};
use ipfb_engine::EngineError;
use ipfb_formats::FormatError;
pub use ipfb_formats::{Destination, Written};
pub use ipfb_plan::ChannelSelection;
use ipfb_plan::SettingsError;
pub use levels::Levels;
pub use seams::{Misfit, PhaseStep, Seam, SeamMeter, Seams};
pub use stream::Stream;
pub use study::Study;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A setting cannot work.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// An engine could not do its work.
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// What a job gives, or why it failed.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Told how much of a job is done, and of how much.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);
