use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{Settings, engines, formats::Contents, pipeline::ChannelizeJob};
use serde_json::json;

use super::files::{Input, Recording, note_dropped, note_spare, note_written};
use super::flags::OneEngine;
use super::terminal::{Bar, describe, note, say_json};

#[derive(Args)]
#[command(
    after_help = "The cpu engine streams the file. The reference channelizes in double precision, in memory. No other engine channelizes.",
    mut_arg("device", |arg| arg.hide(true)),
    mut_arg("batch_blocks", |arg| arg.hide(true))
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
}

impl Channelize {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let name = self.engine.engine.name();
        let has_channelizer = name == engines::DEFAULT.name() || name == engines::REFERENCE.name();
        ensure!(has_channelizer, "--engine {name} has no effect on channelize: drop it, or use reference");
        self.engine.hardware.refuse(&["device", "batch-blocks"], "on channelize")?;
        let options = self.engine.options()?;
        let reader = self.input.open(Contents::Series)?;
        let destination = self.recording.destination()?;
        let has_metadata = destination.kind(reader.format()).has_metadata;
        let job = ChannelizeJob::new(reader, settings)?;
        job.usage.clone().with_output(has_metadata).check(settings)?;
        if self.dry_run {
            let bank = &job.cascade.bank;
            let alignment = job.cascade.alignment();
            let facts = json!({
                "channelizer": bank.channelizer, "fft_channels": bank.channels, "oversampling": bank.oversampling,
                "step": job.cascade.decimation(), "taps": bank.filter.taps().len(), "delay": alignment.delay,
                "mixer_origin": alignment.mixer_origin, "gain": alignment.gain, "channel_order": bank.order(),
                "output_channels": job.shape().channels, "spectra": job.shape().times, "host_bytes": job.host_bytes(&options),
            });
            return describe(&facts, self.json);
        }
        let done =
            job.run_on(self.engine.engine, &options, &destination, &Bar::new("channelizing").progress())?;
        note_written(&destination.path, done.output);
        note_spare(done.spare_bytes);
        note_dropped(done.dropped_packets);
        if done.unused_samples > 0 {
            note(format_args!("the last {} samples were too few for another spectrum", done.unused_samples));
        }
        say_json(&done, self.json)
    }
}
