//! The synthesis filter that undoes an oversampled bank exactly. `docs/maths.md` gives its equations.

use std::ops::Range;

use ipfb_signal::{decibels, worst};
use rayon::prelude::*;

use crate::{Filter, FilterError, MAX_TAPS, Result};

const RIDGE: f64 = 1e-14;

/// The most analysis taps for each step. The design's cost grows with the square of this.
const MAX_SPAN: usize = 128;

/// The most taps that the margins may add to each output sample.
const MAX_ADDED_TAPS: usize = 1024;

/// The phases that are tried while a margin is searched for.
const SAMPLED_PHASES: usize = 16;

/// How much longer than the analysis filter its dual is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Margin {
    /// A: this many taps at each end.
    Taps(usize),
    /// The least that keeps [`Dual::error_bound_db`] at or below this.
    ForTarget(f64),
}

/// A synthesis filter.
#[derive(Clone, Debug, PartialEq)]
pub struct Dual {
    /// g, for an analysis window that has been scaled to a sum of 1.
    pub filter: Filter,
    /// A: how many more taps it has at each end than the analysis filter.
    pub margin: usize,
    /// The tap of g that lies over the analysis window's centre.
    pub centre: f64,
    /// In exact arithmetic no output sample errs by more than this, relative to the largest input sample.
    pub error_bound_db: f64,
}

/// An analysis window in its bank.
struct Problem {
    /// M·w/Σw.
    window: Vec<f64>,
    channels: usize,
    decimation: usize,
}

impl Dual {
    /// Designs the dual of `analysis`, which `mid` applies `reversed`, for `sizes` of `[channels, decimation]`.
    pub fn design(analysis: &Filter, reversed: bool, sizes: [usize; 2], margin: Margin) -> Result<Self> {
        let [channels, decimation] = sizes;
        let scale = channels as f64 / analysis.sum();
        let mut window: Vec<f64> = analysis.taps().iter().map(|tap| tap * scale).collect();
        let mut centre = analysis.centre();
        if reversed {
            window.reverse();
            centre = (window.len() - 1) as f64 - centre;
        }
        require!(
            window.len() <= MAX_SPAN * decimation,
            "a filter of {} taps spans more than {MAX_SPAN} steps of {decimation}, the limit for a dual: use a shorter one",
            window.len()
        );
        let most = (MAX_ADDED_TAPS * decimation).min(MAX_TAPS - window.len()) / 2;
        let problem = Problem { window, channels, decimation };
        let (margin, (taps, error_bound_db)) = match margin {
            Margin::Taps(margin) => {
                require!(margin <= most, "a margin of {margin} taps is past the limit of {most}: use less");
                (margin, problem.solve(margin))
            }
            Margin::ForTarget(target_db) => problem.search(target_db, most)?,
        };
        Ok(Self { filter: Filter::new(taps)?, margin, centre: centre + margin as f64, error_bound_db })
    }
}

impl Problem {
    /// The least margin that meets the target, in half steps, each of which adds a tap to every output sample.
    fn search(&self, target_db: f64, most: usize) -> Result<(usize, (Vec<f64>, f64))> {
        let margins = (0..).map(|halves: usize| halves * self.decimation / 2);
        let margins: Vec<usize> = margins.take_while(|&margin| margin <= most).collect();
        let sampled_db = |margin: usize| {
            let phases = (0..self.decimation).step_by(self.decimation.div_ceil(SAMPLED_PHASES));
            decibels(phases.map(|phase| self.solve_phase(phase, margin).1).fold(0.0, worst).powi(2))
        };
        // Short margins are cheap to try, so the bisection is given a bound by doubling.
        let mut counts = (3..).map(|power| margins.len().min(1 << power));
        let bound =
            counts.find(|&count| count == margins.len() || sampled_db(margins[count - 1]) <= target_db);
        let first = margins[..bound.unwrap_or(0)].partition_point(|&margin| sampled_db(margin) > target_db);
        // A phase that was not sampled can be a little worse.
        let designs = (0..6).filter_map(|power| margins.get(first + (1 << power) - 1));
        designs.map(|&margin| (margin, self.solve(margin))).find(|(_, (_, found))| *found <= target_db).ok_or_else(|| {
            FilterError(format!(
                "no dual of this filter reaches {target_db} dB, and the longest gives about {:.0} dB: ask for less",
                sampled_db(most)
            ))
        })
    }

    /// g, and the bound on its error.
    fn solve(&self, margin: usize) -> (Vec<f64>, f64) {
        let s = self.decimation;
        let phases: Vec<_> = (0..s).into_par_iter().map(|phase| self.solve_phase(phase, margin)).collect();
        let taps = (0..self.window.len() + 2 * margin).map(|n| phases[n % s].0[n / s]);
        (taps.collect(), decibels(phases.iter().map(|(_, error)| *error).fold(0.0, worst).powi(2)))
    }

    /// The taps g\[phase + jS\], and the sum of the magnitudes by which they miss their equations.
    fn solve_phase(&self, phase: usize, margin: usize) -> (Vec<f64>, f64) {
        let unknowns = (self.window.len() + 2 * margin).saturating_sub(phase).div_ceil(self.decimation);
        let mut system = BandedLeastSquares::new(unknowns, self.window.len().div_ceil(self.decimation));
        let equations = || self.equations(phase, margin, unknowns);
        equations().for_each(|(columns, weights, target)| system.add(columns.start, weights, target));
        let taps = system.solution();
        let misses = equations().map(|(columns, weights, target)| {
            (weights.zip(&taps[columns]).map(|(weight, tap)| weight * tap).sum::<f64>() - target).abs()
        });
        let error = misses.sum();
        (taps, error)
    }

    /// For each lag q: the unknowns that it involves, from the first to the last, their weights, and its target.
    fn equations(
        &self,
        phase: usize,
        margin: usize,
        unknowns: usize,
    ) -> impl Iterator<Item = (Range<usize>, impl Iterator<Item = f64>, f64)> {
        let [taps, s, m] = [self.window.len(), self.decimation, self.channels].map(|size| size as i64);
        let lags = (taps + margin as i64) / m + 1;
        (-lags..=lags).rev().map(move |lag| {
            let origin = phase as i64 - margin as i64 + lag * m;
            let reaching = |tap: i64| (tap - origin + s - 1).div_euclid(s).clamp(0, unknowns as i64);
            let (first, end) = (reaching(0), reaching(taps));
            let weights = (first..end).map(move |j| self.window[(origin + j * s) as usize]);
            (first as usize..end as usize, weights, f64::from(lag == 0))
        })
    }
}

/// Least squares with a ridge, by Givens rotations, for equations whose unknowns move steadily to the right.
///
/// The normal equations would lose the ridge in their rounding error.
struct BandedLeastSquares {
    band: usize,
    /// Each row of the triangular factor, from its diagonal on.
    rows: Vec<f64>,
    targets: Vec<f64>,
    incoming: Vec<f64>,
}

impl BandedLeastSquares {
    fn new(unknowns: usize, band: usize) -> Self {
        let mut rows = vec![0.0; unknowns * band];
        rows.iter_mut().step_by(band).for_each(|diagonal| *diagonal = RIDGE.sqrt());
        Self { band, rows, targets: vec![0.0; unknowns], incoming: Vec::with_capacity(band) }
    }

    fn add(&mut self, first: usize, weights: impl Iterator<Item = f64>, mut target: f64) {
        self.incoming.clear();
        self.incoming.extend(weights);
        for done in 0..self.incoming.len() {
            let (row, rest) = (&mut self.rows[(first + done) * self.band..], &mut self.incoming[done..]);
            let length = (row[0] * row[0] + rest[0] * rest[0]).sqrt();
            let (cosine, sine) = (row[0] / length, rest[0] / length);
            let rotate =
                |a: &mut f64, b: &mut f64| (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
            row.iter_mut().zip(rest).for_each(|(a, b)| rotate(a, b));
            rotate(&mut self.targets[first + done], &mut target);
        }
    }

    fn solution(self) -> Vec<f64> {
        let mut values = self.targets;
        for (index, row) in self.rows.chunks(self.band).enumerate().rev() {
            let known: f64 = row[1..].iter().zip(&values[index + 1..]).map(|(weight, x)| weight * x).sum();
            values[index] = (values[index] - known) / row[0];
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use ipfb_signal::Oversampling;

    use super::*;
    use crate::Design;

    fn low() -> Filter {
        Design::SingleStage { taps_per_channel: 12 }.filter(32, Oversampling::LOW).unwrap()
    }

    #[test]
    fn the_margin_is_the_least_that_meets_the_target() {
        for target_db in [-70.0, -100.0, -125.0, -160.0] {
            let dual = Dual::design(&low(), false, [32, 24], Margin::ForTarget(target_db)).unwrap();
            assert!(dual.error_bound_db <= target_db, "{dual:?}");
            assert_eq!(dual.filter.taps().len(), 385 + 2 * dual.margin);
            if let Some(shorter) = dual.margin.checked_sub(12) {
                let shorter = Dual::design(&low(), false, [32, 24], Margin::Taps(shorter)).unwrap();
                assert!(shorter.error_bound_db > target_db, "{shorter:?}");
            }
        }
    }

    #[test]
    fn what_cannot_be_reached_is_refused() {
        let refusal =
            |filter: &Filter, margin| Dual::design(filter, false, [32, 24], margin).unwrap_err().to_string();
        assert!(refusal(&low(), Margin::ForTarget(-290.0)).contains("ask for less"));
        assert!(refusal(&low(), Margin::Taps(usize::MAX)).contains("past the limit of 12288"));
        // A window shorter than the step misses some samples altogether.
        let short = Filter::new(vec![1.0; 10]).unwrap();
        assert!(refusal(&short, Margin::ForTarget(-60.0)).contains("about 0 dB"));
    }
}
