//! Help, and completions.

use crate::support::{PROGRAM, Workspace};

/// The lines of a section of some help.
pub fn section(help: &str, title: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| *line != title).skip(1).take_while(|line| !line.is_empty());
    lines.filter(|line| !line.starts_with("   ")).map(|line| line.trim().to_owned()).collect()
}

#[test]
fn every_command_has_examples_and_they_run() {
    let work = Workspace::new();
    let commands = section(&work.pass("--help"), "Commands:");
    let names: Vec<&str> =
        commands.iter().filter_map(|line| line.split(' ').next()).filter(|&name| name != "help").collect();
    assert!(names.len() > 10);
    for name in names {
        let examples = section(&work.pass(&format!("{name} --help")), "Examples:");
        assert!(examples.iter().any(|example| example.starts_with(&format!("ipfb {name} "))), "{name}");
        for example in examples {
            let mut shell = work.command("sh", "-c");
            let done = shell.arg(example.replacen("ipfb", "\"$0\"", 1)).arg(PROGRAM).output().unwrap();
            assert!(done.status.success(), "{example}: {}", String::from_utf8_lossy(&done.stderr));
        }
    }
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let work = Workspace::new();
    work.write("ipfb.bash", work.pass("completions bash"));
    let complete = |words: &str| {
        let script = format!(
            "source ipfb.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _ipfb ipfb \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        String::from_utf8(work.command("bash", "-c").arg(script).output().unwrap().stdout).unwrap()
    };
    assert_eq!(
        ["ipfb prec", "ipfb invert --shard-", "ipfb purity --method d"].map(complete),
        ["precision\n", "--shard-by\n", "dual\n"]
    );
}
