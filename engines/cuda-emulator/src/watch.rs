//! Follows every load and store of a launch, to find races between blocks and to count what memory is asked for.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::require;

const WARP_THREADS: u32 = 32;
const SECTOR_BYTES: usize = 32;

/// Kernels write only complex floats. Shared memory serves those to half a warp at a time, from this many banks.
const VALUE_BYTES: usize = 8;
const VALUE_BANKS: usize = 16;

/// One thread's load or store.
#[repr(C)]
pub struct Access {
    address: usize,
    bytes: usize,
    /// Where in the kernel's code it is made.
    site: usize,
    is_write: bool,
}

/// What a value of device memory has met in this launch.
struct Use {
    first_block: u32,
    is_shared: bool,
    is_written: bool,
}

/// What a launch asked of memory. A request is one load or store by a warp.
#[derive(Debug, Default)]
pub struct Counts {
    /// Requests to device memory.
    pub requests: usize,
    /// The sectors that those touched.
    pub sectors: usize,
    /// The sectors that would have held their values.
    pub least_sectors: usize,
    /// Requests to shared memory, by half a warp.
    pub shared_requests: usize,
    /// The further turns that those took because they met in a bank.
    pub bank_conflicts: usize,
}

#[derive(Default)]
pub struct Watch {
    device: Vec<Range<usize>>,
    shared: Range<usize>,
    uses: HashMap<usize, Use>,
    has_race: bool,
    /// How often each thread has come to each site since the last barrier.
    visits: HashMap<(u32, usize), u32>,
    /// The bytes of each request since then, by its first thread, site and visit.
    requests: HashMap<(u32, usize, u32), Vec<Range<usize>>>,
    counts: Counts,
}

impl Watch {
    pub fn new(device: Vec<Range<usize>>, shared: Range<usize>) -> Self {
        Self { device, shared, ..Self::default() }
    }

    pub fn note(&mut self, block: u32, thread: u32, &Access { address, bytes, site, is_write }: &Access) {
        let is_shared = self.shared.contains(&address);
        if !is_shared && !self.device.iter().any(|buffer| buffer.contains(&address)) {
            return;
        }
        let together = if is_shared { WARP_THREADS / 2 } else { WARP_THREADS };
        let visit = self.visits.entry((thread, site)).and_modify(|visits| *visits += 1).or_default();
        let request = (thread - thread % together, site, *visit);
        self.requests.entry(request).or_default().push(address..address + bytes);
        if !is_shared {
            let fresh = Use { first_block: block, is_shared: false, is_written: false };
            let used = self.uses.entry(address / VALUE_BYTES).or_insert(fresh);
            used.is_shared |= used.first_block != block;
            used.is_written |= is_write;
            self.has_race |= used.is_shared && used.is_written;
        }
    }

    /// Counts the requests that a block's threads have made on their way to a barrier, or to their end.
    pub fn close_requests(&mut self) {
        self.visits.clear();
        for (_, accesses) in self.requests.drain() {
            let distinct =
                |unit: usize| HashSet::<usize>::from_iter(accesses.iter().map(|bytes| bytes.start / unit));
            if self.shared.contains(&accesses[0].start) {
                let mut banks = [0; VALUE_BANKS];
                distinct(VALUE_BYTES).into_iter().for_each(|value| banks[value % VALUE_BANKS] += 1);
                self.counts.shared_requests += 1;
                self.counts.bank_conflicts += banks.into_iter().fold(1, usize::max) - 1;
            } else {
                // The compiler may move a complex float in two halves, which a GPU would not.
                let value_bytes = accesses[0].len().max(VALUE_BYTES);
                self.counts.requests += 1;
                self.counts.sectors += distinct(SECTOR_BYTES).len();
                self.counts.least_sectors +=
                    (distinct(value_bytes).len() * value_bytes).div_ceil(SECTOR_BYTES);
            }
        }
    }

    pub fn finish(self) -> Result<Counts, String> {
        require(
            !self.has_race,
            "two blocks of one launch touched the same address, and one of them wrote it",
        )?;
        Ok(self.counts)
    }
}
