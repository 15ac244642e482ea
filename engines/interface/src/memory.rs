use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use bytemuck::Pod;
use ipfb_signal::human_bytes;
use memmap2::MmapMut;

use crate::EngineError;

/// Page-aligned host memory of any kind: ordinary, huge pages, or pinned for a device.
pub type HostBuffer = Box<dyn DerefMut<Target = [u8]> + Send + Sync>;

/// A zeroed, page-aligned array, in huge pages where the system gives them.
///
/// The passes stride through hundreds of megabytes, which with small pages misses the TLB on most accesses.
pub struct Pages<T> {
    map: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    /// Maps room for `length` values.
    pub fn new(length: usize) -> Result<Self, EngineError> {
        let bytes = length.saturating_mul(size_of::<T>());
        let map = MmapMut::map_anon(bytes).map_err(|error| {
            let size = human_bytes(bytes);
            EngineError::Unsupported(format!("cannot allocate {size} ({error}): use a shorter FFT length"))
        })?;
        // Only advice: where it is refused, small pages give the same results.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { map, element: PhantomData })
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map)
    }
}
