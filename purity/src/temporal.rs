//! Chooses impulse positions, and sends them through the chain.

use std::{collections::BTreeSet, num::NonZeroU32, str::FromStr};

use ipfb_plan::Plan;
use ipfb_reference::{
    pulsar::{self, Medium},
    signals::random_phases,
};
use ipfb_signal::{Complex32, Complex64, narrow};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Setup, Temporal, Verdict,
    chain::{Chain, Chains, Result},
    response::{Findings, Meter, Responses},
};

/// The runs of a sampled sweep, before it is refined.
const SAMPLED_RUNS: usize = 64;

/// Which impulse positions are tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positions {
    /// Every one where a comb can do M at once, and otherwise a sample that is refined near the worst.
    #[default]
    Auto,
    /// Every one, however long that takes.
    All,
    /// This many runs, each of a comb or of one impulse.
    #[serde(untagged)]
    Runs(NonZeroU32),
}

impl FromStr for Positions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "all" => Ok(Self::All),
            _ => text.parse().map(Self::Runs).map_err(|_| "give auto, all or a number of runs"),
        }
    }
}

/// Sends impulses through a chain. A run is one impulse or a comb, and goes by the position of its first.
pub struct ImpulseSweep<'a> {
    chains: &'a Chains<'a>,
    meter: Meter<'a>,
    /// The input time of the first output sample, at which two blocks meet.
    edge: i64,
}

impl<'a> ImpulseSweep<'a> {
    pub fn new(chains: &'a Chains<'a>, limits: &'a Limits) -> Self {
        let edge = chains.setup.plan.inversion.start_time() as i64;
        Self { chains, meter: Meter::new(&chains.channel, limits), edge }
    }

    /// Sends `teeth` impulses from `position` on, less whole periods, and shows `look` every block that they reach.
    fn send<R>(
        &self,
        chain: &mut Chain,
        position: i64,
        teeth: usize,
        look: impl Fn(Responses<'_>) -> R,
    ) -> Result<R> {
        let Setup { cascade, plan: Plan { geometry, .. }, medium, seed, .. } = self.chains.setup;
        let sizes = [cascade.decimation(), geometry.hop(), geometry.fft_length, geometry.overlap];
        let [decimation, hop, length, overlap] = sizes.map(|size| size as i64);
        // Spectra are counted from the first one that is inverted, and a filter reaches no further than its ends.
        let origin = self.edge - overlap * decimation;
        let reach = cascade.reach() as i64 + medium.map_or(0, |_| overlap * decimation);
        let first_block = ((position - reach - origin).div_euclid(decimation) - length).div_euclid(hop) + 1;
        let empty_blocks = (position - medium.map_or(0, |_| reach)).div_euclid(hop * decimation);
        let time = position - first_block.min(empty_blocks) * hop * decimation;
        let blocks = (time + teeth as i64 + reach - origin) / decimation / hop + 1;

        let amplitudes = &Vec::from_iter(random_phases(seed.wrapping_add(position as u64)).take(teeth));
        let (start, input) = match medium {
            Some(medium) => (time - reach, &self.dispersed(medium, reach as usize, amplitudes[0])),
            None => (time, amplitudes),
        };
        let samples = chain.run(blocks as usize, |first, piece| {
            piece.fill(Complex32::ZERO);
            for at in start.max(first)..(start + input.len() as i64).min(first + piece.len() as i64) {
                piece[(at - first) as usize] = narrow(input[(at - start) as usize]);
            }
        })?;
        Ok(look(Responses { samples, offset: (self.edge - time) as f64, position: time, amplitudes }))
    }

    /// What the medium makes of an impulse, from `reach` samples before it, in and just around the output channel.
    fn dispersed(&self, medium: Medium, reach: usize, amplitude: Complex64) -> Vec<Complex64> {
        let channel = &self.chains.channel;
        let bank_channels = channel.bank_channels as f64;
        let mut samples = vec![Complex64::ZERO; pulsar::quick_length(2 * reach)];
        samples[reach] = amplitude;
        pulsar::filter(&mut samples, |cycles| {
            // Frequencies further out would be delayed past the ends.
            let above_edge = (cycles * bank_channels - channel.landmarks().1 + 1.0).rem_euclid(bank_channels);
            if above_edge < channel.channels as f64 + 2.0 { medium.transfer(cycles) } else { Complex64::ZERO }
        });
        samples
    }

    /// Positions that crowd towards a block's edge, and lie at every distance from the output's samples.
    fn sample(&self, teeth: usize, runs: usize) -> impl Iterator<Item = i64> {
        let channel = &self.chains.channel;
        // The output's samples fall on an input sample again after this many.
        let cycle = (1..).find(|count| (count * channel.channels).is_multiple_of(channel.bank_channels));
        let cycle = cycle.unwrap_or(1) as i64;
        (0..runs).map(move |run| {
            let along = 2.0 * run as f64 / runs as f64 - 1.0;
            let on_grid = (along * along.abs() * channel.period as f64 / 2.0) as i64 / cycle * cycle;
            if teeth > 1 {
                return on_grid + self.edge - teeth as i64 / 2;
            }
            // A step of 13 in 32 visits each thirty-second of an output sample, and never two alike in a row.
            let wanted = ((run + runs / 2) * 13 % 32) as f64 / 32.0;
            let miss = |shift: &i64| ((*shift as f64 / channel.stride()).fract() - wanted).abs();
            self.edge + on_grid + (0..cycle).min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(0)
        })
    }

    /// The runs of `teeth` impulses that would test `times`, less any that are `tried`, to which they are added.
    ///
    /// Combs start at multiples of M, so none overlap.
    fn untried(&self, teeth: usize, tried: &mut BTreeSet<i64>, times: impl Iterator<Item = i64>) -> Vec<i64> {
        let period = self.chains.channel.period as i64;
        let starts = times.map(|time| time.rem_euclid(period) / teeth as i64 * teeth as i64);
        starts.filter(|&start| tried.insert(start)).collect()
    }

    /// The runs that depend on no result.
    pub fn first_runs(&self, positions: Positions) -> Vec<i64> {
        let channel = &self.chains.channel;
        let teeth = channel.teeth();
        let runs = match positions {
            Positions::Runs(runs) if runs.get() as usize * teeth < channel.period => runs.get() as usize,
            Positions::Auto if teeth == 1 => SAMPLED_RUNS,
            _ => return (0..channel.period as i64).step_by(teeth).collect(),
        };
        self.untried(teeth, &mut BTreeSet::new(), self.sample(teeth, runs))
    }

    pub fn measure(&self, runs: &[i64], teeth: usize) -> Result<Vec<Findings>> {
        self.chains.map(runs, |chain, &run| self.send(chain, run, teeth, |seen| self.meter.measure(seen)))
    }

    /// Refines a sampled sweep around the worst of its `first` runs, and judges it.
    pub fn conclude(&self, positions: Positions, first: Vec<Findings>) -> Result<(Temporal, Vec<Verdict>)> {
        let Self { chains: chains @ Chains { channel, .. }, meter, .. } = self;
        let mut findings = first.into_iter().fold(Findings::default(), Findings::merge);
        if positions == Positions::Auto && channel.teeth() == 1 {
            let mut tried = BTreeSet::from_iter(self.first_runs(positions));
            let channels = channel.bank_channels as i64;
            for step in [channels, channels / 8, channels / 64, 1] {
                let worst =
                    [findings.worst_position(), findings.total.position, findings.residual[0].position];
                let around = |position| (-4..=4).map(move |steps| position + steps * step);
                let runs = self.untried(1, &mut tried, worst.into_iter().flat_map(around));
                findings = self.measure(&runs, 1)?.into_iter().fold(findings, Findings::merge);
            }
        }
        let worst = [findings.worst_position().rem_euclid(channel.period as i64)];
        let mut curves =
            chains.map(&worst, |chain, &run| self.send(chain, run, 1, |seen| meter.curve(seen)))?;
        Ok(meter.conclude(&findings, curves.remove(0)))
    }

    /// Sends impulses one at a time, for a chain that is not linear, each at another place between two spectra.
    pub fn singly(&self, runs: usize) -> Result<(Temporal, Vec<Verdict>)> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let decimation = self.chains.setup.cascade.decimation() as f64;
        let shifts = (0..).map(|run| ((f64::from(run) * GOLDEN_RATIO).fract() * decimation) as i64);
        let positions = self.sample(1, runs).zip(shifts).map(|(position, shift)| position + shift);
        let runs = self.untried(1, &mut BTreeSet::new(), positions);
        let findings = self.measure(&runs, 1)?.into_iter().fold(Findings::default(), Findings::merge);
        Ok(self.meter.conclude(&findings, Vec::new()))
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ipfb_engine::Options;
    use ipfb_settings::{Preset, Settings};

    use super::*;
    use crate::Telescope;

    #[test]
    fn a_comb_equals_one_impulse_at_a_time_at_every_position() {
        for (preset, telescope) in [(Preset::SkaLow, Telescope::SkaLow), (Preset::SkaMid, Telescope::SkaMid)]
        {
            let (channels, fft_length, overlap) = (Some(16), Some(96), Some(32));
            let settings =
                Settings { preset: Some(preset), channels, fft_length, overlap, ..Settings::default() };
            let (bank, inversion) = settings.chain(1).unwrap();
            let (plan, options) = (&Plan::new(inversion), &Options::default());
            let setup = Setup {
                medium: None,
                cascade: &bank,
                plan,
                engine: ipfb_engines::DEFAULT,
                options,
                loss: &crate::Loss::default(),
                seed: 1,
                progress: &|_, _| {},
            };
            let chains = Chains::new(&setup).unwrap();
            let limits = Limits::new(Limits::SKA, telescope, preset.settings().sample_time.unwrap()).unwrap();
            let sweep @ ImpulseSweep { meter, .. } = &ImpulseSweep::new(&chains, &limits);
            let figures = |seen: Responses<'_>| {
                let temporal = meter.conclude(&meter.measure(seen), Vec::new()).0;
                [temporal.worst_max_db, temporal.worst_total_db]
            };
            let positions: Vec<i64> = (0..chains.channel.period as i64).collect();
            let pairs = chains.map(&positions, |chain, &position| {
                let in_comb = sweep.send(chain, position / 16 * 16, 16, |seen| {
                    let (offset, tooth) = (seen.offset - (position % 16) as f64, position as usize % 16);
                    let own = |(time, &value): (i64, _)| if time % 16 == 0 { value } else { Complex32::ZERO };
                    let samples: &Vec<_> = &(offset as i64..).zip(seen.samples).map(own).collect();
                    figures(Responses {
                        samples,
                        offset,
                        position,
                        amplitudes: &seen.amplitudes[tooth..][..1],
                    })
                })?;
                Ok((in_comb, sweep.send(chain, position, 1, figures)?))
            });
            for (in_comb, alone) in pairs.unwrap() {
                assert_abs_diff_eq!(in_comb[..], alone[..], epsilon = 0.05);
            }

            let [comb, single] = [16, 1].map(|teeth| {
                let runs = Vec::from_iter(positions.iter().copied().step_by(teeth));
                sweep.conclude(Positions::All, sweep.measure(&runs, teeth).unwrap()).unwrap().0
            });
            assert_eq!((comb.positions, comb.sampled), (single.positions, false));
            assert_abs_diff_eq!(comb.worst_max_db, single.worst_max_db, epsilon = 0.01);
            assert_abs_diff_eq!(comb.worst_total_db, single.worst_total_db, epsilon = 0.01);
        }
    }
}
