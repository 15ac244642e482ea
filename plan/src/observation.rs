//! Where samples lie in time and in the sky.

use std::{fmt, str::FromStr};

use ipfb_signal::Exact;
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};

const UNIX_EPOCH_MJD: i32 = 40_587;
const UTC_FORMAT: &str = "%Y-%m-%d-%H:%M:%S";

/// A UTC time, exactly, in seconds since 1970 without leap seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StartTime(pub Exact);

impl FromStr for StartTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, digits) = text.split_once('.').unwrap_or((text, "0"));
        let time = DateTime::strptime(UTC_FORMAT, whole).or_else(|_| whole.parse());
        let second = time.and_then(|time| Offset::UTC.to_timestamp(time)).ok();
        let parts = second.zip(format!("0.{digits}").parse::<Exact>().ok());
        let (second, fraction) = parts.ok_or("write it as 2013-07-02-01:37:40")?;
        Ok(Self(fraction + second.as_second()))
    }
}

impl StartTime {
    /// The time of a Modified Julian Date.
    pub fn of_mjd(days: &Exact) -> Self {
        Self((days - UNIX_EPOCH_MJD) * 86_400)
    }

    /// Its Modified Julian Date.
    pub fn mjd(&self) -> Exact {
        &self.0 / 86_400 + UNIX_EPOCH_MJD
    }

    /// The whole second as text, and the nearest picosecond after it. None outside the calendar.
    pub fn split(&self) -> Option<(String, i64)> {
        let per_second = Exact::power_of_ten(12);
        let picoseconds = (&self.0 * &per_second).round();
        let seconds = (&picoseconds / &per_second).floor();
        let second = Timestamp::from_second(seconds.to_i64()?).ok()?;
        Some((second.strftime(UTC_FORMAT).to_string(), (picoseconds - seconds * per_second).to_i64()?))
    }

    /// The microseconds from `earlier` to this time.
    pub fn since(&self, earlier: &Self) -> Exact {
        (&self.0 - &earlier.0) * 1_000_000
    }
}

impl fmt::Display for StartTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.split() {
            Some((second, picoseconds)) => write!(f, "{second}.{picoseconds:012}"),
            None => f.write_str("outside the calendar"),
        }
    }
}

/// When and at what frequency a recording's samples were taken, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// The time of the first sample.
    pub start: Option<StartTime>,
    /// The samples of the observation that came before that one.
    pub samples_before: u64,
    /// Microseconds from one sample to the next.
    pub sample_time: Option<Exact>,
    /// The middle of the band in MHz. For channels in FFT order it is the first one's centre.
    pub frequency: Option<Exact>,
    /// The width of all the channels in MHz; negative for a lower sideband.
    pub bandwidth: Option<Exact>,
}

/// What a user says of time and sky. It overrides an [`Observation`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// Microseconds between the last filterbank's input samples.
    pub sample_time: Option<Exact>,
    /// The sky frequency of the first filterbank's zero frequency, in MHz.
    pub sky_frequency: Option<Exact>,
    /// Whether sky frequency falls as the samples' frequency rises.
    pub is_lower_sideband: Option<bool>,
    /// k₀: the spectra that came before the first.
    pub first_spectrum: Option<u64>,
}

/// How a recording's samples lie relative to what a [`Placement`] describes.
pub(crate) struct Grid {
    /// The recording's sample time over the placement's.
    pub decimation: Exact,
    /// The recording's whole bandwidth over its sample rate.
    pub width: Exact,
    /// From its frequency to the first filterbank's zero frequency, in bandwidths.
    pub to_zero: Exact,
}

impl Observation {
    /// Moves the start later by this many samples.
    pub fn advance(&mut self, samples: impl Into<Exact>) {
        if let (Some(start), Some(sample_time)) = (&mut self.start, &self.sample_time) {
            start.0 = &start.0 + sample_time * samples / 1_000_000;
        }
    }

    /// How the bandwidth disagrees with the sample time, if their product is further from `cycles` than rounding explains.
    pub fn disagreement(&self, cycles: &Exact) -> Option<String> {
        let sample_time = self.sample_time.as_ref()?;
        let bandwidth = self.bandwidth.as_ref()?.abs();
        let expected = cycles / sample_time;
        ((&bandwidth - &expected).abs() * 1000 > expected).then(|| {
            let [bandwidth, time, expected] =
                [&bandwidth, sample_time, &expected].map(|value| value.to_f64() as f32);
            format!(
                "BW is {bandwidth} MHz wide, but TSAMP of {time} µs makes these channels {expected} MHz wide"
            )
        })
    }

    /// Puts the `stated` in place of its own. Wherever the sample time is then known, so is the bandwidth.
    pub(crate) fn place(&mut self, stated: &Placement, grid: Grid) {
        let recorded_time = self.sample_time.clone();
        let is_overruled = stated.sample_time.is_some() && self.disagreement(&grid.width).is_some();
        // The start of the whole observation stays, whatever the samples since have taken.
        self.advance(Exact::default() - self.samples_before);
        self.sample_time =
            stated.sample_time.as_ref().map(|time| time * grid.decimation).or(recorded_time.clone());
        self.advance(self.samples_before);
        self.samples_before = stated.first_spectrum.unwrap_or(self.samples_before);

        let Some(sample_time) = &self.sample_time else { return };
        let width = match self.bandwidth.take().zip(recorded_time) {
            Some((bandwidth, _)) if is_overruled => grid.width * if bandwidth.is_negative() { -1 } else { 1 },
            Some((bandwidth, time)) => bandwidth * time,
            None => grid.width,
        };
        let recorded = width / sample_time;
        let is_flipped = stated.is_lower_sideband.is_some_and(|is_lower| is_lower != recorded.is_negative());
        let bandwidth = &recorded * if is_flipped { -1 } else { 1 };
        let recorded_zero = self.frequency.take().map(|frequency| frequency + recorded * &grid.to_zero);
        let zero = stated.sky_frequency.clone().or(recorded_zero);
        self.frequency = zero.map(|zero| zero - &bandwidth * grid.to_zero);
        self.bandwidth = Some(bandwidth);
    }

    /// Becomes the observation of `count` of its `channels`, whose frequency is `half_channels` above its own.
    pub(crate) fn narrow(&mut self, channels: usize, count: usize, half_channels: i64) {
        let Some(spacing) = self.bandwidth.take().map(|bandwidth| bandwidth / channels) else { return };
        self.frequency = self.frequency.take().map(|frequency| frequency + &spacing * half_channels / 2);
        self.bandwidth = Some(spacing * count);
    }
}
