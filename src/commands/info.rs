use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use ipfb::{
    formats::{self, Contents, Reader, taps, write_folder},
    pipeline::{InvertJob, Levels, Wanted},
    plan::{Bank, Channelizer, Settings},
    plots::{Bundle, level_figures, purity_figures},
};
use serde_json::{Value, json};

use super::{
    files::Input,
    terminal::{Bar, describe, note},
};

#[derive(Args)]
#[command(after_help = "IN may also be a filter's taps.")]
pub struct Info {
    #[command(flatten)]
    input: Input,
    /// Plot a recording's band pass and its level against time, or a filter's response, into this folder
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,
    /// Replace plots that exist
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

fn merge(facts: &mut Value, more: Value) {
    more.as_object().into_iter().flatten().for_each(|(name, value)| facts[name] = value.clone());
}

impl Info {
    fn filter(&self, plots: &mut Bundle) -> Result<Value> {
        let filter = taps::read(&self.input.files[0], self.settings.filter_variable.as_deref())?;
        let settings = self.settings.with_preset();
        if settings.channels.is_none() && settings.oversampling.is_none() && self.plot.is_none() {
            note("give --channels and --oversampling, or a --preset, for the ripple and the stop band");
            return Ok(json!({"taps": filter.taps().len(), "centre": filter.centre(), "sum": filter.sum()}));
        }
        let (channels, oversampling) = settings.bank_size()?;
        let facts = json!(filter.measure(channels, oversampling));
        if self.plot.is_some() {
            let bank = Bank {
                channelizer: Channelizer::Low,
                channels,
                kept_channels: None,
                first_channel: 0,
                oversampling,
                filter,
            };
            plots.add_figures("", &[purity_figures::filter(&bank)]);
        }
        Ok(facts)
    }

    fn recording(&self, mut reader: Reader, plots: &mut Bundle) -> Result<Value> {
        if self.plot.is_some() {
            let bar = Bar::new("reading");
            let levels = Levels::measure(&mut reader, &|done, total| bar.set(done, total))?;
            plots.add_figures(
                "",
                &level_figures::of(
                    &levels,
                    reader.shape(),
                    reader.observation()?.map(|found| found.sample_time.to_f64()),
                ),
            );
        }
        let (shape, is_weights) =
            (reader.stored_shape(), reader.header().is_some_and(|header| header.is_of_weights()));
        let times = Some(shape.times).filter(|&times| times != formats::Shape::OPEN_ENDED && !is_weights);
        let layout = reader
            .heap_times()
            .map_or("time, channel, polarisation".into(), |times| format!("heaps of {times} spectra"));
        let mut facts = json!({
            "format": if reader.header().is_some() { "DADA" } else { "npy" },
            "layout": if is_weights { "a scale and weights for each packet".into() } else { layout },
            "times": times, "channels": shape.channels, "polarisations": shape.polarisations, "bits": shape.format.bits(),
            "complex": !shape.is_real, "scale": Some(reader.scale()).filter(|&scale| scale != 1.0),
            "spare_bytes": Some(reader.spare_bytes()).filter(|&bytes| bytes > 0 && !is_weights),
        });
        if let Some(header) = reader.header() {
            merge(
                &mut facts,
                json!({"source": header.text("SOURCE"), "telescope": header.text("TELESCOPE"), "dm_removed": header.text("IPFB_DM"), "instrument": header.text("INSTRUMENT")}),
            );
        }
        if is_weights {
            return Ok(facts);
        }
        if let Some(observation) = reader.observation()? {
            merge(
                &mut facts,
                json!({
                    "start_utc": observation.start.map(|start| start.to_string()),
                    "sample_time_us": observation.sample_time.to_f64(),
                    "seconds": times.map(|times| (observation.sample_time * times / 1_000_000).to_f64()),
                    "frequency_mhz": observation.frequency.map(|frequency| frequency.to_f64()),
                    "bandwidth_mhz": observation.bandwidth.map(|bandwidth| bandwidth.to_f64()),
                }),
            );
        }
        if shape.channels > 1 {
            merge(&mut facts, self.filterbank(reader));
        }
        Ok(facts)
    }

    /// What `invert` would understand and assume.
    fn filterbank(&self, reader: Reader) -> Value {
        let job = match InvertJob::new(reader, &self.settings, &Wanted::default()) {
            Ok(job) => job,
            Err(error) => return json!({"cannot_invert": error.to_string()}),
        };
        let (inversion, analysis) = (&job.plan.inversion, &job.plan.inversion.analysis);
        let mut facts = json!({
            "oversampling": inversion.geometry.oversampling, "fft_channels": analysis.channels,
            "kept_channels": analysis.kept_channels, "channel_order": analysis.order,
            "taps": inversion.deripple.as_ref().map(|filter| filter.taps().len()), "first_spectrum": analysis.first_spectrum,
        });
        merge(&mut facts, json!(analysis.timing()));
        merge(&mut facts, json!({"assumed": job.assumptions}));
        facts
    }

    pub fn run(self) -> Result<bool> {
        let (first, mut plots) = (self.input.files.first().context("name a file")?, Bundle::default());
        let facts = match self.input.files.len() > 1 || formats::is_recording(first)? {
            true => self.recording(self.input.open(Contents::Either)?, &mut plots)?,
            false => self.filter(&mut plots)?,
        };
        self.plot
            .iter()
            .try_for_each(|folder| write_folder(folder, plots.0.split_off(0), Vec::new(), self.force))?;
        describe(&facts, self.json)?;
        Ok(true)
    }
}
