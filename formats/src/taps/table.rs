//! Taps in a column or a row, with any titles above them and any index beside them.

use std::path::Path;

use super::Hints;
use super::arrays::{self, Array};
use super::numbers::{self, Digits, TOO_MANY, Word, is_decimal, is_hexadecimal, quoted};
use crate::error::bail;

/// A line and its words, of which it has some.
struct Row<'a> {
    text: &'a str,
    words: Vec<Word<'a>>,
}

impl Row<'_> {
    fn number(&self) -> usize {
        self.words[0].0
    }

    /// Whether it is a word and then only numbers.
    fn is_labelled(&self) -> bool {
        let mut rest = self.words[1..].iter().filter(|(_, word)| *word != "=").peekable();
        self.words[0].1.starts_with(char::is_alphabetic)
            && rest.peek().is_some()
            && rest.all(|(_, word)| is_decimal(word))
    }

    /// Whether it can be no tap, not even a mistyped one. The `next` row shows how long a memory's words are.
    fn is_title(&self, next: Option<&Self>, hints: &Hints) -> bool {
        let (_, first) = self.words[0];
        let is_mistyped = is_mistyped(first) && self.words.len() == 1;
        let is_like_next = first.len() > 1 && next.is_some_and(|next| next.words[0].1.len() == first.len());
        let is_digits = is_hexadecimal(first) && (hints.base.is_some_and(|base| base > 10) || is_like_next);
        first.starts_with(char::is_alphabetic)
            && !(is_decimal(first) || is_mistyped || is_digits || self.is_labelled())
    }
}

/// Whether a word would be a number but for its first letter.
fn is_mistyped(word: &str) -> bool {
    is_decimal(&word[word.ceil_char_boundary(1)..])
}

/// Reads a table. Whole numbers that fill a memory, if it `is_memory`, need a base.
pub fn read(text: &str, is_memory: bool, path: &Path, hints: &mut Hints) -> Result<Vec<f64>, String> {
    let mut rows = rows(text)?;
    let titles = (0..rows.len()).take_while(|&row| rows[row].is_title(rows.get(row + 1), hints)).count();
    // Over an index, pandas leaves the first heading empty and calls the next 0.
    let is_pandas = matches!(&rows[titles..], [first, second, ..] if first.text.starts_with(',') && first.words.len() < second.words.len());
    let heading = rows.drain(..titles + usize::from(is_pandas)).next_back();
    if let [row] = &mut rows[..]
        && row.is_labelled()
        && row.words.len() > 2
        && ![is_hexadecimal, is_mistyped, is_decimal].iter().any(|may_be_tap| may_be_tap(row.words[0].1))
    {
        row.words.remove(0);
        row.words.retain(|(_, word)| *word != "=");
    }
    let is_run =
        is_memory || rows.len() <= 1 || rows.iter().all(|row| row.words.len() == 1) || is_wrapped(&rows);
    let words = if is_run { without_addresses(rows)? } else { column(&rows, heading, path, hints)? };
    let is_only_index = words.len() > 8 && is_index(&words);
    (!is_only_index).ok_or("these values only count up by 1, as an index does: give the column of taps")?;
    let digits = Digits { words, base: None, bits: None };
    let is_bare = |word: &str| word.bytes().all(|digit| digit.is_ascii_hexdigit() || digit == b'_');
    if is_memory && hints.base.is_none() && digits.words.iter().all(|(_, word)| is_bare(word)) {
        return Err(digits.ask_for_base());
    }
    digits.values(hints)
}

fn rows(text: &str) -> Result<Vec<Row<'_>>, String> {
    let mut rows = Vec::new();
    let mut count = 0;
    for (number, text) in (1..).zip(text.lines()) {
        let words = numbers::split(text, number)?;
        count += words.len();
        (count <= numbers::MAX_WORDS).ok_or(TOO_MANY)?;
        rows.extend((!words.is_empty()).then_some(Row { text: text.trim(), words }));
    }
    Ok(rows)
}

/// Whether the rows are one list, in which a comma follows every value but the last.
fn is_wrapped(rows: &[Row<'_>]) -> bool {
    let Some((last, full)) = rows.split_last() else { return false };
    full.iter().all(|row| row.text.ends_with(','))
        && (!last.text.ends_with(',') || last.words.len() < rows[0].words.len())
}

/// All the words, less those such as `@1F` by which a memory's file says where the next one goes.
fn without_addresses(rows: Vec<Row<'_>>) -> Result<Vec<Word<'_>>, String> {
    let mut words = Vec::new();
    for (number, word) in rows.into_iter().flat_map(|row| row.words) {
        match word.strip_prefix('@') {
            None => words.push((number, word)),
            Some(address) if usize::from_str_radix(address, 16) == Ok(words.len()) => {}
            Some(_) => bail!(
                "line {number}: {} follows {} taps: give every tap, in order",
                quoted(word),
                words.len()
            ),
        }
    }
    Ok(words)
}

/// The column of taps: the only one beside an index, or one that the `heading` names.
fn column<'a>(
    rows: &[Row<'a>],
    heading: Option<Row<'a>>,
    path: &Path,
    hints: &mut Hints,
) -> Result<Vec<Word<'a>>, String> {
    let widest = rows.iter().rev().max_by_key(|row| row.words.len()).expect("there are rows");
    let width = widest.words.len();
    let ambiguous = || {
        let narrow = rows.iter().find(|row| row.words.len() < width);
        let others =
            narrow.map_or_default(|row| format!(", and line {} holds {}", row.number(), row.words.len()));
        let mut words = rows.iter().flat_map(|row| &row.words);
        match words.find(|(_, word)| !is_decimal(word) && !is_hexadecimal(word)) {
            Some((number, word)) => format!(
                "line {number}: {} is not a number: correct it, or put # before a comment",
                quoted(word)
            ),
            None => format!(
                "line {} holds {width} numbers{others}, so it is ambiguous which are the taps: give one tap to a line or \
                 all on one, with a point as the decimal sign, and let any index count up by 1",
                widest.number()
            ),
        }
    };
    rows.iter().all(|row| row.words.len() == width).ok_or_else(ambiguous)?;
    let is_number = |(_, word): &Word<'_>| is_decimal(word) || is_hexadecimal(word);
    let columns = (0..width).map(|place| (place, Vec::from_iter(rows.iter().map(|row| row.words[place]))));
    let mut columns =
        Vec::from_iter(columns.filter(|(_, words)| words.iter().any(is_number) && !is_index(words)));
    columns.iter().all(|(_, words)| words.iter().all(is_number)).ok_or_else(ambiguous)?;
    let names = heading.map(|heading| heading.words).filter(|names| names.len() == width);
    match names {
        None if columns.len() == 1 => Ok(columns.remove(0).1),
        None => Err(ambiguous()),
        Some(names) => {
            let named = |(place, words): (usize, _)| {
                Array::of_numbers(names[place].1.into(), &[rows.len()], Ok(words))
            };
            arrays::choose(columns.into_iter().map(named).collect(), path, hints)
        }
    }
}

/// Whether the words count up by 1, for longer than taps do by chance.
fn is_index(words: &[Word<'_>]) -> bool {
    let value = |(_, word): &Word<'_>| word.parse::<f64>().unwrap_or(f64::NAN);
    words.len() > 2 && words.array_windows().all(|[earlier, later]| value(later) - value(earlier) == 1.0)
}
