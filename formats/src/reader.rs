use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use ipfb_signal::SampleFormat;

use crate::{
    Container, Contents, Dropped, FormatError, PacketOrder, Shape, dada,
    error::At,
    heaps::{HeapLayout, Heaps},
    part::Payload,
};

/// The scales of the SKA recorder's packets.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Weights {
    /// Nothing was said, so such a recording can be described and not read.
    #[default]
    Unstated,
    /// The integers are to be read as they are.
    Ignored,
    /// They are in these files.
    Files(Vec<PathBuf>),
}

/// The files of a recording, and what they cannot say themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// One file, or those of one observation in any order. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// For the SKA recorder's heaps.
    pub weights: Weights,
    /// For the same.
    pub packet_order: PacketOrder,
}

impl Source {
    /// A source from what users say of it.
    pub fn new(
        paths: Vec<PathBuf>,
        weights: Vec<PathBuf>,
        no_weights: bool,
        polarisation_first: bool,
    ) -> Self {
        let weights = match (no_weights, weights.is_empty()) {
            (true, _) => Weights::Ignored,
            (false, true) => Weights::Unstated,
            (false, false) => Weights::Files(weights),
        };
        let packet_order =
            if polarisation_first { PacketOrder::PolarisationFirst } else { PacketOrder::ChannelFirst };
        Self { paths, weights, packet_order }
    }
}

/// Reads a recording's samples in time order, whatever their order in the files.
pub struct Reader {
    source: (Source, Contents),
    payload: Payload,
    heaps: Option<Heaps>,
    lacks_weights: bool,
    shape: Shape,
    /// Bytes of each row that are replaced by zeros.
    blanked: Vec<Range<usize>>,
    next_time: u64,
    spare_bytes: u64,
    scale: f64,
}

impl Reader {
    /// Opens one `.npy` or DADA file, which is told by its contents.
    pub fn open(path: &Path, contents: Contents) -> Result<Self, FormatError> {
        Self::open_source(&Source { paths: vec![path.to_owned()], ..Source::default() }, contents)
    }

    /// Opens a recording.
    pub fn open_source(source: &Source, contents: Contents) -> Result<Self, FormatError> {
        let payload = Payload::open(&source.paths, contents)?;
        let (path, header, mut shape) = (&payload.first.path, payload.first.header(), payload.first.shape);
        let layout = header
            .filter(|header| !header.is_of_weights())
            .map(|header| HeapLayout::of(header, shape, source.packet_order))
            .transpose()
            .at(path)?
            .flatten();
        let has_scales = layout.is_some_and(|layout| layout.has_scales);
        let scales = match &source.weights {
            Weights::Files(paths) if has_scales => Some(Payload::open(paths, contents)?),
            Weights::Files(_) => {
                return Err("only the heaps of LowCBF and MidCBF have weights: drop --weights").at(path);
            }
            _ => None,
        };
        let format = if scales.is_some() { SampleFormat::F32 } else { shape.format };
        let heaps = layout.map(|layout| Heaps::new(layout, shape, &payload, scales)).transpose()?;

        let (unit, row_bytes) =
            (layout.map_or(1, |layout| layout.times as u64), shape.stored_row_bytes() as u64);
        let whole = payload.bytes.map_or(Shape::OPEN_ENDED, |bytes| bytes / row_bytes / unit * unit);
        match header {
            Some(header) => shape.times = if header.is_of_weights() { 0 } else { whole },
            None if whole < shape.times => return Err(cut_short(whole, shape)).at(path),
            None => {}
        }
        Ok(Self {
            spare_bytes: payload.bytes.map_or(0, |bytes| bytes - shape.times * row_bytes),
            scale: header.map(dada::Header::scale).transpose().at(path)?.unwrap_or(1.0),
            lacks_weights: has_scales && source.weights == Weights::Unstated,
            shape: Shape { format, ..shape },
            source: (source.clone(), contents),
            blanked: Vec::new(),
            next_time: 0,
            heaps,
            payload,
        })
    }

    /// Whether the recording can be read again, as a pipe cannot.
    pub fn can_rewind(&self) -> bool {
        self.payload.bytes.is_some()
    }

    /// Goes back to the start.
    pub fn rewind(&mut self) -> Result<(), FormatError> {
        let again = Self::open_source(&self.source.0, self.source.1)?;
        if again.shape.times < self.shape.times || again.header() != self.header() {
            return Err("the recording changed while it was read").at(self.path());
        }
        *self = Self { blanked: std::mem::take(&mut self.blanked), shape: self.shape, ..again };
        Ok(())
    }

    /// Checks that the samples can be read as they were meant.
    pub fn check_readable(&self) -> Result<(), FormatError> {
        if self.header().is_some_and(dada::Header::is_of_weights) {
            return Err("this holds a recording's weights: name its data file, and give this as --weights")
                .at(self.path());
        }
        if self.lacks_weights {
            return Err("each packet of this recording has its own scale: give --weights FILE, or --no-weights to read the bare integers").at(self.path());
        }
        Ok(())
    }

    /// The first file's name.
    pub fn path(&self) -> &Path {
        &self.payload.first.path
    }

    /// The recording's size.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The DADA header, if there is one.
    pub fn header(&self) -> Option<&dada::Header> {
        self.payload.first.header()
    }

    /// When and at what frequency the samples were taken, if there is a header to say.
    pub fn observation(&self) -> Result<Option<dada::Observation>, FormatError> {
        self.header()
            .map(|header| dada::Observation::read(header, self.stored_shape()))
            .transpose()
            .at(self.path())
    }

    /// The shape before any packet's scale is applied.
    pub fn stored_shape(&self) -> Shape {
        Shape { format: self.payload.first.shape.format, ..self.shape }
    }

    /// The spectra in each heap, if the file is in heaps.
    pub fn heap_times(&self) -> Option<usize> {
        self.heaps.as_ref().map(|heaps| heaps.layout.times)
    }

    /// Whether an array made from this recording should have a dimension for polarisations.
    pub fn has_polarisation_axis(&self) -> bool {
        match &self.payload.first.container {
            Container::Npy(dimensions) => dimensions.len() > 1 + usize::from(self.shape.channels > 1),
            Container::Dada(_) => self.shape.polarisations > 1,
        }
    }

    /// What ipfb multiplied the values by when it stored them as integers, or 1.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Bytes at the end that make no whole time sample or heap. For a pipe they are known once it has ended.
    pub fn spare_bytes(&self) -> u64 {
        self.spare_bytes
    }

    /// The bytes that a lone file's FILE_SIZE promises and that are not there.
    pub fn missing_bytes(&self) -> u64 {
        let promised = self.header().and_then(|header| header.get::<u64>("FILE_SIZE").ok().flatten());
        // Some writers count the header too.
        promised
            .zip(self.payload.first.extent)
            .map_or(0, |(promised, (start, bytes))| promised.saturating_sub(start + bytes))
    }

    /// The time samples read so far.
    pub fn times_read(&self) -> u64 {
        self.next_time
    }

    /// Whether packets have scales, and so can be known to be lost.
    pub fn knows_losses(&self) -> bool {
        self.heaps.as_ref().is_some_and(Heaps::has_scales)
    }

    /// The packets that have been found missing since the last call.
    pub fn take_dropped(&mut self) -> Vec<Dropped> {
        self.heaps.as_mut().map(|heaps| std::mem::take(&mut heaps.dropped)).unwrap_or_default()
    }

    /// Has the channels that are marked read as zeros, whatever they hold.
    pub fn blank(&mut self, marks: impl Iterator<Item = bool>) {
        let bytes = self.shape.row_bytes() / self.shape.channels;
        for (start, _) in (0..).step_by(bytes).zip(marks).filter(|&(_, is_blank)| is_blank) {
            match self.blanked.last_mut().filter(|run| run.end == start) {
                Some(run) => run.end += bytes,
                None => self.blanked.push(start..start + bytes),
            }
        }
    }

    /// Fills `rows`, an aligned buffer, with the next times, and gives their number: fewer only at the end.
    pub fn read(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        self.check_readable()?;
        let (shape, stored_bytes) = (self.shape, self.shape.stored_row_bytes());
        let wanted = (shape.times - self.next_time).min((rows.len() / shape.row_bytes()) as u64) as usize;
        let stored = &mut rows[..wanted * stored_bytes];
        let (count, spare) = match &mut self.heaps {
            Some(heaps) => heaps.read(&mut self.payload, stored, stored_bytes)?,
            None if self.payload.first.fortran_order => self.read_transposed(stored).map(|()| (wanted, 0))?,
            None => self.payload.fill(stored).map(|filled| (filled / stored_bytes, filled % stored_bytes))?,
        };
        self.next_time += count as u64;
        if count < wanted {
            if shape.times != Shape::OPEN_ENDED {
                return Err(cut_short(self.next_time, shape)).at(self.path());
            }
            (self.shape.times, self.spare_bytes) = (self.next_time, spare as u64);
        }
        let part_bytes = shape.format.bytes() / 2;
        if self.payload.first.big_endian {
            stored[..count * stored_bytes].chunks_exact_mut(part_bytes).for_each(<[u8]>::reverse);
        }
        if shape.is_real {
            ipfb_signal::with_component!(shape.format, T => add_imaginary_zeros::<T>(bytemuck::cast_slice_mut(&mut rows[..2 * count * stored_bytes])));
        }
        if !self.blanked.is_empty() {
            for row in rows.chunks_exact_mut(shape.row_bytes()).take(count) {
                self.blanked.iter().for_each(|run| row[run.clone()].fill(0));
            }
        }
        Ok(count)
    }

    /// As [`Self::read`], but a NaN or an infinity is an error, since it would spread over whole blocks.
    pub fn read_finite(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        let (first_time, count) = (self.next_time, self.read(rows)?);
        self.shape.check_finite(&rows[..count * self.shape.row_bytes()], first_time).at(self.path())?;
        Ok(count)
    }

    /// Moves from the start of a recording on disk to `time`, without reading what lies before it.
    pub fn skip_to(&mut self, time: u64) -> Result<(), FormatError> {
        assert!(
            self.next_time == 0 && time <= self.shape.times,
            "only a new reader skips, and not past the end"
        );
        let whole = time - time % self.heap_times().unwrap_or(1) as u64;
        self.payload.skip(whole * self.stored_shape().stored_row_bytes() as u64)?;
        self.heaps.iter_mut().try_for_each(|heaps| heaps.skip(whole))?;
        self.next_time = whole;
        let bytes = (time - whole) as usize * self.shape.row_bytes();
        let mut aligned = vec![0f64; bytes.div_ceil(size_of::<f64>())];
        self.read(&mut bytemuck::cast_slice_mut(&mut aligned)[..bytes]).map(drop)
    }

    /// In Fortran order each channel of each polarisation is one run along time.
    fn read_transposed(&self, rows: &mut [u8]) -> Result<(), FormatError> {
        let Shape { times, channels, polarisations, .. } = self.shape;
        let (size, row_bytes) =
            (self.shape.stored_row_bytes() / self.shape.width(), self.shape.stored_row_bytes());
        let mut run = vec![0; rows.len() / row_bytes * size];
        for stored in 0..channels * polarisations {
            let column = stored % channels * polarisations + stored / channels;
            self.payload.read_at((stored as u64 * times + self.next_time) * size as u64, &mut run)?;
            for (row, sample) in rows.chunks_exact_mut(row_bytes).zip(run.chunks_exact(size)) {
                row[column * size..][..size].copy_from_slice(sample);
            }
        }
        Ok(())
    }
}

fn cut_short(times: u64, shape: Shape) -> String {
    format!("the file is cut short, at {times} of its {} times: copy it again", shape.times)
}

/// Spreads the first half of `parts` over the real parts of all of it.
fn add_imaginary_zeros<T: bytemuck::Pod>(parts: &mut [T]) {
    for index in (0..parts.len() / 2).rev() {
        (parts[2 * index], parts[2 * index + 1]) = (parts[index], T::zeroed());
    }
}
