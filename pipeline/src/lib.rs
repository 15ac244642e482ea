//! Read, process, write: the one streaming driver, and the jobs on files that use it.

mod driver;

pub use driver::{Driver, check_memory};
