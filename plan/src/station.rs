//! Undoes a station's filterbank in the same inversion as the one that follows it.

use ipfb_filters::Filter;

use crate::{
    Alignment, AlignmentSource, Analysis, ChannelOrder, Choices, Dc, Geometry, Inversion, RecordedBank,
    Result, SettingsError, check_decimation, method::check_pass_band, require,
};

/// The station's part in an inversion that undoes both filterbanks.
///
/// The fine channels of neighbouring station channels form one even grid, so the rest of the inversion sees one
/// bank of M = S₁M₂ channels. What is left over is a factor that repeats for each station channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Station {
    /// M₁: the station's FFT length.
    pub channels: usize,
    /// S₁: the station's decimation.
    pub decimation: usize,
    /// The station's τ₁, φ₁ and G₁.
    pub alignment: Alignment,
    /// The filter whose pass-band ripple is corrected, if it is.
    pub deripple: Option<Filter>,
    /// M₂: the second bank's FFT length.
    pub fine_channels: usize,
    /// The fine channels that are kept of each station channel.
    pub fine_kept: usize,
    /// The second bank's τ₂, φ₂ and G₂.
    pub fine_alignment: Alignment,
}

impl Inversion {
    /// Turns the inversion of each station channel's fine channels into one that undoes the station's bank too.
    pub(crate) fn with_station(
        self,
        station: &RecordedBank,
        choices: &Choices,
        assumptions: &mut Vec<String>,
    ) -> Result<Self> {
        let channels = station.channels.ok_or_else(|| SettingsError::missing("station_size", "1024"))?;
        let decimation = check_decimation(channels, station.ratio()?)?;
        let Analysis { channels: fine_channels, kept_channels: fine_kept, order, .. } = self.analysis;
        require!(
            order == ChannelOrder::Ascending && fine_kept * channels == fine_channels * decimation,
            "undo_stages",
            "{fine_kept} of {fine_channels} fine channels in {order} order do not span exactly one station channel, so both \
             filterbanks cannot be undone: use --undo-stages 1, with no --station-filter"
        );
        require!(
            self.geometry.groups <= channels,
            "station_size",
            "the input has {} station channels, and the station only {channels}: drop --station-size",
            self.geometry.groups
        );
        // Station channels that nobody has named are joined only on request.
        let usual_groups = if station.kept_channels.is_some() { 1 } else { self.geometry.groups };
        let groups = choices.output_channels.unwrap_or(usual_groups);
        let joined = Geometry::group_size(self.geometry.groups, groups)
            .map_err(|error| format!("an output channel holds whole station channels, and {error}"))
            .map_err(|message| SettingsError::new("output_channels", message))?;
        let alignment = station.alignment(channels, assumptions)?.alignment();
        if station.is_designed && station.delay.is_none() {
            let delay = alignment.delay;
            assumptions.push(format!(
                "the station's filter is the one that `ipfb channelize` designs, with a delay of {delay} \
                 (--station-filter, --station-delay)"
            ));
        }
        if station.filter.is_none() && choices.deripples_station {
            assumptions
                .push("there are no station taps, so the station's ripple stays (--station-filter)".into());
        }
        let fine_alignment = self.analysis.alignment();
        let deripple = station.filter.clone().filter(|_| choices.deripples_station);
        deripple.iter().try_for_each(|filter| check_pass_band(filter, channels, "station_filter"))?;
        let first_channel = station.first_channel.unwrap_or(0);
        let of_both = alignment.followed_by(fine_alignment, decimation).checked()?;
        let station =
            Station { channels, decimation, alignment, deripple, fine_channels, fine_kept, fine_alignment };
        Ok(Self {
            geometry: Geometry { channels: joined * fine_kept, groups, ..self.geometry },
            dc: choices.dc.unwrap_or(if joined == channels { Dc::Centre } else { Dc::BandCentre }),
            station: Some(station),
            analysis: Analysis {
                channels: fine_channels * decimation,
                kept_channels: self.geometry.groups * fine_kept,
                first_channel: first_channel * fine_kept as i64 - (fine_kept / 2) as i64,
                alignment: AlignmentSource::Stated(of_both),
                ..self.analysis
            },
            ..self
        })
    }
}
