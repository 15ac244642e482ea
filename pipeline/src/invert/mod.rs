//! The inversion of a recording: whole, or in parts that are joined afterwards.

mod assembly;
mod feed;
mod selection;
mod split;
mod turns;
mod validity;

use std::{ops::Range, path::PathBuf};

use ipfb_formats::{Container, Dropped, Reader, Shape};
use ipfb_plan::{Plan, Resolved, Settings};
use ipfb_signal::{SampleFormat, Shard};
use serde::{Deserialize, Serialize};

pub use self::{
    assembly::{Assembly, Place, Whole},
    feed::Means,
    selection::Wanted,
    split::{Axis, PartJob},
};
use self::{selection::Selection, turns::folder_beside, validity::Validity};
use crate::{Destination, Error, Output, Written, header, in_file};

/// The inversion of a recording, checked and ready to run.
pub struct InvertJob {
    reader: Reader,
    selection: Selection,
    part: Option<(Shard, Axis)>,
    /// What will be done.
    pub plan: Plan,
    /// What neither the user nor the file said.
    pub assumptions: Vec<String>,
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

/// What is known of a recording once all of it has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Ends {
    unused_spectra: [u64; 2],
    unused_samples: [u64; 2],
    spare_bytes: u64,
    knows_losses: bool,
}

impl Ends {
    fn conclude(
        self,
        output: Output,
        validity: Option<Validity>,
        dropped_packets: u64,
    ) -> Result<Inverted, Error> {
        let Self { unused_spectra, unused_samples, spare_bytes, knows_losses } = self;
        let (output, validity) = (output.finish()?, validity.map(Validity::finish).transpose()?);
        let dropped_packets = knows_losses.then_some(dropped_packets);
        Ok(Inverted { output, unused_spectra, unused_samples, dropped_packets, spare_bytes, validity })
    }
}

impl InvertJob {
    /// Combines the user's settings with the recording's own.
    pub fn new(reader: Reader, given: &Settings, wanted: &Wanted) -> Result<Self, Error> {
        let shape = reader.shape();
        if shape.is_real {
            return Err(in_file(&reader)(
                "its samples are real, and channelized voltages are complex: is it the right file?".into(),
            ));
        }
        let selection = Selection::new(&reader, header::recorded_settings(&reader, given)?, wanted)?;
        let Resolved { inversion, assumptions } =
            selection.settings.undispersed_inversion(selection.count(), shape.polarisations)?;
        let mut settings = selection.settings.clone();
        if let (Some(_), Some(mut observation)) = (settings.nonzero_dm(), reader.observation()?) {
            if let Some(dm) = reader.header().and_then(|header| header.text("IPFB_DM")) {
                return Err(in_file(&reader)(format!(
                    "DM {dm} has already been removed from it: drop --dm, or start from the original recording"
                )));
            }
            selection.narrow(&mut observation, shape.channels, &inversion);
            // The header's frequencies are those of the channels in hand, whichever station channel they began in.
            let Settings { dm, fft_length, overlap, taper_edge, sky_frequency, lower_sideband, .. } =
                settings;
            let given = Settings {
                dm,
                fft_length,
                overlap,
                taper_edge,
                sky_frequency,
                lower_sideband,
                ..Settings::default()
            };
            settings = given.over(header::sky_settings(&observation, &inversion));
        }
        let inversion = settings.dedisperse(inversion)?;
        let plan = Plan::new(inversion.with_input_scale(reader.scale())?);
        Ok(Self {
            assumptions: [&selection.notes[..], &assumptions].concat(),
            reader,
            selection,
            part: None,
            plan,
        })
    }

    /// Checks that the recording can be read, and fills a block.
    pub fn check_input(&self) -> Result<(), Error> {
        self.reader.check_readable()?;
        Ok(self.plan.inversion.check_input_length(self.reader.shape().times)?)
    }

    fn all_blocks(&self) -> u64 {
        self.reader.shape().map_times(|spectra| self.plan.geometry.blocks_in(spectra))
    }

    fn portion(&self) -> (Range<u64>, Range<usize>) {
        let (blocks, outputs) = (self.all_blocks(), self.plan.geometry.groups);
        self.part.map_or((0..blocks, 0..outputs), |(shard, axis)| axis.cut(shard, blocks, outputs))
    }

    /// The blocks that it makes.
    fn blocks(&self) -> Range<u64> {
        self.portion().0
    }

    fn block_count(&self) -> u64 {
        self.blocks().end - self.blocks().start
    }

    /// The output channels that it makes.
    fn outputs(&self) -> Range<usize> {
        self.portion().1
    }

    fn shape_of(&self, (blocks, outputs): &(Range<u64>, Range<usize>), format: SampleFormat) -> Shape {
        let geometry = self.plan.geometry;
        let times =
            self.reader.shape().map_times(|_| (blocks.end - blocks.start) * geometry.block_samples() as u64);
        Shape::new(times, outputs.len(), geometry.polarisations, format)
    }

    /// The size of the output, in the engine's precision.
    pub fn shape(&self, means: Means<'_>) -> Result<Shape, Error> {
        Ok(self.shape_of(&self.portion(), self.footprint(means)?.1.layout.output))
    }

    /// The group that each output channel is made from.
    fn sources(&self, is_dada: bool) -> Result<Vec<usize>, Error> {
        Ok(if is_dada {
            header::ascending_groups(&self.plan.inversion)?
        } else {
            (0..self.plan.geometry.groups).collect()
        })
    }

    /// The output channel that each of the file's channels goes into, unless it is dropped or zapped.
    fn output_of_each_channel(&self, sources: &[usize]) -> Vec<Option<usize>> {
        let mut output_of = vec![0; sources.len()];
        sources.iter().enumerate().for_each(|(output, &group)| output_of[group] = output);
        let places = self.selection.places(self.reader.shape().channels).into_iter();
        places.map(|place| Some(output_of[place? / self.plan.geometry.channels])).collect()
    }

    fn is_damaged(&self) -> bool {
        self.reader.knows_losses() || !self.selection.zapped.is_empty()
    }

    fn ends(&self) -> Ends {
        let geometry = self.plan.geometry;
        let (overlap, hop) = (geometry.overlap as u64, geometry.hop() as u64);
        let unused_spectra = [overlap, self.reader.shape().times - overlap - self.all_blocks() * hop];
        Ends {
            unused_spectra,
            unused_samples: unused_spectra.map(|spectra| spectra * geometry.block_samples() as u64 / hop),
            spare_bytes: self.reader.spare_bytes(),
            knows_losses: self.reader.knows_losses(),
        }
    }

    /// The header or the dimensions of some blocks and output channels.
    fn container(&self, is_dada: bool, portion: (Range<u64>, Range<usize>)) -> Result<Container, Error> {
        let (reader, inversion) = (&self.reader, &self.plan.inversion);
        if !is_dada {
            return Ok(Container::npy(
                self.shape_of(&portion, SampleFormat::F32),
                reader.has_polarisation_axis(),
            ));
        }
        let step = inversion.geometry.oversampling.critical(inversion.analysis.channels);
        let mut observation = header::observation(reader, &self.selection.settings, step)?;
        self.selection.narrow(&mut observation, reader.shape().channels, inversion);
        let mut header = reader.header().cloned().unwrap_or_default();
        header.set_scale(1.0);
        Ok(Container::Dada(
            header::inverted(header, observation, inversion, (portion.0.start, portion.1))
                .map_err(in_file(reader))?,
        ))
    }

    /// Inverts every whole block. Valid fractions go to `validity`, or beside the output if any could be below 1.
    pub fn run(
        mut self,
        means: Means<'_>,
        destination: &Destination,
        validity: Option<PathBuf>,
    ) -> Result<Inverted, Error> {
        assert!(self.part.is_none(), "a part is run as a PartJob");
        self.check_input()?;
        let (is_dada, shape) = (destination.is_dada(&self.reader), self.shape(means)?);
        let sources = self.sources(is_dada)?;
        let mut output = Output::create(destination, self.container(is_dada, self.portion())?, shape)?;
        let wish = (validity, self.is_damaged() && !output.is_stream());
        let mut validity =
            Validity::start(wish, destination, self.plan.geometry, self.output_of_each_channel(&sources))?;
        let mut dropped_packets = 0;
        let losses = &mut |blocks, dropped: Vec<Dropped>| {
            dropped_packets += dropped.len() as u64;
            validity.as_mut().map_or(Ok(()), |validity| validity.add(blocks, dropped))
        };
        self.produce(means, (&sources, folder_beside(&destination.path)), losses, |samples| {
            output.write(samples)
        })?;
        // Only now is a pipe's length known.
        self.check_input()?;
        self.ends().conclude(output, validity, dropped_packets)
    }

    /// Inverts a file into memory of its [`Self::shape`], with channels as in an array. Gives the packets that were lost.
    pub fn run_into(mut self, means: Means<'_>, mut room: &mut [u8]) -> Result<u64, Error> {
        self.check_input()?;
        let (sources, mut dropped_packets) = (self.sources(false)?, 0);
        let losses = &mut |_, dropped: Vec<Dropped>| {
            dropped_packets += dropped.len() as u64;
            Ok(())
        };
        self.produce(means, (&sources, &std::env::temp_dir()), losses, |samples| {
            room.split_off_mut(..samples.len())
                .expect("the room has the job's shape")
                .copy_from_slice(samples);
            Ok(())
        })?;
        Ok(dropped_packets)
    }
}
