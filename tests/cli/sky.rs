//! A signal must be found at its true time and frequency from the output's header alone.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use ipfb::{
    plan::StartTime,
    reference::signals::{gaussian_noise, tone},
    signal::Complex64,
};

use crate::support::{Workspace, number};

const START: &str = "2024-02-29-23:59:59.5";
const CENTRE_MHZ: f64 = 1400.0;
const SAMPLES: usize = 100_000;

const BANKS: [&str; 5] = [
    "--preset ska-low --channels 32",
    "--preset ska-mid --channels 32",
    "--preset ska-low --channels 32 --kept-channels 21",
    "--preset ska-low --channels 32 --filter even.txt",
    "--preset ska-low-cbf",
];
const ZEROS: [&str; 5] = ["", "--dc first-channel", "--dc centre", "--dc band-centre", "--dc band-edge"];

/// A workspace with a filter of even length, whose centre is half a sample.
fn workspace() -> Workspace {
    let work = Workspace::new();
    work.pass("design single-stage --channels 32 --oversampling 4/3 -o odd.txt");
    let taps: Vec<f64> = work.read("odd.txt").lines().map(|line| line.parse().unwrap()).collect();
    work.write(
        "even.txt",
        taps.windows(2).map(|pair| format!("{}\n", pair[0] + pair[1])).collect::<String>(),
    );
    work
}

/// Channelizes 2 MHz of either sideband.
fn channelize(work: &Workspace, signal: &[Complex64], sideband: f64, bank: &str) {
    work.save(
        "in.dada",
        Some(&format!("UTC_START {START}\nTSAMP 0.5\nFREQ {CENTRE_MHZ}\nBW {}\nMY_KEY kept", 2.0 * sideband)),
        1,
        signal,
    );
    work.pass(&format!("channelize in.dada {bank} -o spectra.dada --force"));
}

/// Drops the first spectra, as a recorder does that starts a new file.
fn start_late(work: &Workspace, spectra: usize) {
    let (header, shape, _) = work.load("spectra.dada");
    let (bytes, size) =
        (std::fs::read(work.path("spectra.dada")).unwrap(), header.require::<usize>("HDR_SIZE").unwrap());
    let offset = spectra * shape.row_bytes();
    let text = String::from_utf8(bytes[..size].to_vec()).unwrap();
    let text = text.replace(&format!("{:<19} 0\n", "OBS_OFFSET"), &format!("OBS_OFFSET {offset:<10}\n"));
    work.write("spectra.dada", [text.as_bytes(), &bytes[size + offset..]].concat());
}

struct Output {
    /// Microseconds from the input's start to the first sample, and between samples.
    start: f64,
    sample_time: f64,
    /// Each channel's zero frequency, the signed width of a channel, and the lowest frequency in cycles a sample.
    zeros: Vec<f64>,
    width: f64,
    lowest: f64,
    channels: Vec<Vec<Complex64>>,
}

fn invert(work: &Workspace, flags: &str) -> Output {
    work.pass(&format!("invert spectra.dada {flags} -o out.dada --force"));
    let (header, shape, values) = work.load("out.dada");
    assert!(
        header.text("MY_KEY") == Some("kept")
            && header.text("OS_FACTOR").is_none()
            && header.text("COEFF_0").is_none()
    );
    let observation = header.observation(shape).unwrap();
    let (centre, bandwidth) =
        (observation.frequency.unwrap().to_f64(), observation.bandwidth.unwrap().to_f64());
    let (width, at_edge) = (bandwidth / shape.channels as f64, f64::from(header.text("DSB") == Some("0")));
    Output {
        start: ((observation.start.unwrap().0 - START.parse::<StartTime>().unwrap().0) * 1_000_000).to_f64(),
        sample_time: observation.sample_time.unwrap().to_f64(),
        zeros: (0..shape.channels)
            .map(|channel| centre - bandwidth / 2.0 + (channel as f64 + 0.5 - at_edge / 2.0) * width)
            .collect(),
        width,
        lowest: at_edge / 2.0 - 0.5,
        channels: (0..shape.channels)
            .map(|channel| values[channel..].iter().step_by(shape.channels).copied().collect())
            .collect(),
    }
}

/// A tone's frequency in cycles a sample.
fn turn(samples: &[Complex64]) -> f64 {
    samples.windows(2).map(|pair| pair[1] * pair[0].conj()).sum::<Complex64>().arg() / TAU
}

#[test]
fn a_pulse_is_found_at_its_time() {
    let work = workspace();
    // Narrow in frequency, so that the centroid of its power is exact in any band that holds it.
    let envelope = |time: usize| (-((time as f64 - 30_000.25) / 400.0).powi(2)).exp();
    let pulse: Vec<Complex64> =
        tone(0.013).take(SAMPLES).enumerate().map(|(time, value)| value * envelope(time)).collect();
    for (bank, sideband) in BANKS.into_iter().flat_map(|bank| [(bank, 1.0), (bank, -1.0)]) {
        channelize(&work, &pulse, sideband, bank);
        if sideband < 0.0 {
            start_late(&work, 7);
        }
        for zero in ZEROS {
            let output = invert(&work, zero);
            let powers = || output.channels[0].iter().map(Complex64::norm_sqr);
            let centroid = (0..).zip(powers()).map(|(index, power)| f64::from(index) * power).sum::<f64>()
                / powers().sum::<f64>();
            assert_abs_diff_eq!(
                output.start + centroid * output.sample_time,
                30_000.25 * 0.5,
                epsilon = 0.02
            );
        }
    }
}

#[test]
fn a_tone_is_found_at_its_frequency_and_phase() {
    let work = workspace();
    for (bank, sideband, cycles) in
        BANKS.into_iter().flat_map(|bank| [(bank, 1.0, 0.0917), (bank, -1.0, -0.2013)])
    {
        channelize(&work, &tone(cycles).take(SAMPLES).collect::<Vec<_>>(), sideband, bank);
        start_late(&work, 5);
        let groups = if bank.ends_with("21") { "--output-channels 3" } else { "--output-channels 4" };
        for flags in [
            ZEROS[0],
            ZEROS[3],
            ZEROS[4],
            groups,
            &format!("{groups} --dc band-edge"),
            &format!("{groups} --dc centre"),
        ] {
            let output = invert(&work, flags);
            let strength = |channel: &usize| (output.channels[*channel][0].norm() * 1e3) as u64;
            let channel = (0..output.channels.len()).max_by_key(strength).unwrap();
            let (samples, zero) = (&output.channels[channel], output.zeros[channel]);
            let sky = zero + ((turn(samples) - output.lowest).rem_euclid(1.0) + output.lowest) * output.width;
            assert_abs_diff_eq!(sky, CENTRE_MHZ + sideband * cycles * 2.0, epsilon = 1e-6);

            // The mixer that moved `zero` to zero had no phase at the input's start, or for `mid` one sample before.
            let (origin, baseband) =
                (if bank.contains("mid") { -0.5 } else { 0.0 }, sideband * (zero - CENTRE_MHZ));
            let expected =
                Complex64::cis(TAU * (cycles * 2.0 * output.start - baseband * (output.start - origin)));
            assert!((samples[0] - expected).norm() < 3e-3, "{bank} {flags}: {} for {expected}", samples[0]);
        }
    }
}

#[test]
fn a_range_of_channels_keeps_its_frequencies() {
    let work = workspace();
    let ranges = [
        (BANKS[0], "2-9", 0.1),
        (BANKS[0], "28-3", -0.05),
        (BANKS[1], "20-29", -0.2),
        (BANKS[2], "11-16", 0.1),
        (BANKS[4], "100-150", 0.1),
    ];
    for (bank, range, cycles, sideband) in ranges
        .into_iter()
        .flat_map(|(bank, range, cycles)| [1.0, -1.0].map(|side| (bank, range, cycles, side)))
    {
        channelize(&work, &tone(cycles).take(SAMPLES).collect::<Vec<_>>(), sideband, bank);
        start_late(&work, 3);
        let output = invert(&work, &format!("--channel-range {range}"));
        assert_abs_diff_eq!(
            output.zeros[0] + turn(&output.channels[0]) * output.width,
            CENTRE_MHZ + sideband * cycles * 2.0,
            epsilon = 1e-6
        );
        assert!(output.channels[0].iter().all(|sample| (sample.norm() - 1.0).abs() < 3e-3));
    }
    channelize(&work, &tone(0.1).take(SAMPLES).collect::<Vec<_>>(), 1.0, BANKS[0]);
    work.refuses("invert spectra.dada --channel-range 10-20 -o other.dada", "from channel 16 round to 15");
    work.refuses("invert spectra.dada --channel-range 10-32 -o other.dada", "within 0-31");
}

#[test]
fn real_samples_keep_their_frequencies() {
    let work = workspace();
    let samples: Vec<f32> = tone(0.1).take(SAMPLES).map(|value| value.re as f32).collect();
    for sideband in [1.0, -1.0] {
        let keys = format!(
            "NBIT 32\nNDIM 1\nNPOL 1\nUTC_START {START}\nFREQ {CENTRE_MHZ}\nBW {sideband}\nMY_KEY kept"
        );
        work.write_dada("real.dada", &keys, bytemuck::cast_slice(&samples));
        work.pass(&format!("channelize real.dada {} -o spectra.dada --force", BANKS[0]));
        let output = invert(&work, "");
        // 2 million real samples a second span 1 MHz, from its edge.
        let expected = CENTRE_MHZ + sideband * (0.2 - 0.5);
        assert_abs_diff_eq!(
            output.zeros[0] + turn(&output.channels[0]) * output.width,
            expected,
            epsilon = 1e-6
        );
        assert_abs_diff_eq!(output.channels[0][9].norm(), 0.5, epsilon = 1e-3);
    }
}

#[test]
fn noise_comes_back_through_any_bank_and_from_any_start() {
    let (work, noise) = (workspace(), gaussian_noise(1).take(SAMPLES).collect::<Vec<_>>());
    let banks = [
        "ska-mid --channelizer low",
        "ska-low --channelizer mid",
        "ska-low --filter even.txt",
        "ska-low --channelizer mid --filter even.txt",
    ];
    for (late, bank) in banks.into_iter().enumerate() {
        channelize(&work, &noise, 1.0, &format!("--channels 32 --preset {bank}"));
        start_late(&work, late);
        work.pass("invert spectra.dada -o out.dada --force");
        work.pass("compare out.dada in.dada --max-error-db -60");
    }
}

#[test]
fn integers_keep_the_level_and_lose_only_their_rounding() {
    let work = workspace();
    // Rounding to steps of 1/16 of the RMS leaves 1/(12·16²) of the power, and oversampling discards none of it.
    for (bits, expected_db) in [(8, -34.9), (16, -73.0)] {
        channelize(
            &work,
            &gaussian_noise(1).take(SAMPLES).collect::<Vec<_>>(),
            1.0,
            &format!("{} --output-bits {bits}", BANKS[0]),
        );
        work.pass("invert spectra.dada -o out.dada --force");
        let error = number(&work.json("compare out.dada in.dada --max-error-db 0")["error_db"]);
        assert_abs_diff_eq!(error, expected_db, epsilon = 1.0);
    }
}
