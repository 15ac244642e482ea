//! How pure is a filterbank's inversion? Impulses and tones go through the real channelizer and an engine, and
//! what comes back is judged against limits.
//!
//! `docs/purity.md` explains the methods.

mod band;
mod chain;
mod curve;
mod grade;
mod ideal;
pub mod precision;
mod response;
mod scout;
mod search;
mod spectral;
mod station;
mod stimulus;
mod study;
mod temporal;
#[cfg(test)]
mod thoroughness;
mod tones;

pub use chain::{Loss, Setup};
pub use curve::{Curve, peaks};
pub use grade::{Grade, grade};
pub use ideal::OutputChannel;
pub use ipfb_requirements::{Limits, Measure, Requirement, Telescope, Verdict};
pub use response::{Residual, Temporal};
use serde::{Deserialize, Serialize};
pub use spectral::Spectral;
pub use stimulus::Stimulus;
pub use study::PurityStudy;
pub use temporal::Positions;
pub use tones::Tones;

/// The results of both sweeps, or of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// The curves for its plots, which are not serialised with it.
    pub fn curves_mut(&mut self) -> impl Iterator<Item = &mut Curve> {
        let of_impulses = self
            .temporal
            .iter_mut()
            .flat_map(|all| [&mut all.max_curve, &mut all.total_curve, &mut all.worst_response]);
        let of_tones = self.spectral.iter_mut().flat_map(|all| {
            [
                &mut all.max_curve,
                &mut all.total_curve,
                &mut all.worst_spectrum,
                &mut all.band_curve,
                &mut all.unjudged_curve,
            ]
        });
        of_impulses.chain(of_tones)
    }

    /// The smallest margin of any requirement. NaN if one could not be measured.
    pub fn margin_db(&self) -> f64 {
        let excesses = self.requirements.iter().map(|verdict| -verdict.margin_db);
        -excesses.fold(f64::NEG_INFINITY, ipfb_signal::worst)
    }
}
