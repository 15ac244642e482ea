use std::path::Path;

/// A file that cannot be read or written, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(String);

impl FormatError {
    /// An error in the file at `path`.
    pub fn new(path: &Path, message: impl ToString) -> Self {
        Self(format!("{}: {}", path.display(), message.to_string()))
    }

    /// An error in samples that come from no file.
    pub fn in_memory(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

/// Blames the file at `path` unless `condition` holds. The message is formatted only then.
#[macro_export]
macro_rules! require_of {
    ($path:expr, $condition:expr, $($message:tt)+) => {
        bool::ok_or_else($condition, || $crate::FormatError::new($path, format!($($message)+)))?
    };
}

/// Returns a formatted message as the error, for the caller to name the file.
macro_rules! bail {
    ($($message:tt)+) => { return Err(format!($($message)+)) };
}
pub(crate) use bail;

/// Tells the user something about the file at `path` that does not stop the job.
macro_rules! note {
    ($path:expr, $($message:tt)+) => { log::warn!("{}: {}", $path.display(), format_args!($($message)+)) };
}
pub(crate) use note;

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
