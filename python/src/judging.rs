//! Sweeps, cases, searches and their reports.

use std::{num::NonZeroUsize, path::PathBuf};

use ipfb::{
    Options,
    bench::Machine,
    cases::{self, Baseline, Conditions, Job, KernelTuning, Suite},
    engine::EngineFactory,
    engines, formats,
    plots::Document,
    purity::precision::Aims,
    signal::Shard,
    task::{Goal, Task},
};
use pyo3::{prelude::*, types::PyBytes};

use crate::{arguments::Arguments, error, function::Function};

#[pyclass(frozen, module = "ipfb._native")]
pub struct Report(pub Document);

#[pymethods]
impl Report {
    /// Whether it passed, and what the command line prints with `--json` and without.
    fn contents(&self) -> (bool, &str, &str) {
        (self.0.passed, &self.0.json, &self.0.text)
    }

    fn junit(&self, command: &str) -> String {
        self.0.junit(command)
    }

    fn files<'py>(&self, py: Python<'py>, call: &str) -> Vec<(String, Bound<'py, PyBytes>)> {
        let files = py.detach(|| self.0.files(call)).0;
        files.into_iter().map(|(name, bytes)| (name, PyBytes::new(py, &bytes))).collect()
    }

    fn save(&self, py: Python<'_>, call: &str, folder: PathBuf, force: bool) -> PyResult<()> {
        py.detach(|| formats::write_folder(&folder, self.0.files(call).0, Vec::new(), force).map_err(error))
    }
}

/// Makes a study in this many `parts`, so that an interrupt is heard between them.
fn run(task: &Task<'_>, options: &Options, parts: usize) -> PyResult<Report> {
    let mut study = task.study(Conditions::new(options), &|_| {}).map_err(error)?;
    let shards = Shard::new(0, parts as u32).unwrap_or(Shard::WHOLE).all();
    let share =
        |shard| Python::attach(|py| py.check_signals()).and_then(|()| study.share(shard).map_err(error));
    let shares = shards.map(share).collect::<PyResult<Vec<_>>>()?;
    study.merge(&shares, Machine::this()).map(Report).map_err(error)
}

fn purity_job(Arguments { settings, keys, .. }: &Arguments, case: Option<PathBuf>) -> PyResult<Job> {
    let job = match case {
        Some(path) => Job::purity_from(&path, settings, keys),
        None => Job::purity(settings.clone(), keys.clone()),
    };
    job.map_err(error)
}

#[pyfunction]
pub fn purity(
    py: Python<'_>,
    arguments: &Arguments,
    case: Option<PathBuf>,
    function: Option<Py<PyAny>>,
) -> PyResult<Report> {
    let function = function.map(Function::new);
    // A function need not be safe to call from several threads.
    let threads = arguments.options.threads.or(NonZeroUsize::new(1).filter(|_| function.is_some()));
    let engine = function.as_ref().map_or(arguments.engine, |function| function as &dyn EngineFactory);
    py.detach(|| {
        let task =
            Task { goal: Goal::Purity, jobs: vec![purity_job(arguments, case)?], engines: vec![engine] };
        let report = run(&task, &Options { threads, ..arguments.options.clone() }, 1);
        function.as_ref().and_then(Function::take_exception).map_or(report, Err)
    })
}

#[pyfunction]
pub fn verify(
    py: Python<'_>,
    arguments: &Arguments,
    paths: Vec<PathBuf>,
    only: Vec<String>,
    names: Vec<String>,
    against: Option<PathBuf>,
    shows_all: bool,
) -> PyResult<Report> {
    let named =
        names.iter().map(|name| engines::by_name(name).map_err(error)).collect::<PyResult<Vec<_>>>()?;
    py.detach(|| {
        engines::check_available(&named, &arguments.options).map_err(error)?;
        let jobs = cases::select(&paths, &only, &arguments.settings).map_err(error)?;
        let engines: Vec<_> = if named.is_empty() { engines::ALL.into() } else { named };
        let read = |path: PathBuf| Baseline::read(&path, &Suite::new(&jobs, &engines)?);
        let against = against.map(read).transpose().map_err(error)?;
        let task = Task { goal: Goal::Verify { against, shows_all }, jobs, engines };
        run(&task, &arguments.options, task.jobs.len())
    })
}

#[pyfunction]
pub fn precision(
    py: Python<'_>,
    arguments: &Arguments,
    case: Option<PathBuf>,
    aims: &str,
) -> PyResult<Report> {
    let aims = serde_json::from_str::<Aims>(aims).map_err(error)?.checked().map_err(error)?;
    let trials = aims.points.len() * aims.formats.len();
    py.detach(|| {
        let job = purity_job(arguments, case)?;
        let goal = Goal::Precision(Aims { margin_db: job.margin_db(), ..aims });
        let task = Task { goal, jobs: vec![job], engines: vec![engines::DEFAULT] };
        run(&task, &arguments.options, trials)
    })
}

#[pyfunction]
pub fn tune_kernels(py: Python<'_>, arguments: &Arguments, variants: Vec<String>) -> PyResult<Report> {
    let Arguments { settings, engine, options, .. } = arguments;
    let tuning = py.detach(|| KernelTuning::new(settings, *engine, options, &variants)).map_err(error)?;
    Ok(Report(Document::of_kernel_tuning(&tuning)))
}

#[pyfunction]
pub fn tune(
    py: Python<'_>,
    arguments: &Arguments,
    case: Option<PathBuf>,
    any_method: bool,
) -> PyResult<Report> {
    let conditions = Conditions::new(&arguments.options);
    let tune = || purity_job(arguments, case)?.tune(arguments.engine, any_method, conditions).map_err(error);
    Ok(Report(Document::of_tuning(&py.detach(tune)?)))
}
