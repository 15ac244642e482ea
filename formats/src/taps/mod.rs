//! Filter taps, as design tools export them. No value is dropped, added or split by guesswork.

mod arrays;
mod coe;
mod lists;
mod mat;
mod numbers;
mod octave;
mod table;

use std::path::Path;

use ipfb_filters::Filter;

use crate::error::{At, bail};
use crate::{Format, InputFile, OutputFile, Result, dada, foreign, has_extension, npy};

/// Enough for the longest filter as text with every digit.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// The endings of files that fill a firmware's memory, whose digits may be in any base.
const MEMORY_ENDINGS: [&str; 3] = ["mem", "hex", "mif"];

/// What a file of taps may not say itself. A reader takes out those that it uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    /// The variable, array or column that holds the taps.
    pub variable: Option<String>,
    /// The base of bare digits.
    pub base: Option<u32>,
    /// The width of two's complement.
    pub bits: Option<u32>,
}

/// Reads a filter. `variable` picks one of a file's arrays; by default it is `h`, or the only one.
pub fn read(path: &Path, variable: Option<&str>) -> Result<Filter> {
    read_file(
        InputFile::open(path)?,
        &mut Hints { variable: variable.map(str::to_owned), ..Hints::default() },
    )
}

/// As [`read`], for a file that is open. The `hints` that are left had no effect.
pub fn read_file(file: InputFile, hints: &mut Hints) -> Result<Filter> {
    let path = file.path.clone();
    if !file.start().starts_with(npy::MAGIC) && !file.start().starts_with(mat::MAGIC) {
        foreign::refuse(&file).at(&path)?;
    }
    parse(&file.read_all(MAX_FILE_BYTES)?, &path, hints).at(&path)
}

/// Whether a file can only be taps, and no recording.
pub fn is_filter(file: &InputFile) -> bool {
    let is_named_as_recording = Format::of_name(&file.path).is_some_and(|format| format.has_metadata);
    let is_dada = is_named_as_recording || dada::header_beside(&file.path).is_some();
    npy::is_vector(file.start()) || (Format::of_contents(file).is_none() && !is_dada)
}

/// As [`read_file`], for the contents of the file at `path`.
pub fn parse(bytes: &[u8], path: &Path, hints: &mut Hints) -> Result<Filter, String> {
    let taps = if bytes.starts_with(npy::MAGIC) {
        npy::read_real_vector(bytes)
    } else if bytes.starts_with(mat::MAGIC) {
        arrays::choose(mat::arrays(bytes)?, path, hints)
    } else {
        from_text(
            &crate::decode(bytes).replace("\r\n", "\n").replace('\r', "\n").replace('−', "-"),
            path,
            hints,
        )
    };
    Filter::new(taps?).map_err(|error| error.to_string())
}

fn from_text(text: &str, path: &Path, hints: &mut Hints) -> Result<Vec<f64>, String> {
    if text.contains('\0') {
        bail!("this is neither text, nor a .npy or MAT v5 file: save the taps as one of those");
    }
    if octave::is_octave(text) {
        return arrays::choose(octave::arrays(text), path, hints);
    }
    if coe::is_coe(text) {
        return coe::read(text, hints);
    }
    let text = &lists::without_comments(text);
    match lists::arrays(text)? {
        lists if lists.is_empty() => {
            table::read(text, MEMORY_ENDINGS.iter().any(|ending| has_extension(path, ending)), path, hints)
        }
        lists => arrays::choose(lists, path, hints)?.values(hints),
    }
}

/// Reads decimal taps with commas between them, as a DADA header holds them.
pub(crate) fn from_list(text: &str) -> Result<Vec<f64>, String> {
    let words = numbers::split(text, 1)?;
    numbers::Digits { words, base: Some(10), bits: None }.values(&mut Hints::default())
}

/// Writes a filter without loss: as `.npy` if the name ends so, and otherwise as text, one tap to a line.
pub fn write(file: OutputFile, filter: &Filter) -> Result<()> {
    let taps = filter.taps();
    if has_extension(file.path(), "mat") {
        return Err("ipfb does not write MAT files: use a name that ends in .txt or .npy").at(file.path());
    }
    let bytes = if has_extension(file.path(), "npy") {
        [&npy::header("<f8", &[taps.len() as u64]), bytemuck::cast_slice(taps)].concat()
    } else {
        taps.iter().map(|tap| format!("{tap:e}\n")).collect::<String>().into_bytes()
    };
    file.finish_with(&bytes)
}

#[cfg(test)]
mod tests;
