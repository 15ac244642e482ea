//! Inverts one part of a recording, by time or by frequency.

use std::{ops::Range, path::Path};

use ipfb_engine::Pages;
use ipfb_filters::Filter;
use ipfb_formats::{Destination, Dropped, PIECE_BYTES, Sink, Source, Writer, Written};
use ipfb_formats::{folder_beside, require_of};
use ipfb_plan::{Analysis, refuse};
use ipfb_signal::{Shard, choice, hexadecimal};
use sha2::{Digest, Sha256};

use super::{InvertJob, Manifest, Place, RunContext};
use crate::{Output, Result};

choice! {
    /// What a recording is cut along.
    Axis {
        /// Each part has some of the blocks
        Time = "time",
        /// Each part has some of the output channels
        Frequency = "frequency",
    }
}

impl Axis {
    /// The blocks and the output channels that one part has, of this many of each.
    pub(super) fn cut(self, shard: Shard, blocks: u64, outputs: usize) -> (Range<u64>, Range<usize>) {
        let range = shard.range(outputs as u64);
        match self {
            Self::Time => (shard.range(blocks), 0..outputs),
            Self::Frequency => (0..blocks, range.start as usize..range.end as usize),
        }
    }
}

/// One part of an inversion, checked and ready to run.
pub struct PartJob {
    /// Which of the parts this is.
    pub shard: Shard,
    /// Where the user wants the samples.
    pub destination: Destination,
    /// The inversion of its own blocks and output channels.
    pub job: InvertJob,
    /// What it is part of.
    pub manifest: Manifest,
}

impl InvertJob {
    /// One part of the whole that would go to `destination`.
    pub fn into_part(
        mut self,
        shard: Shard,
        axis: Axis,
        context: RunContext<'_>,
        destination: &Destination,
    ) -> Result<PartJob> {
        let is_file = self.reader.storage().is_seekable;
        require_of!(self.reader.path(), is_file, "a pipe cannot be split into parts: name a file");
        self.check_input()?;
        let (count, things, other_remedy) = match axis {
            Axis::Time => (self.blocks.end, "blocks", ""),
            Axis::Frequency => (self.outputs.end as u64, "output channels", ", or --shard-by time"),
        };
        let parts = shard.count() as u64;
        if count < parts {
            let remedy = format!("use fewer parts{other_remedy}");
            refuse!("shard", "{count} {things} cannot be split into {parts} parts: {remedy}");
        }
        (self.blocks, self.outputs) = axis.cut(shard, self.blocks.end, self.outputs.end);
        let whole = self.manifest(context, destination)?;
        let manifest = Manifest { identity: self.identity(context)?, axis, ..whole };
        Ok(PartJob { shard, destination: destination.clone(), job: self, manifest })
    }

    /// A digest of the settings, the engine and the recording's first samples.
    fn identity(&mut self, context: RunContext<'_>) -> Result<String> {
        let inversion = &self.plan.inversion;
        // Designed taps can differ in their last digits from one processor to another.
        let summary = |filter: &Filter| {
            let power: f64 = filter.taps().iter().map(|tap| tap * tap).sum();
            format!("{} {:.5e} {power:.5e}", filter.taps().len(), filter.sum())
        };
        let station = inversion.station.as_ref().and_then(|station| station.deripple.as_ref());
        let filters = [inversion.deripple(), inversion.dual().map(|dual| &dual.filter), station]
            .map(|filter| filter.map(summary));
        let Analysis { channels, order, first_channel, first_spectrum, .. } = inversion.analysis;
        let alignment = inversion.analysis.alignment();
        let input = self.reader.shape();
        let engine = context.engine.name();
        let selected = &self.resolved.selected;
        let source = (engine, filters, selected, input, channels, order, first_channel, first_spectrum);
        let response =
            (inversion.taper_edge(), &inversion.spectral_taper, inversion.dc, &inversion.dedispersion);
        let described = format!("{source:?} {response:?} {:.5e}", alignment.gain);
        let mut first = Pages::<u8>::new(PIECE_BYTES.next_multiple_of(input.row_bytes()))?;
        self.reader.read_any(&mut first)?;
        let digest = Sha256::new().chain_update(described).chain_update(&*first).finalize();
        Ok(format!("{} {} {}", hexadecimal(&digest), alignment.delay, alignment.mixer_origin))
    }
}

impl PartJob {
    /// Makes the samples, and gives the lost packets that no other part reports.
    fn fill(&mut self, context: RunContext<'_>, folder: &Path, sink: &mut dyn Sink) -> Result<Vec<Dropped>> {
        let Range { start, end } = self.job.blocks;
        let hop = self.manifest.geometry.hop() as u64;
        let own = start * hop..if end == self.manifest.blocks() { u64::MAX } else { end * hop };
        let reports = self.job.outputs.start == 0;
        let mut found = Vec::new();
        let losses = &mut |_, dropped: Vec<Dropped>| {
            found.extend(dropped.into_iter().filter(|packet| reports && own.contains(&packet.times.start)));
            Ok(())
        };
        let has_metadata = self.destination.kind(self.job.reader.format()).has_metadata;
        self.job.produce(context, has_metadata, folder, losses, Output::Sink(sink))?;
        Ok(found)
    }

    /// Writes the part as a recording of its own, in the engine's precision.
    pub fn run(mut self, context: RunContext<'_>) -> Result<(Written, Vec<Dropped>)> {
        let format = self.manifest.metadata.shape.format;
        let destination = Destination { format: Some(format), ..self.destination.clone() };
        let kind = destination.kind(self.job.reader.format());
        let metadata = self.job.output(&self.job.groups(kind.has_metadata)?, format);
        let mut writer = Writer::create(&destination, kind, metadata)?;
        let dropped = self.fill(context, folder_beside(&destination.path), &mut writer)?;
        Ok((writer.finish()?, dropped))
    }

    /// Writes the bare samples into a file that all the parts share.
    pub fn run_at(mut self, context: RunContext<'_>, place: &Place) -> Result<Vec<Dropped>> {
        let mut slab = self.manifest.slab(self.shard, place, true)?;
        self.fill(context, folder_beside(&place.path), &mut slab)
    }
}
