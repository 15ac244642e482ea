//! From words to values: decimal numbers, and two's complement in other bases.

use ipfb_filters::MAX_TAPS;

use super::Hints;
use crate::error::bail;

/// Enough for the longest filter beside an index and another column.
pub const MAX_WORDS: usize = 3 * MAX_TAPS;

pub const TOO_MANY: &str = "there are too many values for a filter: save the taps in a file of their own";

/// A word, and the number of its line.
pub type Word<'a> = (usize, &'a str);

/// A word as a message shows it.
pub fn quoted(word: &str) -> String {
    format!("{:?}", String::from_iter(word.chars().take(24)))
}

pub fn is_decimal(word: &str) -> bool {
    word.parse::<f64>().is_ok()
}

/// The words of line `number`, between its blanks, commas and semicolons. Where those could mean two things, it is refused.
pub fn split(line: &str, number: usize) -> Result<Vec<Word<'_>>, String> {
    let is_blank = |letter: char| letter.is_ascii_whitespace() || letter == '"';
    let is_separator = |letter: char| is_blank(letter) || letter == ',' || letter == ';';
    let mut rest = line.trim_matches(|letter: char| is_separator(letter) || letter.is_whitespace());
    let mut words = Vec::new();
    // The first two numbers that only a comma parts, and whether something else parts any others.
    let mut tight_pair = None;
    let mut has_other_gap = false;
    while !rest.is_empty() && words.len() <= MAX_WORDS {
        let (word, after) = rest.split_at(rest.find(is_separator).unwrap_or(rest.len()));
        let next = after.trim_start_matches(is_separator);
        let gap = &after[..after.len() - next.len()];
        if gap.matches([',', ';']).count() > 1 && is_decimal(word) {
            bail!(
                "line {number}: there is an empty field after {}: give it its tap, or take it out",
                quoted(word)
            );
        }
        let is_tight =
            gap == "," && word.ends_with(|last: char| last.is_ascii_digit()) && !word.contains('.');
        if is_tight && next.starts_with(|first: char| first.is_ascii_digit()) {
            tight_pair.get_or_insert(&rest[..word.len() + 1 + next.find(is_separator).unwrap_or(next.len())]);
        }
        has_other_gap |= !gap.is_empty() && !gap.contains(',');
        words.push((number, word.trim()));
        rest = next;
    }
    let is_quoted = |pair: &str| line.contains(&format!("\"{pair}\""));
    match tight_pair.filter(|pair| has_other_gap || is_quoted(pair)) {
        Some(pair) => bail!(
            "line {number}: {} may be one number or two: use a point as the decimal sign, and no sign for thousands",
            quoted(pair)
        ),
        None => Ok(words),
    }
}

/// The words of some taps, with whatever the file says of their base and their width.
pub struct Digits<'a> {
    pub words: Vec<Word<'a>>,
    pub base: Option<u32>,
    pub bits: Option<u32>,
}

/// A word's sign, the base that its prefix gives, and its digits.
fn parts(word: &str) -> (i128, Option<u32>, &str) {
    let (sign, unsigned) =
        word.strip_prefix('-').map_or((1, word.trim_start_matches('+')), |rest| (-1, rest));
    match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (sign, Some(16), digits),
        _ => (sign, None, unsigned),
    }
}

/// Whether a word is a number in hexadecimal, and so in any smaller base.
pub fn is_hexadecimal(word: &str) -> bool {
    let (.., digits) = parts(word);
    !digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit() || digit == '_')
}

impl Digits<'_> {
    /// The taps. The `hints` serve only where the file leaves a doubt, since a job's other file may be decimal.
    pub fn values(self, hints: &mut Hints) -> Result<Vec<f64>, String> {
        let is_prefixed = self.words.iter().any(|(_, word)| parts(word).1.is_some());
        let has_sign = self.words.iter().any(|(_, word)| word.starts_with('-'));
        let is_plainly_decimal = self.words.iter().all(|(_, word)| is_decimal(word))
            && (has_sign || !self.words.iter().all(|(_, word)| is_hexadecimal(word)));
        // Among words with a prefix, one with none is decimal.
        let base =
            self.base.or((is_prefixed || is_plainly_decimal).then_some(10)).or_else(|| hints.base.take());
        let bits = self.bits.filter(|_| is_prefixed || base != Some(10));
        let bits = bits.or_else(|| hints.bits.take_if(|_| !has_sign && !is_plainly_decimal));
        match base {
            None if self.may_be_other_base() => Err(self.ask_for_base()),
            None | Some(10) if bits.is_none() && !is_prefixed => self.decimals(),
            None | Some(2..=16) => self.integers(base.unwrap_or(10), bits),
            Some(base) => bail!("the base is {base}: give one from 2 to 16"),
        }
    }

    /// The number of digits that every word has, if none has a sign or a point.
    fn common_length(&self) -> Option<usize> {
        let length = |word: &str| word.bytes().filter(|&digit| digit != b'_').count();
        let first = length(self.words.first()?.1);
        let is_alike =
            |word: &str| length(word) == first && is_hexadecimal(word) && !word.starts_with(['-', '+']);
        self.words.iter().all(|(_, word)| is_alike(word)).then_some(first)
    }

    /// Decimal taps are seldom all padded to one length, as a memory's words are.
    fn may_be_other_base(&self) -> bool {
        let is_telling = |word: &str| word.starts_with('0') || word.len() >= 8 || !is_decimal(word);
        self.common_length().is_some_and(|length| length > 1)
            && self.words.iter().any(|(_, word)| is_telling(word))
    }

    pub fn ask_for_base(&self) -> String {
        let largest =
            self.words.iter().flat_map(|(_, word)| word.chars()).filter_map(|digit| digit.to_digit(16)).max();
        let bases = match largest {
            Some(..2) => "2, or 10 or 16",
            Some(..10) => "10, or 16",
            _ => "16",
        };
        format!("nothing says what base these digits are in: give --taps-base {bases}")
    }

    fn decimals(&self) -> Result<Vec<f64>, String> {
        // Some spreadsheets write the whole numbers 536 and 1236 as 536 and 1.236.
        let groups =
            |word: &'_ str| word.trim_start_matches('-').split('.').map(str::len).collect::<Vec<_>>();
        let may_be_whole = |(_, word): &Word<'_>| {
            !word.trim_start_matches('-').starts_with("0.")
                && matches!(groups(word)[..], [1..=3] | [1..=3, 3])
        };
        if self.words.iter().all(may_be_whole)
            && self.words.iter().any(|(_, word)| groups(word) == [3])
            && let Some((number, word)) = self.words.iter().find(|(_, word)| word.contains('.'))
        {
            let remedy = "write no sign for thousands, or give every tap its decimals";
            bail!(
                "line {number}: among whole numbers, the point in {} may mark thousands: {remedy}",
                quoted(word)
            );
        }
        self.words.iter().map(decimal).collect()
    }

    /// Whole numbers in `base`. Those with no sign are in two's complement.
    fn integers(&self, base: u32, bits: Option<u32>) -> Result<Vec<f64>, String> {
        let whole = |&(number, word): &Word<'_>| {
            let (sign, prefixed, digits) = parts(word);
            let base = prefixed.unwrap_or(base);
            let size = u64::from_str_radix(&digits.replace('_', ""), base);
            size.map(|size| sign * i128::from(size)).map_err(|_| {
                format!(
                    "line {number}: {} is no whole number in base {base}, of up to 64 bits: correct it",
                    quoted(word)
                )
            })
        };
        let values = self.words.iter().map(whole).collect::<Result<Vec<i128>, _>>()?;
        let needed =
            values.iter().map(|value| i128::BITS - value.abs().leading_zeros()).max().unwrap_or(0).max(2);
        let bits = match bits.or(self.common_length().filter(|_| base == 2).map(|length| length as u32)) {
            None if values.iter().any(|&value| value < 0) => {
                return Ok(values.iter().map(|&value| value as f64).collect());
            }
            None => bail!(
                "nothing says which bit of these taps is the sign: give --taps-bits {needed} if the largest word is negative, \
                 or --taps-bits {} if no tap is",
                needed + 1
            ),
            Some(bits) if (needed..=65).contains(&bits) => bits,
            Some(bits) => bail!(
                "these taps cannot have {bits} bits: give their width, which is at least {needed} and at most 64"
            ),
        };
        let signed = |value: i128| if value >> (bits - 1) == 1 { value - (1 << bits) } else { value };
        Ok(values.into_iter().map(|value| signed(value) as f64).collect())
    }
}

fn decimal(&(number, word): &Word<'_>) -> Result<f64, String> {
    word.parse().map_err(|_| {
        let or_base = if is_hexadecimal(word) { ", or give --taps-base 16" } else { "" };
        format!(
            "line {number}: {} is not a number: correct it, or put # before a comment{or_base}",
            quoted(word)
        )
    })
}
