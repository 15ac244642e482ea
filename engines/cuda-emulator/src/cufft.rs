//! cuFFT's batched, contiguous, in-place complex transform, on rustfft.

use std::{slice, sync::Arc};

use rustfft::{FftDirection, FftPlanner, num_complex::Complex32};

use crate::{add, require, with_device};

const COMPLEX_TO_COMPLEX: u32 = 0x29;

#[derive(Clone, Copy, Default)]
pub struct Plan {
    length: usize,
    count: usize,
    stream: usize,
    work_area: usize,
}

impl Plan {
    /// The real library needs as much for a long transform.
    fn bytes(self) -> usize {
        self.length * self.count * size_of::<Complex32>()
    }
}

fn with_plan(handle: u32, change: impl FnOnce(&mut Plan) -> Result<(), String>) -> u32 {
    with_device(|device| change(&mut device.ffts[handle as usize - 1]))
}

#[unsafe(no_mangle)]
extern "C" fn cufftGetVersion(version: &mut i32) -> u32 {
    // That of CUDA 13.
    *version = 12_000;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cufftCreate(handle: &mut u32) -> u32 {
    with_device(|device| {
        *handle = add(&mut device.ffts, Plan::default()) as u32;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufftSetAutoAllocation(handle: u32, automatic: i32) -> u32 {
    with_plan(handle, |_| require(automatic == 0, "only the caller's own work area is emulated"))
}

#[unsafe(no_mangle)]
extern "C" fn cufftMakePlanMany64(
    handle: u32,
    rank: i32,
    length: &usize,
    input_layout: usize,
    _: i64,
    _: i64,
    output_layout: usize,
    _: i64,
    _: i64,
    kind: u32,
    count: usize,
    work_bytes: &mut usize,
) -> u32 {
    with_plan(handle, |plan| {
        (plan.length, plan.count) = (*length, count);
        *work_bytes = plan.bytes();
        require(
            (rank, input_layout, output_layout, kind) == (1, 0, 0, COMPLEX_TO_COMPLEX),
            "that plan is not emulated",
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufftSetStream(handle: u32, stream: usize) -> u32 {
    with_plan(handle, |plan| {
        plan.stream = stream;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufftSetWorkArea(handle: u32, work_area: usize) -> u32 {
    with_plan(handle, |plan| {
        plan.work_area = work_area;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufftExecC2C(handle: u32, input: usize, output: usize, sign: i32) -> u32 {
    with_device(|device| {
        let plan = device.ffts[handle as usize - 1];
        require(input == output, "only transforms in place are emulated")?;
        [input, plan.work_area]
            .into_iter()
            .try_for_each(|address| device.memory.check(address, plan.bytes()))?;
        let direction = if sign < 0 { FftDirection::Forward } else { FftDirection::Inverse };
        let fft = FftPlanner::new().plan_fft(plan.length, direction);
        let transform = move || {
            // SAFETY: the range was checked, and memory is freed only after all queued work has run.
            fft.process(unsafe {
                slice::from_raw_parts_mut(input as *mut Complex32, plan.length * plan.count)
            });
            Ok(())
        };
        device.streams.queue(plan.stream, Arc::new(transform))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cufftDestroy(handle: u32) -> u32 {
    with_plan(handle, |plan| {
        *plan = Plan::default();
        Ok(())
    })
}
