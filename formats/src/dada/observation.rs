//! The keys that place samples in time and frequency.

use std::fmt;

use ipfb_signal::{Exact, Oversampling};
use jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::Header;
use crate::Shape;

const UTC_FORMAT: &str = "%Y-%m-%d-%H:%M:%S";
const UNIX_EPOCH_MJD: i32 = 40_587;

/// A UTC time, exactly, in seconds since 1970 without leap seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StartTime(pub Exact);

impl std::str::FromStr for StartTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refused = || format!("UTC_START is {text:?}: write it as 2013-07-02-01:37:40");
        let (whole, digits) = text.split_once('.').unwrap_or((text, "0"));
        let time = DateTime::strptime(UTC_FORMAT, whole).or_else(|_| whole.parse()).map_err(|_| refused())?;
        let seconds = Offset::UTC.to_timestamp(time).map_err(|_| refused())?.as_second();
        let fraction: Exact = format!("0.{digits}").parse().map_err(|_| refused())?;
        Ok(Self(fraction + seconds))
    }
}

impl StartTime {
    /// The whole second as DADA writes it, and the nearest picosecond after it.
    fn split(&self) -> Option<(String, i64)> {
        let picoseconds = (self.0.clone() * Exact::power_of_ten(12)).round();
        let seconds = (picoseconds.clone() / Exact::power_of_ten(12)).floor();
        let rest = picoseconds - seconds.clone() * Exact::power_of_ten(12);
        let second = Timestamp::from_second(seconds.to_i64()?).ok()?;
        Some((second.strftime(UTC_FORMAT).to_string(), rest.to_i64()?))
    }
}

impl fmt::Display for StartTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.split() {
            Some((second, picoseconds)) => write!(f, "{second}.{picoseconds:012}"),
            None => f.write_str("outside the calendar"),
        }
    }
}

/// When and at what frequency a recording's samples were taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// The time of the file's first sample.
    pub start: Option<StartTime>,
    /// Samples of the observation that came before this file.
    pub samples_before: u64,
    /// Microseconds from one sample to the next.
    pub sample_time: Exact,
    /// FREQ, in MHz.
    pub frequency: Option<Exact>,
    /// BW, in MHz; negative for a lower sideband.
    pub bandwidth: Option<Exact>,
}

impl Observation {
    /// Reads the keys of a recording of this shape.
    pub fn read(header: &Header, shape: Shape) -> Result<Self, String> {
        let bandwidth = header.get::<Exact>("BW")?.filter(|bandwidth| !bandwidth.is_zero());
        let sample_time = sample_time(header, bandwidth.as_ref(), shape)?;
        let offset = header.get::<u64>("OBS_OFFSET")?.unwrap_or(0);
        let row_bytes = shape.stored_row_bytes() as u64;
        if !offset.is_multiple_of(row_bytes) {
            return Err(format!(
                "OBS_OFFSET {offset} is no whole number of time samples, which have {row_bytes} bytes: check \
                 it, NBIT, NPOL and NCHAN"
            ));
        }
        let samples_before = offset / row_bytes;
        let picoseconds = header.get::<Exact>("PICOSECONDS")?.unwrap_or_default();
        let elapsed =
            picoseconds / Exact::power_of_ten(12) + sample_time.clone() * samples_before / 1_000_000;
        let start = header.get::<String>("UTC_START")?.map(|text| text.parse::<StartTime>()).transpose()?;
        Ok(Self {
            start: start.map(|start| StartTime(start.0 + elapsed)),
            samples_before,
            sample_time,
            frequency: header.get("FREQ")?,
            bandwidth,
        })
    }

    /// As [`Self::write`], for the same samples in another form, which keep their place in the observation.
    pub fn write_in_place(&self, header: &mut Header, shape: Shape) -> Result<(), String> {
        let mut whole = self.clone();
        whole.advance(Exact::default() - self.sample_time.clone() * self.samples_before);
        whole.write(header)?;
        header.set("OBS_OFFSET", u128::from(self.samples_before) * shape.stored_row_bytes() as u128);
        Ok(())
    }

    /// Moves the start later by this many microseconds.
    pub fn advance(&mut self, microseconds: Exact) {
        self.start = self.start.take().map(|start| StartTime(start.0 + microseconds / 1_000_000));
    }

    /// Writes the keys of a new recording, whose time stamp is that of its own first sample.
    pub fn write(&self, header: &mut Header) -> Result<(), String> {
        header.remove(|key| ["UTC_START", "PICOSECONDS", "MJD_START", "FREQ", "BW"].contains(&key));
        if let Some(start) = &self.start {
            let (second, picoseconds) =
                start.split().ok_or("the start time is outside the calendar: check OBS_OFFSET and TSAMP")?;
            header.set("UTC_START", second);
            header.set("PICOSECONDS", picoseconds);
            header.set("MJD_START", (start.0.clone() / 86_400 + UNIX_EPOCH_MJD).fixed(20));
        }
        header.set("OBS_OFFSET", 0);
        header.set("TSAMP", &self.sample_time);
        for (key, value) in [("FREQ", &self.frequency), ("BW", &self.bandwidth)] {
            if let Some(value) = value {
                header.set(key, value);
            }
        }
        Ok(())
    }
}

/// TSAMP is often rounded, so the exact value from the bandwidth is used where it agrees to every digit given.
fn sample_time(header: &Header, bandwidth: Option<&Exact>, shape: Shape) -> Result<Exact, String> {
    let ratio = header.get::<Oversampling>("OS_FACTOR")?;
    let (nu, de) = ratio.map_or((1, 1), |ratio| (ratio.numerator(), ratio.denominator()));
    let samples_per_cycle = if shape.is_real { 2 } else { 1 };
    let derived = bandwidth
        .map(|bandwidth| Exact::from(shape.channels) * de / nu / samples_per_cycle / bandwidth.abs());
    let Some(stated) = header.get::<Exact>("TSAMP")? else {
        return derived.ok_or_else(|| "the header has neither TSAMP nor BW: add one".into());
    };
    if stated <= Exact::default() {
        return Err(format!("TSAMP is {stated}: it must be a positive number of microseconds"));
    }
    let last_digit =
        header.text("TSAMP").and_then(|text| Exact::parse_decimal(text).ok()).unwrap_or_default().1;
    // A short value such as `1` is meant as it stands, so rounding explains a part in a thousand at most.
    let rounding = last_digit.min(stated.clone() / 1000);
    Ok(derived.filter(|derived| (derived.clone() - stated.clone()).abs() < rounding).unwrap_or(stated))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observation(keys: &str) -> Result<Observation, String> {
        let header = Header::parse(format!("NBIT 8\nNDIM 2\nNPOL 2\n{keys}").as_bytes());
        Observation::read(&header, header.shape()?)
    }

    #[test]
    fn the_offset_and_picoseconds_move_the_start() {
        let keys = "UTC_START 2013-07-02-01:37:40\nPICOSECONDS 7\nOBS_OFFSET 6400000000\nTSAMP 0.0625";
        assert_eq!(observation(keys).unwrap().start.unwrap().to_string(), "2013-07-02-01:39:20.000000000007");
    }

    #[test]
    fn a_rounded_sample_time_is_made_exact_and_a_different_one_is_kept() {
        let mid = "NCHAN 3700\nBW 198.912\nOS_FACTOR 8/7\nTSAMP ";
        let time = |stated| observation(&format!("{mid}{stated}")).unwrap().sample_time;
        assert_eq!(time("16.2760416667"), Exact::ratio(3125, 192));
        assert_eq!(time("16.28123"), Exact::ratio(1_628_123, 100_000));
    }

    #[test]
    fn an_offset_in_mid_sample_is_refused() {
        assert!(observation("TSAMP 1\nOBS_OFFSET 6").unwrap_err().starts_with("OBS_OFFSET 6"));
    }
}
