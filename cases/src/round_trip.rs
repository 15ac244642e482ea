//! Sends a signal through the medium, the channelizer and an engine, and compares what comes back with what went in.

use ipfb_bench::MAX_ERROR;
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, EngineFactory, Options};
use ipfb_pipeline::{Driver, check_memory};
use ipfb_plan::{Cascade, Plan};
use ipfb_purity::OutputChannel;
use ipfb_reference::{
    pulsar::{self, Medium},
    signals::gaussian_noise,
};
use ipfb_signal::{Agreement, Complex32, Complex64, narrow, widen};

use crate::{Bound, Check, Keys};

/// A dispersed signal leaves this share of each side of the band empty, because the chirp jumps at the band's edge.
const EMPTY_EDGE: f64 = 0.01;

/// The reference channelizer judges at most this many input samples.
const JUDGED_SAMPLES: usize = 1 << 20;

/// The way there and back.
pub struct Trip<'a> {
    pub cascade: &'a Cascade,
    pub plan: &'a Plan,
    pub blocks: usize,
    pub engine: &'a dyn EngineFactory,
    pub options: &'a Options,
}

/// The same stretch of a signal at three points, each `[time][polarisation]` and mixed as the output is.
pub struct Stretch {
    pub clean: Vec<Complex64>,
    pub dispersed: Vec<Complex64>,
    pub output: Vec<Complex64>,
}

impl Trip<'_> {
    /// The input samples that the blocks need, if the machine has room for them.
    pub fn samples(&self) -> Result<usize, EngineError> {
        let (geometry, skipped) = (self.plan.geometry, self.plan.inversion.analysis.first_spectrum as usize);
        let spectra =
            skipped.saturating_add(geometry.spectra_for(self.blocks) + self.cascade.bank.wrapped_spectra());
        check_memory(
            spectra.saturating_mul(8 * geometry.width() * size_of::<Complex64>()),
            "use fewer blocks or channels",
        )?;
        Ok(pulsar::quick_length(self.cascade.samples_for(spectra as u64) as usize))
    }

    /// Sends a series for each polarisation, each of [`Self::samples`].
    pub fn send(&self, mut clean: Vec<Vec<Complex64>>) -> Result<Stretch, EngineError> {
        let (inversion, geometry, mut dispersed) = (&self.plan.inversion, self.plan.geometry, Vec::new());
        if let Some(medium) = Medium::undone_by(inversion) {
            clean.iter_mut().for_each(|series| {
                pulsar::filter(series, |cycles| f64::from(cycles.abs() < 0.5 - EMPTY_EDGE).into())
            });
            dispersed.clone_from(&clean);
            dispersed.iter_mut().for_each(|series| pulsar::filter(series, |cycles| medium.transfer(cycles)));
        }
        let sent = if dispersed.is_empty() { &clean } else { &dispersed };
        let input: Vec<Complex32> =
            (0..sent[0].len()).flat_map(|time| sent.iter().map(move |series| narrow(series[time]))).collect();
        let spectra =
            Channelizer::new(self.cascade, 1, geometry.polarisations, self.options)?.channelize(&input);
        let given = &spectra[inversion.analysis.first_spectrum as usize * geometry.width()..]
            [..geometry.spectra_for(self.blocks) * geometry.width()];
        let options = Options { stream_blocks: Some(self.blocks as u64), ..self.options.clone() };
        let output = Driver::new(self.engine, self.plan, &options)?.invert(given, None)?;

        let (channel, start) = (OutputChannel::new(inversion), inversion.start_time() as i64);
        let stretch = |all: &[Vec<Complex64>]| {
            let at = |time: i64| {
                let mixer = channel.mixer(time);
                all.iter().map(move |series| {
                    series.get(time as usize).map_or(Complex64::ZERO, |sample| sample * mixer)
                })
            };
            (start..).flat_map(at).take(output.len()).collect()
        };
        Ok(Stretch { clean: stretch(&clean), dispersed: stretch(sent), output })
    }
}

pub fn run(trip: &Trip<'_>, keys: &Keys, seed: u64) -> Result<Vec<Check>, EngineError> {
    let (samples, mut noise) = (trip.samples()?, gaussian_noise(seed).map(|value| widen(narrow(value))));
    let clean: Vec<Vec<Complex64>> =
        (0..trip.plan.geometry.polarisations).map(|_| noise.by_ref().take(samples).collect()).collect();
    let judged = &clean[0][..samples.min(JUDGED_SAMPLES.max(trip.cascade.samples_for(4) as usize))];
    let fast = Channelizer::new(trip.cascade, 1, 1, trip.options)?.channelize(judged);
    let channelizer = Agreement::normalised(&fast, &ipfb_reference::channelize_through(trip.cascade, judged));
    let Stretch { clean, output, .. } = trip.send(clean)?;
    Ok(vec![
        Check::new("channelizer relative L2", channelizer.relative_l2(), Bound::AtMost, MAX_ERROR, ""),
        Check::new(
            "round trip error",
            Agreement::normalised(&output, &clean).error_db(),
            Bound::AtMost,
            keys.max_error_db.unwrap_or(-60.0),
            "dB",
        ),
    ])
}
