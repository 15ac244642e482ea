use std::{ops::Range, sync::mpsc};

use ipfb_engine::{
    Batch, Blocks, Engine, EngineError, EngineFactory, Footprint, Layout, Options, Probe, StepProfile,
};
use ipfb_plan::Plan;
use ipfb_signal::{Complex, Complex64, Component, SampleFormat, human_bytes};
use rustix::process::{Resource, getrlimit};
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
}

impl Driver {
    /// What the engine would need for a plan, if it has that plan's method.
    pub fn footprint(
        factory: &dyn EngineFactory,
        plan: &Plan,
        options: &Options,
    ) -> Result<Footprint, EngineError> {
        let method = plan.inversion.method();
        if !factory.methods().contains(&method) {
            let message = format!(
                "the engine {} has no {method} method: use --engine cpu, or another --method",
                factory.name()
            );
            return Err(EngineError::Unsupported(message));
        }
        factory.check(plan, options)
    }

    /// Checks that the engine can run here, and that the machine has room for it.
    pub fn check(factory: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<(), EngineError> {
        factory.platform(options)?;
        check_memory(
            Self::footprint(factory, plan, options)?.host_bytes,
            "use a shorter FFT length or fewer channels",
        )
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

    /// Inverts `blocks` that start a stream or follow the last. `read` fills each batch's input, and `write` gets the batches in order.
    pub fn run<E: From<EngineError>>(
        &mut self,
        blocks: Range<u64>,
        mut probe: Option<&mut dyn Probe>,
        mut read: impl FnMut(&mut Batch) -> Result<(), E>,
        mut write: impl FnMut(&mut Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let Layout { batch_blocks, in_flight, .. } = self.layout();
        let (mut next_block, blocks, mut outcome) = (blocks.start, blocks.end, Ok(()));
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

    /// The batches that are read and written while the engine has its own.
    fn overlap_batches(layout: Layout, blocks: u64) -> usize {
        blocks.div_ceil(layout.batch_blocks as u64).saturating_sub(layout.in_flight as u64).min(2) as usize
    }

    /// The memory that [`Self::run_overlapped`] adds for a stream of `blocks`, if there is room for it.
    pub fn overlap_bytes(layout: Layout, blocks: u64) -> usize {
        Self::overlap_batches(layout, blocks) * layout.batch_bytes() / layout.in_flight
    }

    /// As [`Self::run`], with `read` and `write` each on a thread of its own.
    ///
    /// `read` says how many of the batch's blocks it filled. Fewer than all of them end the stream.
    pub fn run_overlapped<E: From<EngineError> + Send>(
        mut self,
        blocks: u64,
        mut read: impl FnMut(&mut Batch) -> Result<usize, E> + Send,
        mut write: impl FnMut(&mut Batch) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let layout = self.layout();
        // The engine's own memory has not been touched yet, and is at most a few times that of its batches.
        let has_room =
            check_memory(Self::overlap_bytes(layout, blocks) + 3 * layout.batch_bytes(), "").is_ok();
        for _ in 0..if has_room { Self::overlap_batches(layout, blocks) } else { 0 } {
            self.idle.push(self.engine.new_batch()?);
        }
        // Batches go round, from the reader to the engine to the writer. Whichever stops, stops the next.
        let [(to_reader, empty), (to_engine, filled), (to_writer, inverted)] =
            [(); 3].map(|()| mpsc::channel::<Batch>());
        self.idle.drain(..).for_each(|batch| drop(to_reader.send(batch)));
        let reader = move || {
            for (first, mut batch) in (0..blocks).step_by(layout.batch_blocks).zip(empty) {
                batch.assign(first, (blocks - first).min(layout.batch_blocks as u64) as usize);
                let (wanted, count @ 1..) = (batch.blocks(), read(&mut batch)?) else { break };
                batch.assign(first, count);
                if to_engine.send(batch).is_err() || count < wanted {
                    break;
                }
            }
            Ok(())
        };
        let writer = move || {
            inverted
                .into_iter()
                .try_for_each(|mut batch| write(&mut batch).map(|()| drop(to_reader.send(batch))))
        };
        let engine = &mut self.engine;
        let invert = move || {
            let mut submitted = 0;
            for batch in filled {
                engine.submit(batch, None)?;
                submitted += 1;
                if submitted == layout.in_flight {
                    submitted -= 1;
                    drop(to_writer.send(engine.collect()?));
                }
            }
            (0..submitted).try_for_each(|_| engine.collect().map(|batch| drop(to_writer.send(batch))))
        };
        std::thread::scope(|scope| {
            let threads = [scope.spawn(reader), scope.spawn(writer)];
            let inverted = invert().map_err(E::from);
            threads
                .map(|thread| thread.join().expect("neither panics"))
                .into_iter()
                .chain([inverted])
                .collect()
        })
    }

    /// Inverts the blocks from `first` on that fill `output`, from their new spectra. Both must be aligned.
    pub fn invert_bytes(
        &mut self,
        first: u64,
        mut input: &[u8],
        mut output: &mut [u8],
        mut probe: Option<&mut dyn Probe>,
    ) -> Result<(), EngineError> {
        const WHOLE: &str = "the spectra and the room are those of the same blocks";
        let (layout, whole_output_bytes) = (self.layout(), output.len());
        let Some(processor) = self.engine.processor() else {
            return self.run(
                first..first + (output.len() / layout.block_bytes()) as u64,
                probe,
                |batch| {
                    let next = input.split_off(..batch.input().len()).expect(WHOLE);
                    batch.input_mut().copy_from_slice(next);
                    Ok(())
                },
                |batch| {
                    output
                        .split_off_mut(..batch.output().len())
                        .expect(WHOLE)
                        .copy_from_slice(batch.output());
                    Ok(())
                },
            );
        };
        for (first, output) in
            (first..).step_by(layout.batch_blocks).zip(output.chunks_mut(layout.output_capacity()))
        {
            let count = output.len() / layout.block_bytes();
            let input = input.split_off(..layout.new_bytes(first, count)).expect(WHOLE);
            processor.process(
                Blocks { layout, first, count, input, output, whole_output_bytes },
                probe.as_mut().map(|probe| &mut **probe as _),
            )?;
        }
        Ok(())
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
