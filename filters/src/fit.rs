//! Fits the window that meets a mask at the least cost.
//!
//! The unknowns are the heights of fixed trapezoids, which are not negative and sum to 1, so the window falls from 1. The
//! response is linear in them: a limit on one sample is two inequalities, and a limit on a total is a second-order cone.

use clarabel::{
    algebra::CscMatrix,
    solver::{DefaultSettings, DefaultSolver, IPSolver, SolverStatus, SupportedConeT},
};

use crate::{
    Mask, Trapezoid, Window,
    ringing::{Bound, MOST_EXCLUDED, Spur, excluded},
};

/// The straight pieces on each side of a fitted window.
const PIECES: u32 = 48;

/// The amplitude, -80 dB, that is left under each limit for the errors of the filterbank and the inversion.
const CHAIN_ERROR: f64 = 1e-4;

/// The factor, 0.02 dB, by which a bound that the solver was not given may be exceeded.
const TOLERANCE: f64 = 1.002;

/// The most bounds that a round adds. Once the nearest hold, most of the rest do.
const BOUNDS_PER_ROUND: usize = 64;

/// No limit lies below -400 dB, so every mask has a fit once it is eased by this much.
pub const MAX_MARGIN_DB: f64 = 500.0;

const MAX_ROUNDS: usize = 100;

/// Lower trapezoids are the solver's rounding, and are dropped.
const LEAST_HEIGHT: f64 = 1e-7;

/// A limit's ratio, less the chain's errors: by at most 1 dB, and by 0.1 dB at least, which covers the grid of bounds.
fn with_headroom(ratio: f64) -> f64 {
    (ratio - CHAIN_ERROR).clamp(0.891 * ratio, 0.988 * ratio)
}

impl Mask {
    /// The window with the largest area that meets it with some headroom, if there is one.
    ///
    /// The result is the same on every machine.
    pub fn fit(&self) -> Option<Window> {
        let mut programme = Programme::new(self.reach());
        let mut window = Window::Flat;
        // Only a few of the thousands of bounds bind, so each round adds those that the last solution breaks.
        for _ in 0..MAX_ROUNDS {
            let broken = self.broken(&window, with_headroom, TOLERANCE);
            if broken.is_empty() {
                return Some(window);
            }
            let is_new = |bound: &Bound| !programme.bounds.contains(bound);
            let mut new = Vec::from_iter(broken.into_iter().filter(is_new));
            if new.is_empty() {
                // The limits lie below the solver's precision.
                return None;
            }
            new.sort_by_key(|bound| matches!(bound.spur, Spur::At(_)));
            new.into_iter().take(BOUNDS_PER_ROUND).for_each(|bound| programme.add(bound));
            window = programme.solve()?;
        }
        None
    }

    /// For a mask that has no fit, the greatest margin in whole dB that has one.
    pub fn greatest_margin_db(&self) -> f64 {
        let fits = |margin_db: f64| {
            let mut eased = self.clone();
            eased.margin_db = margin_db;
            eased.fit().is_some()
        };
        let mut fitting = -MAX_MARGIN_DB;
        let mut failing = self.margin_db.ceil();
        while failing - fitting > 1.0 {
            let middle = f64::midpoint(fitting, failing).floor();
            *if fits(middle) { &mut fitting } else { &mut failing } = middle;
        }
        fitting
    }
}

/// Rows times the heights, which must lie in cones.
struct Programme {
    /// Of unit height, outermost first.
    shapes: Vec<Trapezoid>,
    bounds: Vec<Bound>,
    rows: Vec<Vec<f64>>,
    cones: Vec<SupportedConeT<f64>>,
}

impl Programme {
    /// Knots crowd towards the band's edge, where a limit that is `reach` samples from the impulse needs detail.
    fn new(reach: f64) -> Self {
        let reach = reach.clamp(1.0, MOST_EXCLUDED);
        let from_edge =
            |knot: u32| libm::sinh(libm::asinh(reach) * f64::from(knot) / f64::from(PIECES)) / reach;
        let frequency = |knot: u32| (0.5 - 0.5 * from_edge(knot)).max(0.0);
        let shape = |knot: u32| Trapezoid {
            inner: frequency(knot),
            outer: frequency(knot.saturating_sub(1)),
            height: 1.0,
        };
        let shapes = Vec::from_iter((0..=PIECES).map(shape));
        let count = shapes.len();
        let unit = |row: usize| Vec::from_fn(count, |column| f64::from(row == column));
        let rows = std::iter::once(vec![1.0; count]).chain((0..count).map(unit)).collect();
        let cones = vec![SupportedConeT::ZeroConeT(1), SupportedConeT::NonnegativeConeT(count)];
        Self { shapes, bounds: Vec::new(), rows, cones }
    }

    fn responses(&self, time: f64) -> Vec<f64> {
        self.shapes.iter().map(|shape| shape.response(time)).collect()
    }

    fn add(&mut self, bound: Bound) {
        let peak = self.responses(bound.offset);
        let scaled = |row: Vec<f64>| Vec::from_iter(row.into_iter().map(|value| value / bound.ratio));
        match bound.spur {
            Spur::At(time) => {
                let spur = scaled(self.responses(time));
                let room =
                    |sign: f64| peak.iter().zip(&spur).map(|(peak, spur)| peak + sign * spur).collect();
                self.rows.extend([1.0, -1.0].map(room));
                self.cones.push(SupportedConeT::NonnegativeConeT(2));
            }
            Spur::Beyond(exclusion) => {
                let root = cholesky(self.power_beyond(bound.offset, exclusion));
                self.cones.push(SupportedConeT::SecondOrderConeT(1 + root.len()));
                self.rows.extend(std::iter::once(peak).chain(root.into_iter().map(scaled)));
            }
        }
        self.bounds.push(bound);
    }

    /// The quadratic form that gives the power outside an exclusion: all of it, by Parseval's theorem, less that within.
    fn power_beyond(&self, offset: f64, exclusion: f64) -> Vec<Vec<f64>> {
        /// Keeps the form positive through the subtraction's rounding.
        const RIDGE: f64 = 1e-12;
        let count = self.shapes.len();
        let product = |row: usize, column: usize| {
            let narrower = &self.shapes[row.max(column)];
            narrower.area() + if row == column { RIDGE - narrower.side() / 3.0 } else { 0.0 }
        };
        let mut form = Vec::from_fn(count, |row| Vec::from_fn(count, |column| product(row, column)));
        for responses in excluded(offset, exclusion).map(|time| self.responses(time)) {
            for (row, own) in form.iter_mut().zip(&responses) {
                row.iter_mut().zip(&responses).for_each(|(value, other)| *value -= own * other);
            }
        }
        form
    }

    fn solve(&self) -> Option<Window> {
        let count = self.shapes.len();
        let costs = Vec::from_iter(self.shapes.iter().map(|shape| -shape.area()));
        // The solver wants b − Ax in the cones. Only the first row, the sum of the heights, has a constant.
        let mut matrix = CscMatrix::from(&self.rows);
        matrix.nzval.iter_mut().for_each(|value| *value = -*value);
        let constants = Vec::from_fn(self.rows.len(), |row| -f64::from(row == 0));
        let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
        let no_quadratic = CscMatrix::zeros((count, count));
        let mut solver =
            DefaultSolver::new(&no_quadratic, &costs, &matrix, &constants, &self.cones, settings).ok()?;
        solver.solve();
        matches!(solver.solution.status, SolverStatus::Solved | SolverStatus::AlmostSolved).then_some(())?;
        let terms = self.shapes.iter().zip(&solver.solution.x).filter(|&(_, &height)| height > LEAST_HEIGHT);
        let sum: f64 = terms.clone().map(|(_, height)| height).sum();
        Some(Window::Fitted(
            terms.map(|(&shape, height)| Trapezoid { height: height / sum, ..shape }).collect(),
        ))
    }
}

/// The upper triangle U with UᵀU = `form`.
fn cholesky(mut form: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for index in 0..form.len() {
        let (done, rest) = form.split_at_mut(index + 1);
        let row = &mut done[index];
        let pivot = row[index].sqrt();
        row[..index].fill(0.0);
        row.iter_mut().for_each(|value| *value /= pivot);
        for (later, &factor) in rest.iter_mut().zip(&row[index + 1..]) {
            later.iter_mut().zip(&*row).for_each(|(value, own)| *value -= factor * own);
        }
    }
    form
}
