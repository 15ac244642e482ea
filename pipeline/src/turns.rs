//! Holds output channels that were made in turns, until they can be written side by side.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};

use ipfb_formats::FormatError;

use crate::PIECE_BYTES;

pub(crate) struct Turns {
    /// Beside the output, since the system's own temporary folder is often in memory.
    folder: PathBuf,
    /// Files with no name, and the bytes that each has at each time.
    parts: Vec<(File, usize)>,
}

impl Turns {
    pub fn new(output: &Path) -> Self {
        let is_device = output.metadata().is_ok_and(|found| !found.is_file());
        let folder = output.parent().filter(|folder| *folder != Path::new("") && !is_device);
        Self { folder: folder.unwrap_or(Path::new(".")).to_owned(), parts: Vec::new() }
    }

    fn failed(folder: &Path) -> impl Fn(io::Error) -> FormatError {
        move |error| {
            FormatError::new(
                folder,
                format!(
                    "cannot keep part of the output here ({error}): free some room, or raise --memory-limit"
                ),
            )
        }
    }

    pub fn start(&mut self, row_bytes: usize) -> Result<(), FormatError> {
        self.parts
            .push((tempfile::tempfile_in(&self.folder).map_err(Self::failed(&self.folder))?, row_bytes));
        Ok(())
    }

    pub fn write(&mut self, samples: &[u8]) -> Result<(), FormatError> {
        self.parts
            .last_mut()
            .expect("a turn has been started")
            .0
            .write_all(samples)
            .map_err(Self::failed(&self.folder))
    }

    /// Gives `write` whole rows of all the parts, if there are any.
    pub fn merge(
        mut self,
        times: u64,
        mut write: impl FnMut(&mut [u8]) -> Result<(), FormatError>,
    ) -> Result<(), FormatError> {
        let row_bytes @ 1.. = self.parts.iter().map(|(_, bytes)| bytes).sum::<usize>() else { return Ok(()) };
        let (piece, failed) = (PIECE_BYTES.div_ceil(row_bytes), Self::failed(&self.folder));
        self.parts.iter_mut().try_for_each(|(file, _)| file.rewind()).map_err(&failed)?;
        let (mut aligned, mut part) = (vec![0f64; piece * row_bytes / size_of::<f64>()], Vec::new());
        for count in (0..times).step_by(piece).map(|done| piece.min((times - done) as usize)) {
            let (rows, mut start) =
                (&mut bytemuck::cast_slice_mut::<f64, u8>(&mut aligned)[..count * row_bytes], 0);
            for (file, bytes) in &mut self.parts {
                part.resize(count * *bytes, 0);
                file.read_exact(&mut part).map_err(&failed)?;
                rows.chunks_mut(row_bytes)
                    .zip(part.chunks(*bytes))
                    .for_each(|(row, part)| row[start..][..part.len()].copy_from_slice(part));
                start += *bytes;
            }
            write(rows)?;
        }
        Ok(())
    }
}
