use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ipfb_plan::SettingsError;
use ipfb_settings::Settings;
use toml::{Table, Value, de::DeTable};

use crate::keys::{KEYS, LISTS};
use crate::{Family, Keys, Kind};

/// The most cases that one file's lists may expand into.
const MAX_CASES: usize = 1000;

/// A case that cannot be read or run, with the line at fault where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CaseError(pub(crate) String);

impl CaseError {
    /// An error that has no line to blame.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl<E: Into<ipfb_pipeline::Error>> From<E> for CaseError {
    fn from(error: E) -> Self {
        Self::new(error.into())
    }
}

/// One thing to run, with every list expanded.
#[derive(Clone, Debug)]
pub struct Case {
    /// The case's name, with the values that it took from lists.
    pub name: String,
    /// What it tests.
    pub kind: Kind,
    /// The filterbank and its inversion.
    pub settings: Settings,
    /// What it says beside those settings.
    pub keys: Keys,
    /// The values that it took from lists.
    pub family: Family,
    pub(crate) source: Lines,
}

/// Where each key was written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    file: String,
    lines: BTreeMap<String, (usize, String)>,
}

impl Lines {
    fn blame(&self, key: &str, message: impl std::fmt::Display) -> CaseError {
        CaseError(match self.lines.get(key) {
            Some((number, line)) => format!("{}:{number}: {message}\n{number:>4} | {line}", self.file),
            None if self.file.is_empty() => message.to_string(),
            None => format!("{}: {message}", self.file),
        })
    }
}

impl Case {
    /// A case that comes from no file.
    pub fn new(name: &str, kind: Kind, settings: Settings, keys: Keys) -> Self {
        let keys = Keys { kind: Some(kind), ..keys };
        Self {
            name: name.into(),
            kind,
            settings,
            keys,
            family: Family::alone(name),
            source: Lines::default(),
        }
    }

    /// Reads the cases of a file's `text`. They are called `name` unless they say otherwise.
    pub fn parse(text: &str, path: &Path, name: &str) -> Result<Vec<Self>, CaseError> {
        let file = path.display().to_string();
        let invalid = |error: toml::de::Error| CaseError(format!("{file}: {}", error.to_string().trim_end()));
        let spanned = DeTable::parse(text).map_err(invalid)?;
        let table = text.parse::<Table>().map_err(invalid)?;
        let line = |start: usize| {
            let number = text[..start].matches('\n').count();
            (number + 1, text.lines().nth(number).unwrap_or_default().chars().take(100).collect())
        };
        // Only keys that could be real are located, so a huge file costs no more than its first mistake.
        let keys = spanned.get_ref().keys().take(100);
        let lines = keys.map(|key| (key.get_ref().to_string(), line(key.span().start))).collect();
        let source = Lines { lines, file };

        let mut rows = vec![(Table::new(), Table::new())];
        for (key, value) in table {
            let choices = choices(&key, value).map_err(|message| source.blame(&key, message))?;
            let too_many = format!("the lists expand into more than {MAX_CASES} cases: shorten them");
            (rows.len() * choices.len() <= MAX_CASES).ok_or_else(|| source.blame(&key, too_many))?;
            let with = |earlier: &(Table, Table), choice: &Value| {
                let (mut row, mut listed) = earlier.clone();
                row.insert(key.clone(), choice.clone());
                listed.extend((choices.len() > 1).then(|| (key.clone(), choice.clone())));
                (row, listed)
            };
            rows = rows.iter().flat_map(|row| choices.iter().map(|choice| with(row, choice))).collect();
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        let kinds = Vec::from_iter(Kind::ALL.iter().map(Kind::to_string)).join(", ");
        let no_kind = || source.blame("kind", format!("the key kind is missing: give one of {kinds}"));
        let case = |(row, values): (Table, Table)| {
            let (mut settings, mut keys) = split(&row);
            let kind = keys.kind.ok_or_else(no_kind)?;
            for key in row.keys() {
                check_applies(key, kind).map_err(|message| source.blame(key, message))?;
            }
            paths(&mut settings, &mut keys).for_each(|path| *path = folder.join(&*path));
            let family = Family { name: keys.name.as_deref().unwrap_or(name).into(), values };
            Ok(Self { name: family.case_name(), kind, settings, keys, family, source: source.clone() })
        };
        rows.into_iter().map(case).collect()
    }

    pub(crate) fn blame(&self, error: &SettingsError) -> CaseError {
        self.source.blame(error.key, error)
    }

    /// Whether it was read from a file, which may hold settings that this case does not use.
    pub(crate) fn is_from_file(&self) -> bool {
        !self.source.file.is_empty()
    }

    /// Whether every file that it names exists.
    pub(crate) fn has_its_files(&self) -> bool {
        paths(&mut self.settings.clone(), &mut self.keys.clone()).all(|path| path.exists())
    }

    /// The case with `settings` and `keys` put over its own. A list that they override no longer names it.
    #[must_use]
    pub fn under(mut self, settings: &Settings, keys: &Keys) -> Self {
        let given = joined(settings, keys);
        self.settings = settings.clone().over(self.settings);
        self.keys = keys.clone().over(self.keys);
        let kept = joined(&self.settings, &self.keys);
        self.family.values.retain(|key, _| kept.contains_key(key) && !given.contains_key(key));
        Self { name: self.family.case_name(), ..self }
    }

    /// As [`Self::to_toml`], for use from any folder.
    pub fn to_portable_toml(&self) -> std::io::Result<String> {
        let mut case = self.clone();
        for path in paths(&mut case.settings, &mut case.keys) {
            *path = std::path::absolute(&*path)?;
        }
        Ok(case.to_toml())
    }

    /// The case as a file that would run it again.
    pub fn to_toml(&self) -> String {
        let keys = Keys { name: Some(self.name.clone()), ..self.keys.clone() };
        [toml::to_string(&keys), toml::to_string(&self.settings)].map(Result::unwrap_or_default).concat()
    }
}

fn check_applies(key: &str, kind: Kind) -> Result<(), String> {
    let kinds = KEYS.iter().find(|(known, _)| *known == key).map_or_default(|&(_, kinds)| kinds);
    let applies = kinds.is_empty() || kinds.contains(&kind);
    applies
        .ok_or_else(|| format!("{key} has no effect in a case of kind {kind}: drop it, or use {}", kinds[0]))
}

/// Checks keywords that come from no file: settings, and the other keys of a case if a `kind` is given.
pub fn read_keys(table: Table, kind: Option<Kind>) -> Result<(Settings, Keys), CaseError> {
    let mut row = Table::new();
    for (key, value) in table {
        let mut choices = choices(&key, value).map_err(CaseError)?;
        match kind {
            _ if choices.len() > 1 => Err(format!("{key} is a list: give one value")),
            Some(kind) if key != "kind" && key != "engines" => check_applies(&key, kind),
            _ if Settings::keys().any(|known| known == key) => Ok(()),
            _ => Err(format!("{key} has no effect here: drop it")),
        }
        .map_err(CaseError)?;
        row.insert(key, choices.remove(0));
    }
    Ok(split(&row))
}

fn joined(settings: &Settings, keys: &Keys) -> Table {
    [Table::try_from(settings), Table::try_from(keys)]
        .into_iter()
        .flat_map(Result::unwrap_or_default)
        .collect()
}

fn split(row: &Table) -> (Settings, Keys) {
    let checked = "each value has been checked on its own";
    (row.clone().try_into().expect(checked), row.clone().try_into().expect(checked))
}

fn paths<'a>(settings: &'a mut Settings, keys: &'a mut Keys) -> impl Iterator<Item = &'a mut PathBuf> {
    [&mut settings.filter, &mut settings.station_filter, &mut keys.requirements].into_iter().flatten()
}

/// The values that a key takes in turn, each checked for its type.
fn choices(key: &str, value: Value) -> Result<Vec<Value>, String> {
    let known = || KEYS.iter().map(|(key, _)| *key).chain(Settings::keys());
    if known().all(|known| known != key) {
        let typed = key.to_lowercase().replace('-', "_");
        let likeness = |known: &&str| strsim::jaro_winkler(known, &typed);
        let best = known().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        return Err(match best.filter(|best| likeness(best) > 0.8) {
            Some(best) => format!("there is no key {key}: did you mean {best}?"),
            None => format!("there is no key {key}: the keys are {}", Vec::from_iter(known()).join(", ")),
        });
    }
    let choices = match value {
        Value::Array(values) if values.is_empty() => {
            return Err(format!("{key} is an empty list: give a value, or drop it"));
        }
        Value::Array(values) if !LISTS.contains(&key) => values,
        Value::String(_) if LISTS.contains(&key) => vec![Value::Array(vec![value])],
        value => vec![value],
    };
    for choice in choices.iter().take(MAX_CASES + 1) {
        let alone = Table::from_iter([(key.to_owned(), choice.clone())]);
        let checked = alone.clone().try_into::<Settings>().and_then(|_| alone.try_into::<Keys>());
        let reason = |error: toml::de::Error| match key {
            "positions" => "give \"auto\", \"all\" or a number of runs".to_owned(),
            _ => error.message().to_owned(),
        };
        checked.map_err(|error| format!("{key} cannot be {choice}: {}", reason(error)))?;
    }
    Ok(choices)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<Case>, String> {
        Case::parse(text, Path::new("folder/a.toml"), "a").map_err(|error| error.to_string())
    }

    #[test]
    fn lists_expand_into_every_combination() {
        let cases = parse(
            "kind = 'agreement'\nchannels = [8, 16]\ndc = ['centre', 'band-edge']\nengines = ['cpu', 'cuda']",
        )
        .unwrap();
        let names: Vec<&str> = cases.iter().map(|case| &*case.name).collect();
        assert_eq!((names.len(), names[1]), (4, "a[channels=8,dc=band-edge]"));
        assert_eq!(
            (cases[3].settings.channels, cases[3].keys.engines.as_ref().map(Vec::len)),
            (Some(16), Some(2))
        );
    }

    #[test]
    fn a_mistake_is_shown_with_its_line() {
        let mistakes = [
            ("fft_lenght = 8", "did you mean fft_length?"),
            ("Channels = 8", "did you mean channels?"),
            ("channels = -8", "channels cannot be -8"),
            ("taper = ['none', 'hamming']", "taper cannot be \"hamming\""),
            ("channels = []", "empty list"),
            ("band = 'Low'", "no effect in a case of kind agreement"),
        ];
        for (line, reason) in mistakes {
            let error = parse(&format!("# Comment\r\nkind = 'agreement'\r\n{line}\r\n")).unwrap_err();
            assert!(
                error.starts_with("folder/a.toml:3: ") && error.contains(reason) && error.ends_with(line),
                "{error}"
            );
        }
    }

    #[test]
    fn an_expansion_past_the_limit_is_refused() {
        let list = format!("{:?}", (1..=40).collect::<Vec<_>>());
        assert!(
            parse(&format!("kind = 'agreement'\nchannels = {list}\nseed = {list}"))
                .unwrap_err()
                .contains("more than 1000")
        );
    }

    #[test]
    fn a_case_survives_being_written_out() {
        let case = &parse(
            "kind = 'purity'\npreset = 'ska-low'\npositions = 5\nderipple = false\noversampling = '8/7'",
        )
        .unwrap()[0];
        let again = &parse(&case.to_toml()).unwrap()[0];
        assert_eq!((&again.settings, again.keys.positions), (&case.settings, case.keys.positions));
    }

    #[test]
    fn no_key_is_also_a_setting() {
        assert_eq!(Settings::keys().find(|setting| KEYS.iter().any(|(key, _)| key == setting)), None);
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let case = &parse("kind = 'purity'\nfilter = 'taps.txt'").unwrap()[0];
        assert_eq!(case.settings.filter.as_deref(), Some(Path::new("folder/taps.txt")));
    }
}
