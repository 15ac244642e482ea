//! Other people's recordings and taps are read rightly, or refused with a remedy that works.
//!
//! Every file here is made from its layout's definition, with none of ipfb's own code for it.

mod headers;
mod layouts;
mod taps;

use std::process::{Output, Stdio};

use crate::support::{PROGRAM, Workspace};

/// Runs a shell's `script`, in which `ipfb` is the program. Gives whether it succeeded, and its standard error.
fn piped(work: &Workspace, script: &str) -> (bool, String) {
    let mut shell = work.command("bash", "-o pipefail -c");
    shell.arg(script.replace("ipfb", "\"$IPFB\"")).env("IPFB", PROGRAM).stdin(Stdio::null());
    let Output { status, stderr, .. } = shell.output().unwrap();
    (status.success(), String::from_utf8(stderr).unwrap())
}
