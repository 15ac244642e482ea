use std::num::NonZeroUsize;

use ipfb::{
    Options, Settings,
    cases::{self, Keys},
    engine::EngineFactory,
    engines,
    filters::Filter,
};
use pyo3::prelude::*;

use crate::error;

/// The keywords of one call, checked as a case's keys are.
#[pyclass(frozen, module = "ipfb._native")]
pub struct Arguments {
    pub settings: Settings,
    pub keys: Keys,
    pub options: Options,
    engine: Option<&'static dyn EngineFactory>,
}

fn count(name: &str, value: Option<i64>, least: usize) -> PyResult<Option<usize>> {
    let refuse = |value| error(format_args!("{name} cannot be {value}: give {least} or more"));
    value
        .map(|value| usize::try_from(value).ok().filter(|&count| count >= least).ok_or_else(|| refuse(value)))
        .transpose()
}

#[pymethods]
impl Arguments {
    #[new]
    #[pyo3(signature = (json, is_purity, taps, *, engine = None, threads = None, simd = None, device = None, batch_blocks = None))]
    #[allow(clippy::too_many_arguments, reason = "Python gives them by name")]
    fn new(
        json: &str,
        is_purity: bool,
        taps: [Option<Vec<f64>>; 2],
        engine: Option<&str>,
        threads: Option<i64>,
        simd: Option<String>,
        device: Option<i64>,
        batch_blocks: Option<i64>,
    ) -> PyResult<Self> {
        let kind = is_purity.then_some(cases::Kind::Purity);
        let (settings, keys) =
            cases::read_keys(serde_json::from_str(json).map_err(error)?, kind).map_err(error)?;
        let [taps, station_taps] = taps.map(|taps| taps.map(Filter::new).transpose().map_err(error));
        let options = Options {
            threads: count("threads", threads, 1)?.and_then(NonZeroUsize::new),
            batch_blocks: count("batch_blocks", batch_blocks, 1)?.and_then(NonZeroUsize::new),
            device: count("device", device, 0)?.unwrap_or(0),
            simd,
            ..Options::default()
        };
        let engine = engine.map(engines::by_name).transpose().map_err(error)?;
        engines::check_available(engine.as_slice(), &options).map_err(error)?;
        let in_memory = Settings { taps: taps?, station_taps: station_taps?, ..Settings::default() };
        if in_memory.taps.is_some() && settings.design.is_some() {
            return Err(error("both taps and a design are given: drop one"));
        }
        Ok(Self { settings: in_memory.over(settings), keys, options, engine })
    }
}

impl Arguments {
    pub fn engine(&self) -> &'static dyn EngineFactory {
        self.engine.unwrap_or(engines::DEFAULT)
    }
}
