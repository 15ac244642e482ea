//! Takes a recording through an engine, in turns if it is too wide for the memory.

use std::{ops::Range, path::Path};

use ipfb_engine::{EngineError, Footprint, Heaps, Options};
use ipfb_formats::Source;
use ipfb_signal::{Shape, human_bytes};

use super::excerpt::{Excerpt, Losses};
use super::slabs::{SideBySide, Slab};
use super::{InvertJob, RunContext};
use crate::{Driver, Input, Output, Result, Stream, copy, flow::BUFFERS, pump};

/// What an inversion keeps to, if it can, when the user sets no limit.
const DEFAULT_MEMORY_LIMIT: usize = 3 << 30;

impl InvertJob {
    /// The recording's channels that make these groups, in order.
    fn runs(&self, groups: &[usize]) -> Vec<Range<usize>> {
        let size = self.plan.geometry.channels;
        let channels = |run: &[usize]| run[0] * size..(run[0] + run.len()) * size;
        groups
            .chunk_by(|a, b| a + 1 == *b)
            .flat_map(|run| self.resolved.selected.runs_of(channels(run)))
            .collect()
    }

    /// The heaps that go to the engine as they are, if it takes them and they are not mostly of other channels.
    fn heaps(&self, context: RunContext<'_>, groups: &[usize]) -> Option<(Heaps, Vec<Option<usize>>)> {
        let packing = self.reader.storage().packing.filter(|_| context.engine.unpacks_heaps())?;
        let places = self.resolved.selected.places(packing.heap.channels);
        let channels =
            self.runs(groups).into_iter().flatten().map(|channel| places[channel].map(|_| channel));
        let channels = Vec::from_iter(channels);
        let unpacked = Shape { channels: channels.len(), ..self.reader.shape() };
        let skipped = self.blocks.start * self.plan.geometry.hop() as u64 % packing.heap.times;
        (packing.heap.row_bytes() <= 2 * unpacked.row_bytes())
            .then_some((Heaps { packing, skipped }, channels))
    }

    /// A part that is made in one turn rounds as the whole would.
    fn options(&self, context: RunContext<'_>, groups: &[usize]) -> Options {
        Options {
            input: self.reader.shape().format,
            stream_blocks: Some(self.blocks.end - self.blocks.start),
            whole_groups: (groups.len() == self.outputs.len()).then_some(self.plan.geometry.groups),
            heaps: self.heaps(context, groups),
            ..context.options.clone()
        }
    }

    /// The output channels that are made in each turn, and what an engine needs for that many.
    pub fn footprint(&self, context: RunContext<'_>) -> Result<(usize, Footprint)> {
        let limit = context.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT);
        let needs = |groups: usize| {
            let plan = self.plan.of_groups(0..groups);
            let options = self.options(context, &Vec::from_iter(0..groups));
            let footprint = Driver::footprint(context.engine, &plan, &options)?;
            let layout = footprint.layout;
            let batches = (self.blocks.end - self.blocks.start).div_ceil(layout.batch_blocks as u64);
            // An engine with one batch in flight works straight on the loop's buffers.
            let buffers = batches.clamp(1, BUFFERS as u64) as usize - usize::from(layout.in_flight == 1);
            let added = buffers * layout.batch_bytes() / layout.in_flight;
            Ok::<_, EngineError>(Footprint { host_bytes: footprint.host_bytes + added, ..footprint })
        };
        let all = self.outputs.len();
        let least = if self.reader.storage().is_seekable { 1 } else { all };
        let fits = |groups: &usize| needs(*groups).is_ok_and(|footprint| footprint.host_bytes <= limit);
        let most = if fits(&all) { all } else { Vec::from_iter(1..all).partition_point(fits).max(least) };
        // The turns are made as even as they can be.
        let groups = all.div_ceil(all.div_ceil(most));
        let footprint = needs(groups)?;
        if context.memory_limit.is_some() && footprint.host_bytes > limit {
            let remedy = match least {
                1 => "use more --output-channels or a shorter FFT length",
                _ => "name a file, which can be read in turns",
            };
            let [needed, limit] = [footprint.host_bytes, limit].map(human_bytes);
            let cause = format!("one turn needs {needed}, and the limit is {limit}");
            Err(EngineError::Unsupported(format!("{cause}: raise --memory-limit, or {remedy}")))?;
        }
        Ok((groups, footprint))
    }

    /// Makes the job's samples, in ascending order of frequency if the output `has_metadata`. Turns wait in `folder`.
    pub(super) fn produce(
        &mut self,
        context: RunContext<'_>,
        has_metadata: bool,
        folder: &Path,
        losses: Losses<'_>,
        output: Output<'_>,
    ) -> Result<()> {
        let groups = &self.groups(has_metadata)?;
        let (turn_groups, footprint) = self.footprint(context)?;
        let shape = self.output(groups, footprint.layout.output).shape;
        let groups = &groups[self.outputs.clone()];
        if turn_groups == groups.len() {
            return self.turn(context, groups, losses, output);
        }
        let turns = groups.len().div_ceil(turn_groups) as u64;
        let mut slabs = Vec::new();
        for (turn, groups) in (0..).zip(groups.chunks(turn_groups)) {
            let slab = slabs.push_mut(Slab::temporary(folder, Shape { channels: groups.len(), ..shape })?);
            let progress = &|done, total| (context.progress)(turn * total + done, turns * total);
            let in_first_turn =
                &mut |blocks, dropped| if turn == 0 { losses(blocks, dropped) } else { Ok(()) };
            self.turn(RunContext { progress, ..context }, groups, in_first_turn, Output::Sink(slab))?;
        }
        copy(&mut SideBySide::new(slabs), output, &|_, _| {}).map(drop)
    }

    /// Goes through the job's blocks once, for some of the groups.
    fn turn(
        &mut self,
        context: RunContext<'_>,
        groups: &[usize],
        losses: Losses<'_>,
        output: Output<'_>,
    ) -> Result<()> {
        let plan = self.plan.of_groups(groups.iter().copied());
        let mut stream = Stream::new(context.engine, &plan, &self.options(context, groups))?;
        let runs = self.runs(groups);
        let mut excerpt = Excerpt::new(&mut self.reader, stream.layout(), self.blocks.clone(), runs, losses)?;
        pump(Input::Source(&mut excerpt), &mut stream, output, context.progress).map(drop)
    }
}
