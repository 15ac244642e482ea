//! The real channelizer and an engine, end to end, with one of each for every thread.

use std::{
    collections::BTreeMap,
    f64::consts::TAU,
    num::NonZeroUsize,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    sync::{Arc, Mutex, OnceLock},
};

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, EngineFactory, Layout, Options, Pages};
use ipfb_pipeline::{Driver, Progress, check_memory};
use ipfb_plan::{Cascade, Filterbank, Geometry, Plan};
use ipfb_reference::pulsar::Medium;
use ipfb_signal::{Complex32, Complex64, SampleFormat, narrow};
use rustfft::Fft;

use crate::{OutputChannel, station::Station};

pub type Result<T, E = EngineError> = std::result::Result<T, E>;

/// Each thread holds a few blocks, so more than this cost more memory than they save time.
const MAX_CHAINS: usize = 8;

/// The input samples that every run may have to channelize before the first spectrum that it inverts.
const MAX_LEFT_OUT: u64 = 1 << 30;

/// Input samples that go through the channelizer at once.
const PIECE: usize = 1 << 16;

/// Channels that are replaced by zeros, as blanking or a lost packet does, or are given less gain than the rest.
#[derive(Clone, Debug, Default)]
pub struct Loss {
    /// The channels that are affected.
    pub channels: Vec<Range<usize>>,
    /// For a packet, its spectra, which are lost from the middle of every block. Otherwise all are.
    pub spectra: Option<usize>,
    /// What the affected values are multiplied by.
    pub gain: f32,
}

impl Loss {
    fn apply(&self, geometry: Geometry, spectra: &mut [Complex32]) {
        let hop = geometry.hop();
        for (time, spectrum) in spectra.chunks_mut(geometry.width()).enumerate() {
            if self.spectra.is_none_or(|lost| (time + hop - geometry.fft_length / 2 % hop) % hop < lost) {
                self.channels.iter().cloned().flatten().for_each(|channel| spectrum[channel] *= self.gain);
            }
        }
    }
}

/// What is swept.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// Any dispersion that impulses cross first.
    pub medium: Option<Medium>,
    /// The filterbanks.
    pub cascade: &'a Cascade,
    /// The inversion of the filterbanks' spectra, for one polarisation.
    pub plan: &'a Plan,
    /// The engine that inverts.
    pub engine: &'a dyn EngineFactory,
    /// How the engine runs.
    pub options: &'a Options,
    /// What is lost on the way from the filterbank to the inversion.
    pub loss: &'a Loss,
    /// Chooses the impulses' phases.
    pub seed: u64,
    /// Told about each list of jobs.
    pub progress: Progress<'a>,
}

/// Multiplies samples from time `first` on by a tone, as a product of two short tables, which needs few sines.
pub fn mix(samples: &mut [Complex32], frequency: f64, first: usize) {
    const RUN: usize = 512;
    let at = |time: usize| narrow(Complex64::cis(TAU * (frequency * time as f64).fract()));
    let within: Vec<Complex32> = (0..RUN.min(samples.len())).map(at).collect();
    for (start, run) in (first..).step_by(RUN).zip(samples.chunks_mut(RUN)) {
        let start = at(start);
        run.iter_mut().zip(&within).for_each(|(sample, step)| *sample *= start * step);
    }
}

/// Fills a piece from index `first` on with those of `values` that lie in it, if they start at `start` among zeros.
fn among_zeros(values: &[Complex32], start: usize, first: usize, piece: &mut [Complex32]) {
    piece.fill(Complex32::ZERO);
    let places = piece.iter_mut().skip(start.saturating_sub(first));
    places.zip(values.iter().skip(first.saturating_sub(start))).for_each(|(place, value)| *place = *value);
}

/// Filterbanks, with room for a piece of their input.
struct Banks {
    channelizer: Channelizer,
    /// The series in that input.
    width: usize,
    piece: Vec<Complex32>,
}

impl Banks {
    fn new(cascade: &Cascade, width: usize, hop: usize, options: &Options) -> Result<Self> {
        let decimation = cascade.decimation();
        let times = (PIECE / width).min(hop * decimation / 4).max(Channelizer::TASK_SPECTRA * decimation);
        let channelizer = Channelizer::new(cascade, width, 1, options)?;
        Ok(Self { channelizer, width, piece: vec![Complex32::ZERO; times * width] })
    }
}

/// All that comes after the filterbanks.
struct Inverter {
    loss: Loss,
    driver: Driver,
    /// The group that each output channel is made from.
    groups: Vec<usize>,
    spectra: Vec<Complex32>,
    output: Vec<Complex32>,
}

impl Inverter {
    fn run(
        &mut self,
        banks: &mut Banks,
        blocks: usize,
        mut fill: impl FnMut(usize, &mut [Complex32]),
    ) -> Result<&mut [Complex32]> {
        let layout @ Layout { geometry, .. } = self.driver.layout();
        let wanted = ..geometry.spectra_for(blocks) * geometry.width();
        self.spectra.clear();
        for time in (0..).step_by(banks.piece.len() / banks.width) {
            if self.spectra.len() >= wanted.end {
                break;
            }
            fill(time, &mut banks.piece);
            self.spectra.extend_from_slice(banks.channelizer.push(&banks.piece));
        }
        banks.channelizer.finish();
        self.loss.apply(geometry, &mut self.spectra[wanted]);

        let spectra = cast_slice(&self.spectra[wanted]);
        let length = blocks * geometry.block_samples();
        self.output.resize(length * geometry.groups, Complex32::ZERO);
        if (layout.output, geometry.groups) == (SampleFormat::F32, 1) {
            self.driver.invert_bytes(spectra, cast_slice_mut(&mut self.output))?;
        } else {
            let mut all = Pages::<u8>::new(blocks * layout.block_bytes())?;
            self.driver.invert_bytes(spectra, &mut all)?;
            for (series, group) in self.output.chunks_mut(length).zip(&self.groups) {
                for (time, sample) in series.iter_mut().enumerate() {
                    *sample = narrow(layout.output.get(&all, time * geometry.groups + group));
                }
            }
        }
        Ok(&mut self.output)
    }
}

/// Each way to run it gives the first `blocks` of every output channel, `[output channel][time]`.
pub struct Chain {
    banks: Banks,
    /// With two filterbanks, each apart.
    stages: Option<(Station, Banks)>,
    inverter: Inverter,
}

impl Chain {
    /// Sends the input that `fill(first time, samples)` gives.
    pub fn run(
        &mut self,
        blocks: usize,
        fill: impl FnMut(usize, &mut [Complex32]),
    ) -> Result<&mut [Complex32]> {
        self.inverter.run(&mut self.banks, blocks, fill)
    }

    /// Sends `samples` from time `start` on, among zeros.
    pub fn burst(&mut self, blocks: usize, start: usize, samples: &[Complex32]) -> Result<&mut [Complex32]> {
        let Self { banks, stages, inverter } = self;
        let Some((station, last)) = stages else {
            return inverter.run(banks, blocks, |first, piece| among_zeros(samples, start, first, piece));
        };
        let (start, spectra) = station.burst(start, samples);
        let width = last.width;
        inverter.run(last, blocks, |first, piece| among_zeros(&spectra, start * width, first * width, piece))
    }

    /// Sends a tone of this many cycles a sample.
    pub fn tone(&mut self, blocks: usize, frequency: f64) -> Result<&mut [Complex32]> {
        let Self { banks, stages, inverter } = self;
        match stages {
            Some((station, last)) => inverter.run(last, blocks, station.tone(frequency)),
            None => inverter.run(banks, blocks, |first, piece| {
                piece.fill(Complex32::ONE);
                mix(piece, frequency, first);
            }),
        }
    }
}

pub struct Chains<'a> {
    pub setup: Setup<'a>,
    /// The first group's output channel, which has the sizes of all.
    pub channel: OutputChannel,
    /// Every output channel from the lowest frequency up, each with the group that it is made from.
    pub outputs: Vec<(usize, OutputChannel)>,
    /// The transform of one period, planned when the first tone needs it.
    pub tone_fft: OnceLock<Arc<dyn Fft<f32>>>,
    chains: Vec<Mutex<Chain>>,
}

impl<'a> Chains<'a> {
    pub fn new(setup: &Setup<'a>) -> Result<Self> {
        let Setup { cascade, plan, engine, .. } = *setup;
        let geometry = plan.geometry;
        assert_eq!(geometry.polarisations, 1);
        if cascade.samples_for(0) > MAX_LEFT_OUT {
            return Err(EngineError::Unsupported(format!(
                "every run would first channelize {} spectra: use an earlier first spectrum",
                cascade.first_spectrum
            )));
        }
        let count = setup.options.thread_count().min(MAX_CHAINS);
        let blocks = geometry.fft_length.div_ceil(geometry.hop()) + 2;
        let options = Options {
            input: SampleFormat::F32,
            threads: NonZeroUsize::new(1),
            stream_blocks: Some(blocks as u64),
            ..setup.options.clone()
        };
        let spectra_bytes =
            geometry.spectra_for(blocks).saturating_mul(3 * geometry.width() * size_of::<Complex32>());
        let bytes = spectra_bytes.saturating_add(Driver::footprint(engine, plan, &options)?.host_bytes);
        check_memory(bytes.saturating_mul(count), "use fewer --threads or a shorter FFT length")?;
        let output = |group| {
            let mut channel = OutputChannel::of_group(&plan.inversion, group);
            channel.mixes_impulses |= !setup.loss.channels.is_empty();
            (group, channel)
        };
        let mut outputs = Vec::from_fn(geometry.groups, output);
        outputs.sort_by_key(|&(group, _)| plan.inversion.first_channel(group));
        let stages = |station: &Filterbank| -> Result<_> {
            let last = Cascade { station: None, ..cascade.clone() };
            let last = Banks::new(&last, station.output_channels(), geometry.hop(), &options)?;
            Ok((Station::new(station, &options)?, last))
        };
        let chain = |_| {
            let inverter = Inverter {
                loss: setup.loss.clone(),
                driver: Driver::new(engine, plan, &options)?,
                groups: outputs.iter().map(|&(group, _)| group).collect(),
                spectra: Vec::new(),
                output: Vec::new(),
            };
            let banks = Banks::new(cascade, 1, geometry.hop(), &options)?;
            Ok(Mutex::new(Chain {
                banks,
                stages: cascade.station.as_ref().map(stages).transpose()?,
                inverter,
            }))
        };
        let chains = (0..count).map(chain).collect::<Result<_>>()?;
        Ok(Self { setup: *setup, channel: output(0).1, outputs, tone_fft: OnceLock::new(), chains })
    }

    /// Runs every job, and gives the results in the jobs' order.
    pub fn map<J: Sync, R: Send>(
        &self,
        jobs: &[J],
        run: impl Fn(&mut Chain, &J) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let next = AtomicU64::new(0);
        let work = |chain: &Mutex<Chain>| {
            let mut chain = chain.lock().expect("a job does not panic");
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let taken = numbers.map_while(|number| Some((number, jobs.get(number as usize)?)));
            let taken = taken.inspect(|&(number, _)| (self.setup.progress)(number, jobs.len() as u64));
            taken.map(|(number, job)| Ok((number, run(&mut chain, job)?))).collect::<Result<Vec<_>>>()
        };
        let shares: Result<Vec<_>> = std::thread::scope(|scope| {
            let threads: Vec<_> = self.chains.iter().map(|chain| scope.spawn(|| work(chain))).collect();
            threads.into_iter().map(|thread| thread.join().expect("a job does not panic")).collect()
        });
        Ok(BTreeMap::from_iter(shares?.into_iter().flatten()).into_values().collect())
    }
}
