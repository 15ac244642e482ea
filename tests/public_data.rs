//! Holds ipfb to the SKA's Matlab model, to DSPSR, and to real recordings and filters.
//!
//! The files are not part of the project. `IPFB_CONFORMANCE_DATA` names the folder that holds `golden/`,
//! `data/`, `inputs/` and `released/`; without it these tests are ignored.

#[path = "support/dual.rs"]
mod dual;
#[path = "support/heaps.rs"]
mod heaps;
mod support;

use std::path::{Path, PathBuf};

use approx::assert_abs_diff_eq;
use ipfb::{Settings, engine::Options, engines, formats::taps, signal::Complex64};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use support::{PROGRAM, Workspace, number};

/// Each folder of the model's output, and the design of its taps.
const GOLDEN: [(&str, Option<&str>); 6] = [
    ("low-16", Some("single-stage")),
    ("low-256", Some("single-stage")),
    ("low-64-32over27", Some("single-stage --taps-per-channel 24")),
    ("low-cbf", None),
    ("mid-8", Some("two-stage --stuffing 2 --edge 0.998")),
    ("mid-128", Some("two-stage --stuffing 32 --edge 0.998")),
];

fn root() -> Option<PathBuf> {
    std::env::var_os("IPFB_CONFORMANCE_DATA").map(|root| std::path::absolute(root).unwrap())
}

/// A workspace in which `data` is a folder of the public data.
fn beside(folder: &str) -> Workspace {
    let work = Workspace::new();
    std::os::unix::fs::symlink(root().unwrap().join(folder), work.path("data")).unwrap();
    work
}

/// A golden folder's settings as flags: for its channelizer, its inversion and its plain inversion.
fn flags(work: &Workspace) -> [String; 3] {
    let settings: Settings = toml::from_str(&work.read("data/settings.toml")).unwrap();
    let Settings { channelizer, channels, oversampling, fft_length, overlap, dc, .. } = settings;
    let bank = format!(
        "--channelizer {} --channels {} --oversampling {} --filter data/taps.txt",
        channelizer.unwrap(),
        channels.unwrap(),
        oversampling.unwrap()
    );
    let both = format!(
        "{bank} --fft-length {} --overlap {} --dc {}",
        fft_length.unwrap(),
        overlap.unwrap(),
        dc.unwrap()
    );
    let deripple = if settings.deripple == Some(false) { "--no-deripple" } else { "" };
    let given = format!("{both} --taper {} {deripple}", settings.taper.unwrap());
    [bank, given, format!("{both} --taper none --no-deripple")]
}

fn assert_matches(work: &Workspace, command: &str, expected: &str, limit: f64) {
    work.pass(&format!("{command} -o out.npy --force"));
    let error = work.json(&format!("compare out.npy {expected}"))["relative_l2"].as_f64().unwrap();
    assert!(error < limit, "{command} is {error:e} from {expected}");
}

fn limit(engine: &str) -> f64 {
    if engine == "reference" { 1e-12 } else { 1e-6 }
}

fn channelizes(folder: &str, engine: &str) {
    let work = beside(&format!("golden/{folder}"));
    let command = format!("channelize data/input.npy --engine {engine} {}", flags(&work)[0]);
    assert_matches(&work, &command, "data/channelized.npy", limit(engine));
}

fn inverts(folder: &str, engine: &str) {
    let work = beside(&format!("golden/{folder}"));
    let [_, given, plain] = flags(&work);
    for (flags, expected) in [(given, "data/inverted.npy"), (plain, "data/inverted_plain.npy")] {
        assert_matches(
            &work,
            &format!("invert data/channelized.npy --engine {engine} {flags}"),
            expected,
            limit(engine),
        );
    }
}

fn designs(folder: &str, design: &str) {
    let work = beside(&format!("golden/{folder}"));
    let settings: Settings = toml::from_str(&work.read("data/settings.toml")).unwrap();
    work.pass(&format!(
        "design {design} --channels {} --oversampling {} -o taps.txt",
        settings.channels.unwrap(),
        settings.oversampling.unwrap()
    ));
    let [ours, theirs] =
        ["taps.txt", "data/taps.txt"].map(|name| taps::read(&work.path(name), None).unwrap());
    let largest = theirs.taps().iter().copied().fold(0.0, f64::max);
    assert_abs_diff_eq!(ours.taps(), theirs.taps(), epsilon = 1e-7 * largest);
}

fn agrees_with_dspsr(engine: &str) {
    let command = format!(
        "invert data/channelized.dada --fft-length 256 --overlap 32 --taper none --no-deripple --engine {engine}"
    );
    assert_matches(&beside("golden/dspsr"), &command, "data/inverted_plain.npy", 1e-6);
}

fn a_real_recording_comes_back() {
    let work = beside("data/dada");
    assert_eq!(work.json("info data/sample.dada")["start_utc"], "2013-07-02-01:39:20.000000000000");
    assert_eq!(work.load("data/sample.dada").2[0], Complex64::new(-38.0, -38.0));
    work.pass("channelize data/sample.dada --preset ska-low --channels 16 -o channels.dada");
    work.pass("invert channels.dada -o back.dada");
    work.pass("compare back.dada data/sample.dada --max-error-db -65");
}

fn meerkat_heaps_are_put_in_time_order() {
    let work = beside("data/dada");
    work.pass("convert data/sample_mkbf.dada -o plain.dada");
    let (header, shape, values) = work.load("plain.dada");
    assert_eq!((shape.times, shape.channels, header.text("INSTRUMENT")), (256, 1024, Some("dspsr")));
    assert_eq!([values[0], values[2048]], [Complex64::new(-1.0, -3.0), Complex64::new(-6.0, -7.0)]);
    // 102,105,088 spectra of 32/17 µs, and 107,083,414 ps, after 15:24:04.
    for name in ["data/sample_mkbf.dada", "plain.dada"] {
        assert_eq!(work.json(&format!("info {name}"))["start_utc"], "2023-07-19-15:27:16.197919789296");
    }
}

fn every_header_is_described() {
    let work = beside("data/headers");
    let described = |name: &str| work.json(&format!("info data/{name}"));
    let (low, mid) = (described("Low_AA0.5_data_header.txt"), described("Mid_Band5a_SB4_data_header.txt"));
    assert!(
        low["kept_channels"] == 216 && low["fft_channels"] == 256 && low["layout"] == "heaps of 32 spectra"
    );
    assert!(
        mid["fft_channels"] == 4096
            && mid["kept_channels"] == 3700
            && mid["sample_time_us"] == 3125.0 / 192.0
    );
    for name in ["Low_AA0.5_weights_header.txt", "Mid_Band5a_SB4_weights_header.txt"] {
        assert_eq!(described(name)["layout"], "a scale and weights for each packet");
    }
    assert_eq!(described("test_vector_dada.hdr")["sample_time_us"], 1.08);
}

/// Channel `channel` of the first polarisation carries a tone, which must come out of the inversion with its phase.
fn ska_heaps_invert(stem: &str, flags: &str, [joined, channel]: [usize; 2], ratio: f64) {
    let work = beside("data/headers");
    let keys = ["data", "weights"].map(|kind| work.read(&format!("data/{stem}_{kind}_header.txt")));
    let recording = heaps::Recording::new(&keys[0], &keys[1]);
    let value = |time: usize, column| {
        if column == 2 * channel { Complex64::cis(0.3 * time as f64) } else { Complex64::ZERO }
    };
    recording.write(&work, 96, value, |_, _| false);
    work.pass(&format!(
        "invert data.dada --weights weights.dada {flags} --fft-length 96 --overlap 32 --gain 1 -o out.npy"
    ));
    let (_, shape, values) = work.load("out.npy");
    let above_zero = (channel % joined) as f64 - (joined - 1) as f64 / 2.0;
    for (index, row) in values.chunks(shape.width()).enumerate() {
        let spectra = 32.0 + index as f64 * ratio / joined as f64;
        let expected = Complex64::cis((0.3 + std::f64::consts::TAU * above_zero / ratio) * spectra);
        assert!((row[channel / joined * 2] - expected).norm() < 0.03, "{stem}: sample {index}");
    }
}

fn real_filters_are_measured() {
    let work = beside("data/filters");
    // Two of the stop bands are highest exactly at their edge, where these figures are a direct sum over the taps.
    let filters = [
        ("PST_filtertaps.txt --channels 256 --oversampling 4/3", 1536.0, 0.026, -62.68),
        ("filt_27_1024_18a.txt --channels 1024 --oversampling 32/27", 9216.0, 0.20, -69.4),
        ("ADE_R6_OSFIR.mat --channels 1536 --oversampling 32/27", 12_287.5, 0.21, -60.0),
    ];
    for (file, centre, ripple, stop_band) in filters {
        let found = work.json(&format!("info data/{file}"));
        assert_eq!(found["centre"], centre);
        assert_abs_diff_eq!(found["ripple_db"].as_f64().unwrap(), ripple, epsilon = 0.03 * ripple);
        assert_abs_diff_eq!(found["stop_band_db"].as_f64().unwrap(), stop_band, epsilon = 0.1);
    }
    assert_eq!(taps::read(Path::new(&work.path("data/FINEPFB.dat")), None).unwrap().taps().len(), 1536);
}

fn a_sampled_sweep_finds_one_wrong_firmware_tap() {
    let work = beside("data/filters");
    let mut taps = taps::read(&work.path("data/PST_filtertaps.txt"), None).unwrap().taps().to_vec();
    taps[700] += 4096.0;
    work.write("bad.txt", taps.iter().map(|tap| format!("{tap}\n")).collect::<String>());
    let found =
        work.json_exiting(1, "purity --preset ska-low-cbf --spectral-taper hann --filter bad.txt --no-tones");
    assert_abs_diff_eq!(found["temporal"]["worst_max_db"].as_f64().unwrap(), -27.6, epsilon = 0.1);
}

fn the_firmware_filter_has_its_purity() {
    let found =
        beside("data/filters").json("purity --preset ska-low --filter data/PST_filtertaps.txt --no-tones");
    assert_abs_diff_eq!(found["temporal"]["worst_max_db"].as_f64().unwrap(), -75.21, epsilon = 0.1);
    assert_abs_diff_eq!(found["temporal"]["worst_total_db"].as_f64().unwrap(), -70.80, epsilon = 0.1);
}

fn the_firmware_filter_has_an_exact_dual() {
    let work = beside("data/filters");
    let (preset, filter) = (Some(ipfb::Preset::SkaLow), Some(work.path("data/PST_filtertaps.txt")));
    let errors = dual::errors_db(&ipfb::Settings { preset, filter, ..Default::default() });
    assert_abs_diff_eq!(errors[..], [-124.0, -168.0, -153.0], epsilon = 2.0);
    let case = "kind = 'round-trip'\npreset = 'ska-low'\nmethod = 'dual'\nchannelizer = ['low', 'mid']\nmax_error_db = -120";
    work.write("case.toml", case);
    work.pass("verify case.toml --filter data/PST_filtertaps.txt --engine cpu");
}

fn both_firmware_filters_leave_the_stations_own_spur() {
    let work = beside("data/filters");
    let filters = "filter = 'data/PST_filtertaps.txt'\nstation_filter = 'data/filt_27_1024_18a.txt'";
    let sweep = "sweeps = 'impulses'\npositions = 24\nfft_length = 128\nengines = 'cpu'\nexpect_failure = 'SKAO-CSP_Low_PST_REQ-697'";
    work.write(
        "case.toml",
        format!("kind = 'purity'\npreset = 'ska-low-cbf'\nstation_channels = '64-71'\n{filters}\n{sweep}"),
    );
    let residual = &work.json("verify case.toml")["outcomes"][0]["temporal"]["residual"];
    // The station's taps leave a spur of up to −57 dB, by the impulse's place within its step. The fine taps leave −75.
    assert!((-65.0..-56.0).contains(&residual["max_db"].as_f64().unwrap()), "{residual}");
}

fn other_tools_layouts_give_their_values() {
    let work = beside("inputs");
    for name in ["caspsr", "medusa", "meerkat", "lfaasp", "order-ftp", "flagged"] {
        let weights = if name == "flagged" { "--weights data/flagged-weights.dada" } else { "" };
        let said = work.exits(0, &format!("convert data/{name}.dada {weights} -o {name}.npy")).1;
        assert!(work.load(&format!("{name}.npy")).2 == work.load(&format!("data/{name}.npy")).2, "{name}");
        assert_eq!(said.contains("2 packets were dropped"), name == "flagged");
    }
    let flags = "--weights data/flagged-weights.dada --fft-length 64 --overlap 8";
    assert_eq!(work.json(&format!("invert data/flagged.dada {flags} -o out.npy"))["dropped_packets"], 2);
    // One of 48 channels, and then 24 of them, are each lost for half of the block.
    let fraction: f64 =
        work.read("out.npy.valid.csv").lines().nth(1).unwrap().split(',').nth(2).unwrap().parse().unwrap();
    assert_abs_diff_eq!(fraction, 1.0 - 25.0 / 96.0, epsilon = 1e-6);
}

fn other_tools_headers_are_understood() {
    let work = beside("inputs");
    let through = |name: &str| {
        work.pass(&format!(
            "channelize data/{name}.dada --preset ska-low --channels 8 -o spectra.dada --force"
        ));
        work.pass("invert spectra.dada --fft-length 64 --overlap 16 -o out.dada --force");
        work.load("out.dada")
    };
    assert_eq!(work.json("info data/mjd-fraction.dada")["start_utc"], "2020-05-31-06:00:00.675000000000");
    assert_eq!(through("order-ftp").0.text("DSB"), Some("1"));

    let (header, _, values) = through("dsb-0-complex");
    let [centre, width, dsb] = ["FREQ", "BW", "DSB"].map(|key| header.require::<f64>(key).unwrap());
    let cycles = (values[1] / values[0]).arg() / std::f64::consts::TAU;
    assert_abs_diff_eq!(centre + width * (cycles - (1.0 - dsb) / 2.0), 396.0, epsilon = 0.01);

    through("stale-keys");
    let header = work.load("spectra.dada").0;
    assert_eq!(["NDAT", "NSTAGE", "NTAP_0"].map(|key| header.text(key)), [None, Some("1"), Some("97")]);
    assert!(std::fs::read(work.path("spectra.dada")).unwrap().windows(6).any(|name| name == b"M\xFCller"));

    let dedisperse = "invert data/bw-disagrees.dada --dm 0.1 -o sharp.dada";
    work.refuses(dedisperse, "TSAMP of 12 µs makes these channels 0.75 MHz wide: give --sample-time 1 if");
    work.pass(&format!("{dedisperse} --sample-time 1"));
    assert_eq!(work.load("sharp.dada").0.text("BW"), Some("0.75"));
}

fn other_tools_taps_are_read_or_refused() {
    let work = beside("inputs");
    let read = |ending: &str| taps::read(&work.path(&format!("data/taps{ending}")), None).unwrap();
    let plain = read(".txt");
    assert_eq!((plain.taps().len(), plain.centre(), plain.sum()), (97, 48.0, 729_396.0));
    for ending in ["-binary.coe", "-decimal.coe", "-one-line.coe", "-octave.mat", "-indexed.csv", ".h"] {
        assert_eq!(read(ending), plain, "{ending}");
    }
    work.refuses("info data/taps-binary.mem", "give --taps-base 2");
    assert_eq!(work.json("info data/taps-binary.mem --taps-base 2"), work.json("info data/taps.txt"));
    work.refuses("info data/taps-typo.txt", "line 1: ");
    work.refuses("info data/taps-matrix.mat", "h is 12 × 8");
}

/// Each release has a folder of the files that it stored.
fn releases() -> Vec<Workspace> {
    let folders = root().unwrap().join("released").read_dir().unwrap();
    let all = Vec::from_iter(folders.map(|folder| beside(folder.unwrap().path().to_str().unwrap())));
    assert!(!all.is_empty());
    all
}

fn released_recordings_open_to_their_stored_values() {
    for work in releases() {
        for name in ["low", "mid", "partial-16-bit"] {
            let expected = format!("data/{name}.inverted.npy");
            assert_matches(&work, &format!("invert data/{name}.dada"), &expected, 1e-6);
        }
        assert_matches(&work, "convert data/inverted-8-bit.dada", "data/inverted-8-bit.npy", 1e-7);
        // The stored time stamps must still line the output up with the input.
        for name in ["low", "mid"] {
            work.pass(&format!("invert data/{name}.dada -o {name}.dada"));
            work.pass(&format!("compare {name}.dada data/noise.dada --max-error-db -60"));
        }
    }
}

/// Every key of `stored` is in `found`, with its value. Rounding errors differ between processors, and a sweep may try
/// more tones than it did.
fn assert_keeps(found: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(keys) => keys.iter().for_each(|(key, stored)| {
            let found = found.get(key).unwrap_or_else(|| panic!("{path}/{key} is gone"));
            if !["machine", "version", "platform", "place", "taps_sha256"].contains(&key.as_str())
                && !key.ends_with("_position")
                && !key.ends_with("_offset")
            {
                assert_keeps(found, stored, &format!("{path}/{key}"));
            }
        }),
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(index, item)| assert_keeps(&found[index], item, path));
        }
        Value::Number(_) if path.ends_with("/tones") => assert!(number(found) >= number(stored), "{path}"),
        Value::Number(_) => {
            assert!((number(found) - number(stored)).abs() < 0.01, "{path}: {found} for {stored}")
        }
        _ => assert_eq!(found, stored, "{path}"),
    }
}

fn released_cases_and_rates_still_serve() {
    for work in releases() {
        let stored: Value = serde_json::from_str(&work.read("data/results.json")).unwrap();
        assert_keeps(&work.json("verify data/case.toml --engine cpu"), &stored, "");
        // The verdict depends on this machine's speed, but the earlier run must be found.
        let words = "bench --preset ska-low --threads 2 --runs 1 --against data/bench.json --json";
        let done = work.command(PROGRAM, words).output().unwrap();
        let rates: Value = serde_json::from_slice(&done.stdout).unwrap();
        assert!(rates["results"][0]["change"]["verdict"].is_string(), "{done:?}");
    }
}

fn trial(name: impl Into<String>, is_possible: bool, test: impl FnOnce() + Send + 'static) -> Trial {
    let run = || {
        test();
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(!is_possible || root().is_none())
}

fn main() {
    let mut trials = vec![
        trial("a_real_recording_comes_back", true, a_real_recording_comes_back),
        trial("meerkat_heaps_are_put_in_time_order", true, meerkat_heaps_are_put_in_time_order),
        trial("other_tools_layouts", true, other_tools_layouts_give_their_values),
        trial("other_tools_headers", true, other_tools_headers_are_understood),
        trial("other_tools_taps", true, other_tools_taps_are_read_or_refused),
        trial("every_header_is_described", true, every_header_is_described),
        trial("low_heaps_invert", true, || ska_heaps_invert("Low_AA0.5", "", [216, 1000], 4.0 / 3.0)),
        trial("mid_heaps_invert", true, || {
            ska_heaps_invert("Mid_Band5a_SB4", "--kept-channels 3885", [3885, 5000], 8.0 / 7.0)
        }),
        trial("both_firmware_filters", true, both_firmware_filters_leave_the_stations_own_spur),
        trial("the_firmware_filter_has_an_exact_dual", true, the_firmware_filter_has_an_exact_dual),
        trial("released_recordings_open", true, released_recordings_open_to_their_stored_values),
        trial("released_cases_and_rates_still_serve", true, released_cases_and_rates_still_serve),
        trial("one_wrong_firmware_tap_is_found", true, a_sampled_sweep_finds_one_wrong_firmware_tap),
        trial("real_filters_are_measured", true, real_filters_are_measured),
        trial("the_firmware_filter_has_its_purity", true, the_firmware_filter_has_its_purity),
    ];
    for engine in engines::ALL {
        let (name, is_available) = (engine.name(), engine.platform(&Options::default()).is_ok());
        trials.push(trial(format!("{name}::dspsr"), is_available, || agrees_with_dspsr(name)));
        trials.extend(GOLDEN.map(|(folder, _)| {
            trial(format!("{name}::invert::{folder}"), is_available, || inverts(folder, name))
        }));
    }
    for (folder, design) in GOLDEN {
        trials.extend(
            ["reference", "cpu"].map(|name| {
                trial(format!("{name}::channelize::{folder}"), true, || channelizes(folder, name))
            }),
        );
        trials.extend(
            design.map(|design| trial(format!("design::{folder}"), true, || designs(folder, design))),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
