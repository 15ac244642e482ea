//! Samples as they are stored, for a device that can unpack and round them itself.

use crate::{SampleFormat, Shape};

/// How a beamformer's heap holds a few spectra: as a run of packets of some channels, with time running fastest.
///
/// In memory a heap is an `f32` scale for each packet, if they have any, and then the samples. Both are padded to
/// whole words of 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The spectra in one heap, as they were recorded.
    pub heap: Shape,
    /// The channels in each packet.
    pub packet_channels: usize,
    /// Whether a packet is ordered polarisation, channel, time, and not channel, polarisation, time.
    pub is_polarisation_first: bool,
    /// Whether a packet's samples are to be divided by a scale, which is NaN if it was lost.
    pub has_scales: bool,
}

impl Packing {
    /// The bytes before a heap's samples.
    pub fn scale_bytes(&self) -> usize {
        let scales = usize::from(self.has_scales) * self.heap.channels / self.packet_channels;
        (scales * size_of::<f32>()).next_multiple_of(8)
    }

    /// The bytes of a heap's samples, without padding.
    pub fn sample_bytes(&self) -> usize {
        self.heap.times as usize * self.heap.row_bytes()
    }

    /// The bytes of a whole heap.
    pub fn bytes(&self) -> usize {
        self.scale_bytes() + self.sample_bytes().next_multiple_of(8)
    }
}

/// How floats become integers: each part is multiplied in single precision, clipped and rounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rounding {
    /// The integers, of 8 or 16 bits.
    pub format: SampleFormat,
    /// What each part is multiplied by.
    pub scale: f32,
}
