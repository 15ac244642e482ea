//! Faults that are planted in an output, and what `grade` says of them.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use ipfb::signal::Complex64;
use serde_json::Value;

use crate::support::{Workspace, number};

const BANK: &str = "--preset ska-low --channels 32";
const TONE_LIMIT: &str = "SKAO-CSP_Low_PST_REQ-627";

/// What a perfect inversion of the whole band would be headed by.
const HEADER: &str = "UTC_START 2000-01-01-00:00:00\nTSAMP 1.080000\nFREQ 1400\nBW 0.925926\n";

/// What becomes of the value at a time.
type Fault<'a> = &'a dyn Fn(usize, Complex64) -> Complex64;

/// The samples and the description of a new stimulus. The samples are their own perfect inversion.
fn stimulus(work: &Workspace, signal: &str) -> (Vec<Complex64>, Value) {
    work.pass(&format!("generate {signal} {BANK} -o signal.dada --force"));
    (work.load("signal.dada").2, serde_json::from_str(&work.read("signal.dada.json")).unwrap())
}

fn invert(work: &Workspace, signal: &str, bank: &str, flags: &str) {
    work.pass(&format!("generate {signal} {bank} {flags} -o signal.dada --force"));
    work.pass(&format!("channelize signal.dada {bank} -o spectra.dada --force"));
    work.pass(&format!("invert spectra.dada {flags} -o theirs.dada --force"));
    // Only the sinc of a band's edge is let pass.
    let limit = |id, db| format!("[[requirement]]\nid = '{id}'\nmeasure = '{id}'\nlimit_db = {db}\n");
    work.write("limits.toml", limit("tone-max", -55) + &limit("impulse-max", -20) + "exclusion_us = 500\n");
}

fn plant(work: &Workspace, channels: usize, values: &[Complex64], fault: Fault<'_>) {
    work.save("theirs.npy", None, channels, &Vec::from_fn(values.len(), |index| fault(index, values[index])));
}

/// The names of the checks that fail, and all the results.
fn failures(work: &Workspace, words: &str) -> (Vec<String>, Value) {
    let graded = work.json_exiting(1, &format!("grade {words} --stimulus signal.dada"));
    let checks = graded["outcomes"][0]["checks"].as_array().unwrap();
    let failed = checks.iter().filter(|check| check["passed"] == false);
    (failed.map(|check| check["name"].as_str().unwrap().to_owned()).collect(), graded)
}

#[test]
fn a_ruined_output_fails_and_is_said_to_look_as_it_does() {
    let work = Workspace::new();
    for signal in ["comb --count 8", "combined --count 8"] {
        let values = stimulus(&work, signal).0;
        let along = |time: usize| time as f64 / values.len() as f64;
        let turned = |cycles: f64| {
            move |time: usize, value: Complex64| value * Complex64::cis(TAU * cycles * time as f64)
        };
        let faults: [(Fault<'_>, &str, &str); 10] = [
            (&|_, value| value.conj(), "conjugated", "conjugated"),
            (&turned(0.5), "shifted", "half the band"),
            (&turned(-3.0 / 32.0), "shifted", "by -3.00 of"),
            (&turned(1.08e-4), "mistuned", "+1.000e2 Hz"),
            (&turned(-1.08e-7), "mistuned", "-1.000e-1 Hz"),
            (
                &|time, value| value * Complex64::cis(0.618 * (time as f64).powi(2)),
                "scrambled",
                "wrong phases",
            ),
            (&|_, value| value.norm().into(), "real", "magnitude"),
            (&|_, value| value.re.into(), "real", "real part"),
            (&|time, value| value * (1.0 - 0.5 * along(time)), "faded", "changes with time"),
            (&|time, value| value * (0.02 + along(time)), "faded", "changes with time"),
        ];
        for (fault, looks, said) in faults {
            plant(&work, 1, &values, fault);
            let graded = failures(&work, "theirs.npy").1;
            let reason = graded["outcomes"][0]["reason"].as_str().unwrap();
            assert!(graded["looks"] == looks && reason.contains(said), "{signal}, {said}: {reason}");
        }
        plant(&work, 1, &values, &|_, value| value * Complex64::new(-3e4, 1e4));
        assert_eq!(work.json("grade theirs.npy --stimulus signal.dada")["looks"], Value::Null);
    }
}

#[test]
fn a_lone_tone_tells_conjugation_from_a_shift() {
    let work = Workspace::new();
    let values = stimulus(&work, "tone").0;
    let faults: [(Fault<'_>, &str); 3] = [
        (&|_, value| value.conj(), "conjugated"),
        (&|time, value| if time % 2 == 0 { value } else { -value }, "shifted"),
        (&|time, value| value * Complex64::cis(1e-5 * time as f64), "mistuned"),
    ];
    for (fault, looks) in faults {
        plant(&work, 1, &values, fault);
        assert_eq!(failures(&work, "theirs.npy").1["looks"], looks);
    }
}

#[test]
fn one_wrong_impulse_or_tone_fails_only_its_own_check() {
    let work = Workspace::new();
    let (values, description) = stimulus(&work, "combined --count 3");
    let [position, spacing] = ["position", "spacing"].map(|key| number(&description[key]) as usize);
    let [start, length] = ["start", "length"].map(|key| number(&description["tones"][key]) as usize);
    let tooth = position + 2 * spacing + 9;
    for times in [tooth..tooth + 1, start + length..start + 2 * length] {
        let errors =
            [(Complex64::from(0.012), "amplitude error"), (Complex64::new(0.0, 0.012), "phase error")];
        for (error, name) in errors {
            let scale = |share: f64| {
                plant(&work, 1, &values, &|time, value| {
                    value * (error * share * f64::from(times.contains(&time))).exp()
                });
            };
            scale(1.0);
            assert_eq!(failures(&work, "theirs.npy").0, [name]);
            scale(0.7);
            work.pass("grade theirs.npy --stimulus signal.dada");
        }
    }
    plant(&work, 1, &values, &|time, value| if time < start + length { value } else { 0.9 * value });
    assert_eq!(failures(&work, "theirs.npy").1["looks"], "filtered");
    let spur = |time: usize| Complex64::from_polar(0.002, time as f64) * f64::from(time > start + 3 * length);
    plant(&work, 1, &values, &|time, value| value + spur(time));
    assert_eq!(failures(&work, "theirs.npy").0, [TONE_LIMIT]);
    plant(&work, 1, &values, &|time, value| value + 0.002 * f64::from(time == tooth + 64));
    assert_eq!(failures(&work, "theirs.npy").0, ["SKAO-CSP_Low_PST_REQ-697"]);
    plant(&work, 1, &values, &|time, value| if time == values.len() - 1 { f64::NAN.into() } else { value });
    assert_eq!(failures(&work, "theirs.npy").0, ["NaNs and infinities"]);
    plant(&work, 1, &values[..start + 3 * length], &|_, value| value);
    work.refuses("grade theirs.npy --stimulus signal.dada", "ends before the stimulus's tone");
}

#[test]
fn each_wrong_fact_of_a_header_fails_only_its_own_check() {
    let work = Workspace::new();
    let values = stimulus(&work, "comb --count 2").0;
    for (right, wrong, name, excuse) in [
        ("TSAMP 1.080000", "TSAMP 2.160000", "sample time error", None),
        ("FREQ 1400", "FREQ 1400.0145", "frequency error", Some("--sky-frequency 1400.0145")),
        ("BW 0.925926", "BW -0.925926", "sideband error", Some("--lower-sideband")),
        ("BW 0.925926", "BW 0.9", "bandwidth error", None),
        ("2000-01-01-00:00:00", "1999-12-31-23:59:59.99999892", "time stamp error", Some("--stamp-early 1")),
    ] {
        work.save("theirs.dada", Some(&HEADER.replace(right, wrong)), 1, &values);
        assert_eq!(failures(&work, "theirs.dada").0, [name]);
        excuse.inspect(|flag| drop(work.pass(&format!("grade theirs.dada --stimulus signal.dada {flag}"))));
    }
    work.save("theirs.dada", Some(HEADER), 1, &values);
    work.pass("grade theirs.dada --stimulus signal.dada");
    assert_eq!(failures(&work, "theirs.dada --stamp-early 1").0, ["time stamp error"]);
    work.save("theirs.npy", None, 1, &values);
    work.refuses("grade theirs.npy --stimulus signal.dada --stamp-early 1", "--stamp-early has no effect");
}

#[test]
fn the_second_polarisation_is_judged_by_the_gain_of_the_first() {
    let work = Workspace::new();
    let values = stimulus(&work, "comb --count 2 --polarisations 2").0;
    plant(&work, 2, &values, &|_, value| value);
    work.pass("grade theirs.npy --stimulus signal.dada");
    plant(&work, 2, &values, &|index, value| if index % 2 == 1 { -value } else { value });
    let (failed, graded) = failures(&work, "theirs.npy");
    assert_eq!(failed, ["phase error"]);
    assert!(graded["outcomes"][0]["reason"].as_str().unwrap().contains("polarisation 1"));
    plant(&work, 2, &values, &|index, value| value * f64::from(index % 2 == 1));
    assert_eq!(failures(&work, "theirs.npy").1["looks"], "silent");
}

#[test]
fn a_late_impulse_in_a_partial_band_fails_only_its_arrival_time() {
    let work = Workspace::new();
    invert(&work, "impulse --count 2", &format!("{BANK} --kept-channels 27"), "--spectral-taper hann");
    work.pass("grade theirs.dada --stimulus signal.dada --requirements limits.toml");
    let values = work.load("theirs.dada").2;
    let second = values.len() * 2 / 5..values.len() - 1;
    let slope = |time: usize| {
        if second.contains(&time) { (values[time + 1] - values[time - 1]) / 2.0 } else { Complex64::ZERO }
    };
    plant(&work, 1, &values, &|time, value| value - 0.06 * slope(time));
    assert_eq!(failures(&work, "theirs.npy --requirements limits.toml").0, ["arrival time error"]);
}

#[test]
fn correct_inversions_of_every_shape_pass_with_both_kinds_of_requirement_judged() {
    let work = Workspace::new();
    let two_banks = "--kept-channels 27 --station-size 32 --station-channels 2-3";
    for (bank, flags) in [
        ("", ""),
        ("--channelizer mid --lower-sideband --sky-frequency 70", "--method dual"),
        ("--channel-order ascending", "--output-channels 2"),
        ("--kept-channels 27", "--dc band-edge"),
        ("--kept-channels 24", "--spectral-taper hann"),
        ("", "--output-channels 32"),
        (two_banks, "--fft-length 128 --overlap 32"),
    ] {
        invert(&work, "combined --count 2", &format!("{BANK} {bank}"), flags);
        let graded = work.json("grade theirs.dada --stimulus signal.dada --requirements limits.toml");
        assert!(number(&graded["spectral"]["tones"]) >= 3.0, "{bank} {flags}");
        assert_eq!(graded["requirements"].as_array().unwrap().len(), 2, "{bank} {flags}");
    }
}

#[test]
fn the_few_tones_of_a_stimulus_find_the_worst_that_a_sweep_does() {
    let work = Workspace::new();
    for bank in [BANK, "--preset ska-mid --channels 64"] {
        invert(&work, "combined --count 1", bank, "");
        work.write("limits.toml", "[[requirement]]\nid = 'tones'\nmeasure = 'tone-max'\nlimit_db = -40\n");
        let [graded, swept] = [
            "grade theirs.dada --stimulus signal.dada",
            &format!("purity {bank} --no-impulses"),
        ]
        .map(|words| {
            number(&work.json(&format!("{words} --requirements limits.toml"))["spectral"]["worst_max_db"])
        });
        assert_abs_diff_eq!(graded, swept, epsilon = 0.5);
    }
}

#[test]
fn a_tone_is_found_in_its_own_output_channel_and_its_leakage_in_the_others() {
    let work = Workspace::new();
    invert(&work, "tone", BANK, "--output-channels 4");
    assert_abs_diff_eq!(
        number(&work.json("grade theirs.dada --stimulus signal.dada")["gain"]),
        1.0,
        epsilon = 2e-3
    );
    work.pass("invert spectra.dada --output-channels 4 -o ours.npy");
    work.pass("grade ours.npy --stimulus signal.dada");
    let values = work.load("ours.npy").2;

    plant(&work, 4, &values, &|index, value| if index % 4 == 3 { 0.01 * values[index - 3] } else { value });
    let (failed, graded) = failures(&work, "theirs.npy");
    assert_eq!(failed, [TONE_LIMIT]);
    assert_abs_diff_eq!(number(&graded["spectral"]["worst_max_db"]), -40.0, epsilon = 4.0);
    assert!(graded["requirements"].to_string().contains("output channel 3"));

    plant(&work, 4, &values, &|index, _| values[index ^ 2]);
    assert_eq!(failures(&work, "theirs.npy").1["looks"], "misordered");
    plant(&work, 1, &values, &|_, value| value);
    work.refuses("grade theirs.npy --stimulus signal.dada", "the settings make 4 output channels");

    work.pass(&format!("generate tone {BANK} --frequency 0.02 -o weak.dada"));
    work.refuses("grade theirs.dada --stimulus weak.dada --spectral-taper hann", "roll-off");

    // The file says how many output channels there are, and this tone lies between two of them.
    work.pass(&format!("generate tone {BANK} --frequency 0.234 -o edge.dada"));
    work.refuses("grade theirs.dada --stimulus edge.dada", "within 0.05 channel");
}

#[test]
fn every_output_channel_is_judged_by_one_gain() {
    let work = Workspace::new();
    invert(&work, "impulse --count 2", BANK, "--output-channels 4");
    work.pass("invert spectra.dada --output-channels 4 -o ours.npy");
    work.pass("grade ours.npy --stimulus signal.dada --requirements limits.toml");
    let values = work.load("ours.npy").2;
    plant(&work, 4, &values, &|index, value| if index % 4 == 3 { 0.98 * value } else { value });
    let (failed, graded) = failures(&work, "theirs.npy --requirements limits.toml");
    assert_eq!(failed, ["amplitude error"]);
    assert!(graded["outcomes"][0]["checks"].to_string().contains("an impulse, output channel 3"));
}

#[test]
fn a_description_from_the_first_release_is_still_graded() {
    let work = Workspace::new();
    let train =
        r#""signal": "impulses", "position": 900, "teeth": 1, "count": 2, "spacing": 4001, "seed": 1"#;
    let rest =
        r#""start": ["2000-01-01-00:00:00", "1.08"], "settings": {"preset": "ska-low", "channels": 32}"#;
    work.write("signal.dada.json", format!(r#"{{"format_version": 1, {train}, {rest}}}"#));
    let values = Vec::from_fn(9000, |time| Complex64::from(f64::from([900, 4901].contains(&time))));
    work.save("theirs.dada", Some(HEADER), 1, &values);
    assert_eq!(work.json("grade theirs.dada --stimulus signal.dada")["delay"], 0.0);
}
