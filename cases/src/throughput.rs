//! Times an engine, and judges its output and its rate.

use ipfb_bench::{Band, Effort, MAX_ERROR, Throughput, Timing, Workload};
use ipfb_engine::{EngineError, EngineFactory};
use ipfb_plan::Plan;
use ipfb_signal::SampleFormat;

use crate::{Bound, Check, Conditions, Detail, Keys, measured::Findings};

pub fn run(
    (plan, input, band): (&Plan, SampleFormat, Option<&Band>),
    keys: &Keys,
    engine: &dyn EngineFactory,
    Conditions { options, effort, .. }: Conditions<'_>,
) -> Result<Findings, EngineError> {
    let is_judged = effort != Effort::TOKEN;
    let effort = Effort {
        blocks: keys.blocks.filter(|_| is_judged).map_or(effort.blocks, |blocks| blocks.get().into()),
        ..effort
    };
    ipfb_pipeline::Driver::check(engine, plan, options)?;
    let workload = Workload::new(plan.inversion.clone(), input);
    let row = Throughput::new(Timing::measure(engine, &workload, options, effort)?, band);
    let mut checks =
        vec![Check::new("output relative L2", row.timing.relative_l2, Bound::AtMost, MAX_ERROR, "")];
    let rates = [
        ("nominal rate", row.timing.nominal_gbps, keys.min_nominal_gbps, "Gb/s"),
        ("real-time factor", row.real_time.map(|rate| rate.real_time_factor), keys.min_real_time_factor, ""),
    ];
    for (name, rate, least, unit) in rates.into_iter().filter(|_| is_judged) {
        let no_rate = || EngineError::Unsupported("an emulated device has no rate to judge".into());
        if let Some(least) = least {
            checks.push(Check::new(name, rate.ok_or_else(no_rate)?, Bound::AtLeast, least, unit));
        }
    }
    Ok((checks, Some(Detail::Throughput { throughput: row.into() })))
}
