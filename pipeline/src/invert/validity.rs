//! How much of each block's input was really there. A lost packet spreads over its whole output channel and block.

use std::{collections::VecDeque, fmt::Write, path::PathBuf};

use ipfb_formats::{Dropped, FormatError, OutputFile, PIECE_BYTES};
use ipfb_plan::Geometry;
use ipfb_signal::Exact;

use super::Manifest;

/// Counts lost packets, and if asked writes a row of CSV for each block, with each output channel's valid fraction.
///
/// A row ends in the seconds from the output's first sample to the block's, if the output has a sample time.
pub struct Validity<'a> {
    /// The table, and the name that the user gave it.
    file: Option<(OutputFile, PathBuf)>,
    geometry: Geometry,
    /// The microseconds from one output sample to the next, if they are known.
    sample_time: Option<&'a Exact>,
    /// The output channel that each of the recording's channels goes into, unless it is dropped or zapped.
    outputs: &'a [Option<usize>],
    /// The values in a block of each output channel that are not zapped.
    live: Vec<u64>,
    /// The lost packets that blocks still to come may reach.
    pending: VecDeque<Dropped>,
    next_block: u64,
    pub dropped_packets: u64,
}

impl<'a> Validity<'a> {
    /// Starts the table of the output that `manifest` describes, if there is a `path` for it.
    pub fn new(path: Option<PathBuf>, force: bool, manifest: &'a Manifest) -> Result<Self, FormatError> {
        let Manifest { geometry, ref outputs, .. } = *manifest;
        let sample_time = manifest.metadata.observation.sample_time.as_ref();
        let mut file =
            path.map(|path| OutputFile::create(&path, force).map(|file| (file, path))).transpose()?;
        if let Some((file, _)) = &mut file {
            let headings: String = (0..geometry.groups).map(|output| format!(",channel_{output}")).collect();
            let time = if sample_time.is_some() { ",time_s" } else { "" };
            file.write(format!("block,first_sample{headings}{time}\n").as_bytes())?;
        }
        let mut live = vec![0; geometry.groups];
        outputs.iter().flatten().for_each(|&output| live[output] += geometry.fft_length as u64);
        let pending = VecDeque::new();
        Ok(Self { file, geometry, sample_time, outputs, live, pending, next_block: 0, dropped_packets: 0 })
    }

    /// Writes the rows up to this many `blocks`, all of whose spectra have been read and had their losses reported.
    pub fn add(&mut self, blocks: u64, dropped: Vec<Dropped>) -> Result<(), FormatError> {
        self.dropped_packets += dropped.len() as u64;
        let Some((file, _)) = &mut self.file else { return Ok(()) };
        self.pending.extend(dropped);
        let all = (self.geometry.fft_length * self.geometry.channels) as f64;
        let mut rows = String::new();
        for block in std::mem::replace(&mut self.next_block, blocks)..blocks {
            let start = block * self.geometry.hop() as u64;
            let end = start + self.geometry.fft_length as u64;
            while self.pending.pop_front_if(|packet| packet.times.end <= start).is_some() {}
            let mut valid = self.live.clone();
            for packet in self.pending.iter().take_while(|packet| packet.times.start < end) {
                let times = packet.times.end.min(end) - packet.times.start.max(start);
                let outputs = packet.lost_channels().filter_map(|channel| self.outputs[channel]);
                outputs.for_each(|output| valid[output] -= times);
            }
            let first_sample = block * self.geometry.block_samples() as u64;
            let _ = write!(rows, "{block},{first_sample}");
            let _ = valid.into_iter().try_for_each(|count| write!(rows, ",{}", (count as f64 / all) as f32));
            if let Some(sample_time) = self.sample_time {
                let _ = write!(rows, ",{}", (sample_time * first_sample / 1_000_000).to_f64());
            }
            rows.push('\n');
            if rows.len() > PIECE_BYTES {
                file.write(std::mem::take(&mut rows).as_bytes())?;
            }
        }
        file.write(rows.as_bytes())
    }

    /// Gives any table its name.
    pub fn finish(self) -> Result<Option<PathBuf>, FormatError> {
        self.file.map(|(file, path)| file.commit().map(|()| path)).transpose()
    }
}
