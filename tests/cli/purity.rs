//! The published purity figures, and the verdicts on them.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};

use crate::support::{Workspace, number};

fn assert_impulses(found: &Value, positions: u64, max_db: f64, total_db: f64) {
    assert_eq!(
        (found["temporal"]["positions"].as_u64(), &found["temporal"]["sampled"]),
        (Some(positions), &false.into())
    );
    assert_abs_diff_eq!(number(&found["temporal"]["worst_max_db"]), max_db, epsilon = 0.1);
    assert_abs_diff_eq!(number(&found["temporal"]["worst_total_db"]), total_db, epsilon = 0.1);
}

#[test]
fn ska_low_has_its_figures() {
    let work = Workspace::new();
    let found = work.json("purity --preset ska-low");
    assert_impulses(&found, 30_720, -75.46, -70.85);
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -63.0, epsilon = 0.5);
    assert!(
        number(&found["temporal"]["phase_error_rad"]) < 1e-4
            && number(&found["temporal"]["amplitude_error"]) < 1e-3
    );
    assert_impulses(&work.json_exiting(1, "purity --preset ska-low --taper none"), 30_720, -45.78, -28.26);
    assert_impulses(&work.json("purity --preset ska-low --no-deripple"), 30_720, -72.48, -66.02);
}

#[test]
fn ska_mid_has_its_figures() {
    let found = Workspace::new().json("purity --preset ska-mid");
    assert_impulses(&found, 917_504, -75.13, -70.99);
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -60.7, epsilon = 0.1);
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_offset"]), 0.496, epsilon = 0.001);
}

#[test]
fn the_models_mid_filter_fails_only_its_tone_limit() {
    let found = Workspace::new().json_exiting(1, "purity --preset ska-mid-model");
    assert_impulses(&found, 917_504, -75.35, -71.27);
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -59.8, epsilon = 0.1);
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_offset"]), 9.0 / 14.0, epsilon = 0.001);
    assert_eq!(found["outcomes"][0]["reason"], "SKAO-CSP_Mid_PST_REQ-385 failed");
}

#[test]
fn a_partial_band_fails_by_its_sinc_and_not_by_its_residual() {
    let work = Workspace::new();
    let found = work.json_exiting(1, "purity --preset ska-low-cbf");
    let (temporal, residual) = (&found["temporal"], &found["temporal"]["residual"]);
    assert_eq!(temporal["sampled"], true);
    assert_abs_diff_eq!(number(&temporal["worst_max_db"]), -28.0, epsilon = 0.1);
    assert_abs_diff_eq!(number(&residual["on_grid_max_db"]), -75.0, epsilon = 0.5);
    assert_abs_diff_eq!(number(&residual["max_db"]), -71.0, epsilon = 1.0);
    assert_abs_diff_eq!(number(&residual["total_db"]), -40.0, epsilon = 1.0);
    // The worst tone lies just far enough from the band's edge to be judged.
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -56.2, epsilon = 0.2);
    assert_abs_diff_eq!(256.0 * number(&found["spectral"]["worst_max_frequency"]), 107.446, epsilon = 0.003);
    assert_abs_diff_eq!(number(&found["spectral"]["band_edge_max_db"]), -18.0, epsilon = 0.5);

    // With no flat part in reach, the worst excess over the slope is at the last sample before it ends.
    work.write("slope.toml", "[[requirement]]\nid = 'x'\nmeasure = 'impulse-max'\nexclusion_us = 1\nuntil_us = 15\nslope_db_per_us = -4\nlimit_db = -60");
    let slope = &work.json_exiting(1, "purity --preset ska-low-cbf --requirements slope.toml --no-tones")["requirements"]
        [0];
    assert_abs_diff_eq!(number(&slope["margin_db"]), -31.7, epsilon = 0.1);
    assert_abs_diff_eq!(number(&slope["limit_db"]) / -4.0, 14.7, epsilon = 0.1);
}

#[test]
fn a_hann_taper_leaves_only_the_start_of_the_slope() {
    let work = Workspace::new();
    let found = work.json_exiting(1, "purity --preset ska-low-cbf --spectral-taper hann --no-tones");
    let residual = &found["temporal"]["residual"];
    assert_abs_diff_eq!(number(&found["temporal"]["worst_max_db"]), -74.3, epsilon = 0.1);
    assert_abs_diff_eq!(number(&found["requirements"][0]["margin_db"]), -0.7, epsilon = 0.05);
    assert_abs_diff_eq!(number(&residual["max_db"]), -71.0, epsilon = 1.0);
    assert_abs_diff_eq!(number(&residual["total_db"]), -67.0, epsilon = 1.0);
    assert_abs_diff_eq!(number(&residual["signal_to_noise_kept"]), 0.72, epsilon = 0.005);

    work.write("later.toml", "[[requirement]]\nid = 'x'\nmeasure = 'impulse-max'\nexclusion_us = 1.13\nslope_db_per_us = -4\nlimit_db = -60");
    work.pass("purity --preset ska-low-cbf --spectral-taper hann --no-tones --requirements later.toml");
}

/// Writes the taps that `design` gives, with a twentieth of the largest added to one.
fn spoil_tap(work: &Workspace, settings: &str, tap: usize) {
    work.pass(&format!("design single-stage {settings} -o good.txt"));
    let mut taps = ipfb::formats::taps::read(&work.path("good.txt"), None).unwrap().taps().to_vec();
    taps[tap] += taps.iter().copied().fold(0.0, f64::max) / 20.0;
    work.write("bad.txt", taps.iter().map(|tap| format!("{tap}\n")).collect::<String>());
}

#[test]
fn a_sampled_sweep_finds_one_wrong_tap_of_a_partial_band() {
    let work = Workspace::new();
    spoil_tap(&work, "--preset ska-low", 700);
    let largest_spur = |settings: &str| {
        let line = format!("purity --preset ska-low --filter bad.txt --no-tones {settings}");
        number(&work.json_exiting(1, &line)["temporal"]["worst_max_db"])
    };
    let partial = "--kept-channels 216 --spectral-taper hann";
    assert!(largest_spur(&format!("{partial} --positions 64")) < -65.0);
    assert_abs_diff_eq!(largest_spur(partial), largest_spur(""), epsilon = 0.1);
}

#[test]
fn a_sampled_sweep_finds_one_wrong_tap_of_the_station() {
    let work = Workspace::new();
    spoil_tap(&work, "--channels 1024 --oversampling 32/27 --taps-per-channel 19", 5000);
    let two_banks = "--preset ska-low-cbf --station-channels 64-65 --spectral-taper hann --fft-length 128";
    let line = format!("purity {two_banks} --station-filter bad.txt --no-tones");
    work.pass(&format!("{line} --positions 64"));
    let temporal = &work.json_exiting(1, &line)["temporal"];
    assert_abs_diff_eq!(number(&temporal["residual"]["max_db"]), -27.0, epsilon = 1.5);
}

#[test]
fn tones_through_two_filterbanks_reach_the_stations_alias() {
    let found = Workspace::new()
        .json_exiting(1, "purity --preset ska-low-cbf --station-channels 64-71 --no-impulses");
    let spectral = &found["spectral"];
    assert_abs_diff_eq!(number(&spectral["worst_max_db"]), -53.6, epsilon = 0.2);
    let from_centre = (number(&spectral["worst_max_frequency"]) * 1024.0 + 0.5).rem_euclid(1.0) - 0.5;
    assert_abs_diff_eq!(from_centre.abs(), 1.5 - 32.0 / 27.0, epsilon = 0.004);
}

#[test]
fn a_tone_is_judged_in_the_output_channel_that_holds_it() {
    let found =
        Workspace::new().json_exiting(1, "purity --preset ska-low --output-channels 256 --no-impulses");
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -56.2, epsilon = 0.2);
    assert_abs_diff_eq!(number(&found["spectral"]["leakage_max_db"]), -56.6, epsilon = 0.2);
    assert_abs_diff_eq!(number(&found["spectral"]["band_edge_max_db"]), -18.0, epsilon = 1.0);
}

#[test]
fn every_output_channel_gets_its_own_dispersed_impulse() {
    let settings =
        "--preset ska-low --channels 64 --kept-channels 48 --dm 2 --sky-frequency 100 --output-channels 4";
    let line = format!("purity {settings} --spectral-taper hann --no-tones --positions 8");
    let temporal = &Workspace::new().json_exiting(1, &line)["temporal"];
    assert_eq!((&temporal["output_channels"], &temporal["positions"]), (&4.into(), &8.into()));
    assert!(number(&temporal["residual"]["max_db"]) < -60.0, "{temporal}");
}

#[test]
fn tones_deep_in_a_tapers_roll_off_are_shown_and_not_judged() {
    let found = Workspace::new().json("purity --preset ska-low-cbf --spectral-taper hann --no-impulses");
    let spectral = &found["spectral"];
    assert_abs_diff_eq!(number(&spectral["worst_max_db"]), -63.2, epsilon = 0.2);
    assert!(
        number(&spectral["roll_off_max_db"]) > -40.0 && number(&spectral["gain_flatness_db"]) < 0.1,
        "{spectral}"
    );
}

#[test]
fn a_requirement_that_is_left_out_is_listed_as_not_run() {
    let work = Workspace::new();
    let line = "purity --preset ska-low --channels 16";
    assert_eq!(work.json(line)["not_run"], json!([]));
    for (flag, id) in
        [("--no-impulses", "SKAO-CSP_Low_PST_REQ-697"), ("--no-tones", "SKAO-CSP_Low_PST_REQ-627")]
    {
        let found = work.json(&format!("{line} {flag}"));
        assert_eq!([&found["not_run"], &found["outcomes"][0]["not_run"]], [&json!([id]); 2]);
        let shown = work.pass(&format!("{line} {flag} --out results --force"));
        for text in [shown, work.read("results/results.csv"), work.read("results/report.html")] {
            assert!(text.contains(id) && text.contains("not run"), "{text}");
        }
    }
}

#[test]
fn a_requirement_that_no_sample_falls_under_fails() {
    let work = Workspace::new();
    for keys in [
        "measure = 'impulse-max'\nexclusion_us = 1e6",
        "measure = 'impulse-total'\nexclusion_us = 1e6",
        "measure = 'impulse-max'\nexclusion_us = 0.1\nuntil_us = 1",
    ] {
        work.write("limits.toml", format!("[[requirement]]\nid = 'x'\nlimit_db = -60\n{keys}"));
        let found = work
            .json_exiting(1, "purity --preset ska-low --channels 16 --no-tones --requirements limits.toml");
        let verdict = &found["requirements"][0];
        assert!(
            verdict["passed"] == false && verdict["place"].as_str().unwrap().starts_with("no sample"),
            "{verdict}"
        );
    }
    // A comb reads no sample this near, but a lone impulse does.
    work.write(
        "limits.toml",
        "[[requirement]]\nid = 'x'\nlimit_db = -60\nmeasure = 'impulse-max'\nuntil_us = 3",
    );
    work.pass("purity --preset ska-low --channels 16 --no-tones --requirements limits.toml");
}

#[test]
fn a_mistake_in_requirements_is_named() {
    let work = Workspace::new();
    for (line, reason) in
        [("limit_db = 60", "must be negative"), ("limit_db = -60\nslope = -4", "unknown field `slope`")]
    {
        work.write("limits.toml", format!("[[requirement]]\nid = 'x'\nmeasure = 'tone-max'\n{line}"));
        work.refuses("purity --preset ska-low --requirements limits.toml", reason);
    }
}

#[test]
fn the_winner_of_a_search_is_a_case_that_passes() {
    let work = Workspace::new();
    work.write("winner.toml", work.pass("tune --preset ska-low --channels 16 --margin-db 2 --out tuned"));
    let outcome = &work.json("verify winner.toml --engine cpu")["outcomes"][0];
    assert!(outcome["checks"].as_array().unwrap().iter().all(|check| check["limit"] == -62.0));
    assert!(work.path("tuned/candidates.png").exists());
    work.exits(1, "tune --preset ska-low --channels 16 --margin-db 30");
}

#[test]
fn station_channels_are_not_judged_against_the_stations_input() {
    let work = Workspace::new();
    let last = "purity --preset ska-low --channels 32 --kept-channels 27 --spectral-taper fitted --positions 2 --no-tones";
    work.refuses(
        &format!("{last} --station-size 32 --station-channels 2-3 --undo-stages 1"),
        "drop --undo-stages",
    );
}
