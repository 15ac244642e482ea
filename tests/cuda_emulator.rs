//! The CUDA engines on the emulator, with faults planted in the kernels, the driver and the libraries.
//!
//! These build the emulator and need g++, so they run only with `--ignored`.

#[path = "support/heaps.rs"]
mod heaps;
mod support;

use std::{
    collections::BTreeMap,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
    time::Duration,
};

use heaps::Recording;
use ipfb::signal::Complex64;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use support::{PROGRAM, Workspace};

const EMULATOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/engines/cuda-emulator/run");
const GPU_CHECK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/gpu-check");

const STEADY_STATE: &str = "ipfb verify --only agreement/steady-state --engine cuda --batch-blocks 1";
const SMALL: &str = "--engine cuda --channels 64 --fft-length 64 --overlap 8 --batch-blocks 2";

/// Lines of shell that share one emulated machine, and so one cache.
fn emulated(work: &Workspace, script: &str) -> Command {
    let mut command = work.command(EMULATOR, "bash -e -c");
    command.arg(format!("ipfb() {{ \"$IPFB\" \"$@\"; }}\n{script}"));
    command.env("IPFB", PROGRAM).env("GPU_CHECK", GPU_CHECK);
    command
}

/// The status of a script, and its standard output and error.
fn run_in(work: &Workspace, variables: &[(&str, &str)], script: &str) -> (Option<i32>, String, String) {
    let variables = variables.iter().map(|(name, value)| (format!("IPFB_EMULATOR_{name}"), value));
    let output = emulated(work, script).envs(variables).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), stdout, stderr)
}

fn run(variables: &[(&str, &str)], script: &str) -> (Option<i32>, String, String) {
    run_in(&Workspace::new(), variables, script)
}

fn passes(variables: &[(&str, &str)], script: &str) -> bool {
    let (status, stdout, stderr) = run(variables, script);
    assert!(!stdout.contains("cannot compile") && status != Some(2), "{stdout}{stderr}");
    status == Some(0)
}

fn json(variables: &[(&str, &str)], script: &str) -> Value {
    let (_, stdout, stderr) = run(variables, script);
    serde_json::from_str(&stdout).expect(&stderr)
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn both_engines_are_right_round_the_ring() {
    let cases = ["steady-state", "agreement/dual", "agreement/dedispersion", "round-trip/any-start"];
    let only = cases.map(|case| format!("--only {case}")).join(" ");
    assert!(passes(&[], &format!("ipfb verify --engine cuda,cuda-staged --batch-blocks 1 {only}")));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn an_overrun_a_missing_barrier_and_a_missing_wait_are_caught() {
    assert!(!passes(&[("EDIT", "kept_row < KEPT_ROWS=>kept_row <= KEPT_ROWS")], STEADY_STATE));
    assert!(!passes(&[("EDIT", "__syncthreads();\n        pass<Transform=>pass<Transform")], STEADY_STATE));
    assert!(!passes(&[("SKIP_WAITS", "1")], STEADY_STATE));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn a_stale_ring_and_a_stuck_cursor_fail_a_case_and_a_benchmark() {
    let bench = &format!("ipfb bench {SMALL}");
    assert!(passes(&[], bench));
    for fault in [("STALE_REPLAY", "1"), ("EDIT", "(*cursor, =>(0, ")] {
        assert!(!passes(&[fault], STEADY_STATE), "{fault:?}");
        assert!(!passes(&[fault], bench), "{fault:?}");
    }
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn steps_are_launched_one_by_one_if_no_graph_can_be_made() {
    let (status, _, stderr) = run(&[("NO_GRAPHS", "1")], &format!("{STEADY_STATE} --engine cuda-staged"));
    assert!(status == Some(0) && stderr.contains("the capture was made to fail"), "{stderr}");
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn a_race_between_blocks_is_caught_even_if_the_output_is_right() {
    // Every block writes the first value back as it was, which harms nothing while blocks take turns.
    let race = "KeptRows store(output, place);=>KeptRows store(output, place); \
                output->x = __ldcg(&output->x);";
    assert!(passes(&[("WATCH", "1")], STEADY_STATE));
    assert!(passes(&[("EDIT", race)], STEADY_STATE));
    let (status, _, stderr) = run(&[("EDIT", race), ("WATCH", "1")], STEADY_STATE);
    assert!(status != Some(0) && stderr.contains("two blocks of one launch"), "{stderr}");
}

/// For each kernel of a shape, its sectors over the least that would do, and its bank conflicts for each request.
fn memory_use(shape: &str, edit: &str) -> BTreeMap<String, [f64; 2]> {
    let case = format!("kind = 'agreement'\nblocks = 1\n{}", shape.replace(", ", "\n"));
    let work = Workspace::new();
    work.write("case.toml", case);
    let (status, stdout, stderr) =
        run_in(&work, &[("WATCH", "1"), ("EDIT", edit)], "ipfb verify case.toml --engine cuda");
    assert_eq!(status, Some(0), "{stdout}{stderr}");
    let kernel = |line: &str| {
        let (name, rest) = line.strip_prefix("CUDA emulator: ")?.split_once(' ')?;
        let counts = Vec::from_iter(rest.split(' ').filter_map(|word| word.parse::<f64>().ok()));
        let [_, sectors, least, shared, conflicts] = counts[..] else { panic!("{line}") };
        Some((name.to_owned(), [sectors / least, conflicts / shared.max(1.0)]))
    };
    stderr.lines().filter_map(kernel).collect()
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn memory_is_read_in_whole_sectors_and_without_bank_conflicts() {
    let is_clean = |kernels: &BTreeMap<String, [f64; 2]>| {
        kernels.len() >= 2 && kernels.values().all(|&[sectors, conflicts]| sectors < 1.25 && conflicts < 0.25)
    };
    let narrow = "channels = 32, fft_length = 1024, overlap = 128";
    for shape in [
        narrow,
        "channels = 32, fft_length = 2048, overlap = 128",
        "channels = 8192, fft_length = 16, overlap = 4",
        "channels = 32768, fft_length = 8, overlap = 0",
        "channels = 2048, output_channels = 16, fft_length = 16, overlap = 4",
        "preset = 'ska-low', channels = 32, method = 'dual'",
        "preset = 'ska-low', channels = 32, spectral_taper = 'hann'",
    ] {
        let kernels = memory_use(shape, "");
        assert!(is_clean(&kernels), "{shape}: {kernels:?}");
    }
    // Neighbouring threads take columns that lie far apart, which changes no value.
    let scattered = "column = min(unclamped, WIDTH - 1);=>column = unclamped * 5 % WIDTH;";
    assert!(!is_clean(&memory_use(narrow, scattered)));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn a_compiler_that_is_newer_than_the_driver_is_refused_with_the_right_package() {
    let (status, _, stderr) = run(&[("DRIVER", "12080")], STEADY_STATE);
    assert_eq!(status, Some(2));
    assert!(stderr.contains("NVRTC is from CUDA 13, and the driver is for CUDA 12"), "{stderr}");
    assert!(stderr.contains("`pip install nvidia-cuda-nvrtc-cu12`"), "{stderr}");
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn kernels_are_compiled_once_for_each_size_and_again_if_they_are_damaged() {
    let bench = format!("ipfb bench {SMALL}");
    let without_compiler = |between: &str, more: &str| {
        run(&[], &format!("{bench}\n{between}\nIPFB_EMULATOR_NO_COMPILER=1 {bench} {more}"))
    };
    assert_eq!(without_compiler("", "").0, Some(0));
    assert!(without_compiler("", "--output-channels 2").2.contains("the compiler was made to fail"));
    let damage = "truncate --size -1 \"$XDG_CACHE_HOME\"/ipfb/kernels/*";
    assert!(without_compiler(damage, "").2.contains("the compiler was made to fail"));
    assert!(passes(&[], &format!("XDG_CACHE_HOME=/dev/null {bench}")));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn tuning_tries_each_variant_and_remembers_only_one_that_is_right() {
    let tune = format!("ipfb tune --kernels {SMALL} --json");
    let trials = json(&[], &tune)["variants"].as_array().unwrap().clone();
    assert!(trials.len() > 2 && trials.iter().all(|trial| trial["correct"] == true));
    assert!(trials[0]["is_chosen"] == true && trials[0]["device_gbps"].is_null());
    assert_eq!(trials[0]["steps"][1]["name"], "along_time");

    // Every tile along time is wrong, but one of 16 columns.
    let fault = [(
        "EDIT",
        "KeptRows store(output, place);=>KeptRows store(output, place); if (COLUMNS != 16) return;",
    )];
    let tune = format!("ipfb tune --kernels {SMALL} --json --variant along.columns=16");
    let trials = &json(&fault, &tune)["variants"];
    assert!(trials[0]["correct"] == false && trials[1]["is_chosen"] == true, "{trials}");
    assert!(!passes(&fault, &tune) && !passes(&fault, &format!("ipfb bench {SMALL}")));
    assert!(passes(&fault, &format!("{tune} || true\nipfb bench {SMALL}")));

    for (variant, cause) in
        [("along.colums=2", "no setting 'along.colums'"), ("along.threads=0", "from 32 to")]
    {
        let (status, _, stderr) = run(&[], &format!("ipfb tune --kernels {SMALL} --variant {variant}"));
        assert!(status == Some(2) && stderr.contains(cause), "{stderr}");
    }
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn the_emulator_has_no_rate_and_a_small_memory() {
    let row = &json(&[], &format!("ipfb bench {SMALL} --json"))["results"][0];
    assert!(row["nominal_gbps"].is_null() && row["platform"].as_str().unwrap().contains("emulated"));

    let fitted = json(&[], "ipfb bench --engine cuda --channels 4096 --batch-blocks 32 --dry-run --json");
    assert!(
        fitted["batch_blocks"].as_u64().unwrap() < 32 && fitted["device_bytes"].as_u64().unwrap() < 1 << 30
    );
    let (status, _, stderr) = run(&[], "ipfb bench --engine cuda --channels 32768 --fft-length 2048");
    assert!(status == Some(2) && stderr.contains("GiB of device memory"), "{stderr}");
}

/// Lines of shell that invert heaps, and also the plain spectra that the host makes of them, and compare the bytes.
fn inverts_heaps_as_plain(input: &str, flags: &str) -> String {
    let invert = format!("--fft-length 32 --overlap 4 --batch-blocks 2 {flags} --force -o");
    format!(
        "ipfb convert data.dada {input} --force -o plain.dada
         ipfb invert plain.dada {invert} plain.npy
         ipfb invert data.dada {input} {invert} heaps.npy
         cmp plain.npy heaps.npy"
    )
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn heaps_that_the_device_unpacks_give_the_same_bytes() {
    let work = Workspace::new();
    let write = |bits: usize, heap_times: usize, is_polarisation_first: bool| {
        let keys = format!(
            "INSTRUMENT LowCBF\nNBIT {bits}\nNDIM 2\nNPOL 2\nNCHAN 15\nUDP_NCHAN 3\nUDP_NSAMP {heap_times}\n\
             OS_FACTOR 4/3\nTSAMP 207.36\nFREQ 100\nBW 0.05425347222222\nSTART_CHANNEL 0\nUTC_START 2023-02-14-22:15:37"
        );
        let mut recording =
            Recording::new(&keys, &format!("{keys}\nPACKET_SCALES_SIZE 4\nPACKET_WEIGHTS_SIZE 6"));
        recording.is_polarisation_first = is_polarisation_first;
        let value =
            |time: usize, column: usize| Complex64::cis((time * time + 31 * column * time + column) as f64);
        recording.write(&work, 350, value, |heap, packet| (heap, packet) == (1, 2));
    };
    let holds = |variables: &[(&str, &str)], script: &str| {
        let (status, stdout, stderr) = run_in(&work, variables, script);
        assert_ne!(status, Some(2), "{script}\n{stdout}{stderr}");
        status == Some(0)
    };
    // Heaps are shorter than a block's hop and longer than a batch, and divide neither.
    let scaled = "--weights weights.dada";
    for (bits, heap_times, input, flags) in [
        (8, 7, scaled, "--engine cuda --channel-range 2-13 --zap-channels 5 --output-channels 2"),
        (16, 70, "--weights weights.dada --polarisation-first", "--engine cuda --spectral-taper hann"),
        (16, 5, "--no-weights", "--engine cuda-staged"),
        (16, 70, scaled, "--engine cuda"),
    ] {
        write(bits, heap_times, input.contains("polarisation-first"));
        assert!(holds(&[], &inverts_heaps_as_plain(input, flags)), "{input} {flags}");
    }
    let invert =
        format!("ipfb invert {scaled} --engine cuda --fft-length 32 --overlap 4 --batch-blocks 2 --force");
    let in_other_ways = format!(
        "{invert} data.dada -o whole.dada
         cat data.dada | {invert} - -o piped.dada
         for part in 0 1 2; do {invert} data.dada --shard $part/3 --shard-by time -o part-$part.dada; done
         ipfb merge part-?.dada -o merged.dada
         for way in piped merged; do cmp -i 4096 whole.dada $way.dada; cmp {{whole,$way}}.dada.valid.csv; done"
    );
    assert!(holds(&[], &in_other_ways));
    assert!(!holds(
        &[("EDIT", "sample.y / scale=>sample.y")],
        &inverts_heaps_as_plain(scaled, "--engine cuda")
    ));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn integers_that_the_device_rounds_are_those_that_the_host_would_make() {
    // The level is set by the first 16 MB of output. A burst that clips comes well after them.
    let (work, channels, times) = (Workspace::new(), 64, 66_000);
    let save = |burst: f64| {
        let gain = |index: usize| if index / channels == times - 2000 { burst } else { 1.0 };
        let value = |index: usize| gain(index) * Complex64::cis((index * index % 1_000_003) as f64);
        work.save("spectra.npy", None, channels, &Vec::from_fn(times * channels, value));
    };
    let invert = "ipfb invert spectra.npy --oversampling 4/3 --kept-channels 64 --sample-time 1 --fft-length 256 --overlap 4 --engine cuda \
                  --batch-blocks 8 --force --json";
    save(300.0);
    assert_eq!(run_in(&work, &[], &format!("{invert} -o floats.dada")).0, Some(0));
    for (bits, edit, is_same) in [(8, "", true), (16, "", true), (8, "roundf(=>floorf(", false)] {
        let host = work.exits(0, &format!("convert floats.dada --output-bits {bits} --force -o host.dada")).1;
        let (_, said, stderr) =
            run_in(&work, &[("EDIT", edit)], &format!("{invert} --output-bits {bits} -o device.dada"));
        let clipped =
            serde_json::from_str::<Value>(&said).expect(&stderr)["output"]["clipped"].as_u64().unwrap();
        assert!(clipped > 0 && host.contains(&format!(" {clipped} ")), "{clipped} {host}");
        assert_eq!(work.load("host.dada").2 == work.load("device.dada").2, is_same);
    }
    save(3e38);
    let (status, _, stderr) = run_in(&work, &[], &format!("{invert} --output-bits 8 -o huge.dada"));
    assert!(
        status == Some(2) && stderr.contains("too large") && !work.path("huge.dada").exists(),
        "{stderr}"
    );
}

/// Puts a script of this name ahead of any real tool.
fn stand_in(work: &Workspace, name: &str, script: &str) {
    work.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(work.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Each step's verdict, from the archive.
fn verdicts(work: &Workspace) -> BTreeMap<String, String> {
    let summary = work.command("tar", "-xzOf found/results.tar.gz ./summary.txt").output().unwrap().stdout;
    let verdict =
        |line: &str| line.split_once(' ').map(|(step, verdict)| (step.into(), verdict.trim().into()));
    String::from_utf8(summary).unwrap().lines().filter_map(verdict).collect()
}

const CHECK: &str = "PATH=$PWD:$PATH \"$GPU_CHECK\" --small";

#[test]
#[ignore = "needs the CUDA emulator"]
fn the_gpu_check_runs_from_end_to_end_and_leaves_out_tools_that_cannot_start() {
    let work = Workspace::new();
    std::fs::create_dir(work.path("found")).unwrap();
    stand_in(&work, "compute-sanitizer", "shift 4; exec \"$@\"");
    stand_in(&work, "ncu", "echo '==ERROR== Failed to initialize the profiler'; exit 1");
    let (status, stdout, stderr) = run_in(&work, &[], &format!("{CHECK} --limit 900 \"$IPFB\" found"));
    assert_eq!(status, Some(0), "{stdout}{stderr}");
    let mut verdicts = verdicts(&work);
    assert!(verdicts.remove("ncu").unwrap().starts_with("not run: ==ERROR== Failed to initialize"));
    assert!(verdicts.len() == 9 && verdicts.values().all(|verdict| verdict.starts_with("passed")));
    assert_eq!(run_in(&work, &[], &format!("{CHECK} \"$IPFB\" found")).0, Some(2));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn the_gpu_check_reports_faults_and_steps_that_overrun() {
    let work = Workspace::new();
    let script = format!("{CHECK} --limit 900 --steps quick,purity \"$IPFB\" found");
    assert_eq!(run_in(&work, &[("EDIT", "value * taper[time]=>value")], &script).0, Some(1));
    assert_eq!(Vec::from_iter(verdicts(&work).values()), ["FAILED: see purity.txt", "FAILED: see quick.txt"]);

    let work = Workspace::new();
    stand_in(&work, "ncu", "sleep 900");
    assert_eq!(run_in(&work, &[], &format!("{CHECK} --limit 1 --steps ncu \"$IPFB\" found")).0, Some(1));
    assert!(verdicts(&work)["ncu"].starts_with("NOT FINISHED"));
}

#[test]
#[ignore = "needs the CUDA emulator"]
fn a_killed_gpu_check_leaves_its_results_so_far() {
    let work = Workspace::new();
    // This outlives the script, and ends when the test removes its folder.
    stand_in(&work, "ncu", "touch started; while [ -e started ]; do sleep 0.1; done");
    let script = format!("{CHECK} --limit 900 --steps quick,ncu,cases \"$IPFB\" found");
    let mut check = emulated(&work, &script).env("TMPDIR", work.path("")).process_group(0).spawn().unwrap();
    while !work.path("started").exists() {
        assert_eq!(check.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(50));
    }
    kill_process_group(Pid::from_child(&check), Signal::KILL).unwrap();
    check.wait().unwrap();
    let verdicts = verdicts(&work);
    assert!(verdicts["quick"].starts_with("passed") && work.path("found/quick/results.json").exists());
    assert!(verdicts["ncu"].starts_with("not run") && verdicts["cases"].starts_with("not run"));
}
