use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    engine::Footprint,
    formats::Contents,
    pipeline::{InvertJob, Wanted},
    plan::{ChannelList, ChannelRange, Plan, Settings},
};
use serde_json::{Value, json};

use super::{
    files::{Input, Recording, note_spare, note_written},
    flags::{Engine, OneEngine},
    terminal::{Bar, describe, note, say_json},
};

#[derive(Args)]
#[command(
    after_help = "A DADA file from `ipfb channelize` needs no settings. Flags override a header, which overrides a preset."
)]
pub struct Invert {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    recording: Recording,
    /// Invert only these channels, counted from 0 with both ends included
    #[arg(long, value_name = "FIRST-LAST")]
    channel_range: Option<ChannelRange>,
    /// Replace these of the file's channels with zeros, such as 3,10-12
    #[arg(long, value_name = "LIST")]
    zap_channels: Option<ChannelList>,
    /// Write the valid fraction of each block and output channel here [default: OUT.valid.csv, with weights or zaps]
    #[arg(long, value_name = "FILE")]
    valid: Option<PathBuf>,
    /// Make the output channels in turns if together they need more than this, such as 4GB [default: 3GiB]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<bytesize::ByteSize>,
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

pub fn describe_plan(plan: &Plan, engine: Engine, footprint: &Footprint) -> Value {
    let (geometry, inversion, timing) = (plan.geometry, &plan.inversion, plan.inversion.analysis.timing());
    let (dual, of_fft) = (inversion.dual.as_ref(), |value: Value| inversion.dual.is_none().then_some(value));
    json!({
        "engine": engine.name(), "method": inversion.method(), "form": footprint.form, "channels_joined": geometry.channels,
        "output_channels": geometry.groups, "polarisations": geometry.polarisations,
        "fft_channels": inversion.analysis.channels, "channel_order": inversion.analysis.order,
        "oversampling": geometry.oversampling, "fft_length": geometry.fft_length, "overlap": geometry.overlap,
        "kept_bins": of_fft(geometry.kept_bins().into()), "taper_edge": of_fft(inversion.taper_edge.into()),
        "deripple": of_fft(inversion.deripple.is_some().into()), "dual_margin": dual.map(|dual| dual.margin),
        "error_bound_db": dual.map(|dual| dual.error_bound_db),
        "spectral_taper": inversion.spectral_taper, "dc": inversion.dc, "delay": timing.delay,
        "mixer_origin": timing.mixer_origin, "gain": timing.gain, "first_spectrum": inversion.analysis.first_spectrum,
        "start_sample": inversion.start_time() as f64, "block_samples": geometry.block_samples(),
        "batch_blocks": footprint.layout.batch_blocks, "host_bytes": footprint.host_bytes,
        "device_bytes": footprint.device_bytes, "stages": 1 + usize::from(inversion.station.is_some()),
        "dm": inversion.dedispersion.as_ref().map(|dedispersion| dedispersion.dm),
    })
}

impl Invert {
    pub fn run(self) -> Result<bool> {
        let (engine, options) = (self.engine.engine, &self.engine.options()?);
        let wanted = Wanted {
            range: self.channel_range,
            zapped: self.zap_channels,
            memory_limit: self.memory_limit.map(|limit| limit.0 as usize),
        };
        let job = InvertJob::new(self.input.open(Contents::Spectra)?, &self.settings, &wanted)?;
        job.check_input()?;
        job.assumptions.iter().for_each(|assumption| note(format_args!("assuming that {assumption}")));
        let (turn_groups, footprint) = job.footprint(engine, options)?;
        let mut plan = describe_plan(&job.plan, engine, &footprint);
        plan["turns"] = job.plan.geometry.groups.div_ceil(turn_groups).into();
        if self.dry_run {
            describe(&plan, self.json)?;
            return Ok(true);
        }
        let (geometry, bar, destination) =
            (job.plan.geometry, Bar::new("inverting"), self.recording.destination(self.json)?);
        let done =
            job.run((engine, options), &destination, self.valid, &|done, total| bar.set(done, total))?;
        drop(bar);
        note_written(&destination.path, done.output);
        note_spare(done.spare_bytes);
        let [first, last] = done.unused_spectra;
        let [before, after] = done
            .unused_spectra
            .map(|spectra| spectra * geometry.block_samples() as u64 / geometry.hop() as u64);
        note(format_args!(
            "the first {first} and the last {last} spectra could not be inverted: {before} and {after} output samples"
        ));
        done.dropped_packets
            .iter()
            .for_each(|count| note(format_args!("{count} packets were dropped, and count as zeros")));
        done.validity
            .iter()
            .for_each(|path| note(format_args!("the valid fraction of each block is in {}", path.display())));
        if self.json {
            let mut facts = json!(done);
            facts["plan"] = plan;
            say_json(&facts)?;
        }
        Ok(true)
    }
}
