use std::time::Duration;

use ipfb_plan::Geometry;
use ipfb_signal::{Packing, Rounding, SampleFormat};

use crate::{EngineError, HostBuffer};

/// A stream of heaps. A batch brings those that no earlier one has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heaps {
    /// How each holds its spectra.
    pub packing: Packing,
    /// The spectra of the first heap that lie before the first block.
    pub skipped: u64,
}

/// The sizes and formats of an engine's batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The inversion's sizes.
    pub geometry: Geometry,
    /// How spectra are stored.
    pub input: SampleFormat,
    /// What the spectra are unpacked from, if they do not come as they are.
    pub heaps: Option<Heaps>,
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

    /// The input comes in rows, which are spectra or heaps. Gives the spectra and the bytes in each.
    pub fn row(&self) -> (u64, usize) {
        self.heaps
            .map_or((1, self.spectrum_bytes()), |heaps| (heaps.packing.heap.times, heaps.packing.bytes()))
    }

    /// The rows of input that hold a stream's first `blocks`.
    pub fn rows_for(&self, blocks: u64) -> u64 {
        let spectra = blocks * self.geometry.hop() as u64 + 2 * self.geometry.overlap as u64;
        if blocks == 0 {
            0
        } else {
            (self.heaps.map_or(0, |heaps| heaps.skipped) + spectra).div_ceil(self.row().0)
        }
    }

    /// The spectra that a stream's first `rows` bring.
    pub fn spectra_in(&self, rows: u64) -> u64 {
        (rows * self.row().0).saturating_sub(self.heaps.map_or(0, |heaps| heaps.skipped))
    }

    /// Bytes in the new input of `count` blocks from `first` on.
    pub fn new_bytes(&self, first: u64, count: usize) -> usize {
        (self.rows_for(first + count as u64) - self.rows_for(first)) as usize * self.row().1
    }

    /// The size of a batch's input buffer. The first batch brings the most.
    pub fn input_capacity(&self) -> usize {
        self.new_bytes(0, self.batch_blocks)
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
    /// Has an engine that [rounds](crate::Engine::rounds) give integers in place of its floats.
    pub rounding: Option<Rounding>,
    /// The parts that were then too large.
    pub clipped: u64,
}

impl Batch {
    /// A batch whose two buffers come from `allocate(bytes)`.
    pub fn new(
        layout: Layout,
        allocate: impl Fn(usize) -> Result<HostBuffer, EngineError>,
    ) -> Result<Self, EngineError> {
        let (input, output) = (allocate(layout.input_capacity())?, allocate(layout.output_capacity())?);
        Ok(Self {
            layout,
            first_block: 0,
            blocks: layout.batch_blocks,
            input,
            output,
            device_time: None,
            rounding: None,
            clipped: 0,
        })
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

    fn output_bytes(&self) -> usize {
        let output = self.rounding.map_or(self.layout.output, |rounding| rounding.format);
        self.blocks * Layout { output, ..self.layout }.block_bytes()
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
        &self.output[..self.output_bytes()]
    }

    /// The input and the output together, for an engine.
    pub fn split(&mut self) -> Blocks<'_> {
        let (input, output) = (self.input_bytes(), self.output_bytes());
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
