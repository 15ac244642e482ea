//! The inversion in two passes, by either method, or in three where the response differs by channel.
//!
//! `docs/maths.md` derives both forms, and this code keeps to its notation.

mod across_channels;
mod along_time;
mod dual_filter;
mod four_step;
mod rounded;
mod three_passes;
mod tiles;
mod two_passes;

use fearless_simd::Simd;
use ipfb_engine::{Blocking, Engine, EngineError, EngineFactory, Footprint, Layout, Options, Platform, form};
use ipfb_plan::{Method, Plan};
use ipfb_signal::SampleFormat;

pub use self::rounded::{Rounded, Rounder, Site};
use self::{three_passes::ThreePasses, two_passes::TwoPasses};
use crate::{
    Staged,
    lanes::{Context, Lanes, Prefetcher, SimdLevel, radices, with_simd},
};

/// Input values in a batch, for each thread. Few enough to stay in the cache from one pass to the next.
const BATCH_SAMPLES: usize = 1 << 18;

/// With a larger prime factor in N or K, rustfft's methods for primes beat the lanes.
const LARGEST_PRIME: usize = 1700;

fn has_large_prime(length: &usize) -> bool {
    radices(*length).into_iter().any(|radix| radix > LARGEST_PRIME)
}

/// `cpu`: the two-pass form, in the widest SIMD that the processor has.
#[derive(Clone, Copy, Debug)]
pub struct Fused;

enum Form {
    TwoPasses,
    ThreePasses,
    Staged,
}

impl Form {
    fn of(plan: &Plan) -> Self {
        let geometry = plan.geometry;
        if plan.inversion.dual().is_some() {
            Self::TwoPasses
        } else if [geometry.fft_length, geometry.kept_bins()].iter().any(has_large_prime) {
            Self::Staged
        } else if plan.response_differs_by_channel() || along_time::inner_radix(geometry).is_none() {
            Self::ThreePasses
        } else {
            Self::TwoPasses
        }
    }
}

/// All that an engine is built from.
#[derive(Clone, Copy)]
struct Recipe<'a> {
    plan: &'a Plan,
    options: &'a Options,
    rounder: Option<&'a Rounder>,
}

impl Recipe<'_> {
    fn layout(self) -> Layout {
        let samples = BATCH_SAMPLES.saturating_mul(self.options.thread_count());
        self.options.layout(self.plan, samples, SampleFormat::F32)
    }

    fn footprint(self) -> Result<Footprint, EngineError> {
        let (form, work) = with_simd!(SimdLevel::choose(self.options)?.1, simd => match Form::of(self.plan) {
            Form::TwoPasses if self.plan.inversion.dual().is_some() => (form::DUAL_FILTER, TwoPasses::bytes(simd, self)),
            Form::TwoPasses => (form::TWO_PASSES, TwoPasses::bytes(simd, self)),
            Form::ThreePasses => (form::THREE_PASSES, ThreePasses::bytes(simd, self)),
            Form::Staged => return Staged.check(self.plan, self.options),
        });
        let layout = self.layout();
        Ok(Footprint { layout, form, host_bytes: layout.batch_bytes() + work, device_bytes: 0 })
    }

    fn build(self) -> Result<Box<dyn Engine>, EngineError> {
        with_simd!(SimdLevel::choose(self.options)?.1, simd => match Form::of(self.plan) {
            Form::TwoPasses => Ok(Blocking::engine(self.layout(), TwoPasses::new(simd, self)?)),
            Form::ThreePasses => Ok(Blocking::engine(self.layout(), ThreePasses::new(simd, self)?)),
            Form::Staged => Staged.build(self.plan, self.options),
        })
    }
}

impl EngineFactory for Fused {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::Fft, Method::Dual]
    }

    fn platform(&self, options: &Options) -> Result<Platform, EngineError> {
        let description = SimdLevel::choose(options)?.0.into();
        Ok(Platform { description, threads: options.thread_count(), is_real: true })
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        Recipe { plan, options, rounder: None }.footprint()
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        Recipe { plan, options, rounder: None }.build()
    }
}

/// One thread's memory.
struct Scratch<S: Simd> {
    simd: S,
    /// The values of the transform in hand.
    work: Vec<Lanes<S>>,
    legs: Vec<Lanes<S>>,
    row: across_channels::RowScratch<S>,
}

impl<S: Simd> Scratch<S> {
    fn new(simd: S, across: &across_channels::AcrossChannels<S>, fft_length: usize) -> Self {
        let zeros = |count: usize| vec![Lanes::zero(simd); count];
        let work = zeros(fft_length.max(across.tiling.runs.next_multiple_of(across.tiling.lanes)));
        Self { simd, work, legs: zeros(LARGEST_PRIME), row: across.scratch() }
    }

    /// An upper bound on the size of one thread's memory.
    fn bytes(layout: Layout) -> usize {
        let geometry = layout.geometry;
        (geometry.fft_length + LARGEST_PRIME) * size_of::<Lanes<S>>() + 56 * geometry.width()
    }

    fn context<'a>(&'a mut self, ahead: Prefetcher<'a>) -> (Context<'a, S>, &'a mut [Lanes<S>]) {
        (Context { simd: self.simd, ahead, legs: &mut self.legs }, &mut self.work)
    }
}
