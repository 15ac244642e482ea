//! Measures the chain with one set of formats. Rounding is not linear, so every impulse and tone is sent alone.

use std::collections::BTreeMap;

use ipfb_cpu::Rounded;
use ipfb_pipeline::Error;
use ipfb_plan::{Cascade, Plan, SettingsError};
use ipfb_reference::{pulsar::Medium, signals::gaussian_noise};
use ipfb_signal::{Complex32, Complex64, decibels, narrow, widen, worst};
use serde::{Deserialize, Serialize};

use super::{
    Subject,
    rounding::{Gauge, Point, Widths, round_taps},
};
use crate::{
    Loss, Purity, Setup, Spectral, Tones,
    chain::{Chains, Result},
    search::Sweep,
    temporal::ImpulseSweep,
    tones::ToneSweep,
};

/// Output samples that a signal-to-noise ratio is measured on, which gives it to about 0.02 dB.
const NOISE_SAMPLES: usize = 1 << 17;

/// What one set of formats did. The figures are NaN if the chain could not be built with them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The format of each point that was rounded.
    pub formats: Widths,
    /// Whether it had the full set of signals. The short set can only overstate a margin.
    pub is_confirmed: bool,
    /// The impulse positions that were tried.
    pub positions: u64,
    /// The tones that were tried.
    pub tones: usize,
    /// An impulse's largest spur.
    pub impulse_max_db: f64,
    /// The largest sum of an impulse's spurs.
    pub impulse_total_db: f64,
    /// A tone's largest spur.
    pub tone_max_db: f64,
    /// The margin of each requirement.
    pub margins_db: BTreeMap<String, f64>,
    /// The smallest margin of any requirement.
    pub margin_db: f64,
    /// The power that rounding adds to noise, relative to that noise.
    pub noise_db: f64,
    /// The signal-to-noise ratio that rounding loses.
    pub loss_percent: f64,
    /// Whether the margin and the loss are as asked.
    pub passed: bool,
    /// Why the chain could not be built.
    pub reason: Option<String>,
}

/// A set of test signals, and their sizes throughout the chain that is not rounded.
pub struct TestSet<'a> {
    subject: Subject<'a>,
    /// The impulses, and half as many tones with whole cycles in the chain's period.
    runs: usize,
    /// The frequency of the worst tone without rounding, or none to search for the worst each time.
    known_tone: Option<f64>,
    /// A gauge each for impulses, tones and noise.
    gauges: [Gauge; 3],
    clean_noise: Vec<Complex32>,
    /// The input time of the clean noise's first sample.
    clean_start: i128,
}

impl<'a> TestSet<'a> {
    /// Enough to compare formats.
    pub fn short(subject: Subject<'a>) -> Result<Self, Error> {
        Self::new(subject, 16, true)
    }

    /// Enough to pass them.
    pub fn full(subject: Subject<'a>) -> Result<Self, Error> {
        Self::new(subject, 128, false)
    }

    fn new(subject: Subject<'a>, runs: usize, keeps_tone: bool) -> Result<Self, Error> {
        let inversion = subject.configuration.inversion(1)?;
        let clean_start = inversion.start_time();
        let chain = &(subject.configuration.cascade.clone(), Plan::new(inversion));
        let gauges: [Gauge; 3] = Default::default();
        let [impulses, tones, noise] = &gauges;
        ImpulseSweep::new(&chains(subject, chain, &impulses.recording(false))?, subject.limits)
            .singly(runs)?;
        let spectral = sweep_tones(&chains(subject, chain, &tones.recording(false))?, runs / 2, None)?;
        let known_tone = spectral.worst_max_frequency.filter(|_| keeps_tone);
        let clean_noise = invert_noise(&chains(subject, chain, &noise.recording(true))?)?;
        Ok(Self { subject, runs, known_tone, gauges, clean_noise, clean_start })
    }

    /// The filterbanks with their taps in any format that is given for them, and the plan that knows those taps.
    fn chain(&self, widths: &Widths) -> Result<(Cascade, Plan), SettingsError> {
        let mut configuration = self.subject.configuration.clone();
        if let Some(&format) = widths.get(&Point::Taps) {
            configuration = configuration.map_taps(|filter| round_taps(filter, format))?;
        }
        configuration.inversion(1).map(|inversion| (configuration.cascade, Plan::new(inversion)))
    }

    pub fn trial(&self, formats: Widths) -> Result<Trial, Error> {
        let chain = &match self.chain(&formats) {
            Ok(chain) => chain,
            Err(error) => return Ok(Trial::unusable(formats, error.to_string())),
        };
        let subject @ Subject { aims, limits, .. } = self.subject;
        let [of_impulses, of_tones, of_noise] = &self.gauges;
        let impulses = |widths: &Widths| {
            let engine = of_impulses.holding_peaks(widths);
            ImpulseSweep::new(&chains(subject, chain, &engine)?, limits).singly(self.runs)
        };
        let (mut temporal, mut requirements) = impulses(&formats)?;
        // A spur below half a step of the output rounds to nothing, but any noise would carry it through.
        let mut before_output = formats.clone();
        if before_output.remove(&Point::Output).is_some() {
            let (hidden, verdicts) = impulses(&before_output)?;
            temporal.worst_max_db = worst(temporal.worst_max_db, hidden.worst_max_db);
            temporal.worst_total_db = worst(temporal.worst_total_db, hidden.worst_total_db);
            requirements.extend(verdicts);
        }
        let engine = of_tones.holding_peaks(&formats);
        let spectral = sweep_tones(&chains(subject, chain, &engine)?, self.runs / 2, self.known_tone)?;
        requirements.extend(spectral.verdicts(limits));
        let mut margins_db = BTreeMap::new();
        for verdict in &requirements {
            let margin = margins_db.entry(verdict.id.clone()).or_insert(f64::INFINITY);
            *margin = -worst(-*margin, -verdict.margin_db);
        }
        let margin_db = Purity { requirements, ..Purity::default() }.margin_db();

        // A dual of other taps can have another length, and so another start.
        let later = (chain.1.inversion.start_time() - self.clean_start) as i64;
        let noise = invert_noise(&chains(subject, chain, &of_noise.at_level(&formats, aims.level_db))?)?;
        let pairs = [(&noise, -later), (&self.clean_noise, later)];
        let [rounded, clean] =
            pairs.map(|(noise, skip)| noise.get(skip.max(0) as usize..).unwrap_or_default());
        let added = added_noise(rounded, clean);
        let loss_percent = 100.0 * added / (1.0 + added);
        Ok(Trial {
            formats,
            is_confirmed: self.known_tone.is_none(),
            positions: temporal.positions,
            tones: spectral.tones,
            impulse_max_db: temporal.worst_max_db,
            impulse_total_db: temporal.worst_total_db,
            tone_max_db: spectral.worst_max_db,
            margins_db,
            margin_db,
            noise_db: decibels(added),
            loss_percent,
            passed: margin_db >= aims.margin_db && loss_percent <= aims.max_loss_percent,
            reason: None,
        })
    }
}

impl Trial {
    fn unusable(formats: Widths, reason: String) -> Self {
        Self {
            formats,
            impulse_max_db: f64::NAN,
            impulse_total_db: f64::NAN,
            tone_max_db: f64::NAN,
            margin_db: f64::NAN,
            noise_db: f64::NAN,
            loss_percent: f64::NAN,
            reason: Some(reason),
            ..Self::default()
        }
    }
}

/// The subject's chain with these filterbanks and this plan, on `engine`.
fn chains<'a>(subject: Subject<'a>, chain: &'a (Cascade, Plan), engine: &'a Rounded) -> Result<Chains<'a>> {
    let (cascade, plan) = chain;
    let Subject { configuration, options, .. } = subject;
    let medium = Medium::of(configuration, &plan.inversion);
    let loss = const { &Loss { channels: Vec::new(), spectra: None, gain: 0.0 } };
    Chains::new(&Setup { medium, cascade, plan, engine, options, loss, seed: 1, progress: &|_, _| {} })
}

/// Sends up to `count` periodic tones and the worst tone, which is searched for unless its frequency is known.
fn sweep_tones(chains: &Chains<'_>, count: usize, known: Option<f64>) -> Result<Spectral> {
    let sweep = ToneSweep::new(chains);
    let worst = match known {
        Some(frequency) => frequency,
        None => {
            let found = sweep.measure(&sweep.first_places(Tones::Thorough))?;
            sweep.conclude(Tones::Thorough, found)?.worst_max_frequency.unwrap_or_default()
        }
    };
    sweep.periodic(count, worst)
}

/// What the chain makes of Gaussian noise that is the same every time.
fn invert_noise(chains: &Chains<'_>) -> Result<Vec<Complex32>> {
    let blocks = NOISE_SAMPLES.div_ceil(chains.setup.plan.geometry.block_samples());
    let mut outputs = chains.map(&[1], |chain, &seed| {
        let mut noise = gaussian_noise(seed).map(narrow);
        let fill = |_, piece: &mut [_]| piece.iter_mut().zip(&mut noise).for_each(|(to, from)| *to = from);
        chain.run(blocks, fill).map(|output| output.to_vec())
    })?;
    Ok(outputs.remove(0))
}

/// The power of what is left of `rounded` once its best multiple of `clean` is taken out, over that multiple's.
fn added_noise(rounded: &[Complex32], clean: &[Complex32]) -> f64 {
    let pairs = || rounded.iter().zip(clean).map(|(&rounded, &clean)| (widen(rounded), widen(clean)));
    let power: f64 = pairs().map(|(_, clean)| clean.norm_sqr()).sum();
    let gain = pairs().map(|(rounded, clean)| rounded * clean.conj()).sum::<Complex64>() / power;
    pairs().map(|(rounded, clean)| (rounded - gain * clean).norm_sqr()).sum::<f64>()
        / (gain.norm_sqr() * power)
}
