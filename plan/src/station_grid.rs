//! Finds which of an SKA-Low station's channels a recording holds, from START_CHANNEL and from FREQ.

use crate::{Beamformer, ChannelRange, Metadata, Placement, Result, refuse};

/// M₁ of an SKA-Low station.
pub const STATION_CHANNELS: usize = 1024;

/// The fine channels of each station channel.
const FINE_CHANNELS: usize = 216;

const STATION_MHZ: f64 = 800.0 / STATION_CHANNELS as f64;
const FINE_MHZ: f64 = STATION_MHZ / FINE_CHANNELS as f64;

/// The station channel at 50 MHz, where the telescope's band starts.
const FIRST_OF_BAND: usize = 64;

/// Half a packet, in fine channels. A recording can only start at a whole one.
const SAME_PACKET: f64 = 12.0;

/// A nominal FREQ puts a station channel's lower edge where its centre is, this many fine channels too high.
const NOMINAL_EXCESS: f64 = 108.5;

/// About 4 Hz, in fine channels, which covers the rounding of FREQ.
const ROUNDING: f64 = 1e-3;

/// What the header of a recording from SKA-Low's beamformer says of its channels.
pub(crate) struct StationGrid {
    start_channel: usize,
    channels: usize,
    /// FREQ, in MHz.
    frequency: f64,
}

impl StationGrid {
    /// None for any other recording, or one that has no FREQ or that the user has `placed` elsewhere.
    pub fn of(spectra: &Metadata, placed: &Placement) -> Option<Self> {
        let (station, bank) = spectra.last_banks();
        let is_low = bank.beamformer == Some(Beamformer::LowCbf)
            && bank.kept_channels == Some(FINE_CHANNELS)
            && station.is_none_or(|station| station.channels == Some(STATION_CHANNELS));
        (is_low && placed.sky_frequency.is_none()).then_some(Self {
            start_channel: bank.start_channel?,
            channels: spectra.shape.channels,
            frequency: spectra.observation.frequency.as_ref()?.to_f64(),
        })
    }

    /// The fine channels by which FREQ is too high, if the recording starts in this station channel.
    fn excess(&self, station: usize) -> f64 {
        let first = self.frequency / FINE_MHZ - (self.channels - 1) as f64 / 2.0;
        let on_grid = station * FINE_CHANNELS + self.start_channel % FINE_CHANNELS;
        first + (FINE_CHANNELS / 2) as f64 - on_grid as f64
    }

    fn by_frequency(&self) -> usize {
        ((self.excess(0) / FINE_CHANNELS as f64).round() as usize).min(STATION_CHANNELS - 1)
    }

    fn by_start_channel(&self) -> usize {
        (FIRST_OF_BAND + self.start_channel / FINE_CHANNELS) % STATION_CHANNELS
    }

    /// The first station channel, if both keys agree on it.
    fn agreed(&self) -> Option<usize> {
        let station = self.by_frequency();
        // START_CHANNEL counts from the band's first channel or from zero frequency, or is 0 in every scan.
        let is_counted = self.start_channel == 0
            || [self.by_start_channel(), self.start_channel / FINE_CHANNELS].contains(&station);
        if is_counted && self.excess(station).abs() < SAME_PACKET {
            return Some(station);
        }
        Some(self.by_start_channel()).filter(|&station| (self.excess(station) - NOMINAL_EXCESS).abs() < 1.0)
    }

    fn range_from(&self, first: usize) -> ChannelRange {
        let count = (self.start_channel % FINE_CHANNELS + self.channels).div_ceil(FINE_CHANNELS);
        ChannelRange { first, last: (first + count - 1) % STATION_CHANNELS }
    }

    /// Notes a FREQ that is off the grid, and refuses to join station channels that the keys disagree on.
    ///
    /// `named` is the signed number of the first, if the user has given it.
    pub fn check(&self, named: Option<i64>, joins: bool, assumptions: &mut Vec<String>) -> Result<()> {
        let likeliest = if self.start_channel == 0 { self.by_frequency() } else { self.by_start_channel() };
        let first = match (named, self.agreed()) {
            (Some(named), _) => named.rem_euclid(STATION_CHANNELS as i64) as usize,
            (None, Some(first)) if joins => {
                let range = self.range_from(first);
                assumptions.push(format!("the station channels are {range} (--station-channels)"));
                first
            }
            (None, None) if joins => refuse!(
                "station_channels",
                "START_CHANNEL {} and FREQ {} disagree by {:.1} fine channels on where the station's channels lie: \
                 give --station-channels {} if START_CHANNEL is right, or else correct it",
                self.start_channel,
                self.frequency,
                self.excess(likeliest).abs(),
                self.range_from(likeliest)
            ),
            (None, agreed) => agreed.unwrap_or(self.by_frequency()),
        };
        let excess = self.excess(first);
        if excess.abs() > ROUNDING {
            // Unless the station's channels are named, the first filterbank is taken to be the beamformer's.
            let zero_frequency = (first as i64 - named.unwrap_or(0)) as f64 * STATION_MHZ;
            assumptions.push(format!(
                "FREQ is right, although it is off the station's grid by {:+.6} MHz, or {excess:+.3} fine channels, \
                 which moves arrival times (--sky-frequency {zero_frequency} puts it on the grid)",
                excess * FINE_MHZ
            ));
        }
        Ok(())
    }
}
