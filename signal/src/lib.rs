//! The vocabulary that every other ipfb crate shares. Nothing here does I/O.

mod agreement;
mod exact;
mod factors;
mod oversampling;
mod packing;
mod phase;
mod quantiser;
mod samples;
mod shape;
mod shard;
mod stage;
mod text;

pub use agreement::{Agreement, Tolerance, rms};
pub use exact::{Exact, NotANumber};
pub use factors::{prime_factors, radices};
pub use num_complex::{Complex, Complex32, Complex64};
pub use oversampling::{BadOversampling, Oversampling};
pub use packing::{Packing, Rounding};
pub use phase::phasor;
pub use quantiser::{NumberFormat, Quantiser};
pub use samples::{Component, SampleFormat, narrow, widen};
pub use shape::Shape;
pub use shard::Shard;
pub use stage::Stage;
pub use text::{FromText, find_word};

/// What is said of finite input whose output is not.
pub const TOO_LARGE: &str = "the samples are too large for single precision: scale the input down";

/// A power ratio in decibels. Zero maps to −400 dB, so that every result is a number that JSON can hold.
pub fn decibels(power_ratio: f64) -> f64 {
    if power_ratio == 0.0 { -400.0 } else { 10.0 * power_ratio.log10() }
}

/// A figure for people: to six significant digits, with every digit before the point, and no trailing zeros.
pub fn significant(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match rounded.abs() {
        1e5..1e15 => format!("{value:.0}"),
        0.0 | 1e-4..1e5 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// The larger of two figures. Unlike [`f64::max`] it keeps a NaN, so that a broken result cannot pass.
pub fn worst(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

/// A digest as text.
pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A byte count for people, such as `1.5 GiB`.
pub fn human_bytes(bytes: usize) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog(1024) as usize {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}", bytes as f64 / 1024f64.powi(power as i32), units[power]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_for_people_keeps_six_digits_and_its_size() {
        let values = [63.984815636304305, -0.1 - 0.2, 16777215.6, 1.0 / 3e7, 5.2e20, 0.0, f64::NAN];
        assert_eq!(
            values.map(significant),
            ["63.9848", "-0.3", "16777216", "3.33333e-8", "5.2e20", "0", "NaN"]
        );
    }
}
