use std::path::Path;

use bytemuck::cast_slice_mut;
use ipfb_engine::Pages;
use ipfb_formats::{Contents, FormatError, Reader, dada::Observation};
use ipfb_signal::{Agreement, Complex32, Complex64, SampleFormat, Tolerance, narrow};

use crate::{Error, PIECE_BYTES, check_memory};

/// How one recording agrees with another.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// The figures.
    pub agreement: Agreement,
    /// The reference's time sample that matches the first of the other file.
    pub offset: u64,
    /// The time samples that were compared.
    pub times: u64,
}

/// Gives a file's values in pieces, in double precision and in the units that they had before any scaling.
struct Values {
    reader: Reader,
    stored: Pages<u8>,
    values: Vec<Complex64>,
}

impl Values {
    fn new(reader: Reader) -> Result<Self, Error> {
        Ok(Self {
            stored: Pages::new(Self::piece_times(&reader) * reader.shape().row_bytes())?,
            reader,
            values: Vec::new(),
        })
    }

    fn piece_times(reader: &Reader) -> usize {
        PIECE_BYTES.div_ceil(reader.shape().width() * size_of::<Complex64>())
    }

    fn next(&mut self, times: usize) -> Result<&[Complex64], Error> {
        let (shape, scale) = (self.reader.shape(), self.reader.scale());
        let stored = &mut self.stored[..times * shape.row_bytes()];
        self.reader.read(stored)?;
        self.values.resize(times * shape.width(), Complex64::ZERO);
        shape.format.convert(stored, SampleFormat::F64, cast_slice_mut(&mut self.values));
        if scale != 1.0 {
            self.values.iter_mut().for_each(|value| *value /= scale);
        }
        Ok(&self.values)
    }
}

/// The first channel and polarisation of a whole recording.
pub fn read_series(reader: Reader) -> Result<Vec<Complex32>, Error> {
    let (shape, piece, mut values) = (reader.shape(), Values::piece_times(&reader), Values::new(reader)?);
    check_memory((shape.times as usize).saturating_mul(2 * size_of::<Complex32>()), "use a shorter file")?;
    let mut series = Vec::with_capacity(shape.times as usize);
    for times in pieces(shape.times, piece) {
        series.extend(values.next(times)?.iter().step_by(shape.width()).copied().map(narrow));
    }
    Ok(series)
}

fn pieces(times: u64, piece: usize) -> impl Iterator<Item = usize> {
    (0..times).step_by(piece).map(move |done| piece.min((times - done) as usize))
}

fn open(path: &Path) -> Result<Reader, FormatError> {
    Reader::open(path, Contents::Either)
}

/// How many samples after `reference` the other starts, if both have time stamps on one grid.
fn stamped_offset(values: &Reader, reference: &Reader) -> Option<u64> {
    let [values, reference] =
        [values, reference].map(|reader| Observation::read(reader.header()?, reader.shape()).ok());
    let (values, reference) = (values?, reference?);
    let samples =
        ((values.start?.0 - reference.start?.0) * 1_000_000 / reference.sample_time.clone()).to_f64();
    let same_rate = ((values.sample_time / reference.sample_time).to_f64() - 1.0).abs() < 1e-12;
    (same_rate && samples > -0.01 && (samples - samples.round()).abs() < 0.01)
        .then_some(samples.round() as u64)
}

/// Compares a file with the part of `reference` that starts `offset` samples in.
///
/// Without an offset the time stamps give one, or else the files must be equally long. With `normalise`, the
/// tolerance is in units of the reference's RMS.
pub fn compare(
    [path, reference_path]: [&Path; 2],
    offset: Option<u64>,
    tolerance: Tolerance,
    normalise: bool,
) -> Result<Comparison, Error> {
    let (values, reference) = (open(path)?, open(reference_path)?);
    let (shape, wanted) = (values.shape(), reference.shape());
    let offset = offset.or_else(|| stamped_offset(&values, &reference));
    let refuse = |message: String| Err(FormatError::new(path, message).into());
    let name = reference_path.display();
    if shape.width() != wanted.width() {
        return refuse(format!(
            "each time has {} values, and in {name} it has {}: compare like with like",
            shape.width(),
            wanted.width()
        ));
    }
    if offset.map_or(shape.times != wanted.times, |offset| offset.saturating_add(shape.times) > wanted.times)
    {
        let start = offset.map(|offset| format!(", from sample {offset} on")).unwrap_or_default();
        return refuse(format!(
            "its {} time samples do not match the {} of {name}{start}: name the longer file second, and give --offset",
            shape.times, wanted.times
        ));
    }
    if shape.times == 0 {
        return refuse("there are no samples to compare".into());
    }

    let (offset, piece) = (offset.unwrap_or(0), Values::piece_times(&values));
    let pieces = |times| pieces(times, piece);
    let from_offset = |reader| -> Result<Values, Error> {
        let mut values = Values::new(reader)?;
        pieces(offset).try_for_each(|times| values.next(times).map(drop))?;
        Ok(values)
    };
    let mut tolerance = tolerance;
    if normalise {
        let (mut reference, mut power) = (from_offset(open(reference_path)?)?, 0.0);
        for times in pieces(shape.times) {
            power += reference.next(times)?.iter().map(Complex64::norm_sqr).sum::<f64>();
        }
        tolerance = tolerance.in_units_of((power / shape.times as f64 / shape.width() as f64).sqrt());
    }
    let (mut values, mut reference, mut agreement) =
        (Values::new(values)?, from_offset(reference)?, Agreement::default());
    for times in pieces(shape.times) {
        agreement.add(values.next(times)?, reference.next(times)?, tolerance);
    }
    Ok(Comparison { agreement, offset, times: shape.times })
}
