//! Symmetric positive-definite Toeplitz systems, by Levinson's recursion: n² steps and no matrix.

/// Σⱼ `column[|i − j|]` · x\[j\] for each i.
pub fn multiply(column: &[f64], x: &[f64]) -> Vec<f64> {
    let both_sides: Vec<f64> = column.iter().rev().chain(&column[1..]).copied().collect();
    both_sides.windows(x.len()).rev().map(|row| dot(row, x)).collect()
}

/// Solves Σⱼ `column[|i − j|]` · x\[j\] = `target[i]`.
pub fn solve(column: &[f64], target: &[f64]) -> Vec<f64> {
    let size = column.len();
    // The solution for the last unit vector of each leading system, scaled to end in 1. It grows
    // towards the front of its buffer, so that no step has to move it.
    let mut backward = vec![0.0; size];
    backward[size - 1] = 1.0;
    let mut error = column[0];
    let reversed: Vec<f64> = column.iter().rev().copied().collect();
    let mut solution = vec![0.0; size];
    solution[0] = target[0] / error;
    for n in 1..size {
        let backward = &mut backward[size - 1 - n..];
        let reflection = -dot(&backward[1..], &column[1..=n]) / error;
        add_reversed(backward, reflection);
        error *= 1.0 - reflection * reflection;
        let step = (target[n] - dot(&solution[..n], &reversed[size - 1 - n..size - 1])) / error;
        solution.iter_mut().zip(&*backward).for_each(|(x, b)| *x += step * b);
    }
    solution
}

/// v ← v + weight · reverse(v).
fn add_reversed(values: &mut [f64], weight: f64) {
    let half = values.len() / 2;
    let (front, rest) = values.split_at_mut(half);
    let (middle, back) = rest.split_at_mut(rest.len() - half);
    for (a, b) in front.iter_mut().zip(back.iter_mut().rev()) {
        (*a, *b) = (*a + weight * *b, *b + weight * *a);
    }
    middle.iter_mut().for_each(|value| *value *= 1.0 + weight);
}

/// Eight running sums, which the compiler keeps in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    #[test]
    fn the_solution_satisfies_the_system() {
        let column: Vec<f64> = (0..21).map(|lag| 0.7f64.powi(lag)).collect();
        let target: Vec<f64> = (0..21).map(|i| f64::from(i).sin()).collect();
        let solution = super::solve(&column, &target);
        for (i, expected) in target.into_iter().enumerate() {
            let row: f64 = solution.iter().enumerate().map(|(j, x)| column[i.abs_diff(j)] * x).sum();
            assert_abs_diff_eq!(row, expected, epsilon = 1e-13);
        }
    }
}
