//! Says how closely a recording agrees with a reference.

mod headers;
mod lag;

use std::path::Path;

use ipfb_formats::{At, Contents, FormatError, Reader, Shape, Source, require_of};
use ipfb_plan::require;
use ipfb_signal::{Agreement, Complex64, SampleFormat, Tolerance};

use crate::Result;

/// Time stamps that are this many samples from a whole number apart are not on one grid.
const GRID_TOLERANCE: f64 = 0.01;

/// Beyond this size, or its inverse, a sum of squares is not safe in double precision.
const MAX_MAGNITUDE: f64 = 1e140;

/// How two recordings are to be compared.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// The reference's time sample that the other file starts at, in place of what their time stamps say.
    pub offset: Option<u64>,
    /// When a value is close.
    pub tolerance: Tolerance,
    /// Whether the tolerance is in units of the reference's RMS.
    pub normalise: bool,
    /// The most power that the error may have. Without it, every value must be close.
    pub max_error_db: Option<f64>,
    /// Whether one complex gain is fitted and taken out.
    pub fit_gain: bool,
    /// Whether the samples themselves say, to the nearest, where the file starts.
    pub fit_lag: bool,
    /// Whether headers that disagree are let pass.
    pub ignore_headers: bool,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            offset: None,
            tolerance: Tolerance::default(),
            normalise: true,
            max_error_db: None,
            fit_gain: false,
            fit_lag: false,
            ignore_headers: false,
        }
    }
}

/// How one recording agrees with another.
#[derive(Clone, Debug)]
pub struct Compared {
    /// The errors, and how many values are close.
    pub agreement: Agreement,
    /// The reference's time sample that matches the first of the other file. Only a fit makes it negative.
    pub offset: i64,
    /// The time samples that were compared.
    pub times: u64,
    /// The file's time samples that a fitted lag puts outside the reference.
    pub left_out: u64,
    /// The fitted lag: how many samples later things happen in the file than its time stamp or the offset says.
    pub lag: Option<i64>,
    /// The fitted gain: the file over the reference.
    pub gain: Option<Complex64>,
    /// A sentence for each thing that the headers disagree on.
    pub mismatches: Vec<String>,
    /// Whether the values agree, and the headers too.
    pub passed: bool,
}

fn open(path: &Path) -> Result<Reader, FormatError> {
    let reader = Reader::open(path, Contents::Either)?;
    let has_length = reader.shape().times != Shape::OPEN_ENDED;
    require_of!(path, has_length, "a pipe cannot be compared, since it has no length: name a file");
    require_of!(path, reader.shape().times > 0, "there are no samples to compare");
    Ok(reader)
}

/// Why the time stamps name no sample of the reference.
fn stamp_mismatch(offset: f64) -> Option<String> {
    if offset < -GRID_TOLERANCE {
        return Some(format!("it is stamped {:.2} samples before the reference starts", -offset));
    }
    ((offset - offset.round()).abs() > GRID_TOLERANCE)
        .then(|| format!("it is stamped between two of the reference's samples, at {offset:.2}"))
}

/// The stretch that two recordings share.
struct Overlap {
    values: Reader,
    reference: Reader,
    /// The first time sample of each.
    starts: [u64; 2],
    times: u64,
}

impl Overlap {
    fn new(values: Reader, reference: Reader, offset: i64) -> Self {
        let starts = [-offset, offset].map(|start| start.max(0) as u64);
        let times = (values.shape().times - starts[0]).min(reference.shape().times - starts[1]);
        Self { values, reference, starts, times }
    }

    /// Shows `look` both, piece by piece.
    fn walk(&mut self, mut look: impl FnMut(&mut [Complex64], &[Complex64])) -> Result<(), FormatError> {
        self.values.seek(self.starts[0])?;
        self.reference.seek(self.starts[1])?;
        let width = self.values.shape().width();
        let mut done = 0;
        while done < self.times {
            let mut piece = self.values.read_values(self.times - done)?;
            let times = (piece.len() / width) as u64;
            look(&mut piece, &read_reference(&mut self.reference, self.starts[1] + done, times)?);
            done += times;
        }
        Ok(())
    }
}

/// Up to `most` times of a reference that has reached `time`. One value that is not finite would excuse any error.
fn read_reference(reference: &mut Reader, time: u64, most: u64) -> Result<Vec<Complex64>, FormatError> {
    let piece = reference.read_values(most)?;
    let shape = Shape { format: SampleFormat::F64, ..reference.shape() };
    shape.check_finite(bytemuck::cast_slice(&piece), time).at(reference.path())?;
    Ok(piece)
}

impl Comparison {
    fn check(&self) -> Result<()> {
        for (key, value) in [("atol", self.tolerance.atol), ("rtol", self.tolerance.rtol)] {
            let is_usable = (0.0..f64::INFINITY).contains(&value);
            require!(is_usable, key, "{key} is {value}: give a finite number, zero or more");
        }
        let limit = self.max_error_db.unwrap_or(0.0);
        require!(limit.is_finite(), "max_error_db", "the limit is {limit} dB: give a finite number");
        Ok(())
    }
}

/// Compares a file with the part of a reference that it lines up with.
///
/// Without an offset or a fitted lag the time stamps say where that is, or else the files must be equally long.
pub fn compare([path, reference_path]: [&Path; 2], how: &Comparison) -> Result<Compared> {
    how.check()?;
    let mut values = open(path)?;
    let mut reference = open(reference_path)?;
    let [shape, wanted] = [&values, &reference].map(Reader::shape);
    let name = reference_path.display();
    let width = shape.width();
    if width != wanted.width() {
        let cause = format!("each time has {width} values, and in {name} it has {}", wanted.width());
        Err(format!("{cause}: compare like with like")).at(path)?
    }

    let [found, expected] = [&values, &reference].map(|reader| &reader.known_metadata().observation);
    let stamped = Comparison::stamped_offset(found, expected);
    let mut mismatches = headers::mismatches([&values, &reference]);
    let [times, all] = [shape, wanted].map(|shape| shape.times);
    let (offset, lag) = if how.fit_lag {
        let cause = format!("its {times} time samples are over twice the {all} of {name}");
        require_of!(path, times <= 2 * all, "{cause}: name the longer file second");
        let stated = how.offset.map(|offset| offset as f64).or(stamped).unwrap_or(0.0).round() as i64;
        let offset = lag::best_offset(&mut values, &mut reference, stated)?;
        (offset, Some(stated.saturating_sub(offset)))
    } else {
        let mismatch = stamped.filter(|_| how.offset.is_none()).and_then(stamp_mismatch);
        let offset =
            how.offset.or(stamped.filter(|_| mismatch.is_none()).map(|offset| offset.round() as u64));
        mismatches.extend(mismatch);
        if offset.map_or(times != all, |offset| offset.saturating_add(times) > all) {
            let start = offset.map_or_default(|offset| format!(", from sample {offset} on"));
            let also: String = mismatches.iter().map(|mismatch| format!(", and {mismatch}")).collect();
            let cause = format!("its {times} time samples do not match the {all} of {name}{start}{also}");
            Err(format!("{cause}: name the longer file second, and give --offset or --fit-lag")).at(path)?
        }
        (offset.unwrap_or(0) as i64, None)
    };

    let mut overlap = Overlap::new(values, reference, offset);
    let mut peak = 0.0f64;
    let mut power = 0.0;
    let mut product = Complex64::ZERO;
    overlap.walk(|values, reference| {
        for (value, expected) in values.iter().zip(reference) {
            peak = peak.max(expected.l1_norm());
            power += expected.norm_sqr();
            product += value * expected.conj();
        }
    })?;
    require_of!(
        reference_path,
        peak == 0.0 || (MAX_MAGNITUDE.recip()..MAX_MAGNITUDE).contains(&peak),
        "its values reach {peak:.1e}, whose square is lost in double precision: scale both files"
    );
    require_of!(
        reference_path,
        peak > 0.0 || !how.fit_gain,
        "it holds only zeros, so no gain fits: check the file"
    );
    let gain = how.fit_gain.then(|| product / power);
    let correction = gain.map(Complex64::finv);
    let rms = (power / overlap.times as f64 / width as f64).sqrt();
    let tolerance = how.tolerance.in_units_of(if how.normalise { rms } else { 1.0 });
    let mut agreement = Agreement::default();
    overlap.walk(|values, reference| {
        correction.inspect(|correction| values.iter_mut().for_each(|value| *value *= correction));
        agreement.add(values, reference, tolerance);
    })?;

    let are_close = agreement.close == agreement.values;
    let values_agree = how.max_error_db.map_or(are_close, |limit| agreement.error_db() <= limit);
    let passed = values_agree && (how.ignore_headers || mismatches.is_empty());
    let left_out = times - overlap.times;
    Ok(Compared { agreement, offset, times: overlap.times, left_out, lag, gain, mismatches, passed })
}
