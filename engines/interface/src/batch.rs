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

    /// The spectra at the start of this block that earlier ones brought: 2V, or none.
    pub fn known_spectra(&self, block: u64) -> usize {
        if block == 0 { 0 } else { 2 * self.geometry.overlap }
    }

    /// Bytes in the new spectra of `count` blocks from `first` on.
    pub fn new_bytes(&self, first: u64, count: usize) -> usize {
        (self.geometry.spectra_for(count) - self.known_spectra(first)) * self.spectrum_bytes()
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

/// The blocks of one batch, in memory that may be the caller's own.
pub struct Blocks<'a> {
    /// The sizes and formats.
    pub layout: Layout,
    /// The number of the first in the stream. Block 0 starts a new stream.
    pub first: u64,
    /// How many there are, at most [`Layout::batch_blocks`].
    pub count: usize,
    /// The spectra that no earlier batch brought.
    pub input: &'a [u8],
    /// The buffer for their samples.
    pub output: &'a mut [u8],
    /// The size of the memory that `output` is part of, which tells whether it can be in a cache.
    pub whole_output_bytes: usize,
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
        self.layout.known_spectra(self.first_block)
    }

    fn input_bytes(&self) -> usize {
        self.layout.new_bytes(self.first_block, self.blocks)
    }

    /// The new spectra.
    pub fn input(&self) -> &[u8] {
        &self.input[..self.input_bytes()]
    }

    /// The buffer for the new spectra, all of which must be filled.
    pub fn input_mut(&mut self) -> &mut [u8] {
        let bytes = self.input_bytes();
        &mut self.input[..bytes]
    }

    /// The output samples, once the batch has been collected.
    pub fn output(&self) -> &[u8] {
        &self.output[..self.blocks * self.layout.block_bytes()]
    }

    /// The input and the output together, for an engine.
    pub fn split(&mut self) -> Blocks<'_> {
        let (input, output) = (self.input_bytes(), self.blocks * self.layout.block_bytes());
        let (input, output) = (&self.input[..input], &mut self.output[..output]);
        Blocks {
            layout: self.layout,
            first: self.first_block,
            count: self.blocks,
            whole_output_bytes: output.len(),
            input,
            output,
        }
    }
}
