//! Samples that were made apart and wait on disk, until they can be written in their order.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use ipfb_formats::FormatError;

use crate::PIECE_BYTES;

/// Rows of samples in a file.
pub struct Stretch {
    pub file: File,
    /// For messages.
    pub path: PathBuf,
    pub offset: u64,
    pub row_bytes: usize,
}

/// Gives `write` the first `times` rows of all the stretches, side by side.
pub fn side_by_side(
    stretches: &[Stretch],
    times: u64,
    mut write: impl FnMut(&[u8]) -> Result<(), FormatError>,
) -> Result<(), FormatError> {
    let row_bytes @ 1.. = stretches.iter().map(|stretch| stretch.row_bytes).sum::<usize>() else {
        return Ok(());
    };
    let piece = PIECE_BYTES.div_ceil(row_bytes);
    // Every sample is a whole number of these, which also align the rows.
    let (mut rows, mut part) = (vec![0u64; piece * row_bytes / 8], Vec::<u64>::new());
    for done in (0..times).step_by(piece) {
        let count = piece.min((times - done) as usize);
        let (rows, mut start) = (&mut rows[..count * row_bytes / 8], 0);
        for Stretch { file, path, offset, row_bytes: bytes } in stretches {
            let read = |values: &mut [u64]| {
                let read =
                    file.read_exact_at(bytemuck::cast_slice_mut(values), offset + done * *bytes as u64);
                read.map_err(|error| FormatError::new(path, error))
            };
            if *bytes == row_bytes {
                read(rows)?;
                continue;
            }
            part.resize(count * bytes / 8, 0);
            read(&mut part)?;
            for (row, part) in rows.chunks_mut(row_bytes / 8).zip(part.chunks(bytes / 8)) {
                row[start..][..part.len()].copy_from_slice(part);
            }
            start += bytes / 8;
        }
        write(bytemuck::cast_slice(rows))?;
    }
    Ok(())
}

/// The folder for what waits: that of the output, since the system's own temporary folder is often in memory.
pub fn folder_beside(output: &Path) -> &Path {
    let is_device = output.metadata().is_ok_and(|found| !found.is_file());
    output.parent().filter(|folder| *folder != Path::new("") && !is_device).unwrap_or(Path::new("."))
}

fn failed(folder: &Path) -> impl Fn(io::Error) -> FormatError {
    move |error| {
        let message =
            format!("cannot keep part of the output here ({error}): free some room, or raise --memory-limit");
        FormatError::new(folder, message)
    }
}

impl Stretch {
    /// An empty one, in a file with no name.
    pub fn temporary(folder: &Path, row_bytes: usize) -> Result<Self, FormatError> {
        let file = tempfile::tempfile_in(folder).map_err(failed(folder))?;
        Ok(Self { file, path: folder.to_owned(), offset: 0, row_bytes })
    }

    pub fn append(&mut self, samples: &[u8]) -> Result<(), FormatError> {
        self.file.write_all(samples).map_err(failed(&self.path))
    }
}
