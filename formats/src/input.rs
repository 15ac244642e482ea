//! A file that is being read, and the samples of several in a row.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Cursor, Read, Seek},
    os::{fd::AsFd, unix::fs::FileExt},
    path::{Path, PathBuf},
};

use ipfb_signal::{Shape, human_bytes};
use memchr::memmem::Finder;

use crate::{Claim, Result, error::At, format::Decoder, is_standard_stream, note, require_of};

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

    /// Its bytes, unless it is a pipe.
    pub(crate) fn length(&self) -> Option<u64> {
        self.length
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

/// Looks for the start of a second file, in bytes that come in pieces.
struct Lookout {
    signature: Finder<'static>,
    /// The end of the last piece, in which a signature may have begun.
    tail: Vec<u8>,
}

impl Lookout {
    fn finds(&mut self, piece: &[u8]) -> bool {
        let reach = self.signature.needle().len() - 1;
        self.tail.extend(piece.iter().take(reach));
        let is_found = self.signature.find(&self.tail).or_else(|| self.signature.find(piece)).is_some();
        self.tail.extend(&piece[piece.len().saturating_sub(reach).max(reach).min(piece.len())..]);
        self.tail.drain(..self.tail.len().saturating_sub(reach));
        is_found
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
    /// The bytes that have been read.
    count: u64,
    /// The FILE_SIZE of a pipe that has not yet ended.
    promised: Option<u64>,
    lookout: Option<Lookout>,
}

impl Payload {
    pub fn new(mut extents: VecDeque<Extent>) -> Result<Self> {
        let bytes = extents.iter().map(|extent| extent.bytes).sum();
        let mut first = extents.pop_front().expect("a recording has a file");
        Ok(Self {
            current: first.open()?,
            first,
            bytes,
            later: extents,
            passed: Vec::new(),
            count: 0,
            promised: None,
            lookout: None,
        })
    }

    /// Notes a first file that has fewer bytes than were `promised`, and refuses samples that hold a file's `signature`.
    pub fn expect(&mut self, promised: Option<u64>, signature: Option<&'static [u8]>) {
        self.lookout =
            signature.map(|signature| Lookout { signature: Finder::new(signature), tail: Vec::new() });
        self.promised = promised;
        self.first.bytes.into_iter().for_each(|bytes| self.check_promise(bytes));
    }

    fn check_promise(&mut self, bytes: u64) {
        // Some writers count the header too.
        let promised = self.promised.take().filter(|&size| size > bytes && size != self.first.start + bytes);
        if let Some(missing) = promised.map(|size| size - bytes) {
            note!(
                self.first.path,
                "it is {missing} bytes shorter than its FILE_SIZE, and what is there is used"
            );
        }
    }

    /// Makes a lone file end after at most this many bytes.
    pub fn end_after(&mut self, bytes: u64) {
        self.bytes = self.bytes.map(|all| all.min(bytes));
        self.current.set_limit(self.current.limit().min(bytes));
        self.promised = None;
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
        self.count += filled as u64;
        if filled < bytes.len() {
            self.check_promise(self.count);
        }
        let has_second = self.lookout.as_mut().is_some_and(|lookout| lookout.finds(&bytes[..filled]));
        let remedy = "name the files that were run together, each on its own";
        require_of!(&self.first.path, !has_second, "a second file's header lies among its samples: {remedy}");
        Ok(filled)
    }

    /// Reads all that is left, and says how many bytes that was.
    pub fn drain(&mut self) -> Result<u64> {
        let before = self.count;
        let mut piece = vec![0; START_BYTES as usize];
        while self.fill(&mut piece)? > 0 {}
        Ok(self.count - before)
    }

    /// Moves to this many bytes from the start, which are known to be there.
    pub fn seek_byte(&mut self, mut bytes: u64) -> Result<()> {
        let all =
            self.bytes.ok_or("a pipe cannot be read from its middle: name a file").at(&self.first.path)?;
        if !self.passed.is_empty() {
            self.later = self.passed.drain(..).chain(self.later.drain(..)).collect();
            self.current = self.first.open()?;
        }
        let (_, file) = self.current.get_mut().get_mut();
        file.seek(io::SeekFrom::Start(self.first.start)).at(&self.first.path)?;
        self.current.set_limit(self.first.bytes.unwrap_or_default().min(all));
        self.lookout.iter_mut().for_each(|lookout| lookout.tail.clear());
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

    fn seek(&mut self, times: u64, shape: Shape) -> Result<u64> {
        self.seek_byte(times * shape.stored_row_bytes() as u64).map(|()| times)
    }

    fn payload(&mut self) -> &mut Payload {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_found_however_the_bytes_are_cut() {
        for size in 1..30 {
            let finds = |bytes: &[u8]| {
                let mut lookout = Lookout { signature: Finder::new(b"HDR_SIZE"), tail: Vec::new() };
                bytes.chunks(size).any(|piece| lookout.finds(piece))
            };
            assert!(
                finds(b"some bytes, HDR_SIZE and more") && !finds(b"HDR_ some bytes, SIZE HDR_SIZ"),
                "{size}"
            );
        }
    }
}
