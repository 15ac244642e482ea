//! Recordings that keep the order of the packets in which an instrument sent them.
//!
//! A heap is a few spectra. It is a run of packets, each of which holds some channels, as a [`Packing`] describes.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ipfb_signal::{Complex, Complex32, Packing, Shape, narrow, with_component};

use super::{Dropped, Joined, weights::Weights};
use crate::{Result, aligned, error::At, format::Decoder, input::Payload};

/// How an instrument's heaps depart from their [`Packing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// They are ordered channel, time, polarisation.
    PolarisationLast,
    /// Each two times are stored the later first.
    SwappedPairs,
    /// Their 16-bit integers count from the most negative value.
    OffsetBinary,
}

/// How a recording's heaps are laid out.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub packing: Packing,
    pub quirk: Option<Quirk>,
}

impl Layout {
    /// The packing, if it says all that an engine needs to unpack the heaps itself.
    pub fn for_engines(self) -> Option<Packing> {
        let Shape { times, format, is_real, .. } = self.packing.heap;
        (self.quirk.is_none() && times > 1 && !is_real && !format.is_float()).then_some(self.packing)
    }

    pub fn describe(self) -> String {
        let Shape { times, channels, .. } = self.packing.heap;
        let quirk = match self.quirk {
            None => "",
            Some(Quirk::PolarisationLast) => ", polarisation last",
            Some(Quirk::SwappedPairs) => ", swapped in pairs",
            Some(Quirk::OffsetBinary) => ", offset binary",
        };
        match (times, channels) {
            (1, _) => "time, polarisation, channel".into(),
            (_, 1) => format!("heaps of {times} samples{quirk}"),
            _ => format!("heaps of {times} spectra{quirk}"),
        }
    }

    /// The bytes of a heap in a file.
    pub fn bytes(self) -> usize {
        self.packing.heap.times as usize * self.packing.heap.stored_row_bytes()
    }

    /// The samples from a packet's start to the first of one of its channels and polarisations.
    fn start_of(self, channel: usize, polarisation: usize) -> usize {
        let Packing { heap, packet_channels, is_polarisation_first, .. } = self.packing;
        let times = heap.times as usize;
        match self.quirk {
            Some(Quirk::PolarisationLast) => channel * times * heap.polarisations + polarisation,
            _ if is_polarisation_first => (polarisation * packet_channels + channel) * times,
            _ => (channel * heap.polarisations + polarisation) * times,
        }
    }

    /// The samples from there to that of `time`.
    fn to_time(self, time: usize) -> usize {
        match self.quirk {
            Some(Quirk::PolarisationLast) => time * self.packing.heap.polarisations,
            Some(Quirk::SwappedPairs) => time ^ 1,
            _ => time,
        }
    }

    /// Zeroes one channel of a heap whose time runs fastest.
    fn blank(self, heap: &mut [u8], channel: usize) {
        let Packing { heap: shape, packet_channels, .. } = self.packing;
        let run_bytes = shape.times as usize * shape.format.bytes();
        let within = channel % packet_channels;
        let packet = &mut heap[(channel - within) * shape.polarisations * run_bytes..];
        for polarisation in 0..shape.polarisations {
            packet[self.start_of(within, polarisation) * shape.format.bytes()..][..run_bytes].fill(0);
        }
    }
}

/// Heaps as they are stored, but in two's complement and with their flagged channels zeroed.
struct StoredHeaps {
    layout: Layout,
    data: Payload,
    weights: Option<Weights>,
    /// The spectra before the next heap.
    next_time: u64,
    dropped: Vec<Dropped>,
}

impl StoredHeaps {
    /// Reads the next heap, or else gives the bytes at the end that made none.
    fn read(&mut self, heap: &mut [u8]) -> Result<Option<usize>> {
        let filled = self.data.fill(heap)?;
        if filled < heap.len() {
            return Ok(Some(filled));
        }
        if self.layout.quirk == Some(Quirk::OffsetBinary) {
            cast_slice_mut(heap).iter_mut().for_each(|part: &mut i16| *part ^= i16::MIN);
        }
        if let Some(weights) = &mut self.weights {
            let losses = weights.read(self.next_time)?;
            let flagged = losses.iter().flat_map(|packet| packet.flagged.iter().flatten());
            flagged.for_each(|&channel| self.layout.blank(heap, channel));
            self.dropped.extend(losses);
        }
        self.next_time += self.layout.packing.heap.times;
        Ok(None)
    }
}

/// Puts heaps into time order.
pub struct Heaps {
    stored: StoredHeaps,
    /// The present heap, aligned for any format.
    heap: Vec<u64>,
    /// The first of its times that has not been given.
    first: usize,
    /// Where each channel and polarisation of a packet starts.
    starts: Vec<usize>,
}

impl Heaps {
    pub fn new(layout: Layout, data: Joined, weights: Option<Joined>) -> Result<Self> {
        let path = &data.1.first.path;
        let offset = data.0.offset().at(path)?;
        let bytes = layout.bytes() as u64;
        if !offset.is_multiple_of(bytes) {
            let cause = format!("OBS_OFFSET {offset} is no whole number of heaps, which have {bytes} bytes");
            return Err(format!("{cause}: check it")).at(path);
        }
        let weights = weights.map(|weights| Weights::new(weights, &data, layout.packing)).transpose()?;
        let polarisations = layout.packing.heap.polarisations;
        let starts = Vec::from_fn(layout.packing.packet_channels * polarisations, |column| {
            layout.start_of(column / polarisations, column % polarisations)
        });
        let stored = StoredHeaps { layout, data: data.1, weights, next_time: 0, dropped: Vec::new() };
        Ok(Self { stored, heap: Vec::new(), first: 0, starts })
    }

    /// Fills `rows` from the present heap, through what `converter(packet)` gives.
    fn transpose<From: Pod, To: Pod, Convert: Fn(From) -> To>(
        &self,
        rows: &mut [u8],
        converter: impl Fn(usize) -> Convert,
    ) {
        /// Columns that are gathered together, so that their runs stay in the first-level cache.
        const STRIP: usize = 64;
        let layout = self.stored.layout;
        let shape = layout.packing.heap;
        let rows: &mut [To] = cast_slice_mut(rows);
        let heap: &[From] = cast_slice(&cast_slice::<u64, u8>(&self.heap)[..layout.bytes()]);
        for (packet, samples) in heap.chunks(self.starts.len() * shape.times as usize).enumerate() {
            let convert = converter(packet);
            for (column, starts) in
                (packet * self.starts.len()..).step_by(STRIP).zip(self.starts.chunks(STRIP))
            {
                for (time, row) in (self.first..).zip(rows.chunks_exact_mut(shape.width())) {
                    let samples = &samples[layout.to_time(time)..];
                    for (place, &start) in row[column..].iter_mut().zip(starts) {
                        *place = convert(samples[start]);
                    }
                }
            }
        }
    }
}

impl Decoder for Heaps {
    fn read(&mut self, rows: &mut [u8], shape: Shape) -> Result<(usize, usize)> {
        let layout = self.stored.layout;
        let times = layout.packing.heap.times as usize;
        let row_bytes = shape.stored_row_bytes();
        let wanted = rows.len() / row_bytes;
        let mut done = 0;
        while done < wanted {
            if self.first == 0
                && let Some(spare) = self.stored.read(aligned(&mut self.heap, layout.bytes()))?
            {
                return Ok((done, spare));
            }
            let count = (times - self.first).min(wanted - done);
            let rows = &mut rows[done * row_bytes..][..count * row_bytes];
            with_component!(layout.packing.heap.format, T => match &self.stored.weights {
                None if shape.is_real => self.transpose(rows, |_| |sample: T| sample),
                None => self.transpose(rows, |_| |sample: Complex<T>| sample),
                Some(weights) => self.transpose(rows, |packet| {
                    let scale = weights.scales[packet];
                    move |sample: Complex<T>| if scale.is_nan() { Complex32::ZERO } else { narrow(sample) / scale }
                }),
            });
            done += count;
            self.first = (self.first + count) % times;
        }
        Ok((done, 0))
    }

    fn read_heaps(&mut self, heaps: &mut [u8]) -> Result<(usize, usize)> {
        let packing = self.stored.layout.packing;
        let mut done = 0;
        for heap in heaps.chunks_exact_mut(packing.bytes()) {
            let (scales, samples) = heap.split_at_mut(packing.scale_bytes());
            if let Some(spare) = self.stored.read(&mut samples[..packing.sample_bytes()])? {
                return Ok((done, spare));
            }
            if let Some(weights) = &self.stored.weights {
                cast_slice_mut(scales)[..weights.scales.len()].copy_from_slice(&weights.scales);
            }
            done += packing.heap.times as usize;
        }
        Ok((done, 0))
    }

    fn seek(&mut self, times: u64, _: Shape) -> Result<u64> {
        let StoredHeaps { layout, data, weights, next_time, dropped } = &mut self.stored;
        dropped.clear();
        self.first = 0;
        let heaps = times / layout.packing.heap.times;
        data.seek_byte(heaps * layout.bytes() as u64)?;
        weights.iter_mut().try_for_each(|weights| weights.seek(heaps))?;
        *next_time = heaps * layout.packing.heap.times;
        Ok(*next_time)
    }

    fn payload(&mut self) -> &mut Payload {
        &mut self.stored.data
    }

    fn take_dropped(&mut self) -> Vec<Dropped> {
        std::mem::take(&mut self.stored.dropped)
    }
}
