use std::num::NonZeroUsize;

use ipfb::{
    Options, Settings,
    cases::{self, Keys, Kind},
    engine::EngineFactory,
    engines,
    filters::Filter,
};
use pyo3::prelude::*;
use serde_json::{Map, Value};

use crate::error;

/// The keywords of one call, checked as a case's keys are.
#[pyclass(frozen, module = "ipfb._native")]
pub struct Arguments {
    pub settings: Settings,
    pub keys: Keys,
    pub options: Options,
    pub engine: &'static dyn EngineFactory,
}

fn count(name: &str, value: Option<i64>, least: usize) -> PyResult<Option<usize>> {
    let refuse = |value| error(format_args!("{name} cannot be {value}: give {least} or more"));
    let checked =
        |value| usize::try_from(value).ok().filter(|&count| count >= least).ok_or_else(|| refuse(value));
    value.map(checked).transpose()
}

/// Outside a purity case, the requirements and the margin only say what a taper is fitted to.
fn read_keywords(json: &str, is_purity: bool) -> PyResult<(Settings, Keys)> {
    let read = |keywords, kind| {
        cases::read_keys(serde_json::from_value(Value::Object(keywords)).map_err(error)?, kind).map_err(error)
    };
    let keywords: Map<String, Value> = serde_json::from_str(json).map_err(error)?;
    if is_purity {
        return read(keywords, Some(Kind::Purity));
    }
    let (aims, rest) = keywords.into_iter().partition(|(key, _)| key == "requirements" || key == "margin_db");
    let (_, aims) = read(aims, Some(Kind::Purity))?;
    let (settings, keys) = read(rest, None)?;
    Ok((aims.aim(&settings), keys))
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
        let (settings, keys) = read_keywords(json, is_purity)?;
        let [taps, station_taps] = taps.map(|taps| taps.map(Filter::new).transpose().map_err(error));
        let threads = count("threads", threads, 1)?.and_then(NonZeroUsize::new);
        let batch_blocks = count("batch_blocks", batch_blocks, 1)?.and_then(NonZeroUsize::new);
        let device = count("device", device, 0)?.unwrap_or(0);
        let options = Options { threads, batch_blocks, device, simd, ..Options::default() };
        let engine = engine.map_or(Ok(engines::DEFAULT), engines::by_name).map_err(error)?;
        engines::check_available(&[engine], &options).map_err(error)?;
        let settings = Settings { taps: taps?, station_taps: station_taps?, ..settings };
        Ok(Self { settings, keys, options, engine })
    }
}
