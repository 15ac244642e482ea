//! The native half of the Python package. Samples cross as bytes, and the Python half gives them their shapes.

mod arguments;
mod files;
mod function;
mod judging;
mod notes;
mod signals;
mod streams;

use std::sync::{Mutex, MutexGuard};

use pyo3::{create_exception, exceptions::PyValueError, prelude::*};

create_exception!(
    ipfb,
    Error,
    PyValueError,
    "Bad input or settings, with the message that the command line gives."
);

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(cause.to_string())
}

/// Waiting here would hold the GIL against the thread that has the lock.
fn alone<T>(shared: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    shared.try_lock().map_err(|_| error("this object is in use: give each thread its own"))
}

#[pymodule]
mod _native {
    use ipfb::settings::Table;

    #[pymodule_export]
    use crate::{
        Error,
        arguments::Arguments,
        files::{FileInverter, FileReader},
        judging::{Report, precision, purity, tune, tune_kernels, verify},
        signals::{Generator, grade},
        streams::{Channelizer, Inverter, design, plan},
    };

    #[pymodule_init]
    fn start(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::notes::warn();
        Ok(())
    }

    /// The keywords that are settings.
    #[pyo3::pyfunction]
    fn setting_keys() -> Vec<&'static str> {
        ipfb::Settings::keys().collect()
    }

    /// The keywords that describe a test signal.
    #[pyo3::pyfunction]
    fn signal_keys() -> Vec<&'static str> {
        ipfb::cases::SignalSettings::FIELDS.iter().map(|field| field.key).collect()
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
