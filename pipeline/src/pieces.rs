use bytemuck::cast_slice_mut;
use ipfb_engine::Pages;
use ipfb_formats::Reader;
use ipfb_signal::{Complex32, Complex64, SampleFormat, narrow};

use crate::{Error, PIECE_BYTES, check_memory};

/// Goes through a recording a little at a time.
pub(crate) struct Pieces<'a> {
    pub reader: &'a mut Reader,
    stored: Pages<u8>,
    times: usize,
    values: Vec<Complex64>,
}

impl<'a> Pieces<'a> {
    pub fn new(reader: &'a mut Reader) -> Result<Self, Error> {
        let shape = reader.shape();
        let times = PIECE_BYTES.div_ceil(shape.width() * size_of::<Complex64>());
        Ok(Self { stored: Pages::new(times * shape.row_bytes())?, reader, times: 0, values: Vec::new() })
    }

    /// Reads up to `most` more times, and says how many there were. With `finite`, a NaN is an error.
    pub fn advance(&mut self, most: usize, finite: bool) -> Result<usize, Error> {
        let bytes = self.stored.len().min(most.saturating_mul(self.reader.shape().row_bytes()));
        let rows = &mut self.stored[..bytes];
        self.times = if finite { self.reader.read_finite(rows) } else { self.reader.read(rows) }?;
        Ok(self.times)
    }

    /// The piece as the file holds it.
    pub fn stored(&self) -> &[u8] {
        &self.stored[..self.times * self.reader.shape().row_bytes()]
    }

    /// The piece in double precision, and in the units that it had before any scaling.
    pub fn values(&mut self) -> &[Complex64] {
        let (shape, scale) = (self.reader.shape(), self.reader.scale());
        self.values.resize(self.times * shape.width(), Complex64::ZERO);
        shape.format.convert(
            &self.stored[..self.times * shape.row_bytes()],
            SampleFormat::F64,
            cast_slice_mut(&mut self.values),
        );
        if scale != 1.0 {
            self.values.iter_mut().for_each(|value| *value /= scale);
        }
        &self.values
    }
}

/// Every `step`th value of a whole recording, from the first.
pub(crate) fn read_all<T>(
    reader: &mut Reader,
    step: usize,
    finite: bool,
    convert: fn(Complex64) -> T,
) -> Result<Vec<T>, Error> {
    let (mut pieces, mut values) = (Pieces::new(reader)?, Vec::new());
    while pieces.advance(usize::MAX, finite)? > 0 {
        let piece = pieces.values();
        if values.len() + piece.len() > values.capacity() {
            check_memory(2 * values.len() * size_of::<T>(), "use a shorter file")?;
        }
        values.extend(piece.iter().step_by(step).copied().map(convert));
    }
    Ok(values)
}

/// The first channel and polarisation of a whole recording.
pub fn read_series(reader: &mut Reader) -> Result<Vec<Complex32>, Error> {
    read_all(reader, reader.shape().width(), false, narrow)
}

/// Fills aligned `room` with the next times, which must be there, as floats in the units that they had before scaling.
pub fn read_into(reader: &mut Reader, format: SampleFormat, mut room: &mut [u8]) -> Result<(), Error> {
    if reader.shape().format == format && reader.scale() == 1.0 {
        return Ok(reader.read(room).map(drop)?);
    }
    let (row_bytes, mut pieces) = (reader.shape().width() * format.bytes(), Pieces::new(reader)?);
    while let times @ 1.. = pieces.advance(room.len() / row_bytes, false)? {
        let rows = room.split_off_mut(..times * row_bytes).expect("no more were asked for");
        SampleFormat::F64.convert(bytemuck::cast_slice(pieces.values()), format, rows);
    }
    Ok(())
}
