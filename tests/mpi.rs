//! The program under Open MPI's `mpirun`.

mod support;

use std::{fs, process::Output};

use serde_json::Value;
use support::{PROGRAM, Workspace};

/// Starts a rank for each of `commands`.
fn mpirun(work: &Workspace, commands: &[&str]) -> Output {
    let mut mpirun =
        work.command("mpirun", "--oversubscribe --allow-run-as-root --timeout 300 --mca btl self,vader");
    for (rank, command) in commands.iter().enumerate() {
        mpirun.args((rank > 0).then_some(":")).args(["-n", "1", PROGRAM]).args(command.split_whitespace());
    }
    mpirun.output().expect("mpirun is installed")
}

fn passes(work: &Workspace, ranks: usize, command: &str) -> Vec<u8> {
    let done = mpirun(work, &vec![command; ranks]);
    assert!(done.status.success(), "{ranks} ranks of {command}: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

fn with_spectra() -> Workspace {
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --polarisations 2 --samples 400000 -o in.dada");
    work.pass("channelize in.dada --preset ska-low -o spectra.dada");
    work
}

#[test]
fn any_number_of_ranks_inverts_to_the_same_bytes() {
    let work = with_spectra();
    for flags in ["", "--method dual --output-bits 8", "--output-channels 8 --shard-by frequency"] {
        let alone = flags.trim_end_matches("--shard-by frequency");
        work.pass(&format!("invert spectra.dada {alone} -o alone.dada --force"));
        for ranks in 1..=3 {
            passes(&work, ranks, &format!("invert spectra.dada {flags} -o ranks.dada --force"));
            assert!(
                fs::read(work.path("ranks.dada")).unwrap() == fs::read(work.path("alone.dada")).unwrap(),
                "{ranks}: {flags}"
            );
        }
    }
    assert_eq!(work.files(), ["alone.dada", "in.dada", "ranks.dada", "spectra.dada"]);
}

#[test]
fn any_number_of_ranks_finds_the_same_figures() {
    let work = Workspace::new();
    let jobs = [
        ("purity --preset ska-low", &["temporal", "spectral", "requirements"][..]),
        (
            "precision --preset ska-low --channels 32 --points channels --formats int6,int12,f16",
            &["alone", "together"],
        ),
        ("verify --only round-trip/any-filter --out results --force", &["outcomes"]),
    ];
    for (job, keys) in jobs {
        let alone = work.json(job);
        for ranks in 1..=3 {
            let found: Value =
                serde_json::from_slice(&passes(&work, ranks, &format!("{job} --json"))).unwrap();
            keys.iter().for_each(|key| {
                assert!(!alone[key].is_null() && found[key] == alone[key], "{ranks} of {job}: {key}")
            });
        }
    }
    assert_eq!(mpirun(&work, &["purity --preset ska-low --taper none"; 2]).status.code(), Some(1));
}

#[test]
fn a_rank_that_fails_fails_the_job_and_leaves_no_output() {
    let work = with_spectra();
    let mut bytes = fs::read(work.path("spectra.dada")).unwrap();
    let late = bytes.len() - 400 * 4096;
    bytes[late..][..4].copy_from_slice(&f32::NAN.to_le_bytes());
    work.write("spoilt.dada", bytes);
    let failures = [
        (["invert spoilt.dada -o out.dada"; 2], "is NaN"),
        (
            ["invert spectra.dada -o out.dada", "invert spectra.dada --overlap 32 -o out.dada"],
            "rank 1 has other settings",
        ),
        (["invert spectra.dada -o out.dada", "invert absent.dada -o out.dada"], "absent.dada"),
        (
            ["purity --preset ska-low --out out", "purity --preset ska-low --seed 2 --out out"],
            "rank 1 has other settings",
        ),
    ];
    for (commands, reason) in failures {
        let done = mpirun(&work, &commands);
        let said = String::from_utf8_lossy(&done.stderr);
        assert!(!done.status.success() && said.contains(reason), "{commands:?}: {said}");
        // A rank that the launcher kills outright can leave a hidden file, but none under the output's name.
        let visible: Vec<_> = work.files().into_iter().filter(|name| !name.starts_with(".ipfb-")).collect();
        assert_eq!(visible, ["in.dada", "spectra.dada", "spoilt.dada"]);
    }
}
