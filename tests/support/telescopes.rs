//! What the SKA's beamformers make of a sky full of tones, from the channelizers' equation and none of ipfb's code.
//!
//! A filterbank turns a tone into a tone in every channel, so any stretch of an observation has a closed form.

#![allow(dead_code, reason = "each test program uses a part of this")]

use std::f64::consts::TAU;

use ipfb::signal::Complex64;

use crate::{heaps::Recording, support::Workspace};

const FINE_MHZ: f64 = 800.0 / 1024.0 / 216.0;
const MID_MHZ: f64 = 0.05376;

/// The sky frequency of the zero frequency of SKA-Mid's filterbank.
const MID_CENTRE_MHZ: f64 = 1400.0;

#[derive(Clone, Copy)]
pub struct Tone {
    amplitude: Complex64,
    /// In cycles for each sample.
    frequency: f64,
}

fn turned(turns: f64) -> Complex64 {
    Complex64::cis(TAU * turns.fract())
}

/// Tones of unit amplitude, scattered over a band of which the outer channels are left empty.
pub fn scattered(count: usize, [lowest, highest]: [f64; 2]) -> Vec<Tone> {
    let tone = |index: usize| Tone {
        amplitude: turned((index * index) as f64 * 2f64.sqrt()),
        frequency: lowest + (highest - lowest) * ((index + 1) as f64 * (1.0 + 5f64.sqrt()) / 2.0).fract(),
    };
    Vec::from_fn(count, tone)
}

/// The sum of `tones` at `count` times that are `step` apart.
fn sum(tones: &[Tone], first: f64, step: f64, count: usize) -> Vec<Complex64> {
    let mut samples = vec![Complex64::ZERO; count];
    for tone in tones {
        let mut value = tone.amplitude * turned(tone.frequency * first);
        let turn = turned(tone.frequency * step);
        for sample in &mut samples {
            *sample += value;
            value *= turn;
        }
    }
    samples
}

/// For a length that is a power of two.
fn fourier(values: &[Complex64]) -> Vec<Complex64> {
    let length = values.len();
    if length == 1 {
        return values.to_vec();
    }
    let [even, odd] =
        [0, 1].map(|first| fourier(&Vec::from_iter(values[first..].iter().step_by(2).copied())));
    let bin = |c: usize| even[c % (length / 2)] + odd[c % (length / 2)] * turned(-(c as f64) / length as f64);
    Vec::from_fn(length, bin)
}

/// Y[k, c] = Σ w[n]·x[t]·e^(−2πi·c(t − φ)/M), where t = kS + n − L.
pub struct Bank {
    pub window: Vec<f64>,
    pub channels: i64,
    pub decimation: i64,
    pub lead: i64,
    pub mixer_origin: i64,
}

impl Bank {
    /// The tones in each of the `kept` channels.
    fn split(&self, tones: &[Tone], kept: impl Iterator<Item = i64>) -> Vec<Vec<Tone>> {
        let first_spectrum = |tone: &Tone| {
            let mut sums = vec![Complex64::ZERO; self.channels as usize];
            let input = sum(&[*tone], -self.lead as f64, 1.0, self.window.len());
            for (time, (tap, sample)) in (-self.lead..).zip(self.window.iter().zip(input)) {
                sums[(time - self.mixer_origin).rem_euclid(self.channels) as usize] += sample * tap;
            }
            fourier(&sums)
        };
        let spectra = Vec::from_iter(tones.iter().map(first_spectrum));
        let channel = |c: i64| {
            let through = |(tone, spectrum): (&Tone, &Vec<Complex64>)| Tone {
                amplitude: spectrum[c.rem_euclid(self.channels) as usize],
                frequency: ((tone.frequency - c as f64 / self.channels as f64) * self.decimation as f64)
                    .fract(),
            };
            tones.iter().zip(&spectra).map(through).collect()
        };
        kept.map(channel).collect()
    }

    /// `[time][channel]`.
    pub fn spectra(&self, tones: &[Tone], kept: &[i64], count: usize) -> Vec<Complex64> {
        let channels = self.split(tones, kept.iter().copied());
        let series = Vec::from_iter(channels.iter().map(|tones| sum(tones, 0.0, 1.0, count)));
        Vec::from_fn(count * kept.len(), |index| series[index % kept.len()][index / kept.len()])
    }
}

pub fn read_taps(work: &Workspace, name: &str) -> Vec<f64> {
    let text = work.read(name);
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let words = lines.flat_map(|line| line.split([' ', '\t', ','])).filter(|word| !word.is_empty());
    words.map(|word| word.parse().unwrap()).collect()
}

/// A voltage, and how an observation of it is placed in time and in the sky.
pub struct Sky {
    pub tones: Vec<Tone>,
    /// The sky frequency of zero frequency, and the sample rate.
    pub zero_mhz: f64,
    pub rate_mhz: f64,
    /// The sample that UTC_START refers to.
    pub start: f64,
}

impl Sky {
    /// The error in dB and the level of an output channel, which is placed by its header alone.
    ///
    /// Nothing says what the telescope's gain is, so one complex factor is fitted.
    pub fn judge(&self, work: &Workspace, name: &str, channel: usize) -> (f64, f64) {
        let (header, shape, values) = work.load(name);
        let number = |key| header.require::<f64>(key).unwrap();
        let (_, seconds) = header.text("UTC_START").unwrap().rsplit_once(':').unwrap();
        let microseconds = seconds.parse::<f64>().unwrap() * 1e6 + number("PICOSECONDS") / 1e6;
        let width = number("BW") / shape.channels as f64;
        let centre = number("FREQ") + width * (channel as f64 - (shape.channels - 1) as f64 / 2.0);
        let mixed = |tone: &Tone| Tone {
            frequency: tone.frequency - (centre - self.zero_mhz) / self.rate_mhz,
            ..*tone
        };
        let is_within = |tone: &Tone| tone.frequency.abs() * self.rate_mhz < width / 2.0;
        let tones = Vec::from_iter(self.tones.iter().map(mixed).filter(is_within));
        let first = self.start + microseconds * self.rate_mhz;
        let expected = sum(&tones, first, number("TSAMP") * self.rate_mhz, shape.times as usize);
        let found = || values[channel * shape.polarisations..].iter().step_by(shape.width()).zip(&expected);
        let power: f64 = expected.iter().map(Complex64::norm_sqr).sum();
        let gain = found().map(|(found, expected)| found * expected.conj()).sum::<Complex64>() / power;
        let error: f64 = found().map(|(found, expected)| (found / gain - expected).norm_sqr()).sum();
        (10.0 * (error / power).log10(), gain.norm())
    }
}

/// Writes `data.dada` and `weights.dada` from `spectra` of the observation, which starts on the minute.
fn record(work: &Workspace, keys: &str, packet: [usize; 2], channels: &[Vec<Tone>], spectra: [usize; 2]) {
    let [packet_channels, heap_times] = packet;
    let [first, count] = spectra;
    let series = Vec::from_iter(channels.iter().map(|tones| sum(tones, first as f64, 1.0, count)));
    let peak = series.iter().flatten().map(Complex64::norm_sqr).fold(0.0, f64::max).sqrt();
    let width = channels.len();
    let keys = format!(
        "{keys}\nUTC_START 2026-01-01-00:00:00\nNBIT 16\nNDIM 2\nNPOL 2\nNCHAN {width}\nUDP_NCHAN {packet_channels}\n\
         UDP_NSAMP {heap_times}"
    );
    let packets_before = first / heap_times * width / packet_channels;
    let weights = format!(
        "{keys}\nPACKET_SCALES_SIZE 4\nPACKET_WEIGHTS_SIZE {}\nOBS_OFFSET {}",
        2 * packet_channels,
        packets_before * (4 + 2 * packet_channels)
    );
    let recording = Recording::new(&format!("{keys}\nOBS_OFFSET {}", first * width * 8), &weights);
    recording.write(work, count, |time, column| series[column / 2][time] / peak, |_, _| false);
}

/// Records station channels 193 to 196, and a packet of 192, late in a scan.
pub fn observe_low(work: &Workspace, station_taps: Vec<f64>, fine_taps: Vec<f64>) -> Sky {
    let station = Bank { window: station_taps, channels: 1024, decimation: 864, lead: 0, mixer_origin: 0 };
    let fine = Bank { window: fine_taps, channels: 256, decimation: 192, lead: 1536, mixer_origin: 0 };
    let tones = scattered(60, [192.52 / 1024.0, 196.48 / 1024.0]);
    let coarse = station.split(&tones, 192..197);
    let channels = Vec::from_iter(coarse.iter().flat_map(|tones| fine.split(tones, -108..108)).skip(192));
    let count = channels.len() as f64;
    let keys = format!(
        "INSTRUMENT LowCBF\nOS_FACTOR 4/3\nTSAMP 207.36\nSTART_CHANNEL {}\nFREQ {}\nBW {}",
        (192 - 64) * 216 + 192,
        150.0 + (192.0 - 108.0 + (count - 1.0) / 2.0) * FINE_MHZ,
        count * FINE_MHZ
    );
    record(work, &keys, [24, 32], &channels, [32 * 1001, 256]);
    Sky { tones, zero_mhz: 0.0, rate_mhz: 800.0, start: 9216.0 }
}

/// Records this many `channels` about SKA-Mid's zero frequency, from the middle of a turn of its mixers.
pub fn observe_mid(work: &Workspace, mut taps: Vec<f64>, channels: usize, tones: usize) -> Sky {
    taps.reverse();
    let wrapped = (taps.len() - 1).div_ceil(2 * 3584) as i64;
    let lead = taps.len() as i64 - wrapped * 3584;
    let start = ((taps.len() - 1) / 2) as f64 - lead as f64;
    let bank = Bank { window: taps, channels: 4096, decimation: 3584, lead, mixer_origin: -1 };
    let kept = -(channels as i64 / 2)..channels.div_ceil(2) as i64;
    let tones = scattered(tones, [kept.start + 2, kept.end - 3].map(|channel| channel as f64 / 4096.0));
    // Each frequency slice has a filterbank of its own, which sees only its own 3,700 channels' tones.
    let slice_of = |channel: f64| ((channel + 1850.5) / 3700.0).floor() as i64;
    let slice = |number: i64| {
        let is_own = |tone: &&Tone| slice_of(tone.frequency * 4096.0) == number;
        let own = Vec::from_iter(tones.iter().filter(is_own).copied());
        bank.split(&own, kept.clone().filter(|&channel| slice_of(channel as f64) == number))
    };
    let keys = format!(
        "INSTRUMENT MidCBF\nOS_FACTOR 8/7\nTSAMP 16.2760416667\nSTART_CHANNEL 0\nFREQ {}\nBW {}",
        MID_CENTRE_MHZ + (kept.start + kept.end - 1) as f64 / 2.0 * MID_MHZ,
        channels as f64 * MID_MHZ
    );
    record(work, &keys, [185, 4], &Vec::from_iter((-2..=2).flat_map(slice)), [4 * 1001, 512]);
    Sky { tones, zero_mhz: MID_CENTRE_MHZ, rate_mhz: 4096.0 * MID_MHZ, start }
}
