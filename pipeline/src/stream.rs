//! Inverts spectra that are in memory, as they come.

use bytemuck::{cast_slice, cast_slice_mut};
use ipfb_engine::{EngineFactory, Layout, Options, Pages};
use ipfb_formats::{FormatError, Shape};
use ipfb_plan::Plan;
use ipfb_signal::{Complex, Component, SampleFormat};

use crate::{Driver, Error, output::TOO_LARGE};

/// An inversion that takes spectra in pieces of any length. Its output does not depend on where they are cut.
pub struct Stream {
    driver: Driver,
    /// The new spectra of the next block, so far.
    held: Pages<u8>,
    held_bytes: usize,
    spectra_seen: u64,
}

impl Stream {
    /// Builds an engine for spectra in the format of `options`.
    pub fn new(engine: &dyn EngineFactory, plan: &Plan, options: &Options) -> Result<Self, Error> {
        let driver = Driver::new(engine, plan, options)?;
        let held = Pages::new(driver.layout().new_bytes(0, 1))?;
        Ok(Self { driver, held, held_bytes: 0, spectra_seen: 0 })
    }

    /// The sizes and formats.
    pub fn layout(&self) -> Layout {
        self.driver.layout()
    }

    /// The output's time samples that this many more spectra would complete.
    pub fn samples_from(&self, spectra: usize) -> usize {
        let geometry = self.layout().geometry;
        (geometry.blocks_in(self.spectra_seen + spectra as u64) - geometry.blocks_in(self.spectra_seen))
            as usize
            * geometry.block_samples()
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
        // An empty slice need not be aligned.
        let pushed = if spectra.is_empty() { Ok(()) } else { self.try_push(spectra, samples) };
        if pushed.is_err() {
            (self.held_bytes, self.spectra_seen) = (0, 0);
        }
        pushed
    }

    fn try_push(&mut self, mut spectra: &[u8], mut samples: &mut [u8]) -> Result<(), Error> {
        let (layout, mut blocks) = (self.layout(), samples.len() / self.layout().block_bytes());
        let count = spectra.len() / layout.spectrum_bytes();
        assert!(spectra.len().is_multiple_of(layout.spectrum_bytes()), "the spectra are not whole");
        assert_eq!(
            blocks * layout.geometry.block_samples(),
            self.samples_from(count),
            "the room is of another size"
        );
        let (all, first_time) = (spectra, self.spectra_seen);
        let check_input = |from: usize, to: usize| {
            let first_time = first_time + (from / layout.spectrum_bytes()) as u64;
            input_shape(layout).check_finite(&all[from..to], first_time).map_err(FormatError::in_memory)
        };
        let mut next_block = layout.geometry.blocks_in(self.spectra_seen);
        self.spectra_seen += count as u64;
        while blocks > 0 {
            let count = if self.held_bytes > 0 { 1 } else { blocks };
            let needed = layout.new_bytes(next_block, count);
            let mut input = spectra.split_off(..needed - self.held_bytes).expect("the blocks are whole");
            if self.held_bytes > 0 {
                self.held[std::mem::take(&mut self.held_bytes)..needed].copy_from_slice(input);
                input = &self.held[..needed];
            }
            let output = samples.split_off_mut(..count * layout.block_bytes()).expect("there is room");
            self.driver.invert_bytes(next_block, input, output, None)?;
            if layout.input.is_float() && is_spoilt(layout, output) {
                check_input(0, all.len())?;
                return Err(FormatError::in_memory(TOO_LARGE).into());
            }
            (next_block, blocks) = (next_block + count as u64, blocks - count);
        }
        // These will reach only later blocks, by which time they could no longer be named.
        let kept = spectra.len() + layout.known_spectra(next_block) * layout.spectrum_bytes();
        check_input(all.len().saturating_sub(kept), all.len())?;
        self.held[self.held_bytes..][..spectra.len()].copy_from_slice(spectra);
        self.held_bytes += spectra.len();
        Ok(())
    }
}

fn input_shape(layout: Layout) -> Shape {
    Shape::new(
        0,
        layout.geometry.channels * layout.geometry.groups,
        layout.geometry.polarisations,
        layout.input,
    )
}

/// A NaN in a spectrum spreads over at least C consecutive samples, so one in each C finds it without another pass.
fn is_spoilt(layout: Layout, output: &[u8]) -> bool {
    let (format, time_bytes): (SampleFormat, _) =
        (layout.output, layout.geometry.series() * layout.output.bytes());
    output
        .chunks(layout.geometry.channels * time_bytes)
        .any(|row| format.first_non_finite(&row[..time_bytes]).is_some())
}
