//! The second file of the SKA's voltage recorder: an `f32` scale for each packet, and a `u16` weight for each of its channels.

use std::ops::Range;

use ipfb_signal::Packing;
use serde::{Deserialize, Serialize};

use super::{Header, Joined};
use crate::error::{At, bail};
use crate::{Result, input::Payload};

const SCALE_BYTES: usize = size_of::<f32>();

/// A packet that never arrived, or some of whose channels were flagged as bad. Those are read as zeros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// Counted from the recording's first spectrum.
    pub times: Range<u64>,
    /// The channels that it held.
    pub channels: Range<usize>,
    /// Those of them that were flagged, unless all of it was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flagged: Option<Vec<usize>>,
}

impl Dropped {
    /// The channels that are zeros.
    pub fn lost_channels(&self) -> impl Iterator<Item = usize> {
        let all = self.flagged.is_none().then(|| self.channels.clone());
        all.into_iter().flatten().chain(self.flagged.iter().flatten().copied())
    }
}

impl Header {
    /// Whether this is the header of a weights file, by a sign that no recording's has.
    pub(super) fn is_of_weights(&self) -> bool {
        let keys = ["PACKET_SCALES_SIZE", "PACKET_WEIGHTS_SIZE"];
        keys.iter().any(|key| self.text(key).is_some())
            || (self.is_of_recorder() && self.text("NDIM") == Some("1"))
    }
}

/// Reads the scales and weights of one heap after another.
pub struct Weights {
    payload: Payload,
    packing: Packing,
    /// WT_VALID: whether a weight of 0 marks a channel as bad. Weights never scale a sample.
    has_flags: bool,
    records: Vec<u8>,
    /// What each packet of the present heap is to be divided by. NaN if it was lost.
    pub scales: Vec<f32>,
}

impl Weights {
    /// Checks that the files of `weights` belong to the recording's `data`.
    pub fn new((header, payload): Joined, data: &Joined, packing: Packing) -> Result<Self> {
        let path = &payload.first.path.clone();
        let packets = packing.heap.channels / packing.packet_channels;
        let valid =
            header.get::<u8>("WT_VALID").at(path)?.max(data.0.get("WT_VALID").at(&data.1.first.path)?);
        let records = vec![0; packets * (SCALE_BYTES + size_of::<u16>() * packing.packet_channels)];
        let weights =
            Self { payload, packing, has_flags: valid == Some(1), records, scales: vec![1.0; packets] };
        weights.check(&header, data).at(path).map(|()| weights)
    }

    fn check(&self, header: &Header, (data_header, data): &Joined) -> Result<(), String> {
        const SHARED_KEYS: &str = "UTC_START NCHAN UDP_NCHAN UDP_NSAMP START_CHANNEL SCAN_ID BEAM_ID";
        let differs = |key: &&str| header.text(key).zip(data_header.text(key)).is_some_and(|(a, b)| a != b);
        if let Some(key) = SHARED_KEYS.split(' ').find(differs) {
            bail!("its {key} differs from the data's: give the weights of the same scan");
        }
        let heap_bytes = self.packing.sample_bytes() as u64;
        let record_bytes = self.records.len() as u64;
        let covered = self.payload.bytes.map(|bytes| bytes / record_bytes);
        let heaps = data.bytes.map(|bytes| bytes / heap_bytes);
        let weight_bytes = size_of::<u16>() * self.packing.packet_channels;
        let fits = match header.get::<usize>("PACKET_WEIGHTS_SIZE")? {
            Some(bytes) => bytes == weight_bytes,
            // Then only its length tells it from other files.
            None => covered.zip(heaps).is_none_or(|(covered, heaps)| covered <= heaps + 1),
        };
        if !fits || header.get("PACKET_SCALES_SIZE")?.is_some_and(|bytes: usize| bytes != SCALE_BYTES) {
            let wanted =
                format!("{SCALE_BYTES} bytes of scale and {weight_bytes} of weights for each packet");
            bail!("these are not this recording's weights, which have {wanted}: give the matching file");
        }
        let first_heap = data_header.offset()? / heap_bytes;
        if u128::from(header.offset()?) != u128::from(first_heap) * u128::from(record_bytes) {
            let start = header.offset()? as f64 / record_bytes as f64;
            bail!("it starts at heap {start}, and the data at heap {first_heap}: give the matching file");
        }
        let Some((covered, heaps)) = covered.zip(heaps).filter(|(covered, heaps)| covered < heaps) else {
            return Ok(());
        };
        bail!("it covers {covered} of the data's {heaps} heaps: give all the weights files")
    }

    pub fn seek(&mut self, heaps: u64) -> Result<()> {
        self.payload.seek_byte(heaps * self.records.len() as u64)
    }

    /// Reads the scales of the heap that starts at spectrum `first`, and gives its losses.
    pub fn read(&mut self, first: u64) -> Result<Vec<Dropped>> {
        if self.payload.fill(&mut self.records)? < self.records.len() {
            let cause = format!("the weights end at spectrum {first}, before the data do");
            return Err(format!("{cause}: give all their files")).at(&self.payload.first.path);
        }
        let width = self.packing.packet_channels;
        let records = self.records.chunks(self.records.len() / self.scales.len());
        let mut losses = Vec::new();
        for ((record, kept_scale), channel) in records.zip(&mut self.scales).zip((0..).step_by(width)) {
            let (&scale, weights) = record.split_first_chunk().expect("a record starts with its scale");
            let scale = f32::from_le_bytes(scale);
            let channels = channel..channel + width;
            let times = first..first + self.packing.heap.times;
            if scale.is_nan() || scale <= 0.0 {
                *kept_scale = f32::NAN;
                losses.push(Dropped { times, channels, flagged: None });
                continue;
            }
            if !scale.is_normal() {
                let cause = format!("the scale at spectrum {first}, channel {channel} is {scale:e}");
                return Err(format!("{cause}: make it NaN if the packet was lost"))
                    .at(&self.payload.first.path);
            }
            *kept_scale = scale;
            let (weights, _) = weights.as_chunks();
            if self.has_flags && weights.contains(&[0, 0]) {
                let flagged = channels.clone().filter(|bad| weights[bad - channel] == [0, 0]).collect();
                losses.push(Dropped { times, channels, flagged: Some(flagged) });
            }
        }
        Ok(losses)
    }
}
