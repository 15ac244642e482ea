//! The files that ipfb reads and writes.
//!
//! A [`Reader`] is the [`Source`] of a recording in any [`Format`], and a [`Writer`] is the [`Sink`]. Both describe it
//! by the same `Metadata`. What is odd about a file and does not stop the job is told through the `log` crate, as a warning.

mod claim;
pub mod dada;
mod error;
mod foreign;
mod format;
mod input;
mod integers;
mod npy;
mod output;
mod reader;
pub mod taps;
mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use claim::{Claim, keep_inputs_claimed};
pub use dada::Dropped;
use error::note;
pub use error::{At, FormatError};
pub use format::{Contents, Files, Format, Storage};
pub use input::{InputFile, read_text};
use ipfb_signal::Rounding;
pub use ipfb_signal::Shape;
pub use output::{OutputFile, folder_beside, remove_unfinished_files, write_folder};
pub use reader::Reader;
pub use writer::{Destination, Writer, Written, check_no_overflow};

type Result<T, E = FormatError> = std::result::Result<T, E>;

/// Bytes that are handled at once, where nothing else sets the size.
pub const PIECE_BYTES: usize = 1 << 20;

/// Where samples come from, as rows of `[channel][polarisation]` in time order.
pub trait Source: Send {
    /// The size and format of what it gives.
    fn shape(&self) -> Shape;

    /// Fills an aligned buffer with the next rows, and gives their number: fewer only at the end.
    fn read(&mut self, rows: &mut [u8]) -> Result<usize>;
}

/// Where samples go.
pub trait Sink: Send {
    /// Takes the next rows, which are aligned.
    fn write(&mut self, rows: &[u8]) -> Result<()>;

    /// If it stores integers: where it says how it makes them, once it has seen enough rows to set their level.
    fn rounding(&self) -> Option<Arc<OnceLock<Rounding>>> {
        None
    }

    /// Takes the next rows as integers that were made by its [`Self::rounding`], and the count of parts that clipped.
    fn write_rounded(&mut self, _integers: &[u8], _clipped: u64) -> Result<()> {
        unreachable!("only a sink that has given its rounding is sent integers")
    }
}

/// Whether a name stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The first `bytes` of `buffer`, which is resized to hold them. They are aligned for any sample format.
pub fn aligned(buffer: &mut Vec<u64>, bytes: usize) -> &mut [u8] {
    buffer.resize(bytes.div_ceil(size_of::<u64>()), 0);
    &mut bytemuck::cast_slice_mut(buffer)[..bytes]
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
