//! The arithmetic and the outputs of `bench`. No test here depends on how fast the machine is.

use approx::assert_relative_eq;

use crate::support::{Workspace, number};

const SHAPE: &str =
    "bench --channels 60 --output-channels 3 --fft-length 64 --overlap 8 --runs 1 --threads 1";

#[test]
fn a_run_is_compared_with_an_earlier_one() {
    let work = Workspace::new();
    let mut earlier = work.json(SHAPE);
    assert!(earlier["results"][0]["correct"] == true && earlier["results"][0]["engine"] == "cpu");
    for (rate, status, verdict) in [(1e9, 1, "slower"), (1e-9, 0, "faster")] {
        earlier["results"][0]["nominal_gbps"] = rate.into();
        work.write("old.json", earlier.to_string());
        assert_eq!(
            work.json_exiting(status, &format!("{SHAPE} --against old.json"))["results"][0]["change"]["verdict"],
            verdict
        );
    }
    work.refuses(&format!("{SHAPE} --input-bits 8 --against old.json"), "timed none of this");
}

#[test]
fn the_real_time_factor_counts_new_samples_of_the_band_alone() {
    let work = Workspace::new();
    work.write("case.toml", "kind = 'throughput'\nband = '1'\nengines = 'cpu'");
    let row = &work.json("verify case.toml")["outcomes"][0]["throughput"];
    // Half of each block is new, and 13,021 of 16,384 channels are the band's 1.6 Gsample/s.
    let expected = number(&row["nominal_gbps"]) / 64.0 * 0.5 * (13_021.0 / 16_384.0) / 1.6;
    assert_relative_eq!(number(&row["real_time_factor"]), expected, max_relative = 1e-9);
    assert_relative_eq!(number(&row["real_time_gbps"]), expected * 51.2, max_relative = 1e-9);
}

#[test]
fn the_bands_take_a_dm() {
    let plans = Workspace::new().pass("bench --table bands --dm 30 --dry-run --json");
    let low: serde_json::Value =
        serde_json::Deserializer::from_str(&plans).into_iter().next().unwrap().unwrap();
    // From 50.4 down to 50 MHz is 0.787 s, or 3,888 spectra, on top of the taper's 48.
    assert!(low["dm"] == 30.0 && low["overlap"] == 3936 && low["fft_length"] == 16_384, "{low}");
}

#[test]
fn a_device_on_paper_gets_bounds_for_every_band() {
    let work = Workspace::new();
    work.write(
        "card.toml",
        "name = 'card'\nmemory_gb_per_s = 460\ngflops = 1e6\non_chip_bytes = 4e7\nwatts = 150",
    );
    let bounds = &work.json("bench --bounds card.toml --out results")["bounds"];
    // In one pass, each of Low's 0.8 Gsample/s is read as 4 bytes, and 3/4 of it written as 8.
    assert_relative_eq!(
        number(&bounds[0]["most_real_time_factor"]),
        460.0 / (0.8 * 10.0),
        max_relative = 1e-9
    );
    assert!(bounds[6]["band"] == "5b" && work.read("results/tables.md").contains("upper bound"));
    work.write("card.toml", "name = 'card'\nmemory_gb_per_s = 0\ngflops = 1");
    work.refuses("bench --bounds card.toml", "memory_gb_per_s is 0");
}

#[test]
fn the_roofline_counts_the_second_kernel_of_a_split_transform() {
    let row = Workspace::new().json("bench --channels 16 --fft-length 64 --overlap 8 --runs 1")["results"][0]
        .take();
    let bytes = |kernels: usize| {
        let kernel = serde_json::json!({
            "name": "kernel", "seconds": 1, "registers": 64, "local_bytes": 0, "shared_bytes": 0, "occupancy": 0.5
        });
        let mut row = row.clone();
        row["steps"] = vec![kernel; kernels].into();
        serde_json::from_value::<ipfb::bench::Benchmark>(row).unwrap().cost().bytes
    };
    // Three quarters of the spectra are new, and the third kernel reads and writes 8 bytes for each of their values.
    assert_eq!([bytes(2), bytes(3)], [24.5, 24.5 + 12.0]);
}
