use std::{collections::VecDeque, time::Duration};

use cudarc::driver::{result, sys};
use ipfb_engine::{Batch, Blocks};

use super::{Address, Doing, Result};

pub struct Event(sys::CUevent);

// SAFETY: see the module above.
unsafe impl Send for Event {}

impl Event {
    pub fn new() -> Result<Self> {
        result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).doing("make an event").map(Self)
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { result::event::synchronize(self.0) }.doing("finish a batch")
    }

    /// The time from `start` to this event. Both must have happened.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        // SAFETY: both events are alive.
        let milliseconds = unsafe { result::event::elapsed(start.0, self.0) }.doing("time a step")?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1000.0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}

/// Recorded steps. The buffers, kernels and FFT plans that they use must outlive it.
pub struct Graph(sys::CUgraphExec);

// SAFETY: see the module above.
unsafe impl Send for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours.
        let _ = unsafe { result::graph::exec_destroy(self.0) };
    }
}

/// A queue of work on the device. It owns each batch that it is copying, so the host cannot touch one early.
pub struct Stream {
    pub(super) handle: sys::CUstream,
    held: VecDeque<(Batch, Event)>,
}

// SAFETY: see the module above.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new() -> Result<Self> {
        let handle =
            result::stream::create(result::stream::StreamKind::NonBlocking).doing("make a stream")?;
        Ok(Self { handle, held: VecDeque::new() })
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { result::stream::synchronize(self.handle) }.doing("finish its work")
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { result::event::record(event.0, self.handle) }.doing("record an event")
    }

    /// Holds back later work until `event` has happened.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both are alive.
        unsafe { result::stream::wait_event(self.handle, event.0, flags) }.doing("order its streams")
    }

    /// Copies to the device, and waits.
    pub fn write(&self, target: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the target has room, and the source is borrowed until the stream has finished.
        unsafe { result::memcpy_htod_async(target.holding(bytes.len()), bytes, self.handle) }
            .doing("upload")?;
        self.finish()
    }

    /// Copies from the device, and waits.
    pub fn read(&self, source: Address, bytes: &mut [u8]) -> Result<()> {
        let source = source.holding(bytes.len());
        // SAFETY: the source is long enough, and the target is borrowed until the stream has finished.
        unsafe { result::memcpy_dtoh_async(bytes, source, self.handle) }.doing("download")?;
        self.finish()
    }

    pub fn copy(&self, source: Address, target: Address, bytes: usize) -> Result<()> {
        // SAFETY: both places have this many bytes.
        unsafe { result::memcpy_dtod_async(target.holding(bytes), source.holding(bytes), bytes, self.handle) }
            .doing("copy on the device")
    }

    pub fn fill(&self, target: Address, value: u32, count: usize) -> Result<()> {
        // SAFETY: the target holds that many values.
        unsafe { sys::cuMemsetD32Async(target.holding(4 * count), value, count, self.handle) }
            .result()
            .doing("set a value")
    }

    /// Sends a batch through the device, and holds it until [`Self::release`].
    ///
    /// The input goes to `input` on `upload`. `work` must queue the computation after that, and make this
    /// stream wait for it. This stream then brings the batch's output from `output`.
    pub fn round_trip(
        &mut self,
        mut batch: Batch,
        (upload, input): (&Self, Address),
        output: Address,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let returned = Event::new()?;
        let Blocks { input: spectra, output: samples, .. } = batch.split();
        let (input, output) = (input.holding(spectra.len()), output.holding(samples.len()));
        // SAFETY: the batch's buffers are on the heap, and stay untouched until both copies are done: it is
        // either held until `returned`, or dropped after both streams have finished.
        let queued = unsafe { result::memcpy_htod_async(input, spectra, upload.handle) }
            .doing("upload")
            .and_then(|()| work(self))
            .and_then(|()| {
                // SAFETY: as above.
                unsafe { result::memcpy_dtoh_async(samples, output, self.handle) }.doing("download")
            })
            .and_then(|()| self.record(&returned));
        match queued {
            Ok(()) => self.held.push_back((batch, returned)),
            Err(_) => drop((upload.finish(), self.finish())),
        }
        queued
    }

    /// How many batches are on their way.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Waits for the oldest batch to come back.
    pub fn release(&mut self) -> Result<Batch> {
        self.held.front().expect("a batch has been submitted").1.wait()?;
        Ok(self.held.pop_front().expect("it was there above").0)
    }

    /// Records the work that `queue` puts on this stream, without running it.
    pub fn capture(&self, queue: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive, and the capture is ended below whatever happens.
        unsafe { result::stream::begin_capture(self.handle, mode) }.doing("start a graph")?;
        let queued = queue();
        // SAFETY: the stream is capturing.
        let recording = unsafe { result::stream::end_capture(self.handle) }.doing("end a graph")?;
        let mut graph = std::ptr::null_mut();
        // SAFETY: the recording is ours, and the executable graph does not refer to it.
        let made = unsafe {
            let made = sys::cuGraphInstantiateWithFlags(&raw mut graph, recording, 0).result();
            let _ = result::graph::destroy(recording);
            made
        };
        let graph = made.doing("build a graph").map(|()| Graph(graph));
        queued.and(graph)
    }

    pub fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { result::graph::launch(graph.0, self.handle) }.doing("launch a graph")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.finish();
        // SAFETY: the stream is ours.
        let _ = unsafe { result::stream::destroy(self.handle) };
    }
}
