//! Recordings that keep the order of the packets in which a beamformer sent them.
//!
//! A heap is a few spectra. It is a run of packets, each of which holds some channels, with time running fastest.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ipfb_signal::{Complex, Complex32, Component, narrow, with_component};

use crate::{FormatError, Shape, dada::Header, error::At, part::Payload};

const MEERKAT_TIMES: usize = 256;

/// A heap is held in memory whole. SKA-Low's largest has 21 MB.
const MAX_HEAP_BYTES: usize = 1 << 30;

/// What varies slowest within one of the SKA recorder's packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PacketOrder {
    /// Channel, polarisation, time.
    #[default]
    ChannelFirst,
    /// Polarisation, channel, time.
    PolarisationFirst,
}

/// The samples of a packet that never arrived, which are read as zeros.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Dropped {
    /// Counted from the recording's first spectrum.
    pub times: Range<u64>,
    /// Its channels.
    pub channels: Range<usize>,
}

/// How a recording's heaps are laid out.
#[derive(Clone, Copy, Debug)]
pub struct HeapLayout {
    pub times: usize,
    packet_channels: usize,
    order: PacketOrder,
    /// Whether each packet has a scale in a second file.
    pub has_scales: bool,
}

impl HeapLayout {
    /// None for samples in time order. An order that is not understood is refused.
    pub fn of(header: &Header, shape: Shape, order: PacketOrder) -> Result<Option<Self>, String> {
        let instrument = header.text("INSTRUMENT").unwrap_or_default();
        let layout = match &*instrument.to_lowercase() {
            "mkbf" => Self {
                times: MEERKAT_TIMES,
                packet_channels: shape.channels,
                order: PacketOrder::PolarisationFirst,
                has_scales: false,
            },
            "lowcbf" | "midcbf" => Self {
                times: header.require("UDP_NSAMP")?,
                packet_channels: header.require("UDP_NCHAN")?,
                order,
                has_scales: true,
            },
            "mkbfro" => {
                return Err(format!("INSTRUMENT is {instrument}: ipfb does not read that order of heaps"));
            }
            _ => {
                return match header
                    .text("ORDER")
                    .filter(|order| !["TFP", "TF", "T"].contains(&&*order.to_uppercase()))
                {
                    Some(order) => Err(format!(
                        "ORDER is {order}: ipfb reads TFP, and the heaps of MKBF, LowCBF and MidCBF"
                    )),
                    None => Ok(None),
                };
            }
        };
        let Self { times, packet_channels, .. } = layout;
        if shape.is_real
            || !shape.channels.is_multiple_of(packet_channels)
            || !(1..=MAX_HEAP_BYTES / shape.row_bytes()).contains(&times)
        {
            return Err(format!(
                "{} channels do not make heaps of complex packets of {packet_channels} channels by {times} times: check \
                 NCHAN, NDIM, UDP_NCHAN and UDP_NSAMP",
                shape.channels
            ));
        }
        Ok(Some(layout))
    }

    /// An f32 scale, and a u16 weight for each channel.
    fn record_bytes(self) -> usize {
        4 + 2 * self.packet_channels
    }
}

/// Puts heaps into time order.
pub struct Heaps {
    pub layout: HeapLayout,
    /// Of the samples as they are stored.
    shape: Shape,
    scales: Option<Payload>,
    /// Of `f64`, for its alignment.
    heap: Vec<f64>,
    records: Vec<u8>,
    /// Spectra given so far, from the first heap on.
    given: u64,
    pub dropped: Vec<Dropped>,
}

impl Heaps {
    pub fn new(
        layout: HeapLayout,
        shape: Shape,
        data: &Payload,
        scales: Option<Payload>,
    ) -> Result<Self, FormatError> {
        let (heap_bytes, offset) = ((layout.times * shape.row_bytes()) as u64, data.first.offset()?);
        if !offset.is_multiple_of(heap_bytes) {
            return Err(format!(
                "OBS_OFFSET {offset} is no whole number of heaps, which have {heap_bytes} bytes: check it"
            ))
            .at(&data.first.path);
        }
        let records = vec![0; shape.channels / layout.packet_channels * layout.record_bytes()];
        if let Some(scales) = &scales {
            let heaps = |bytes: Option<u64>| bytes.map(|bytes| bytes / heap_bytes);
            check_scales(
                scales,
                data,
                layout,
                (offset / heap_bytes, heaps(data.bytes)),
                records.len() as u64,
            )?;
        }
        Ok(Self { layout, shape, scales, heap: Vec::new(), records, given: 0, dropped: Vec::new() })
    }

    /// Fills as many of `rows` as are left, and gives their number and any bytes of a heap that was cut short.
    pub fn read(
        &mut self,
        data: &mut Payload,
        rows: &mut [u8],
        row_bytes: usize,
    ) -> Result<(usize, usize), FormatError> {
        let (heap_bytes, wanted, mut done) =
            (self.layout.times * self.shape.row_bytes(), rows.len() / row_bytes, 0);
        while done < wanted {
            let first = (self.given % self.layout.times as u64) as usize;
            if first == 0 {
                self.heap.resize(heap_bytes.div_ceil(size_of::<f64>()), 0.0);
                let filled = data.fill(&mut cast_slice_mut(&mut self.heap)[..heap_bytes])?;
                if filled < heap_bytes {
                    return Ok((done, filled));
                }
                self.read_scales()?;
            }
            let count = (self.layout.times - first).min(wanted - done);
            let rows = &mut rows[done * row_bytes..][..count * row_bytes];
            with_component!(self.shape.format, T => match self.scales {
                None => self.transpose(first, cast_slice_mut(rows), |_| |sample: Complex<T>| sample),
                Some(_) => self.transpose(first, cast_slice_mut(rows), |packet| {
                    let scale = self.scale(packet);
                    move |sample: Complex<T>| if scale.is_nan() { Complex32::ZERO } else { narrow(sample) / scale }
                }),
            });
            (done, self.given) = (done + count, self.given + count as u64);
        }
        Ok((done, 0))
    }

    /// Passes over the scales of the whole heaps in this many spectra.
    pub fn skip(&mut self, spectra: u64) -> Result<(), FormatError> {
        let bytes = spectra / self.layout.times as u64 * self.records.len() as u64;
        self.given += spectra;
        self.scales.iter_mut().try_for_each(|scales| scales.skip(bytes))
    }

    pub fn has_scales(&self) -> bool {
        self.scales.is_some()
    }

    fn scale(&self, packet: usize) -> f32 {
        f32::from_le_bytes(
            *self.records[packet * self.layout.record_bytes()..]
                .first_chunk()
                .expect("a record starts with its scale"),
        )
    }

    fn read_scales(&mut self) -> Result<(), FormatError> {
        let Some(scales) = &mut self.scales else { return Ok(()) };
        let (filled, path) = (scales.fill(&mut self.records)?, scales.first.path.clone());
        if filled < self.records.len() {
            return Err(format!(
                "the weights end at spectrum {}, before the data do: give all their files",
                self.given
            ))
            .at(&path);
        }
        let (times, width) = (self.given..self.given + self.layout.times as u64, self.layout.packet_channels);
        for (packet, channels) in
            (0..self.shape.channels).step_by(width).map(|first| first..first + width).enumerate()
        {
            match self.scale(packet) {
                scale if scale.is_nan() => self.dropped.push(Dropped { times: times.clone(), channels }),
                scale if scale.is_normal() => {}
                scale => {
                    let message = format!(
                        "the scale at spectrum {}, channel {} is {scale}: make it NaN if the packet was lost",
                        times.start, channels.start
                    );
                    return Err(message).at(&path);
                }
            }
        }
        Ok(())
    }

    /// Fills `rows` from time `first` of the heap, through what `converter(packet)` gives.
    fn transpose<T: Component, To: Pod, Convert: Fn(Complex<T>) -> To>(
        &self,
        first: usize,
        rows: &mut [To],
        converter: impl Fn(usize) -> Convert,
    ) {
        /// Columns that are gathered together, so that their runs stay in the first-level cache.
        const STRIP: usize = 64;
        let HeapLayout { times, packet_channels, order, .. } = self.layout;
        let (polarisations, width) = (self.shape.polarisations, self.shape.width());
        let heap: &[Complex<T>] =
            cast_slice(&cast_slice::<f64, u8>(&self.heap)[..times * self.shape.row_bytes()]);
        let run = |column: usize| match order {
            PacketOrder::ChannelFirst => column * times,
            PacketOrder::PolarisationFirst => {
                (column % polarisations * packet_channels + column / polarisations) * times
            }
        };
        let runs: Vec<usize> = (0..packet_channels * polarisations).map(run).collect();
        for (packet, samples) in heap.chunks(runs.len() * times).enumerate() {
            let convert = converter(packet);
            for (start, runs) in (packet * runs.len()..).step_by(STRIP).zip(runs.chunks(STRIP)) {
                for (time, row) in (first..).zip(rows.chunks_exact_mut(width)) {
                    row[start..]
                        .iter_mut()
                        .zip(runs)
                        .for_each(|(place, run)| *place = convert(samples[run + time]));
                }
            }
        }
    }
}

/// Checks that a weights file belongs to data that start at heap `first_heap` and have `heaps` of them.
fn check_scales(
    scales: &Payload,
    data: &Payload,
    layout: HeapLayout,
    (first_heap, heaps): (u64, Option<u64>),
    heap_bytes: u64,
) -> Result<(), FormatError> {
    let check = || {
        let (Some(header), Some(data_header)) = (scales.first.header(), data.first.header()) else {
            return Err("weights come in a DADA file".to_owned());
        };
        let differs = |key: &&str| {
            header.text(key).zip(data_header.text(key)).is_some_and(|(ours, theirs)| ours != theirs)
        };
        if let Some(key) =
            ["UTC_START", "NCHAN", "UDP_NCHAN", "UDP_NSAMP", "START_CHANNEL", "SCAN_ID", "BEAM_ID"]
                .into_iter()
                .find(differs)
        {
            return Err(format!("its {key} differs from the data's: give the weights of the same scan"));
        }
        let sizes = [header.get("PACKET_SCALES_SIZE")?, header.get("PACKET_WEIGHTS_SIZE")?];
        if sizes != [Some(4), Some(layout.record_bytes() - 4)] {
            let weights = layout.record_bytes() - 4;
            return Err(format!(
                "these are not this recording's weights, which have PACKET_SCALES_SIZE 4 and PACKET_WEIGHTS_SIZE {weights}"
            ));
        }
        let offset = header.get::<u64>("OBS_OFFSET")?.unwrap_or(0);
        if u128::from(offset) != u128::from(first_heap) * u128::from(heap_bytes) {
            return Err(format!(
                "it starts at heap {}, and the data at heap {first_heap}: give the matching file",
                offset as f64 / heap_bytes as f64
            ));
        }
        match scales.bytes.zip(heaps) {
            Some((bytes, heaps)) if bytes / heap_bytes < heaps => Err(format!(
                "it covers {} of the data's {heaps} heaps: give all the weights files",
                bytes / heap_bytes
            )),
            _ => Ok(()),
        }
    };
    check().at(&scales.first.path)
}
