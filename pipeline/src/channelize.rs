//! The channelizer as a transform, and on files.

use bytemuck::cast_slice;
use ipfb_cpu::{Channelizer, Reference};
use ipfb_engine::{EngineFactory, Options};
use ipfb_formats::{Destination, FormatError, Reader, Source, Writer, Written};
use ipfb_formats::{PIECE_BYTES, check_no_overflow};
use ipfb_plan::{Cascade, Observation, Placement};
use ipfb_reference::channelize_all;
use ipfb_settings::{Resolver, Settings, Usage};
use ipfb_signal::{Complex64, SampleFormat, Shape, widen, with_component};

use crate::{Input, Outlet, Output, Progress, Result, Transform, check_memory, convert::Counted, pump};

/// Splits each channel of its input by a cascade of filterbanks.
pub struct Splitter {
    cascade: Cascade,
    input: Shape,
    piece_bytes: usize,
    times_seen: u64,
    /// None for the reference, which takes the whole series at once.
    fast: Option<Channelizer>,
    held: Vec<Complex64>,
}

impl Splitter {
    /// Only the reference engine has a channelizer of its own, in double precision. With any other, the CPU streams.
    pub fn new(banks: &Cascade, input: Shape, engine: &dyn EngineFactory, options: &Options) -> Result<Self> {
        check_memory(Self::host_bytes(banks, input, options), "use fewer channels, taps or threads")?;
        let streaming = || Channelizer::new(banks, input.channels, input.polarisations, options);
        let fast = (engine.name() != Reference.name()).then(streaming).transpose()?;
        let piece_bytes = Self::piece_times(banks, input, options) * input.row_bytes();
        Ok(Self { cascade: banks.clone(), input, piece_bytes, times_seen: 0, fast, held: Vec::new() })
    }

    /// Time samples that are taken at once: enough to give every thread work.
    fn piece_times(cascade: &Cascade, input: Shape, options: &Options) -> usize {
        let for_one = (PIECE_BYTES / input.row_bytes()).max(Channelizer::TASK_SPECTRA * cascade.decimation());
        for_one.saturating_mul(options.thread_count()).min(input.times as usize)
    }

    /// About how much memory it takes to stream this input.
    pub fn host_bytes(cascade: &Cascade, input: Shape, options: &Options) -> usize {
        let held_times = 4 * cascade.reach() + 9 * Self::piece_times(cascade, input, options);
        held_times * input.width() * SampleFormat::F32.bytes()
    }

    /// The size and format of all that it makes.
    pub fn output(&self) -> Shape {
        let format = if self.fast.is_some() { SampleFormat::F32 } else { SampleFormat::F64 };
        self.cascade.output_shape(self.input, format)
    }

    /// Takes the next rows from aligned memory, and says how many bytes at the start of `spectra` they filled.
    pub fn push_bytes(&mut self, rows: &[u8], spectra: &mut [u8]) -> Result<usize> {
        self.input.check_finite(rows, self.times_seen).map_err(FormatError::in_memory)?;
        let is_last = self.times_seen + (rows.len() / self.input.row_bytes()) as u64 == self.input.times;
        let filled =
            spectra.len() - pump(Input::Memory(rows, is_last), self, Output::Memory(spectra), &|_, _| {})?;
        check_no_overflow(self.output().format, &spectra[..filled]).map_err(FormatError::in_memory)?;
        Ok(filled)
    }
}

impl Transform for Splitter {
    fn piece_bytes(&self) -> [usize; 2] {
        [self.piece_bytes; 2]
    }

    fn push(&mut self, rows: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
        self.times_seen += (rows.len() / self.input.row_bytes()) as u64;
        with_component!(self.input.format, T => match &mut self.fast {
            Some(fast) => for piece in rows.chunks(self.piece_bytes) {
                outlet.write(cast_slice(fast.push::<T>(cast_slice(piece))))?;
            },
            None => {
                check_memory(5 * size_of_val(&self.held[..]), "use the cpu engine, which streams")?;
                self.held.extend(cast_slice(rows).iter().copied().map(widen::<T>));
            }
        });
        Ok(())
    }

    fn drain(&mut self, outlet: &mut Outlet<'_>, is_last: bool) -> Result<()> {
        if !is_last {
            return Ok(());
        }
        // Only now is a pipe's length known.
        self.cascade.check_input_length(self.times_seen)?;
        let Shape { channels, polarisations, .. } = self.input;
        let in_memory = || channelize_all(&self.cascade, &self.held, channels, polarisations);
        match &mut self.fast {
            Some(fast) => Ok(outlet.write(cast_slice(fast.finish()))?),
            None => Ok(outlet.write(cast_slice(&in_memory()))?),
        }
    }
}

/// The channelization of a file, checked and ready to run.
pub struct ChannelizeJob {
    reader: Reader,
    placement: Placement,
    /// The filterbanks.
    pub cascade: Cascade,
    /// The settings that it has used.
    pub usage: Usage,
}

/// What a channelization did.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Channelized {
    /// What was written.
    pub output: Written,
    /// The samples at the end that were too few for another spectrum.
    pub unused_samples: u64,
    /// The packets that were lost, if the recording can say.
    pub dropped_packets: Option<u64>,
    /// Bytes at the end of the input that made no whole sample or heap.
    pub spare_bytes: u64,
}

impl ChannelizeJob {
    /// Checks that the input suits the filterbanks.
    pub fn new(reader: Reader, settings: &Settings) -> Result<Self> {
        reader.check_readable()?;
        let mut resolver = Resolver::new(settings);
        let cascade = reader.known_metadata().fit(resolver.cascade()?)?;
        let placement = resolver.placement(reader.known_metadata().observation.sample_time.is_some())?;
        Ok(Self { reader, placement, cascade, usage: resolver.usage })
    }

    /// The size of the output, in single precision.
    pub fn shape(&self) -> Shape {
        self.cascade.output_shape(self.reader.shape(), SampleFormat::F32)
    }

    /// About how much memory [`Self::run`] takes.
    pub fn host_bytes(&self, options: &Options) -> usize {
        Splitter::host_bytes(&self.cascade, self.reader.shape(), options)
    }

    /// Streams the file through the fast channelizer.
    pub fn run(
        self,
        options: &Options,
        destination: &Destination,
        progress: Progress<'_>,
    ) -> Result<Channelized> {
        self.run_on(&ipfb_cpu::Fused, options, destination, progress)
    }

    /// As [`Self::run`], with the channelizer that [`Splitter::new`] gives this engine.
    pub fn run_on(
        mut self,
        engine: &dyn EngineFactory,
        options: &Options,
        destination: &Destination,
        progress: Progress<'_>,
    ) -> Result<Channelized> {
        let mut splitter = Splitter::new(&self.cascade, self.reader.shape(), engine, options)?;
        let kind = destination.kind(self.reader.format());
        let mut input =
            if kind.has_metadata { self.reader.metadata()? } else { self.reader.known_metadata() }.clone();
        if !kind.has_metadata {
            // With no place in the sky to keep, the channels need form no even grid.
            input.observation = Observation::default();
            self.placement = Placement::default();
        }
        let output = input.channelized(&self.cascade, &self.placement, splitter.output().format)?;
        let mut writer = Writer::create(destination, kind, output)?;
        let source = &mut Counted(&mut self.reader, 0);
        pump(Input::Source(source), &mut splitter, Output::Sink(&mut writer), progress)?;
        let dropped_packets = source.0.storage().knows_losses.then_some(source.1);
        self.reader.finish()?;
        let unused_samples = self.reader.shape().times - self.cascade.samples_for(self.shape().times);
        let spare_bytes = self.reader.storage().spare_bytes;
        Ok(Channelized { output: writer.finish()?, unused_samples, dropped_packets, spare_bytes })
    }
}
