use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ipfb::{engines::check_available, pipeline::Assembly, signal::SampleFormat};

use super::{
    files::Recording,
    flags::{Hardware, sample_bits},
    invert::report,
    results::Results,
    split::{
        parts::{self, Contents, Part},
        task::{Goal, Task},
    },
    terminal::Bar,
};

#[derive(Args)]
pub struct Merge {
    /// Every part of one job, in any order: recordings, .part files, or folders of them
    #[arg(value_name = "PART", required = true)]
    parts: Vec<PathBuf>,
    /// For the parts of `invert`: the file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Bits in each part of an output sample [default: as the parts were asked for]
    #[arg(long, value_name = "BITS", value_parser = sample_bits(), requires = "output")]
    output_bits: Option<SampleFormat>,
    /// Write the valid fraction of each block and output channel here [default: OUT.valid.csv, with weights or zaps]
    #[arg(long, value_name = "FILE", requires = "output")]
    valid: Option<PathBuf>,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    hardware: Hardware,
}

impl Merge {
    pub fn run(mut self) -> Result<bool> {
        let (mut recordings, mut results) = (Vec::new(), Vec::new());
        let (mut whole, mut all_dropped) = (None, Vec::new());
        for (path, Part { shard, contents }) in parts::read_all(&self.parts)? {
            match contents {
                Contents::Recording { whole: described, dropped, fingerprint } => {
                    let samples = path.with_extension("");
                    ensure!(
                        parts::fingerprint(&samples)? == fingerprint,
                        "{} has changed since it was written: copy it again, or run --shard {shard} again",
                        samples.display()
                    );
                    whole = Some(described);
                    all_dropped.extend(dropped);
                    recordings.push((shard, samples));
                }
                Contents::Results { request, share, machine } => {
                    results.push(((request, path, machine), share))
                }
            }
        }
        if let Some(whole) = whole {
            let output = self.output.context("these are the parts of a recording: give -o FILE")?;
            ensure!(
                self.results.out.is_none() && self.results.csv.is_none(),
                "a recording has no tables: drop --out and --csv"
            );
            let recording = Recording { output, output_bits: self.output_bits, force: self.results.force };
            let (destination, bar) = (recording.destination(self.results.json)?, Bar::new("merging"));
            let mut assembly = Assembly::new(&whole, &destination, self.valid)?;
            assembly.copy_files(&recordings, &|done, total| bar.set(done, total))?;
            drop(bar);
            return report(&assembly.finish(all_dropped)?, &destination.path, None, self.results.json);
        }
        ensure!(
            self.output.is_none(),
            "these parts hold results and no samples: give --out DIR in place of -o"
        );
        let (mut described, shares): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let (request, path, machine) = described.swap_remove(0);
        let (task, options) = (Task::of(request, &path)?, self.hardware.options());
        // The sweeps refine their worst cases here.
        check_available(if task.goal == Goal::Verify { &[] } else { &task.engines }, &options)?;
        task.prepare(&mut self.results)?;
        task.finish((shares.into_iter().collect(), machine), &options, &self.results)
    }
}
