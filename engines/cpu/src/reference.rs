//! The f64 reference behind the engine trait.

use std::time::{Duration, Instant};

use ipfb_engine::{
    Blocking, Blocks, Engine, EngineError, EngineFactory, Footprint, History, Options, Platform, Probe,
    Processor, form,
};
use ipfb_plan::{Method, Plan};
use ipfb_reference::Inverter;
use ipfb_signal::{Complex64, SampleFormat};

/// `reference`: plain f64 on one thread. It uses a plan's settings and none of its tables.
#[derive(Clone, Copy, Debug)]
pub struct Reference;

impl EngineFactory for Reference {
    fn name(&self) -> &'static str {
        "reference"
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::Fft, Method::Dual]
    }

    fn platform(&self, _: &Options) -> Result<Platform, EngineError> {
        Ok(Platform { description: "f64".into(), threads: 1, is_real: true })
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        let layout = options.layout(plan, 0, SampleFormat::F64);
        let work = 4 * plan.geometry.channels * plan.geometry.fft_length * size_of::<Complex64>();
        let host_bytes = layout.batch_bytes() + History::bytes(&layout) + work;
        let form = if plan.inversion.dual().is_some() { form::DUAL_FILTER } else { form::STAGED };
        Ok(Footprint { layout, form, host_bytes, device_bytes: 0 })
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        let layout = self.check(plan, options)?.layout;
        let inverter = Inverter::new(&plan.inversion);
        let engine = ReferenceEngine { inverter, history: History::new(&layout)?, time: Default::default() };
        Ok(Blocking::engine(layout, engine))
    }
}

struct ReferenceEngine {
    inverter: Inverter,
    history: History,
    time: [(&'static str, Duration); 1],
}

impl Processor for ReferenceEngine {
    fn process(&mut self, blocks: Blocks<'_>, _: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        let start = Instant::now();
        let Blocks { layout, first, input, output, .. } = blocks;
        let geometry = layout.geometry;
        self.history.extend(first, input, |spectra| {
            for (block, output) in output.chunks_mut(layout.block_bytes()).enumerate() {
                let output: &mut [Complex64] = bytemuck::cast_slice_mut(output);
                for series in 0..geometry.series() {
                    let input = self.inverter.gather(|time, channel| {
                        let spectrum = spectra.get(block * geometry.hop() + time);
                        layout.input.get(spectrum, geometry.column(series, channel))
                    });
                    let samples = self.inverter.invert_block(series / geometry.polarisations, input);
                    let places = output[series..].iter_mut().step_by(geometry.series());
                    places.zip(samples).for_each(|(place, sample)| *place = sample);
                }
            }
        });
        self.time = [("inversion", start.elapsed())];
        Ok(())
    }

    fn steps(&self) -> &[(&'static str, Duration)] {
        &self.time
    }
}
