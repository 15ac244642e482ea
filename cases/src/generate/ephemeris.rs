//! A made-up pulsar as tempo2 and DSPSR need to be told of it.

use std::fmt::Write;

use ipfb_plan::Observation;
use ipfb_signal::Exact;

/// Parkes, since tempo2 stops at an observatory that it does not know.
pub const TELESCOPE: &str = "PKS";
pub const NAME: &str = "J0600-6633";

/// The south pole of the ecliptic. The signal's period is constant at the telescope, and only there does the Earth's
/// orbit leave a period alone.
pub const POSITION: [&str; 2] = ["06:00:00.00", "-66:33:38.6"];

/// When a signal's pulses peak, at the middle of its band. Times are in samples.
pub struct Ephemeris {
    pub observation: Observation,
    pub samples: u64,
    pub period: f64,
    pub first_peak: f64,
    pub dm: f64,
}

impl Ephemeris {
    /// The MJD of a pulse, to under a picosecond.
    fn mjd(&self, pulse: u64) -> String {
        let mut later = self.observation.clone();
        let samples = self.first_peak + pulse as f64 * self.period;
        later.advance(samples.to_string().parse::<Exact>().unwrap_or_default());
        later.start.unwrap_or_default().mjd().fixed(18)
    }

    fn frequency(&self) -> Exact {
        self.observation.frequency.clone().unwrap_or_default()
    }

    /// A par file, in which the first pulse has phase 0.
    pub fn parameters(&self) -> String {
        let sample_time = self.observation.sample_time.as_ref().map_or_default(Exact::to_f64);
        let parameters = [
            ("PSRJ", NAME.into()),
            ("RAJ", POSITION[0].into()),
            ("DECJ", POSITION[1].into()),
            ("F0", (1e6 / (self.period * sample_time)).to_string()),
            ("PEPOCH", self.mjd(0)),
            ("DM", self.dm.to_string()),
            ("TZRMJD", self.mjd(0)),
            ("TZRFRQ", self.frequency().to_string()),
            ("TZRSITE", TELESCOPE.to_lowercase()),
            ("UNITS", "TDB".into()),
        ];
        parameters.iter().map(|(name, value)| format!("{name:<8} {value}\n")).collect()
    }

    /// A tim file of every pulse, each with a nominal error of 1 ns.
    pub fn arrival_times(&self) -> String {
        let pulses = ((self.samples as f64 - self.first_peak) / self.period).ceil() as u64;
        let frequency = self.frequency();
        let site = TELESCOPE.to_lowercase();
        (0..pulses).fold("FORMAT 1\n".into(), |mut text, pulse| {
            let _ = writeln!(text, "pulse_{pulse} {frequency} {} 0.001 {site}", self.mjd(pulse));
            text
        })
    }
}
