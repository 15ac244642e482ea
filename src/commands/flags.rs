//! Flags that several commands share.

use std::num::NonZeroUsize;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use ipfb::{
    engine::{EngineFactory, Options},
    engines,
    signal::SampleFormat,
};

pub type Engine = &'static dyn EngineFactory;

pub const ENGINE: &str = "Engine";

pub fn engine_names() -> impl TypedValueParser<Value = Engine> {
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
    /// The GPU's number
    #[arg(long, value_name = "n", default_value = "0", help_heading = ENGINE)]
    device: usize,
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
            device: self.device,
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
    hardware: Hardware,
}

impl OneEngine {
    /// The options, if the engine is available.
    pub fn options(&self) -> anyhow::Result<Options> {
        let options = self.hardware.options();
        check_available(&[self.engine], &options)?;
        Ok(options)
    }
}

/// An engine that the user has named must be able to run.
pub fn check_available(engines: &[Engine], options: &Options) -> anyhow::Result<()> {
    // This also checks the SIMD level, which the channelizer needs whatever the engine.
    engines.iter().chain([&engines::DEFAULT]).try_for_each(|engine| match engine.platform(options) {
        Ok(_) => Ok(()),
        Err(error) => Err(anyhow::anyhow!("the engine {} is not available: {error}", engine.name())),
    })
}
