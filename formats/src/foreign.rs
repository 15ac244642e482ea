//! Kinds of file that ipfb does not read, told apart so that its refusal can name them.

use crate::{InputFile, has_extension};

const UNPACK: &str = "decode it, as the Python package baseband does, and save the samples as .npy";
const DECOMPRESS: &str = "decompress it, or pipe it in as -";
const NO_VOLTAGES: &str = "give the voltages that it was made from";

/// The first bytes of a kind of file, its name, and what to do with one.
const SIGNATURES: [(&[u8], &str, &str); 7] = [
    (b"\xED\xDE\xAD\xAB", "a Mark 5B file", UNPACK),
    (b"SIMPLE  =", "a FITS file", NO_VOLTAGES),
    (b"\x0C\0\0\0HEADER_START", "a SIGPROC filterbank file", NO_VOLTAGES),
    (b"\x89HDF", "an HDF5 file", "save the array as .npy"),
    (
        b"PK\x03\x04",
        "a ZIP archive, as .npz and .xlsx files are",
        "save the one array as .npy, or taps as CSV",
    ),
    (b"\x1F\x8B\x08", "a gzip file", DECOMPRESS),
    (b"\x28\xB5\x2F\xFD", "a Zstandard file", DECOMPRESS),
];

/// Refuses by name a file of a kind that is known and not read.
pub fn refuse(file: &InputFile) -> Result<(), String> {
    let start = file.start();
    let (kind, remedy) = match SIGNATURES.iter().find(|(signature, ..)| start.starts_with(signature)) {
        Some(&(_, kind, remedy)) => (kind, remedy),
        None if is_guppi(start) => ("a GUPPI raw file", UNPACK),
        None if has_extension(&file.path, "vdif") || is_vdif(start, file.length()) => ("a VDIF file", UNPACK),
        None => return Ok(()),
    };
    Err(format!("this is {kind}, which ipfb does not read: {remedy}"))
}

/// GUPPI's header is FITS cards of 80 letters, with no line breaks.
fn is_guppi(start: &[u8]) -> bool {
    let cards = start.as_chunks::<80>().0;
    cards.len() >= 4 && cards[..4].iter().all(|card| card[8] == b'=' && !card.contains(&b'\n'))
}

/// VDIF has no signature, but its frames all have the one length that their third word gives.
fn is_vdif(start: &[u8], length: Option<u64>) -> bool {
    const MAX_FRAME_BYTES: usize = 1 << 17;
    let word = |byte: usize| Some(u32::from_le_bytes(*start.get(byte..)?.first_chunk()?));
    let Some((epoch, format)) = word(4).zip(word(8)) else { return false };
    let frame_bytes = 8 * (format & 0xFF_FFFF) as usize;
    let is_possible = epoch >> 30 == 0 && format >> 29 <= 1 && (40..=MAX_FRAME_BYTES).contains(&frame_bytes);
    let is_whole = || length.is_none_or(|length| length.is_multiple_of(frame_bytes as u64));
    is_possible && word(frame_bytes + 8).map_or_else(is_whole, |next| next == format)
}
