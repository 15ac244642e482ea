//! The list of the kinds of case. Each has a module that checks such a case and measures it.

pub mod agreement;
pub mod purity;
mod round_trip;
mod throughput;
pub mod timing;

use ipfb_engine::EngineFactory;
use ipfb_pipeline::Error;
use ipfb_plan::SettingsError;
use ipfb_settings::Resolver;
use ipfb_signal::choice;

use crate::{Case, Conditions, Job, measured::Findings};

choice! {
    /// What a case tests.
    Kind {
        /// An engine against the f64 reference, stage by stage and end to end
        Agreement = "agreement",
        /// Noise through the channelizer and back
        RoundTrip = "round-trip",
        /// Impulses and tones against limits
        Purity = "purity",
        /// A pulsar's arrival time, strength and polarisation after the chain
        Timing = "timing",
        /// An engine's rate
        Throughput = "throughput",
    }
}

type Prepare = fn(&Case, &mut Resolver) -> Result<Job, SettingsError>;
type Measure = fn(&Job, &dyn EngineFactory, Conditions<'_>) -> Result<Findings, Error>;

impl Kind {
    pub(crate) fn work(self) -> (Prepare, Measure) {
        match self {
            Self::Agreement => (agreement::prepare, agreement::measure),
            Self::RoundTrip => (round_trip::prepare, round_trip::measure),
            Self::Purity => (purity::prepare, purity::measure),
            Self::Timing => (timing::prepare, timing::measure),
            Self::Throughput => (throughput::prepare, throughput::measure),
        }
    }
}
