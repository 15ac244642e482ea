//! Makes test signals.

mod ephemeris;

use std::path::{Path, PathBuf, absolute};

use ipfb_formats::{At, FormatError, Source};
use ipfb_pipeline::{Result, check_memory};
use ipfb_plan::{Configuration, DISPERSION, Metadata, Placement, SettingsError, refuse, require};
use ipfb_purity::{OutputChannel, Stimulus};
use ipfb_reference::pulsar::{self, Medium};
use ipfb_settings::{Purpose, Resolver, Settings, Table, table};
use ipfb_signal::{Complex32, Complex64, SampleFormat, Shape, choice, narrow};
use serde::{Deserialize, Serialize};

use self::ephemeris::Ephemeris;
use crate::{FORMAT_VERSION, kinds::timing::pulsar_of};

/// More than a day of SKA-Low's station channel.
const MAX_SAMPLES: u64 = 1 << 37;

/// What DSPSR needs to be told of a signal that was never observed.
const MADE_UP_KEYS: [(&str, &str); 5] = [
    ("TELESCOPE", ephemeris::TELESCOPE),
    ("SOURCE", ephemeris::NAME),
    ("RA", ephemeris::POSITION[0]),
    ("DEC", ephemeris::POSITION[1]),
    ("MODE", "PSR"),
];
pub(crate) const MADE_UP_MHZ: i32 = 1400;
const MADE_UP_START: &str = "2000-01-01-00:00:00";

choice! {
    /// A kind of test signal.
    Signal {
        /// Lone impulses; with a filterbank's settings, a train of them through its period
        Impulse = "impulse",
        /// A tone of unit amplitude
        Tone = "tone",
        /// Gaussian noise of unit power
        Noise = "noise",
        /// Combs of M impulses at consecutive samples, which test M positions each
        Comb = "comb",
        /// Combs or impulses and then tones, which test every requirement at once
        Combined = "combined",
        /// Polarised pulses of noise on a background of noise, dispersed by --dm
        Pulsar = "pulsar",
    }
}

const ALL: &[Signal] = Signal::ALL;
const IMPULSES: &[Signal] = &[Signal::Impulse, Signal::Comb];
const TRAINS: &[Signal] = &[Signal::Impulse, Signal::Comb, Signal::Combined];
const RANDOM: &[Signal] = &[Signal::Noise, Signal::Comb, Signal::Combined, Signal::Pulsar];
const TONE: &[Signal] = &[Signal::Tone];
const PULSAR: &[Signal] = &[Signal::Pulsar];
const SIGNAL: &str = "Signal";

table! {
    /// What a user has said about a test signal.
    SignalSettings for Signal;
    SIGNAL {
        /// Time samples [default: enough to grade, or 1048576]
        samples: u64 = "n" for ALL;
        /// Polarisations [default: 1, or 2 for a pulsar]
        polarisations: usize = "1|2" for ALL;
        /// The first impulse's sample
        position: u64 = "n" for IMPULSES;
        /// The impulses or combs [default: 1 with --position or --samples, else enough to cover the period]
        count: u32 = "n" for TRAINS;
        /// Samples from one impulse or comb to the next
        spacing: u64 = "n" for IMPULSES;
        /// The tone's frequency in cycles per sample [default: where a filterbank aliases it most, or 0.1]
        frequency: f64 = "f" for TONE;
        /// Chooses the noise, or a comb's phases [default: 1]
        seed: u32 = "n" for RANDOM;
        /// A pulsar's period [default: 65536 samples]
        period: f64 = "µs" for PULSAR;
        /// A pulse's width at half its peak [default: 1/128 of the period]
        width: f64 = "µs" for PULSAR;
        /// A pulse's peak power over the background's [default: 100]
        signal_to_noise: f64 = "RATIO" for PULSAR;
    }
}

/// What `generate` leaves for `grade`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub(crate) format_version: u32,
    #[serde(flatten)]
    pub(crate) stimulus: Stimulus,
    /// The first sample's UTC, and the microseconds between samples, if the file has them.
    pub(crate) start: Option<(String, String)>,
    pub(crate) settings: Settings,
}

impl Description {
    /// Where that of the signal at `path` is kept.
    pub fn beside(path: &Path) -> PathBuf {
        path.with_added_extension("json")
    }
}

type Series = Box<dyn Iterator<Item = Complex64> + Send>;

/// A test signal, as a source of samples in single precision.
pub struct Generator {
    /// The signal's size, with a made-up time and place in the sky.
    pub metadata: Metadata,
    /// What is needed to grade an inversion of it. Noise and pulsars have none.
    pub description: Option<Description>,
    ephemeris: Option<Ephemeris>,
    polarisations: Vec<Series>,
    times_left: u64,
}

impl Generator {
    /// Checks that each setting has an effect, given whether the output `has_metadata` to keep time and sky in.
    pub fn new(signal: Signal, own: &SignalSettings, given: &Settings, has_metadata: bool) -> Result<Self> {
        // A seed of 1 only restates the default.
        SignalSettings { seed: own.seed.filter(|&seed| seed != 1), ..own.clone() }.check_use(signal)?;
        given.check_use(Purpose::Generate)?;
        let polarisations = own.polarisations.unwrap_or(1 + usize::from(signal == Signal::Pulsar));
        let is_taken = matches!(polarisations, 1 | 2);
        require!(is_taken, "polarisations", "there are {polarisations} polarisations: give 1 or 2");
        let mut resolver = Resolver::new(given);
        let dm = resolver.dm();
        let takes_dm = signal == Signal::Pulsar;
        require!(dm.is_none() || takes_dm, "dm", "--dm has no effect on {signal}: drop it, or make a pulsar");
        let has_bank =
            matches!(signal, Signal::Comb | Signal::Combined) || given.with_preset().channelizer.is_some();
        let is_graded = !matches!(signal, Signal::Noise | Signal::Pulsar);
        let chain = (is_graded && has_bank).then(|| resolver.configuration()).transpose()?;
        let (stimulus, length) = stimulus(signal, own, chain)?;
        let times = own.samples.unwrap_or(length);
        let is_possible = (1..=MAX_SAMPLES).contains(&times);
        require!(is_possible, "samples", "there are {times} samples: give 1 to {MAX_SAMPLES}");

        let mut metadata = Metadata::new(Shape::new(times, 1, polarisations, SampleFormat::F32));
        metadata.keys = MADE_UP_KEYS.map(|(key, value)| (key.into(), value.into())).into();
        metadata.observation.start = MADE_UP_START.parse().ok();
        let stated = resolver.placement(false)?;
        let sample_time =
            if has_metadata || signal != Signal::Noise { resolver.input_sample_time()? } else { None };
        let sky_frequency = stated.sky_frequency.or(Some(MADE_UP_MHZ.into()));
        let placement = Placement { sample_time: sample_time.clone(), sky_frequency, ..stated };
        metadata.place_series(&placement, 1, 1.into());
        resolver.usage.with_output(has_metadata).check(given)?;

        let mut settings = given.clone();
        for path in [&mut settings.filter, &mut settings.station_filter].into_iter().flatten() {
            *path = absolute(&*path).at(path)?;
        }
        let start = sample_time.filter(|_| has_metadata).map(|time| (MADE_UP_START.into(), time.to_string()));
        let stimulus = stimulus.checked()?;
        let mut series = Vec::from_fn(2, |polarisation| stimulus.samples(polarisation));
        let description = Description { format_version: FORMAT_VERSION, stimulus, start, settings };
        let mut ephemeris = None;
        if signal == Signal::Pulsar {
            let (samples, timing) = dispersed_pulsar(own, dm, &metadata)?;
            series = samples.into();
            ephemeris = has_metadata.then_some(timing);
        }
        series.truncate(polarisations);
        let description = is_graded.then_some(description);
        Ok(Self { metadata, description, ephemeris, polarisations: series, times_left: times })
    }

    /// Each file that may lie beside the signal at `path`, with its text if this signal has one.
    ///
    /// Those are its [`Description`], and a pulsar's parameters and true arrival times for tempo2.
    pub fn companions(&self, path: &Path) -> [(PathBuf, Option<String>); 3] {
        let json = |description| serde_json::to_string_pretty(description).expect("its keys are all text");
        [
            (Description::beside(path), self.description.as_ref().map(json)),
            (path.with_added_extension("par"), self.ephemeris.as_ref().map(Ephemeris::parameters)),
            (path.with_added_extension("tim"), self.ephemeris.as_ref().map(Ephemeris::arrival_times)),
        ]
    }
}

impl Source for Generator {
    fn shape(&self) -> Shape {
        self.metadata.shape
    }

    fn read(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        let values: &mut [Complex32] = bytemuck::cast_slice_mut(rows);
        let width = self.polarisations.len();
        let times = self.times_left.min((values.len() / width) as u64) as usize;
        for (first, series) in self.polarisations.iter_mut().enumerate() {
            let places = values[first..].iter_mut().step_by(width).take(times);
            places.zip(series).for_each(|(place, sample)| *place = narrow(sample));
        }
        self.times_left -= times as u64;
        Ok(times)
    }
}

/// The signal, placed to test any `chain`, and its length unless the user gives one.
fn stimulus(signal: Signal, own: &SignalSettings, chain: Option<Configuration>) -> Result<(Stimulus, u64)> {
    let length = own.samples.unwrap_or(1 << 20);
    let seed = own.seed.unwrap_or(1).into();
    if matches!(signal, Signal::Noise | Signal::Pulsar) {
        return Ok((Stimulus::Noise { seed }, length));
    }
    let mut frequency = 0.1;
    let count = own.count.unwrap_or(1);
    let position = length / 2;
    let mut train =
        Stimulus::Impulses { position, teeth: 1, count, spacing: position + 1, seed, tones: None };
    let mut tone_length = length;
    let mut tail = position.saturating_sub(1);
    if let Some(configuration) = chain {
        let inversion = &configuration.inversion(1)?;
        let geometry = inversion.geometry;
        frequency = OutputChannel::new(inversion).aliased_tone(geometry.oversampling);
        let teeth = if signal == Signal::Comb { inversion.analysis.channels as u32 } else { 1 };
        train =
            Stimulus::train(inversion, teeth, own.count.or(own.position.or(own.samples).map(|_| 1)), seed);
        tone_length = configuration.cascade.samples_for(geometry.spectra_for(6) as u64);
        tail = configuration.cascade.samples_for(2 * geometry.fft_length as u64);
        if signal == Signal::Combined {
            let reach = configuration.cascade.reach() as u64;
            return fitted(Stimulus::combined(inversion, reach, own.count, seed), own, tail);
        }
    }
    let (Signal::Impulse | Signal::Comb, Stimulus::Impulses { position, teeth, count, spacing, .. }) =
        (signal, train)
    else {
        return Ok((Stimulus::Tone { frequency: own.frequency.unwrap_or(frequency) }, tone_length));
    };
    if count <= 1 && own.spacing.is_some() {
        refuse!("spacing", "--spacing has no effect on one {signal}: drop it, or give --count");
    }
    let position = own.position.or(own.samples.filter(|_| count == 1).map(|all| all / 2)).unwrap_or(position);
    let spacing = own.spacing.unwrap_or(spacing);
    fitted(Stimulus::Impulses { position, teeth, count, spacing, seed, tones: None }, own, tail)
}

/// A signal that ends, if it does so within any length that the user gives, and its length with a `tail` of zeros.
fn fitted(stimulus: Stimulus, own: &SignalSettings, tail: u64) -> Result<(Stimulus, u64)> {
    let stimulus = stimulus.checked()?;
    let end = stimulus.end().unwrap_or(1);
    let fits = end <= own.samples.unwrap_or(MAX_SAMPLES);
    let last = if matches!(stimulus, Stimulus::Impulses { tones: Some(_), .. }) {
        "tone ends"
    } else {
        "impulse is"
    };
    require!(fits, "samples", "the last {last} at sample {}, past the end: give more --samples", end - 1);
    Ok((stimulus, end.saturating_add(tail)))
}

/// Dispersion takes one FFT of the whole signal, so this is made in memory.
fn dispersed_pulsar(
    own: &SignalSettings,
    dm: Option<f64>,
    metadata: &Metadata,
) -> Result<([Series; 2], Ephemeris)> {
    let band = [&metadata.observation.frequency, &metadata.observation.bandwidth];
    let [Some(frequency), Some(rate)] = band.map(|megahertz| Some(megahertz.as_ref()?.to_f64())) else {
        return Err(SettingsError::missing("sample_time", "1.08").into());
    };
    let sample_time = metadata.observation.sample_time.as_ref().map_or_default(|time| time.to_f64());
    let source = pulsar_of([own.period, own.width, own.signal_to_noise], sample_time)?;
    let medium = dm.map(|dm| Medium { dm, frequency, rate, reference: frequency });
    let lowest = frequency - rate.abs() / 2.0;
    if !dm.is_none_or(|dm| lowest > 0.0 && dm.is_finite()) {
        refuse!("dm", "a band that reaches {lowest} MHz cannot be dispersed: check --dm and --sky-frequency");
    }
    // The pulses on both sides are made too, so that nothing wraps round the ends.
    let smearing =
        dm.map_or(0.0, |dm| (DISPERSION * dm * (lowest.powi(-2) - frequency.powi(-2)) * rate).abs());
    let lead = ((smearing / source.period).ceil() * source.period).round().min(MAX_SAMPLES as f64) as usize;
    let length = pulsar::quick_length(metadata.shape.times as usize + 2 * lead);
    check_memory(5 * length * size_of::<Complex64>(), "use fewer --samples or a smaller --dm")?;
    let ephemeris = Ephemeris {
        observation: metadata.observation.clone(),
        samples: metadata.shape.times,
        period: source.period,
        first_peak: (source.period / 2.0 - lead as f64).rem_euclid(source.period),
        dm: dm.unwrap_or(0.0),
    };
    let series = source.samples(length, own.seed.unwrap_or(1).into()).map(|mut series| {
        medium.iter().for_each(|medium| pulsar::filter(&mut series, |cycles| medium.transfer(cycles)));
        Box::new(series.into_iter().skip(lead)) as Series
    });
    Ok((series, ephemeris))
}
