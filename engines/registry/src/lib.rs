//! Every engine, by name. Nothing outside `engines/` needs to know which one it has.

pub use ipfb_cpu::simd_levels;
use ipfb_engine::{EngineError, EngineFactory, Options};

/// The f64 engine that the others are judged against.
pub const REFERENCE: &dyn EngineFactory = &ipfb_cpu::Reference;

/// The engine that runs when none is named.
pub const DEFAULT: &dyn EngineFactory = &ipfb_cpu::Fused;

/// All the engines, whether or not this machine can run them.
pub const ALL: [&dyn EngineFactory; 5] = [
    REFERENCE,
    &ipfb_cpu::Staged,
    DEFAULT,
    &ipfb_cuda::Staged,
    &ipfb_cuda::Fused(ipfb_cuda::Tuning::DEFAULT),
];

/// The engine called `name`, or a message that lists the names.
pub fn by_name(name: &str) -> Result<&'static dyn EngineFactory, String> {
    ALL.into_iter().find(|engine| engine.name() == name).ok_or_else(|| {
        format!("there is no engine '{name}': use one of {}", ALL.map(EngineFactory::name).join(", "))
    })
}

/// Checks that engines which a user has named can run here.
pub fn check_available(named: &[&'static dyn EngineFactory], options: &Options) -> Result<(), EngineError> {
    // The default also checks the SIMD level, which the channelizer needs whatever the engine.
    named.iter().chain([&DEFAULT]).try_for_each(|engine| match engine.platform(options) {
        Ok(_) => Ok(()),
        Err(error) => {
            Err(EngineError::Unavailable(format!("the engine {} is not available: {error}", engine.name())))
        }
    })
}
