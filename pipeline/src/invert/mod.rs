//! The inversion of a recording: whole, or in parts that are joined afterwards.

mod assembly;
mod excerpt;
mod slabs;
mod split;
mod turns;
mod validity;

use std::{ops::Range, path::PathBuf};

use ipfb_engine::{EngineFactory, Options};
use ipfb_formats::{At, Destination, Reader, Source, Written, check_no_overflow, folder_beside};
use ipfb_plan::{ChannelSelection, Metadata, Plan, Resolved};
use ipfb_settings::{Resolver, Settings, Usage};
use ipfb_signal::{SampleFormat, Shape};
use serde::Serialize;

use self::assembly::Ends;
pub use self::assembly::{Assembly, Manifest, Place};
pub use self::split::{Axis, PartJob};
use crate::{Output, Progress, Result, Seams};

/// An engine, how it runs, and who is told of its progress.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    /// The engine that inverts.
    pub engine: &'a dyn EngineFactory,
    /// How it runs.
    pub options: &'a Options,
    /// The output channels are made in turns if all of them together need more bytes than this.
    pub memory_limit: Option<usize>,
    /// Told how many spectra are done.
    pub progress: Progress<'a>,
}

/// The inversion of a recording, checked and ready to run.
pub struct InvertJob {
    reader: Reader,
    resolved: Resolved,
    /// The blocks and the output channels that it makes. A pipe's blocks have no end.
    blocks: Range<u64>,
    outputs: Range<usize>,
    /// What will be done.
    pub plan: Plan,
    /// What neither the user nor the file said.
    pub assumptions: Vec<String>,
    /// The settings that it has used.
    pub usage: Usage,
}

/// What an inversion did.
#[derive(Clone, Debug, Serialize)]
pub struct Inverted {
    /// What was written.
    pub output: Written,
    /// The spectra at the start and at the end that gave no output.
    pub unused_spectra: [u64; 2],
    /// The output samples that those would have made.
    pub unused_samples: [u64; 2],
    /// The packets that were lost, if the recording can say.
    pub dropped_packets: Option<u64>,
    /// Bytes at the end of the input that made no whole spectrum or heap.
    pub spare_bytes: u64,
    /// Where the valid fraction of each block was written.
    pub validity: Option<PathBuf>,
}

impl InvertJob {
    /// Combines the user's settings with the recording's own, and with what its [`Seams`] show.
    pub fn new(mut reader: Reader, settings: &Settings, selection: &ChannelSelection) -> Result<Self> {
        let mut resolver = Resolver::new(settings);
        let spectra = reader.metadata()?.clone();
        let mut resolved = resolver.inversion(spectra.clone(), selection)?;
        if settings.seams != Some(false)
            && let Some(seams) = Seams::of_recording(&resolved, &mut reader)?
        {
            resolved = seams.settle(resolved, settings, &spectra, selection)?;
        }
        let geometry = resolved.inversion.geometry;
        reader.blank(resolved.selected.places(reader.shape().channels).iter().map(Option::is_none));
        let blocks = 0..reader.shape().map_times(|spectra| geometry.blocks_in(spectra));
        let outputs = 0..geometry.groups;
        let plan = Plan::new(resolved.inversion.clone());
        let assumptions = resolved.assumptions.clone();
        Ok(Self { reader, resolved, blocks, outputs, plan, assumptions, usage: resolver.usage })
    }

    /// Checks that the recording can be read, and fills a block.
    pub fn check_input(&self) -> Result<()> {
        self.reader.check_readable()?;
        Ok(self.plan.inversion.check_input_length(self.reader.shape().times)?)
    }

    /// The size of the output, in the engine's precision.
    pub fn shape(&self, context: RunContext<'_>) -> Result<Shape> {
        let format = self.footprint(context)?.1.layout.output;
        Ok(self.output(&self.groups(false)?, format).shape)
    }

    /// The group that each output channel is made from. In an array they keep the input's order.
    fn groups(&self, has_metadata: bool) -> Result<Vec<usize>> {
        let Plan { inversion, geometry, .. } = &self.plan;
        Ok(if has_metadata { inversion.ascending_groups()? } else { (0..geometry.groups).collect() })
    }

    fn output(&self, groups: &[usize], format: SampleFormat) -> Metadata {
        self.resolved.output(self.blocks.clone(), self.outputs.clone(), groups, format)
    }

    /// All that is needed to write the whole output to `destination`.
    fn manifest(&self, context: RunContext<'_>, destination: &Destination) -> Result<Manifest> {
        let kind = destination.kind(self.reader.format());
        let samples = self.shape(context)?.format;
        let geometry = self.plan.geometry;
        let groups = self.groups(kind.has_metadata)?;
        let mut output_of = vec![0; groups.len()];
        groups.iter().enumerate().for_each(|(output, &group)| output_of[group] = output);
        let places = self.resolved.selected.places(self.reader.shape().channels);
        let ends = Ends::of(&self.reader);
        let blocks = self.reader.shape().map_times(|spectra| geometry.blocks_in(spectra));
        Ok(Manifest {
            identity: String::new(),
            axis: Axis::Time,
            ending: kind.ending.into(),
            metadata: self.resolved.output(0..blocks, 0..geometry.groups, &groups, samples),
            stored: destination.format,
            geometry,
            outputs: places.into_iter().map(|place| Some(output_of[place? / geometry.channels])).collect(),
            is_damaged: ends.knows_losses || !self.resolved.selected.zapped.is_empty(),
            ends,
        })
    }

    /// Inverts every whole block. Valid fractions go to `validity`, or beside the output if any could be below 1.
    pub fn run(
        mut self,
        context: RunContext<'_>,
        destination: &Destination,
        validity: Option<PathBuf>,
    ) -> Result<Inverted> {
        self.check_input()?;
        let has_metadata = destination.kind(self.reader.format()).has_metadata;
        let manifest = self.manifest(context, destination)?;
        let mut assembly = Assembly::new(&manifest, destination, validity)?;
        let losses = &mut |blocks, dropped| assembly.validity.add(blocks, dropped);
        let output = Output::Sink(&mut assembly.writer);
        self.produce(context, has_metadata, folder_beside(&destination.path), losses, output)?;
        self.reader.finish()?;
        // Only now is a pipe's length known.
        self.check_input()?;
        assembly.conclude(Ends::of(&self.reader))
    }

    /// Inverts a file into a buffer of its [`Self::shape`], with channels as in an array. Gives the packets that were lost.
    pub fn run_into(mut self, context: RunContext<'_>, buffer: &mut [u8]) -> Result<u64> {
        self.check_input()?;
        let mut dropped_packets = 0;
        let count = &mut |_, dropped: Vec<_>| {
            dropped_packets += dropped.len() as u64;
            Ok(())
        };
        self.produce(context, false, &std::env::temp_dir(), count, Output::Memory(buffer))?;
        if self.reader.shape().format.is_float() {
            check_no_overflow(self.shape(context)?.format, buffer).at(self.reader.path())?;
        }
        Ok(dropped_packets)
    }
}
