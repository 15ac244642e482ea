//! Every flag of every command changes the result or is refused. The flags are read from the help, so none can be missed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::{Mutex, OnceLock},
};

use ipfb::{Settings, settings::Table, signal::Complex64};
use serde_json::Value;

use crate::{
    recordings,
    support::{PROGRAM, Workspace},
};

/// These set only how the work runs. Other tests show that they change no result.
const HOW_IT_RUNS: &str = "threads simd device batch-blocks memory-limit no-mpi blocks runs help";

/// These need a CUDA device, so `cuda_emulator.rs` shows their effect.
const NEED_CUDA: &str = "kernels variant";

/// These judge an output against the station's input, so `--undo-stages` can only restate their default.
const UNDO_EVERY_STAGE: &str = "purity tune precision grade";

/// Each other flag, with a value that is no default.
const PROBES: &str = "--preset ska-mid --channelizer mid --channels 32 --kept-channels 8 --oversampling 8/7 \
    --filter ../taps.txt --filter-variable g --design two-stage --taps-per-channel 20 --taps-per-step 12 --stuffing 1 \
    --edge 0.9 --method dual --spectral-taper hann --spectral-taper-width 0.2 --output-channels 2 --dc band-edge --dm 0.02 --fft-length 128 \
    --overlap 24 --taper none --taper-edge 8 --no-deripple --target-db -80 --dual-margin 12 --station-channels 4-6 \
    --station-size 64 --station-filter ../station.txt --no-station-deripple --undo-stages 1 --sample-time 0.5 \
    --sky-frequency 50 --lower-sideband --channel-order ascending --first-spectrum 1 --delay 99 --mixer-origin 3 --gain 2 \
    --samples 70000 --polarisations 2 --position 77 --count 3 --spacing 5000 --frequency 0.3 --seed 2 --period 900 \
    --width 50 --signal-to-noise 7 --weights ../weights.dada --no-weights --polarisation-first --output other.dada \
    --output-bits 16 --force --dry-run --json --engine reference --channel-range 2-5 --zap-channels 3 --valid valid.csv \
    --shard 0/2 --shard-by frequency --offset 5 --atol 9 --rtol 9e9 --no-normalise --max-error-db 90 --plot plots \
    --out folder --csv table.csv --only first --requirements ../limits.toml --margin-db 50 --positions 3 --no-tones \
    --no-impulses --table published --input-bits 8 --steps --roofline --bounds ../card.toml --against ../old.json \
    --markdown --any-method --points taps --formats int9 --together taps=int9 --level-db -30 --max-loss-percent 1e-9 \
    --stimulus ../tone.dada --fit-gain --fit-lag --ignore-headers --stamp-early 1 --junit junit.xml --all --taps-base 16 \
    --taps-bits 24 --no-seams --station-delay 7 --header ../other.hdr";

/// Command lines, and the flags that are tried on each. `*` is every flag but those that follow it.
///
/// A flag is left out only where its probe comes to the same as the line without it, and it must still show its effect
/// on another line of that command.
const SCENES: &[(&str, &str)] = &[
    ("design single-stage --preset ska-low --channels 16 --output taps.txt", "*"),
    // Symmetric taps have the same dual either way round.
    ("design dual --preset ska-low --channels 16 --output taps.txt", "* channelizer"),
    ("design dual --preset ska-low --channels 16 --filter ../taps.txt --output taps.txt", "channelizer"),
    (
        "design taper --preset ska-low --channels 32 --kept-channels 27 --sample-time 0.05 --output taper.txt",
        "kept-channels fft-length sample-time station-channels requirements margin-db",
    ),
    (
        "design taper --preset ska-low --channels 16 --spectral-taper tukey --output taper.txt",
        "spectral-taper spectral-taper-width output-channels",
    ),
    ("generate noise --samples 100 --output out.npy", "*"),
    ("generate noise --samples 100 --preset ska-low --output out.dada", "*"),
    ("generate tone --samples 100 --preset ska-low --channels 16 --output out.dada", "*"),
    ("generate impulse --count 2 --preset ska-low --channels 16 --output out.npy", "*"),
    (
        "generate combined --count 1 --preset ska-low --channels 16 --output out.npy",
        "count seed samples position",
    ),
    ("generate pulsar --samples 2000 --period 500 --preset ska-low --output out.dada", "* polarisations"),
    ("channelize ../noise.npy --preset ska-low --channels 16 --output out.npy", "*"),
    ("channelize ../noise.dada --preset ska-low --channels 16 --output out.dada", "*"),
    ("channelize ../noise.dada --preset ska-low --channels 16 --output out.npy", "header"),
    ("channelize ../data.dada --preset ska-low --channels 4 --output out.npy", HEAPS),
    (
        "channelize ../data.dada --no-weights --preset ska-low --channels 4 --output out.npy",
        "polarisation-first",
    ),
    // With these taps both channelizers have the same phases. A header overrides a preset.
    ("invert ../spectra.npy --preset ska-low --channels 16 --output out.npy", "* channelizer no-seams"),
    ("invert ../spectra.dada --output out.dada", "* channelizer preset no-seams"),
    // The seams agree with those two, and show that this starts late.
    ("invert ../late.npy --preset ska-low --channels 16 --output out.npy", "no-seams"),
    ("invert ../late.npy --preset ska-low --channels 16 --no-seams --output out.npy", "first-spectrum"),
    (
        "invert ../spectra.dada --channels 16 --fft-length 64 --overlap 16 --no-seams --output out.npy",
        "header",
    ),
    ("invert ../fine.dada --fft-length 64 --overlap 16 --no-seams --output out.dada", "station-delay"),
    (
        "invert ../spectra.npy --preset ska-low --channels 16 --filter ../taps.txt --no-seams --output out.npy",
        "channelizer",
    ),
    (
        "invert ../spectra.dada --output-channels 2 --spectral-taper fitted --sample-time 0.02 --output out.npy",
        "requirements margin-db",
    ),
    ("invert ../spectra.npy --oversampling 4/3 --kept-channels 16 --output out.npy", "channels"),
    ("invert ../spectra.dada --output-channels 2 --shard 0/2 --output out.dada", "shard-by"),
    (
        "invert ../fine.dada --fft-length 64 --overlap 16 --output out.dada",
        "station-size station-filter no-station-deripple undo-stages",
    ),
    (
        "invert ../fine.npy --preset ska-low --channels 32 --kept-channels 27 --fft-length 64 --overlap 16 --output out.npy",
        "station-channels",
    ),
    ("invert ../data.dada --fft-length 64 --overlap 16 --output out.npy", HEAPS),
    ("invert ../data.dada --no-weights --fft-length 64 --overlap 16 --output out.npy", "polarisation-first"),
    ("convert ../spectra.npy --preset ska-low --channels 16 --output out.dada", "*"),
    ("convert ../spectra.dada --output out.npy", "*"),
    ("convert ../noise.dada --output out.dada", "* preset"),
    ("convert ../data.dada --output out.npy", HEAPS),
    ("convert ../data.dada --no-weights --output out.npy", "polarisation-first"),
    // Only JSON has enough digits of the gain to tell one design from another.
    ("info ../spectra.npy --preset ska-low --channels 16 --json", "*"),
    ("info ../late.npy --preset ska-low --channels 16", "first-spectrum"),
    ("info ../noise.dada", "*"),
    ("info ../taps.txt --preset ska-low --channels 16", "*"),
    ("info ../taps.mat", "filter-variable"),
    ("info ../taps.mem --taps-bits 24", "taps-base"),
    ("info ../taps.mem --taps-base 16", "taps-bits"),
    ("info ../fine.npy --preset ska-low --channels 32 --kept-channels 27", "station-channels"),
    (
        "info ../fine.npy --preset ska-low --channels 32 --kept-channels 27 --station-channels 2-4",
        "station-size station-filter undo-stages",
    ),
    ("convert ../fine.dada --output out.dada", STATION),
    ("info ../data.dada --plot plots", HEAPS),
    ("info ../data.dada --no-weights --plot plots", "polarisation-first"),
    ("info ../noise.dada --plot ../plots", "force"),
    // No value is close in either unit.
    ("compare ../back.npy ../noise.npy --offset 0", "* no-normalise ignore-headers"),
    ("compare ../retuned.dada ../noise.dada", "ignore-headers"),
    ("compare ../back.npy ../noise.npy --offset 0 --atol 1", "no-normalise"),
    ("compare ../back.npy ../noise.npy --offset 0 --max-error-db 0", "atol rtol"),
    ("merge ../part-0.dada ../part-1.dada --output out.dada", "*"),
    ("merge ../parts --json", "*"),
    // A whole band comes back the same in either order of its channels.
    ("verify ../cases --engine cpu --json", "* channel-order"),
    (
        "purity --preset ska-low --channels 16 --fft-length 64 --overlap 16 --positions 2 --json",
        "* channel-order",
    ),
    ("verify ../cases --engine cpu", "all"),
    (
        "verify --only agreement/ska-low --engine cpu --station-channels 2-3 --station-size 32 --channels 32 --kept-channels 27 --json",
        "undo-stages",
    ),
    ("verify --only agreement/dedispersion --engine cpu --json", "channel-order"),
    (
        "purity --preset ska-low --channels 16 --output-channels 2 --mixer-origin 3 --positions 2 --json",
        "channel-order",
    ),
    ("purity --preset ska-low --channels 16 --json", "no-impulses"),
    // So short a block fails whatever the limits.
    (
        "precision --preset ska-low --channels 16 --fft-length 64 --overlap 16 --together output=int12 --json",
        "* channel-order margin-db max-loss-percent",
    ),
    (
        "precision --preset ska-low --channels 16 --points output --formats int12 --json",
        "points formats margin-db max-loss-percent",
    ),
    (
        "precision --preset ska-low --channels 16 --output-channels 2 --mixer-origin 3 --together output=int12 --json",
        "channel-order",
    ),
    (
        "tune --preset ska-low --channels 16 --fft-length 64 --overlap 16 --margin-db 200 --json",
        "* channel-order margin-db",
    ),
    // A lone candidate wins however fast the machine is.
    (
        "tune --preset ska-low --channels 16 --method dual --dual-margin 0 --margin-db -90 --json",
        "margin-db channel-order",
    ),
    // The mixer shows only where the output's zero frequency is not the input's.
    ("grade ../theirs.dada --stimulus ../impulse.dada --json", "* channel-order channelizer mixer-origin"),
    ("grade ../theirs.dada --stimulus ../impulse.dada --dc band-edge --json", "channelizer mixer-origin"),
    ("grade ../halves.npy --stimulus ../impulse.dada --json", "output-channels"),
    ("grade ../halves.npy --stimulus ../impulse.dada --output-channels 2 --json", "channel-order"),
    (
        "bench --preset ska-low --channels 16 --runs 1 --threads 1 --json",
        "* channelizer channel-order table steps markdown",
    ),
    ("bench --channels 16 --runs 1 --threads 1", "steps markdown"),
    ("bench --preset ska-low --channels 16 --dry-run --json", "channelizer channel-order dry-run"),
    ("bench --dry-run --json", "table roofline bounds against out csv junit input-bits"),
    ("completions bash", "*"),
];
const HEAPS: &str = "weights no-weights";
const STATION: &str = "station-channels station-size station-filter no-station-deripple undo-stages";

/// What some flags need beside them. They are also tried with it on each `*` line whose command has its first flag.
const COMPANY: &[(&str, &str)] = &[
    ("--filter ../taps.mat", "filter-variable"),
    ("--filter ../taps.mem --taps-bits 24", "taps-base"),
    ("--filter ../taps.mem --taps-base 16", "taps-bits"),
    ("--spectral-taper tukey", "spectral-taper-width"),
    ("--design two-stage", "taps-per-step stuffing edge"),
    ("--fft-length none --overlap none", "method"),
    ("--method dual --fft-length none --overlap none", "target-db dual-margin"),
    ("--sky-frequency 100 --fft-length none --overlap none", "dm"),
    (
        "--dm 0.02 --sky-frequency 100 --fft-length none --overlap none",
        "sample-time sky-frequency lower-sideband",
    ),
    (
        "--station-channels 2-3 --station-size 32 --channels 32 --kept-channels 27 --fft-length 32 --overlap 4",
        STATION,
    ),
    ("--out parts", "shard"),
    ("--output ../taken", "force"),
    ("--csv ../taken", "force"),
];

/// With nothing to replace, `--force` is a permission that was not needed. With one bank, undoing one is the default.
const HARMLESS_ALONE: &str = "force undo-stages";

/// Keys that only repeat what was asked, which would make every flag seem to have an effect.
const ECHOES: &str = "settings aims seed taps_sha256";
/// Keys that depend on how fast the machine is just then.
const TIMINGS: &str = "msamples_per_second nominal_gbps spread slowest_batch_seconds seconds watts";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|one| one == word)
}

/// The words before the first flag, and each flag with its value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Line(&'static str, BTreeMap<&'static str, &'static str>);

impl Line {
    fn parse(text: &'static str) -> Self {
        let mut parts = text.split("--").map(str::trim);
        Self(parts.next().unwrap(), parts.map(|flag| flag.split_once(' ').unwrap_or((flag, ""))).collect())
    }

    fn command(&self) -> &'static str {
        self.0.split(' ').next().unwrap()
    }

    fn text(&self) -> String {
        self.1.iter().fold(self.0.to_owned(), |text, (flag, value)| format!("{text} --{flag} {value}"))
    }

    /// With this flag's value, or without a switch that it has.
    fn changed(mut self, flag: &'static str, value: &'static str) -> Self {
        if self.1.insert(flag, value) == Some("") {
            self.1.remove(flag);
        }
        self
    }
}

/// A MAT v5 file of two vectors, `h` and `g`.
fn mat_file(vectors: [Vec<f64>; 2]) -> Vec<u8> {
    let mut bytes = format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file").into_bytes();
    for (name, taps) in (*b"hg").into_iter().zip(vectors) {
        let count = taps.len() as u32;
        let tags = [14, 48 + 8 * count, 6, 8, 6, 0, 5, 8, count, 1, 1 << 16 | 1, name.into(), 9, 8 * count];
        bytes.extend(tags.iter().flat_map(|word| word.to_le_bytes()));
        bytes.extend(taps.iter().flat_map(|tap| tap.to_le_bytes()));
    }
    bytes
}

fn with_inputs() -> Workspace {
    let work = Workspace::new();
    let bank = "--preset ska-low --channels 16";
    for line in [
        "generate noise --samples 30000 -o noise.npy",
        "generate noise --samples 30000 --sample-time 1.08 -o noise.dada",
        "convert noise.dada --sky-frequency 100 -o retuned.dada",
        "generate noise --samples 99000 --sample-time 1 -o wide.dada",
        "design single-stage --channels 16 --oversampling 4/3 --taps-per-channel 20 -o long.txt",
        "design single-stage BANK -o short.txt",
        "design single-stage --channels 32 --oversampling 32/27 -o station.txt",
        "channelize noise.npy BANK -o spectra.npy",
        "channelize noise.npy BANK --first-spectrum 1 -o late.npy",
        "channelize noise.dada BANK -o spectra.dada",
        "channelize wide.dada --preset ska-low --channels 32 --kept-channels 27 --station-size 32 --station-channels 2-4 -o fine.dada",
        "convert fine.dada -o fine.npy",
        "invert spectra.npy BANK --gain 1 -o back.npy",
        "invert spectra.dada --shard 0/2 -o part-0.dada",
        "invert spectra.dada --shard 1/2 -o part-1.dada",
        "purity BANK --shard 0/1 --out parts",
        "generate tone BANK -o tone.dada",
        "generate impulse --count 2 BANK -o impulse.dada",
        "channelize impulse.dada BANK -o impulse-spectra.dada",
        "invert impulse-spectra.dada -o theirs.dada",
        "invert impulse-spectra.dada --output-channels 2 -o halves.npy",
        "info noise.dada --plot plots",
    ] {
        work.pass(&line.replace("BANK", bank));
    }
    let loud = work.load("noise.npy").2.into_iter().map(|value| 1e3 * value);
    work.save("noise.npy", None, 1, &Vec::from_iter(loud));
    let taps = |name| Vec::from_iter(work.read(name).lines().map(|line| line.parse::<f64>().unwrap()));
    work.write("taps.mat", mat_file(["short.txt", "long.txt"].map(taps)));
    let word = |tap: f64| format!("{:06X}\n", (tap * 1e7) as i32 & 0xFF_FFFF);
    work.write("taps.mem", String::from_iter(taps("long.txt").into_iter().map(word)));
    work.write("other.hdr", "NBIT 32\nNDIM 2\nNPOL 2\nNCHAN 16\nOS_FACTOR 4/3\n");
    let lopsided =
        (0..).zip(taps("long.txt")).map(|(n, tap)| format!("{}\n", tap * (1.0 + 1e-4 * f64::from(n))));
    work.write("taps.txt", lopsided.collect::<String>());
    recordings::low().write(&work, 64, |time, column| Complex64::cis((time * column) as f64), |_, _| false);
    let mut earlier = work.json("bench --preset ska-low --channels 16 --runs 1 --threads 1");
    earlier["results"][0]["nominal_gbps"] = 1e9.into();
    work.write("card.toml", "name = 'card'\nmemory_gb_per_s = 460\ngflops = 1e6");
    let limit = |id| format!("[[requirement]]\nid = '{id}'\nmeasure = '{id}'\nlimit_db = -30\n");
    work.write("limits.toml", limit("tone-max") + &limit("impulse-max") + "exclusion_us = 2");
    fs::create_dir(work.path("cases")).unwrap();
    for name in ["cases/first.toml", "cases/second.toml"] {
        work.write(
            name,
            "kind = 'purity'\npreset = 'ska-low'\nchannels = 16\npositions = 2\nsweeps = 'impulses'",
        );
    }
    // One file serves `bench --against` and `verify --against`.
    earlier["outcomes"] = work.json("verify cases --engine cpu --overlap 64")["outcomes"].take();
    work.write("old.json", earlier.to_string());
    work.write("taken", "");
    work
}

fn steady(value: &mut Value) {
    match value {
        Value::Object(keys) => {
            keys.retain(|key, _| !has(ECHOES, key) && !has(TIMINGS, key));
            keys.values_mut().for_each(steady);
        }
        Value::Array(items) => {
            items.iter_mut().for_each(steady);
            items.sort_by_cached_key(Value::to_string);
        }
        _ => {}
    }
}

/// The status, the standard output and the files of a command that ran, or else its refusal.
type Outcome = Result<(i32, String, BTreeMap<String, Vec<u8>>), String>;

fn run(work: &Workspace, line: &Line) -> Outcome {
    let folder = tempfile::tempdir_in(work.path("")).unwrap();
    let done = work.command(PROGRAM, &line.text()).current_dir(&folder).output().unwrap();
    let [stdout, stderr] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let status = done.status.code().filter(|&status| status <= 2);
    let status = status.unwrap_or_else(|| panic!("ipfb {} crashed: {stderr}", line.text()));
    let said = match serde_json::from_str(&stdout) {
        Ok(mut json) => {
            steady(&mut json);
            json.to_string()
        }
        // Tables of rates differ from run to run in all but their outline.
        Err(_) if line.command() == "bench" => {
            format!("{} {}", stdout.lines().count(), stdout.contains("|--"))
        }
        Err(_) => stdout,
    };
    // Folders and tables hold timings, so only their names count.
    let files = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).map(|path| {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        let contents = match path.extension().and_then(|ending| ending.to_str()) {
            _ if has("table.csv junit.xml", &name) => Vec::new(),
            Some("json") => {
                fs::read_to_string(&path).unwrap().replace(folder.path().to_str().unwrap(), "").into()
            }
            _ => fs::read(&path).unwrap_or_default(),
        };
        (name, contents)
    });
    if status == 2 || said.replace('_', " ").contains("cannot invert") {
        Err(stderr + &said)
    } else {
        Ok((status, said, files.collect()))
    }
}

fn commands(work: &Workspace) -> Vec<String> {
    let names = crate::help::section(&work.pass("--help"), "Commands:");
    names
        .iter()
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .filter(|name| name != "help")
        .collect()
}

fn flags_of(work: &Workspace, command: &str) -> BTreeSet<String> {
    let help = work.pass(&format!("{command} --help"));
    let declared = help.lines().filter(|line| line.starts_with("      --") || line.starts_with("  -"));
    declared.map(|line| line.split("--").nth(1).unwrap().split(' ').next().unwrap().to_owned()).collect()
}

/// Each command line that is run with and without a flag.
fn trials(listed: &BTreeMap<String, BTreeSet<String>>) -> Vec<(Line, &'static str, &'static str)> {
    let mut trials = Vec::new();
    for &(text, tried) in SCENES {
        let scene = Line::parse(text);
        let own = &listed[scene.command()];
        for (flag, value) in Line::parse(PROBES).1.into_iter().filter(|(flag, _)| own.contains(*flag)) {
            let is_every = has(tried, "*");
            if has(tried, flag) == is_every {
                continue;
            }
            let mut lines = vec![scene.clone(); usize::from(!(is_every && has(HARMLESS_ALONE, flag)))];
            let suits = |company: &str| is_every && own.contains(company[2..].split(' ').next().unwrap());
            for (company, _) in COMPANY.iter().filter(|(company, flags)| has(flags, flag) && suits(company)) {
                let mut line = scene.clone();
                line.1.extend(Line::parse(company).1.into_iter().filter(|(flag, _)| own.contains(*flag)));
                line.1.retain(|_, value| *value != "none");
                lines.extend((!lines.contains(&line)).then_some(line));
            }
            trials.extend(lines.into_iter().map(|line| (line, flag, value)));
        }
    }
    trials
}

#[test]
fn every_flag_changes_the_result_or_is_refused() {
    let work = &with_inputs();
    let listed =
        BTreeMap::from_iter(commands(work).into_iter().map(|name| (name.clone(), flags_of(work, &name))));
    let trials = trials(&listed);
    let plain = BTreeMap::from_iter(trials.iter().map(|(line, ..)| (line, OnceLock::new())));
    let (queue, faults, effective) =
        (Mutex::new(trials.iter()), Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    let next = || queue.lock().unwrap().next();
    let walk = || {
        while let Some((line, flag, value)) = next() {
            let changed = line.clone().changed(flag, value);
            let fault =
                |what: &str| faults.lock().unwrap().push(format!("--{flag} {what}: ipfb {}", changed.text()));
            let before = plain[line].get_or_init(|| {
                let first = run(work, line);
                let is_scene =
                    SCENES.iter().any(|(text, tried)| has(tried, "*") && Line::parse(text) == *line);
                if is_scene && let Err(said) = &first {
                    fault(&format!("cannot be judged, since the line fails without it, in {said:?}"));
                }
                if has("bench tune verify", line.command()) && run(work, line) != first {
                    fault("cannot be judged, since the result varies without it");
                }
                first
            });
            match (before, run(work, &changed)) {
                (Ok(before), Ok(after)) if *before == after => fault("is ignored"),
                (_, Ok(_)) => drop(effective.lock().unwrap().insert((line.command(), *flag))),
                (_, Err(ref said)) if let Some((start, _)) = said.split_once(" has no effect") => {
                    if !changed.1.keys().any(|given| start.ends_with(&format!("--{given}"))) {
                        fault(&format!("is not refused by name, in {said:?}"));
                    }
                }
                (_, Err(_)) => {}
            }
        }
    };
    // Many runs only watch the clock, so there are more threads than cores.
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(walk))));

    let (mut faults, effective) = (faults.into_inner().unwrap(), effective.into_inner().unwrap());
    for (command, flags) in &listed {
        let unproven = flags.iter().filter(|flag| {
            let is_default_only = *flag == "undo-stages" && has(UNDO_EVERY_STAGE, command);
            !has(HOW_IT_RUNS, flag)
                && !has(NEED_CUDA, flag)
                && !is_default_only
                && !effective.contains(&(command, flag))
        });
        faults
            .extend(unproven.map(|flag| format!("{command} lists --{flag}, and no probe shows its effect")));
    }
    faults.sort();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_setting_that_a_command_does_not_list_is_refused_by_name() {
    let work = Workspace::new();
    for command in commands(&work) {
        let own = flags_of(&work, &command);
        for flag in Settings::FIELDS.iter().map(|field| field.flag()).filter(|flag| !own.contains(flag)) {
            work.refuses(&format!("{command} --{flag} 1"), &format!("--{flag} has no effect"));
        }
    }
}

#[test]
fn a_flag_for_how_work_runs_is_refused_where_there_is_no_such_work() {
    let work = Workspace::new();
    work.pass("generate noise --samples 9000 --sample-time 1 -o noise.dada");
    let channelize = "channelize noise.dada --preset ska-low --channels 16 -o spectra.dada";
    for flag in ["--device 1", "--batch-blocks 2", "--engine cpu-staged"] {
        work.refuses(&format!("{channelize} {flag}"), flag.split(' ').next().unwrap());
    }
    work.pass(&format!("{channelize} --threads 1 --engine cpu"));
    work.pass("invert spectra.dada --shard 0/1 -o part.dada");
    work.pass("verify --only agreement/ska-low --engine cpu --shard 0/1 --out parts");
    work.refuses("merge part.dada -o out.dada --threads 1", "--threads has no effect");
    work.refuses("merge parts --device 1", "--device has no effect");
    work.refuses("precision --preset ska-low --device 1", "--device has no effect");
    work.refuses("tune --kernels --channels 16", "cpu has no variants");
    work.refuses("tune --preset ska-low --variant neighbours=2", "--kernels");
    work.refuses("bench --dry-run --runs 2", "--runs");
}
