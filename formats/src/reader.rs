use std::{
    collections::VecDeque,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use bytemuck::{cast_slice_mut, zeroed_vec};
use ipfb_plan::Metadata;
use ipfb_signal::{Complex64, SampleFormat, Shape, with_component};

use crate::format::{Decoder, Opened};
use crate::{Contents, Dropped, Files, Format, FormatError, InputFile, PIECE_BYTES, Result, Source, Storage};
use crate::{aligned, error::At};

/// Reads a recording's samples in time order, whatever their format and their order in the files.
pub struct Reader {
    path: PathBuf,
    format: &'static Format,
    metadata: Metadata,
    storage: Storage,
    decoder: Box<dyn Decoder>,
    /// Bytes of each row that are replaced by zeros.
    blanked: Vec<Range<usize>>,
    next_time: u64,
    /// Rows of a pipe that have been put back.
    unread: VecDeque<u8>,
}

impl Reader {
    /// Opens one file, whose format is told by its contents.
    pub fn open(path: &Path, contents: Contents) -> Result<Self> {
        Self::open_files(&Files { paths: vec![path.to_owned()], ..Files::default() }, contents)
    }

    /// Opens a recording.
    pub fn open_files(files: &Files, contents: Contents) -> Result<Self> {
        let none = || FormatError::in_memory("there are no files: name one or more");
        Self::new(InputFile::open(files.paths.first().ok_or_else(none)?)?, files, contents)
    }

    /// Opens a recording whose `first` file is open already.
    pub fn new(first: InputFile, files: &Files, contents: Contents) -> Result<Self> {
        // The format that the name suggests has most to say of what is wrong.
        let format =
            Format::of_contents(&first).or(Format::of_name(&first.path)).unwrap_or(Format::usual(true));
        let Opened { metadata, storage, decoder } = (format.open)(first, files, contents)?;
        let path = files.paths[0].clone();
        let unread = VecDeque::new();
        let blanked = Vec::new();
        Ok(Self { path, format, metadata, storage, decoder, blanked, next_time: 0, unread })
    }

    /// The name of its first file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The kind of file that it is in.
    pub fn format(&self) -> &'static Format {
        self.format
    }

    /// How it lies in its files.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The recording's description, unless its header cannot be understood.
    pub fn metadata(&self) -> Result<&Metadata> {
        self.storage.undescribed.as_ref().map_or(Ok(&self.metadata), Err).at(self.path())
    }

    /// As much of its description as could be understood, which is always enough to read the samples by.
    pub fn known_metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Checks that the samples can be read as they were meant.
    pub fn check_readable(&self) -> Result<()> {
        self.storage.unreadable.map_or(Ok(()), Err).at(self.path())
    }

    /// The packets that have been found missing since the last call.
    pub fn take_dropped(&mut self) -> Vec<Dropped> {
        self.decoder.take_dropped()
    }

    /// Has the channels that are marked read as zeros, whatever they hold.
    pub fn blank(&mut self, marks: impl Iterator<Item = bool>) {
        let bytes = self.shape().row_bytes() / self.shape().channels;
        for (start, _) in (0..).step_by(bytes).zip(marks).filter(|&(_, is_blank)| is_blank) {
            match self.blanked.last_mut().filter(|run| run.end == start) {
                Some(run) => run.end += bytes,
                None => self.blanked.push(start..start + bytes),
            }
        }
    }

    /// Moves to `time`, which must not lie past the end, without reading what lies before it.
    pub fn seek(&mut self, time: u64) -> Result<()> {
        let shape = self.shape();
        if time == self.next_time {
            return Ok(());
        }
        self.next_time = self.decoder.seek(time, shape)?;
        let bytes = (time - self.next_time) as usize * shape.row_bytes();
        self.read_any(aligned(&mut Vec::new(), bytes)).map(drop)
    }

    /// Puts back `rows`, which are all that has been read of a pipe of complex samples, with no channel blanked.
    pub fn unread(&mut self, rows: Vec<u8>) {
        self.next_time = 0;
        self.unread = rows.into();
        // Heaps that have been unpacked cannot be given whole.
        self.storage.packing = None;
    }

    /// As [`Source::read`], but a NaN or an infinity is read like any value.
    pub fn read_any(&mut self, rows: &mut [u8]) -> Result<usize> {
        self.check_readable()?;
        let shape = self.shape();
        let wanted = (shape.times - self.next_time).min((rows.len() / shape.row_bytes()) as u64) as usize;
        let stored = &mut rows[..wanted * shape.stored_row_bytes()];
        let again = self.unread.read(stored).expect("memory can be read");
        let (fresh, spare) = self.decoder.read(&mut stored[again..], shape)?;
        let count = again / shape.stored_row_bytes() + fresh;
        self.advance(count, wanted, spare)?;
        let rows = &mut rows[..count * shape.row_bytes()];
        if shape.is_real && count > 0 {
            with_component!(shape.format, T => add_imaginary_zeros::<T>(cast_slice_mut(rows)));
        }
        for row in rows.chunks_exact_mut(shape.row_bytes()).filter(|_| !self.blanked.is_empty()) {
            self.blanked.iter().for_each(|run| row[run.clone()].fill(0));
        }
        Ok(count)
    }

    /// Fills an aligned buffer with whole heaps from the start of one, and gives their number: fewer only at the end.
    ///
    /// No channel is blanked. It panics unless the recording has a [`Storage::packing`].
    pub fn read_heaps(&mut self, heaps: &mut [u8]) -> Result<usize> {
        self.check_readable()?;
        let packing = self.storage.packing.expect("the recording has heaps");
        let times = packing.heap.times;
        let wanted =
            ((self.shape().times - self.next_time) / times).min((heaps.len() / packing.bytes()) as u64);
        let (count, spare) = self.decoder.read_heaps(&mut heaps[..wanted as usize * packing.bytes()])?;
        self.advance(count, (wanted * times) as usize, spare).map(|()| count / times as usize)
    }

    /// Reads a pipe to its end, since only that shows whether it was cut short or holds more than one recording.
    pub fn finish(&mut self) -> Result<()> {
        if self.storage.is_seekable {
            return Ok(());
        }
        let row_bytes = self.shape().row_bytes();
        let mut buffer = Vec::new();
        while self.next_time < self.shape().times {
            self.read_any(aligned(&mut buffer, PIECE_BYTES.next_multiple_of(row_bytes)))?;
        }
        self.storage.spare_bytes += self.decoder.payload().drain()?;
        Ok(())
    }

    /// Notes that `count` times were read. Fewer than `wanted` end a pipe, and show that a file was cut short.
    fn advance(&mut self, count: usize, wanted: usize, spare_bytes: usize) -> Result<()> {
        self.next_time += count as u64;
        if count < wanted {
            if self.shape().times != Shape::OPEN_ENDED {
                return Err(cut_short(self.next_time, self.shape())).at(self.path());
            }
            self.metadata.shape.times = self.next_time;
            self.storage.spare_bytes = spare_bytes as u64;
        }
        Ok(())
    }

    /// As [`Self::read_any`], into floats of `format`, in the units that the values had before any scaling.
    pub fn read_floats(&mut self, format: SampleFormat, rows: &mut [u8]) -> Result<usize> {
        let Metadata { shape, scale, .. } = self.metadata;
        if shape.format == format && scale == 1.0 {
            return self.read_any(rows);
        }
        let row_bytes = shape.width() * format.bytes();
        let mut buffer = Vec::new();
        rows.chunks_mut(PIECE_BYTES.div_ceil(row_bytes) * row_bytes).try_fold(0, |done, rows| {
            let stored = aligned(&mut buffer, rows.len() / row_bytes * shape.row_bytes());
            let count = self.read_any(stored)?;
            shape.format.unscale(stored, scale, format, rows);
            Ok(done + count)
        })
    }

    /// The values of up to `most` more times, or of as many as make a piece. Empty at the end.
    pub fn read_values(&mut self, most: u64) -> Result<Vec<Complex64>> {
        let width = self.shape().width();
        let times = most.min(PIECE_BYTES.div_ceil(width * size_of::<Complex64>()) as u64) as usize;
        let mut values = zeroed_vec(times * width);
        let count =
            if times > 0 { self.read_floats(SampleFormat::F64, cast_slice_mut(&mut values))? } else { 0 };
        values.truncate(count * width);
        Ok(values)
    }
}

/// A NaN or an infinity is an error, since it would spread over whole blocks.
impl Source for Reader {
    fn shape(&self) -> Shape {
        self.metadata.shape
    }

    fn read(&mut self, rows: &mut [u8]) -> Result<usize> {
        let first_time = self.next_time;
        let count = self.read_any(rows)?;
        self.shape().check_finite(&rows[..count * self.shape().row_bytes()], first_time).at(self.path())?;
        Ok(count)
    }
}

pub(crate) fn cut_short(times: u64, shape: Shape) -> String {
    format!("the file is cut short, at {times} of its {} times: copy it again", shape.times)
}

/// Spreads the first half of `parts` over the real parts of all of it.
fn add_imaginary_zeros<T: bytemuck::Pod>(parts: &mut [T]) {
    for index in (0..parts.len() / 2).rev() {
        parts[2 * index] = parts[index];
        parts[2 * index + 1] = T::zeroed();
    }
}
