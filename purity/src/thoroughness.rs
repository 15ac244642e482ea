//! The default sweeps against every position and a dense grid of tones, on small banks with random faults in the taps.

use ipfb_engine::Options;
use ipfb_filters::Filter;
use ipfb_pipeline::Study;
use ipfb_plan::{ChannelRange, Configuration, Plan, SpectralTaper};
use ipfb_reference::{pulsar::Medium, signals::random_phases};
use ipfb_settings::{Preset, Resolver, Settings};
use ipfb_signal::decibels;

use crate::{
    Limits, Loss, Positions, Purity, PurityStudy, Setup, Telescope, Tones, chain::Chains, search::Sweep,
    tones::ToneSweep,
};

const TOLERANCE_DB: f64 = 0.5;

/// The faulty filters that each kind of chain is tried with.
const SEEDS: u64 = 9;

/// Of the 16 places in each bin, the dense grid has every third.
const DENSE_STEP: usize = 3;

/// A mask with a slope, and a total, both well clear of the output's own samples.
const LIMITS: &str = "
    [[requirement]]
    id = 'mask'
    measure = 'impulse-max'
    exclusion_us = 8
    slope_db_per_us = -4
    limit_db = -60
    [[requirement]]
    id = 'total'
    measure = 'impulse-total'
    exclusion_us = 20
    limit_db = -50";

/// Adds up to 10% of the largest tap to one to three taps of each bank.
fn with_faults(configuration: Configuration, seed: u64) -> Configuration {
    let spoil = |filter: &Filter| {
        let mut taps = filter.taps().to_vec();
        let phases = random_phases(seed * 1_000_000 + taps.len() as u64);
        let mut shares = phases.map(|phase| (phase.arg() / std::f64::consts::TAU).rem_euclid(1.0));
        let mut share = || shares.next().unwrap();
        let largest = taps.iter().copied().fold(0.0, f64::max);
        for _ in 0..=(3.0 * share()) as usize {
            let place = (share() * taps.len() as f64) as usize;
            taps[place] += largest * (0.5 - share()).signum() * 10f64.powf(-1.0 - 2.0 * share());
        }
        Filter::new(taps)
    };
    configuration.map_taps(spoil).unwrap()
}

fn impulse_figures(found: &Purity) -> Vec<f64> {
    let temporal = found.temporal.as_ref().unwrap();
    let excesses = found.requirements.iter().map(|verdict| -verdict.margin_db);
    [temporal.worst_max_db, temporal.worst_total_db].into_iter().chain(excesses).collect()
}

/// The largest spur and the largest total of tones all across the band.
fn dense_figures(setup: &Setup<'_>) -> [f64; 2] {
    let chains = Chains::new(setup).unwrap();
    let sweep = ToneSweep::new(&chains);
    let half_turn = (chains.channel.bank_channels * chains.channel.kept_bins * 8) as i64;
    let places =
        (-half_turn..half_turn).step_by(DENSE_STEP).filter(|&place| sweep.place(place) == Some(place));
    let tones = sweep.measure(&Vec::from_iter(places)).unwrap();
    let worst = |figure: usize| tones.iter().map(|tone| ToneSweep::figures(tone)[figure]).fold(0.0, f64::max);
    [0, 1].map(worst).map(decibels)
}

/// Two seeds in three have a spectral taper, without which the band's own sinc hides all but the grossest faults.
fn assert_thorough(settings: &Settings) {
    let mut misses = Vec::new();
    for seed in 0..SEEDS {
        let spectral_taper = (seed % 3 > 0).then_some(SpectralTaper::Hann);
        let settings = Settings { preset: Some(Preset::SkaLow), spectral_taper, ..settings.clone() };
        let configuration = with_faults(Resolver::new(&settings).configuration().unwrap(), seed);
        let plan = &Plan::new(configuration.inversion(1).unwrap());
        let setup = &Setup {
            medium: Medium::of(&configuration, &plan.inversion),
            cascade: &configuration.cascade,
            plan,
            engine: ipfb_engines::DEFAULT,
            options: &Options::default(),
            loss: &Loss::default(),
            seed,
            progress: &|_, _| {},
        };
        let limits = Limits::new(LIMITS, Telescope::SkaLow, configuration.sample_time().unwrap()).unwrap();
        let run =
            |positions, tones| PurityStudy::new(setup, &limits, positions, tones).unwrap().run().unwrap();
        let [default, every] = [Positions::Auto, Positions::All].map(|positions| run(Some(positions), None));
        let spectral = run(None, Some(Tones::Thorough)).spectral.unwrap();
        let found =
            [impulse_figures(&default), vec![spectral.worst_max_db, spectral.worst_total_db]].concat();
        let truth = [impulse_figures(&every), dense_figures(setup).into()].concat();
        if !truth.iter().zip(&found).all(|(truth, found)| (truth - found).abs() <= TOLERANCE_DB) {
            misses.push(format!("seed {seed}: {found:.2?}, and not {truth:.2?}"));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

fn bank(channels: usize) -> Settings {
    Settings { channels: Some(channels), fft_length: Some(64), overlap: Some(16), ..Settings::default() }
}

#[test]
fn a_partial_band() {
    assert_thorough(&Settings { kept_channels: Some(25), ..bank(64) });
}

#[test]
fn several_output_channels() {
    assert_thorough(&Settings { kept_channels: Some(30), output_channels: Some(3), ..bank(64) });
}

#[test]
fn two_filterbanks() {
    assert_thorough(&Settings {
        kept_channels: Some(12),
        station_channels: Some(ChannelRange { first: 1, last: 3 }),
        station_size: Some(8),
        station_oversampling: Some("4/3".parse().unwrap()),
        ..bank(16)
    });
}

#[test]
fn dedispersion() {
    let sizes = Settings { overlap: Some(20), taper_edge: Some(16), ..bank(64) };
    assert_thorough(&Settings {
        kept_channels: Some(24),
        dm: Some(0.1),
        sky_frequency: Some(100.0),
        ..sizes
    });
}
