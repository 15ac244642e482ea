//! Gathers the spectra that seams are read from, wherever they are kept.

use std::ops::Range;

use bytemuck::cast_slice;
use ipfb_formats::{FormatError, PIECE_BYTES, Reader, Source, aligned};
use ipfb_plan::Resolved;
use ipfb_signal::{Complex, Complex32, Component, Oversampling, Shape, narrow, widen, with_component};

use super::edges::{Edges, shared_bins};
use super::neighbours::Neighbours;
use super::survey::Seams;

/// A stretch has between these many spectra: enough for [`WANTED_BINS`] in each seam, if the recording has them.
const LEAST_SPECTRA: usize = 256;
const MOST_SPECTRA: usize = 2048;
const WANTED_BINS: usize = 24;

/// With fewer bins than this, unrelated channels are too often coherent by chance.
const LEAST_BINS: usize = 8;

/// The greatest ν. The search for another convention grows with it.
const MOST_NUMERATOR: usize = 256;

/// Every channel's power is taken from one spectrum in this many. The filter spreads even an impulse over more.
const POWER_STRIDE: usize = 3;

/// Reads a recording's seams from its first spectra, or if those show nothing, from as many at its middle.
///
/// Give [`Self::push`] the spectra that are [`Self::wanted`] until there are none, and then call [`Self::finish`].
pub struct SeamMeter {
    shape: Shape,
    oversampling: Oversampling,
    neighbours: Neighbours,
    /// The channels that are kept of each spectrum.
    channels: Vec<usize>,
    /// The spectra that are being gathered, and those that would be next.
    stretch: Range<u64>,
    later: Option<Range<u64>>,
    /// `[time][channel][polarisation]`.
    samples: Vec<Complex32>,
    /// The summed power of each of the recording's channels and polarisations.
    powers: Vec<f64>,
    found: Option<Seams>,
}

impl SeamMeter {
    /// A meter for the spectra that `resolved` inverts. None if they have no seams, or are too few to show them.
    ///
    /// It wants none past the `shape`'s times, and only the first ones unless it `can_skip`.
    pub fn new(resolved: &Resolved, shape: Shape, can_skip: bool) -> Option<Self> {
        let oversampling = resolved.inversion.geometry.oversampling;
        let length = stretch_length(oversampling, shape.times)? as u64;
        let neighbours = Neighbours::new(resolved, shape.channels);
        let channels = neighbours.channels();
        // A whole number of ν spectra later, the phase origin is the same.
        let middle = shape.times / 2 / length * length;
        (!neighbours.within_banks.is_empty()).then(|| Self {
            shape,
            oversampling,
            neighbours,
            stretch: 0..length,
            later: (can_skip && middle > 0).then(|| middle..middle + length),
            samples: Vec::with_capacity(length as usize * channels.len() * shape.polarisations),
            channels,
            powers: vec![0.0; shape.width()],
            found: None,
        })
    }

    fn gathered(&self) -> usize {
        self.samples.len() / (self.channels.len() * self.shape.polarisations)
    }

    /// The spectra that it needs next, if any.
    pub fn wanted(&self) -> Option<Range<u64>> {
        Some(self.stretch.start + self.gathered() as u64..self.stretch.end)
            .filter(|wanted| !wanted.is_empty())
    }

    /// Takes some or all of the spectra that are wanted, from the first of them on, as aligned rows.
    pub fn push(&mut self, rows: &[u8]) {
        with_component!(self.shape.format, T => self.gather::<T>(cast_slice(rows)));
        if self.wanted().is_none() {
            self.measure();
        }
    }

    fn gather<T: Component>(&mut self, values: &[Complex<T>]) {
        let polarisations = self.shape.polarisations;
        for (time, row) in (self.gathered()..).zip(values.chunks_exact(self.shape.width())) {
            for run in self.channels.chunk_by(|a, b| a + 1 == *b) {
                let kept = &row[run[0] * polarisations..][..run.len() * polarisations];
                self.samples.extend(kept.iter().map(|&value| narrow(value)));
            }
            if time.is_multiple_of(POWER_STRIDE) {
                self.powers.iter_mut().zip(row).for_each(|(power, &value)| *power += widen(value).norm_sqr());
            }
        }
    }

    /// Measures what has been gathered, and moves on to any later stretch if that shows nothing.
    fn measure(&mut self) {
        let gathered = self.gathered();
        let Some(length) = stretch_length(self.oversampling, gathered as u64) else { return };
        let polarisations = self.shape.polarisations;
        // A channel that is going to be zapped may hold anything.
        let powers = self.powers.chunks(polarisations).map(|powers| powers.iter().sum::<f64>());
        let strongest = powers.filter(|power| power.is_finite()).fold(0.0, f64::max);
        let strongest = strongest / gathered.div_ceil(POWER_STRIDE) as f64;
        let samples = &self.samples[..length * self.channels.len() * polarisations];
        let edges = Edges::new(samples, &self.channels, polarisations, self.oversampling, strongest);
        let Range { start, end } = self.stretch;
        let seams = Seams::new(&edges, &self.neighbours, start..start + length as u64);
        self.stretch = self.later.take().filter(|_| !seams.are_clear()).unwrap_or(end..end);
        self.samples.clear();
        self.powers.fill(0.0);
        self.found = Some(seams);
    }

    /// The seams, unless the spectra ended too soon to show any.
    pub fn finish(mut self) -> Option<Seams> {
        self.measure();
        self.found
    }
}

/// The spectra in a stretch of a recording of this many `times`.
fn stretch_length(oversampling: Oversampling, times: u64) -> Option<usize> {
    let unit = 2 * oversampling.numerator();
    let mut lengths = (LEAST_SPECTRA.next_multiple_of(unit)..=MOST_SPECTRA).step_by(unit);
    let wanted =
        lengths.find(|&length| shared_bins(oversampling, length) >= WANTED_BINS).unwrap_or(MOST_SPECTRA);
    let length = times.min(wanted as u64) as usize / unit * unit;
    (oversampling.numerator() <= MOST_NUMERATOR && shared_bins(oversampling, length) >= LEAST_BINS)
        .then_some(length)
}

impl Seams {
    /// Those of aligned `rows` of this `shape`, which `resolved` inverts.
    pub fn of_memory(resolved: &Resolved, shape: Shape, rows: &[u8]) -> Option<Self> {
        let mut meter = SeamMeter::new(resolved, shape, true)?;
        while let Some(Range { start, end }) = meter.wanted() {
            meter.push(&rows[start as usize * shape.row_bytes()..end as usize * shape.row_bytes()]);
        }
        meter.finish()
    }

    /// Those of a recording of which nothing has been read or blanked. It is left at its start, even if it is a pipe.
    pub fn of_recording(resolved: &Resolved, reader: &mut Reader) -> Result<Option<Self>, FormatError> {
        let shape = reader.shape();
        let is_file = reader.storage().is_seekable;
        let meter = SeamMeter::new(resolved, shape, is_file).filter(|_| reader.check_readable().is_ok());
        let Some(mut meter) = meter else { return Ok(None) };
        let piece_rows = PIECE_BYTES.div_ceil(shape.row_bytes());
        let mut buffer = Vec::new();
        let mut taken = Vec::new();
        while let Some(Range { start, end }) = meter.wanted() {
            reader.seek(start)?;
            let rows = piece_rows.min((end - start) as usize);
            let piece = aligned(&mut buffer, rows * shape.row_bytes());
            let count = reader.read_any(piece)?;
            let piece = &piece[..count * shape.row_bytes()];
            meter.push(piece);
            if !is_file {
                taken.extend_from_slice(piece);
            }
            if count < rows {
                break;
            }
        }
        match is_file {
            true => reader.seek(0)?,
            false => reader.unread(taken),
        }
        Ok(meter.finish())
    }
}
