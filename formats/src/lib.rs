//! The files that ipfb reads and writes.

pub mod dada;
mod error;
mod heaps;
mod mat;
mod npy;
mod output;
mod part;
mod reader;
mod recording;
pub mod taps;
mod writer;

use std::path::Path;

pub use error::FormatError;
pub use heaps::{Dropped, PacketOrder};
pub use output::{OutputFile, remove_unfinished_files, write_folder};
pub use part::is_recording;
pub use reader::{Reader, Source, Weights};
pub use recording::{Container, Contents, Shape};
pub use writer::Writer;

/// Whether a name stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads a text file of at most `limit` bytes, in UTF-8 or, with a byte-order mark, UTF-16.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FormatError> {
    Ok(decode(&read_bytes(path, limit)?))
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, FormatError> {
    use std::io::Read;

    use error::At;

    let mut bytes = Vec::new();
    std::fs::File::open(path).at(path)?.take(limit + 1).read_to_end(&mut bytes).at(path)?;
    if bytes.len() as u64 > limit {
        let limit = ipfb_signal::human_bytes(limit as usize);
        return Err(format!("the file is past the limit of {limit} for its kind: is it the right one?"))
            .at(path);
    }
    Ok(bytes)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
