//! The CUDA engines.
//!
//! Both turn a plan into a [`Program`]: plain data that lists buffers, kernels and steps. One executor
//! runs either. The CUDA libraries are loaded when they are first needed, so building needs no toolkit.

mod cache;
#[allow(unsafe_code, reason = "this module wraps the CUDA libraries")]
mod driver;
mod engine;
mod executor;
mod factory;
mod program;
mod rounder;

pub use driver::{check_compiler, compile_strictly};
pub use factory::{Fused, Staged};
pub use program::{DeviceLimits, Kernel, Program, TileTuning, Tuning};
