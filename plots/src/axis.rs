use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

#[derive(Clone, Debug)]
pub enum Scale {
    Linear,
    Log,
    /// Linear within about this distance of zero, and logarithmic on both sides beyond.
    Symmetric(f64),
    /// One name at each whole number, from the top down.
    Names(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    pub ends: [f64; 2],
}

impl Axis {
    /// An axis that holds all of `values` with a little padding.
    pub fn fitting(label: &str, scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let [low, high] =
            finite.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
        let [low, high] = if low <= high { [low, high] } else { [1.0; 2] };
        let pad = ((high - low) * 0.04).max(if low == high { 1.0 } else { 0.0 });
        let ends = if let Scale::Log = scale { [low / 1.3, high * 1.3] } else { [low - pad, high + pad] };
        Self { label: label.into(), scale, ends }
    }

    pub fn linear(label: &str, ends: [f64; 2]) -> Self {
        Self { label: label.into(), scale: Scale::Linear, ends }
    }

    pub fn names(names: Vec<String>) -> Self {
        Self { label: String::new(), ends: [names.len() as f64 - 0.4, -0.6], scale: Scale::Names(names) }
    }

    /// The names of its rows, if its scale has any.
    pub fn row_names(&self) -> &[String] {
        if let Scale::Names(names) = &self.scale { names } else { &[] }
    }

    /// Whether a tick reads better with an exponent.
    fn is_tiny(&self, tick: f64) -> bool {
        let reach = self.ends[0].abs().max(self.ends[1].abs());
        if let Scale::Log = self.scale { tick < 1e-4 } else { reach < 1e-3 && tick.abs() > 1e-6 * reach }
    }

    fn warp(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear | Scale::Names(_) => value,
            Scale::Log => value.ln(),
            Scale::Symmetric(knee) => (value / knee).asinh(),
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [start, end] = self.ends.map(|end| self.warp(end));
        let fraction = ((self.warp(*value) - start) / (end - start)).clamp(0.0, 1.0);
        first + (f64::from(last - first) * fraction).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let decades = |steps: &'static [f64]| {
            (-18..=9).flat_map(move |power| steps.iter().map(move |step| step * 10f64.powi(power)))
        };
        let points: Vec<f64> = match &self.scale {
            _ if hint.max_num_points() == 0 => Vec::new(),
            Scale::Linear => RangedCoordf64::from(self.range()).key_points(hint),
            Scale::Log if self.ends[1] / self.ends[0] < 2000.0 => decades(&[1.0, 2.0, 5.0]).collect(),
            Scale::Log => decades(&[1.0]).collect(),
            Scale::Symmetric(knee) => {
                decades(&[1.0, -1.0]).filter(|point| point.abs() > 2.0 * knee).chain([0.0]).collect()
            }
            Scale::Names(names) => (0..names.len()).map(|index| index as f64).collect(),
        };
        let [start, end] = self.ends;
        points.into_iter().filter(|point| (start.min(end)..=start.max(end)).contains(point)).collect()
    }

    fn range(&self) -> Range<f64> {
        self.ends[0]..self.ends[1]
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        match &self.scale {
            Scale::Names(names) => names[*value as usize].clone(),
            _ if self.is_tiny(*value) => format!("{:e}", *value as f32).replace('-', "−"),
            // Single precision drops the rounding error of the tick's own arithmetic.
            _ => (((value * 1e9).round() / 1e9) as f32 + 0.0).to_string().replace('-', "−"),
        }
    }
}
