//! One filterbank, or SKA-Low's two: the station's, and then another on each of its channels.

use ipfb_filters::Filter;

use crate::{Bank, Timing};

/// The filterbanks that a signal goes through.
#[derive(Clone, Debug, PartialEq)]
pub struct Cascade {
    /// The station's bank, each of whose channels the last bank splits further.
    pub station: Option<Bank>,
    /// The last bank.
    pub bank: Bank,
}

impl From<Bank> for Cascade {
    fn from(bank: Bank) -> Self {
        Self { station: None, bank }
    }
}

impl Cascade {
    /// The banks in the order in which the signal meets them.
    pub fn banks(&self) -> impl DoubleEndedIterator<Item = &Bank> {
        self.station.iter().chain([&self.bank])
    }

    /// Input samples from one spectrum to the next.
    pub fn step(&self) -> usize {
        self.banks().map(Bank::step).product()
    }

    /// The channels in each spectrum.
    pub fn output_channels(&self) -> usize {
        self.banks().map(Bank::output_channels).product()
    }

    /// The input samples that are needed to make this many spectra.
    pub fn samples_for(&self, spectra: u64) -> u64 {
        self.banks().rev().fold(spectra, |count, bank| bank.samples_for(count))
    }

    /// The spectra that this many input samples make.
    pub fn spectra_in(&self, samples: u64) -> u64 {
        self.banks().fold(samples, |count, bank| bank.spectra_in(count))
    }

    /// The delay, mixer origin and gain of the whole.
    pub fn timing(&self) -> Timing {
        self.station.as_ref().map_or(self.bank.timing(), |station| {
            station.timing().followed_by(self.bank.timing(), station.step())
        })
    }

    /// How far from the time that a spectrum describes its input can lie, in input samples.
    pub fn reach(&self) -> usize {
        let reach =
            |filter: &Filter| filter.centre().max(filter.taps().len() as f64 - filter.centre()) as usize + 2;
        self.banks().rev().fold(0, |later, bank| later * bank.step() + reach(&bank.filter))
    }
}

/// The station's part in an inversion that undoes both filterbanks.
///
/// The fine channels of neighbouring station channels form one even grid, so the rest of the inversion sees one
/// bank of M = S₁M₂ channels. What is left over is a factor that repeats for each station channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Station {
    /// M₁ and S₁.
    pub channels: usize,
    /// Its step.
    pub step: usize,
    /// τ₁, φ₁ and G₁.
    pub timing: Timing,
    /// The filter whose pass-band ripple is corrected, if it is.
    pub deripple: Option<Filter>,
    /// M₂.
    pub fine_channels: usize,
    /// The fine channels that are kept of each station channel.
    pub fine_kept: usize,
    /// τ₂, φ₂ and G₂.
    pub fine_timing: Timing,
}
