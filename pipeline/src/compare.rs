use std::path::Path;

use ipfb_formats::{At, Contents, FormatError, Reader, Shape, Source, require_of};
use ipfb_signal::{Agreement, Complex64, Tolerance};

use crate::Result;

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
    let has_length = reader.shape().times != Shape::OPEN_ENDED;
    require_of!(path, has_length, "a pipe cannot be compared, since it has no length: name a file");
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
) -> Result<Comparison> {
    let mut values = open(path)?;
    let mut reference = open(reference_path)?;
    let [shape, wanted] = [&values, &reference].map(Reader::shape);
    let offset = offset.or_else(|| stamped_offset(&values, &reference));
    let name = reference_path.display();
    let width = shape.width();
    if width != wanted.width() {
        let cause = format!("each time has {width} values, and in {name} it has {}", wanted.width());
        Err(format!("{cause}: compare like with like")).at(path)?
    }
    let [times, all] = [shape, wanted].map(|shape| shape.times);
    if offset.map_or(times != all, |offset| offset.saturating_add(times) > all) {
        let start = offset.map_or_default(|offset| format!(", from sample {offset} on"));
        let cause = format!("its {times} time samples do not match the {all} of {name}{start}");
        Err(format!("{cause}: name the longer file second, and give --offset")).at(path)?
    }
    require_of!(path, times > 0, "there are no samples to compare");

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
