//! Recordings on disk.

use std::{path::PathBuf, sync::Mutex};

use ipfb::{
    formats::{Contents, Files, FormatError, Reader, Shape, dada::Header, require_of},
    pipeline::{ChannelSelection, InvertJob, RunContext},
    plan::Metadata,
    settings::Purpose,
    signal::SampleFormat,
};
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use crate::{alone, arguments::Arguments, error};

/// The fields of [`Files`].
type Named = (Vec<PathBuf>, Vec<PathBuf>, bool, bool, Option<PathBuf>);

fn open(named: Named, contents: Contents) -> Result<Reader, FormatError> {
    let (paths, weights, no_weights, polarisation_first, header) = named;
    let reader =
        Reader::open_files(&Files { paths, header, weights, no_weights, polarisation_first }, contents)?;
    let is_file = reader.storage().is_seekable;
    require_of!(reader.path(), is_file, "a pipe has no length, which an array needs: name a file");
    reader.check_readable().map(|()| reader)
}

/// Times, channels, polarisations and bits.
fn sizes(shape: Shape) -> (u64, usize, usize, usize) {
    (shape.times, shape.channels, shape.polarisations, shape.format.bits())
}

#[pyclass(frozen, module = "ipfb._native")]
pub struct FileReader {
    reader: Mutex<Reader>,
    #[pyo3(get)]
    shape: (u64, usize, usize, usize),
    #[pyo3(get)]
    header: Vec<(String, String)>,
    #[pyo3(get)]
    is_real: bool,
    /// The UTC of the first sample that will be read.
    #[pyo3(get)]
    start_utc: Option<String>,
    #[pyo3(get)]
    sample_time_us: Option<f64>,
}

#[pymethods]
impl FileReader {
    #[new]
    fn new(py: Python<'_>, files: Named, start: u64) -> PyResult<Self> {
        let opened = py.detach(|| -> Result<Self, FormatError> {
            let mut reader = open(files, Contents::Either)?;
            let Metadata { shape, keys, mut observation, .. } = reader.metadata()?.clone();
            let Shape { times, is_real, .. } = shape;
            let path = reader.path();
            require_of!(path, reader.format().has_metadata, "this is a .npy file: use numpy.load");
            require_of!(path, start <= times, "it has {times} times, so none starts at {start}: give less");
            reader.seek(start)?;
            observation.advance(start);
            let start_utc = observation.start.map(|start| start.to_string());
            let sample_time_us = observation.sample_time.map(|time| time.to_f64());
            let reader = reader.into();
            let header = keys.iter().map(|(key, value)| (Header::shown(key), Header::shown(value))).collect();
            Ok(Self { reader, shape: sizes(shape), header, is_real, start_utc, sample_time_us })
        });
        opened.map_err(error)
    }

    fn read(&self, py: Python<'_>, mut buffer: PyReadwriteArray1<'_, u8>) -> PyResult<()> {
        let buffer = buffer.as_slice_mut()?;
        let format = if self.shape.3 == 64 { SampleFormat::F64 } else { SampleFormat::F32 };
        py.detach(|| alone(&self.reader)?.read_floats(format, buffer).map(drop).map_err(error))
    }
}

#[pyclass(frozen, module = "ipfb._native")]
pub struct FileInverter {
    job: Mutex<Option<InvertJob>>,
    arguments: Py<Arguments>,
    #[pyo3(get)]
    shape: (u64, usize, usize, usize),
    #[pyo3(get)]
    has_polarisation_axis: bool,
    #[pyo3(get)]
    assumptions: Vec<String>,
}

fn context(Arguments { engine, options, .. }: &Arguments) -> RunContext<'_> {
    RunContext { engine: *engine, options, memory_limit: None, progress: &|_, _| {} }
}

#[pymethods]
impl FileInverter {
    #[new]
    fn new(
        py: Python<'_>,
        arguments: Py<Arguments>,
        files: Named,
        range: Option<&str>,
        zapped: Option<&str>,
    ) -> PyResult<Self> {
        py.detach(|| {
            let range = range.map(str::parse).transpose().map_err(error)?;
            let zapped = zapped.map(str::parse).transpose().map_err(error)?;
            let reader = open(files, Contents::Spectra).map_err(error)?;
            let [_, has_polarisation_axis] = reader.known_metadata().axes;
            let settings = &arguments.get().settings;
            let job = InvertJob::new(reader, settings, &ChannelSelection { range, zapped }).map_err(error)?;
            job.usage.clone().with_other_half(Purpose::Channelize).check(settings).map_err(error)?;
            let shape =
                sizes(job.check_input().and_then(|()| job.shape(context(arguments.get()))).map_err(error)?);
            let assumptions = job.assumptions.clone();
            Ok(Self { job: Some(job).into(), arguments, shape, has_polarisation_axis, assumptions })
        })
    }

    /// Gives the number of packets that were lost.
    fn run(&self, py: Python<'_>, mut buffer: PyReadwriteArray1<'_, u8>) -> PyResult<u64> {
        let buffer = buffer.as_slice_mut()?;
        let job = alone(&self.job)?.take().ok_or_else(|| error("it has already run"))?;
        py.detach(|| job.run_into(context(self.arguments.get()), buffer).map_err(error))
    }
}
