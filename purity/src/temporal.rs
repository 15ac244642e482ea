//! Chooses impulse positions, and sends them through the chain.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    str::FromStr,
    sync::OnceLock,
};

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
    scout::{self, Spurs},
    search::{Search, Sweep, ladder},
};

/// The runs of a sampled sweep, before it is refined.
const SAMPLED_RUNS: usize = 64;

/// Which impulse positions are tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positions {
    /// Every one where a comb can do M at once, and otherwise a sample, those that combs point to, and a search.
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
    limits: &'a Limits,
    /// One for each output channel.
    meters: Vec<Meter<'a>>,
    /// The input time of the first output sample, at which two blocks meet.
    edge: i64,
    /// A dispersed impulse for each turn, made when the first run needs them.
    dispersed: OnceLock<Vec<Vec<Complex64>>>,
}

impl<'a> ImpulseSweep<'a> {
    pub fn new(chains: &'a Chains<'a>, limits: &'a Limits) -> Self {
        let edge = chains.setup.plan.inversion.start_time() as i64;
        let outputs = chains.outputs.iter().enumerate();
        let meters =
            outputs.map(|(output, (_, channel))| Meter::new(channel, limits).of_output(output)).collect();
        Self { chains, limits, meters, edge, dispersed: OnceLock::new() }
    }

    /// Sends `teeth` impulses from `position` on, less whole periods. For each output channel, `look` gets its meter
    /// and every block that they reach.
    fn send<R>(
        &self,
        chain: &mut Chain,
        position: i64,
        teeth: usize,
        look: impl Fn(&Meter<'_>, Responses<'_>) -> R,
    ) -> Result<Vec<R>> {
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
        let (start, inputs) = match medium {
            Some(medium) => {
                let turns = self.dispersed.get_or_init(|| self.disperse(medium, reach as usize));
                let scaled = |turn: &Vec<_>| turn.iter().map(|value| narrow(value * amplitudes[0])).collect();
                (time - reach, turns.iter().map(scaled).collect())
            }
            None => (time, vec![Vec::<Complex32>::from_iter(amplitudes.iter().copied().map(narrow))]),
        };
        let offset = (self.edge - time) as f64;
        let mut seen = BTreeMap::new();
        for (turn, input) in inputs.iter().enumerate() {
            let all = chain.burst(blocks as usize, start as usize, input)?;
            let outputs = all.chunks(all.len() / self.meters.len()).zip(&self.meters).enumerate();
            for (output, (samples, meter)) in outputs.skip(turn).step_by(inputs.len()) {
                seen.insert(output, look(meter, Responses { samples, offset, position: time, amplitudes }));
            }
        }
        Ok(seen.into_values().collect())
    }

    /// What the medium makes of an impulse, from `reach` samples before it, in and just around the output channels.
    ///
    /// Each of those is to get it at the same time, so neighbours need signals of their own, and take turns.
    fn disperse(&self, medium: Medium, reach: usize) -> Vec<Vec<Complex64>> {
        let Chains { channel, outputs, setup, .. } = self.chains;
        let bank_channels = channel.bank_channels as f64;
        // Frequencies further out would be delayed past the ends.
        let half_width = channel.channels as f64 / 2.0 + 1.0;
        let turns = outputs.len().min(if channel.channels > 1 { 2 } else { 3 });
        let transfer = |turn: usize, cycles: f64| {
            let own = outputs.iter().skip(turn).step_by(turns);
            let distances =
                own.map(|(group, output)| (*group, output.above_middle(cycles * bank_channels).abs()));
            let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1));
            nearest.filter(|&(_, distance)| distance < half_width).map_or_default(|(group, _)| {
                let centre = setup.plan.inversion.centre(group) / bank_channels;
                Medium { reference: medium.frequency + centre * medium.rate, ..medium }.transfer(cycles)
            })
        };
        Vec::from_fn(turns, |turn| {
            let mut samples = vec![Complex64::ZERO; pulsar::quick_length(2 * reach)];
            samples[reach] = Complex64::ONE;
            pulsar::filter(&mut samples, |cycles| transfer(turn, cycles));
            samples
        })
    }

    /// Positions that crowd towards a block's edge, and lie at every distance from the output's samples.
    fn sample(&self, teeth: usize, runs: usize) -> impl Iterator<Item = i64> {
        let channel = &self.chains.channel;
        let cycle = channel.cycle() as i64;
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

    /// The runs of `teeth` impulses that would test `times`. Combs start at multiples of M, so none overlap.
    fn runs_for(&self, teeth: usize, times: impl Iterator<Item = i64>) -> Vec<i64> {
        let period = self.chains.channel.period as i64;
        let starts = times.map(|time| time.rem_euclid(period) / teeth as i64 * teeth as i64);
        BTreeSet::from_iter(starts).into_iter().collect()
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
        self.runs_for(teeth, self.sample(teeth, runs))
    }

    pub fn measure_runs(&self, runs: &[i64], teeth: usize) -> Result<Vec<Findings>> {
        let measure =
            |chain: &mut _, &run: &_| self.send(chain, run, teeth, |meter, seen| meter.measure(seen));
        Ok(self.chains.map(runs, measure)?.into_iter().map(Findings::of_outputs).collect())
    }

    /// The spurs of each impulse of these combs, with the largest and the total taken beyond `exclusion_us`.
    pub fn survey(&self, combs: Positions, exclusion_us: f64) -> Result<Vec<Spurs>> {
        let channel = &self.chains.channel;
        let meter = Meter::new(channel, self.limits).excluding(exclusion_us);
        let look = |_: &Meter<'_>, seen: Responses<'_>| {
            Vec::from_iter((seen.position..).zip(meter.each(seen).map(|findings| findings.figures())))
        };
        let send = |chain: &mut _, &run: &_| self.send(chain, run, channel.teeth(), look);
        Ok(self.chains.map(&self.first_runs(combs), send)?.into_iter().flatten().flatten().collect())
    }

    /// Goes on from the `first` runs of a sampled sweep to the positions that combs point to, and climbs from the worst.
    fn search(&self, first: Vec<Findings>) -> Result<Vec<Findings>> {
        let mut search = Search::new(self, self.first_runs(Positions::Auto), first);
        search.visit(scout::suspects(self.chains, self.limits, &self.meters[0])?)?;
        // A move by whole steps of a bank meets the same taps of it.
        let cascade = self.chains.setup.cascade;
        let step = cascade.decimation() as i64;
        let station_step = step / cascade.bank.decimation() as i64;
        let in_station_steps = ladder(step / station_step, 1).map(|count| count * station_step);
        search.climb(1, in_station_steps.chain(ladder(station_step / 4, 1)).chain([step]))?;
        Ok(search.finish())
    }

    /// Searches on from the `first` runs of a sampled sweep, and judges it.
    pub fn conclude(&self, positions: Positions, first: Vec<Findings>) -> Result<(Temporal, Vec<Verdict>)> {
        let chains @ Chains { channel, .. } = self.chains;
        let is_sampled = positions == Positions::Auto && channel.teeth() == 1;
        let all = if is_sampled { self.search(first)? } else { first };
        let findings = all.into_iter().fold(Findings::default(), Findings::merge);
        let worst = findings.least_margin();
        let position = [worst.position.rem_euclid(channel.period as i64)];
        let look = |meter: &Meter<'_>, seen: Responses<'_>| (meter.measure(seen), meter.curve(seen));
        let mut alone = chains.map(&position, |chain, &run| self.send(chain, run, 1, look))?;
        let (again, curve) = alone[0].swap_remove(worst.output);
        // A comb shows only samples a multiple of M from each impulse. This one shows those between.
        Ok(self.meters[0].conclude(&findings.merge_repeat(again), curve))
    }

    /// Sends impulses one at a time, for a chain that is not linear, each at another place between two spectra.
    pub fn singly(&self, runs: usize) -> Result<(Temporal, Vec<Verdict>)> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let decimation = self.chains.setup.cascade.decimation() as f64;
        let shifts = (0..).map(|run| ((f64::from(run) * GOLDEN_RATIO).fract() * decimation) as i64);
        let positions = self.sample(1, runs).zip(shifts).map(|(position, shift)| position + shift);
        let all = self.measure(&self.runs_for(1, positions))?;
        Ok(self.meters[0].conclude(&all.into_iter().fold(Findings::default(), Findings::merge), Vec::new()))
    }
}

impl Sweep for ImpulseSweep<'_> {
    type Found = Findings;

    fn place(&self, wanted: i64) -> Option<i64> {
        Some(wanted.rem_euclid(self.chains.channel.period as i64))
    }

    fn measure(&self, places: &[i64]) -> Result<Vec<Findings>> {
        self.measure_runs(places, 1)
    }

    fn figures(found: &Findings) -> Vec<f64> {
        [found.figures(), vec![found.residual[0].value]].concat()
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
            let sweep = &ImpulseSweep::new(&chains, &limits);
            let figures = |meter: &Meter<'_>, seen: Responses<'_>| {
                let temporal = meter.conclude(&meter.measure(seen), Vec::new()).0;
                [temporal.worst_max_db, temporal.worst_total_db]
            };
            let positions: Vec<i64> = (0..chains.channel.period as i64).collect();
            let pairs = chains.map(&positions, |chain, &position| {
                let in_comb = sweep.send(chain, position / 16 * 16, 16, |meter, seen| {
                    let (offset, tooth) = (seen.offset - (position % 16) as f64, position as usize % 16);
                    let own = |(time, &value): (i64, _)| if time % 16 == 0 { value } else { Complex32::ZERO };
                    let samples: &Vec<_> = &(offset as i64..).zip(seen.samples).map(own).collect();
                    figures(
                        meter,
                        Responses { samples, offset, position, amplitudes: &seen.amplitudes[tooth..][..1] },
                    )
                })?;
                Ok((in_comb, sweep.send(chain, position, 1, figures)?))
            });
            for (in_comb, alone) in pairs.unwrap() {
                assert_abs_diff_eq!(in_comb[0][..], alone[0][..], epsilon = 0.05);
            }

            let [comb, single] = [16, 1].map(|teeth| {
                let runs = Vec::from_iter(positions.iter().copied().step_by(teeth));
                sweep.conclude(Positions::All, sweep.measure_runs(&runs, teeth).unwrap()).unwrap().0
            });
            assert_eq!((comb.positions, comb.sampled), (single.positions, false));
            assert_abs_diff_eq!(comb.worst_max_db, single.worst_max_db, epsilon = 0.01);
            assert_abs_diff_eq!(comb.worst_total_db, single.worst_total_db, epsilon = 0.01);
        }
    }
}
