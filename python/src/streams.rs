//! Filters, and samples that are in memory.

use std::sync::Mutex;

use ipfb::{
    Options, Stream,
    formats::Shape,
    pipeline::{Driver, Splitter},
    plan::{Plan, Resolved},
    settings::Resolver,
    signal::SampleFormat,
};
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::{alone, arguments::Arguments, error};

type Bytes<'py> = PyReadonlyArray1<'py, u8>;
type Buffer<'py> = PyReadwriteArray1<'py, u8>;

fn format(bits: usize) -> PyResult<SampleFormat> {
    SampleFormat::from_bits(bits).ok_or_else(|| error(format_args!("no samples have {bits} bits")))
}

#[pyfunction]
pub fn design(py: Python<'_>, kind: &str, arguments: &Arguments) -> PyResult<Py<PyArray1<f64>>> {
    let kind = kind.parse().map_err(|remedy| error(format_args!("there is no filter '{kind}': {remedy}")))?;
    let (filter, _) = py.detach(|| arguments.settings.design_filter(kind)).map_err(error)?;
    Ok(PyArray1::from_slice(py, filter.taps()).unbind())
}

fn describe(arguments: &Arguments, plan: &Plan, options: &Options) -> PyResult<String> {
    let footprint = Driver::footprint(arguments.engine, plan, options).map_err(error)?;
    Ok(ipfb::describe_plan(plan, arguments.engine, &footprint).to_string())
}

#[pyfunction]
pub fn plan(py: Python<'_>, arguments @ Arguments { settings, options, .. }: &Arguments) -> PyResult<String> {
    py.detach(|| {
        // Without a ratio no spectra could be inverted, and the plan is the one that `bench` would time.
        let has_ratio = settings.with_preset().oversampling.is_some();
        let resolve = if has_ratio { Resolver::planned_inversion } else { Resolver::synthetic_inversion };
        let inversion = settings.after_channelizer(|resolver| resolve(resolver, 1)).map_err(error)?;
        describe(arguments, &Plan::new(inversion), options)
    })
}

#[pyclass(frozen, module = "ipfb._native")]
pub struct Inverter {
    stream: Mutex<Stream>,
    #[pyo3(get)]
    plan: String,
    #[pyo3(get)]
    assumptions: Vec<String>,
    #[pyo3(get)]
    output_bits: usize,
}

#[pymethods]
impl Inverter {
    /// `spectra` is the stream's length, if that is known.
    #[new]
    fn new(py: Python<'_>, arguments: &Arguments, sizes: [usize; 3], spectra: Option<u64>) -> PyResult<Self> {
        let [channels, polarisations, bits] = sizes;
        py.detach(|| {
            let Resolved { inversion, assumptions, .. } =
                arguments.settings.inversion(channels, polarisations).map_err(error)?;
            spectra.map_or(Ok(()), |spectra| inversion.check_input_length(spectra)).map_err(error)?;
            let stream_blocks = spectra.map(|spectra| inversion.geometry.blocks_in(spectra));
            let plan = &Plan::new(inversion);
            let options = &Options { input: format(bits)?, stream_blocks, ..arguments.options.clone() };
            let stream = Stream::new(arguments.engine, plan, options).map_err(error)?;
            let output_bits = stream.layout().output.bits();
            let plan = describe(arguments, plan, options)?;
            Ok(Self { stream: stream.into(), plan, assumptions, output_bits })
        })
    }

    fn samples_from(&self, spectra: usize) -> PyResult<usize> {
        Ok(alone(&self.stream)?.samples_from(spectra))
    }

    fn push(&self, py: Python<'_>, spectra: Bytes<'_>, mut buffer: Buffer<'_>) -> PyResult<()> {
        let spectra = spectra.as_slice()?;
        let buffer = buffer.as_slice_mut()?;
        py.detach(|| alone(&self.stream)?.push_bytes(spectra, buffer).map_err(error))
    }
}

/// Splits a series whose length is known.
#[pyclass(frozen, module = "ipfb._native")]
pub struct Channelizer {
    splitter: Mutex<Splitter>,
    /// The output's spectra, channels and bits.
    #[pyo3(get)]
    output: (u64, usize, usize),
}

#[pymethods]
impl Channelizer {
    #[new]
    fn new(
        py: Python<'_>,
        arguments: &Arguments,
        times: u64,
        sizes: [usize; 3],
        is_real: bool,
    ) -> PyResult<Self> {
        let [channels, polarisations, bits] = sizes;
        let input = Shape { times, channels, polarisations, format: format(bits)?, is_real };
        let Arguments { settings, engine, options, .. } = arguments;
        py.detach(|| {
            let cascade = settings.cascade().and_then(|cascade| cascade.for_input(input)).map_err(error)?;
            let splitter = Splitter::new(&cascade, input, *engine, options).map_err(error)?;
            let Shape { times, channels, format, .. } = splitter.output();
            Ok(Self { splitter: splitter.into(), output: (times, channels, format.bits()) })
        })
    }

    /// Takes the next samples, and says how many bytes of `buffer` they filled.
    fn push(&self, py: Python<'_>, samples: Bytes<'_>, mut buffer: Buffer<'_>) -> PyResult<usize> {
        let samples = samples.as_slice()?;
        let buffer = buffer.as_slice_mut()?;
        py.detach(|| alone(&self.splitter)?.push_bytes(samples, buffer).map_err(error))
    }
}
