//! Decides what the seams mean for an inversion: go on, adopt the phase origin that they show, or stop.

use ipfb_plan::{
    Alignment, ChannelSelection, Inversion, Metadata, RecordedBank, Resolved, SettingsError, refuse,
};
use ipfb_settings::{Resolver, Settings};
use ipfb_signal::{Oversampling, decibels};

use super::survey::{Misfit, PhaseStep, Seams, wrapped};

type Result<T> = std::result::Result<T, SettingsError>;

/// Fewer seams than this could fit one of the 2ν moves by the chance of their channels' gains, though hardly the
/// commonest: the half turn of a filter with an odd number of taps for each channel.
const LEAST_SEAMS: usize = 3;

/// An origin fits if it is within this many standard errors of the one that is shown.
const STANDARD_ERRORS: f64 = 4.0;

/// A filter that is not quite symmetric moves the origin by up to this many samples, or this share of M/2ν.
const SLACK_SAMPLES: f64 = 0.1;
const SLACK_SHARE: f64 = 1e-3;

/// A difference whose echo is below this is not worth a word.
const FAINTEST_ECHO_DB: f64 = -70.0;

const OVERRIDE: &str = "--no-seams inverts them as they are";

/// How far the phase origin that the seams show lies from the one that an inversion would use.
struct Difference {
    /// In the filterbank's input samples, from −M/2 to M/2.
    samples: f64,
    /// How far that could be out.
    tolerance: f64,
    seams: usize,
    /// M.
    channels: f64,
    oversampling: Oversampling,
}

/// A move of the phase origin that a filterbank can make.
#[derive(Clone, Copy)]
struct Shift {
    samples: f64,
    /// The least number of lost spectra that would account for all of it, if any would.
    lost_spectra: Option<usize>,
}

impl Difference {
    /// From the `origin` of a bank of this many `channels` to the one that `step` shows.
    fn new(step: PhaseStep, origin: f64, channels: usize, oversampling: Oversampling) -> Self {
        let samples = step.origin_near(origin, channels) - origin;
        let channels = channels as f64;
        let noise = STANDARD_ERRORS * step.error * channels;
        let mut difference = Self { samples, tolerance: noise, seams: step.seams, channels, oversampling };
        let slack = SLACK_SAMPLES.max(SLACK_SHARE * difference.unit());
        difference.tolerance = noise.max(slack.min(difference.unit() / 10.0));
        difference
    }

    /// M/2ν. Lost spectra, and filters of a whole number of taps for each channel or step, move p by multiples of it.
    fn unit(&self) -> f64 {
        self.channels / (2 * self.oversampling.numerator()) as f64
    }

    fn is_nil(&self) -> bool {
        self.samples.abs() <= self.tolerance
    }

    /// The move that accounts for it, if lost spectra and the filter's centre can. A beam's residual delay cannot.
    ///
    /// `centres` are where the filter's own centre could put the origin, as moves.
    fn shift(&self, centres: &[f64]) -> Option<Shift> {
        if self.is_nil() || 3.0 * self.tolerance > self.unit() {
            return None;
        }
        let decimation = self.oversampling.critical(self.channels as usize) as f64;
        let mut starts = Vec::from_iter(centres.iter().copied().chain([0.0, self.unit()]));
        // A filter of even length has its centre half a sample from those, but alone that is as likely a beam's delay.
        if self.unit() >= 8.0 && self.samples.abs() > 1.0 {
            starts.extend([-0.5, 0.5, self.unit() - 0.5, self.unit() + 0.5]);
        }
        let mut shifts = starts.into_iter().flat_map(|start| {
            (0..self.oversampling.numerator()).map(move |lost| Shift {
                samples: start + lost as f64 * decimation,
                lost_spectra: (start == 0.0).then_some(lost),
            })
        });
        let shift = shifts
            .find(|shift| wrapped(self.samples - shift.samples, self.channels).abs() <= self.tolerance)?;
        let is_half_turn = shift.samples.rem_euclid(self.channels) == self.channels / 2.0;
        (self.seams >= LEAST_SEAMS || is_half_turn).then_some(shift)
    }

    /// The sentence that reports a difference which is left as it is, unless it does no harm.
    fn report(&self, seams: &str, remedy: &str) -> Option<String> {
        // A phase that steps from channel to channel, in place of a slope, makes echoes M samples apart.
        let echo_db = decibels((self.samples / (self.channels - self.samples.abs())).powi(2));
        (!self.is_nil() && echo_db > FAINTEST_ECHO_DB).then(|| {
            format!(
                "a beam's residual delay is why {seams} show a phase origin {:+.2} samples from the one in use, which \
                 leaves an echo of {echo_db:.0} dB{remedy}",
                self.samples
            )
        })
    }
}

/// The alignment whose phase origin is later by this many whole or half samples. Its first sample stays the same.
fn shifted(alignment: Alignment, samples: f64) -> Alignment {
    let delay = alignment.delay.floor() + (alignment.delay + samples).rem_euclid(1.0);
    let mixer_origin = alignment.mixer_origin + (delay - alignment.delay - samples) as i64;
    Alignment { delay, mixer_origin, ..alignment }
}

/// The flags that turn one alignment into another.
fn flags(from: Alignment, to: Alignment) -> String {
    let delay = if to.delay == from.delay { String::new() } else { format!("--delay {} ", to.delay) };
    format!("{delay}--mixer-origin {}", to.mixer_origin)
}

fn last_alignment(inversion: &Inversion) -> Alignment {
    inversion
        .station
        .as_ref()
        .map_or_else(|| inversion.analysis.alignment(), |station| station.fine_alignment)
}

/// τ − φ, modulo M, with no loss to rounding however large they are.
fn origin_of(alignment: Alignment, channels: usize) -> f64 {
    alignment.delay % channels as f64 - (alignment.mixer_origin % channels as i64) as f64
}

fn states_origin(bank: &RecordedBank) -> bool {
    bank.channelizer.is_some() || bank.delay.is_some() || bank.mixer_origin.is_some()
}

/// An inversion that is being held against the seams, with all that it was resolved from.
struct Hearing<'a> {
    resolved: Resolved,
    settings: Settings,
    spectra: &'a Metadata,
    selection: &'a ChannelSelection,
    findings: Vec<String>,
}

impl Hearing<'_> {
    fn resolve_again(&mut self) -> Result<()> {
        self.resolved = Resolver::new(&self.settings).inversion(self.spectra.clone(), self.selection)?;
        Ok(())
    }

    /// A preset and a count of bytes are only assumptions.
    fn is_origin_stated(&self) -> bool {
        let Settings { channelizer, first_spectrum, delay, mixer_origin, .. } = self.settings;
        let given = RecordedBank { channelizer, delay, mixer_origin, ..RecordedBank::default() };
        first_spectrum.is_some()
            || self.spectra.filterbanks.last().into_iter().chain([&given]).any(states_origin)
    }

    /// Where the centre of the taps would put the origin, each way round, if no convention has placed it already.
    fn centres(&self) -> Vec<f64> {
        let is_placed = self.is_origin_stated() || self.settings.preset.is_some();
        let inversion = &self.resolved.inversion;
        let centre = inversion.deripple().map(|filter| filter.centre()).filter(|_| !is_placed);
        let assumed = origin_of(last_alignment(inversion), inversion.last_bank_channels());
        centre.into_iter().flat_map(|centre| [centre - assumed, -centre - assumed]).collect()
    }

    fn settle_last_bank(&mut self, step: PhaseStep) -> Result<()> {
        let inversion = &self.resolved.inversion;
        let channels = inversion.last_bank_channels();
        let oversampling = inversion.geometry.oversampling;
        let used = Seams::expected_origin(inversion);
        let difference = Difference::new(step, used, channels, oversampling);
        let alignment = last_alignment(inversion);
        let Some(shift) = difference.shift(&self.centres()) else {
            let nearest = shifted(alignment, (2.0 * difference.samples).round() / 2.0);
            let remedy = match nearest == alignment {
                true => String::new(),
                false => format!(" (if the filterbank is the cause, give {})", flags(alignment, nearest)),
            };
            self.findings.extend(difference.report("the seams", &remedy));
            return Ok(());
        };
        let fitting = shifted(alignment, shift.samples);
        let flags = flags(alignment, fitting);
        let shown = (used + shift.samples).rem_euclid(channels as f64);
        if self.is_origin_stated() {
            let first_spectrum = |lost| inversion.analysis.first_spectrum.saturating_add(lost as u64);
            let if_lost = shift.lost_spectra.map_or_default(|lost| {
                format!(
                    "--first-spectrum {} if spectra are missing from the start, or else ",
                    first_spectrum(lost)
                )
            });
            refuse!(
                "mixer_origin",
                "the seams between channels show a phase origin of {shown} samples in {channels}, and the header or \
                 the flags state {used}: give {if_lost}{flags}; {OVERRIDE}"
            );
        }
        self.findings.push(format!(
            "the phase origin is {shown} samples in {channels} and not {used}, as the seams between channels show \
             ({flags}, or --no-seams)"
        ));
        self.settings.delay = (fitting.delay != alignment.delay).then_some(fitting.delay);
        self.settings.mixer_origin = Some(fitting.mixer_origin);
        self.resolve_again()
    }

    /// A seam between station channels has the step of those `within` them, and the station's own on top of that.
    fn settle_station(&mut self, within: PhaseStep, between: PhaseStep) -> Result<()> {
        let Some(station) = &self.resolved.inversion.station else { return Ok(()) };
        let channels = station.channels;
        // The fine channels that are kept span one station channel, so they give the station's ratio.
        let [all, kept] = [station.fine_channels, station.fine_kept].map(|count| u16::try_from(count).ok());
        let Some(Ok(ratio)) = all.zip(kept).map(|(all, kept)| Oversampling::new(all, kept)) else {
            return Ok(());
        };
        let fine_origin = station.fine_alignment.mixer_origin % channels as i64 * station.decimation as i64;
        let used = (origin_of(station.alignment, channels) + fine_origin as f64).rem_euclid(channels as f64);
        let error = between.error.hypot(within.error);
        let step = PhaseStep { turns: between.turns - within.turns, error, ..between };
        let difference = Difference::new(step, used, channels, ratio);
        let Some(shift) = difference.shift(&[]) else {
            self.findings.extend(difference.report("the seams between station channels", ""));
            return Ok(());
        };
        let delay = station.alignment.delay;
        let fitting = delay + wrapped(shift.samples, channels as f64);
        let recorded = self.spectra.filterbanks.iter().rev().nth(1);
        let is_given = self.settings.station_delay.is_some() || self.settings.station_timing.is_some();
        if is_given || recorded.is_some_and(states_origin) {
            refuse!(
                "station_delay",
                "the seams between station channels contradict the station's delay of {delay}, which the header or the \
                 flags state: give --station-delay {fitting}; {OVERRIDE}"
            );
        }
        self.findings.push(format!(
            "the station's delay is not {delay}, as the seams between station channels show (--station-delay {fitting}, \
             or --no-seams)"
        ));
        self.settings.station_delay = Some(fitting);
        self.resolve_again()
    }
}

impl Misfit {
    fn refusal(self, inversion: &Inversion) -> SettingsError {
        const MIRRORED: &str = "conjugated or of the other FFT sign, which look alike";
        const MIRROR: &str =
            "conjugate them or reverse their channels about zero frequency, whichever their maker calls for";
        const UNROTATED: &str = "not rotated from one spectrum to the next";
        const ROTATE: &str = "multiply channel c of spectrum k by exp(-2πi·c·k/ratio)";
        let (key, found, remedy) = match self {
            Self::Mirrored => ("seams", MIRRORED.to_owned(), MIRROR.to_owned()),
            Self::Unrotated => ("seams", UNROTATED.to_owned(), ROTATE.to_owned()),
            Self::MirroredAndUnrotated => {
                ("seams", format!("{UNROTATED}, and {MIRRORED}"), format!("{MIRROR}, and then {ROTATE}"))
            }
            Self::Order(order) => {
                let is_all = inversion.analysis.kept_channels == inversion.analysis.channels;
                let sizes =
                    if is_all && order.is_cut() { ", with --channels and --kept-channels" } else { "" };
                ("channel_order", format!("in {order} order"), format!("give --channel-order {order}{sizes}"))
            }
        };
        let cause = format!("the seams between channels fit only spectra that are {found}");
        SettingsError::new(key, format!("{cause}: {remedy}; {OVERRIDE}"))
    }
}

impl Seams {
    /// p = τ − φ + k₀S, from 0 to M: the phase origin of the last filterbank that an inversion would undo.
    pub fn expected_origin(inversion: &Inversion) -> f64 {
        let channels = inversion.last_bank_channels();
        let oversampling = inversion.geometry.oversampling;
        let spectra = (inversion.analysis.first_spectrum % oversampling.numerator() as u64) as usize;
        let before = (spectra * oversampling.critical(channels)) as f64;
        (origin_of(last_alignment(inversion), channels) + before).rem_euclid(channels as f64)
    }

    /// Holds an inversion, which was `resolved` from the other arguments, against these seams.
    ///
    /// Where nothing states the phase origin, it adopts the one that they show. That, and any difference that it leaves,
    /// is added to the assumptions. It refuses a stated origin that they contradict, and spectra of another convention.
    pub fn settle(
        &self,
        resolved: Resolved,
        settings: &Settings,
        spectra: &Metadata,
        selection: &ChannelSelection,
    ) -> Result<Resolved> {
        self.misfit.map_or(Ok(()), |misfit| Err(misfit.refusal(&resolved.inversion)))?;
        let Some(step) = self.step() else { return Ok(resolved) };
        let mut hearing =
            Hearing { resolved, settings: settings.clone(), spectra, selection, findings: Vec::new() };
        hearing.settle_last_bank(step)?;
        if let Some(between) = PhaseStep::of(&self.between_stations) {
            hearing.settle_station(step, between)?;
        }
        let Hearing { mut resolved, findings, .. } = hearing;
        resolved.assumptions.extend(findings);
        Ok(resolved)
    }
}
