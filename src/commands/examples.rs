//! The examples at the end of each command's help. CI runs them in this order, in one folder.

use clap::Command;

/// The command whose help shows each example, and its arguments.
const EXAMPLES: &[(&str, &str)] = &[
    ("verify", "verify --only round-trip/dual"),
    ("verify", "verify --engine cpu --only agreement --out agreement"),
    ("verify", "verify --engine cpu --only agreement/ska --against agreement --junit verdicts.xml"),
    ("purity", "purity --preset ska-low --out review"),
    ("purity", "purity --preset ska-low --method dual --margin-db 60"),
    ("bench", "bench --preset ska-mid --threads 1"),
    ("bench", "bench --channels 8192 --output-channels 16 --fft-length 1024 --steps"),
    ("design", "design single-stage --channels 256 --oversampling 4/3 -o taps.txt"),
    ("design", "design taper --preset ska-low-cbf --margin-db 1 -o taper.txt"),
    (
        "design",
        "design dual --channels 256 --oversampling 4/3 --filter taps.txt --target-db -100 -o dual.txt",
    ),
    ("generate", "generate noise --preset ska-low -o noise.dada"),
    ("generate", "generate comb --preset ska-low -o comb.dada"),
    ("channelize", "channelize noise.dada --preset ska-low -o spectra.dada"),
    ("channelize", "channelize comb.dada --preset ska-low --filter taps.txt -o comb-spectra.dada"),
    ("invert", "invert comb-spectra.dada -o comb-back.dada"),
    ("invert", "invert spectra.dada --method dual -o back.dada"),
    ("compare", "compare back.dada noise.dada --max-error-db -120"),
    ("info", "info spectra.dada --plot plots"),
    ("info", "info taps.txt --preset ska-low"),
    ("convert", "convert spectra.dada -o spectra.npy"),
    ("convert", "convert back.dada --output-bits 8 -o back-8.dada"),
    ("tune", "tune --preset ska-low --margin-db 2 > tuned.toml"),
    ("tune", "tune --preset ska-low --any-method --out tuning"),
    ("precision", "precision --preset ska-low --points taps,channels --out widths"),
    ("precision", "precision tuned.toml --points output --formats int16,f16"),
    ("precision", "precision --preset ska-low --together taps=int16,channels=int12,output=f16"),
    ("grade", "grade comb-back.dada --stimulus comb.dada"),
    ("merge", "invert spectra.dada --shard 0/2 -o part-0.dada"),
    ("merge", "invert spectra.dada --shard 1/2 -o part-1.dada"),
    ("merge", "merge part-0.dada part-1.dada -o whole.dada"),
    ("completions", "completions bash > ipfb.bash"),
];

fn with_lines<'a>(command: Command, examples: impl IntoIterator<Item = &'a str>) -> Command {
    let before = command.get_after_help().map_or_default(|text| format!("{text}\n\n"));
    let lines: String = examples.into_iter().map(|example| format!("\n  ipfb {example}")).collect();
    command.after_help(format!("{before}Examples:{lines}"))
}

pub fn add_to(program: Command) -> Command {
    let program = with_lines(program, ["verify", "purity --preset ska-low"]);
    EXAMPLES.chunk_by(|a, b| a.0 == b.0).fold(program, |program, own| {
        program.mut_subcommand(own[0].0, |command| with_lines(command, own.iter().map(|&(_, line)| line)))
    })
}
