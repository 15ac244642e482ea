use std::{collections::BTreeMap, ops::Range};

use crate::require;

/// Small, so that tests reach the code that fits a batch to the device.
pub const CAPACITY: usize = 1 << 30;

/// A multiple of any page size.
const GUARD_BYTES: usize = 64 << 10;

/// Bytes of NaN that end where a page that cannot be touched begins.
pub struct Guarded {
    mapping: usize,
    mapped_bytes: usize,
    pub start: usize,
    bytes: usize,
}

impl Guarded {
    pub fn new(bytes: usize) -> Self {
        let open_bytes = bytes.next_multiple_of(GUARD_BYTES);
        let (mapped_bytes, flags) = (open_bytes + 2 * GUARD_BYTES, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping, and opens only its middle.
        let mapping = unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), mapped_bytes, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED, "the host is out of memory");
            assert_eq!(
                libc::mprotect(mapping.add(GUARD_BYTES), open_bytes, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            mapping.expose_provenance()
        };
        let guarded =
            Self { mapping, mapped_bytes, start: mapping + GUARD_BYTES + open_bytes - bytes, bytes };
        guarded.poison();
        guarded
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    pub fn poison(&self) {
        // SAFETY: the bytes are open, and only raw pointers ever refer to them.
        unsafe { (self.start as *mut u8).write_bytes(0xFF, self.bytes) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.mapping as *mut _, self.mapped_bytes) };
    }
}

/// Allocations by their first address.
#[derive(Default)]
pub struct Memory {
    pub device: BTreeMap<usize, Guarded>,
    pub pinned: BTreeMap<usize, Guarded>,
}

impl Memory {
    pub fn free_bytes(&self) -> usize {
        CAPACITY - self.device.values().map(|buffer| buffer.bytes).sum::<usize>()
    }

    /// Checks that a range lies within one allocation on the device.
    pub fn check(&self, address: usize, bytes: usize) -> Result<(), String> {
        let end = self.device.range(..=address).next_back().map_or(0, |(start, buffer)| start + buffer.bytes);
        require(address + bytes <= end, "a copy or an FFT goes outside its buffer")
    }
}
