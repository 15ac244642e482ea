//! Flags that several commands share.

use std::num::NonZeroUsize;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use ipfb::{
    engine::{EngineFactory, Options},
    engines::{self, check_available},
    signal::SampleFormat,
};

pub type Engine = &'static dyn EngineFactory;

const ENGINE: &str = "Engine";

fn engine_names() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(engines::ALL.map(EngineFactory::name)).try_map(|name| engines::by_name(&name))
}

pub fn sample_bits() -> impl TypedValueParser<Value = SampleFormat> {
    let format =
        |bits: String| SampleFormat::ALL.into_iter().find(|format| format.bits().to_string() == bits);
    PossibleValuesParser::new(["8", "16", "32", "64"])
        .map(move |bits| format(bits).expect("each has a format"))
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
    pub fn options(&self) -> Options {
        let batch_blocks = self.batch_blocks.and_then(|blocks| NonZeroUsize::new(blocks.into()));
        Options {
            threads: self.threads,
            simd: self.simd.clone(),
            device: self.device.unwrap_or(0),
            batch_blocks,
            ..Options::default()
        }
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
    pub fn options(&self) -> anyhow::Result<Options> {
        let options = self.hardware.options();
        check_available(&[self.engine], &options)?;
        Ok(options)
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

impl SomeEngines {
    /// The options, if the engines that were named are available.
    pub fn options(&self) -> anyhow::Result<Options> {
        let options = self.hardware.options();
        check_available(&self.named, &options)?;
        Ok(options)
    }
}
