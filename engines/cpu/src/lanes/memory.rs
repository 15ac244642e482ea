//! Stores that bypass the cache, and loads ahead of time.

use std::marker::PhantomData;

use fearless_simd::Simd;

use super::{Lanes, lane_count};

const LINE_BYTES: usize = 64;

/// Fetches some memory into the cache at the pace of other work, so that the two overlap.
#[derive(Clone, Copy, Default)]
pub struct Prefetcher<'a> {
    now: &'a [u8],
    then: &'a [u8],
    /// Cache lines for each eight values of work.
    pace: usize,
}

impl<'a> Prefetcher<'a> {
    /// Spreads two stretches of memory over work on this many values.
    pub fn new(now: &'a [u8], then: &'a [u8], values: usize) -> Self {
        Self { now, then, pace: (8 * (now.len() + then.len())).div_ceil(LINE_BYTES * values) }
    }

    /// Says that this many more values are being worked on.
    #[inline(always)]
    pub fn advance(&mut self, values: usize) {
        let bytes = (values * self.pace).div_ceil(8) * LINE_BYTES;
        let Some((next, rest)) = self.now.split_at_checked(bytes) else {
            self.now = std::mem::take(&mut self.then);
            return;
        };
        self.now = rest;
        Self::fetch(next);
    }

    /// Asks for all of `bytes` at once.
    #[inline(always)]
    pub fn fetch(bytes: &[u8]) {
        #[cfg(target_arch = "x86_64")]
        for line in bytes.chunks(LINE_BYTES) {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            // SAFETY: a prefetch cannot fault, and every x86-64 processor has it.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = bytes;
    }
}

/// A buffer whose interleaved parts several threads write.
pub struct SharedBuffer<'a> {
    start: *mut f32,
    floats: usize,
    bypass_cache: bool,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the buffer is only written, through writers whose makers promise to keep apart.
unsafe impl Sync for SharedBuffer<'_> {}

impl<'a> SharedBuffer<'a> {
    /// Bypassing the cache saves reading each line first, and suits data that would not stay there anyway.
    pub fn new(floats: &'a mut [f32], bypass_cache: bool) -> Self {
        Self { start: floats.as_mut_ptr(), floats: floats.len(), bypass_cache, borrow: PhantomData }
    }

    /// Runs `task` with a writer.
    ///
    /// # Safety
    /// Tasks that run at the same time must not write the same float.
    pub unsafe fn write_part(&self, task: impl FnOnce(SharedWriter<'_>)) {
        let Self { start, floats, bypass_cache, .. } = *self;
        task(SharedWriter { start, floats, bypass_cache, borrow: PhantomData });
        #[cfg(target_arch = "x86_64")]
        if bypass_cache {
            // SAFETY: every x86-64 processor has this fence, which orders the stores that bypassed the cache.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// One thread's access to a [`SharedBuffer`].
#[derive(Clone, Copy)]
pub struct SharedWriter<'a> {
    start: *mut f32,
    floats: usize,
    bypass_cache: bool,
    borrow: PhantomData<&'a [f32]>,
}

impl SharedWriter<'_> {
    /// Writes the first `floats` floats of `value` at `offset`.
    #[inline(always)]
    pub fn write<S: Simd>(self, offset: usize, value: Lanes<S>, floats: usize) {
        assert!(offset <= self.floats && floats <= (self.floats - offset).min(Lanes::<S>::FLOATS));
        // SAFETY: the floats are within the buffer, as just checked, and no other thread writes them.
        unsafe {
            let place = self.start.add(offset);
            if floats < Lanes::<S>::FLOATS {
                return write_some([value.re, value.im].as_ptr().cast(), place, floats);
            }
            // Only whole lines can skip the cache.
            if self.bypass_cache
                && size_of::<Lanes<S>>() >= LINE_BYTES
                && place.addr().is_multiple_of(LINE_BYTES)
            {
                stream::<S>(place, value.re);
                stream::<S>(place.add(lane_count::<S>()), value.im);
            } else {
                place.cast::<[S::f32s; 2]>().write_unaligned([value.re, value.im]);
            }
        }
    }
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[cold]
#[inline(never)]
unsafe fn write_some(source: *const f32, place: *mut f32, floats: usize) {
    // SAFETY: the caller's promise.
    unsafe { place.copy_from_nonoverlapping(source, floats) }
}

/// # Safety
/// `place` must be writable and aligned for the vector.
#[inline(always)]
unsafe fn stream<S: Simd>(place: *mut f32, vector: S::f32s) {
    // SAFETY: a vector exists only if the processor has the instructions of its width, and it is plain floats.
    unsafe {
        match size_of::<S::f32s>() {
            #[cfg(target_arch = "x86_64")]
            64 => std::arch::x86_64::_mm512_stream_ps(place, std::mem::transmute_copy(&vector)),
            #[cfg(target_arch = "x86_64")]
            32 => std::arch::x86_64::_mm256_stream_ps(place, std::mem::transmute_copy(&vector)),
            _ => place.cast::<S::f32s>().write(vector),
        }
    }
}
