//! NumPy's `.npy` files. `npyz` handles the header; samples move in bulk.

use std::io::Read;

use ipfb_signal::SampleFormat;
use npyz::{DType, NpyFile, NpyHeader, Order, WriteOptions, WriterBuilder};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy itself refuses headers of more than 10,000 bytes.
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// What the header of an array of samples says.
pub struct Array {
    pub dimensions: Vec<u64>,
    pub format: SampleFormat,
    pub is_real: bool,
    pub big_endian: bool,
    pub fortran_order: bool,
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
    let (start, length_bytes) = (bytes.len(), if bytes.get(MAGIC.len()) == Some(&1) { 2 } else { 4 });
    read(length_bytes, &mut bytes)?;
    let (length, start) =
        (bytes[start..].iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte)), bytes.len());
    if length > MAX_HEADER_BYTES {
        return Err(damaged(&"it is too long"));
    }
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
        return Err(
            "this is not a plain array of a possible size: save one of numbers with numpy.save".into()
        );
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|error| damaged(&error))
}

fn type_name(header: &NpyHeader) -> String {
    match header.dtype() {
        DType::Plain(name) => name.to_string(),
        _ => "a record".to_owned(),
    }
}

/// Reads the header of an array of samples, leaving `file` at the first sample.
pub fn read_array(file: impl Read) -> Result<Array, String> {
    let header = read_header(file)?;
    let name = type_name(&header);
    let format = match &name[1..] {
        "i1" => SampleFormat::I8,
        "i2" => SampleFormat::I16,
        "c8" | "f4" => SampleFormat::F32,
        "c16" | "f8" => SampleFormat::F64,
        _ => return Err(format!("the array's type is {name}: save it as complex64 or complex128")),
    };
    Ok(Array {
        dimensions: header.shape().to_vec(),
        format,
        is_real: !name[1..].starts_with('c'),
        big_endian: name.starts_with('>'),
        fortran_order: header.order() == Order::Fortran,
    })
}

/// Reads a real array that has one long dimension.
pub fn read_real_vector(mut bytes: &[u8]) -> Result<Vec<f64>, String> {
    let header = read_header(&mut bytes)?;
    if header.shape().iter().filter(|&&size| size != 1).count() > 1 {
        return Err(format!("the array's shape is {:?}: save the taps as one vector", header.shape()));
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
            assert!(read_array(&file[..]).is_err_and(|message| message.contains("not a plain array")));
        }
    }
}
