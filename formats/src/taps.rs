//! Filter taps as text, `.npy` and MAT v5.

use std::path::Path;

use ipfb_filters::Filter;

use crate::error::{At, bail};
use crate::{Format, InputFile, OutputFile, Result, has_extension, npy};

/// Enough for the longest filter as text with every digit.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// Reads a filter. `variable` picks the array of a MAT file; by default it is `h`, or the only vector.
pub fn read(path: &Path, variable: Option<&str>) -> Result<Filter> {
    read_file(InputFile::open(path)?, variable)
}

/// As [`read`], for a file that is open.
pub fn read_file(file: InputFile, variable: Option<&str>) -> Result<Filter> {
    let path = file.path.clone();
    parse(&file.read_all(MAX_FILE_BYTES)?, variable).at(&path)
}

/// Whether a file can only be taps, and no recording.
pub fn is_filter(file: &InputFile) -> bool {
    let is_named_as_recording = Format::of_name(&file.path).is_some_and(|format| format.has_metadata);
    npy::is_vector(file.start()) || (Format::of_contents(file).is_none() && !is_named_as_recording)
}

/// Whether a file of taps holds arrays by name.
pub fn has_variables(file: &InputFile) -> bool {
    file.start().starts_with(b"MATLAB")
}

/// As [`read`], for a file's contents.
pub fn parse(bytes: &[u8], variable: Option<&str>) -> Result<Filter, String> {
    let taps = if bytes.starts_with(npy::MAGIC) {
        npy::read_real_vector(bytes)
    } else if bytes.starts_with(b"MATLAB") {
        crate::mat::read_vector(bytes, variable)
    } else {
        from_text(&crate::decode(bytes))
    };
    Filter::new(taps?).map_err(|error| error.to_string())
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

/// Reads taps that stand one to a line, or all on one.
pub(crate) fn from_text(text: &str) -> Result<Vec<f64>, String> {
    let mut taps = Vec::new();
    let mut rows = 0;
    let mut first_wide_row = None;
    let mut titled = false;
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let data = line.split(['#', '%']).next().unwrap_or_default();
        let words =
            data.split(|c: char| c.is_whitespace() || ",;\"".contains(c)).filter(|word| !word.is_empty());
        let before = taps.len();
        for word in words {
            match word.parse() {
                Ok(tap) => taps.push(tap),
                Err(_) if taps.is_empty() && !titled && word.starts_with(char::is_alphabetic) => {
                    titled = true;
                    break;
                }
                Err(_) => {
                    let word: String = word.chars().take(24).collect();
                    let remedy = "Give real taps, one to a line or all on one";
                    bail!("line {number}: {word:?} is not a number. {remedy}");
                }
            }
        }
        rows += usize::from(taps.len() > before);
        if taps.len() > before + 1 {
            first_wide_row.get_or_insert((number, taps.len() - before));
        }
    }
    match first_wide_row {
        Some((number, count)) if rows > 1 => Err(format!(
            "line {number} holds {count} numbers, and other lines hold more, so their order is ambiguous. \
             Give one tap to a line or all on one, with a point as the decimal sign and no index column"
        )),
        _ => Ok(taps),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_as_people_save_it_gives_the_same_taps() {
        for text in [
            "1\n-2.5\n3e0\n",
            "1\r\n-2.5\r\n\r\n3",
            "1\r-2.5\r3\r",
            "1, -2.5, +3,",
            "\t1\t-25E-1\t3 ",
            "1,\n-2.5,\n3,\n",
            "Taps of 3 January\n1\n-2.5 % centre\n3\n# end",
            "\"h\"\n\"1\"\n\"-2.5\"\n\"3\"",
        ] {
            assert_eq!(from_text(text).unwrap(), [1.0, -2.5, 3.0], "{text:?}");
        }
    }

    #[test]
    fn ambiguous_text_is_refused_by_line() {
        assert!(from_text("0,5\n1,0\n0,5").unwrap_err().starts_with("line 1 holds 2 numbers"));
        assert!(from_text("1\n2\nthree").unwrap_err().starts_with("line 3: \"three\""));
    }

    #[test]
    fn written_taps_come_back_exactly() {
        let folder = tempfile::tempdir().unwrap();
        let filter = Filter::new(vec![0.1, 1.0 / 3.0, 1e-300]).unwrap();
        for name in ["taps.txt", "taps.npy"] {
            let path = folder.path().join(name);
            write(OutputFile::create(&path, false).unwrap(), &filter).unwrap();
            assert_eq!(read(&path, None).unwrap(), filter);
        }
    }
}
