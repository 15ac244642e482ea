use std::path::PathBuf;

use ipfb_engine::{Batch, EngineFactory, Footprint, Options, Pages};
use ipfb_formats::{Container, FormatError, OutputFile, Reader, Shape};
use ipfb_plan::{Plan, Resolved, Settings};
use serde::Serialize;

use crate::{
    Destination, Driver, Error, Output, PIECE_BYTES, Progress, Wanted, Written, header, in_file,
    output::check_no_overflow, selection::Selection, validity::Validity,
};

/// The inversion of a recording, checked and ready to run.
pub struct InvertJob {
    reader: Reader,
    selection: Selection,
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
    /// The packets that were lost, if the recording can say.
    pub dropped_packets: Option<u64>,
    /// Bytes at the end of the input that made no whole spectrum or heap.
    pub spare_bytes: u64,
    /// Where the valid fraction of each block was written.
    pub validity: Option<PathBuf>,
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
            selection.settings.inversion(selection.count(), shape.polarisations)?;
        let plan = Plan::new(inversion.with_input_scale(reader.scale())?);
        Ok(Self { assumptions: [&selection.notes[..], &assumptions].concat(), reader, selection, plan })
    }

    /// Checks that the recording can be read, and fills a block.
    pub fn check_input(&self) -> Result<(), Error> {
        self.reader.check_readable()?;
        Ok(self.plan.geometry.check_input_length(self.reader.shape().times)?)
    }

    fn blocks(&self) -> u64 {
        self.reader.shape().map_times(|spectra| self.plan.geometry.blocks_in(spectra))
    }

    fn options(&self, options: &Options) -> Options {
        Options { input: self.reader.shape().format, stream_blocks: Some(self.blocks()), ..options.clone() }
    }

    /// What an engine would need, with the batches that reading and writing hold.
    pub fn footprint(&self, engine: &dyn EngineFactory, options: &Options) -> Result<Footprint, Error> {
        let footprint = engine.check(&self.plan, &self.options(options))?;
        Ok(Footprint {
            host_bytes: footprint.host_bytes + Driver::overlap_bytes(footprint.layout, self.blocks()),
            ..footprint
        })
    }

    /// The output's header or dimensions, and how its channels are rotated within each filterbank.
    fn container(
        &self,
        destination: &Destination,
        shape: Shape,
    ) -> Result<(Container, (usize, usize)), Error> {
        let (reader, inversion) = (&self.reader, &self.plan.inversion);
        if !destination.is_dada(reader) {
            return Ok((Container::npy(shape, reader.has_polarisation_axis()), (0, 1)));
        }
        let step = inversion.geometry.oversampling.critical(inversion.analysis.channels);
        let mut observation = header::observation(reader, &self.selection.settings, step)?;
        let spacing =
            header::channel_spacing(&observation, reader.shape().channels, inversion.geometry.oversampling);
        self.selection.narrow(&mut observation, reader.shape().channels, spacing, inversion.analysis.order);
        let (mut header, rotation) =
            (reader.header().cloned().unwrap_or_default(), header::lowest_group(inversion)?);
        header.set_scale(1.0);
        Ok((
            Container::Dada(
                header::inverted(header, observation, inversion, rotation.0).map_err(in_file(reader))?,
            ),
            rotation,
        ))
    }

    /// Inverts every whole block. Valid fractions go to `validity`, or beside the output if any could be below 1.
    pub fn run(
        mut self,
        (engine, options): (&dyn EngineFactory, &Options),
        destination: &Destination,
        validity: Option<PathBuf>,
        progress: Progress<'_>,
    ) -> Result<Inverted, Error> {
        self.check_input()?;
        let (geometry, blocks, input) = (self.plan.geometry, self.blocks(), self.reader.shape());
        let times = input.map_times(|_| blocks * geometry.block_samples() as u64);
        let shape = Shape::new(
            times,
            geometry.groups,
            geometry.polarisations,
            self.footprint(engine, options)?.layout.output,
        );
        let (container, (lowest, bank_groups)) = self.container(destination, shape)?;
        let mut output = Output::create(destination, container, shape)?;

        let is_damaged = self.reader.knows_losses() || !self.selection.zapped.is_empty();
        let validity = validity.or_else(|| {
            (is_damaged && !output.is_stream()).then(|| destination.path.with_added_extension("valid.csv"))
        });
        let places = self.selection.places(input.channels);
        let output_of = |place: usize| {
            let group = place / geometry.channels;
            group / bank_groups * bank_groups + (group + bank_groups - lowest) % bank_groups
        };
        let start_validity = |path: &PathBuf| {
            let outputs = places.iter().map(|place| place.map(output_of)).collect();
            Validity::new(OutputFile::create(path, destination.force)?, geometry, outputs)
        };
        let mut fractions = validity.as_ref().map(start_validity).transpose()?;
        self.reader.blank(places.iter().map(Option::is_none));

        let (path, group_bytes) =
            (self.reader.path().to_owned(), geometry.polarisations * shape.format.bytes());
        let driver = Driver::new(engine, &self.plan, &self.options(options))?;
        let mut piece = Pages::<u8>::new(PIECE_BYTES.next_multiple_of(input.row_bytes()))?;
        let mut dropped_packets = 0;
        let read = |batch: &mut Batch| {
            let spectra = batch.known_spectra() + self.read_selected(batch.input_mut(), &mut piece)?;
            let (filled, dropped) = (geometry.blocks_in(spectra as u64), self.reader.take_dropped());
            dropped_packets += dropped.len() as u64;
            fractions
                .as_mut()
                .map(|fractions| fractions.add(batch.first_block()..batch.first_block() + filled, dropped))
                .transpose()?;
            Ok::<_, Error>(filled as usize)
        };
        driver.run_overlapped(blocks, read, |batch| {
            let samples = batch.split().1;
            if input.format.is_float() {
                check_no_overflow(shape.format, samples, &path)?;
            }
            if lowest > 0 {
                samples
                    .chunks_mut(bank_groups * group_bytes)
                    .for_each(|bank| bank.rotate_left(lowest * group_bytes));
            }
            output.write(samples)?;
            progress(batch.first_block() + batch.blocks() as u64, blocks);
            Ok(())
        })?;

        // Only now is a pipe's length known.
        self.check_input()?;
        let (overlap, used) = (geometry.overlap as u64, self.blocks() * geometry.hop() as u64);
        let output = output.finish()?;
        fractions.map(Validity::finish).transpose()?;
        Ok(Inverted {
            output,
            unused_spectra: [overlap, self.reader.shape().times - overlap - used],
            dropped_packets: self.reader.knows_losses().then_some(dropped_packets),
            spare_bytes: self.reader.spare_bytes(),
            validity,
        })
    }

    /// Fills `rows` with the chosen channels of the next spectra, and says how many there were.
    fn read_selected(&mut self, rows: &mut [u8], piece: &mut [u8]) -> Result<usize, FormatError> {
        let (shape, count) = (self.reader.shape(), self.selection.count());
        if count == shape.channels && self.selection.runs.len() == 1 {
            return self.reader.read_finite(rows);
        }
        let (channel_bytes, mut done) = (shape.row_bytes() / shape.channels, 0);
        for rows in rows.chunks_mut(piece.len() / shape.row_bytes() * count * channel_bytes) {
            let piece = &mut piece[..rows.len() / count * shape.channels];
            done += self.reader.read_finite(piece)?;
            for (mut row, whole) in
                rows.chunks_mut(count * channel_bytes).zip(piece.chunks(shape.row_bytes()))
            {
                for run in &self.selection.runs {
                    let kept = &whole[run.start * channel_bytes..run.end * channel_bytes];
                    row.split_off_mut(..kept.len()).expect("the runs fill a row").copy_from_slice(kept);
                }
            }
        }
        Ok(done)
    }
}
