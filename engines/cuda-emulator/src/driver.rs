//! The entry points of the driver that ipfb uses. Handles are numbers, and device addresses are the host's.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    sync::Arc,
};

use crate::{
    Device, add,
    kernel::Kernel,
    memory::{CAPACITY, Guarded},
    nvrtc::write_text,
    require, variable, with_device,
};

/// An H100's.
const SHARED_BYTES: i32 = 227 << 10;

thread_local!(static HAS_CONTEXT: Cell<bool> = const { Cell::new(false) });

fn in_context(action: impl FnOnce(&mut Device) -> Result<(), String>) -> u32 {
    with_device(|device| {
        require(HAS_CONTEXT.get(), "this thread has no current context").and_then(|()| action(device))
    })
}

/// Declares entry points that cannot fail, and then those that need the device and a context.
macro_rules! entry_points {
    (simple { $($name:ident($($argument:tt)*) $body:block)* }) => {
        $(#[unsafe(no_mangle)] extern "C" fn $name($($argument)*) -> u32 { $body 0 })*
    };
    (with $device:ident { $($name:ident($($argument:tt)*) $body:block)* }) => {
        $(#[unsafe(no_mangle)] extern "C" fn $name($($argument)*) -> u32 { in_context(|$device| { $body Ok(()) }) })*
    };
}

entry_points!(simple {
    cuInit(_: u32) {}
    cuDriverGetVersion(version: &mut i32) {
        *version = variable("DRIVER").map_or(13_000, |given| given.parse().expect("a version is a number"));
    }
    cuDeviceGetCount(count: &mut i32) { *count = 1; }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal; }
    cuDevicePrimaryCtxRetain(context: &mut usize, _: i32) { *context = 1; }
    cuCtxSetCurrent(context: usize) { HAS_CONTEXT.set(context != 0); }
    cuDeviceGetAttribute(value: &mut i32, attribute: u32, _: i32) {
        *value = match attribute {
            39 => 2048,         // threads on a multiprocessor
            75 => 9,            // compute capability, major
            76 => 0,            // and minor
            97 => SHARED_BYTES, // shared memory that a block can ask for
            _ => panic!("attribute {attribute} is not emulated"),
        };
    }
    cuFuncGetAttribute(value: &mut i32, _: u32, _: usize) { *value = 0; }
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: &mut i32, _: usize, _: i32, _: usize) { *blocks = 0; }
    cuModuleUnload(_: usize) {}
    cuGraphInstantiateWithFlags(executable: &mut usize, graph: usize, _: u64) { *executable = graph; }
    cuGraphDestroy(_: usize) {}
    cuGraphExecDestroy(_: usize) {}
    cuEventDestroy_v2(_: usize) {}
    cuStreamDestroy_v2(_: usize) {}
});

entry_points!(with device {
    cuMemGetInfo_v2(free: &mut usize, total: &mut usize) { (*free, *total) = (device.memory.free_bytes(), CAPACITY); }
    cuMemAlloc_v2(address: &mut usize, bytes: usize) {
        require((1..=device.memory.free_bytes()).contains(&bytes), "the device is out of memory")?;
        let buffer = Guarded::new(bytes);
        *address = buffer.start;
        device.memory.device.insert(buffer.start, buffer);
    }
    cuMemHostAlloc(address: &mut usize, bytes: usize, _: u32) {
        let buffer = Guarded::new(bytes);
        *address = buffer.start;
        device.memory.pinned.insert(buffer.start, buffer);
    }
    cuMemFree_v2(address: usize) {
        device.streams.run_all()?;
        device.memory.device.remove(&address).ok_or("that device memory was not allocated")?;
    }
    cuMemFreeHost(address: usize) {
        device.streams.run_all()?;
        device.memory.pinned.remove(&address).ok_or("that host memory was not allocated")?;
    }

    cuMemcpyHtoDAsync_v2(target: usize, source: usize, bytes: usize, stream: usize) {
        copy(device, [source, target], &[target], bytes, stream)?;
    }
    cuMemcpyDtoHAsync_v2(target: usize, source: usize, bytes: usize, stream: usize) {
        copy(device, [source, target], &[source], bytes, stream)?;
    }
    cuMemcpyDtoDAsync_v2(target: usize, source: usize, bytes: usize, stream: usize) {
        require(source.abs_diff(target) >= bytes, "a copy's source and target overlap")?;
        copy(device, [source, target], &[source, target], bytes, stream)?;
    }
    cuMemsetD32Async(target: usize, value: u32, count: usize, stream: usize) {
        device.memory.check(target, 4 * count)?;
        device.streams.queue(stream, Arc::new(move || {
            // SAFETY: the range was checked, and memory is freed only after all queued work has run.
            unsafe { std::slice::from_raw_parts_mut(target as *mut u32, count) }.fill(value);
            Ok(())
        }))?;
    }

    cuStreamCreate(stream: &mut usize, _: u32) { *stream = device.streams.create(); }
    cuStreamSynchronize(stream: usize) {
        let end = device.streams.end_of(stream)?;
        device.streams.run_until(end)?;
    }
    cuEventCreate(event: &mut usize, _: u32) { *event = add(&mut device.streams.events, None); }
    cuEventRecord(event: usize, stream: usize) {
        device.streams.events[event - 1] = Some(device.streams.end_of(stream)?);
    }
    cuEventSynchronize(event: usize) {
        device.streams.events[event - 1].map_or(Ok(()), |moment| device.streams.run_until(moment))?;
    }
    cuStreamWaitEvent(stream: usize, event: usize, _: u32) {
        let moment = device.streams.events[event - 1].filter(|_| variable("SKIP_WAITS").is_none());
        moment.map_or(Ok(()), |moment| device.streams.queue_wait(stream, moment))?;
    }
    cuEventElapsedTime_v2(milliseconds: &mut f32, start: usize, end: usize) {
        let passed = |event: usize| device.streams.events[event - 1].is_some_and(|at| device.streams.has_passed(at));
        require(passed(start) && passed(end), "an event was timed before it had happened")?;
        *milliseconds = 0.0;
    }

    cuStreamBeginCapture_v2(stream: usize, _: u32) { device.streams.begin_capture(stream)?; }
    cuStreamEndCapture(stream: usize, graph: &mut usize) {
        *graph = device.streams.end_capture(stream)?;
        require(variable("NO_GRAPHS").is_none(), "the capture was made to fail")?;
    }
    cuGraphLaunch(graph: usize, stream: usize) {
        device.streams.graphs[graph - 1].clone().into_iter().try_for_each(|work| device.streams.queue(stream, work))?;
        if variable("STALE_REPLAY").is_some() {
            device.streams.graphs[graph - 1][0] = Arc::new(|| Ok(()));
        }
    }

    cuFuncSetAttribute(function: usize, attribute: u32, bytes: i32) {
        const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
        require(attribute == MAX_DYNAMIC_SHARED_BYTES && bytes <= SHARED_BYTES, "that is too much shared memory")?;
        device.kernels[function - 1].shared_limit = bytes as usize;
    }
});

fn copy(
    device: &mut Device,
    [source, target]: [usize; 2],
    on_device: &[usize],
    bytes: usize,
    stream: usize,
) -> Result<(), String> {
    on_device.iter().try_for_each(|&address| device.memory.check(address, bytes))?;
    let copy = move || {
        // SAFETY: the device's side was checked, and the driver's contract keeps the host's side alive.
        unsafe { (target as *mut u8).copy_from_nonoverlapping(source as *const u8, bytes) };
        Ok(())
    };
    device.streams.queue(stream, Arc::new(copy))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, room: i32, _: i32) -> u32 {
    const NAME: &str = "emulated CUDA device (no GPU)";
    assert!(NAME.len() < room as usize);
    // SAFETY: there is room, as just checked.
    unsafe { write_text(NAME, name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: &mut usize, image: *const c_char) -> u32 {
    // SAFETY: the image comes from the emulated NVRTC, which makes it a C string.
    let path = unsafe { CStr::from_ptr(image) }.to_string_lossy();
    in_context(|device| {
        *module = add(&mut device.kernels, Kernel::load(&path).map_err(|error| error.to_string())?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(function: &mut usize, module: usize, name: *const c_char) -> u32 {
    *function = module;
    in_context(|device| {
        // SAFETY: the driver's contract makes the name a C string.
        device.kernels[module - 1].name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    blocks: u32,
    grid_y: u32,
    grid_z: u32,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    shared_bytes: u32,
    stream: usize,
    arguments: *const *const u64,
    _: usize,
) -> u32 {
    in_context(|device| {
        require(
            [grid_y, grid_z, threads_z] == [1; 3],
            "only grids of one dimension and blocks of two are emulated",
        )?;
        let kernel = &device.kernels[function - 1];
        // SAFETY: the driver's contract gives a pointer for each parameter, all of which have 64 bits.
        let arguments = (0..kernel.arity).map(|index| unsafe { **arguments.add(index) }).collect();
        let work = kernel.launch(
            blocks,
            [threads_x, threads_y],
            shared_bytes as usize,
            arguments,
            &device.memory,
        )?;
        device.streams.queue(stream, work)
    })
}
