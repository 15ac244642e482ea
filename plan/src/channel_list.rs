//! Channels as users name them, counted from 0 and with both ends included.

use std::{fmt, ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{MAX_CHANNELS, Result, refuse};

/// `FIRST-LAST`, or one channel. In FFT order it may wrap from a bank's last channel to its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChannelRange {
    /// The first channel.
    pub first: usize,
    /// The last, which is included.
    pub last: usize,
}

impl FromStr for ChannelRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let channel = |word: &str| word.trim().parse().ok().filter(|&channel| channel < MAX_CHANNELS);
        let range = channel(first).zip(channel(last)).map(|(first, last)| Self { first, last });
        range.ok_or_else(|| format!("{text:?} names no channels: give FIRST-LAST, such as 0-215, counted from 0 with both included"))
    }
}

impl fmt::Display for ChannelRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

/// Ranges with commas between them, such as `3,10-12`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChannelList(Vec<ChannelRange>);

impl ChannelList {
    /// The ranges, if they all lie within this many channels. `key` is the setting that they came from.
    pub fn within(&self, channels: usize, key: &'static str) -> Result<Vec<Range<usize>>> {
        if let Some(range) = self.0.iter().find(|range| range.first > range.last || range.last >= channels) {
            refuse!(key, "there are no channels {range}: give ascending ranges within 0-{}", channels - 1);
        }
        Ok(self.0.iter().map(|range| range.first..range.last + 1).collect())
    }
}

impl FromStr for ChannelList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for ChannelList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ChannelRange::to_string).collect::<Vec<_>>().join(","))
    }
}

impl ipfb_signal::FromText for ChannelRange {}

ipfb_signal::stored_as_text!(ChannelRange, ChannelList);
