use std::{fmt::Display, io::Read, str::FromStr};

use ipfb_filters::Filter;

use crate::error::bail;

const BLOCK: usize = 4096;

/// Enough for the longest filter's taps.
pub const MAX_HEADER_BYTES: usize = 128 << 20;

/// The `KEY value` lines of a header, in order. Keys that ipfb does not know are carried through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Every key and its value.
    pub entries: Vec<(String, String)>,
}

impl Header {
    /// Reads a header, and not a byte past it.
    pub fn read(mut file: impl Read) -> Result<Self, String> {
        /// Headers are multiples of this in practice, so the search for HDR_SIZE stops within even a short one.
        const STEP: usize = 32;
        let mut bytes = Vec::new();
        let mut read_up_to = |size: usize, bytes: &mut Vec<u8>| {
            let missing = size.saturating_sub(bytes.len()) as u64;
            file.by_ref().take(missing).read_to_end(bytes).map_err(|error| error.to_string())
        };
        let size = loop {
            let has_ended = read_up_to(bytes.len() + STEP, &mut bytes)? < STEP || bytes.len() >= BLOCK;
            let last_break = bytes.iter().rposition(|byte| b"\n\r\0".contains(byte)).unwrap_or(0);
            let whole_lines = Self::parse(if has_ended { &bytes } else { &bytes[..last_break] });
            if let Some(size) = whole_lines.text("HDR_SIZE") {
                break size.to_owned();
            }
            (!has_ended)
                .ok_or("this is neither a .npy file nor a DADA file, whose first 4096 bytes name HDR_SIZE")?;
        };
        let possible = size.parse().ok().filter(|size| (bytes.len()..=MAX_HEADER_BYTES).contains(size));
        let size = possible.ok_or_else(|| {
            format!("HDR_SIZE is {size:?}: it must be the header's size in bytes, up to {MAX_HEADER_BYTES}")
        })?;
        read_up_to(size, &mut bytes)?;
        Ok(Self::parse(&bytes))
    }

    /// Reads the lines before the first NUL.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = crate::decode(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
        let entry = |line: &str| {
            let (key, value) = line.split('#').next()?.trim().split_once(char::is_whitespace)?;
            Some((key.to_owned(), value.trim().to_owned()))
        };
        Self { entries: text.split(['\n', '\r']).filter_map(entry).collect() }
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
        let taps = crate::taps::from_text(text).map_err(|error| format!("COEFF_{stage}: {error}"))?;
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
        let start = |size: usize| format!("{:<19} DADA\n{:<19} {size}\n", "HEADER", "HDR_SIZE");
        // A stream's header leaves space for the FILE_SIZE that it will get at the end.
        let spare = if self.text("FILE_SIZE").is_some() { 1 } else { 64 };
        let needed = start(MAX_HEADER_BYTES).len() + body.len() + spare;
        let size = needed.next_power_of_two().max(BLOCK).max(least_bytes);
        if size > MAX_HEADER_BYTES {
            bail!("the header needs more than {MAX_HEADER_BYTES} bytes: write a .npy file");
        }
        let mut bytes = (start(size) + &body).into_bytes();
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
        let read = Header::read(bytes.as_slice()).unwrap();
        assert_eq!((read.get("HDR_SIZE"), bytes.len()), (Ok(Some(65536)), 65536));
        assert_eq!((read.text("MY_KEY"), read.filter(0)), (Some("some words"), Ok(Some(filter))));
    }
}
