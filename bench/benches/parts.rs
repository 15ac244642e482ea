//! Criterion benchmarks of each part, on one thread: `cargo bench -p ipfb-bench --bench parts`.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::{num::NonZeroUsize, time::Duration};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, Options};
use ipfb_formats::{Container, Contents, OutputFile, Reader, Shape, Writer, dada::Header, taps};
use ipfb_pipeline::Driver;
use ipfb_plan::{Plan, Preset, Settings, SpectralTaper};
use ipfb_purity::{Limits, Loss, Positions, Purity, Setup, Tones};
use ipfb_reference::signals::gaussian_noise;
use ipfb_signal::{Complex32, SampleFormat, narrow};

const PRESETS: [Preset; 3] = [Preset::SkaLow, Preset::SkaLowCbf, Preset::SkaMid];

fn settings(preset: Preset) -> Settings {
    Settings { preset: Some(preset), ..Settings::default() }
}

fn one_thread() -> Options {
    Options { threads: NonZeroUsize::new(1), ..Options::default() }
}

fn noise(count: usize) -> Vec<Complex32> {
    gaussian_noise(1).take(count).map(narrow).collect()
}

fn designers(criterion: &mut Criterion) {
    for preset in [Preset::SkaLow, Preset::SkaMid] {
        criterion.bench_function(&format!("design/{preset}"), |bencher| {
            bencher.iter(|| settings(preset).prototype())
        });
    }
}

/// Each preset's channelizer and inversion, both counted in the channelizer's input samples.
fn chains(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("chain");
    for preset in PRESETS {
        let (bank, inversion) = settings(preset).chain(2).unwrap();
        let (input, mut channelizer) =
            (noise(1 << 18), Channelizer::new(&bank, 1, 2, &one_thread()).unwrap());
        group.throughput(Throughput::Elements(input.len() as u64));
        group.bench_function(format!("channelize/{preset}"), |bencher| {
            bencher.iter(|| channelizer.push(&input).len())
        });

        let mut driver = Driver::new(ipfb_engines::DEFAULT, &Plan::new(inversion), &one_thread()).unwrap();
        let (geometry, blocks) = (driver.layout().geometry, driver.layout().batch_blocks);
        group.throughput(Throughput::Elements((2 * blocks * geometry.hop() * bank.step()) as u64));
        group.bench_function(format!("invert/{preset}"), |bencher| {
            bencher.iter_custom(|batches| {
                fill(&mut driver);
                let start = std::time::Instant::now();
                stream(&mut driver, batches);
                start.elapsed()
            });
        });
    }
}

fn fill(driver: &mut Driver) {
    let layout = driver.layout();
    driver
        .invert(&noise(layout.geometry.spectra_for(layout.batch_blocks) * layout.geometry.width()), None)
        .unwrap();
}

fn stream(driver: &mut Driver, batches: u64) {
    driver
        .run::<EngineError>(0..batches * driver.layout().batch_blocks as u64, None, |_| Ok(()), |_| Ok(()))
        .unwrap();
}

/// Each pass of both forms, in mid stream.
fn passes(criterion: &mut Criterion) {
    for (form, taper) in [("two-passes", SpectralTaper::None), ("three-passes", SpectralTaper::Hann)] {
        let inversion =
            Settings { spectral_taper: Some(taper), ..settings(Preset::SkaMid) }.chain(2).unwrap().1;
        let mut driver = Driver::new(ipfb_engines::DEFAULT, &Plan::new(inversion), &one_thread()).unwrap();
        fill(&mut driver);
        for (index, step) in driver.profile().unwrap().into_iter().enumerate() {
            let mut time_once = || {
                stream(&mut driver, 2);
                Duration::from_secs_f64(driver.profile().unwrap()[index].seconds)
            };
            criterion.bench_function(&format!("{form}/{}", step.name), |bencher| {
                bencher.iter_custom(|count| (0..count).map(|_| time_once()).sum())
            });
        }
    }
}

fn readers(criterion: &mut Criterion) {
    let (folder, mut samples) = (tempfile::tempdir().unwrap(), noise(1 << 22));
    let shape = Shape::new(1 << 13, 256, 2, SampleFormat::F32);
    for (name, container) in
        [("npy", Container::npy(shape, true)), ("dada", Container::Dada(Header::default()))]
    {
        let path = folder.path().join(name);
        let mut writer = Writer::start(OutputFile::create(&path, false).unwrap(), container, shape).unwrap();
        writer.write(bytemuck::cast_slice(&samples)).and_then(|()| writer.finish()).unwrap();
        criterion.bench_function(&format!("read/{name}"), |bencher| {
            bencher.iter(|| {
                Reader::open(&path, Contents::Spectra)
                    .unwrap()
                    .read_finite(bytemuck::cast_slice_mut(&mut samples))
                    .unwrap()
            });
        });
    }
    let path = folder.path().join("taps.txt");
    taps::write(OutputFile::create(&path, false).unwrap(), &settings(Preset::SkaMid).bank().unwrap().filter)
        .unwrap();
    criterion.bench_function("read/taps", |bencher| bencher.iter(|| taps::read(&path, None).unwrap()));
}

fn sweeps(criterion: &mut Criterion) {
    let settings = settings(Preset::SkaLow);
    let ((bank, inversion), limits) =
        (settings.chain(1).unwrap(), Limits::new(Limits::SKA, &settings).unwrap());
    let (plan, options) = (&Plan::new(inversion), &one_thread());
    let setup = Setup {
        cascade: &bank,
        plan,
        engine: ipfb_engines::DEFAULT,
        options,
        loss: &Loss::default(),
        seed: 1,
        progress: &|_, _| {},
    };
    for (name, positions, tones) in
        [("impulses", Some(Positions::All), None), ("tones", None, Some(Tones::Thorough))]
    {
        criterion.bench_function(&format!("sweep/{name}"), |bencher| {
            bencher.iter(|| Purity::sweep(&setup, &limits, positions, tones).unwrap())
        });
    }
}

criterion_group! {
    name = parts;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = designers, chains, passes, readers, sweeps
}
criterion_main!(parts);
