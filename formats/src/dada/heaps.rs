//! Recordings that keep the order of the packets in which a beamformer sent them.
//!
//! A heap is a few spectra. It is a run of packets, each of which holds some channels, with time running fastest.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ipfb_signal::{Complex, Complex32, Component, Packing, Shape, narrow, with_component};

use super::{Header, Joined};
use crate::error::{At, bail};
use crate::{Files, Result, aligned, format::Decoder, input::Payload};

const MEERKAT_TIMES: usize = 256;

/// A heap is held in memory whole. SKA-Low's largest has 21 MB.
const MAX_HEAP_BYTES: usize = 1 << 30;

/// The samples of a packet that never arrived, which are read as zeros.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Dropped {
    /// Counted from the recording's first spectrum.
    pub times: Range<u64>,
    /// The channels that it held.
    pub channels: Range<usize>,
}

/// How a recording's heaps are laid out.
#[derive(Clone, Copy, Debug)]
pub struct HeapLayout {
    pub times: usize,
    packet_channels: usize,
    /// Whether a packet is ordered polarisation, channel, time, and not channel, polarisation, time.
    is_polarisation_first: bool,
    /// Whether each packet has a scale in a second file.
    pub has_scales: bool,
}

impl HeapLayout {
    /// None for samples in time order. An order that is not understood is refused.
    pub fn of(header: &Header, shape: Shape, files: &Files) -> Result<Option<Self>, String> {
        let instrument = header.text("INSTRUMENT").unwrap_or_default();
        let layout = match &*instrument.to_lowercase() {
            "mkbf" => Self {
                times: MEERKAT_TIMES,
                packet_channels: shape.channels,
                is_polarisation_first: true,
                has_scales: false,
            },
            "lowcbf" | "midcbf" => Self {
                times: header.require("UDP_NSAMP")?,
                packet_channels: header.require("UDP_NCHAN")?,
                is_polarisation_first: files.polarisation_first,
                has_scales: true,
            },
            "mkbfro" => bail!("INSTRUMENT is {instrument}: ipfb does not read that order of heaps"),
            _ => match header.text("ORDER").unwrap_or("TFP") {
                order if ["TFP", "TF", "T"].contains(&&*order.to_uppercase()) => return Ok(None),
                order => bail!("ORDER is {order}: ipfb reads TFP, and the heaps of MKBF, LowCBF and MidCBF"),
            },
        };
        let Self { times, packet_channels, .. } = layout;
        let Shape { channels, is_real, .. } = shape;
        let fits = (1..=MAX_HEAP_BYTES / shape.row_bytes()).contains(&times);
        if is_real || !channels.is_multiple_of(packet_channels) || !fits {
            bail!(
                "{channels} channels do not make heaps of complex packets of {packet_channels} channels by {times} times: \
                 check NCHAN, NDIM, UDP_NCHAN and UDP_NSAMP"
            );
        }
        Ok(Some(layout))
    }

    pub fn describe(self, files: &Files) -> String {
        let if_given = |is_given: bool, words: &'static str| if is_given { words } else { "" };
        let order = if_given(files.polarisation_first, ", polarisation first");
        let scaled = if_given(!files.weights.is_empty(), ", scaled");
        format!("heaps of {} spectra{order}{scaled}{}", self.times, if_given(files.no_weights, ", bare"))
    }

    /// How the heaps of a recording of this `shape` lie in memory, with their scales if they are `scaled`.
    pub fn packing(self, shape: Shape, is_scaled: bool) -> Packing {
        let Self { packet_channels, is_polarisation_first, .. } = self;
        let heap = Shape { times: self.times as u64, ..shape };
        Packing { heap, packet_channels, is_polarisation_first, has_scales: is_scaled }
    }

    /// An f32 scale, and a u16 weight for each channel.
    fn record_bytes(self) -> usize {
        4 + 2 * self.packet_channels
    }
}

/// Puts heaps into time order.
pub struct Heaps {
    layout: HeapLayout,
    /// Of the samples as they are stored.
    shape: Shape,
    data: Payload,
    scales: Option<Payload>,
    /// The present heap, aligned for any format.
    heap: Vec<u64>,
    records: Vec<u8>,
    /// Spectra given so far, from the first heap on.
    given: u64,
    dropped: Vec<Dropped>,
}

impl Decoder for Heaps {
    fn read(&mut self, rows: &mut [u8], shape: Shape) -> Result<(usize, usize)> {
        let heap_bytes = self.heap_bytes();
        let wanted = rows.len() / shape.row_bytes();
        let mut done = 0;
        while done < wanted {
            let first = (self.given % self.layout.times as u64) as usize;
            if first == 0 {
                let filled = self.data.fill(aligned(&mut self.heap, heap_bytes))?;
                if filled < heap_bytes {
                    return Ok((done, filled));
                }
                self.read_scales()?;
            }
            let count = (self.layout.times - first).min(wanted - done);
            let rows = &mut rows[done * shape.row_bytes()..][..count * shape.row_bytes()];
            with_component!(self.shape.format, T => match self.scales {
                None => self.transpose(first, cast_slice_mut(rows), |_| |sample: Complex<T>| sample),
                Some(_) => self.transpose(first, cast_slice_mut(rows), |packet| {
                    let scale = self.scale(packet);
                    move |sample: Complex<T>| if scale.is_nan() { Complex32::ZERO } else { narrow(sample) / scale }
                }),
            });
            done += count;
            self.given += count as u64;
        }
        Ok((done, 0))
    }

    fn read_heaps(&mut self, heaps: &mut [u8]) -> Result<(usize, usize)> {
        let packing = self.layout.packing(self.shape, self.scales.is_some());
        let mut done = 0;
        for heap in heaps.chunks_exact_mut(packing.bytes()) {
            let (scales, samples) = heap.split_at_mut(packing.scale_bytes());
            let filled = self.data.fill(&mut samples[..packing.sample_bytes()])?;
            if filled < packing.sample_bytes() {
                return Ok((done, filled));
            }
            self.read_scales()?;
            let packets = 0..self.shape.channels / self.layout.packet_channels;
            cast_slice_mut(scales)
                .iter_mut()
                .zip(packets)
                .for_each(|(scale, packet)| *scale = self.scale(packet));
            done += self.layout.times;
            self.given += self.layout.times as u64;
        }
        Ok((done, 0))
    }

    fn skip(&mut self, times: u64, _: Shape) -> Result<u64> {
        let heaps = times / self.layout.times as u64;
        self.given = self.data.skip(heaps * self.layout.times as u64, self.shape)?;
        self.scales.iter_mut().try_for_each(|scales| scales.skip_bytes(heaps * self.records.len() as u64))?;
        Ok(self.given)
    }

    fn take_dropped(&mut self) -> Vec<Dropped> {
        std::mem::take(&mut self.dropped)
    }
}

impl Heaps {
    pub fn new(layout: HeapLayout, shape: Shape, joined: Joined, weights: Option<Joined>) -> Result<Self> {
        let (header, data) = joined;
        let offset = header.offset().at(&data.first.path)?;
        let bytes = (layout.times * shape.row_bytes()) as u64;
        if !offset.is_multiple_of(bytes) {
            let cause = format!("OBS_OFFSET {offset} is no whole number of heaps, which have {bytes} bytes");
            return Err(format!("{cause}: check it")).at(&data.first.path);
        }
        let records = vec![0; shape.channels / layout.packet_channels * layout.record_bytes()];
        let (weights_header, scales) = weights.unzip();
        let heaps =
            Self { layout, shape, data, scales, heap: Vec::new(), records, given: 0, dropped: Vec::new() };
        if let Some((weights_header, scales)) = weights_header.zip(heaps.scales.as_ref()) {
            heaps.check_scales(&weights_header, scales, &header).at(&scales.first.path)?;
        }
        Ok(heaps)
    }

    fn heap_bytes(&self) -> usize {
        self.layout.times * self.shape.row_bytes()
    }

    fn scale(&self, packet: usize) -> f32 {
        let record = &self.records[packet * self.layout.record_bytes()..];
        f32::from_le_bytes(*record.first_chunk().expect("a record starts with its scale"))
    }

    fn read_scales(&mut self) -> Result<()> {
        let Some(scales) = &mut self.scales else { return Ok(()) };
        let path = &scales.first.path.clone();
        let first = self.given;
        if scales.fill(&mut self.records)? < self.records.len() {
            let cause = format!("the weights end at spectrum {first}, before the data do");
            return Err(format!("{cause}: give all their files")).at(path);
        }
        let width = self.layout.packet_channels;
        for (packet, channel) in (0..self.shape.channels).step_by(width).enumerate() {
            let scale = self.scale(packet);
            if scale.is_nan() {
                let times = first..first + self.layout.times as u64;
                self.dropped.push(Dropped { times, channels: channel..channel + width });
            } else if !scale.is_normal() {
                let cause = format!("the scale at spectrum {first}, channel {channel} is {scale}");
                return Err(format!("{cause}: make it NaN if the packet was lost")).at(path);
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
        let HeapLayout { times, packet_channels, is_polarisation_first, .. } = self.layout;
        let polarisations = self.shape.polarisations;
        let heap: &[Complex<T>] = cast_slice(&cast_slice::<u64, u8>(&self.heap)[..self.heap_bytes()]);
        let run = |column: usize| match is_polarisation_first {
            true => (column % polarisations * packet_channels + column / polarisations) * times,
            false => column * times,
        };
        let runs: Vec<usize> = (0..packet_channels * polarisations).map(run).collect();
        for (packet, samples) in heap.chunks(runs.len() * times).enumerate() {
            let convert = converter(packet);
            for (start, runs) in (packet * runs.len()..).step_by(STRIP).zip(runs.chunks(STRIP)) {
                for (time, row) in (first..).zip(rows.chunks_exact_mut(self.shape.width())) {
                    for (place, run) in row[start..].iter_mut().zip(runs) {
                        *place = convert(samples[run + time]);
                    }
                }
            }
        }
    }

    /// Checks that a weights file belongs to these heaps, which have `data_header`.
    fn check_scales(&self, header: &Header, scales: &Payload, data_header: &Header) -> Result<(), String> {
        const SHARED_KEYS: &str = "UTC_START NCHAN UDP_NCHAN UDP_NSAMP START_CHANNEL SCAN_ID BEAM_ID";
        let differs = |key: &&str| header.text(key).zip(data_header.text(key)).is_some_and(|(a, b)| a != b);
        if let Some(key) = SHARED_KEYS.split(' ').find(differs) {
            bail!("its {key} differs from the data's: give the weights of the same scan");
        }
        let weights = self.layout.record_bytes() - 4;
        let sizes = [header.get("PACKET_SCALES_SIZE")?, header.get("PACKET_WEIGHTS_SIZE")?];
        if sizes != [Some(4), Some(weights)] {
            let wanted = format!("PACKET_SCALES_SIZE 4 and PACKET_WEIGHTS_SIZE {weights}");
            bail!("these are not this recording's weights, which have {wanted}");
        }
        let [heap_bytes, scale_bytes] = [self.heap_bytes(), self.records.len()].map(|bytes| bytes as u64);
        let first_heap = data_header.offset()? / heap_bytes;
        if u128::from(header.offset()?) != u128::from(first_heap) * u128::from(scale_bytes) {
            let start = header.offset()? as f64 / scale_bytes as f64;
            bail!("it starts at heap {start}, and the data at heap {first_heap}: give the matching file");
        }
        let counts =
            scales.bytes.zip(self.data.bytes).map(|(own, data)| (own / scale_bytes, data / heap_bytes));
        let Some((covered, heaps)) = counts.filter(|(covered, heaps)| covered < heaps) else { return Ok(()) };
        bail!("it covers {covered} of the data's {heaps} heaps: give all the weights files")
    }
}
