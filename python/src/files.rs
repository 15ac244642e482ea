//! Recordings on disk.

use std::{path::PathBuf, sync::Mutex};

use ipfb::{
    formats::{Contents, Reader, Shape, Source},
    pipeline::{self, InvertJob, Means, Wanted},
    signal::SampleFormat,
};
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use crate::{arguments::Arguments, error, streams::alone};

/// The files, their weights files, whether those are done without, and whether polarisations come first.
type Files = (Vec<PathBuf>, Vec<PathBuf>, bool, bool);

fn open((paths, weights, no_weights, polarisation_first): Files, contents: Contents) -> PyResult<Reader> {
    if paths.is_empty() {
        return Err(error("there are no files: name one or more"));
    }
    let reader = Reader::open_source(&Source::new(paths, weights, no_weights, polarisation_first), contents)
        .map_err(error)?;
    if !reader.can_rewind() {
        return Err(error(format_args!(
            "{}: a pipe has no length, which an array needs: name a file",
            reader.path().display()
        )));
    }
    reader.check_readable().map_err(error)?;
    Ok(reader)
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
    sample_time_us: f64,
}

#[pymethods]
impl FileReader {
    #[new]
    fn new(py: Python<'_>, files: Files, start: u64) -> PyResult<Self> {
        py.detach(|| {
            let mut reader = open(files, Contents::Either)?;
            let (shape, path) = (reader.shape(), reader.path().display().to_string());
            let (Some(header), Some(mut observation)) =
                (reader.header(), reader.observation().map_err(error)?)
            else {
                return Err(error(format_args!("{path}: this is a .npy file: use numpy.load")));
            };
            if start > shape.times {
                return Err(error(format_args!(
                    "{path}: it has {} times, so none starts at {start}: give less",
                    shape.times
                )));
            }
            let header = header.entries().to_vec();
            observation.advance(observation.sample_time.clone() * start);
            reader.skip_to(start).map_err(error)?;
            Ok(Self {
                reader: reader.into(),
                shape: sizes(shape),
                header,
                is_real: shape.is_real,
                start_utc: observation.start.map(|start| start.to_string()),
                sample_time_us: observation.sample_time.to_f64(),
            })
        })
    }

    fn read(&self, py: Python<'_>, mut room: PyReadwriteArray1<'_, u8>) -> PyResult<()> {
        let (room, format) =
            (room.as_slice_mut()?, if self.shape.3 == 64 { SampleFormat::F64 } else { SampleFormat::F32 });
        py.detach(|| pipeline::read_into(&mut *alone(&self.reader)?, format, room).map_err(error))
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

fn means(arguments: &Arguments) -> Means<'_> {
    Means {
        engine: arguments.engine(),
        options: &arguments.options,
        memory_limit: None,
        progress: &|_, _| {},
    }
}

#[pymethods]
impl FileInverter {
    #[new]
    fn new(
        py: Python<'_>,
        arguments: Py<Arguments>,
        files: Files,
        range: Option<&str>,
        zapped: Option<&str>,
    ) -> PyResult<Self> {
        py.detach(|| {
            let (range, zapped) = (range.map(str::parse).transpose(), zapped.map(str::parse).transpose());
            let (reader, wanted) = (
                open(files, Contents::Spectra)?,
                Wanted { range: range.map_err(error)?, zapped: zapped.map_err(error)? },
            );
            let has_polarisation_axis = reader.has_polarisation_axis();
            let job = InvertJob::new(reader, &arguments.get().settings, &wanted).map_err(error)?;
            let shape =
                sizes(job.check_input().and_then(|()| job.shape(means(arguments.get()))).map_err(error)?);
            Ok(Self {
                assumptions: job.assumptions.clone(),
                job: Some(job).into(),
                arguments,
                shape,
                has_polarisation_axis,
            })
        })
    }

    /// Gives the number of packets that were lost.
    fn run(&self, py: Python<'_>, mut room: PyReadwriteArray1<'_, u8>) -> PyResult<u64> {
        let (room, job) =
            (room.as_slice_mut()?, alone(&self.job)?.take().ok_or_else(|| error("it has already run"))?);
        py.detach(|| job.run_into(means(self.arguments.get()), room).map_err(error))
    }
}
