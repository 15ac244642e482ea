//! Judges the tones of a stimulus, in the output channel that each belongs to and in all the others.

use std::{f64::consts::TAU, ops::Range};

use ipfb_plan::Inversion;
use ipfb_signal::{Complex32, Complex64, widen, worst};
use rustfft::FftPlanner;

use super::{Series, bands::Landing, reading::Reading};
use crate::{
    Curve, Limits, Measure, Spectral, Verdict,
    spectral::{Tone, spectrum_curve},
    stimulus::Bursts,
};

/// What the tones have shown so far.
#[derive(Default)]
pub struct Found {
    /// Each with its spurs in every output channel.
    tones: Vec<Tone>,
    worst_spectrum: Curve,
    /// Names the series that holds the largest spur.
    worst_suffix: String,
    /// An output channel whose tone came out in another, and that other.
    pub misplaced: Option<[usize; 2]>,
}

fn landing(all: &[Series<'_>], frequency: f64) -> Result<Landing, String> {
    Landing::of(frequency, all.iter().filter(|series| series.polarisation == 0).map(|series| series.channel))
}

impl Series<'_> {
    /// Reads some samples of a tone that should be `at_origin` at the output time `origin`.
    fn read_tone(
        &mut self,
        samples: Range<usize>,
        landing: Landing,
        origin: f64,
        at_origin: Complex64,
    ) -> Reading {
        let cycles = self.channel.output_frequency(landing.frequency);
        let first =
            at_origin * landing.weight * Complex64::cis(TAU * cycles * (samples.start as f64 - origin));
        let step = Complex64::cis(TAU * cycles);
        let ideals = std::iter::successors(Some(first), |ideal| Some(ideal * step));
        let reading = Reading::new(samples.start as f64, &self.samples[samples], ideals);
        self.tones.push(reading);
        reading
    }

    fn note_tone(&mut self, gain: Complex64, frequency: f64) {
        self.note(&[gain.norm() - 1.0, gain.arg()], &format!("the tone at {frequency:.6} cycles per sample"));
    }
}

impl Found {
    /// Measures the spurs in whole periods of a tone. Those samples are replaced by their spectrum.
    fn measure(
        &mut self,
        all: &mut [Series<'_>],
        samples: Range<usize>,
        landing: Landing,
        planner: &mut FftPlanner<f32>,
    ) {
        let fft = planner.plan_fft_forward(samples.len());
        let offset = (landing.frequency * all[0].channel.bank_channels as f64).rem_euclid(1.0);
        let tones = Vec::from_iter(all.iter_mut().map(|series| {
            let frequency = series.channel.output_frequency(landing.frequency);
            Tone::measure(&mut series.samples[samples.clone()], frequency, offset, &*fft)
        }));
        let power = |&bin: &Complex32| widen(bin).norm_sqr();
        for (home, mut tone) in all.iter().zip(tones).filter(|(series, _)| series.number == landing.number) {
            let bins = &home.samples[samples.clone()];
            let own = power(&bins[0]);
            tone.gain /= landing.weight;
            tone.total = 0.0;
            let mut suffix = &home.suffix;
            let mut most: f64 = bins.iter().map(power).sum();
            for series in all.iter().filter(|series| series.polarisation == home.polarisation) {
                let bins = &series.samples[samples.clone()][usize::from(series.number == home.number)..];
                let max = bins.iter().map(power).fold(0.0, worst) / own;
                let total: f64 = bins.iter().map(power).sum();
                if max > tone.max {
                    suffix = &series.suffix;
                }
                tone.max = worst(tone.max, max);
                tone.total += total / own;
                if series.number != home.number && total > most {
                    most = total;
                    self.misplaced = Some([home.number, series.number]);
                }
            }
            if self.tones.iter().all(|known| known.max < tone.max) {
                self.worst_suffix.clone_from(suffix);
                self.worst_spectrum = spectrum_curve(bins, home.channel);
            }
            self.tones.push(tone);
        }
    }

    /// The figures and the verdicts, in which leakage into another output channel counts as a spur.
    pub fn conclude(self, limits: &Limits) -> (Spectral, Vec<Verdict>) {
        let spectral = Spectral::of(self.tones, self.worst_spectrum);
        let mut verdicts = spectral.verdicts(limits);
        for (verdict, requirement) in verdicts.iter_mut().zip(limits.on_tones()) {
            if requirement.measure == Measure::ToneMax {
                verdict.place += &self.worst_suffix;
            }
        }
        (spectral, verdicts)
    }
}

/// Judges the tones that follow a train of impulses, whose delay has been found and whose gain has been taken out.
pub fn of_bursts(
    all: &mut [Series<'_>],
    bursts: &Bursts,
    delay: f64,
    inversion: &Inversion,
) -> Result<Found, String> {
    let channel = all[0].channel;
    let geometry = inversion.geometry;
    let needed = (3 * geometry.kept_rows() + 2 * geometry.discarded_rows()) * channel.bank_channels;
    if bursts.length < needed as u64 {
        return Err(format!(
            "each tone lasts {} samples, and blocks of this size need {needed}: give `generate` the same settings",
            bursts.length
        ));
    }
    let mut found = Found::default();
    let mut planner = FftPlanner::new();
    for (start, &frequency) in (bursts.start..).step_by(bursts.length as usize).zip(&bursts.frequencies) {
        let landing = landing(all, frequency)?;
        // Only the middle period is clear of the blocks that hold the tone's start and end.
        let first = all[0].index((start + (bursts.length - channel.period as u64) / 2) as f64, delay);
        let samples = first..first + channel.output_period();
        if samples.end > all[0].samples.len() {
            return Err(format!(
                "it ends before the stimulus's tone at sample {start}: invert the whole stimulus"
            ));
        }
        for series in all.iter_mut().filter(|series| series.number == landing.number) {
            let origin = (start as f64 - delay) / channel.stride();
            let reading =
                series.read_tone(samples.clone(), landing, origin, series.channel.mixer(start as i64));
            series.note_tone(reading.gain(), frequency);
        }
        found.measure(all, samples, landing, &mut planner);
    }
    Ok(found)
}

/// Judges one endless tone, and gives its gain.
pub fn of_steady(all: &mut [Series<'_>], frequency: f64) -> Result<(f64, Found), String> {
    // The ends are left out, where the channelizer and the inversion may be starting and stopping.
    let period = all[0].channel.output_period();
    let length = all[0].samples.len();
    let periods = (length / period).saturating_sub(2);
    if periods == 0 {
        return Err(format!(
            "it has {length} samples, and a tone needs {}: make a longer stimulus",
            3 * period
        ));
    }
    let landing = landing(all, frequency)?;
    let mut gain = None;
    for series in all.iter_mut().filter(|series| series.number == landing.number) {
        for start in (1..=periods).map(|count| count * period) {
            let reading = series.read_tone(start..start + period, landing, 0.0, Complex64::ONE);
            let first = *gain.get_or_insert(Complex64::from_polar(reading.level(), reading.overlap.arg()));
            series.note_tone(reading.gain() / first, frequency);
        }
    }
    let mut found = Found::default();
    found.measure(all, period..(periods + 1) * period, landing, &mut FftPlanner::new());
    Ok((gain.map_or(0.0, Complex64::norm), found))
}
