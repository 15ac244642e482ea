//! For any convention and phase origin, an inversion is right or refuses. A right recording is always left alone.

use std::f64::consts::TAU;

use ipfb::{
    Preset, Samples, Settings,
    plan::Channelizer,
    reference::signals::{gaussian_noise, tone},
    signal::{Complex64, widen},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::bank::{Bank, Convention, filtered, rounded};
use super::error_db;

const SPECTRA: usize = 800;

fn bank() -> impl Strategy<Value = Bank> {
    (select(&[32, 64][..]), select(&[[4, 3], [8, 7], [32, 27]][..]))
        .prop_map(|(channels, ratio)| Bank::new(channels, ratio))
}

/// Recordings that could mislead.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Tone,
    ImpulseTrain,
    TenthOfTheBand,
    DispersedPulsar,
    SteeredBeam,
    RandomGains,
    Interference,
    DeadChannels,
}

const KINDS: [Kind; 8] = [
    Kind::Tone,
    Kind::ImpulseTrain,
    Kind::TenthOfTheBand,
    Kind::DispersedPulsar,
    Kind::SteeredBeam,
    Kind::RandomGains,
    Kind::Interference,
    Kind::DeadChannels,
];

impl Kind {
    /// `share`, from 0 to 1, sets its frequency, its period or its strength.
    fn spectra(self, bank: Bank, share: f64, seed: u64) -> Vec<Complex64> {
        let length = bank.samples_for(SPECTRA);
        let noise = gaussian_noise(seed).take(length);
        let size = bank.channels as f64;
        let series = match self {
            Self::Tone => tone(share - 0.5).take(length).collect(),
            Self::ImpulseTrain => {
                let period = (size * 64f64.powf(share) / 2.0) as usize;
                Vec::from_fn(length, |time| f64::from(time % period == 0).into())
            }
            Self::TenthOfTheBand => filtered(noise.collect(), |frequency| {
                f64::from((frequency + share).rem_euclid(1.0) < 0.1).into()
            }),
            Self::DispersedPulsar => {
                let pulses = noise.enumerate().map(|(time, value)| value * f64::from(time % 5000 < 100));
                filtered(pulses.collect(), |frequency| {
                    Complex64::cis(TAU * 8000.0 * share * frequency * frequency)
                })
            }
            Self::Interference => {
                let carrier = tone(share - 0.5).map(|value| value * 100f64.powf(share));
                noise.zip(carrier).map(|(noise, carrier)| noise + carrier).collect()
            }
            _ => noise.collect(),
        };
        let mut spectra = bank.spectra(&series);
        let random = Vec::from_iter(gaussian_noise(!seed).take(bank.channels));
        let of_channel = |channel: i64| random[channel.rem_euclid(bank.channels as i64) as usize];
        match self {
            Self::SteeredBeam => {
                // A delay that is within the noise of a multiple of M/2ν cannot be told from a phase origin.
                let turns = (0.8 * share - 0.4) / (2 * bank.ratio[0]) as f64;
                bank.weigh(&mut spectra, |channel| Complex64::cis(TAU * turns * channel as f64));
            }
            Self::RandomGains => {
                bank.weigh(&mut spectra, |channel| (3.0 * share * of_channel(channel)).exp())
            }
            Self::DeadChannels => {
                bank.weigh(&mut spectra, |channel| f64::from(of_channel(channel).re > share - 0.8).into())
            }
            Self::Interference => {
                let mut bursts = Vec::from_iter(gaussian_noise(seed ^ 1).take(spectra.len()));
                bank.weigh(&mut bursts, |channel| {
                    (size * 10.0 * f64::from(of_channel(channel).re > 0.8)).into()
                });
                spectra.iter_mut().zip(bursts).for_each(|(value, burst)| *value += burst);
            }
            _ => {}
        }
        spectra
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(15), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default()
    })]

    #[test]
    fn an_inversion_is_right_or_refuses(
        bank in bank(),
        convention in prop_oneof![
            Just(Convention::Usual),
            select(&[Convention::Conjugated, Convention::OtherSign, Convention::Unrotated, Convention::OtherSignUnrotated][..]),
        ],
        lost in 0..40usize, longer in 0..64usize, is_even: bool, is_stated: bool, bits in select(&[4, 8, 16, 24u32][..]), seed: u64,
    ) {
        let nu = bank.ratio[0];
        let taps = bank.taps + longer % (2 * nu) * bank.channels / nu - usize::from(is_even);
        let bank = Bank { taps, convention, ..bank };
        let series = Vec::from_iter(gaussian_noise(seed).take(bank.samples_for(SPECTRA + lost)));
        let mut values = bank.spectra(&series).split_off(lost * bank.channels);
        rounded(&mut values, bits);
        let spectra = Samples { values, channels: bank.channels, polarisations: 1 };
        let sizes = Settings { fft_length: Some(512), overlap: Some(128), ..bank.settings() };
        let settings = Settings { channelizer: is_stated.then_some(Channelizer::Low), ..sizes };

        let is_invertible = convention == Convention::Usual && (!is_stated || lost % nu == 0);
        match ipfb::invert(&spectra, &settings) {
            Err(error) => prop_assert!(!is_invertible && error.to_string().contains("the seams"), "{error}"),
            Ok((output, _)) => {
                let first = (taps - 1) / 2 + (lost + 128) * bank.decimation();
                let error = error_db(&Vec::from_iter(output.values.into_iter().map(widen)), &series[first..]);
                prop_assert!(error < match bits { 4 => -18.0, 8 => -38.0, _ => -60.0 }, "{error} dB");
            }
        }
    }

    #[test]
    fn a_right_recording_is_neither_refused_nor_altered(
        bank in bank(), kind in select(&KINDS[..]), share in 0.0..1.0, is_odd: bool, bits in select(&[None, Some(4), Some(8)][..]),
        seed: u64,
    ) {
        // With an odd number of taps for each channel, aliases show an origin that is out by M/2.
        let bank = Bank { taps: bank.taps + usize::from(is_odd) * bank.channels, ..bank };
        let mut all = kind.spectra(bank, share, seed);
        bits.into_iter().for_each(|bits| rounded(&mut all, bits));
        for (kept, channelizer) in [None, Some(bank.channels / 2)].into_iter().flat_map(|kept| [(kept, None), (kept, Some(Channelizer::Low))]) {
            let values = kept.map_or_else(|| all.clone(), |kept| bank.kept(&all, -(kept as i64) / 2..kept as i64 / 2));
            let spectra = Samples { values, channels: kept.unwrap_or(bank.channels), polarisations: 1 };
            let settings = Settings { preset: Some(Preset::SkaLow), channelizer, kept_channels: kept, ..bank.settings() };
            let unasked = ipfb::resolve(&spectra, &Settings { seams: Some(false), ..settings.clone() }).unwrap();
            let asked = ipfb::resolve(&spectra, &settings).map_err(|error| TestCaseError::fail(format!("{kept:?}: {error}")))?;
            prop_assert!(asked.inversion == unasked.inversion, "{kept:?}: {:?}", asked.assumptions);
        }
    }
}
