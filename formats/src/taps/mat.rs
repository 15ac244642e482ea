//! The arrays of a MAT v5 file, which MATLAB writes with `-v6` and `-v7`.

use ipfb_filters::MAX_TAPS;

use super::arrays::{self, Array};
use crate::error::bail;

pub const MAGIC: &[u8] = b"MATLAB";

const HEADER_BYTES: usize = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
/// Objects of MATLAB's newer classes, which have no dimensions.
const OPAQUE_CLASS: u32 = 17;
const COMPLEX_FLAG: u32 = 0x800;

/// What all of a file's variables may come to once they are decompressed: a few of the longest filter.
const MAX_INFLATED_BYTES: usize = 32 * MAX_TAPS;

const REMEDY: &str = "save the taps alone with MATLAB's -v7 option, or as text";

/// A run of tagged elements.
struct Elements<'a> {
    bytes: &'a [u8],
    is_big_endian: bool,
}

impl<'a> Elements<'a> {
    fn ordered<const SIZE: usize>(&self, mut bytes: [u8; SIZE]) -> [u8; SIZE] {
        if self.is_big_endian {
            bytes.reverse();
        }
        bytes
    }

    fn word(&mut self) -> Option<u32> {
        let bytes = *self.bytes.split_off(..4)?.first_chunk()?;
        Some(u32::from_le_bytes(self.ordered(bytes)))
    }

    /// The next element's type and contents.
    fn next(&mut self) -> Option<(u32, &'a [u8])> {
        let first = self.word()?;
        // Up to four bytes share a word with their type.
        let (kind, size, padded) = match first >> 16 {
            0 => {
                let size = self.word()? as usize;
                (first, size, if first == COMPRESSED { size } else { size.next_multiple_of(8) })
            }
            size => (first & 0xFFFF, size as usize, 4),
        };
        Some((kind, self.bytes.split_off(..padded.min(self.bytes.len()))?.get(..size)?))
    }

    /// The next element's numbers. MATLAB stores doubles in the smallest type that holds them.
    fn numbers(&mut self) -> Option<Vec<f64>> {
        let (kind, bytes) = self.next()?;
        macro_rules! by_kind {
            ($($kind:literal => $type:ty),*) => {
                match kind {
                    $($kind => Some(bytes.as_chunks().0.iter().take(MAX_TAPS + 1).map(|&one| <$type>::from_le_bytes(self.ordered(one)) as f64).collect()),)*
                    _ => None,
                }
            };
        }
        by_kind!(1 => i8, 2 => u8, 3 => i16, 4 => u16, 5 => i32, 6 => u32, 7 => f32, 9 => f64, 12 => i64, 13 => u64)
    }

    /// The variable that these elements make up.
    fn array(mut self) -> Option<Array<Vec<f64>>> {
        let flags = *self.numbers()?.first()? as u32;
        let class = flags & 0xFF;
        let sizes = if class == OPAQUE_CLASS { Vec::new() } else { self.numbers()? };
        let name: String = String::from_utf8_lossy(self.next()?.1).chars().take(64).collect();
        // MATLAB keeps its objects' own data in an array that has no name.
        if !NUMERIC_CLASSES.contains(&class) || name.is_empty() {
            return Some(Array::of_other(name));
        }
        let count = sizes.iter().product::<f64>().min(MAX_TAPS as f64 + 1.0);
        let values = self.numbers().filter(|values| values.len() as f64 == count)?;
        let values = (flags & COMPLEX_FLAG == 0).then_some(values).ok_or_else(|| arrays::complex(&name));
        Some(Array::of_numbers(name, &Vec::from_iter(sizes.iter().map(|&size| size as usize)), values))
    }
}

/// Every variable. None if the file is damaged.
fn variables(file: &[u8]) -> Option<Vec<Array<Vec<f64>>>> {
    let (header, bytes) = file.split_at_checked(HEADER_BYTES)?;
    let is_big_endian = header.ends_with(b"MI");
    let mut variables = Elements { bytes, is_big_endian };
    let mut allowance = MAX_INFLATED_BYTES;
    let mut arrays = Vec::new();
    while !variables.bytes.is_empty() {
        let inflated;
        let (mut kind, mut bytes) = variables.next()?;
        if kind == COMPRESSED {
            inflated = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, allowance).ok()?;
            allowance -= inflated.len();
            (kind, bytes) = Elements { bytes: &inflated, is_big_endian }.next()?;
        }
        if kind == MATRIX && !bytes.is_empty() {
            arrays.push(Elements { bytes, is_big_endian }.array()?);
        }
    }
    Some(arrays)
}

pub fn arrays(file: &[u8]) -> Result<Vec<Array<Vec<f64>>>, String> {
    if file.starts_with(b"MATLAB 7.3") {
        bail!("this is a MAT 7.3 (HDF5) file: {REMEDY}");
    }
    variables(file).ok_or_else(|| format!("this MAT file is damaged, cut short or too large: {REMEDY}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taps::Hints;

    fn read_vector(file: &[u8]) -> Result<Vec<f64>, String> {
        arrays::choose(arrays(file)?, "taps.mat".as_ref(), &mut Hints::default())
    }

    /// A row of three doubles, stored as bytes, as MATLAB does for small whole numbers.
    fn variable(name: u8, columns: u32) -> Vec<u8> {
        let words = [MATRIX, 48, 6, 8, 6, 0, 5, 8, 1, columns, 0x1_0001, name.into(), 0x3_0002, 0x01_02_01];
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn file(variables: &[Vec<u8>]) -> Vec<u8> {
        [format!("{:<126}IM", "MATLAB 5.0").into_bytes(), variables.concat()].concat()
    }

    #[test]
    fn a_vector_is_found_plain_or_compressed() {
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&variable(b'h', 3), 6);
        let compressed =
            [&COMPRESSED.to_le_bytes()[..], &(packed.len() as u32).to_le_bytes(), &packed].concat();
        for file in [file(&[variable(b'c', 3)]), file(&[compressed, variable(b'c', 3)])] {
            assert_eq!(read_vector(&file), Ok(vec![1.0, 2.0, 1.0]));
        }
    }

    #[test]
    fn a_choice_or_damage_is_reported() {
        assert!(
            read_vector(&file(&[variable(b'a', 3), variable(b'b', 3)])).unwrap_err().contains("one of a, b")
        );
        assert!(read_vector(&file(&[variable(b'h', u32::MAX)])).unwrap_err().contains("damaged"));
    }
}
