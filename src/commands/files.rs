//! The flags that name recordings, and what is said about them.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    formats::{Contents, Reader, Source, is_standard_stream},
    pipeline::{Destination, Written},
    signal::SampleFormat,
};

use super::{flags::sample_bits, terminal::note};

const HEAPS: &str = "Recordings from the SKA's voltage recorder";

#[derive(Args)]
pub struct Input {
    /// A .npy or DADA file, the DADA files of one observation in any order, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub files: Vec<PathBuf>,
    /// The file, or files, of each packet's scale
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = HEAPS)]
    weights: Vec<PathBuf>,
    /// Read the integers with no scales
    #[arg(long, conflicts_with = "weights", help_heading = HEAPS)]
    no_weights: bool,
    /// Packets are ordered polarisation, channel, time, as in 2023, and not channel, polarisation, time
    #[arg(long, help_heading = HEAPS)]
    polarisation_first: bool,
}

impl Input {
    pub fn open(&self, contents: Contents) -> Result<Reader> {
        let source =
            Source::new(self.files.clone(), self.weights.clone(), self.no_weights, self.polarisation_first);
        let reader = Reader::open_source(&source, contents)?;
        if reader.missing_bytes() > 0 {
            note(format_args!(
                "{} is {} bytes shorter than its FILE_SIZE, and what is there is used",
                reader.path().display(),
                reader.missing_bytes()
            ));
        }
        Ok(reader)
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
    /// `prints` says whether the command has its own use for standard output.
    pub fn destination(&self, prints: bool) -> Result<Destination> {
        if is_standard_stream(&self.output) {
            ensure!(
                !prints,
                "the samples and the JSON cannot both go to standard output: name a file, or drop --json"
            );
            ensure!(
                !std::io::stdout().is_terminal(),
                "standard output is a terminal: send it to a pipe or a file"
            );
        }
        Ok(Destination { path: self.output.clone(), force: self.force, format: self.output_bits })
    }
}

pub fn note_written(path: &Path, written: Written) {
    let Written { times, channels, polarisations, bits, scale, clipped } = written;
    note(format_args!(
        "wrote {}: {times} × {channels} × {polarisations} (time, channel, polarisation), {bits} bits",
        path.display()
    ));
    if scale != 1.0 {
        note(format_args!("the values were multiplied by {scale:.6e}, and {clipped} parts clipped"));
    }
}

pub fn note_spare(bytes: u64) {
    if bytes > 0 {
        note(format_args!(
            "the last {bytes} bytes of the input make no whole time sample or heap, and were left out"
        ));
    }
}
