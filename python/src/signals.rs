//! Test signals, and grading what becomes of them.

use std::{path::PathBuf, sync::Mutex};

use ipfb::{
    cases::{self, Description, Submission},
    pipeline::{Output, copy},
    plots::Document,
    signal::Complex32,
};
use numpy::{PyReadonlyArray3, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::{alone, arguments::Arguments, error, judging::Report};

#[pyclass(frozen, module = "ipfb._native")]
pub struct Generator {
    source: Mutex<cases::Generator>,
    /// Times and polarisations.
    #[pyo3(get)]
    shape: (u64, usize),
    /// As JSON, if the signal can be graded.
    #[pyo3(get)]
    description: Option<String>,
}

#[pymethods]
impl Generator {
    #[new]
    fn new(py: Python<'_>, signal: &str, own: &str, arguments: &Arguments) -> PyResult<Self> {
        let unknown = |remedy| error(format_args!("there is no signal '{signal}': {remedy}"));
        let signal = signal.parse().map_err(unknown)?;
        let own = serde_json::from_str(own).map_err(error)?;
        let source =
            py.detach(|| cases::Generator::new(signal, &own, &arguments.settings, false)).map_err(error)?;
        let description =
            source.description.as_ref().map(serde_json::to_string).transpose().map_err(error)?;
        let shape = (source.metadata.shape.times, source.metadata.shape.polarisations);
        Ok(Self { source: source.into(), shape, description })
    }

    fn fill(&self, py: Python<'_>, mut buffer: PyReadwriteArray1<'_, u8>) -> PyResult<()> {
        let buffer = Output::Memory(buffer.as_slice_mut()?);
        py.detach(|| copy(&mut *alone(&self.source)?, buffer, &|_, _| {}).map(drop).map_err(error))
    }
}

#[derive(FromPyObject)]
pub enum Graded<'py> {
    File(PathBuf),
    Samples(PyReadonlyArray3<'py, Complex32>),
}

#[pyfunction]
pub fn grade(
    py: Python<'_>,
    output: Graded<'_>,
    stimulus: (Option<PathBuf>, &str),
    stamp_early: Option<f64>,
    arguments: &Arguments,
) -> PyResult<Report> {
    let description = match stimulus {
        (Some(path), _) => Description::read(&path).map_err(error)?,
        (None, json) => serde_json::from_str(json).map_err(error)?,
    };
    let mut output = match output {
        Graded::File(path) => py.detach(|| Submission::read(&path)).map_err(error)?,
        Graded::Samples(samples) => {
            let [channels, polarisations] = [1, 2].map(|axis| samples.shape()[axis]);
            Submission::of_array("the array", samples.as_slice()?, channels, polarisations).map_err(error)?
        }
    };
    output.stamp_early = stamp_early;
    let graded = py.detach(|| description.grade(output, &arguments.settings, arguments.keys.clone()));
    graded.and_then(|(report, fit)| Document::of_purity(report, Some(fit))).map(Report).map_err(error)
}
