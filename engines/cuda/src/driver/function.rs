use std::ffi::{CString, c_void};

use cudarc::driver::{
    result,
    sys::{self, CUfunction_attribute as Attribute},
};
use ipfb_engine::KernelResources;

use super::{Device, Doing, Result, Stream};
use crate::Kernel;

/// A kernel that is loaded on the device.
pub struct Function {
    module: sys::CUmodule,
    function: sys::CUfunction,
    threads: [u32; 2],
    shared_bytes: u32,
}

// SAFETY: see the module above.
unsafe impl Send for Function {}

impl Function {
    /// Loads the `binary` that NVRTC made of `kernel`.
    pub fn load(kernel: &Kernel, binary: &[u8]) -> Result<Self> {
        // SAFETY: the image is a whole binary from NVRTC.
        let module = unsafe { result::module::load_data(binary.as_ptr().cast()) }
            .doing("load a kernel (is NVRTC newer than the driver?)")?;
        let (threads, shared_bytes) = (kernel.threads.map(|count| count as u32), kernel.shared_bytes as u32);
        let mut loaded = Self { module, function: std::ptr::null_mut(), threads, shared_bytes };
        let name = CString::new(kernel.name).expect("kernel names hold no NUL");
        // SAFETY: the module is alive.
        loaded.function = unsafe { result::module::get_function(module, name) }.doing("find a kernel")?;
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is alive.
        unsafe { result::function::set_function_attribute(loaded.function, limit, shared_bytes as i32) }
            .doing("reserve shared memory")?;
        Ok(loaded)
    }

    /// Queues the kernel. `arguments` must be those of its signature, which no compiler checks.
    pub fn launch(&self, stream: &Stream, blocks: usize, arguments: &mut [u64]) -> Result<()> {
        let grid = (u32::try_from(blocks).expect("the batch was chosen to fit a grid"), 1, 1);
        let block = (self.threads[0], self.threads[1], 1);
        let mut pointers: Vec<*mut c_void> =
            arguments.iter_mut().map(|word| (&raw mut *word).cast()).collect();
        // SAFETY: every parameter of every kernel is 64 bits wide, and the driver copies them before it
        // returns. A kernel is given only device buffers, so it cannot reach the host's memory.
        unsafe {
            result::launch_kernel(self.function, grid, block, self.shared_bytes, stream.handle, &mut pointers)
        }
        .doing("launch a kernel")
    }

    pub fn resources(&self, device: &Device) -> Result<KernelResources> {
        // SAFETY: the function is alive.
        let attribute = |name| unsafe { result::function::get_function_attribute(self.function, name) };
        let (threads, shared_bytes) =
            ((self.threads[0] * self.threads[1]) as i32, self.shared_bytes as usize);
        // SAFETY: the function is alive.
        let blocks = unsafe {
            result::occupancy::max_active_block_per_multiprocessor(self.function, threads, shared_bytes)
        };
        let action = "describe a kernel";
        Ok(KernelResources {
            registers: attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS).doing(action)? as usize,
            local_bytes: attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES).doing(action)? as usize,
            shared_bytes,
            occupancy: f64::from(blocks.doing(action)? * threads) / device.multiprocessor_threads as f64,
        })
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: the module is ours.
        let _ = unsafe { result::module::unload(self.module) };
    }
}
