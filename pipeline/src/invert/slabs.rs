//! Samples that were made apart and wait on disk, until they can be written in their order.

use std::path::{Path, PathBuf};
use std::{fs::File, os::unix::fs::FileExt};

use ipfb_formats::{At, FormatError, Sink, Source, check_no_overflow};
use ipfb_signal::Shape;

/// Bare rows of some output channels, somewhere in a file.
pub struct Slab {
    file: File,
    /// For messages.
    path: PathBuf,
    offset: u64,
    shape: Shape,
    written: u64,
}

impl Slab {
    /// One at this offset in a file that is there.
    pub fn open(path: &Path, offset: u64, shape: Shape, is_written: bool) -> Result<Self, FormatError> {
        let file = File::options().read(true).write(is_written).open(path).at(path)?;
        Ok(Self { file, path: path.to_owned(), offset, shape, written: 0 })
    }

    /// An empty one, in a file with no name.
    pub fn temporary(folder: &Path, shape: Shape) -> Result<Self, FormatError> {
        let file = tempfile::tempfile_in(folder)
            .map_err(|error| format!("{error}: raise --memory-limit, or write elsewhere"));
        Ok(Self { file: file.at(folder)?, path: folder.to_owned(), offset: 0, shape, written: 0 })
    }
}

impl Sink for Slab {
    fn write(&mut self, rows: &[u8]) -> Result<(), FormatError> {
        check_no_overflow(self.shape.format, rows).map_err(FormatError::in_memory)?;
        let stopped = |error| format!("cannot keep part of the output here ({error}): free some room");
        self.file.write_all_at(rows, self.offset + self.written).map_err(stopped).at(&self.path)?;
        self.written += rows.len() as u64;
        Ok(())
    }
}

/// The rows of several slabs of one length, joined.
pub struct SideBySide {
    slabs: Vec<Slab>,
    done: u64,
    part: Vec<u8>,
}

impl SideBySide {
    pub fn new(slabs: Vec<Slab>) -> Self {
        Self { slabs, done: 0, part: Vec::new() }
    }
}

impl Source for SideBySide {
    fn shape(&self) -> Shape {
        Shape { channels: self.slabs.iter().map(|slab| slab.shape.channels).sum(), ..self.slabs[0].shape }
    }

    fn read(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        let shape = self.shape();
        let count = (shape.times - self.done).min((rows.len() / shape.row_bytes()) as u64) as usize;
        let mut start = 0;
        for slab in &self.slabs {
            let bytes = slab.shape.row_bytes();
            let offset = slab.offset + self.done * bytes as u64;
            let read = |buffer: &mut [u8]| slab.file.read_exact_at(buffer, offset).at(&slab.path);
            if self.slabs.len() == 1 {
                read(&mut rows[..count * bytes])?;
                break;
            }
            self.part.resize(count * bytes, 0);
            read(&mut self.part)?;
            for (row, part) in rows.chunks_mut(shape.row_bytes()).zip(self.part.chunks(bytes)) {
                row[start..][..bytes].copy_from_slice(part);
            }
            start += bytes;
        }
        self.done += count as u64;
        Ok(count)
    }
}
