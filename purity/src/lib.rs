//! How pure is a filterbank's inversion? Impulses and tones go through the real channelizer and an engine, and
//! what comes back is judged against limits.
//!
//! A sweep is a list of jobs whose results merge. `docs/purity.md` explains the methods.

mod chain;
mod curve;
mod grade;
mod ideal;
pub mod precision;
mod requirements;
mod response;
mod spectral;
mod stimulus;
mod temporal;

use std::collections::BTreeMap;

pub use chain::{Loss, Setup};
pub use curve::{Curve, peaks};
pub use grade::{Grade, grade};
pub use ideal::OutputChannel;
use ipfb_engine::EngineError;
use ipfb_signal::Shard;
pub use requirements::{Limits, Measure, Requirement, Verdict};
pub use response::{Residual, Temporal};
use serde::{Deserialize, Serialize};
pub use spectral::{Spectral, Tones};
pub use stimulus::Stimulus;
pub use temporal::Positions;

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

/// Results for some of the impulses and tones that a sweep tries before it refines the worst.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    impulses: BTreeMap<i64, response::Findings>,
    tones: BTreeMap<i64, spectral::Tone>,
}

impl Share {
    /// Does one part of [`Purity::sweep`].
    pub fn measure(
        setup: &Setup<'_>,
        limits: &Limits,
        (positions, tones): (Option<Positions>, Option<Tones>),
        shard: Shard,
    ) -> Result<Self, EngineError> {
        let chains = &mut chain::Chains::new(setup)?;
        Ok(Self {
            impulses: positions
                .map(|positions| temporal::share(chains, limits, positions, shard))
                .transpose()?
                .unwrap_or_default(),
            tones: tones.map(|tones| spectral::share(chains, tones, shard)).transpose()?.unwrap_or_default(),
        })
    }

    /// Takes in another part of the same sweep.
    pub fn merge(&mut self, other: Self) {
        self.impulses.extend(other.impulses);
        self.tones.extend(other.tones);
    }
}

impl Purity {
    /// Sweeps impulses at `positions` and `tones`, where each is given.
    pub fn sweep(
        setup: &Setup<'_>,
        limits: &Limits,
        positions: Option<Positions>,
        tones: Option<Tones>,
    ) -> Result<Self, EngineError> {
        Self::finish(setup, limits, (positions, tones), &Share::default())
    }

    /// As [`Self::sweep`], with the same results, but without repeating what is `known`.
    pub fn finish(
        setup: &Setup<'_>,
        limits: &Limits,
        (positions, tones): (Option<Positions>, Option<Tones>),
        known: &Share,
    ) -> Result<Self, EngineError> {
        let (mut chains, mut purity) = (chain::Chains::new(setup)?, Self::default());
        if let Some(positions) = positions {
            let (temporal, verdicts) = temporal::sweep(&mut chains, limits, positions, &known.impulses)?;
            (purity.temporal, purity.requirements) = (Some(temporal), verdicts);
        }
        if let Some(tones) = tones {
            let spectral = spectral::sweep(&mut chains, tones, &known.tones)?;
            purity.requirements.extend(spectral.verdicts(limits));
            purity.spectral = Some(spectral);
        }
        Ok(purity)
    }

    /// The curves for its plots, which are not serialised with it.
    pub fn curves_mut(&mut self) -> impl Iterator<Item = &mut Curve> {
        let of_impulses = self
            .temporal
            .iter_mut()
            .flat_map(|found| [&mut found.max_curve, &mut found.total_curve, &mut found.worst_response]);
        of_impulses.chain(
            self.spectral
                .iter_mut()
                .flat_map(|found| [&mut found.max_curve, &mut found.total_curve, &mut found.worst_spectrum]),
        )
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
