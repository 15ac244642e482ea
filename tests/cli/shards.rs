//! Jobs in parts, and `merge`.

use std::fs;

use ipfb::{plan::Observation, signal::Complex64};
use serde_json::Value;

use crate::{recordings, support::Workspace};

fn with_spectra() -> Workspace {
    let work = Workspace::new();
    work.pass("generate noise --sample-time 1 --polarisations 2 --samples 60000 -o in.dada");
    work.pass("channelize in.dada --preset ska-low --channels 64 -o spectra.dada");
    work
}

/// Checks that three parts merge into the bytes of one run.
fn assert_same_bytes(work: &Workspace, job: &str, axis: &str, ending: &str) {
    work.pass(&format!("invert {job} -o whole.{ending} --force"));
    for index in 1..=3 {
        work.pass(&format!(
            "invert {job} --shard {index}/3 --shard-by {axis} --threads {index} -o {index}.{ending} --force"
        ));
    }
    work.pass(&format!(
        "merge 2.{ending} 3.{ending}.part 1.{ending} 1.{ending}.part -o merged.{ending} --force"
    ));
    let bytes = |name: &str| {
        ["", ".valid.csv"].map(|more| fs::read(work.path(&format!("{name}.{ending}{more}"))).ok())
    };
    assert!(bytes("whole") == bytes("merged"), "{job} by {axis} into {ending}");
}

#[test]
fn parts_of_a_recording_merge_into_the_same_bytes() {
    let work = with_spectra();
    assert_same_bytes(&work, "spectra.dada --method dual", "time", "dada");
    assert_same_bytes(&work, "spectra.dada --engine reference", "time", "npy");
    for (axis, ending) in [("time", "dada"), ("frequency", "dada"), ("frequency", "npy")] {
        assert_same_bytes(&work, "spectra.dada --output-channels 16", axis, ending);
        assert_same_bytes(&work, "spectra.dada --output-channels 4 --dm 20", axis, ending);
    }
    for axis in ["time", "frequency"] {
        assert_same_bytes(
            &work,
            "spectra.dada --output-channels 8 --output-bits 8 --zap-channels 3,40-45",
            axis,
            "dada",
        );
    }
}

#[test]
fn parts_of_heaps_keep_their_scales_and_lost_packets() {
    let work = Workspace::new();
    let value = |time: usize, column: usize| Complex64::cis((time * time + 7 * column) as f64);
    recordings::low().write(&work, 160, value, |heap, packet| (heap + packet) % 7 == 0);
    let job = "data.dada --weights weights.dada --fft-length 32 --overlap 4 --output-channels 6";
    for axis in ["time", "frequency"] {
        assert_same_bytes(&work, job, axis, "dada");
        let dropped = |command: &str| {
            work.json(&format!("{command} -o again.dada --force"))["dropped_packets"].as_u64()
        };
        assert!(dropped("merge .") == dropped(&format!("invert {job}")) && dropped("merge .") > Some(0));
    }
}

#[test]
fn parts_reach_across_the_files_of_an_observation() {
    let work = with_spectra();
    let bytes = fs::read(work.path("spectra.dada")).unwrap();
    let samples = &bytes[bytes.len() - 1200 * 1024..];
    for (index, piece) in samples.chunks(250 * 1024).enumerate() {
        let keys = format!("NBIT 32\nNDIM 2\nNPOL 2\nNCHAN 64\nTSAMP 48\nOBS_OFFSET {}", index * 250 * 1024);
        work.write_dada(&format!("f{index}.dada"), &keys, piece);
    }
    assert_same_bytes(
        &work,
        "f3.dada f0.dada f1.dada f4.dada f2.dada --preset ska-low --channels 64",
        "time",
        "dada",
    );
}

#[test]
fn each_part_is_a_recording_with_its_own_time_and_frequency() {
    let work = with_spectra();
    work.pass("invert spectra.dada --shard 1/2 -o late.dada");
    work.pass("compare late.dada in.dada --max-error-db -65");

    let band = |name: &str, flags: &str| {
        work.pass(&format!("invert spectra.dada --output-channels 4 {flags} -o {name}"));
        let (header, shape, _) = work.load(name);
        let Observation { frequency, bandwidth, .. } = header.observation(shape).unwrap();
        let [centre, width] = [frequency, bandwidth].map(|megahertz| megahertz.unwrap().to_f64());
        [centre - width / 2.0, centre + width / 2.0]
    };
    let ([low, high], top) = (band("all.dada", ""), band("top.dada", "--shard 3/4 --shard-by frequency"));
    assert_eq!(top, [high - (high - low) / 4.0, high]);
}

#[test]
fn parts_that_are_missing_repeated_damaged_or_of_another_job_are_refused() {
    let work = with_spectra();
    work.pass("generate noise --sample-time 1 --polarisations 2 --samples 60000 --seed 2 -o other-in.dada");
    work.pass("channelize other-in.dada --preset ska-low --channels 64 -o other.dada");
    let parts = [
        ("a", "spectra.dada --shard 0/2"),
        ("b", "spectra.dada --shard 1/2"),
        ("third", "spectra.dada --shard 1/3"),
        ("untapered", "spectra.dada --shard 1/2 --taper none"),
        ("staged", "spectra.dada --shard 1/2 --engine cpu-staged"),
        ("foreign", "other.dada --shard 1/2"),
    ];
    parts.iter().for_each(|(name, job)| drop(work.pass(&format!("invert {job} -o {name}.dada"))));
    let refuses = |parts: &str, reason| work.refuses(&format!("merge {parts} -o out.dada"), reason);
    refuses("a.dada", "missing: run --shard 1/2");
    refuses("a.dada b.dada a.dada", "part 0/2 is repeated");
    refuses("a.dada third.dada", "parts of one split");
    ["untapered", "staged", "foreign"]
        .iter()
        .for_each(|name| refuses(&format!("a.dada {name}.dada"), "other settings"));
    refuses("a.dada in.dada", "not a part");
    work.refuses("merge a.dada b.dada", "give -o FILE");
    work.refuses("merge a.dada b.dada -o out.npy", "ipfb convert");
    work.refuses("merge a.dada b.dada -o in.dada", "the file exists");
    work.refuses("invert spectra.dada --shard 0/99 -o c.dada", "7 blocks cannot be split");
    work.refuses("invert spectra.dada --shard 0/2 --shard-by frequency -o c.dada", "--shard-by time");
    work.refuses("invert spectra.dada --shard 0/2 -o -", "a file's name");
    for (name, reason) in [("b.dada", "has changed"), ("b.dada.part", "damaged or cut short")] {
        let bytes = fs::read(work.path(name)).unwrap();
        let mut damaged = bytes.clone();
        damaged[bytes.len() / 2] ^= 1;
        work.write(name, damaged);
        refuses("a.dada b.dada", reason);
        work.write(name, &bytes[..bytes.len() - 8]);
        refuses("a.dada b.dada", reason);
    }
}

#[test]
fn parts_of_a_study_merge_into_the_same_figures_and_plots() {
    let jobs = [
        ("purity --preset ska-low", 0),
        ("purity --preset ska-low --channels 32 --kept-channels 24", 1),
        ("precision --preset ska-low --channels 32 --points taps,output --formats int2,int9,int12,f16", 0),
        (
            "verify --only agreement/ska-low --only known-bad/no-taper --only round-trip/any-start --only timing/",
            0,
        ),
    ];
    for (job, status) in jobs {
        let work = Workspace::new();
        let whole = work.json_exiting(status, &format!("{job} --out whole"));
        (0..3).for_each(|index| drop(work.pass(&format!("{job} --shard {index}/3 --out parts"))));
        assert_eq!(work.json_exiting(status, "merge parts --out merged"), whole, "{job}");
        let plots = |folder: &str| {
            let files = ["", "/plots"]
                .map(|more| fs::read_dir(work.path(&format!("{folder}{more}"))))
                .into_iter()
                .flatten()
                .flatten();
            let svgs = files
                .map(|file| file.unwrap().path())
                .filter(|path| path.extension().is_some_and(|end| end == "svg"));
            svgs.map(|path| fs::read_to_string(path).unwrap()).collect::<std::collections::BTreeSet<_>>()
        };
        assert!(!plots("whole").is_empty() && plots("whole") == plots("merged"), "{job}");
    }
}

#[test]
fn rates_survive_a_merge() {
    let work = Workspace::new();
    work.pass("verify --only throughput/band-low --engine cpu --shard 0/1 --out parts");
    let rate: &Value = &work.json("merge parts --out merged")["outcomes"][0]["throughput"];
    assert!(
        rate["band"] == "Low"
            && rate["real_time_factor"].as_f64() > Some(0.0)
            && rate["steps"][0]["name"].is_string()
    );
}

#[test]
fn a_study_is_not_merged_across_a_change_of_its_taps() {
    let work = Workspace::new();
    let design = |taps: usize| {
        work.pass(&format!(
            "design single-stage --preset ska-low --taps-per-channel {taps} -o taps.txt --force"
        ))
    };
    let part = |index: usize| {
        work.pass(&format!("purity --preset ska-low --filter taps.txt --shard {index}/2 --out parts --force"))
    };
    drop((design(12), part(0), design(13), part(1)));
    work.refuses("merge parts", "other settings, files or engines");
    drop((part(0), design(12)));
    work.refuses("merge parts", "have changed since");
    work.refuses("purity --preset ska-low --shard 0/2", "give --out DIR");
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_mpi_ranks_do_not_each_do_the_whole_job() {
    let launched = |flags: &str| {
        let mut command =
            Workspace::new().command(crate::support::PROGRAM, &format!("purity --preset ska-low {flags}"));
        command.current_dir("/").env("OMPI_COMM_WORLD_SIZE", "2").output().unwrap()
    };
    assert!(String::from_utf8_lossy(&launched("").stderr).contains("--features mpi"));
    assert!(launched("--no-mpi").status.success());
}
