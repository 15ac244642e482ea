use std::{fmt, fs, time::Instant};

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, System};

/// What a result was measured on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// The processor's name.
    pub processor: String,
    /// The cores that this program may use.
    pub cores: usize,
    /// The widest SIMD that they have.
    pub simd: String,
    /// The operating system and architecture.
    pub system: String,
}

impl Machine {
    /// Describes this machine.
    pub fn this() -> Self {
        let processor = System::new().ok().and_then(|mut system| {
            system.refresh_cpu_list(CpuRefreshKind::nothing());
            Some(system.cpus().first()?.brand().trim().to_owned())
        });
        Self {
            processor: processor.unwrap_or_else(|| "unknown processor".into()),
            cores: ipfb_engine::Options::default().thread_count(),
            simd: ipfb_cpu::simd_levels()[0].into(),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} cores, {}, {}", self.processor, self.cores, self.simd, self.system)
    }
}

/// Reads the processor packages' energy counters, which Linux offers through powercap.
pub(crate) struct EnergyMeter {
    started: Instant,
    microjoules: Vec<u64>,
}

fn microjoules() -> Vec<u64> {
    let read =
        |package| fs::read_to_string(format!("/sys/class/powercap/intel-rapl:{package}/energy_uj")).ok();
    (0..).map_while(|package| read(package)?.trim().parse().ok()).collect()
}

impl EnergyMeter {
    pub fn start() -> Option<Self> {
        Some(Self { started: Instant::now(), microjoules: microjoules() })
            .filter(|meter| !meter.microjoules.is_empty())
    }

    /// The mean power so far, unless a counter has wrapped.
    pub fn watts(&self) -> Option<f64> {
        let used = microjoules().into_iter().zip(&self.microjoules).map(|(now, &then)| now.checked_sub(then));
        Some(used.sum::<Option<u64>>()? as f64 / 1e6 / self.started.elapsed().as_secs_f64())
    }
}
