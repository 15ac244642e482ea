//! The `.part` files that shards leave for `merge`: a signature, a CRC-32 and then CBOR.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ipfb::{
    bench::Machine,
    formats::{Dropped, InputFile, OutputFile, PIECE_BYTES},
    pipeline::Manifest,
    signal::Shard,
    task::Request,
};
use serde::{Deserialize, Serialize};

pub const EXTENSION: &str = "part";
const SIGNATURE: &str = concat!("ipfb part ", env!("CARGO_PKG_VERSION"), ", layout 2\n");
const FAMILY: &[u8] = b"ipfb part ";

#[derive(Serialize, Deserialize)]
pub enum Contents {
    /// It lies beside the recording that holds its samples.
    Recording { manifest: Box<Manifest>, dropped: Vec<Dropped>, checksum: (u64, u32) },
    /// It holds the measurements of a study.
    Results { request: Box<Request>, share: Vec<u8>, machine: Machine },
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

/// A file's length and its CRC-32, which notice one that was cut short, damaged or replaced.
pub fn checksum(path: &Path) -> Result<(u64, u32)> {
    let mut file = InputFile::open(path)?;
    let mut hasher = crc32fast::Hasher::new();
    let mut piece = vec![0; PIECE_BYTES];
    let mut length = 0;
    while let count @ 1.. = file.read(&mut piece).with_context(|| path.display().to_string())? {
        hasher.update(&piece[..count]);
        length += count as u64;
    }
    Ok((length, hasher.finalize()))
}

impl Part {
    pub fn write(&self, file: OutputFile) -> Result<()> {
        let body = encode(self)?;
        Ok(file.finish_with(&[SIGNATURE.as_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat())?)
    }

    fn read(mut file: InputFile) -> Result<Self> {
        let mut bytes = Vec::new();
        file.by_ref().take(SIGNATURE.len() as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.starts_with(FAMILY), "this is not a part: name the files that --shard wrote");
        ensure!(
            bytes == SIGNATURE.as_bytes(),
            "this part is from another version of ipfb: merge it with that one"
        );
        bytes.clear();
        file.read_to_end(&mut bytes)?;
        let sound = bytes
            .split_first_chunk()
            .filter(|(sum, body)| u32::from_le_bytes(**sum) == crc32fast::hash(body));
        let (_, body) = sound.context("the part is damaged or cut short: copy it or make it again")?;
        Ok(ciborium::from_reader(body)?)
    }

    fn belongs_with(&self, other: &Self) -> bool {
        match (&self.contents, &other.contents) {
            (Contents::Recording { manifest: a, .. }, Contents::Recording { manifest: b, .. }) => a == b,
            (Contents::Results { request: a, .. }, Contents::Results { request: b, .. }) => a == b,
            _ => false,
        }
    }
}

fn is_part(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == EXTENSION)
}

/// The `.part` files that some names stand for: themselves, those in a folder, or the one beside a recording.
fn files(names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let listed = std::collections::HashSet::<_>::from_iter(names);
    for name in names {
        let beside = name.with_added_extension(EXTENSION);
        if name.is_dir() {
            let mut entries = name.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            entries.retain(|path| is_part(path));
            ensure!(!entries.is_empty(), "{}: there are no .part files here", name.display());
            files.extend(entries);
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
        Part::read(InputFile::open(&path)?)
            .with_context(|| path.display().to_string())
            .map(|part| (path, part))
    };
    let mut parts = files(names)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|(path, part)| (part.shard.index(), path.clone()));
    for [(first, earlier), (second, part)] in parts.array_windows() {
        let [first, second] = [first, second].map(|path| path.display());
        let [before, shard] = [earlier.shard, part.shard];
        ensure!(
            shard.count() == before.count(),
            "{first} is part {before}, and {second} is part {shard}: give the parts of one split"
        );
        ensure!(
            part.belongs_with(earlier),
            "{second} was made with other settings, files or engines than {first}: give the parts of one job"
        );
        ensure!(shard != before, "part {shard} is repeated, in {first} and {second}: give it once");
    }
    let any = parts[0].1.shard;
    let is_missing =
        |shard: &Shard| parts.binary_search_by_key(&shard.index(), |(_, part)| part.shard.index()).is_err();
    let missing = Vec::from_iter(any.all().filter(is_missing).take(10).map(|shard| shard.to_string()));
    let unnamed = any.count() - parts.len() - missing.len();
    let more = if unnamed > 0 { format!(" and {unnamed} more") } else { String::new() };
    ensure!(
        missing.is_empty(),
        "parts are missing: run --shard {}{more}, and give them too",
        missing.join(", ")
    );
    Ok(parts)
}
