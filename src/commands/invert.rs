use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use ipfb::{
    engine::Footprint,
    formats::{Contents, Reader},
    pipeline::{InvertJob, Written},
    plan::{Plan, Settings},
};
use serde_json::{Value, json};

use super::{
    flags::{Engine, OneEngine, Recording},
    terminal::{Bar, describe, note, say_json},
};

#[derive(Args)]
#[command(
    after_help = "A DADA file from `ipfb channelize` needs no settings. Flags override a header, which overrides a preset."
)]
pub struct Invert {
    /// The channelized data: .npy or DADA
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[command(flatten)]
    recording: Recording,
    /// Print the plan and do no work
    #[arg(long)]
    dry_run: bool,
    /// Print what was written as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    settings: Settings,
}

/// Opens a recording, and says what is odd about it.
pub fn open(path: &Path, contents: Contents) -> Result<Reader> {
    let reader = Reader::open(path, contents)?;
    if reader.spare_bytes() > 0 {
        note(format_args!(
            "the last {} bytes of {} make no whole sample, and are left out",
            reader.spare_bytes(),
            path.display()
        ));
    }
    Ok(reader)
}

pub fn note_written(path: &Path, written: Written) {
    let Written { times, channels, polarisations, bits, scale, clipped } = written;
    note(format_args!(
        "wrote {}: {times} × {channels} × {polarisations} (time, channel, polarisation), {bits} bits",
        path.display()
    ));
    if scale != 1.0 {
        note(format_args!("the values were multiplied by {scale:.6e}, and {clipped} parts clipped"));
    }
}

pub fn describe_plan(plan: &Plan, engine: Engine, footprint: &Footprint) -> Value {
    let (geometry, inversion, timing) = (plan.geometry, &plan.inversion, plan.inversion.analysis.timing());
    json!({
        "engine": engine.name(), "form": footprint.form, "channels_joined": geometry.channels,
        "output_channels": geometry.groups, "polarisations": geometry.polarisations,
        "fft_channels": inversion.analysis.channels, "channel_order": inversion.analysis.order,
        "oversampling": geometry.oversampling, "fft_length": geometry.fft_length, "overlap": geometry.overlap,
        "kept_bins": geometry.kept_bins(), "taper_edge": inversion.taper_edge, "deripple": inversion.deripple.is_some(),
        "spectral_taper": inversion.spectral_taper, "dc": inversion.dc, "delay": timing.delay,
        "mixer_origin": timing.mixer_origin, "gain": timing.gain, "first_spectrum": inversion.analysis.first_spectrum,
        "start_sample": inversion.start_time() as f64, "block_samples": geometry.block_samples(),
        "batch_blocks": footprint.layout.batch_blocks, "host_bytes": footprint.host_bytes,
        "device_bytes": footprint.device_bytes,
    })
}

impl Invert {
    pub fn run(self) -> Result<bool> {
        let (engine, options) = (self.engine.engine, &self.engine.options()?);
        let job = InvertJob::new(open(&self.input, Contents::Spectra)?, &self.settings)?;
        job.assumptions.iter().for_each(|assumption| note(format_args!("assuming that {assumption}")));
        let plan = describe_plan(&job.plan, engine, &job.footprint(engine, options)?);
        if self.dry_run {
            describe(&plan, self.json)?;
            return Ok(true);
        }
        let ((first, last), bar, destination) =
            (job.unused_spectra(), Bar::new("inverting"), self.recording.destination());
        let written = job.run(engine, options, &destination, &|done, total| bar.set(done, total))?;
        drop(bar);
        note_written(&destination.path, written);
        note(format_args!("the first {first} and the last {last} spectra could not be inverted"));
        if self.json {
            say_json(&json!({"output": written, "unused_spectra": [first, last], "plan": plan}))?;
        }
        Ok(true)
    }
}
