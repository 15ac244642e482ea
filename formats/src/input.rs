//! A file that is being read, and the samples of several in a row.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Cursor, Read, Seek},
    os::{fd::AsFd, unix::fs::FileExt},
    path::{Path, PathBuf},
};

use ipfb_signal::{Shape, human_bytes};

use crate::{Claim, Result, error::At, format::Decoder, is_standard_stream, require_of};

/// Enough to tell any format by.
const START_BYTES: u64 = 4096;

/// The bytes that have been seen already, and then the rest of a file.
type Peeked = io::Chain<Cursor<Vec<u8>>, File>;

/// A file or a pipe, opened once, whose start has been seen and is still to be read.
pub struct InputFile {
    /// The name that it was opened by.
    pub path: PathBuf,
    bytes: Peeked,
    position: u64,
    /// In bytes. A pipe has none.
    length: Option<u64>,
    claim: Claim,
}

impl InputFile {
    /// Opens a file. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let is_named = !is_standard_stream(path);
        let standard_input = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let file = if is_named { File::open(path) } else { standard_input() }.at(path)?;
        let found = file.metadata().at(path)?;
        require_of!(path, !found.is_dir(), "this is a folder: name a file");
        let mut start = Vec::new();
        (&file).take(START_BYTES).read_to_end(&mut start).at(path)?;
        let length = (found.is_file() && is_named).then_some(found.len());
        let claim = Claim::input(path, &found)?;
        Ok(Self { path: path.to_owned(), bytes: Cursor::new(start).chain(file), position: 0, length, claim })
    }

    pub(crate) fn start(&self) -> &[u8] {
        self.bytes.get_ref().0.get_ref()
    }

    /// All of the file, which may have at most `limit` bytes.
    pub(crate) fn read_all(mut self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.by_ref().take(limit + 1).read_to_end(&mut bytes).at(&self.path)?;
        if bytes.len() as u64 > limit {
            let cause = format!("the file is past the limit of {} for its kind", human_bytes(limit as usize));
            return Err(format!("{cause}: is it the right one?")).at(&self.path);
        }
        Ok(bytes)
    }

    /// What has not been read. A file on disk is closed, since an observation can have more than a process may hold.
    pub(crate) fn rest(self) -> Extent {
        let bytes = self.length.map(|length| length.saturating_sub(self.position));
        let pipe = bytes.is_none().then_some(self.bytes);
        Extent { path: self.path, start: self.position, bytes, pipe, _claim: self.claim }
    }
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

/// Reads a text file of at most `limit` bytes, in UTF-8 or, with a byte-order mark, UTF-16.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(crate::decode(&InputFile::open(path)?.read_all(limit)?))
}

/// The samples of one file.
pub(crate) struct Extent {
    pub path: PathBuf,
    pub start: u64,
    /// Unknown for a pipe.
    pub bytes: Option<u64>,
    pipe: Option<Peeked>,
    _claim: Claim,
}

impl Extent {
    fn open(&mut self) -> Result<io::Take<Peeked>> {
        let Some(bytes) = self.bytes else {
            return Ok(self.pipe.take().expect("a pipe is read once").take(u64::MAX));
        };
        let mut file = File::open(&self.path).at(&self.path)?;
        file.seek(io::SeekFrom::Start(self.start)).at(&self.path)?;
        Ok(Cursor::new(Vec::new()).chain(file).take(bytes))
    }
}

/// The bytes after the headers of an observation's files, in order.
pub(crate) struct Payload {
    pub first: Extent,
    /// All the bytes, unless they come from a pipe.
    pub bytes: Option<u64>,
    current: io::Take<Peeked>,
    later: VecDeque<Extent>,
    /// Files that have been read stay claimed.
    passed: Vec<Extent>,
}

impl Payload {
    pub fn new(mut extents: VecDeque<Extent>) -> Result<Self> {
        let bytes = extents.iter().map(|extent| extent.bytes).sum();
        let mut first = extents.pop_front().expect("a recording has a file");
        Ok(Self { current: first.open()?, first, bytes, later: extents, passed: Vec::new() })
    }

    /// Goes on to the next file, if there is one.
    fn advance(&mut self) -> Result<bool> {
        let Some(next) = self.later.pop_front() else { return Ok(false) };
        self.current = self.passed.push_mut(next).open()?;
        Ok(true)
    }

    /// Fills as much of `bytes` as is left, and says how much that was.
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < bytes.len() {
            match self.current.read(&mut bytes[filled..]) {
                Ok(0) if self.bytes.is_some() && self.current.limit() > 0 => {
                    return Err("the file shrank while it was read").at(&self.first.path);
                }
                Ok(0) if !self.advance()? => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error).at(&self.first.path),
            }
        }
        Ok(filled)
    }

    /// Passes over bytes that are known to be there.
    pub fn skip_bytes(&mut self, mut bytes: u64) -> Result<()> {
        self.bytes.ok_or("a pipe cannot be read from its middle: name a file").at(&self.first.path)?;
        while bytes > self.current.limit() && !self.later.is_empty() {
            bytes -= self.current.limit();
            self.advance()?;
        }
        self.current.get_mut().get_mut().1.seek_relative(bytes as i64).at(&self.first.path)?;
        self.current.set_limit(self.current.limit() - bytes);
        Ok(())
    }

    /// Reads from this many bytes into the samples of a lone file on disk.
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (_, file) = self.current.get_ref().get_ref();
        file.read_exact_at(bytes, self.first.start + offset).at(&self.first.path)
    }
}

/// Samples that are in time order already.
impl Decoder for Payload {
    fn read(&mut self, rows: &mut [u8], shape: Shape) -> Result<(usize, usize)> {
        self.fill(rows).map(|filled| (filled / shape.stored_row_bytes(), filled % shape.stored_row_bytes()))
    }

    fn skip(&mut self, times: u64, shape: Shape) -> Result<u64> {
        self.skip_bytes(times * shape.stored_row_bytes() as u64).map(|()| times)
    }
}
