//! What the name of an SKA beamformer says of a recording, where its header says nothing.

use crate::{Alignment, ChannelRange, ChannelSelection, Channelizer, RecordedBank};

/// The channels that SKA-Mid keeps of each frequency slice.
const SLICE_CHANNELS: usize = 3700;

/// The beamformer whose channels the SKA's voltage recorder has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beamformer {
    /// 216 of 256 channels from each station channel.
    LowCbf,
    /// 3,700 of 4,096 channels from each frequency slice, which together form one even grid.
    MidCbf,
}

impl Beamformer {
    /// The convention of its filterbank.
    pub fn channelizer(self) -> Channelizer {
        match self {
            Self::LowCbf => Channelizer::LowCbf,
            Self::MidCbf => Channelizer::Mid,
        }
    }

    /// M of its filterbank.
    pub fn channels(self) -> usize {
        match self {
            Self::LowCbf => 256,
            Self::MidCbf => 4096,
        }
    }
}

impl RecordedBank {
    /// This station's bank as a telescope runs it: with the delay of its own taps, or else of SKA-Low's.
    ///
    /// Those are 18 for each channel, with their centre in the middle.
    pub fn at_telescope(self, gain: f64) -> Self {
        let usual = 9.0 * self.channels.unwrap_or_default() as f64;
        let delay = self.filter.as_ref().map_or(usual, |filter| filter.centre());
        self.with_alignment(Alignment { delay, mixer_origin: 0, gain })
    }

    /// Chooses the groups among the `recorded` channels of SKA-Mid, any run of which can be joined.
    pub(crate) fn group_slices(
        &mut self,
        recorded: usize,
        outputs: Option<usize>,
        selection: &mut ChannelSelection,
        assumptions: &mut Vec<String>,
    ) {
        let size = self.channels.unwrap_or(Beamformer::MidCbf.channels());
        let slice = size.clamp(1, SLICE_CHANNELS);
        let before_first_slice = (slice - self.start_channel.unwrap_or(0) % slice) % slice;
        let (kept, start) = match (self.kept_channels, selection.range, outputs) {
            (Some(kept), ..) => (kept, 0),
            (None, None, Some(outputs)) if (1..=recorded).contains(&outputs) => {
                let remainder = recorded % outputs;
                if remainder > 0 {
                    let range =
                        *selection.range.insert(ChannelRange { first: 0, last: recorded - remainder - 1 });
                    assumptions.push(format!(
                        "only channels {range} are wanted, since {outputs} equal output channels leave a remainder \
                         of {remainder} (--channel-range)"
                    ));
                }
                (recorded / outputs, 0)
            }
            (None, None, None) if recorded > size && recorded >= before_first_slice + slice => {
                assumptions.push(format!(
                    "each output channel is a frequency slice of {slice} channels, counted from START_CHANNEL \
                     (--output-channels)"
                ));
                (slice, self.start_channel.unwrap_or(0))
            }
            _ => (recorded, 0),
        };
        self.kept_channels = Some(kept);
        self.start_channel = Some(start);
    }
}
