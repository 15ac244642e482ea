use std::f64::consts::PI;

use ipfb_signal::{Complex64, Oversampling};
use rustfft::FftPlanner;

use crate::{Filter, FilterError, MAX_TAPS, Result, toeplitz};

/// The highest order of a least-squares problem, whose cost grows with its square.
pub const MAX_SOLVED_ORDER: usize = 1 << 17;

const STOP_BAND_WEIGHT: f64 = 15.0;

/// The transition band is unconstrained, so long filters give a system that is singular in f64. This much
/// weight on the distance from a windowed sinc keeps it definite, and the transition band smooth.
const RIDGE: f64 = 1e-13;

/// A way to design a prototype filter by weighted least squares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Design {
    /// One problem at the full length, as for SKA-Low.
    SingleStage {
        /// The order divided by the number of channels.
        taps_per_channel: usize,
    },
    /// A short design, lengthened by zeros in the middle of its spectrum, as for SKA-Mid.
    TwoStage {
        /// The order divided by the channelizer's step.
        taps_per_step: usize,
        /// How many times shorter the first design is. By default 32, or the most that suits the bank.
        stuffing: Option<usize>,
        /// A factor on the first design's stop-band edge.
        edge: f64,
    },
}

/// Where the pass band ends and the stop band starts, as fractions of Nyquist.
pub(crate) fn band_edges(channels: usize, oversampling: Oversampling) -> (f64, f64) {
    (1.0 / channels as f64, (2.0 * oversampling.ratio() - 1.0) / channels as f64)
}

impl Design {
    /// Designs the filter for a bank of `channels`, a multiple of the ratio's numerator.
    pub fn filter(self, channels: usize, oversampling: Oversampling) -> Result<Filter> {
        let (pass, stop) = band_edges(channels, oversampling);
        require!(stop < 1.0, "{channels} channels at {oversampling} leave no stop band: use more channels");
        let taps = match self {
            Self::SingleStage { taps_per_channel } => {
                least_squares(channels.saturating_mul(taps_per_channel), pass, stop)?
            }
            Self::TwoStage { taps_per_step, stuffing, edge } => {
                let order = oversampling.critical(channels).saturating_mul(taps_per_step);
                require!(
                    order < MAX_TAPS,
                    "{taps_per_step} taps per step exceed the limit of {MAX_TAPS} taps: use fewer"
                );
                require!(
                    (pass..1.0).contains(&(edge * stop)),
                    "edge {edge} puts the stop band outside the spectrum or inside the pass band: use \
                     a value near 1, from {:.4}",
                    pass / stop
                );
                let stuffing = checked_stuffing(stuffing, order, channels, edge * stop)?;
                let scale = stuffing as f64;
                lengthen(&least_squares(order / stuffing, scale * pass, scale * edge * stop)?, order + 1)
            }
        };
        Filter::new(taps)
    }
}

/// The short design needs an even order, to have a centre tap, and its stop band must start below Nyquist.
fn checked_stuffing(given: Option<usize>, order: usize, channels: usize, stop: f64) -> Result<usize> {
    let works = |&stuffing: &usize| {
        stuffing > 0 && (stuffing as f64 * stop) < 1.0 && order.is_multiple_of(2 * stuffing)
    };
    let wanted = given.unwrap_or((channels / 4).clamp(1, 32));
    match (1..=wanted.min(order)).rev().find(works) {
        Some(stuffing) if given.is_none() || stuffing == wanted => Ok(stuffing),
        Some(nearest) => Err(FilterError(format!(
            "stuffing {wanted} must divide half the order, {}, and keep the stop band below Nyquist: the \
             nearest smaller value that works is {nearest}",
            order / 2
        ))),
        None => Err(FilterError(format!(
            "a two-stage design needs a stuffing of at least 1 and an even, positive order, not stuffing \
             {wanted} and order {order}: use an even number of taps per step"
        ))),
    }
}

/// The `order + 1` taps that minimise the weighted squared error, from the normal equations.
fn least_squares(order: usize, pass: f64, stop: f64) -> Result<Vec<f64>> {
    require!(
        (1..=MAX_SOLVED_ORDER).contains(&order),
        "a least-squares design needs an order from 1 to {MAX_SOLVED_ORDER}, not {order}: change the \
         number of taps, or use the two-stage design with more stuffing"
    );
    // ∫ cos(π f lag) df from 0 to `edge`.
    let integral = |edge: f64, lag: f64| if lag == 0.0 { edge } else { (PI * edge * lag).sin() / (PI * lag) };
    let lags = || (0..=order).map(|lag| lag as f64);
    let mut column: Vec<f64> =
        lags().map(|lag| integral(pass, lag) - STOP_BAND_WEIGHT * integral(stop, lag)).collect();
    column[0] += STOP_BAND_WEIGHT;
    let half = order as f64 / 2.0;
    // Nearly Kaiser's window for this transition width, up to the depth that f64 can hold.
    let shape = (PI * (stop - pass) * half / 2.0).min(30.0);
    let window = |lag: f64| (shape * ((1.0 - (lag / half).powi(2)).sqrt() - 1.0)).exp();
    let mut taps: Vec<f64> =
        lags().map(|n| window(n - half) * integral((pass + stop) / 2.0, n - half)).collect();

    // Solving for the correction to that windowed sinc makes the solver's error relative to the correction.
    let reached = toeplitz::multiply(&column, &taps);
    let residual: Vec<f64> =
        lags().zip(reached).map(|(n, reached)| integral(pass, n - half) - reached).collect();
    column[0] += RIDGE;
    taps.iter_mut().zip(toeplitz::solve(&column, &residual)).for_each(|(tap, correction)| *tap += correction);
    // The true solution is symmetric, so whatever is not is rounding error.
    Ok(taps.iter().zip(taps.iter().rev()).map(|(a, b)| (a + b) / 2.0).collect())
}

/// Interpolates symmetric taps to `length` by inserting zeros at Nyquist. Both lengths are odd.
fn lengthen(short: &[f64], length: usize) -> Vec<f64> {
    let half = short.len() / 2;
    let mut planner = FftPlanner::new();
    let mut spectrum: Vec<Complex64> = short.iter().map(Complex64::from).collect();
    spectrum.rotate_left(half);
    planner.plan_fft_forward(short.len()).process(&mut spectrum);
    spectrum.splice(half + 1..half + 1, std::iter::repeat_n(Complex64::ZERO, length - short.len()));
    planner.plan_fft_inverse(length).process(&mut spectrum);
    spectrum.rotate_right(length / 2);
    spectrum.iter().map(|tap| tap.re / length as f64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ska_designs_have_their_published_lengths() {
        let low = Design::SingleStage { taps_per_channel: 12 }.filter(256, Oversampling::LOW).unwrap();
        assert_eq!((low.taps().len(), low.centre()), (3073, 1536.0));
        let mid = Design::TwoStage { taps_per_step: 28, stuffing: None, edge: 0.996 };
        let mid = mid.filter(4096, Oversampling::MID).unwrap();
        assert_eq!((mid.taps().len(), mid.centre()), (100_353, 50_176.0));
    }

    #[test]
    fn a_nearly_singular_design_is_still_a_good_filter() {
        for taps_per_channel in [32, 64, 200] {
            let filter = Design::SingleStage { taps_per_channel }.filter(64, Oversampling::LOW).unwrap();
            let measured = filter.measure(64, Oversampling::LOW);
            assert!(measured.stop_band_db < -140.0 && measured.ripple_db < 1e-3, "{measured:?}");
        }
    }

    #[test]
    fn a_bad_stuffing_is_told_one_that_works() {
        let design = Design::TwoStage { taps_per_step: 28, stuffing: Some(32), edge: 0.998 };
        assert!(design.filter(8, Oversampling::MID).unwrap_err().to_string().ends_with("is 2"));
    }
}
