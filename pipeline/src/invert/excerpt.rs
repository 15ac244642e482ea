//! Some blocks and some channels of a recording, as a source of their own. Its rows are spectra or whole heaps.

use std::ops::Range;

use ipfb_engine::Layout;
use ipfb_formats::{Dropped, FormatError, PIECE_BYTES, Reader, Source, aligned};
use ipfb_signal::{SampleFormat, Shape};

/// Told how many blocks have been read, and the packets that have been found lost since the last call.
pub type Losses<'a> = &'a mut (dyn FnMut(u64, Vec<Dropped>) -> Result<(), FormatError> + Send);

pub struct Excerpt<'a> {
    reader: &'a mut Reader,
    layout: Layout,
    blocks: u64,
    /// The recording's channels that are taken, in order.
    runs: Vec<Range<usize>>,
    shape: Shape,
    done: u64,
    losses: Losses<'a>,
    /// Whole rows, aligned for any format.
    piece: Vec<u64>,
}

impl<'a> Excerpt<'a> {
    pub fn new(
        reader: &'a mut Reader,
        layout: Layout,
        blocks: Range<u64>,
        runs: Vec<Range<usize>>,
        losses: Losses<'a>,
    ) -> Result<Self, FormatError> {
        let skipped = layout.heaps.map_or(0, |heaps| heaps.skipped);
        reader.seek(blocks.start * layout.geometry.hop() as u64 - skipped)?;
        let blocks = blocks.end - blocks.start;
        let times = reader.shape().map_times(|_| layout.rows_for(blocks));
        let shape = match layout.heaps {
            Some(heaps) => {
                Shape::new(times, heaps.packing.bytes() / SampleFormat::I8.bytes(), 1, SampleFormat::I8)
            }
            None => Shape { times, channels: runs.iter().map(Range::len).sum(), ..reader.shape() },
        };
        Ok(Self { reader, layout, blocks, runs, shape, done: 0, losses, piece: Vec::new() })
    }

    fn read_runs(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        let whole_bytes = self.reader.shape().row_bytes();
        let row_bytes = self.shape.row_bytes();
        if row_bytes == whole_bytes && self.runs.len() == 1 {
            return self.reader.read(rows);
        }
        let channel_bytes = row_bytes / self.shape.channels;
        rows.chunks_mut(PIECE_BYTES.div_ceil(whole_bytes) * row_bytes).try_fold(0, |done, mut rows| {
            let piece = aligned(&mut self.piece, rows.len() / row_bytes * whole_bytes);
            let count = self.reader.read(piece)?;
            for whole in piece.chunks(whole_bytes) {
                for run in &self.runs {
                    let kept = &whole[run.start * channel_bytes..run.end * channel_bytes];
                    rows.split_off_mut(..kept.len()).expect("the runs fill a row").copy_from_slice(kept);
                }
            }
            Ok(done + count)
        })
    }
}

impl Source for Excerpt<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        let wanted =
            (self.shape.times - self.done).min((rows.len() / self.shape.row_bytes()) as u64) as usize;
        let rows = &mut rows[..wanted * self.shape.row_bytes()];
        let count =
            if self.layout.heaps.is_some() { self.reader.read_heaps(rows) } else { self.read_runs(rows) }?;
        self.done += count as u64;
        let blocks = self.layout.geometry.blocks_in(self.layout.spectra_in(self.done)).min(self.blocks);
        (self.losses)(blocks, self.reader.take_dropped()).map(|()| count)
    }
}
