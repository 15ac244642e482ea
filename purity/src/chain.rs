//! The real channelizer and an engine, end to end, with one of each for every thread.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    sync::{Arc, Mutex, OnceLock},
};

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, EngineFactory, Layout, Options, Pages};
use ipfb_pipeline::{Driver, Progress, check_memory};
use ipfb_plan::{Cascade, Geometry, Plan};
use ipfb_reference::pulsar::Medium;
use ipfb_signal::{Complex32, SampleFormat, narrow};
use rustfft::Fft;

use crate::OutputChannel;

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

pub struct Chain {
    loss: Loss,
    channelizer: Channelizer,
    driver: Driver,
    piece: Vec<Complex32>,
    spectra: Vec<Complex32>,
    output: Vec<Complex32>,
}

impl Chain {
    /// The first output channel's first `blocks`, for the input that `fill(first time, samples)` gives.
    pub fn run(
        &mut self,
        blocks: usize,
        mut fill: impl FnMut(i64, &mut [Complex32]),
    ) -> Result<&mut [Complex32]> {
        let layout @ Layout { geometry, .. } = self.driver.layout();
        let wanted = ..geometry.spectra_for(blocks) * geometry.width();
        self.spectra.clear();
        for time in (0..).step_by(self.piece.len()) {
            if self.spectra.len() >= wanted.end {
                break;
            }
            fill(time, &mut self.piece);
            self.spectra.extend_from_slice(self.channelizer.push(&self.piece));
        }
        self.channelizer.finish();
        self.loss.apply(geometry, &mut self.spectra[wanted]);

        let spectra = cast_slice(&self.spectra[wanted]);
        self.output.resize(blocks * geometry.block_samples(), Complex32::ZERO);
        if (layout.output, geometry.groups) == (SampleFormat::F32, 1) {
            self.driver.invert_bytes(spectra, cast_slice_mut(&mut self.output))?;
        } else {
            let mut all = Pages::<u8>::new(blocks * layout.block_bytes())?;
            self.driver.invert_bytes(spectra, &mut all)?;
            for (time, sample) in self.output.iter_mut().enumerate() {
                *sample = narrow(layout.output.get(&all, time * geometry.groups));
            }
        }
        Ok(&mut self.output)
    }
}

pub struct Chains<'a> {
    pub setup: Setup<'a>,
    pub channel: OutputChannel,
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
        let decimation = cascade.decimation();
        let piece = PIECE.min(geometry.hop() * decimation / 4).max(Channelizer::TASK_SPECTRA * decimation);
        let chain = |_| {
            Ok(Mutex::new(Chain {
                loss: setup.loss.clone(),
                channelizer: Channelizer::new(cascade, 1, 1, &options)?,
                driver: Driver::new(engine, plan, &options)?,
                piece: vec![Complex32::ZERO; piece],
                spectra: Vec::new(),
                output: Vec::new(),
            }))
        };
        let mut channel = OutputChannel::new(&setup.plan.inversion);
        channel.mixes_impulses |= !setup.loss.channels.is_empty();
        let chains = (0..count).map(chain).collect::<Result<_>>()?;
        Ok(Self { setup: *setup, channel, tone_fft: OnceLock::new(), chains })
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
