//! Finds the fastest of an engine's variants for one shape.

use ipfb_engine::{Batch, EngineError, EngineFactory, Options, StepProfile};
use serde::Serialize;

use crate::{
    MAX_ERROR, Workload,
    benchmark::{counted, nominal_gigabits, worst},
};

/// The batches that are timed after the first, which runs other steps.
const TIMED_BATCHES: usize = 5;

/// A variant must be this much faster than the best so far, or noise would choose it.
const LEAST_GAIN: f64 = 1.01;

/// How one variant ran.
#[derive(Clone, Debug, Serialize)]
pub struct VariantTrial {
    /// Its changes to the engine's default.
    pub variant: String,
    /// Its median nominal rate on data that the device already holds. An emulated device has none.
    pub device_gbps: Option<f64>,
    /// The worst error of its output, where the reference worked it out.
    pub relative_l2: f64,
    /// Whether that error is as small as single precision should leave it.
    pub correct: bool,
    /// Whether it won, and is now the default for this shape.
    pub is_chosen: bool,
    /// Where the time of a batch went.
    pub steps: Vec<StepProfile>,
}

/// Runs one variant on `batches`, which are made and filled only once, since that takes longer than a trial.
fn trial(
    factory: &dyn EngineFactory,
    workload: &Workload,
    options: Options,
    batches: &mut Vec<Batch>,
) -> Result<VariantTrial, EngineError> {
    let mut engine = factory.build(&workload.plan, &options)?;
    let layout = engine.layout();
    batches.retain(|batch| batch.layout() == layout);
    for number in batches.len()..layout.in_flight {
        let batch = batches.push_mut(engine.new_batch()?);
        batch.assign((number * layout.batch_blocks) as u64, layout.batch_blocks);
        workload.fill(batch);
    }
    let (mut errors, mut times) = (Vec::new(), Vec::new());
    while times.len() < TIMED_BATCHES {
        for batch in std::mem::take(batches) {
            engine.submit(batch, None)?;
            let batch = batches.push_mut(engine.collect()?);
            errors.push(workload.check(batch));
            times.extend((batch.first_block() > 0).then_some(batch.device_time.unwrap_or_default()));
        }
    }
    times.sort();
    let gigabits = nominal_gigabits(counted(&workload.plan), layout.batch_blocks as f64);
    let relative_l2 = worst(errors);
    Ok(VariantTrial {
        device_gbps: factory
            .platform(&options)?
            .is_real
            .then(|| gigabits / times[times.len() / 2].as_secs_f64()),
        variant: options.variant.unwrap_or_default(),
        relative_l2,
        correct: relative_l2 < MAX_ERROR,
        is_chosen: false,
        steps: engine.profile()?,
    })
}

/// Times and checks an engine's default and its variants, and has it remember the fastest that is right.
///
/// `given` takes the place of the engine's own list, unless it is empty. An engine with no variants has no trials.
pub fn tune_variants(
    factory: &dyn EngineFactory,
    workload: &Workload,
    options: &Options,
    given: &[&str],
) -> Result<Vec<VariantTrial>, EngineError> {
    let Some(variants) = factory.variants() else { return Ok(Vec::new()) };
    let options = &Options { input: workload.format, ..options.clone() };
    let (mut trials, mut batches) = (Vec::<VariantTrial>::new(), Vec::new());
    let mut best: Option<usize> = None;
    for round in if given.is_empty() { variants.rounds() } else { std::slice::from_ref(&given) } {
        let kept = best.map_or_default(|best| trials[best].variant.clone());
        let changed = round.iter().map(|changes| format!("{kept},{changes}").trim_start_matches(',').into());
        let listed = [kept.clone()].into_iter().chain(changed).collect();
        let is_later_round = !trials.is_empty();
        for variant in
            variants.prepare(&workload.plan, options, listed)?.into_iter().skip(is_later_round.into())
        {
            let trial = trial(
                factory,
                workload,
                Options { variant: Some(variant), ..options.clone() },
                &mut batches,
            )?;
            let to_beat = |best: usize| trials[best].device_gbps.map(|rate| rate * LEAST_GAIN);
            if trial.correct && best.is_none_or(|best| trial.device_gbps > to_beat(best)) {
                best = Some(trials.len());
            }
            trials.push(trial);
        }
    }
    if let Some(best) = best {
        trials[best].is_chosen = true;
        variants.remember(&workload.plan, options, &trials[best].variant)?;
    }
    Ok(trials)
}
