//! The SKA's recordings and its model's spectra, made from the equations.

#[path = "../support/telescopes.rs"]
mod telescopes;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ipfb::{
    Preset, Samples, Settings,
    plan::ChannelOrder,
    signal::{Complex64, widen},
};
use serde_json::Value;

use self::telescopes::{Bank, Sky, observe_low, observe_mid, read_taps, scattered};
use crate::support::Workspace;

const INVERT: &str = "invert data.dada --weights weights.dada -o out.dada --force";

fn designed(work: &Workspace, design: &str, name: &str) -> Vec<f64> {
    work.pass(&format!("design {design} -o {name}"));
    read_taps(work, name)
}

fn write_scaled(work: &Workspace, name: &str, taps: &[f64], scale: f64) {
    work.write(name, String::from_iter(taps.iter().map(|tap| format!("{:e}\n", tap * scale))));
}

fn judge(work: &Workspace, sky: &Sky, flags: &str) -> (f64, f64) {
    work.pass(&format!("{INVERT} {flags}"));
    sky.judge(work, "out.dada", 0)
}

#[test]
fn lows_station_channels_join_in_phase_at_one_level_whatever_taps_are_given() {
    let work = Workspace::new();
    let station = designed(
        &work,
        "single-stage --channels 1024 --oversampling 32/27 --taps-per-channel 18",
        "station.txt",
    );
    let fine = designed(&work, "single-stage --preset ska-low", "fine.txt");
    write_scaled(&work, "large.txt", &station, 3e15);
    write_scaled(&work, "small.txt", &fine, -1e-9);
    let sky = observe_low(&work, station, fine);
    let (_, level) = judge(&work, &sky, "");
    assert_eq!(work.load("out.dada").1.channels, 4);
    for (flags, limit_db) in [
        ("", -45.0),
        ("--station-channels 192-196", -45.0),
        ("--station-channels 193-196 --preset ska-low-cbf --taps-per-channel 11", -45.0),
        ("--filter fine.txt --station-filter station.txt", -60.0),
        ("--filter small.txt --station-filter large.txt --preset ska-low-cbf", -60.0),
    ] {
        // The seams could hide a wrong delay.
        let (error_db, own_level) = judge(&work, &sky, &format!("--output-channels 1 --no-seams {flags}"));
        assert!(error_db < limit_db, "{flags}: {error_db}");
        assert_relative_eq!(own_level, level, max_relative = 0.01);
    }
    assert!(judge(&work, &sky, "--output-channels 1 --no-seams --station-delay 9728").0 > -5.0);

    // A plain copy still says which instrument made it.
    work.pass("convert data.dada --weights weights.dada -o plain.dada");
    work.pass("invert plain.dada --output-channels 1 -o copy.dada");
    assert!(sky.judge(&work, "copy.dada", 0).0 < -45.0);
    work.refuses("convert plain.dada --station-channels 192-196 -o two.dada", "only on its inversion");

    // Another program's copy does not, and an array could even be from ipfb's own station.
    let (header, shape, values) = work.load("plain.dada");
    let whole =
        Vec::from_iter(values.chunks(shape.width()).flat_map(|row| row[48..].iter().step_by(2).copied()));
    let start = header.observation(shape).unwrap().start.unwrap();
    let keys = format!("UTC_START {start}\nTSAMP 207.36\nFREQ {}", (194.5 - 0.5 / 216.0) * 0.78125);
    work.save("other.dada", Some(&keys), 864, &whole);
    work.save("other.npy", None, 864, &whole);
    let invert = "invert --preset ska-low-cbf --station-channels 193-196 --force";
    work.pass(&format!("{invert} other.dada --no-seams -o out.dada"));
    assert!(sky.judge(&work, "out.dada", 0).0 < -45.0);
    work.pass(&format!("{invert} other.npy --station-delay 9216 --no-seams -o told.npy"));
    work.pass("compare told.npy out.dada --fit-gain --max-error-db -45");
}

#[test]
fn mid_has_4096_channels_however_many_are_recorded() {
    let work = Workspace::new();
    let taps = designed(&work, "two-stage --preset ska-mid", "taps.txt");
    write_scaled(&work, "large.txt", &taps, 1e18);
    let sky = observe_mid(&work, taps, 1110, 40);
    let (bare_db, level) = judge(&work, &sky, "");
    assert!(bare_db < -40.0, "{bare_db}");
    for flags in ["--filter taps.txt", "--filter large.txt --kept-channels 1110", "--preset ska-mid"] {
        let (error_db, own_level) = judge(&work, &sky, flags);
        assert!(error_db < -68.0, "{flags}: {error_db}");
        assert_relative_eq!(own_level, level, max_relative = 0.01);
    }
    // Such taps have another centre, which must not become the recording's.
    assert!(judge(&work, &sky, "--preset ska-mid --taps-per-step 27 --no-seams").0 < -40.0);
    assert!(judge(&work, &sky, "--filter taps.txt --channels 3704").0 > -40.0);
}

#[test]
fn more_channels_than_one_of_mids_filterbanks_has_are_joined() {
    let work = Workspace::new();
    let sky = observe_mid(&work, designed(&work, "two-stage --preset ska-mid", "taps.txt"), 4625, 10);
    for (flags, outputs, left_out) in [
        ("", 1, "the other 925 make no whole group"),
        ("--output-channels 1", 1, ""),
        ("--output-channels 2", 2, "a remainder of 1"),
        ("--channel-range 0-4095 --dm 1e-12 --fft-length 512", 1, ""),
    ] {
        let (_, said) = work.exits(0, &format!("{INVERT} --filter taps.txt {flags}"));
        assert!(said.contains(left_out) && said.contains("only channels") != left_out.is_empty(), "{said}");
        assert_eq!(work.load("out.dada").1.channels, outputs);
        let (error_db, _) = sky.judge(&work, "out.dada", outputs - 1);
        assert!(error_db < -60.0, "{flags}: {error_db}");
    }
}

/// What `info` makes of four station channels whose lowest fine channel is this many above station channel 200's.
fn low_header(work: &Workspace, start_channel: usize, fine_channels: f64, flags: &str) -> Value {
    let frequency = (200.0 + (fine_channels - 108.0 + 863.0 / 2.0) / 216.0) * 0.78125;
    let keys = format!(
        "INSTRUMENT LowCBF\nNBIT 16\nNDIM 2\nNPOL 2\nNCHAN 864\nUDP_NCHAN 24\nUDP_NSAMP 32\nOS_FACTOR 4/3\n\
         TSAMP 207.36\nBW 3.125\nFREQ {frequency:.6}\nSTART_CHANNEL {start_channel}"
    );
    work.write_dada("low.dada", &keys, &vec![0; 256 * 864 * 8]);
    work.json(&format!("info low.dada {flags}"))
}

#[test]
fn station_channels_are_worked_out_only_where_the_header_agrees_with_itself() {
    let work = Workspace::new();
    for start_channel in [136 * 216, 200 * 216, 0] {
        let assumed = low_header(&work, start_channel, 0.0, "--output-channels 1")["assumed"].to_string();
        assert!(
            assumed.contains("the station channels are 200-203") && !assumed.contains("grid"),
            "{assumed}"
        );
    }
    for (start_channel, fine_channels, range) in [(130 * 216, 0.0, "194-197"), (0, 96.0, "200-203")] {
        let refusal = low_header(&work, start_channel, fine_channels, "--output-channels 1")["cannot_invert"]
            .to_string();
        assert!(refusal.contains(&format!("give --station-channels {range}")), "{refusal}");
        let named = format!("--output-channels 1 --station-channels {range}");
        assert_eq!(low_header(&work, start_channel, fine_channels, &named)["output_channels"], 1);
        assert_eq!(low_header(&work, start_channel, fine_channels, "")["output_channels"], 4);
    }
}

#[test]
fn a_frequency_off_the_stations_grid_is_named_with_the_flag_that_mends_it() {
    let work = Workspace::new();
    low_header(&work, 0, 0.5, "");
    for flags in ["", "--output-channels 1", "--station-channels 200-203"] {
        let command = format!("invert low.dada --no-weights {flags} -o out.dada --force");
        let (_, said) = work.exits(0, &command);
        assert!(said.contains("+0.500 fine channels"), "{said}");
        let remedy = said.split("(--sky-frequency ").nth(1).unwrap().split(' ').next().unwrap();
        assert!(!work.exits(0, &format!("{command} --sky-frequency {remedy}")).1.contains("grid"));
        let frequency: f64 = work.load("out.dada").0.require("FREQ").unwrap();
        assert_abs_diff_eq!(frequency, (201.5 - 0.5 / 216.0) * 0.78125, epsilon = 1e-9);
    }
}

#[test]
fn sizes_that_no_recorder_has_are_refused() {
    let work = Workspace::new();
    low_header(&work, 24, 0.0, "");
    let keys =
        "INSTRUMENT MidCBF\nNBIT 8\nNDIM 2\nNPOL 2\nNCHAN 185\nUDP_NCHAN 185\nUDP_NSAMP 4\nOS_FACTOR 8/7";
    work.write_dada("mid.dada", keys, &[]);
    for (words, reason) in [
        ("mid.dada --channels 0", "there are 0 channels"),
        ("mid.dada --kept-channels 18446744073709551615", "ipfb takes 1 to"),
        ("mid.dada --kept-channels 4096 --channel-order fft --channel-range 100-5", "only a part of"),
        ("low.dada --channel-order critical --channel-range 200-300", "only a part of"),
    ] {
        work.refuses(&format!("invert {words} --no-weights -o out.npy"), reason);
    }
}

#[test]
fn valid_fractions_have_the_time_of_each_block() {
    let work = Workspace::new();
    low_header(&work, 0, 0.0, "");
    work.pass("invert low.dada --no-weights --fft-length 96 --overlap 16 --valid valid.csv -o out.npy");
    let table = work.read("valid.csv");
    let times = Vec::from_iter(table.lines().map(|row| row.rsplit(',').next().unwrap()));
    assert_eq!(times, ["time_s", "0", "0.01327104", "0.02654208"]);
}

/// The 24 of 32 channels that each order keeps, as they are stored.
fn cut_orders() -> [(ChannelOrder, Vec<i64>); 2] {
    [
        (ChannelOrder::FftCut, (0..12).chain(-12..0).collect()),
        (ChannelOrder::Critical, (0..11).chain(-13..0).collect()),
    ]
}

#[test]
fn spectra_with_their_middle_cut_out_are_inverted() {
    const BANK: &str = "--preset ska-low --channels 32 --kept-channels 24 --taps-per-channel 13";
    let work = Workspace::new();
    let window =
        designed(&work, "single-stage --preset ska-low --channels 32 --taps-per-channel 13", "taps.txt");
    let bank = Bank { window, channels: 32, decimation: 24, lead: 0, mixer_origin: 0 };
    // The two orders differ only in the outermost channels.
    for (order, kept) in cut_orders() {
        let lowest = *kept.iter().min().unwrap() as f64;
        let tones = scattered(50, [lowest - 0.3, lowest + 23.3].map(|channel| channel / 32.0));
        let keys = format!(
            "UTC_START 2026-01-01-00:00:00\nTSAMP 24\nBW 0.75\nFREQ {}",
            100.0 + (lowest + 11.5) / 32.0
        );
        work.save("in.dada", Some(&keys), 24, &bank.spectra(&tones, &kept, 800));
        let sky = Sky { tones, zero_mhz: 100.0, rate_mhz: 1.0, start: 208.0 };
        let error_db = |flags: &str| {
            work.pass(&format!("invert in.dada {BANK} {flags} -o out.dada --force"));
            sky.judge(&work, "out.dada", 0).0
        };
        for flags in ["", "--engine reference", "--engine cpu-staged", "--dm 1e-9", "--channel-range 20-5"] {
            let found = error_db(&format!("--channel-order {order} {flags}"));
            assert!(found < -50.0, "{order} {flags}: {found}");
        }
        for wrong in ChannelOrder::ALL.iter().filter(|&&other| other != order && other != ChannelOrder::Fft) {
            assert!(error_db(&format!("--channel-order {wrong} --no-seams")) > -20.0, "{order} as {wrong}");
        }
    }
}

#[test]
fn channelize_cuts_out_the_middle_and_a_header_or_the_settings_undo_it() {
    const BANK: &str = "--preset ska-low --channels 32";
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 9000 --sky-frequency 100 -o in.dada");
    work.pass(&format!("channelize in.dada {BANK} -o all.npy"));
    let all = work.load("all.npy").2;
    for (order, kept) in cut_orders() {
        let pick =
            |spectrum: &[Complex64]| Vec::from_iter(kept.iter().map(|c| spectrum[c.rem_euclid(32) as usize]));
        work.save("expected.npy", None, 24, &Vec::from_iter(all.chunks(32).flat_map(pick)));
        let flags = format!("{BANK} --kept-channels 24 --channel-order {order} --force");
        for engine in ["cpu", "reference"] {
            work.pass(&format!("channelize in.dada {flags} --engine {engine} -o cut.npy"));
            work.pass("compare cut.npy expected.npy");
        }
        work.pass(&format!("channelize in.dada {flags} -o cut.dada"));
        // The weights that differ by channel follow the order too.
        let shaped = "--spectral-taper hann --dm 0.01 --dc first-channel --force";
        work.pass(&format!("invert cut.dada {shaped} -o cpu.dada"));
        work.pass(&format!("invert cut.dada {shaped} --engine reference -o reference.dada"));
        work.pass("compare cpu.dada reference.dada");
        assert_abs_diff_eq!(work.load("cpu.dada").0.require::<f64>("FREQ").unwrap(), 100.0, epsilon = 1e-9);

        work.pass("invert cut.dada -o back.npy --force");
        let settings = Settings {
            preset: Some(Preset::SkaLow),
            channels: Some(32),
            kept_channels: (order == ChannelOrder::FftCut).then_some(24),
            channel_order: Some(order),
            ..Settings::default()
        };
        let spectra = Samples { values: work.load("cut.npy").2, channels: 24, polarisations: 1 };
        let (back, _) = ipfb::invert(&spectra, &settings).unwrap();
        work.save("library.npy", None, 1, &Vec::from_iter(back.values.into_iter().map(widen)));
        work.pass("compare library.npy back.npy");
    }
}
