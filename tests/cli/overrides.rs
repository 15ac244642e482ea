//! What flags say of time, sky and filterbank reaches both the header and the dedispersion.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use ipfb::signal::Complex64;

use crate::support::{Workspace, number};

const LOW: &str = "--preset ska-low";
const SAMPLE_US: f64 = 1.08;
const PULSE_SAMPLE: f64 = 50_000.0;
/// The pulse's frequency, in cycles a sample. It lies within channels 64 to 127.
const CYCLES: f64 = 110.3 / 256.0;
/// The middle of those channels.
const RANGE_CYCLES: f64 = 95.5 / 256.0;

/// A pulse so narrow in frequency that dedispersion only moves it, as `.npy` and with a header that says 1400 MHz.
fn with_pulse() -> Workspace {
    let work = Workspace::new();
    let sample = |time: f64| {
        Complex64::from_polar((-((time - PULSE_SAMPLE) / 3e3).powi(2)).exp(), TAU * CYCLES * time)
    };
    let pulse = Vec::from_iter((0..150_000).map(f64::from).map(sample));
    work.save("pulse.npy", None, 1, &pulse);
    let keys = format!("UTC_START 2024-01-01-00:00:00\nTSAMP {SAMPLE_US}\nFREQ 1400\nBW {}", 1.0 / SAMPLE_US);
    work.save("pulse.dada", Some(&keys), 1, &pulse);
    for ending in ["npy", "dada"] {
        work.pass(&format!("channelize pulse.{ending} {LOW} -o spectra.{ending}"));
    }
    work
}

fn key(work: &Workspace, name: &str, key: &str) -> f64 {
    work.load(name).0.require(key).unwrap()
}

/// Removes DM 2 from a band about 100 MHz, whose output is centred at `centre` cycles a sample.
fn assert_dedisperses(work: &Workspace, words: &str, sideband: f64, centre: f64) {
    let plan = &work.json(&format!("invert {words} --dm 2 -o out.dada --force"))["plan"];
    let [pulse_mhz, centre_mhz] = [CYCLES, centre].map(|cycles| 100.0 + sideband * cycles / SAMPLE_US);
    assert_abs_diff_eq!(key(work, "out.dada", "FREQ"), centre_mhz, epsilon = 1e-9);
    let share = number(&plan["channels_joined"]) / 256.0;
    assert_abs_diff_eq!(key(work, "out.dada", "BW"), sideband * share / SAMPLE_US, epsilon = 1e-9);

    let powers = Vec::from_iter(work.load("out.dada").2.iter().map(Complex64::norm_sqr));
    let moment: f64 = powers.iter().enumerate().map(|(index, power)| index as f64 * power).sum();
    let found = number(&plan["start_sample"]) + moment / powers.iter().sum::<f64>() / share;
    let delay_us = 1e6 * 2.0 / 2.41e-4 * (pulse_mhz.powi(-2) - centre_mhz.powi(-2));
    assert!((found - (PULSE_SAMPLE - delay_us / SAMPLE_US)).abs() < 0.1, "{words}: at sample {found}");
}

#[test]
fn a_range_of_an_array_is_dedispersed_at_its_own_frequency() {
    let work = with_pulse();
    for (sideband, flag) in [(-1.0, "--lower-sideband"), (1.0, "")] {
        let words = format!("spectra.npy {LOW} --channel-range 64-127 --sky-frequency 100 {flag}");
        assert_dedisperses(&work, &words, sideband, RANGE_CYCLES);
    }
    assert_abs_diff_eq!(key(&work, "out.dada", "FREQ"), 100.345, epsilon = 5e-4);
}

#[test]
fn the_sky_is_kept_for_a_later_dm_whichever_command_is_told_it() {
    let work = with_pulse();
    for (sideband, flag) in [(1.0, ""), (-1.0, "--lower-sideband")] {
        let sky = format!("--sky-frequency 100 {flag}");
        for ending in ["npy", "dada"] {
            work.pass(&format!("convert pulse.{ending} --sample-time 1.08 {sky} -o series.dada --force"));
            for command in [
                format!("channelize pulse.{ending} {LOW} {sky}"),
                format!("convert spectra.{ending} {LOW} {sky}"),
                format!("channelize series.dada {LOW}"),
            ] {
                work.pass(&format!("{command} -o placed.dada --force"));
                assert_dedisperses(&work, "placed.dada", sideband, 0.0);
                assert_dedisperses(&work, "placed.dada --channel-range 64-127", sideband, RANGE_CYCLES);
            }
            assert_dedisperses(&work, &format!("spectra.{ending} {LOW} {sky}"), sideband, 0.0);
            work.pass(&format!("invert spectra.{ending} {LOW} {sky} -o plain.dada --force"));
            assert_abs_diff_eq!(key(&work, "plain.dada", "FREQ"), 100.0, epsilon = 1e-9);
            assert_abs_diff_eq!(key(&work, "plain.dada", "BW"), sideband / SAMPLE_US, epsilon = 1e-9);
        }
    }
}

#[test]
fn convert_records_the_filterbank() {
    let work = with_pulse();
    work.pass("convert spectra.npy --channels 256 --oversampling 4/3 --sample-time 1.08 -o bare.dada");
    assert_eq!(work.load("bare.dada").0.text("OS_FACTOR"), Some("4/3"));
    assert_abs_diff_eq!(key(&work, "bare.dada", "TSAMP"), 207.36, epsilon = 1e-9);
    work.write("taps.txt", "0.25\n0.5\n0.25");
    work.pass("convert bare.dada --filter taps.txt -o told.dada");
    let header = work.load("told.dada").0;
    let taps = header.text("COEFF_0").unwrap().split(',').map(|tap| tap.parse::<f64>().unwrap());
    assert_eq!(Vec::from_iter(taps), [0.25, 0.5, 0.25]);
    work.refuses("convert spectra.dada --filter taps.txt -o out.npy", "--filter has no effect");
}

#[test]
fn a_sample_time_overrides_a_header_and_a_presets_does_not() {
    let work = with_pulse();
    work.pass("invert spectra.dada --sample-time 0.25 -o out.dada");
    assert_abs_diff_eq!(key(&work, "out.dada", "TSAMP"), 0.25, epsilon = 1e-12);
    assert_abs_diff_eq!(key(&work, "out.dada", "BW"), 4.0, epsilon = 1e-12);
    work.pass(&format!("channelize out.dada {LOW} -o again.dada"));
    assert_abs_diff_eq!(key(&work, "again.dada", "TSAMP"), 48.0, epsilon = 1e-12);
}

#[test]
fn a_target_sets_a_duals_error_and_is_refused_for_a_prototype() {
    let work = Workspace::new();
    let design = |kind| format!("design {kind} {LOW} --channels 16 --target-db -90 -o taps.txt");
    work.refuses(&design("single-stage"), "--target-db has no effect");
    assert!((-120.0..=-90.0).contains(&number(&work.json(&design("dual"))["error_bound_db"])));
}

#[test]
fn bench_times_both_filterbanks() {
    let work = Workspace::new();
    let plan = work.json("bench --preset ska-low-cbf --station-size 32 --station-channels 2-4 --dry-run");
    assert!(plan["stages"] == 2 && plan["channels_joined"] == 3 * 216, "{plan}");
    work.refuses("bench --channels 16 --station-channels 2-4", "--station-channels has no effect");
}

#[test]
fn flags_for_heaps_are_refused_on_a_plain_file() {
    let work = with_pulse();
    for name in ["spectra.npy", "spectra.dada"] {
        for flag in ["--no-weights", "--polarisation-first"] {
            work.refuses(&format!("convert {name} {flag} -o out.npy"), flag);
        }
    }
}
