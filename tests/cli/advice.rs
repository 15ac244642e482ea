//! Each remedy that an error offers is taken from the error's own text, and must then succeed.

use crate::support::{PROGRAM, Workspace};

const SMALL: &str = "invert small.dada -o out.dada";
const THREE: &str = "invert three.npy -o out.npy --preset ska-low --channels 16";
const BARE: &str = "invert small.npy -o out.npy";
const LOW: &str = "invert low.dada -o out.npy --no-weights";
const SPLIT: &str = "channelize noise.dada -o out.npy --preset ska-low";

/// A workspace with 733 spectra of 16 channels, three such banks side by side, and three of SKA-Low's.
fn with_inputs() -> Workspace {
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 9000 --sky-frequency 100 -o noise.dada");
    work.pass("channelize noise.dada --preset ska-low --channels 16 -o small.dada");
    work.pass("convert small.dada -o small.npy");
    let spectra = work.load("small.npy").2;
    work.save("three.npy", None, 48, &Vec::from_iter(spectra.chunks(16).flat_map(|row| row.repeat(3))));
    let keys = "INSTRUMENT LowCBF\nNBIT 8\nNDIM 2\nNPOL 1\nNCHAN 648\nUDP_NCHAN 24\nUDP_NSAMP 32\nOS_FACTOR 4/3\n\
                TSAMP 207.36\nFREQ 120\nSTART_CHANNEL 432";
    work.write_dada("low.dada", keys, &vec![0; 256 * 648 * 2]);
    work
}

/// The words of `message` that stand where `pattern` has `{}`, in the last place where it fits.
fn captures<'a>(message: &'a str, pattern: &str) -> Option<Vec<&'a str>> {
    let pieces = Vec::from_iter(pattern.split("{}"));
    let fit = |(start, first): (usize, &str)| {
        let mut rest = &message[start + first.len()..];
        let take = |piece: &&str| {
            let (word, after) = rest.split_at(rest.find([' ', ',', ')', '\n']).unwrap_or(rest.len()));
            rest = after.strip_prefix(piece)?;
            Some(word)
        };
        pieces[1..].iter().map(take).collect()
    };
    message.rmatch_indices(pieces[0]).find_map(fit)
}

/// `command` with each of the `flags` in place of its own. One that starts with `!` is dropped.
fn amended(command: &str, flags: &str) -> String {
    let mut parts = Vec::from_iter(command.split(" --"));
    for flag in flags.split("--").map(str::trim).filter(|flag| !flag.is_empty()) {
        let name = flag.trim_start_matches('!').split(' ').next();
        parts.retain(|part| part.split(' ').next() != name);
        parts.extend((!flag.starts_with('!')).then_some(flag));
    }
    parts.join(" --")
}

/// Checks that a command is refused, and that each remedy succeeds. A remedy is `words of the message => flags`,
/// whose `{}` are filled in order. Words that are flags themselves need no arrow.
fn assert_cured(work: &Workspace, command: &str, remedies: &[&str]) {
    let (_, message) = work.exits(2, command);
    for remedy in remedies {
        let (pattern, flags) = remedy.split_once(" => ").unwrap_or((remedy, remedy));
        let words = captures(&message, pattern)
            .unwrap_or_else(|| panic!("ipfb {command}\nsaid: {message}not: {pattern}"));
        let flags = words.into_iter().fold(flags.to_owned(), |flags, word| flags.replacen("{}", word, 1));
        work.pass(&amended(command, &flags));
    }
}

fn assert_all_cured(cases: &[(&str, &str, &[&str])]) {
    let work = with_inputs();
    cases.iter().for_each(|(command, flags, remedies)| {
        assert_cured(&work, &amended(command, &format!("{flags} --force")), remedies)
    });
}

#[test]
fn advice_on_blocks_succeeds() {
    const SHORTER: &str = "use FFT length {} with overlap {} => --fft-length {} --overlap {}";
    const LONGER: &str = "an FFT length of at least {} => --fft-length {}";
    assert_all_cured(&[
        (SMALL, "--fft-length 1024", &[SHORTER]),
        (SMALL, "--dm 0.3", &[SHORTER]),
        (
            SMALL,
            "--fft-length 1024 --overlap 400 --taper-edge 300",
            &[
                "use FFT length {} with overlap {} and taper edge {} => --fft-length {} --overlap {} --taper-edge {}",
            ],
        ),
        (SMALL, "--fft-length 260", &["work are {} => --fft-length {}", " and {} => --fft-length {}"]),
        (SMALL, "--fft-length 100", &["that works is {} => --fft-length {}"]),
        (SMALL, "--fft-length 50 --dm 0.1", &["that works is {} => --fft-length {}"]),
        (SMALL, "--overlap 128", &["at most {} => --overlap {}", LONGER]),
        (SMALL, "--overlap 50", &["work are {} => --overlap {}", " and {} => --overlap {}"]),
        (SMALL, "--overlap 50 --taper-edge 50", &["that works is {} => --overlap {}"]),
        (SMALL, "--overlap 126", &["that works is {} => --overlap {}"]),
        (SMALL, "--taper-edge 60", &["at most the overlap, {} => --taper-edge {}"]),
        (
            SMALL,
            "--dm 0.1 --overlap 48",
            &["needs an overlap of {} => --overlap {}", "leave it out => --!overlap"],
        ),
        (SMALL, "--dm 0.1 --fft-length 128", &["use an FFT length of at least {} => --fft-length {}"]),
        (
            SMALL,
            "--dm 0.1 --fft-length 128 --overlap 48",
            &["leave it out, with an FFT length of at least {} => --!overlap --fft-length {}"],
        ),
        (BARE, "--preset ska-low --channels 16 --dm 0.1", &["give --sky-frequency => --sky-frequency 100"]),
        (
            BARE,
            "--channels 16 --oversampling 4/3 --dm 0.1",
            &["give --sample-time or a --preset, and --sky-frequency => --sample-time 1 --sky-frequency 100"],
        ),
    ]);
}

#[test]
fn no_block_is_offered_that_dedispersion_would_refuse() {
    let work = with_inputs();
    let (_, message) = work.exits(2, &format!("{SMALL} --dm 2"));
    assert!(message.contains("less than one block") && !message.contains("FFT length"), "{message}");

    // A plan needs no input, and so no block of millions of spectra.
    let settings = ipfb::Settings {
        preset: Some(ipfb::Preset::SkaLow),
        sky_frequency: Some(10.0),
        dm: Some(100.0),
        ..ipfb::Settings::default()
    };
    let message = settings.inversion(256, 1).unwrap_err().to_string();
    let output_channels = captures(&message, "use --output-channels {}").expect(&message)[0].parse().ok();
    ipfb::Settings { output_channels, ..settings }.inversion(256, 1).unwrap();
}

#[test]
fn advice_on_channels_succeeds() {
    const EITHER: &[&str] = &["use {} => --output-channels {}", " or {} => --output-channels {}"];
    const ONLY: &[&str] = &["use {} => --output-channels {}"];
    const RANGE: &[&str] = &["--channel-range {}"];
    assert_all_cured(&[
        (SMALL, "--output-channels 3", EITHER),
        (SMALL, "--output-channels 0", ONLY),
        (SMALL, "--output-channels 99", ONLY),
        (THREE, "--output-channels 4", EITHER),
        (THREE, "--output-channels 5", EITHER),
        (THREE, "--output-channels 1", ONLY),
        (THREE, "--channel-range 10-20", RANGE),
        (THREE, "--channel-range 20-10 --channel-order ascending", RANGE),
        (THREE, "--channel-range 10-60", &["within {} => --channel-range {}"]),
        (THREE, "--channel-range 20-28", &["such as {} => --channel-range {}"]),
        (THREE, "--channel-range 9-2 --channel-order ascending", &["give {} => --channel-range {}"]),
        (THREE, "--zap-channels 48", &["within {} => --zap-channels {}"]),
        (THREE, "--channel-order critical --no-seams --output-channels 8", ONLY),
        (THREE, "--channel-order fft-cut", &["--channel-order {}"]),
        (
            THREE,
            "--channels 20 --kept-channels 16 --channel-order fft",
            &["use --channel-order {} => --channel-order {}", "or --channel-order {} => --channel-order {}"],
        ),
        (THREE, "--channels 20", &["--channels {}"]),
        (THREE, "--channels 64", &["--channels {}", "--kept-channels {}"]),
        (THREE, "--channels 64 --kept-channels 20", &["give --kept-channels {} => --kept-channels {}"]),
        (
            THREE,
            "--channels 64 --channel-order fft",
            &["--channels {}", "--kept-channels {} --channel-order {}"],
        ),
        (BARE, "--preset ska-low-cbf", &["give --kept-channels {} => --kept-channels {}"]),
        (
            BARE,
            "--oversampling 4/3",
            &["of a group ({} => --kept-channels {}", "--output-channels => --output-channels 1"],
        ),
        (BARE, "--channels 16", &["--oversampling {}", "a --preset => --preset ska-low"]),
        (SPLIT, "--channels 18", &["work are {} => --channels {}", " and {} => --channels {}"]),
        (SPLIT, "--channels 16 --kept-channels 20", &["keep 1 to {} => --kept-channels {}"]),
        (SPLIT, "--preset ska-low-cbf --channels 32", &["--channelizer {}"]),
        (SPLIT, "--channels 16 --first-spectrum 999", &["--first-spectrum {}"]),
        (
            "invert three.npy -o out.dada --preset ska-low",
            "--channels 48 --output-channels 3",
            &["use {} => --output-channels {}", " or {}, or write => --output-channels {}"],
        ),
    ]);
}

#[test]
fn advice_on_stations_methods_and_conventions_succeeds() {
    const STATIONS: &[&str] = &["--station-channels {}"];
    const TWO_BANKS: &str = "--channels 32 --kept-channels 16 --station-size 32";
    assert_all_cured(&[
        (LOW, "--output-channels 1", STATIONS),
        (LOW, "--station-channels 66-70", STATIONS),
        (
            LOW,
            "--station-channels 66-68 --output-channels 2",
            &["use {} => --output-channels {}", " or {} => --output-channels {}"],
        ),
        (LOW, "--station-channels 66-68 --channel-range 0-99", &["--undo-stages {}"]),
        (THREE, &format!("{TWO_BANKS} --station-channels 2-4"), &["--undo-stages {}"]),
        (THREE, &format!("{TWO_BANKS} --station-channels 2-3 --undo-stages 1"), STATIONS),
        (SMALL, "--undo-stages 2", &["--{} has no effect => --!{}"]),
        (SMALL, "--undo-stages 3", &["give {} => --undo-stages {}"]),
        (SMALL, "--method dual --output-channels 2", &["--method {}"]),
        (
            SMALL,
            "--method dual --output-channels 2 --target-db -90",
            &["--method {}, with no --{} => --method {} --!{}"],
        ),
        (
            BARE,
            "--channels 16 --oversampling 4/3 --method dual",
            &["a --preset => --preset ska-low", "--method {}"],
        ),
        (SMALL, "--method dual --delay 96.5", &["the true --delay => --delay 96", "--method {}"]),
        (SMALL, "--method dual --target-db -280", &["--method {}, with no --{} => --method {} --!{}"]),
        (SMALL, "--method dual --target-db 5", &["such as {} => --target-db {}"]),
        (
            SMALL,
            "--spectral-taper tukey --spectral-taper-width 2",
            &["such as {} => --spectral-taper-width {}"],
        ),
        (SMALL, "--spectral-taper fitted", &["drop it => --!spectral-taper"]),
        (SMALL, "--output-channels 2 --spectral-taper fitted --margin-db 30", &["--margin-db {}"]),
        (SMALL, "--delay 96.25", &["that works is {} => --delay {}"]),
        (SMALL, "--gain 1e30", &["of 1e-20 to {} => --gain {}"]),
        (SPLIT, "--channels 16 --delay 96.5", &["give {} => --delay {}"]),
    ]);
}

#[test]
fn the_tasks_of_a_plain_srun_are_noticed() {
    let work = with_inputs();
    let run = |variables: &[(&str, &str)], words: &str| {
        let done = work.command(PROGRAM, words).envs(variables.iter().copied()).output().unwrap();
        (done.status.success(), String::from_utf8(done.stderr).unwrap())
    };
    for task in ["0", "1"] {
        let step = [("SLURM_NTASKS", "2"), ("SLURM_STEP_NUM_TASKS", "2"), ("SLURM_PROCID", task)];
        let (is_done, message) = run(&step, SMALL);
        assert!(!is_done && !work.path("out.dada").exists() && message.contains("--no-mpi"), "{message}");
        assert!(!run(&step, "purity --preset ska-low --channels 16").0);
        let shard = captures(&message, "--shard {}").unwrap()[0];
        assert!(run(&step, &format!("invert small.dada --shard {shard} -o part-{task}.dada")).0);
        assert!(run(&step, "invert small.dada --no-mpi -o whole.dada --force").0);
    }
    work.pass("merge part-0.dada part-1.dada -o merged.dada");
    assert_eq!(work.load("merged.dada").2, work.load("whole.dada").2);
    // A batch script is one process, however many tasks its job may start.
    assert!(run(&[("SLURM_NTASKS", "2"), ("SLURM_PROCID", "0")], SMALL).0);
    assert!(run(&[("SLURM_STEP_NUM_TASKS", "1"), ("SLURM_PROCID", "0")], &format!("{SMALL} --force")).0);
}
