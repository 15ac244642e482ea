//! The page that a review panel reads.

use std::fs::create_dir_all;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::Workspace;

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).expect(start).0
}

#[test]
fn the_worst_finding_and_the_configuration_come_first() {
    let work = Workspace::new();
    let limit = |id, db| {
        format!(
            "[[requirement]]\nid = '{id}'\ntext = 'Spurs stay < {db} dB.'\nmeasure = 'tone-max'\nlimit_db = {db}\n"
        )
    };
    work.write("limits.toml", limit("NEAR", -70) + &limit("FAR", -100) + &limit("EASY", -30));
    let (said, _) =
        work.exits(1, "purity --preset ska-low --channels 16 --requirements limits.toml --out out");
    let page = work.read("out/report.html");
    for text in [&said, &page] {
        let [worst, bank, spur] = ["Worst finding: FAR", "16 channels at 4", "largest spur:"]
            .map(|words| text.find(words).expect(words));
        assert!(worst < spur && bank < spur);
    }
    assert_eq!(between(&page, "<h1>", "</h1>"), "PFB inversion: purity of ska-low");
    assert!(
        between(&page, "class=\"quiet\">", " UTC").parse::<jiff::civil::DateTime>().unwrap().year() >= 2025
    );
    assert!([-70, -100, -30].iter().all(|db| page.contains(&format!("<q>Spurs stay &lt; {db} dB.</q>"))));
}

#[test]
fn only_curves_that_are_judged_are_in_colour() {
    let work = Workspace::new();
    work.pass("purity --preset ska-low --channels 16 --out low");
    work.write("total.toml", "[[requirement]]\nid = 'T'\nmeasure = 'impulse-total'\nlimit_db = -30");
    work.pass("purity --preset ska-low --channels 16 --requirements total.toml --out total");
    let unjudged = |folder: &str, curve: &str| {
        work.read(&format!("{folder}/plots/1-ska-low-impulse-positions.svg"))
            .contains(&format!("{curve} (not judged)"))
    };
    assert_eq!(["Largest spur", "Total spurious power"].map(|curve| unjudged("low", curve)), [false, true]);
    assert_eq!(["Largest spur", "Total spurious power"].map(|curve| unjudged("total", curve)), [true, false]);
    assert!(work.read("low/plots/1-ska-low-pass-band.svg").contains("pass band"));
}

#[test]
fn a_run_can_be_repeated_from_the_page_alone() {
    let work = Workspace::new();
    work.pass("design single-stage --channels 32 --oversampling 4/3 --taps-per-channel 14 -o fine.npy");
    work.pass("design single-stage --channels 32 --oversampling 32/27 --taps-per-channel 16 -o station.txt");
    work.write(
        "limits.toml",
        "[[requirement]]\nid = 'OURS'\nmeasure = 'impulse-max'\nexclusion_us = 30\nlimit_db = -20",
    );
    let first = work.json(
        "purity --preset ska-low --channels 32 --kept-channels 27 --filter fine.npy --station-channels 2-3 --station-size 32 \
         --station-filter station.txt --fft-length 128 --overlap 24 --positions 2 --no-tones --requirements limits.toml --out out",
    );
    let elsewhere = Workspace::new();
    create_dir_all(elsewhere.path("saved")).unwrap();
    for link in work.read("out/report.html").split("<a download=").skip(1) {
        let contents = BASE64_STANDARD.decode(between(link, "base64,", "\"")).unwrap();
        elsewhere.write(&format!("saved/{}", between(link, "\"", "\"")), contents);
    }
    let again = elsewhere.json("verify saved --engine cpu");
    for key in ["checks", "taps_sha256", "limits"] {
        assert_eq!(again["outcomes"][0][key], first["outcomes"][0][key], "{key}");
    }
    assert_eq!(again["outcomes"][0]["checks"][0]["name"], "OURS");
}

#[test]
fn figures_have_sensible_digits() {
    let work = Workspace::new();
    let bank = "--preset ska-low --channels 16";
    let lines = [
        format!("design single-stage {bank} -o taps.txt"),
        format!("info taps.txt {bank}"),
        format!("generate comb {bank} -o comb.dada"),
        format!("channelize comb.dada {bank} -o spectra.dada"),
        "info spectra.dada".into(),
        "invert spectra.dada -o back.dada".into(),
        "compare back.dada comb.dada --max-error-db -50".into(),
        "grade back.dada --stimulus comb.dada".into(),
        format!("purity {bank}"),
        format!("precision {bank} --together taps=int16"),
    ];
    for line in lines {
        let said = work.pass(&line);
        let figures = said.split_whitespace().filter(|word| word.parse::<f64>().is_ok());
        assert_eq!(Vec::from_iter(figures.filter(|figure| figure.len() > 12)), [""; 0], "{line}");
    }
}
