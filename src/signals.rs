//! Leaves no unfinished file behind when the program is told to stop.

use signal_hook::{consts::signal, iterator::Signals};

/// Whether whoever started the program has shielded it from a signal, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes the present one into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn clean_up_when_stopped() -> std::io::Result<()> {
    let heeded =
        [signal::SIGINT, signal::SIGTERM, signal::SIGHUP].into_iter().filter(|&one| !is_ignored(one));
    let mut signals = Signals::new(heeded)?;
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        ipfb::formats::remove_unfinished_files();
        // The status that shells give a program that a signal has ended.
        std::process::exit(128 + signal);
    });
    Ok(())
}
