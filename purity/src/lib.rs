//! How pure is a filterbank's inversion? Impulses and tones go through the real channelizer and an engine, and
//! what comes back is judged against limits.
//!
//! A sweep is a list of jobs whose results merge. `docs/purity.md` explains the methods.

mod chain;
mod curve;
mod grade;
mod ideal;
mod requirements;
mod response;
mod spectral;
mod stimulus;
mod temporal;

pub use chain::{Loss, Setup};
pub use curve::{Curve, peaks};
pub use grade::{Grade, grade};
pub use ideal::OutputChannel;
use ipfb_engine::EngineError;
pub use requirements::{Limits, Measure, Requirement, Verdict};
pub use response::{Residual, Temporal};
use serde::Serialize;
pub use spectral::{Spectral, Tones};
pub use stimulus::Stimulus;
pub use temporal::Positions;

/// The results of both sweeps, or of one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Purity {
    /// What impulses showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temporal: Option<Temporal>,
    /// What tones showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spectral: Option<Spectral>,
    /// A verdict on each requirement that was measured.
    pub requirements: Vec<Verdict>,
}

impl Purity {
    /// Sweeps impulses at `positions` and `tones`, where each is given.
    pub fn sweep(
        setup: &Setup<'_>,
        limits: &Limits,
        positions: Option<Positions>,
        tones: Option<Tones>,
    ) -> Result<Self, EngineError> {
        let (mut chains, mut purity) = (chain::Chains::new(setup)?, Self::default());
        if let Some(positions) = positions {
            let (temporal, verdicts) = temporal::sweep(&mut chains, limits, positions)?;
            (purity.temporal, purity.requirements) = (Some(temporal), verdicts);
        }
        if let Some(tones) = tones {
            let spectral = spectral::sweep(&mut chains, tones)?;
            purity.requirements.extend(spectral.verdicts(limits));
            purity.spectral = Some(spectral);
        }
        Ok(purity)
    }

    /// The smallest margin of any requirement. NaN if one could not be measured.
    pub fn margin_db(&self) -> f64 {
        -self
            .requirements
            .iter()
            .map(|verdict| -verdict.margin_db)
            .fold(f64::NEG_INFINITY, ipfb_signal::worst)
    }
}
