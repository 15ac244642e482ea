//! The dual-filter method.

use approx::assert_abs_diff_eq;
use ipfb::{
    Preset, Settings,
    formats::taps,
    signal::{Complex64, phasor},
};

use crate::{
    dual_table::errors_db,
    support::{Workspace, number},
};

#[test]
fn the_reference_gives_the_errors_that_an_independent_solver_found() {
    let low = Settings { preset: Some(Preset::SkaLow), ..Settings::default() };
    let mid = Settings { preset: Some(Preset::SkaMidModel), channels: Some(256), ..Settings::default() };
    assert_abs_diff_eq!(errors_db(&low)[..], [-124.0, -168.0, -153.0], epsilon = 2.0);
    assert_abs_diff_eq!(errors_db(&mid)[..], [-113.0, -157.0, -151.0], epsilon = 2.0);
}

/// Lopsided taps tell a filter from its reverse, and an even number puts the centre between two samples.
fn write_lopsided_taps(work: &Workspace, lengthened: bool) {
    work.pass("design single-stage --channels 16 --oversampling 4/3 -o designed.txt --force");
    let designed = taps::read(&work.path("designed.txt"), None).unwrap();
    let (taps, mut text) = (designed.taps(), String::new());
    for index in 0..taps.len() + usize::from(lengthened) {
        let tap = |back: usize| taps.get(index.wrapping_sub(back)).copied().unwrap_or(0.0);
        let tilt = 1.0 + 0.2 * (index as f64 / 96.0 - 1.0);
        text += &format!("{}\n", 1e3 * tilt * if lengthened { tap(0) + tap(1) } else { tap(0) });
    }
    work.write("taps.txt", text);
}

#[test]
fn a_file_comes_back_exactly_from_its_header_alone_up_to_its_last_block() {
    let work = Workspace::new();
    for (channelizer, lengthened, kept) in
        [("low", false, ""), ("low", true, "--kept-channels 16"), ("mid", false, ""), ("mid", true, "")]
    {
        write_lopsided_taps(&work, lengthened);
        let bank =
            format!("--channelizer {channelizer} --channels 16 --oversampling 4/3 --filter taps.txt {kept}");
        // The spectra end where a block does, so the last output lies as near as it can to those that `mid` wraps.
        let overlap =
            number(&work.json(&format!("purity {bank} --method dual --dry-run"))["overlap"]) as usize;
        let samples = (3 * 128 + 2 * overlap) * 12 + if channelizer == "low" { 208 } else { 0 };
        work.pass(&format!(
            "generate noise --sample-time 1 --polarisations 2 --samples {samples} -o in.dada --force"
        ));
        work.pass(&format!("channelize in.dada {bank} --force -o spectra.dada"));
        for engine in ["cpu", "reference"] {
            let done = work
                .json(&format!("invert spectra.dada --method dual --engine {engine} -o out.dada --force"));
            assert_eq!(done["unused_spectra"][1], overlap);
            work.pass("compare out.dada in.dada --max-error-db -120");
        }
    }
}

#[test]
fn the_designed_filter_inverts_by_the_manuals_equation() {
    let work = Workspace::new();
    write_lopsided_taps(&work, false);
    let bank = "--channels 16 --oversampling 4/3 --filter taps.txt";
    let facts = work.json(&format!("design dual {bank} --target-db -140 -o dual.npy"));
    work.pass("generate noise --samples 3000 -o in.npy");
    work.pass(&format!("channelize in.npy --channelizer low {bank} --engine reference -o spectra.npy"));
    let (g, margin) = (taps::read(&work.path("dual.npy"), None).unwrap(), number(&facts["margin"]) as usize);
    let (input, spectra) = (work.load("in.npy").2, work.load("spectra.npy").2);
    for (time, sample) in input.iter().enumerate().skip(1200).take(50) {
        let term = |(k, spectrum): (usize, &[Complex64])| {
            let branch: Complex64 =
                (0..).zip(spectrum).map(|(c, value)| value * phasor(c * time as i128, 16)).sum();
            g.taps().get((time + margin).wrapping_sub(12 * k)).unwrap_or(&0.0) * branch / 16.0
        };
        let error = spectra.chunks(16).enumerate().map(term).sum::<Complex64>() - sample;
        assert!(error.norm() < 4e-7, "{error} at {time}");
    }
}

#[test]
fn where_it_cannot_be_exact_it_says_why_and_names_the_other_method() {
    let work = Workspace::new();
    work.save("spectra.npy", None, 16, &vec![Complex64::ONE; 16 * 400]);
    write_lopsided_taps(&work, true);
    let refusals = [
        (
            "invert spectra.npy --channels 16 --oversampling 4/3 -o out.npy",
            "without the channelizer's own taps",
        ),
        ("invert spectra.npy --channels 16 --oversampling 4/3 --filter taps.txt -o out.npy", "half a sample"),
        (
            "invert spectra.npy --preset ska-low --channels 16 --channel-range 2-5 -o out.npy",
            "4 of 16 channels",
        ),
        ("bench --channels 64", "without the channelizer's own taps"),
        ("purity --preset ska-low-cbf", "a partial band, here 216 of 256"),
        ("purity --preset ska-low --output-channels 2", "a partial band"),
        ("purity --preset ska-low --oversampling 1/1", "critically sampled"),
        ("purity --preset ska-low --dm 1 --sky-frequency 100", "with DM 1"),
        ("purity --preset ska-low --spectral-taper hann", "spectral taper"),
        ("purity --preset ska-low-cbf --station-channels 0-3", "two filterbanks"),
        ("purity --preset ska-low --target-db -280", "ask for less"),
    ];
    for (command, reason) in refusals {
        [reason, "use --method fft"]
            .iter()
            .for_each(|words| work.refuses(&format!("{command} --method dual"), words));
    }
    work.refuses(
        "purity --preset ska-low --method dual --overlap 8",
        "overlap has no effect with the dual method",
    );
    work.refuses("purity --preset ska-low --target-db -100", "only with --method dual");
    work.refuses("purity --preset ska-low --method dual --target-db 100", "give a negative number");
    work.refuses("purity --preset ska-low --method dual --engine cpu-staged", "has no dual method");
}

#[test]
fn the_target_bounds_every_impulse_and_tone() {
    for target in [-70.0, -90.0, -110.0] {
        let found = Workspace::new()
            .json(&format!("purity --preset ska-mid --channels 64 --method dual --target-db {target}"));
        let worst =
            number(&found["temporal"]["worst_total_db"]).max(number(&found["spectral"]["worst_total_db"]));
        assert!((target - 25.0..target).contains(&worst), "{worst} for {target}");
    }
}

#[test]
fn it_is_tuned_and_graded() {
    let work = Workspace::new();
    work.write("tuned.toml", work.pass("tune --preset ska-low --channels 32 --method dual --margin-db 45"));
    assert!(work.read("tuned.toml").contains("dual_margin = "));
    work.pass("verify tuned.toml --out results");

    work.pass("generate comb --preset ska-low --channels 32 --method dual -o comb.dada");
    work.pass("channelize comb.dada --preset ska-low --channels 32 -o spectra.dada");
    for (method, status) in [("dual", 0), ("fft", 1)] {
        work.pass(&format!("invert spectra.dada --method {method} -o {method}.dada"));
        work.exits(status, &format!("grade {method}.dada --stimulus comb.dada --method dual --margin-db 60"));
    }
}
