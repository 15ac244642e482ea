//! Filters, and samples that are in memory.

use std::sync::{Mutex, MutexGuard};

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb::{
    Options, Stream, engines,
    formats::Shape,
    pipeline::{self, Driver},
    plan::{Cascade, Plan, Resolved},
    signal::{SampleFormat, with_component},
};
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::{arguments::Arguments, error};

/// Waiting here would hold the GIL against the thread that has the lock.
pub fn alone<T>(shared: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    shared.try_lock().map_err(|_| error("this object is in use: give each thread its own"))
}

fn format(bits: usize) -> PyResult<SampleFormat> {
    SampleFormat::from_bits(bits).ok_or_else(|| error(format_args!("no samples have {bits} bits")))
}

#[pyfunction]
pub fn design<'py>(
    py: Python<'py>,
    kind: &str,
    arguments: &Arguments,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let kind = kind.parse().map_err(|_| {
        error(format_args!("there is no filter '{kind}': use single-stage, two-stage or dual"))
    })?;
    let (filter, _) = py.detach(|| arguments.settings.design_filter(kind)).map_err(error)?;
    Ok(PyArray1::from_slice(py, filter.taps()))
}

fn describe(arguments: &Arguments, plan: &Plan, options: &Options) -> PyResult<String> {
    let footprint = Driver::footprint(arguments.engine(), plan, options).map_err(error)?;
    Ok(ipfb::describe_plan(plan, arguments.engine(), &footprint).to_string())
}

#[pyfunction]
pub fn plan(py: Python<'_>, arguments: &Arguments) -> PyResult<String> {
    py.detach(|| {
        describe(
            arguments,
            &Plan::new(arguments.settings.synthetic_inversion(1).map_err(error)?),
            &arguments.options,
        )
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
            let Resolved { inversion, assumptions } =
                arguments.settings.inversion(channels, polarisations).map_err(error)?;
            spectra.map_or(Ok(()), |spectra| inversion.check_input_length(spectra)).map_err(error)?;
            let stream_blocks = spectra.map(|spectra| inversion.geometry.blocks_in(spectra));
            let (plan, options) = (
                &Plan::new(inversion),
                &Options { input: format(bits)?, stream_blocks, ..arguments.options.clone() },
            );
            let stream = Stream::new(arguments.engine(), plan, options).map_err(error)?;
            let output_bits = stream.layout().output.bits();
            Ok(Self {
                stream: stream.into(),
                plan: describe(arguments, plan, options)?,
                assumptions,
                output_bits,
            })
        })
    }

    fn samples_from(&self, spectra: usize) -> PyResult<usize> {
        Ok(alone(&self.stream)?.samples_from(spectra))
    }

    fn push(
        &self,
        py: Python<'_>,
        spectra: PyReadonlyArray1<'_, u8>,
        mut room: PyReadwriteArray1<'_, u8>,
    ) -> PyResult<()> {
        let (spectra, room) = (spectra.as_slice()?, room.as_slice_mut()?);
        py.detach(|| alone(&self.stream)?.push_bytes(spectra, room).map_err(error))
    }
}

/// Splits a series whose length is known.
#[pyclass(frozen, module = "ipfb._native")]
pub struct Channelizer {
    cascade: Cascade,
    input: Shape,
    /// The reference has none, and takes the whole series at once.
    fast: Option<Mutex<ipfb::Channelizer>>,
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
        let input = Shape { is_real, ..Shape::new(times, channels, polarisations, format(bits)?) };
        py.detach(|| {
            let cascade = pipeline::cascade_for(&arguments.settings, input).map_err(error)?;
            let fast = (arguments.engine().name() != engines::REFERENCE.name()).then(|| {
                ipfb::Channelizer::new(&cascade, channels, polarisations, &arguments.options).map(Mutex::new)
            });
            let output = (
                cascade.spectra_in(times),
                channels * cascade.output_channels(),
                if fast.is_some() { 32 } else { 64 },
            );
            Ok(Self { fast: fast.transpose().map_err(error)?, cascade, input, output })
        })
    }

    /// Takes the samples from `first_time` on, and says how many bytes of `room` they filled.
    fn push(
        &self,
        py: Python<'_>,
        samples: PyReadonlyArray1<'_, u8>,
        first_time: u64,
        mut room: PyReadwriteArray1<'_, u8>,
    ) -> PyResult<usize> {
        let (input, samples, mut room) = (self.input, samples.as_slice()?, room.as_slice_mut()?);
        py.detach(|| {
            input.check_finite(samples, first_time).map_err(error)?;
            let Some(fast) = &self.fast else {
                let spectra = ipfb::reference::channelize_all(
                    &self.cascade,
                    cast_slice(samples),
                    input.channels,
                    input.polarisations,
                );
                cast_slice_mut(room).copy_from_slice(&spectra);
                return Ok(room.len());
            };
            let (mut fast, all) = (alone(fast)?, room.len());
            let mut write = |spectra: &[u8]| {
                pipeline::check_no_overflow(SampleFormat::F32, spectra).map_err(error)?;
                room.split_off_mut(..spectra.len())
                    .expect("the room holds every spectrum")
                    .copy_from_slice(spectra);
                PyResult::Ok(())
            };
            write(cast_slice(with_component!(input.format, T => fast.push::<T>(cast_slice(samples)))))?;
            if first_time + (samples.len() / input.row_bytes()) as u64 == input.times {
                write(cast_slice(fast.finish()))?;
            }
            Ok(all - room.len())
        })
    }
}
