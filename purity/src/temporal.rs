//! Chooses impulse positions, and sends them through the chain.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    str::FromStr,
};

use ipfb_engine::EngineError;
use ipfb_reference::{
    pulsar::{self, Medium},
    signals::random_phases,
};
use ipfb_signal::{Complex32, Complex64, Shard, narrow};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, OutputChannel, Temporal, Verdict,
    chain::{Chain, Chains},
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

/// Sends `teeth` impulses from `position` on, less whole periods, and shows `look` every block that they reach.
fn send<R>(
    chain: &mut Chain<'_>,
    position: i64,
    teeth: usize,
    look: impl Fn(Responses<'_>) -> R,
) -> Result<R, EngineError> {
    let (geometry, cascade, inversion) =
        (chain.setup.plan.geometry, chain.setup.cascade, &chain.setup.plan.inversion);
    let [step, hop, length, overlap] =
        [cascade.step(), geometry.hop(), geometry.fft_length, geometry.overlap].map(|size| size as i64);
    // Spectra are counted from the first one that is inverted, and a filter reaches no further than its ends.
    let origin = chain.start_time() - overlap * step;
    let medium = Medium::undone_by(inversion);
    let reach = cascade.reach() as i64 + medium.map_or(0, |_| overlap * step);
    let first_block = ((position - reach - origin).div_euclid(step) - length).div_euclid(hop) + 1;
    let time = position
        - first_block.min((position - medium.map_or(0, |_| reach)).div_euclid(hop * step)) * hop * step;
    let blocks = (time + teeth as i64 + reach - origin) / step / hop + 1;

    let amplitudes: Vec<Complex64> =
        random_phases(chain.setup.seed.wrapping_add(position as u64)).take(teeth).collect();
    let offset = (chain.start_time() - time) as f64;
    let (start, input) = match medium {
        Some(medium) => (
            time - reach,
            dispersed_impulse(medium, &OutputChannel::new(inversion), reach as usize, amplitudes[0]),
        ),
        None => (time, amplitudes.clone()),
    };
    let samples = chain.run(blocks as usize, |first, piece| {
        piece.fill(Complex32::ZERO);
        for at in start.max(first)..(start + input.len() as i64).min(first + piece.len() as i64) {
            piece[(at - first) as usize] = narrow(input[(at - start) as usize]);
        }
    })?;
    Ok(look(Responses { samples, offset, position: time, amplitudes: &amplitudes }))
}

/// What the medium makes of an impulse, from `reach` samples before it, in and just around the output channel.
fn dispersed_impulse(
    medium: Medium,
    channel: &OutputChannel,
    reach: usize,
    amplitude: Complex64,
) -> Vec<Complex64> {
    let (mut samples, lower_edge) =
        (vec![Complex64::ZERO; pulsar::quick_length(2 * reach)], channel.landmarks().1);
    samples[reach] = amplitude;
    pulsar::filter(&mut samples, |cycles| {
        // Frequencies further out would be delayed past the ends.
        let above_edge = (cycles * channel.bank_channels as f64 - lower_edge + 1.0)
            .rem_euclid(channel.bank_channels as f64);
        if above_edge < channel.channels as f64 + 2.0 { medium.transfer(cycles) } else { Complex64::ZERO }
    });
    samples
}

/// Positions that crowd towards the block's edge at `edge`, and lie at every distance from the output's samples.
fn sample(channel: &OutputChannel, edge: i64, teeth: usize, runs: usize) -> impl Iterator<Item = i64> {
    let (period, stride) = (channel.period as f64, channel.stride());
    // The output's samples fall on an input sample again after this many.
    let cycle = (1..)
        .find(|count| (count * channel.channels).is_multiple_of(channel.bank_channels))
        .unwrap_or(1) as i64;
    (0..runs).map(move |run| {
        let along = 2.0 * run as f64 / runs as f64 - 1.0;
        let on_grid = (along * along.abs() * period / 2.0) as i64 / cycle * cycle;
        if teeth > 1 {
            return on_grid + edge - teeth as i64 / 2;
        }
        // A step of 13 in 32 visits each thirty-second of an output sample, and never two alike in a row.
        let wanted = ((run + runs / 2) * 13 % 32) as f64 / 32.0;
        let miss = |shift: &i64| ((*shift as f64 / stride).fract() - wanted).abs();
        edge + on_grid + (0..cycle).min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(0)
    })
}

/// A sweep, as far as it has come.
struct Sweep<'a> {
    meter: Meter<'a>,
    channel: &'a OutputChannel,
    /// The impulses that are sent together.
    teeth: usize,
    tried: BTreeSet<i64>,
}

impl<'a> Sweep<'a> {
    fn new(channel: &'a OutputChannel, limits: &'a Limits) -> Self {
        let teeth = if channel.is_sharp() { channel.bank_channels } else { 1 };
        Self { meter: Meter::new(channel, limits), channel, teeth, tried: BTreeSet::new() }
    }

    /// The runs that would test `positions` and have not been made. Combs start at multiples of M, so none overlap.
    fn untried(&mut self, positions: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let (period, teeth) = (self.channel.period as i64, self.teeth as i64);
        let starts = positions.into_iter().map(|position| position.rem_euclid(period) / teeth * teeth);
        starts.filter(|&start| self.tried.insert(start)).collect()
    }

    /// The runs that depend on no result, for a block's edge at `edge`.
    fn first_runs(&mut self, positions: Positions, edge: i64) -> Vec<i64> {
        let (channel, teeth) = (self.channel, self.teeth);
        match positions {
            Positions::Runs(runs) if runs.get() as usize * teeth < channel.period => {
                self.untried(sample(channel, edge, teeth, runs.get() as usize))
            }
            Positions::Auto if teeth == 1 => self.untried(sample(channel, edge, teeth, SAMPLED_RUNS)),
            _ => self.untried((0..channel.period as i64).step_by(teeth)),
        }
    }

    fn measure(
        &self,
        chains: &mut Chains<'_>,
        runs: &[i64],
        known: &Known,
    ) -> Result<Vec<Findings>, EngineError> {
        chains.complete(runs, known, |chain, &position| {
            send(chain, position, self.teeth, |seen| self.meter.measure(seen))
        })
    }

    fn run(
        mut self,
        chains: &mut Chains<'_>,
        positions: Positions,
        known: &Known,
    ) -> Result<(Temporal, Vec<Verdict>), EngineError> {
        let runs = self.first_runs(positions, edge(chains));
        let mut findings =
            self.measure(chains, &runs, known)?.into_iter().fold(Findings::default(), Findings::merge);
        if positions == Positions::Auto && self.teeth == 1 {
            let channels = self.channel.bank_channels as i64;
            for step in [channels, channels / 8, channels / 64, 1] {
                let worst =
                    [findings.worst_position(), findings.total.position, findings.residual[0].position];
                let runs = self.untried(
                    worst.into_iter().flat_map(|position| (-4..=4).map(move |steps| position + steps * step)),
                );
                findings = self.measure(chains, &runs, known)?.into_iter().fold(findings, Findings::merge);
            }
        }
        let worst = [findings.worst_position().rem_euclid(self.channel.period as i64)];
        let mut curves =
            chains.map(&worst, |chain, &position| send(chain, position, 1, |seen| self.meter.curve(seen)))?;
        Ok(self.meter.conclude(&findings, curves.remove(0)))
    }
}

/// The findings of some runs, by the position of each one's first impulse.
type Known = BTreeMap<i64, Findings>;

/// An input time at which two blocks meet.
fn edge(chains: &Chains<'_>) -> i64 {
    chains.setup.plan.inversion.start_time() as i64
}

pub fn sweep(
    chains: &mut Chains<'_>,
    limits: &Limits,
    positions: Positions,
    known: &Known,
) -> Result<(Temporal, Vec<Verdict>), EngineError> {
    Sweep::new(&chains.channel.clone(), limits).run(chains, positions, known)
}

pub fn share(
    chains: &mut Chains<'_>,
    limits: &Limits,
    positions: Positions,
    shard: Shard,
) -> Result<Known, EngineError> {
    let channel = chains.channel.clone();
    let mut sweep = Sweep::new(&channel, limits);
    let runs = shard.deal(sweep.first_runs(positions, edge(chains)));
    Ok(runs.iter().copied().zip(sweep.measure(chains, &runs, &Known::new())?).collect())
}

/// Sends impulses one at a time, for a chain that is not linear, each at another place within a step.
pub fn singly(
    chains: &mut Chains<'_>,
    limits: &Limits,
    runs: usize,
) -> Result<(Temporal, Vec<Verdict>), EngineError> {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let (channel, step) = (chains.channel.clone(), chains.setup.cascade.step() as f64);
    let mut sweep = Sweep { teeth: 1, ..Sweep::new(&channel, limits) };
    let shifts = (0..).map(|run| ((f64::from(run) * GOLDEN_RATIO).fract() * step) as i64);
    let runs = sweep.untried(
        sample(&channel, edge(chains), 1, runs).zip(shifts).map(|(position, shift)| position + shift),
    );
    let findings =
        sweep.measure(chains, &runs, &Known::new())?.into_iter().fold(Findings::default(), Findings::merge);
    Ok(sweep.meter.conclude(&findings, Vec::new()))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ipfb_engine::Options;
    use ipfb_plan::{Plan, Preset, Settings};

    use super::*;
    use crate::Setup;

    #[test]
    fn a_comb_equals_one_impulse_at_a_time_at_every_position() {
        for preset in [Preset::SkaLow, Preset::SkaMid] {
            let (channels, fft_length, overlap) = (Some(16), Some(96), Some(32));
            let settings =
                Settings { preset: Some(preset), channels, fft_length, overlap, ..Settings::default() };
            let (bank, inversion) = settings.chain(1).unwrap();
            let (plan, options) = (&Plan::new(inversion), &Options::default());
            let setup = Setup {
                cascade: &bank,
                plan,
                engine: ipfb_engines::DEFAULT,
                options,
                loss: &crate::Loss::default(),
                seed: 1,
                progress: &|_, _| {},
            };
            let (mut chains, limits) =
                (Chains::new(&setup).unwrap(), Limits::new(Limits::SKA, &settings).unwrap());
            let channel = chains.channel.clone();
            let meter = Meter::new(&channel, &limits);
            let figures = |seen: Responses<'_>| {
                let temporal = meter.conclude(&meter.measure(seen), Vec::new()).0;
                [temporal.worst_max_db, temporal.worst_total_db]
            };
            let positions: Vec<i64> = (0..channel.period as i64).collect();
            let pairs = chains.map(&positions, |chain, &position| {
                let in_comb = send(chain, position / 16 * 16, 16, |seen| {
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
                Ok((in_comb, send(chain, position, 1, figures)?))
            });
            for (in_comb, alone) in pairs.unwrap() {
                assert_abs_diff_eq!(in_comb[..], alone[..], epsilon = 0.05);
            }

            let [comb, single] = [16, 1].map(|teeth| {
                let channel = chains.channel.clone();
                Sweep { teeth, ..Sweep::new(&channel, &limits) }
                    .run(&mut chains, Positions::All, &Known::new())
                    .unwrap()
                    .0
            });
            assert_eq!((comb.positions, comb.sampled), (single.positions, false));
            assert_abs_diff_eq!(comb.worst_max_db, single.worst_max_db, epsilon = 0.01);
            assert_abs_diff_eq!(comb.worst_total_db, single.worst_total_db, epsilon = 0.01);
        }
    }
}
