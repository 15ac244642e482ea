//! Octave's text format, which its `save` writes by default whatever the file's ending.

use super::Hints;
use super::arrays::{self, Array};
use super::numbers::{self, Digits};

const NAME: &str = "# name:";

pub fn is_octave(text: &str) -> bool {
    let mut lines = text.lines().skip_while(|line| !line.starts_with(NAME));
    lines.nth(1).is_some_and(|line| line.starts_with("# type:"))
}

pub fn arrays(text: &str) -> Vec<Array<Vec<f64>>> {
    let lines = Vec::from_iter((1..).zip(text.lines().take(numbers::MAX_WORDS)));
    let variables = lines.chunk_by(|_, (_, next)| !next.starts_with(NAME));
    variables.filter(|lines| lines[0].1.starts_with(NAME)).map(array).collect()
}

/// One variable: its name, its type and its size as comments, and then its values.
fn array(lines: &[(usize, &str)]) -> Array<Vec<f64>> {
    let field = |key: &str| lines.iter().find_map(|(_, line)| line.strip_prefix(key)).map(str::trim);
    let name = field(NAME).unwrap_or_default().to_owned();
    let kind = field("# type:").unwrap_or_default();
    if !kind.ends_with("matrix") && !kind.ends_with("scalar") {
        return Array::of_other(name);
    }
    let mut data = lines.iter().filter(|(_, line)| !line.starts_with('#'));
    let sizes: Vec<&str> = match field("# ndims:") {
        Some(_) => data.next().map_or_default(|(_, line)| line.split_whitespace().collect()),
        None => ["# rows:", "# columns:"].into_iter().filter_map(field).collect(),
    };
    let dimensions = Vec::from_iter(sizes.iter().map(|size| size.parse().unwrap_or(0)));
    let count = dimensions.iter().copied().fold(1, usize::saturating_mul);
    let words = data.flat_map(|&(number, line)| line.split_whitespace().map(move |word| (number, word)));
    let words = Vec::from_iter(words.take(numbers::MAX_WORDS));
    let values = match words.len() {
        _ if kind.contains("complex") => Err(arrays::complex(&name)),
        held if held != count => {
            Err(format!("{name} should have {count} values, and has {held}: save it again"))
        }
        _ => Digits { words, base: Some(10), bits: None }.values(&mut Hints::default()),
    };
    Array::of_numbers(name, &dimensions, values)
}
