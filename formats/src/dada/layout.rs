//! The keys that say how samples are stored.

use ipfb_signal::{Exact, SampleFormat};

use super::Header;
use crate::Shape;

/// As many as a plan takes.
pub(crate) const MAX_CHANNELS: u32 = 1 << 20;

const SCALE: &str = "IPFB_SCALE";

impl Header {
    /// The layout of the samples, with no times yet. One that is not understood is refused, never guessed.
    pub(crate) fn shape(&self) -> Result<Shape, String> {
        for (key, understood) in [("ENDIAN", "LITTLE"), ("ENCODING", "TWOSCOMPLEMENT")] {
            if let Some(value) = self.text(key).filter(|value| !value.eq_ignore_ascii_case(understood)) {
                return Err(format!("{key} is {value}: ipfb reads only {understood}"));
            }
        }
        if let Some(state) =
            self.text("STATE").filter(|state| !["analytic", "nyquist"].contains(&&*state.to_lowercase()))
        {
            return Err(format!("STATE is {state}: ipfb reads voltages, which are Analytic or Nyquist"));
        }
        // Some writers mark floats with a negative NBIT.
        let bits = self.require::<i32>("NBIT")?;
        let format = SampleFormat::from_bits(bits.unsigned_abs() as usize)
            .filter(|format| bits > 0 || format.is_float())
            .ok_or_else(|| format!("NBIT is {bits}: ipfb reads 8, 16, 32 and 64 bits"))?;
        let is_real = match self.require::<u32>("NDIM")? {
            parts @ 1..=2 => parts == 1,
            parts => {
                return Err(format!(
                    "NDIM is {parts}: ipfb reads real or complex voltages, which have 1 or 2"
                ));
            }
        };
        let polarisations = match self.require("NPOL")? {
            count @ 1..=2 => count,
            count => return Err(format!("NPOL is {count}: ipfb reads voltages of 1 or 2 polarisations")),
        };
        match self.get::<u32>("NCHAN")?.unwrap_or(1) {
            0 => Err("NCHAN is 0: correct the header".into()),
            channels @ ..=MAX_CHANNELS => {
                Ok(Shape { times: 0, channels: channels as usize, polarisations, format, is_real })
            }
            channels => Err(format!("NCHAN is {channels}: ipfb reads up to {MAX_CHANNELS} channels")),
        }
    }

    /// What ipfb multiplied the values by to store them as integers, or 1.
    pub fn scale(&self) -> Result<f64, String> {
        match self.get::<f64>(SCALE)?.unwrap_or(1.0) {
            scale if scale.is_normal() => Ok(scale),
            scale => Err(format!("{SCALE} is {scale}: it must be a finite number other than zero")),
        }
    }

    /// Records [`Self::scale`].
    pub fn set_scale(&mut self, scale: f64) {
        if scale == 1.0 {
            self.remove(|key| key == SCALE)
        } else {
            self.set(SCALE, format_args!("{scale:e}"))
        }
    }

    /// Whether the samples came from this instrument, even if ipfb has rewritten them since.
    pub fn is_from(&self, instrument: &str) -> bool {
        ["INSTRUMENT", "IPFB_INSTRUMENT"]
            .iter()
            .any(|key| self.text(key).is_some_and(|name| name.eq_ignore_ascii_case(instrument)))
    }

    /// Whether this heads the SKA recorder's scales and weights, and no samples.
    pub fn is_of_weights(&self) -> bool {
        self.text("PACKET_SCALES_SIZE").is_some()
    }

    /// The stored header for samples of this shape, with what DSPSR and `baseband` need beside it.
    pub(crate) fn encode(mut self, shape: Shape, least_bytes: usize) -> Result<Vec<u8>, String> {
        self.remove(|key| {
            key.starts_with("UDP_")
                || ["FILE_NAME", "FILE_SIZE", "OBS_OVERLAP", "ORDER", "WT_NSAMP"].contains(&key)
        });
        for (key, value) in [("HDR_VERSION", "1.0"), ("DADA_VERSION", "1.0")] {
            self.set_default(key, value);
        }
        for key in ["TELESCOPE", "SOURCE"] {
            self.set_default(key, "unknown");
        }
        // DSPSR picks its unpacker by this key, and the old instrument's would misread the new samples.
        if let Some(original) = self.text("INSTRUMENT").filter(|&name| name != "dspsr").map(str::to_owned) {
            self.set("IPFB_INSTRUMENT", original);
        }
        self.set("INSTRUMENT", "dspsr");
        self.set("NBIT", shape.format.bits());
        self.set("NDIM", if shape.is_real { 1 } else { 2 });
        if self.text("STATE").is_some() {
            self.set("STATE", if shape.is_real { "Nyquist" } else { "Analytic" });
        }
        self.set("NPOL", shape.polarisations);
        self.set("NCHAN", shape.channels);
        self.set("RESOLUTION", shape.stored_row_bytes());
        if shape.times != Shape::OPEN_ENDED {
            self.set("FILE_SIZE", shape.times * shape.stored_row_bytes() as u64);
        }
        self.remove(|key| key == "BYTES_PER_SECOND");
        if let Some(microseconds) = self.get::<Exact>("TSAMP")?.filter(|time| !time.is_zero()) {
            self.set("BYTES_PER_SECOND", Exact::from(shape.stored_row_bytes()) * 1_000_000 / microseconds);
        }
        self.into_bytes(least_bytes)
    }
}
