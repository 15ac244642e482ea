//! One file of a recording, and the bytes of several in a row.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use crate::{Container, Contents, FormatError, Shape, dada, error::At, npy};

/// Keys that must be the same in every file of an observation.
const SHARED_KEYS: [&str; 13] = [
    "UTC_START",
    "PICOSECONDS",
    "NBIT",
    "NDIM",
    "NPOL",
    "NCHAN",
    "TSAMP",
    "FREQ",
    "BW",
    "INSTRUMENT",
    "OS_FACTOR",
    "SOURCE",
    "IPFB_SCALE",
];

/// Whether a file starts as a DADA file does, or as a `.npy` array that is not one real vector.
pub fn is_recording(path: &Path) -> Result<bool, FormatError> {
    if crate::is_standard_stream(path) {
        return Ok(true);
    }
    let mut start = Vec::new();
    File::open(path).at(path)?.take(4096).read_to_end(&mut start).at(path)?;
    if start.starts_with(npy::MAGIC) {
        let is_vector = |array: &npy::Array| {
            array.is_real && array.dimensions.iter().filter(|&&size| size != 1).count() <= 1
        };
        return Ok(npy::read_array(&start[..]).is_ok_and(|array| !is_vector(&array)));
    }
    Ok(Container::is_dada_name(path) == Some(true) || dada::Header::parse(&start).text("HDR_SIZE").is_some())
}

/// A file whose header has been read.
pub struct Part {
    pub path: PathBuf,
    pub container: Container,
    /// With no times, unless the header promises them.
    pub shape: Shape,
    pub big_endian: bool,
    pub fortran_order: bool,
    /// Where the samples start, and their bytes. A pipe has neither.
    pub extent: Option<(u64, u64)>,
    /// Only a pipe stays open, since an observation can have more files than a process may hold.
    pipe: Option<File>,
}

impl Part {
    pub fn open(path: &Path, contents: Contents) -> Result<Self, FormatError> {
        let opened = if crate::is_standard_stream(path) {
            io::stdin().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::open(path)
        };
        let (mut file, mut magic) = (opened.at(path)?, Vec::new());
        let metadata = file.metadata().at(path)?;
        if metadata.is_dir() {
            return Err("this is a folder: name a .npy or DADA file").at(path);
        }
        (&file).take(npy::MAGIC.len() as u64).read_to_end(&mut magic).at(path)?;
        let (mut big_endian, mut fortran_order, whole) = (false, false, (&magic[..]).chain(&file));
        let (container, shape) = if magic == npy::MAGIC {
            let array = npy::read_array(whole).at(path)?;
            (big_endian, fortran_order) = (array.big_endian, array.fortran_order);
            let shape = npy_shape(&array, contents).at(path)?;
            (Container::Npy(array.dimensions), shape)
        } else {
            let header = dada::Header::read(whole).at(path)?;
            let shape = header.shape().at(path)?;
            (Container::Dada(header), shape)
        };
        let is_file = metadata.is_file() && !crate::is_standard_stream(path);
        let start = is_file.then(|| file.stream_position()).transpose().at(path)?;
        let extent = start.map(|start| (start, metadata.len().saturating_sub(start)));
        Ok(Self {
            path: path.to_owned(),
            container,
            shape,
            big_endian,
            fortran_order,
            extent,
            pipe: (!is_file).then_some(file),
        })
    }

    pub fn header(&self) -> Option<&dada::Header> {
        if let Container::Dada(header) = &self.container { Some(header) } else { None }
    }

    /// OBS_OFFSET.
    pub fn offset(&self) -> Result<u64, FormatError> {
        Ok(self
            .header()
            .map(|header| header.get("OBS_OFFSET"))
            .transpose()
            .at(&self.path)?
            .flatten()
            .unwrap_or(0))
    }

    fn check_follows(&self, earlier: &Self) -> Result<(), FormatError> {
        let name = earlier.path.display();
        let (Some(header), Some(first), Some((_, bytes))) =
            (self.header(), earlier.header(), self.extent.and(earlier.extent))
        else {
            return Err(format!(
                "it cannot be joined to {name}: only DADA files on disk say where they belong"
            ))
            .at(&self.path);
        };
        if let Some(key) = SHARED_KEYS.into_iter().find(|key| header.text(key) != first.text(key)) {
            return Err(format!("its {key} differs from that of {name}: give the files of one observation"))
                .at(&self.path);
        }
        let (offset, expected) = (self.offset()?, earlier.offset()?.saturating_add(bytes));
        if offset != expected {
            let cause = if offset > expected { "a file is missing or cut short" } else { "they overlap" };
            let message = format!(
                "its OBS_OFFSET is {offset}, and {name} ends at {expected}, so {cause}: give an unbroken run of files"
            );
            return Err(message).at(&self.path);
        }
        Ok(())
    }
}

fn npy_shape(array: &npy::Array, contents: Contents) -> Result<Shape, String> {
    let (times, channels, polarisations) = match (array.dimensions.as_slice(), contents) {
        (&[times], Contents::Series | Contents::Either) => (times, 1, 1),
        (&[times, polarisations @ 1..=2], Contents::Series | Contents::Either) => (times, 1, polarisations),
        (&[times, channels], Contents::Spectra | Contents::Either) => (times, channels, 1),
        (&[times, channels, polarisations @ 1..=2], _) => (times, channels, polarisations),
        (dimensions, _) => {
            let wanted = match contents {
                Contents::Series => "a time series is [time] or [time, polarisation]",
                _ => "channelized data are [time, channel] or [time, channel, polarisation]",
            };
            return Err(format!(
                "the array's shape is {dimensions:?}, but {wanted}, with 1 or 2 polarisations"
            ));
        }
    };
    if !(1..=u64::from(dada::layout::MAX_CHANNELS)).contains(&channels) || times == Shape::OPEN_ENDED {
        return Err(format!(
            "the array has {channels} channels at {times} times: time must be its first dimension"
        ));
    }
    Ok(Shape {
        is_real: array.is_real,
        ..Shape::new(times, channels as usize, polarisations as usize, array.format)
    })
}

/// The bytes after the headers of an observation's files, in order.
pub struct Payload {
    /// The first file, for its header.
    pub first: Part,
    /// All the bytes, unless they come from a pipe.
    pub bytes: Option<u64>,
    current: io::Take<File>,
    later: VecDeque<(PathBuf, (u64, u64))>,
}

fn open_at(path: &Path, (start, bytes): (u64, u64)) -> io::Result<io::Take<File>> {
    let mut file = File::open(path)?;
    file.seek(io::SeekFrom::Start(start))?;
    Ok(file.take(bytes))
}

impl Payload {
    /// The files may be named in any order.
    pub fn open(paths: &[PathBuf], contents: Contents) -> Result<Self, FormatError> {
        let offset_and_part =
            |path: &PathBuf| Part::open(path, contents).and_then(|part| Ok((part.offset()?, part)));
        let mut parts = paths.iter().map(offset_and_part).collect::<Result<Vec<_>, _>>()?;
        parts.sort_by_key(|(offset, part)| (*offset, part.extent));
        parts.array_windows().try_for_each(|[(_, earlier), (_, part)]| part.check_follows(earlier))?;
        let bytes = parts.iter().map(|(_, part)| part.extent.map(|(_, bytes)| bytes)).sum();
        let mut parts = parts.into_iter().map(|(_, part)| part);
        let mut first = parts.next().expect("a recording has a file");
        let current = match first.pipe.take() {
            Some(pipe) => pipe.take(u64::MAX),
            None => open_at(&first.path, first.extent.unwrap_or_default()).at(&first.path)?,
        };
        Ok(Self {
            first,
            bytes,
            current,
            later: parts.filter_map(|part| Some((part.path, part.extent?))).collect(),
        })
    }

    /// Fills as much of `bytes` as is left, and says how much that was.
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<usize, FormatError> {
        let mut filled = 0;
        while filled < bytes.len() {
            match self.current.read(&mut bytes[filled..]) {
                Ok(0) if self.bytes.is_some() && self.current.limit() > 0 => {
                    return Err("the file shrank while it was read").at(&self.first.path);
                }
                Ok(0) => match self.later.pop_front() {
                    Some((path, extent)) => self.current = open_at(&path, extent).at(&path)?,
                    None => break,
                },
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error).at(&self.first.path),
            }
        }
        Ok(filled)
    }

    /// Passes over bytes that are known to be there.
    pub fn skip(&mut self, mut bytes: u64) -> Result<(), FormatError> {
        if bytes > 0 && self.bytes.is_none() {
            return Err("a pipe cannot be read from its middle: name a file").at(&self.first.path);
        }
        while let Some((path, extent)) = self.later.pop_front_if(|_| bytes > self.current.limit()) {
            bytes -= self.current.limit();
            self.current = open_at(&path, extent).at(&path)?;
        }
        if bytes > 0 {
            self.current.get_mut().seek_relative(bytes as i64).at(&self.first.path)?;
            self.current.set_limit(self.current.limit() - bytes);
        }
        Ok(())
    }

    /// Reads from this many bytes into the first file's samples.
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<(), FormatError> {
        let needs_file = "an array in Fortran order cannot be read from a pipe: name its file";
        let (start, _) = self.first.extent.ok_or(needs_file).at(&self.first.path)?;
        std::os::unix::fs::FileExt::read_exact_at(self.current.get_ref(), bytes, start + offset)
            .at(&self.first.path)
    }
}
