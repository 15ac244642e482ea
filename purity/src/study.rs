//! The two sweeps as one study.

use ipfb_pipeline::{Error, Study};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Positions, Purity, Setup, Tones, chain::Chains, response::Findings, search::Sweep,
    spectral::Tone, temporal::ImpulseSweep, tones::ToneSweep,
};

/// Sweeps impulses and tones through a chain, refines the worst of each, and judges them.
pub struct PurityStudy<'a> {
    chains: Chains<'a>,
    limits: &'a Limits,
    positions: Option<Positions>,
    tones: Option<Tones>,
}

/// Impulses from some position on, or a tone at some place in the band; or what came of either.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Either<I, T> {
    Impulses(I),
    Tone(T),
}

fn separate<I, T>(all: impl IntoIterator<Item = Either<I, T>>) -> (Vec<I>, Vec<T>) {
    let mut separated = (Vec::new(), Vec::new());
    all.into_iter().for_each(|one| match one {
        Either::Impulses(impulses) => separated.0.push(impulses),
        Either::Tone(tone) => separated.1.push(tone),
    });
    separated
}

fn join<I, T>(impulses: Vec<I>, tones: Vec<T>) -> Vec<Either<I, T>> {
    impulses.into_iter().map(Either::Impulses).chain(tones.into_iter().map(Either::Tone)).collect()
}

impl<'a> PurityStudy<'a> {
    /// The study of impulses at `positions` and of `tones`, where each is given.
    pub fn new(
        setup: &Setup<'a>,
        limits: &'a Limits,
        positions: Option<Positions>,
        tones: Option<Tones>,
    ) -> Result<Self, Error> {
        Ok(Self { chains: Chains::new(setup)?, limits, positions, tones })
    }
}

impl Study for PurityStudy<'_> {
    type Trial = Either<i64, i64>;
    type Measurement = Either<Findings, Tone>;
    type Findings = Purity;

    fn trials(&self) -> Vec<Self::Trial> {
        let impulses = ImpulseSweep::new(&self.chains, self.limits);
        let runs = self.positions.map_or_default(|positions| impulses.first_runs(positions));
        join(runs, self.tones.map_or_default(|tones| ToneSweep::new(&self.chains).first_places(tones)))
    }

    fn measure(&mut self, trials: &[Self::Trial]) -> Result<Vec<Self::Measurement>, Error> {
        let (runs, places) = separate(trials.iter().copied());
        let teeth = self.chains.channel.teeth();
        let findings = ImpulseSweep::new(&self.chains, self.limits).measure_runs(&runs, teeth)?;
        Ok(join(findings, ToneSweep::new(&self.chains).measure(&places)?))
    }

    fn conclude(&mut self, measurements: Vec<Self::Measurement>) -> Result<Purity, Error> {
        let (findings, found_tones) = separate(measurements);
        let mut purity = Purity::default();
        if let Some(positions) = self.positions {
            let sweep = ImpulseSweep::new(&self.chains, self.limits);
            let (temporal, requirements) = sweep.conclude(positions, findings)?;
            purity = Purity { temporal: Some(temporal), spectral: None, requirements };
        }
        if let Some(tones) = self.tones {
            let spectral = ToneSweep::new(&self.chains).conclude(tones, found_tones)?;
            purity.requirements.extend(spectral.verdicts(self.limits));
            purity.spectral = Some(spectral);
        }
        Ok(purity)
    }
}
