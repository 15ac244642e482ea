//! Lays settings over a recording's metadata and a preset, and gives checked types.

use ipfb_filters::{Filter, Margin};
use ipfb_plan::{
    Beamformer, Cascade, ChannelSelection, Channelizer, Choices, Configuration, Filterbank, Inversion,
    Metadata, Method, OverlapSave, Placement, RecordedBank, Resolved, SettingsError, Taper,
    check_channel_count, check_decimation, refuse, require,
};
use ipfb_signal::{Exact, Oversampling, SampleFormat, Shape};

use crate::settings::{DUAL, FFT};
use crate::{Designed, FilterKind, Purpose, Result, Settings, Table, Usage, read, station};

/// About 10 dB above the rounding error of single precision.
const DEFAULT_TARGET_DB: f64 = -125.0;

/// Turns settings into the types that one job needs, and notes which of them it reads.
pub struct Resolver {
    pub(crate) given: Settings,
    /// The same over what a recording says, and that over the preset.
    pub(crate) settings: Settings,
    /// The channels that an inversion joins, which stand for a bank whose size nothing gives.
    joined: Option<usize>,
    /// The SKA's beamformer that made the recording, if one did.
    pub(crate) beamformer: Option<Beamformer>,
    /// What has been read so far.
    pub usage: Usage,
}

/// The commonest jobs in one call. One set of settings can serve both halves of a chain.
impl Settings {
    /// The filterbanks that a signal goes through.
    pub fn cascade(&self) -> Result<Cascade> {
        Resolver::new(self).cascade()
    }

    /// The filterbank that makes the spectra.
    pub fn bank(&self) -> Result<Filterbank> {
        Ok(self.cascade()?.bank)
    }

    /// The inversion of spectra that hold this many `channels` of `polarisations` each.
    pub fn inversion(&self, channels: usize, polarisations: usize) -> Result<Resolved> {
        let spectra = Metadata::new(Shape::new(0, channels, polarisations, SampleFormat::F32));
        self.after_channelizer(|resolver| resolver.inversion(spectra, &ChannelSelection::default()))
    }

    /// The filterbanks and the inversion of a [`Resolver::configuration`].
    pub fn chain(&self, polarisations: usize) -> Result<(Cascade, Inversion)> {
        let configuration = Resolver::new(self).configuration()?;
        configuration.inversion(polarisations).map(|inversion| (configuration.cascade, inversion))
    }

    /// The filter of [`Resolver::design`].
    pub fn design_filter(&self, kind: FilterKind) -> Result<(Filter, Designed)> {
        self.after_channelizer(|resolver| resolver.design(kind))
    }

    /// Resolves a job, and refuses any setting that neither it nor a channelizer before it can use.
    pub fn after_channelizer<T>(&self, job: impl FnOnce(&mut Resolver) -> Result<T>) -> Result<T> {
        let mut resolver = Resolver::new(self);
        let resolved = job(&mut resolver)?;
        resolver.usage.with_other_half(Purpose::Channelize).check(self).map(|()| resolved)
    }
}

impl Resolver {
    /// Starts from what a user has `given`.
    pub fn new(given: &Settings) -> Self {
        Self {
            given: given.clone(),
            settings: given.with_preset(),
            joined: None,
            beamformer: None,
            usage: Usage::default(),
        }
    }

    /// If the section `is_idle`, refuses any of its settings.
    pub(crate) fn rule_out(&self, section: &str, is_idle: bool, cause: &str, remedy: &str) -> Result<()> {
        let given = self.settings.given().find(|field| is_idle && field.section == section);
        given.map_or(Ok(()), |field| Err(field.refusal(cause, remedy)))
    }

    /// M and the ratio, checked.
    pub fn bank_size(&mut self) -> Result<(usize, Oversampling)> {
        let oversampling = read!(self.oversampling);
        let kept = self.settings.kept_channels.or(self.joined).zip(oversampling);
        let likeliest = kept.and_then(|(kept, ratio)| kept.checked_next_multiple_of(ratio.numerator()));
        let channels =
            read!(self.channels).or(likeliest).ok_or_else(|| SettingsError::missing("channels", "256"))?;
        let oversampling = oversampling.ok_or_else(|| SettingsError::missing("oversampling", "4/3"))?;
        check_decimation(channels, oversampling).map(|_| (channels, oversampling))
    }

    /// What is said of the last filterbank.
    fn bank(&mut self) -> Result<RecordedBank> {
        Ok(RecordedBank {
            channelizer: read!(self.channelizer),
            channels: read!(self.channels),
            kept_channels: read!(self.kept_channels),
            oversampling: read!(self.oversampling),
            order: read!(self.channel_order),
            filter: self.prototype()?,
            is_designed: self.settings.design.is_some(),
            delay: read!(self.delay),
            mixer_origin: read!(self.mixer_origin),
            gain: read!(self.gain),
            ..RecordedBank::default()
        })
    }

    /// Time and sky. They count as used only by [`Usage::with_output`], or with a DM.
    ///
    /// A recording that `has_sample_time` overrides a preset's.
    pub fn placement(&mut self, has_sample_time: bool) -> Result<Placement> {
        let sample_time = if has_sample_time { self.given.sample_time } else { self.settings.sample_time };
        if let Some(time) = sample_time.filter(|time| !(1e-9..=1e9).contains(time)) {
            refuse!("sample_time", "the sample time is {time}: give it in microseconds, from 1e-9 to 1e9");
        }
        // Users mean the decimal that they typed, and not the nearest binary fraction.
        let exact = |key, value: Option<f64>| -> Result<_> {
            let parsed = value.map(|value| value.to_string().parse::<Exact>()).transpose();
            parsed.or_else(|error| refuse!(key, "{key} cannot be used, since {error}: give a finite number"))
        };
        Ok(Placement {
            sample_time: exact("sample_time", sample_time)?,
            sky_frequency: exact("sky_frequency", self.settings.sky_frequency)?,
            is_lower_sideband: self.settings.lower_sideband,
            first_spectrum: self.settings.first_spectrum,
        })
    }

    /// The time between the first filterbank's input samples in microseconds, if the settings give it.
    pub fn input_sample_time(&mut self) -> Result<Option<Exact>> {
        self.usage.note("sample_time");
        let station = self
            .station_sizes()?
            .filter(|station| station.kept_channels.is_some())
            .and_then(|station| Some(station.oversampling?.critical(station.channels?)));
        Ok(self.placement(false)?.sample_time.map(|time| time / station.unwrap_or(1)))
    }

    /// The DM, unless there is none to remove.
    pub fn dm(&mut self) -> Option<f64> {
        let dm = read!(self.dm);
        self.usage = self.usage.clone().with_output(dm.is_some());
        dm.filter(|&dm| dm != 0.0)
    }

    fn choices(&mut self, has_sample_time: bool) -> Result<Choices> {
        let method = read!(self.method).unwrap_or(Method::Fft);
        for (section, owner) in [(FFT, Method::Fft), (DUAL, Method::Dual)] {
            let cause = format!("with the {method} method, but only with --method {owner}");
            self.rule_out(section, method != owner, &cause, "")?;
        }
        let taps = read!(self.dual_margin);
        let target = read!(self.target_db);
        if taps.is_some() && target.is_some() {
            refuse!("dual_margin", "both --dual-margin and --target-db are given: drop one");
        }
        let target = target.unwrap_or(DEFAULT_TARGET_DB);
        require!(
            (-300.0..0.0).contains(&target),
            "target_db",
            "the target is {target} dB: give a negative number above -300, such as -125"
        );
        let overlap_save = OverlapSave {
            fft_length: read!(self.fft_length),
            overlap: read!(self.overlap),
            taper: read!(self.taper),
            taper_edge: if self.settings.taper == Some(Taper::None) { None } else { read!(self.taper_edge) },
            deripple: read!(self.deripple),
        };
        let undoes_station = match read!(self.undo_stages) {
            None | Some(2) => true,
            Some(1) => false,
            Some(stages) => refuse!("undo_stages", "{stages} filterbanks cannot be undone: give 1 or 2"),
        };
        let keeps_ripple = !undoes_station || read!(self.station_deripple) == Some(false);
        self.usage.note("first_spectrum");
        Ok(Choices {
            method,
            overlap_save,
            margin: taps.map_or(Margin::ForTarget(target), Margin::Taps),
            spectral_taper: self.spectral_taper()?,
            output_channels: read!(self.output_channels),
            dc: read!(self.dc),
            undoes_station,
            names_station: self.station_setting().is_some(),
            deripples_station: !keeps_ripple && overlap_save.deripple != Some(false),
            dm: self.dm(),
            placement: self.placement(has_sample_time)?,
        })
    }

    /// The filterbanks in their own conventions, and all that is said of them.
    fn named_cascade(&mut self) -> Result<(Cascade, Vec<RecordedBank>)> {
        let station = self.station(true)?;
        let bank = self.bank()?;
        let cascade = Cascade {
            station: station.as_ref().map(RecordedBank::filterbank).transpose()?,
            bank: bank.filterbank()?,
            first_spectrum: read!(self.first_spectrum).unwrap_or(0),
        };
        check_channel_count(cascade.output_channels())?;
        Ok((cascade, station.into_iter().chain([bank]).collect()))
    }

    /// The filterbanks that a signal goes through, with any stated delay, mixer origin and gain.
    pub fn cascade(&mut self) -> Result<Cascade> {
        let (cascade, stated) = self.named_cascade()?;
        Ok(Cascade { bank: cascade.bank.aligned(&stated[stated.len() - 1])?, ..cascade })
    }

    /// The filterbanks and their inversion.
    ///
    /// Only the inversion is told a stated delay, mixer origin or gain, so that a case can show what a wrong one costs.
    pub fn configuration(&mut self) -> Result<Configuration> {
        let (cascade, told) = self.named_cascade()?;
        Ok(Configuration { cascade, told, choices: self.choices(false)? })
    }

    /// Puts what the settings say of the filterbanks of `spectra` over what those say themselves.
    ///
    /// Says whether there is a station among them.
    fn describe_banks(&mut self, spectra: &mut Metadata, purpose: Purpose) -> Result<bool> {
        let last = spectra.filterbanks.pop().unwrap_or_default();
        let all_channels = self.given.channels.or(last.channels).or(self.settings.channels);
        let station = spectra
            .filterbanks
            .iter()
            .find_map(|station| station::recorded_settings(station, &last, spectra));
        // A preset's name must not stand for a bank whose whole alignment is recorded.
        let likeliest = last.stated_alignment().map(|known| Channelizer::with_origin(known.mixer_origin));
        let recorded = Settings {
            channelizer: last.channelizer.or(likeliest),
            channels: last.channels,
            kept_channels: last.kept_channels.filter(|&kept| Some(kept) != all_channels),
            oversampling: last.oversampling,
            taps: last.filter.clone(),
            channel_order: last.order,
            delay: last.delay,
            mixer_origin: last.mixer_origin,
            gain: last.gain,
            ..station.unwrap_or_default()
        };
        self.settings = self.given.clone().over(recorded).with_preset();
        self.beamformer = last.beamformer;
        // Only an array, or a file whose delay ipfb has recorded, can have come from ipfb's own station.
        let is_simulated = last.beamformer.is_none() && (spectra.keys.is_empty() || last.delay.is_some());
        let station = match purpose {
            Purpose::Invert => self.station(is_simulated)?,
            _ if last.beamformer.is_none() => self.station(true)?,
            _ => self.station_setting().map_or(Ok(None), |field| {
                Err(field.refusal("on a copy of the SKA's recording, but only on its inversion", ""))
            })?,
        };
        let has_station = station.is_some();
        if let Some(station) = station {
            spectra.filterbanks =
                vec![self.fit_station(station, spectra.shape.channels, last.start_channel)?];
        }
        let is_rearranged = self.given.kept_channels.is_some() || self.given.channel_order.is_some();
        let first_channel = last.first_channel.filter(|_| !is_rearranged);
        let RecordedBank { beamformer, start_channel, dc, .. } = last;
        let mut bank = RecordedBank { beamformer, first_channel, start_channel, dc, ..self.bank()? };
        // A beamformer's delay does not follow from taps that only stand in for its own.
        let named = self.given.channelizer.or(last.channelizer);
        if bank.is_designed
            && beamformer.is_some_and(|own| named.is_none_or(|name| name == own.channelizer()))
        {
            bank.channelizer = None;
        }
        spectra.filterbanks.push(bank);
        Ok(has_station)
    }

    /// The inversion of some channels of `spectra`.
    pub fn inversion(&mut self, mut spectra: Metadata, selection: &ChannelSelection) -> Result<Resolved> {
        self.usage.note("seams");
        let outputs = self.settings.output_channels.filter(|_| selection.range.is_none());
        self.joined = outputs.and_then(|outputs| spectra.shape.channels.checked_div(outputs));
        if !self.describe_banks(&mut spectra, Purpose::Invert)? {
            spectra.filterbanks.drain(..spectra.filterbanks.len() - 1);
        }
        let choices = self.choices(spectra.observation.sample_time.is_some())?;
        if !choices.undoes_station {
            self.usage.forget("station_filter");
            self.usage.forget("station_delay");
        }
        Resolved::new(spectra, &choices, selection).map_err(|error| self.completed(error))
    }

    /// An error whose remedy is the FFT method, with the setting that has to go too.
    fn completed(&self, error: SettingsError) -> SettingsError {
        let is_of_dual = ["method", "target_db", "dual_margin"].contains(&error.key);
        match self.given.given().find(|field| is_of_dual && field.section == DUAL) {
            Some(field) => SettingsError::new(error.key, format!("{error}, with no --{}", field.flag())),
            None => error,
        }
    }

    /// The inversion of spectra that are made up, with a bank's delay and taps only if the settings name any.
    pub fn synthetic_inversion(&mut self, polarisations: usize) -> Result<Inversion> {
        let Settings { channelizer, kept_channels, channel_order, delay, mixer_origin, gain, .. } =
            self.settings;
        let names_layout = channelizer.is_some() || kept_channels.is_some() || channel_order.is_some();
        let names_alignment = delay.is_some() || mixer_origin.is_some() || gain.is_some();
        if names_layout || names_alignment || self.settings.names_filter() {
            return self.planned_inversion(polarisations);
        }
        let channels = read!(self.channels).ok_or_else(|| SettingsError::missing("channels", "8192"))?;
        let mut choices = self.choices(false)?;
        choices.overlap_save.deripple = None;
        let shape = Shape::new(0, channels, polarisations, SampleFormat::F32);
        Inversion::of_no_bank(shape, read!(self.oversampling).unwrap_or(Oversampling::LOW), &choices)
    }

    /// The inversion of all that the filterbanks give.
    pub fn planned_inversion(&mut self, polarisations: usize) -> Result<Inversion> {
        let stations = self.station_sizes()?.and_then(|station| station.kept_channels).unwrap_or(1);
        let channels = self.settings.kept_channels.or(self.settings.channels);
        let channels = channels.ok_or_else(|| SettingsError::missing("channels", "256"))?;
        let shape = Shape::new(0, channels.saturating_mul(stations), polarisations, SampleFormat::F32);
        Ok(self.inversion(Metadata::new(shape), &ChannelSelection::default())?.inversion)
    }

    /// A recording's description, with the settings put over it.
    pub fn describe(&mut self, mut recording: Metadata) -> Result<Metadata> {
        if self.given == Settings::default() {
            return Ok(recording);
        }
        let has_sample_time = recording.observation.sample_time.is_some();
        let placement = self.placement(has_sample_time)?;
        let has_bank = !recording.filterbanks.is_empty() || self.settings.oversampling.is_some();
        if recording.shape.channels > 1 && (has_bank || !has_sample_time) {
            self.describe_banks(&mut recording, Purpose::Convert)?;
            self.usage.note("first_spectrum");
            recording.place_spectra(&placement)?;
        } else {
            let sample_time = if placement.sample_time.is_some() { self.input_sample_time()? } else { None };
            let width = Exact::ratio(1, 1 + i128::from(recording.shape.is_real));
            recording.place_series(&Placement { sample_time, ..placement }, 1, width);
        }
        self.usage = self.usage.clone().with_output(true);
        Ok(recording)
    }
}
