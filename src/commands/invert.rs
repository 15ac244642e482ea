use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    Settings, describe_plan,
    engines::check_available,
    formats::{Contents, OutputFile, is_standard_stream},
    pipeline::{Assembly, Axis, ChannelSelection, InvertJob, Inverted, PartJob, RunContext},
    plan::{ChannelList, ChannelRange, Window},
};
use serde_json::{Value, json};

use super::files::{Input, Recording, note_written, report};
use super::flags::{Judged, OneEngine, choice};
use super::split::role::{Role, Split};
use super::split::{parts, ranks::Ranks};
use super::terminal::{Bar, describe, note, say_json};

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
    fitted_to: Judged,
    #[command(flatten)]
    engine: OneEngine,
    #[command(flatten)]
    split: Split,
    /// What the recording is cut along, for --shard or MPI
    #[arg(long, value_name = "AXIS", default_value = "time", value_parser = choice::<Axis>())]
    shard_by: Axis,
}

impl Invert {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let settings = &self.fitted_to.keys().aim(settings);
        let is_idle = self.shard_by != Axis::Time && !self.split.is_shared();
        ensure!(!is_idle, "--shard-by has no effect without --shard or MPI: drop it");
        let role = self.split.role(self.dry_run)?;
        let engine = self.engine.engine;
        let options = &role.options(&self.engine.hardware, &[engine]);
        check_available(&[engine], options)?;
        let reader = self.input.open(Contents::Spectra)?;
        let destination = &self.recording.destination()?;
        let has_metadata = destination.kind(reader.format()).has_metadata;
        let selection = ChannelSelection { range: self.channel_range, zapped: self.zap_channels.clone() };
        let job = InvertJob::new(reader, settings, &selection)?;
        job.usage.clone().with_output(has_metadata).check(settings)?;
        job.check_input()?;
        if !matches!(&role, Role::Rank(ranks) if !ranks.is_leader()) {
            job.assumptions.iter().for_each(|assumption| note(format_args!("assuming that {assumption}")));
            if let window @ Window::Fitted(_) = &job.plan.inversion.spectral_taper {
                note(format_args!(
                    "the fitted taper keeps {:.3} of the signal-to-noise ratio",
                    window.signal_to_noise_kept()
                ));
            }
        }
        let bar = Bar::new("inverting");
        let memory_limit = self.memory_limit.map(|limit| limit.0 as usize);
        let context = RunContext { engine, options, memory_limit, progress: &bar.progress() };
        let part = |job: InvertJob, shard| job.into_part(shard, self.shard_by, context, destination);
        let (plan, done) = match role {
            Role::Whole if self.dry_run => return describe(&plan(&job, context)?, self.json),
            Role::Whole => (plan(&job, context)?, Some(job.run(context, destination, self.valid)?)),
            Role::Shard(shard) => return self.as_shard(part(job, shard)?, context),
            Role::Rank(ranks) => {
                let part = part(job, ranks.shard)?;
                (plan(&part.job, context)?, self.as_rank(ranks, part, context)?)
            }
        };
        bar.clear();
        done.map_or(Ok(true), |done| report(&done, &destination.path, Some(plan), self.json))
    }

    fn as_shard(&self, part: PartJob, context: RunContext<'_>) -> Result<bool> {
        if self.dry_run {
            return describe(&plan(&part.job, context)?, self.json);
        }
        let shard = part.shard;
        let samples = &self.recording.output;
        let is_stream = is_standard_stream(samples) || samples.metadata().is_ok_and(|found| !found.is_file());
        ensure!(!is_stream, "a part is merged from a file: give -o a file's name");
        ensure!(
            self.valid.is_none(),
            "the valid fractions are written with the whole: give --valid to `ipfb merge`"
        );
        let path = samples.with_added_extension(parts::EXTENSION);
        let file = OutputFile::create(&path, self.recording.force)?;
        let manifest = part.manifest.clone().into();
        let (written, dropped) = part.run(context)?;
        let contents = parts::Contents::Recording { manifest, dropped, checksum: parts::checksum(samples)? };
        parts::Part { shard, contents }.write(file)?;
        note_written(samples, written);
        note(format_args!("it is part {shard}; `ipfb merge` also needs {}", path.display()));
        say_json(&json!({"shard": shard.to_string(), "part": path, "output": written}), self.json)
    }

    /// Every rank writes into a file that has no name of its own until the leader has heard from them all.
    fn as_rank(&self, ranks: Ranks, part: PartJob, context: RunContext<'_>) -> Result<Option<Inverted>> {
        let manifest = part.manifest.clone();
        let shard = ranks.shard;
        ranks.agree(manifest.clone())?;
        let start_output = || Assembly::new(&manifest, &part.destination, self.valid.clone());
        let mut assembly = ranks.is_leader().then(start_output).transpose()?;
        let place = ranks.broadcast(assembly.as_mut().map(Assembly::place).transpose()?)?;
        let dropped = ranks.finish(part.run_at(context, &place)?)?;
        let Some((mut assembly, dropped)) = assembly.zip(dropped) else { return Ok(None) };
        assembly.copy_placed(shard, &place, context.progress)?;
        Ok(Some(assembly.finish(dropped.concat())?))
    }
}

fn plan(job: &InvertJob, context: RunContext<'_>) -> Result<Value> {
    let (turn_groups, footprint) = job.footprint(context)?;
    let mut plan = describe_plan(&job.plan, context.engine, &footprint);
    plan["turns"] = job.shape(context)?.channels.div_ceil(turn_groups).into();
    Ok(plan)
}
