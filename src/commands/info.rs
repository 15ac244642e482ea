use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    formats::{self, Contents, FormatError, Reader, dada::Observation, taps},
    pipeline::recorded_settings,
    plan::Settings,
};
use serde_json::{Value, json};

use super::terminal::{describe, note};

#[derive(Args)]
pub struct Info {
    /// A recording (.npy or DADA), or a filter's taps
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Info {
    fn filter(&self) -> Result<Value> {
        let filter = taps::read(&self.file, self.settings.filter_variable.as_deref())?;
        let settings = self.settings.with_preset();
        if settings.channels.is_none() && settings.oversampling.is_none() {
            note("give --channels and --oversampling, or a --preset, for the ripple and the stop band");
            return Ok(json!({"taps": filter.taps().len(), "centre": filter.centre(), "sum": filter.sum()}));
        }
        let (channels, oversampling) = settings.bank_size()?;
        Ok(json!(filter.measure(channels, oversampling)))
    }

    fn recording(&self, reader: &Reader) -> Result<Value> {
        let shape = reader.shape();
        let mut facts = json!({
            "format": if reader.header().is_some() { "DADA" } else { "npy" }, "times": shape.times,
            "channels": shape.channels, "polarisations": shape.polarisations, "bits": shape.format.bits(),
            "scale": Some(reader.scale()).filter(|&scale| scale != 1.0),
            "spare_bytes": Some(reader.spare_bytes()).filter(|&bytes| bytes > 0),
        });
        let mut add = |more: Value| {
            more.as_object().into_iter().flatten().for_each(|(name, value)| facts[name] = value.clone())
        };
        if let Some(header) = reader.header() {
            let observation =
                Observation::read(header, shape).map_err(|message| FormatError::new(&self.file, message))?;
            add(json!({
                "source": header.text("SOURCE"), "telescope": header.text("TELESCOPE"), "instrument": header.text("INSTRUMENT"),
                "start_utc": observation.start.map(|start| start.to_string()),
                "sample_time_us": observation.sample_time.to_f64(),
                "seconds": (observation.sample_time * shape.times / 1_000_000).to_f64(),
                "frequency_mhz": observation.frequency.map(|frequency| frequency.to_f64()),
                "bandwidth_mhz": observation.bandwidth.map(|bandwidth| bandwidth.to_f64()),
            }));
        }
        if shape.channels > 1 {
            match recorded_settings(reader, &self.settings)?.inversion(shape.channels, shape.polarisations) {
                Ok(resolved) => {
                    let (inversion, analysis) = (&resolved.inversion, &resolved.inversion.analysis);
                    add(json!({
                        "oversampling": inversion.geometry.oversampling, "fft_channels": analysis.channels,
                        "kept_channels": analysis.kept_channels, "channel_order": analysis.order,
                        "taps": inversion.deripple.as_ref().map(|filter| filter.taps().len()),
                        "first_spectrum": analysis.first_spectrum,
                    }));
                    add(json!(analysis.timing()));
                    add(json!({"assumed": resolved.assumptions}));
                }
                Err(error) => add(json!({"cannot_invert": error.to_string()})),
            }
        }
        Ok(facts)
    }

    pub fn run(self) -> Result<bool> {
        let facts = match formats::is_recording(&self.file)? {
            true => self.recording(&Reader::open(&self.file, Contents::Either)?)?,
            false => self.filter()?,
        };
        describe(&facts, self.json)?;
        Ok(true)
    }
}
