//! Picks the channels that are inverted out of a recording's.

use std::ops::Range;

use crate::{ChannelList, ChannelOrder, ChannelRange, RecordedBank, Result, refuse, require};

/// The channels that the user wants, numbered as in the recording.
#[derive(Clone, Debug, Default)]
pub struct ChannelSelection {
    /// Only these are inverted.
    pub range: Option<ChannelRange>,
    /// These are replaced by zeros.
    pub zapped: Option<ChannelList>,
}

/// A checked [`ChannelSelection`].
#[derive(Clone, Debug)]
pub struct Selected {
    /// The recording's channels that are kept, in the order in which they are inverted.
    pub runs: Vec<Range<usize>>,
    /// The recording's channels that are replaced by zeros.
    pub zapped: Vec<Range<usize>>,
    /// For a part of one bank that does not ascend: that bank's order, and how many channels up the part starts.
    ///
    /// They count from the recording's first channel in FFT order, and otherwise from its lowest.
    unwrapped: Option<(ChannelOrder, i64)>,
}

const KEY: &str = "channel_range";

impl Selected {
    /// The selection from a recording of this many `channels` of `bank`, and the bank as those that are kept show it.
    pub(crate) fn new(
        wanted: &ChannelSelection,
        channels: usize,
        bank: &RecordedBank,
        assumptions: &mut Vec<String>,
    ) -> Result<(Self, RecordedBank)> {
        let zapped = wanted.zapped.clone().unwrap_or_default().within(channels, "zap_channels")?;
        let mut selected = Self { runs: vec![0..channels; 1], zapped, unwrapped: None };
        let per_bank = bank.output_channels().filter(|&count| count > 0);
        // Where the recording's first channel lies within its bank.
        let lead = per_bank.map_or(0, |per_bank| bank.start_channel.unwrap_or(0) % per_bank);
        let range = match (wanted.range, per_bank.filter(|_| bank.start_channel.is_some())) {
            (Some(range), _) => range,
            (None, Some(per_bank)) if lead > 0 || !channels.is_multiple_of(per_bank) => {
                let first = (per_bank - lead) % per_bank;
                match channels.saturating_sub(first) / per_bank * per_bank {
                    0 => ChannelRange { first: 0, last: channels - 1 },
                    whole => {
                        let range = ChannelRange { first, last: first + whole - 1 };
                        assumptions.push(format!(
                            "only channels {range} are wanted, since the other {} make no whole group (--channel-range)",
                            channels - whole
                        ));
                        range
                    }
                }
            }
            (None, _) => return Ok((selected, bank.clone())),
        };
        let ChannelRange { first, last } = range;
        if first.max(last) >= channels {
            refuse!(KEY, "there are no channels {range}: give a range within 0-{}", channels - 1);
        }
        selected.runs[0] = first..last + 1;
        let mut bank = bank.clone();
        if let Some(per_bank) = per_bank {
            if first <= last && [first, last + 1].iter().all(|edge| (edge + lead).is_multiple_of(per_bank)) {
                return Ok((selected, bank));
            }
            let (size, order) = bank.layout(per_bank)?;
            let next_bank = ((first.min(last) + lead) / per_bank + 1) * per_bank - lead;
            if first.max(last) >= next_bank {
                // Only a whole bank is sure to be one band, unless it ascends.
                let start = if order == ChannelOrder::Ascending {
                    first.min(last)
                } else {
                    next_bank.saturating_sub(per_bank)
                };
                refuse!(
                    KEY,
                    "channels {range} cross from one filterbank into the next, which starts at channel {next_bank}: give \
                     whole ones of {per_bank} channels, or a range within one, such as --channel-range {start}-{}",
                    next_bank - 1
                );
            }
            bank.channels = Some(size);
            if order != ChannelOrder::Ascending {
                require!(
                    lead == 0 && next_bank <= channels,
                    "channel_order",
                    "the input has only a part of a filterbank, which cannot be in {order} order: use --channel-order ascending"
                );
                selected.unwrap(range, order, per_bank)?;
            }
        }
        let is_forwards = first <= last || selected.unwrapped.is_some();
        require!(is_forwards, KEY, "channels {range} run backwards: give {last}-{first}");
        let kept_channels = Some(selected.count());
        Ok((selected, RecordedBank { kept_channels, order: Some(ChannelOrder::Ascending), ..bank }))
    }

    /// Takes a range of one bank that starts at zero frequency. The range may run through that.
    fn unwrap(&mut self, range: ChannelRange, order: ChannelOrder, per_bank: usize) -> Result<()> {
        let ChannelRange { first, last } = range;
        let base = first / per_bank * per_bank;
        let lowest = order.lowest(per_bank) % per_bank;
        let above_lowest = |channel: usize| (channel + per_bank - lowest) % per_bank;
        require!(
            above_lowest(first) <= above_lowest(last),
            KEY,
            "channels {range} are not one band: in {order} order the band runs from channel {} round to {}, so give a \
             range such as {}-{base}",
            base + lowest,
            base + (lowest + per_bank - 1) % per_bank,
            base + per_bank - 1
        );
        let origin = if order == ChannelOrder::Fft { order.lowest_number(per_bank) } else { 0 };
        self.unwrapped = Some((order, (base + above_lowest(first)) as i64 + origin));
        if first > last {
            self.runs = vec![first..base + per_bank, base..last + 1];
        }
        Ok(())
    }

    /// How many channels are kept.
    pub fn count(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// The runs of the recording's channels that hold these `places` among those that are kept.
    pub fn runs_of(&self, places: Range<usize>) -> Vec<Range<usize>> {
        let mut start = 0;
        let cut = |run: &Range<usize>| {
            let channel = |place: usize| run.start + place.saturating_sub(start).min(run.len());
            let part = channel(places.start)..channel(places.end);
            start += run.len();
            (!part.is_empty()).then_some(part)
        };
        self.runs.iter().filter_map(cut).collect()
    }

    /// Where each of the recording's `channels` lies among those that are kept, unless it is dropped or zapped.
    pub fn places(&self, channels: usize) -> Vec<Option<usize>> {
        let mut places = vec![None; channels];
        for (place, channel) in self.runs.iter().cloned().flatten().enumerate() {
            places[channel] = Some(place);
        }
        self.zapped.iter().for_each(|run| places[run.clone()].fill(None));
        places
    }

    /// The order of the recording's channels, if those that are kept have this one.
    pub(crate) fn recorded_order(&self, order: ChannelOrder) -> ChannelOrder {
        self.unwrapped.map_or(order, |(recorded, _)| recorded)
    }

    /// From the frequency of the recording's `channels` to that of those that are kept, which have this order.
    pub(crate) fn half_channels(&self, channels: usize, order: ChannelOrder) -> i64 {
        let count = self.count() as i64;
        let first = self.unwrapped.map_or(self.runs[0].start as i64, |(_, first)| first);
        match (self.recorded_order(order), order) {
            (_, ChannelOrder::Fft) => 2 * first,
            (ChannelOrder::Fft, _) => 2 * first + count - 1,
            _ => 2 * first + count - channels as i64,
        }
    }
}
