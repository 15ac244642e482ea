//! Sweeps, cases and their reports.

use std::{num::NonZeroUsize, path::PathBuf};

use ipfb::{
    cases::{self, Conditions, Job, Measurements, Suite},
    engine::EngineFactory,
    engines, formats,
    plots::{Bundle, tables},
    signal::Shard,
};
use pyo3::{prelude::*, types::PyBytes};

use crate::{arguments::Arguments, error, function::Function};

#[pyclass(frozen, module = "ipfb._native")]
pub struct Report {
    report: cases::Report,
    /// As `--json` prints it.
    #[pyo3(get)]
    json: String,
    /// As the command line prints it.
    #[pyo3(get)]
    text: String,
}

impl Report {
    fn bundle(&self, call: &str) -> Bundle {
        Bundle::of_report(&self.report, call, engines::DEFAULT.name())
    }
}

#[pymethods]
impl Report {
    fn files<'py>(&self, py: Python<'py>, call: &str) -> Vec<(String, Bound<'py, PyBytes>)> {
        py.detach(|| self.bundle(call))
            .0
            .into_iter()
            .map(|(name, bytes)| (name, PyBytes::new(py, &bytes)))
            .collect()
    }

    fn save(&self, py: Python<'_>, call: &str, folder: PathBuf, force: bool) -> PyResult<()> {
        py.detach(|| {
            let mut bundle = self.bundle(call);
            bundle.add(Bundle::RESULTS, format!("{}\n", self.json));
            formats::write_folder(&folder, bundle.0, Vec::new(), force).map_err(error)
        })
    }
}

#[pyfunction]
pub fn purity(py: Python<'_>, arguments: &Arguments, function: Option<Py<PyAny>>) -> PyResult<Report> {
    let (function, mut options) = (function.map(Function::new), arguments.options.clone());
    // A function need not be safe to call from several threads.
    options.threads = options.threads.or(NonZeroUsize::new(1).filter(|_| function.is_some()));
    let engine = function.as_ref().map_or(arguments.engine(), |function| function as &dyn EngineFactory);
    py.detach(|| {
        let job = Job::purity(arguments.settings.clone(), arguments.keys.clone()).map_err(error)?;
        let report = cases::Report::new(vec![job.run(engine, Conditions::new(&options))]);
        function.as_ref().and_then(Function::take_exception).map_or(Ok(()), Err)?;
        let purity = report.purity().map_err(error)?;
        let json = serde_json::to_string_pretty(&report.headed_by(purity)).map_err(error)?;
        Ok(Report { text: tables::of_purity(&report, purity), json, report })
    })
}

#[pyfunction]
pub fn verify(
    py: Python<'_>,
    arguments: &Arguments,
    paths: Vec<PathBuf>,
    only: Vec<String>,
    names: Vec<String>,
) -> PyResult<Report> {
    let named =
        names.iter().map(|name| engines::by_name(name)).collect::<Result<Vec<_>, _>>().map_err(error)?;
    py.detach(|| {
        engines::check_available(&named, &arguments.options).map_err(error)?;
        let jobs = cases::select(&paths, &only, &arguments.settings).map_err(error)?;
        let suite =
            Suite::new(&jobs, if named.is_empty() { &engines::ALL } else { &named }).map_err(error)?;
        let (conditions, mut known) = (Conditions::new(&arguments.options), Measurements::new());
        // A case at a time, so that an interrupt is heard.
        for shard in Shard::new(0, jobs.len() as u32).into_iter().flat_map(Shard::all) {
            known.extend(suite.share(shard, conditions, &|_, _, _| {}));
            Python::attach(|py| py.check_signals())?;
        }
        let report = suite.finish(known, conditions, &|_, _, _| {});
        report.check_something_ran().map_err(error)?;
        Ok(Report {
            text: tables::of_suite(&report),
            json: serde_json::to_string_pretty(&report).map_err(error)?,
            report,
        })
    })
}
