//! Counts an inversion's bytes and operations, and bounds its rate on a device by them.

use ipfb_engine::{EngineError, Options, form};
use ipfb_plan::Geometry;
use serde::{Deserialize, Serialize};

use crate::{Band, benchmark::nominal_gigabits};

/// Bytes in a complex f32.
const VALUE_BYTES: f64 = 8.0;

/// Columns that a pass along time takes together, to use whole bursts of memory.
const TILE_COLUMNS: usize = 8;

/// What each nominal value costs: each one of a block's N spectra, overlap included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cost {
    /// Bytes read from and written to main memory.
    pub bytes: f64,
    /// Floating-point operations, an FFT of length n being 5·n·log₂n.
    pub operations: f64,
}

impl Cost {
    /// The cost of an engine's `form`, if no pass's data stay in the cache for the next.
    pub fn of(form: &str, geometry: Geometry, input_bits: usize) -> Self {
        let fft = |length: usize| 5.0 * (length as f64).log2();
        let [across, forward, inverse] =
            [geometry.channels, geometry.fft_length, geometry.kept_bins()].map(fft);
        let (kept, new) =
            (1.0 / geometry.oversampling.ratio(), geometry.hop() as f64 / geometry.fft_length as f64);
        let (input, output) = (input_bits as f64 / 4.0, VALUE_BYTES * kept * new);
        // The taper takes two operations, and each complex product six.
        let along = 2.0 + forward + kept * (inverse + 12.0);
        let (bytes, operations) = match form {
            "one pass" => (new * input + output, new * across + along),
            form::TWO_PASSES => (new * (input + VALUE_BYTES) + VALUE_BYTES + output, new * across + along),
            form::THREE_PASSES => (input + 4.0 * kept * VALUE_BYTES + output, kept * across + along),
            // Window, FFT, stitch, a long inverse FFT in two sweeps, and discard.
            _ => (input + (3.0 + 6.0 * kept) * VALUE_BYTES + 2.0 * output, kept * (across - 6.0) + along),
        };
        Self { bytes, operations }
    }

    /// This cost with some more passes, each of which reads and writes a `share` of the nominal values.
    pub fn with_passes(self, passes: usize, share: f64) -> Self {
        Self { bytes: self.bytes + 2.0 * VALUE_BYTES * share * passes as f64, ..self }
    }

    /// The cost of the dual method, with this many real taps for each output sample.
    pub fn of_dual(geometry: Geometry, taps: f64, input_bits: usize) -> Self {
        let kept = 1.0 / geometry.oversampling.ratio();
        Self {
            bytes: input_bits as f64 / 4.0 + (2.0 + kept) * VALUE_BYTES,
            operations: 5.0 * (geometry.channels as f64).log2() + 4.0 * kept * taps,
        }
    }
}

/// A processor, GPU or FPGA, by its peak rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    /// What tables call it.
    pub name: String,
    /// Reads plus writes, in 10⁹ bytes a second.
    pub memory_gb_per_s: f64,
    /// Single precision, in 10⁹ operations a second.
    pub gflops: f64,
    /// The memory that one transform can use without leaving the chip.
    pub on_chip_bytes: Option<f64>,
    /// Its power at full load.
    pub watts: Option<f64>,
}

/// The most that a device could do for a band. No engine reaches it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RateBound {
    /// The device's name.
    pub device: String,
    /// The band's name.
    pub band: &'static str,
    /// The passes through memory that the device needs.
    pub passes: usize,
    /// `memory` or `arithmetic`.
    pub limited_by: &'static str,
    /// The highest possible real-time factor.
    pub most_real_time_factor: f64,
    /// The least power for real time.
    pub least_watts: Option<f64>,
}

impl Device {
    /// This processor, measured on the threads of `options`.
    pub fn measure(options: &Options) -> Result<Self, EngineError> {
        let peak = ipfb_cpu::peak_rates(options)?;
        let (memory_gb_per_s, gflops) = (peak.bytes_per_second / 1e9, peak.operations_per_second / 1e9);
        Ok(Self { name: "this processor".into(), memory_gb_per_s, gflops, on_chip_bytes: None, watts: None })
    }

    /// Checks that every figure is positive.
    pub fn checked(self) -> Result<Self, String> {
        let figures = [
            ("memory_gb_per_s", Some(self.memory_gb_per_s)),
            ("gflops", Some(self.gflops)),
            ("on_chip_bytes", self.on_chip_bytes),
            ("watts", self.watts),
        ];
        match figures
            .into_iter()
            .find(|(_, figure)| figure.is_some_and(|figure| !(figure > 0.0 && figure.is_finite())))
        {
            Some((key, figure)) => {
                Err(format!("{key} is {}: give a positive number", figure.unwrap_or_default()))
            }
            None => Ok(self),
        }
    }

    /// The highest nominal Gb/s at this cost, and what sets it.
    pub fn most_gbps(&self, cost: Cost) -> (f64, &'static str) {
        let (by_memory, by_arithmetic) = (self.memory_gb_per_s / cost.bytes, self.gflops / cost.operations);
        (64.0 * by_memory.min(by_arithmetic), if by_memory < by_arithmetic { "memory" } else { "arithmetic" })
    }

    /// One pass if a group's whole block fits the chip; else two, and one more for each transform that does not fit.
    pub fn bound(&self, band: &Band) -> RateBound {
        let geometry = band.inversion().geometry;
        let fits =
            |values: usize| self.on_chip_bytes.is_some_and(|bytes| VALUE_BYTES * values as f64 <= bytes);
        let transforms = [geometry.channels * geometry.polarisations, TILE_COLUMNS * geometry.fft_length];
        let extra =
            transforms.into_iter().filter(|&values| self.on_chip_bytes.is_some() && !fits(values)).count();
        let (form, passes) = if fits(transforms[0] * geometry.fft_length) {
            ("one pass", 1)
        } else {
            (form::TWO_PASSES, 2 + extra)
        };
        let cost = Cost::of(form, geometry, band.format().bits());
        let (gbps, limited_by) = self.most_gbps(cost.with_passes(extra, 1.0));
        let factor = gbps / nominal_gigabits(geometry, band.spectra_per_second() / geometry.hop() as f64);
        let least_watts = self.watts.map(|watts| watts / factor);
        RateBound {
            device: self.name.clone(),
            band: band.name,
            passes,
            limited_by,
            most_real_time_factor: factor,
            least_watts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BANDS, PUBLISHED};

    #[test]
    fn two_passes_move_the_bytes_that_a_hand_count_gives() {
        // Three quarters of the spectra are new: read and write those, read all, and write 3/4 of 3/4.
        let cost = Cost::of(form::TWO_PASSES, PUBLISHED[0].inversion().geometry, 32);
        assert_eq!(cost.bytes, 12.0 + 8.0 + 4.5);
    }

    #[test]
    fn more_memory_on_the_chip_needs_fewer_passes() {
        let passes = |bytes| {
            let device = Device {
                name: "x".into(),
                memory_gb_per_s: 1.0,
                gflops: 1e6,
                on_chip_bytes: Some(bytes),
                watts: None,
            };
            device.bound(&BANDS[1]).passes
        };
        assert_eq!([1e3, 4e4, 1e5, 4e7].map(passes), [4, 3, 2, 1]);
    }
}
