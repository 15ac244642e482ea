//! Recordings as telescopes leave them: in heaps, in several files, damaged, or written carelessly.

use approx::assert_abs_diff_eq;
use ipfb::signal::Complex64;

use crate::{heaps::Recording, support::Workspace};

const LOW: &str = "INSTRUMENT LowCBF\nNBIT 16\nNDIM 2\nNPOL 2\nNCHAN 480\nUDP_NCHAN 24\nUDP_NSAMP 32\nOS_FACTOR 4/3\nTSAMP 207.36\n\
                   FREQ 100\nBW 1.736111111111\nSTART_CHANNEL 192\nUTC_START 2023-02-14-22:15:37";
const PLAIN: &str =
    "NBIT 8\nNDIM 2\nNPOL 1\nNCHAN 4\nOS_FACTOR 4/3\nPFB_NCHAN 4\nTSAMP 3\nUTC_START 2020-01-01-00:00:00";
const BLOCK: &str = "--fft-length 64 --overlap 16";

pub fn low() -> Recording {
    Recording::new(LOW, &format!("{LOW}\nPACKET_SCALES_SIZE 4\nPACKET_WEIGHTS_SIZE 48"))
}

fn value(time: usize, column: usize) -> Complex64 {
    Complex64::cis((time * time + 31 * column * time + column) as f64)
}

fn bytes(count: usize) -> Vec<u8> {
    (0..count).map(|index| (index * index % 251) as u8).collect()
}

#[test]
fn heaps_of_either_order_give_their_scaled_values_and_zeros_for_lost_packets() {
    let work = Workspace::new();
    for (is_polarisation_first, flag) in [(false, ""), (true, "--polarisation-first")] {
        let mut recording = low();
        recording.is_polarisation_first = is_polarisation_first;
        recording.write(&work, 96, value, |heap, packet| (heap, packet) == (1, 2));
        let said =
            work.exits(0, &format!("convert data.dada --weights weights.dada {flag} -o plain.npy --force")).1;
        assert!(said.contains("1 packets were dropped"));
        for (index, found) in work.load("plain.npy").2.into_iter().enumerate() {
            let (time, column) = (index / 960, index % 960);
            let expected =
                if (time / 32, column / 48) == (1, 2) { Complex64::ZERO } else { value(time, column) };
            assert!((found - expected).norm() < 1e-4, "time {time}, column {column}");
        }
    }
}

#[test]
fn groups_are_aligned_by_the_start_channel_and_losses_are_counted_for_each() {
    let work = Workspace::new();
    low().write(&work, 128, value, |heap, packet| heap == 2 && [0, 3].contains(&packet));
    let done = work.json(&format!(
        "invert data.dada --weights weights.dada {BLOCK} --zap-channels 300-326,72 -o out.dada"
    ));
    assert!(done["dropped_packets"] == 2 && done["output"]["channels"] == 2);
    // Channels 24 to 455 are whole groups, so the first lost packet is in neither, and the second has a zapped channel.
    let (first, second) = (215.0 / 216.0, 1.0 - 27.0 / 216.0);
    let damaged = first - 23.0 / 216.0 / 2.0;
    let table = work.read("out.dada.valid.csv");
    let fractions: Vec<f64> = table
        .lines()
        .skip(1)
        .flat_map(|row| row.split(',').skip(2).take(2))
        .map(|word| word.parse().unwrap())
        .collect();
    assert_abs_diff_eq!(fractions[..], [first, second, damaged, second, damaged, second][..], epsilon = 1e-6);
    assert_abs_diff_eq!(work.load("out.dada").0.require::<f64>("FREQ").unwrap(), 100.0, epsilon = 1e-9);

    // A plain copy keeps all that the inversion needs.
    work.pass("convert data.dada --weights weights.dada -o plain.dada");
    work.pass(&format!("invert plain.dada {BLOCK} --zap-channels 300-326,72 -o again.dada"));
    assert_eq!(work.load("again.dada").2, work.load("out.dada").2);
}

#[test]
fn weights_that_are_missing_or_wrong_are_refused() {
    let work = Workspace::new();
    low().write(&work, 64, value, |_, _| false);
    let weights = std::fs::read(work.path("weights.dada")).unwrap();
    work.write("short.dada", &weights[..weights.len() - 1]);
    work.write_dada(
        "later.dada",
        &format!("{LOW}\nPACKET_SCALES_SIZE 4\nPACKET_WEIGHTS_SIZE 48\nOBS_OFFSET 1040"),
        &weights[4096..],
    );
    let refuses = |files: &str, reason| work.refuses(&format!("invert {files} {BLOCK} -o out.npy"), reason);
    refuses("data.dada", "give --weights FILE, or --no-weights");
    refuses("data.dada --weights short.dada", "covers 1 of the data's 2 heaps");
    refuses("data.dada --weights later.dada", "starts at heap 1");
    refuses("data.dada --weights data.dada", "not this recording's weights");
    refuses("weights.dada", "holds a recording's weights");
    work.pass(&format!("invert data.dada --no-weights {BLOCK} -o out.npy"));
}

#[test]
fn a_layout_that_is_not_understood_is_refused_by_name() {
    let work = Workspace::new();
    for (key, reason) in [
        ("ORDER FTP", "ORDER is FTP"),
        ("ENDIAN BIG", "ENDIAN is BIG"),
        ("STATE Stokes", "STATE is Stokes"),
        ("NBIT 4", "both 8 and 4"),
    ] {
        work.write_dada("in.dada", &format!("{PLAIN}\n{key}"), &bytes(8000));
        work.refuses("convert in.dada -o out.npy", reason);
    }
}

#[test]
fn an_observation_in_several_files_is_one_stream() {
    let (work, samples) = (Workspace::new(), bytes(8000));
    work.write_dada("whole.dada", &format!("{PLAIN}\nOBS_OFFSET 8"), &samples);
    for (name, range) in [("a", 0..3001), ("b", 3001..5000), ("c", 5000..8000)] {
        work.write_dada(
            &format!("{name}.dada"),
            &format!("{PLAIN}\nOBS_OFFSET {}", 8 + range.start),
            &samples[range],
        );
    }
    work.pass(&format!("invert whole.dada {BLOCK} -o whole-out.dada"));
    work.pass(&format!("invert c.dada a.dada b.dada {BLOCK} -o parts-out.dada"));
    assert_eq!(work.load("parts-out.dada"), work.load("whole-out.dada"));
    work.refuses("invert a.dada c.dada -o out.dada", "a file is missing");
    work.refuses("invert a.dada a.dada -o out.dada", "they overlap");
}

#[test]
fn a_careless_header_or_a_cut_file_gives_the_clean_result() {
    let (work, samples) = (Workspace::new(), bytes(8000));
    work.write_dada("clean.dada", PLAIN, &samples);
    let clean = work.load("clean.dada").2;
    let careless = format!(
        "\u{feff}# A title\r\nNCHAN_PFB_9 7\r\n\r\n{}\r\nFILE_SIZE 99999\r\nhdr_size\t512 # short\r\n",
        PLAIN.to_lowercase().replace('\n', "\r\n")
    );
    work.write("careless.dada", [format!("{careless:<510}").as_bytes(), &samples, &[1, 2, 3]].concat());
    let said = work.exits(0, "convert careless.dada -o out.dada").1;
    assert!(said.contains("shorter than its FILE_SIZE") && said.contains("the last 3 bytes"), "{said}");
    assert_eq!(work.load("out.dada").2, clean);
}

#[test]
fn an_offset_past_four_billion_keeps_its_time_and_phase() {
    let (work, samples) = (Workspace::new(), bytes(8000));
    // The mixers come round every four spectra.
    for (name, spectra) in [("early", 1u64), ("late", 1 + (1 << 40))] {
        work.write_dada("in.dada", &format!("{PLAIN}\nOBS_OFFSET {}", 8 * spectra), &samples);
        work.pass(&format!("invert in.dada {BLOCK} -o {name}.dada"));
    }
    assert_eq!(work.load("late.dada").2, work.load("early.dada").2);
    // (2^40 + 17) · 3 µs is 38 days, 4:15:34.883379.
    assert_eq!(work.json("info late.dada")["start_utc"], "2020-02-08-04:15:34.883379000000");
}

#[test]
fn a_zapped_channel_may_hold_anything() {
    let work = Workspace::new();
    let with = |bad: f64| {
        (0..1600).map(|index| if index % 16 == 5 { bad.into() } else { value(index, 1) }).collect::<Vec<_>>()
    };
    for (name, bad, flag) in [("zapped", f64::NAN, "--zap-channels 5"), ("zero", 0.0, "")] {
        work.save("in.npy", None, 16, &with(bad));
        work.pass(&format!("invert in.npy --preset ska-low --channels 16 {BLOCK} {flag} -o {name}.npy"));
    }
    assert_eq!(work.load("zapped.npy").2, work.load("zero.npy").2);
}

#[test]
fn scaled_integers_give_the_same_spectra_in_either_kind_of_file() {
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 2000 --output-bits 8 -o in.dada");
    for engine in ["cpu", "reference"] {
        for name in ["out.dada", "out.npy"] {
            work.pass(&format!(
                "channelize in.dada --preset ska-low --channels 8 --engine {engine} -o {name} --force"
            ));
        }
        work.pass("compare out.npy out.dada");
    }
}

#[test]
fn clipping_is_counted() {
    let work = Workspace::new();
    // The level is set by the quiet start, so each part of the three loud samples clips.
    let loud = |time: usize| Complex64::new(1.0, -1.0) * if time >= 1 << 20 { 9.0 } else { 1.0 };
    work.save("in.dada", Some("TSAMP 1"), 1, &(0..(1 << 20) + 3).map(loud).collect::<Vec<_>>());
    assert!(
        work.exits(0, "convert in.dada --output-bits 8 -o out.dada")
            .1
            .contains("by 1.600000e1, and 6 parts clipped")
    );
    work.pass("info out.dada --plot plots");
    assert!(work.path("plots/band-pass.png").exists() && work.path("plots/level.svg").exists());
}

#[test]
#[ignore = "needs the Python package baseband"]
fn baseband_reads_the_same_values_and_time() {
    const SCRIPT: &str = "import baseband.dada, numpy, astropy.time, astropy.utils.iers\n\
        astropy.utils.iers.conf.auto_download = False\n\
        file = baseband.dada.open('out.dada', 'rs')\n\
        numpy.save('theirs.npy', file.read())\n\
        print((file.start_time - astropy.time.Time('2000-01-01')).to_value('ns'), file.sample_rate.to_value('MHz'))";
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 9000 --polarisations 2 -o in.dada");
    work.pass("channelize in.dada --preset ska-low --channels 16 -o spectra.dada");
    work.pass("invert spectra.dada --output-bits 8 -o out.dada");
    let output = work.command("python3", "-c").arg(SCRIPT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let said: Vec<f64> = String::from_utf8(output.stdout)
        .unwrap()
        .split_whitespace()
        .map(|word| word.parse().unwrap())
        .collect();
    assert_abs_diff_eq!(said[0], (96.0 + 48.0 * 12.0) * 1080.0, epsilon = 1.0);
    assert_abs_diff_eq!(said[1], 1.0 / 1.08, epsilon = 1e-12);
    assert_eq!(work.load("theirs.npy").2, work.load("out.dada").2);
}
