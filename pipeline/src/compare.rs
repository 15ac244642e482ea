use std::path::Path;

use ipfb_formats::{At, Contents, FormatError, Reader, Shape, Source};
use ipfb_signal::{Agreement, Complex64, Tolerance};

use crate::Error;

/// How one recording agrees with another.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// The errors, and how many values are close.
    pub agreement: Agreement,
    /// The reference's time sample that matches the first of the other file.
    pub offset: u64,
    /// The time samples that were compared.
    pub times: u64,
}

fn open(path: &Path) -> Result<Reader, FormatError> {
    let reader = Reader::open(path, Contents::Either)?;
    (reader.shape().times != Shape::OPEN_ENDED)
        .ok_or("a pipe cannot be compared, since it has no length: name a file")
        .at(path)?;
    Ok(reader)
}

/// How many samples after `reference` the other starts, if both have time stamps on one grid.
fn stamped_offset(values: &Reader, reference: &Reader) -> Option<u64> {
    let [values, reference] = [values, reference].map(|reader| &reader.known_metadata().observation);
    let sample_time = reference.sample_time.as_ref()?;
    let samples = (values.start.as_ref()?.since(reference.start.as_ref()?) / sample_time).to_f64();
    let is_same_rate = ((values.sample_time.as_ref()? / sample_time).to_f64() - 1.0).abs() < 1e-12;
    (is_same_rate && samples > -0.01 && (samples - samples.round()).abs() < 0.01)
        .then_some(samples.round() as u64)
}

/// Compares a file with the part of `reference` that starts `offset` samples in.
///
/// Without an offset the time stamps give one, or else the files must be equally long. With `normalise`, the
/// tolerance is in units of the reference's RMS.
pub fn compare(
    [path, reference_path]: [&Path; 2],
    offset: Option<u64>,
    mut tolerance: Tolerance,
    normalise: bool,
) -> Result<Comparison, Error> {
    let mut values = open(path)?;
    let mut reference = open(reference_path)?;
    let [shape, wanted] = [values.shape(), reference.shape()];
    let offset = offset.or_else(|| stamped_offset(&values, &reference));
    let name = reference_path.display();
    let [width, wanted_width] = [shape.width(), wanted.width()];
    let unlike = || {
        format!("each time has {width} values, and in {name} it has {wanted_width}: compare like with like")
    };
    (width == wanted_width).ok_or_else(unlike).at(path)?;
    if offset.map_or(shape.times != wanted.times, |offset| offset.saturating_add(shape.times) > wanted.times)
    {
        let start = offset.map_or_default(|offset| format!(", from sample {offset} on"));
        let message = format!(
            "its {} time samples do not match the {} of {name}{start}: name the longer file second, and give --offset",
            shape.times, wanted.times
        );
        return Err(FormatError::new(path, message).into());
    }
    (shape.times > 0).ok_or("there are no samples to compare").at(path)?;

    let offset = offset.unwrap_or(0);
    if normalise {
        reference.seek(offset)?;
        let mut power = 0.0;
        let mut left = shape.times;
        while let piece @ [_, ..] = &reference.read_values(left)?[..] {
            power += piece.iter().map(Complex64::norm_sqr).sum::<f64>();
            left -= (piece.len() / width) as u64;
        }
        tolerance = tolerance.in_units_of((power / shape.times as f64 / width as f64).sqrt());
    }
    reference.seek(offset)?;
    let mut agreement = Agreement::default();
    while let piece @ [_, ..] = &values.read_values(u64::MAX)?[..] {
        agreement.add(piece, &reference.read_values((piece.len() / width) as u64)?, tolerance);
    }
    Ok(Comparison { agreement, offset, times: shape.times })
}
