//! The keys that give one time in two ways, either of which may be rounded.

use ipfb_plan::StartTime;
use ipfb_signal::Exact;

use super::Header;
use crate::error::bail;

impl Header {
    /// One unit in the last digit of a key's value, or 0.
    fn last_digit(&self, key: &str) -> Exact {
        self.text(key).and_then(|text| Exact::parse_decimal(text).ok()).unwrap_or_default().1
    }

    /// The start of the observation. MJD_START stands in for UTC_START, and for the fraction of its second.
    pub(super) fn start(&self) -> Result<Option<StartTime>, String> {
        let fraction = self.get::<Exact>("PICOSECONDS")?.map(|count| count / Exact::power_of_ten(12));
        let utc = self.get::<StartTime>("UTC_START")?;
        let mjd = self
            .get::<Exact>("MJD_START")
            .or_else(|error| if utc.is_some() { Ok(None) } else { Err(error) })?;
        let mjd = mjd.filter(|days| !days.is_zero()).map(|days| StartTime::of_mjd(&days).0);
        let start = match (utc, mjd) {
            (None, None) => return Ok(None),
            (Some(StartTime(second)), Some(mjd)) if fraction.is_none() && second == second.floor() => {
                let later = &mjd - &second;
                if later > self.mjd_rounding() && later < Exact::from(1) { mjd } else { second }
            }
            (Some(StartTime(utc)), _) => utc,
            (None, Some(mjd)) if (mjd.round() - &mjd).abs() < double_rounding() => mjd.round(),
            (None, Some(mjd)) if fraction.is_some() => mjd.floor(),
            (None, Some(mjd)) => mjd,
        };
        Ok(Some(StartTime(start + fraction.unwrap_or_default())))
    }

    /// The seconds by which MJD_START may be out.
    fn mjd_rounding(&self) -> Exact {
        (self.last_digit("MJD_START") * 86_400).max(double_rounding())
    }

    /// The time that MJD_START gives, if that is not the start nor its whole second.
    pub(super) fn other_start(&self) -> Option<StartTime> {
        let StartTime(start) = self.start().ok()??;
        let mjd = StartTime::of_mjd(&self.get::<Exact>("MJD_START").ok()?.filter(|days| !days.is_zero())?);
        [start.floor(), start].iter().all(|time| (time - &mjd.0).abs() > self.mjd_rounding()).then_some(mjd)
    }

    /// TSAMP and BW, whose product is these `cycles`. Where one is a rounding of what the other gives, it is made exact.
    pub(super) fn sample_time_and_bandwidth(&self, cycles: &Exact) -> Result<[Option<Exact>; 2], String> {
        let bandwidth = self.get::<Exact>("BW")?.filter(|bandwidth| !bandwidth.is_zero());
        let sample_time = self.get::<Exact>("TSAMP")?;
        if let Some(time) = sample_time.as_ref().filter(|&time| *time <= Exact::default()) {
            bail!("TSAMP is {time}: it must be a positive number of microseconds");
        }
        let Some(bandwidth) = bandwidth else { return Ok([sample_time, None]) };
        let derived_time = cycles / bandwidth.abs();
        let sample_time = sample_time.unwrap_or_else(|| derived_time.clone());
        let derived_bandwidth = cycles / &sample_time * if bandwidth.is_negative() { -1 } else { 1 };
        // A short value such as `1` is meant as it stands, so rounding explains a part in a thousand at most.
        // A double may be printed with more digits than it has.
        let rounds = |key, stated: &Exact, exact: &Exact| {
            let rounding = self.last_digit(key).min(stated.abs() / 1000);
            (exact - stated).abs() < rounding.max(stated.abs() * Exact::power_of_ten(-15))
        };
        // Where either may be the rounded one it is the longer, which would hardly agree to every digit by chance.
        let is_bandwidth_longer = digits(&bandwidth) > digits(&sample_time);
        Ok(if is_bandwidth_longer && rounds("BW", &bandwidth, &derived_bandwidth) {
            [sample_time, derived_bandwidth]
        } else if rounds("TSAMP", &sample_time, &derived_time) {
            [derived_time, bandwidth]
        } else {
            [sample_time, bandwidth]
        }
        .map(Some))
    }
}

/// The seconds to which a double holds an MJD, however many digits are printed of it.
fn double_rounding() -> Exact {
    Exact::power_of_ten(-6)
}

/// The significant digits of a decimal number.
fn digits(number: &Exact) -> usize {
    number.abs().to_string().replace('.', "").trim_matches('0').len()
}
