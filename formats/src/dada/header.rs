use std::{fmt::Display, io::Read, str::FromStr};

use ipfb_filters::Filter;

use crate::{InputFile, error::bail};

const BLOCK: usize = 4096;

/// Enough for the longest filter's taps.
pub const MAX_HEADER_BYTES: usize = 128 << 20;

/// A byte that is not UTF-8 is held as this private-use letter plus its value, so that it can be written as it was.
const RAW_BYTES: u32 = 0x10_FF00;

/// The byte that `letter` stands for, if it is one of [`RAW_BYTES`].
fn raw_byte(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(RAW_BYTES)?).ok()
}

fn to_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTES + u32::from(byte))));
    }
    text
}

fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match raw_byte(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// The `KEY value` lines of a header, in order. Keys that ipfb does not know are carried through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Every key and its value.
    pub entries: Vec<(String, String)>,
}

impl Header {
    /// Whether a file that starts so starts with a header.
    pub(crate) fn begins(start: &[u8]) -> bool {
        Self::parse(start).text("HDR_SIZE").is_some()
    }

    /// Reads the header that a file [`Self::begins`] with, and not a byte past it.
    pub(crate) fn read(file: &mut InputFile) -> Result<Self, String> {
        let stated = Self::parse(file.start()).text("HDR_SIZE").unwrap_or_default().to_owned();
        let impossible = || {
            let stated: String = stated.chars().take(24).collect();
            format!("HDR_SIZE is {stated:?}: it must be the header's size in bytes, up to {MAX_HEADER_BYTES}")
        };
        let size =
            stated.parse().ok().filter(|&size| size <= MAX_HEADER_BYTES as u64).ok_or_else(impossible)?;
        let mut bytes = Vec::new();
        file.take(size).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        let header = Self::parse(&bytes);
        (header.text("HDR_SIZE") == Some(&stated)).then_some(header).ok_or_else(impossible)
    }

    /// A key or a value as people should see it, with any byte that is not UTF-8 taken for Latin-1.
    pub fn shown(text: &str) -> String {
        text.chars().map(|letter| raw_byte(letter).map_or(letter, char::from)).collect()
    }

    /// Reads the lines before the first NUL.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = to_text(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
        let entry = |line: &str| {
            let (key, value) = line.split('#').next()?.trim().split_once(char::is_whitespace)?;
            Some((key.to_owned(), value.trim().to_owned()))
        };
        Self { entries: text.trim_start_matches('\u{FEFF}').split(['\n', '\r']).filter_map(entry).collect() }
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let named = self.entries.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(key));
        named.map(|(_, value)| value.as_str()).filter(|value| !value.eq_ignore_ascii_case("unset"))
    }

    /// The value of `key`, unless it is missing or `unset`.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.values(key).next()
    }

    /// The value of `key` as a number or the like. A key that is given two different values is an error.
    pub fn get<T: FromStr<Err: Display> + PartialEq>(&self, key: &str) -> Result<Option<T>, String> {
        let mut found = None;
        for text in self.values(key) {
            let value =
                text.parse().map_err(|error| format!("{key} is {text:?} ({error}): correct the header"))?;
            if *found.get_or_insert_with(|| text.parse().ok()) != Some(value) {
                let first = self.text(key).unwrap_or_default();
                bail!("{key} is both {first} and {text}: remove one from the header");
            }
        }
        Ok(found.flatten())
    }

    /// As [`Self::get`], for a key that must be there.
    pub fn require<T: FromStr<Err: Display> + PartialEq>(&self, key: &str) -> Result<T, String> {
        self.get(key)?.ok_or_else(|| format!("the header has no {key}: add it"))
    }

    /// The taps of filterbank `stage`, if the header holds them.
    pub fn filter(&self, stage: usize) -> Result<Option<Filter>, String> {
        let Some(text) = self.text(&format!("COEFF_{stage}")) else { return Ok(None) };
        let taps = crate::taps::from_list(text).map_err(|error| format!("COEFF_{stage}: {error}"))?;
        let held = taps.len();
        if let Some(count) = self.get::<usize>(&format!("NTAP_{stage}"))?.filter(|&count| count != held) {
            bail!("NTAP_{stage} is {count}, but COEFF_{stage} holds {held} taps: is HDR_SIZE too small?");
        }
        Filter::new(taps).map(Some).map_err(|error| format!("COEFF_{stage}: {error}"))
    }

    /// Records the taps of filterbank `stage`, without loss.
    pub fn set_filter(&mut self, stage: usize, filter: &Filter) {
        let taps: Vec<String> = filter.taps().iter().map(|tap| format!("{tap:e}")).collect();
        self.set(&format!("NTAP_{stage}"), taps.len());
        self.set(&format!("COEFF_{stage}"), taps.join(","));
    }

    /// Gives `key` a value, in its old place if it has one.
    pub fn set(&mut self, key: &str, value: impl Display) {
        let place = self.entries.iter().position(|(name, _)| name.eq_ignore_ascii_case(key));
        self.remove(|name| name == key);
        self.entries.insert(place.unwrap_or(self.entries.len()), (key.to_owned(), value.to_string()));
    }

    /// Gives `key` a value, or drops it if there is none.
    pub fn update(&mut self, key: &str, value: Option<impl Display>) {
        match value {
            Some(value) => self.set(key, value),
            None => self.remove(|name| name == key),
        }
    }

    /// Drops every key whose upper-case name is `stale`.
    pub fn remove(&mut self, stale: impl Fn(&str) -> bool) {
        self.entries.retain(|(name, _)| !stale(&name.to_ascii_uppercase()));
    }

    /// The header as it is stored: its size first, taps last, and padding to a power of two.
    pub(crate) fn into_bytes(mut self, least_bytes: usize) -> Result<Vec<u8>, String> {
        self.remove(|key| key == "HDR_SIZE" || key == "HEADER");
        self.entries.sort_by_key(|(key, _)| key.starts_with("COEFF_"));
        let body: String = self.entries.iter().map(|(key, value)| format!("{key:<19} {value}\n")).collect();
        let body = to_bytes(&body);
        let start = |size: usize| format!("{:<19} DADA\n{:<19} {size}\n", "HEADER", "HDR_SIZE");
        // A stream's header leaves space for the FILE_SIZE that it will get at the end.
        let spare = if self.text("FILE_SIZE").is_some() { 1 } else { 64 };
        let needed = start(MAX_HEADER_BYTES).len() + body.len() + spare;
        let size = needed.next_power_of_two().max(BLOCK).max(least_bytes);
        if size > MAX_HEADER_BYTES {
            bail!("the header needs more than {MAX_HEADER_BYTES} bytes: write a .npy file");
        }
        let mut bytes = [start(size).into_bytes(), body].concat();
        bytes.resize(size, 0);
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_matched_whole_and_comments_are_dropped() {
        let header = Header::parse(b"NCHAN_PFB_0 256\r\nnchan\t16 # fine\r\nFREQ unset\nBW\n\0NPOL 2\n");
        assert_eq!(header.get("NCHAN"), Ok(Some(16)));
        assert!(["FREQ", "BW", "NPOL"].iter().all(|key| header.text(key).is_none()));
    }

    #[test]
    fn a_key_with_two_values_is_refused() {
        let header = Header::parse(b"NBIT 8\nNBIT 16\nNPOL 2\nNPOL 2\n");
        assert!(header.get::<u32>("NBIT").unwrap_err().contains("both 8 and 16"));
        assert_eq!(header.get("NPOL"), Ok(Some(2)));
    }

    #[test]
    fn a_long_header_grows_and_comes_back_whole() {
        let filter = Filter::new((1..2000).map(|n| 1.0 / f64::from(n)).collect()).unwrap();
        let mut header = Header::parse(b"MY_KEY some words\n");
        header.set_filter(0, &filter);
        let bytes = header.into_bytes(0).unwrap();
        let read = Header::parse(&bytes);
        assert_eq!((read.get("HDR_SIZE"), bytes.len()), (Ok(Some(65536)), 65536));
        assert_eq!((read.text("MY_KEY"), read.filter(0)), (Some("some words"), Ok(Some(filter))));
    }
}
