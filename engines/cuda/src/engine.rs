//! Feeds a device: while one batch is computed and downloaded, the next is uploaded.

use ipfb_engine::{Batch, Engine, Layout, Probe, StepProfile};

use crate::{
    driver::{DeviceBuffer, Event, Graph, PinnedBuffer, Result, Stream},
    executor::{Executor, Ports},
    program::Extent,
};

/// The device's side of one batch in flight. It is free again once that batch has been collected.
struct Slot {
    /// The steps of a full batch in mid stream. Without it they are launched one by one.
    steady_state: Option<Graph>,
    ports: Ports,
    uploaded: Event,
    started: Event,
    computed: Event,
    _buffers: [DeviceBuffer; 2],
}

pub struct CudaEngine {
    // The streams come first, so that they finish before the memory that they use is freed.
    upload: Stream,
    download: Stream,
    slots: Vec<Slot>,
    executor: Executor,
    submitted: usize,
    last_extent: Extent,
}

fn steady_extent(layout: Layout) -> Extent {
    Extent { blocks: layout.batch_blocks, known_spectra: 2 * layout.geometry.overlap }
}

impl CudaEngine {
    pub fn new(executor: Executor) -> Result<Self> {
        let layout = executor.program.layout;
        let last_extent = steady_extent(layout);
        let slot = |_| {
            let buffers =
                [DeviceBuffer::new(layout.input_capacity())?, DeviceBuffer::new(layout.output_capacity())?];
            let ports = Ports { input: buffers[0].address(), output: buffers[1].address() };
            let steady_state = executor.capture(ports, last_extent)?;
            let (uploaded, started, computed) = (Event::new()?, Event::new()?, Event::new()?);
            Ok(Slot { steady_state, ports, uploaded, started, computed, _buffers: buffers })
        };
        let slots = (0..layout.in_flight).map(slot).collect::<Result<_>>()?;
        Ok(Self {
            upload: Stream::new()?,
            download: Stream::new()?,
            slots,
            executor,
            submitted: 0,
            last_extent,
        })
    }

    /// The slot of the batch that was submitted this many batches ago.
    fn slot_index(&self, ago: usize) -> usize {
        (self.submitted + self.slots.len() - ago) % self.slots.len()
    }
}

impl Engine for CudaEngine {
    fn layout(&self) -> Layout {
        self.executor.program.layout
    }

    fn new_batch(&self) -> Result<Batch> {
        self.executor.device.bind()?;
        Batch::new(self.layout(), |bytes| Ok(Box::new(PinnedBuffer::new(self.executor.device, bytes)?)))
    }

    fn submit(&mut self, batch: Batch, probe: Option<&mut dyn Probe>) -> Result<()> {
        let (layout, executor, upload) = (self.layout(), &self.executor, &self.upload);
        assert!(self.download.held() < self.slots.len(), "too many batches are in flight");
        assert_eq!(batch.layout(), layout, "the batch was made for another engine");
        executor.device.bind()?;
        let (slot, previous) = (&self.slots[self.slot_index(0)], &self.slots[self.slot_index(1)]);
        let first_block = batch.first_block();
        let extent = Extent { blocks: batch.blocks(), known_spectra: batch.known_spectra() };
        let known_bytes = extent.known_spectra * layout.spectrum_bytes();
        if executor.program.rereads_spectra && known_bytes > 0 {
            let consumed = self.last_extent.blocks * layout.geometry.hop() * layout.spectrum_bytes();
            upload.copy(previous.ports.input.offset(consumed), slot.ports.input, known_bytes)?;
        }

        let compute = &executor.stream;
        let input = (upload, slot.ports.input.offset(known_bytes));
        self.download.round_trip(batch, input, slot.ports.output, |download| {
            upload.record(&slot.uploaded)?;
            compute.wait_for(&slot.uploaded)?;
            executor.seek(first_block)?;
            compute.record(&slot.started)?;
            match (probe, &slot.steady_state) {
                (None, Some(graph)) if extent == steady_extent(layout) => compute.replay(graph)?,
                (probe, _) => executor.run(slot.ports, extent, probe.map(|probe| (probe, first_block)))?,
            }
            compute.record(&slot.computed)?;
            download.wait_for(&slot.computed)
        })?;
        self.submitted += 1;
        self.last_extent = extent;
        Ok(())
    }

    fn collect(&mut self) -> Result<Batch> {
        self.executor.device.bind()?;
        let slot = &self.slots[self.slot_index(self.download.held())];
        let mut batch = self.download.release()?;
        batch.device_time = Some(slot.computed.since(&slot.started)?);
        Ok(batch)
    }

    fn profile(&mut self) -> Result<Vec<StepProfile>> {
        assert!(self.submitted > 0 && self.download.held() == 0, "profiling needs a finished batch");
        self.executor.device.bind()?;
        self.executor.profile(self.slots[self.slot_index(1)].ports, self.last_extent)
    }
}

impl Drop for CudaEngine {
    fn drop(&mut self) {
        // The fields free their handles through the thread's current context.
        let _ = self.executor.device.bind();
        let _ = self.executor.stream.finish();
    }
}
