//! Some blocks and some channels of a recording, as a source of their own.

use std::ops::Range;

use ipfb_formats::{Dropped, FormatError, PIECE_BYTES, Reader, Source, aligned};
use ipfb_plan::Geometry;
use ipfb_signal::Shape;

/// Told how many blocks have been read, and the packets that have been found lost since the last call.
pub type Losses<'a> = &'a mut (dyn FnMut(u64, Vec<Dropped>) -> Result<(), FormatError> + Send);

pub struct Excerpt<'a> {
    reader: &'a mut Reader,
    geometry: Geometry,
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
        geometry: Geometry,
        blocks: Range<u64>,
        runs: Vec<Range<usize>>,
        losses: Losses<'a>,
    ) -> Result<Self, FormatError> {
        reader.seek(blocks.start * geometry.hop() as u64)?;
        let whole = reader.shape();
        let times = whole.map_times(|_| geometry.spectra_for((blocks.end - blocks.start) as usize) as u64);
        let shape = Shape { times, channels: runs.iter().map(Range::len).sum(), ..whole };
        Ok(Self { reader, geometry, runs, shape, done: 0, losses, piece: Vec::new() })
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
        let count = self.read_runs(&mut rows[..wanted * self.shape.row_bytes()])?;
        self.done += count as u64;
        (self.losses)(self.geometry.blocks_in(self.done), self.reader.take_dropped()).map(|()| count)
    }
}
