use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{FormatError, error::At};

/// A file that appears under its name only once it is complete.
///
/// Dropping it without [`OutputFile::commit`] leaves nothing behind, and leaves an older file as it was.
pub struct OutputFile {
    path: PathBuf,
    replace: bool,
    target: Target,
}

enum Target {
    Temporary(NamedTempFile),
    /// A device or a pipe, which must be written to and never replaced.
    Stream(File),
}

const EXISTS: &str = "the file exists: choose another name, or give --force to replace it";

impl OutputFile {
    /// Starts a file. An existing one is an error unless `replace` is set.
    pub fn create(path: &Path, replace: bool) -> Result<Self, FormatError> {
        // Writing through a link must change the file that it points to.
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let target = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err("this is a folder: name a file").at(path),
            Ok(found) if !found.is_file() => Target::Stream(File::options().write(true).open(path).at(path)?),
            Ok(_) if !replace => return Err(EXISTS).at(path),
            _ => {
                let folder =
                    resolved.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
                // Opened as any other file is, so that it gets the usual permissions and not private ones.
                let temporary = tempfile::Builder::new()
                    .prefix(".ipfb-")
                    .suffix(".partial")
                    .make_in(folder, |path| File::create_new(path));
                let failed =
                    |error: io::Error| format!("cannot write in {}: {}", folder.display(), error.kind());
                Target::Temporary(temporary.map_err(failed).at(path)?)
            }
        };
        Ok(Self { path: resolved, replace, target })
    }

    /// Where the file will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), FormatError> {
        match &mut self.target {
            Target::Temporary(file) => file.as_file_mut().write_all(bytes),
            Target::Stream(file) => file.write_all(bytes),
        }
        .at(&self.path)
    }

    /// Gives the finished file its name.
    pub fn commit(self) -> Result<(), FormatError> {
        let Target::Temporary(file) = self.target else { return Ok(()) };
        let named = if self.replace { file.persist(&self.path) } else { file.persist_noclobber(&self.path) };
        match named {
            Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Err(EXISTS).at(&self.path),
            named => named.map(drop).map_err(|failed| failed.error).at(&self.path),
        }
    }

    /// Writes the whole contents and commits them.
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<(), FormatError> {
        self.write(bytes)?;
        self.commit()
    }
}
