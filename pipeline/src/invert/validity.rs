//! How much of each block's input was really there. A lost packet spreads over its whole output channel and block.

use std::{collections::VecDeque, fmt::Write, ops::Range, path::PathBuf};

use ipfb_formats::{Dropped, FormatError, OutputFile};
use ipfb_plan::Geometry;

use crate::Destination;

/// Writes a row of CSV for each block, with the valid fraction of each output channel.
pub(crate) struct Validity {
    file: OutputFile,
    path: PathBuf,
    geometry: Geometry,
    /// The output channel that each of the file's channels goes into, unless it is dropped or zapped.
    outputs: Vec<Option<usize>>,
    /// The channels of each output channel that are not zapped.
    live: Vec<u64>,
    /// Those that blocks still to come may reach.
    dropped: VecDeque<Dropped>,
}

impl Validity {
    /// Starts the file at `path`, or if there is none and it `is_wanted`, beside the output.
    pub fn start(
        (path, is_wanted): (Option<PathBuf>, bool),
        destination: &Destination,
        geometry: Geometry,
        outputs: Vec<Option<usize>>,
    ) -> Result<Option<Self>, FormatError> {
        let Some(path) =
            path.or_else(|| is_wanted.then(|| destination.path.with_added_extension("valid.csv")))
        else {
            return Ok(None);
        };
        let mut file = OutputFile::create(&path, destination.force)?;
        let mut live = vec![0; geometry.groups];
        outputs.iter().flatten().for_each(|&output| live[output] += 1);
        let headings: String = (0..geometry.groups).map(|output| format!(",channel_{output}")).collect();
        file.write(format!("block,first_sample{headings}\n").as_bytes())?;
        Ok(Some(Self { file, path, geometry, outputs, live, dropped: VecDeque::new() }))
    }

    /// Writes the rows of `blocks`, all of whose spectra have been read and had their losses reported.
    pub fn add(&mut self, blocks: Range<u64>, dropped: Vec<Dropped>) -> Result<(), FormatError> {
        let [length, hop, samples] =
            [self.geometry.fft_length, self.geometry.hop(), self.geometry.block_samples()]
                .map(|size| size as u64);
        let mut rows = String::new();
        self.dropped.extend(dropped);
        for block in blocks {
            let (start, end) = (block * hop, block * hop + length);
            while self.dropped.pop_front_if(|packet| packet.times.end <= start).is_some() {}
            let mut valid: Vec<u64> = self.live.iter().map(|channels| channels * length).collect();
            for packet in self.dropped.iter().take_while(|packet| packet.times.start < end) {
                let times = packet.times.end.min(end) - packet.times.start.max(start);
                self.outputs[packet.channels.clone()]
                    .iter()
                    .flatten()
                    .for_each(|&output| valid[output] -= times);
            }
            let _ = write!(rows, "{block},{}", block * samples);
            for count in valid {
                let _ = write!(
                    rows,
                    ",{}",
                    (count as f64 / (length * self.geometry.channels as u64) as f64) as f32
                );
            }
            rows.push('\n');
            if rows.len() > crate::PIECE_BYTES {
                self.file.write(std::mem::take(&mut rows).as_bytes())?;
            }
        }
        self.file.write(rows.as_bytes())
    }

    pub fn finish(self) -> Result<PathBuf, FormatError> {
        self.file.commit().map(|()| self.path)
    }
}
