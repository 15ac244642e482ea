//! Runs the steps of a [`Program`] on a device.

use ipfb_engine::{Probe, StepProfile, Unit};
use ipfb_plan::Plan;
use ipfb_signal::Complex32;
use rayon::prelude::*;

use crate::{
    Program,
    driver::{Address, Device, DeviceBuffer, Event, FftPlan, Function, Graph, Result, Stream},
    program::{Extent, Operand, Step},
};

/// The device's copy of one batch.
#[derive(Clone, Copy)]
pub struct Ports {
    pub input: Address,
    pub output: Address,
}

/// A program with its kernels loaded and its buffers allocated.
pub struct Executor {
    // First, so that queued work finishes before anything that it uses is dropped.
    pub stream: Stream,
    pub device: &'static Device,
    pub program: Program,
    functions: Vec<Function>,
    ffts: Vec<FftPlan>,
    buffers: Vec<DeviceBuffer>,
    cursor: DeviceBuffer,
    _work_area: DeviceBuffer,
}

impl Executor {
    pub fn new(device: &'static Device, plan: &Plan, program: Program, ffts: Vec<FftPlan>) -> Result<Self> {
        let binaries = program.kernels.par_iter().map(|kernel| device.compile(kernel));
        let binaries = binaries.collect::<Result<Vec<_>>>()?;
        // While it waited, this thread may have done a task for another device.
        device.bind()?;
        let functions =
            program.kernels.iter().zip(&binaries).map(|(kernel, binary)| Function::load(kernel, binary));
        let functions = functions.collect::<Result<_>>()?;

        let stream = Stream::new()?;
        let mut buffers = Vec::new();
        for wanted in &program.buffers {
            let buffer = DeviceBuffer::new(wanted.bytes)?;
            if let Some(contents) = wanted.contents.as_ref().filter(|_| wanted.bytes > 0) {
                stream.write(buffer.address(), &contents(plan))?;
            }
            buffers.push(buffer);
        }
        let work_area = DeviceBuffer::new(ffts.iter().map(|fft| fft.work_bytes).max().unwrap_or(0))?;
        ffts.iter().try_for_each(|fft| fft.attach(&stream, work_area.address()))?;
        let cursor = DeviceBuffer::new(size_of::<u32>())?;
        Ok(Self { stream, device, program, functions, ffts, buffers, cursor, _work_area: work_area })
    }

    /// Records the steps as a graph, if the libraries allow it.
    pub fn capture(&self, ports: Ports, extent: Extent) -> Result<Option<Graph>> {
        // cuFFT may load its kernels when it first runs, which it cannot do while it is being recorded.
        (0..self.ffts.len()).try_for_each(|fft| self.queue(&Step::Fft(fft), ports))?;
        self.stream.finish()?;
        Ok(self.stream.capture(|| self.run(ports, extent, None)).ok())
    }

    /// Queues the unpacking of `rows` spectra on `stream`, from spectrum `skipped` of the first of some `heaps`.
    pub fn unpack(
        &self,
        stream: &Stream,
        heaps: Address,
        ports: Ports,
        [skipped, rows]: [u64; 2],
    ) -> Result<()> {
        let unpack = self.program.unpack.expect("the program is for heaps");
        let blocks = (skipped + rows).div_ceil(self.program.layout.row().0) as usize * unpack.blocks_per_heap;
        let [heaps, spectra, sources] =
            [heaps, ports.input, self.address(unpack.sources, ports)].map(|address| address.holding(0));
        self.functions[unpack.kernel].launch(stream, blocks, &mut [heaps, spectra, sources, skipped, rows])
    }

    /// Points the ring at a batch's first block. The cursor lives on the device, so one graph serves every batch.
    pub fn seek(&self, first_block: u64) -> Result<()> {
        let layout = self.program.layout;
        let ring_rows = layout.geometry.spectra_for(layout.batch_blocks) as u64;
        let row = first_block % ring_rows * layout.geometry.hop() as u64 % ring_rows;
        self.stream.fill(self.cursor.address(), row as u32, 1)
    }

    /// Queues every step. With a probe and the batch's first block, it also stops to show each stage.
    pub fn run(&self, ports: Ports, extent: Extent, mut probe: Option<(&mut dyn Probe, u64)>) -> Result<()> {
        for step in (self.program.steps)(extent) {
            self.queue(&step, ports)?;
            let (Step::Inspect { stage, buffer, values, scale }, Some((probe, first_block))) =
                (step, &mut probe)
            else {
                continue;
            };
            let series = self.program.layout.geometry.series();
            let mut samples = vec![Complex32::ZERO; values];
            for index in 0..extent.blocks * series {
                let place = self.address(buffer, ports).offset(index * values * size_of::<Complex32>());
                self.stream.read(place, bytemuck::cast_slice_mut(&mut samples))?;
                samples.iter_mut().for_each(|sample| *sample *= scale);
                let unit = Unit { block: *first_block + (index / series) as u64, series: index % series };
                probe.visit(stage, unit, &mut samples);
                samples.iter_mut().for_each(|sample| *sample /= scale);
                self.stream.write(place, bytemuck::cast_slice(&samples))?;
            }
        }
        Ok(())
    }

    /// Runs the steps again with a clock between them.
    pub fn profile(&self, ports: Ports, extent: Extent) -> Result<Vec<StepProfile>> {
        let steps = (self.program.steps)(extent);
        let events = (0..=steps.len()).map(|_| Event::new()).collect::<Result<Vec<_>>>()?;
        // An untimed run goes first, so that the host has queued the timed one before the device reaches it.
        self.run(ports, extent, None)?;
        self.stream.record(&events[0])?;
        for (step, done) in steps.iter().zip(&events[1..]) {
            self.queue(step, ports)?;
            self.stream.record(done)?;
        }
        self.stream.finish()?;

        let mut profile: Vec<StepProfile> = Vec::new();
        for (step, [start, end]) in steps.iter().zip(events.array_windows()) {
            let (name, resources) = match *step {
                Step::Launch { kernel, .. } => {
                    (self.program.kernels[kernel].name, Some(self.functions[kernel].resources(self.device)?))
                }
                Step::Fft(fft) => (self.program.ffts[fft].stage.name(), None),
                Step::Inspect { .. } => continue,
            };
            let seconds = end.since(start)?.as_secs_f64();
            match profile.iter_mut().find(|earlier| earlier.name == name) {
                Some(earlier) => earlier.seconds += seconds,
                None => profile.push(StepProfile { name: name.to_owned(), seconds, resources }),
            }
        }
        Ok(profile)
    }

    fn queue(&self, step: &Step, ports: Ports) -> Result<()> {
        match step {
            Step::Launch { kernel, blocks, operands } => {
                let word = |&operand| match operand {
                    Operand::Number(number) => number as u64,
                    buffer => self.address(buffer, ports).holding(0),
                };
                let mut arguments: Vec<u64> = operands.iter().map(word).collect();
                self.functions[*kernel].launch(&self.stream, *blocks, &mut arguments)
            }
            Step::Fft(fft) => self.ffts[*fft].run(self.address(self.program.ffts[*fft].buffer, ports)),
            Step::Inspect { .. } => Ok(()),
        }
    }

    fn address(&self, operand: Operand, ports: Ports) -> Address {
        match operand {
            Operand::Input => ports.input,
            Operand::Output => ports.output,
            Operand::Cursor => self.cursor.address(),
            Operand::Buffer(index) => self.buffers[index].address(),
            Operand::Number(_) => unreachable!("a number is no buffer"),
        }
    }
}
