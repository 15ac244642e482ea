use ipfb_engine::{EngineFactory, Footprint, Options};
use ipfb_formats::{Container, Reader, Shape, dada::Observation};
use ipfb_plan::{Plan, Resolved, Settings};

use crate::{Destination, Driver, Error, Output, Progress, Written, header, in_file};

/// The inversion of a file, checked and ready to run.
pub struct InvertJob {
    reader: Reader,
    settings: Settings,
    /// What will be done.
    pub plan: Plan,
    /// What neither the user nor the file said.
    pub assumptions: Vec<String>,
}

impl InvertJob {
    /// Combines the user's settings with the file's own.
    pub fn new(reader: Reader, given: &Settings) -> Result<Self, Error> {
        let (settings, shape) = (header::recorded_settings(&reader, given)?, reader.shape());
        let Resolved { inversion, assumptions } = settings.inversion(shape.channels, shape.polarisations)?;
        inversion.geometry.check_input_length(shape.times)?;
        Ok(Self {
            plan: Plan::new(inversion.with_input_scale(reader.scale())?),
            reader,
            settings,
            assumptions,
        })
    }

    /// The whole blocks in the input.
    pub fn blocks(&self) -> u64 {
        self.plan.geometry.blocks_in(self.reader.shape().times)
    }

    /// The spectra at the start and at the end that give no output.
    pub fn unused_spectra(&self) -> (u64, u64) {
        let geometry = self.plan.geometry;
        let overlap = geometry.overlap as u64;
        (overlap, self.reader.shape().times - overlap - self.blocks() * geometry.hop() as u64)
    }

    fn options(&self, options: &Options) -> Options {
        Options { input: self.reader.shape().format, stream_blocks: Some(self.blocks()), ..options.clone() }
    }

    /// What an engine would need.
    pub fn footprint(&self, engine: &dyn EngineFactory, options: &Options) -> Result<Footprint, Error> {
        Ok(engine.check(&self.plan, &self.options(options))?)
    }

    /// The output's header or dimensions, and how its channels are rotated within each filterbank.
    fn container(
        &self,
        destination: &Destination,
        shape: Shape,
    ) -> Result<(Container, (usize, usize)), Error> {
        let (inversion, geometry) = (&self.plan.inversion, self.plan.geometry);
        if !destination.is_dada(&self.reader) {
            return Ok((Container::npy(shape, self.reader.has_polarisation_axis()), (0, 1)));
        }
        let observation = match self.reader.header() {
            Some(header) => Observation::read(header, self.reader.shape()).map_err(in_file(&self.reader))?,
            None => header::synthetic_observation(
                &self.settings,
                geometry.oversampling.critical(inversion.analysis.channels),
            )?,
        };
        let (mut header, rotation) =
            (self.reader.header().cloned().unwrap_or_default(), header::lowest_group(inversion)?);
        header.set_scale(1.0);
        let header =
            header::inverted(header, observation, inversion, rotation.0).map_err(in_file(&self.reader))?;
        Ok((Container::Dada(header), rotation))
    }

    /// Inverts every whole block.
    pub fn run(
        mut self,
        engine: &dyn EngineFactory,
        options: &Options,
        destination: &Destination,
        progress: Progress<'_>,
    ) -> Result<Written, Error> {
        let (geometry, blocks) = (self.plan.geometry, self.blocks());
        let shape = Shape {
            times: blocks * geometry.block_samples() as u64,
            channels: geometry.groups,
            polarisations: geometry.polarisations,
            format: self.footprint(engine, options)?.layout.output,
        };
        let (container, (lowest, bank_groups)) = self.container(destination, shape)?;
        let mut output = Output::create(destination, container, shape)?;
        let group_bytes = geometry.polarisations * shape.format.bytes();
        let overflow = in_file(&self.reader);
        Driver::new(engine, &self.plan, &self.options(options))?.run(
            blocks,
            None,
            |batch| Ok::<_, Error>(self.reader.read_finite(batch.input_mut())?),
            |batch| {
                let samples = batch.split().1;
                if shape.format.first_non_finite(samples).is_some() {
                    return Err(overflow(
                        "the samples are too large for single precision: scale them down".into(),
                    ));
                }
                if lowest > 0 {
                    samples
                        .chunks_mut(bank_groups * group_bytes)
                        .for_each(|bank| bank.rotate_left(lowest * group_bytes));
                }
                output.write(samples)?;
                progress(batch.first_block() + batch.blocks() as u64, blocks);
                Ok(())
            },
        )?;
        Ok(output.finish()?)
    }
}
