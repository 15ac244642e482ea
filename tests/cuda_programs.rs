//! Checks the CUDA programs of every preset, published shape, band and built-in case with no GPU.

use std::{
    collections::HashSet,
    num::NonZeroUsize,
    sync::{LazyLock, Mutex},
};

use ipfb_bench::{BANDS, PUBLISHED};
use ipfb_cases::Job;
use ipfb_cuda::{DeviceLimits, Kernel, Program, Tuning, check_compiler, compile_strictly};
use ipfb_engine::{Heaps, Options};
use ipfb_plan::{Inversion, Method, Plan, SpectralTaper};
use ipfb_settings::{Preset, Settings};
use ipfb_signal::{Packing, SampleFormat, Shape};
use libtest_mimic::{Arguments, Failed, Trial};

/// Set where NVRTC must be present, so that losing it cannot turn these tests into ignored ones.
const REQUIRE_NVRTC: &str = "IPFB_REQUIRE_NVRTC";

fn workloads() -> Vec<(String, Inversion, SampleFormat)> {
    let presets = [Preset::SkaLow, Preset::SkaLowCbf, Preset::SkaMid].into_iter().flat_map(|preset| {
        [SpectralTaper::None, SpectralTaper::Hann].map(|taper| {
            let settings =
                Settings { preset: Some(preset), spectral_taper: Some(taper), ..Settings::default() };
            (format!("{preset}-{taper}"), settings.chain(2).unwrap().1, SampleFormat::F32)
        })
    });
    let published = PUBLISHED.iter().map(|shape| {
        let name = format!("{}-{}-{}", shape.channels, shape.output_channels, shape.fft_length);
        (name, shape.inversion(), SampleFormat::F32)
    });
    let bands = BANDS.iter().map(|band| (format!("band-{}", band.name), band.inversion(), band.format()));
    presets.chain(published).chain(bands).collect()
}

/// The inversions of the built-in cases.
fn cases() -> impl Iterator<Item = (String, Inversion, SampleFormat)> {
    ipfb_cases::built_in().into_iter().map(|case| {
        let input = SampleFormat::from_bits(case.keys.input_bits.unwrap_or(32)).unwrap();
        (case.name.clone(), Job::new(case).unwrap().plan.inversion, input)
    })
}

fn programs(plan: &Plan, options: &Options, limits: DeviceLimits) -> Vec<Program> {
    let layout = options.layout(plan, Tuning::DEFAULT.batch_samples, SampleFormat::F32);
    let staged = (plan.inversion.method() == Method::Fft).then(|| Program::staged(plan, layout));
    [Program::fused(plan, layout, Tuning::DEFAULT, limits).unwrap()].into_iter().chain(staged).collect()
}

fn compiles_cleanly(plan: &Plan, input: SampleFormat, limits: DeviceLimits) -> Result<(), Failed> {
    let programs = programs(plan, &Options { input, ..Options::default() }, limits);
    // Many plans share a kernel, which is then left to the first of their tests.
    static CLAIMED: LazyLock<Mutex<HashSet<(Kernel, u32)>>> = LazyLock::new(Mutex::default);
    let is_new = |kernel: &&Kernel| CLAIMED.lock().unwrap().insert(((*kernel).clone(), limits.architecture));
    Ok(programs
        .iter()
        .flat_map(Program::kernels)
        .filter(is_new)
        .try_for_each(|kernel| compile_strictly(kernel, limits.architecture))?)
}

/// The kernels that unpack the heaps of SKA-Low and MeerKAT, and those that round.
fn transfers_compile_cleanly() -> Result<(), Failed> {
    let plan = Plan::new(BANDS[0].inversion().of_groups(0..2));
    let mut kernels = Vec::from([SampleFormat::I8, SampleFormat::I16].map(Kernel::rounding));
    for (times, stored, packet_channels, has_scales) in
        [(32, SampleFormat::I16, 24, true), (256, SampleFormat::I8, 432, false)]
    {
        let heap = Shape::new(times, 432, 2, stored);
        let packing = Packing { heap, packet_channels, is_polarisation_first: !has_scales, has_scales };
        let heaps = Some((Heaps { packing, skipped: 0 }, Vec::from_fn(432, Some)));
        let options = Options {
            input: if has_scales { SampleFormat::F32 } else { stored },
            heaps,
            ..Options::default()
        };
        let program = programs(&plan, &options, DeviceLimits::SM_90).remove(0).unpacking(&plan, &options);
        kernels.extend(program.kernels().iter().filter(|kernel| kernel.name == "unpack").cloned());
    }
    assert_eq!(kernels.len(), 4);
    Ok(kernels.iter().try_for_each(|kernel| compile_strictly(kernel, 90))?)
}

/// Both with the usual batch and with one whose output alone has more than 2^31 values.
fn fits_the_limits(plan: &Plan, input: SampleFormat, limits: DeviceLimits) -> Result<(), Failed> {
    let huge = (1usize << 31) / (plan.geometry.block_samples() * plan.geometry.series()) + 1;
    for batch_blocks in [None, NonZeroUsize::new(huge)] {
        let programs = programs(plan, &Options { input, batch_blocks, ..Options::default() }, limits);
        assert_ne!(programs[0].form(), "staged", "these shapes must not fall back on cuFFT");
        for program in programs {
            assert!(program.largest_grid() <= DeviceLimits::GRID_BLOCKS);
            assert!(batch_blocks.is_none() || program.device_bytes() > 8 << 31);
            for kernel in program.kernels() {
                assert!(kernel.threads[0] * kernel.threads[1] <= DeviceLimits::BLOCK_THREADS, "{kernel:?}");
                assert!(kernel.shared_bytes <= limits.shared_bytes, "{kernel:?}");
            }
        }
    }
    Ok(())
}

fn main() {
    let can_compile = check_compiler().is_ok() || std::env::var_os(REQUIRE_NVRTC).is_some();
    let mut trials = Vec::new();
    for (name, inversion, input) in workloads() {
        let plan = Plan::new(inversion);
        for limits in [DeviceLimits::SM_80, DeviceLimits::SM_90] {
            let name = |check| format!("{check}::sm_{}::{name}", limits.architecture);
            let (first, second) = (plan.clone(), plan.clone());
            trials.push(Trial::test(name("limits"), move || fits_the_limits(&first, input, limits)));
            let trial = Trial::test(name("nvrtc"), move || compiles_cleanly(&second, input, limits));
            trials.push(trial.with_ignored_flag(!can_compile));
        }
    }
    for (name, inversion, input) in cases() {
        let compile = move || compiles_cleanly(&Plan::new(inversion), input, DeviceLimits::SM_90);
        trials.push(Trial::test(format!("nvrtc::sm_90::{name}"), compile).with_ignored_flag(!can_compile));
    }
    trials.push(
        Trial::test("nvrtc::sm_90::transfers", transfers_compile_cleanly).with_ignored_flag(!can_compile),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
