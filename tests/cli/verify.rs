//! Users' own cases, and the folder of results.

use crate::support::Workspace;

const CASE: &str = "kind = 'purity'\npreset = 'ska-low'\nchannels = 16\nengines = ['cpu', 'cpu-staged']\n";

#[test]
fn a_name_stays_text_in_every_file() {
    let work = Workspace::new();
    work.write("case.toml", format!("{CASE}name = ['<script>alert(1)</script>', '=1+1', '../../escape']"));
    work.pass("verify case.toml --out results");
    let (page, table) = (work.read("results/report.html"), work.read("results/results.csv"));
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;") && !page.contains("src=\"http"));
    assert!(table.contains("\n'=1+1") && !table.contains("\n="));
    assert_eq!(work.files(), ["case.toml", "results"]);
    assert_eq!(work.path("results/plots").read_dir().unwrap().count(), (3 * 6 + 2) * 2);
    assert!(work.read("results/results.json").starts_with("{\n  \"format_version\": 1,"));
}

#[test]
fn earlier_results_are_kept() {
    let work = Workspace::new();
    work.write("case.toml", "kind = 'agreement'\nchannels = 4");
    (0..2).for_each(|_| drop(work.pass("verify case.toml")));
    assert!(
        work.path("ipfb-results/run-1/report.html").exists()
            && work.path("ipfb-results/run-2/report.html").exists()
    );
    work.refuses("verify case.toml --out ipfb-results/run-1", "--force");
    work.pass("verify case.toml --out ipfb-results/run-1 --force");
}

#[test]
fn a_failure_that_is_expected_must_happen() {
    let work = Workspace::new();
    work.write(
        "case.toml",
        format!("{CASE}sweeps = 'impulses'\nexpect_failure = 'SKAO-CSP_Low_PST_REQ-697'"),
    );
    assert!(work.exits(1, "verify case.toml").0.contains("was expected to fail, and did not"));
    assert!(work.pass("verify case.toml --taper none").contains("2 failed as expected"));
}

#[test]
fn a_setting_that_cannot_work_is_shown_with_its_line() {
    let work = Workspace::new();
    work.write("case.toml", format!("\u{feff}{CASE}fft_length = 260\n").replace('\n', "\r\n"));
    work.refuses("verify case.toml", "case.toml:5: FFT length 260");
}

#[test]
fn an_engine_that_is_missing_is_not_run_and_never_passes() {
    let work = Workspace::new();
    work.write("case.toml", "kind = 'agreement'\nchannels = 4");
    let report = work.json("verify case.toml --device 99");
    let status =
        |outcome: &serde_json::Value| format!("{} {}", outcome["engine"], outcome["status"]).replace('"', "");
    let statuses: Vec<String> = report["outcomes"].as_array().unwrap().iter().map(status).collect();
    assert_eq!(statuses, ["cpu-staged passed", "cpu passed", "cuda-staged not-run", "cuda not-run"]);
}

#[test]
fn a_rate_that_is_not_reached_fails() {
    let work = Workspace::new();
    work.write("case.toml", "kind = 'throughput'\nchannels = 4\nengines = 'cpu'\nmin_nominal_gbps = 1e9");
    assert!(work.exits(1, "verify case.toml").0.contains("nominal rate failed"));
}
