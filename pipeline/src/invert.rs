use std::{ops::Range, path::PathBuf};

use ipfb_engine::{Batch, EngineError, EngineFactory, Footprint, Options, Pages};
use ipfb_formats::{Container, FormatError, OutputFile, Reader, Shape};
use ipfb_plan::{Plan, Resolved, Settings};
use ipfb_signal::human_bytes;
use serde::Serialize;

use crate::{
    Destination, Driver, Error, Output, PIECE_BYTES, Progress, Wanted, Written, header, in_file,
    output::check_no_overflow, selection::Selection, turns::Turns, validity::Validity,
};

/// What an inversion keeps to, if it can, when the user sets no limit.
const DEFAULT_MEMORY_LIMIT: usize = 3 << 30;

/// The inversion of a recording, checked and ready to run.
pub struct InvertJob {
    reader: Reader,
    selection: Selection,
    memory_limit: Option<usize>,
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
            memory_limit: wanted.memory_limit,
            plan,
        })
    }

    /// Checks that the recording can be read, and fills a block.
    pub fn check_input(&self) -> Result<(), Error> {
        self.reader.check_readable()?;
        Ok(self.plan.inversion.check_input_length(self.reader.shape().times)?)
    }

    fn blocks(&self) -> u64 {
        self.reader.shape().map_times(|spectra| self.plan.geometry.blocks_in(spectra))
    }

    fn options(&self, options: &Options) -> Options {
        Options { input: self.reader.shape().format, stream_blocks: Some(self.blocks()), ..options.clone() }
    }

    /// The output channels that are made in each turn, and what an engine needs for that many.
    pub fn footprint(
        &self,
        engine: &dyn EngineFactory,
        options: &Options,
    ) -> Result<(usize, Footprint), Error> {
        let (limit, all) = (self.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT), self.plan.geometry.groups);
        let needs = |groups: usize| {
            let footprint =
                Driver::footprint(engine, &self.plan.of_groups(0..groups), &self.options(options))?;
            let host_bytes = footprint.host_bytes + Driver::overlap_bytes(footprint.layout, self.blocks());
            Ok::<_, EngineError>(Footprint { host_bytes, ..footprint })
        };
        let least = if self.reader.can_rewind() { 1 } else { all };
        let fits = |groups: &usize| needs(*groups).is_ok_and(|footprint| footprint.host_bytes <= limit);
        let most =
            if fits(&all) { all } else { (least..all).collect::<Vec<_>>().partition_point(fits).max(least) };
        // The turns are made as even as they can be.
        let groups = all.div_ceil(all.div_ceil(most));
        let footprint = needs(groups)?;
        if self.memory_limit.is_some() && footprint.host_bytes > limit {
            let remedy = if least > 1 {
                "name a file, which can be read in turns"
            } else {
                "use more --output-channels or a shorter FFT length"
            };
            let [needed, limit] = [footprint.host_bytes, limit].map(human_bytes);
            return Err(EngineError::Unsupported(format!(
                "one turn needs {needed}, and the limit is {limit}: raise --memory-limit, or {remedy}"
            ))
            .into());
        }
        Ok((groups, footprint))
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
        self.selection.narrow(&mut observation, reader.shape().channels, inversion);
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
        let (turn_groups, footprint) = self.footprint(engine, options)?;
        let times = input.map_times(|_| blocks * geometry.block_samples() as u64);
        let shape = Shape::new(times, geometry.groups, geometry.polarisations, footprint.layout.output);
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
        let mut deliver = |samples: &mut [u8]| {
            if input.format.is_float() {
                check_no_overflow(shape.format, samples, &path)?;
            }
            if lowest > 0 {
                samples
                    .chunks_mut(bank_groups * group_bytes)
                    .for_each(|bank| bank.rotate_left(lowest * group_bytes));
            }
            output.write(samples)
        };
        let (turns, mut dropped_packets) = (geometry.groups.div_ceil(turn_groups) as u64, 0);
        let mut parts = Turns::new(&destination.path);
        for (turn, first) in (0..).zip((0..geometry.groups).step_by(turn_groups)) {
            let groups = first..geometry.groups.min(first + turn_groups);
            if turn > 0 {
                self.reader.rewind()?;
            }
            if turns > 1 {
                parts.start(groups.len() * group_bytes)?;
            }
            let progress = &|done, _| progress(turn * blocks + done, turns * blocks);
            let write = |samples: &mut [u8]| if turns > 1 { parts.write(samples) } else { deliver(samples) };
            dropped_packets = self.stream(
                groups,
                (engine, options),
                fractions.as_mut().filter(|_| turn == 0),
                write,
                progress,
            )?;
        }
        parts.merge(times, deliver)?;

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

    /// Goes through the whole input for some of the output channels, and counts the packets that were lost.
    fn stream(
        &mut self,
        groups: Range<usize>,
        (engine, options): (&dyn EngineFactory, &Options),
        mut fractions: Option<&mut Validity>,
        mut write: impl FnMut(&mut [u8]) -> Result<(), FormatError> + Send,
        progress: Progress<'_>,
    ) -> Result<u64, Error> {
        let (geometry, blocks, mut dropped_packets) = (self.plan.geometry, self.blocks(), 0);
        let runs = self.selection.part(groups.start * geometry.channels..groups.end * geometry.channels);
        let driver = Driver::new(engine, &self.plan.of_groups(groups), &self.options(options))?;
        let mut piece = Pages::<u8>::new(PIECE_BYTES.next_multiple_of(self.reader.shape().row_bytes()))?;
        let read = |batch: &mut Batch| {
            let spectra = batch.known_spectra() + self.read_runs(&runs, batch.input_mut(), &mut piece)?;
            let (filled, dropped) = (geometry.blocks_in(spectra as u64), self.reader.take_dropped());
            dropped_packets += dropped.len() as u64;
            fractions
                .as_mut()
                .map(|fractions| fractions.add(batch.first_block()..batch.first_block() + filled, dropped))
                .transpose()?;
            Ok::<_, Error>(filled as usize)
        };
        driver.run_overlapped(blocks, read, |batch| {
            progress(batch.first_block() + batch.blocks() as u64, blocks);
            Ok(write(batch.split().output)?)
        })?;
        Ok(dropped_packets)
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
