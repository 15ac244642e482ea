//! Grading an inversion that ipfb knows nothing about.

mod faults;

use approx::assert_abs_diff_eq;
use ipfb::signal::Complex64;

use crate::support::{Workspace, number};

const BANK: &str = "--preset ska-low --channels 32";

/// Makes `theirs.npy`: the inversion of a stimulus, 17 samples late and with a gain of 3i.
fn invert_elsewhere(work: &Workspace, signal: &str, bank: &str, flags: &str) {
    work.pass(&format!("generate {signal} {bank} -o signal.dada --force"));
    work.pass(&format!("channelize signal.dada {bank} -o spectra.dada --force"));
    work.pass(&format!("invert spectra.dada {flags} --engine reference -o theirs.dada --force"));
    let scaled = work.load("theirs.dada").2.into_iter().map(|value| value * Complex64::new(0.0, 3.0));
    work.save("theirs.npy", None, 1, &[Complex64::ZERO; 17].into_iter().chain(scaled).collect::<Vec<_>>());
}

#[test]
fn a_good_inversion_passes_with_its_delay_and_gain_found() {
    let work = Workspace::new();
    invert_elsewhere(&work, "comb", BANK, "");
    let (graded, swept) =
        (work.json("grade theirs.npy --stimulus signal.dada"), work.json(&format!("purity {BANK}")));
    assert_eq!(
        (&graded["delay"], &graded["temporal"]["sampled"]),
        (&(192.0 + 48.0 * 24.0 - 17.0).into(), &false.into())
    );
    assert_abs_diff_eq!(number(&graded["gain"]), 3.0, epsilon = 2e-3);
    assert_abs_diff_eq!(number(&graded["phase_rad"]), std::f64::consts::FRAC_PI_2, epsilon = 1e-3);
    for figure in ["worst_max_db", "worst_total_db"] {
        assert_abs_diff_eq!(
            number(&graded["temporal"][figure]),
            number(&swept["temporal"][figure]),
            epsilon = 0.05
        );
    }
}

#[test]
fn an_inversion_with_no_taper_fails_on_every_signal() {
    let work = Workspace::new();
    for signal in ["comb", "impulse", "tone", "combined --count 4"] {
        for (status, flags) in [(0, ""), (1, "--taper none")] {
            invert_elsewhere(&work, signal, BANK, flags);
            work.exits(status, "grade theirs.npy --stimulus signal.dada.json");
        }
    }
}

#[test]
fn a_time_stamp_that_is_one_sample_out_fails() {
    let work = Workspace::new();
    invert_elsewhere(&work, "comb --count 2", BANK, "");
    work.pass("grade theirs.dada --stimulus signal.dada");
    let (header, _, values) = work.load("theirs.dada");
    let keys =
        ["UTC_START", "PICOSECONDS", "TSAMP"].map(|key| format!("{key} {}\n", header.text(key).unwrap()));
    work.save("early.dada", Some(&keys.concat()), 1, &values[1..]);
    assert_eq!(
        work.json_exiting(1, "grade early.dada --stimulus signal.dada")["outcomes"][0]["reason"],
        "time stamp error failed"
    );
}

#[test]
fn a_partial_band_has_its_delay_found_between_samples() {
    let work = Workspace::new();
    invert_elsewhere(&work, "impulse --count 3", &format!("{BANK} --kept-channels 27"), "");
    let graded = work.json_exiting(1, "grade theirs.npy --stimulus signal.dada");
    assert_abs_diff_eq!(number(&graded["delay"]), 192.0 + 48.0 * 24.0 - 17.0 * 32.0 / 27.0, epsilon = 0.005);
    assert!(number(&graded["temporal"]["residual"]["max_db"]) < -55.0);
}

#[test]
fn an_output_that_stops_early_is_refused() {
    let work = Workspace::new();
    invert_elsewhere(&work, "comb --count 4", BANK, "");
    let values = work.load("theirs.npy").2;
    work.save("theirs.npy", None, 1, &values[..values.len() / 2]);
    work.refuses("grade theirs.npy --stimulus signal.dada", "ends before");
}
