//! Flags that several commands share.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, anyhow};
use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use ipfb::{
    Settings,
    cases::{Job, Keys},
    engine::{EngineFactory, Options},
    engines::{self, check_available},
    signal::{FromText, SampleFormat, significant},
};

use super::terminal::note;

pub type Engine = &'static dyn EngineFactory;

const ENGINE: &str = "Engine";

fn engine_names() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(engines::ALL.map(EngineFactory::name)).try_map(|name| engines::by_name(&name))
}

/// One of the words of a choice.
pub fn choice<T: FromText + Clone + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let words = T::WORDS.iter().map(|&(word, help)| PossibleValue::new(word).help(help));
    PossibleValuesParser::new(words).try_map(|word| T::from_text(word.as_ref()))
}

pub fn sample_bits() -> impl TypedValueParser<Value = SampleFormat> {
    let format =
        |bits: String| bits.parse().ok().and_then(SampleFormat::from_bits).expect("each has a format");
    PossibleValuesParser::new(["8", "16", "32", "64"]).map(format)
}

/// What a configuration is judged against.
#[derive(Args)]
pub struct Judged {
    /// A TOML file of limits [default: the SKA's, for the preset's or the channelizer's telescope]
    #[arg(long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// The margin that every requirement must be met by [default: 0]
    #[arg(long, value_name = "dB", alias = "margin", allow_negative_numbers = true)]
    margin_db: Option<f64>,
}

impl Judged {
    pub fn keys(&self) -> Keys {
        Keys { requirements: self.requirements.clone(), margin_db: self.margin_db, ..Keys::default() }
    }
}

/// The purity case that a command starts from.
#[derive(Args)]
pub struct PurityCase {
    /// A file that holds a purity case. Flags override it
    #[arg(value_name = "CASE.toml")]
    case: Option<PathBuf>,
    #[command(flatten)]
    judged: Judged,
}

impl PurityCase {
    /// The case under these settings and keys.
    pub fn job(&self, settings: &Settings, keys: Keys) -> Result<Job> {
        let Judged { requirements, margin_db } = &self.judged;
        let keys = Keys { requirements: requirements.clone(), margin_db: *margin_db, ..keys };
        let job = match &self.case {
            Some(path) => Job::purity_from(path, settings, &keys)?,
            None => Job::purity(settings.clone(), keys)?,
        };
        if let (None, Some(limits)) = (job.case.settings.with_preset().sample_time, job.limits()) {
            note(format_args!(
                "assuming a sample time of {} µs (--sample-time)",
                significant(limits.sample_time_us)
            ));
        }
        Ok(job)
    }
}

#[derive(Args)]
pub struct Hardware {
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "n", help_heading = ENGINE)]
    threads: Option<NonZeroUsize>,
    /// The SIMD level: avx512, avx2, sse2 or neon [default: the widest]
    #[arg(long, value_name = "NAME", help_heading = ENGINE)]
    simd: Option<String>,
    /// The GPU's number [default: 0, or under MPI a rank's own]
    #[arg(long, value_name = "n", help_heading = ENGINE)]
    pub device: Option<usize>,
    /// Blocks that an engine takes at once [default: as many as suit it]
    #[arg(long, value_name = "n", value_parser = clap::value_parser!(u16).range(1..), help_heading = ENGINE)]
    batch_blocks: Option<u16>,
}

impl Hardware {
    pub const FLAGS: &[&str] = &["threads", "simd", "device", "batch-blocks"];

    pub fn options(&self) -> Options {
        let batch_blocks = self.batch_blocks.and_then(|blocks| NonZeroUsize::new(blocks.into()));
        let device = self.device.unwrap_or(0);
        Options { threads: self.threads, simd: self.simd.clone(), device, batch_blocks, ..Options::default() }
    }

    /// Refuses any of these `flags` that was given.
    pub fn refuse(&self, flags: &[&str], cause: &str) -> Result<()> {
        let Self { threads, simd, device, batch_blocks } = self;
        let given = [threads.is_some(), simd.is_some(), device.is_some(), batch_blocks.is_some()];
        let idle = Self::FLAGS.iter().zip(given).find(|(flag, is_given)| *is_given && flags.contains(flag));
        idle.map_or(Ok(()), |(flag, _)| Err(anyhow!("--{flag} has no effect {cause}: drop it")))
    }

    /// The options, if the engines that were `named` are available.
    pub fn options_for(&self, named: &[Engine]) -> Result<Options> {
        Ok(check_available(named, &self.options()).map(|()| self.options())?)
    }
}

#[derive(Args)]
pub struct OneEngine {
    /// The engine
    #[arg(long, value_name = "NAME", value_parser = engine_names(), default_value = engines::DEFAULT.name(), help_heading = ENGINE)]
    pub engine: Engine,
    #[command(flatten)]
    pub hardware: Hardware,
}

impl OneEngine {
    /// The options, if the engine is available.
    pub fn options(&self) -> Result<Options> {
        self.hardware.options_for(&[self.engine])
    }
}

#[derive(Args)]
pub struct SomeEngines {
    /// The engines, which must then be available
    #[arg(long = "engine", value_name = "NAME", value_parser = engine_names(), value_delimiter = ',', help_heading = ENGINE)]
    pub named: Vec<Engine>,
    #[command(flatten)]
    pub hardware: Hardware,
}
