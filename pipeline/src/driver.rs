use ipfb_engine::{Batch, Engine, EngineError, EngineFactory, Layout, Options, Probe, StepProfile};
use ipfb_plan::Plan;
use ipfb_signal::{Complex, Complex64, Component, SampleFormat, human_bytes};
use sysinfo::{MemoryRefreshKind, System};

/// Jobs this small are not worth the time that it takes to ask the system.
const UNCHECKED_BYTES: usize = 256 << 20;

/// Refuses a job that the system would kill for its memory. `remedy` says how to make it smaller.
pub fn check_memory(bytes: usize, remedy: &str) -> Result<(), EngineError> {
    if bytes <= UNCHECKED_BYTES {
        return Ok(());
    }
    // Where the system does not say, the allocation itself is the check.
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let available = system.available_memory().min(limit) as usize;
    if bytes <= available {
        return Ok(());
    }
    let [needed, available] = [bytes, available].map(human_bytes);
    Err(EngineError::Unsupported(format!("this needs {needed} of memory, and {available} is free: {remedy}")))
}

/// An engine with its batches, ready to invert any number of streams.
pub struct Driver {
    engine: Box<dyn Engine>,
    idle: Vec<Batch>,
}

impl Driver {
    /// Checks that the engine can run here, and that the machine has room for it.
    pub fn check(factory: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<(), EngineError> {
        factory.platform(options)?;
        check_memory(factory.check(plan, options)?.host_bytes, "use a shorter FFT length or fewer channels")
    }

    /// Builds the engine.
    pub fn new(factory: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<Self, EngineError> {
        Self::check(factory, plan, options)?;
        let engine = factory.build(plan, options)?;
        let idle = (0..engine.layout().in_flight).map(|_| engine.new_batch()).collect::<Result<_, _>>()?;
        Ok(Self { engine, idle })
    }

    /// The sizes and formats of the batches.
    pub fn layout(&self) -> Layout {
        self.engine.layout()
    }

    /// Inverts a stream of `blocks`. `read` fills each batch's input, and `write` gets the batches in order.
    pub fn run<E: From<EngineError>>(
        &mut self,
        blocks: u64,
        mut probe: Option<&mut dyn Probe>,
        mut read: impl FnMut(&mut Batch) -> Result<(), E>,
        mut write: impl FnMut(&mut Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let Layout { batch_blocks, in_flight, .. } = self.layout();
        let (mut next_block, mut outcome) = (0, Ok(()));
        // After a failure the batches in flight are still collected, so that another stream can follow.
        loop {
            let wants_more = outcome.is_ok() && next_block < blocks;
            if let Some(mut batch) = self.idle.pop_if(|_| wants_more) {
                batch.assign(next_block, (blocks - next_block).min(batch_blocks as u64) as usize);
                next_block += batch.blocks() as u64;
                outcome = read(&mut batch);
                match outcome {
                    Ok(()) => self.engine.submit(batch, probe.as_mut().map(|probe| &mut **probe as _))?,
                    Err(_) => self.idle.push(batch),
                }
            } else if self.idle.len() < in_flight {
                let mut batch = self.engine.collect()?;
                outcome = outcome.and_then(|()| write(&mut batch));
                self.idle.push(batch);
            } else {
                return outcome;
            }
        }
    }

    /// Inverts every whole block of spectra that are in memory, and gives `[time][series]`.
    pub fn invert<T: Component>(
        &mut self,
        spectra: &[Complex<T>],
        probe: Option<&mut dyn Probe>,
    ) -> Result<Vec<Complex64>, EngineError> {
        let Layout { geometry, input, output, .. } = self.layout();
        let blocks = geometry.blocks_in((spectra.len() / geometry.width()) as u64);
        let mut samples =
            vec![Complex64::ZERO; blocks as usize * geometry.block_samples() * geometry.series()];
        let (mut unread, mut unwritten) = (spectra, &mut samples[..]);
        let read = |batch: &mut Batch| {
            let next = unread.split_off(..batch.input().len() / input.bytes()).expect("the blocks are whole");
            T::FORMAT.convert(bytemuck::cast_slice(next), input, batch.input_mut());
            Ok::<_, EngineError>(())
        };
        self.run(blocks, probe, read, |batch| {
            let next = unwritten.split_off_mut(..batch.output().len() / output.bytes());
            let next = next.expect("there is room for every block");
            output.convert(batch.output(), SampleFormat::F64, bytemuck::cast_slice_mut(next));
            Ok(())
        })?;
        Ok(samples)
    }

    /// The time of each step of the last batch.
    pub fn profile(&mut self) -> Result<Vec<StepProfile>, EngineError> {
        self.engine.profile()
    }
}
