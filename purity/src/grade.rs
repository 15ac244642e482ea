//! Judges what another implementation made of a stimulus.

mod alignment;
pub(crate) mod bands;
mod diagnosis;
mod impulses;
mod reading;
mod tones;

use ipfb_plan::Inversion;
use ipfb_signal::{Complex32, Complex64};

use self::{diagnosis::Diagnosis, reading::Reading};
use crate::{Limits, OutputChannel, Purity, Stimulus, Temporal};

/// The name, limit and unit of each way in which an impulse or a tone can itself be wrong, which no spur would show.
const FIDELITY: [(&str, f64, &str); 3] = [
    ("amplitude error", 1.0, "%"),
    ("phase error", 10.0, "mrad"),
    ("arrival time error", 2.0, "% of a sample"),
];

/// How another implementation's output relates to the stimulus, and how pure it is.
#[derive(Clone, Debug)]
pub struct Grade {
    /// The stimulus's sample that the output's first describes. A tone cannot tell.
    pub delay: Option<f64>,
    /// The output's amplitude for an input of 1.
    pub gain: f64,
    /// The phase of that gain. A tone cannot tell.
    pub phase_rad: Option<f64>,
    /// How far the impulses and tones themselves are from what that delay and gain predict.
    pub errors: Vec<WorstError>,
    /// What those errors look like, if they are too large and have a familiar form.
    pub diagnosis: Option<Diagnosis>,
    /// The figures and the verdicts on what is spurious.
    pub purity: Purity,
}

/// The largest error of one kind.
#[derive(Clone, Debug)]
pub struct WorstError {
    /// The kind.
    pub name: &'static str,
    /// Its size.
    pub value: f64,
    /// The most that it may be.
    pub limit: f64,
    /// The unit of both.
    pub unit: &'static str,
    /// Where it is, in words.
    pub place: String,
}

/// One polarisation of one output channel, and what has been seen in it.
struct Series<'a> {
    samples: &'a mut [Complex32],
    channel: &'a OutputChannel,
    /// The output channel's place in the file.
    number: usize,
    polarisation: usize,
    /// What to add to a place to name this series. Nothing if it is the only one.
    suffix: String,
    impulses: Vec<Reading>,
    tones: Vec<Reading>,
    /// The worst so far of each of [`FIDELITY`], and where.
    errors: [Option<(f64, String)>; 3],
}

impl Series<'_> {
    /// Takes in errors of amplitude, as a share, of phase in radians and, if it is known, of arrival time in samples.
    fn note(&mut self, errors: &[f64], place: &str) {
        for ((known, error), scale) in self.errors.iter_mut().zip(errors).zip([100.0, 1000.0, 100.0]) {
            let error = (scale * error).abs();
            if known.as_ref().is_none_or(|(most, _)| error.total_cmp(most).is_gt()) {
                *known = Some((error, format!("{place}{}", self.suffix)));
            }
        }
    }

    /// Whether its amplitude, its phase and its arrival time are each out of bounds.
    fn faults(&self) -> [bool; 3] {
        std::array::from_fn(|kind| {
            self.errors[kind].as_ref().is_some_and(|(error, _)| error.is_nan() || *error > FIDELITY[kind].1)
        })
    }
}

/// Finds the delay and gain of an output, and judges it with those taken out.
///
/// `output` has each polarisation of each output channel in turn, and `groups` names the inversion's group for each of
/// those channels.
pub fn grade(
    stimulus: &Stimulus,
    output: &mut [Vec<Complex32>],
    inversion: &Inversion,
    groups: &[usize],
    limits: &Limits,
) -> Result<Grade, String> {
    let channels = Vec::from_iter(groups.iter().map(|&group| OutputChannel::of_group(inversion, group)));
    let polarisations = output.len() / groups.len();
    let series = |(index, samples)| {
        let number = index / polarisations;
        let polarisation = index % polarisations;
        let names = [("output channel", number, groups.len()), ("polarisation", polarisation, polarisations)];
        let named = names.into_iter().filter(|&(.., count)| count > 1);
        Series {
            samples,
            channel: &channels[number],
            number,
            polarisation,
            suffix: named.map(|(name, which, _)| format!(", {name} {which}")).collect(),
            impulses: Vec::new(),
            tones: Vec::new(),
            errors: Default::default(),
        }
    };
    let mut all = Vec::from_iter(output.iter_mut().map(Vec::as_mut_slice).enumerate().map(series));

    let mut purity = Purity::default();
    let mut has_combs = false;
    let (delay, gain, found) = match *stimulus {
        Stimulus::Impulses { teeth, spacing, ref tones, .. } => {
            has_combs = teeth > 1;
            let train =
                impulses::Train::new(stimulus.groups().collect(), spacing, tones.as_ref(), &channels[0])?;
            let (delay, gain) = train.align(&mut all)?;
            let (temporal, verdicts) = train.judge(&mut all, delay, limits);
            purity.temporal = Some(Temporal { output_channels: groups.len(), ..temporal });
            purity.requirements = verdicts;
            let found = tones.as_ref().map(|bursts| tones::of_bursts(&mut all, bursts, delay, inversion));
            (Some(delay), gain, found.transpose()?)
        }
        Stimulus::Tone { frequency } => {
            let (gain, found) = tones::of_steady(&mut all, frequency)?;
            (None, Complex64::from(gain), Some(found))
        }
        Stimulus::Noise { .. } => {
            return Err("noise has no spurs to grade: use `generate combined`, or `compare`".into());
        }
    };
    let mut misplaced = None;
    if let Some(found) = found {
        misplaced = found.misplaced;
        let (spectral, verdicts) = found.conclude(limits);
        purity.spectral = Some(spectral);
        purity.requirements.extend(verdicts);
    }

    let worst = |kind: usize| {
        let (name, limit, unit) = FIDELITY[kind];
        let known = all.iter().filter_map(|series| series.errors[kind].clone());
        let (value, place) = known.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(WorstError { name, value, limit, unit, place })
    };
    let errors = (0..FIDELITY.len()).filter_map(worst).collect();
    // Tones say most about frequency.
    all.sort_by_key(|series| series.tones.is_empty());
    let diagnosis = misplaced
        .map(Diagnosis::misplaced)
        .or_else(|| all.iter().find_map(|series| Diagnosis::of(series, has_combs, limits.sample_time_us)));
    Ok(Grade { delay, gain: gain.norm(), phase_rad: delay.and(Some(gain.arg())), errors, diagnosis, purity })
}
