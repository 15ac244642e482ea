//! The native half of the Python package. Samples cross as bytes, and the Python half gives them their shapes.

mod arguments;
mod files;
mod function;
mod judging;
mod streams;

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

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        Error,
        arguments::Arguments,
        files::{FileInverter, FileReader},
        judging::{Report, purity, verify},
        streams::{Channelizer, Inverter, design, plan},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
