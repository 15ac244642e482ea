//! Comparing files that were written by hand.

use approx::assert_abs_diff_eq;
use ipfb::signal::Complex64;
use serde_json::json;

use crate::support::{Workspace, number};

const HEADER: &str = "UTC_START 2024-01-01-00:00:00\nPICOSECONDS 8000000\nTSAMP 2\nFREQ 100\nBW 0.5\n";

/// A chirp, which matches itself at only one lag.
fn chirp(count: usize) -> Vec<Complex64> {
    Vec::from_fn(count, |time| Complex64::cis(0.618 * (time as f64).powi(2)))
}

#[test]
fn a_reference_that_would_excuse_any_error_is_refused() {
    let work = Workspace::new();
    let cases = [
        (1.0, f64::INFINITY, "time 7, channel 0, polarisation 0 is inf"),
        (1.0, f64::NAN, "time 7"),
        (1.0, 1e200, "scale both"),
        (1e-200, 0.0, "scale both"),
    ];
    for (level, odd, reason) in cases {
        for (name, sign) in [("a.npy", -1.0), ("b.npy", 1.0)] {
            let value = |time| Complex64::from(if time == 7 { odd } else { sign * level });
            work.save(name, None, 1, &Vec::from_fn(20, value));
        }
        for flags in ["", "--no-normalise", "--max-error-db -60", "--fit-gain --fit-lag"] {
            work.refuses(&format!("compare a.npy b.npy {flags}"), reason);
        }
    }
    work.refuses("compare a.npy b.npy --atol inf", "atol is inf");
}

#[test]
fn a_file_that_is_empty_of_signal_or_not_finite_fails_whatever_is_fitted() {
    let work = Workspace::new();
    let mut values = chirp(100);
    work.save("b.npy", None, 1, &values);
    values[7].re = f64::INFINITY;
    for values in [values, vec![Complex64::ZERO; 100]] {
        work.save("a.npy", None, 1, &values);
        for flags in ["", "--fit-gain", "--fit-gain --fit-lag --max-error-db -1"] {
            work.exits(1, &format!("compare a.npy b.npy {flags}"));
        }
    }
}

#[test]
fn each_header_fault_fails_equal_samples_and_is_named() {
    let work = Workspace::new();
    let values = chirp(100);
    work.save("b.dada", Some(HEADER), 1, &values);
    for (right, wrong, said) in [
        ("TSAMP 2", "TSAMP 4", "TSAMP is 4 µs, and should be 2"),
        ("TSAMP 2", "TSAMP 2.0000100", "TSAMP is 2.00001"),
        ("FREQ 100", "FREQ 100.00001", "FREQ is 100.00001"),
        ("BW 0.5", "BW -0.5", "the sideband is lower"),
        ("BW 0.5", "BW 0.4", "BW is 0.4"),
        ("8000000", "2000000", "3.00 samples before"),
        ("8000000", "9000000", "between two"),
        ("FREQ 100", "FREQ high", "FREQ"),
    ] {
        work.save("a.dada", Some(&HEADER.replace(right, wrong)), 1, &values);
        let found = work.json_exiting(1, "compare a.dada b.dada");
        let [mismatch] = &found["mismatches"].as_array().unwrap()[..] else { panic!("{wrong}: {found}") };
        assert!(mismatch.as_str().unwrap().contains(said), "{mismatch}");
        assert_eq!(found["close_percent"], 100.0);
        work.pass("compare a.dada b.dada --ignore-headers");
    }
    work.save("a.dada", Some(&HEADER.replace("FREQ 100", "FREQ 100.0000004")), 1, &values);
    work.pass("compare a.dada b.dada");
}

#[test]
fn two_channels_are_not_two_polarisations() {
    let work = Workspace::new();
    let values = chirp(100);
    work.save("a.dada", Some("TSAMP 1"), 2, &values);
    work.write_dada("b.dada", "NBIT 64\nNDIM 2\nNPOL 2\nNCHAN 1\nTSAMP 1", bytemuck::cast_slice(&values));
    assert_eq!(
        work.json_exiting(1, "compare a.dada b.dada")["mismatches"],
        json!(["NCHAN is 2, and should be 1"])
    );
}

#[test]
fn a_gain_and_a_lag_are_fitted_only_on_request_and_reported() {
    let work = Workspace::new();
    let reference = chirp(200_000);
    work.save("b.dada", Some(HEADER), 1, &reference);
    let gain = Complex64::from_polar(65_538.0, -2.0);
    // The stamp names sample 70,000, and the samples start at the next.
    let header = HEADER.replace("8000000", "140008000000");
    let values = Vec::from_iter(reference[70_001..170_000].iter().map(|value| value * gain));
    work.save("a.dada", Some(&header), 1, &values);
    for flags in ["", "--fit-gain", "--fit-lag"] {
        work.exits(1, &format!("compare a.dada b.dada {flags}"));
    }
    let found = work.json("compare a.dada b.dada --fit-gain --fit-lag");
    assert_eq!([&found["offset"], &found["lag"], &found["left_out"]], [70_001, -1, 0]);
    assert_abs_diff_eq!(number(&found["gain"]), 65_538.0, epsilon = 1e-6);
    assert_abs_diff_eq!(number(&found["phase_rad"]), -2.0, epsilon = 1e-9);

    work.save("a.dada", Some(&header), 1, &Vec::from_iter(values.iter().map(Complex64::conj)));
    work.exits(1, "compare a.dada b.dada --fit-gain --fit-lag --max-error-db -1");
}

#[test]
fn a_lag_of_either_sign_is_found_in_channels_and_in_silence() {
    let work = Workspace::new();
    let mut reference = vec![Complex64::ZERO; 3 * 60_000];
    reference[3 * 50_000..][..30].copy_from_slice(&chirp(30));
    work.save("b.npy", None, 3, &reference);
    for lag in [-9_000i64, 0, 17] {
        let mut values = reference.clone();
        values.rotate_right((3 * lag).rem_euclid(3 * 60_000) as usize);
        work.save("a.npy", None, 3, &values);
        let found = work.json("compare a.npy b.npy --fit-lag");
        assert_eq!([&found["lag"], &found["left_out"]], [lag, lag.abs()]);
    }
}

#[test]
fn a_tone_is_given_the_least_of_its_lags() {
    let work = Workspace::new();
    let tone = Vec::from_fn(5000, |time| Complex64::cis(0.3 * time as f64));
    work.save("a.npy", None, 1, &tone[..1000]);
    work.save("b.npy", None, 1, &tone);
    let found = work.json("compare a.npy b.npy --offset 2 --fit-lag --fit-gain");
    assert_eq!(found["lag"], 0);
    assert_abs_diff_eq!(number(&found["phase_rad"]), -0.6, epsilon = 1e-9);
    work.refuses("compare b.npy a.npy --fit-lag", "name the longer file second");
}
