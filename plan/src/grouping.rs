//! Decides which of an input's channels are joined.

use crate::{
    ChannelOrder, Geometry, RecordedBank, Result, check_channel_count, method::check_pass_band,
    nearest_divisors, refuse,
};

/// The channels in each output channel, and in each filterbank, of an input of this many.
pub(crate) fn grouping(
    bank: &RecordedBank,
    channels: usize,
    outputs: Option<usize>,
) -> Result<(usize, usize)> {
    check_channel_count(channels)?;
    let Some(per_bank) = bank.output_channels() else {
        let Some(outputs) = outputs else {
            let fitting = (1..=channels).rev().filter(|&group| channels.is_multiple_of(group));
            refuse!(
                "channels",
                "nothing says which of the {channels} channels belong together: give --kept-channels with the size of a \
                 group ({}), or --output-channels with their number",
                Vec::from_iter(fitting.take(40).map(|group| group.to_string())).join(", ")
            );
        };
        return Geometry::group_size(channels, outputs).map(|joined| (joined, joined));
    };
    if !channels.is_multiple_of(per_bank) {
        let cause =
            format!("the input has {channels} channels, and the settings describe filterbanks of {per_bank}");
        refuse!("channels", "{cause}: {}", other_banks(bank, channels));
    }
    let banks = channels / per_bank;
    let outputs = outputs.unwrap_or(banks);
    let (_, order) = bank.layout(per_bank)?;
    let cause = if outputs == 0 || !channels.is_multiple_of(outputs) {
        format!("{channels} channels do not split into {outputs} equal output channels")
    } else if !outputs.is_multiple_of(banks) {
        format!(
            "an output channel of {} channels would straddle filterbanks of {per_bank}",
            channels / outputs
        )
    } else if order.is_cut() && outputs != banks {
        format!(
            "a filterbank in {order} order makes one output channel, unless --channel-range takes a part of it"
        )
    } else {
        return Ok((channels / outputs, per_bank));
    };
    let works = |count: usize| count.is_multiple_of(banks) && order.can_split(count / banks);
    refuse!("output_channels", "{cause}: use {}", nearest_divisors(channels, outputs, works))
}

/// The flags that would make one bank of an input of this many channels.
fn other_banks(bank: &RecordedBank, channels: usize) -> String {
    let suits_taps = |size| {
        bank.is_designed
            || bank.filter.as_ref().is_none_or(|filter| check_pass_band(filter, size, "filter").is_ok())
    };
    let mut remedies = Vec::new();
    let resized = RecordedBank { channels: Some(channels), ..bank.clone() };
    if bank.kept_channels.is_none() && resized.layout(channels).is_ok() && suits_taps(channels) {
        remedies.push(format!("--channels {channels}"));
    }
    let part = RecordedBank { kept_channels: Some(channels), ..bank.clone() };
    let ascending = RecordedBank { order: Some(ChannelOrder::Ascending), ..part.clone() };
    if ascending.layout(channels).is_ok() {
        let order = if part.layout(channels).is_ok() { "" } else { " --channel-order ascending" };
        remedies.push(format!("--kept-channels {channels}{order} if they are part of a larger bank"));
    }
    if remedies.is_empty() {
        return "give the settings of the filterbank that made it".into();
    }
    format!("give {}", remedies.join(", or "))
}
