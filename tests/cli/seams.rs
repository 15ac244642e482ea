//! A recording is asked for its own phase origin and convention.

mod bank;
mod properties;

use std::{f64::consts::TAU, fs};

use ipfb::{
    reference::signals::gaussian_noise,
    signal::{Agreement, Complex64},
};

use self::bank::{Bank, Convention, filtered};
use crate::support::{PROGRAM, Workspace, number};

const SIZES: &str = "--channels 32 --oversampling 4/3 --filter taps.txt";
const BLOCK: &str = "--fft-length 256 --overlap 64";

/// The error of `found`, against as much of `expected` as it covers.
fn error_db(found: &[Complex64], expected: &[Complex64]) -> f64 {
    Agreement::normalised(found, &expected[..found.len()]).error_db()
}

fn write_taps(work: &Workspace, name: &str, bank: Bank) {
    work.write(name, bank.filter().iter().map(|tap| format!("{tap:e}\n")).collect::<String>());
}

/// Noise that has been through a bank, whose taps are in `taps.txt`.
struct Recording {
    work: Workspace,
    bank: Bank,
    series: Vec<Complex64>,
    spectra: Vec<Complex64>,
}

impl Recording {
    fn new(bank: Bank) -> Self {
        let work = Workspace::new();
        write_taps(&work, "taps.txt", bank);
        let series = Vec::from_iter(gaussian_noise(1).take(bank.samples_for(1100)));
        Self { work, bank, spectra: bank.spectra(&series), series }
    }

    fn usual() -> Self {
        Self::new(Bank::new(32, [4, 3]))
    }

    /// Saves all but the first spectra, with these keys as well as its sizes, or with no header.
    fn save(&self, name: &str, keys: Option<&str>, lost: usize) {
        let sizes = "UTC_START 2025-01-01-00:00:00\nTSAMP 24\nFREQ 100\nBW 1\nOS_FACTOR 4/3\nNSTAGE 1\nNCHAN_PFB_0 32";
        let header = keys.map(|keys| format!("{sizes}\nPFB_NCHAN 32\n{keys}"));
        self.work.save(
            name,
            header.as_deref(),
            self.bank.channels,
            &self.spectra[lost * self.bank.channels..],
        );
    }

    /// Inverts spectra that lack this many at their start. Gives the error, and what was said.
    fn invert(&self, words: &str, lost: usize) -> (f64, String) {
        let (_, notes) = self.work.exits(0, &format!("invert {words} {BLOCK} -o out.npy --force"));
        let first = (self.bank.taps - 1) / 2 + (lost + 64) * self.bank.decimation();
        (error_db(&self.work.load("out.npy").2, &self.series[first..]), notes)
    }

    /// Checks that the seams make an inversion right, that it says so, and that it is wrong without them.
    fn is_put_right(&self, words: &str, lost: usize) {
        let (error, notes) = self.invert(words, lost);
        assert!(
            error < -60.0 && notes.contains("as the seams between channels show"),
            "{words}: {error} dB\n{notes}"
        );
        let (error, notes) = self.invert(&format!("{words} --no-seams"), lost);
        assert!(error > -10.0 && !notes.contains("seams"), "{words} --no-seams: {error} dB\n{notes}");
    }
}

/// The flag and its value in a message.
fn advice(message: &str, flag: &str) -> String {
    let (_, rest) = message.split_once(flag).unwrap_or_else(|| panic!("no {flag} in: {message}"));
    format!("{flag} {}", rest.split([' ', ';', ',', ')']).nth(1).unwrap())
}

#[test]
fn a_header_with_only_taps_gets_the_origin_of_their_centre() {
    let usual = Bank::new(32, [4, 3]);
    for taps in [usual.taps + 32, usual.taps + 31] {
        let recording = Recording::new(Bank { taps, ..usual });
        let taps = Vec::from_iter(recording.bank.filter().iter().map(|tap| format!("{tap:.6e}")));
        let keys = format!("NTAP_0 {}\nCOEFF_0 {}", taps.len(), taps.join(","));
        let mut bytes = format!(
            "HDR_SIZE 16384\nNBIT 64\nNDIM 2\nNPOL 1\nNCHAN 32\nPFB_NCHAN 32\nOS_FACTOR 4/3\nNSTAGE 1\nNCHAN_PFB_0 32\n{keys}\n"
        )
        .into_bytes();
        bytes.resize(16384, 0);
        recording.work.write("in.dada", [&bytes, bytemuck::cast_slice(&recording.spectra)].concat());
        recording.is_put_right("in.dada", 0);
    }
}

#[test]
fn a_preset_and_a_count_of_bytes_are_only_assumptions() {
    let recording = Recording::usual();
    for lost in [1, 2, 7] {
        recording.save("late.npy", None, lost);
        recording.is_put_right("late.npy --preset ska-low --channels 32 --filter taps.txt", lost);
    }
    recording.save("late.dada", Some(&format!("OBS_OFFSET {}", 2 * 32 * 16)), 3);
    recording.is_put_right("late.dada --filter taps.txt", 3);

    recording.save("whole.npy", None, 0);
    let (error, notes) = recording.invert(&format!("whole.npy {SIZES}"), 0);
    assert!(error < -60.0 && !notes.contains("seams"), "{error} dB\n{notes}");
}

#[test]
fn a_stated_origin_that_is_wrong_is_refused_with_flags_that_work() {
    let recording = Recording::usual();
    recording.save("late.npy", None, 3);
    recording.save("late.dada", Some("IPFB_DELAY_0 288\nIPFB_MIXER_ORIGIN_0 0\nIPFB_GAIN_0 32"), 3);
    let by_flags = ["--channelizer low", "--delay 288"].map(|stated| format!("late.npy {SIZES} {stated}"));
    for words in by_flags.iter().map(String::as_str).chain(["late.dada --filter taps.txt"]) {
        let command = format!("invert {words} -o refused.npy");
        recording.work.refuses(&command, "show a phase origin of 8 samples in 32");
        let (_, message) = recording.work.exits(2, &command);
        for remedy in ["--first-spectrum", "--mixer-origin"].map(|flag| advice(&message, flag)) {
            let (error, notes) = recording.invert(&format!("{words} {remedy}"), 3);
            assert!(error < -60.0 && !notes.contains("seams"), "{words} {remedy}: {error} dB\n{notes}");
        }
        assert!(recording.invert(&format!("{words} --no-seams"), 3).0 > -10.0);
    }
}

#[test]
fn another_convention_is_named_and_never_guessed_at() {
    for (convention, named) in [
        (Convention::Conjugated, "are conjugated or of the other FFT sign"),
        (Convention::OtherSign, "are conjugated or of the other FFT sign"),
        (Convention::Unrotated, "are not rotated from one spectrum to the next:"),
        (Convention::OtherSignUnrotated, "to the next, and conjugated or of the other FFT sign"),
    ] {
        let recording = Recording::new(Bank { convention, ..Bank::new(32, [4, 3]) });
        recording.save("in.npy", None, 1);
        let work = &recording.work;
        work.refuses(&format!("invert in.npy {SIZES} -o out.npy"), named);
        work.refuses(&format!("invert in.npy {SIZES} --channel-range 3-14 -o out.npy"), named);
        assert!(
            work.json(&format!("info in.npy {SIZES}"))["cannot_invert"].as_str().unwrap().contains(named)
        );
        work.pass(&format!("invert in.npy {SIZES} --no-seams -o out.npy"));
    }
}

#[test]
fn another_order_of_a_partial_band_is_named() {
    let Recording { work, bank, spectra, .. } = Recording::usual();
    let orders = [("ascending", -12..12, 0..0), ("fft-cut", 0..12, -12..0), ("critical", 0..11, -13..0)];
    for (actual, first, second) in orders.clone() {
        work.save("in.npy", None, 24, &bank.kept(&spectra, first.chain(second)));
        for (told, ..) in &orders {
            let words =
                format!("invert in.npy {SIZES} --kept-channels 24 --channel-order {told} -o out.npy --force");
            match *told == actual {
                true => drop(work.pass(&words)),
                false => work.refuses(&words, &format!("give --channel-order {actual}")),
            }
        }
    }
}

#[test]
fn a_residual_delay_is_reported_with_its_echo_and_left() {
    let mut recording = Recording::usual();
    recording.bank.weigh(&mut recording.spectra, |channel| Complex64::cis(-TAU * channel as f64 / 32.0));
    recording.save("beam.npy", None, 0);
    for stated in ["", "--channelizer low"] {
        let (_, notes) = recording.invert(&format!("beam.npy {SIZES} {stated}"), 0);
        assert!(notes.contains("+1.00 samples") && notes.contains("echo of -30 dB"), "{notes}");
        let output = recording.work.load("out.npy").2;
        recording.invert(&format!("beam.npy {SIZES} {stated} --no-seams"), 0);
        assert_eq!(output, recording.work.load("out.npy").2);
    }
    // The echo that is quoted is the one in the output, M samples from the signal.
    let output = recording.work.load("out.npy").2;
    let signal = &recording.series[288 + 64 * 24 - 1..];
    let errors = output.iter().zip(signal).map(|(found, input)| found - input);
    let echo: Complex64 = errors.zip(&signal[32..]).map(|(error, later)| error * later.conj()).sum();
    let echo_db = 20.0 * (echo.norm() / output.len() as f64).log10();
    assert!((echo_db + 29.8).abs() < 0.5, "{echo_db} dB");
}

#[test]
fn pipes_shards_and_the_dual_method_find_the_same_origin() {
    let recording = Recording::usual();
    let work = &recording.work;
    recording.save("late.dada", Some(""), 1);
    recording.save("late.npy", None, 1);
    for input in ["late.dada", "late.npy"] {
        let flags = format!("{SIZES} {BLOCK} --force");
        recording.is_put_right(&format!("{input} {SIZES}"), 1);
        work.pass(&format!("invert {input} {flags} -o whole.npy"));
        let script = format!("cat {input} | {PROGRAM} invert - {flags} -o piped.npy");
        assert!(work.command("bash", "-c").arg(script).output().unwrap().status.success());
        (0..3).for_each(|part| {
            drop(work.pass(&format!("invert {input} {flags} --shard {part}/3 -o part{part}.npy")))
        });
        work.pass("merge part0.npy.part part1.npy.part part2.npy.part -o merged.npy --force");
        let [whole, piped, merged] =
            ["whole", "piped", "merged"].map(|name| work.load(&format!("{name}.npy")).2);
        assert!(whole == piped && whole == merged, "{input}");
    }
    let plan = &work.json(&format!("invert late.npy {SIZES} --method dual -o dual.npy"))["plan"];
    let first = 288 + (1 + number(&plan["overlap"]) as usize) * 24;
    assert!(error_db(&work.load("dual.npy").2, &recording.series[first..]) < -115.0);
}

#[test]
fn a_silent_start_and_spoilt_channels_do_not_hide_the_origin() {
    let mut recording = Recording::usual();
    recording.spectra[..300 * 32].fill(Complex64::ZERO);
    recording.spectra.iter_mut().skip(5).step_by(32).for_each(|value| value.re = f64::NAN);
    recording.save("in.npy", None, 1);
    let done = recording.work.json(&format!("invert in.npy {SIZES} --zap-channels 5 -o out.npy"));
    assert_eq!(number(&done["plan"]["mixer_origin"]), -288.0 - 24.0);
}

#[test]
fn channels_that_hold_only_aliases_are_not_believed() {
    let usual = Bank::new(32, [4, 3]);
    for taps in [usual.taps, usual.taps + 32] {
        let Recording { work, bank, series, .. } = Recording::new(Bank { taps, ..usual });
        let spectra = bank.spectra(&filtered(series, |frequency| f64::from(frequency > 0.4).into()));
        work.save("all.npy", None, 32, &spectra);
        work.save("some.npy", None, 16, &bank.kept(&spectra, -8..8));
        for input in ["all.npy --channel-range 24-7", "some.npy --kept-channels 16"] {
            let (_, notes) =
                work.exits(0, &format!("invert {input} {SIZES} --channelizer low -o out.npy --force"));
            assert!(!notes.contains("seams"), "{notes}");
        }
        assert_eq!(work.json(&format!("info some.npy {SIZES} --kept-channels 16"))["seams_usable"], 0);
    }
}

#[test]
fn the_seams_between_station_channels_show_the_stations_origin() {
    let station = Bank::new(32, [32, 27]);
    let fine = Bank::new(128, [4, 3]);
    let work = Workspace::new();
    write_taps(&work, "taps.txt", fine);
    let series = Vec::from_iter(gaussian_noise(2).take(station.samples_for(fine.samples_for(270))));
    let coarse = station.spectra(&series);
    let banks = Vec::from_iter(
        (3..5).map(|channel| fine.kept(&fine.spectra(&station.kept(&coarse, channel..channel + 1)), -54..54)),
    );
    let spectra = (1..270).flat_map(|time| banks.iter().flat_map(move |bank| &bank[time * 108..][..108]));
    work.save("in.npy", None, 216, &Vec::from_iter(spectra.copied()));
    let words = format!(
        "invert in.npy --preset ska-low --channels 128 --kept-channels 108 --filter taps.txt --station-size 32 \
         --station-channels 3-4 {BLOCK} --force"
    );
    let delay = (station.taps - 1) / 2;
    work.pass(&format!("{words} --station-delay {delay} --first-spectrum 1 --no-seams -o told.npy"));
    let error = |flags: &str| {
        work.pass(&format!("{words} {flags} -o out.npy"));
        let [found, told] = ["out.npy", "told.npy"].map(|name| work.load(name).2);
        // No seam can show the phase of the whole band.
        let turn: Complex64 = told.iter().zip(&found).map(|(told, found)| told * found.conj()).sum();
        error_db(&Vec::from_iter(found.iter().map(|value| value * turn / turn.norm())), &told)
    };
    assert!(error("") < -100.0);
    assert!(error("--first-spectrum 1 --no-seams") > -10.0);

    let stated = format!("{words} --station-delay {} -o out.npy", delay + 16);
    let (_, message) = work.exits(2, &stated);
    assert!(error(&advice(&message, "--station-delay")) < -100.0, "{message}");
}

#[test]
fn info_shows_the_seams_and_plots_their_phase() {
    let recording = Recording::usual();
    let work = &recording.work;
    recording.save("late.npy", None, 1);
    let facts = work.json(&format!("info late.npy {SIZES} --plot plots"));
    assert_eq!([&facts["seams_read"], &facts["seams_usable"]], [31, 31]);
    assert!(number(&facts["seam_coherence"]) > 0.99);
    assert!((number(&facts["seam_phase_origin"]) + 8.0).abs() < 0.05, "{facts}");
    assert_eq!([&facts["expected_phase_origin"], &facts["mixer_origin"]].map(number), [0.0, -288.0 - 24.0]);
    assert!(work.read("plots/seams.svg").matches("<circle").count() == 31);

    // A pipe is read once, for the seams and the levels together.
    let script = format!("cat late.npy | {PROGRAM} info - {SIZES} --plot piped");
    assert!(work.command("bash", "-c").arg(script).output().unwrap().status.success());
    for figure in ["seams.svg", "level.svg"] {
        let [of_file, of_pipe] =
            ["plots", "piped"].map(|folder| fs::read(work.path(folder).join(figure)).unwrap());
        assert!(of_file == of_pipe, "{figure}");
    }

    work.save("unrelated.npy", None, 32, &Vec::from_iter(gaussian_noise(3).take(32 * 300)));
    let facts = work.json(&format!("info unrelated.npy {SIZES}"));
    assert!(number(&facts["seam_coherence"]) < 0.5 && facts["seam_phase_origin"].is_null(), "{facts}");
}
