use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use tempfile::NamedTempFile;

use crate::{Claim, Result, error::At, is_standard_stream, lock};

/// A file that appears under its name only once it is complete.
///
/// Dropping it without [`OutputFile::commit`] leaves nothing behind, and leaves an older file as it was.
pub struct OutputFile {
    path: PathBuf,
    replace: bool,
    target: Target,
    _claim: Option<Claim>,
}

enum Target {
    Temporary(NamedTempFile, Listed),
    /// A device or a pipe, which must be written to and never replaced.
    Stream(File),
}

impl Target {
    fn temporary(folder: &Path) -> Result<Self, String> {
        // Opened as any other file is, so that it gets the usual permissions and not private ones.
        let temporary = tempfile::Builder::new()
            .prefix(".ipfb-")
            .suffix(".partial")
            .make_in(folder, |path| File::create_new(path))
            .map_err(|error| format!("cannot write in {}: {}", folder.display(), error.kind()))?;
        let listed = Listed(lock(&UNFINISHED).push_mut(temporary.path().to_owned()).clone());
        Ok(Self::Temporary(temporary, listed))
    }
}

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary file's entry in [`UNFINISHED`].
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&UNFINISHED).retain(|path| *path != self.0);
    }
}

/// For a program that has been interrupted, and is about to exit without dropping its files.
pub fn remove_unfinished_files() {
    lock(&UNFINISHED).iter().for_each(|path| drop(fs::remove_file(path)));
}

const EXISTS: &str = "the file exists: choose another name, or give --force to replace it";

impl OutputFile {
    /// Starts a file. An existing one is an error unless `replace` is set. `-` is standard output.
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        let claim = Claim::output(path)?;
        // Writing through a link must change the file that it points to.
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let target = match fs::metadata(path) {
            _ if is_standard_stream(path) => {
                Target::Stream(io::stdout().as_fd().try_clone_to_owned().at(path)?.into())
            }
            Ok(found) if found.is_dir() => return Err("this is a folder: name a file").at(path),
            Ok(found) if !found.is_file() => Target::Stream(File::options().write(true).open(path).at(path)?),
            Ok(_) if !replace => return Err(EXISTS).at(path),
            _ => Target::temporary(folder_beside(&resolved)).at(path)?,
        };
        Ok(Self { path: resolved, replace, target, _claim: Some(claim) })
    }

    /// Claims a file that could be created now. A FIFO is not opened, since its reader would take that for its whole life.
    pub fn reserve(path: &Path, replace: bool) -> Result<Claim> {
        if !path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
            Self::create(path, replace)?;
        }
        Claim::output(path)
    }

    /// Starts a file that will never be committed.
    pub fn scratch(folder: &Path) -> Result<Self> {
        let target = Target::temporary(folder).at(folder)?;
        Ok(Self { path: folder.to_owned(), replace: false, target, _claim: None })
    }

    /// Where other processes can write to the file until it is committed, unless it is a stream.
    pub fn unfinished_path(&self) -> Option<&Path> {
        if let Target::Temporary(file, _) = &self.target { Some(file.path()) } else { None }
    }

    /// Where the file will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut file = match &self.target {
            Target::Temporary(file, _) => file.as_file(),
            Target::Stream(file) => file,
        };
        file.write_all(bytes).at(&self.path)
    }

    /// Whether this is a device or a pipe, which cannot be rewritten and has no place beside it.
    pub fn is_stream(&self) -> bool {
        matches!(self.target, Target::Stream(_))
    }

    /// Writes over the start of a file that is not a stream.
    pub(crate) fn rewrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        let Target::Temporary(file, _) = &mut self.target else { return Ok(()) };
        file.rewind().and_then(|()| file.as_file_mut().write_all(bytes)).at(&self.path)
    }

    /// Gives the finished file its name.
    pub fn commit(self) -> Result<()> {
        let Target::Temporary(file, _listed) = self.target else { return Ok(()) };
        let named = if self.replace { file.persist(&self.path) } else { file.persist_noclobber(&self.path) };
        match named {
            Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Err(EXISTS).at(&self.path),
            named => named.map(drop).map_err(|failed| failed.error).at(&self.path),
        }
    }

    /// Writes the whole contents and commits them.
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)?;
        self.commit()
    }
}

/// Writes `files` into a folder and `others` where they say, unless any of them cannot be written.
pub fn write_folder(
    folder: &Path,
    files: Vec<(String, Vec<u8>)>,
    others: Vec<(PathBuf, Vec<u8>)>,
    replace: bool,
) -> Result<()> {
    let first_own = others.len();
    let mut all = others;
    all.extend(files.into_iter().map(|(name, contents)| (folder.join(name), contents)));
    // A clash of names must leave no new folder behind.
    all.iter().map(|(path, _)| Claim::output(path)).collect::<Result<Vec<_>, _>>()?;
    let made = all[first_own..].iter().try_for_each(|(path, _)| fs::create_dir_all(folder_beside(path)));
    made.map_err(|error| format!("cannot make the folder: {error}")).at(folder)?;
    all.iter().map(|(path, _)| OutputFile::reserve(path, replace)).collect::<Result<Vec<_>, _>>()?;
    all.iter().try_for_each(|(path, contents)| OutputFile::create(path, replace)?.finish_with(contents))
}

/// The folder of an output, or the current one for a device. The system's own temporary folder is often in memory.
pub fn folder_beside(output: &Path) -> &Path {
    let is_device = output.metadata().is_ok_and(|found| !found.is_file());
    output.parent().filter(|folder| !folder.is_empty() && !is_device).unwrap_or(Path::new("."))
}
