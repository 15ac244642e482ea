//! Feeds a device: while one batch is computed and downloaded, the next is uploaded.

use ipfb_engine::{Batch, Engine, Heaps, Layout, Probe, StepProfile};
use ipfb_signal::Rounding;

use crate::{
    driver::{Address, DeviceBuffer, Event, Graph, PinnedBuffer, Result, Stream},
    executor::{Executor, Ports},
    program::Extent,
    rounder::Rounder,
};

/// The device's side of one batch in flight. It is free again once that batch has been collected.
struct Slot {
    /// The steps of a full batch in mid stream. Without it they are launched one by one.
    steady_state: Option<Graph>,
    ports: Ports,
    /// The last heap of the batch before, which may hold spectra of this one, and then this one's own.
    heaps: Address,
    integers: Address,
    rounder: Option<Rounder>,
    uploaded: Event,
    started: Event,
    computed: Event,
    _buffers: Vec<DeviceBuffer>,
}

pub struct CudaEngine {
    // The streams come first, so that they finish before the memory that they use is freed.
    upload: Stream,
    download: Stream,
    slots: Vec<Slot>,
    executor: Executor,
    submitted: usize,
    last_extent: Extent,
    last_input_bytes: usize,
}

fn steady_extent(layout: Layout) -> Extent {
    Extent { blocks: layout.batch_blocks, known_spectra: 2 * layout.geometry.overlap }
}

impl CudaEngine {
    pub fn new(executor: Executor) -> Result<Self> {
        let layout = executor.program.layout;
        let last_extent = steady_extent(layout);
        let slot = |_| {
            let buffers = executor
                .program
                .slot_bytes()
                .into_iter()
                .map(DeviceBuffer::new)
                .collect::<Result<Vec<_>>>()?;
            let [heaps, input, output, integers] = std::array::from_fn(|index| buffers[index].address());
            let ports = Ports { input, output };
            let steady_state = executor.capture(ports, last_extent)?;
            let (uploaded, started, computed) = (Event::new()?, Event::new()?, Event::new()?);
            Ok(Slot {
                steady_state,
                ports,
                heaps,
                integers,
                rounder: None,
                uploaded,
                started,
                computed,
                _buffers: buffers,
            })
        };
        let slots = (0..layout.in_flight).map(slot).collect::<Result<_>>()?;
        Ok(Self {
            upload: Stream::new()?,
            download: Stream::new()?,
            slots,
            executor,
            submitted: 0,
            last_extent,
            last_input_bytes: 0,
        })
    }

    /// Copies what the next batch needs of the last one's input into its own slot.
    fn keep_history(&self, extent: Extent, first_block: u64) -> Result<()> {
        let layout = self.layout();
        let [slot, previous] = [0, 1].map(|ago| &self.slots[self.slot_index(ago)]);
        if self.executor.program.rereads_spectra && extent.known_spectra > 0 {
            let consumed = self.last_extent.blocks * layout.geometry.hop() * layout.spectrum_bytes();
            let known_bytes = extent.known_spectra * layout.spectrum_bytes();
            self.upload.copy(previous.ports.input.offset(consumed), slot.ports.input, known_bytes)?;
        }
        match layout.heaps.filter(|_| first_block > 0) {
            Some(heaps) => self.upload.copy(
                previous.heaps.offset(self.last_input_bytes),
                slot.heaps,
                heaps.packing.bytes(),
            ),
            None => Ok(()),
        }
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
        let (layout, index) = (self.layout(), self.slot_index(0));
        assert!(self.download.held() < self.slots.len(), "too many batches are in flight");
        assert_eq!(batch.layout(), layout, "the batch was made for another engine");
        self.executor.device.bind()?;
        let rounding = batch.rounding;
        if let Some(Rounding { format, .. }) = rounding
            && self.slots[index].rounder.as_ref().is_none_or(|rounder| rounder.format != format)
        {
            self.slots[index].rounder = Some(Rounder::new(self.executor.device, format)?);
        }
        let first_block = batch.first_block();
        let extent = Extent { blocks: batch.blocks(), known_spectra: batch.known_spectra() };
        let input_bytes = batch.input().len();
        self.keep_history(extent, first_block)?;

        let (executor, slot, upload) = (&self.executor, &self.slots[index], &self.upload);
        let compute = &executor.stream;
        let new_spectra = slot.ports.input.offset(extent.known_spectra * layout.spectrum_bytes());
        let input = layout.heaps.map_or(new_spectra, |heaps| slot.heaps.offset(heaps.packing.bytes()));
        let output = if rounding.is_some() { slot.integers } else { slot.ports.output };
        self.download.round_trip(batch, (upload, input), output, |download| {
            if let Some(Heaps { packing, skipped }) = layout.heaps {
                // Counted from the start of the first heap, which has been begun unless that count is zero.
                let first =
                    skipped + first_block * layout.geometry.hop() as u64 + extent.known_spectra as u64;
                let heaps = if first_block == 0 || first.is_multiple_of(packing.heap.times) {
                    input
                } else {
                    slot.heaps
                };
                let rows = (layout.geometry.spectra_for(extent.blocks) - extent.known_spectra) as u64;
                let ports = Ports { input: new_spectra, ..slot.ports };
                executor.unpack(upload, heaps, ports, [first % packing.heap.times, rows])?;
            }
            upload.record(&slot.uploaded)?;
            compute.wait_for(&slot.uploaded)?;
            executor.seek(first_block)?;
            compute.record(&slot.started)?;
            match (probe, &slot.steady_state) {
                (None, Some(graph)) if extent == steady_extent(layout) => compute.replay(graph)?,
                (probe, _) => executor.run(slot.ports, extent, probe.map(|probe| (probe, first_block)))?,
            }
            if let Some((rounding, rounder)) = rounding.zip(slot.rounder.as_ref()) {
                let values = extent.blocks * layout.block_bytes() / layout.output.bytes();
                rounder.queue(compute, rounding, [slot.ports.output, slot.integers], values)?;
            }
            compute.record(&slot.computed)?;
            download.wait_for(&slot.computed)
        })?;
        self.submitted += 1;
        self.last_extent = extent;
        self.last_input_bytes = input_bytes;
        Ok(())
    }

    fn collect(&mut self) -> Result<Batch> {
        self.executor.device.bind()?;
        let slot = &self.slots[self.slot_index(self.download.held())];
        let mut batch = self.download.release()?;
        batch.device_time = Some(slot.computed.since(&slot.started)?);
        batch.clipped = batch.rounding.and(slot.rounder.as_ref()).map_or(Ok(0), Rounder::clipped)?;
        Ok(batch)
    }

    fn rounds(&self) -> bool {
        true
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
