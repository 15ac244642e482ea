//! What is kept on disk between runs: compiled kernels, and the fastest variant for each shape.

use std::{fs, io::Write, path::PathBuf};

use ipfb_signal::hexadecimal;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// A file in the user's cache, which is named by the hash of all that its contents depend on.
pub struct Entry(Option<PathBuf>);

impl Entry {
    pub fn new(folder: &str, key: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let hash = key.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        Self(dirs::cache_dir().map(|cache| cache.join("ipfb").join(folder).join(hexadecimal(&hash))))
    }

    /// Its contents, unless it is missing or damaged: the driver would trust a kernel that was cut short.
    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(self.0.as_ref()?).ok()?;
        let (checksum, contents) = bytes.split_at_checked(Sha256::output_size())?;
        (*Sha256::digest(contents) == *checksum).then(|| contents.to_vec())
    }

    /// Replaces it in one step, since other processes may be reading it.
    pub fn write(&self, contents: &[u8]) -> Result<(), String> {
        const REMEDY: &str = "set XDG_CACHE_HOME to a folder that can be written";
        let path = self.0.as_ref().ok_or(format!("there is no home for a cache: {REMEDY}"))?;
        let folder = path.parent().expect("an entry lies in a folder");
        let written = fs::create_dir_all(folder).and_then(|()| {
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(&[&Sha256::digest(contents), contents].concat())?;
            Ok(file.persist(path).map(drop)?)
        });
        written.map_err(|error| format!("cannot write to {}: {error}: {REMEDY}", folder.display()))
    }
}
