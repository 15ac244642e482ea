//! Pipes, signals and full disks.

use std::{
    fs,
    io::Write,
    process::{Child, ChildStdin, Stdio},
};

use crate::support::{PROGRAM, Workspace};

const SMALL: &str = "--preset ska-low --channels 16";

fn with_files() -> Workspace {
    let work = Workspace::new();
    work.pass("generate noise --preset ska-low --samples 50000 -o in.dada");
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

/// Sends a signal to an inversion that has started its output, and gives the child and its input, which is still open.
fn signal_midway(work: &Workspace, launcher: &str, signal: &str) -> (Child, ChildStdin) {
    // Whatever started the tests may itself ignore the signal.
    let mut command = work.command("env", &format!("--default-signal={signal} {launcher}"));
    command.arg(PROGRAM).args("invert - --batch-blocks 1 -o out.dada".split(' '));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // This is more than a pipe holds, so once it is written the output has been started.
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&fs::read(work.path("spectra.dada")).unwrap()).unwrap();
    assert_eq!(work.files().len(), 3);
    assert!(shell(work, &format!("kill -{signal} {}", child.id())));
    (child, pipe)
}

#[test]
fn an_interrupt_or_a_hang_up_leaves_no_file() {
    let work = with_files();
    for (signal, status) in [("HUP", 129), ("INT", 130), ("TERM", 143)] {
        let (mut child, _pipe) = signal_midway(&work, "", signal);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(work.files(), ["in.dada", "spectra.dada"]);
    }
}

#[test]
fn nohup_protects_a_job() {
    let work = with_files();
    let (mut child, pipe) = signal_midway(&work, "nohup", "HUP");
    // A handler could lose its race with the end of the job, so the kernel is asked whether there is one.
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    assert_eq!(u64::from_str_radix(ignored.trim(), 16).unwrap() & 1, 1);
    drop(pipe);
    assert!(child.wait().unwrap().success());
    work.pass("compare out.dada in.dada --max-error-db -65");
}

#[test]
fn a_closed_or_full_standard_error_changes_no_status() {
    let work = with_files();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(fs::File::create("/dev/full").unwrap());
    for stderr in [closed, full] {
        for (words, status) in [
            ("invert spectra.dada -o out.dada --force", 0),
            ("compare out.dada in.dada --max-error-db -65", 0),
            ("invert absent.dada -o other.dada", 2),
            ("invert --nonsense", 2),
        ] {
            let done = work.command(PROGRAM, words).stderr(stderr()).output().unwrap();
            assert_eq!(done.status.code(), Some(status), "{words}");
        }
    }
}

#[test]
fn a_table_goes_into_a_fifo() {
    let work = Workspace::new();
    work.pass(&format!("purity {SMALL} --csv file.csv"));
    let script = format!(
        r#"mkfifo fifo; cat fifo > read.csv & timeout 100 "$IPFB" purity {SMALL} --csv fifo > said && wait $!"#
    );
    assert!(shell(&work, &script));
    assert!(work.read("file.csv").lines().count() > 1 && work.read("read.csv") == work.read("file.csv"));
}

#[test]
fn info_describes_a_pipe() {
    let work = with_files();
    work.pass("convert spectra.dada -o spectra.npy");
    work.pass(&format!("design single-stage {SMALL} -o taps.txt"));
    for (name, key, value) in
        [("spectra.dada", "taps", 193), ("spectra.npy", "channels", 16), ("taps.txt", "taps", 193)]
    {
        for input in [format!("- < <(cat {name})"), format!("<(cat {name})")] {
            assert!(shell(&work, &format!(r#""$IPFB" info --json {input} > said"#)), "{input}");
            let said: serde_json::Value = serde_json::from_str(&work.read("said")).unwrap();
            assert_eq!(said[key], value, "{input}");
        }
    }
}
