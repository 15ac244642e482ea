//! The `ipfb` command.

mod commands;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{
    bench, channelize, compare, convert, design, examples, generate, grade, info, invert, merge, precision,
    purity, tune, verify,
};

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
    /// Design a prototype filter, or its dual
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
    examples::add_to(Arguments::command())
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<bool> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program(), "ipfb", &mut script);
    io::stdout().write_all(&script)?;
    Ok(true)
}

/// The status that shells give a program that was interrupted.
const INTERRUPTED: i32 = 130;

fn main() -> ExitCode {
    // Without the handler an interrupt still leaves no file under its final name, so a failure here is harmless.
    let _ = ctrlc::set_handler(|| {
        ipfb::formats::remove_unfinished_files();
        std::process::exit(INTERRUPTED);
    });
    let arguments =
        Arguments::from_arg_matches(&program().get_matches()).unwrap_or_else(|error| error.exit());
    let passed = match arguments.command {
        Command::Verify(command) => command.run(),
        Command::Purity(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Design(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Channelize(command) => command.run(),
        Command::Invert(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Convert(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Precision(command) => command.run(),
        Command::Grade(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            // A reader such as `head` that has seen enough needs no complaint.
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
            {
                eprintln!("error: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}
