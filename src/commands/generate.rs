use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use ipfb::{
    cases::{FORMAT_VERSION, pulsar_of},
    formats::{Container, OutputFile, Shape, dada::Header},
    pipeline::{Output, check_memory, synthetic_observation},
    plan::Settings,
    purity::{OutputChannel, Stimulus},
    reference::pulsar::{self, Medium},
    signal::{Complex32, Complex64, Exact, SampleFormat, narrow},
};
use serde::{Deserialize, Serialize};

use super::{
    files::{Recording, note_written},
    terminal::{Bar, note},
};

const PIECE: usize = 1 << 16;

/// More than a day of SKA-Low's station channel.
const MAX_SAMPLES: u64 = 1 << 37;

/// The keys that DSPSR needs, for a signal that was never observed.
const MADE_UP_KEYS: &str = "SOURCE ipfb\nMODE PSR\n";
const MADE_UP_MHZ: f64 = 1400.0;
const MADE_UP_START: &str = "2000-01-01-00:00:00";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Signal {
    /// Lone impulses; with a filterbank's settings, a train of them through its period
    Impulse,
    /// A tone of unit amplitude
    Tone,
    /// Gaussian noise of unit power
    Noise,
    /// Combs of M impulses at consecutive samples, which test M positions each
    Comb,
    /// Polarised pulses of noise on a background of noise, dispersed by --dm
    Pulsar,
}

#[derive(Args)]
#[command(
    after_help = "Impulses, combs and tones are also described in FILE.json, which `ipfb grade` reads."
)]
pub struct Generate {
    /// The signal
    signal: Signal,
    /// Time samples [default: enough to grade, or 1048576]
    #[arg(long, value_name = "n", alias = "length", value_parser = clap::value_parser!(u64).range(1..=MAX_SAMPLES))]
    samples: Option<u64>,
    /// Polarisations [default: 1, or 2 for a pulsar]
    #[arg(long, value_name = "1|2", value_parser = clap::value_parser!(u8).range(1..=2))]
    polarisations: Option<u8>,
    /// The first impulse's sample
    #[arg(long, value_name = "n")]
    position: Option<u64>,
    /// The impulses or combs [default: 1 with --position or --samples, else enough to cover the period]
    #[arg(long, value_name = "n")]
    count: Option<u32>,
    /// Samples from one impulse or comb to the next
    #[arg(long, value_name = "n")]
    spacing: Option<u64>,
    /// The tone's frequency in cycles per sample [default: where a filterbank aliases it most, or 0.1]
    #[arg(long, value_name = "f", allow_negative_numbers = true)]
    frequency: Option<f64>,
    /// Chooses the noise or the phases
    #[arg(long, value_name = "n", default_value = "1")]
    seed: u32,
    /// A pulsar's period [default: 65536 samples]
    #[arg(long, value_name = "µs")]
    period: Option<f64>,
    /// A pulse's width at half its peak [default: 1/128 of the period]
    #[arg(long, value_name = "µs")]
    width: Option<f64>,
    /// A pulse's peak power over the background's [default: 100]
    #[arg(long, value_name = "RATIO", alias = "snr")]
    signal_to_noise: Option<f64>,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    settings: Settings,
}

/// What `generate` leaves for `grade`.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub format_version: u32,
    #[serde(flatten)]
    pub stimulus: Stimulus,
    /// The first sample's UTC, and the microseconds between samples, if the file has them.
    pub start: Option<(String, String)>,
    pub settings: Settings,
}

pub fn description_path(signal: &Path) -> PathBuf {
    signal.with_added_extension("json")
}

impl Generate {
    /// The signal, and its length unless the user gives one.
    fn stimulus(&self) -> Result<(Stimulus, u64)> {
        let has_bank = self.signal == Signal::Comb || self.settings.with_preset().channelizer.is_some();
        let inversion = (has_bank && !matches!(self.signal, Signal::Noise | Signal::Pulsar))
            .then(|| self.settings.chain(1))
            .transpose()?;
        let (length, seed) = (self.samples.unwrap_or(1 << 20), self.seed.into());
        let stimulus = match (self.signal, &inversion) {
            (Signal::Noise | Signal::Pulsar, _) => return Ok((Stimulus::Noise { seed }, length)),
            (Signal::Tone, None) => {
                return Ok((Stimulus::Tone { frequency: self.frequency.unwrap_or(0.1) }, length));
            }
            (Signal::Tone, Some((bank, inversion))) => {
                let frequency = self.frequency.unwrap_or_else(|| {
                    OutputChannel::new(inversion).aliased_tone(inversion.geometry.oversampling)
                });
                return Ok((
                    Stimulus::Tone { frequency },
                    bank.samples_for(inversion.geometry.spectra_for(6) as u64),
                ));
            }
            (_, None) => Stimulus::Impulses {
                position: length / 2,
                teeth: 1,
                count: self.count.unwrap_or(1),
                spacing: length / 2 + 1,
                seed,
            },
            (signal, Some((_, inversion))) => {
                let count = self.count.or(self.position.or(self.samples).map(|_| 1));
                Stimulus::train(
                    inversion,
                    if signal == Signal::Comb { inversion.analysis.channels as u32 } else { 1 },
                    count,
                    seed,
                )
            }
        };
        let Stimulus::Impulses { position, teeth, count, spacing, .. } = stimulus else { unreachable!() };
        let (position, spacing) = (
            self.position.or(self.samples.filter(|_| count == 1).map(|all| all / 2)).unwrap_or(position),
            self.spacing.unwrap_or(spacing),
        );
        let stimulus = Stimulus::Impulses { position, teeth, count, spacing, seed }.checked()?;
        let end = position + u64::from(count - 1) * spacing + u64::from(teeth);
        ensure!(
            end <= self.samples.unwrap_or(MAX_SAMPLES),
            "the last impulse is at sample {}, past the end: give more --samples",
            end - 1
        );
        let tail = inversion.map_or(length / 2 - 1, |(bank, inversion)| {
            bank.samples_for(2 * inversion.geometry.fft_length as u64)
        });
        Ok((stimulus, end + tail))
    }

    fn sideband(&self) -> i32 {
        if self.settings.lower_sideband == Some(true) { -1 } else { 1 }
    }

    /// Dispersion takes one FFT of the whole signal, so this is made in memory.
    fn pulsar(&self, samples: usize) -> Result<[Box<dyn Iterator<Item = Complex64>>; 2]> {
        let sample_time = self
            .settings
            .checked_sample_time()?
            .context("a pulsar needs a sample time: give --sample-time or a --preset")?;
        let source = pulsar_of([self.period, self.width, self.signal_to_noise], sample_time)?;
        let (frequency, rate) =
            (self.settings.sky_frequency.unwrap_or(MADE_UP_MHZ), f64::from(self.sideband()) / sample_time);
        let medium =
            self.settings.nonzero_dm().map(|dm| Medium { dm, frequency, rate, reference: frequency });
        let lowest = frequency - rate.abs() / 2.0;
        ensure!(
            medium.is_none_or(|medium| lowest > 0.0 && medium.dm.is_finite()),
            "a band that reaches {lowest} MHz cannot be dispersed: check --dm and --sky-frequency"
        );
        // The pulses on both sides are made too, so that nothing wraps round the ends.
        let smearing = medium.map_or(0.0, |medium| {
            (ipfb::plan::DISPERSION * medium.dm * (lowest.powi(-2) - frequency.powi(-2)) * rate).abs()
        });
        let lead =
            ((smearing / source.period).ceil() * source.period).round().min(MAX_SAMPLES as f64) as usize;
        let length = pulsar::quick_length(samples + 2 * lead);
        check_memory(5 * length * size_of::<Complex64>(), "use fewer --samples or a smaller --dm")?;
        Ok(source.samples(length, self.seed.into()).map(|mut series| {
            medium.iter().for_each(|medium| pulsar::filter(&mut series, |cycles| medium.transfer(cycles)));
            Box::new(series.into_iter().skip(lead)) as _
        }))
    }

    pub fn run(self) -> Result<bool> {
        ensure!(
            self.signal == Signal::Pulsar || self.settings.nonzero_dm().is_none(),
            "only a pulsar is dispersed: drop --dm"
        );
        let (stimulus, length) = self.stimulus()?;
        let (stimulus, polarisations) = (
            stimulus.checked()?,
            self.polarisations.map_or(1 + usize::from(self.signal == Signal::Pulsar), usize::from),
        );
        let shape = Shape::new(self.samples.unwrap_or(length), 1, polarisations, SampleFormat::F32);
        let (path, mut start) = (&self.recording.output, None);
        let container =
            if Container::is_dada_name(path).unwrap_or(self.settings.checked_sample_time()?.is_some()) {
                let (mut header, mut observation) =
                    (Header::parse(MADE_UP_KEYS.as_bytes()), synthetic_observation(&self.settings, 1)?);
                observation.start = Some(MADE_UP_START.parse().map_err(anyhow::Error::msg)?);
                observation.frequency =
                    Some(self.settings.sky_frequency.unwrap_or(MADE_UP_MHZ).to_string().parse()?);
                observation.bandwidth = Some(Exact::from(self.sideband()) / observation.sample_time.clone());
                observation.write(&mut header).map_err(anyhow::Error::msg)?;
                start = Some((MADE_UP_START.into(), observation.sample_time.to_string()));
                Container::Dada(header)
            } else {
                Container::npy(shape, polarisations > 1)
            };
        let is_described =
            !matches!(self.signal, Signal::Noise | Signal::Pulsar) && Container::is_dada_name(path).is_some();
        let mut output = Output::create(&self.recording.destination(false)?, container, shape)?;
        let description = is_described
            .then(|| OutputFile::create(&description_path(path), self.recording.force))
            .transpose()?;

        let bar = Bar::new("generating");
        let mut series: Vec<_> = match self.signal {
            Signal::Pulsar => self.pulsar(shape.times as usize)?.into_iter().take(polarisations).collect(),
            _ => (0..polarisations).map(|one| stimulus.samples(one)).collect(),
        };
        let mut piece = vec![Complex32::ZERO; PIECE * polarisations];
        for done in (0..shape.times).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min((shape.times - done) as usize) * polarisations];
            for (first, samples) in series.iter_mut().enumerate() {
                piece[first..]
                    .iter_mut()
                    .step_by(polarisations)
                    .zip(samples)
                    .for_each(|(place, sample)| *place = narrow(sample));
            }
            output.write(bytemuck::cast_slice(piece))?;
            bar.set(done, shape.times);
        }
        drop(bar);
        note_written(path, output.finish()?);
        if let Some(file) = description {
            note(format_args!("described it in {}", description_path(path).display()));
            let absolute = |path: &Option<PathBuf>| path.as_deref().map(std::path::absolute).transpose();
            let (filter, station_filter) =
                (absolute(&self.settings.filter)?, absolute(&self.settings.station_filter)?);
            let description = Description {
                format_version: FORMAT_VERSION,
                stimulus,
                start,
                settings: Settings { filter, station_filter, ..self.settings },
            };
            file.finish_with(serde_json::to_string_pretty(&description)?.as_bytes())?;
        }
        Ok(true)
    }
}
