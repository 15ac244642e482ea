//! The `.part` files that shards leave for `merge`: a signature, a SHA-256 and then CBOR.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use ipfb::{
    bench::Machine,
    formats::{Dropped, OutputFile},
    pipeline::Whole,
    signal::Shard,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::task::{Request, Share};

pub const EXTENSION: &str = "part";
const SIGNATURE: &str = concat!("ipfb part ", env!("CARGO_PKG_VERSION"), "\n");
const FAMILY: &[u8] = b"ipfb part ";

#[derive(Serialize, Deserialize)]
pub enum Contents {
    /// It lies beside the recording that holds its samples.
    Recording {
        whole: Whole,
        dropped: Vec<Dropped>,
        fingerprint: String,
    },
    Results {
        request: Request,
        share: Share,
        machine: Machine,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub shard: Shard,
    pub contents: Contents,
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes)?;
    Ok(bytes)
}

/// A file's length and a digest of its two ends, which notice one that was cut short or replaced.
pub fn fingerprint(path: &Path) -> Result<String> {
    const END_BYTES: u64 = 1 << 16;
    let read = || {
        let (mut file, mut ends) = (File::open(path)?, Vec::new());
        let length = file.metadata()?.len();
        for start in [0, length.saturating_sub(END_BYTES)] {
            file.seek(SeekFrom::Start(start))?;
            (&file).take(END_BYTES).read_to_end(&mut ends)?;
        }
        std::io::Result::Ok(format!("{length} {:x}", Sha256::digest(ends)))
    };
    read().with_context(|| path.display().to_string())
}

impl Part {
    pub fn write(&self, file: OutputFile) -> Result<()> {
        let body = encode(self)?;
        Ok(file.finish_with(&[SIGNATURE.as_bytes(), &Sha256::digest(&body), &body].concat())?)
    }

    fn read(path: &Path) -> Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(SIGNATURE.len() as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.starts_with(FAMILY), "this is not a part: name the files that --shard wrote");
        ensure!(
            bytes == SIGNATURE.as_bytes(),
            "this part is from another version of ipfb: merge it with that one"
        );
        bytes.clear();
        file.read_to_end(&mut bytes)?;
        let body = bytes
            .split_at_checked(Sha256::output_size())
            .filter(|(digest, body)| **digest == *Sha256::digest(body));
        let (_, body) = body.context("the part is damaged or cut short: copy it or make it again")?;
        Ok(ciborium::from_reader(body)?)
    }

    fn belongs_with(&self, other: &Self) -> bool {
        match (&self.contents, &other.contents) {
            (Contents::Recording { whole: ours, .. }, Contents::Recording { whole: theirs, .. }) => {
                ours == theirs
            }
            (Contents::Results { request: ours, .. }, Contents::Results { request: theirs, .. }) => {
                ours == theirs
            }
            _ => false,
        }
    }
}

fn is_part(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == EXTENSION)
}

/// The `.part` files that some names stand for: themselves, those in a folder, or the one beside a recording.
fn files(names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut files, listed) = (Vec::new(), names.iter().collect::<std::collections::HashSet<_>>());
    for name in names {
        let beside = name.with_added_extension(EXTENSION);
        if name.is_dir() {
            let entries = fs::read_dir(name)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            ensure!(
                entries.iter().any(|path| is_part(path)),
                "{}: there are no .part files here",
                name.display()
            );
            files.extend(entries.into_iter().filter(|path| is_part(path)));
        } else if is_part(name) || !beside.exists() {
            files.push(name.clone());
        } else if !listed.contains(&beside) {
            files.push(beside);
        }
    }
    Ok(files)
}

/// Reads every part of one job, in order.
pub fn read_all(names: &[PathBuf]) -> Result<Vec<(PathBuf, Part)>> {
    let read = |path: PathBuf| {
        Part::read(&path).with_context(|| path.display().to_string()).map(|part| (path, part))
    };
    let mut parts = files(names)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|(path, part)| (part.shard.index(), path.clone()));
    for [(earlier_path, earlier), (path, part)] in parts.array_windows() {
        let [earlier_path, path] = [earlier_path, path].map(|path| path.display());
        let (earlier_shard, shard) = (earlier.shard, part.shard);
        ensure!(
            shard.count() == earlier_shard.count(),
            "{earlier_path} is part {earlier_shard}, and {path} is part {shard}: give the parts of one split"
        );
        ensure!(
            part.belongs_with(earlier),
            "{path} was made with other settings, files or engines than {earlier_path}: give the parts of one job"
        );
        ensure!(
            shard != earlier_shard,
            "part {shard} is repeated, in {earlier_path} and {path}: give it once"
        );
    }
    let is_missing =
        |shard: &Shard| parts.binary_search_by_key(&shard.index(), |(_, part)| part.shard.index()).is_err();
    let missing: Vec<String> =
        parts[0].1.shard.all().filter(is_missing).take(10).map(|shard| shard.to_string()).collect();
    if !missing.is_empty() {
        let count = parts[0].1.shard.count() - parts.len();
        let more = if count > missing.len() {
            format!(" and {} more", count - missing.len())
        } else {
            String::new()
        };
        bail!("parts are missing: run --shard {}{more}, and give them too", missing.join(", "));
    }
    Ok(parts)
}
