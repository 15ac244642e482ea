use ipfb_plan::{Inversion, SettingsError, require};
use ipfb_reference::signals;
use ipfb_signal::Complex64;
use serde::{Deserialize, Serialize};

use crate::{OutputChannel, grade::bands::Landing};

/// A train of impulses is cut short at about this many samples, unless more are asked for.
const TRAIN_SAMPLES: u64 = 1 << 24;

/// Tones are sent through at most this many output channels, since each makes the signal longer.
const TONE_CHANNELS: usize = 16;

/// Impulses at consecutive input times: the time of the first, and their amplitudes.
pub type Group = (i64, Vec<Complex64>);

/// Tones of unit amplitude, one after another, each with zero phase at its first sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bursts {
    /// The time at which the first starts.
    pub start: u64,
    /// How long each lasts.
    pub length: u64,
    /// In cycles per sample.
    pub frequencies: Vec<f64>,
}

/// A test signal, described well enough to grade what becomes of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "signal", rename_all = "kebab-case")]
pub enum Stimulus {
    /// Groups of impulses of unit amplitude among zeros. Their phases are random, but lone ones with no tones are real.
    Impulses {
        /// The time of the first impulse.
        position: u64,
        /// The impulses in each group, at consecutive times.
        teeth: u32,
        /// How many groups there are.
        count: u32,
        /// From one group to the next.
        spacing: u64,
        /// Chooses the phases.
        seed: u64,
        /// Any tones that follow the impulses.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tones: Option<Bursts>,
    },
    /// A tone of unit amplitude, with zero phase at the first sample.
    Tone {
        /// In cycles per sample.
        frequency: f64,
    },
    /// Complex Gaussian noise of unit power.
    Noise {
        /// Chooses the values.
        seed: u64,
    },
}

impl Stimulus {
    /// Groups that are too far apart to share a block, and lie evenly through the chain's period.
    pub fn train(inversion: &Inversion, teeth: u32, count: Option<u32>, seed: u64) -> Self {
        let geometry = inversion.geometry;
        let period = OutputChannel::new(inversion).period as u64;
        let clear = (2 * geometry.fft_length.div_ceil(geometry.hop()) as u64) * period;
        let all = period / u64::from(teeth);
        let count = count.unwrap_or((TRAIN_SAMPLES / clear).clamp(4, 128).min(all) as u32).max(1);
        let spacing = clear + (all / u64::from(count)).max(1) * u64::from(teeth) + u64::from(teeth == 1);
        // The first lies where two blocks meet, if the inversion has these sizes.
        let edge = (inversion.start_time() - i128::from(teeth / 2)).rem_euclid(period.into()) as u64;
        Self::Impulses { position: clear / 2 + edge, teeth, count, spacing, seed, tones: None }
    }

    /// A train of combs, or of lone impulses where a comb's would mix, and then tones where they fare worst.
    ///
    /// The filterbanks spread an input sample over `reach` samples each way.
    pub fn combined(inversion: &Inversion, reach: u64, count: Option<u32>, seed: u64) -> Self {
        let channel = OutputChannel::new(inversion);
        let mut all = Self::train(inversion, channel.teeth() as u32, count, seed);
        let end = all.end().unwrap_or(0);
        if let Self::Impulses { position, tones, .. } = &mut all {
            // A block's input is this long, so nothing is felt further away.
            let guard = (inversion.geometry.kept_bins() * channel.bank_channels) as u64 + reach;
            // The output may start anywhere before the first impulse, and still must not be searched among the tones.
            let start = end + *position + 2 * guard;
            let length = channel.period as u64 + 2 * guard;
            *tones = Some(Bursts { start, length, frequencies: test_frequencies(inversion) });
        }
        all
    }

    /// The time after its last sample that is not zero, if it has one.
    pub fn end(&self) -> Option<u64> {
        match *self {
            Self::Impulses { tones: Some(ref tones), .. } => {
                Some(tones.start + tones.length * tones.frequencies.len() as u64)
            }
            Self::Impulses { position, teeth, count, spacing, .. } => {
                Some(position + u64::from(count - 1) * spacing + u64::from(teeth))
            }
            Self::Tone { .. } | Self::Noise { .. } => None,
        }
    }

    /// Checks that the description makes sense.
    pub fn checked(self) -> Result<Self, SettingsError> {
        match self {
            Self::Impulses { teeth, count, spacing, position, .. } => require!(
                [teeth, count].iter().all(|number| (1..=1 << 20).contains(number))
                    && spacing >= teeth.into()
                    && spacing.max(position) <= 1 << 40,
                "spacing",
                "{count} groups of {teeth} impulses, {spacing} apart from {position}, make no signal: give 1 to \
                 2^20 of each, a spacing that holds a group, and times below 2^40"
            ),
            Self::Tone { frequency } => require!(
                (-1.0..=1.0).contains(&frequency),
                "frequency",
                "the frequency is {frequency}: give it in cycles per sample, from -0.5 to 0.5"
            ),
            Self::Noise { .. } => {}
        }
        if let Self::Impulses {
            tones: Some(Bursts { start, length, ref frequencies }),
            position,
            count,
            spacing,
            ..
        } = self
        {
            require!(
                (1..=1 << 10).contains(&frequencies.len())
                    && (position + u64::from(count) * spacing - spacing..1 << 61).contains(&start)
                    && (1..=1 << 40).contains(&length),
                "tones",
                "{} tones of {length} samples from {start} do not follow the impulses: generate the stimulus again",
                frequencies.len()
            );
        }
        Ok(self)
    }

    /// Its groups of impulses.
    pub(crate) fn groups(&self) -> impl Iterator<Item = Group> + use<> {
        let train = match *self {
            Self::Impulses { position, teeth, count, spacing, seed, ref tones } => {
                let is_real = teeth == 1 && tones.is_none();
                Some((0..u64::from(count)).map(move |group| {
                    let phases = signals::random_phases(seed.wrapping_add(group)).take(teeth as usize);
                    (
                        (position + group * spacing) as i64,
                        if is_real { vec![Complex64::ONE] } else { phases.collect() },
                    )
                }))
            }
            Self::Tone { .. } | Self::Noise { .. } => None,
        };
        train.into_iter().flatten()
    }

    /// The signal, without end. Only noise differs from one polarisation to the other.
    pub fn samples(&self, polarisation: usize) -> Box<dyn Iterator<Item = Complex64> + Send> {
        let zeros = || std::iter::repeat(Complex64::ZERO);
        match *self {
            Self::Impulses { position, spacing, ref tones, .. } => {
                let spaced = move |(_, amplitudes): Group| {
                    amplitudes.into_iter().chain(zeros()).take(spacing as usize)
                };
                let impulses =
                    zeros().take(position as usize).chain(self.groups().flat_map(spaced)).chain(zeros());
                let Some(Bursts { start, length, frequencies }) = tones.clone() else {
                    return Box::new(impulses);
                };
                let tones =
                    frequencies.into_iter().flat_map(move |one| signals::tone(one).take(length as usize));
                Box::new(impulses.take(start as usize).chain(tones).chain(zeros()))
            }
            Self::Tone { frequency } => Box::new(signals::tone(frequency)),
            Self::Noise { seed } => Box::new(signals::gaussian_noise(seed ^ ((polarisation as u64) << 63))),
        }
    }
}

/// Tones for both slivers of the first output channel and for both its halves, and an aliased one for some of the others.
fn test_frequencies(inversion: &Inversion) -> Vec<f64> {
    let geometry = inversion.geometry;
    let channels = Vec::from_fn(geometry.groups, |group| OutputChannel::of_group(inversion, group));
    let all = inversion.analysis.channels as f64;
    let centre = channels[0].landmarks().0;
    let aside = (geometry.channels / 8) as f64;
    // A tone on a bin would pass even with no taper.
    let half_bin = 0.5 / geometry.kept_bins() as f64;
    let aliased = |channel: &OutputChannel| channel.aliased_tone(geometry.oversampling);
    let in_first = [
        // Its alias lands on the very last bin that is kept.
        (centre + geometry.oversampling.ratio() - 0.5) / all,
        (centre + aside + 0.5 + half_bin) / all,
        (centre - aside + 0.125 + half_bin) / all,
        2.0 * centre / all - aliased(&channels[0]),
    ];
    let in_each = channels.iter().step_by(geometry.groups.div_ceil(TONE_CHANNELS)).map(aliased);
    in_first.into_iter().chain(in_each).filter(|&tone| Landing::of(tone, channels.iter()).is_ok()).collect()
}
