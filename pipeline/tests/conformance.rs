//! Holds every engine, at every SIMD level, to the reference on shapes that reach each of its paths.

use std::num::NonZeroUsize;

use ipfb_engine::{EngineFactory, Options};
use ipfb_pipeline::Driver;
use ipfb_plan::{Method, Plan};
use ipfb_reference::{Inverter, signals::gaussian_noise};
use ipfb_settings::Settings;
use ipfb_signal::{Agreement, Complex64, SampleFormat};
use libtest_mimic::{Arguments, Failed, Trial};

/// Five blocks in batches of two give a first, a steady and a short batch, and wrap a ring.
const BLOCKS: usize = 5;

struct Shape {
    name: &'static str,
    /// All the groups' channels.
    channels: usize,
    polarisations: usize,
    bits: usize,
    /// TOML, with semicolons for line breaks.
    settings: &'static str,
}

const fn shape(name: &'static str, sizes: [usize; 3], settings: &'static str) -> Shape {
    Shape { name, channels: sizes[0], polarisations: sizes[1], bits: sizes[2], settings }
}

const DEFAULTS: &str = "oversampling='4/3'; fft_length=32; overlap=4; output_channels=1";

const SHAPES: &[Shape] = &[
    shape("low", [64, 2, 32], "channelizer='low'; design='single-stage'; fft_length=256; overlap=48"),
    shape(
        "mid",
        [32, 2, 8],
        "oversampling='8/7'; channelizer='mid'; design='two-stage'; fft_length=128; overlap=16",
    ),
    shape("one-channel", [1, 1, 32], "channels=4; kept_channels=1"),
    shape("odd-channels", [21, 1, 16], "channels=24; kept_channels=21; first_spectrum=3"),
    shape("prime-channels", [41, 2, 32], "channels=44; kept_channels=41; dc='centre'; delay=7"),
    shape("many-outputs", [132, 2, 16], "channels=12; output_channels=11; first_spectrum=1"),
    shape("many-outputs-one-polarisation", [640, 1, 8], "channels=32; output_channels=20"),
    shape("few-outputs", [768, 2, 64], "channels=256; output_channels=3; delay=5; dc='band-edge'"),
    shape(
        "firmware-groups",
        [432, 2, 16],
        "channels=256; kept_channels=216; output_channels=2; first_spectrum=2",
    ),
    shape("half-sample-delay", [16, 2, 32], "delay=10.5; mixer_origin=-1; dc='band-centre'"),
    shape("wide", [1024, 1, 32], "delay=3"),
    shape("wide-of-odd-factors", [3700, 2, 32], "channels=4096; kept_channels=3700; fft_length=8; overlap=0"),
    shape("wider-than-a-tile", [32768, 2, 32], "fft_length=8; overlap=0; first_spectrum=1"),
    shape("long", [4, 2, 32], "fft_length=2048; overlap=128"),
    shape("very-long", [4, 1, 32], "fft_length=32768; overlap=1024"),
    shape("odd-radices", [12, 2, 32], "fft_length=840; overlap=100; taper_edge=50"),
    shape("prime-length", [8, 2, 32], "fft_length=344; overlap=40"),
    shape("overlap-past-the-hop", [8, 2, 32], "fft_length=64; overlap=28"),
    shape("station-ratio", [32, 2, 32], "oversampling='32/27'; fft_length=192; overlap=32"),
    shape("five-fourths", [20, 2, 32], "oversampling='5/4'; fft_length=75; overlap=10; dc='band-edge'"),
    shape("three-halves", [18, 1, 32], "oversampling='3/2'; fft_length=48; overlap=6"),
    shape("twice", [8, 2, 32], "oversampling='2/1'; fft_length=64; overlap=8; taper='none'"),
    shape("critical", [16, 1, 32], "oversampling='1/1'; fft_length=16; overlap=0"),
    shape("rare-ratio", [22, 2, 32], "oversampling='11/9'; fft_length=88; overlap=11"),
    shape("spectral-taper", [64, 2, 16], "spectral_taper='hann'; fft_length=256; overlap=48; delay=2.5"),
    shape(
        "spectral-taper-in-groups",
        [54, 1, 32],
        "channels=24; kept_channels=18; output_channels=3; spectral_taper='hann'",
    ),
    shape("critical-order", [24, 2, 16], "channels=32; channel_order='critical'; first_spectrum=1"),
    shape("critical-taper", [24, 1, 32], "channels=32; channel_order='critical'; spectral_taper='hann'"),
    shape("tukey-taper", [32, 1, 32], "spectral_taper='tukey'; spectral_taper_width=0.3"),
    shape("fitted-taper", [28, 2, 16], "channels=32; kept_channels=28; spectral_taper='fitted'"),
    shape(
        "dedispersion",
        [96, 2, 16],
        "channels=32; output_channels=6; dm=0.001; sky_frequency=90; sample_time=1; taper_edge=4; fft_length=64; overlap=16",
    ),
    shape(
        "dedispersion-of-a-prime",
        [1006, 1, 32],
        "channels=512; kept_channels=503; output_channels=2; dm=0.001; sky_frequency=90; sample_time=1; lower_sideband=true; taper_edge=4; overlap=8",
    ),
    shape(
        "dual-low",
        [64, 2, 32],
        "method='dual'; channelizer='low'; design='single-stage'; first_spectrum=3",
    ),
    shape("dual-mid", [32, 1, 8], "method='dual'; oversampling='8/7'; channelizer='mid'; design='two-stage'"),
    shape(
        "dual-narrow",
        [4, 1, 16],
        "method='dual'; channelizer='low'; design='single-stage'; dc='band-edge'",
    ),
    shape(
        "dual-many-outputs",
        [220, 2, 64],
        "method='dual'; channels=20; kept_channels=20; output_channels=11; oversampling='5/4'; channelizer='low'; design='single-stage'",
    ),
    shape(
        "dual-of-even-length",
        [33, 2, 32],
        "method='dual'; oversampling='11/9'; channelizer='low'; design='single-stage'; taps_per_channel=7; dc='centre'; dual_margin=50",
    ),
    shape(
        "two-stages",
        [648, 2, 32],
        "preset='ska-low-cbf'; station_size=32; station_channels='31-1'; first_spectrum=1",
    ),
];

fn conforms(shape: &Shape, engine: &dyn EngineFactory, simd: Option<&str>) -> Result<(), Failed> {
    let parse = |text: &str| toml::from_str::<Settings>(&text.replace(';', "\n"));
    let settings = parse(shape.settings)?.over(parse(DEFAULTS)?);
    let inversion = settings.inversion(shape.channels, shape.polarisations)?.inversion;
    let geometry = inversion.geometry;
    let whole = |value: Complex64| Complex64::new((30.0 * value.re).round(), (30.0 * value.im).round());
    let values = geometry.spectra_for(BLOCKS) * geometry.width();
    let spectra: Vec<Complex64> = gaussian_noise(1).map(whole).take(values).collect();
    let expected = Inverter::new(&inversion).invert_all(&spectra);

    let options = Options {
        input: SampleFormat::from_bits(shape.bits).ok_or("no such format")?,
        simd: simd.map(str::to_owned),
        batch_blocks: NonZeroUsize::new(2),
        threads: NonZeroUsize::new(2),
        ..Options::default()
    };
    let mut driver = Driver::new(engine, &Plan::new(inversion), &options)?;
    // A stream of NaNs first shows anything that one stream leaves for the next.
    driver.invert(
        &vec![Complex64::new(f64::NAN, f64::NAN); geometry.spectra_for(1) * geometry.width()],
        None,
    )?;
    let agreement = Agreement::normalised(&driver.invert(&spectra, None)?, &expected);
    if agreement.close == agreement.values && agreement.relative_l2() < 1e-6 {
        return Ok(());
    }
    Err(format!("{:.3}% are close; relative L2 {:.2e}", agreement.close_percent(), agreement.relative_l2())
        .into())
}

fn main() {
    let mut trials = Vec::new();
    for engine in ipfb_engines::ALL {
        let is_available = engine.platform(&Options::default()).is_ok();
        let has_dual = engine.methods().contains(&Method::Dual);
        let shapes = SHAPES.iter().filter(|shape| has_dual || !shape.name.starts_with("dual"));
        let levels = match engine.name() {
            "cpu" => ipfb_engines::simd_levels().into_iter().map(Some).collect(),
            _ => vec![None],
        };
        for (simd, shape) in
            levels.into_iter().flat_map(|simd| shapes.clone().map(move |shape| (simd, shape)))
        {
            let name =
                [Some(engine.name()), simd, Some(shape.name)].into_iter().flatten().collect::<Vec<_>>();
            let trial = Trial::test(name.join("::"), move || conforms(shape, engine, simd));
            trials.push(trial.with_ignored_flag(!is_available));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
