//! NumPy's `.npy` files. `npyz` handles the header; samples move in bulk.

use std::io::Read;

use ipfb_plan::{MAX_CHANNELS, Metadata};
use ipfb_signal::{SampleFormat, Shape};
use npyz::{DType, NpyFile, NpyHeader, Order, WriteOptions, WriterBuilder};

use crate::error::{At, bail};
use crate::format::{Decoder, Opened};
use crate::{Contents, Files, Format, InputFile, Result, Storage, require_of};
use crate::{input::Payload, reader::cut_short};

pub const FORMAT: Format = Format {
    name: "npy",
    ending: "npy",
    has_metadata: false,
    recognises: |start| start.starts_with(MAGIC),
    open,
    // NumPy has no complex integers.
    stores: |format| if format.is_float() { format } else { SampleFormat::F32 },
    header: |metadata, _| encode(metadata),
};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy itself refuses headers of more than 10,000 bytes.
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// The samples of an array.
struct Array {
    payload: Payload,
    is_big_endian: bool,
    /// In Fortran order each channel of each polarisation is one run along time. This is then the next time to read.
    next_in_runs: Option<u64>,
}

impl Decoder for Array {
    fn read(&mut self, rows: &mut [u8], shape: Shape) -> Result<(usize, usize)> {
        let row_bytes = shape.stored_row_bytes();
        let size = row_bytes / shape.width();
        let mut counts = (rows.len() / row_bytes, 0);
        if let Some(next) = &mut self.next_in_runs {
            let mut run = vec![0; counts.0 * size];
            for stored in 0..shape.width() {
                let column = stored % shape.channels * shape.polarisations + stored / shape.channels;
                self.payload.read_at((stored as u64 * shape.times + *next) * size as u64, &mut run)?;
                for (row, sample) in rows.chunks_exact_mut(row_bytes).zip(run.chunks_exact(size)) {
                    row[column * size..][..size].copy_from_slice(sample);
                }
            }
            *next += counts.0 as u64;
        } else {
            counts = self.payload.read(rows, shape)?;
        }
        if self.is_big_endian {
            rows.chunks_exact_mut(shape.format.bytes() / 2).for_each(<[u8]>::reverse);
        }
        Ok(counts)
    }

    fn seek(&mut self, times: u64, shape: Shape) -> Result<u64> {
        self.next_in_runs = self.next_in_runs.and(Some(times));
        self.payload.seek(times, shape)
    }

    fn payload(&mut self) -> &mut Payload {
        &mut self.payload
    }
}

fn open(mut file: InputFile, files: &Files, contents: Contents) -> Result<Opened> {
    let path = &file.path.clone();
    files.check_plain().at(path)?;
    let is_alone = files.paths.len() == 1;
    require_of!(path, is_alone, "arrays cannot be joined, since they do not say where they belong: name one");
    let header = read_header(&mut file).at(path)?;
    let shape = shape(&header, contents).at(path)?;
    let payload = Payload::new([file.rest()].into())?;
    let row_bytes = shape.stored_row_bytes() as u64;
    let next_in_runs = (header.order() == Order::Fortran).then_some(0);
    let is_seekable = payload.bytes.is_some();
    let can_be_read = is_seekable || next_in_runs.is_none();
    require_of!(path, can_be_read, "an array in Fortran order cannot be read from a pipe: name its file");
    if let Some(times) = payload.bytes.map(|bytes| bytes / row_bytes).filter(|&times| times < shape.times) {
        return Err(cut_short(times, shape)).at(path);
    }
    let spare_bytes = payload.bytes.map_or(0, |bytes| bytes - shape.times * row_bytes);
    let axes = [false, header.shape().len() > 1 + usize::from(shape.channels > 1)];
    let is_big_endian = type_name(&header).starts_with('>');
    Ok(Opened {
        metadata: Metadata { axes, ..Metadata::new(shape) },
        storage: Storage { is_seekable, spare_bytes, ..Storage::default() },
        decoder: Box::new(Array { payload, is_big_endian, next_in_runs }),
    })
}

fn read_header(mut file: impl Read) -> Result<NpyHeader, String> {
    let damaged = |cause: &dyn std::fmt::Display| {
        format!("the .npy header is damaged ({cause}): save the array again with numpy.save")
    };
    let mut bytes = Vec::new();
    let mut read = |count: u64, bytes: &mut Vec<u8>| {
        file.by_ref().take(count).read_to_end(bytes).map_err(|error| damaged(&error))
    };
    read(MAGIC.len() as u64 + 2, &mut bytes)?;
    let version_end = bytes.len();
    read(if bytes.get(MAGIC.len()) == Some(&1) { 2 } else { 4 }, &mut bytes)?;
    let length = bytes[version_end..].iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    let start = bytes.len();
    (bytes.starts_with(MAGIC) && length <= MAX_HEADER_BYTES)
        .ok_or_else(|| damaged(&"its start or its length is wrong"))?;
    read(length, &mut bytes)?;
    // The parser takes exponential time on nested brackets, and does not expect sizes that overflow.
    let text = String::from_utf8_lossy(&bytes[start..]);
    let sizes = text
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    let values = sizes
        .map(|size| size.trim_end_matches('L').parse::<u64>().ok())
        .try_fold(16u64, |product, size| product.checked_mul(size?.max(1)));
    if text.matches(['{', '[', '(']).count() > 2 || values.is_none() {
        bail!("this is not a plain array of a possible size: save one of numbers with numpy.save");
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|error| damaged(&error))
}

fn type_name(header: &NpyHeader) -> String {
    if let DType::Plain(name) = header.dtype() { name.to_string() } else { "a record".to_owned() }
}

fn shape(header: &NpyHeader, contents: Contents) -> Result<Shape, String> {
    let name = type_name(header);
    let format = match &name[1..] {
        "i1" => SampleFormat::I8,
        "i2" => SampleFormat::I16,
        "c8" | "f4" => SampleFormat::F32,
        "c16" | "f8" => SampleFormat::F64,
        _ => bail!("the array's type is {name}: save it as complex64 or complex128"),
    };
    let (times, channels, polarisations) = match (header.shape(), contents) {
        (&[times], Contents::Series | Contents::Either) => (times, 1, 1),
        (&[times, polarisations @ 1..=2], Contents::Series | Contents::Either) => (times, 1, polarisations),
        (&[times, channels], Contents::Spectra | Contents::Either) => (times, channels, 1),
        (&[times, channels, polarisations @ 1..=2], _) => (times, channels, polarisations),
        (dimensions, _) => {
            let wanted = match contents {
                Contents::Series => "a time series is [time] or [time, polarisation]",
                _ => "channelized data are [time, channel] or [time, channel, polarisation]",
            };
            bail!("the array's shape is {dimensions:?}, but {wanted}, with 1 or 2 polarisations")
        }
    };
    if !(1..=MAX_CHANNELS as u64).contains(&channels) || times == Shape::OPEN_ENDED {
        bail!("the array has {channels} channels at {times} times: time must be its first dimension");
    }
    let is_real = !name[1..].starts_with('c');
    Ok(Shape { times, channels: channels as usize, polarisations: polarisations as usize, format, is_real })
}

fn encode(Metadata { shape, axes, .. }: &Metadata) -> Result<Vec<u8>, String> {
    shape.format.is_float().ok_or(".npy has no complex integers: write a .dada file, or floats")?;
    let type_name =
        format!("<{}{}", if shape.is_real { 'f' } else { 'c' }, shape.stored_row_bytes() / shape.width());
    let sizes = [shape.channels, shape.polarisations].into_iter().zip(axes);
    let later = sizes.filter(|&(size, &is_kept)| size > 1 || is_kept).map(|(size, _)| size as u64);
    // The stand-in for an open end is small, so that the product of the dimensions is too.
    Ok(header(&type_name, &Vec::from_iter([shape.times % Shape::OPEN_ENDED].into_iter().chain(later))))
}

fn has_one_axis(header: &NpyHeader) -> bool {
    header.shape().iter().filter(|&&size| size != 1).count() <= 1
}

/// Whether a file that starts so is one real vector.
pub fn is_vector(start: &[u8]) -> bool {
    read_header(start).is_ok_and(|header| has_one_axis(&header) && !type_name(&header).contains('c'))
}

/// Reads a real array that has one long dimension.
pub fn read_real_vector(mut bytes: &[u8]) -> Result<Vec<f64>, String> {
    let header = read_header(&mut bytes)?;
    if !has_one_axis(&header) {
        bail!("the array's shape is {:?}: save the taps as one vector", header.shape());
    }
    let name = type_name(&header);
    let file = NpyFile::with_header(header, bytes);
    macro_rules! real_values {
        ($($name:literal => $type:ty),*) => {
            match &name[1..] {
                $($name => file.data::<$type>().map_err(|error| error.to_string())?
                    .map(|tap| tap.map(|tap| tap as f64).map_err(|_| "the file is cut short".to_owned()))
                    .collect(),)*
                _ => Err(format!("the array's type is {name}: save the taps as real floats or integers")),
            }
        };
    }
    real_values!("f8" => f64, "f4" => f32, "i8" => i64, "i4" => i32, "i2" => i16, "i1" => i8)
}

/// The header of a C-ordered array whose type NumPy calls `type_name`.
pub fn header(type_name: &str, dimensions: &[u64]) -> Vec<u8> {
    let dtype = DType::Plain(type_name.parse().expect("the type names are fixed"));
    let mut bytes = Vec::new();
    let options = WriteOptions::new_header_only().dtype(dtype).shape(dimensions).writer(&mut bytes);
    options.write_header_only().expect("writing to memory succeeds");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_would_stall_or_overflow_the_parser_is_refused() {
        for shape in ["{".repeat(40), "(4294967296, 4294967296)".into(), "(0x100000000, 0x100000000)".into()]
        {
            let text = format!("{{'descr': '<c8', 'fortran_order': False, 'shape': {shape}}}\n");
            let file = [MAGIC, &[1, 0, text.len() as u8, 0], text.as_bytes()].concat();
            assert!(read_header(&file[..]).is_err_and(|message| message.contains("not a plain array")));
        }
    }
}
