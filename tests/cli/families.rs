//! Cases that list values.

use crate::support::Workspace;

const CASE: &str = "kind = 'purity'\npreset = 'ska-low'\nchannels = 16\nengines = 'cpu'\n";

fn column(csv: &str, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let index = reader.headers().unwrap().iter().position(|one| one == heading).expect(heading);
    reader.records().map(|row| row.unwrap()[index].to_owned()).collect()
}

fn plots(work: &Workspace, ending: &str) -> usize {
    let names = work.path("out/plots").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().ends_with(ending)).count()
}

#[test]
fn listed_values_get_columns_and_plots_and_share_a_filter() {
    let work = Workspace::new();
    work.write("sizes.toml", format!("{CASE}overlap = [48, 64]\ndc = ['first-channel', 'centre']"));
    let report = work.json("verify sizes.toml --out out");
    assert_eq!(report["outcomes"][1]["listed"], serde_json::json!({"overlap": 48, "dc": "centre"}));
    let csv = work.read("out/results.csv");
    assert_eq!(column(&csv, "overlap"), ["48", "48", "48", "48", "64", "64", "64", "64"]);
    assert_eq!(column(&csv, "dc")[..4], ["first-channel", "first-channel", "centre", "centre"]);
    // Two requirements against two keys.
    assert_eq!(
        ["-measure.svg", "-filter.svg", "-pass-band.svg"].map(|ending| plots(&work, ending)),
        [4, 1, 1]
    );
    let page = work.read("out/report.html");
    assert!(page.contains("alt=\"SKAO-CSP_Low_PST_REQ-627 against overlap\""));
}

#[test]
fn an_impossible_combination_is_not_run_and_the_rest_are() {
    let work = Workspace::new();
    work.write(
        "sizes.toml",
        format!("{CASE}fft_length = [128, 256]\noverlap = [48, 64]\nsweeps = 'impulses'"),
    );
    let said = work.pass("verify sizes.toml --out out");
    assert!(
        said.contains("sizes[fft_length=128,overlap=64] on cpu, not run: ")
            && said.contains("3 passed, 1 not run"),
        "{said}"
    );
    let csv = work.read("out/results.csv");
    let impossible = column(&csv, "case_verdict").iter().position(|verdict| verdict == "not run").unwrap();
    assert_eq!(["fft_length", "overlap"].map(|key| column(&csv, key).remove(impossible)), ["128", "64"]);
    assert!(work.exits(0, "verify sizes.toml --dry-run").1.contains("overlap=64] cannot be run"));

    (0..2).for_each(|part| drop(work.pass(&format!("verify sizes.toml --shard {part}/2 --out parts"))));
    work.pass("merge parts --out merged");
    assert_eq!(work.read("merged/results.csv"), csv);
}

#[test]
fn a_mistake_is_still_refused() {
    let work = Workspace::new();
    work.write("none.toml", format!("{CASE}fft_length = [258, 260]"));
    work.refuses("verify none.toml", "none.toml:5: FFT length 258");
    work.pass("design single-stage --preset ska-low --channels 16 -o taps.txt");
    work.write("typo.toml", format!("{CASE}filter = ['taps.txt', 'tpas.txt']"));
    work.refuses("verify typo.toml", "tpas.txt");
}

#[test]
fn a_flag_that_overrides_a_list_leaves_no_false_name() {
    let work = Workspace::new();
    work.write("sizes.toml", format!("{CASE}fft_length = [256, 512]\noverlap = [48, 64]"));
    assert_eq!(
        work.pass("verify sizes.toml --overlap 56 --dry-run"),
        "sizes[fft_length=256] on cpu\nsizes[fft_length=512] on cpu\n"
    );
}
