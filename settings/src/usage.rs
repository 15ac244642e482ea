//! Which settings a job has read, so that one that it has not can be refused.

use std::collections::BTreeSet;

use ipfb_plan::{SettingsError, refuse};

use crate::{Field, Preset, Purpose, Settings, Table, settings::SKY};

/// The settings that have had their say in a job.
#[derive(Clone, Debug, Default)]
pub struct Usage(BTreeSet<&'static str>);

impl Usage {
    pub(crate) fn note(&mut self, key: &'static str) {
        self.0.insert(key);
    }

    pub(crate) fn forget(&mut self, key: &str) {
        self.0.remove(key);
    }

    fn with(mut self, counts: impl Fn(&Field<Settings>) -> bool) -> Self {
        self.0.extend(Settings::FIELDS.iter().filter(|field| counts(field)).map(|field| field.key));
        self
    }

    /// Counts time and sky too, if the output `has_metadata` to keep them in.
    #[must_use]
    pub fn with_output(self, has_metadata: bool) -> Self {
        self.with(|field| has_metadata && field.section == SKY)
    }

    /// Counts all that the other half of a chain can use, for callers who give both halves the same settings.
    #[must_use]
    pub fn with_other_half(self, purpose: Purpose) -> Self {
        self.with(|field| field.serves(purpose))
    }

    /// Counts what another job has read too.
    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    /// Refuses, by name, any of the `given` settings that has had no effect.
    pub fn check(&self, given: &Settings) -> Result<(), SettingsError> {
        let aims = [("requirements", given.requirements.is_some()), ("margin_db", given.margin_db.is_some())];
        if let Some((key, _)) = aims.into_iter().find(|&(key, is_given)| is_given && !self.0.contains(key)) {
            refuse!(
                key,
                "--{} has no effect here, but only with --spectral-taper fitted: drop it",
                key.replace('_', "-")
            );
        }
        let is_read = |field: &Field<Settings>| self.0.contains(field.key);
        let is_preset_used = given.preset.map_or_default(Preset::settings).given().any(is_read);
        let is_used = |field: &Field<Settings>| is_read(field) || (field.key == "preset" && is_preset_used);
        let Some(unused) = given.given().find(|field| !is_used(field)) else { return Ok(()) };
        let condition =
            unused.condition.first().unwrap_or(&"for a filterbank that is run, or recorded in a header");
        Err(unused.refusal(format_args!("here, but only {condition}"), ""))
    }
}
