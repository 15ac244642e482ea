//! Finds the impulses that are worth sending one at a time.
//!
//! A wrong tap spoils one position in each step of its bank, which a sample would miss. A part of the band shows the
//! same spurs as the whole, and there combs can try every position. So each bank is first inverted alone, with all its
//! channels, and its spurs are added to the ideal response at each distance from the output's samples.

use std::num::NonZeroU32;

use ipfb_cpu::Fused;
use ipfb_filters::Filter;
use ipfb_plan::{AlignmentSource, Cascade, Filterbank, Geometry, Inversion, Plan, Synthesis};
use ipfb_signal::{Complex64, narrow};

use crate::{
    Limits, Loss, Positions, Setup,
    chain::{Chains, Result},
    response::{Findings, Meter, Responses},
    search::leaders,
    temporal::ImpulseSweep,
};

/// A longer period gets only [`SAMPLED_COMBS`], each of which still meets every tap.
const MAX_COMBS: usize = 256;
const SAMPLED_COMBS: NonZeroU32 = NonZeroU32::new(32).unwrap();

/// The most distances from an output sample at which the ideal response is measured.
const MAX_DISTANCES: usize = 1024;

/// Output samples of the ideal response, on each side, beyond where the limits are flat; and the most in all.
const TAIL: usize = 256;
const MAX_SIDE: usize = 4096;

/// The positions that each figure nominates, for the spurs alone and again with the ideal response.
const NOMINEES: usize = 4;

/// An impulse's position, and its [`Findings::figures`].
pub type Spurs = (i64, Vec<f64>);

/// The ideal response to an impulse at some distance from the output's samples.
struct Ideal {
    figures: Vec<f64>,
    /// Its energy over its peak's, by which a spur's share of a total grows.
    energy: f64,
}

struct Scout<'a> {
    chains: &'a Chains<'a>,
    limits: &'a Limits,
    meter: &'a Meter<'a>,
}

/// The positions at which the chain is likely to be worst.
pub fn suspects(chains: &Chains<'_>, limits: &Limits, meter: &Meter<'_>) -> Result<Vec<i64>> {
    let scout = Scout { chains, limits, meter };
    let mut spurs = scout.last_bank()?;
    if let Some(station) = &chains.setup.cascade.station {
        spurs = scout.through_station(station, &spurs)?;
    }
    let mut suspects = nominees(&spurs, chains.setup.cascade.decimation());
    scout.add_ideal(&mut spurs);
    suspects.extend(nominees(&spurs, chains.setup.cascade.decimation()));
    Ok(suspects)
}

/// The worst positions of each figure, no two of which meet the same taps of a bank with this `decimation`.
fn nominees(spurs: &[Spurs], decimation: usize) -> Vec<i64> {
    let worst = |figure: usize| {
        let values = spurs.iter().map(|(position, figures)| (*position, figures[figure]));
        leaders(values, NOMINEES, |a, b| (a - b) % decimation as i64 == 0)
    };
    (0..spurs[0].1.len()).flat_map(worst).collect()
}

/// `bank` alone with all its channels, and their inversion in blocks of these sizes.
fn full_band(
    bank: &Filterbank,
    first_spectrum: u64,
    [fft_length, overlap, taper_edge]: [usize; 3],
    deripple: Option<&Filter>,
) -> (Cascade, Plan) {
    let bank = Filterbank { kept_channels: None, first_channel: 0, ..bank.clone() };
    let Filterbank { channels, oversampling, .. } = bank;
    let geometry = Geometry { channels, groups: 1, polarisations: 1, oversampling, fft_length, overlap };
    let mut inversion = Inversion::bare(geometry);
    inversion.synthesis = Synthesis::Fft { taper_edge, deripple: deripple.cloned() };
    inversion.analysis.alignment = AlignmentSource::Derived(bank.clone());
    inversion.analysis.first_spectrum = first_spectrum;
    (Cascade { station: None, bank, first_spectrum }, Plan::new(inversion))
}

impl Scout<'_> {
    /// Sends combs through a full band whose samples are `spacing` of the chain's apart.
    fn survey(
        &self,
        (cascade, plan): &(Cascade, Plan),
        spacing: usize,
        combs: Positions,
    ) -> Result<Vec<Spurs>> {
        // The engine under test may take no other shape, and judges every nominee anyway.
        let setup = Setup {
            cascade,
            plan,
            medium: None,
            engine: &Fused,
            loss: &Loss::default(),
            ..self.chains.setup
        };
        let chains = Chains::new(&setup)?;
        let sample_time_us = self.limits.sample_time_us * spacing as f64;
        let limits = Limits { sample_time_us, ..self.limits.clone() };
        ImpulseSweep::new(&chains, &limits).survey(combs, self.meter.exclusion_us())
    }

    /// The spurs of the last bank, by the position within its own input.
    fn last_bank(&self) -> Result<Vec<Spurs>> {
        let Setup { cascade, plan: Plan { geometry, inversion, .. }, .. } = self.chains.setup;
        let sizes = [geometry.fft_length, geometry.overlap, inversion.taper_edge()];
        let band = full_band(&cascade.bank, cascade.first_spectrum, sizes, inversion.deripple());
        let is_short = geometry.kept_rows() <= MAX_COMBS;
        let combs = if is_short { Positions::All } else { Positions::Runs(SAMPLED_COMBS) };
        self.survey(&band, cascade.decimation() / cascade.bank.decimation(), combs)
    }

    /// The spurs of both banks, at every input sample around the station's samples that are worst in the last.
    fn through_station(&self, station: &Filterbank, last: &[Spurs]) -> Result<Vec<Spurs>> {
        let Setup { cascade, plan, .. } = self.chains.setup;
        let taps = station.filter.taps();
        let overlap =
            (2 * taps.len() / station.decimation() + 1).next_multiple_of(station.oversampling.numerator());
        let fft_length = (4 * overlap).next_multiple_of(station.oversampling.fft_length_unit());
        let deripple = plan.inversion.station.as_ref().and_then(|undone| undone.deripple.as_ref());
        let band = full_band(station, 0, [fft_length, overlap, overlap], deripple);
        // The only comb lies in the middle of the block, since the real chain has no such blocks.
        let mut own = self.survey(&band, 1, Positions::Runs(NonZeroU32::MIN))?;
        own.truncate(station.decimation());

        let step = station.decimation() as i64;
        let delay = station.alignment().delay as i64;
        let centre = station.filter.centre() as i64;
        let tap = |from_centre: i64| taps.get((centre + from_centre) as usize).copied().unwrap_or(0.0);
        let worst = nominees(last, cascade.bank.decimation());
        let mut both = Vec::new();
        for (sample, later) in last.iter().filter(|(sample, _)| worst.contains(sample)) {
            let time = delay + sample * step;
            both.extend(own.iter().map(|(position, own)| {
                let distance = (position - time + step / 2).rem_euclid(step) - step / 2;
                let share = (tap(distance) / tap(0)).powi(2);
                (time + distance, own.iter().zip(later).map(|(own, later)| own + share * later).collect())
            }));
        }
        Ok(both)
    }

    /// The ideal response to an impulse that comes this `fraction` of an output sample after one.
    fn ideal(&self, fraction: f64) -> Ideal {
        let channel = &self.chains.channel;
        let flat_from = self.meter.exclusion_us() / self.limits.sample_time_us / channel.stride();
        let side = (flat_from as usize).saturating_add(TAIL).min(MAX_SIDE);
        let offset = -(side as f64 + fraction) * channel.stride();
        let samples = &Vec::from_iter(channel.impulse(0, offset).take(2 * side).map(narrow));
        let powers = || samples.iter().map(|sample| f64::from(sample.norm_sqr()));
        let responses = Responses { samples, offset, position: 0, amplitudes: &[Complex64::ONE] };
        Ideal {
            figures: Findings::figures(&self.meter.measure(responses)),
            energy: powers().sum::<f64>() / powers().fold(0.0, f64::max),
        }
    }

    fn add_ideal(&self, spurs: &mut [Spurs]) {
        let channel = &self.chains.channel;
        let edge = self.chains.setup.plan.inversion.start_time() as i64;
        let count = channel.cycle().min(MAX_DISTANCES);
        let ideals = Vec::from_fn(count, |index| self.ideal(index as f64 / count as f64));
        let totals = self.meter.totals();
        for (position, figures) in spurs {
            let fraction = ((*position - edge) as f64 / channel.stride()).rem_euclid(1.0);
            let ideal = &ideals[(fraction * count as f64).round() as usize % count];
            for ((figure, own), &is_total) in figures.iter_mut().zip(&ideal.figures).zip(&totals) {
                *figure = own + *figure * if is_total { ideal.energy } else { 1.0 };
            }
        }
    }
}
