//! The keys that say how samples are stored.

use ipfb_signal::{Exact, SampleFormat};

use super::Header;
use crate::Shape;

const SCALE: &str = "IPFB_SCALE";

impl Header {
    /// The layout of the samples, with no times yet. One that is not understood is refused, never guessed.
    pub(crate) fn shape(&self) -> Result<Shape, String> {
        self.check_time_order()?;
        // Some writers mark floats with a negative NBIT.
        let bits = self.require::<i32>("NBIT")?;
        let format = SampleFormat::from_bits(bits.unsigned_abs() as usize)
            .filter(|format| bits > 0 || format.is_float())
            .ok_or_else(|| format!("NBIT is {bits}: ipfb reads 8, 16, 32 and 64 bits"))?;
        match self.require::<u32>("NDIM")? {
            2 => {}
            parts => return Err(format!("NDIM is {parts}: ipfb reads complex voltages, which have NDIM 2")),
        }
        let polarisations = match self.require("NPOL")? {
            count @ 1..=2 => count,
            count => return Err(format!("NPOL is {count}: ipfb reads voltages of 1 or 2 polarisations")),
        };
        match self.get::<u32>("NCHAN")?.unwrap_or(1) {
            0 => Err("NCHAN is 0: correct the header".into()),
            channels => Ok(Shape { times: 0, channels: channels as usize, polarisations, format }),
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

    fn check_time_order(&self) -> Result<(), String> {
        let instrument = self.text("INSTRUMENT").unwrap_or_default();
        let layout = if ["MKBF", "MKBFRo"].iter().any(|name| instrument.eq_ignore_ascii_case(name)) {
            "MeerKAT beamformer heaps".to_owned()
        } else if ["LowCBF", "MidCBF"].iter().any(|name| instrument.eq_ignore_ascii_case(name)) {
            "SKA PST heaps".to_owned()
        } else {
            match self.text("ORDER") {
                Some(order) if !["TFP", "TF", "T"].contains(&order) => format!("ORDER {order}"),
                _ => return Ok(()),
            }
        };
        Err(format!("the samples are in {layout}: ipfb reads only time, channel, polarisation order"))
    }

    /// The stored header for samples of this shape, with what DSPSR and `baseband` need beside it.
    pub(crate) fn encode(mut self, shape: Shape) -> Result<Vec<u8>, String> {
        self.remove(|key| key.starts_with("UDP_") || ["FILE_NAME", "OBS_OVERLAP"].contains(&key));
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
        self.set("NDIM", 2);
        self.set("NPOL", shape.polarisations);
        self.set("NCHAN", shape.channels);
        self.set("RESOLUTION", shape.row_bytes());
        self.set("FILE_SIZE", shape.times * shape.row_bytes() as u64);
        self.remove(|key| key == "BYTES_PER_SECOND");
        if let Some(microseconds) = self.get::<Exact>("TSAMP")?.filter(|time| !time.is_zero()) {
            self.set("BYTES_PER_SECOND", Exact::from(shape.row_bytes()) * 1_000_000 / microseconds);
        }
        self.to_bytes()
    }
}
