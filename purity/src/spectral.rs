//! Measures the output for a tone.
//!
//! The chain repeats every P samples, so a tone's output, once it is mixed down by the tone, repeats too. One FFT
//! of one period then holds every spur in a bin of its own, whatever the tone's frequency.

use ipfb_signal::{Complex32, decibels, worst};
use rustfft::Fft;
use serde::{Deserialize, Serialize};

use crate::chain::mix;
use crate::{Curve, Limits, Measure, OutputChannel, Requirement, Verdict, peaks};

/// What a sweep of tones found. Powers are relative to the tone's own bin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spectral {
    /// The tones that were tried.
    pub tones: usize,
    /// The largest spur.
    pub worst_max_db: f64,
    /// Where the tone with the largest spur lies above a channel's centre, in channels.
    pub worst_max_offset: f64,
    /// That tone's frequency in cycles per input sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_max_frequency: Option<f64>,
    /// Among several output channels, the one that holds that tone, counted from the lowest frequency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_max_output: Option<usize>,
    /// The largest sum of spurs.
    pub worst_total_db: f64,
    /// Where the tone with the largest sum of spurs lies above a channel's centre, in channels.
    pub worst_total_offset: f64,
    /// That tone's frequency in cycles per input sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_total_frequency: Option<f64>,
    /// Among several output channels, the one that holds that tone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_total_output: Option<usize>,
    /// Among several output channels, the largest spur in any but the tone's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leakage_max_db: Option<f64>,
    /// The highest gain over the lowest, with any spectral taper taken out.
    pub gain_flatness_db: f64,
    /// For a partial band, the largest spur of tones within 0.05 channel of its edge, which no verdict counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band_edge_max_db: Option<f64>,
    /// The largest spur of tones of which a spectral taper keeps less than half the power, which no verdict counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roll_off_max_db: Option<f64>,
    /// Where channels differ, the largest spur against the tone's cycles per input sample.
    #[serde(skip)]
    pub band_curve: Curve,
    /// The same for the tones that no verdict counts.
    #[serde(skip)]
    pub unjudged_curve: Curve,
    /// The largest spur against the tone's distance from a channel's centre.
    #[serde(skip)]
    pub max_curve: Curve,
    /// The sum of spurs against the tone's distance from a channel's centre.
    #[serde(skip)]
    pub total_curve: Curve,
    /// The worst tone's spectrum, against the distance from it in channels.
    #[serde(skip)]
    pub worst_spectrum: Curve,
}

/// One tone's result.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tone {
    pub offset: f64,
    pub gain: f64,
    pub max: f64,
    pub total: f64,
    /// In cycles per input sample.
    pub frequency: Option<f64>,
    /// Its own among several output channels, and its largest spur in the others.
    pub output: Option<usize>,
    pub leakage: f64,
}

/// Turns whole periods of output into their spectrum, with `frequency` in bin 0.
pub fn transform(samples: &mut [Complex32], frequency: f64, fft: &dyn Fft<f32>) {
    mix(samples, -frequency, 0);
    fft.process(samples);
}

impl Tone {
    /// Turns whole periods of output into their spectrum, with the tone at `frequency` in bin 0, and measures it.
    pub fn measure(samples: &mut [Complex32], frequency: f64, offset: f64, fft: &dyn Fft<f32>) -> Self {
        transform(samples, frequency, fft);
        Self::of_spectrum(samples, samples.len(), offset)
    }

    /// Measures the tone in bin 0 of transforms of this `length`.
    pub fn of_spectrum(bins: &[Complex32], length: usize, offset: f64) -> Self {
        let power = |bin: &Complex32| f64::from(bin.norm_sqr());
        let spurs = bins[1..].iter().map(power);
        let (max, total) = spurs.fold((0.0, 0.0), |(max, sum), power| (worst(max, power), sum + power));
        let tone = power(&bins[0]);
        let gain = tone.sqrt() / length as f64;
        Self {
            offset,
            gain,
            max: max / tone,
            total: total / tone,
            frequency: None,
            output: None,
            leakage: 0.0,
        }
    }
}

/// A spectrum from [`Tone::measure`] in dB, on an axis that gives the nearest bins room.
pub fn spectrum_curve(bins: &[Complex32], channel: &OutputChannel) -> Curve {
    let per_channel = bins.len() as f64 / channel.channels as f64;
    let signed = |bin: usize| if 2 * bin < bins.len() { bin as f64 } else { bin as f64 - bins.len() as f64 };
    let power = |bin: usize| f64::from(bins[bin].norm_sqr());
    let reach = (bins.len() as f64 / 2.0).asinh();
    let curve = peaks((0..bins.len()).map(|bin| [signed(bin).asinh(), power(bin)]), [-reach, reach], 1600);
    curve.into_iter().map(|[x, peak]| [x.sinh() / per_channel, decibels(peak / power(0))]).collect()
}

pub fn worst_by(tones: &[Tone], power: fn(&Tone) -> f64) -> Tone {
    // The absolute value puts a NaN of either sign last.
    *tones.iter().max_by(|a, b| power(a).abs().total_cmp(&power(b).abs())).expect("there are tones")
}

impl Spectral {
    pub(crate) fn of(mut tones: Vec<Tone>, worst_spectrum: Curve) -> Self {
        tones.sort_by(|a, b| a.offset.total_cmp(&b.offset));
        let (max, total) = (worst_by(&tones, |tone| tone.max), worst_by(&tones, |tone| tone.total));
        let flatness =
            worst_by(&tones, |tone| tone.gain).gain / worst_by(&tones, |tone| 1.0 / tone.gain).gain;
        Self {
            tones: tones.len(),
            worst_max_db: decibels(max.max),
            worst_max_offset: max.offset,
            worst_max_frequency: max.frequency,
            worst_max_output: max.output,
            worst_total_db: decibels(total.total),
            worst_total_offset: total.offset,
            worst_total_frequency: total.frequency,
            worst_total_output: total.output,
            leakage_max_db: max.output.map(|_| decibels(worst_by(&tones, |tone| tone.leakage).leakage)),
            gain_flatness_db: decibels(flatness * flatness),
            band_edge_max_db: None,
            roll_off_max_db: None,
            band_curve: Curve::new(),
            unjudged_curve: Curve::new(),
            max_curve: tones.iter().map(|tone| [tone.offset, decibels(tone.max)]).collect(),
            total_curve: tones.iter().map(|tone| [tone.offset, decibels(tone.total)]).collect(),
            worst_spectrum,
        }
    }

    /// Where the tone with the largest spur lies, and the one with the largest sum of spurs, in words.
    pub fn places(&self) -> [String; 2] {
        let max = (self.worst_max_offset, self.worst_max_frequency, self.worst_max_output);
        let total = (self.worst_total_offset, self.worst_total_frequency, self.worst_total_output);
        [max, total].map(|(offset, frequency, output)| {
            let frequency = frequency.filter(|_| !self.band_curve.is_empty());
            let frequency = frequency.map_or_default(|cycles| format!(" ({cycles:.10} cycles a sample)"));
            let output = output.map_or_default(|output| format!(", in output channel {output}"));
            format!("{offset:.4} of a channel{frequency}{output}")
        })
    }

    pub(crate) fn verdicts(&self, limits: &Limits) -> Vec<Verdict> {
        let [of_max, of_total] = &self.places();
        let verdict = |requirement: &Requirement| {
            let (measured, place) = match requirement.measure {
                Measure::ToneTotal => (self.worst_total_db, of_total),
                _ => (self.worst_max_db, of_max),
            };
            requirement.verdict(measured, None, format!("the tone at {place}"))
        };
        limits.on_tones().map(verdict).collect()
    }
}
