//! The textbook inversion as an engine of your own, run through ipfb's built-in cases.

use std::{error::Error, process::ExitCode, sync::Arc};

use ipfb::{
    Options, Settings,
    cases::{self, Conditions, Suite},
    engine::{
        Blocking, Blocks, Engine, EngineError, EngineFactory, Footprint, History, Platform, Probe, Processor,
    },
    plan::Plan,
    plots::tables,
    signal::{Complex64, SampleFormat},
};
use rustfft::{Fft, FftPlanner};

struct Textbook;

impl EngineFactory for Textbook {
    fn name(&self) -> &'static str {
        "textbook"
    }

    fn platform(&self, _: &Options) -> Result<Platform, EngineError> {
        Ok(Platform { description: "rustfft in f64".into(), threads: 1, is_real: true })
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        // Cases that an engine refuses are reported as not run.
        if plan.response_differs_by_channel() {
            return Err(EngineError::Unsupported("it has one response for all channels".into()));
        }
        let layout = options.layout(plan, 0, SampleFormat::F64);
        Ok(Footprint { layout, form: "staged", host_bytes: 3 * layout.batch_bytes(), device_bytes: 0 })
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        let (layout, mut planner) = (self.check(plan, options)?.layout, FftPlanner::new());
        let stages = Stages {
            forward: planner.plan_fft_forward(plan.geometry.fft_length),
            inverse: planner.plan_fft_inverse(plan.geometry.stitched_length()),
            plan: plan.clone(),
        };
        Ok(Blocking::engine(layout, Worker { stages, history: History::new(&layout)? }))
    }
}

struct Stages {
    plan: Plan,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

impl Stages {
    /// What is kept of one block of one series, whose input is `sample(time, channel)`.
    fn invert(&self, sample: impl Fn(usize, usize) -> Complex64) -> impl Iterator<Item = Complex64> {
        let (plan, geometry, mut stitched) = (&self.plan, self.plan.geometry, Vec::new());
        for (channel, phase) in plan.channel_phases.iter().enumerate() {
            let mut bins: Vec<_> =
                (0..).zip(&plan.taper).map(|(time, weight)| sample(time, channel) * weight).collect();
            self.forward.process(&mut bins);
            bins.rotate_right(geometry.kept_bins() / 2);
            stitched.extend(
                bins.iter().zip(&plan.bin_response).map(|(bin, weight)| bin * weight * phase * plan.scale),
            );
        }
        stitched.rotate_left(plan.dc_bin);
        self.inverse.process(&mut stitched);
        stitched.into_iter().skip(geometry.channels * geometry.discarded_rows())
    }
}

struct Worker {
    stages: Stages,
    /// Each spectrum is handed over once, so an engine keeps those where blocks overlap.
    history: History,
}

impl Processor for Worker {
    fn process(&mut self, blocks: Blocks<'_>, _: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let (layout, geometry) = (blocks.layout, blocks.layout.geometry);
        self.history.extend(blocks.first, blocks.input, |spectra| {
            for (block, output) in blocks.output.chunks_mut(layout.block_bytes()).enumerate() {
                for series in 0..geometry.series() {
                    let samples = self.stages.invert(|time, channel| {
                        layout
                            .input
                            .get(spectra.get(block * geometry.hop() + time), geometry.column(series, channel))
                    });
                    let places =
                        bytemuck::cast_slice_mut(output)[series..].iter_mut().step_by(geometry.series());
                    places.zip(samples).for_each(|(place, sample): (&mut Complex64, _)| *place = sample);
                }
            }
        });
        Ok(())
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let only = ["agreement/", "round-trip/any", "purity/ska-low", "known-bad/no-taper"].map(String::from);
    let jobs = cases::select(&[], &only, &Settings::default())?;
    let report = Suite::new(&jobs, &[&Textbook])?.run(Conditions::new(&Options::default()));
    println!("{}", tables::of_suite(&report));
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
