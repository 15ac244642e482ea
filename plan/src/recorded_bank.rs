use ipfb_filters::Filter;
use ipfb_signal::{Oversampling, significant};

use crate::{
    Alignment, AlignmentSource, Beamformer, ChannelOrder, Channelizer, Dc, Filterbank, Result, SettingsError,
    filterbank::check_gain, refuse, require,
};

/// M, and the order of the channels that are kept.
pub(crate) type Layout = (usize, ChannelOrder);

/// What a header or a user says of a filterbank, any part of which may be unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordedBank {
    /// The name of its convention.
    pub channelizer: Option<Channelizer>,
    /// The SKA's beamformer that it is part of, if the recording is that one's own.
    pub beamformer: Option<Beamformer>,
    /// M: its FFT length.
    pub channels: Option<usize>,
    /// How many of those channels it kept.
    pub kept_channels: Option<usize>,
    /// The signed number of the lowest of them. By default they are the central ones.
    pub first_channel: Option<i64>,
    /// For a recording that need not hold whole banks: the number of its first channel among those of all the banks.
    pub start_channel: Option<usize>,
    /// The oversampling ratio ν/δ.
    pub oversampling: Option<Oversampling>,
    /// The order of the channels that it kept.
    pub order: Option<ChannelOrder>,
    /// The frequency that an inversion makes zero by default, where the usual rule does not hold.
    pub dc: Option<Dc>,
    /// The prototype filter.
    pub filter: Option<Filter>,
    /// Whether that filter was designed here, and so only stands in for a recording's own.
    pub is_designed: bool,
    /// τ of its [`Alignment`].
    pub delay: Option<f64>,
    /// φ of its [`Alignment`].
    pub mixer_origin: Option<i64>,
    /// G of its [`Alignment`].
    pub gain: Option<f64>,
}

impl From<&Filterbank> for RecordedBank {
    fn from(bank: &Filterbank) -> Self {
        let known = Self {
            channelizer: Some(bank.channelizer),
            channels: Some(bank.channels),
            kept_channels: Some(bank.output_channels()),
            first_channel: Some(bank.first_channel),
            oversampling: Some(bank.oversampling),
            order: Some(bank.order()),
            filter: Some(bank.filter.clone()),
            ..Self::default()
        };
        known.with_alignment(bank.alignment())
    }
}

impl RecordedBank {
    /// The same bank with all of its alignment stated.
    pub fn with_alignment(self, Alignment { delay, mixer_origin, gain }: Alignment) -> Self {
        Self { delay: Some(delay), mixer_origin: Some(mixer_origin), gain: Some(gain), ..self }
    }

    /// The bank's alignment, if all of that is stated.
    pub fn stated_alignment(&self) -> Option<Alignment> {
        Some(Alignment { delay: self.delay?, mixer_origin: self.mixer_origin?, gain: self.gain? })
    }

    pub(crate) fn alignment_over(&self, fallback: Alignment) -> Result<Alignment> {
        self.gain.map_or(Ok(()), |gain| check_gain(gain, "give a --gain within it"))?;
        let delay = self.delay.unwrap_or(fallback.delay);
        let mixer_origin = self.mixer_origin.unwrap_or(fallback.mixer_origin);
        Alignment { delay, mixer_origin, gain: self.gain.unwrap_or(fallback.gain) }.checked()
    }

    /// The bank's oversampling ratio, which nothing can stand in for.
    pub fn ratio(&self) -> Result<Oversampling> {
        self.oversampling.ok_or_else(|| SettingsError::missing("oversampling", "4/3"))
    }

    /// The channels that it gives, if that is known.
    pub fn output_channels(&self) -> Option<usize> {
        self.kept_channels.or(self.channels)
    }

    /// The signed number of the lowest of the `kept` channels that it gives.
    pub(crate) fn first_of(&self, kept: usize) -> i64 {
        self.first_channel.unwrap_or(self.order.unwrap_or(ChannelOrder::Ascending).lowest_number(kept))
    }

    /// M and the order of a bank that gives `kept` channels, with the likeliest for whichever is unknown.
    pub(crate) fn layout(&self, kept: usize) -> Result<Layout> {
        let ratio = self.ratio()?;
        let is_cut = self.order.is_some_and(ChannelOrder::is_cut);
        (self.channels.is_some() || !is_cut).ok_or_else(|| SettingsError::missing("channels", "256"))?;
        crate::check_channel_count(kept.max(1))?;
        // A count that gives no whole decimation cannot be all of a bank.
        let channels = self.channels.unwrap_or(kept.next_multiple_of(ratio.numerator()));
        crate::check_decimation(channels, ratio)?;
        self.channelizer.map_or(Ok(()), |name| name.check_sizes(channels, ratio))?;
        let fits = kept > 0 && (kept <= channels || self.beamformer == Some(Beamformer::MidCbf));
        require!(fits, "kept_channels", "{kept} channels cannot be kept of {channels}: keep 1 to {channels}");
        let is_whole =
            if self.channelizer.is_some() { self.kept_channels.is_none() } else { kept == channels };
        let order = self.order.unwrap_or(if is_whole { ChannelOrder::Fft } else { ChannelOrder::Ascending });
        if order == ChannelOrder::Fft && kept != channels {
            let cause = format!("FFT order needs all {channels} channels, and there are {kept}");
            refuse!("channel_order", "{cause}: use --channel-order ascending, or --channel-order fft-cut");
        }
        require!(
            !is_cut || kept < channels,
            "channel_order",
            "{order} order leaves channels out, and all {channels} are kept: use --channel-order fft"
        );
        Ok((channels, order))
    }

    /// The bank itself, in its channelizer's own convention. Its name, sizes and taps must be known.
    pub fn filterbank(&self) -> Result<Filterbank> {
        let channelizer = self.channelizer.ok_or_else(|| SettingsError::missing("channelizer", "low"))?;
        let channels = self.channels.ok_or_else(|| SettingsError::missing("channels", "256"))?;
        let kept = self.kept_channels.unwrap_or(channels);
        let (_, order) = self.layout(kept)?;
        let filter = self.filter.clone().ok_or_else(|| SettingsError::missing("filter", "taps.txt"))?;
        let whole = Filterbank::new(channelizer, channels, self.ratio()?, filter)?;
        let first_channel = self.first_of(kept);
        Ok(match order {
            ChannelOrder::Fft => whole,
            _ => Filterbank { kept_channels: Some(kept), kept_order: order, first_channel, ..whole },
        })
    }

    /// Its alignment if it has M `channels`: as stated, or else from its convention, or else assumed.
    pub(crate) fn alignment(&self, channels: usize, assumed: &mut Vec<String>) -> Result<AlignmentSource> {
        let has_phase = self.delay.is_some() || self.mixer_origin.is_some();
        // A beamformer sets its own level, whatever the scale of its taps.
        let levelled = self.beamformer.map(|_| channels as f64);
        if self.channelizer.is_some() && self.stated_alignment().is_none() {
            let bank = Self { channels: Some(channels), ..self.clone() }.filterbank()?;
            if !has_phase && self.gain.or(levelled).is_none() {
                return Ok(AlignmentSource::Derived(bank));
            }
            let own = bank.alignment();
            let own = Alignment { gain: levelled.unwrap_or(own.gain), ..own };
            return self.alignment_over(own).map(AlignmentSource::Stated);
        }
        let gain = levelled.unwrap_or(channels as f64 * self.filter.as_ref().map_or(1.0, Filter::sum));
        if !has_phase {
            assumed.push("the mixers have zero phase at the observation's start (--delay)".into());
        }
        if self.gain.is_none() {
            assumed.push(format!("the channelizer's gain is {} (--gain)", significant(gain)));
        }
        self.alignment_over(Alignment { delay: 0.0, mixer_origin: 0, gain }).map(AlignmentSource::Stated)
    }
}
