//! Writes a recording in the format that the user asked for.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_plan::Metadata;
use ipfb_signal::{Rounding, SampleFormat, Shape, TOO_LARGE, with_component};
use serde::Serialize;

use crate::{Claim, Format, OutputFile, PIECE_BYTES, Result, Sink, aligned, error::At, integers};

/// The scale of integers comes from this many bytes, however they are cut into writes.
const SCALE_BYTES: usize = 16 << 20;

/// Where and how the user wants a recording.
#[derive(Clone, Debug)]
pub struct Destination {
    /// Its ending chooses the kind of file. With any other it is of the input's kind.
    pub path: PathBuf,
    /// Whether an existing file may be replaced.
    pub force: bool,
    /// By default single precision, or double from the reference into a `.npy` file.
    pub format: Option<SampleFormat>,
}

impl Destination {
    /// The kind of file that it is, if its input is of this kind.
    pub fn kind(&self, input: &'static Format) -> &'static Format {
        Format::of_name(&self.path).unwrap_or(input)
    }

    /// Where its valid fractions go by default.
    pub fn validity_path(&self) -> PathBuf {
        self.path.with_added_extension("valid.csv")
    }
}

/// What was written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Written {
    /// Time samples, or spectra.
    pub times: u64,
    /// Channels at each time.
    pub channels: usize,
    /// Polarisations of each channel.
    pub polarisations: usize,
    /// Bits in each part of a sample.
    pub bits: usize,
    /// What the values were multiplied by to make integers of them.
    pub scale: f64,
    /// The parts that were too large for those integers.
    pub clipped: u64,
}

/// A recording that is being written. An open-ended one gets its length at the end, unless it goes into a pipe.
pub struct Writer {
    file: OutputFile,
    destination: Destination,
    kind: &'static Format,
    /// Of the file, with the samples as they are stored.
    metadata: Metadata,
    /// The format of the samples that it is given.
    source: SampleFormat,
    /// None until the header is written. For integers that waits for the first samples that are not zero.
    header_bytes: Option<usize>,
    /// The samples that wait for the scale, aligned for any format, and their bytes.
    held: (Vec<u64>, usize),
    /// The complex values that it has been given.
    values: u64,
    scale: f64,
    rounding: Arc<OnceLock<Rounding>>,
    clipped: u64,
    converted: Vec<u64>,
}

impl Writer {
    /// Starts a file of this `kind` for the samples that `metadata` describe.
    pub fn create(destination: &Destination, kind: &'static Format, mut metadata: Metadata) -> Result<Self> {
        let path = &destination.path;
        let source = metadata.shape.format;
        metadata.shape.format = destination.format.unwrap_or((kind.stores)(source));
        let header = (kind.header)(&metadata, 0).at(path)?;
        let mut writer = Self {
            file: OutputFile::create(path, destination.force)?,
            destination: destination.clone(),
            kind,
            metadata,
            source,
            header_bytes: None,
            held: Default::default(),
            values: 0,
            scale: 1.0,
            rounding: Arc::default(),
            clipped: 0,
            converted: Vec::new(),
        };
        if writer.metadata.shape.times == Shape::OPEN_ENDED && writer.is_stream() && !kind.has_metadata {
            let message = "an array's header needs a length, which a pipe has not got: write DADA, or a file";
            return Err(message).at(path);
        }
        if !writer.is_scaled() {
            writer.start(header)?;
        }
        Ok(writer)
    }

    /// Whether it goes into a pipe or a device.
    pub fn is_stream(&self) -> bool {
        self.file.is_stream()
    }

    fn is_scaled(&self) -> bool {
        let stored = self.metadata.shape.format;
        !stored.is_float() && stored.bits() < self.source.bits()
    }

    /// Leaves all the samples to other processes and says where they go, unless they must pass through here.
    pub fn hand_over(&mut self) -> Option<(PathBuf, u64)> {
        let shape = self.metadata.shape;
        let path = self.file.unfinished_path().filter(|_| shape.format == self.source)?.to_owned();
        self.values = shape.times * shape.width() as u64;
        Some((path, self.header_bytes? as u64))
    }

    fn header(&self) -> Result<Vec<u8>> {
        (self.kind.header)(&self.metadata, self.header_bytes.unwrap_or(0)).at(&self.destination.path)
    }

    /// Writes the header, and any zeros that came before the first other sample.
    fn start(&mut self, header: Vec<u8>) -> Result<()> {
        self.header_bytes = Some(header.len());
        self.file.write(&header)?;
        let shape = self.metadata.shape;
        let silence = self.values as usize * shape.stored_row_bytes() / shape.width();
        let zeros = vec![0; silence.min(PIECE_BYTES)];
        let mut lengths = (0..silence).step_by(PIECE_BYTES).map(|done| PIECE_BYTES.min(silence - done));
        lengths.try_for_each(|length| self.file.write(&zeros[..length]))
    }

    /// Sets the scale from the samples that are held and writes them, unless they are all zero.
    fn release(&mut self) -> Result<()> {
        let (held, bytes) = std::mem::take(&mut self.held);
        let samples = &cast_slice::<u64, u8>(&held)[..bytes];
        let format = self.metadata.shape.format;
        let scale = with_component!(self.source, T => integers::scale::<T>(cast_slice(samples), format));
        let Some(scale) = scale else {
            self.values += (bytes / self.source.bytes()) as u64;
            return Ok(());
        };
        self.scale = scale;
        self.rounding.get_or_init(|| Rounding { format, scale: scale as f32 });
        self.metadata.scale *= scale;
        self.start(self.header()?)?;
        self.store(samples)
    }

    fn store(&mut self, samples: &[u8]) -> Result<()> {
        let Shape { format, is_real, .. } = self.metadata.shape;
        let source = self.source;
        // A file that cannot hold the scale gets the values in their first units.
        let divisor = if self.kind.has_metadata { 1.0 } else { self.metadata.scale };
        let is_scaled = self.is_scaled();
        self.values += (samples.len() / source.bytes()) as u64;
        for mut piece in samples.chunks(PIECE_BYTES) {
            if format != source || divisor != 1.0 {
                let converted = aligned(&mut self.converted, piece.len() / source.bytes() * format.bytes());
                if is_scaled {
                    self.clipped += with_component!(source, From => with_component!(format, To => {
                        integers::quantise::<From, To>(cast_slice(piece), self.scale, cast_slice_mut(converted))
                    }));
                } else {
                    source.unscale(piece, divisor, format, converted);
                    check_no_overflow(format, converted).at(&self.destination.path)?;
                }
                piece = converted;
            }
            let real_parts = piece.chunks(format.bytes() / 2).step_by(2).flatten().copied();
            if is_real { self.file.write(&Vec::from_iter(real_parts)) } else { self.file.write(piece) }?;
        }
        Ok(())
    }

    /// Gives the complete file its name.
    pub fn finish(mut self) -> Result<Written> {
        self.release()?;
        if self.header_bytes.is_none() {
            self.start(self.header()?)?;
        }
        let Shape { channels, polarisations, format, .. } = self.metadata.shape;
        let times = self.values / (channels * polarisations) as u64;
        if std::mem::replace(&mut self.metadata.shape.times, times) != times {
            let header = self.header()?;
            assert_eq!(Some(header.len()), self.header_bytes, "the first header left space for the length");
            self.file.rewrite_start(&header)?;
        }
        let may_replace = self.destination.force && !self.is_stream();
        self.file.commit()?;
        // Old fractions would be taken for the new samples'. If they are claimed, this run reads or replaces them.
        let stale = self.destination.validity_path();
        if may_replace && stale.is_file() && Claim::output(&stale).is_ok() {
            std::fs::remove_file(&stale).at(&stale)?;
        }
        let Self { scale, clipped, .. } = self;
        Ok(Written { times, channels, polarisations, bits: format.bits(), scale, clipped })
    }
}

impl Sink for Writer {
    fn write(&mut self, mut rows: &[u8]) -> Result<()> {
        check_no_overflow(self.source, rows).at(&self.destination.path)?;
        while self.header_bytes.is_none() {
            let (held, bytes) = &mut self.held;
            let (taken, rest) = rows.split_at(rows.len().min(SCALE_BYTES - *bytes));
            aligned(held, *bytes + taken.len())[*bytes..].copy_from_slice(taken);
            rows = rest;
            *bytes += taken.len();
            if *bytes < SCALE_BYTES {
                return Ok(());
            }
            self.release()?;
        }
        self.store(rows)
    }

    fn rounding(&self) -> Option<Arc<OnceLock<Rounding>>> {
        self.is_scaled().then(|| Arc::clone(&self.rounding))
    }

    fn write_rounded(&mut self, integers: &[u8], clipped: u64) -> Result<()> {
        self.values += (integers.len() / self.metadata.shape.format.bytes()) as u64;
        self.clipped += clipped;
        self.file.write(integers)
    }
}

/// Checks a result, since finite input can still overflow single precision on its way through.
pub fn check_no_overflow(format: SampleFormat, samples: &[u8]) -> Result<(), &'static str> {
    let is_finite = samples.is_empty() || format.first_non_finite(samples).is_none();
    is_finite.ok_or(TOO_LARGE)
}
