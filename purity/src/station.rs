//! What a station's filterbank makes of an impulse or a tone.
//!
//! A block behind it spans tens of millions of its input samples, and only a few of them need to go through it.

use std::f64::consts::TAU;

use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, Options};
use ipfb_plan::Filterbank;
use ipfb_signal::{Complex32, Complex64, narrow, widen};

pub struct Station {
    bank: Filterbank,
    channelizer: Channelizer,
}

impl Station {
    pub fn new(bank: &Filterbank, options: &Options) -> Result<Self, EngineError> {
        Ok(Self { bank: bank.clone(), channelizer: Channelizer::new(&bank.clone().into(), 1, 1, options)? })
    }

    /// No spectrum k depends on input further than this from sample kS.
    fn window(&self) -> usize {
        self.bank.filter.taps().len() + self.bank.convention.lead.unsigned_abs() as usize
    }

    /// For `samples` from time `start` on among zeros: the first spectrum that they may reach, and all from there on.
    pub fn burst(&mut self, start: usize, samples: &[Complex32]) -> (usize, Vec<Complex32>) {
        // Every mixer is back where it started after ν spectra, so that many of silence can be left out.
        let cycle = self.bank.oversampling.numerator();
        let decimation = self.bank.decimation();
        let silent = start.saturating_sub(self.window()) / decimation / cycle * cycle;
        let before = vec![Complex32::ZERO; start - silent * decimation];
        let after = vec![Complex32::ZERO; self.window() + self.bank.samples_for(1) as usize];
        let mut spectra = Vec::new();
        for piece in [&before[..]].into_iter().chain(samples.chunks(self.window())).chain([&after[..]]) {
            spectra.extend_from_slice(self.channelizer.push(piece));
        }
        self.channelizer.finish();
        (silent, spectra)
    }

    /// Fills `[time][channel]` from a given spectrum on, for a tone of `frequency` cycles a sample that never started.
    ///
    /// Each channel holds a tone too, whose amplitude and phase one real spectrum gives.
    pub fn tone(&mut self, frequency: f64) -> impl FnMut(usize, &mut [Complex32]) + use<> {
        let decimation = self.bank.decimation();
        let width = self.bank.output_channels();
        let steady = self.window().div_ceil(decimation);
        let length = self.window() + self.bank.samples_for(steady as u64 + 1) as usize;
        let input = Vec::from_fn(length, |time| Complex64::cis(TAU * (frequency * time as f64).fract()));
        let known = self.channelizer.channelize(&input)[steady * width..][..width].to_vec();
        let centres = (self.bank.first_channel..).map(|channel| channel as f64 / self.bank.channels as f64);
        let turns =
            Vec::from_iter(centres.take(width).map(|centre| (frequency - centre) * decimation as f64));
        move |first, spectra| {
            for (channel, (&known, turns)) in known.iter().zip(&turns).enumerate() {
                let step = Complex64::cis(TAU * turns);
                let mut value = widen(known) * Complex64::cis(TAU * turns * (first as f64 - steady as f64));
                for spectrum in spectra.chunks_mut(width) {
                    spectrum[channel] = narrow(value);
                    value *= step;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ipfb_reference::{channelize, signals};
    use ipfb_settings::{Preset, Settings};
    use ipfb_signal::Agreement;

    use super::*;

    const KEPT: usize = 5;
    const SPECTRA: usize = 200;

    /// Checks `spectra` against the reference's for `input`.
    fn assert_same(station: &Station, spectra: &[Complex32], input: impl Iterator<Item = Complex64>) {
        let input = Vec::from_iter(input.take(station.bank.samples_for(SPECTRA as u64) as usize));
        assert!(Agreement::normalised(spectra, &channelize(&station.bank, &input)).relative_l2() < 1e-6);
    }

    fn station() -> Station {
        let settings = Settings { preset: Some(Preset::SkaLow), channels: Some(32), ..Settings::default() };
        let bank = Filterbank { kept_channels: Some(KEPT), first_channel: -7, ..settings.bank().unwrap() };
        Station::new(&bank, &Options::default()).unwrap()
    }

    #[test]
    fn a_tone_gives_the_spectra_that_all_its_samples_would() {
        let mut station = station();
        let mut spectra = vec![Complex32::ZERO; SPECTRA * KEPT];
        let mut fill = station.tone(-0.1234);
        (0..).step_by(50).zip(spectra.chunks_mut(50 * KEPT)).for_each(|(first, piece)| fill(first, piece));
        assert_same(&station, &spectra, signals::tone(-0.1234));
    }

    #[test]
    fn a_burst_gives_the_spectra_that_all_its_samples_would() {
        let mut station = station();
        let burst = Vec::from_iter(signals::gaussian_noise(1).take(500).map(narrow));
        for start in [0, 401, 2023] {
            let (silent, reached) = station.burst(start, &burst);
            let mut spectra = [vec![Complex32::ZERO; silent * KEPT], reached].concat();
            spectra.resize(SPECTRA * KEPT, Complex32::ZERO);
            let zeros = || std::iter::repeat(Complex64::ZERO);
            assert_same(
                &station,
                &spectra,
                zeros().take(start).chain(burst.iter().copied().map(widen)).chain(zeros()),
            );
        }
    }
}
