//! Looks for the worst impulse or tone near the worst that are known.

use std::collections::{BTreeMap, BTreeSet};

use crate::chain::Result;

/// How often the worst may move on at one step size. On a plateau, rounding errors would lead it on without end.
const MOVES: usize = 3;

/// Test signals that each go by a whole number, their place.
pub trait Sweep {
    /// What one signal shows.
    type Found;

    /// The place that stands for `wanted`, unless that is not judged.
    fn place(&self, wanted: i64) -> Option<i64>;

    /// Sends the signal of each place.
    fn measure(&self, places: &[i64]) -> Result<Vec<Self::Found>>;

    /// The powers whose largest values are looked for.
    fn figures(found: &Self::Found) -> Vec<f64>;
}

/// The places from `reach` steps below `place` to as many above it.
pub fn around(place: i64, reach: i64, step: i64) -> impl Iterator<Item = i64> {
    (-reach..=reach).map(move |count| place + count * step)
}

/// Steps that fall from `first` to `last`, each short enough for a climb to cover the gaps of the one before.
pub fn ladder(first: i64, last: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(first.max(last)), move |&step| (step > last).then_some((step / 4).max(last)))
}

/// The `count` places with the largest values, of which no two are alike.
pub fn leaders(
    values: impl Iterator<Item = (i64, f64)> + Clone,
    count: usize,
    are_alike: impl Fn(i64, i64) -> bool,
) -> Vec<i64> {
    let mut chosen: Vec<i64> = Vec::new();
    for _ in 0..count {
        let others =
            values.clone().filter(|&(place, _)| !chosen.iter().any(|&known| are_alike(known, place)));
        // The absolute value puts a NaN of either sign first.
        let best = others.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        chosen.extend(best.map(|(place, _)| place));
    }
    chosen
}

/// What a sweep has found so far.
pub struct Search<'a, S: Sweep> {
    sweep: &'a S,
    found: BTreeMap<i64, S::Found>,
}

impl<'a, S: Sweep> Search<'a, S> {
    /// Starts from what was `found` at some `places`.
    pub fn new(sweep: &'a S, places: Vec<i64>, found: Vec<S::Found>) -> Self {
        Self { sweep, found: places.into_iter().zip(found).collect() }
    }

    /// Measures those of the places that are new, and says whether there were any.
    pub fn visit(&mut self, wanted: impl IntoIterator<Item = i64>) -> Result<bool> {
        let places = BTreeSet::from_iter(wanted.into_iter().filter_map(|wanted| self.sweep.place(wanted)));
        let new = Vec::from_iter(places.into_iter().filter(|place| !self.found.contains_key(place)));
        self.found.extend(new.iter().copied().zip(self.sweep.measure(&new)?));
        Ok(!new.is_empty())
    }

    /// For each figure in turn, the `count` worst places that lie more than `apart` from each other.
    pub fn worst(&self, count: usize, apart: i64) -> Vec<i64> {
        let all = Vec::from_iter(self.found.iter().map(|(&place, found)| (place, S::figures(found))));
        let figures = all.first().map_or(0, |(_, figures)| figures.len());
        let worst = |figure: usize| {
            let values = all.iter().map(|(place, figures)| (*place, figures[figure]));
            leaders(values, count, |a, b| (a - b).abs() <= apart)
        };
        (0..figures).flat_map(worst).collect()
    }

    /// Moves uphill from the `count` worst places of each figure, by each of `steps` in turn.
    pub fn climb(&mut self, count: usize, steps: impl IntoIterator<Item = i64>) -> Result<()> {
        for step in steps {
            for _ in 0..MOVES {
                let worst = self.worst(count, 8 * step);
                if !self.visit(worst.into_iter().flat_map(|place| around(place, 2, step)))? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// All that was found, in order of place.
    pub fn finish(self) -> Vec<S::Found> {
        self.found.into_values().collect()
    }
}
