use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    formats::{At, Contents, InputFile, Reader, Shape, Source, taps, write_folder},
    pipeline::{ChannelSelection, Levels, Seams},
    plan::{Inversion, Resolved},
    plots::{Bundle, level_figures, purity_figures},
    settings::{Resolver, Settings},
};
use serde_json::{Value, json};

use super::files::Input;
use super::terminal::{Bar, describe, note};

#[derive(Args)]
#[command(after_help = "IN may also be a filter's taps.")]
pub struct Info {
    #[command(flatten)]
    input: Input,
    /// Plot a recording's band pass, its level against time and its seams' phase, or a filter's response, into this folder
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,
    /// Replace plots that exist
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn merge(facts: &mut Value, more: Value) {
    more.as_object().into_iter().flatten().for_each(|(name, value)| facts[name] = value.clone());
}

impl Info {
    fn filter(&self, file: InputFile, settings: &Settings, plots: &mut Bundle) -> Result<Value> {
        self.input.files().check_plain().at(&file.path)?;
        let mut resolver = Resolver::new(settings);
        let filter = resolver.filter_in(file)?;
        let Settings { channels, oversampling, .. } = settings.with_preset();
        let is_sized = channels.is_some() || oversampling.is_some() || self.plot.is_some();
        let size = is_sized.then(|| resolver.bank_size());
        resolver.usage.check(settings)?;
        let Some((channels, oversampling)) = size.transpose()? else {
            note("give --channels and --oversampling, or a --preset, for the ripple and the stop band");
            return Ok(json!({"taps": filter.taps().len(), "centre": filter.centre(), "sum": filter.sum()}));
        };
        if self.plot.is_some() {
            plots.add_figures("", &[purity_figures::filter(&filter, channels, oversampling)]);
        }
        Ok(json!(filter.measure(channels, oversampling)))
    }

    fn recording(&self, mut reader: Reader, settings: &Settings, plots: &mut Bundle) -> Result<Value> {
        let inversion = self.inversion(&mut reader, settings, plots)?;
        let metadata = reader.known_metadata().clone();
        let observation = metadata.observation;
        let sample_time = observation.sample_time.as_ref().map(|time| time.to_f64());
        if self.plot.is_some() {
            let levels = Levels::measure(&mut reader, &Bar::new("reading").progress())?;
            plots.add_figures("", &level_figures::of(&levels, reader.shape(), sample_time));
        }
        let shape = reader.shape();
        let storage = reader.storage();
        let times = Some(shape.times).filter(|&times| times != Shape::OPEN_ENDED && !storage.is_auxiliary);
        let mut facts = json!({
            "format": reader.format().name, "layout": storage.layout.as_deref().unwrap_or("time, channel, polarisation"),
            "times": times, "channels": shape.channels, "polarisations": shape.polarisations,
            "bits": storage.bits.unwrap_or(shape.format.bits()), "complex": !shape.is_real,
            "scale": Some(metadata.scale).filter(|&scale| scale != 1.0),
            "spare_bytes": Some(storage.spare_bytes).filter(|&bytes| bytes > 0 && !storage.is_auxiliary),
        });
        storage.labels.iter().for_each(|(label, text)| facts[label] = json!(text));
        if reader.format().has_metadata && !storage.is_auxiliary {
            let seconds =
                observation.sample_time.zip(times).map(|(time, times)| (time * times / 1_000_000).to_f64());
            let [frequency, bandwidth] =
                [observation.frequency, observation.bandwidth].map(|mhz| Some(mhz?.to_f64()));
            let placed = json!({
                "start_utc": observation.start.map(|start| start.to_string()), "sample_time_us": sample_time,
                "seconds": seconds, "frequency_mhz": frequency, "bandwidth_mhz": bandwidth,
            });
            merge(&mut facts, placed);
        }
        merge(&mut facts, inversion);
        Ok(facts)
    }

    /// What `invert` would understand and assume, if the recording has channels to join.
    fn inversion(&self, reader: &mut Reader, settings: &Settings, plots: &mut Bundle) -> Result<Value> {
        let mut resolver = Resolver::new(settings);
        let spectra = reader.metadata()?.clone();
        let selection = ChannelSelection::default();
        let has_channels = spectra.shape.channels > 1 && !reader.storage().is_auxiliary;
        let resolved = match has_channels.then(|| resolver.inversion(spectra.clone(), &selection)).transpose()
        {
            Ok(resolved) => resolved,
            Err(error) => return Ok(json!({"cannot_invert": error.to_string()})),
        };
        resolver.usage.check(settings)?;
        let Some(resolved) = resolved else { return Ok(Value::Null) };
        let mut facts = filterbank_facts(&resolved);
        let Some(seams) = Seams::of_recording(&resolved, reader)? else { return Ok(facts) };
        let shown = seam_facts(&seams, &resolved.inversion);
        if self.plot.is_some() {
            plots.add_figures(
                "",
                &[level_figures::seams(&seams, &resolved.inversion, spectra.shape.channels)],
            );
        }
        match seams.settle(resolved, settings, &spectra, &selection) {
            Ok(settled) => facts = filterbank_facts(&settled),
            Err(error) => facts["cannot_invert"] = error.to_string().into(),
        }
        merge(&mut facts, shown);
        Ok(facts)
    }

    pub fn run(self, settings: &Settings) -> Result<bool> {
        ensure!(self.plot.is_some() || !self.force, "--force has no effect without --plot: drop it");
        let files = self.input.files();
        let first = InputFile::open(&files.paths[0])?;
        let mut plots = Bundle::default();
        let facts = match files.paths.len() == 1 && files.header.is_none() && taps::is_filter(&first) {
            true => self.filter(first, settings, &mut plots)?,
            false => self.recording(Reader::new(first, &files, Contents::Either)?, settings, &mut plots)?,
        };
        if let Some(folder) = &self.plot {
            write_folder(folder, plots.0, Vec::new(), self.force)?;
        }
        describe(&facts, self.json)
    }
}

fn filterbank_facts(resolved: &Resolved) -> Value {
    let inversion = &resolved.inversion;
    let analysis = &inversion.analysis;
    let alignment = analysis.alignment();
    json!({
        "oversampling": inversion.geometry.oversampling, "fft_channels": analysis.channels,
        "kept_channels": analysis.kept_channels, "channel_order": analysis.order,
        "output_channels": inversion.geometry.groups, "taps": inversion.deripple().map(|filter| filter.taps().len()),
        "first_spectrum": analysis.first_spectrum, "delay": alignment.delay, "mixer_origin": alignment.mixer_origin,
        "gain": alignment.gain, "assumed": resolved.assumptions,
    })
}

/// What the seams show, beside the phase origin that was `expected` before they were read.
fn seam_facts(seams: &Seams, expected: &Inversion) -> Value {
    let rounded = |value: f64| (value * 1e3).round() / 1e3;
    let expected_origin = Seams::expected_origin(expected);
    let channels = expected.last_bank_channels();
    json!({
        "seams_read": seams.within_banks.len(), "seams_usable": seams.usable(),
        "seam_coherence": seams.coherence().map(rounded),
        "seam_phase_origin": seams.step().map(|step| rounded(step.origin_near(expected_origin, channels))),
        "expected_phase_origin": expected_origin,
    })
}
