use std::path::Path;

use ipfb_formats::{Contents, FormatError, Reader, Shape};
use ipfb_signal::{Agreement, Complex64, Tolerance};

use crate::{Error, pieces::Pieces};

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

fn open(path: &Path) -> Result<Reader, FormatError> {
    let reader = Reader::open(path, Contents::Either)?;
    if reader.shape().times == Shape::OPEN_ENDED {
        return Err(FormatError::new(path, "a pipe cannot be compared, since it has no length: name a file"));
    }
    Ok(reader)
}

/// A recording's pieces from time `offset` on.
fn skip(reader: &mut Reader, offset: u64) -> Result<Pieces<'_>, Error> {
    let mut pieces = Pieces::new(reader)?;
    while pieces.advance((offset - pieces.reader.times_read()) as usize, false)? > 0 {}
    Ok(pieces)
}

/// How many samples after `reference` the other starts, if both have time stamps on one grid.
fn stamped_offset(values: &Reader, reference: &Reader) -> Option<u64> {
    let [values, reference] = [values, reference].map(|reader| reader.observation().ok().flatten());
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
    let (mut values, mut reference) = (open(path)?, open(reference_path)?);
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

    let (offset, mut tolerance) = (offset.unwrap_or(0), tolerance);
    if normalise {
        let (mut again, mut power) = (open(reference_path)?, 0.0);
        let mut pieces = skip(&mut again, offset)?;
        while pieces.advance((offset + shape.times - pieces.reader.times_read()) as usize, false)? > 0 {
            power += pieces.values().iter().map(Complex64::norm_sqr).sum::<f64>();
        }
        tolerance = tolerance.in_units_of((power / shape.times as f64 / shape.width() as f64).sqrt());
    }
    let (mut values, mut reference, mut agreement) =
        (skip(&mut values, 0)?, skip(&mut reference, offset)?, Agreement::default());
    while reference.advance(values.advance(usize::MAX, false)?, false)? > 0 {
        agreement.add(values.values(), reference.values(), tolerance);
    }
    Ok(Comparison { agreement, offset, times: shape.times })
}
