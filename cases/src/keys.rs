//! The keys that a case has beside its settings.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

use ipfb_plan::ChannelList;
use ipfb_purity::Positions;
use ipfb_settings::{Settings, Table};
use ipfb_signal::choice;
use serde::{Deserialize, Serialize};

use crate::Kind;

choice! {
    /// The sweeps of a purity case.
    Sweeps {
        /// Impulses alone
        Impulses = "impulses",
        /// Tones alone
        Tones = "tones",
        /// Impulses, and then tones
        Both = "both",
    }
}

choice! {
    /// The noise of an agreement case.
    Noise {
        /// Complex Gaussian noise of unit power
        Gaussian = "gaussian",
        /// Each part even on [0, 1)
        Uniform = "uniform",
    }
}

/// Declares [`Keys`], and the kinds that each key applies to. A key that names none applies to all.
macro_rules! keys {
    ($($(#[$doc:meta])* $field:ident: $type:ty $(, for $($kind:ident)|+)?;)*) => {
        /// What a case says beside its settings.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Keys {
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl Keys {
            /// These keys, with the gaps filled from `weaker`.
            pub(crate) fn over(self, weaker: Self) -> Self {
                Self { $($field: self.$field.or(weaker.$field),)* }
            }
        }

        pub(crate) const KEYS: &[(&str, &[Kind])] = &[$((stringify!($field), &[$($(Kind::$kind),+)?])),*];
    };
}

keys! {
    /// By default the file's name.
    name: String;
    /// What the case is for.
    description: String;
    /// What it tests.
    kind: Kind;
    /// The engines that it is for; by default all.
    engines: Vec<String>;
    /// The checks that must fail, for settings that are known to be bad. All others must pass.
    expect_failure: Vec<String>;
    /// Chooses the noise or the phases.
    seed: u64, for Agreement | RoundTrip | Purity | Timing;
    /// The polarisations, 1 or 2.
    polarisations: usize, for Agreement | RoundTrip | Throughput;
    /// The blocks of input.
    blocks: NonZeroU16, for Agreement | RoundTrip | Timing | Throughput;
    /// The bits in each part of a sample.
    input_bits: usize, for Agreement | Throughput;
    /// The input's distribution.
    noise: Noise, for Agreement;
    /// Whether both sides are divided by the reference's RMS first.
    normalise: bool, for Agreement;
    /// Whether real and imaginary parts are judged as separate values.
    parts_apart: bool, for Agreement;
    /// The absolute tolerance.
    atol: f64, for Agreement;
    /// The relative tolerance.
    rtol: f64, for Agreement;
    /// The share of values that must be close at every stage.
    min_close_percent: f64, for Agreement;
    /// The largest relative L2 error at every stage.
    max_relative_l2: f64, for Agreement;
    /// The stages that are judged; by default all, and the output.
    stages: Vec<String>, for Agreement;
    /// The largest error of the round trip.
    max_error_db: f64, for RoundTrip;
    /// Which sweeps are run.
    sweeps: Sweeps, for Purity;
    /// Which impulse positions are tried.
    positions: Positions, for Purity;
    /// Channels that are replaced by zeros before the inversion, such as `"20-43"`.
    lost_channels: ChannelList, for Purity;
    /// The lost channels are missing for only this many spectra in each block, as with a lost packet.
    lost_spectra: NonZeroUsize, for Purity;
    /// The lost channels are weakened by only this much, as with unequal gains.
    lost_db: f64, for Purity;
    /// A file of requirements, in place of the SKA's.
    requirements: PathBuf, for Purity;
    /// The margin that each requirement must be met by.
    margin_db: f64, for Purity;
    /// The pulsar's period.
    period_us: f64, for Timing;
    /// A pulse's width at half its peak.
    width_us: f64, for Timing;
    /// A pulse's peak power over the background's.
    signal_to_noise: f64, for Timing;
    /// The largest bias in arrival time.
    max_bias_ns: f64, for Timing;
    /// The largest loss of signal-to-noise ratio.
    max_loss_percent: f64, for Timing;
    /// The largest change in the pulse's fractional polarisation.
    max_leakage_db: f64, for Timing;
    /// An SKA band, in place of any settings.
    band: String, for Throughput;
    /// The least rate.
    min_nominal_gbps: f64, for Throughput;
    /// The least real-time factor of a band.
    min_real_time_factor: f64, for Throughput;
}

impl Keys {
    /// `settings`, told of the requirements and the margin that a taper is fitted to.
    pub fn aim(&self, settings: &Settings) -> Settings {
        let aims = Settings {
            requirements: self.requirements.clone(),
            margin_db: self.margin_db,
            ..Settings::default()
        };
        aims.or(settings.clone())
    }

    /// The blocks of input that a case makes up.
    pub(crate) fn input_blocks(&self) -> usize {
        self.blocks.map_or(3, |blocks| blocks.get().into())
    }
}

/// Keys whose value is a list, which does not expand.
pub(crate) const LISTS: [&str; 3] = ["engines", "expect_failure", "stages"];
