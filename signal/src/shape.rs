use serde::{Deserialize, Serialize};

use crate::SampleFormat;

/// The size of a recording, whose samples are in `[time][channel][polarisation]` order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Time samples, or spectra; [`Shape::OPEN_ENDED`] for a stream.
    pub times: u64,
    /// Channels at each time.
    pub channels: usize,
    /// Polarisations of each channel.
    pub polarisations: usize,
    /// How a sample is stored.
    pub format: SampleFormat,
    /// Whether the file holds only real parts. In memory every sample is complex.
    pub is_real: bool,
}

impl Shape {
    /// The length of a stream whose end has not been seen.
    pub const OPEN_ENDED: u64 = u64::MAX;

    /// The shape of complex samples.
    pub fn new(times: u64, channels: usize, polarisations: usize, format: SampleFormat) -> Self {
        Self { times, channels, polarisations, format, is_real: false }
    }

    /// The length of what is made from these samples, which is open-ended if they are.
    pub fn map_times(&self, made: impl FnOnce(u64) -> u64) -> u64 {
        if self.times == Self::OPEN_ENDED { self.times } else { made(self.times) }
    }

    /// Bytes at each time in the file.
    pub fn stored_row_bytes(&self) -> usize {
        self.row_bytes() / if self.is_real { 2 } else { 1 }
    }

    /// Complex values at each time.
    pub fn width(&self) -> usize {
        self.channels * self.polarisations
    }

    /// Bytes at each time in memory.
    pub fn row_bytes(&self) -> usize {
        self.width() * self.format.bytes()
    }

    /// Says where the first NaN or infinity lies in aligned `rows` that start at `first_time`.
    pub fn check_finite(&self, rows: &[u8], first_time: u64) -> Result<(), String> {
        let Some(index) = self.format.first_non_finite(rows) else { return Ok(()) };
        Err(format!(
            "the sample at time {}, channel {}, polarisation {} is {}: replace it, for example with zero",
            first_time + (index / self.width()) as u64,
            index % self.width() / self.polarisations,
            index % self.polarisations,
            self.format.get(rows, index)
        ))
    }
}
