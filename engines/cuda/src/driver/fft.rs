//! Batched transforms with cuFFT.

use std::{ptr::null_mut, sync::LazyLock};

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use ipfb_engine::EngineError;
use ipfb_signal::Complex32;

use super::{
    Address, Result, Stream,
    library::{Release, Wanted, library},
};
use crate::program::Fft;

const COMPLEX_TO_COMPLEX: u32 = 0x29;

type Handle = i32;

library!(Cufft {
    cufftGetVersion(*mut i32),
    cufftCreate(*mut Handle),
    cufftSetAutoAllocation(Handle, i32),
    cufftMakePlanMany64(Handle, i32, *mut i64, *mut i64, i64, i64, *mut i64, i64, i64, u32, i64, *mut usize),
    cufftSetStream(Handle, CUstream),
    cufftSetWorkArea(Handle, CUdeviceptr),
    cufftExecC2C(Handle, CUdeviceptr, CUdeviceptr, i32),
    cufftDestroy(Handle),
});

static CUFFT: LazyLock<std::result::Result<(Cufft, Release), String>> = LazyLock::new(|| {
    let wanted = Wanted { name: "cuFFT", file: "libcufft.so", package: "nvidia-cufft", lag: 1 };
    wanted.load(Cufft::load, |cufft| {
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (cufft.cufftGetVersion)(&raw mut version) };
        [version / 1000, version % 1000 / 100]
    })
});

fn cufft() -> Result<&'static Cufft> {
    CUFFT.as_ref().map(|(cufft, _)| cufft).map_err(|reason| EngineError::Unavailable(reason.clone()))
}

fn check(status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(EngineError::Failed(format!("cuFFT failed with status {status}"))) }
}

/// A batched, in-place cuFFT plan that uses a work area of ours.
pub struct FftPlan {
    cufft: &'static Cufft,
    handle: Handle,
    fft: Fft,
    pub work_bytes: usize,
}

impl FftPlan {
    pub fn check_library() -> Result<()> {
        cufft().map(drop)
    }

    pub fn new(fft: Fft) -> Result<Self> {
        let (cufft, mut handle) = (cufft()?, 0);
        // SAFETY: the pointer is to a live integer.
        check(unsafe { (cufft.cufftCreate)(&raw mut handle) })?;
        let mut plan = Self { cufft, handle, fft, work_bytes: 0 };
        let (mut length, count) = (fft.length as i64, fft.count as i64);
        let (step, kind, work) = (length, COMPLEX_TO_COMPLEX, &raw mut plan.work_bytes);
        let (make, dense) = (cufft.cufftMakePlanMany64, null_mut());
        // SAFETY: the handle is new, and rank 1 reads one length. Null layouts mean contiguous data.
        unsafe {
            check((cufft.cufftSetAutoAllocation)(handle, 0))?;
            check(make(handle, 1, &raw mut length, dense, 1, step, dense, 1, step, kind, count, work))?;
        }
        Ok(plan)
    }

    /// Says where the plan runs. Plans on one stream can share a work area.
    pub fn attach(&self, stream: &Stream, work_area: Address) -> Result<()> {
        // SAFETY: the plan and stream are alive, and the area is large enough.
        unsafe {
            check((self.cufft.cufftSetStream)(self.handle, stream.handle))?;
            check((self.cufft.cufftSetWorkArea)(self.handle, work_area.holding(self.work_bytes)))
        }
    }

    pub fn run(&self, data: Address) -> Result<()> {
        let data = data.holding(self.fft.length * self.fft.count * size_of::<Complex32>());
        let sign = if self.fft.inverse { 1 } else { -1 };
        // SAFETY: the buffer holds every transform of the batch.
        check(unsafe { (self.cufft.cufftExecC2C)(self.handle, data, data, sign) })
    }
}

impl Drop for FftPlan {
    fn drop(&mut self) {
        // SAFETY: the plan is ours.
        unsafe { (self.cufft.cufftDestroy)(self.handle) };
    }
}
