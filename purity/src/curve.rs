/// Points for a plot, in order of x.
pub type Curve = Vec<[f64; 2]>;

/// The highest of `points` in each of `bins` equal steps from `start` to `end`, so that no peak is lost.
pub fn peaks(points: impl IntoIterator<Item = [f64; 2]>, [start, end]: [f64; 2], bins: usize) -> Curve {
    let mut highest: Vec<Option<[f64; 2]>> = vec![None; bins];
    let per_unit = bins as f64 / (end - start);
    for point @ [x, y] in points {
        let bin = &mut highest[(((x - start) * per_unit) as usize).min(bins - 1)];
        if bin.is_none_or(|[_, known]| y > known) {
            *bin = Some(point);
        }
    }
    highest.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_high_point_in_a_million_survives() {
        let points = (0..1_000_000).map(|x| [f64::from(x), f64::from(x == 654_321)]);
        let curve = peaks(points, [0.0, 1e6], 100);
        assert_eq!((curve.len(), curve[65]), (100, [654_321.0, 1.0]));
    }
}
