//! Shapes the tiles of `kernels/transform.cuh`.

use ipfb_plan::Plan;
use ipfb_signal::{Complex32, SampleFormat, narrow, phasor, prime_factors};

use super::{DeviceLimits, Kernel, Operand, Program, TileTuning};

/// The largest prime that gets a butterfly. SKA-Mid's 3,700 channels need this one.
pub(super) const MAX_PRIME: usize = 37;

const REGISTERS_PER_MULTIPROCESSOR: usize = 1 << 16;

/// Smaller blocks cannot be launched fast enough to fill a device.
const MIN_BLOCK_THREADS: usize = 128;

/// The radices of a transform, if every one has a butterfly.
pub(super) fn radices(length: usize, largest: usize) -> Option<Vec<usize>> {
    prime_factors(length)
        .iter()
        .all(|&prime| prime <= MAX_PRIME)
        .then(|| ipfb_signal::radices(length, largest))
}

/// Columns that are transformed together.
#[derive(Clone, Debug)]
pub(super) struct Tile {
    pub radices: Vec<usize>,
    columns: usize,
    threads: usize,
    stack: usize,
    resident_blocks: usize,
    tuning: TileTuning,
}

/// Shared memory for one column, with each digit's stride made odd.
fn column_bytes(radices: &[usize]) -> usize {
    match radices {
        [first, rest @ ..] if !rest.is_empty() => {
            first * rest.iter().rev().fold(1, |stride, radix| (stride * radix) | 1) * size_of::<Complex32>()
        }
        _ => 0,
    }
}

impl Tile {
    /// A tile of at least `min_columns`, if the device has room for one.
    pub fn new(
        mut radices: Vec<usize>,
        min_columns: usize,
        tuning: TileTuning,
        limits: DeviceLimits,
    ) -> Option<Self> {
        if radices.is_empty() {
            radices.push(1);
        }
        let column_bytes = column_bytes(&radices);
        let fitting = tuning.bytes.min(limits.shared_bytes) / column_bytes.max(1);
        let columns = 1 << fitting.clamp(min_columns, tuning.columns.max(min_columns)).ilog2();
        if columns * column_bytes > limits.shared_bytes {
            return None;
        }
        let (length, largest) = (radices.iter().product::<usize>(), *radices.iter().max()?);
        // An odd butterfly holds its inputs and its outputs at once.
        let largest_prime = prime_factors(length).first().copied().unwrap_or(1);
        let registers =
            tuning.registers.max(3 * largest + 16).max(5 * largest_prime + 24).next_multiple_of(8);
        let most_threads = tuning.threads.min(1 << (REGISTERS_PER_MULTIPROCESSOR / registers).ilog2());
        // The same number of butterflies for each thread of a column, as nearly as can be.
        let butterflies = length / largest;
        let threads = columns * butterflies.div_ceil(butterflies.div_ceil(most_threads / columns));
        let stack = (MIN_BLOCK_THREADS / threads).min(fitting / columns).max(1);

        let by_registers =
            REGISTERS_PER_MULTIPROCESSOR / (registers * (threads * stack).next_multiple_of(128));
        let by_memory = limits.shared_bytes / (stack * columns * column_bytes + 1024);
        let resident_blocks = by_registers.min(by_memory).max(1);
        Some(Self { radices, columns, threads, stack, resident_blocks, tuning })
    }

    /// A tile for a whole transform of `length`.
    pub fn of_length(
        length: usize,
        min_columns: usize,
        tuning: TileTuning,
        limits: DeviceLimits,
    ) -> Option<Self> {
        Self::new(radices(length, tuning.radix)?, min_columns, tuning, limits)
    }

    pub fn shared_bytes(&self) -> usize {
        self.stack * self.columns * column_bytes(&self.radices)
    }

    /// The columns that one block takes.
    pub fn block_columns(&self) -> usize {
        self.columns * self.stack
    }

    pub fn kernel(&self, name: &'static str, plan: &Plan, input: SampleFormat) -> Kernel {
        Kernel::new(name, plan, input, [self.threads, self.stack], self.shared_bytes())
            .radices("TILE_RADICES", &self.radices)
            .size("COLUMNS", self.columns)
            .size("STACK", self.stack)
            .size("SHARED_BYTES", self.shared_bytes())
            .size("RESIDENT_BLOCKS", self.resident_blocks)
            .size("BYPASS_L1", self.tuning.bypass_l1)
    }
}

impl Program {
    /// The twiddles of every digit but the last, `[digit][output][lower digits]`.
    pub(super) fn add_twiddles(&mut self, radices: &[usize], sign: i128) -> Operand {
        let mut table = Vec::new();
        for digit in 0..radices.len() - 1 {
            let span = radices[digit + 1..].iter().product::<usize>() as i128;
            let length = span * radices[digit] as i128;
            table.extend((0..length).map(|i| narrow(phasor(sign * (i / span) * (i % span), length))));
        }
        self.add_table(table.len(), move |_| table.clone())
    }
}
