use std::{
    ops::{Deref, DerefMut},
    slice,
};

use cudarc::driver::{result, sys};

use super::{Device, Doing, Result};

/// A place in device memory, and how many bytes of its buffer follow it.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pointer: sys::CUdeviceptr,
    bytes: usize,
}

impl Address {
    pub fn offset(self, bytes: usize) -> Self {
        Self { pointer: self.holding(bytes) + bytes as u64, bytes: self.bytes - bytes }
    }

    /// The pointer, checked to have this many bytes behind it.
    pub fn holding(self, bytes: usize) -> sys::CUdeviceptr {
        assert!(bytes <= self.bytes, "{bytes} bytes do not fit the {} of a device buffer", self.bytes);
        self.pointer
    }
}

pub struct DeviceBuffer(Address);

impl DeviceBuffer {
    pub fn new(bytes: usize) -> Result<Self> {
        // SAFETY: the host never reads this memory directly, so it need not be initialised.
        let pointer = unsafe { result::malloc_sync(bytes.max(1)) }.doing("allocate device memory")?;
        Ok(Self(Address { pointer, bytes }))
    }

    pub fn address(&self) -> Address {
        self.0
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for work that still uses it.
        let _ = unsafe { result::free_sync(self.0.pointer) };
    }
}

/// Page-locked host memory, which a copy can use while the host goes on.
pub struct PinnedBuffer {
    device: &'static Device,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: this is plain memory with one owner.
unsafe impl Send for PinnedBuffer {}
// SAFETY: shared references only read it.
unsafe impl Sync for PinnedBuffer {}

impl PinnedBuffer {
    pub fn new(device: &'static Device, bytes: usize) -> Result<Self> {
        // No flags: write-combined memory would be very slow for the host to read.
        // SAFETY: the memory is zeroed below, before anything can read it.
        let start = unsafe { result::malloc_host(bytes.max(1), 0) }.doing("pin host memory")?.cast::<u8>();
        // SAFETY: the allocation has this many bytes.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { device, start, bytes })
    }
}

impl Deref for PinnedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the allocation is initialised, has this many bytes, and lives as long as `self`.
        unsafe { slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl DerefMut for PinnedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // A batch can outlive its engine, and end on any thread.
        let _ = self.device.bind();
        // SAFETY: the allocation is ours, and a stream that holds a batch finishes before letting it go.
        let _ = unsafe { result::free_host(self.start.cast()) };
    }
}
