//! Folds a pulsar before and after the chain, and compares the two as an astronomer would.

use std::{array::from_fn, f64::consts::TAU};

use ipfb_engine::EngineFactory;
use ipfb_pipeline::Error;
use ipfb_plan::{SettingsError, refuse, require};
use ipfb_reference::pulsar::Pulsar;
use ipfb_settings::Resolver;
use ipfb_signal::{Complex64, decibels};
use rustfft::FftPlanner;
use serde::{Deserialize, Serialize};

use super::round_trip;
use crate::{Case, Check, Conditions, Detail, Job, measured::Findings};

const BINS: usize = 2048;

/// What a timing case saw, for plots.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profiles {
    /// Stokes I of the clean signal, against pulse phase.
    pub clean: Vec<f64>,
    /// Stokes I after the chain.
    pub after: Vec<f64>,
    /// Power `[sub-band][phase]` of the channelizer's input, and of the inversion's output.
    pub sub_bands: [Vec<f64>; 2],
}

impl Profiles {
    /// The sub-bands, from the lowest frequency of the samples to the highest.
    pub const SUB_BANDS: usize = 32;
    /// The phases in each.
    pub const PHASES: usize = 128;
}

/// The pulsar of this period and width in µs and this peak signal-to-noise ratio, with defaults for those not given.
pub fn pulsar_of([period, width, peak]: [Option<f64>; 3], sample_time: f64) -> Result<Pulsar, SettingsError> {
    let period = period.map_or(65_536.0, |period| period / sample_time);
    let width = width.map_or(period / 128.0, |width| width / sample_time);
    require!(
        (1.0..=period / 4.0).contains(&width) && period.is_finite(),
        "width_us",
        "a pulse of {width} samples in a period of {period} makes no pulsar: give a width from one sample to a quarter of the period"
    );
    let peak = peak.unwrap_or(100.0);
    let is_possible = (1e-6..=1e12).contains(&peak);
    require!(is_possible, "signal_to_noise", "the signal-to-noise ratio is {peak}: give 1e-6 to 1e12");
    Ok(Pulsar { period, width, signal_to_noise: peak })
}

/// A job's pulsar and sample time, if its output holds a whole period with a sample for every bin.
fn checked_pulsar(job: &Job) -> Result<(Pulsar, f64), SettingsError> {
    let keys = &job.case.keys;
    let sample_time =
        job.configuration().sample_time().ok_or_else(|| SettingsError::missing("sample_time", "1.08"))?;
    let samples = (keys.input_blocks() * job.plan.geometry.block_samples()) as f64;
    let period = keys.period_us.unwrap_or((samples / 4.0).clamp(2.0 * BINS as f64, 65_536.0) * sample_time);
    let [least, most] = [BINS as f64, samples].map(|samples| samples * sample_time);
    if !(least..=most).contains(&period) {
        let remedy = format!("give {least} to {most} µs, or more blocks");
        refuse!("period_us", "a period of {period} µs cannot be folded: {remedy}");
    }
    Ok((pulsar_of([Some(period), keys.width_us, keys.signal_to_noise], sample_time)?, sample_time))
}

pub fn prepare(case: &Case, resolver: &mut Resolver) -> Result<Job, SettingsError> {
    let job = round_trip::prepare(case, resolver)?;
    resolver.input_sample_time()?;
    checked_pulsar(&job).map(|_| job)
}

/// Averages `N` values by pulse phase. `cells` gives each value's time, the row that it goes in, and the values.
fn fold<const N: usize>(
    cells: impl Iterator<Item = (f64, usize, [f64; N])>,
    period: f64,
    rows: usize,
    bins: usize,
) -> [Vec<f64>; N] {
    let mut sums = vec![([0.0; N], 0.0); rows * bins];
    for (time, row, values) in cells {
        let (sums, count) =
            &mut sums[row * bins + (((time / period).rem_euclid(1.0) * bins as f64) as usize).min(bins - 1)];
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        *count += 1.0;
    }
    from_fn(|index| sums.iter().map(|(sums, count)| sums[index] / f64::max(*count, 1.0)).collect())
}

fn stokes(samples: &[Complex64], start: f64, period: f64) -> [Vec<f64>; 4] {
    let detect = |(time, [x, y]): (usize, &[Complex64; 2])| {
        let cross = 2.0 * x.conj() * y;
        let [x, y] = [x, y].map(Complex64::norm_sqr);
        (start + time as f64, 0, [x + y, x - y, cross.re, cross.im])
    };
    fold(samples.as_chunks().0.iter().enumerate().map(detect), period, 1, BINS)
}

fn sub_bands(samples: &[Complex64], start: f64, period: f64) -> Vec<f64> {
    const COUNT: usize = Profiles::SUB_BANDS;
    let mut bins: Vec<Complex64> =
        samples.iter().step_by(2).take(samples.len() / 2 / COUNT * COUNT).copied().collect();
    FftPlanner::new().plan_fft_forward(COUNT).process(&mut bins);
    let cell = |(index, bin): (usize, &Complex64)| {
        let time = start + (index / COUNT * COUNT + COUNT / 2) as f64;
        (time, (index + COUNT / 2) % COUNT, [bin.norm_sqr() / COUNT as f64])
    };
    let [powers] = fold(bins.iter().enumerate().map(cell), period, COUNT, Profiles::PHASES);
    powers
}

/// How many bins later `profile` is than `template`: the peak of their correlation, found in the Fourier domain.
fn shift(profile: &[f64], template: &[f64]) -> f64 {
    let mut planner = FftPlanner::new();
    let [profile, template] = [profile, template].map(|values| {
        let mut bins: Vec<Complex64> = values.iter().map(Complex64::from).collect();
        planner.plan_fft_forward(BINS).process(&mut bins);
        bins
    });
    // Higher harmonics hold mostly noise, which a shift by part of a bin would change.
    let cross: Vec<Complex64> =
        profile.iter().zip(&template).take(BINS / 8).map(|(a, b)| a * b.conj()).collect();
    let turn = |k: f64, shift: f64| Complex64::cis(TAU * k * shift / BINS as f64);
    let turned = |shift| (0..).map(f64::from).zip(&cross).map(move |(k, value)| (k, value * turn(k, shift)));
    let correlation = |shift: &f64| turned(*shift).map(|(_, value)| value.re).sum::<f64>();
    let whole_bins = (0..BINS).map(|bin| bin as f64 - BINS as f64 / 2.0);
    let nearest = whole_bins.max_by(|a, b| correlation(a).total_cmp(&correlation(b)));
    (0..8).fold(nearest.unwrap_or(0.0), |shift, _| {
        let (slope, curve) = turned(shift)
            .fold((0.0, 0.0), |(slope, curve), (k, value)| (slope + k * value.im, curve + k * k * value.re));
        shift - slope / curve * BINS as f64 / TAU
    })
}

/// The mean and standard deviation of the quarter of a profile that is furthest from the pulse.
fn background(profile: &[f64]) -> (f64, f64) {
    let values = || profile[..BINS / 8].iter().chain(&profile[BINS - BINS / 8..]);
    let count = (BINS / 4) as f64;
    let mean = values().sum::<f64>() / count;
    (mean, (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

pub fn measure(job: &Job, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Result<Findings, Error> {
    let keys = &job.case.keys;
    let (pulsar, sample_time) = checked_pulsar(job)?;
    let series = pulsar.samples(round_trip::samples(job)?, job.seed());
    let [clean, dispersed, output] = round_trip::send(job, engine, conditions.options, series.into())?;
    let start = job.plan.inversion.start_time() as f64;
    let [clean, after] = [&clean, &output].map(|samples| stokes(samples, start, pulsar.period));
    let baseline = background(&clean[0]).0;
    // Each Stokes parameter is weighted by the clean pulse's shape, as a matched filter does.
    let strength = |profile: &Vec<f64>| {
        let mean = background(profile).0;
        profile.iter().zip(&clean[0]).map(|(value, weight)| (value - mean) * (weight - baseline)).sum::<f64>()
    };
    let [was, is] = [&clean, &after].map(|stokes| stokes.each_ref().map(strength));
    let kept = (is[0] / background(&after[0]).1) / (was[0] / background(&clean[0]).1);
    let leakage = (1..4).map(|index| (is[index] / is[0] - was[index] / was[0]).powi(2)).sum::<f64>().sqrt();
    let bias_ns = shift(&after[0], &clean[0]) * pulsar.period / BINS as f64 * sample_time * 1e3;
    let loss_percent = 100.0 * (1.0 - kept);
    let checks = vec![
        Check::at_most("arrival time bias", bias_ns.abs(), keys.max_bias_ns.unwrap_or(1.0), "ns"),
        Check::at_most("signal-to-noise loss", loss_percent, keys.max_loss_percent.unwrap_or(0.1), "%"),
        Check::at_most("polarisation leakage", decibels(leakage), keys.max_leakage_db.unwrap_or(-40.0), "dB"),
    ];
    let [clean, after] = [clean, after].map(|[intensity, ..]| intensity);
    let sub_bands = [&dispersed, &output].map(|samples| sub_bands(samples, start, pulsar.period));
    Ok((checks, Some(Detail::Timing { profiles: Profiles { clean, after, sub_bands }.into() })))
}
