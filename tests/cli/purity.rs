//! The published purity figures, and the verdicts on them.

use approx::assert_abs_diff_eq;
use serde_json::Value;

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
    assert_abs_diff_eq!(number(&found["spectral"]["worst_max_db"]), -63.5, epsilon = 0.2);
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
