//! Finds where in a reference a recording starts, from the samples alone.

use ipfb_formats::{FormatError, Reader, Source};
use ipfb_signal::Complex64;
use rustfft::FftPlanner;

use super::read_reference;

/// Fits that differ by less than this share are equally good.
const TIE: f64 = 1e-6;

/// A stretch with less than this share of the energy around it holds only the transform's rounding errors.
const FLOOR: f64 = 1e-8;

fn energy(values: &[Complex64]) -> f64 {
    values.iter().map(Complex64::norm_sqr).sum()
}

/// The piece of a recording that has the most energy, and its first time. Values that are not finite count as zeros.
fn strongest_piece(values: &mut Reader) -> Result<(Vec<Complex64>, i64), FormatError> {
    let mut best = (Vec::new(), 0);
    let mut most = -1.0;
    let mut time = 0;
    loop {
        let mut piece = values.read_values(u64::MAX)?;
        if piece.is_empty() {
            return Ok(best);
        }
        piece.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = Complex64::ZERO);
        let times = (piece.len() / values.shape().width()) as i64;
        let own = energy(&piece);
        if own > most {
            most = own;
            best = (piece, time);
        }
        time += times;
    }
}

/// The reference's time sample that best matches the first of `values`, at least half of which must lie within it.
///
/// Of equally good ones it is the nearest to `stated`. The reference is read once, by overlap-save.
pub fn best_offset(values: &mut Reader, reference: &mut Reader, stated: i64) -> Result<i64, FormatError> {
    let width = values.shape().width();
    let [times, all] = [values.shape(), reference.shape()].map(|shape| shape.times as i64);
    let allowed = -(times / 2)..=all - (times + 1) / 2;
    let (mut pattern, pattern_time) = strongest_piece(values)?;
    let length = pattern.len();
    let size = (2 * length).next_power_of_two();
    let step = (size - length) / width * width;
    let mut planner = FftPlanner::new();
    let forward = planner.plan_fft_forward(size);
    let inverse = planner.plan_fft_inverse(size);
    pattern.resize(size, Complex64::ZERO);
    forward.process(&mut pattern);

    let mut best = stated.clamp(*allowed.start(), *allowed.end());
    let mut best_fit = 0.0;
    // The zeros in front let the pattern start before the reference does.
    let mut window = vec![Complex64::ZERO; length];
    let mut read = 0;
    for first in (-((length / width) as i64)..all).step_by(step / width) {
        while window.len() < size && read < all as u64 {
            let piece = read_reference(reference, read, u64::MAX)?;
            read += (piece.len() / width) as u64;
            window.extend(piece);
        }
        window.resize(window.len().max(size), Complex64::ZERO);
        let mut products = window[..size].to_vec();
        let floor = FLOOR * energy(&products);
        forward.process(&mut products);
        products.iter_mut().zip(&pattern).for_each(|(bin, wanted)| *bin *= wanted.conj());
        inverse.process(&mut products);
        let mut held = energy(&window[..length]);
        for (offset, start) in (first - pattern_time..).zip((0..step).step_by(width)) {
            // This is in proportion to the pattern's energy that the best gain would explain.
            let fit = products[start].norm_sqr() / held.max(floor);
            let is_nearer = offset.abs_diff(stated) < best.abs_diff(stated);
            if allowed.contains(&offset) && fit > best_fit * if is_nearer { 1.0 - TIE } else { 1.0 + TIE } {
                best = offset;
                best_fit = fit.max(best_fit);
            }
            held += energy(&window[start + length..][..width]) - energy(&window[start..][..width]);
        }
        window.drain(..step);
    }
    Ok(best)
}
