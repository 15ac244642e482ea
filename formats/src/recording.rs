//! Streams of complex samples in either container.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use ipfb_signal::SampleFormat;

use crate::{FormatError, OutputFile, dada, error::At, has_extension, npy};

/// The size of a recording, whose samples are in `[time][channel][polarisation]` order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Time samples, or spectra.
    pub times: u64,
    /// Channels at each time.
    pub channels: usize,
    /// Polarisations of each channel.
    pub polarisations: usize,
    /// How a sample is stored.
    pub format: SampleFormat,
}

impl Shape {
    /// Complex values at each time.
    pub fn width(&self) -> usize {
        self.channels * self.polarisations
    }

    /// Bytes at each time.
    pub fn row_bytes(&self) -> usize {
        self.width() * self.format.bytes()
    }
}

/// What a file is expected to hold. It settles what the second of two `.npy` dimensions means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// `[time]` or `[time, polarisation]`.
    Series,
    /// `[time, channel]` or `[time, channel, polarisation]`.
    Spectra,
    /// Either. A second dimension of 1 or 2 is taken for polarisations, and a longer one for channels.
    Either,
}

/// The kind of file, with what it says beside the samples.
#[derive(Clone, Debug, PartialEq)]
pub enum Container {
    /// A `.npy` array of these dimensions.
    Npy(Vec<u64>),
    /// A DADA file with this header.
    Dada(dada::Header),
}

impl Container {
    /// An array of this shape. It has a dimension for channels if there are several, and may have one for
    /// polarisations.
    pub fn npy(shape: Shape, has_polarisation_axis: bool) -> Self {
        let channels = (shape.channels > 1).then_some(shape.channels as u64);
        let polarisations = has_polarisation_axis.then_some(shape.polarisations as u64);
        Self::Npy([Some(shape.times), channels, polarisations].into_iter().flatten().collect())
    }

    /// Whether a new file at `path` is DADA. A name with neither ending, such as `/dev/null`, gives `None`.
    pub fn is_dada_name(path: &Path) -> Option<bool> {
        [("dada", true), ("npy", false)]
            .iter()
            .find(|(end, _)| has_extension(path, end))
            .map(|&(_, dada)| dada)
    }
}

/// Whether a file starts as a DADA file or a `.npy` array of complex numbers does.
pub fn is_recording(path: &Path) -> Result<bool, FormatError> {
    let mut start = Vec::new();
    File::open(path).at(path)?.take(4096).read_to_end(&mut start).at(path)?;
    if start.starts_with(npy::MAGIC) {
        return Ok(npy::read_array(&start[..]).is_ok());
    }
    Ok(Container::is_dada_name(path) == Some(true) || dada::Header::parse(&start).text("HDR_SIZE").is_some())
}

/// Reads a recording's samples in time order, whatever their order in the file.
pub struct Reader {
    path: PathBuf,
    file: File,
    container: Container,
    shape: Shape,
    data_start: u64,
    next_time: u64,
    big_endian: bool,
    fortran_order: bool,
    spare_bytes: u64,
    scale: f64,
}

impl Reader {
    /// Opens a `.npy` or DADA file, which is told by its contents.
    pub fn open(path: &Path, contents: Contents) -> Result<Self, FormatError> {
        let mut file = File::open(path).at(path)?;
        let metadata = file.metadata().at(path)?;
        if !metadata.is_file() {
            return Err("this is not a regular file: name a .npy or DADA file").at(path);
        }
        let mut magic = Vec::new();
        (&file).take(npy::MAGIC.len() as u64).read_to_end(&mut magic).at(path)?;
        file.rewind().at(path)?;

        let (mut big_endian, mut fortran_order) = (false, false);
        let (container, mut shape, data_start) = if magic == npy::MAGIC {
            let array = npy::read_array(&file).at(path)?;
            (big_endian, fortran_order) = (array.big_endian, array.fortran_order);
            let shape = npy_shape(&array, contents).at(path)?;
            (Container::Npy(array.dimensions), shape, file.stream_position().at(path)?)
        } else {
            let (header, size) = dada::Header::read(&file).at(path)?;
            let shape = header.shape().at(path)?;
            (Container::Dada(header), shape, size)
        };

        let payload = metadata.len().saturating_sub(data_start);
        let whole = payload / shape.row_bytes() as u64;
        match container {
            Container::Dada(_) => shape.times = whole,
            Container::Npy(_) if whole < shape.times => {
                let promised = shape.times;
                let message =
                    format!("the file is cut short, at {whole} of its {promised} times: copy it again");
                return Err(message).at(path);
            }
            Container::Npy(_) => {}
        }
        file.seek(SeekFrom::Start(data_start)).at(path)?;
        let spare_bytes = payload - shape.times * shape.row_bytes() as u64;
        let scale = if let Container::Dada(header) = &container { header.scale().at(path)? } else { 1.0 };
        let path = path.to_owned();
        Ok(Self {
            scale,
            path,
            file,
            container,
            shape,
            data_start,
            next_time: 0,
            big_endian,
            fortran_order,
            spare_bytes,
        })
    }

    /// The file's name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The recording's size.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The kind of file, with its header.
    pub fn container(&self) -> &Container {
        &self.container
    }

    /// The DADA header, if there is one.
    pub fn header(&self) -> Option<&dada::Header> {
        match &self.container {
            Container::Dada(header) => Some(header),
            Container::Npy(_) => None,
        }
    }

    /// Whether an array made from this recording should have a dimension for polarisations.
    pub fn has_polarisation_axis(&self) -> bool {
        match &self.container {
            Container::Npy(dimensions) => dimensions.len() > 1 + usize::from(self.shape.channels > 1),
            Container::Dada(_) => self.shape.polarisations > 1,
        }
    }

    /// What ipfb multiplied the values by when it stored them as integers, or 1.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Bytes at the end of the file that make no whole time sample.
    pub fn spare_bytes(&self) -> u64 {
        self.spare_bytes
    }

    /// Fills `rows`, an aligned buffer, with the next whole times, in the file's own sample format.
    pub fn read(&mut self, rows: &mut [u8]) -> Result<(), FormatError> {
        if self.fortran_order { self.read_transposed(rows) } else { self.file.read_exact(rows) }
            .at(&self.path)?;
        if self.big_endian {
            rows.chunks_exact_mut(self.shape.format.bytes() / 2).for_each(<[u8]>::reverse);
        }
        self.next_time += (rows.len() / self.shape.row_bytes()) as u64;
        Ok(())
    }

    /// As [`Self::read`], but a NaN or an infinity is an error, since it would spread over whole blocks.
    pub fn read_finite(&mut self, rows: &mut [u8]) -> Result<(), FormatError> {
        let first_time = self.next_time;
        self.read(rows)?;
        let Some(index) = self.shape.format.first_non_finite(rows) else { return Ok(()) };
        let (width, polarisations) = (self.shape.width(), self.shape.polarisations);
        Err(format!(
            "the sample at time {}, channel {}, polarisation {} is {}: replace it, for example with zero",
            first_time + (index / width) as u64,
            index % width / polarisations,
            index % polarisations,
            self.shape.format.get(rows, index)
        ))
        .at(&self.path)
    }

    /// In Fortran order each channel of each polarisation is one run along time.
    fn read_transposed(&mut self, rows: &mut [u8]) -> std::io::Result<()> {
        let Shape { times, channels, polarisations, format } = self.shape;
        let (size, row_bytes) = (format.bytes(), self.shape.row_bytes());
        let mut run = vec![0; rows.len() / row_bytes * size];
        for stored in 0..channels * polarisations {
            let column = stored % channels * polarisations + stored / channels;
            let offset = (stored as u64 * times + self.next_time) * size as u64;
            self.file.seek(SeekFrom::Start(self.data_start + offset))?;
            self.file.read_exact(&mut run)?;
            for (row, sample) in rows.chunks_exact_mut(row_bytes).zip(run.chunks_exact(size)) {
                row[column * size..][..size].copy_from_slice(sample);
            }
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
    if !(1..=u64::from(u32::MAX)).contains(&channels) {
        return Err(format!("the array has {channels} channels: time must be its first dimension"));
    }
    Ok(Shape {
        times,
        channels: channels as usize,
        polarisations: polarisations as usize,
        format: array.format,
    })
}

/// Writes a recording whose size is known at the start.
pub struct Writer {
    file: OutputFile,
    missing_bytes: u64,
}

impl Writer {
    /// Writes the header. A DADA header gets its size and layout keys from `shape`.
    pub fn start(mut file: OutputFile, container: Container, shape: Shape) -> Result<Self, FormatError> {
        let header = match (container, shape.format) {
            (Container::Dada(header), _) => header.encode(shape).at(file.path())?,
            (Container::Npy(dimensions), SampleFormat::F32) => npy::header("<c8", &dimensions),
            (Container::Npy(dimensions), SampleFormat::F64) => npy::header("<c16", &dimensions),
            (Container::Npy(_), _) => {
                return Err(".npy has no complex integers: write a .dada file, or floats").at(file.path());
            }
        };
        file.write(&header)?;
        Ok(Self { file, missing_bytes: shape.times * shape.row_bytes() as u64 })
    }

    /// Appends samples in the format given at the start.
    pub fn write(&mut self, samples: &[u8]) -> Result<(), FormatError> {
        let missing = self.missing_bytes.checked_sub(samples.len() as u64);
        self.missing_bytes = missing.expect("no more samples are written than the header announces");
        self.file.write(samples)
    }

    /// Gives the complete file its name.
    pub fn finish(self) -> Result<(), FormatError> {
        assert_eq!(self.missing_bytes, 0, "the header announces more samples than were written");
        self.file.commit()
    }
}
