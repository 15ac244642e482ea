//! Puts number formats into the chain, each with the gain that an instrument would set.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use ipfb_cpu::{Rounded, Site};
use ipfb_filters::{Filter, FilterError};
use ipfb_signal::{NumberFormat, Quantiser, choice};

/// Rounding at one point moves the peak at the next a little, which must not make it clip.
pub const HEADROOM_DB: f64 = 1.0;

choice! {
    /// A place in the chain that can be rounded.
    Point {
        /// The channelizer's taps, which the inversion is then told
        Taps = "taps",
        /// The channelized samples
        Channels = "channels",
        /// The inversion's weights: the taper and the response, or the dual filter
        Response = "response",
        /// The inversion's tables of twiddle factors
        Twiddles = "twiddles",
        /// The data between the inversion's passes
        BetweenPasses = "between-passes",
        /// The inverted samples
        Output = "output",
    }
}

impl Point {
    fn of(site: Site) -> Self {
        match site {
            Site::Spectra => Self::Channels,
            Site::Response => Self::Response,
            Site::Twiddles => Self::Twiddles,
            Site::AfterPass(_) => Self::BetweenPasses,
            Site::Output => Self::Output,
        }
    }
}

/// The format of each point that is rounded.
pub type Widths = BTreeMap<Point, NumberFormat>;

/// What has passed one site.
#[derive(Default)]
struct Reading {
    peak: f64,
    /// Only noise is kept.
    values: Vec<f32>,
}

fn peak(values: &[f32]) -> f64 {
    values.iter().map(|value| value.abs()).fold(0.0, f32::max).into()
}

/// The size of one kind of signal at every site.
#[derive(Clone, Default)]
pub struct Gauge(Arc<Mutex<HashMap<Site, Reading>>>);

impl Gauge {
    /// An engine that rounds nothing, and tells the gauge its peaks, and its values too if they are noise.
    pub fn recording(&self, is_noise: bool) -> Rounded {
        let readings = self.0.clone();
        Rounded(Arc::new(move |site, values| {
            let peak = peak(values);
            let mut readings = readings.lock().unwrap_or_else(PoisonError::into_inner);
            let known = readings.entry(site).or_default();
            known.peak = known.peak.max(peak);
            known.values.extend_from_slice(if is_noise { values } else { &[] });
        }))
    }

    /// An engine whose formats just hold the peaks that were recorded.
    pub fn holding_peaks(&self, widths: &Widths) -> Rounded {
        self.rounding(widths, |format, reading| {
            Quantiser::for_peak(format, reading.peak * 10f64.powf(HEADROOM_DB / 20.0))
        })
    }

    /// An engine whose formats have the recorded RMS at `level_db`, or else each at its best level.
    pub fn at_level(&self, widths: &Widths, level_db: Option<f64>) -> Rounded {
        self.rounding(widths, |format, Reading { values, .. }| {
            let Some(level_db) = level_db else { return Quantiser::best_for(format, values) };
            let power: f64 = values.iter().map(|&value| f64::from(value).powi(2)).sum();
            Quantiser::for_noise(format, (power / values.len() as f64).sqrt(), level_db)
        })
    }

    fn rounding(&self, widths: &Widths, for_data: impl Fn(NumberFormat, &Reading) -> Quantiser) -> Rounded {
        let readings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let quantiser = |(&site, reading): (&Site, &Reading)| {
            let format = *widths.get(&Point::of(site))?;
            let quantiser = match site {
                Site::Twiddles | Site::Response => Quantiser::for_peak(format, 1.0),
                _ => for_data(format, reading),
            };
            Some((site, (format, quantiser)))
        };
        let quantisers: HashMap<_, _> = readings.iter().filter_map(quantiser).collect();
        Rounded(Arc::new(move |site, values| match quantisers.get(&site) {
            // Each table of weights fills the format on its own.
            Some(&(format, _)) if site == Site::Response => {
                Quantiser::for_peak(format, peak(values)).apply(values)
            }
            Some((_, quantiser)) => quantiser.apply(values),
            None => {}
        }))
    }
}

/// The taps in a format that their largest fills.
pub fn round_taps(filter: &Filter, format: NumberFormat) -> Result<Filter, FilterError> {
    let largest = filter.taps().iter().map(|tap| tap.abs()).fold(0.0, f64::max);
    let quantiser = Quantiser::for_peak(format, largest);
    Filter::new(filter.taps().iter().map(|&tap| quantiser.round(tap)).collect())
}
