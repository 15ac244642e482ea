//! Finds cases: inside the program, and in the user's files.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use ipfb_formats::{At, read_text, require_of};
use ipfb_settings::{Settings, Usage};

use crate::{Case, CaseError, Job};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/built-in");

const MAX_CASE_BYTES: u64 = 1 << 20;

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
    require_of!(path, !cases.is_empty(), "there are no .toml files here: name a case, or a folder of them");
    Ok(cases)
}

/// Checks the cases of `paths`, or the built-in ones, whose names hold any text of `only`, with `settings` put over theirs.
///
/// Each of those settings must have an effect on some case.
pub fn select(paths: &[PathBuf], only: &[String], settings: &Settings) -> Result<Vec<Job>, CaseError> {
    let mut all = if paths.is_empty() { built_in() } else { Vec::new() };
    for path in paths {
        all.extend(load(path)?);
    }
    all.retain(|case| only.is_empty() || only.iter().any(|text| case.name.contains(text)));
    if all.is_empty() {
        return Err(CaseError(format!("no case's name holds {only:?}: --dry-run without --only lists them")));
    }
    let job = |case: Case| Job::new(Case { settings: settings.clone().over(case.settings), ..case });
    let jobs = all.into_iter().map(job).collect::<Result<Vec<_>, _>>()?;
    jobs.iter().fold(Usage::default(), |usage, job| usage.and(&job.usage)).check(settings)?;
    Ok(jobs)
}

fn gather(path: &Path, root: &Path, cases: &mut Vec<Case>) -> Result<(), CaseError> {
    if !path.is_dir() {
        let name = path.strip_prefix(root).unwrap_or(path).with_extension("");
        cases.extend(Case::parse(&read_text(path, MAX_CASE_BYTES)?, path, &name.to_string_lossy())?);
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
