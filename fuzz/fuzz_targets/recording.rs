//! No DADA or `.npy` file may make the reader panic, hang or run out of memory.

#![no_main]

use std::sync::LazyLock;

use ipfb_formats::{Contents, Destination, Files, Reader, Source, Writer};
use tempfile::NamedTempFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    std::fs::write(FILE.path(), bytes).unwrap();
    let files = Files {
        paths: vec![FILE.path().into()],
        no_weights: bytes.len().is_multiple_of(2),
        ..Files::default()
    };
    let Ok(mut reader) = Reader::open_files(&files, Contents::Either) else { return };
    let nowhere = Destination { path: "/dev/null".into(), force: true, format: None };
    drop(reader.metadata().and_then(|metadata| Writer::create(&nowhere, reader.format(), metadata.clone())));
    drop(reader.read(&mut vec![0; 1 << 14]));
});
