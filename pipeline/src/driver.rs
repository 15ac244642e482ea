use std::ops::Range;

use ipfb_engine::{
    Batch, Blocks, Engine, EngineError, EngineFactory, Footprint, Layout, Options, Probe, StepProfile,
};
use ipfb_plan::Plan;
use ipfb_signal::{Complex, Complex64, Component, SampleFormat, human_bytes};
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, System};

use crate::Outlet;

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
    let available =
        system.available_memory().min(limit).min(getrlimit(Resource::As).current.unwrap_or(u64::MAX))
            as usize;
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
    in_flight: usize,
}

impl Driver {
    /// What the engine would need for a plan, if it has that plan's method.
    pub fn footprint(
        factory: &dyn EngineFactory,
        plan: &Plan,
        options: &Options,
    ) -> Result<Footprint, EngineError> {
        let method = plan.inversion.method();
        let lacking = || {
            format!(
                "the engine {} has no {method} method: use --engine cpu, or another --method",
                factory.name()
            )
        };
        factory.methods().contains(&method).ok_or_else(|| EngineError::Unsupported(lacking()))?;
        factory.check(plan, options)
    }

    /// Checks that the engine can run here, and that the machine has room for it.
    pub fn check(factory: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<(), EngineError> {
        factory.platform(options)?;
        let footprint = Self::footprint(factory, plan, options)?;
        check_memory(footprint.host_bytes, "use a shorter FFT length or fewer channels")
    }

    /// Builds the engine.
    pub fn new(factory: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<Self, EngineError> {
        Self::check(factory, plan, options)?;
        Ok(Self { engine: factory.build(plan, options)?, idle: Vec::new(), in_flight: 0 })
    }

    /// The sizes and formats of the batches.
    pub fn layout(&self) -> Layout {
        self.engine.layout()
    }

    /// Starts `blocks` that start a stream or follow the last. `read` fills each batch, and `write` gets those that finish.
    ///
    /// After a failure nothing is left in flight, so that another stream can follow.
    fn submit<E: From<EngineError>>(
        &mut self,
        blocks: Range<u64>,
        mut probe: Option<&mut dyn Probe>,
        mut read: impl FnMut(&mut Batch) -> Result<(), E>,
        mut write: impl FnMut(&mut Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let layout = self.layout();
        let submitted = blocks.clone().step_by(layout.batch_blocks).try_for_each(|first| {
            if self.in_flight == layout.in_flight {
                write(self.collect()?)?;
            }
            let mut batch = self.idle.pop().map_or_else(|| self.engine.new_batch(), Ok)?;
            batch.assign(first, (blocks.end - first).min(layout.batch_blocks as u64) as usize);
            read(&mut batch)?;
            self.engine.submit(batch, probe.as_mut().map(|probe| &mut **probe as _))?;
            self.in_flight += 1;
            Ok(())
        });
        submitted.or_else(|error| self.drain(|_| Ok(())).and(Err(error)))
    }

    fn collect(&mut self) -> Result<&mut Batch, EngineError> {
        self.in_flight -= 1;
        Ok(self.idle.push_mut(self.engine.collect()?))
    }

    /// Waits for every batch in flight, and gives them to `write` until that fails.
    pub(crate) fn drain<E: From<EngineError>>(
        &mut self,
        mut write: impl FnMut(&mut Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut written = Ok(());
        while self.in_flight > 0 {
            let batch = self.collect()?;
            written = written.and_then(|()| write(batch));
        }
        written
    }

    /// Inverts `blocks` that start a stream or follow the last. `read` fills each batch, and `write` gets them in order.
    pub fn run<E: From<EngineError>>(
        &mut self,
        blocks: Range<u64>,
        probe: Option<&mut dyn Probe>,
        read: impl FnMut(&mut Batch) -> Result<(), E>,
        mut write: impl FnMut(&mut Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        self.submit(blocks, probe, read, &mut write).and_then(|()| self.drain(write))
    }

    /// Inverts `blocks` from their aligned new spectra. A device's last batches stay in flight until [`Self::drain`].
    pub(crate) fn feed(
        &mut self,
        blocks: Range<u64>,
        mut input: &[u8],
        outlet: &mut Outlet<'_>,
    ) -> Result<(), EngineError> {
        let layout = self.layout();
        let mut next_input =
            |bytes: usize| input.split_off(..bytes).expect("the spectra are those of the blocks");
        let Some(processor) = self.engine.processor() else {
            let rounding = outlet.rounding().filter(|_| self.engine.rounds());
            let read = |batch: &mut Batch| {
                batch.rounding = rounding;
                let buffer = batch.input_mut();
                buffer.copy_from_slice(next_input(buffer.len()));
                Ok(())
            };
            return self.submit(blocks, None, read, |batch| outlet.write_batch(batch));
        };
        let whole_output_bytes = (blocks.end - blocks.start) as usize * layout.block_bytes();
        let outputs = outlet.next(whole_output_bytes)?.chunks_mut(layout.output_capacity());
        blocks.step_by(layout.batch_blocks).zip(outputs).try_for_each(|(first, output)| {
            let count = output.len() / layout.block_bytes();
            let input = next_input(layout.new_bytes(first, count));
            processor.process(Blocks { layout, first, count, input, output, whole_output_bytes }, None)
        })
    }

    /// Inverts the first blocks of a stream, as many as fill `output`. It and their spectra must be aligned.
    pub fn invert_bytes(&mut self, spectra: &[u8], output: &mut [u8]) -> Result<(), EngineError> {
        let blocks = (output.len() / self.layout().block_bytes()) as u64;
        let mut outlet = Outlet::of_memory(output);
        self.feed(0..blocks, spectra, &mut outlet)?;
        self.drain(|batch| outlet.write_batch(batch))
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
        let mut unread = spectra;
        let mut unwritten = &mut samples[..];
        let read = |batch: &mut Batch| {
            let next = unread.split_off(..batch.input().len() / input.bytes()).expect("the blocks are whole");
            T::FORMAT.convert(bytemuck::cast_slice(next), input, batch.input_mut());
            Ok::<_, EngineError>(())
        };
        self.run(0..blocks, probe, read, |batch| {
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
