//! The study of bit widths.

use approx::assert_abs_diff_eq;
use serde_json::Value;

use crate::support::{Workspace, number};

const SMALL: &str = "precision --preset ska-low --channels 32";

fn figures(study: &Value, key: &str) -> Vec<f64> {
    study["alone"].as_array().unwrap().iter().map(|trial| number(&trial[key])).collect()
}

#[test]
fn each_bit_takes_six_decibels_from_the_noise_while_nothing_clips() {
    let formats = "--formats int8,int9,int10,int11,int12,int13,int14 --level-db -18";
    for point in ["channels", "between-passes", "output"] {
        let noise =
            figures(&Workspace::new().json(&format!("{SMALL} --points {point} {formats}")), "noise_db");
        // 2¹⁷ samples give each figure to about 0.015 dB.
        noise.windows(2).for_each(|pair| assert_abs_diff_eq!(pair[0] - pair[1], 6.02, epsilon = 0.06));
        if point == "output" {
            // A twelfth of a step squared, against an RMS of 18 dB below 128 steps.
            assert_abs_diff_eq!(noise[0], 18.0 - 10.0 * (12.0 * 128.0 * 128.0f64).log10(), epsilon = 0.05);
        }
    }
}

#[test]
fn the_best_two_bit_quantiser_keeps_88_percent() {
    let kept = |level: &str| {
        100.0
            - figures(
                &Workspace::new().json_exiting(1, &format!("{SMALL} --points output --formats int2 {level}")),
                "loss_percent",
            )[0]
    };
    assert_abs_diff_eq!(kept(""), 88.1, epsilon = 0.15);
    assert!(kept("--level-db -3") < 87.0 && kept("--level-db -10") < 87.0);
}

#[test]
fn every_point_does_harm_when_narrow_and_none_when_wide_in_every_form() {
    let work = Workspace::new();
    for form in ["", "--method dual", "--spectral-taper hann"] {
        let noise =
            figures(&work.json(&format!("{SMALL} {form} --formats e5m2,f32 --margin-db -60")), "noise_db");
        assert_eq!(noise.len(), 12);
        // The dual of rounded taps is still exact.
        for pair in noise.chunks(2).skip(usize::from(form.contains("dual"))) {
            assert!(pair[0] > -70.0 && pair[1] < -120.0, "{form}: {noise:?}");
        }
    }
}

#[test]
fn the_narrowest_formats_are_widened_until_they_pass_together() {
    let work = Workspace::new();
    let study = work.json(&format!("{SMALL} --out widths"));
    let (together, narrowest) = (study["together"].as_array().unwrap(), &study["narrowest"]);
    assert_eq!(together[0]["formats"], *narrowest);
    assert!(
        together.len() > 1
            && together
                .iter()
                .map(|trial| trial["passed"] == true)
                .eq((1..=together.len()).map(|n| n == together.len()))
    );
    assert!(study["stimulus"].as_str().unwrap().contains("scaled"));
    for (point, format) in narrowest.as_object().unwrap() {
        let bits: u8 = format.as_str().unwrap().trim_start_matches("int").parse().unwrap();
        work.exits(1, &format!("{SMALL} --together {point}=int{}", bits - 1));
    }
    assert_eq!(work.read("widths/precision.csv").lines().count(), 2 + 6 * 17 + together.len());
    assert!(work.read("widths/precision-margin.svg").contains("between-passes"));
}

#[test]
fn a_coarse_output_hides_no_spur() {
    let spur = |widths: &str| {
        number(
            &Workspace::new().json_exiting(1, &format!("{SMALL} --together {widths}"))["together"][0]["impulse_max_db"],
        )
    };
    assert!(spur("taps=int9,output=int6") >= spur("taps=int9") && spur("taps=int9") > -60.0);
}

#[test]
fn what_makes_no_study_is_refused() {
    let work = Workspace::new();
    work.refuses(&format!("{SMALL} --formats int17"), "int2 to int16");
    work.refuses(&format!("{SMALL} --level-db 6"), "below full scale");
    work.refuses(&format!("{SMALL} --together taps=int8,taps=int9"), "twice");
    work.refuses(&format!("{SMALL} --together tap=int8"), "taps, channels");
    work.refuses(&format!("{SMALL} --max-loss-percent 0"), "more than 0");
}
