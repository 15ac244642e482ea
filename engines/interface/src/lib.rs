//! The one interface to every inversion engine.
//!
//! An [`EngineFactory`] says whether it can run a [`Plan`] here, and builds an [`Engine`]. The caller fills
//! [`Batch`]es with spectra, submits them in order, and collects them with their output. Each spectrum is
//! handed over once: an engine keeps the history that it needs.

mod batch;
mod blocking;
mod history;
mod memory;

use std::num::NonZeroUsize;

pub use batch::{Batch, Blocks, Heaps, Layout};
pub use blocking::{Blocking, Processor};
pub use history::{History, Spectra};
use ipfb_plan::{Method, Plan};
use ipfb_signal::{Complex32, SampleFormat, Stage};
pub use memory::{HostBuffer, Pages};
use serde::{Deserialize, Serialize};

/// Why an engine did not do its work.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// This machine lacks what the engine needs.
    #[error("{0}")]
    Unavailable(String),
    /// The engine cannot run this plan here, usually for want of memory.
    #[error("{0}")]
    Unsupported(String),
    /// The engine broke while it was built or run.
    #[error("{0}")]
    Failed(String),
}

/// How an engine is to run. None of this changes its output by more than rounding.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// How the spectra are stored.
    pub input: SampleFormat,
    /// CPU threads; by default one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The SIMD level of the CPU engine, by name; by default the widest that the processor has.
    pub simd: Option<String>,
    /// The GPU's number.
    pub device: usize,
    /// Blocks in each batch; by default as many as suit the engine.
    pub batch_blocks: Option<NonZeroUsize>,
    /// The longest stream that will come, so that a short one gets small buffers.
    pub stream_blocks: Option<u64>,
    /// For a part of a band, the output channels of the whole, whose rounding errors the part is then to repeat.
    pub whole_groups: Option<usize>,
    /// Which of its [`Variants`] the engine is to run; by default the one that it remembers for the plan.
    pub variant: Option<String>,
    /// For an engine that [unpacks heaps](EngineFactory::unpacks_heaps): those that come in place of spectra, and
    /// which of their channels each of the plan's is. A channel with none is zero.
    pub heaps: Option<(Heaps, Vec<Option<usize>>)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            input: SampleFormat::F32,
            threads: None,
            simd: None,
            device: 0,
            batch_blocks: None,
            stream_blocks: None,
            whole_groups: None,
            variant: None,
            heaps: None,
        }
    }
}

impl Options {
    /// The number of CPU threads to use.
    pub fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// The layout of an engine that would like batches of about `samples` input values, and has `output`.
    pub fn layout(&self, plan: &Plan, samples: usize, output: SampleFormat) -> Layout {
        let geometry = plan.geometry;
        let preferred = samples / (geometry.fft_length * geometry.width());
        let wanted = self.batch_blocks.map_or(preferred, NonZeroUsize::get) as u64;
        let batch_blocks = wanted.min(self.stream_blocks.unwrap_or(u64::MAX)).max(1) as usize;
        let heaps = self.heaps.as_ref().map(|&(heaps, _)| heaps);
        Layout { geometry, input: self.input, heaps, output, batch_blocks, in_flight: 1 }
    }
}

/// What an engine runs on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Platform {
    /// The instruction set or the GPU.
    pub description: String,
    /// The CPU threads that do the work.
    pub threads: usize,
    /// False on an emulator, whose times say nothing about any real device.
    pub is_real: bool,
}

/// The forms that the roofline knows the cost of.
pub mod form {
    /// Window, FFT, stitch, a long inverse FFT, and discard.
    pub const STAGED: &str = "staged";
    /// Across channels, and then along time.
    pub const TWO_PASSES: &str = "two passes";
    /// Along time, across channels, and along time again.
    pub const THREE_PASSES: &str = "three passes";
    /// Across channels, and then the synthesis filter.
    pub const DUAL_FILTER: &str = "dual filter";
}

/// What an engine will be like once it is built.
#[derive(Clone, Debug, PartialEq)]
pub struct Footprint {
    /// The sizes and formats of its batches.
    pub layout: Layout,
    /// How it computes the inversion: one of [`form`], or an outside engine's own words.
    pub form: &'static str,
    /// Host memory, with its batches.
    pub host_bytes: usize,
    /// Bytes of device memory.
    pub device_bytes: usize,
}

/// One block of one output series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    /// The block's number in the stream.
    pub block: u64,
    /// The output channel times the number of polarisations, plus the polarisation.
    pub series: usize,
}

/// Sees, and may change, an engine's data between stages.
pub trait Probe: Send {
    /// Called for every unit after each stage. A unit's stages come in order; units may interleave.
    fn visit(&mut self, stage: Stage, unit: Unit, samples: &mut [Complex32]);
}

/// Where the time of one batch went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepProfile {
    /// The pass, stage or kernel.
    pub name: String,
    /// How long it took.
    pub seconds: f64,
    /// What a GPU kernel of ours uses.
    #[serde(flatten)]
    pub resources: Option<KernelResources>,
}

/// What a GPU kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelResources {
    /// Registers for each thread.
    pub registers: usize,
    /// Local memory for each thread, which is where registers spill to.
    pub local_bytes: usize,
    /// Shared memory for each block.
    pub shared_bytes: usize,
    /// The share of a multiprocessor's threads that can be resident, from 0 to 1.
    pub occupancy: f64,
}

/// A kind of engine.
pub trait EngineFactory: Sync {
    /// The name that `--engine` takes.
    fn name(&self) -> &'static str;

    /// The stages whose data the engine hands to a [`Probe`].
    fn stages(&self) -> &'static [Stage] {
        &[]
    }

    /// The methods that it has.
    fn methods(&self) -> &'static [Method] {
        &[Method::Fft]
    }

    /// Whether it can be given a recording's heaps as they are, through [`Options::heaps`].
    fn unpacks_heaps(&self) -> bool {
        false
    }

    /// How many devices [`Options::device`] can choose from.
    fn devices(&self) -> usize {
        1
    }

    /// What the engine would run on, or why it is [`EngineError::Unavailable`].
    fn platform(&self, options: &Options) -> Result<Platform, EngineError>;

    /// What the engine would need for a plan of one of its methods, without allocating it.
    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError>;

    /// Builds the engine, with all the memory that it will use.
    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError>;

    /// Its variants, if it has any.
    fn variants(&self) -> Option<&dyn Variants> {
        None
    }
}

/// Builds of one engine that give the same output, of which only a trial can tell the fastest.
///
/// A variant is a list of changes, separated by commas. The empty one is the engine's default.
pub trait Variants {
    /// The changes that are worth a trial, in rounds. The best of each round is kept for the next.
    fn rounds(&self) -> &'static [&'static [&'static str]];

    /// Gets some variants ready to build, and leaves out those that would repeat an earlier one.
    fn prepare(
        &self,
        plan: &Plan,
        options: &Options,
        variants: Vec<String>,
    ) -> Result<Vec<String>, EngineError>;

    /// Makes a variant the default for this shape on this kind of device.
    fn remember(&self, plan: &Plan, options: &Options, variant: &str) -> Result<(), EngineError>;
}

/// A built engine.
pub trait Engine: Send {
    /// The sizes and formats of its batches.
    fn layout(&self) -> Layout;

    /// An empty batch, in the kind of memory that the engine moves fastest.
    fn new_batch(&self) -> Result<Batch, EngineError>;

    /// Starts work on a batch, which must start a stream or follow the last one submitted.
    ///
    /// At most [`Layout::in_flight`] batches may be waiting to be collected.
    fn submit(&mut self, batch: Batch, probe: Option<&mut dyn Probe>) -> Result<(), EngineError>;

    /// Waits for the oldest submitted batch.
    fn collect(&mut self) -> Result<Batch, EngineError>;

    /// The time of each step of the last batch. Every batch must have been collected.
    fn profile(&mut self) -> Result<Vec<StepProfile>, EngineError>;

    /// Whether it obeys [`Batch::rounding`].
    fn rounds(&self) -> bool {
        false
    }

    /// The way to work straight on a caller's memory, if the engine has one.
    fn processor(&mut self) -> Option<&mut dyn Processor> {
        None
    }
}
