//! The flags that name recordings, and what is said about them.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    formats::{Contents, Files, Reader, is_standard_stream},
    pipeline::{Destination, Inverted, Written},
    signal::SampleFormat,
};
use serde_json::{Value, json};

use super::flags::sample_bits;
use super::terminal::{note, say_json};

const HEAPS: &str = "Recordings from the SKA's voltage recorder";

#[derive(Args)]
pub struct Input {
    /// A .npy or DADA file, the DADA files of one observation in any order, or - for standard input
    #[arg(value_name = "IN", required = true)]
    paths: Vec<PathBuf>,
    /// The DADA header of IN's samples, in place of any that it has [default: its own, or IN's name with .hdr]
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// The file, or files, of each packet's scale and weights
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = HEAPS)]
    weights: Vec<PathBuf>,
    /// Read the integers with no scales
    #[arg(long, conflicts_with = "weights", help_heading = HEAPS)]
    no_weights: bool,
    /// Polarisation comes before channel: in DADA from the Python package baseband, or in the SKA's packets of 2023
    #[arg(long)]
    polarisation_first: bool,
}

impl Input {
    pub fn files(&self) -> Files {
        let Self { no_weights, polarisation_first, .. } = *self;
        Files {
            paths: self.paths.clone(),
            header: self.header.clone(),
            weights: self.weights.clone(),
            no_weights,
            polarisation_first,
        }
    }

    pub fn open(&self, contents: Contents) -> Result<Reader> {
        Ok(Reader::open_files(&self.files(), contents)?)
    }
}

#[derive(Args)]
pub struct Recording {
    /// The file to write: .dada or .npy, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Bits in each part of an output sample; 8 and 16 are scaled integers [default: 32]
    #[arg(long, value_name = "BITS", value_parser = sample_bits())]
    pub output_bits: Option<SampleFormat>,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
}

impl Recording {
    pub fn destination(&self) -> Result<Destination> {
        let is_terminal = is_standard_stream(&self.output) && std::io::stdout().is_terminal();
        ensure!(!is_terminal, "standard output is a terminal: send it to a pipe or a file");
        Ok(Destination { path: self.output.clone(), force: self.force, format: self.output_bits })
    }
}

pub fn note_written(path: &Path, written: Written) {
    let Written { times, channels, polarisations, bits, scale, clipped } = written;
    let name = path.display();
    let size = format!("{times} × {channels} × {polarisations} (time, channel, polarisation)");
    note(format_args!("wrote {name}: {size}, {bits} bits"));
    if scale != 1.0 {
        note(format_args!("the values were multiplied by {scale:.6e}, and {clipped} parts clipped"));
    }
}

pub fn note_spare(bytes: u64) {
    if bytes > 0 {
        let spare = format!("the last {bytes} bytes of the input");
        note(format_args!("{spare} make no whole time sample or heap, and were left out"));
    }
}

pub fn note_dropped(packets: Option<u64>) {
    if let Some(count) = packets {
        note(format_args!("{count} packets were dropped or have flagged channels, which count as zeros"));
    }
}

/// Says what an inversion did.
pub fn report(done: &Inverted, path: &Path, plan: Option<Value>, as_json: bool) -> Result<bool> {
    note_written(path, done.output);
    note_spare(done.spare_bytes);
    let Inverted { unused_spectra: [first, last], unused_samples: [before, after], .. } = done;
    let lost = format!("{before} and {after} output samples");
    note(format_args!("the first {first} and the last {last} spectra could not be inverted: {lost}"));
    note_dropped(done.dropped_packets);
    if let Some(path) = &done.validity {
        note(format_args!("the valid fraction of each block is in {}", path.display()));
    }
    let mut facts = json!(done);
    plan.into_iter().for_each(|plan| facts["plan"] = plan);
    say_json(&facts, as_json)
}
