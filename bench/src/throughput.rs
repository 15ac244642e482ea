//! A benchmark, with what it means for a band and how it compares with others.

use ipfb_plan::Geometry;
use ipfb_signal::Oversampling;
use serde::{Deserialize, Serialize};

use crate::{Band, Benchmark, PublishedShape, benchmark::nominal_gigabits};

/// Two runs on one machine differ by this much even when each seems steady.
const LEAST_NOISE: f64 = 0.05;

/// One row of a table of rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Throughput {
    /// What was measured.
    #[serde(flatten)]
    pub benchmark: Benchmark,
    /// The published rates, if the shape has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<PublishedShape>,
    /// The band, if the shape is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band: Option<String>,
    /// How that band fares.
    #[serde(flatten)]
    pub real_time: Option<RealTime>,
    /// The comparison with an earlier run.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub change: Option<Change>,
}

/// Whether an engine keeps up with a band.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RealTime {
    /// New samples inverted for each one that arrives, from host memory to host memory.
    pub real_time_factor: f64,
    /// That factor times the band's input rate.
    pub real_time_gbps: f64,
    /// The factor for data that a device already holds.
    pub device_real_time_factor: Option<f64>,
    /// The cores, or the GPUs, that would keep up if each added as much.
    pub units_needed: usize,
    /// The slowest batch's time over the time in which its spectra arrive.
    pub slowest_over_deadline: f64,
    /// The energy for one second of the band, where the system reports it.
    pub joules_per_band_second: Option<f64>,
}

/// The part of an earlier result that a comparison needs.
#[derive(Clone, Debug, Deserialize)]
pub struct Earlier {
    engine: String,
    threads: usize,
    channels: usize,
    output_channels: usize,
    oversampling: Oversampling,
    fft_length: usize,
    overlap: usize,
    input_bits: usize,
    form: String,
    nominal_gbps: Option<f64>,
    spread: Option<f64>,
}

/// How a rate compares with an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The new rate over the old.
    pub ratio: f64,
    /// `faster`, `slower`, or `same` where the runs' spreads overlap.
    pub verdict: &'static str,
}

impl Change {
    fn between([old, new]: [f64; 2], spreads: [f64; 2]) -> Self {
        let (ratio, noise) = (new / old, 1.0 + f64::midpoint(spreads[0], spreads[1]).max(LEAST_NOISE));
        let verdict = match ratio {
            _ if ratio > noise => "faster",
            _ if ratio * noise < 1.0 => "slower",
            _ => "same",
        };
        Self { ratio, verdict }
    }
}

impl Throughput {
    /// A row for a benchmark of `band`, or of no band.
    pub fn new(benchmark: Benchmark, band: Option<&Band>) -> Self {
        let real_time = band.and_then(|band| {
            // If only some groups were timed, the others are taken to cost as much.
            let geometry = Geometry { groups: band.inversion().geometry.groups, ..benchmark.geometry() };
            let share = benchmark.output_channels as f64 / geometry.groups as f64;
            let blocks_per_second = band.spectra_per_second() / geometry.hop() as f64;
            let factor = |gbps: f64| gbps / nominal_gigabits(geometry, blocks_per_second);
            let real_time_factor = factor(benchmark.nominal_gbps?);
            Some(RealTime {
                real_time_factor,
                real_time_gbps: real_time_factor * band.input_gbps(),
                device_real_time_factor: benchmark.device_gbps.map(factor),
                units_needed: (benchmark.threads as f64 / real_time_factor).ceil() as usize,
                slowest_over_deadline: benchmark.slowest_batch_seconds? * blocks_per_second
                    / (share * benchmark.batch_blocks as f64),
                joules_per_band_second: benchmark.watts.map(|watts| watts / real_time_factor),
            })
        });
        let is_published = |shape: &&PublishedShape| shape.inversion().geometry == benchmark.geometry();
        let published = crate::PUBLISHED.iter().find(is_published).copied();
        Self { published, band: band.map(|band| band.name.into()), real_time, change: None, benchmark }
    }

    /// The shape in a few words.
    pub fn shape(&self) -> String {
        let Benchmark { channels, output_channels, fft_length, .. } = self.benchmark;
        self.band.as_ref().map_or_else(
            || match self.benchmark.dual_taps {
                Some(taps) => format!("{channels} to {output_channels}, dual of {taps:.0} taps"),
                None => format!("{channels} to {output_channels}, N {fft_length}"),
            },
            |band| format!("Band {band}"),
        )
    }

    /// Compares the rate with the one of `earlier` that timed the same work, if there is one.
    pub fn compare_with(&mut self, earlier: &[Earlier]) {
        let now = &self.benchmark;
        let is_same = |old: &&Earlier| {
            (&*old.engine, &*old.form, old.threads, old.oversampling)
                == (&*now.engine, &*now.form, now.threads, now.oversampling)
                && [old.channels, old.output_channels, old.fft_length, old.overlap, old.input_bits]
                    == [now.channels, now.output_channels, now.fft_length, now.overlap, now.input_bits]
        };
        let change = |old: &Earlier| {
            Some(Change::between([old.nominal_gbps?, now.nominal_gbps?], [old.spread?, now.spread?]))
        };
        self.change = earlier.iter().find(is_same).and_then(change);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_within_the_spread_is_no_change() {
        assert_eq!(Change::between([10.0, 8.5], [0.3, 0.2]).verdict, "same");
        assert_eq!(Change::between([10.0, 8.5], [0.1, 0.1]).verdict, "slower");
        assert_eq!(Change::between([10.0, 10.4], [0.0, 0.0]).verdict, "same");
        assert_eq!(Change::between([10.0, 12.0], [0.1, 0.1]).verdict, "faster");
    }
}
