use std::{ptr::null_mut, sync::LazyLock};

use cudarc::cufft::{result, sys};
use ipfb_engine::EngineError;
use ipfb_signal::Complex32;

use super::{Address, Result, Stream, missing_library};
use crate::program::Fft;

/// A batched, in-place cuFFT plan that uses a work area of ours.
pub struct FftPlan {
    handle: sys::cufftHandle,
    fft: Fft,
    pub work_bytes: usize,
}

fn failed(error: result::CufftError) -> EngineError {
    EngineError::Failed(format!("cuFFT failed: {:?}", error.0))
}

impl FftPlan {
    pub fn check_library() -> Result<()> {
        // SAFETY: this only loads NVIDIA's library, whose initialisers are sound.
        static PRESENT: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
        if *PRESENT { Ok(()) } else { Err(missing_library("cuFFT (libcufft)", "nvidia-cufft")) }
    }

    pub fn new(fft: Fft) -> Result<Self> {
        Self::check_library()?;
        let mut plan = Self { handle: result::create().map_err(failed)?, fft, work_bytes: 0 };
        let (mut length, count) = (fft.length as i64, fft.count as i64);
        let (distance, kind) = (length, sys::cufftType::CUFFT_C2C);
        // SAFETY: the handle is new, and rank 1 reads one length. Null layouts mean contiguous data.
        plan.work_bytes = unsafe {
            result::set_auto_allocation(plan.handle, false).map_err(failed)?;
            let length = &raw mut length;
            result::make_plan_many64(
                plan.handle,
                1,
                length,
                null_mut(),
                1,
                distance,
                null_mut(),
                1,
                distance,
                kind,
                count,
            )
        }
        .map_err(failed)?;
        Ok(plan)
    }

    /// Says where the plan runs. Plans on one stream can share a work area.
    pub fn attach(&self, stream: &Stream, work_area: Address) -> Result<()> {
        // SAFETY: the plan and stream are alive, and the area is large enough.
        unsafe {
            result::set_stream(self.handle, stream.handle.cast()).map_err(failed)?;
            result::set_work_area(self.handle, work_area.holding(self.work_bytes) as *mut _).map_err(failed)
        }
    }

    pub fn run(&self, data: Address) -> Result<()> {
        let data = data.holding(self.fft.length * self.fft.count * size_of::<Complex32>()) as *mut _;
        // SAFETY: the buffer holds every transform of the batch.
        unsafe { result::exec_c2c(self.handle, data, data, if self.fft.inverse { 1 } else { -1 }) }
            .map_err(failed)
    }
}

impl Drop for FftPlan {
    fn drop(&mut self) {
        // SAFETY: the plan is ours.
        let _ = unsafe { result::destroy(self.handle) };
    }
}
