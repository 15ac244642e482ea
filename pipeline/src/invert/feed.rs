//! Takes a recording through an engine, in turns if it is wide.

use std::{ops::Range, path::Path};

use ipfb_engine::{Batch, EngineError, EngineFactory, Footprint, Options, Pages};
use ipfb_formats::{Dropped, FormatError};
use ipfb_signal::human_bytes;

use super::{
    InvertJob,
    turns::{Stretch, side_by_side},
};
use crate::{Driver, Error, PIECE_BYTES, Progress, output::check_no_overflow};

/// What an inversion keeps to, if it can, when the user sets no limit.
const DEFAULT_MEMORY_LIMIT: usize = 3 << 30;

/// An engine, how it runs, and who is told of its progress.
#[derive(Clone, Copy)]
pub struct Means<'a> {
    /// The engine.
    pub engine: &'a dyn EngineFactory,
    /// How it runs.
    pub options: &'a Options,
    /// The output channels are made in turns if all of them together need more bytes than this.
    pub memory_limit: Option<usize>,
    /// Told how many blocks are done.
    pub progress: Progress<'a>,
}

/// Told each run of blocks that has been read, counted from the first that is made, and the packets found lost.
pub type Losses<'a> = &'a mut (dyn FnMut(Range<u64>, Vec<Dropped>) -> Result<(), FormatError> + Send);

impl InvertJob {
    /// A part that is made in one turn rounds as the whole would.
    fn options(&self, means: Means<'_>, groups: usize) -> Options {
        Options {
            input: self.reader.shape().format,
            stream_blocks: Some(self.block_count()),
            whole_groups: (groups == self.outputs().len()).then_some(self.plan.geometry.groups),
            ..means.options.clone()
        }
    }

    /// The output channels that are made in each turn, and what an engine needs for that many.
    pub fn footprint(&self, means: Means<'_>) -> Result<(usize, Footprint), Error> {
        let (limit, all) = (means.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT), self.outputs().len());
        let needs = |groups: usize| {
            let footprint = Driver::footprint(
                means.engine,
                &self.plan.of_groups(0..groups),
                &self.options(means, groups),
            )?;
            let host_bytes =
                footprint.host_bytes + Driver::overlap_bytes(footprint.layout, self.block_count());
            Ok::<_, EngineError>(Footprint { host_bytes, ..footprint })
        };
        let least = if self.reader.can_rewind() { 1 } else { all };
        let fits = |groups: &usize| needs(*groups).is_ok_and(|footprint| footprint.host_bytes <= limit);
        let most =
            if fits(&all) { all } else { (least..all).collect::<Vec<_>>().partition_point(fits).max(least) };
        // The turns are made as even as they can be.
        let groups = all.div_ceil(all.div_ceil(most));
        let footprint = needs(groups)?;
        if means.memory_limit.is_some() && footprint.host_bytes > limit {
            let remedy = if least > 1 {
                "name a file, which can be read in turns"
            } else {
                "use more --output-channels or a shorter FFT length"
            };
            let [needed, limit] = [footprint.host_bytes, limit].map(human_bytes);
            let message = format!(
                "one turn needs {needed}, and the limit is {limit}: raise --memory-limit, or {remedy}"
            );
            return Err(EngineError::Unsupported(message).into());
        }
        Ok((groups, footprint))
    }

    /// Gives `write` the job's samples. `sources` names the group that each of the whole's output channels is made from.
    pub(super) fn produce(
        &mut self,
        means: Means<'_>,
        (sources, folder): (&[usize], &Path),
        losses: Losses<'_>,
        mut write: impl FnMut(&[u8]) -> Result<(), FormatError> + Send,
    ) -> Result<(), Error> {
        let ((turn_groups, footprint), input, path) =
            (self.footprint(means)?, self.reader.shape(), self.reader.path().to_owned());
        let (sources, format) = (&sources[self.outputs()], footprint.layout.output);
        self.reader.blank(self.selection.places(input.channels).iter().map(Option::is_none));
        let deliver = |samples: &[u8]| {
            if input.format.is_float() {
                check_no_overflow(format, samples).map_err(|message| FormatError::new(&path, message))?;
            }
            write(samples)
        };
        if turn_groups == sources.len() {
            return self.stream(means, sources, losses, deliver);
        }
        let (turns, blocks, mut stretches) =
            (sources.len().div_ceil(turn_groups) as u64, self.block_count(), Vec::new());
        for (turn, groups) in (0..).zip(sources.chunks(turn_groups)) {
            let mut stretch =
                Stretch::temporary(folder, groups.len() * input.polarisations * format.bytes())?;
            let means = Means {
                progress: &|done, _| (means.progress)(turn * blocks + done, turns * blocks),
                ..means
            };
            self.reader.rewind()?;
            let in_first_turn =
                &mut |blocks, dropped| if turn == 0 { losses(blocks, dropped) } else { Ok(()) };
            self.stream(means, groups, in_first_turn, |samples| stretch.append(samples))?;
            stretches.push(stretch);
        }
        Ok(side_by_side(&stretches, blocks * self.plan.geometry.block_samples() as u64, deliver)?)
    }

    /// Goes through the job's blocks once, for some of the groups.
    fn stream(
        &mut self,
        means: Means<'_>,
        groups: &[usize],
        losses: Losses<'_>,
        mut write: impl FnMut(&[u8]) -> Result<(), FormatError> + Send,
    ) -> Result<(), Error> {
        let (geometry, blocks) = (self.plan.geometry, self.block_count());
        let runs = groups.chunk_by(|a, b| a + 1 == *b).flat_map(|run| {
            self.selection.part(run[0] * geometry.channels..(run[0] + run.len()) * geometry.channels)
        });
        let runs: Vec<_> = runs.collect();
        let driver = Driver::new(
            means.engine,
            &self.plan.of_groups(groups.iter().copied()),
            &self.options(means, groups.len()),
        )?;
        let mut piece = Pages::<u8>::new(PIECE_BYTES.next_multiple_of(self.reader.shape().row_bytes()))?;
        self.reader.skip_to(self.blocks().start * geometry.hop() as u64)?;
        let read = |batch: &mut Batch| {
            let spectra = batch.known_spectra() + self.read_runs(&runs, batch.input_mut(), &mut piece)?;
            let filled = geometry.blocks_in(spectra as u64);
            losses(batch.first_block()..batch.first_block() + filled, self.reader.take_dropped())?;
            Ok::<_, Error>(filled as usize)
        };
        driver.run_overlapped(blocks, read, |batch| {
            (means.progress)(batch.first_block() + batch.blocks() as u64, blocks);
            Ok(write(batch.output())?)
        })
    }

    /// Fills `rows` with some channels of the next spectra, and says how many there were.
    fn read_runs(
        &mut self,
        runs: &[Range<usize>],
        rows: &mut [u8],
        piece: &mut [u8],
    ) -> Result<usize, FormatError> {
        let (shape, count) = (self.reader.shape(), runs.iter().map(Range::len).sum::<usize>());
        if count == shape.channels && runs.len() == 1 {
            return self.reader.read_finite(rows);
        }
        let (channel_bytes, mut done) = (shape.row_bytes() / shape.channels, 0);
        for rows in rows.chunks_mut(piece.len() / shape.row_bytes() * count * channel_bytes) {
            let piece = &mut piece[..rows.len() / count * shape.channels];
            done += self.reader.read_finite(piece)?;
            for (mut row, whole) in
                rows.chunks_mut(count * channel_bytes).zip(piece.chunks(shape.row_bytes()))
            {
                for run in runs {
                    let kept = &whole[run.start * channel_bytes..run.end * channel_bytes];
                    row.split_off_mut(..kept.len()).expect("the runs fill a row").copy_from_slice(kept);
                }
            }
        }
        Ok(done)
    }
}
