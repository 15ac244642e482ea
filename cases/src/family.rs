//! The cases that one file's lists expand into.

use ipfb_plan::SettingsError;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::{Case, Outcome, Status};

/// Where a case stands among those of its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// The name that they share.
    #[serde(rename = "family")]
    pub name: String,
    /// The value that this case took from each list.
    #[serde(rename = "listed")]
    pub values: Table,
}

impl Family {
    /// A case that has no lists.
    pub(crate) fn alone(name: &str) -> Self {
        Self { name: name.into(), values: Table::new() }
    }

    /// A listed value as people write it.
    pub fn text_of(value: &Value) -> String {
        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    }

    /// A listed value, if it is a number.
    pub fn number_of(value: &Value) -> Option<f64> {
        value.as_float().or(value.as_integer().map(|whole| whole as f64))
    }

    /// Each listed key with its value, but for any that is `left_out`.
    pub fn label(&self, left_out: Option<&str>) -> String {
        let shown = self.values.iter().filter(|(key, _)| Some(key.as_str()) != left_out);
        Vec::from_iter(shown.map(|(key, value)| format!("{key}={}", Self::text_of(value)))).join(",")
    }

    /// The name of the case itself.
    pub(crate) fn case_name(&self) -> String {
        if self.values.is_empty() {
            self.name.clone()
        } else {
            format!("{}[{}]", self.name, self.label(None))
        }
    }

    /// Whether both cases come from the same lists.
    pub fn includes(&self, other: &Self) -> bool {
        self.name == other.name && self.values.keys().eq(other.values.keys())
    }

    /// The folder in its name, or `.` if there is none.
    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or(".", |(folder, _)| folder)
    }
}

/// A combination of listed values that cannot work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impossible {
    family: Family,
    settings: String,
    reason: String,
}

impl Impossible {
    pub(crate) fn new(case: &Case, error: &SettingsError) -> Self {
        Self { family: case.family.clone(), settings: case.to_toml(), reason: error.to_string() }
    }

    /// Its name, and why it cannot work.
    pub fn describe(&self) -> String {
        format!("{} cannot be run: {}", self.family.case_name().escape_debug(), self.reason)
    }

    /// Its outcome on the engine of a `sibling` from the same lists.
    pub(crate) fn outcome(&self, sibling: &Outcome) -> Outcome {
        Outcome {
            case: self.family.case_name(),
            family: self.family.clone(),
            kind: sibling.kind,
            engine: sibling.engine.clone(),
            platform: None,
            status: Status::NotRun,
            reason: Some(self.reason.clone()),
            checks: Vec::new(),
            detail: None,
            settings: self.settings.clone(),
            geometry: None,
            seed: sibling.seed,
            taps_sha256: None,
            inputs: None,
        }
    }
}
