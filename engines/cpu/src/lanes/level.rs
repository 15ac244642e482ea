use fearless_simd::Level;
use ipfb_engine::{EngineError, Options};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Sse2(fearless_simd::Sse2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

/// Evaluates `$body` with `$simd` as the level's own token type.
macro_rules! with_simd_token {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::lanes::SimdLevel::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::lanes::SimdLevel::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::lanes::SimdLevel::Sse2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::lanes::SimdLevel::Neon($simd) => $body,
        }
    };
}
pub(crate) use with_simd_token as with_simd;

fn available() -> Vec<(&'static str, SimdLevel)> {
    let best = Level::new();
    let levels = [
        #[cfg(target_arch = "x86_64")]
        ("avx512", best.as_avx512().map(SimdLevel::Avx512)),
        #[cfg(target_arch = "x86_64")]
        ("avx2", best.as_avx2().map(SimdLevel::Avx2)),
        #[cfg(target_arch = "x86_64")]
        ("sse2", best.as_sse2().map(SimdLevel::Sse2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best.as_neon().map(SimdLevel::Neon)),
    ];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The names of the SIMD levels that this processor has, widest first.
pub fn simd_levels() -> Vec<&'static str> {
    available().into_iter().map(|(name, _)| name).collect()
}

impl SimdLevel {
    /// The level that the options name, or else the widest.
    pub fn choose(options: &Options) -> Result<(&'static str, Self), EngineError> {
        let wanted = options.simd.as_deref();
        let chosen = available().into_iter().find(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
        chosen.ok_or_else(|| {
            let wanted = wanted.unwrap_or_default();
            let advice = format!("use one of {}", simd_levels().join(", "));
            EngineError::Unavailable(format!("this processor has no SIMD level '{wanted}': {advice}"))
        })
    }
}
