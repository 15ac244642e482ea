//! Turns what the library finds odd about a file into Python's warnings.

use log::{LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

struct Warner;

impl Log for Warner {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("ipfb")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        Python::attach(|py| {
            let warn =
                |category| py.import("warnings")?.call_method1("warn", (record.args().to_string(), category));
            // A warning that the user has made an error has no caller here to be raised to.
            if let Err(error) =
                py.import("ipfb").and_then(|package| package.getattr("Assumption")).and_then(warn)
            {
                error.write_unraisable(py, None);
            }
        });
    }

    fn flush(&self) {}
}

/// From now on, gives each of the library's notes as an `ipfb.Assumption`.
pub fn warn() {
    if log::set_logger(&Warner).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}
