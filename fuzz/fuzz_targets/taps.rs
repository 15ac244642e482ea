//! No text, `.npy` or MAT file may make the reader of taps panic, hang or run out of memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(ipfb_formats::taps::parse(bytes, None)));
