//! Undoes a station's filterbank in the same inversion as the one that follows it.

use ipfb_filters::Filter;

use crate::{
    Alignment, AlignmentSource, Analysis, ChannelOrder, Choices, Dc, Geometry, Inversion, RecordedBank,
    Result, SettingsError, method::check_pass_band, require,
};

/// The station's part in an inversion that undoes both filterbanks.
///
/// The fine channels of neighbouring station channels form one even grid, so the rest of the inversion sees one
/// bank of M = S₁M₂ channels. What is left over is a factor that repeats for each station channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Station {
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
    pub(crate) fn with_station(self, station: &RecordedBank, choices: &Choices) -> Result<Self> {
        let bank = station.filterbank()?;
        let decimation = bank.decimation();
        let Analysis { channels: fine_channels, kept_channels: fine_kept, order, .. } = self.analysis;
        require!(
            order == ChannelOrder::Ascending && fine_kept * bank.channels == fine_channels * decimation,
            "undo_stages",
            "{fine_kept} of {fine_channels} fine channels in {order} order do not span exactly one station channel, so both \
             filterbanks cannot be undone: use low-cbf, or --undo-stages 1"
        );
        let groups = choices.output_channels.unwrap_or(1);
        let joined = Geometry::group_size(self.geometry.groups, groups)
            .map_err(|error| format!("an output channel holds whole station channels, and {error}"))
            .map_err(|message| SettingsError::new("output_channels", message))?;
        let alignment = station.alignment_over(bank.alignment())?;
        let fine_alignment = self.analysis.alignment();
        let deripple = choices.deripples_station.then_some(bank.filter);
        deripple.iter().try_for_each(|filter| check_pass_band(filter, bank.channels, "station_filter"))?;
        let of_both = alignment.followed_by(fine_alignment, decimation).checked()?;
        let station = Station { decimation, alignment, deripple, fine_channels, fine_kept, fine_alignment };
        Ok(Self {
            geometry: Geometry { channels: joined * fine_kept, groups, ..self.geometry },
            dc: choices.dc.unwrap_or(if joined == bank.channels { Dc::Centre } else { Dc::BandCentre }),
            station: Some(station),
            analysis: Analysis {
                channels: fine_channels * decimation,
                kept_channels: self.geometry.groups * fine_kept,
                first_channel: bank.first_channel * fine_kept as i64 - (fine_kept / 2) as i64,
                alignment: AlignmentSource::Stated(of_both),
                ..self.analysis
            },
            ..self
        })
    }
}
