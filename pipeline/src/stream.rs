//! The inversion as a transform.

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_engine::{EngineFactory, Layout, Options, Pages};
use ipfb_formats::{FormatError, check_no_overflow};
use ipfb_plan::Plan;
use ipfb_signal::{Complex, Component, Shape};

use crate::{Driver, Error, Input, Outlet, Output, Transform, pump};

/// An inversion that takes spectra in pieces of any length. Its output does not depend on where they are cut.
pub struct Stream {
    driver: Driver,
    /// The new spectra of the next block, so far.
    held: Pages<u8>,
    held_bytes: usize,
    rows_seen: u64,
    /// The last heap of a part of a recording may reach into blocks that are not its own.
    most_blocks: u64,
}

impl Stream {
    /// Builds an engine for spectra in the format of `options`.
    pub fn new(engine: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<Self, Error> {
        let driver = Driver::new(engine, plan, options)?;
        let held = Pages::new(driver.layout().new_bytes(0, 1))?;
        let most_blocks = options.heaps.as_ref().and(options.stream_blocks).unwrap_or(u64::MAX);
        Ok(Self { driver, held, held_bytes: 0, rows_seen: 0, most_blocks })
    }

    /// Goes on by another plan of the same sizes, as when the seams of the spectra so far have changed the phase origin.
    ///
    /// # Panics
    /// If a block has been inverted already, or the sizes differ.
    pub fn replan(
        &mut self,
        engine: &dyn EngineFactory,
        plan: &Plan,
        options: &Options,
    ) -> Result<(), Error> {
        assert_eq!(self.blocks_in(self.rows_seen), 0, "a block has been inverted");
        assert_eq!(plan.geometry, self.layout().geometry, "the sizes differ");
        self.driver = Driver::new(engine, plan, options)?;
        Ok(())
    }

    /// The sizes and formats.
    pub fn layout(&self) -> Layout {
        self.driver.layout()
    }

    /// The output's time samples that this many more spectra would complete.
    pub fn samples_from(&self, spectra: usize) -> usize {
        let blocks = self.blocks_in(self.rows_seen + spectra as u64) - self.blocks_in(self.rows_seen);
        blocks as usize * self.layout().geometry.block_samples()
    }

    fn blocks_in(&self, rows: u64) -> u64 {
        self.layout().geometry.blocks_in(self.layout().spectra_in(rows)).min(self.most_blocks)
    }

    /// Takes whole spectra, `[time][channel][polarisation]`, and gives the samples that they complete.
    ///
    /// # Panics
    /// If `In` is not the format that the stream was built for.
    pub fn push<In: Component, Out: Component>(
        &mut self,
        spectra: &[Complex<In>],
    ) -> Result<Vec<Complex<Out>>, Error> {
        let Layout { geometry, input, output, .. } = self.layout();
        assert_eq!(In::FORMAT, input, "the stream was built for another format");
        let values = self.samples_from(spectra.len() / geometry.width()) * geometry.series();
        let mut samples = bytemuck::zeroed_vec(values);
        if Out::FORMAT == output {
            self.push_bytes(cast_slice(spectra), cast_slice_mut(&mut samples))?;
        } else {
            let mut made = Pages::<u8>::new(values * output.bytes())?;
            self.push_bytes(cast_slice(spectra), &mut made)?;
            output.convert(&made, Out::FORMAT, cast_slice_mut(&mut samples));
        }
        Ok(samples)
    }

    /// As [`Self::push`], between aligned memory in the layout's formats, with no copy where the engine needs none.
    ///
    /// `samples` must hold exactly [`Self::samples_from`] times. After an error the stream starts again.
    pub fn push_bytes(&mut self, spectra: &[u8], samples: &mut [u8]) -> Result<(), Error> {
        let first_time = self.rows_seen;
        let pumped = pump(Input::Memory(spectra, false), self, Output::Memory(samples), &|_, _| {});
        let pushed = pumped.and_then(|unfilled| {
            assert_eq!(unfilled, 0, "the buffer is of another size");
            Ok(self.check_values(spectra, first_time, samples).map_err(FormatError::in_memory)?)
        });
        if pushed.is_err() {
            self.held_bytes = 0;
            self.rows_seen = 0;
        }
        pushed
    }

    /// Names any NaN or infinity in the `spectra` that have just given `samples`, without reading all of either.
    fn check_values(&self, spectra: &[u8], first_time: u64, samples: &[u8]) -> Result<(), String> {
        let layout @ Layout { geometry, input, output, .. } = self.layout();
        // One in a spectrum spreads over at least C consecutive samples, so one time in each C finds it.
        let time_bytes = geometry.series() * output.bytes();
        let mut times = samples.chunks(geometry.channels * time_bytes).map(|row| &row[..time_bytes]);
        let overflow = times.try_for_each(|time| check_no_overflow(output, time));
        // The last spectra will reach only later blocks, by which time they could no longer be named.
        let kept = self.held_bytes
            + layout.known_spectra(geometry.blocks_in(self.rows_seen)) * layout.spectrum_bytes();
        let start = if overflow.is_ok() { spectra.len().saturating_sub(kept) } else { 0 };
        if start < spectra.len() {
            let shape = Shape::new(0, geometry.channels * geometry.groups, geometry.polarisations, input);
            shape.check_finite(&spectra[start..], first_time + (start / layout.spectrum_bytes()) as u64)?;
        }
        Ok(overflow?)
    }
}

/// Pieces that end where batches do leave no spectra to be held over.
impl Transform for Stream {
    fn piece_bytes(&self) -> [usize; 2] {
        let layout = self.layout();
        [0, 1].map(|first| layout.new_bytes(first, layout.batch_blocks).max(layout.row().1))
    }

    fn push(&mut self, mut spectra: &[u8], outlet: &mut Outlet<'_>) -> Result<(), Error> {
        let layout = self.layout();
        let (_, row_bytes) = layout.row();
        assert!(spectra.len().is_multiple_of(row_bytes), "the spectra are not whole");
        let mut first = self.blocks_in(self.rows_seen);
        self.rows_seen += (spectra.len() / row_bytes) as u64;
        let end = self.blocks_in(self.rows_seen);
        while first < end {
            let count = if self.held_bytes > 0 { 1 } else { end - first };
            let needed = layout.new_bytes(first, count as usize);
            let mut input = spectra.split_off(..needed - self.held_bytes).expect("the blocks are whole");
            if self.held_bytes > 0 {
                self.held[std::mem::take(&mut self.held_bytes)..needed].copy_from_slice(input);
                input = &self.held[..needed];
            }
            self.driver.feed(first..first + count, input, outlet)?;
            first += count;
        }
        self.held[self.held_bytes..][..spectra.len()].copy_from_slice(spectra);
        self.held_bytes += spectra.len();
        Ok(())
    }

    fn drain(&mut self, outlet: &mut Outlet<'_>, _: bool) -> Result<(), Error> {
        Ok(self.driver.drain(|batch| outlet.write_batch(batch))?)
    }
}
