use ipfb_plan::{Inversion, SettingsError, require};
use ipfb_reference::signals;
use ipfb_signal::Complex64;
use serde::{Deserialize, Serialize};

use crate::OutputChannel;

/// A train of impulses is cut short at about this many samples, unless more are asked for.
const TRAIN_SAMPLES: u64 = 1 << 24;

/// A test signal, described well enough to grade what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "signal", rename_all = "kebab-case")]
pub enum Stimulus {
    /// Groups of impulses of unit amplitude among zeros. A lone impulse is real; a comb's have random phases.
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
        Self::Impulses { position: clear / 2 + edge, teeth, count, spacing, seed }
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
        Ok(self)
    }

    /// The amplitudes of one group of impulses.
    pub(crate) fn amplitudes(teeth: u32, seed: u64, group: u32) -> Vec<Complex64> {
        match teeth {
            1 => vec![Complex64::ONE],
            _ => signals::random_phases(seed.wrapping_add(group.into())).take(teeth as usize).collect(),
        }
    }

    /// The signal, without end. Only noise differs from one polarisation to the other.
    pub fn samples(self, polarisation: usize) -> Box<dyn Iterator<Item = Complex64> + Send> {
        let zeros = || std::iter::repeat(Complex64::ZERO);
        match self {
            Self::Impulses { position, teeth, count, spacing, seed } => {
                let group = move |group| {
                    Self::amplitudes(teeth, seed, group).into_iter().chain(zeros()).take(spacing as usize)
                };
                Box::new(zeros().take(position as usize).chain((0..count).flat_map(group)).chain(zeros()))
            }
            Self::Tone { frequency } => Box::new(signals::tone(frequency)),
            Self::Noise { seed } => Box::new(signals::gaussian_noise(seed ^ ((polarisation as u64) << 63))),
        }
    }
}
