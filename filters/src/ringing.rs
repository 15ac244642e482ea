//! Holds the ringing of a band's edges, in a perfect inversion, against the limits on impulses.

use std::f64::consts::PI;

use ipfb_requirements::{Limits, Measure, Requirement};

use crate::Window;

/// The times that are tried within one sample. A peak between two of them is missed by at most 0.04 dB.
const STEPS: u32 = 16;

/// Every sample this close to an impulse is tried. Further out the envelope is smooth, and they thin out in proportion.
const DENSE_SAMPLES: f64 = 256.0;

/// A total counts every sample beyond this many, even within its exclusion, which bounds the work.
pub(crate) const MOST_EXCLUDED: f64 = 1e5;

/// What the impulse response of a band has to meet.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    /// The requirements, with the time between the band's own samples.
    limits: Limits,
    /// The margin that each must be met by.
    pub margin_db: f64,
}

/// One limit on the response of an impulse that lies `offset` from its nearest sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    pub offset: f64,
    /// The most that the spur's amplitude may be, over the nearest sample's.
    pub ratio: f64,
    pub spur: Spur,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spur {
    /// The sample at this time from the impulse.
    At(f64),
    /// All the samples at least this far from it.
    Beyond(f64),
}

/// The times of the samples that lie within `exclusion` of an impulse, or exactly on it.
pub(crate) fn excluded(offset: f64, exclusion: f64) -> impl Iterator<Item = f64> {
    let reach = exclusion.ceil() as i32 + 1;
    let times = (-reach..=reach).map(move |sample| f64::from(sample) + offset);
    times.filter(move |&time| time.abs() < exclusion * (1.0 - 1e-9) || time == 0.0)
}

fn from_nearest_sample(time: f64) -> f64 {
    (time - time.round()).abs()
}

impl Bound {
    /// The spur's amplitude over the most that it may be.
    fn excess(&self, window: &Window) -> f64 {
        let amplitude = match self.spur {
            Spur::At(time) => window.response(time).abs(),
            Spur::Beyond(exclusion) => {
                // By Parseval's theorem, all the samples together hold the mean of w².
                let near: f64 =
                    excluded(self.offset, exclusion).map(|time| window.response(time).powi(2)).sum();
                (window.moments()[0] - near).max(0.0).sqrt()
            }
        };
        amplitude / (self.ratio * window.response(self.offset))
    }
}

impl Mask {
    /// The `limits` on impulses, for a band whose samples are `sample_time_us` apart.
    pub fn new(limits: &Limits, sample_time_us: f64, margin_db: f64) -> Self {
        Self { limits: Limits { sample_time_us, ..limits.clone() }, margin_db }
    }

    /// Whether a perfect inversion with this window meets it, wherever between two samples an impulse falls.
    pub fn is_met_by(&self, window: &Window) -> bool {
        self.broken(window, |ratio| ratio, 1.0).is_empty()
    }

    /// The samples beyond which every limit is flat.
    pub(crate) fn reach(&self) -> f64 {
        self.limits.on_impulses().map(Requirement::flat_from_us).fold(0.0, f64::max)
            / self.limits.sample_time_us
    }

    /// The worst bound of each sample or total that the window exceeds by more than the factor `tolerance`, once
    /// each ratio has been through `tighten`.
    pub(crate) fn broken(&self, window: &Window, tighten: fn(f64) -> f64, tolerance: f64) -> Vec<Bound> {
        let ratio = |limit_db: f64| tighten(libm::exp10((limit_db - self.margin_db) / 20.0));
        let worst = |bounds: Vec<Bound>| {
            let judged = bounds.into_iter().map(|bound| (bound.excess(window), bound));
            judged
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|&(excess, _)| excess > tolerance)
                .map(|(_, bound)| bound)
        };
        let groups = self.limits.on_impulses().flat_map(|requirement| match requirement.measure {
            Measure::ImpulseTotal => vec![self.totals(requirement, ratio(requirement.limit_db))],
            _ => self.samples(requirement, window.response(0.5), ratio),
        });
        groups.filter_map(worst).collect()
    }

    fn totals(&self, requirement: &Requirement, ratio: f64) -> Vec<Bound> {
        let exclusion = (requirement.exclusion_us / self.limits.sample_time_us).min(MOST_EXCLUDED);
        // The total jumps where a sample leaves the exclusion.
        let offsets = (0..=STEPS / 2).map(|step| f64::from(step) / f64::from(STEPS));
        let offsets = offsets.chain([from_nearest_sample(exclusion)]);
        offsets.map(|offset| Bound { offset, ratio, spur: Spur::Beyond(exclusion) }).collect()
    }

    /// The bounds within each sample, for a window whose nearest sample is never below `least_peak`.
    fn samples(
        &self,
        requirement: &Requirement,
        least_peak: f64,
        ratio: impl Fn(f64) -> f64,
    ) -> Vec<Vec<Bound>> {
        let sample_time = self.limits.sample_time_us;
        let first = (requirement.exclusion_us / sample_time).max(1e-9);
        // No window that falls from 1 rings above 1/πt.
        let quiet = 1.0 / (PI * least_peak * ratio(requirement.limit_db));
        let last = requirement.until_us.map_or(quiet, |until| quiet.min(until / sample_time));
        let bound = |time: f64| Bound {
            offset: from_nearest_sample(time),
            ratio: ratio(requirement.limit_at(time * sample_time)),
            spur: Spur::At(time),
        };
        let within = |start: f64| {
            let times = (0..=STEPS).map(|step| start + f64::from(step) / f64::from(STEPS));
            times.map(|time| bound(time.clamp(first, last))).collect()
        };
        let next = |start: &f64| Some(start + 1.0 + (start / DENSE_SAMPLES).floor());
        let starts = std::iter::successors(Some(first.floor()), next);
        starts.take_while(|&start| start.max(first) <= last.min(1e12)).map(within).collect()
    }
}
