use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use cudarc::driver::{
    result,
    sys::{self, CUdevice_attribute as Attribute},
};
use ipfb_engine::EngineError;

use super::{Doing, Result};
use crate::DeviceLimits;

/// The first driver that has `cuEventElapsedTime_v2`.
const OLDEST_DRIVER: i32 = 12_080;

/// A GPU with its primary context, which lives as long as the process: making one takes a third of a second.
pub struct Device {
    context: sys::CUcontext,
    pub name: String,
    pub limits: DeviceLimits,
    pub multiprocessor_threads: usize,
}

// SAFETY: the driver lets every thread use a context, and the other fields never change.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

/// The newest CUDA that the driver supports, such as 12080 for 12.8, if there is a driver.
pub(super) static DRIVER_VERSION: LazyLock<Option<i32>> = LazyLock::new(|| {
    let mut version = 0;
    // SAFETY: this only loads NVIDIA's library, whose initialisers are sound, and gives it a live integer.
    unsafe { sys::is_culib_present().then(|| sys::cuDriverGetVersion(&raw mut version)) }.map(|_| version)
});

/// How many GPUs there are, or why none can be used.
static DEVICE_COUNT: LazyLock<std::result::Result<usize, String>> = LazyLock::new(|| {
    let version = DRIVER_VERSION.ok_or(
        "the NVIDIA driver (libcuda) was not found: the CUDA engines need an NVIDIA GPU and its driver, \
         version 570 or later, from nvidia.com/drivers",
    )?;
    match result::init().and_then(|()| result::device::get_count()) {
        Err(error) => Err(format!("the NVIDIA driver finds no usable GPU ({:?}): check nvidia-smi", error.0)),
        Ok(_) if version < OLDEST_DRIVER => Err(format!(
            "the NVIDIA driver supports only CUDA {}.{}: update it to version 570 or later",
            version / 1000,
            version % 1000 / 10
        )),
        Ok(count) => Ok(count as usize),
    }
});

impl Device {
    /// How many GPUs can be used.
    pub fn count() -> usize {
        *DEVICE_COUNT.as_ref().unwrap_or(&0)
    }

    /// Opens a GPU and makes it current on this thread.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPENED: Mutex<BTreeMap<usize, &'static Device>> = Mutex::new(BTreeMap::new());
        let count = DEVICE_COUNT.clone().map_err(EngineError::Unavailable)?;
        if ordinal >= count {
            let message = format!("there is no GPU {ordinal}: this machine has {count}, numbered from 0");
            return Err(EngineError::Unavailable(message));
        }
        super::check_compiler()?;
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        let device = match opened.get(&ordinal) {
            Some(device) => *device,
            None => *opened.entry(ordinal).or_insert(Box::leak(Box::new(Self::retain(ordinal)?))),
        };
        device.bind()?;
        Ok(device)
    }

    fn retain(ordinal: usize) -> Result<Self> {
        let device = result::device::get(ordinal as i32).doing("open the GPU")?;
        // SAFETY: the driver has just given this device.
        let attribute =
            |name| unsafe { result::device::get_attribute(device, name) }.doing("describe the GPU");
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let shared_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(Self {
            // SAFETY: as above.
            context: unsafe { result::primary_ctx::retain(device) }.doing("make a context")?,
            name: result::device::get_name(device).doing("name the GPU")?,
            limits: DeviceLimits {
                architecture: (10 * major + minor) as u32,
                shared_bytes: shared_bytes as usize,
            },
            multiprocessor_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?
                as usize,
        })
    }

    /// Makes this the current device of the calling thread.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { result::ctx::set_current(self.context) }.doing("select the GPU")
    }

    pub fn free_bytes(&self) -> Result<usize> {
        Ok(result::mem_get_info().doing("measure free memory")?.0)
    }
}
