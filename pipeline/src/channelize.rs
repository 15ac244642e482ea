use bytemuck::cast_slice;
use ipfb_cpu::Channelizer;
use ipfb_engine::{Options, Pages};
use ipfb_filters::Filter;
use ipfb_formats::{Container, FormatError, Reader, Shape};
use ipfb_plan::{Cascade, Settings, SettingsError};
use ipfb_signal::{Complex64, SampleFormat, with_component};

use crate::{
    Destination, Error, Output, PIECE_BYTES, Progress, Written, check_memory, header, in_file,
    output::check_no_overflow, pieces::read_all,
};

/// The channelization of a file, checked and ready to run. Each channel of the input is split on its own.
pub struct ChannelizeJob {
    reader: Reader,
    settings: Settings,
    /// The filterbanks.
    pub cascade: Cascade,
}

/// What a channelization did.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Channelized {
    /// What was written.
    pub output: Written,
    /// The samples at the end that were too few for another spectrum.
    pub unused_samples: u64,
    /// Bytes at the end of the input that made no whole sample or heap.
    pub spare_bytes: u64,
}

/// The filterbanks that the settings describe, checked against an input of this shape.
pub fn cascade_for(settings: &Settings, input: Shape) -> Result<Cascade, SettingsError> {
    let mut cascade = settings.cascade()?;
    if input.is_real {
        if cascade.station.is_some() {
            return Err(SettingsError::new(
                "station_channels",
                "the input is real, and a station's is complex: channelize it twice",
            ));
        }
        cascade.bank = cascade.bank.for_real_input()?;
    }
    ipfb_plan::check_channel_count(input.channels.saturating_mul(cascade.output_channels()))?;
    check_length(&cascade, input.times).map(|()| cascade)
}

fn check_length(cascade: &Cascade, times: u64) -> Result<(), SettingsError> {
    let least = cascade.samples_for(1);
    let message = || {
        format!(
            "the input has {times} samples, and one spectrum needs {least}: give more, or fewer --channels"
        )
    };
    if times < least { Err(SettingsError::new("channels", message())) } else { Ok(()) }
}

impl ChannelizeJob {
    /// Checks that the input suits the bank.
    pub fn new(reader: Reader, settings: &Settings) -> Result<Self, Error> {
        reader.check_readable()?;
        Ok(Self { cascade: cascade_for(settings, reader.shape())?, reader, settings: settings.clone() })
    }

    /// The size of the output, in single precision.
    pub fn shape(&self) -> Shape {
        let input = self.reader.shape();
        let times = input.map_times(|samples| self.cascade.spectra_in(samples));
        Shape::new(
            times,
            input.channels * self.cascade.output_channels(),
            input.polarisations,
            SampleFormat::F32,
        )
    }

    /// Only at its end is a pipe's length known.
    fn finish(self, output: Output) -> Result<Channelized, Error> {
        check_length(&self.cascade, self.reader.shape().times)?;
        let unused_samples = self.reader.shape().times - self.cascade.samples_for(self.shape().times);
        Ok(Channelized { output: output.finish()?, unused_samples, spare_bytes: self.reader.spare_bytes() })
    }

    /// Time samples that are read at once: enough to give every thread work.
    fn piece_times(&self, options: &Options) -> usize {
        let input = self.reader.shape();
        let for_one = (PIECE_BYTES / input.row_bytes()).max(Channelizer::TASK_SPECTRA * self.cascade.step());
        for_one.saturating_mul(options.thread_count()).min(input.times as usize)
    }

    /// About how much memory the streaming channelizer takes.
    pub fn host_bytes(&self, options: &Options) -> usize {
        let held_times = 4 * self.cascade.reach() + 6 * self.piece_times(options);
        held_times * self.reader.shape().width() * SampleFormat::F32.bytes()
    }

    fn create(&mut self, destination: &Destination, format: SampleFormat) -> Result<Output, Error> {
        // An array's header cannot hand the input's scale on, so the taps take it out.
        if !destination.is_dada(&self.reader) && self.reader.scale() != 1.0 {
            let filter = &mut self.cascade.bank.filter;
            let taps = filter.taps().iter().map(|tap| tap / self.reader.scale()).collect();
            *filter = Filter::new(taps).map_err(|error| SettingsError::new("filter", error))?;
        }
        let (reader, shape) = (&self.reader, Shape { format, ..self.shape() });
        let container = if destination.is_dada(reader) {
            let observation = header::observation(reader, &self.settings, 1)?;
            let header = reader.header().cloned().unwrap_or_default();
            let start = (header, observation, reader.shape());
            let stage = |(header, observation, shape): (_, _, Shape), bank: &ipfb_plan::Bank| {
                let (header, observation) = header::channelized(header, observation, shape, bank)?;
                Ok((
                    header,
                    observation,
                    Shape { channels: shape.channels * bank.output_channels(), is_real: false, ..shape },
                ))
            };
            Container::Dada(self.cascade.banks().try_fold(start, stage).map_err(in_file(reader))?.0)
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
    ) -> Result<Channelized, Error> {
        let (input, mut output) = (self.reader.shape(), self.create(destination, SampleFormat::F32)?);
        let piece_times = self.piece_times(options);
        check_memory(self.host_bytes(options), "use fewer channels, taps or threads")?;
        let mut channelizer = Channelizer::new(&self.cascade, input.channels, input.polarisations, options)?;
        let mut piece = Pages::<u8>::new(piece_times * input.row_bytes())?;
        let path = self.reader.path().to_owned();
        let mut write = |spectra: &[u8]| {
            check_no_overflow(SampleFormat::F32, spectra)
                .map_err(|message| FormatError::new(&path, message))
                .and_then(|()| output.write(spectra))
        };
        while let times @ 1.. = self.reader.read_finite(&mut piece)? {
            let piece = &piece[..times * input.row_bytes()];
            write(cast_slice(with_component!(input.format, T => channelizer.push::<T>(cast_slice(piece)))))?;
            self.reader.take_dropped();
            progress(self.reader.times_read(), input.times);
        }
        write(cast_slice(channelizer.finish()))?;
        self.finish(output)
    }

    /// Puts the whole file through the f64 reference, in memory.
    pub fn run_reference(mut self, destination: &Destination) -> Result<Channelized, Error> {
        let (mut output, scale) = (self.create(destination, SampleFormat::F64)?, self.reader.scale());
        let mut samples = read_all(&mut self.reader, 1, true, std::convert::identity)?;
        samples.iter_mut().for_each(|sample| *sample *= scale);
        let (input, shape) = (self.reader.shape(), self.shape());
        check_memory(
            3 * shape.times as usize * shape.width() * size_of::<Complex64>(),
            "use the cpu engine, which streams",
        )?;
        let spectra =
            ipfb_reference::channelize_all(&self.cascade, &samples, input.channels, input.polarisations);
        output.write(cast_slice(&spectra))?;
        self.finish(output)
    }
}
