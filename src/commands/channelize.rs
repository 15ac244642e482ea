use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{engines, formats::Contents, pipeline::ChannelizeJob, plan::Settings};
use serde_json::json;

use super::{
    flags::{OneEngine, Recording},
    invert::{note_written, open},
    terminal::{Bar, describe, note, say_json},
};

#[derive(Args)]
#[command(
    after_help = "The reference engine channelizes in double precision, in memory. With any other, the CPU streams the file."
)]
pub struct Channelize {
    /// The time series: .npy or DADA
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

impl Channelize {
    pub fn run(self) -> Result<bool> {
        let reader = open(&self.input, Contents::Series)?;
        let (samples, options, job) =
            (reader.shape().times, self.engine.options()?, ChannelizeJob::new(reader, &self.settings)?);
        let (bank, shape, timing) = (&job.bank, job.shape(), job.bank.timing());
        if self.dry_run {
            let facts = json!({
                "channelizer": bank.channelizer, "fft_channels": bank.channels, "oversampling": bank.oversampling,
                "step": bank.step(), "taps": bank.filter.taps().len(), "delay": timing.delay,
                "mixer_origin": timing.mixer_origin, "gain": timing.gain, "channel_order": bank.order(),
                "output_channels": shape.channels, "spectra": shape.times, "host_bytes": job.host_bytes(&options),
            });
            describe(&facts, self.json)?;
            return Ok(true);
        }
        let unused = samples - bank.samples_for(shape.times);
        let (bar, destination) = (Bar::new("channelizing"), self.recording.destination());
        let written = match self.engine.engine.name() == engines::REFERENCE.name() {
            true => job.run_reference(&destination)?,
            false => job.run(&options, &destination, &|done, total| bar.set(done, total))?,
        };
        drop(bar);
        note_written(&destination.path, written);
        if unused > 0 {
            note(format_args!("the last {unused} samples were too few for another spectrum"));
        }
        if self.json {
            say_json(&json!({"output": written, "unused_samples": unused}))?;
        }
        Ok(true)
    }
}
