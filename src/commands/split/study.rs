//! Runs any study: whole, as a shard, as a rank, or from the parts that shards left.

use anyhow::{Context, Result, ensure};
use ipfb::{
    Options,
    bench::Machine,
    cases::Conditions,
    engines::check_available,
    formats::OutputFile,
    signal::Shard,
    task::{Goal, Portable, Task},
};
use serde_json::json;

use super::parts::{Contents, EXTENSION, Part};
use super::role::{Role, Split};
use crate::commands::flags::{Engine, Hardware};
use crate::commands::results::Results;
use crate::commands::terminal::{Bar, note, say_json};

fn with_study<R>(
    task: &Task<'_>,
    options: &Options,
    work: impl FnOnce(&mut dyn Portable) -> Result<R>,
) -> Result<R> {
    let bar = Bar::new("measuring");
    work(&mut *task.study(Conditions::new(options).telling(&bar.progress()), &|name| bar.label(name))?)
}

/// Checks where the results will go, which for `verify` is always a folder.
fn prepare(task: &Task<'_>, results: &mut Results) -> Result<()> {
    results.check()?;
    if matches!(task.goal, Goal::Verify { .. }) {
        results.default_to_new_folder();
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub results: Results,
    #[command(flatten)]
    split: Split,
}

/// Does this process's share of a task, if the engines that the user `named` can run on its device.
pub fn run(task: &Task<'static>, flags: Flags, hardware: &Hardware, named: &[Engine]) -> Result<bool> {
    let Flags { mut results, split } = flags;
    let role = split.role(false)?;
    let options = &role.options(hardware, &task.engines);
    check_available(named, options)?;
    let ranks = match role {
        Role::Shard(shard) => return write_part(task, shard, options, &results),
        Role::Rank(ranks) => Some(ranks.agree(task.request()?).map(|()| ranks)?),
        Role::Whole => None,
    };
    if ranks.as_ref().is_none_or(|ranks| ranks.is_leader()) {
        prepare(task, &mut results)?;
    }
    let document = with_study(task, options, |study| {
        let own = study.share(ranks.as_ref().map_or(Shard::WHOLE, |ranks| ranks.shard))?;
        let shares = if let Some(ranks) = ranks { ranks.finish(own)? } else { Some(vec![own]) };
        Ok(shares.map(|shares| study.merge(&shares, Machine::this())).transpose()?)
    })?;
    document.map_or(Ok(true), |document| results.deliver(&document))
}

fn write_part(task: &Task<'_>, shard: Shard, options: &Options, results: &Results) -> Result<bool> {
    let folder =
        results.out.as_ref().context("a part needs a folder: give --out DIR, and then `ipfb merge DIR`")?;
    ensure!(
        results.single_files().next().is_none(),
        "a part has no verdicts: give --csv or --junit to `ipfb merge`"
    );
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let path = folder.join(format!("{}-of-{}.{EXTENSION}", shard.index(), shard.count()));
    let file = OutputFile::create(&path, results.force)?;
    let share = with_study(task, options, |study| Ok(study.share(shard)?))?;
    let request = task.request()?.into();
    Part { shard, contents: Contents::Results { request, share, machine: Machine::this() } }.write(file)?;
    note(format_args!("wrote part {shard} into {}; `ipfb merge` gives the verdicts", path.display()));
    say_json(&json!({"shard": shard.to_string(), "part": path}), results.json)
}

/// Concludes from the `shares` of every part, which were made on `machine`.
pub fn merge(
    task: &Task<'static>,
    shares: &[Vec<u8>],
    machine: Machine,
    hardware: &Hardware,
    mut results: Results,
) -> Result<bool> {
    // Sweeps refine their worst cases here. Cases need no more work.
    let is_done = matches!(task.goal, Goal::Verify { .. });
    hardware.refuse(if is_done { Hardware::FLAGS } else { &[] }, "on the parts of verify")?;
    let options = &hardware.options_for(if is_done { &[] } else { &task.engines })?;
    prepare(task, &mut results)?;
    results.deliver(&with_study(task, options, |study| Ok(study.merge(shares, machine)?))?)
}
