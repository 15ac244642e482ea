//! The SKA's recordings with its public taps and headers.
//!
//! `IPFB_CONFORMANCE_DATA` names the folder that holds `data/`; without it these tests are ignored.

#[path = "support/heaps.rs"]
mod heaps;
mod support;
#[path = "support/telescopes.rs"]
mod telescopes;

use std::path::PathBuf;

use approx::assert_relative_eq;
use libtest_mimic::{Arguments, Trial};
use support::Workspace;
use telescopes::{observe_low, read_taps};

const FINE_TAPS: &str = "data/filters/PST_filtertaps.txt";
const STATION_TAPS: &str = "data/filters/filt_27_1024_18a.txt";

fn root() -> Option<PathBuf> {
    std::env::var_os("IPFB_CONFORMANCE_DATA").map(|root| std::path::absolute(root).unwrap())
}

fn low_joins_in_phase_and_is_pure_with_its_taps(work: &Workspace) {
    let sky = observe_low(work, read_taps(work, STATION_TAPS), read_taps(work, FINE_TAPS));
    let judge = |flags: &str| {
        work.pass(&format!(
            "invert data.dada --weights weights.dada --output-channels 1 {flags} -o out.dada --force"
        ));
        sky.judge(work, "out.dada", 0)
    };
    // Only the two filters' ripple is left.
    let (bare_db, level) = judge("");
    assert!(bare_db < -38.0, "{bare_db}");
    for flags in ["", "--preset ska-low-cbf", "--station-channels 192-196"] {
        let (error_db, own_level) =
            judge(&format!("--filter {FINE_TAPS} --station-filter {STATION_TAPS} {flags}"));
        assert!(error_db < -55.0, "{flags}: {error_db}");
        assert_relative_eq!(own_level, level, max_relative = 0.02);
    }
}

fn the_public_headers_need_no_other_flags(work: &Workspace) {
    let info = |stem: &str, flags: &str| {
        let found = work.json(&format!("info data/headers/{stem}_data_header.txt {flags}"));
        assert!(found["cannot_invert"].is_null(), "{flags}: {found}");
        found
    };
    let taps = format!("--filter {FINE_TAPS} --station-filter {STATION_TAPS}");
    for (flags, outputs) in [("", 96), ("--output-channels 1", 1), ("--output-channels 12", 12)] {
        for taps in ["", &taps] {
            let found = info("Low_AA0.5", &format!("{flags} {taps}"));
            assert_eq!(found["output_channels"], outputs);
            assert!(found["assumed"].to_string().contains("off the station's grid"), "{found}");
        }
    }
    assert_eq!(info("Mid_Band5a_SB4", "")["output_channels"], 3);
    for outputs in [1, 2, 3, 4, 5, 7, 9, 37, 63, 5000, 11_655] {
        let found = info("Mid_Band5a_SB4", &format!("--output-channels {outputs}"));
        assert!(found["output_channels"] == outputs && found["fft_channels"] == 4096, "{found}");
        assert_eq!(found["assumed"].to_string().contains("remainder"), 11_655 % outputs > 0);
    }
}

fn trial(name: &str, test: fn(&Workspace)) -> Trial {
    let run = move || {
        let work = Workspace::new();
        std::os::unix::fs::symlink(root().unwrap().join("data"), work.path("data")).unwrap();
        test(&work);
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(root().is_none())
}

fn main() {
    let trials = vec![
        trial("low_joins_in_phase_and_is_pure_with_its_taps", low_joins_in_phase_and_is_pure_with_its_taps),
        trial("the_public_headers_need_no_other_flags", the_public_headers_need_no_other_flags),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
