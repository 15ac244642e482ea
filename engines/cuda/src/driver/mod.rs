//! Owning wrappers around the driver, NVRTC and cuFFT. All of the crate's `unsafe` is here.
//!
//! Each handle is made by its library, owned by one wrapper and destroyed once, in `drop`. The libraries
//! allow any thread to use a handle while the device's context is current on it.

mod compile;
mod device;
mod fft;
mod function;
mod library;
mod memory;
mod stream;

pub use compile::{check_compiler, compile_strictly};
use cudarc::driver::DriverError;
pub use device::Device;
pub use fft::FftPlan;
pub use function::Function;
use ipfb_engine::EngineError;
pub use memory::{Address, DeviceBuffer, PinnedBuffer};
pub use stream::{Event, Graph, Stream};

pub type Result<T> = std::result::Result<T, EngineError>;

/// Says what was being done when the driver failed.
trait Doing<T> {
    fn doing(self, action: &str) -> Result<T>;
}

impl<T> Doing<T> for std::result::Result<T, DriverError> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|error| EngineError::Failed(format!("CUDA failed to {action}: {:?}", error.0)))
    }
}
