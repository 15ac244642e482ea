//! The part of the response that differs from one channel to the next.

use std::f64::consts::TAU;

use ipfb_signal::{Complex32, Complex64, narrow, phasor};
use rayon::prelude::*;

use crate::{ChannelOrder, DISPERSION, Dedispersion, Inversion, Plan, Station, Window};

impl Plan {
    /// Whether the response's magnitude or shape differs by channel, which rules out the two-pass form.
    pub fn response_differs_by_channel(&self) -> bool {
        let inversion = &self.inversion;
        inversion.spectral_taper != Window::Flat
            || inversion.station.is_some()
            || inversion.dedispersion.is_some()
    }

    /// The channels that have weights of their own: those of one output channel, or with dedispersion of all.
    pub fn weighted_channels(&self) -> usize {
        let groups = self.inversion.dedispersion.as_ref().map_or(1, |removed| removed.centres.len());
        self.geometry.channels * groups
    }

    /// The part of the response that differs by both channel and bin, `[channel][bin]`, made on request.
    pub fn bin_weights(&self) -> Option<Vec<Complex32>> {
        let kept = self.geometry.kept_bins();
        let weight = self.response_differs_by_channel().then(|| weigher(&self.inversion))?;
        let indices = (0..self.weighted_channels() * kept).into_par_iter();
        Some(indices.map(|index| narrow(weight(index / kept, index % kept))).collect())
    }

    /// The whole scaled response, `[slot][channel]`.
    pub fn response_table(&self) -> Vec<Complex32> {
        let kept = self.geometry.kept_bins();
        let channels = self.weighted_channels();
        let weight = weigher(&self.inversion);
        let mut table = vec![Complex32::ZERO; kept * channels];
        table.par_chunks_mut(channels).enumerate().for_each(|(slot, row)| {
            let shared = self.scaled_response(slot);
            let bin = (slot + kept / 2) % kept;
            let phases = self.channel_phases.iter().cycle();
            for (channel, (value, phase)) in row.iter_mut().zip(phases).enumerate() {
                *value = narrow(shared * phase * weight(channel, bin));
            }
        });
        table
    }
}

/// The weight of a channel, counted through all output channels, at a kept bin, counted from the lowest.
fn weigher(inversion: &Inversion) -> impl Fn(usize, usize) -> Complex64 + Sync {
    let channels = inversion.geometry.channels;
    let kept = inversion.geometry.kept_bins();
    let station = inversion.station.as_ref().map(|station| station_weights(station, kept));
    let length = inversion.geometry.stitched_length();
    let lowest = lowest_bin(inversion);
    let to_ascending = channels - inversion.lowest_channel();
    move |channel, bin| {
        let index = (channel + to_ascending) % channels * kept + bin;
        let mut weight = Complex64::from(inversion.spectral_weight((index + length - lowest) % length));
        if let Some(weights) = &station {
            weight *= weights[index % weights.len()];
        }
        if let Some(&Dedispersion { dm, ref centres, spacing }) = inversion.dedispersion.as_ref() {
            let centre = centres[channel / channels];
            let offset = inversion.above_centre(index as f64 / kept as f64 - 0.5) * spacing;
            let turns = DISPERSION * dm * offset * offset / (centre * centre * (centre + offset));
            weight *= Complex64::cis(-TAU * (turns - turns.round()) * spacing.signum());
        }
        weight
    }
}

/// The stitched bin at the band's lowest frequency, which in a full band is Nyquist.
fn lowest_bin(inversion: &Inversion) -> usize {
    let length = inversion.geometry.stitched_length() as i64;
    let kept = inversion.geometry.kept_bins() as i64;
    let nyquist = (kept + length) / 2;
    let lowest = match (inversion.is_full_band(), inversion.analysis.order) {
        (false, _) => 0,
        (true, ChannelOrder::Fft) => nyquist,
        (true, _) => nyquist - inversion.analysis.first_channel * kept,
    };
    lowest.rem_euclid(length) as usize
}

/// For each bin of one station channel: its deripple, and e^(−2πi·c₂(τ₁ + φ₂S₁ − φ₁)/M), since the fine channels'
/// mixers start with the station's output and not with its input.
fn station_weights(station: &Station, kept: usize) -> Vec<Complex64> {
    let all = station.decimation * station.fine_channels;
    let below = station.fine_kept / 2 * kept + kept / 2;
    let gains = station.deripple.as_ref().map(|filter| filter.relative_magnitudes(all * kept, below + 1));
    let origins = i128::from(station.fine_alignment.mixer_origin) * station.decimation as i128
        - i128::from(station.alignment.mixer_origin);
    let half_samples = (2.0 * station.alignment.delay) as i128 + 2 * origins;
    let weight = |index: usize| {
        let fine = (index / kept) as i128 - (station.fine_kept / 2) as i128;
        phasor(-fine * half_samples, 2 * all as i128)
            / gains.as_ref().map_or(1.0, |gains| gains[index.abs_diff(below)])
    };
    (0..station.fine_kept * kept).map(weight).collect()
}
