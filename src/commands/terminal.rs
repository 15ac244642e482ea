//! Results go to standard output; progress and notes go to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ipfb::signal::significant;
use serde::Serialize;

pub fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Ends a command that has nothing to judge, with its facts as JSON if that `is_wanted`.
pub fn say_json(facts: &impl Serialize, is_wanted: bool) -> Result<bool> {
    if is_wanted {
        say(serde_json::to_string_pretty(facts)?)?;
    }
    Ok(true)
}

/// As [`say_json`], or else with a line for each name and value.
pub fn describe(facts: &serde_json::Value, as_json: bool) -> Result<bool> {
    let shown = facts.as_object().filter(|_| !as_json).into_iter().flatten();
    for (name, value) in shown.filter(|(_, value)| !value.is_null()) {
        let sentences = value.as_array().filter(|lines| lines.iter().all(serde_json::Value::is_string));
        for line in sentences.map_or(std::slice::from_ref(value), Vec::as_slice) {
            say(format_args!("{:<22} {}", name.replace('_', " "), plain(line)))?;
        }
    }
    say_json(facts, as_json)
}

/// Text comes from users' files, so it must not steer the terminal.
fn plain(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::String(text) => text.replace(char::is_control, " "),
        serde_json::Value::Array(values) => {
            format!("[{}]", Vec::from_iter(values.iter().map(plain)).join(", "))
        }
        // A figure that is short as it stands was stated, and not computed.
        number if number.is_f64() && number.to_string().len() > 12 => {
            number.as_f64().map_or_default(significant)
        }
        other => other.to_string(),
    }
}

/// A note that cannot be written is no reason to give up the work.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

/// A bar that shows only on a terminal, and goes when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {elapsed:>4} {wide_msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is fixed"));
        Self(bar.with_message(label.to_owned()).with_finish(ProgressFinish::AndClear))
    }

    /// What a job tells how much it has done, and of how much.
    pub fn progress(&self) -> impl Fn(u64, u64) + Sync {
        |done, total| {
            self.0.set_length(total);
            self.0.set_position(done);
        }
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }

    pub fn label(&self, label: String) {
        self.0.set_message(label);
    }
}
