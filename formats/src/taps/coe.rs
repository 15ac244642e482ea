//! Xilinx's `.coe`: statements of `keyword = values;`. What else follows a semicolon on its line is a comment.

use super::Hints;
use super::arrays::MAX_ARRAYS;
use super::numbers::{self, Digits, TOO_MANY, Word, quoted};
use crate::error::bail;

const BASE: [&str; 2] = ["radix", "memory_initialization_radix"];
const WIDTH: [&str; 1] = ["coefficient_width"];
const TAPS: [&str; 2] = ["coefdata", "memory_initialization_vector"];

/// The keyword that `text` starts with, and what follows its equals sign.
fn assignment(text: &str) -> Option<(String, &str)> {
    let (keyword, rest) = text.split_once('=')?;
    let is_word = keyword.trim().chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_');
    is_word.then(|| (keyword.trim().to_ascii_lowercase(), rest))
}

fn is_known(text: &str) -> bool {
    assignment(text).is_some_and(|(keyword, _)| [&BASE[..], &WIDTH, &TAPS].concat().contains(&&*keyword))
}

pub fn is_coe(text: &str) -> bool {
    text.lines().any(is_known)
        && !text.lines().any(|line| line.split(';').next().is_some_and(|code| code.contains(['[', '{'])))
}

/// Each keyword and its words.
fn statements(text: &str) -> Result<Vec<(String, Vec<Word<'_>>)>, String> {
    let mut statements = Vec::new();
    let mut open: Option<(String, Vec<Word<'_>>)> = None;
    for (number, line) in (1..).zip(text.lines()) {
        let mut rest = line.trim();
        // Inside a list, a line that starts with a semicolon may be a comment or the list's end.
        let is_inside = |words: &Vec<_>| !words.is_empty() && rest.trim_start_matches(';').trim().is_empty();
        if rest.starts_with('#')
            || (rest.starts_with(';') && !open.as_ref().is_some_and(|(_, words)| is_inside(words)))
        {
            continue;
        }
        while !rest.is_empty() {
            if open.is_none() {
                let stray = || {
                    format!(
                        "line {number}: {} is outside any list: take out the semicolon before it, or start a comment with one",
                        quoted(rest)
                    )
                };
                let (keyword, values) = assignment(rest).ok_or_else(stray)?;
                open = Some((keyword, Vec::new()));
                rest = values;
            }
            let (values, after) =
                rest.split_once(';').map_or((rest, None), |(values, after)| (values, Some(after.trim())));
            if let Some((_, words)) = &mut open {
                words.extend(numbers::split(values, number)?);
                (words.len() <= numbers::MAX_WORDS && statements.len() < MAX_ARRAYS).ok_or(TOO_MANY)?;
            }
            statements.extend(open.take_if(|_| after.is_some()));
            let is_number = |after: &str| {
                after.split([',', ';']).next().is_some_and(|word| numbers::is_decimal(word.trim()))
            };
            rest = after.filter(|after| is_known(after) || is_number(after)).unwrap_or_default();
        }
    }
    match open {
        Some((keyword, _)) => {
            bail!("{keyword} has no semicolon at its end: copy the whole file again, or add one")
        }
        None => Ok(statements),
    }
}

pub fn read(text: &str, hints: &mut Hints) -> Result<Vec<f64>, String> {
    let mut statements = statements(text)?;
    let mut take = |keywords: &[&str]| {
        let mut found = statements.extract_if(.., |(keyword, _)| keywords.contains(&&**keyword));
        match (found.next(), found.next()) {
            (_, Some((keyword, _))) => bail!("{keyword} is given twice: keep one"),
            (first, None) => Ok(first),
        }
    };
    let mut setting = |keywords| {
        let parse = |(keyword, words): (String, Vec<Word<'_>>)| {
            let value = if let [(_, word)] = words[..] { word.parse().ok() } else { None };
            value.ok_or_else(|| format!("{keyword} must be one whole number, with a semicolon after it"))
        };
        take(keywords)?.map(parse).transpose()
    };
    let base = setting(&BASE)?;
    let bits = setting(&WIDTH)?;
    let (_, words) = take(&TAPS)?.ok_or("there is no coefdata: add it, before the taps")?;
    Digits { words, base, bits }.values(hints)
}
