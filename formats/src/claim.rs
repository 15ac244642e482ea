//! Keeps an output from being an input, or another output, under any of a file's names.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{collections::BTreeMap, fs, sync::Mutex};

use crate::{FormatError, Result, error::At, is_standard_stream, lock, output::folder_beside};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    /// A device and an inode.
    File(u64, u64),
    /// The place of a file that is not there yet.
    Place(PathBuf),
}

struct Holders {
    count: usize,
    is_output: bool,
    path: PathBuf,
}

static CLAIMS: Mutex<BTreeMap<Identity, Holders>> = Mutex::new(BTreeMap::new());
static KEEPS_INPUTS: AtomicBool = AtomicBool::new(false);

/// For a program that does one job: every file that it reads from now on stays claimed until it ends.
pub fn keep_inputs_claimed() {
    KEEPS_INPUTS.store(true, Ordering::Relaxed);
}

/// A file's use by this process, until it is dropped. Inputs may share a file, and an output has its own.
pub struct Claim(Option<Identity>);

impl Claim {
    /// Claims a file that is open for reading.
    pub(crate) fn input(path: &Path, file: &fs::Metadata) -> Result<Self> {
        Self::new(file.is_file().then(|| Identity::File(file.dev(), file.ino())), path, false)
    }

    /// Claims a file that will be written. `-` is standard output. Devices such as `/dev/null` may be shared.
    pub fn output(path: &Path) -> Result<Self> {
        let name = if is_standard_stream(path) { Path::new("/dev/stdout") } else { path };
        let identity = match fs::metadata(name) {
            Ok(file) => (!file.file_type().is_char_device()).then(|| Identity::File(file.dev(), file.ino())),
            Err(_) => {
                let folder = folder_beside(path);
                let folder = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder)).at(path)?;
                path.file_name().map(|name| Identity::Place(folder.join(name)))
            }
        };
        Self::new(identity, path, true)
    }

    fn new(identity: Option<Identity>, path: &Path, is_output: bool) -> Result<Self> {
        let Some(key) = identity.clone() else { return Ok(Self(None)) };
        let mut claims = lock(&CLAIMS);
        let holders = claims.entry(key).or_insert_with(|| Holders { count: 0, is_output, path: path.into() });
        if holders.count > 0 && (is_output || holders.is_output) {
            let role = if holders.is_output { "output" } else { "input" };
            let other = match is_standard_stream(&holders.path) {
                true => format!("standard {role}"),
                false => format!("{role} {}", holders.path.display()),
            };
            let message = format!("this is also the run's {other}: give each output a name of its own");
            return Err(FormatError::new(path, message));
        }
        holders.count += 1 + usize::from(!is_output && KEEPS_INPUTS.load(Ordering::Relaxed));
        Ok(Self(identity))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Some(identity) = &self.0 else { return };
        let mut claims = lock(&CLAIMS);
        match claims.get_mut(identity) {
            Some(holders) if holders.count > 1 => holders.count -= 1,
            _ => drop(claims.remove(identity)),
        }
    }
}
