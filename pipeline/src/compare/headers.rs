//! Whether two headers put their samples at the same times and frequencies.

use ipfb_formats::{Reader, Source};
use ipfb_plan::Observation;
use ipfb_signal::Exact;

use super::Comparison;

/// Headers often round megahertz and microseconds to six places.
const ROUNDING: f64 = 1e-6;

/// How far one fact of a header is from what it should be.
#[derive(Clone, Debug)]
pub struct Deviation {
    /// The fact.
    pub name: &'static str,
    /// The size of the difference.
    pub error: f64,
    /// The most that rounding explains.
    pub limit: f64,
    /// The unit of both.
    pub unit: &'static str,
    /// Both values, in words.
    pub values: String,
}

impl Comparison {
    /// How many of the reference's samples after it another observation starts, if both have time stamps.
    pub fn stamped_offset(found: &Observation, reference: &Observation) -> Option<f64> {
        let later = found.start.as_ref()?.since(reference.start.as_ref()?);
        Some((later / reference.sample_time.as_ref()?).to_f64())
    }

    /// The deviations of sample time, frequency, bandwidth and sideband, for those that both observations have.
    pub fn deviations(found: &Observation, expected: &Observation) -> Vec<Deviation> {
        let both = |fact: fn(&Observation) -> &Option<Exact>| {
            Some([fact(found).as_ref()?.to_f64(), fact(expected).as_ref()?.to_f64()])
        };
        let sample_time = both(|of| &of.sample_time).map(|[found, expected]| Deviation {
            name: "sample time",
            error: 1e6 * (found / expected - 1.0).abs(),
            limit: 1e6 * ROUNDING,
            unit: "ppm",
            values: format!("TSAMP is {found} µs, and should be {expected}"),
        });
        let width = expected.bandwidth.as_ref().map_or(0.0, |width| width.to_f64().abs());
        let in_hertz = |name, key: &str, [found, expected]: [f64; 2]| Deviation {
            name,
            error: 1e6 * (found - expected).abs(),
            limit: 1e6 * ROUNDING * (1.0 + width),
            unit: "Hz",
            values: format!("{key} is {found} MHz, and should be {expected}"),
        };
        let frequency = both(|of| &of.frequency).map(|pair| in_hertz("frequency", "FREQ", pair));
        let bandwidths = both(|of| &of.bandwidth);
        let bandwidth = bandwidths.map(|pair| in_hertz("bandwidth", "the size of BW", pair.map(f64::abs)));
        let sidebands = bandwidths.map(|pair| pair.map(|width| if width < 0.0 { "lower" } else { "upper" }));
        let sideband = sidebands.map(|[found, expected]| Deviation {
            name: "sideband",
            error: f64::from(found != expected),
            limit: 0.0,
            unit: "",
            values: format!("the sideband is {found}, and should be {expected}"),
        });
        [sample_time, frequency, bandwidth, sideband].into_iter().flatten().collect()
    }
}

/// A sentence for each thing but the time stamp that a file's header and a reference's disagree on.
pub fn mismatches(readers: [&Reader; 2]) -> Vec<String> {
    let [found, expected] = readers.map(|reader| &reader.known_metadata().observation);
    let too_far = Comparison::deviations(found, expected).into_iter().filter(|one| one.error > one.limit);
    let mut mismatches = Vec::from_iter(too_far.map(|deviation| deviation.values));
    // An array has no header, and two columns of one may be channels or polarisations.
    if readers.iter().all(|reader| reader.format().has_metadata) {
        let [found, expected] = readers.map(|reader| reader.shape().channels);
        mismatches.extend((found != expected).then(|| format!("NCHAN is {found}, and should be {expected}")));
        let [found, expected] = readers.map(|reader| u8::from(!reader.known_metadata().is_zero_at_edge));
        mismatches.extend((found != expected).then(|| format!("DSB is {found}, and should be {expected}")));
        // What cannot be understood cannot be said to agree.
        mismatches.extend(readers.iter().filter_map(|reader| Some(reader.metadata().err()?.to_string())));
    }
    mismatches
}
