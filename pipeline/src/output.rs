//! Writes a job's samples in the format that the user asked for.

use std::path::PathBuf;

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_formats::{Container, FormatError, OutputFile, Reader, Shape, Writer};
use ipfb_signal::{Component, SampleFormat, with_component};
use serde::Serialize;

use crate::PIECE_BYTES;

/// Where and how the user wants a result.
#[derive(Clone, Debug)]
pub struct Destination {
    /// Its ending, `.dada` or `.npy`, chooses the kind of file. With any other it is of the input's kind.
    pub path: PathBuf,
    /// Whether an existing file may be replaced.
    pub force: bool,
    /// By default single precision, or double from the reference into a `.npy` file.
    pub format: Option<SampleFormat>,
}

impl Destination {
    /// How samples of format `source` will be stored.
    pub(crate) fn stored_format(&self, is_dada: bool, source: SampleFormat) -> SampleFormat {
        self.format.unwrap_or(match source {
            // DSPSR reads no doubles, and NumPy has no complex integers.
            SampleFormat::F64 if is_dada => SampleFormat::F32,
            SampleFormat::I8 | SampleFormat::I16 if !is_dada => SampleFormat::F32,
            _ => source,
        })
    }

    pub(crate) fn is_dada(&self, input: &Reader) -> bool {
        Container::is_dada_name(&self.path).unwrap_or(input.header().is_some())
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

/// A recording that is being written.
pub struct Output {
    /// Integers need a scale in their header, which waits for the first samples that are not zero.
    waiting: Option<(OutputFile, Container)>,
    writer: Option<Writer>,
    path: PathBuf,
    shape: Shape,
    source: SampleFormat,
    /// Bytes of zeros that are owed to the file.
    silence: usize,
    /// Samples that wait for the scale. They are of any format, aligned for the widest.
    held: Vec<u64>,
    held_bytes: usize,
    written: Written,
    /// Of `f64`, for its alignment.
    converted: Vec<f64>,
}

/// The scale of integers comes from this many bytes, however they are cut into writes.
const SCALE_BYTES: usize = 16 << 20;

/// The RMS of each part in steps, and the largest step. Pulses need the headroom more than noise needs the bits.
fn integer_levels(format: SampleFormat) -> (f64, f64) {
    if format == SampleFormat::I8 { (16.0, 127.0) } else { (2048.0, 32767.0) }
}

impl Output {
    /// Starts a file for samples of `shape`, which the destination may ask to have stored in another format.
    pub fn create(
        destination: &Destination,
        container: Container,
        shape: Shape,
    ) -> Result<Self, FormatError> {
        let is_dada = matches!(container, Container::Dada(_));
        let format = destination.stored_format(is_dada, shape.format);
        if !is_dada && !format.is_float() {
            return Err(FormatError::new(
                &destination.path,
                ".npy has no complex integers: write a .dada file, or floats",
            ));
        }
        let Shape { times, channels, polarisations, format: source, .. } = shape;
        Ok(Self {
            waiting: Some((OutputFile::create(&destination.path, destination.force)?, container)),
            writer: None,
            path: destination.path.clone(),
            shape: Shape { format, ..shape },
            source,
            silence: 0,
            held: Vec::new(),
            held_bytes: 0,
            written: Written { times, channels, polarisations, bits: format.bits(), scale: 1.0, clipped: 0 },
            converted: Vec::new(),
        })
    }

    /// Whether it goes into a pipe or a device. This is known until the first samples are written.
    pub(crate) fn is_stream(&self) -> bool {
        self.waiting.as_ref().is_some_and(|(file, _)| file.is_stream())
    }

    fn is_scaled(&self) -> bool {
        !self.shape.format.is_float() && self.shape.format.bits() < self.source.bits()
    }

    /// Leaves all the samples to other processes and says where they go, unless they must pass through here.
    pub(crate) fn hand_over(&mut self) -> Result<Option<(PathBuf, u64)>, FormatError> {
        if self.shape.format != self.source || self.is_stream() {
            return Ok(None);
        }
        self.start()?;
        Ok(self.writer.as_mut().and_then(Writer::hand_over))
    }

    /// Appends aligned samples of the source's format.
    pub fn write(&mut self, mut samples: &[u8]) -> Result<(), FormatError> {
        while self.is_scaled() && self.writer.is_none() {
            let taken =
                samples.split_off(..samples.len().min(SCALE_BYTES - self.held_bytes)).expect("it is there");
            self.held.resize((self.held_bytes + taken.len()).div_ceil(size_of::<u64>()), 0);
            cast_slice_mut(&mut self.held)[self.held_bytes..][..taken.len()].copy_from_slice(taken);
            self.held_bytes += taken.len();
            if self.held_bytes < SCALE_BYTES {
                return Ok(());
            }
            self.release()?;
        }
        self.store(samples)
    }

    /// Sets the scale from the samples that are held and writes them, unless they are all zero.
    fn release(&mut self) -> Result<(), FormatError> {
        let (held, bytes) = (std::mem::take(&mut self.held), std::mem::take(&mut self.held_bytes));
        let samples = &cast_slice::<u64, u8>(&held)[..bytes];
        let (rms, peak) = with_component!(self.source, T => levels::<T>(cast_slice(samples)));
        if peak == 0.0 {
            self.silence += bytes / self.source.bytes() * self.shape.format.bytes();
            return Ok(());
        }
        let (level, largest) = integer_levels(self.shape.format);
        self.written.scale = (level / rms).min(largest / peak);
        self.store(samples)
    }

    fn store(&mut self, samples: &[u8]) -> Result<(), FormatError> {
        let (source, format, is_scaled) = (self.source, self.shape.format, self.is_scaled());
        self.start()?;
        let writer = self.writer.as_mut().expect("it has been started");
        if format == source {
            return writer.write(samples);
        }
        for piece in samples.chunks(PIECE_BYTES) {
            let bytes = piece.len() / source.bytes() * format.bytes();
            self.converted.resize(bytes.div_ceil(size_of::<f64>()), 0.0);
            let converted = &mut cast_slice_mut(&mut self.converted)[..bytes];
            if is_scaled {
                self.written.clipped += with_component!(source, From => with_component!(format, To => {
                    quantise::<From, To>(cast_slice(piece), self.written.scale, cast_slice_mut(converted))
                }));
            } else {
                source.convert(piece, format, converted);
                check_no_overflow(format, converted)
                    .map_err(|message| FormatError::new(&self.path, message))?;
            }
            writer.write(converted)?;
        }
        Ok(())
    }

    fn start(&mut self) -> Result<(), FormatError> {
        let Some((file, mut container)) = self.waiting.take() else { return Ok(()) };
        if let (Container::Dada(header), true) = (&mut container, self.written.scale != 1.0) {
            let earlier = header.scale().map_err(|message| FormatError::new(file.path(), message))?;
            header.set_scale(earlier * self.written.scale);
        }
        let writer = self.writer.insert(Writer::start(file, container, self.shape)?);
        let zeros = vec![0; self.silence.min(PIECE_BYTES)];
        (0..self.silence)
            .step_by(PIECE_BYTES)
            .try_for_each(|done| writer.write(&zeros[..zeros.len().min(self.silence - done)]))
    }

    /// Gives the complete file its name.
    pub fn finish(mut self) -> Result<Written, FormatError> {
        self.release()?;
        self.start()?;
        Ok(Written { times: self.writer.expect("it has been started").finish()?, ..self.written })
    }
}

pub(crate) const TOO_LARGE: &str = "the samples are too large for single precision: scale them down";

/// Checks a result, since finite input can still overflow single precision on its way through.
pub fn check_no_overflow(format: SampleFormat, samples: &[u8]) -> Result<(), &'static str> {
    format.first_non_finite(samples).map_or(Ok(()), |_| Err(TOO_LARGE))
}

/// The RMS from the first part that is not zero on, and the largest magnitude.
fn levels<T: Component>(parts: &[T]) -> (f64, f64) {
    let parts = &parts[parts.iter().position(|&part| part.into() != 0.0).unwrap_or(0)..];
    let add = |(power, peak): (f64, f64), part: f64| (power + part * part, peak.max(part.abs()));
    let (power, peak) = parts.iter().map(|&part| part.into()).fold((0.0, 0.0), add);
    ((power / parts.len() as f64).sqrt(), peak)
}

/// Rounds to integers, and counts those that clip.
fn quantise<From: Component, To: Component>(parts: &[From], scale: f64, integers: &mut [To]) -> u64 {
    let (scale, largest) = (scale as f32, integer_levels(To::FORMAT).1 as f32);
    let mut clipped = 0u32;
    for (integer, &part) in integers.iter_mut().zip(parts) {
        let value = part.to_f32() * scale;
        clipped += u32::from(value.abs() >= largest + 0.5);
        *integer = To::nearest(value.clamp(-largest, largest).into());
    }
    clipped.into()
}
