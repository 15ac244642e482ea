use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    describe_plan,
    engines::check_available,
    formats::{Contents, OutputFile, is_standard_stream},
    pipeline::{Assembly, Axis, Destination, InvertJob, Inverted, Means, PartJob, Wanted},
    plan::{ChannelList, ChannelRange, Settings},
    signal::Shard,
};
use serde_json::{Value, json};

use super::{
    files::{Input, Recording, note_spare, note_written},
    flags::OneEngine,
    split::{
        Role, SPLIT, Split,
        parts::{self, Part},
        ranks::Ranks,
    },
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
    split: Split,
    /// What the recording is cut along, for --shard or MPI
    #[arg(long, value_name = "AXIS", default_value = "time", help_heading = SPLIT)]
    shard_by: Axis,
    #[command(flatten)]
    settings: Settings,
}

impl Invert {
    pub fn run(self) -> Result<bool> {
        let role = if self.dry_run { self.split.planned_role() } else { self.split.role()? };
        let (engine, options) =
            (self.engine.engine, role.options(&self.engine.hardware, &[self.engine.engine]));
        check_available(&[engine], &options)?;
        let wanted = Wanted { range: self.channel_range, zapped: self.zap_channels.clone() };
        let mut job = InvertJob::new(self.input.open(Contents::Spectra)?, &self.settings, &wanted)?;
        job.check_input()?;
        match &role {
            Role::Whole => {}
            Role::Shard(shard) => job.restrict(*shard, self.shard_by)?,
            Role::Rank(ranks) => job.restrict(ranks.shard, self.shard_by)?,
        }
        if !matches!(&role, Role::Rank(ranks) if !ranks.is_leader()) {
            job.assumptions.iter().for_each(|assumption| note(format_args!("assuming that {assumption}")));
        }
        let (bar, memory_limit) = (Bar::new("inverting"), self.memory_limit.map(|limit| limit.0 as usize));
        let means =
            Means { engine, options: &options, memory_limit, progress: &|done, total| bar.set(done, total) };
        let (turn_groups, footprint) = job.footprint(means)?;
        let mut plan = describe_plan(&job.plan, engine, &footprint);
        plan["turns"] = job.shape(means)?.channels.div_ceil(turn_groups).into();
        if self.dry_run {
            describe(&plan, self.json)?;
            return Ok(true);
        }
        let destination = &self.recording.destination(self.json)?;
        let done = match role {
            Role::Whole => Some(job.run(means, destination, self.valid)?),
            Role::Rank(ranks) => {
                as_rank(ranks, job.into_part(means, destination)?, means, (destination, self.valid))?
            }
            Role::Shard(shard) => {
                return self.as_shard(shard, job.into_part(means, destination)?, means, destination);
            }
        };
        drop(bar);
        done.map_or(Ok(true), |done| report(&done, &destination.path, Some(plan), self.json))
    }

    fn as_shard(
        &self,
        shard: Shard,
        job: PartJob,
        means: Means<'_>,
        destination: &Destination,
    ) -> Result<bool> {
        let samples = &destination.path;
        let is_stream = is_standard_stream(samples) || samples.metadata().is_ok_and(|found| !found.is_file());
        ensure!(!is_stream, "a part is merged from a file: give -o a file's name");
        ensure!(
            self.valid.is_none(),
            "the valid fractions are written with the whole: give --valid to `ipfb merge`"
        );
        let path = samples.with_added_extension(parts::EXTENSION);
        let (file, whole) = (OutputFile::create(&path, destination.force)?, job.whole.clone());
        let (written, dropped) = job.run(means, destination)?;
        let contents =
            parts::Contents::Recording { whole, dropped, fingerprint: parts::fingerprint(samples)? };
        Part { shard, contents }.write(file)?;
        note_written(samples, written);
        note(format_args!("it is part {shard}; `ipfb merge` also needs {}", path.display()));
        if self.json {
            say_json(&json!({"shard": shard.to_string(), "part": path, "output": written}))?;
        }
        Ok(true)
    }
}

/// Every rank writes into a file that has no name of its own until the leader has heard from them all.
fn as_rank(
    ranks: Ranks,
    job: PartJob,
    means: Means<'_>,
    (destination, valid): (&Destination, Option<PathBuf>),
) -> Result<Option<Inverted>> {
    let (whole, shard) = (job.whole.clone(), ranks.shard);
    ranks.agree(whole.clone())?;
    let mut assembly = ranks.is_leader().then(|| Assembly::new(&whole, destination, valid)).transpose()?;
    let place = ranks.broadcast(assembly.as_mut().map(Assembly::place).transpose()?)?;
    let dropped = ranks.finish(job.run_at(means, &place)?)?;
    let Some((mut assembly, dropped)) = assembly.zip(dropped) else { return Ok(None) };
    assembly.copy_placed(shard, means.progress)?;
    Ok(Some(assembly.finish(dropped.concat())?))
}

/// Says what an inversion did.
pub fn report(done: &Inverted, path: &Path, plan: Option<Value>, as_json: bool) -> Result<bool> {
    note_written(path, done.output);
    note_spare(done.spare_bytes);
    let ([first, last], [before, after]) = (done.unused_spectra, done.unused_samples);
    note(format_args!(
        "the first {first} and the last {last} spectra could not be inverted: {before} and {after} output samples"
    ));
    done.dropped_packets
        .iter()
        .for_each(|count| note(format_args!("{count} packets were dropped, and count as zeros")));
    done.validity
        .iter()
        .for_each(|path| note(format_args!("the valid fraction of each block is in {}", path.display())));
    if as_json {
        let mut facts = json!(done);
        plan.into_iter().for_each(|plan| facts["plan"] = plan);
        say_json(&facts)?;
    }
    Ok(true)
}
