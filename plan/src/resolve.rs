//! Checks settings and fills in their defaults.

use ipfb_filters::{Design, Filter};
use ipfb_signal::Oversampling;

use crate::{
    Analysis, Bank, Cascade, ChannelOrder, Channelizer, Dc, Designer, Geometry, Inversion, Settings,
    SettingsError, SpectralTaper, Taper, Timing, TimingSource,
    bank::{check_kept, check_step},
    designs::{remembered_filter, remembered_magnitudes},
    inversion::check_gain,
};

/// A checked inversion, and what had to be assumed for it.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The inversion.
    pub inversion: Inversion,
    /// One sentence for each thing that neither the user nor the recording said.
    pub assumptions: Vec<String>,
}

fn required<T>(value: Option<T>, key: &'static str, example: &str) -> Result<T, SettingsError> {
    let flag = key.replace('_', "-");
    let message =
        || format!("the setting {key} is missing: give it, as in --{flag} {example}, or a --preset");
    value.ok_or_else(|| SettingsError::new(key, message()))
}

impl Settings {
    /// M and the ratio, checked.
    pub fn bank_size(&self) -> Result<(usize, Oversampling), SettingsError> {
        let settings = self.with_preset();
        let channels = required(settings.channels, "channels", "256")?;
        let oversampling = required(settings.oversampling, "oversampling", "4/3")?;
        check_step(channels, oversampling)?;
        Ok((channels, oversampling))
    }

    /// The time between the channelizer's input samples in microseconds, if the settings give it.
    pub fn checked_sample_time(&self) -> Result<Option<f64>, SettingsError> {
        match self.with_preset().sample_time {
            Some(time) if !(1e-9..=1e9).contains(&time) => Err(SettingsError::new(
                "sample_time",
                format!("the sample time is {time}: give it in microseconds, from 1e-9 to 1e9"),
            )),
            time => Ok(time.map(|time| time / self.station_step() as f64)),
        }
    }

    /// The prototype filter, read or designed, if the settings name one.
    pub fn prototype(&self) -> Result<Option<Filter>, SettingsError> {
        let settings = self.with_preset();
        let design = settings.checked_design()?;
        if let Some(path) = &settings.filter {
            let taps = ipfb_formats::taps::read(path, settings.filter_variable.as_deref());
            return taps.map(Some).map_err(|error| SettingsError::new("filter", error));
        }
        let (None, Some(design)) = (&settings.taps, design) else { return Ok(settings.taps) };
        let (channels, oversampling) = settings.bank_size()?;
        let mut filter = remembered_filter(design, channels, oversampling);
        if settings.channelizer == Some(Channelizer::LowCbf) {
            // The firmware holds whole rows of taps, so a design for it loses its last one.
            filter = filter.and_then(|full| Filter::new(full.taps()[..full.taps().len() - 1].to_vec()));
        }
        filter.map(Some).map_err(|error| SettingsError::new("design", error))
    }

    /// The design, with any parameter refused that it would ignore.
    fn checked_design(&self) -> Result<Option<Design>, SettingsError> {
        let parameters = [
            ("taps_per_channel", self.taps_per_channel.is_some(), Designer::SingleStage),
            ("taps_per_step", self.taps_per_step.is_some(), Designer::TwoStage),
            ("stuffing", self.stuffing.is_some(), Designer::TwoStage),
            ("edge", self.edge.is_some(), Designer::TwoStage),
        ];
        for (key, given, designer) in parameters {
            if given && self.design != Some(designer) {
                let message = format!("{key} has no effect here: drop it, or use --design {designer}");
                return Err(SettingsError::new(key, message));
            }
        }
        if self.design.is_some() && self.filter.is_some() {
            return Err(SettingsError::new("design", "both a filter file and a design are given: drop one"));
        }
        Ok(self.design.map(|designer| match designer {
            Designer::SingleStage => {
                Design::SingleStage { taps_per_channel: self.taps_per_channel.unwrap_or(12) }
            }
            Designer::TwoStage => Design::TwoStage {
                taps_per_step: self.taps_per_step.unwrap_or(28),
                stuffing: self.stuffing,
                edge: self.edge.unwrap_or(0.996),
            },
        }))
    }

    /// The analysis filterbank.
    pub fn bank(&self) -> Result<Bank, SettingsError> {
        let settings = self.with_preset();
        let channelizer = required(settings.channelizer, "channelizer", "low")?;
        let (channels, oversampling) = settings.bank_size()?;
        let filter = required(settings.prototype()?, "filter", "taps.txt")?;
        Bank {
            channelizer,
            channels,
            kept_channels: settings.kept_channels,
            first_channel: settings.kept_channels.map_or(0, |kept| -((kept / 2) as i64)),
            oversampling,
            filter,
        }
        .checked()
    }

    /// The filterbanks, and the inversion of what they make.
    pub fn chain(&self, polarisations: usize) -> Result<(Cascade, Inversion), SettingsError> {
        let cascade = self.cascade()?;
        let station_taps = cascade.station.as_ref().map(|station| station.filter.clone());
        let designed = Self { taps: Some(cascade.bank.filter.clone()), station_taps, ..Self::default() }
            .over(self.with_preset());
        let inversion = designed.inversion(cascade.output_channels(), polarisations)?.inversion;
        Ok((cascade, inversion))
    }

    /// The inversion of spectra that hold `input_channels` channels of `polarisations` each.
    pub fn inversion(&self, input_channels: usize, polarisations: usize) -> Result<Resolved, SettingsError> {
        let resolved = self.undispersed_inversion(input_channels, polarisations)?;
        Ok(Resolved { inversion: self.dedisperse(resolved.inversion)?, ..resolved })
    }

    /// The same, ready for [`Self::dedisperse`].
    pub fn undispersed_inversion(
        &self,
        input_channels: usize,
        polarisations: usize,
    ) -> Result<Resolved, SettingsError> {
        self.check_method()?;
        if let Some(stages @ (0 | 3..)) = self.undo_stages {
            return Err(SettingsError::new(
                "undo_stages",
                format!("{stages} filterbanks cannot be undone: give 1 or 2"),
            ));
        }
        let station = self.station()?.filter(|_| self.undo_stages != Some(1));
        let output_channels = self.output_channels.filter(|_| station.is_none());
        let mut resolved = Self { output_channels, ..self.before_dedispersion() }
            .last_inversion(input_channels, polarisations)?;
        if let Some(station) = station {
            resolved.inversion = self.join_stations(resolved.inversion, station)?;
        }
        Ok(resolved)
    }

    fn last_inversion(&self, input_channels: usize, polarisations: usize) -> Result<Resolved, SettingsError> {
        let mut settings = self.with_preset();
        let mut assumptions = Vec::new();
        let oversampling = required(settings.oversampling, "oversampling", "4/3")?;
        let (group, kept_channels) = settings.grouping(input_channels)?;
        let channels = *settings.channels.get_or_insert_with(|| {
            // A count that gives no whole step cannot be all of a bank.
            let channels = kept_channels.next_multiple_of(oversampling.numerator());
            assumptions.push(format!("the filterbank has {channels} channels (--channels)"));
            channels
        });
        check_step(channels, oversampling)?;
        check_kept(Some(kept_channels), channels)?;

        let filter = settings.prototype()?;
        let timing = settings.timing(channels, filter.as_ref(), &mut assumptions)?;
        let order = settings.channel_order.unwrap_or_else(|| match settings.channelizer {
            Some(_) if settings.kept_channels.is_some() => ChannelOrder::Ascending,
            Some(_) => ChannelOrder::Fft,
            None => {
                let order =
                    if kept_channels == channels { ChannelOrder::Fft } else { ChannelOrder::Ascending };
                assumptions.push(format!("the channels are in {order} order (--channel-order)"));
                order
            }
        });
        if order == ChannelOrder::Fft && kept_channels != channels {
            let message = format!(
                "FFT order needs all {channels} channels, and there are {kept_channels}: use ascending order"
            );
            return Err(SettingsError::new("channel_order", message));
        }

        let (fft_length, overlap) = default_block(oversampling, channels, filter.as_ref());
        let geometry = Geometry {
            channels: group,
            groups: input_channels / group,
            polarisations,
            oversampling,
            fft_length: settings.fft_length.unwrap_or(fft_length),
            overlap: settings.overlap.unwrap_or(overlap),
        }
        .checked()?;
        let first_spectrum = settings.first_spectrum.unwrap_or(0);
        let inversion = Inversion {
            geometry,
            taper_edge: settings.checked_taper_edge(geometry.overlap)?,
            deripple: settings.deripple_filter(filter.clone(), channels, &mut assumptions)?,
            spectral_taper: settings.spectral_taper.unwrap_or(SpectralTaper::None),
            dc: settings.dc.unwrap_or(match order {
                _ if group != channels => Dc::BandCentre,
                ChannelOrder::Fft => Dc::FirstChannel,
                ChannelOrder::Ascending => Dc::Centre,
            }),
            station: None,
            dedispersion: None,
            dual: None,
            analysis: Analysis {
                channels,
                kept_channels,
                order,
                first_channel: if order == ChannelOrder::Fft { 0 } else { -((kept_channels / 2) as i64) },
                timing,
                first_spectrum,
            },
        };
        let inversion = if self.is_dual() { settings.by_dual(inversion, filter)? } else { inversion };
        Ok(Resolved { inversion, assumptions })
    }

    /// The inversion of spectra that are made up, with a bank's delay and taps only if the settings name any.
    pub fn synthetic_inversion(&self, polarisations: usize) -> Result<Inversion, SettingsError> {
        let settings = self.with_preset();
        if settings.channelizer.is_some() {
            return Ok(self.chain(polarisations)?.1);
        }
        let Self { kept_channels, filter, design, channel_order, delay, mixer_origin, gain, .. } =
            settings.clone();
        if (Self {
            kept_channels,
            filter,
            design,
            channel_order,
            delay,
            mixer_origin,
            gain,
            ..Self::default()
        }) == Self::default()
        {
            return self.bare_inversion(polarisations);
        }
        let channels = required(settings.kept_channels.or(settings.channels), "channels", "256")?;
        Ok(settings.inversion(channels, polarisations)?.inversion)
    }

    /// The inversion of `channels` input channels that come from no particular bank.
    fn bare_inversion(&self, polarisations: usize) -> Result<Inversion, SettingsError> {
        self.check_method()?;
        if self.is_dual() {
            return Err(Self::dual_needs_taps());
        }
        let settings = self.before_dedispersion().with_preset();
        let channels = required(settings.kept_channels.or(settings.channels), "channels", "8192")?;
        let oversampling = settings.oversampling.unwrap_or(Oversampling::LOW);
        let groups = settings.output_channels.unwrap_or(1);
        let (fft_length, overlap) = default_block(oversampling, channels, None);
        let geometry = Geometry {
            channels: Geometry::group_size(channels, groups)?,
            groups,
            polarisations,
            oversampling,
            fft_length: settings.fft_length.unwrap_or(fft_length),
            overlap: settings.overlap.unwrap_or(overlap),
        }
        .checked()?;
        let mut inversion = Inversion::bare(geometry);
        inversion.taper_edge = settings.checked_taper_edge(geometry.overlap)?;
        inversion.spectral_taper = settings.spectral_taper.unwrap_or(inversion.spectral_taper);
        inversion.dc = settings.dc.unwrap_or(inversion.dc);
        inversion.analysis.first_spectrum = settings.first_spectrum.unwrap_or(0);
        self.dedisperse(inversion)
    }

    /// The channels in each output channel, and in each filterbank.
    fn grouping(&self, input_channels: usize) -> Result<(usize, usize), SettingsError> {
        let group =
            self.output_channels.map(|groups| Geometry::group_size(input_channels, groups)).transpose()?;
        let Some(per_bank) = self.kept_channels.or(self.channels).or(group) else {
            let fitting = (2..=input_channels).rev().filter(|&group| input_channels.is_multiple_of(group));
            let message = format!(
                "nothing says which of the {input_channels} channels belong together: give --kept-channels with \
                 the size of a group ({}), or --output-channels, or a --preset",
                fitting.take(40).map(|group| group.to_string()).collect::<Vec<_>>().join(", ")
            );
            return Err(SettingsError::new("channels", message));
        };
        if input_channels == 0 || !input_channels.is_multiple_of(per_bank) {
            let message = format!(
                "the input has {input_channels} channels, and the settings describe filterbanks of \
                 {per_bank}: give --channels {input_channels}, or --kept-channels {input_channels} if they \
                 are part of a larger bank"
            );
            return Err(SettingsError::new("channels", message));
        }
        let group = group.unwrap_or(per_bank);
        if !per_bank.is_multiple_of(group) {
            let message = format!(
                "an output channel of {group} channels would straddle filterbanks of {per_bank}: use a \
                 multiple of {} output channels",
                input_channels / per_bank
            );
            return Err(SettingsError::new("output_channels", message));
        }
        Ok((group, per_bank))
    }

    fn timing(
        &self,
        channels: usize,
        filter: Option<&Filter>,
        assumptions: &mut Vec<String>,
    ) -> Result<TimingSource, SettingsError> {
        let stated = [self.delay.is_some(), self.mixer_origin.is_some(), self.gain.is_some()];
        let fallback = if self.channelizer.is_some() && stated.contains(&false) {
            let taps = Self { taps: filter.cloned(), ..Self::default() };
            let bank = taps.over(self.clone()).bank()?;
            if !stated.contains(&true) {
                return Ok(TimingSource::Derived(bank));
            }
            bank.timing()
        } else {
            let gain = channels as f64 * filter.map_or(1.0, Filter::sum);
            if self.delay.is_none() && self.mixer_origin.is_none() {
                assumptions.push("the mixers have zero phase at the observation's start (--delay)".into());
            }
            if self.gain.is_none() {
                assumptions.push(format!("the channelizer's gain is {gain} (--gain)"));
            }
            Timing { delay: 0.0, mixer_origin: 0, gain }
        };
        let timing = Timing {
            delay: self.delay.unwrap_or(fallback.delay),
            mixer_origin: self.mixer_origin.unwrap_or(fallback.mixer_origin),
            gain: self.gain.unwrap_or(fallback.gain),
        };
        check_gain(timing.gain)?;
        if (2.0 * timing.delay).fract() != 0.0 || timing.delay.abs() > 1e15 {
            let message =
                format!("delay {} must be a whole or half number of samples, below 1e15", timing.delay);
            return Err(SettingsError::new("delay", message));
        }
        Ok(TimingSource::Stated(timing))
    }

    fn checked_taper_edge(&self, overlap: usize) -> Result<usize, SettingsError> {
        match (self.taper, self.taper_edge) {
            (Some(Taper::None), _) => Ok(0),
            (_, Some(edge)) if edge > overlap => Err(SettingsError::new(
                "taper_edge",
                format!(
                    "a taper edge of {edge} would reach samples that are kept: use at most the overlap, {overlap}"
                ),
            )),
            (_, edge) => Ok(edge.unwrap_or(overlap)),
        }
    }

    fn deripple_filter(
        &self,
        filter: Option<Filter>,
        channels: usize,
        assumptions: &mut Vec<String>,
    ) -> Result<Option<Filter>, SettingsError> {
        match (self.deripple, filter) {
            (Some(false), _) => Ok(None),
            (Some(true), None) => Err(SettingsError::new("deripple", "deripple needs taps: give a filter")),
            (None, None) => {
                assumptions.push("there are no taps, so the pass band's ripple stays (--filter)".into());
                Ok(None)
            }
            (_, Some(filter)) => check_pass_band(&filter, channels, "filter").map(|()| Some(filter)),
        }
    }
}

/// Even a critically sampled bank is only 6 dB down at a channel's edge.
pub(crate) fn check_pass_band(
    filter: &Filter,
    channels: usize,
    key: &'static str,
) -> Result<(), SettingsError> {
    let weakest = remembered_magnitudes(filter, 512 * channels, 257).iter().copied().fold(1.0, f64::min);
    let level = ipfb_signal::decibels(weakest * weakest);
    let message = || {
        format!(
            "the filter falls to {level:.0} dB inside a channel, so it is not a prototype for {channels} channels: check both"
        )
    };
    if weakest < 0.1 { Err(SettingsError::new(key, message())) } else { Ok(()) }
}

/// The default FFT length and overlap: SKA-Low's for a filter as short as its own, and otherwise SKA-Mid's,
/// doubled until the overlap is four times the filter's span.
fn default_block(oversampling: Oversampling, channels: usize, filter: Option<&Filter>) -> (usize, usize) {
    let span = match filter {
        Some(filter) => (filter.taps().len() - 1).div_ceil(oversampling.critical(channels)),
        None if oversampling == Oversampling::LOW => 16,
        None => 28,
    };
    let (fft_length, overlap) = match (4 * span).next_power_of_two() {
        ..=64 => (256, 48usize),
        overlap => (4 * overlap, overlap),
    };
    let overlap = overlap.next_multiple_of(oversampling.numerator());
    (fft_length.max(4 * overlap).next_multiple_of(oversampling.fft_length_unit()), overlap)
}
