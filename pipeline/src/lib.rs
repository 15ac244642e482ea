//! Read, process, write: the one streaming driver, and the jobs on files that use it.

mod channelize;
mod compare;
mod convert;
mod driver;
mod header;
mod invert;
mod levels;
mod output;
mod pieces;
mod stream;

pub use channelize::{ChannelizeJob, Channelized, cascade_for};
pub use compare::{Comparison, compare};
pub use convert::convert;
pub use driver::{Driver, check_memory};
pub use header::synthetic_observation;
pub use invert::{Assembly, Axis, InvertJob, Inverted, Means, PartJob, Place, Wanted, Whole};
use ipfb_engine::EngineError;
use ipfb_formats::{FormatError, Reader};
use ipfb_plan::SettingsError;
pub use levels::Levels;
pub use output::{Destination, Output, Written, check_no_overflow};
pub use pieces::{read_into, read_series};
pub use stream::Stream;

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

/// Told how much of a job is done, and of how much.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Bytes that a job reads at once, where no engine sets the size.
const PIECE_BYTES: usize = 1 << 20;

/// Blames a message on the input file.
fn in_file(reader: &Reader) -> impl Fn(String) -> Error + use<> {
    let path = reader.path().to_owned();
    move |message| FormatError::new(&path, message).into()
}
