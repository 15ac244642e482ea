//! Compares the edges of two channels' spectra.

use std::f64::consts::PI;

use ipfb_signal::{Complex32, Complex64, Oversampling, widen};
use rustfft::FftPlanner;

use super::neighbours::Pair;

/// Aliases are as coherent as a signal, so a seam must hold this share of the strongest channel's power. It is 25 dB
/// above a stop band of −60 dB.
const LEAST_LEVEL: f64 = 3e-4;

/// A tone is coherent with any other, and the window spreads it over two bins.
const LEAST_SPREAD: f64 = 4.0;

/// The most ⟨|x|⁴⟩/⟨|x|²⟩² of a steady channel. Noise has 2.
const MOST_KURTOSIS: f64 = 3.0;

/// What two neighbouring channels hold in common.
#[derive(Clone, Copy, Debug)]
pub struct Seam {
    /// The lower of the two, as the recording numbers it.
    pub channel: usize,
    /// The sum of lower · conj(upper) over the middle half of their overlap, divided by the sum of the magnitudes.
    ///
    /// Its magnitude is 1 where both hold the same signal, and its phase is then 2πp/M.
    pub coherence: Complex64,
    /// The number of bins that its power is effectively spread over.
    pub spread: f64,
    /// Whether it is strong and broad enough that neither aliases nor a tone can have made it.
    pub is_usable: bool,
    /// Whether both channels' power is spread over time, as that of noise is and that of pulses is not.
    pub is_steady: bool,
}

/// Where two channels are taken to hold the frequency between them.
#[derive(Clone, Copy, Debug)]
pub enum Pairing {
    /// At the top of the lower channel and the bottom of the upper one.
    Direct,
    /// The other way round.
    Mirrored,
    /// At one bin of both, which moves from each seam to the next. `offset` is where it starts, in units of 1/ν.
    Unrotated { is_mirrored: bool, offset: usize },
}

/// The spectra of some of a recording's channels, over one stretch of time.
pub struct Edges<'a> {
    oversampling: Oversampling,
    /// N, a multiple of 2ν.
    length: usize,
    channels: &'a [usize],
    polarisations: usize,
    /// `[channel][polarisation][bin]`.
    bins: Vec<Complex32>,
    /// For each channel, over the spectra that the window lets through.
    kurtoses: Vec<f64>,
    /// The power in a bin of the recording's strongest channel, were that flat.
    strongest: f64,
}

/// The bins in the middle half of the overlap, in a transform of this `length`.
pub fn shared_bins(oversampling: Oversampling, length: usize) -> usize {
    (length - oversampling.critical(length)) / 2
}

/// ⟨|x|⁴⟩/⟨|x|²⟩² of one channel's polarisations, each of which has been multiplied by `window`.
fn kurtosis(windowed: &[Complex32], window: &[f32]) -> f64 {
    let ratio = |[squares, fourths]: [f64; 2]| fourths / (squares * squares);
    let add = |[squares, fourths]: [f64; 2], power: f64| [squares + power, fourths + power * power];
    let of_window = window.iter().map(|&weight| f64::from(weight * weight)).fold([0.0; 2], add);
    let of_one = |samples: &[Complex32]| samples.iter().map(|&x| widen(x).norm_sqr()).fold([0.0; 2], add);
    // A dead polarisation gives a NaN, which is passed over.
    windowed.chunks(window.len()).map(|samples| ratio(of_one(samples))).fold(0.0, f64::max) / ratio(of_window)
}

impl<'a> Edges<'a> {
    /// Transforms `samples`, which are `[time][channel][polarisation]` of the ascending `channels`.
    ///
    /// `strongest` is the greatest mean power of any channel, whether it is among those or not.
    pub fn new(
        samples: &[Complex32],
        channels: &'a [usize],
        polarisations: usize,
        oversampling: Oversampling,
        strongest: f64,
    ) -> Self {
        let width = channels.len() * polarisations;
        let length = samples.len() / width;
        let hann = Vec::from_fn(length, |time| (PI * time as f64 / length as f64).sin().powi(2) as f32);
        let mut bins = Vec::with_capacity(samples.len());
        for column in 0..width {
            bins.extend(samples.chunks_exact(width).zip(&hann).map(|(row, weight)| row[column] * weight));
        }
        let kurtoses = bins.chunks(polarisations * length).map(|channel| kurtosis(channel, &hann)).collect();
        FftPlanner::new().plan_fft_forward(length).process(&mut bins);
        let window_power: f32 = hann.iter().map(|weight| weight * weight).sum();
        let strongest = strongest * f64::from(window_power);
        Self { oversampling, length, channels, polarisations, bins, kurtoses, strongest }
    }

    /// The ratio of the bank that made the channels.
    pub fn oversampling(&self) -> Oversampling {
        self.oversampling
    }

    fn place(&self, channel: usize) -> usize {
        self.channels.binary_search(&channel).expect("each pair's channels were kept")
    }

    /// The bins that are summed reach this far on each side of a seam.
    fn reach(&self) -> isize {
        shared_bins(self.oversampling, self.length) as isize / 2
    }

    /// Gives each polarisation's bins in both channels, at any distance from their seam.
    fn around<'s>(
        &'s self,
        pair: Pair,
        pairing: Pairing,
    ) -> impl Fn(isize) -> [[Complex64; 2]; 2] + use<'s, 'a> {
        let length = self.length as isize;
        let half = self.oversampling.critical(self.length) as isize / 2;
        let centres = match pairing {
            Pairing::Direct => [half, -half],
            Pairing::Mirrored => [-half, half],
            Pairing::Unrotated { is_mirrored, offset } => {
                let step = if is_mirrored { -2 * half } else { 2 * half };
                let start = offset * self.length / self.oversampling.numerator();
                [half + start as isize + pair.rank as isize * step; 2]
            }
        };
        let columns = pair.channels.map(|channel| self.place(channel) * self.polarisations);
        move |distance| {
            let bins = centres.map(|centre| (centre + distance).rem_euclid(length) as usize);
            let value = |polarisation: usize, side: usize| match polarisation < self.polarisations {
                true => widen(self.bins[(columns[side] + polarisation) * self.length + bins[side]]),
                false => Complex64::ZERO,
            };
            [0, 1].map(|polarisation| [value(polarisation, 0), value(polarisation, 1)])
        }
    }

    /// Measures one seam, in all polarisations together.
    pub fn seam(&self, pair: Pair, pairing: Pairing) -> Seam {
        let at = self.around(pair, pairing);
        let reach = self.reach();
        let mut product = Complex64::ZERO;
        let mut magnitude = 0.0;
        let mut squared_magnitude = 0.0;
        let mut powers = [0.0; 2];
        for distance in -reach..=reach {
            let mut in_bin = 0.0;
            for [lower, upper] in at(distance) {
                product += lower * upper.conj();
                in_bin += (lower.norm_sqr() * upper.norm_sqr()).sqrt();
                powers = [powers[0] + lower.norm_sqr(), powers[1] + upper.norm_sqr()];
            }
            magnitude += in_bin;
            squared_magnitude += in_bin * in_bin;
        }
        // A NaN, as from a dead channel, fails each comparison.
        let spread = magnitude * magnitude / squared_magnitude;
        let least_power = LEAST_LEVEL * self.strongest * (2 * reach + 1) as f64;
        let is_usable = spread >= LEAST_SPREAD && powers.iter().all(|&power| power >= least_power);
        let is_steady =
            pair.channels.iter().all(|&channel| self.kurtoses[self.place(channel)] <= MOST_KURTOSIS);
        Seam { channel: pair.channels[0], coherence: product / magnitude, spread, is_usable, is_steady }
    }

    /// The power that each channel has in the outer quarter of the overlap, over its neighbour's, multiplied together.
    ///
    /// A signal meets the filter's falling edge there, and gives well below 1 whatever the gains. Aliases give 1.
    pub fn roll_off(&self, pair: Pair) -> f64 {
        let at = self.around(pair, Pairing::Direct);
        let reach = self.reach();
        let power = |side: usize, sign: isize| -> f64 {
            let bins = (reach + 1..=2 * reach).flat_map(|distance| at(sign * distance));
            bins.map(|sides| sides[side].norm_sqr()).sum()
        };
        power(0, 1) / power(1, 1) * power(1, -1) / power(0, -1)
    }
}
