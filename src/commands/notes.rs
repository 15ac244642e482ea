//! Prints what the library finds odd about a file.

use std::{collections::BTreeSet, sync::Mutex};

use log::{LevelFilter, Log, Metadata, Record};

use super::terminal::note;

/// Holds what has been said, since a job may open a file many times.
struct Printer(Mutex<BTreeSet<String>>);

impl Log for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("ipfb")
    }

    fn log(&self, record: &Record<'_>) {
        // The text quotes users' files, so it must not steer the terminal.
        let text = record.args().to_string().replace(char::is_control, " ");
        if self.enabled(record.metadata()) && self.0.lock().is_ok_and(|mut said| said.insert(text.clone())) {
            note(text);
        }
    }

    fn flush(&self) {}
}

/// From now on, prints each of the library's notes once.
pub fn print() {
    static PRINTER: Printer = Printer(Mutex::new(BTreeSet::new()));
    if log::set_logger(&PRINTER).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}
