//! Bad input gets a clear error, and costs the user nothing.

use ipfb::signal::Complex64;

use crate::support::Workspace;

const SMALL: &str = "--preset ska-low --channels 16";

fn with_spectra() -> Workspace {
    let work = Workspace::new();
    work.pass("generate noise --samples 9000 -o noise.npy");
    work.pass(&format!("channelize noise.npy {SMALL} -o spectra.npy"));
    work
}

#[test]
fn bad_settings_name_the_nearest_that_work() {
    let work = with_spectra();
    work.refuses("channelize noise.npy --preset ska-low --channels 18 -o out.npy", "are 16 and 20");
    let invert =
        |flags: &str, reason| work.refuses(&format!("invert spectra.npy {SMALL} {flags} -o out.npy"), reason);
    invert("--fft-length 260", "are 256 and 264");
    invert("--overlap 128", "at most 124, or an FFT length of at least 264");
    invert("--overlap 50", "are 48 and 52");
    invert("--fft-length 1024", "give at least 1024, or use FFT length 728");
    invert("--output-channels 3", "use 2 or 4");
    invert("--simd mmx", "no SIMD level 'mmx'");
    work.refuses("invert spectra.npy -o out.npy", "oversampling is missing");
}

#[test]
fn an_existing_file_is_kept_unless_forced() {
    let work = with_spectra();
    work.write("precious.npy", "mine");
    let commands = [
        format!("invert spectra.npy {SMALL} -o"),
        format!("channelize noise.npy {SMALL} -o"),
        format!("design single-stage {SMALL} -o"),
        format!("purity {SMALL} --csv"),
        "generate noise --samples 9 -o".into(),
    ];
    for command in &commands {
        work.refuses(&format!("{command} precious.npy"), "--force");
        assert_eq!(work.read("precious.npy"), "mine");
    }
    work.pass(&format!("{} precious.npy --force", commands[0]));
    assert_eq!(work.load("precious.npy").1.times, 3 * 1920);
}

#[test]
fn a_run_that_fails_late_leaves_the_old_file_and_no_new_one() {
    let work = with_spectra();
    let mut values = work.load("spectra.npy").2;
    values[570 * 16 + 3] = Complex64::new(f64::NAN, 0.0);
    work.save("damaged.npy", None, 16, &values);
    work.write("old.npy", "mine");
    for output in ["new.npy", "old.npy --force"] {
        work.refuses(
            &format!("invert damaged.npy {SMALL} --batch-blocks 1 -o {output}"),
            "time 570, channel 3",
        );
    }
    assert_eq!(work.read("old.npy"), "mine");
}

#[test]
fn values_that_overflow_are_not_written() {
    let work = Workspace::new();
    work.save("huge.npy", None, 16, &vec![Complex64::new(1e300, 0.0); 16 * 256]);
    work.refuses(&format!("invert huge.npy {SMALL} -o out.npy"), "too large");
    // Each of these fits in single precision, and the channelizer's gain of 16 takes it past the largest.
    work.save("series.npy", None, 1, &vec![Complex64::new(1e38, 0.0); 4096]);
    work.refuses(&format!("channelize series.npy {SMALL} -o out.npy"), "too large");
    work.pass(&format!("channelize series.npy {SMALL} --gain 1e-9 -o out.npy"));
}

#[test]
fn a_missing_gpu_is_named_with_its_remedy() {
    with_spectra().refuses(
        &format!("invert spectra.npy {SMALL} --engine cuda --device 99 -o out.npy"),
        "cuda is not available",
    );
}

#[test]
fn sizes_past_the_limits_are_refused_before_any_work() {
    let work = Workspace::new();
    work.refuses("bench --channels 99999999", "1048576");
    work.refuses("bench --channels 1048576 --fft-length 4194304", "of memory");
    work.refuses("design single-stage --channels 1048576 --oversampling 4/3 -o taps.txt", "taps");
}

#[test]
fn a_dry_run_writes_nothing() {
    let work = with_spectra();
    let plan = work.json(&format!("invert spectra.npy {SMALL} -o out.npy --dry-run"));
    assert_eq!((plan["delay"].as_f64(), plan["kept_bins"].as_u64()), (Some(96.0), Some(192)));
    assert_eq!(work.files(), ["noise.npy", "spectra.npy"]);
}
