use std::time::Duration;

use ipfb_plan::Geometry;
use ipfb_signal::SampleFormat;

use crate::{EngineError, HostBuffer};

/// The sizes and formats of an engine's batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The inversion's sizes.
    pub geometry: Geometry,
    /// How spectra are stored.
    pub input: SampleFormat,
    /// How output samples are stored.
    pub output: SampleFormat,
    /// The most blocks in one batch.
    pub batch_blocks: usize,
    /// The most batches that can be submitted and not yet collected.
    pub in_flight: usize,
}

impl Layout {
    /// Bytes in one input spectrum.
    pub fn spectrum_bytes(&self) -> usize {
        self.geometry.width() * self.input.bytes()
    }

    /// Bytes in one block's output.
    pub fn block_bytes(&self) -> usize {
        self.geometry.block_samples() * self.geometry.series() * self.output.bytes()
    }

    /// The size of a batch's input buffer.
    pub fn input_capacity(&self) -> usize {
        self.geometry.spectra_for(self.batch_blocks) * self.spectrum_bytes()
    }

    /// The size of a batch's output buffer.
    pub fn output_capacity(&self) -> usize {
        self.batch_blocks * self.block_bytes()
    }

    /// Host memory for all the batches in flight.
    pub fn batch_bytes(&self) -> usize {
        self.in_flight * (self.input_capacity() + self.output_capacity())
    }
}

/// Consecutive blocks of a stream: their new spectra on the way in, and their samples on the way out.
pub struct Batch {
    layout: Layout,
    first_block: u64,
    blocks: usize,
    input: HostBuffer,
    output: HostBuffer,
    /// How long a device computed on this batch, without transfers. Host engines leave it empty.
    pub device_time: Option<Duration>,
}

impl Batch {
    /// A batch whose two buffers come from `allocate(bytes)`.
    pub fn new(
        layout: Layout,
        allocate: impl Fn(usize) -> Result<HostBuffer, EngineError>,
    ) -> Result<Self, EngineError> {
        let (input, output) = (allocate(layout.input_capacity())?, allocate(layout.output_capacity())?);
        Ok(Self { layout, first_block: 0, blocks: layout.batch_blocks, input, output, device_time: None })
    }

    /// Says which blocks the batch holds. Block 0 starts a new stream.
    pub fn assign(&mut self, first_block: u64, blocks: usize) {
        assert!((1..=self.layout.batch_blocks).contains(&blocks), "{blocks} blocks do not suit this batch");
        (self.first_block, self.blocks) = (first_block, blocks);
    }

    /// The layout that the batch was made for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of its first block in the stream.
    pub fn first_block(&self) -> u64 {
        self.first_block
    }

    /// How many blocks it holds.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// The spectra at the start of its first block that earlier batches brought: 2V, or none.
    pub fn known_spectra(&self) -> usize {
        if self.first_block == 0 { 0 } else { 2 * self.layout.geometry.overlap }
    }

    fn input_bytes(&self) -> usize {
        (self.layout.geometry.spectra_for(self.blocks) - self.known_spectra()) * self.layout.spectrum_bytes()
    }

    /// The new spectra.
    pub fn input(&self) -> &[u8] {
        &self.input[..self.input_bytes()]
    }

    /// The room for the new spectra, all of which must be filled.
    pub fn input_mut(&mut self) -> &mut [u8] {
        let bytes = self.input_bytes();
        &mut self.input[..bytes]
    }

    /// The output samples, once the batch has been collected.
    pub fn output(&self) -> &[u8] {
        &self.output[..self.blocks * self.layout.block_bytes()]
    }

    /// The input and the output together, for an engine.
    pub fn split(&mut self) -> (&[u8], &mut [u8]) {
        let (input, output) = (self.input_bytes(), self.blocks * self.layout.block_bytes());
        (&self.input[..input], &mut self.output[..output])
    }
}
