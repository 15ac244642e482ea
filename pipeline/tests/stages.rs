//! Tests each stage or kernel of the staged engines on its own: it is given the reference's input, and must
//! give the reference's output.

use std::collections::HashMap;

use ipfb_engine::{EngineFactory, Options, Probe, Unit};
use ipfb_pipeline::Driver;
use ipfb_plan::{Plan, SpectralTaper};
use ipfb_reference::{Inverter, signals::gaussian_noise};
use ipfb_settings::{Preset, Settings};
use ipfb_signal::{Agreement, Complex32, Complex64, Stage, Tolerance, narrow, rms};
use libtest_mimic::{Arguments, Failed, Trial};

/// Rounding the input, the tables and the output each cost 3e-8, and an FFT about 1e-7.
const MAX_ERROR: f64 = 2.5e-7;

struct Isolator {
    /// The reference's data after each stage.
    expected: HashMap<(Unit, Stage), Vec<Complex64>>,
    judged: Option<Stage>,
    agreement: Agreement,
}

impl Probe for Isolator {
    fn visit(&mut self, stage: Stage, unit: Unit, samples: &mut [Complex32]) {
        let expected = &self.expected[&(unit, stage)];
        if self.judged == Some(stage) {
            self.agreement.add(samples, expected, Tolerance::default().in_units_of(rms(expected)));
        }
        samples.iter_mut().zip(expected).for_each(|(sample, &right)| *sample = narrow(right));
    }
}

/// With no stage, the discard is judged.
fn is_right_alone(engine: &dyn EngineFactory, judged: Option<Stage>) -> Result<(), Failed> {
    let settings = Settings {
        preset: Some(Preset::SkaLow),
        channels: Some(32),
        kept_channels: Some(27),
        output_channels: Some(3),
        first_spectrum: Some(1),
        dm: Some(0.1),
        sky_frequency: Some(100.0),
        spectral_taper: Some(SpectralTaper::Hann),
        ..Settings::default()
    };
    let inversion = settings.chain(2)?.1;
    let (geometry, inverter) = (inversion.geometry, Inverter::new(&inversion));
    let spectra: Vec<Complex64> =
        gaussian_noise(2).take(geometry.spectra_for(2) * geometry.width()).collect();
    let mut probe = Isolator { expected: HashMap::new(), judged, agreement: Agreement::default() };
    for (block, series) in (0..2).flat_map(|block| (0..geometry.series()).map(move |series| (block, series)))
    {
        let first = block * geometry.hop();
        let mut data = inverter.gather(|time, channel| {
            spectra[(first + time) * geometry.width() + geometry.column(series, channel)]
        });
        for stage in Stage::ALL {
            data = inverter.apply(stage, series / 2, data);
            probe.expected.insert((Unit { block: block as u64, series }, stage), data.clone());
        }
    }
    let options = Options { stream_blocks: Some(2), ..Options::default() };
    let output = Driver::new(engine, &Plan::new(inversion), &options)?.invert(&spectra, Some(&mut probe))?;
    let agreement = judged
        .map_or_else(|| Agreement::normalised(&output, &inverter.invert_all(&spectra)), |_| probe.agreement);
    assert!(agreement.close == agreement.values && agreement.relative_l2() < MAX_ERROR, "{agreement:?}");
    Ok(())
}

fn main() {
    let staged = ipfb_engines::ALL.into_iter().filter(|engine| !engine.stages().is_empty());
    let trials = staged.flat_map(|engine| {
        engine.stages().iter().copied().map(Some).chain([None]).map(move |stage| {
            let name = format!("{}::{}", engine.name(), stage.map_or("discard", Stage::name));
            Trial::test(name, move || is_right_alone(engine, stage))
                .with_ignored_flag(engine.platform(&Options::default()).is_err())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
