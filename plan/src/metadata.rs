//! All that is known of a recording beside its samples, whatever file it is in.

use ipfb_signal::{Exact, SampleFormat, Shape};
use serde::{Deserialize, Serialize};

use crate::{
    Alignment, Cascade, ChannelOrder, Filterbank, Observation, Placement, RecordedBank, Result, SettingsError,
};
use crate::{observation::Grid, recorded_bank::Layout, require};

/// The description of a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// The recording's size and sample format.
    pub shape: Shape,
    /// Whether as an array it has a dimension for channels, and one for polarisations, even if there is only one.
    pub axes: [bool; 2],
    /// What its values were multiplied by to store them as integers, or 1.
    pub scale: f64,
    /// The recording's time and its place in the sky.
    pub observation: Observation,
    /// The filterbanks that it has passed, in their order.
    #[serde(skip)]
    pub filterbanks: Vec<RecordedBank>,
    /// How many channels an inversion has joined into each of its own.
    pub joined_channels: Option<usize>,
    /// Whether zero frequency is at the edge of each channel of complex samples, and not in its middle.
    pub is_zero_at_edge: bool,
    /// The DM that has been removed, and the frequency in MHz to which its first channel's arrival times refer.
    pub removed_dm: Option<(f64, Option<f64>)>,
    /// How its bandwidth disagrees with its sample time, and what would settle that, once its spectra have been placed.
    #[serde(skip)]
    pub bandwidth_doubt: Option<String>,
    /// Its header's keys, which are carried into what is made from it unless the fields above say otherwise.
    pub keys: Vec<(String, String)>,
}

impl Metadata {
    /// Samples of which only the shape is known.
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            axes: [false; 2],
            scale: 1.0,
            observation: Observation::default(),
            filterbanks: Vec::new(),
            joined_channels: None,
            is_zero_at_edge: false,
            removed_dm: None,
            bandwidth_doubt: None,
            keys: Vec::new(),
        }
    }

    /// The station's bank if there are two, and the last.
    pub(crate) fn last_banks(&self) -> (Option<&RecordedBank>, RecordedBank) {
        let mut banks = self.filterbanks.iter().rev();
        let last = banks.next().cloned().unwrap_or_default();
        (banks.next(), last)
    }

    /// Places a time series, which a station with this `decimation`, or 1, will split before the last filterbank does.
    ///
    /// Each of its channels is `width` times the sample rate wide, unless the recording says.
    pub fn place_series(&mut self, stated: &Placement, decimation: usize, width: Exact) {
        let Shape { channels, is_real, .. } = self.shape;
        // Real samples start at the edge of their band.
        let is_from_edge = is_real || self.is_zero_at_edge;
        let to_zero = Exact::ratio(1 - channels as i128 - i128::from(is_from_edge), 2 * channels as i128);
        let grid = Grid { decimation: Exact::from(1) / decimation, width: width * channels, to_zero };
        self.observation.place(&Placement { first_spectrum: None, ..stated.clone() }, grid);
    }

    /// Places spectra that come from banks of M channels, each of which kept `kept` in this order.
    pub(crate) fn place_banks(&mut self, stated: &Placement, layout: Layout, kept: usize) -> Result<()> {
        let (size, order) = layout;
        let (station, bank) = self.last_banks();
        let ratio = bank.ratio()?;
        let channels = self.shape.channels as i64;
        let in_bank = bank.first_of(kept) + (bank.start_channel.unwrap_or(0) % kept) as i64;
        let first = in_bank + station.and_then(|station| station.first_channel).unwrap_or(0) * kept as i64;
        let half_channels = if order == ChannelOrder::Fft { 0 } else { 1 - channels - 2 * first };
        let decimation = Exact::from(ratio.critical(size));
        let width = Exact::from(channels) * ratio.denominator() / ratio.numerator();
        let to_zero = Exact::from(half_channels) / (2 * channels);
        let disagreement = self.observation.disagreement(&width).filter(|_| stated.sample_time.is_none());
        self.bandwidth_doubt = disagreement.zip(self.observation.bandwidth.as_ref()).map(|(cause, bandwidth)| {
            let by_bandwidth = &width / bandwidth.abs();
            let by_sample_time = self.observation.sample_time.clone().unwrap_or_default();
            let [first, second] = [by_sample_time, by_bandwidth].map(|time| (time / &decimation).to_f64());
            format!("{cause}: give --sample-time {first} if TSAMP is right, or --sample-time {second} if BW is")
        });
        self.observation.place(stated, Grid { decimation, width, to_zero });
        Ok(())
    }

    /// Places spectra, and states all that follows from the name of their last filterbank.
    pub fn place_spectra(&mut self, stated: &Placement) -> Result<()> {
        let (_, bank) = self.last_banks();
        let can_be_timed = bank.channels.is_some() || stated.sample_time.is_none();
        can_be_timed.ok_or_else(|| SettingsError::missing("channels", "256"))?;
        let kept = bank.output_channels().unwrap_or(self.shape.channels);
        let layout @ (size, order) = bank.layout(kept)?;
        self.place_banks(stated, layout, kept)?;
        let alignment = bank.alignment(size, &mut Vec::new())?.alignment();
        if let Some(last) = self.filterbanks.last_mut().filter(|last| last.channelizer.is_some()) {
            *last = RecordedBank { kept_channels: Some(kept), order: Some(order), ..bank }
                .with_alignment(alignment);
        }
        Ok(())
    }

    /// Checks that the spectra, once they have been placed, have a bandwidth that dedispersion can rely on.
    pub fn check_bandwidth(&self) -> Result<()> {
        self.bandwidth_doubt.as_ref().map_or(Ok(()), |doubt| Err(SettingsError::new("sample_time", doubt)))
    }

    /// The `cascade` as it splits these samples.
    ///
    /// Where zero frequency is at their edge, channels ascend from it, and those that are kept lie around the middle.
    pub fn fit(&self, cascade: Cascade) -> Result<Cascade> {
        let mut cascade = cascade.for_input(self.shape)?;
        if self.is_zero_at_edge && cascade.station.is_none() {
            let cause = "the input's zero frequency is at its edge, so no channels lie below it";
            require!(
                !cascade.bank.order().is_cut(),
                "channel_order",
                "{cause}: use --channel-order ascending"
            );
            let kept = cascade.bank.output_channels();
            cascade.bank.first_channel = (cascade.bank.channels / 2 - kept / 2) as i64;
            cascade.bank.kept_channels = Some(kept);
        }
        Ok(cascade)
    }

    /// The description of what `cascade` makes of each channel, in this format.
    pub fn channelized(mut self, cascade: &Cascade, given: &Placement, format: SampleFormat) -> Result<Self> {
        let first = cascade.station.as_ref().unwrap_or(&cascade.bank);
        let width = match self.shape {
            Shape { channels: 2.., .. } => Exact::from(first.output_channels()) / first.channels,
            Shape { is_real, .. } => Exact::ratio(1, 1 + i128::from(is_real)),
        };
        self.place_series(given, cascade.decimation() / cascade.bank.decimation(), width);
        let shape = cascade.output_shape(self.shape, format);
        self.filterbanks.retain(|bank| bank.oversampling.is_some());
        let mut samples_before =
            if self.filterbanks.is_empty() { 0 } else { self.observation.samples_before };
        // A ratio alone describes no filterbank that could be undone, and DSPSR takes the first that is listed.
        self.filterbanks.retain(|bank| bank.output_channels().is_some());
        for bank in cascade.banks() {
            self.observation = self.observation_through(bank)?;
            let channels = self.shape.channels * bank.output_channels();
            self.shape = Shape { channels, is_real: false, ..shape };
            self.is_zero_at_edge = false;
            // The earlier bank's phases count from the observation's start, so this one's times must too.
            let alignment = bank.alignment().later_by(std::mem::take(&mut samples_before))?;
            self.filterbanks.push(RecordedBank::from(bank).with_alignment(alignment));
        }
        self.observation.advance(cascade.first_spectrum);
        self.observation.samples_before = cascade.first_spectrum;
        Ok(Self { axes: [true, self.axes[1]], ..self })
    }

    fn observation_through(&self, bank: &Filterbank) -> Result<Observation> {
        let input = &self.observation;
        let (Some(sample_time), Some(whole)) = (&input.sample_time, &input.bandwidth) else {
            return Ok(input.clone());
        };
        let coarse = self.shape.channels as i64;
        let kept = bank.output_channels() as i64;
        let spacing = Exact::from(if whole.is_negative() { -1 } else { 1 }) / (sample_time * bank.channels);
        let bandwidth = &spacing * (kept * coarse);
        let is_in_fft_order = self.last_banks().1.order == Some(ChannelOrder::Fft);
        let is_even = (whole - &bandwidth).abs() * 1_000_000 < bandwidth.abs();
        let fitting = whole / (&spacing * coarse);
        let remedy = match fitting
            .round()
            .to_i64()
            .filter(|&count| (fitting - count).abs() * 1_000_000 < count.into())
        {
            Some(count) if count <= bank.channels as i64 && !is_in_fft_order => {
                format!("use --kept-channels {count}, or ")
            }
            _ => String::new(),
        };
        require!(
            coarse == 1 || (is_even && !is_in_fft_order),
            "kept_channels",
            "{kept} of {} channels from each of these {coarse} would not form the even, ascending grid that a header \
             describes: {remedy}write a .npy file",
            bank.channels
        );
        let half_channels = match bank.order() {
            ChannelOrder::Fft => Exact::from(kept * (1 - coarse)),
            // Real samples start at the band's edge, which becomes the first channel's centre.
            ChannelOrder::Ascending if self.shape.is_real => {
                Exact::from(2 * kept - 2 - bank.channels as i64) / 2
            }
            _ if self.is_zero_at_edge => {
                let size = bank.channels as i64;
                Exact::from(2 * bank.first_channel.rem_euclid(size) + kept - 1 - size)
            }
            _ => Exact::from(2 * bank.first_channel + kept - 1),
        };
        let mut delayed = input.clone();
        delayed.advance(Exact::from((2.0 * bank.alignment().delay) as i64) / 2);
        let sample_time = Some(sample_time * bank.decimation());
        let frequency = delayed.frequency.map(|frequency| frequency + half_channels * spacing / 2);
        Ok(Observation { samples_before: 0, sample_time, frequency, bandwidth: Some(bandwidth), ..delayed })
    }
}

impl Alignment {
    /// The same alignment, with input time counted from this many samples earlier.
    fn later_by(self, samples: u64) -> Result<Self> {
        let mixer_origin = self.mixer_origin.saturating_add_unsigned(samples);
        Self { delay: self.delay + samples as f64, mixer_origin, ..self }.checked()
    }
}
