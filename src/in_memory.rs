//! One call for each job on samples that are already in memory.

use ipfb_engine::{EngineFactory, Footprint};
use ipfb_formats::{FormatError, Shape};
use ipfb_pipeline::{Seams, Splitter};
use ipfb_plan::{ChannelSelection, Metadata, Plan, Resolved, SpectralTaper, Window};
use ipfb_signal::{Complex, Component};
use serde_json::{Value, json};

use crate::{Error, Options, Settings, Stream, engines};

/// Complex samples at even times.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples<T = f32> {
    /// `[time][channel][polarisation]`.
    pub values: Vec<Complex<T>>,
    /// The channels at each time.
    pub channels: usize,
    /// The polarisations, 1 or 2.
    pub polarisations: usize,
}

impl<T: Component> Samples<T> {
    /// A time series of one channel and one polarisation.
    pub fn series(values: impl IntoIterator<Item = Complex<T>>) -> Self {
        Self { values: values.into_iter().collect(), channels: 1, polarisations: 1 }
    }

    fn shape(&self) -> Result<Shape, FormatError> {
        let Self { values, channels, polarisations } = self;
        let width = channels.saturating_mul(*polarisations);
        if width == 0 || *polarisations > 2 || !values.len().is_multiple_of(width) {
            let row = format!("{channels} channels and {polarisations} polarisations");
            let message = format!("{} values make no whole times of {row}: check both", values.len());
            return Err(FormatError::in_memory(message));
        }
        Ok(Shape::new((values.len() / width) as u64, *channels, *polarisations, T::FORMAT))
    }
}

/// Splits each channel of `series` by the filterbank that the settings describe.
pub fn channelize<T: Component>(series: &Samples<T>, settings: &Settings) -> Result<Samples, Error> {
    let shape = series.shape()?;
    let cascade = settings.cascade()?.for_input(shape)?;
    let mut splitter = Splitter::new(&cascade, shape, engines::DEFAULT, &Options::default())?;
    let output @ Shape { channels, polarisations, .. } = splitter.output();
    let mut values = bytemuck::zeroed_vec(output.times as usize * output.width());
    splitter.push_bytes(bytemuck::cast_slice(&series.values), bytemuck::cast_slice_mut(&mut values))?;
    Ok(Samples { values, channels, polarisations })
}

/// The inversion of `spectra` that the settings describe, held against the [`Seams`] of the spectra themselves.
///
/// Its assumptions include any phase origin that it has adopted. The first spectra of a [`Stream`] are enough.
pub fn resolve<T: Component>(spectra: &Samples<T>, settings: &Settings) -> Result<Resolved, Error> {
    let shape = spectra.shape()?;
    let mut resolved = settings.inversion(shape.channels, shape.polarisations)?;
    if settings.seams != Some(false)
        && let Some(seams) = Seams::of_memory(&resolved, shape, bytemuck::cast_slice(&spectra.values))
    {
        resolved = seams.settle(resolved, settings, &Metadata::new(shape), &ChannelSelection::default())?;
    }
    Ok(resolved)
}

/// Joins the channels of every whole block of `spectra`, on the default engine. A [`Stream`] offers more choice.
///
/// It also gives the sample of the channelizer's input that the first of the output describes. [`resolve`] says what it
/// assumes.
pub fn invert<T: Component>(spectra: &Samples<T>, settings: &Settings) -> Result<(Samples, i64), Error> {
    let shape = spectra.shape()?;
    let inversion = resolve(spectra, settings)?.inversion;
    inversion.check_input_length(shape.times)?;
    let geometry = inversion.geometry;
    let start = inversion.start_time() as i64;
    let stream_blocks = Some(geometry.blocks_in(shape.times));
    let options = Options { input: T::FORMAT, stream_blocks, ..Options::default() };
    let values = Stream::new(engines::DEFAULT, &Plan::new(inversion), &options)?.push(&spectra.values)?;
    Ok((Samples { values, channels: geometry.groups, polarisations: geometry.polarisations }, start))
}

/// The sizes, delay, gain and memory of a plan on an engine, as `--dry-run` gives them.
pub fn describe_plan(plan: &Plan, engine: &dyn EngineFactory, footprint: &Footprint) -> Value {
    let Plan { geometry, inversion, .. } = plan;
    let alignment = inversion.analysis.alignment();
    let dual = inversion.dual();
    let of_fft = |value: Value| dual.is_none().then_some(value);
    let is_tapered = inversion.spectral_taper != Window::Flat;
    json!({
        "engine": engine.name(), "method": inversion.method(), "form": footprint.form, "channels_joined": geometry.channels,
        "output_channels": geometry.groups, "polarisations": geometry.polarisations,
        "fft_channels": inversion.analysis.channels, "channel_order": inversion.analysis.order,
        "oversampling": geometry.oversampling, "fft_length": geometry.fft_length, "overlap": geometry.overlap,
        "kept_bins": of_fft(geometry.kept_bins().into()), "taper_edge": of_fft(inversion.taper_edge().into()),
        "deripple": of_fft(inversion.deripple().is_some().into()), "dual_margin": dual.map(|dual| dual.margin),
        "error_bound_db": dual.map(|dual| dual.error_bound_db),
        "spectral_taper": SpectralTaper::of(&inversion.spectral_taper),
        "signal_to_noise_kept": is_tapered.then(|| inversion.spectral_taper.signal_to_noise_kept()),
        "dc": inversion.dc, "delay": alignment.delay,
        "mixer_origin": alignment.mixer_origin, "gain": alignment.gain, "first_spectrum": inversion.analysis.first_spectrum,
        "start_sample": i64::try_from(inversion.start_time()).ok(), "block_samples": geometry.block_samples(),
        "batch_blocks": footprint.layout.batch_blocks, "host_bytes": footprint.host_bytes,
        "device_bytes": footprint.device_bytes, "stages": 1 + usize::from(inversion.station.is_some()),
        "dm": inversion.dedispersion.as_ref().map(|dedispersion| dedispersion.dm),
    })
}
