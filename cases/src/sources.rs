//! Finds cases: inside the program, and in the user's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use ipfb_formats::{At, read_text, require_of};
use ipfb_purity::Limits;
use ipfb_settings::{Settings, Usage};

use crate::{Case, CaseError, Impossible, Job, Keys, Kind};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/built-in");

const MAX_CASE_BYTES: u64 = 1 << 20;

/// A file of this name holds the limits of the purity cases beside it that name no others.
const FOLDER_REQUIREMENTS: &str = "requirements.toml";

/// The cases that come with ipfb.
pub fn built_in() -> Vec<Case> {
    let parse = |file: &include_dir::File<'_>| {
        let text = file.contents_utf8().expect("the cases are text");
        let name = file.path().with_extension("");
        Case::parse(text, file.path(), &name.to_string_lossy()).expect("a test runs every built-in case")
    };
    BUILT_IN.dirs().flat_map(Dir::files).flat_map(parse).collect()
}

/// The cases of a file, or of every `.toml` file in and below a folder, in order of name.
pub fn load(path: &Path) -> Result<Vec<Case>, CaseError> {
    let mut cases = Vec::new();
    gather(path, if path.is_dir() { path } else { path.parent().unwrap_or(path) }, &mut cases)?;
    let cause =
        if path.is_dir() { "there are no .toml files of cases here" } else { "this holds requirements" };
    require_of!(path, !cases.is_empty(), "{cause}: name a case, or a folder of them");
    Ok(cases)
}

/// Checks the cases of `paths`, or the built-in ones, whose names hold any text of `only`, with `settings` put over theirs.
///
/// Each of those settings must have an effect on some case. A combination of listed values that cannot work is
/// [`Job::impossible`], as long as another from the same lists can.
pub fn select(paths: &[PathBuf], only: &[String], settings: &Settings) -> Result<Vec<Job>, CaseError> {
    let mut all = if paths.is_empty() { built_in() } else { Vec::new() };
    for path in paths {
        all.extend(load(path)?);
    }
    all.retain(|case| only.is_empty() || only.iter().any(|text| case.name.contains(text)));
    if all.is_empty() {
        return Err(CaseError(format!("no case's name holds {only:?}: --dry-run without --only lists them")));
    }
    let mut jobs = Vec::new();
    for family in all.chunk_by(|a, b| a.family.includes(&b.family) && !a.family.values.is_empty()) {
        jobs.extend(check_family(overridden(family, settings, &Keys::default()))?);
    }
    jobs.iter().fold(Usage::default(), |usage, job| usage.and(&job.usage)).check(settings)?;
    Ok(jobs)
}

/// The cases of a family that still differ under `settings` and `keys`.
fn overridden(family: &[Case], settings: &Settings, keys: &Keys) -> Vec<Case> {
    let mut seen = BTreeSet::new();
    let cases = family.iter().map(|case| case.clone().under(settings, keys));
    cases.filter(|case| seen.insert(case.to_toml())).collect()
}

fn check_family(cases: Vec<Case>) -> Result<Vec<Job>, CaseError> {
    let mut jobs = Vec::new();
    let mut refused = Vec::new();
    for case in cases {
        match Job::prepare(&case) {
            Ok(job) => jobs.push(job),
            // A file that is not there is a mistake, and no result.
            Err(error) if !case.has_its_files() => return Err(case.blame(&error)),
            Err(error) => refused.push((case, error)),
        }
    }
    let Some(last) = jobs.last_mut() else {
        let (case, error) = &refused[0];
        return Err(case.blame(error));
    };
    last.impossible = refused.iter().map(|(case, error)| Impossible::new(case, error)).collect();
    Ok(jobs)
}

impl Job {
    /// The one purity case of a file, with `settings` and `keys` put over its own. Each of those must have an effect.
    pub fn purity_from(path: &Path, settings: &Settings, keys: &Keys) -> Result<Self, CaseError> {
        require_of!(path, !path.is_dir(), "this is a folder: name one case, or use `ipfb verify`");
        let mut cases = overridden(&load(path)?, settings, keys);
        let case = cases.swap_remove(0);
        require_of!(path, case.kind == Kind::Purity, "this case's kind is {}: give a purity case", case.kind);
        let listed = Vec::from_iter(case.family.values.keys().map(String::as_str)).join(" and ");
        require_of!(
            path,
            cases.is_empty(),
            "its lists make {} cases: choose a value for {listed} with a flag, or run them all with `ipfb verify`",
            cases.len() + 1
        );
        let job = Self::new(case)?;
        Ok(job.usage.check(settings).map(|()| job)?)
    }
}

fn read(path: &Path, name: &str) -> Result<Vec<Case>, CaseError> {
    let text = read_text(path, MAX_CASE_BYTES)?;
    let mut cases = if Limits::are_in(&text) { Vec::new() } else { Case::parse(&text, path, name)? };
    let beside =
        Some(path.with_file_name(FOLDER_REQUIREMENTS)).filter(|beside| beside.is_file() && beside != path);
    for case in cases.iter_mut().filter(|case| case.kind == Kind::Purity) {
        case.keys.requirements = case.keys.requirements.take().or(beside.clone());
    }
    Ok(cases)
}

fn gather(path: &Path, root: &Path, cases: &mut Vec<Case>) -> Result<(), CaseError> {
    if !path.is_dir() {
        let name = path.strip_prefix(root).unwrap_or(path).with_extension("");
        cases.extend(read(path, &name.to_string_lossy())?);
        return Ok(());
    }
    let mut entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).at(path)?;
    entries.retain(|entry| {
        let is_case = entry.path().extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        // Links to folders are not followed, since they can loop. Hidden files are editors' and systems' own.
        (is_case || entry.file_type().is_ok_and(|kind| kind.is_dir()))
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    entries.sort_by_key(std::fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| gather(&entry.path(), root, cases))
}
