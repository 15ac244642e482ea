//! No text, `.npy` or MAT file may make the reader of taps panic, hang or run out of memory.

#![no_main]

use ipfb_formats::taps::{Hints, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let hexadecimal = Hints { base: Some(16), bits: Some(bytes.len() as u32 % 70), variable: None };
    for (name, mut hints) in [("taps", Hints::default()), ("taps.mem", hexadecimal)] {
        drop(parse(bytes, name.as_ref(), &mut hints));
    }
});
