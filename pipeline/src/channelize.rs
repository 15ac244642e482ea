use bytemuck::cast_slice;
use ipfb_cpu::Channelizer;
use ipfb_engine::{Options, Pages};
use ipfb_formats::{Container, Reader, Shape, dada::Observation};
use ipfb_plan::{Bank, Settings, SettingsError};
use ipfb_signal::{Complex64, SampleFormat, with_component};

use crate::{Destination, Error, Output, PIECE_BYTES, Progress, Written, check_memory, header, in_file};

/// The channelization of a file, checked and ready to run. Each channel of the input is split on its own.
pub struct ChannelizeJob {
    reader: Reader,
    settings: Settings,
    /// The filterbank.
    pub bank: Bank,
}

impl ChannelizeJob {
    /// Checks that the input is long enough for the bank.
    pub fn new(reader: Reader, settings: &Settings) -> Result<Self, Error> {
        let (bank, times) = (settings.bank()?, reader.shape().times);
        if bank.spectra_in(times) == 0 {
            let least = bank.samples_for(1);
            let message = format!(
                "the input has {times} samples, and one spectrum needs {least}: give more, or fewer --channels"
            );
            return Err(SettingsError::new("channels", message).into());
        }
        ipfb_plan::check_channel_count(reader.shape().channels.saturating_mul(bank.output_channels()))?;
        Ok(Self { reader, settings: settings.clone(), bank })
    }

    /// The size of the output, in single precision.
    pub fn shape(&self) -> Shape {
        let input = self.reader.shape();
        let (times, channels) =
            (self.bank.spectra_in(input.times), input.channels * self.bank.output_channels());
        Shape { times, channels, format: SampleFormat::F32, ..input }
    }

    /// Time samples that are read at once: enough to give every thread work.
    fn piece_times(&self, options: &Options) -> usize {
        let input = self.reader.shape();
        let for_one = (PIECE_BYTES / input.row_bytes()).max(Channelizer::TASK_SPECTRA * self.bank.step());
        for_one.saturating_mul(options.thread_count()).min(input.times as usize)
    }

    /// About how much memory the streaming channelizer takes.
    pub fn host_bytes(&self, options: &Options) -> usize {
        let held_times = 2 * self.bank.filter.taps().len() + 6 * self.piece_times(options);
        held_times * self.reader.shape().width() * SampleFormat::F32.bytes()
    }

    fn create(&self, destination: &Destination, format: SampleFormat) -> Result<Output, Error> {
        let (reader, shape) = (&self.reader, Shape { format, ..self.shape() });
        let container = if destination.is_dada(reader) {
            let observation = match reader.header() {
                Some(header) => Observation::read(header, reader.shape()).map_err(in_file(reader))?,
                None => header::synthetic_observation(&self.settings, 1)?,
            };
            let (header, coarse) = (reader.header().cloned().unwrap_or_default(), reader.shape().channels);
            Container::Dada(
                header::channelized(header, observation, coarse, &self.bank).map_err(in_file(reader))?,
            )
        } else {
            let mut dimensions = vec![shape.times, shape.channels as u64];
            dimensions.extend(reader.has_polarisation_axis().then_some(shape.polarisations as u64));
            Container::Npy(dimensions)
        };
        Ok(Output::create(destination, container, shape)?)
    }

    /// Streams the file through the fast channelizer.
    pub fn run(
        mut self,
        options: &Options,
        destination: &Destination,
        progress: Progress<'_>,
    ) -> Result<Written, Error> {
        let (input, mut output) = (self.reader.shape(), self.create(destination, SampleFormat::F32)?);
        let piece_times = self.piece_times(options);
        check_memory(self.host_bytes(options), "use fewer channels, taps or threads")?;
        let mut channelizer = Channelizer::new(&self.bank, input.channels, input.polarisations, options)?;
        let mut piece = Pages::<u8>::new(piece_times * input.row_bytes())?;
        let overflow = in_file(&self.reader);
        let mut write = |spectra: &[u8]| match SampleFormat::F32.first_non_finite(spectra) {
            Some(_) => {
                Err(overflow("the samples are too large for single precision: scale them down".into()))
            }
            None => Ok(output.write(spectra)?),
        };
        for done in (0..input.times).step_by(piece_times) {
            let piece = &mut piece[..piece_times.min((input.times - done) as usize) * input.row_bytes()];
            self.reader.read_finite(piece)?;
            write(cast_slice(with_component!(input.format, T => channelizer.push::<T>(cast_slice(piece)))))?;
            progress(done, input.times);
        }
        write(cast_slice(channelizer.finish()))?;
        Ok(output.finish()?)
    }

    /// Puts the whole file through the f64 reference, in memory.
    pub fn run_reference(mut self, destination: &Destination) -> Result<Written, Error> {
        let (input, shape) = (self.reader.shape(), self.shape());
        let values = input.times as usize * input.width() + shape.times as usize * shape.width();
        check_memory(2 * values * size_of::<Complex64>(), "use the cpu engine, which streams")?;
        let mut output = self.create(destination, SampleFormat::F64)?;
        let mut samples = Pages::<u8>::new(input.times as usize * input.row_bytes())?;
        self.reader.read_finite(&mut samples)?;
        let mut spectra = vec![Complex64::ZERO; shape.times as usize * shape.width()];
        let (channels, polarisations) = (self.bank.output_channels(), input.polarisations);
        for series in 0..input.width() {
            let sample = |time| input.format.get(&samples, time * input.width() + series);
            let split = ipfb_reference::channelize(
                &self.bank,
                &(0..input.times as usize).map(sample).collect::<Vec<_>>(),
            );
            let first = series / polarisations * channels * polarisations + series % polarisations;
            for (spectrum, values) in spectra.chunks_mut(shape.width()).zip(split.chunks(channels)) {
                spectrum[first..]
                    .iter_mut()
                    .step_by(polarisations)
                    .zip(values)
                    .for_each(|(to, from)| *to = *from);
            }
        }
        output.write(cast_slice(&spectra))?;
        Ok(output.finish()?)
    }
}
