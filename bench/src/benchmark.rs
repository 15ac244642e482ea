//! Times an engine in mid stream, through the driver that `invert` uses.

use std::time::{Duration, Instant};

use ipfb_engine::{Batch, EngineError, EngineFactory, Options, StepProfile, form};
use ipfb_pipeline::Driver;
use ipfb_plan::{Geometry, Method, Plan};
use serde::{Deserialize, Serialize};

use crate::{Cost, Workload, machine::EnergyMeter};

/// The relative L2 error that single precision stays below.
pub const MAX_ERROR: f64 = 1e-6;

/// How long to measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effort {
    /// The timed runs.
    pub runs: usize,
    /// The least blocks in a run.
    pub blocks: u64,
    /// The least time that a run takes.
    pub time: Duration,
}

impl Effort {
    /// Enough to show that an engine runs.
    pub const TOKEN: Self = Self { runs: 1, blocks: 1, time: Duration::ZERO };
    /// Enough for a figure.
    pub const DEFAULT: Self = Self { runs: 5, blocks: 1, time: Duration::from_millis(100) };
}

/// Nominal Gb/s over several runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// The middle run's rate.
    pub median: f64,
    /// The fastest run less the slowest, as a share of the median.
    pub spread: f64,
}

impl Rate {
    fn of(mut rates: Vec<f64>) -> Option<Self> {
        rates.sort_by(f64::total_cmp);
        let (slowest, fastest) = (rates.first()?, rates.last()?);
        let median = f64::midpoint(rates[(rates.len() - 1) / 2], rates[rates.len() / 2]);
        Some(Self { median, spread: (fastest - slowest) / median })
    }
}

/// How fast one engine ran one workload. An emulated device has no rates or times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    /// The engine's name.
    pub engine: String,
    /// What it ran on.
    pub platform: String,
    /// Its CPU threads.
    pub threads: usize,
    /// How it computed the inversion.
    pub form: String,
    /// The method that it ran.
    pub method: Method,
    /// For the dual method, the taps that make each output sample.
    pub dual_taps: Option<f64>,
    /// The channels in each spectrum.
    pub channels: usize,
    /// The channels that those are joined into.
    pub output_channels: usize,
    /// The oversampling ratio.
    pub oversampling: ipfb_signal::Oversampling,
    /// The polarisations, 1 or 2.
    pub polarisations: usize,
    /// N: the spectra in a block.
    pub fft_length: usize,
    /// V: the spectra discarded at each end of it.
    pub overlap: usize,
    /// Bits in each part of an input sample.
    pub input_bits: usize,
    /// Millions of new input samples each second, which is the rate to compare methods by.
    pub msamples_per_second: Option<f64>,
    /// The median rate from host memory to host memory. The dual method has no overlap to count.
    pub nominal_gbps: Option<f64>,
    /// The fastest run less the slowest, as a share of that median.
    pub spread: Option<f64>,
    /// The median rate of a device on data that it already holds.
    pub device_gbps: Option<f64>,
    /// Blocks in each batch.
    pub batch_blocks: usize,
    /// The longest wait for a batch.
    pub slowest_batch_seconds: Option<f64>,
    /// The mean power of the processor's packages, where the system reports it and the work was theirs.
    pub watts: Option<f64>,
    /// Where the time of the last batch went.
    pub steps: Vec<StepProfile>,
    /// The worst error of the first batches and the last, where the reference worked it out.
    pub relative_l2: f64,
    /// Whether that error is as small as single precision should leave it.
    pub correct: bool,
}

/// DSPSR's measure: 64 bits for each value of each block, overlap included.
pub fn nominal_gigabits(geometry: Geometry, blocks: f64) -> f64 {
    64.0 * (geometry.width() * geometry.fft_length) as f64 * blocks / 1e9
}

/// The largest of some errors, or a NaN among them.
pub(crate) fn worst(errors: Vec<f64>) -> f64 {
    errors.into_iter().fold(0.0, ipfb_signal::worst)
}

/// The sizes that a nominal rate counts. The dual method has no overlap.
pub(crate) fn counted(plan: &Plan) -> Geometry {
    match plan.inversion.method() {
        Method::Fft => plan.geometry,
        Method::Dual => Geometry { fft_length: plan.geometry.hop(), ..plan.geometry },
    }
}

#[derive(Default)]
struct Run {
    blocks: u64,
    time: Duration,
    device_time: Option<Duration>,
}

/// Why an endless stream ended.
enum Stop {
    Measured,
    Failed(EngineError),
}

impl From<EngineError> for Stop {
    fn from(error: EngineError) -> Self {
        Self::Failed(error)
    }
}

impl Benchmark {
    /// Measures an engine, and checks its output.
    pub fn measure(
        factory: &dyn EngineFactory,
        workload: &Workload,
        options: &Options,
        effort: Effort,
    ) -> Result<Self, EngineError> {
        let (plan, options) = (&workload.plan, &Options { input: workload.format, ..options.clone() });
        let (platform, form) = (factory.platform(options)?, Driver::footprint(factory, plan, options)?.form);
        let effort = if platform.is_real { effort } else { Effort::TOKEN };
        let mut driver = Driver::new(factory, plan, options)?;
        let layout = driver.layout();

        let mut errors = Vec::new();
        let (mut runs, mut run) = (Vec::new(), Run::default());
        let (mut last_arrival, mut slowest) = (Instant::now(), Duration::ZERO);
        let (mut meter, mut watts) = (None, None);
        let filling = std::cell::Cell::new(Instant::now());
        let read = |batch: &mut Batch| {
            if Workload::is_new(batch) {
                workload.fill(batch);
                filling.set(Instant::now());
            }
            Ok(())
        };
        let write = |batch: &mut Batch| {
            let waited = last_arrival.max(filling.get()).elapsed();
            if Workload::is_new(batch) {
                errors.push(workload.check(batch));
            }
            last_arrival = Instant::now();
            // Batches that were in flight during a fill or a check would arrive with no wait at all.
            if batch.first_block() < ((3 * layout.in_flight - 1) * layout.batch_blocks) as u64 {
                meter = EnergyMeter::start();
                return Ok(());
            }
            slowest = slowest.max(waited);
            run.blocks += batch.blocks() as u64;
            run.time += waited;
            run.device_time = batch.device_time.map(|time| time + run.device_time.unwrap_or_default());
            if run.blocks >= effort.blocks && run.time >= effort.time {
                runs.push(std::mem::take(&mut run));
            }
            if runs.len() < effort.runs {
                return Ok(());
            }
            watts = meter.as_ref().filter(|_| batch.device_time.is_none()).and_then(EnergyMeter::watts);
            errors.push(workload.check(batch));
            Err(Stop::Measured)
        };
        if let Err(Stop::Failed(error)) = driver.run(0..u64::MAX, None, read, write) {
            return Err(error);
        }
        let relative_l2 = worst(errors);

        let (geometry, dual) = (plan.geometry, plan.inversion.dual());
        let counted = counted(plan);
        let new_share = geometry.hop() as f64 / counted.fft_length as f64;
        let rate = |time: fn(&Run) -> Option<Duration>| {
            let rate =
                |run: &Run| Some(nominal_gigabits(counted, run.blocks as f64) / time(run)?.as_secs_f64());
            Rate::of(runs.iter().filter_map(rate).collect()).filter(|_| platform.is_real)
        };
        let host = rate(|run| Some(run.time));
        Ok(Self {
            engine: factory.name().into(),
            threads: platform.threads,
            form: form.into(),
            method: plan.inversion.method(),
            dual_taps: dual.map(|dual| {
                dual.filter.taps().len() as f64 * geometry.oversampling.ratio() / geometry.channels as f64
            }),
            msamples_per_second: host.map(|rate| rate.median * 1e3 / 64.0 * new_share),
            channels: geometry.channels * geometry.groups,
            output_channels: geometry.groups,
            oversampling: geometry.oversampling,
            polarisations: geometry.polarisations,
            fft_length: geometry.fft_length,
            overlap: geometry.overlap,
            input_bits: workload.format.bits(),
            nominal_gbps: host.map(|rate| rate.median),
            spread: host.map(|rate| rate.spread),
            device_gbps: rate(|run| run.device_time).map(|rate| rate.median),
            batch_blocks: layout.batch_blocks,
            slowest_batch_seconds: platform.is_real.then_some(slowest.as_secs_f64()),
            steps: if platform.is_real { driver.profile()? } else { Vec::new() },
            watts,
            relative_l2,
            correct: relative_l2 < MAX_ERROR,
            platform: platform.description,
        })
    }

    /// What each nominal value costs.
    pub fn cost(&self) -> Cost {
        let geometry = self.geometry();
        // On a GPU each kernel is a pass through memory, and a transform across many channels takes two.
        let kernels = self.steps.iter().filter(|step| step.resources.is_some()).count();
        match (self.dual_taps, &*self.form) {
            (Some(taps), _) => {
                Cost::of_dual(geometry, taps, self.input_bits).with_passes(kernels.saturating_sub(2), 1.0)
            }
            (None, form) => {
                let (passes, share) = match form {
                    form::TWO_PASSES => (2, geometry.hop() as f64 / geometry.fft_length as f64),
                    form::THREE_PASSES => (3, 1.0 / geometry.oversampling.ratio()),
                    _ => (kernels, 0.0),
                };
                Cost::of(form, geometry, self.input_bits).with_passes(kernels.saturating_sub(passes), share)
            }
        }
    }

    /// The sizes that were timed.
    pub fn geometry(&self) -> Geometry {
        let Self { polarisations, oversampling, fft_length, overlap, output_channels: groups, .. } = *self;
        Geometry {
            channels: self.channels / groups,
            groups,
            polarisations,
            oversampling,
            fft_length,
            overlap,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_the_median_with_the_whole_spread() {
        assert_eq!(Rate::of(vec![12.0, 9.0, 11.0, 4.0]), Some(Rate { median: 10.0, spread: 0.8 }));
        assert_eq!(Rate::of(Vec::new()), None);
    }
}
