//! Windows across a band, and the impulse responses that they give.

use std::{f64::consts::PI, sync::Arc};

/// A real, even window that falls from 1 at the band's centre.
///
/// Frequencies are in cycles per output sample, from −½ to ½, and times are in output samples.
#[derive(Clone, Debug, PartialEq)]
pub enum Window {
    /// 1 everywhere.
    Flat,
    /// A raised cosine across the whole band.
    Hann,
    /// Flat, with raised-cosine edges.
    Tukey {
        /// The share of the band that the two edges take together.
        width: f64,
    },
    /// Straight between knots: a sum of trapezoids, outermost first, whose sides do not overlap.
    Fitted(Arc<[Trapezoid]>),
}

/// One term of a fitted window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trapezoid {
    /// The frequency at which it starts to fall.
    pub inner: f64,
    /// The frequency at which it reaches zero. Only the step at the band's edge has this equal to `inner`.
    pub outer: f64,
    /// Its value within `inner`.
    pub height: f64,
}

/// libm gives the same bits on every machine, so a fit does too.
fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::sin(PI * x) / (PI * x) }
}

impl Trapezoid {
    pub(crate) fn area(&self) -> f64 {
        self.height * (self.inner + self.outer)
    }

    pub(crate) fn side(&self) -> f64 {
        self.outer - self.inner
    }

    fn at(&self, frequency: f64) -> f64 {
        let distance = frequency.abs();
        self.height
            * if distance <= self.inner { 1.0 } else { ((self.outer - distance) / self.side()).max(0.0) }
    }

    pub(crate) fn response(&self, time: f64) -> f64 {
        self.area() * sinc((self.inner + self.outer) * time) * sinc(self.side() * time)
    }
}

impl Window {
    /// The share of the band that raised cosines take.
    fn cosine_width(&self) -> f64 {
        match self {
            Self::Flat | Self::Fitted(_) => 0.0,
            Self::Hann => 1.0,
            Self::Tukey { width } => *width,
        }
    }

    /// The weight at a frequency.
    pub fn at(&self, frequency: f64) -> f64 {
        if let Self::Fitted(terms) = self {
            return terms.iter().map(|term| term.at(frequency)).sum();
        }
        let from_edge = 0.5 - frequency.abs();
        let width = self.cosine_width();
        if 2.0 * from_edge < width { (PI * from_edge / width).sin().powi(2) } else { 1.0 }
    }

    /// The means of w² and w⁴ across the band.
    pub(crate) fn moments(&self) -> [f64; 2] {
        let Self::Fitted(terms) = self else {
            // The means of sin⁴ and sin⁸.
            return [3.0 / 8.0, 35.0 / 128.0].map(|mean| 1.0 - self.cosine_width() * (1.0 - mean));
        };
        // Each level of the window counts for the width of the band that lies above it, which is linear along a side.
        [2, 4].map(|power| {
            let mut low = 0.0;
            let layer = |term: &Trapezoid| {
                let high = low + term.height;
                let products =
                    (0..=power).map(|count| f64::powi(low, count) * f64::powi(high, power - count));
                let mean = products.sum::<f64>() / f64::from(power + 1);
                let below = f64::powi(std::mem::replace(&mut low, high), power);
                2.0 * (term.inner * (high.powi(power) - below) + term.side() * (mean - below))
            };
            terms.iter().map(layer).sum()
        })
    }

    /// The share of a broad pulse's signal-to-noise ratio that it keeps: mean(w²) / √mean(w⁴).
    pub fn signal_to_noise_kept(&self) -> f64 {
        let [square, fourth] = self.moments();
        square / fourth.sqrt()
    }

    /// What a perfect inversion gives at this time from a unit impulse.
    pub fn response(&self, time: f64) -> f64 {
        if let Self::Fitted(terms) = self {
            return terms.iter().map(|term| term.response(time)).sum();
        }
        let half = self.cosine_width() / 2.0;
        let edges = PI / 4.0 * (sinc(half * time - 0.5) + sinc(half * time + 0.5));
        (1.0 - half) * sinc((1.0 - half) * time) * edges
    }

    /// [`Self::response`] at `first` and at every sample after it, fast enough for whole blocks.
    pub fn responses(&self, first: f64) -> impl Iterator<Item = f64> + use<> {
        let width = self.cosine_width();
        // Steps and raised cosines give sines over the time, and corners give cosines over its square.
        let mut sines = Sinusoids::new(first, f64::sin);
        let mut cosines = Sinusoids::new(first, f64::cos);
        if let Self::Fitted(terms) = self {
            for term in terms.iter() {
                if term.side() == 0.0 {
                    sines.add(term.outer, term.height / PI);
                } else {
                    let slope = term.height / (2.0 * PI * PI * term.side());
                    cosines.add(term.outer, -slope);
                    cosines.add(term.inner, slope);
                }
            }
        } else {
            sines.add(0.5, 0.5 / PI);
            sines.add(0.5 - width / 2.0, 0.5 / PI);
        }
        let window = self.clone();
        (0u32..).map(move |count| {
            let time = first + f64::from(count);
            let divisor = time * (1.0 - (width * time).powi(2));
            let quotient = (sines.step() + cosines.step() / time) / divisor;
            if divisor.abs() < 1.0 { window.response(time) } else { quotient }
        })
    }
}

/// A sum of sinusoids, each stepped from sample to sample by Chebyshev's recurrence.
struct Sinusoids {
    first: f64,
    wave: fn(f64) -> f64,
    frequencies: Vec<f64>,
    twice_cosines: Vec<f64>,
    previous: Vec<f64>,
    current: Vec<f64>,
}

impl Sinusoids {
    fn new(first: f64, wave: fn(f64) -> f64) -> Self {
        let [frequencies, twice_cosines, previous, current] = Default::default();
        Self { first, wave, frequencies, twice_cosines, previous, current }
    }

    fn add(&mut self, frequency: f64, amplitude: f64) {
        if self.frequencies.last() != Some(&frequency) {
            self.frequencies.push(frequency);
            self.twice_cosines.push(2.0 * (2.0 * PI * frequency).cos());
            self.previous.push(0.0);
            self.current.push(0.0);
        }
        let last = self.frequencies.len() - 1;
        let at = |time: f64| amplitude * (self.wave)(2.0 * PI * (frequency * time).fract());
        self.previous[last] += at(self.first - 1.0);
        self.current[last] += at(self.first);
    }

    /// The sum at the current sample, after which it moves to the next.
    fn step(&mut self) -> f64 {
        let mut sum = 0f64;
        for ((previous, current), factor) in
            self.previous.iter_mut().zip(&self.current).zip(&self.twice_cosines)
        {
            sum = sum.algebraic_add(*current);
            *previous = factor * current - *previous;
        }
        std::mem::swap(&mut self.previous, &mut self.current);
        sum
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn windows() -> [Window; 4] {
        let terms = [(0.5, 0.5, 0.1), (0.45, 0.5, 0.3), (0.41, 0.45, 0.4), (0.1, 0.3, 0.2)];
        let fitted = terms.map(|(inner, outer, height)| Trapezoid { inner, outer, height });
        [Window::Flat, Window::Hann, Window::Tukey { width: 0.25 }, Window::Fitted(fitted.into())]
    }

    /// The midpoint rule across the band.
    fn integral(of: impl Fn(f64) -> f64) -> f64 {
        (0..20_000).map(|bin| of((f64::from(bin) + 0.5) / 20_000.0 - 0.5)).sum::<f64>() / 20_000.0
    }

    #[test]
    fn the_response_is_the_transform_of_the_weights() {
        for window in windows() {
            for time in [0.0, 0.3, -1.0, 4.0, 4.5, 17.2] {
                let transform =
                    integral(|frequency| window.at(frequency) * (2.0 * PI * frequency * time).cos());
                assert_abs_diff_eq!(window.response(time), transform, epsilon = 1e-7);
            }
        }
    }

    #[test]
    fn the_recurrence_holds_across_a_block() {
        for window in windows() {
            for first in [-400_000.0, -400_000.37] {
                let all = (0..).zip(window.responses(first)).take(800_000);
                for (count, value) in
                    all.filter(|(count, _)| i32::abs(count - 400_000) < 20 || count % 9973 == 0)
                {
                    assert_abs_diff_eq!(value, window.response(first + f64::from(count)), epsilon = 1e-8);
                }
            }
        }
    }

    #[test]
    fn the_cost_follows_from_the_weights() {
        for window in windows() {
            let [square, fourth] = [2, 4].map(|power| integral(|frequency| window.at(frequency).powi(power)));
            assert_abs_diff_eq!(window.signal_to_noise_kept(), square / fourth.sqrt(), epsilon = 1e-7);
        }
    }
}
