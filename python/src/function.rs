//! A Python function as an engine.

use std::sync::{Arc, Mutex, PoisonError};

use ipfb::{
    Options,
    engine::{
        Blocking, Blocks, Engine, EngineError, EngineFactory, Footprint, History, Platform, Probe, Processor,
    },
    plan::{Method, Plan},
    signal::SampleFormat,
};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

/// Calls `function` with the bytes of each batch's spectra, history and all, for the bytes of its samples.
#[derive(Clone)]
pub struct Function(Arc<(Py<PyAny>, Mutex<Option<PyErr>>)>);

impl Function {
    pub fn new(function: Py<PyAny>) -> Self {
        Self(Arc::new((function, Mutex::new(None))))
    }

    /// The first exception that it raised, with its traceback.
    pub fn take_exception(&self) -> Option<PyErr> {
        self.0.1.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn call(&self, spectra: Vec<u8>, output: &mut [u8]) -> Result<(), EngineError> {
        let called = Python::attach(|py| {
            let samples = self.0.0.bind(py).call1((PyArray1::from_vec(py, spectra),))?;
            output.copy_from_slice(samples.extract::<PyReadonlyArray1<'_, u8>>()?.as_slice()?);
            PyResult::Ok(())
        });
        called.map_err(|exception| {
            self.0.1.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(exception);
            EngineError::Failed("the function raised an exception".into())
        })
    }
}

impl EngineFactory for Function {
    fn name(&self) -> &'static str {
        "python"
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::Fft, Method::Dual]
    }

    fn platform(&self, _: &Options) -> Result<Platform, EngineError> {
        Ok(Platform { description: "a Python function".into(), threads: 1, is_real: true })
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        // A sweep's streams are short, and each goes through in one call.
        let layout = options.layout(plan, usize::MAX, SampleFormat::F32);
        Ok(Footprint { layout, form: "function", host_bytes: 2 * layout.batch_bytes(), device_bytes: 0 })
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        let layout = self.check(plan, options)?.layout;
        Ok(Blocking::engine(layout, Caller { function: self.clone(), history: History::new(&layout)? }))
    }
}

struct Caller {
    function: Function,
    history: History,
}

impl Processor for Caller {
    fn process(&mut self, blocks: Blocks<'_>, _: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let mut all = Vec::new();
        self.history.extend(blocks.first, blocks.input, |spectra| {
            (0..blocks.layout.geometry.spectra_for(blocks.count))
                .for_each(|time| all.extend_from_slice(spectra.get(time)));
        });
        self.function.call(all, blocks.output)
    }
}
