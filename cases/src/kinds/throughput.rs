//! Times an engine, and judges its output and its rate.

use ipfb_bench::{BANDS, Band, Benchmark, Effort, MAX_ERROR, Throughput, Workload};
use ipfb_engine::{EngineError, EngineFactory};
use ipfb_pipeline::{Driver, Error};
use ipfb_plan::{SettingsError, refuse, require};
use ipfb_settings::{Resolver, Settings};

use crate::{Bound, Case, Check, Conditions, Detail, Job, Keys, measured::Findings};

fn band(keys: &Keys) -> Option<&'static Band> {
    BANDS.iter().find(|band| keys.band.as_ref().is_some_and(|name| band.name.eq_ignore_ascii_case(name)))
}

pub fn prepare(case: &Case, resolver: &mut Resolver) -> Result<Job, SettingsError> {
    let Case { keys, settings, .. } = case;
    let Some(name) = &keys.band else {
        let wants_factor = keys.min_real_time_factor.is_some();
        require!(!wants_factor, "min_real_time_factor", "a real-time factor needs a band: give one");
        return Job::of(case, resolver.synthetic_inversion(keys.polarisations.unwrap_or(2))?);
    };
    let names = BANDS.map(|band| band.name).join(", ");
    let Some(band) = band(keys) else { refuse!("band", "there is no band {name}: use one of {names}") };
    let is_alone = *settings == Settings::default() && keys.input_bits.or(keys.polarisations).is_none();
    require!(is_alone, "band", "a band has its own settings: drop the others");
    Ok(Job { input: band.format(), ..Job::of(case, band.inversion())? })
}

pub fn measure(job: &Job, engine: &dyn EngineFactory, conditions: Conditions<'_>) -> Result<Findings, Error> {
    let Conditions { options, mut effort, .. } = conditions;
    let keys = &job.case.keys;
    let is_judged = effort != Effort::TOKEN;
    effort.blocks = keys.blocks.filter(|_| is_judged).map_or(effort.blocks, |blocks| blocks.get().into());
    Driver::check(engine, &job.plan, options)?;
    let workload = Workload::new(job.plan.inversion.clone(), job.input);
    let row = Throughput::new(Benchmark::measure(engine, &workload, options, effort)?, band(keys));
    let mut checks = vec![Check::at_most("output relative L2", row.benchmark.relative_l2, MAX_ERROR, "")];
    let rates = [
        ("nominal rate", row.benchmark.nominal_gbps, keys.min_nominal_gbps, "Gb/s"),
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
