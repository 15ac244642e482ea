//! Picks the channels that are inverted out of a recording's.

use std::ops::Range;

use ipfb_formats::{Reader, dada::Observation};
use ipfb_plan::{ChannelList, ChannelOrder, ChannelRange, Inversion, Settings, SettingsError};

use crate::{Error, header, in_file};

/// The channels that the user wants, numbered as in the file.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Only these are inverted.
    pub range: Option<ChannelRange>,
    /// These are replaced by zeros.
    pub zapped: Option<ChannelList>,
}

/// A checked selection.
pub(crate) struct Selection {
    /// The file's channels that are kept, in the order in which they are inverted.
    pub runs: Vec<Range<usize>>,
    pub zapped: Vec<Range<usize>>,
    /// The settings for the channels that are kept.
    pub settings: Settings,
    pub notes: Vec<String>,
    /// For a part of one bank in FFT order, how many channels above the file's first it starts.
    unwrapped_first: Option<i64>,
}

fn refuse(message: String) -> Error {
    SettingsError::new("channel_range", message).into()
}

impl Selection {
    pub fn new(reader: &Reader, settings: Settings, wanted: &Wanted) -> Result<Self, Error> {
        let (channels, full) = (reader.shape().channels, settings.with_preset());
        let zapped = wanted.zapped.clone().unwrap_or_default().within(channels, "zap_channels")?;
        let mut selection =
            Self { runs: Vec::new(), zapped, settings, notes: Vec::new(), unwrapped_first: None };
        // Where the file's first channel lies within its bank.
        let (per_bank, start) = (
            full.kept_channels.or(full.channels).filter(|&count| count > 0),
            header::start_channel(reader).map_err(in_file(reader))?,
        );
        let lead = per_bank.map_or(0, |per_bank| start.unwrap_or(0) % per_bank);
        let range = match (wanted.range, per_bank.filter(|_| start.is_some())) {
            (Some(range), _) => range,
            (None, Some(per_bank)) if lead > 0 || !channels.is_multiple_of(per_bank) => {
                let first = (per_bank - lead) % per_bank;
                let whole = channels.saturating_sub(first) / per_bank * per_bank;
                let range = if whole > 0 {
                    ChannelRange { first, last: first + whole - 1 }
                } else {
                    ChannelRange { first: 0, last: channels - 1 }
                };
                selection.notes.push(format!(
                    "only channels {range} are wanted, since the rest make no whole group (--channel-range)"
                ));
                range
            }
            (None, _) => {
                selection.runs.push(0..channels);
                return Ok(selection);
            }
        };
        if range.first.max(range.last) >= channels {
            return Err(refuse(format!(
                "there are no channels {range}: give a range within 0-{}",
                channels - 1
            )));
        }
        selection.cut(range, per_bank, lead)?;
        Ok(selection)
    }

    fn cut(
        &mut self,
        range @ ChannelRange { first, last }: ChannelRange,
        per_bank: Option<usize>,
        lead: usize,
    ) -> Result<(), Error> {
        self.runs.push(first..last + 1);
        let mut order = self.settings.channel_order.unwrap_or(ChannelOrder::Ascending);
        if let Some(per_bank) = per_bank {
            if first <= last && [first, last + 1].iter().all(|edge| (edge + lead).is_multiple_of(per_bank)) {
                return Ok(());
            }
            if (first + lead) / per_bank != (last + lead) / per_bank {
                let edge = ((first.min(last) + lead) / per_bank + 1) * per_bank - lead;
                return Err(refuse(format!(
                    "channels {range} cross from one filterbank into the next, which starts at channel {edge}: give a \
                     --channel-range within one, or of whole ones of {per_bank} channels"
                )));
            }
            let analysis =
                Settings { output_channels: None, undo_stages: Some(1), dm: None, ..self.settings.clone() }
                    .inversion(per_bank, 1)?
                    .inversion
                    .analysis;
            (order, self.settings.channels) = (analysis.order, Some(analysis.channels));
            if order == ChannelOrder::Fft {
                let (base, signed) = (first / per_bank * per_bank, |channel: usize| {
                    ((channel + per_bank / 2) % per_bank) as i64 - (per_bank / 2) as i64
                });
                if signed(first) > signed(last) {
                    let (top, bottom) = (base + per_bank.div_ceil(2) - 1, base + per_bank.div_ceil(2));
                    return Err(refuse(format!(
                        "channels {range} are not one band: in FFT order the band runs from channel {bottom} round to {top}, \
                         so give a range such as {}-{base}",
                        base + per_bank - 1
                    )));
                }
                self.unwrapped_first = Some(base as i64 + signed(first));
                if first > last {
                    self.runs = vec![first..base + per_bank, base..last + 1];
                }
            }
        }
        if order == ChannelOrder::Ascending && first > last {
            return Err(refuse(format!("channels {range} run backwards: give {last}-{first}")));
        }
        (self.settings.kept_channels, self.settings.channel_order) =
            (Some(self.count()), Some(ChannelOrder::Ascending));
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// The runs that hold these of the channels that are kept.
    pub fn part(&self, places: Range<usize>) -> Vec<Range<usize>> {
        let mut start = 0;
        let cut = |run: &Range<usize>| {
            let [first, end] = [places.start, places.end]
                .map(|place| run.start + place.saturating_sub(start).min(run.len()));
            start += run.len();
            (first < end).then_some(first..end)
        };
        self.runs.iter().filter_map(cut).collect()
    }

    /// Where each of the file's `channels` lies among those that are kept, unless it is dropped or zapped.
    pub fn places(&self, channels: usize) -> Vec<Option<usize>> {
        let mut places = vec![None; channels];
        self.runs
            .iter()
            .cloned()
            .flatten()
            .enumerate()
            .for_each(|(place, channel)| places[channel] = Some(place));
        self.zapped.iter().for_each(|run| places[run.clone()].fill(None));
        places
    }

    /// Moves FREQ and BW from the file's `channels`, to those that are inverted.
    pub fn narrow(&self, observation: &mut Observation, channels: usize, inversion: &Inversion) {
        let spacing = header::channel_spacing(observation, channels, inversion.geometry.oversampling);
        let (first, count) = (self.runs[0].start as i64, self.count() as i64);
        let half_channels = match (self.unwrapped_first, inversion.analysis.order) {
            (Some(first), _) => 2 * first + count - 1,
            (None, ChannelOrder::Fft) => 2 * first,
            (None, ChannelOrder::Ascending) => 2 * first + count - channels as i64,
        };
        observation.frequency =
            observation.frequency.take().map(|centre| centre + spacing.clone() * half_channels / 2);
        observation.bandwidth = Some(spacing * count);
    }
}
