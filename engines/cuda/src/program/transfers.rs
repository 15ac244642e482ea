//! The kernels that let integers cross the bus in place of floats.

use ipfb_engine::Options;
use ipfb_plan::Plan;
use ipfb_signal::SampleFormat;

use super::{Kernel, Operand, Program, staged::transposer};

/// The kernel that unpacks heaps.
#[derive(Clone, Copy)]
pub(crate) struct Unpack {
    pub kernel: usize,
    pub blocks_per_heap: usize,
    /// The heap's channel for each of the plan's.
    pub sources: Operand,
}

impl Program {
    /// This program, with what it needs for any heaps in `options`.
    pub fn unpacking(mut self, plan: &Plan, options: &Options) -> Self {
        let Some((heaps, channels)) = &options.heaps else { return self };
        let (packing, times) = (heaps.packing, heaps.packing.heap.times as usize);
        let (kernel, blocks_per_heap) =
            transposer("unpack", plan, options.input, plan.geometry.width(), times);
        let kernel = kernel
            .format("Stored", packing.heap.format)
            .size("HEAP_TIMES", times)
            .size("HEAP_BYTES", packing.bytes())
            .size("SCALE_BYTES", packing.scale_bytes())
            .size("PACKET_CHANNELS", packing.packet_channels)
            .define("IS_POLARISATION_FIRST", packing.is_polarisation_first);
        let sources =
            Vec::from_iter(channels.iter().map(|source| source.map_or(u32::MAX, |channel| channel as u32)));
        let sources = self.add_table(sources.len(), move |_| sources.clone());
        self.unpack = Some(Unpack { kernel: self.add_kernel(kernel), blocks_per_heap, sources });
        self
    }
}

impl Kernel {
    /// The kernel that rounds floats to integers of 8 or 16 bits.
    pub fn rounding(format: SampleFormat) -> Self {
        Self::bare("round_output", [256, 1], 0)
            .format("Integer", format)
            .size("LARGEST", (1 << (format.bits() - 1)) - 1)
    }
}
