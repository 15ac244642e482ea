//! Taps between brackets, as in C, Python, MATLAB, JSON and VHDL.

use super::arrays::{Array, MAX_ARRAYS};
use super::numbers::{self, Digits, TOO_MANY, Word, quoted};
use crate::error::bail;

const BRACKETS: [(char, char); 3] = [('[', ']'), ('{', '}'), ('(', ')')];

/// The same lines, less whatever is a comment in any of those languages.
pub fn without_comments(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(['#', '%', '/']) {
        let (code, tail) = rest.split_at(start);
        kept.push_str(code);
        let length = match tail.strip_prefix("/*").and_then(|comment| comment.find("*/")) {
            Some(end) => end + "/**/".len(),
            // A comment that never ends is left to be refused.
            None if tail.starts_with("/*") => return kept + tail,
            None if tail.starts_with('/') && !tail.starts_with("//") => {
                kept.push('/');
                rest = &tail[1..];
                continue;
            }
            None => tail.find('\n').unwrap_or(tail.len()),
        };
        kept.push(' ');
        kept.extend(tail[..length].matches('\n'));
        rest = &tail[length..];
    }
    kept + rest
}

fn starts_with_number(text: &str) -> bool {
    text.trim_start().trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit())
}

/// Where the first list of numbers opens. A bracket after a name, as in `taps[97]`, opens none.
fn find_list(text: &str) -> Option<usize> {
    let is_list = |&(start, bracket): &(usize, &str)| {
        let before = text[..start].trim_end_matches([' ', '\t']);
        let inside = text[start + 1..].trim_start();
        let inside = inside.strip_prefix(['[', '{']).unwrap_or(inside);
        let is_bare = before.is_empty() || before.ends_with(['\n', '(']);
        starts_with_number(inside) && (before.ends_with(['=', ':']) || (is_bare && bracket != "("))
    };
    text.match_indices(BRACKETS.map(|(open, _)| open)).find(is_list).map(|(start, _)| start)
}

/// Every list of numbers. There are none in a plain table.
pub fn arrays(text: &str) -> Result<Vec<Array<Digits<'_>>>, String> {
    let mut arrays = Vec::new();
    let mut rest = text;
    let mut line = 1;
    while let Some(start) = find_list(rest) {
        let (before, list) = rest.split_at(start);
        check_no_taps(before, line)?;
        (arrays.len() < MAX_ARRAYS).ok_or(TOO_MANY)?;
        line += before.matches('\n').count();
        let (open, close) =
            BRACKETS.into_iter().find(|(open, _)| list.starts_with(*open)).expect("it was found");
        let mut depth = 0;
        let end = list.find(|letter| {
            depth += i32::from(letter == open) - i32::from(letter == close);
            depth == 0
        });
        let end = end.ok_or_else(|| {
            format!("line {line}: this list has no {close} at its end: copy the whole file again")
        })?;
        arrays.push(array(before, &list[1..end], open == '[', line)?);
        line += list[..end].matches('\n').count();
        rest = &list[end + 1..];
        if rest.trim_start_matches([' ', '\t', ')', '\'']).starts_with(['+', '-', '*', '/', '.', '^']) {
            bail!("line {line}: ipfb does no arithmetic on a list: give the values that it comes to");
        }
    }
    if !arrays.is_empty() {
        check_no_taps(rest, line)?;
    }
    Ok(arrays)
}

/// Refuses numbers that stand between lists, from `first_line` on.
fn check_no_taps(text: &str, first_line: usize) -> Result<(), String> {
    let is_number = |line: &str| starts_with_number(line.trim_start_matches([',', ';', ' ']));
    let Some((number, line)) = (first_line..).zip(text.lines()).find(|(_, line)| is_number(line)) else {
        return Ok(());
    };
    bail!(
        "line {number}: {} is outside the brackets: move it inside, or put # before it",
        quoted(line.trim())
    )
}

/// The list that holds `body`, from `line` on. The statement that ends the text `before` it may give its name, size and type.
fn array<'a>(before: &str, body: &'a str, is_square: bool, line: usize) -> Result<Array<Digits<'a>>, String> {
    let statement = before.trim_end().rsplit([';', '\n', ',']).next().unwrap_or_default();
    let target = statement.split(['=', ':']).next().unwrap_or_default();
    let (declared, size) = target.split_once('[').unwrap_or((target, ""));
    let mut names = declared
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty());
    let name = names.next_back().map_or_else(|| format!("line_{line}"), str::to_owned);
    let bits = names.find_map(|word| word.strip_prefix("int")?.split('_').next()?.parse().ok());

    let (rows, words) = rows(body, is_square, line)?;
    let count = words.len();
    let contents = match size.split(']').next().and_then(|size| size.trim().parse::<usize>().ok()) {
        Some(size) if size != count => {
            Err(format!("{name} is declared with {size} values, and lists {count}: correct one"))
        }
        _ => Ok(Digits { words, base: None, bits }),
    };
    Ok(Array::of_numbers(name, &[rows, count.div_ceil(rows)], contents))
}

/// The number of a list's rows, and its words.
fn rows(body: &str, is_square: bool, first_line: usize) -> Result<(usize, Vec<Word<'_>>), String> {
    let mut words = Vec::new();
    // The words up to each place where MATLAB would start a new row.
    let mut row_ends = Vec::new();
    for (number, line) in (first_line..).zip(body.lines()) {
        let line = line.trim_end();
        let code = line.trim_end_matches("...");
        for part in code.split(['[', ']', '{', '}']) {
            let row = numbers::split(part, number)?;
            words.extend(row.into_iter().map(|(number, word)| (number, without_suffix(word))));
        }
        if is_square && code == line && !line.ends_with(',') {
            row_ends.push(words.len());
        }
        (words.len() <= numbers::MAX_WORDS).ok_or(TOO_MANY)?;
    }
    row_ends.retain(|&end| end > 0);
    row_ends.dedup();
    // NumPy wraps a long vector too, but seldom into lines of one length.
    let is_matrix = (1..).zip(&row_ends).all(|(row, &end)| end == row * row_ends[0])
        && row_ends.last() == Some(&words.len());
    let marked_rows = body.trim_end().trim_end_matches(';').matches(';').count() + 1;
    let rows = [if is_matrix { row_ends.len() } else { 1 }, marked_rows, body.matches(['[', '{']).count()];
    Ok((rows.into_iter().fold(1, usize::max), words))
}

/// A number less the letters by which C gives its type.
fn without_suffix(word: &str) -> &str {
    let integer = word.trim_end_matches(['u', 'U', 'l', 'L']);
    if integer.contains('.') { integer.trim_end_matches(['f', 'F']) } else { integer }
}
