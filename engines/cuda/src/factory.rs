use std::collections::HashSet;

use ipfb_engine::{Engine, EngineError, EngineFactory, Footprint, Layout, Options, Platform, Variants};
use ipfb_plan::{Method, Plan};
use ipfb_signal::{SampleFormat, Stage, human_bytes};
use rayon::prelude::*;

use crate::{
    DeviceLimits, Kernel, Program, Tuning,
    cache::Entry,
    driver::{Device, FftPlan, Result},
    engine::CudaEngine,
    executor::Executor,
};

const BATCHES_IN_FLIGHT: usize = 2;

/// `cuda`: the two-pass form in fused kernels.
#[derive(Clone, Copy, Debug)]
pub struct Fused(pub Tuning);

/// `cuda-staged`: the published design, on cuFFT.
#[derive(Clone, Copy, Debug)]
pub struct Staged;

/// A program whose batch fits the device.
struct Fitted {
    device: &'static Device,
    program: Program,
    ffts: Vec<FftPlan>,
    device_bytes: usize,
}

impl Fitted {
    /// Halves the batch until it fits, without allocating it.
    fn new(
        plan: &Plan,
        options: &Options,
        tuning: Tuning,
        program: impl Fn(Layout, DeviceLimits) -> Result<Program>,
    ) -> Result<Self> {
        let device = Device::open(options.device)?;
        let free = device.free_bytes()?;
        // Kernels, graphs and cuFFT's tables take some memory too.
        let budget = free - free / 10;
        let layout = options.layout(plan, tuning.batch_samples, SampleFormat::F32);
        let mut layout = Layout { in_flight: BATCHES_IN_FLIGHT, ..layout };
        loop {
            let program = program(layout, device.limits)?.unpacking(plan, options);
            let mut device_bytes = program.device_bytes();
            if device_bytes <= budget && program.largest_grid() <= DeviceLimits::GRID_BLOCKS {
                let ffts = program.ffts.iter().map(|&fft| FftPlan::new(fft)).collect::<Result<Vec<_>>>()?;
                device_bytes += ffts.iter().map(|fft| fft.work_bytes).max().unwrap_or(0);
                if device_bytes <= budget {
                    return Ok(Self { device, program, ffts, device_bytes });
                }
            }
            if layout.batch_blocks == 1 {
                return Err(EngineError::Unsupported(format!(
                    "one block of {} spectra of {} values needs {} of device memory, and {} can spare {}: use a \
                     shorter FFT length, fewer channels or the cpu engine",
                    plan.geometry.fft_length,
                    plan.geometry.width(),
                    human_bytes(device_bytes),
                    device.name,
                    human_bytes(budget)
                )));
            }
            layout.batch_blocks /= 2;
        }
    }

    fn footprint(self) -> Footprint {
        let Program { layout, form, .. } = self.program;
        Footprint { layout, form, host_bytes: layout.batch_bytes(), device_bytes: self.device_bytes }
    }

    fn build(self, plan: &Plan) -> Result<Box<dyn Engine>> {
        Ok(Box::new(CudaEngine::new(Executor::new(self.device, plan, self.program, self.ffts)?)?))
    }
}

fn platform(options: &Options) -> Result<Platform> {
    let name = &Device::open(options.device)?.name;
    Ok(Platform { description: name.clone(), threads: 1, is_real: !name.contains("emulated") })
}

/// Where the fastest variant for a shape is kept.
fn remembered_variant(plan: &Plan, options: &Options) -> Result<Entry> {
    let device = Device::open(options.device)?;
    let form = (plan.inversion.method(), plan.response_differs_by_channel());
    Ok(Entry::new("variants", [format!("{} {:?} {form:?}", device.name, plan.geometry)]))
}

impl Fused {
    fn fit(&self, plan: &Plan, options: &Options) -> Result<Fitted> {
        let tuning = match &options.variant {
            Some(variant) => self.0.with(variant).map_err(EngineError::Unsupported)?,
            None => {
                let variant = remembered_variant(plan, options)?.read().unwrap_or_default();
                self.0.with(&String::from_utf8_lossy(&variant)).unwrap_or(self.0)
            }
        };
        Fitted::new(plan, options, tuning, |layout, limits| Program::fused(plan, layout, tuning, limits))
    }
}

impl Variants for Fused {
    fn rounds(&self) -> &'static [&'static [&'static str]] {
        Tuning::ROUNDS
    }

    fn prepare(&self, plan: &Plan, options: &Options, variants: Vec<String>) -> Result<Vec<String>> {
        let (mut distinct, mut seen) = (Vec::new(), Vec::new());
        for variant in variants {
            let options = Options { variant: Some(variant.clone()), ..options.clone() };
            let launches = self.fit(plan, &options)?.program.launches();
            if !seen.contains(&launches) {
                seen.push(launches);
                distinct.push(variant);
            }
        }
        let device = Device::open(options.device)?;
        let kernels: HashSet<Kernel> = seen.into_iter().flat_map(|(kernels, _)| kernels).collect();
        kernels.par_iter().try_for_each(|kernel| device.compile(kernel).map(drop))?;
        Ok(distinct)
    }

    fn remember(&self, plan: &Plan, options: &Options, variant: &str) -> Result<()> {
        remembered_variant(plan, options)?.write(variant.as_bytes()).map_err(EngineError::Failed)
    }
}

impl EngineFactory for Fused {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::Fft, Method::Dual]
    }

    fn unpacks_heaps(&self) -> bool {
        true
    }

    fn devices(&self) -> usize {
        Device::count()
    }

    fn platform(&self, options: &Options) -> Result<Platform> {
        platform(options)
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint> {
        self.fit(plan, options).map(Fitted::footprint)
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>> {
        self.fit(plan, options)?.build(plan)
    }

    fn variants(&self) -> Option<&dyn Variants> {
        Some(self)
    }
}

impl Staged {
    fn fit(plan: &Plan, options: &Options) -> Result<Fitted> {
        Fitted::new(plan, options, Tuning::DEFAULT, |layout, _| Ok(Program::staged(plan, layout)))
    }
}

impl EngineFactory for Staged {
    fn name(&self) -> &'static str {
        "cuda-staged"
    }

    fn stages(&self) -> &'static [Stage] {
        &Stage::ALL
    }

    fn unpacks_heaps(&self) -> bool {
        true
    }

    fn devices(&self) -> usize {
        Device::count()
    }

    fn platform(&self, options: &Options) -> Result<Platform> {
        let platform = platform(options)?;
        FftPlan::check_library().map(|()| platform)
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint> {
        Self::fit(plan, options).map(Fitted::footprint)
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>> {
        Self::fit(plan, options)?.build(plan)
    }
}
