use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ipfb::{pipeline::Assembly, signal::SampleFormat, task::Task};

use super::files::{Recording, report};
use super::flags::{Hardware, sample_bits};
use super::split::parts::{self, Contents, Part};
use super::{results::Results, split::study, terminal::Bar};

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
    pub fn run(self) -> Result<bool> {
        let mut samples = Vec::new();
        let mut all_dropped = Vec::new();
        let mut shares = Vec::new();
        let mut first = None;
        for (path, Part { shard, mut contents }) in parts::read_all(&self.parts)? {
            match &mut contents {
                Contents::Recording { dropped, checksum, .. } => {
                    let (_, recording) = samples.push_mut((shard, path.with_extension("")));
                    let name = recording.display();
                    ensure!(
                        parts::checksum(recording)? == *checksum,
                        "{name} has changed since it was written: copy it again, or run --shard {shard} again"
                    );
                    all_dropped.append(dropped);
                }
                Contents::Results { share, .. } => shares.push(std::mem::take(share)),
            }
            first.get_or_insert((path, contents));
        }
        let Self { output, output_bits, valid, results, hardware, .. } = self;
        match first.expect("a job has a part") {
            (_, Contents::Recording { manifest, .. }) => {
                let output = output.context("these are the parts of a recording: give -o FILE")?;
                ensure!(!results.has_files(), "a recording has no tables: drop --out and --csv");
                hardware.refuse(Hardware::FLAGS, "on the parts of a recording")?;
                let destination = Recording { output, output_bits, force: results.force }.destination()?;
                let mut assembly = Assembly::new(&manifest, &destination, valid)?;
                assembly.copy_files(&samples, &Bar::new("merging").progress())?;
                report(&assembly.finish(all_dropped)?, &destination.path, None, results.json)
            }
            (path, Contents::Results { request, machine, .. }) => {
                let remedy = "give --out DIR in place of --output";
                ensure!(output.is_none(), "these parts hold results and no samples: {remedy}");
                study::merge(&Task::of(*request, &path)?, &shares, machine, &hardware, results)
            }
        }
    }
}
