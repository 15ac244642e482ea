//! Across channels once for each spectrum, then along time once for each block.

use std::time::{Duration, Instant};

use fearless_simd::Simd;
use ipfb_engine::{Batch, EngineError, Layout, Options, Probe, Processor};
use ipfb_plan::Plan;
use ipfb_signal::{Complex32, narrow};

use super::{
    Scratch,
    across_channels::{AcrossChannels, Rows},
    along_time::AlongTime,
    tiles::{KeptRows, Ring, RingShape, Strip, shared},
};
use crate::{
    lanes::{Lanes, Prefetcher},
    workers::Workers,
};

pub struct TwoPasses<S: Simd> {
    across: AcrossChannels<S>,
    along: AlongTime<S>,
    /// Empty if every one is 1.
    phases: Vec<Complex32>,
    dc_between_channels: bool,
    /// Holds a batch's spectra, so those where it overlaps the batch before are not transformed again.
    ring: Ring,
    workers: Workers<Scratch<S>>,
    times: [(&'static str, Duration); 2],
}

impl<S: Simd> TwoPasses<S> {
    pub fn bytes(_: S, layout: Layout, threads: usize) -> usize {
        let (geometry, tiling) = (layout.geometry, AcrossChannels::<S>::tiling(layout.geometry));
        let twiddles = tiling.tiles() * AlongTime::<S>::twiddles_for_tile(geometry) * size_of::<Lanes<S>>();
        let ring = RingShape::new(tiling, geometry.spectra_for(layout.batch_blocks)).bytes(tiling);
        ring + twiddles + threads * Scratch::<S>::bytes(layout)
    }

    pub fn new(simd: S, plan: &Plan, layout: Layout, options: &Options) -> Result<Self, EngineError> {
        let (geometry, across) = (plan.geometry, AcrossChannels::new(simd, plan.geometry));
        let phases = if plan.has_channel_phases() { &plan.channel_phases[..] } else { &[] };
        Ok(Self {
            along: AlongTime::new(simd, plan, across.tiling),
            phases: phases.iter().copied().map(narrow).collect(),
            dc_between_channels: plan.dc_between_channels(),
            ring: Ring::new(across.tiling, geometry.spectra_for(layout.batch_blocks))?,
            workers: Workers::new(options, || Ok(Scratch::new(simd, &across, geometry.fft_length)))?,
            across,
            times: Default::default(),
        })
    }
}

impl<S: Simd> Processor for TwoPasses<S> {
    #[allow(unsafe_code, reason = "threads share the output")]
    fn process(&mut self, batch: &mut Batch, _: Option<&mut dyn Probe>) -> &[(&'static str, Duration)] {
        let (start, Layout { geometry, input: format, .. }) = (Instant::now(), batch.layout());
        let (blocks, known, rows) = (batch.blocks(), batch.known_spectra(), self.ring.shape.rows);
        let first_block = (batch.first_block() % rows as u64) as usize;
        let first_row = |block: usize| (first_block + block) * geometry.hop() % rows;
        let (samples, output) = batch.split();
        let spectra = Rows { samples, format, factors: &self.phases, factor_channels: geometry.channels };
        self.across.run(&self.workers, spectra, &mut self.ring, first_row(0) + known);
        let across_time = start.elapsed();

        let (tiling, output) = (self.across.tiling, shared(bytemuck::cast_slice_mut(output)));
        // A tile's blocks follow each other, so the rows where they overlap are still in the cache.
        self.workers.for_each(tiling.tiles() * blocks, |scratch, index| {
            let (tile, block) = (index / blocks, index % blocks);
            let (now, then) = match block + 1 < blocks {
                true => {
                    self.ring.stretches(tile, (first_row(block) + geometry.fft_length) % rows, geometry.hop())
                }
                false => self.ring.stretches(tile + 1, first_row(0), geometry.fft_length),
            };
            let (mut context, work) = scratch.context(Prefetcher::new(now, then, self.along.work_values()));
            // SAFETY: each task has its own columns of its own block.
            unsafe {
                output.write_part(|writer| {
                    let strip = Strip::new(writer, tiling, tile, block * geometry.kept_rows());
                    let kept = KeptRows::new(strip, geometry, self.dc_between_channels);
                    self.along.run(&mut context, work, (tile, self.ring.tile(tile), first_row(block)), kept);
                });
            }
        });
        self.times = [("across_channels", across_time), ("along_time", start.elapsed() - across_time)];
        &self.times
    }
}
