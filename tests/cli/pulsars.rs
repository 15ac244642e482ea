//! Two filterbanks and dispersion, from file to file.

use approx::assert_abs_diff_eq;
use ipfb::{
    Options,
    cases::{Case, Conditions, Job, Status},
    engines,
    plan::{Dedispersion, Plan, StartTime},
    reference::{
        pulsar::{self, Medium},
        signals::{gaussian_noise, tone},
    },
    settings::Resolver,
    signal::{Agreement, Complex64},
};

use crate::support::{Workspace, number};

const START: &str = "2024-01-01-00:00:00";
const STATION: &str = "--preset ska-low-cbf --station-size 32";

fn save(work: &Workspace, name: &str, sideband: f64, samples: &[Complex64]) {
    work.save(name, Some(&format!("UTC_START {START}\nTSAMP 1\nFREQ 100\nBW {sideband}")), 1, samples);
}

#[test]
fn two_filterbanks_have_their_round_trip_errors_from_any_start() {
    let work = Workspace::new();
    let case =
        "kind = 'round-trip'\nblocks = 1\npolarisations = 1\nengines = 'cpu'\nfirst_spectrum = [0, 1, 2, 7]";
    work.write("case.toml", case);
    for (flag, expected_db) in [("", -72.0), ("--no-station-deripple", -62.0)] {
        for outcome in
            work.json(&format!("verify case.toml {STATION} --station-channels 16-15 {flag}"))["outcomes"]
                .as_array()
                .unwrap()
        {
            assert_abs_diff_eq!(number(&outcome["checks"][1]["measured"]), expected_db, epsilon = 1.0);
        }
    }
}

#[test]
fn a_header_says_enough_to_undo_either_filterbank_or_both() {
    let (work, cycles) = (Workspace::new(), 0.1603);
    save(&work, "in.dada", -1.0, &tone(cycles).take(1_500_000).collect::<Vec<_>>());
    work.pass(&format!("channelize in.dada {STATION} --station-channels 4-7 -o spectra.dada"));
    for (flags, channels, with_tone) in [
        ("", 1, 0),
        ("--output-channels 2", 2, 0),
        ("--undo-stages 1", 4, 1),
        ("--channel-range 216-647", 1, 0),
    ] {
        work.pass(&format!("invert spectra.dada {flags} -o out.dada --force"));
        let (header, shape, values) = work.load("out.dada");
        let observation = header.observation(shape).unwrap();
        let (bandwidth, sample_time) =
            (observation.bandwidth.unwrap().to_f64(), observation.sample_time.unwrap().to_f64());
        let centre = observation.frequency.unwrap().to_f64()
            + bandwidth * ((with_tone as f64 + 0.5) / channels as f64 - 0.5);
        let start =
            ((observation.start.unwrap().0 - START.parse::<StartTime>().unwrap().0) * 1_000_000).to_f64();
        let samples: Vec<Complex64> = values[with_tone..].iter().step_by(channels).copied().collect();
        // In a lower sideband, the tone lies 100 − cycles MHz up.
        let beat = cycles - (100.0 - centre);
        assert_eq!(shape.channels, channels);
        let expected = |index: usize| {
            Complex64::cis(std::f64::consts::TAU * beat * (start + index as f64 * sample_time))
        };
        // Undone alone, the second filterbank leaves the station's gain, and its own mixer's phase.
        let gain = if flags == "--undo-stages 1" { samples[0] / expected(0) } else { Complex64::ONE };
        let expected: Vec<Complex64> = (0..samples.len()).map(|index| gain * expected(index)).collect();
        assert!(Agreement::normalised(&samples, &expected).error_db() < -58.0, "{flags}");
    }
}

#[test]
fn dispersed_noise_comes_back_at_the_time_in_the_header() {
    const LENGTH: usize = 1 << 18;
    let work = Workspace::new();
    for (sideband, outputs) in [(1.0, 1), (-1.0, 1), (1.0, 4), (-1.0, 4)] {
        // Each output channel holds noise that stops 1% short of its edges, which lie half a channel below a multiple of its width.
        let (mut clean, shift): (Vec<Complex64>, f64) =
            (gaussian_noise(1).take(LENGTH).collect(), if outputs > 1 { 0.5 / 64.0 } else { 0.0 });
        let place = |cycles: f64| (cycles + 0.5 + shift) * outputs as f64;
        pulsar::filter(&mut clean, |cycles| {
            f64::from((place(cycles).fract() - 0.5).abs() < 0.49 && place(cycles) < outputs as f64).into()
        });
        let medium = |reference| Medium { dm: 2.0, frequency: 100.0, rate: sideband, reference };
        let mut dispersed = clean.clone();
        pulsar::filter(&mut dispersed, |cycles| medium(100.0).transfer(cycles));
        save(&work, "in.dada", sideband, &dispersed);
        work.pass("channelize in.dada --preset ska-low --channels 64 -o spectra.dada --force");
        work.pass(&format!("invert spectra.dada --dm 2 --output-channels {outputs} -o out.dada --force"));

        let (header, shape, values) = work.load("out.dada");
        let observation = header.observation(shape).unwrap();
        let start = ((observation.start.unwrap().0 - START.parse::<StartTime>().unwrap().0) * 1_000_000)
            .to_f64() as usize;
        for output in 0..outputs {
            let centre =
                header.require::<f64>("IPFB_DM_FREQ").unwrap() + sideband * output as f64 / outputs as f64;
            // What is left is the delay and the phase of the channel's centre.
            let (mut expected, left) =
                (clean.clone(), |cycles| medium(100.0).transfer(cycles) / medium(centre).transfer(cycles));
            pulsar::filter(&mut expected, |cycles| {
                left(cycles) * f64::from(place(cycles) as usize == output)
            });
            let mixed =
                expected.iter().zip(tone((100.0 - centre) * sideband)).map(|(value, mixer)| value * mixer);
            let expected: Vec<Complex64> =
                mixed.skip(start).step_by(outputs).take(shape.times as usize).collect();
            let found: Vec<Complex64> = values[output..].iter().step_by(outputs).copied().collect();
            let error_db = Agreement::normalised(&found, &expected).error_db();
            assert!(error_db < -60.0, "sideband {sideband}, channel {output} of {outputs}: {error_db} dB");
        }
    }
}

fn with_pulsar() -> Workspace {
    let work = Workspace::new();
    work.pass("generate pulsar --preset ska-low --dm 2 --sky-frequency 100 --period 20000 --width 100 --samples 200000 -o in.dada");
    work.pass("channelize in.dada --preset ska-low --channels 64 -o spectra.dada");
    work
}

#[test]
fn a_generated_pulsar_is_sharp_only_after_dedispersion() {
    let work = with_pulsar();
    let peak = |flags: &str| {
        work.pass(&format!("invert spectra.dada {flags} -o out.npy --force"));
        work.load("out.npy")
            .2
            .chunks(100)
            .map(|run| run.iter().map(Complex64::norm_sqr).sum::<f64>() / 100.0)
            .fold(0.0, f64::max)
    };
    assert!(peak("--dm 2") > 60.0 && peak("") < 6.0);
}

#[test]
fn turns_under_a_memory_limit_change_nothing() {
    let work = with_pulsar();
    let invert =
        "invert spectra.dada --dm 2 --output-channels 8 --zap-channels 3 --threads 1 --batch-blocks 1";
    let whole = work.json(&format!("{invert} -o whole.dada"));
    let limit = whole["plan"]["host_bytes"].as_u64().unwrap() * 6 / 10;
    let plan = &work.json(&format!("{invert} --memory-limit {limit} -o turns.dada"))["plan"];
    assert!(plan["turns"].as_u64().unwrap() > 1 && plan["host_bytes"].as_u64().unwrap() <= limit);
    assert!(
        Agreement::normalised(&work.load("turns.dada").2, &work.load("whole.dada").2).relative_l2() < 1e-6
    );
    assert_eq!(work.read("turns.dada.valid.csv"), work.read("whole.dada.valid.csv"));
    work.refuses(&format!("{invert} --memory-limit 1kB -o other.dada"), "raise --memory-limit");
}

#[test]
fn dedispersion_is_refused_twice_or_with_too_small_a_block() {
    let work = with_pulsar();
    // The low edge, 0.463 MHz down, is 7,737 µs or 150 spectra late, on top of the taper's 48.
    work.refuses("invert spectra.dada --dm 2 --overlap 196 -o out.dada", "needs an overlap of 200");
    work.refuses("invert spectra.dada --dm 2 --fft-length 256 -o out.dada", "FFT length of at least 408");
    work.pass("invert spectra.dada --dm 2 -o out.dada");
    work.pass("channelize out.dada --preset ska-low --channels 16 -o again.dada");
    work.refuses("invert again.dada --dm 2 -o twice.dada", "DM 2 has already been removed");
}

#[test]
fn purity_samples_dispersed_impulses() {
    let found = Workspace::new().json_exiting(1, "purity --preset ska-low --channels 64 --kept-channels 48 --dm 2 --sky-frequency 100 --no-tones --positions 8");
    let temporal = &found["temporal"];
    assert!(
        temporal["sampled"] == true
            && number(&temporal["residual"]["max_db"]) < -50.0
            && number(&temporal["amplitude_error"]) < 3e-3,
        "{temporal}"
    );
}

#[test]
fn a_case_catches_a_fault_in_the_plans_dedispersion() {
    let text = "kind = 'round-trip'\npreset = 'ska-low'\nchannels = 16\ndm = 0.2\nsky_frequency = 100\nmax_error_db = -50";
    let job = Job::new(Case::parse(text, "case.toml".as_ref(), "case").unwrap().remove(0)).unwrap();
    let status = |fault: fn(&mut Dedispersion)| {
        let mut inversion = job.plan.inversion.clone();
        fault(inversion.dedispersion.as_mut().unwrap());
        let configuration = Resolver::new(&job.case.settings).configuration().unwrap();
        assert_eq!(
            Medium::of(&configuration, &inversion).map(|sky| (sky.dm, sky.frequency)),
            Some((0.2, 100.0))
        );
        let mut job = job.clone();
        job.plan = Plan::new(inversion);
        job.run(engines::DEFAULT, Conditions::new(&Options::default())).status
    };
    assert_eq!(status(|_| {}), Status::Passed);
    assert_eq!(status(|wrong| wrong.centres[0] += 0.345), Status::Failed);
    assert_eq!(status(|wrong| wrong.spacing *= -1.0), Status::Failed);
    assert_eq!(status(|wrong| wrong.dm *= 1.001), Status::Failed);
}
