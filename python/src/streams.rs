//! Filters, and samples that are in memory.

use std::sync::Mutex;

use ipfb::{
    Options, Stream,
    formats::Shape,
    pipeline::{Driver, SeamMeter, Splitter},
    plan::{ChannelSelection, Metadata, Plan, Resolved},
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

/// A stream, and what its seams can still change until they have been read.
struct Inverting {
    stream: Stream,
    resolved: Resolved,
    meter: Option<SeamMeter>,
}

#[pyclass(frozen, module = "ipfb._native")]
pub struct Inverter {
    inverting: Mutex<Inverting>,
    arguments: Py<Arguments>,
    options: Options,
    shape: Shape,
    #[pyo3(get)]
    output_bits: usize,
}

#[pymethods]
impl Inverter {
    /// `spectra` is the stream's length, if all of it is in hand.
    #[new]
    fn new(
        py: Python<'_>,
        arguments: Py<Arguments>,
        sizes: [usize; 3],
        spectra: Option<u64>,
    ) -> PyResult<Self> {
        let [channels, polarisations, bits] = sizes;
        py.detach(|| {
            let Arguments { settings, engine, options, .. } = arguments.get();
            let resolved = settings.inversion(channels, polarisations).map_err(error)?;
            let inversion = &resolved.inversion;
            spectra.map_or(Ok(()), |spectra| inversion.check_input_length(spectra)).map_err(error)?;
            let stream_blocks = spectra.map(|spectra| inversion.geometry.blocks_in(spectra));
            let options = Options { input: format(bits)?, stream_blocks, ..options.clone() };
            let stream = Stream::new(*engine, &Plan::new(inversion.clone()), &options).map_err(error)?;
            let output_bits = stream.layout().output.bits();
            // A stream's phase origin must be settled by the time that its first block is whole.
            let times = spectra.unwrap_or(inversion.geometry.fft_length as u64);
            let shape = Shape::new(times, channels, polarisations, options.input);
            let meter =
                SeamMeter::new(&resolved, shape, spectra.is_some()).filter(|_| settings.seams != Some(false));
            let inverting = Inverting { stream, resolved, meter }.into();
            Ok(Self { inverting, arguments, options, shape, output_bits })
        })
    }

    fn plan(&self) -> PyResult<String> {
        let plan = Plan::new(alone(&self.inverting)?.resolved.inversion.clone());
        describe(self.arguments.get(), &plan, &self.options)
    }

    fn assumptions(&self) -> PyResult<Vec<String>> {
        Ok(alone(&self.inverting)?.resolved.assumptions.clone())
    }

    /// The first and the end of the spectra that `read_seams` needs next, if it needs any.
    fn wanted_for_seams(&self) -> PyResult<Option<(u64, u64)>> {
        let wanted = alone(&self.inverting)?.meter.as_ref().and_then(SeamMeter::wanted);
        Ok(wanted.map(|wanted| (wanted.start, wanted.end)))
    }

    /// Takes some or all of those spectra, before they are pushed. After the last it acts on what the seams show.
    ///
    /// Says whether the plan has changed.
    fn read_seams(&self, py: Python<'_>, spectra: Bytes<'_>) -> PyResult<bool> {
        let spectra = spectra.as_slice()?;
        py.detach(|| {
            let Inverting { stream, resolved, meter } = &mut *alone(&self.inverting)?;
            meter.iter_mut().for_each(|meter| meter.push(spectra));
            let full = meter.take_if(|meter| meter.wanted().is_none());
            let Some(seams) = full.and_then(SeamMeter::finish) else { return Ok(false) };
            let Arguments { settings, engine, .. } = self.arguments.get();
            let spectra = Metadata::new(self.shape);
            let settled = seams
                .settle(resolved.clone(), settings, &spectra, &ChannelSelection::default())
                .map_err(error)?;
            let has_changed = settled.inversion != resolved.inversion;
            if has_changed {
                stream
                    .replan(*engine, &Plan::new(settled.inversion.clone()), &self.options)
                    .map_err(error)?;
            }
            *resolved = settled;
            Ok(has_changed)
        })
    }

    fn samples_from(&self, spectra: usize) -> PyResult<usize> {
        Ok(alone(&self.inverting)?.stream.samples_from(spectra))
    }

    fn push(&self, py: Python<'_>, spectra: Bytes<'_>, mut buffer: Buffer<'_>) -> PyResult<()> {
        let spectra = spectra.as_slice()?;
        let buffer = buffer.as_slice_mut()?;
        py.detach(|| alone(&self.inverting)?.stream.push_bytes(spectra, buffer).map_err(error))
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
