//! No DADA or `.npy` file may make the reader panic, hang or run out of memory.

#![no_main]

use std::sync::LazyLock;

use ipfb_formats::{Contents, Reader, Source, Weights};
use tempfile::NamedTempFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    std::fs::write(FILE.path(), bytes).unwrap();
    let source = Source { paths: vec![FILE.path().into()], weights: Weights::Ignored, ..Source::default() };
    let Ok(mut reader) = Reader::open_source(&source, Contents::Either) else { return };
    if let (Some(header), Ok(Some(observation))) = (reader.header(), reader.observation()) {
        drop((header.filter(0), observation.write(&mut header.clone())));
    }
    drop(reader.read_finite(&mut vec![0; 1 << 14]));
});
