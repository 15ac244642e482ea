//! Joins the parts of an inversion into the file that one run would have written.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use ipfb_formats::{Container, Dropped, FormatError, OutputFile, Shape};
use ipfb_plan::Geometry;
use ipfb_signal::{SampleFormat, Shard};
use serde::{Deserialize, Serialize};

use super::{
    Axis, Ends, Inverted,
    turns::{Stretch, folder_beside, side_by_side},
    validity::Validity,
};
use crate::{Destination, Error, Output, Progress};

/// What every part of one inversion agrees on, which is all that is needed to join them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whole {
    pub(super) identity: String,
    pub(super) axis: Axis,
    pub(super) container: Container,
    pub(super) geometry: Geometry,
    pub(super) blocks: u64,
    pub(super) source_bits: usize,
    pub(super) output_bits: Option<usize>,
    /// The output channel that each of the input's channels goes into.
    pub(super) outputs: Vec<Option<usize>>,
    pub(super) is_damaged: bool,
    pub(super) ends: Ends,
}

impl Whole {
    fn shape(&self, part: Option<Shard>) -> Shape {
        let (geometry, format) =
            (self.geometry, SampleFormat::from_bits(self.source_bits).unwrap_or(SampleFormat::F32));
        let (blocks, outputs) = part.map_or((0..self.blocks, 0..geometry.groups), |shard| {
            self.axis.cut(shard, self.blocks, geometry.groups)
        });
        Shape::new(
            (blocks.end - blocks.start) * geometry.block_samples() as u64,
            outputs.len(),
            geometry.polarisations,
            format,
        )
    }

    fn bytes(&self, shard: Shard) -> u64 {
        let shape = self.shape(Some(shard));
        shape.times * shape.row_bytes() as u64
    }

    /// Bytes in the samples of all earlier parts.
    pub(super) fn bytes_before(&self, shard: Shard) -> u64 {
        shard.all().take(shard.index()).map(|earlier| self.bytes(earlier)).sum()
    }
}

/// Where the parts put their samples, one after the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub(super) path: PathBuf,
    pub(super) offset: u64,
}

/// An output that is waiting for its parts. It gets its name only when it has them all.
pub struct Assembly<'a> {
    whole: &'a Whole,
    folder: PathBuf,
    output: Output,
    validity: Option<Validity>,
    /// Holds parts that cannot go straight into the output.
    scratch: Option<OutputFile>,
}

impl<'a> Assembly<'a> {
    /// Starts the output, in the format that the parts were asked for unless `destination` names one.
    pub fn new(
        whole: &'a Whole,
        destination: &Destination,
        validity: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let is_dada = matches!(whole.container, Container::Dada(_));
        if Container::is_dada_name(&destination.path) == Some(!is_dada) {
            let ending = if is_dada { "dada" } else { "npy" };
            let message =
                format!("the parts are .{ending} files: merge them into one, and then use `ipfb convert`");
            return Err(FormatError::new(&destination.path, message).into());
        }
        let format = destination.format.or(whole.output_bits.and_then(SampleFormat::from_bits));
        let output = Output::create(
            &Destination { format, ..destination.clone() },
            whole.container.clone(),
            whole.shape(None),
        )?;
        let is_wanted = whole.is_damaged && !output.is_stream();
        let validity =
            Validity::start((validity, is_wanted), destination, whole.geometry, whole.outputs.clone())?;
        Ok(Self {
            whole,
            folder: folder_beside(&destination.path).to_owned(),
            output,
            validity,
            scratch: None,
        })
    }

    /// Takes each part, in order, from the end of its own file.
    pub fn copy_files(&mut self, parts: &[(Shard, PathBuf)], progress: Progress<'_>) -> Result<(), Error> {
        let whole = self.whole;
        let stretch = |(shard, path): &(Shard, PathBuf)| {
            let length = path.metadata().map_err(|error| FormatError::new(path, error))?.len();
            Ok((*shard, Self::stretch(whole, *shard, path, length.saturating_sub(whole.bytes(*shard)))?))
        };
        self.copy(parts.iter().map(stretch), progress)
    }

    /// A place that all the parts can write at once. Where it can be, it is within the output itself.
    pub fn place(&mut self) -> Result<Place, Error> {
        let in_output = if self.whole.axis == Axis::Time { self.output.hand_over()? } else { None };
        let (path, offset) = match in_output {
            Some(place) => place,
            None => {
                let scratch = self.scratch.insert(OutputFile::scratch(&self.folder)?);
                (scratch.unfinished_path().expect("it is no stream").to_owned(), 0)
            }
        };
        Ok(Place {
            path: std::path::absolute(&path).map_err(|error| FormatError::new(&path, error))?,
            offset,
        })
    }

    /// Takes every part of the job that `shard` belongs to from the [`Self::place`] that they have written.
    pub fn copy_placed(&mut self, shard: Shard, progress: Progress<'_>) -> Result<(), Error> {
        let (whole, scratch) = (self.whole, self.scratch.take());
        let Some(path) = scratch.as_ref().and_then(OutputFile::unfinished_path) else { return Ok(()) };
        self.copy(
            shard
                .all()
                .map(|shard| Ok((shard, Self::stretch(whole, shard, path, whole.bytes_before(shard))?))),
            progress,
        )
    }

    fn stretch(whole: &Whole, shard: Shard, path: &Path, offset: u64) -> Result<Stretch, FormatError> {
        let file = File::open(path).map_err(|error| FormatError::new(path, error))?;
        Ok(Stretch { file, path: path.to_owned(), offset, row_bytes: whole.shape(Some(shard)).row_bytes() })
    }

    fn copy(
        &mut self,
        mut parts: impl Iterator<Item = Result<(Shard, Stretch), FormatError>>,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let (shape, mut done) = (self.whole.shape(None), 0);
        let mut write = |rows: &[u8]| {
            done += (rows.len() / shape.row_bytes()) as u64;
            progress(done, shape.times);
            self.output.write(rows)
        };
        Ok(match self.whole.axis {
            Axis::Time => parts.try_for_each(|part| {
                let (shard, stretch) = part?;
                side_by_side(&[stretch], self.whole.shape(Some(shard)).times, &mut write)
            }),
            Axis::Frequency => side_by_side(
                &parts.map(|part| Ok(part?.1)).collect::<Result<Vec<_>, FormatError>>()?,
                shape.times,
                write,
            ),
        }?)
    }

    /// Gives the output its name. `dropped` holds the lost packets of all the parts, in their order.
    pub fn finish(mut self, dropped: Vec<Dropped>) -> Result<Inverted, Error> {
        let count = dropped.len() as u64;
        self.validity.as_mut().map(|validity| validity.add(0..self.whole.blocks, dropped)).transpose()?;
        self.whole.ends.conclude(self.output, self.validity, count)
    }
}
