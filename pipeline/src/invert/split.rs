//! Inverts one part of a recording, by time or by frequency.

use std::{
    fs::File,
    io::{Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
};

use ipfb_engine::Pages;
use ipfb_formats::{Dropped, FormatError, Shape};
use ipfb_plan::SettingsError;
use ipfb_signal::{SampleFormat, Shard};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{InvertJob, Means, Place, Whole, turns::folder_beside};
use crate::{Destination, Error, Output, PIECE_BYTES, Written, in_file};

/// What a recording is cut along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Axis {
    /// Each part has some of the blocks
    #[default]
    Time,
    /// Each part has some of the output channels
    Frequency,
}

impl Axis {
    /// The blocks and the output channels that one part has, of this many of each.
    pub(super) fn cut(self, shard: Shard, blocks: u64, outputs: usize) -> (Range<u64>, Range<usize>) {
        let stretch = shard.stretch(outputs as u64);
        match self {
            Self::Time => (shard.stretch(blocks), 0..outputs),
            Self::Frequency => (0..blocks, stretch.start as usize..stretch.end as usize),
        }
    }
}

/// One part of an inversion, checked and ready to run.
pub struct PartJob {
    job: InvertJob,
    shard: Shard,
    is_dada: bool,
    /// What it is part of.
    pub whole: Whole,
}

impl InvertJob {
    /// Has the job make only one part, once [`Self::into_part`] is called.
    pub fn restrict(&mut self, shard: Shard, axis: Axis) -> Result<(), Error> {
        if !self.reader.can_rewind() {
            return Err(in_file(&self.reader)("a pipe cannot be split into parts: name a file".into()));
        }
        self.check_input()?;
        let (count, things, remedy) = match axis {
            Axis::Time => (self.all_blocks(), "blocks", "use fewer parts"),
            Axis::Frequency => {
                (self.plan.geometry.groups as u64, "output channels", "use fewer parts, or --shard-by time")
            }
        };
        if count < shard.count() as u64 {
            let message = format!("{count} {things} cannot be split into {} parts: {remedy}", shard.count());
            return Err(SettingsError::new("shard", message).into());
        }
        self.part = Some((shard, axis));
        Ok(())
    }

    /// The part that was chosen, of the whole that would go to `destination`.
    ///
    /// # Panics
    /// If [`Self::restrict`] has not been called.
    pub fn into_part(mut self, means: Means<'_>, destination: &Destination) -> Result<PartJob, Error> {
        let ((shard, axis), is_dada) =
            (self.part.expect("a part has been chosen"), destination.is_dada(&self.reader));
        let (source, identity) = (self.shape(means)?.format, self.identity(means)?);
        let (geometry, all) = (self.plan.geometry, (0..self.all_blocks(), 0..self.plan.geometry.groups));
        let whole = Whole {
            identity,
            axis,
            container: self.container(is_dada, all)?,
            geometry,
            blocks: self.all_blocks(),
            source_bits: source.bits(),
            output_bits: destination.format.map(SampleFormat::bits),
            outputs: self.output_of_each_channel(&self.sources(is_dada)?),
            is_damaged: self.is_damaged(),
            ends: self.ends(),
        };
        Ok(PartJob { job: self, shard, is_dada, whole })
    }

    /// A digest of the settings, the engine and the recording's first samples.
    fn identity(&mut self, means: Means<'_>) -> Result<String, Error> {
        let (inversion, input) = (&self.plan.inversion, self.reader.shape());
        // Designed taps can differ in their last digits from one processor to another.
        let sample = |filter: &ipfb_filters::Filter| {
            let taps = filter.taps();
            format!(
                "{} {:.5e} {:.5e}",
                taps.len(),
                filter.sum(),
                taps.iter().map(|tap| tap * tap).sum::<f64>()
            )
        };
        let station = inversion.station.as_ref().and_then(|station| station.deripple.as_ref());
        let filters =
            [inversion.deripple.as_ref(), inversion.dual.as_ref().map(|dual| &dual.filter), station];
        let (analysis, timing) = (&inversion.analysis, inversion.analysis.timing());
        let described = format!(
            "{:?} {:?} {:?} {:.5e} {input:?}",
            (
                means.engine.name(),
                filters.map(|filter| filter.map(sample)),
                &self.selection.runs,
                &self.selection.zapped
            ),
            (inversion.taper_edge, inversion.spectral_taper, inversion.dc, &inversion.dedispersion),
            (
                analysis.channels,
                analysis.order,
                analysis.first_channel,
                analysis.first_spectrum,
                timing.delay,
                timing.mixer_origin
            ),
            timing.gain,
        );
        let mut first = Pages::<u8>::new(PIECE_BYTES.next_multiple_of(input.row_bytes()))?;
        self.reader.read(&mut first)?;
        self.reader.rewind()?;
        Ok(format!("{:x}", Sha256::new().chain_update(described).chain_update(&*first).finalize()))
    }
}

impl PartJob {
    /// Gives `write` the samples, and gives the lost packets that no other part reports.
    fn produce(
        &mut self,
        means: Means<'_>,
        folder: &Path,
        write: impl FnMut(&[u8]) -> Result<(), FormatError> + Send,
    ) -> Result<Vec<Dropped>, Error> {
        let (blocks, hop, mut found) = (self.job.blocks(), self.whole.geometry.hop() as u64, Vec::new());
        let own =
            blocks.start * hop..if blocks.end == self.whole.blocks { u64::MAX } else { blocks.end * hop };
        let reports = self.job.outputs().start == 0;
        let losses = &mut |_, dropped: Vec<Dropped>| {
            found.extend(dropped.into_iter().filter(|packet| reports && own.contains(&packet.times.start)));
            Ok(())
        };
        self.job.produce(means, (&self.job.sources(self.is_dada)?, folder), losses, write)?;
        Ok(found)
    }

    /// Writes the part as a recording of its own, in the engine's precision.
    pub fn run(
        mut self,
        means: Means<'_>,
        destination: &Destination,
    ) -> Result<(Written, Vec<Dropped>), Error> {
        let shape: Shape = self.job.shape(means)?;
        let container = self.job.container(self.is_dada, (self.job.blocks(), self.job.outputs()))?;
        let mut output = Output::create(
            &Destination { format: Some(shape.format), ..destination.clone() },
            container,
            shape,
        )?;
        let dropped =
            self.produce(means, folder_beside(&destination.path), |samples| output.write(samples))?;
        Ok((output.finish()?, dropped))
    }

    /// Writes the bare samples into a file that all the parts share.
    pub fn run_at(mut self, means: Means<'_>, place: &Place) -> Result<Vec<Dropped>, Error> {
        let failed = |error| {
            FormatError::new(&place.path, format!("{error}: every rank must be able to write in this folder"))
        };
        let mut file = File::options().write(true).open(&place.path).map_err(failed)?;
        file.seek(SeekFrom::Start(place.offset + self.whole.bytes_before(self.shard))).map_err(failed)?;
        self.produce(means, folder_beside(&place.path), |samples| file.write_all(samples).map_err(failed))
    }
}
