use anyhow::Result;
use clap::Args;
use ipfb::{engines, formats::Contents, pipeline::ChannelizeJob, plan::Settings};
use serde_json::json;

use super::{
    files::{Input, Recording, note_spare, note_written},
    flags::OneEngine,
    terminal::{Bar, describe, note, say_json},
};

#[derive(Args)]
#[command(
    after_help = "The reference engine channelizes in double precision, in memory. With any other, the CPU streams the file."
)]
pub struct Channelize {
    #[command(flatten)]
    input: Input,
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
        let (options, job) =
            (self.engine.options()?, ChannelizeJob::new(self.input.open(Contents::Series)?, &self.settings)?);
        let (bank, shape, timing) = (&job.cascade.bank, job.shape(), job.cascade.timing());
        if self.dry_run {
            let facts = json!({
                "channelizer": bank.channelizer, "fft_channels": bank.channels, "oversampling": bank.oversampling,
                "step": job.cascade.step(), "taps": bank.filter.taps().len(), "delay": timing.delay,
                "mixer_origin": timing.mixer_origin, "gain": timing.gain, "channel_order": bank.order(),
                "output_channels": shape.channels, "spectra": shape.times, "host_bytes": job.host_bytes(&options),
            });
            describe(&facts, self.json)?;
            return Ok(true);
        }
        let (bar, destination) = (Bar::new("channelizing"), self.recording.destination(self.json)?);
        let done = match self.engine.engine.name() == engines::REFERENCE.name() {
            true => job.run_reference(&destination)?,
            false => job.run(&options, &destination, &|done, total| bar.set(done, total))?,
        };
        drop(bar);
        note_written(&destination.path, done.output);
        note_spare(done.spare_bytes);
        if done.unused_samples > 0 {
            note(format_args!("the last {} samples were too few for another spectrum", done.unused_samples));
        }
        if self.json {
            say_json(&done)?;
        }
        Ok(true)
    }
}
