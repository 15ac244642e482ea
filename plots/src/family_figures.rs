//! Figures of each measure against the values that a case lists.

use ipfb_cases::{Check, Detail, Family, Outcome};

use crate::{Axis, Figure, Scale, Series, Style, distinct, values};

/// With more curves than this a legend would hide the figure, so their points are drawn alike.
const MAX_CURVES: usize = 6;

/// One measure in each run of a family.
struct Quantity<'a> {
    name: &'a str,
    unit: &'a str,
    limit: Option<f64>,
    /// Whether the values are margins, since the limit differs from run to run.
    is_margin: bool,
    /// Whether each engine has a value of its own.
    is_rate: bool,
    values: Vec<(&'a Outcome, f64)>,
}

impl<'a> Quantity<'a> {
    /// A check, unless an engine lacks it, as the fused ones lack those of the stages.
    fn of_check(first: &'a Check, outcomes: &[&'a Outcome]) -> Option<Self> {
        let all = outcomes.iter().filter_map(|&outcome| Some((outcome, outcome.check(&first.name)?)));
        let mut all = Vec::from_iter(all);
        let has_it = |outcome: &&Outcome| all.iter().any(|(other, _)| other.engine == outcome.engine);
        outcomes.iter().all(has_it).then_some(())?;
        if !first.is_rate() {
            // The engines should agree, so each case is shown at its worst.
            let by_case = all.chunk_by(|a, b| a.0.case == b.0.case);
            all = by_case
                .filter_map(|runs| runs.iter().copied().min_by(|a, b| a.1.margin().total_cmp(&b.1.margin())))
                .collect();
        }
        let is_margin = all.iter().any(|(_, check)| check.limit != first.limit);
        let value = |check: &Check| if is_margin { check.margin() } else { check.measured };
        Some(Self {
            name: &first.name,
            unit: &first.unit,
            limit: Some(if is_margin { 0.0 } else { first.limit }),
            is_margin,
            is_rate: first.is_rate(),
            values: all.into_iter().map(|(outcome, check)| (outcome, value(check))).collect(),
        })
    }

    /// The rate of benchmarks that have no limit on it.
    fn of_rates(outcomes: &[&'a Outcome]) -> Self {
        let rate = |&outcome: &&'a Outcome| match &outcome.detail {
            Some(Detail::Throughput { throughput }) if outcome.check("nominal rate").is_none() => {
                Some((outcome, throughput.benchmark.nominal_gbps?))
            }
            _ => None,
        };
        let values = outcomes.iter().filter_map(rate).collect();
        Self { name: "nominal rate", unit: "Gb/s", limit: None, is_margin: false, is_rate: true, values }
    }

    /// One curve for each combination of the other lists.
    fn curves(&self, key: &str, style: Style, place: impl Fn(&Family) -> f64) -> Vec<Series> {
        let labelled = |&(outcome, value): &(&Outcome, f64)| {
            let engine = if self.is_rate { &outcome.engine } else { "" };
            let label = format!("{} {engine}", outcome.family.label(Some(key))).trim().to_owned();
            (if label.is_empty() { "Worst engine".into() } else { label }, [place(&outcome.family), value])
        };
        let mut curves =
            Series::grouped(style, self.values.iter().filter(|one| one.1.is_finite()).map(labelled));
        curves.iter_mut().for_each(|curve| curve.points.sort_by(|a, b| a[0].total_cmp(&b[0])));
        if curves.len() <= MAX_CURVES {
            return curves;
        }
        vec![Series::new(
            "Each combination of the other lists",
            Style::Points,
            curves.into_iter().flat_map(|curve| curve.points),
        )]
    }

    fn against(&self, key: &str) -> Figure {
        let listed = || self.values.iter().map(|(outcome, _)| &outcome.family.values[key]);
        let (x, mut series) = match listed().map(Family::number_of).collect::<Option<Vec<_>>>() {
            Some(numbers) => {
                let place = |family: &Family| Family::number_of(&family.values[key]).unwrap_or_default();
                (spanning(key, &numbers), self.curves(key, Style::Joined, place))
            }
            None => {
                let names = distinct(listed().map(Family::text_of));
                let rank = |family: &Family| {
                    names.iter().position(|name| *name == Family::text_of(&family.values[key]))
                };
                let series =
                    self.curves(key, Style::Points, |family| rank(family).unwrap_or_default() as f64);
                (
                    Axis {
                        label: key.into(),
                        ends: [-0.5, names.len() as f64 - 0.5],
                        scale: Scale::Names(names),
                    },
                    series,
                )
            }
        };
        series.extend(self.limit.map(|limit| Series::new("Limit", Style::Limit, x.ends.map(|x| [x, limit]))));
        let unit = if self.unit.is_empty() { String::new() } else { format!(" ({})", self.unit) };
        let label = format!("{}{unit}", if self.is_margin { "Margin" } else { "Measured" });
        let y = spanning(&label, &Vec::from_iter(values(&series, 1)));
        Figure { name: "measure", title: format!("{} against {key}", self.name), x, y, series }
    }
}

/// An axis that is logarithmic if its values are positive and far apart.
fn spanning(label: &str, values: &[f64]) -> Axis {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let is_wide = least > 0.0 && values.iter().any(|&value| value > 30.0 * least);
    Axis::fitting(label, if is_wide { Scale::Log } else { Scale::Linear }, values.iter().copied())
}

/// Each measure against each listed key. A share that is whole in every run has no figure.
pub fn of(family: &[Outcome]) -> Vec<Figure> {
    let outcomes = Vec::from_iter(family.iter().filter(|outcome| !outcome.checks.is_empty()));
    let checks = || outcomes.iter().flat_map(|outcome| &outcome.checks);
    let firsts = distinct(checks().map(|check| &check.name))
        .into_iter()
        .filter_map(|name| checks().find(|check| check.name == *name));
    let measures = firsts.filter_map(|check| Quantity::of_check(check, &outcomes));
    let says_something = |measure: &Quantity<'_>| {
        measure.values.iter().any(|&(_, value)| measure.unit != "%" || value != 100.0)
    };
    let varies =
        |key: &&String| outcomes.iter().any(|one| one.family.values[*key] != outcomes[0].family.values[*key]);
    let keys = || family[0].family.values.keys().filter(varies);
    let measures = measures.chain([Quantity::of_rates(&outcomes)]).filter(says_something);
    measures.flat_map(|measure| Vec::from_iter(keys().map(|key| measure.against(key)))).collect()
}
