//! Sends a signal through the medium, the channelizer and an engine, and compares what comes back with what went in.

use ipfb_bench::MAX_ERROR;
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineFactory, Options};
use ipfb_pipeline::{Driver, Result, check_memory};
use ipfb_plan::{Plan, SettingsError, refuse};
use ipfb_purity::OutputChannel;
use ipfb_reference::{channelize_through, pulsar, signals::gaussian_noise};
use ipfb_settings::Resolver;
use ipfb_signal::{Agreement, Complex32, Complex64, narrow, widen};

use crate::{Case, Check, Conditions, Job, measured::Findings};

/// A dispersed signal leaves this share of each side of the band empty, because the chirp jumps at the band's edge.
const EMPTY_EDGE: f64 = 0.01;

/// The reference channelizer judges at most this many input samples.
const JUDGED_SAMPLES: usize = 1 << 20;

pub fn prepare(case: &Case, resolver: &mut Resolver) -> Result<Job, SettingsError> {
    let job = Job::of_chain(case, resolver.configuration()?, case.keys.polarisations.unwrap_or(2))?;
    if !OutputChannel::new(&job.plan.inversion).is_whole() {
        let needs = "the whole band in one output channel, with no spectral taper";
        refuse!("kind", "this kind needs {needs}: use a purity case");
    }
    Ok(job)
}

/// The input samples that a job's blocks need, if the machine has the memory for them.
pub fn samples(job: &Job) -> Result<usize> {
    let cascade = &job.configuration().cascade;
    let geometry = job.plan.geometry;
    let spectra =
        geometry.spectra_for(job.case.keys.input_blocks()) + cascade.bank.convention.wrapped_spectra;
    let samples = cascade.samples_for(spectra as u64) as usize;
    let bytes = samples.saturating_mul(10 * geometry.polarisations * size_of::<Complex64>());
    check_memory(bytes, "use fewer blocks or channels")?;
    Ok(pulsar::quick_length(samples))
}

/// Sends a series of [`samples`] for each polarisation.
///
/// Gives the same stretch of it clean, dispersed and after the chain, each `[time][polarisation]` and mixed as the output is.
pub fn send(
    job: &Job,
    engine: &dyn EngineFactory,
    options: &Options,
    mut clean: Vec<Vec<Complex64>>,
) -> Result<[Vec<Complex64>; 3]> {
    let Plan { inversion, geometry, .. } = &job.plan;
    let mut dispersed = Vec::new();
    if let Some(medium) = job.medium {
        let inside = |cycles: f64| f64::from(cycles.abs() < 0.5 - EMPTY_EDGE).into();
        clean.iter_mut().for_each(|series| pulsar::filter(series, inside));
        dispersed.clone_from(&clean);
        dispersed.iter_mut().for_each(|series| pulsar::filter(series, |cycles| medium.transfer(cycles)));
    }
    let sent = if dispersed.is_empty() { &clean } else { &dispersed };
    let input: Vec<Complex32> =
        (0..sent[0].len()).flat_map(|time| sent.iter().map(move |series| narrow(series[time]))).collect();
    let spectra = Channelizer::new(&job.configuration().cascade, 1, geometry.polarisations, options)?
        .channelize(&input);
    let blocks = job.case.keys.input_blocks();
    let mut driver =
        Driver::new(engine, &job.plan, &Options { stream_blocks: Some(blocks as u64), ..options.clone() })?;
    let output = driver.invert(&spectra[..geometry.spectra_for(blocks) * geometry.width()], None)?;

    let channel = OutputChannel::new(inversion);
    let stretch = |all: &[Vec<Complex64>]| {
        let at = |time: i64| {
            let mixer = channel.mixer(time);
            all.iter().map(move |series| series.get(time as usize).map_or_default(|sample| sample * mixer))
        };
        (inversion.start_time() as i64..).flat_map(at).take(output.len()).collect()
    };
    Ok([stretch(&clean), stretch(sent), output])
}

pub fn measure(job: &Job, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Result<Findings> {
    let options = conditions.options;
    let cascade = &job.configuration().cascade;
    let samples = samples(job)?;
    let mut noise = gaussian_noise(job.seed()).map(|value| widen(narrow(value)));
    let clean =
        Vec::from_fn(job.plan.geometry.polarisations, |_| Vec::from_iter(noise.by_ref().take(samples)));
    let judged = &clean[0][..samples.min(JUDGED_SAMPLES.max(cascade.samples_for(4) as usize))];
    let fast = Channelizer::new(cascade, 1, 1, options)?.channelize(judged);
    let channelizer = Agreement::normalised(&fast, &channelize_through(cascade, judged)).relative_l2();
    let [clean, _, output] = send(job, engine, options, clean)?;
    let error_db = Agreement::normalised(&output, &clean).error_db();
    let checks = vec![
        Check::at_most("channelizer relative L2", channelizer, MAX_ERROR, ""),
        Check::at_most("round trip error", error_db, job.case.keys.max_error_db.unwrap_or(-60.0), "dB"),
    ];
    Ok((checks, None))
}
