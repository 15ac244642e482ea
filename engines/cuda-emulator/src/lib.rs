//! Stand-ins for the CUDA driver, NVRTC and cuFFT, so that the CUDA engines can be tested with no GPU.
//!
//! The `run` script puts this library in their place. It is built to show faults, and says nothing about speed:
//!
//! - Memory starts as NaN and ends at a guard page.
//! - A stream does its work only when something waits for it, so a missing wait reads stale data.
//! - A block's threads run one at a time from barrier to barrier, in alternating order.
//! - With `IPFB_EMULATOR_WATCH` it follows every load and store, which is slow. A race between blocks then fails
//!   the launch, and each launch's sectors and bank conflicts go to standard error.
//!
//! Tests plant faults with more variables, each of which starts with `IPFB_EMULATOR_`:
//!
//! | variable | effect |
//! |---|---|
//! | `EDIT=old=>new` | changes the kernels' source |
//! | `SKIP_WAITS` | streams ignore each other |
//! | `STALE_REPLAY` | a graph leaves out its first step from its second launch on |
//! | `NO_GRAPHS` | every capture fails |
//! | `NO_COMPILER` | every compilation fails |
//! | `DRIVER=12080` | the driver is of that version |

#![allow(unsafe_code, reason = "this is a C library, which runs foreign code on raw memory")]
#![allow(non_snake_case, reason = "the names are NVIDIA's")]

mod cufft;
mod driver;
mod kernel;
mod memory;
mod nvrtc;
mod streams;
mod watch;

use std::sync::{LazyLock, Mutex};

/// The one emulated device.
#[derive(Default)]
struct Device {
    memory: memory::Memory,
    streams: streams::Streams,
    kernels: Vec<kernel::Kernel>,
    ffts: Vec<cufft::Plan>,
}

/// Runs an entry point on the device, and gives its status. Every one of the libraries has 0 for success.
fn with_device(action: impl FnOnce(&mut Device) -> Result<(), String>) -> u32 {
    const INVALID: u32 = 1;
    static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);
    let outcome = action(&mut DEVICE.lock().expect("a panic in an entry point ends the process"));
    outcome.inspect_err(|message| eprintln!("CUDA emulator: {message}")).map_or(INVALID, |()| 0)
}

/// The value of one of the emulator's variables.
fn variable(name: &str) -> Option<String> {
    std::env::var(format!("IPFB_EMULATOR_{name}")).ok()
}

fn require(condition: bool, message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}

/// Appends an object, and gives its handle, which is never null.
fn add<T>(objects: &mut Vec<T>, object: T) -> usize {
    objects.push(object);
    objects.len()
}
