//! Resolves the station's filterbank, which comes before the one that makes the spectra.

use ipfb_filters::{Design, Filter};
use ipfb_plan::{
    Beamformer, ChannelOrder, ChannelRange, Channelizer, Metadata, RecordedBank, STATION_CHANNELS,
    SettingsError, check_decimation, refuse, remembered_filter,
};
use ipfb_signal::Oversampling;

use crate::{Field, Resolver, Result, Settings, Table, read, settings::STATION};

/// The taps of a simulated station: enough for the purity of the fine channels. The firmware has 18.
const STATION_DESIGN: Design = Design::SingleStage { taps_per_channel: 19 };

impl Resolver {
    /// A setting that needs a station, if any is given.
    pub(crate) fn station_setting(&self) -> Option<&'static Field<Settings>> {
        let is_restated =
            |field: &Field<_>| field.key == "undo_stages" && self.settings.undo_stages != Some(2);
        self.settings.given().find(|field| field.section == STATION && !is_restated(field))
    }

    /// The station's bank but for its taps, if the settings name its channels or the beamformer implies one.
    pub(crate) fn station_sizes(&mut self) -> Result<Option<RecordedBank>> {
        let range = read!(self.station_channels);
        if range.is_none() && self.beamformer != Some(Beamformer::LowCbf) {
            let Some(field) = self.station_setting() else { return Ok(None) };
            return Err(field.refusal("on only one filterbank, without --station-channels", ""));
        }
        let channels = read!(self.station_size).unwrap_or(STATION_CHANNELS);
        let ratio = self.settings.station_oversampling.unwrap_or(Oversampling::STATION);
        check_decimation(channels, ratio).map_err(|error| SettingsError::new("station_size", error))?;
        let station = RecordedBank {
            channelizer: Some(Channelizer::Low),
            channels: Some(channels),
            oversampling: Some(ratio),
            ..RecordedBank::default()
        };
        let Some(range @ ChannelRange { first, last }) = range else { return Ok(Some(station)) };
        if first.max(last) >= channels {
            let end = channels - 1;
            refuse!("station_channels", "there are no station channels {range}: give a range within 0-{end}");
        }
        Ok(Some(RecordedBank {
            kept_channels: Some((last + channels - first) % channels + 1),
            first_channel: Some(first as i64 - if 2 * first < channels { 0 } else { channels as i64 }),
            ..station
        }))
    }

    /// What is said of the station's bank, if there is one. Only one that `is_simulated` has taps by default.
    pub(crate) fn station(&mut self, is_simulated: bool) -> Result<Option<RecordedBank>> {
        let Some(mut station) = self.station_sizes()? else { return Ok(None) };
        let channels = station.channels.unwrap_or_default();
        let refusal = |message| SettingsError::new("station_filter", message);
        station.filter = self.station_taps().map_err(refusal)?;
        if self.beamformer.is_some() {
            // The level is then the same whether or not the station is undone.
            station = station.at_telescope(1.0);
        } else if station.filter.is_none() && is_simulated {
            let designed = remembered_filter(STATION_DESIGN, channels, station.ratio()?);
            station.filter = Some(designed.map_err(|error| refusal(error.to_string()))?);
            station.is_designed = true;
        } else if station.filter.is_none() {
            station = station.at_telescope(channels as f64);
        }
        let station = self.settings.station_timing.into_iter().fold(station, RecordedBank::with_alignment);
        Ok(Some(RecordedBank { delay: read!(self.station_delay).or(station.delay), ..station }))
    }

    fn station_taps(&mut self) -> Result<Option<Filter>, String> {
        match read!(self.station_filter) {
            Some(path) => self.taps_at(&path).map(Some).map_err(|error| error.to_string()),
            None => Ok(self.settings.station_taps.clone()),
        }
    }

    /// Checks that any station channels that are named are those of an input of this many fine `channels`.
    pub(crate) fn fit_station(
        &self,
        station: RecordedBank,
        channels: usize,
        start_channel: Option<usize>,
    ) -> Result<RecordedBank> {
        let (Some(named), Some(range)) = (station.kept_channels, self.settings.station_channels) else {
            return Ok(station);
        };
        let each = self.settings.kept_channels.or(self.settings.channels).unwrap_or(channels / named).max(1);
        let lead = start_channel.unwrap_or(0) % each;
        let touched = lead.saturating_add(channels).div_ceil(each);
        let can_fit = start_channel.is_some() || channels.is_multiple_of(each);
        if can_fit && named == touched {
            return Ok(station);
        }
        // A recorder's partial station channels are not inverted, so they need not be named.
        if start_channel.is_some() && named + usize::from(lead > 0) == lead.saturating_add(channels) / each {
            let first_channel = station.first_channel.map(|first| first - i64::from(lead > 0));
            return Ok(RecordedBank { first_channel, ..station });
        }
        let size = station.channels.unwrap_or(STATION_CHANNELS);
        let remedy = if can_fit && (1..=size).contains(&touched) {
            let whole = ChannelRange { last: (range.first + touched - 1) % size, ..range };
            format!("name those of the whole input, as in --station-channels {whole}")
        } else {
            "give the settings of the filterbanks that made it".into()
        };
        refuse!(
            "station_channels",
            "the input has {channels} channels, and not {each} for each of {named} station channels: {remedy}"
        )
    }
}

/// The first of two filterbanks, if all of it is recorded and their channels form one even grid.
pub(crate) fn recorded_settings(
    station: &RecordedBank,
    last: &RecordedBank,
    spectra: &Metadata,
) -> Option<Settings> {
    let size = station.channels?;
    let ratio = station.oversampling?;
    let kept = last.kept_channels?;
    let count = spectra.shape.channels.checked_div(kept)?;
    let is_even = kept.checked_mul(ratio.numerator())? == last.channels?.checked_mul(ratio.denominator())?;
    let is_ascending = [station.order, last.order] == [Some(ChannelOrder::Ascending); 2];
    let is_only = spectra.filterbanks.len() == 1;
    (is_only && is_even && is_ascending && (1..=size).contains(&count)).then_some(())?;
    let first = station.first_channel?.rem_euclid(i64::try_from(size).ok()?) as usize;
    Some(Settings {
        station_channels: Some(ChannelRange { first, last: (first + count - 1) % size }),
        station_size: Some(size),
        station_oversampling: Some(ratio),
        station_taps: Some(station.filter.clone()?),
        station_timing: Some(station.stated_alignment()?),
        ..Settings::default()
    })
}
