//! Spectral tapers, against sums that are made here from their weights and from the SKA's words.

mod support;

use std::{f64::consts::PI, fs};

use approx::assert_abs_diff_eq;
use ipfb::{
    Preset, Samples, Settings,
    plan::SpectralTaper,
    signal::{Agreement, Complex64},
};
use support::{Workspace, number};

const LOW: &str = "--preset ska-low-cbf";
const SMALL: &str = "--preset ska-low --channels 32 --kept-channels 27";

fn exported(work: &Workspace, settings: &str) -> Vec<f64> {
    work.pass(&format!("design taper {settings} --force -o taper.txt"));
    work.read("taper.txt").lines().map(|line| line.parse().unwrap()).collect()
}

fn kept(weights: &[f64]) -> f64 {
    let mean = |power| weights.iter().map(|weight| weight.powi(power)).sum::<f64>() / weights.len() as f64;
    mean(2) / mean(4).sqrt()
}

/// The time from an impulse and the power over the peak's, for `reach` samples on each side of one that is `late`.
fn ringing(weights: &[f64], late: f64, reach: i32) -> Vec<(f64, f64)> {
    let power = |time: f64| {
        let step = Complex64::cis(2.0 * PI * time / weights.len() as f64);
        weights.iter().fold(Complex64::ZERO, |sum, weight| sum * step + weight).norm_sqr()
    };
    let peak = power(late);
    (-reach..=reach)
        .map(|sample| f64::from(sample) - late)
        .map(|time| (time.abs(), power(time) / peak))
        .collect()
}

/// The least margin under a mask that falls by `slope` dB for each µs to -60 dB.
fn margin_db(weights: &[f64], sample_us: f64, exclusion_us: f64, slope: f64, reach: i32) -> f64 {
    let spurs = (0..=10).flat_map(|step| ringing(weights, f64::from(step) / 20.0, reach));
    let judged = spurs.filter(|(time, _)| time * sample_us >= exclusion_us);
    let margins =
        judged.map(|(time, power)| f64::max(slope * time * sample_us, -60.0) - 10.0 * power.log10());
    margins.fold(f64::INFINITY, f64::min)
}

#[test]
fn the_fit_for_ska_low_has_the_margin_that_is_asked_and_little_more() {
    let work = Workspace::new();
    for (margin, least_kept) in [(0.0, 0.938), (3.0, 0.92)] {
        let weights = exported(&work, &format!("{LOW} --fft-length 32 --margin-db {margin}"));
        assert_eq!(weights.len(), 216 * 24);
        assert_abs_diff_eq!(margin_db(&weights, 1.28, 1.0, -4.0, 300), margin + 0.1, epsilon = 0.06);
        assert!(kept(&weights) > least_kept, "{}", kept(&weights));
        let (rising, falling) = weights.split_at(weights.len() / 2);
        assert!(rising.is_sorted() && rising[0] >= 0.0);
        assert_abs_diff_eq!(falling[0], 1.0, epsilon = 1e-12);
        assert_abs_diff_eq!(
            rising[1..],
            Vec::from_iter(falling[1..].iter().copied().rev())[..],
            epsilon = 1e-12
        );
    }
}

#[test]
fn the_fit_for_ska_mid_meets_the_mask_and_the_total() {
    let weights = exported(&Workspace::new(), "--preset ska-mid --kept-channels 3700 --fft-length 16");
    let sample_us = 4096.0 / 3700.0 / 220.20096;
    assert!(margin_db(&weights, sample_us, 0.02, -200.0, 150) > 0.0);
    for late in [0.0, 0.3, 0.5] {
        let spurs = ringing(&weights, late, 1500).into_iter().filter(|(time, _)| time * sample_us >= 0.3);
        let total_db = 10.0 * spurs.map(|(_, power)| power).sum::<f64>().log10();
        assert!(total_db < -50.0, "{total_db}");
    }
    assert!(kept(&weights) > 0.987, "{}", kept(&weights));
}

#[test]
fn a_total_alone_is_just_met() {
    let work = Workspace::new();
    work.write(
        "total.toml",
        "[[requirement]]\nid = 'x'\nmeasure = 'impulse-total'\nexclusion_us = 12.8\nlimit_db = -40",
    );
    let weights = exported(&work, &format!("{LOW} --fft-length 16 --requirements total.toml"));
    let total =
        |late| ringing(&weights, late, 1200).iter().filter(|spur| spur.0 >= 10.0).map(|spur| spur.1).sum();
    let worst = [0.0, 0.1, 0.25, 0.4, 0.5].map(total).into_iter().fold(0.0, f64::max);
    assert_abs_diff_eq!(10.0 * worst.log10(), -40.1, epsilon = 0.06);
}

#[test]
fn real_bands_pass_with_the_fit_and_report_its_cost() {
    let work = Workspace::new();
    let mid = "--preset ska-mid --kept-channels 3700";
    for (band, sweeps, least_kept) in [(LOW, "", 0.92), (mid, "--no-tones --positions 2", 0.98)] {
        let found = work.json(&format!("purity {band} --spectral-taper fitted {sweeps}"));
        let residual = &found["temporal"]["residual"];
        let reported = number(&residual["signal_to_noise_kept"]);
        assert_abs_diff_eq!(
            reported,
            kept(&exported(&work, &format!("{band} --fft-length 32"))),
            epsilon = 1e-4
        );
        assert!(reported >= least_kept && number(&residual["max_db"]) < -70.0, "{residual}");
    }
}

#[test]
fn a_tukey_taper_has_raised_cosine_edges_of_its_width() {
    let work = Workspace::new();
    let tukey = format!("{LOW} --spectral-taper tukey --spectral-taper-width 0.6");
    let weights = exported(&work, &format!("{tukey} --fft-length 40"));
    let edge = 0.3 * weights.len() as f64;
    for (bin, &weight) in weights.iter().enumerate() {
        let from_edge = bin.min(weights.len() - bin) as f64;
        assert_abs_diff_eq!(weight, 0.5 - 0.5 * (PI * (from_edge / edge).min(1.0)).cos(), epsilon = 1e-12);
    }
    let found = work.json(&format!("purity {tukey} --no-tones"));
    assert_abs_diff_eq!(number(&found["requirements"][0]["margin_db"]), 0.9, epsilon = 0.1);
    assert_abs_diff_eq!(
        number(&found["temporal"]["residual"]["signal_to_noise_kept"]),
        0.83,
        epsilon = 0.005
    );
    assert!(number(&found["temporal"]["residual"]["max_db"]) < -70.0);
}

#[test]
fn a_tone_comes_back_with_the_exported_weight() {
    let weights = exported(&Workspace::new(), &format!("{SMALL} --margin-db 3"));
    let settings = Settings {
        preset: Some(Preset::SkaLow),
        channels: Some(32),
        kept_channels: Some(27),
        spectral_taper: Some(SpectralTaper::Fitted),
        margin_db: Some(3.0),
        ..Settings::default()
    };
    // The band starts 13.5 channels below zero, and each channel has 192 bins.
    for bin in [150, 400, 2600, 4900] {
        let cycles = (bin as f64 / 192.0 - 13.5) / 32.0;
        let tone =
            Samples::series((0..20_000).map(|time| Complex64::cis(2.0 * PI * cycles * f64::from(time))));
        let (output, _) = ipfb::invert(&ipfb::channelize(&tone, &settings).unwrap(), &settings).unwrap();
        let amplitude = output.values[output.values.len() / 3].norm();
        assert_abs_diff_eq!(f64::from(amplitude), weights[bin], epsilon = 1e-3);
    }
    assert!(weights[150] < 0.5);
}

#[test]
fn a_recording_is_fitted_from_its_header_and_its_parts_agree() {
    let work = Workspace::new();
    work.pass("generate noise --samples 30000 --sample-time 1.08 -o noise.dada");
    work.pass(&format!("channelize noise.dada {SMALL} -o spectra.dada"));
    let invert = "invert spectra.dada --spectral-taper fitted";
    let plan = work.json(&format!("{invert} --dry-run -o whole.dada"));
    assert_eq!(plan["spectral_taper"], "fitted");
    assert_abs_diff_eq!(number(&plan["signal_to_noise_kept"]), kept(&exported(&work, SMALL)), epsilon = 1e-4);

    assert!(work.exits(0, &format!("{invert} -o whole.dada")).1.contains("keeps 0.9"));
    work.pass(&format!("{invert} --engine reference -o exact.dada"));
    assert!(
        Agreement::normalised(&work.load("whole.dada").2, &work.load("exact.dada").2).error_db() < -120.0
    );
    work.pass(&format!("{invert} --shard 0/2 -o first.dada"));
    work.pass(&format!("{invert} --shard 1/2 -o second.dada"));
    work.pass("merge first.dada second.dada -o merged.dada");
    assert!(fs::read(work.path("merged.dada")).unwrap() == fs::read(work.path("whole.dada")).unwrap());
    work.pass(&format!("{invert} --margin-db 2 --shard 1/2 -o other.dada"));
    work.refuses("merge first.dada other.dada -o mixed.dada", "other.dada");
}

#[test]
fn a_ringing_band_names_the_remedy_and_other_failures_do_not() {
    let work = Workspace::new();
    let purity = format!("purity {SMALL} --no-tones");
    for taper in ["none", "hann"] {
        assert!(
            work.exits(1, &format!("{purity} --spectral-taper {taper}"))
                .0
                .contains("--spectral-taper fitted")
        );
    }
    work.pass(&format!("{purity} --spectral-taper fitted"));
    for other in ["--spectral-taper fitted --taper none", "--output-channels 3"] {
        assert!(!work.exits(1, &format!("{purity} {other}")).0.contains("--spectral-taper fitted"));
    }
}

#[test]
fn a_search_chooses_the_fitted_taper_unless_one_is_given() {
    let work = Workspace::new();
    let tuned = work.json(&format!("tune {SMALL} --margin-db 1"));
    assert_eq!(tuned["spectral_taper"], "fitted");
    work.write("winner.toml", tuned["case"].as_str().unwrap());
    work.pass("verify winner.toml --engine cpu");
    work.exits(1, &format!("tune {SMALL} --spectral-taper none"));
}

#[test]
fn a_margin_that_no_taper_has_is_refused_with_the_greatest_that_one_has() {
    let work = Workspace::new();
    let design = format!("design taper {SMALL} -o taper.txt --margin-db");
    let (_, error) = work.exits(2, &format!("{design} 30"));
    let greatest: i32 =
        error.split("--margin-db ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    work.refuses(&format!("{design} {}", greatest + 1), "no taper meets the limits");
    work.pass(&format!("{design} {greatest}"));
}

#[test]
fn what_cannot_shape_a_taper_is_refused() {
    let work = Workspace::new();
    work.write("tones.toml", "[[requirement]]\nid = 'x'\nmeasure = 'tone-max'\nlimit_db = -60");
    for (settings, reason) in [
        ("--spectral-taper tukey --spectral-taper-width 0", "above 0 and up to 1"),
        ("--spectral-taper tukey --spectral-taper-width 60", "above 0 and up to 1"),
        ("--spectral-taper-width 0.5", "only with --spectral-taper tukey"),
        ("--spectral-taper hann --margin-db 1", "only with --spectral-taper fitted"),
        ("--requirements tones.toml", "limits on impulses"),
        ("--margin-db nan", "within ±500"),
    ] {
        work.refuses(&format!("design taper {SMALL} {settings} -o taper.txt"), reason);
    }
    work.refuses("purity --preset ska-low --spectral-taper fitted", "full band");
}
