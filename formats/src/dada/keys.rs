//! The keys that say how samples are stored, and where they lie in time and frequency.

use std::path::Path;

use ipfb_plan::{Dc, MAX_CHANNELS, Metadata, Observation};
use ipfb_signal::{Exact, Oversampling, SampleFormat, Shape};

use super::Header;
use crate::{error::bail, note};

/// Keys that describe the input's files and packets, and no file that is made from them.
const STORAGE_KEYS: [&str; 8] =
    ["ENCODING", "FILE_NAME", "FILE_SIZE", "NDAT", "OBS_OVERLAP", "ORDER", "WT_NSAMP", "WT_VALID"];

/// What DSPSR and `baseband` need, and its value unless the input has one.
const NEEDED_KEYS: [(&str, &str); 4] =
    [("HDR_VERSION", "1.0"), ("DADA_VERSION", "1.0"), ("TELESCOPE", "unknown"), ("SOURCE", "unknown")];

impl Header {
    /// The layout of the samples, with no times yet. One that is not understood is refused, never guessed.
    pub(super) fn shape(&self) -> Result<Shape, String> {
        if let Some(order) = self.text("ENDIAN").filter(|order| !order.eq_ignore_ascii_case("LITTLE")) {
            bail!("ENDIAN is {order}: ipfb reads only LITTLE");
        }
        let is_voltage = |state: &str| ["analytic", "nyquist"].contains(&&*state.to_lowercase());
        if let Some(state) = self.text("STATE").filter(|state| !is_voltage(state)) {
            bail!("STATE is {state}: ipfb reads voltages, which are Analytic or Nyquist");
        }
        // Some writers mark floats with a negative NBIT.
        let bits = self.require::<i32>("NBIT")?;
        let format = SampleFormat::from_bits(bits.unsigned_abs() as usize)
            .filter(|format| bits > 0 || format.is_float())
            .ok_or_else(|| format!("NBIT is {bits}: ipfb reads 8, 16, 32 and 64 bits"))?;
        let parts = self.require::<u32>("NDIM")?;
        let polarisations = self.require("NPOL")?;
        let channels = self.get("NCHAN")?.unwrap_or(1);
        let shape = Shape { times: 0, channels, polarisations, format, is_real: parts == 1 };
        match (parts, polarisations, channels) {
            (0 | 3.., ..) => bail!("NDIM is {parts}: ipfb reads real or complex voltages, which have 1 or 2"),
            (_, 0 | 3.., _) => bail!("NPOL is {polarisations}: ipfb reads voltages of 1 or 2 polarisations"),
            (.., 1..=MAX_CHANNELS) => Ok(shape),
            _ => bail!("NCHAN is {channels}: ipfb reads 1 to {MAX_CHANNELS} channels"),
        }
    }

    /// What ipfb multiplied the values by to store them as integers, or 1.
    pub(super) fn scale(&self) -> Result<f64, String> {
        match self.get::<f64>("IPFB_SCALE")?.unwrap_or(1.0) {
            scale if scale.is_normal() => Ok(scale),
            scale => Err(format!("IPFB_SCALE is {scale}: it must be a finite number other than zero")),
        }
    }

    /// The bytes of the observation that came before this file's.
    pub(super) fn offset(&self) -> Result<u64, String> {
        Ok(self.get("OBS_OFFSET")?.unwrap_or(0))
    }

    /// Whether ipfb has channelized or inverted the samples. Its first release left DSB and NDAT as they had been.
    pub(super) fn has_passed_ipfb(&self) -> bool {
        ["IPFB_INVERTED", "IPFB_CHANNELIZER_0"].iter().any(|key| self.text(key).is_some())
    }

    /// Fills in the description of the file at `path`, whose samples' shape, as they are stored, is known already.
    pub(super) fn describe(&self, metadata: &mut Metadata, path: &Path) -> Result<(), String> {
        let shape = metadata.shape;
        metadata.keys = self.entries.clone();
        metadata.observation = self.observation(shape)?;
        metadata.joined_channels = self.get("IPFB_INVERTED")?;
        metadata.removed_dm = self.get("IPFB_DM")?.zip(Some(self.get("IPFB_DM_FREQ")?));
        metadata.filterbanks = self.filterbanks()?;
        let ratio = metadata.filterbanks.last().and_then(|bank| bank.oversampling);

        let says_edge = !shape.is_real && self.get::<i32>("DSB")? == Some(0) && !self.has_passed_ipfb();
        let is_centred = shape.channels > 1 && ratio.is_some();
        if says_edge && is_centred {
            note!(
                path,
                "DSB 0 is not heeded, since zero frequency is in the middle of an oversampled channel"
            );
        }
        metadata.is_zero_at_edge = self.text("IPFB_DC").is_some() || (says_edge && !is_centred);
        if let Some(disagreement) = metadata.observation.disagreement(&cycles(shape, ratio)) {
            note!(path, "{disagreement}");
        }
        if let Some(other) = self.other_start() {
            note!(path, "MJD_START is {other}, which disagrees with UTC_START and is not heeded");
        }
        Ok(())
    }

    /// The time and frequency of samples that are stored in this shape.
    pub fn observation(&self, shape: Shape) -> Result<Observation, String> {
        let offset = self.offset()?;
        let row_bytes = shape.stored_row_bytes() as u64;
        if !offset.is_multiple_of(row_bytes) {
            let cause = format!("OBS_OFFSET {offset} is no whole number of time samples");
            bail!("{cause}, which have {row_bytes} bytes: check it, NBIT, NPOL and NCHAN");
        }
        let [sample_time, bandwidth] =
            self.sample_time_and_bandwidth(&cycles(shape, self.get("OS_FACTOR")?))?;
        let mut observation = Observation {
            start: self.start()?,
            samples_before: offset / row_bytes,
            sample_time,
            frequency: self.get("FREQ")?,
            bandwidth,
        };
        observation.advance(observation.samples_before);
        Ok(observation)
    }

    fn set_observation(&mut self, observation: &Observation, shape: Shape) -> Result<(), String> {
        let missing =
            "a DADA file needs a sample time: give --sample-time or a --preset, or write a .npy file";
        let sample_time = observation.sample_time.as_ref().ok_or(missing)?;
        let mut whole = observation.clone();
        whole.advance(Exact::default() - observation.samples_before);
        let outside = "the start time is outside the calendar: check OBS_OFFSET and TSAMP";
        let (second, picoseconds) =
            whole.start.as_ref().map(|start| start.split().ok_or(outside)).transpose()?.unzip();
        self.update("UTC_START", second);
        self.update("PICOSECONDS", picoseconds);
        self.update("MJD_START", whole.start.map(|start| start.mjd().fixed(20)));
        self.set("OBS_OFFSET", u128::from(observation.samples_before) * shape.stored_row_bytes() as u128);
        self.set("TSAMP", sample_time);
        self.update("FREQ", whole.frequency);
        self.update("BW", whole.bandwidth);
        self.set("BYTES_PER_SECOND", Exact::from(shape.stored_row_bytes()) * 1_000_000 / sample_time);
        Ok(())
    }
}

/// The bandwidth times the sample time, for channels that are oversampled by `ratio`.
fn cycles(shape: Shape, ratio: Option<Oversampling>) -> Exact {
    let critical = Exact::from(shape.channels) / if shape.is_real { 2 } else { 1 };
    ratio.into_iter().fold(critical, |cycles, ratio| cycles * ratio.denominator() / ratio.numerator())
}

/// The stored header of a recording, with what DSPSR and `baseband` need beside its metadata.
pub(super) fn encode(metadata: &Metadata, least_bytes: usize) -> Result<Vec<u8>, String> {
    let shape = metadata.shape;
    let mut header = Header { entries: metadata.keys.clone() };
    header.set_observation(&metadata.observation, shape)?;
    header.set_filterbanks(&metadata.filterbanks);
    header.update("IPFB_INVERTED", metadata.joined_channels);
    header.update("IPFB_DC", metadata.is_zero_at_edge.then_some(Dc::BandEdge));
    header.set("DSB", u8::from(!shape.is_real && !metadata.is_zero_at_edge));
    header.update("IPFB_DM", metadata.removed_dm.map(|(dm, _)| dm));
    header.update("IPFB_DM_FREQ", metadata.removed_dm.and_then(|(_, frequency)| frequency));
    header.update("IPFB_SCALE", (metadata.scale != 1.0).then(|| format!("{:e}", metadata.scale)));
    // FILE_SIZE is set again last, so that a header is the same whether or not its input came through a pipe.
    header.remove(|key| key.starts_with("UDP_") || STORAGE_KEYS.contains(&key));
    for (key, value) in NEEDED_KEYS {
        header.set(key, header.text(key).unwrap_or(value).to_owned());
    }
    // DSPSR picks its unpacker by this key, and the old instrument's would misread the new samples.
    if let Some(original) = header.text("INSTRUMENT").filter(|&name| name != "dspsr").map(str::to_owned) {
        header.set("IPFB_INSTRUMENT", original);
    }
    header.set("INSTRUMENT", "dspsr");
    header.set("NBIT", shape.format.bits());
    let (parts, state) = if shape.is_real { (1, "Nyquist") } else { (2, "Analytic") };
    header.set("NDIM", parts);
    header.update("STATE", header.text("STATE").and(Some(state)));
    header.set("NPOL", shape.polarisations);
    header.set("NCHAN", shape.channels);
    let row_bytes = shape.stored_row_bytes() as u64;
    header.set("RESOLUTION", row_bytes);
    header.update("FILE_SIZE", (shape.times != Shape::OPEN_ENDED).then(|| shape.times * row_bytes));
    header.into_bytes(least_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observation(keys: &str) -> Result<Observation, String> {
        let header = Header::parse(format!("NBIT 8\nNDIM 2\nNPOL 2\n{keys}").as_bytes());
        header.observation(header.shape()?)
    }

    #[test]
    fn the_offset_and_picoseconds_move_the_start() {
        let keys = "UTC_START 2013-07-02-01:37:40\nPICOSECONDS 7\nOBS_OFFSET 6400000000\nTSAMP 0.0625";
        assert_eq!(observation(keys).unwrap().start.unwrap().to_string(), "2013-07-02-01:39:20.000000000007");
    }

    #[test]
    fn a_rounded_sample_time_is_made_exact_and_a_different_one_is_kept() {
        let mid = "NCHAN 3700\nBW 198.912\nOS_FACTOR 8/7\nTSAMP ";
        let time = |stated| observation(&format!("{mid}{stated}")).unwrap().sample_time.unwrap();
        assert_eq!(time("16.2760416667"), Exact::ratio(3125, 192));
        assert_eq!(time("16.28123"), Exact::ratio(1_628_123, 100_000));
    }

    #[test]
    fn a_rounded_bandwidth_leaves_the_sample_time_as_it_is() {
        for bandwidth in ["1.73611", "1.73611111", "-1.736111111111"] {
            let found =
                observation(&format!("NCHAN 480\nOS_FACTOR 4/3\nTSAMP 207.360000\nBW {bandwidth}")).unwrap();
            assert_eq!(found.sample_time, Some(Exact::ratio(20_736, 100)));
            assert_eq!(found.bandwidth.unwrap().abs(), Exact::ratio(125, 72));
        }
    }

    #[test]
    fn an_offset_in_mid_sample_is_refused() {
        assert!(observation("TSAMP 1\nOBS_OFFSET 6").unwrap_err().starts_with("OBS_OFFSET 6"));
    }
}
