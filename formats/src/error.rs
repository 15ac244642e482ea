use std::path::{Path, PathBuf};

/// A file that cannot be read or written, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{}{message}", path.as_ref().map_or_default(|path| format!("{}: ", path.display())))]
pub struct FormatError {
    path: Option<PathBuf>,
    message: String,
}

impl FormatError {
    /// An error in the file at `path`.
    pub fn new(path: &Path, message: impl ToString) -> Self {
        Self { path: Some(path.to_owned()), message: message.to_string() }
    }

    /// An error in samples that come from no file.
    pub fn in_memory(message: impl ToString) -> Self {
        Self { path: None, message: message.to_string() }
    }
}

/// Names the file that an error concerns.
pub trait At<T> {
    /// Blames any error on the file at `path`.
    fn at(self, path: &Path) -> Result<T, FormatError>;
}

impl<T, E: ToString> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, FormatError> {
        self.map_err(|error| FormatError::new(path, error))
    }
}
