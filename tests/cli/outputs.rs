//! An output loses nothing: no input, no other output, and no noise under a spike.

use std::fs;

use approx::assert_abs_diff_eq;
use ipfb::{reference::signals::gaussian_noise, signal::Complex64};

use crate::support::{PROGRAM, Workspace};

const SMALL: &str = "--preset ska-low --channels 16";

fn with_files() -> Workspace {
    let work = Workspace::new();
    work.pass(&format!("generate impulse --count 2 {SMALL} -o in.dada"));
    work.pass(&format!("channelize in.dada {SMALL} -o spectra.dada"));
    work.pass("invert spectra.dada -o back.dada");
    work
}

fn assert_refused_unchanged(work: &Workspace, words: &str) {
    let contents = || Vec::from_iter(work.files().iter().map(|name| fs::read(work.path(name)).ok()));
    let before = contents();
    work.refuses(&format!("{words} --force"), "give each output a name of its own");
    assert!(contents() == before, "{words}");
}

#[test]
fn no_output_replaces_an_input() {
    let work = with_files();
    work.pass(&format!("design single-stage {SMALL} -o taps.txt"));
    work.pass("invert spectra.dada --shard 0/1 -o part.dada");
    work.write("case.toml", "kind = 'agreement'\nchannels = 16\nengines = 'cpu'");
    work.write("limits.toml", "[[requirement]]\nid = 'spur'\nmeasure = 'tone-max'\nlimit_db = -30");
    work.write("card.toml", "name = 'card'\nmemory_gb_per_s = 460\ngflops = 1e6");
    std::os::unix::fs::symlink("spectra.dada", work.path("soft.dada")).unwrap();
    fs::hard_link(work.path("spectra.dada"), work.path("hard.dada")).unwrap();
    for words in [
        "invert spectra.dada -o spectra.dada",
        "invert spectra.dada -o ./soft.dada",
        "invert spectra.dada -o hard.dada",
        "invert spectra.dada --shard 0/2 -o spectra.dada",
        "invert spectra.dada --valid spectra.dada -o out.dada",
        "invert spectra.dada --filter taps.txt -o taps.txt",
        "convert spectra.dada --output-bits 8 -o spectra.dada",
        "channelize in.dada SMALL -o in.dada",
        "design dual SMALL --filter taps.txt -o taps.txt",
        "generate comb SMALL --filter taps.txt -o taps.txt",
        "merge part.dada -o part.dada",
        "merge part.dada --valid part.dada.part -o out.dada",
        "verify case.toml --csv case.toml",
        "purity SMALL --requirements limits.toml --csv limits.toml",
        "precision SMALL --filter taps.txt --csv taps.txt",
        "tune SMALL --filter taps.txt --csv taps.txt",
        "bench --bounds card.toml --csv card.toml",
        "grade back.dada --stimulus in.dada --csv back.dada",
        "grade back.dada --stimulus in.dada --csv in.dada",
        "grade back.dada --stimulus in.dada --csv in.dada.json",
        "grade back.dada --stimulus in.dada.json --csv in.dada",
    ] {
        assert_refused_unchanged(&work, &words.replace("SMALL", SMALL));
    }
    let redirected = fs::File::open(work.path("spectra.dada")).unwrap();
    let done = work.command(PROGRAM, "invert - -o spectra.dada --force").stdin(redirected).output().unwrap();
    assert!(String::from_utf8_lossy(&done.stderr).contains("standard input"), "{done:?}");
}

#[test]
fn no_output_replaces_another() {
    let work = with_files();
    work.pass("invert spectra.dada --shard 0/1 -o part.dada");
    work.pass(&format!("purity {SMALL} --out results"));
    for words in [
        "invert spectra.dada --valid new.dada -o new.dada",
        "invert spectra.dada --valid back.dada -o back.dada",
        "invert spectra.dada --valid results/../new.dada -o new.dada",
        "invert spectra.dada --valid - -o -",
        "invert spectra.dada --json -o -",
        "merge part.dada --valid new.dada -o new.dada",
        "purity SMALL --out results --csv results/results.json",
        "purity SMALL --out new --csv new/results.json",
        "purity SMALL --json --csv -",
    ] {
        assert_refused_unchanged(&work, &words.replace("SMALL", SMALL));
    }
}

#[test]
fn a_replaced_output_takes_its_valid_fractions_with_it() {
    let work = with_files();
    work.pass("invert spectra.dada --shard 0/1 -o part.dada");
    for command in [
        "invert spectra.dada",
        "invert spectra.dada --zap-channels 3 --valid elsewhere.csv",
        "merge part.dada",
        "convert in.dada",
    ] {
        work.pass("invert spectra.dada --zap-channels 3 -o out.dada --force");
        work.exits(2, "invert spectra.dada --overlap 3 -o out.dada --force");
        assert!(work.read("out.dada.valid.csv").contains("0.9375"));
        work.pass(&format!("{command} -o out.dada --force"));
        assert!(!work.path("out.dada.valid.csv").exists(), "{command}");
    }
}

/// What is said of a conversion to 8 bits, and the integers in the file.
fn as_bytes(samples: &[Complex64]) -> (String, Vec<f64>) {
    let work = Workspace::new();
    work.save("in.dada", Some("TSAMP 1"), 1, samples);
    let said = work.exits(0, "convert in.dada --output-bits 8 -o out.dada").1;
    let bytes = fs::read(work.path("out.dada")).unwrap();
    (said, bytes[4096..].iter().map(|&byte| byte.cast_signed().into()).collect())
}

#[test]
fn a_spike_is_clipped_and_counted_and_the_noise_keeps_its_level() {
    for (length, place, spike) in
        [(100_000, 50_000, 1e3), (100_000, 0, 1e3), (2000, 999, 1e3), (100_000, 31, 1e6)]
    {
        let mut samples = Vec::from_iter(gaussian_noise(1).take(length));
        samples[place].re = spike;
        let (said, mut parts) = as_bytes(&samples);
        assert!(said.contains("and 1 parts clipped") && parts.remove(2 * place) == 127.0, "{spike}: {said}");
        let rms = (parts.iter().map(|part| part * part).sum::<f64>() / parts.len() as f64).sqrt();
        assert_abs_diff_eq!(rms, 16.0, epsilon = 0.1);
    }
}

#[test]
fn an_impulse_with_no_noise_keeps_its_peak() {
    let mut lone = vec![Complex64::ZERO; 100_000];
    lone[50_000].re = 1000.0;
    // An inversion leaves small errors all around an impulse, which are not noise to be kept.
    let inverted = with_files().load("back.dada").2;
    for samples in [lone, inverted] {
        let (said, parts) = as_bytes(&samples);
        assert!(said.contains("and 0 parts clipped") && parts.contains(&127.0), "{said}");
    }
}
