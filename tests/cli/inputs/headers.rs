use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use ipfb::{
    reference::signals::{gaussian_noise, tone},
    signal::{Complex64, Exact},
};

use super::piped;
use crate::support::{Workspace, number};

const BYTES: &str = "NBIT 8\nNDIM 2\nNPOL 1\nTSAMP 1";
const SMALL: &str = "--preset ska-low --channels 16";

fn noise_bytes(count: usize) -> Vec<u8> {
    gaussian_noise(3).take(count).map(|value| (20.0 * value.re) as i8 as u8).collect()
}

#[test]
fn mjd_start_gives_the_start_or_the_fraction_of_its_second() {
    let work = Workspace::new();
    for (keys, seconds) in [
        ("UTC_START 2020-05-31-06:00:00\nMJD_START 59000.25000781250000000", "00.675000000000"),
        ("MJD_START 59000.2500078125", "00.675000000000"),
        ("MJD_START 59000.25\nOBS_OFFSET 2000000", "01.000000000000"),
        // One second, as a double holds it, and as five places do.
        ("MJD_START 59000.25001157407677965", "01.000000000000"),
        ("UTC_START 2020-05-31-06:00:01\nMJD_START 59000.25001157407677965", "01.000000000000"),
        ("UTC_START 2020-05-31-06:00:03\nMJD_START 59000.25004", "03.000000000000"),
        (
            "UTC_START 2020-05-31-06:00:00\nPICOSECONDS 675000000000\nMJD_START 59000.2500078125",
            "00.675000000000",
        ),
        ("UTC_START 2020-05-31-06:00:00\nPICOSECONDS 5\nMJD_START 59000.250000000000", "00.000000000005"),
    ] {
        work.write_dada("in.dada", &format!("{BYTES}\n{keys}"), &[1; 8]);
        assert!(!work.exits(0, "convert in.dada -o out.dada --force").1.contains("MJD_START"), "{keys}");
        assert_eq!(work.json("info out.dada")["start_utc"], format!("2020-05-31-06:00:{seconds}"), "{keys}");
    }
    work.write_dada(
        "in.dada",
        &format!("{BYTES}\nUTC_START 2020-05-31-06:00:00\nMJD_START 59000.26000"),
        &[],
    );
    assert!(work.exits(0, "info in.dada").1.contains("MJD_START is 2020-05-31-06:14:24"));
}

/// The sky frequency of the strongest channel's tone, by DSPSR's reading of FREQ, BW and DSB.
fn tone_mhz(work: &Workspace, name: &str) -> f64 {
    let (header, shape, values) = work.load(name);
    let [centre, width, sample_time, dsb] =
        ["FREQ", "BW", "TSAMP", "DSB"].map(|key| header.require::<f64>(key).unwrap());
    let channels = shape.channels;
    let channel = (0..channels).max_by(|&a, &b| values[a].norm().total_cmp(&values[b].norm())).unwrap();
    let series = Vec::from_iter(values[channel..].iter().step_by(channels));
    let cycles = series.windows(2).map(|pair| pair[1] * pair[0].conj()).sum::<Complex64>().arg() / TAU;
    let above_middle = if dsb == 1.0 { cycles } else { cycles.rem_euclid(1.0) - 0.5 };
    centre
        + ((channel as f64 + 0.5) / channels as f64 - 0.5) * width
        + above_middle / sample_time * width.signum()
}

#[test]
fn a_tone_keeps_its_frequency_wherever_zero_is_put() {
    let work = Workspace::new();
    for (dsb, width, cycles, expected) in [
        (0, 16, 0.25, 396.0),
        (0, 16, -0.2, 404.8),
        (0, -16, 0.25, 404.0),
        (1, 16, -0.2, 396.8),
        (1, 16, 0.3, 404.8),
    ] {
        let keys = format!("UTC_START 2020-05-31-06:00:00\nFREQ 400\nBW {width}\nTSAMP 0.0625\nDSB {dsb}");
        work.save("in.dada", Some(&keys), 1, &Vec::from_iter(tone(cycles).take(8000)));
        for bank in ["--kept-channels 12", "--channel-order ascending", ""] {
            work.pass(&format!("channelize in.dada {SMALL} {bank} -o spectra.dada --force"));
            if dsb == 0 || !bank.is_empty() {
                assert_abs_diff_eq!(tone_mhz(&work, "spectra.dada"), expected, epsilon = 1e-4);
            }
            for zero in ["--dc first-channel", "--dc centre", "--dc band-centre", "--dc band-edge", ""] {
                work.pass(&format!("invert spectra.dada {zero} -o out.dada --force"));
                let found = tone_mhz(&work, "out.dada");
                assert!((found - expected).abs() < 1e-4, "DSB {dsb} {bank} {zero}: {found} for {expected}");
            }
        }
        work.pass("compare out.dada in.dada --max-error-db -55");
    }
    work.save("edge.dada", Some("FREQ 400\nBW 16\nDSB 0"), 1, &work.load("in.dada").2);
    let cut = format!("channelize edge.dada {SMALL} --kept-channels 12 -o cut.dada --channel-order");
    work.refuses(&format!("{cut} critical"), "use --channel-order ascending");
    work.pass(&format!("{cut} ascending"));
    assert!(work.exits(1, "compare edge.dada in.dada").0.contains("DSB is 0, and should be 1"));
}

#[test]
fn real_samples_have_zero_at_their_edge_until_they_are_channelized() {
    let work = Workspace::new();
    let keys = "NBIT 8\nNDIM 1\nNPOL 2\nFREQ 400\nBW 16\nORDER FTP\nDSB 0";
    work.write_dada("in.dada", keys, &noise_bytes(16_000));
    work.pass("convert in.dada -o copy.dada");
    work.pass(&format!("channelize in.dada {SMALL} -o spectra.dada"));
    work.pass("invert spectra.dada -o out.dada");
    let found = ["copy", "spectra", "out"].map(|name| work.load(&format!("{name}.dada")).0.require("DSB"));
    assert_eq!(found, [Ok(0), Ok(1), Ok(1)]);
}

#[test]
fn stale_keys_are_dropped_and_a_names_bytes_are_kept() {
    let work = Workspace::new();
    for (stage, counted) in [("", Some(1)), ("NSTAGE 1\nNCHAN_PFB_0 1024\n", None)] {
        let keys = format!(
            "HDR_SIZE 4096\nNBIT 8\nNDIM 2\nNPOL 1\nTSAMP 1.08\nBW 0.78125\nNDAT 4000\nOS_FACTOR 32/27\n{stage}"
        );
        let mut file =
            [keys.as_bytes(), b"OBSERVER M\xFCller\nSOURCE \xFC\nPID ", "Zoë\n".as_bytes()].concat();
        file.resize(4096, 0);
        work.write("in.dada", [file, noise_bytes(8000)].concat());
        work.pass(&format!("channelize in.dada {SMALL} -o out.dada --force"));
        let header = work.load("out.dada").0;
        assert_eq!((header.text("NDAT"), header.get("NSTAGE")), (None, Ok(counted)));
        assert_eq!(header.get("NTAP_0"), Ok(counted.map(|_: i32| 193)));
        let written = std::fs::read(work.path("out.dada")).unwrap();
        for name in [b" M\xFCller\n", " Zoë\n".as_bytes()] {
            assert!(written.windows(name.len()).any(|bytes| bytes == name));
        }
        assert_eq!(work.json("info out.dada")["source"], "ü");
        work.pass("invert out.dada -o back.dada --force");
        work.pass("compare back.dada in.dada --offset 672 --ignore-headers --max-error-db -60");
    }
}

#[test]
fn ndat_ends_the_samples() {
    let work = Workspace::new();
    for (count, times, note) in [(30, 30, "nothing after"), (70, 50, "only 50 times"), (0, 50, "wrote")] {
        work.write_dada("in.dada", &format!("{BYTES}\nNDAT {count}"), &noise_bytes(100));
        assert!(work.exits(0, "convert in.dada -o file.npy --force").1.contains(note));
        assert!(piped(&work, "ipfb convert <(cat in.dada) -o pipe.npy --force").0);
        assert_eq!(["file.npy", "pipe.npy"].map(|name| work.load(name).1.times), [times; 2]);
    }
}

#[test]
fn a_bandwidth_that_disagrees_is_named_and_stops_dedispersion_until_a_flag_settles_it() {
    let work = Workspace::new();
    let keys =
        "NBIT 8\nNDIM 2\nNPOL 1\nNCHAN 12\nPFB_NCHAN 12\nNSTAGE 1\nNCHAN_PFB_0 16\nOS_FACTOR 4/3\nFREQ 400";
    let samples = noise_bytes(24 * 600);
    work.write_dada("in.dada", &format!("{keys}\nBW 1\nTSAMP 12"), &samples);
    let cause = "BW is 1 MHz wide, but TSAMP of 12 µs makes these channels 0.75 MHz wide";
    assert!(work.exits(0, "info in.dada").1.contains(cause));
    let remedy = "give --sample-time 1 if TSAMP is right, or --sample-time 0.75 if BW is";
    work.refuses("invert in.dada --dm 1 -o out.dada", remedy);
    for (time, right) in [(1.0, "BW 0.75\nTSAMP 12"), (0.75, "BW 1\nTSAMP 9")] {
        work.pass(&format!("invert in.dada --dm 1 --sample-time {time} -o out.dada --force"));
        work.write_dada("right.dada", &format!("{keys}\n{right}"), &samples);
        assert!(!work.exits(0, "invert right.dada --dm 1 -o expected.dada --force").1.contains("TSAMP"));
        work.pass("compare out.dada expected.dada");
    }
}

#[test]
fn a_second_channelize_keeps_the_first_files_offset() {
    let work = Workspace::new();
    let keys = "UTC_START 2020-05-31-06:00:00\nFREQ 400\nBW 1\nTSAMP 1";
    work.save("in.dada", Some(keys), 1, &Vec::from_iter(gaussian_noise(1).take(120_000)));
    let first =
        "--preset ska-low --channels 32 --oversampling 32/27 --taps-per-channel 24 --channel-order ascending";
    work.pass(&format!("channelize in.dada {first} --first-spectrum 5 -o coarse.dada"));
    let second = "channelize coarse.dada --preset ska-low --channels 32 -o fine.dada";
    work.refuses(second, "use --kept-channels 27");
    work.pass(&format!("{second} --kept-channels 27 --first-spectrum 3"));
    work.pass("invert fine.dada --fft-length 128 --overlap 32 -o out.dada");
    work.pass("compare out.dada in.dada --max-error-db -55");
}

#[test]
fn a_pipe_that_is_cut_short_or_holds_two_files_is_noticed_as_a_file_is() {
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 9000 -o in.dada");
    for ending in ["dada", "npy"] {
        work.pass(&format!("channelize in.dada {SMALL} -o whole.{ending}"));
        let whole = std::fs::read(work.path(&format!("whole.{ending}"))).unwrap();
        work.write(&format!("cut.{ending}"), &whole[..whole.len() - 128]);
        work.write(&format!("two.{ending}"), whole.repeat(2));
    }
    for (name, passes, words) in [
        ("cut.dada", true, "128 bytes shorter than its FILE_SIZE"),
        ("two.dada", false, "a second file's header"),
        ("cut.npy", false, "cut short"),
        ("two.npy", true, "bytes of the input make no whole"),
    ] {
        for command in ["convert".to_owned(), format!("invert {SMALL}")] {
            for input in [name.to_owned(), format!("<(cat {name})")] {
                let (has_passed, said) = piped(&work, &format!("ipfb {command} {input} -o out.npy --force"));
                assert!(has_passed == passes && said.contains(words), "{command} {input}: {said}");
            }
        }
    }
}

#[test]
fn a_generated_pulsar_comes_with_its_ephemeris_and_true_arrival_times() {
    let work = Workspace::new();
    let generate = "generate pulsar --sample-time 1 --samples 10000 --period 3000.5 --signal-to-noise 1e6";
    work.pass(&format!("{generate} --width 100 --dm 0.1 --sky-frequency 400 -o in.dada"));
    let (header, _, values) = work.load("in.dada");
    let parameters = work.read("in.dada.par");
    let parameter = |name| parameters.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    assert_eq!((header.text("TELESCOPE"), header.text("SOURCE")), (Some("PKS"), parameter("PSRJ ")));
    assert_eq!((parameter("DM "), parameter("TZRFRQ ")), (Some("0.1"), Some("400")));
    assert_abs_diff_eq!(parameter("F0 ").unwrap().parse::<f64>().unwrap(), 1e6 / 3000.5, epsilon = 1e-12);

    let arrivals = work.read("in.dada.tim");
    let days = Vec::from_iter(arrivals.lines().skip(1).map(|line| line.split(' ').nth(2).unwrap()));
    assert_eq!((days.len(), Some(days[0])), (3, parameter("TZRMJD ")));
    for day in days {
        let since = day.parse::<Exact>().unwrap() - header.require::<Exact>("MJD_START").unwrap();
        let sample = (since * 86_400_000_000u64).to_f64();
        let powers = || {
            (sample as usize - 500..sample as usize + 500)
                .map(|time| (time as f64, values[2 * time].norm_sqr()))
        };
        let moment: f64 = powers().map(|(time, power)| time * power).sum();
        // A pulse of noise 100 samples wide scatters its own centroid by 2.5 samples.
        assert_abs_diff_eq!(moment / powers().map(|(_, power)| power).sum::<f64>(), sample, epsilon = 10.0);
    }
    assert_eq!(number(&work.json("info in.dada")["frequency_mhz"]), 400.0);

    // A new signal leaves nothing that described the old one.
    work.pass("generate tone --sample-time 1 --samples 100 -o in.dada --force");
    assert_eq!(work.files(), ["in.dada", "in.dada.json"]);
    work.pass("generate noise --sample-time 1 --samples 100 -o in.dada --force");
    assert_eq!(work.files(), ["in.dada"]);
}
