//! The textbook inversion in f32 on rustfft, one block of one series at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_engine::{
    Blocking, Blocks, Engine, EngineError, EngineFactory, Footprint, History, Layout, Options, Pages,
    Platform, Probe, Processor, Spectra, Unit, form,
};
use ipfb_plan::{Geometry, Plan};
use ipfb_signal::{Complex, Complex32, Component, SampleFormat, Stage, narrow, with_component};
use rustfft::{Fft, FftPlanner};

use crate::workers::Workers;

/// Input values in a batch, for each thread.
const BATCH_SAMPLES: usize = 1 << 18;

/// Channels that are transposed together, so that each cache line is read once.
const STRIP: usize = 8;

/// `cpu-staged`: stage by stage, with every stage open to a probe.
#[derive(Clone, Copy, Debug)]
pub struct Staged;

impl EngineFactory for Staged {
    fn name(&self) -> &'static str {
        "cpu-staged"
    }

    fn stages(&self) -> &'static [Stage] {
        &Stage::ALL
    }

    fn platform(&self, options: &Options) -> Result<Platform, EngineError> {
        Ok(Platform { description: "rustfft".into(), threads: options.thread_count(), is_real: true })
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        let threads = options.thread_count();
        let layout = options.layout(plan, BATCH_SAMPLES.saturating_mul(threads), SampleFormat::F32);
        let geometry = plan.geometry;
        let busy = threads.min(layout.batch_blocks * geometry.series());
        // Each busy thread has the bins, the stitched spectrum and rustfft's scratch; the twiddles are shared.
        let work = busy * geometry.channels * geometry.fft_length
            + (2 * busy + 1) * geometry.stitched_length()
            + plan.weighted_channels() * geometry.kept_bins();
        let buffers = layout.batch_bytes() + layout.output_capacity() + History::bytes(&layout);
        let host_bytes = buffers + work * size_of::<Complex32>();
        Ok(Footprint { layout, form: form::STAGED, host_bytes, device_bytes: 0 })
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        let layout = self.check(plan, options)?.layout;
        let stages = Stages::new(plan, layout);
        let fft_scratch =
            stages.forward.get_inplace_scratch_len().max(stages.inverse.get_inplace_scratch_len());
        let workers = Workers::new(options, || {
            let bins = Pages::new(plan.geometry.channels * plan.geometry.fft_length)?;
            let stitched = Pages::new(plan.geometry.stitched_length())?;
            Ok(Scratch { bins, stitched, fft: Pages::new(fft_scratch)?, times: Default::default() })
        })?;
        let units = Pages::new(layout.output_capacity() / size_of::<Complex32>())?;
        let history = History::new(&layout)?;
        let engine = StagedEngine { stages, workers, history, units, times: Default::default() };
        Ok(Blocking::engine(layout, engine))
    }
}

struct Stages {
    layout: Layout,
    taper: Vec<f32>,
    bin_response: Vec<Complex32>,
    channel_phases: Vec<Complex32>,
    bin_weights: Option<Vec<Complex32>>,
    dc_bin: usize,
    scale: f32,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

struct Scratch {
    bins: Pages<Complex32>,
    stitched: Pages<Complex32>,
    fft: Pages<Complex32>,
    times: [Duration; 4],
}

impl Stages {
    fn new(plan: &Plan, layout: Layout) -> Self {
        let mut planner = FftPlanner::new();
        Self {
            layout,
            taper: plan.taper.iter().map(|&weight| weight as f32).collect(),
            bin_response: plan.bin_response.iter().copied().map(narrow).collect(),
            channel_phases: plan.channel_phases.iter().copied().map(narrow).collect(),
            bin_weights: plan.bin_weights(),
            dc_bin: plan.dc_bin,
            scale: plan.scale as f32,
            forward: planner.plan_fft_forward(plan.geometry.fft_length),
            inverse: planner.plan_fft_inverse(plan.geometry.stitched_length()),
        }
    }

    /// Inverts unit `index` of a batch into `kept`, calling `visit` after each stage.
    fn invert(
        &self,
        spectra: Spectra<'_>,
        index: usize,
        scratch: &mut Scratch,
        kept: &mut [Complex32],
        mut visit: impl FnMut(Stage, &mut [Complex32]),
    ) {
        let Scratch { bins, stitched, fft, times } = scratch;
        let geometry = self.layout.geometry;
        let group = index % geometry.series() / geometry.polarisations;
        for (stage, time) in Stage::ALL.into_iter().zip(times) {
            let start = Instant::now();
            match stage {
                Stage::FftWindow => {
                    with_component!(self.layout.input, T => self.window::<T>(spectra, index, bins));
                }
                Stage::Fft => self.forward.process_with_scratch(bins, fft),
                Stage::ResponseStitch => self.stitch(group, bins, stitched),
                Stage::Ifft => {
                    self.inverse.process_with_scratch(stitched, fft);
                    stitched.iter_mut().for_each(|sample| *sample *= self.scale);
                }
            }
            *time += start.elapsed();
            visit(stage, if stage < Stage::ResponseStitch { bins } else { stitched });
        }
        kept.copy_from_slice(&stitched[geometry.channels * geometry.discarded_rows()..][..kept.len()]);
    }

    fn window<T: Component>(&self, spectra: Spectra<'_>, unit: usize, bins: &mut [Complex32]) {
        let geometry = self.layout.geometry;
        let first_spectrum = unit / geometry.series() * geometry.hop();
        for (strip, bins) in bins.chunks_mut(STRIP * geometry.fft_length).enumerate() {
            let first_column = geometry.column(unit % geometry.series(), strip * STRIP);
            for (time, &weight) in self.taper.iter().enumerate() {
                let spectrum: &[Complex<T>] = cast_slice(spectra.get(first_spectrum + time));
                let samples = spectrum[first_column..].iter().step_by(geometry.polarisations);
                for (bin, &sample) in bins[time..].iter_mut().step_by(geometry.fft_length).zip(samples) {
                    *bin = narrow(sample) * weight;
                }
            }
        }
    }

    fn stitch(&self, group: usize, bins: &[Complex32], stitched: &mut [Complex32]) {
        let (length, half) = (self.layout.geometry.fft_length, self.bin_response.len() / 2);
        let first_weight = group * stitched.len();
        for (channel, (bins, phase)) in bins.chunks(length).zip(&self.channel_phases).enumerate() {
            // b₀ is a multiple of K/2, so the rotation never splits half a channel.
            for (side, bins) in [&bins[length - half..], &bins[..half]].into_iter().enumerate() {
                let start = (2 * channel + side) * half;
                let rotated = (start + stitched.len() - self.dc_bin) % stitched.len();
                let target = &mut stitched[rotated..][..half];
                let responses = &self.bin_response[side * half..];
                for ((value, bin), response) in target.iter_mut().zip(bins).zip(responses) {
                    *value = bin * response * phase;
                }
                if let Some(weights) = &self.bin_weights {
                    let weights = &weights[(first_weight + start) % weights.len()..];
                    target.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
                }
            }
        }
    }
}

struct StagedEngine {
    stages: Stages,
    workers: Workers<Scratch>,
    history: History,
    /// The batch's output as `[block][series][time]`.
    units: Pages<Complex32>,
    times: [(&'static str, Duration); 5],
}

impl Processor for StagedEngine {
    fn process(&mut self, blocks: Blocks<'_>, probe: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let Blocks { layout: Layout { geometry, .. }, first: first_block, count, input, output, .. } = blocks;
        let (series, samples) = (geometry.series(), geometry.block_samples());
        let units = &mut self.units[..count * series * samples];
        let (stages, workers) = (&self.stages, &self.workers);
        self.history.extend(first_block, input, |spectra| match probe {
            None => workers.for_each_chunk(units, samples, |scratch, index, kept| {
                stages.invert(spectra, index, scratch, kept, |_, _| {});
            }),
            Some(probe) => workers.in_turn(units.len() / samples, |scratch, index| {
                let unit = Unit { block: first_block + (index / series) as u64, series: index % series };
                let kept = &mut units[index * samples..][..samples];
                stages.invert(spectra, index, scratch, kept, |stage, data| probe.visit(stage, unit, data));
            }),
        });

        let start = Instant::now();
        interleave(workers, geometry, units, cast_slice_mut(output));
        self.times[4] = ("discard", start.elapsed());
        for (index, stage) in Stage::ALL.into_iter().enumerate() {
            let times = self.workers.scratch().map(|scratch| std::mem::take(&mut scratch.times[index]));
            self.times[index] = (stage.name(), times.max().unwrap_or_default());
        }
        Ok(())
    }

    fn steps(&self) -> &[(&'static str, Duration)] {
        &self.times
    }
}

/// From `[block][series][time]` to `[block][time][series]`.
fn interleave(workers: &Workers<Scratch>, geometry: Geometry, units: &[Complex32], output: &mut [Complex32]) {
    let (series, samples) = (geometry.series(), geometry.block_samples());
    let run = geometry.kept_rows();
    workers.for_each_chunk(output, run * series, |_, index, output| {
        let (block, first) = (index * run / samples, index * run % samples);
        for (strip, output) in output.chunks_mut(STRIP * series).enumerate() {
            for one in 0..series {
                let source = &units[(block * series + one) * samples + first + strip * STRIP..];
                let places = output[one..].iter_mut().step_by(series);
                places.zip(source).for_each(|(place, &sample)| *place = sample);
            }
        }
    });
}
