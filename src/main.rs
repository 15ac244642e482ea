//! The `ipfb` command.

mod commands;
#[allow(unsafe_code, reason = "no safe call says whether a signal is ignored")]
mod signals;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{
    bench, channelize, compare, convert, design, examples, generate, grade, info, invert, merge, precision,
    purity, settings, tune, verify,
};
use ipfb::formats::{Claim, keep_inputs_claimed};

/// Inverts oversampled polyphase filterbanks, and judges the result for agreement, purity and speed
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 passed, 1 a check failed, 2 bad input or an engine that is not available."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run cases on every available engine, and give verdicts
    Verify(verify::Verify),
    /// Sweep impulses and tones through one configuration, and judge it against the limits
    Purity(purity::Purity),
    /// Measure throughput
    Bench(bench::Bench),
    /// Design a prototype filter, its dual, or a spectral taper
    Design(design::Design),
    /// Write a test signal
    Generate(generate::Generate),
    /// Split a time series into channels
    Channelize(channelize::Channelize),
    /// Join channels into a time series
    Invert(invert::Invert),
    /// Say how closely two files agree
    Compare(compare::Compare),
    /// Describe a recording or a filter
    Info(info::Info),
    /// Write a recording as plain DADA or .npy
    Convert(convert::Convert),
    /// Search for the fastest settings that meet the limits
    Tune(tune::Tune),
    /// Find how few bits are enough at each point of the chain
    Precision(precision::Precision),
    /// Judge another implementation's inversion of a test signal
    Grade(grade::Grade),
    /// Join the parts that --shard wrote
    Merge(merge::Merge),
    /// Print a script that completes ipfb's commands and flags
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn program() -> clap::Command {
    examples::add_to(Arguments::command()).mut_subcommands(settings::add_flags)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<bool> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program(), "ipfb", &mut script);
    io::stdout().write_all(&script)?;
    Ok(true)
}

/// Says whether the command's checks passed.
fn run(matches: &ArgMatches) -> anyhow::Result<bool> {
    let (_, flags) = matches.subcommand().expect("a command is required");
    let settings = &settings::read(flags)?;
    keep_inputs_claimed();
    commands::notes::print();
    // No other output may share standard output with the JSON.
    let wants_json = matches!(flags.try_get_one("json"), Ok(Some(true)));
    let _json = wants_json.then(|| Claim::output("-".as_ref())).transpose()?;
    match Arguments::from_arg_matches(matches)?.command {
        Command::Verify(command) => command.run(settings),
        Command::Purity(command) => command.run(settings),
        Command::Bench(command) => command.run(settings),
        Command::Design(command) => command.run(settings),
        Command::Generate(command) => command.run(settings, &settings::read(flags)?),
        Command::Channelize(command) => command.run(settings),
        Command::Invert(command) => command.run(settings),
        Command::Compare(command) => command.run(),
        Command::Info(command) => command.run(settings),
        Command::Convert(command) => command.run(settings),
        Command::Tune(command) => command.run(settings),
        Command::Precision(command) => command.run(settings),
        Command::Grade(command) => command.run(settings),
        Command::Merge(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    }
}

fn main() -> ExitCode {
    // Without the handler an interrupt still leaves no file under its final name, so a failure here is harmless.
    let _ = signals::clean_up_when_stopped();
    let matches = program().try_get_matches().map_err(settings::explain);
    match matches.and_then(|matches| run(&matches)) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            // A reader such as `head` that has seen enough needs no complaint.
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
                let _ = writeln!(io::stderr(), "error: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}
