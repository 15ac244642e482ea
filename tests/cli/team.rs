//! What a team's CI needs: JUnit, earlier results, and one folder of cases for every command.

use std::fs::create_dir_all;

use crate::support::{Workspace, number};

const CASE: &str = "kind = 'purity'\npreset = 'ska-low'\nchannels = 16\nengines = 'cpu'\n";

fn limit(id: &str, limit_db: i32) -> String {
    format!("[[requirement]]\nid = '{id}'\nmeasure = 'tone-max'\nlimit_db = {limit_db}\n")
}

/// Two folders, with two cases that pass, one that fails and one that cannot run.
fn with_cases() -> Workspace {
    let work = Workspace::new();
    ["cases/pure", "cases/right"].into_iter().for_each(|folder| create_dir_all(work.path(folder)).unwrap());
    work.write("cases/pure/good.toml", format!("{CASE}sweeps = 'impulses'"));
    work.write("cases/pure/bad.toml", format!("{CASE}taper = 'none'\nname = 'pure/a <&\"> b'"));
    work.write("cases/right/small.toml", "kind = 'agreement'\nchannels = 4\nengines = ['cpu', 'cuda']");
    work
}

#[test]
fn junit_has_a_test_for_each_verdict() {
    let work = with_cases();
    work.exits(1, "verify cases --device 99 --junit verdicts.xml");
    let xml = work.read("verdicts.xml");
    // The requirement that was left out is skipped too.
    let counts = ["<testsuite ", "<testcase ", "<failure ", "<skipped "].map(|tag| xml.matches(tag).count());
    assert_eq!(counts, [2, 5, 1, 2], "{xml}");
    assert!(xml.contains("a &lt;&amp;&quot;&gt; b on cpu") && xml.contains("REQ-697 failed"), "{xml}");
    work.refuses("verify cases --junit verdicts.xml", "--force");
    work.refuses("verify cases --junit same --csv same", "same");

    let widths = "precision cases/pure/good.toml --junit - --together output=";
    assert!(work.exits(1, &format!("{widths}int4")).0.contains("<failure "));
    assert!(work.pass(&format!("{widths}int16")).contains("failures=\"0\""));
}

#[test]
fn the_terminal_shows_failures_and_folders_unless_asked_for_all() {
    let work = with_cases();
    let (short, _) = work.exits(1, "verify cases --device 99");
    let row = |folder: &str| short.lines().find(|line| line.trim_start().starts_with(folder)).unwrap();
    assert!(row("pure ").split_whitespace().take(3).eq(["pure", "1", "1"]), "{short}");
    assert!(short.contains("pure/a <&\"> b") && !short.contains("pure/good"), "{short}");
    assert!(work.exits(1, "verify cases --device 99 --all").0.contains("pure/good"));
}

#[test]
fn lost_margin_fails_although_every_limit_is_met() {
    let work = Workspace::new();
    work.write("case.toml", format!("{CASE}sweeps = 'impulses'"));
    work.pass("verify case.toml --out old");
    assert!(
        work.pass("verify case.toml --against old/results.json")
            .contains("0 lost margin, 0 fail by more, 0 gained, 1 are")
    );

    work.pass("verify case.toml --overlap 32 --out worse");
    let report =
        work.json_exiting(1, "verify case.toml --overlap 32 --against old --out new --junit new.xml");
    let change = &report["changes"]["checks"][0];
    assert_eq!((&change["trend"], &change["new"]["passed"]), (&"lost".into(), &true.into()));
    assert!(number(&change["new"]["measured"]) > number(&change["old"]["measured"]) + 0.1);
    assert!(
        work.read("new/report.html").contains(">LOST<")
            && work.read("new.xml").contains("REQ-697 lost margin")
    );
    assert!(work.pass("verify case.toml --against worse").contains("1 gained"));

    work.pass("verify case.toml --overlap 32 --against old --shard 0/1 --out parts");
    work.exits(1, "merge parts");
}

#[test]
fn earlier_results_that_cannot_be_compared_are_refused_or_named() {
    let work = with_cases();
    work.pass("verify cases --only good --only small --engine cpu --out old");
    work.refuses("verify cases/pure/bad.toml --against old", "none of these cases");
    work.refuses("verify cases --against cases/pure/good.toml", "no results of cases");
    work.write("cases/pure/good.toml", format!("{CASE}sweeps = 'tones'"));
    let said = work.pass("verify cases --only good --against old");
    for line in [
        "New: SKAO-CSP_Low_PST_REQ-627",
        "No longer measured: SKAO-CSP_Low_PST_REQ-697",
        "Not in this run: right/small on cpu",
    ] {
        assert!(said.contains(line), "{said}");
    }
}

#[test]
fn requirements_lie_beside_the_cases() {
    let work = Workspace::new();
    create_dir_all(work.path("cases")).unwrap();
    work.write("cases/loose.toml", limit("LOOSE", -30));
    work.write("cases/own.toml", format!("{CASE}requirements = 'loose.toml'"));
    work.write("cases/plain.toml", CASE);
    assert!(work.pass("verify cases").contains("2 passed"));

    work.write("cases/requirements.toml", limit("STRICT", -100));
    let (said, _) = work.exits(1, "verify cases");
    assert!(
        said.contains("plain on cpu, FAILED: STRICT failed") && said.contains("1 FAILED, 1 passed"),
        "{said}"
    );
    assert!(work.exits(1, "purity cases/plain.toml").0.contains("STRICT failed"));
    work.pass("purity cases/plain.toml --requirements cases/loose.toml");
    work.refuses("verify cases/loose.toml", "this holds requirements");
}

#[test]
fn a_case_file_serves_purity_tune_and_precision() {
    let work = Workspace::new();
    create_dir_all(work.path("cases")).unwrap();
    work.pass("design single-stage --preset ska-low --channels 16 --taps-per-channel 14 -o cases/taps.txt");
    work.write("cases/ours.toml", format!("{CASE}filter = 'taps.txt'\nmargin_db = 1\noverlap = [48, 64]"));
    let flags = "--preset ska-low --channels 16 --filter cases/taps.txt --margin-db 1 --overlap 64";
    for (command, key) in [("purity", "requirements"), ("precision --together taps=int16", "together")] {
        let from_file = work.json(&format!("{command} cases/ours.toml --overlap 64"));
        assert_eq!(from_file[key], work.json(&format!("{command} {flags}"))[key]);
        assert!(from_file[key].is_array());
    }
    work.pass("tune cases/ours.toml --overlap 48 --out tuned");
    work.pass("purity tuned/winner.toml");
    work.exits(1, "tune tuned/winner.toml --margin-db 200");

    work.refuses("purity cases/ours.toml", "choose a value for overlap");
    work.refuses("purity cases/ours.toml --overlap 64 --dual-margin 9", "--dual-margin has no effect");
    work.write("other.toml", "kind = 'agreement'\nchannels = 4");
    work.refuses("tune other.toml", "give a purity case");
    work.write("lost.toml", format!("{CASE}lost_channels = '3'"));
    work.refuses("precision lost.toml", "lost_channels has no effect");
}
