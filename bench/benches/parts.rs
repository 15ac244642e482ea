//! Criterion benchmarks of each part, on one thread: `cargo bench -p ipfb-bench --bench parts`.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::{num::NonZeroUsize, time::Duration};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, Options};
use ipfb_filters::Design;
use ipfb_formats::{Contents, Destination, Format, OutputFile, Reader, Shape, Sink, Source, Writer, taps};
use ipfb_pipeline::{Driver, Study};
use ipfb_plan::{Metadata, Plan, SpectralTaper};
use ipfb_purity::{Limits, Loss, Positions, PurityStudy, Setup, Telescope, Tones};
use ipfb_reference::signals::gaussian_noise;
use ipfb_settings::{Preset, Settings};
use ipfb_signal::{Complex32, Oversampling, SampleFormat, narrow};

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

/// The designers themselves, since settings would give a remembered result.
fn designers(criterion: &mut Criterion) {
    let low = Design::SingleStage { taps_per_channel: 12 };
    let mid = Design::TwoStage { taps_per_step: 28, stuffing: None, edge: 0.996 };
    criterion.bench_function("design/ska-low", |bencher| {
        bencher.iter(|| low.filter(256, Oversampling::LOW).unwrap())
    });
    criterion.bench_function("design/ska-mid", |bencher| {
        bencher.iter(|| mid.filter(4096, Oversampling::MID).unwrap())
    });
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
        group.throughput(Throughput::Elements((2 * blocks * geometry.hop() * bank.decimation()) as u64));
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
    let folder = tempfile::tempdir().unwrap();
    let mut samples = noise(1 << 22);
    let mut metadata = Metadata::new(Shape::new(1 << 13, 256, 2, SampleFormat::F32));
    metadata.observation.sample_time = Some(1.into());
    for kind in [false, true].map(Format::usual) {
        let destination = Destination { path: folder.path().join(kind.ending), force: false, format: None };
        let mut writer = Writer::create(&destination, kind, metadata.clone()).unwrap();
        writer.write(bytemuck::cast_slice(&samples)).and_then(|()| writer.finish()).unwrap();
        let mut read = || {
            Reader::open(&destination.path, Contents::Spectra)?.read(bytemuck::cast_slice_mut(&mut samples))
        };
        criterion
            .bench_function(&format!("read/{}", kind.ending), |bencher| bencher.iter(|| read().unwrap()));
    }
    let path = folder.path().join("taps.txt");
    let filter = settings(Preset::SkaMid).cascade().unwrap().bank.filter;
    taps::write(OutputFile::create(&path, false).unwrap(), &filter).unwrap();
    criterion.bench_function("read/taps", |bencher| bencher.iter(|| taps::read(&path, None).unwrap()));
}

fn sweeps(criterion: &mut Criterion) {
    let (cascade, inversion) = &settings(Preset::SkaLow).chain(1).unwrap();
    let limits = Limits::new(Limits::SKA, Telescope::SkaLow, 1.08).unwrap();
    let plan = &Plan::new(inversion.clone());
    let engine = ipfb_engines::DEFAULT;
    let options = &one_thread();
    let setup = Setup {
        medium: None,
        cascade,
        plan,
        engine,
        options,
        loss: &Loss::default(),
        seed: 1,
        progress: &|_, _| {},
    };
    for (name, positions, tones) in
        [("impulses", Some(Positions::All), None), ("tones", None, Some(Tones::Thorough))]
    {
        criterion.bench_function(&format!("sweep/{name}"), |bencher| {
            bencher.iter(|| PurityStudy::new(&setup, &limits, positions, tones).unwrap().run().unwrap())
        });
    }
}

criterion_group! {
    name = parts;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = designers, chains, passes, readers, sweeps
}
criterion_main!(parts);
