//! Resolves the settings of SKA-Low's two filterbanks.

use ipfb_filters::{Design, Filter};
use ipfb_signal::Oversampling;

use crate::{
    Analysis, Bank, Cascade, ChannelOrder, Channelizer, Dc, Geometry, Inversion, Settings, SettingsError,
    Station, TimingSource, bank::check_step, designs::remembered_filter, inversion::check_gain,
};

const STATION_CHANNELS: usize = 1024;

/// Enough for the purity of the fine channels; the firmware has 18.
const STATION_TAPS_PER_CHANNEL: usize = 19;

impl Settings {
    /// The station's bank, if the settings name its channels.
    pub(crate) fn station(&self) -> Result<Option<Bank>, SettingsError> {
        let Some(range) = self.station_channels else {
            let has_parts = self.station_size.is_some()
                || self.station_filter.is_some()
                || self.station_deripple.is_some()
                || self.undo_stages == Some(2);
            let message =
                "there is only one filterbank: give --station-channels, or drop the other station settings";
            return if has_parts { Err(SettingsError::new("station_channels", message)) } else { Ok(None) };
        };
        let (channels, oversampling) = (
            self.station_size.unwrap_or(STATION_CHANNELS),
            self.station_oversampling.unwrap_or(Oversampling::STATION),
        );
        check_step(channels, oversampling).map_err(|error| SettingsError::new("station_size", error))?;
        if range.first.max(range.last) >= channels {
            return Err(SettingsError::new(
                "station_channels",
                format!("there are no station channels {range}: give a range within 0-{}", channels - 1),
            ));
        }
        let filter: Filter = match (&self.station_filter, &self.station_taps) {
            (Some(path), _) => ipfb_formats::taps::read(path, None).map_err(|error| error.to_string()),
            (None, Some(taps)) => Ok(taps.clone()),
            (None, None) => remembered_filter(
                Design::SingleStage { taps_per_channel: STATION_TAPS_PER_CHANNEL },
                channels,
                oversampling,
            )
            .map_err(|error| error.to_string()),
        }
        .map_err(|message| SettingsError::new("station_filter", message))?;
        let first_channel = range.first as i64 - if 2 * range.first < channels { 0 } else { channels as i64 };
        let kept_channels = Some((range.last + channels - range.first) % channels + 1);
        Bank { channelizer: Channelizer::Low, channels, kept_channels, first_channel, oversampling, filter }
            .checked()
            .map(Some)
    }

    /// The filterbanks that a signal goes through.
    pub fn cascade(&self) -> Result<Cascade, SettingsError> {
        let cascade = Cascade { station: self.station()?, bank: self.bank()? };
        crate::check_channel_count(cascade.output_channels())?;
        Ok(cascade)
    }

    /// The station's step, by which its input is faster than the last bank's.
    pub(crate) fn station_step(&self) -> usize {
        let oversampling = self.station_oversampling.unwrap_or(Oversampling::STATION);
        self.station_channels
            .map_or(1, |_| oversampling.critical(self.station_size.unwrap_or(STATION_CHANNELS)).max(1))
    }

    /// Turns the inversion of each station channel's fine channels into one that undoes the station's bank too.
    pub(crate) fn join_stations(&self, fine: Inversion, bank: Bank) -> Result<Inversion, SettingsError> {
        let (analysis, stations) = (&fine.analysis, fine.geometry.groups);
        let (fine_kept, fine_timing, step) = (analysis.kept_channels, analysis.timing(), bank.step());
        if analysis.order != ChannelOrder::Ascending || fine_kept * bank.channels != analysis.channels * step
        {
            let message = format!(
                "{fine_kept} of {} fine channels in {} order do not span exactly one station channel, so both filterbanks \
                 cannot be undone: use low-cbf, or --undo-stages 1",
                analysis.channels, analysis.order
            );
            return Err(SettingsError::new("undo_stages", message));
        }
        let groups = self.output_channels.unwrap_or(1);
        let joined = Geometry::group_size(stations, groups).map_err(|error| {
            SettingsError::new(
                "output_channels",
                format!("an output channel holds whole station channels, and {error}"),
            )
        })?;
        let timing = self.station_timing.unwrap_or(bank.timing());
        let whole = timing.followed_by(fine_timing, step);
        check_gain(whole.gain)?;
        let deripple =
            (self.station_deripple != Some(false) && self.deripple != Some(false)).then_some(bank.filter);
        deripple.iter().try_for_each(|filter| {
            crate::resolve::check_pass_band(filter, bank.channels, "station_filter")
        })?;
        Ok(Inversion {
            geometry: Geometry { channels: joined * fine_kept, groups, ..fine.geometry },
            dc: self.dc.unwrap_or(if joined == bank.channels { Dc::Centre } else { Dc::BandCentre }),
            station: Some(Station {
                channels: bank.channels,
                step,
                timing,
                deripple,
                fine_channels: analysis.channels,
                fine_kept,
                fine_timing,
            }),
            analysis: Analysis {
                channels: analysis.channels * step,
                kept_channels: stations * fine_kept,
                first_channel: bank.first_channel * fine_kept as i64 - (fine_kept / 2) as i64,
                timing: TimingSource::Stated(whole),
                ..analysis.clone()
            },
            ..fine
        })
    }
}
