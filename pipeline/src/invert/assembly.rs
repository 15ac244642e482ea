//! Writes an inversion's output, whether one run makes it or many parts do.

use std::path::{Path, PathBuf};

use ipfb_formats::{At, Destination, Dropped, Format, OutputFile};
use ipfb_formats::{Reader, Source, Storage, Writer, folder_beside};
use ipfb_plan::{Geometry, Metadata};
use ipfb_signal::{SampleFormat, Shape, Shard};
use serde::{Deserialize, Serialize};

use super::slabs::{SideBySide, Slab};
use super::{Axis, Inverted, validity::Validity};
use crate::{Output, Progress, Result, copy};

/// What is known of a recording once all of it has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ends {
    spectra: u64,
    spare_bytes: u64,
    pub knows_losses: bool,
}

impl Ends {
    pub fn of(reader: &Reader) -> Self {
        let Storage { spare_bytes, knows_losses, .. } = *reader.storage();
        Self { spectra: reader.shape().times, spare_bytes, knows_losses }
    }
}

/// What every part of one inversion agrees on, which is all that is needed to join them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) identity: String,
    pub(super) axis: Axis,
    /// The ending that chooses the output's kind of file.
    pub(super) ending: String,
    pub(super) metadata: Metadata,
    /// The format that the user wants the samples stored in.
    pub(super) stored: Option<SampleFormat>,
    pub(super) geometry: Geometry,
    /// The output channel that each of the input's channels goes into.
    pub(super) outputs: Vec<Option<usize>>,
    pub(super) is_damaged: bool,
    pub(super) ends: Ends,
}

impl Manifest {
    pub(super) fn blocks(&self) -> u64 {
        self.geometry.blocks_in(self.ends.spectra)
    }

    /// The size of one part.
    pub(super) fn shape(&self, shard: Shard) -> Shape {
        let (blocks, outputs) = self.axis.cut(shard, self.blocks(), self.geometry.groups);
        let times = (blocks.end - blocks.start) * self.geometry.block_samples() as u64;
        Shape { times, channels: outputs.len(), ..self.metadata.shape }
    }

    fn bytes(&self, shard: Shard) -> u64 {
        self.shape(shard).times * self.shape(shard).row_bytes() as u64
    }

    /// One part's own stretch of a place that they all share.
    pub(super) fn slab(&self, shard: Shard, place: &Place, is_written: bool) -> Result<Slab> {
        let before: u64 = shard.all().take(shard.index()).map(|earlier| self.bytes(earlier)).sum();
        Ok(Slab::open(&place.path, place.offset + before, self.shape(shard), is_written)?)
    }
}

/// Where the parts put their samples, one after the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub(super) path: PathBuf,
    offset: u64,
}

/// An output that is waiting for its samples. It gets its name only when it has them all.
pub struct Assembly<'a> {
    manifest: &'a Manifest,
    folder: PathBuf,
    pub(super) writer: Writer,
    pub(super) validity: Validity<'a>,
    /// Holds parts that cannot go straight into the output.
    scratch: Option<OutputFile>,
}

impl<'a> Assembly<'a> {
    /// Starts the output, in the format that the parts were asked for unless `destination` names one.
    pub fn new(manifest: &'a Manifest, destination: &Destination, validity: Option<PathBuf>) -> Result<Self> {
        let ending = &manifest.ending;
        let own_kind = Format::of_name(&Path::new("part").with_extension(ending));
        let kind = own_kind.filter(|kind| destination.kind(kind).ending == ending);
        let kind = kind.ok_or_else(|| {
            format!("the parts are .{ending} files: merge them into one, and then use `ipfb convert`")
        });
        let stored = Destination { format: destination.format.or(manifest.stored), ..destination.clone() };
        let writer = Writer::create(&stored, kind.at(&destination.path)?, manifest.metadata.clone())?;
        let path = validity
            .or_else(|| (manifest.is_damaged && !writer.is_stream()).then(|| destination.validity_path()));
        let validity = Validity::new(path, destination.force, manifest)?;
        let folder = folder_beside(&destination.path).to_owned();
        Ok(Self { manifest, folder, writer, validity, scratch: None })
    }

    /// Takes each part, in order, from the end of its own file.
    pub fn copy_files(&mut self, parts: &[(Shard, PathBuf)], progress: Progress<'_>) -> Result<()> {
        let manifest = self.manifest;
        let slab = |(shard, path): &(Shard, PathBuf)| {
            let offset = path.metadata().at(path)?.len().saturating_sub(manifest.bytes(*shard));
            Ok(Slab::open(path, offset, manifest.shape(*shard), false)?)
        };
        self.copy(parts.iter().map(slab), progress)
    }

    /// A place that all the parts can write at once. Where it can be, it is within the output itself.
    pub fn place(&mut self) -> Result<Place> {
        let in_output = if self.manifest.axis == Axis::Time { self.writer.hand_over() } else { None };
        let (path, offset) = match in_output {
            Some(in_output) => in_output,
            None => {
                let scratch = self.scratch.insert(OutputFile::scratch(&self.folder)?);
                (scratch.unfinished_path().expect("it is no stream").to_owned(), 0)
            }
        };
        Ok(Place { path: std::path::absolute(&path).at(&path)?, offset })
    }

    /// Takes every part of the job that `shard` belongs to from the [`Self::place`] that they have written.
    pub fn copy_placed(&mut self, shard: Shard, place: &Place, progress: Progress<'_>) -> Result<()> {
        let Some(_scratch) = self.scratch.take() else { return Ok(()) };
        let manifest = self.manifest;
        self.copy(shard.all().map(|shard| manifest.slab(shard, place, false)), progress)
    }

    fn copy(&mut self, mut slabs: impl Iterator<Item = Result<Slab>>, progress: Progress<'_>) -> Result<()> {
        let total = self.manifest.metadata.shape.times;
        let mut before = 0;
        let mut append = |slabs| {
            let mut rows = SideBySide::new(slabs);
            copy(&mut rows, Output::Sink(&mut self.writer), &|done, _| progress(before + done, total))?;
            before += rows.shape().times;
            Ok(())
        };
        match self.manifest.axis {
            Axis::Time => slabs.try_for_each(|slab| append(vec![slab?])),
            Axis::Frequency => append(slabs.collect::<Result<_, _>>()?),
        }
    }

    /// Gives the output its name. `dropped` holds the lost packets of all the parts, in their order.
    pub fn finish(mut self, dropped: Vec<Dropped>) -> Result<Inverted> {
        self.validity.add(self.manifest.blocks(), dropped)?;
        let ends = self.manifest.ends;
        self.conclude(ends)
    }

    pub(super) fn conclude(self, Ends { spectra, spare_bytes, knows_losses }: Ends) -> Result<Inverted> {
        let geometry = self.manifest.geometry;
        let [overlap, hop, block_samples] =
            [geometry.overlap, geometry.hop(), geometry.block_samples()].map(|size| size as u64);
        let unused_spectra = [overlap, spectra - overlap - geometry.blocks_in(spectra) * hop];
        Ok(Inverted {
            output: self.writer.finish()?,
            unused_spectra,
            unused_samples: unused_spectra.map(|spectra| spectra * block_samples / hop),
            dropped_packets: knows_losses.then_some(self.validity.dropped_packets),
            spare_bytes,
            validity: self.validity.finish()?,
        })
    }
}
