//! How columns are grouped into vectors, and stored between the passes.

use bytemuck::cast_slice;
use fearless_simd::Simd;
use ipfb_engine::{EngineError, Pages};
use ipfb_plan::{Geometry, Plan};
use ipfb_signal::{Complex64, phasor};

use super::{Rounder, Site};
use crate::lanes::{Lanes, SharedBuffer, SharedWriter, Sink, lane_count};

/// A buffer larger than this has left a core's caches before it is read again.
const CACHE_BYTES: usize = 8 << 20;

/// Shares out a buffer that the next pass, or the caller, will read.
pub fn shared(floats: &mut [f32]) -> SharedBuffer<'_> {
    shared_part(size_of_val(floats), floats)
}

/// As [`shared`], for part of a larger buffer.
pub fn shared_part(whole_bytes: usize, floats: &mut [f32]) -> SharedBuffer<'_> {
    SharedBuffer::new(floats, whole_bytes > CACHE_BYTES)
}

/// A row's columns in tiles of one vector. The row is `runs` equal runs, and no tile spans two of them.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub runs: usize,
    pub run_columns: usize,
    pub lanes: usize,
}

impl Tiling {
    pub fn run_tiles(self) -> usize {
        self.run_columns.div_ceil(self.lanes)
    }

    pub fn tiles(self) -> usize {
        self.runs * self.run_tiles()
    }

    /// A tile's columns. The last of a run may not fill its vector.
    pub fn columns(self, tile: usize) -> std::ops::Range<usize> {
        let (run, first) = (tile / self.run_tiles(), tile % self.run_tiles() * self.lanes);
        run * self.run_columns + first..run * self.run_columns + self.run_columns.min(first + self.lanes)
    }
}

/// Rows of tiles, `[tile][row]`, so that a transform along time reads consecutive memory.
pub struct Ring {
    floats: Pages<f32>,
    pub shape: RingShape,
}

#[derive(Clone, Copy)]
pub struct RingShape {
    pub rows: usize,
    row_floats: usize,
    tile_floats: usize,
}

impl RingShape {
    pub fn new(tiling: Tiling, rows: usize) -> Self {
        // An odd stride spreads a row's tiles over the cache's sets and the memory's banks.
        Self { rows, row_floats: 2 * tiling.lanes, tile_floats: (rows | 1) * 2 * tiling.lanes }
    }

    pub fn bytes(self, tiling: Tiling) -> usize {
        tiling.tiles() * self.tile_floats * size_of::<f32>()
    }
}

impl Ring {
    pub fn new(tiling: Tiling, rows: usize) -> Result<Self, EngineError> {
        let shape = RingShape::new(tiling, rows);
        Ok(Self { floats: Pages::new(tiling.tiles() * shape.tile_floats)?, shape })
    }

    pub fn shared(&mut self) -> SharedBuffer<'_> {
        shared(&mut self.floats)
    }

    pub fn tile(&self, tile: usize) -> &[f32] {
        &self.floats[tile * self.shape.tile_floats..][..self.shape.rows * self.shape.row_floats]
    }

    /// Some rows of every tile.
    pub fn rows_mut(&mut self, first_row: usize, rows: usize) -> impl Iterator<Item = &mut [f32]> {
        let shape = self.shape;
        self.floats.chunks_mut(shape.tile_floats).flat_map(move |tile| {
            let (before, after) =
                tile[..shape.rows * shape.row_floats].split_at_mut(first_row % shape.rows * shape.row_floats);
            let floats = rows * shape.row_floats;
            let wrapped = floats.saturating_sub(after.len());
            [&mut after[..floats - wrapped], &mut before[..wrapped]]
        })
    }

    /// The memory of some rows of a tile, before and after the ring's end. A tile past the last has none.
    pub fn stretches(&self, tile: usize, first_row: usize, rows: usize) -> (&[u8], &[u8]) {
        if (tile + 1) * self.shape.tile_floats > self.floats.len() {
            return (&[], &[]);
        }
        let (before, after) = self.tile(tile).split_at(first_row * self.shape.row_floats);
        let floats = rows * self.shape.row_floats;
        let wrapped = floats.saturating_sub(after.len());
        (cast_slice(&after[..floats - wrapped]), cast_slice(&before[..wrapped]))
    }
}

/// Stores result `index` of an inverse transform in one row of every `step`th tile.
#[derive(Clone, Copy)]
pub struct RingRow<'a> {
    writer: SharedWriter<'a>,
    first: usize,
    stride: usize,
}

impl<'a> RingRow<'a> {
    pub fn new(writer: SharedWriter<'a>, shape: RingShape, row: usize) -> Self {
        Self { writer, first: row * shape.row_floats, stride: shape.tile_floats }
    }

    pub fn every(self, first_tile: usize, step: usize) -> Self {
        Self { first: self.first + first_tile * self.stride, stride: step * self.stride, ..self }
    }
}

impl<S: Simd> Sink<S> for RingRow<'_> {
    #[inline(always)]
    fn store(&mut self, index: usize, value: Lanes<S>) {
        self.writer.write(self.first + index * self.stride, value.swapped(), Lanes::<S>::FLOATS);
    }
}

/// A tile's place in rows of ordinary complex numbers.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    writer: SharedWriter<'a>,
    first: usize,
    row_floats: usize,
    floats: usize,
}

impl<'a> Strip<'a> {
    pub fn new(writer: SharedWriter<'a>, tiling: Tiling, tile: usize, first_row: usize) -> Self {
        let columns = tiling.columns(tile);
        let row_floats = 2 * tiling.runs * tiling.run_columns;
        let first = first_row * row_floats + 2 * columns.start;
        Self { writer, first, row_floats, floats: 2 * columns.len() }
    }

    #[inline(always)]
    pub fn write<S: Simd>(self, row: usize, value: Lanes<S>) {
        self.writer.write(self.first + row * self.row_floats, value.packed(), self.floats);
    }
}

/// Stores element u₂ of the inverse transform along time, unless it is discarded.
pub struct KeptRows<'a> {
    strip: Strip<'a>,
    discarded: usize,
    kept: usize,
    alternates: bool,
}

impl<'a> KeptRows<'a> {
    /// Bins were placed at j mod K. If m mod K lies K/2 away from that, the output's sign `alternates`.
    pub fn new(strip: Strip<'a>, geometry: Geometry, alternates: bool) -> Self {
        Self { strip, discarded: geometry.discarded_rows(), kept: geometry.kept_rows(), alternates }
    }
}

impl<S: Simd> Sink<S> for KeptRows<'_> {
    #[inline(always)]
    fn store(&mut self, index: usize, value: Lanes<S>) {
        let row = index.wrapping_sub(self.discarded);
        if row < self.kept {
            let sign = if self.alternates && index % 2 == 1 { -1.0 } else { 1.0 };
            self.strip.write(row, value.swapped() * sign);
        }
    }
}

/// e^(2πi·m·u₁/(CK)) in each lane of each tile, for a few values of m whose sums give all the others.
pub struct ColumnTwiddles<S: Simd> {
    table: Vec<Lanes<S>>,
    entries: usize,
    /// Consecutive tiles that hold the same u₁ in every lane.
    sharing: usize,
}

impl<S: Simd> ColumnTwiddles<S> {
    pub fn new(simd: S, plan: &Plan, tiling: Tiling, shifts: &[i64]) -> Self {
        let channels = plan.geometry.channels;
        let series = plan.geometry.series();
        let period = plan.geometry.stitched_length() as i128;
        let sharing = if tiling.run_columns == series { tiling.run_tiles() } else { 1 };
        // A short table saves most of the sines. Each value is the same product whichever tile and lane it is in.
        const FINE: usize = 64;
        let factors = |&shift: &i64| -> [Vec<Complex64>; 2] {
            let twiddle = |u1: usize| phasor(i128::from(shift) * u1 as i128, period);
            [(0..channels).step_by(FINE).map(twiddle).collect(), Vec::from_fn(FINE.min(channels), twiddle)]
        };
        let factors: Vec<_> = shifts.iter().map(factors).collect();
        let mut table = Vec::with_capacity(tiling.tiles() / sharing * shifts.len());
        for columns in (0..tiling.tiles()).step_by(sharing).map(|tile| tiling.columns(tile)) {
            let column = |lane: usize| (columns.start + lane).min(columns.end - 1);
            let u1 = Vec::from_fn(lane_count::<S>(), |lane| column(lane) / series);
            let entry = |[coarse, fine]: &[Vec<Complex64>; 2]| {
                Lanes::from_fn(simd, |lane| coarse[u1[lane] / FINE] * fine[u1[lane] % FINE])
            };
            table.extend(factors.iter().map(entry));
        }
        Self { table, entries: shifts.len(), sharing }
    }

    pub fn round_tables(&mut self, round: &Rounder) {
        self.table.iter_mut().flat_map(Lanes::parts).for_each(|part| round(Site::Twiddles, part));
    }

    pub fn of(&self, tile: usize) -> &[Lanes<S>] {
        &self.table[tile / self.sharing * self.entries..][..self.entries]
    }
}
