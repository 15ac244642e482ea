//! Results go to standard output; progress and notes go to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn say_json(value: &impl Serialize) -> io::Result<()> {
    say(serde_json::to_string_pretty(value)?)
}

/// Names and values, as JSON or as a line for each.
pub fn describe(facts: &serde_json::Value, as_json: bool) -> io::Result<()> {
    if as_json {
        return say_json(facts);
    }
    let mut facts = facts.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    facts.try_for_each(|(name, value)| match value {
        serde_json::Value::Array(lines) if lines.iter().all(serde_json::Value::is_string) => lines
            .iter()
            .try_for_each(|line| say(format_args!("{:<22} {}", name.replace('_', " "), plain(line)))),
        _ => say(format_args!("{:<22} {}", name.replace('_', " "), plain(value))),
    })
}

/// Text comes from users' files, so it must not steer the terminal.
fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.replace(char::is_control, " "))
}

pub fn note(text: impl Display) {
    eprintln!("note: {text}");
}

/// A bar that shows only on a terminal, and goes when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {elapsed:>4} {wide_msg}")
            .expect("the template is fixed");
        Self(
            ProgressBar::new(1)
                .with_style(style)
                .with_message(label.to_owned())
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn set(&self, done: u64, total: u64) {
        self.0.set_length(total);
        self.0.set_position(done);
    }

    /// Moves on to the next of some named jobs.
    pub fn start(&self, done: u64, total: u64, label: String) {
        self.set(done, total);
        self.0.set_message(label);
    }

    pub fn tick(&self) {
        self.0.tick();
    }
}
