//! Pipes, interrupts and full disks.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use crate::support::{PROGRAM, Workspace};

const SMALL: &str = "--preset ska-low --channels 16";

fn with_files() -> Workspace {
    let work = Workspace::new();
    work.pass(&format!("generate noise {SMALL} --samples 50000 -o in.dada"));
    work.pass(&format!("channelize in.dada {SMALL} -o spectra.dada"));
    work
}

fn shell(work: &Workspace, script: &str) -> bool {
    work.command("bash", "-o pipefail -c")
        .arg(script)
        .env("IPFB", PROGRAM)
        .stderr(Stdio::null())
        .status()
        .unwrap()
        .success()
}

#[test]
fn pipes_give_what_files_give() {
    let work = with_files();
    for (ending, flags) in
        [("dada", "--output-bits 32"), ("npy", "--batch-blocks 2"), ("dada", "--batch-blocks 25")]
    {
        work.pass(&format!("invert spectra.dada {flags} -o files.{ending} --force"));
        assert!(shell(
            &work,
            &format!(
                r#"cat in.dada | "$IPFB" channelize - {SMALL} -o - | "$IPFB" invert - {flags} -o pipes.{ending} --force"#
            )
        ));
        let [files, pipes] =
            ["files", "pipes"].map(|name| fs::read(work.path(&format!("{name}.{ending}"))).unwrap());
        assert!(files == pipes, "{ending} {flags}");
    }
}

#[test]
fn a_pipe_that_ends_too_soon_leaves_no_file() {
    let work = with_files();
    assert!(!shell(&work, r#"head -c 20000 spectra.dada | "$IPFB" invert - -o out.dada"#));
    assert_eq!(work.files(), ["in.dada", "spectra.dada"]);
}

#[test]
fn a_full_disk_is_an_error_and_leaves_no_file() {
    let work = with_files();
    work.refuses("invert spectra.dada --batch-blocks 1 -o /dev/full", "No space left");
    assert!(!shell(&work, r#"trap '' XFSZ; ulimit -f 100; "$IPFB" invert spectra.dada -o out.dada"#));
    assert_eq!(work.files(), ["in.dada", "spectra.dada"]);
}

#[test]
fn an_interrupt_leaves_no_file() {
    let work = with_files();
    let mut child =
        work.command(PROGRAM, "invert - --batch-blocks 1 -o out.dada").stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so once it is written the output has been started.
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&fs::read(work.path("spectra.dada")).unwrap()).unwrap();
    assert_eq!(work.files().len(), 3);
    assert!(
        Command::new("bash").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(work.files(), ["in.dada", "spectra.dada"]);
}
