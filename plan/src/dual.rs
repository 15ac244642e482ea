//! Resolves the settings of the dual-filter method, and refuses it wherever it would not be exact.

use ipfb_filters::{Dual, Filter, Margin};

use crate::{
    Analysis, Channelizer, Geometry, Inversion, Method, Settings, SettingsError, SpectralTaper,
    designs::remembered_dual,
};

/// About 10 dB above the rounding error of single precision.
const DEFAULT_TARGET_DB: f64 = -125.0;

/// A block holds a multiple of this many periods of ν spectra, so that an engine can work on several at once.
pub const DUAL_PERIODS: usize = 4;

/// The least spectra that are handed over at once. The output does not depend on it.
const LEAST_HOP: usize = 128;

fn inexact(cause: impl std::fmt::Display, remedy: &str) -> SettingsError {
    SettingsError::new("method", format!("the dual method cannot be exact {cause}: {remedy}use --method fft"))
}

impl Settings {
    /// Whether they ask for the dual method.
    pub fn is_dual(&self) -> bool {
        self.method == Some(Method::Dual)
    }

    /// Refuses settings that the method would ignore, or that rule it out.
    pub(crate) fn check_method(&self) -> Result<(), SettingsError> {
        let of_one_method = [
            ("fft_length", self.fft_length.is_some(), Method::Fft),
            ("overlap", self.overlap.is_some(), Method::Fft),
            ("taper", self.taper.is_some(), Method::Fft),
            ("taper_edge", self.taper_edge.is_some(), Method::Fft),
            ("deripple", self.deripple.is_some(), Method::Fft),
            ("target_db", self.target_db.is_some(), Method::Dual),
            ("dual_margin", self.dual_margin.is_some(), Method::Dual),
        ];
        let method = self.method.unwrap_or(Method::Fft);
        if let Some(dm) = self.nonzero_dm().filter(|_| self.is_dual()) {
            return Err(inexact(
                format_args!("with DM {dm}, which treats neighbouring channels differently"),
                "",
            ));
        }
        if self.is_dual() && self.spectral_taper.is_some_and(|taper| taper != SpectralTaper::None) {
            return Err(inexact(
                "under a spectral taper, which treats neighbouring channels differently",
                "",
            ));
        }
        if self.is_dual() && self.station_channels.is_some() && self.undo_stages != Some(1) {
            return Err(inexact("for two filterbanks, since the second keeps only part of its band", ""));
        }
        match of_one_method.into_iter().find(|&(_, given, owner)| given && owner != method) {
            Some((key, _, owner)) => Err(SettingsError::new(
                key,
                format!("{key} has no effect with the {method} method: drop it, or use --method {owner}"),
            )),
            None => Ok(()),
        }
    }

    /// The error for the dual method where there is no filter.
    pub(crate) fn dual_needs_taps() -> SettingsError {
        inexact("without the channelizer's own taps", "give --filter or a --preset, or ")
    }

    fn margin(&self) -> Result<Margin, SettingsError> {
        match (self.dual_margin, self.target_db.unwrap_or(DEFAULT_TARGET_DB)) {
            (Some(_), _) if self.target_db.is_some() => {
                Err(SettingsError::new("dual_margin", "both a margin and a target are given: drop one"))
            }
            (Some(taps), _) => Ok(Margin::Taps(taps)),
            (None, target) if (-300.0..0.0).contains(&target) => Ok(Margin::ForTarget(target)),
            (None, target) => Err(SettingsError::new(
                "target_db",
                format!("the target is {target} dB: give a negative number above -300, such as -125"),
            )),
        }
    }

    /// Turns an inversion by the FFT method into one by the dual of `filter`.
    pub(crate) fn by_dual(&self, fft: Inversion, filter: Option<Filter>) -> Result<Inversion, SettingsError> {
        let (Geometry { channels: joined, oversampling, .. }, analysis) = (fft.geometry, &fft.analysis);
        if oversampling.ratio() == 1.0 {
            return Err(inexact("for a critically sampled bank, which has no inverse of finite length", ""));
        }
        if !fft.is_full_band() {
            let cause = format_args!(
                "for a partial band, here {joined} of {} channels, since each one's aliases cancel only against \
                 its neighbours'",
                analysis.channels
            );
            return Err(inexact(cause, ""));
        }
        let (filter, step) = (filter.ok_or_else(Self::dual_needs_taps)?, oversampling.critical(joined));
        let (delay, centre) = (analysis.timing().delay, filter.centre());
        if (delay - centre).fract() != 0.0 {
            let cause = format_args!(
                "where the delay, {delay}, lies half a sample from the filter's centre, {centre}"
            );
            return Err(inexact(cause, "give --channelizer or the true --delay, or "));
        }
        let (is_mid, margin) = (self.is_mid(analysis), self.margin()?);
        let key = if self.dual_margin.is_some() { "dual_margin" } else { "target_db" };
        let dual = remembered_dual(&filter, is_mid, [joined, step], margin)
            .map_err(|error| SettingsError::new(key, format!("{error}, or use --method fft")))?;
        // The last spectra of `mid` have wrapped round, and must reach no output.
        let wrapped = if is_mid { crate::bank::mid_shift(&filter, step) } else { 0 };
        let geometry = block(fft.geometry, &dual, wrapped).checked()?;
        Ok(Inversion { geometry, taper_edge: 0, deripple: None, dual: Some(dual), ..fft })
    }

    /// A header gives a timing and no channelizer, and only `mid` has its mixers' origin at −1.
    fn is_mid(&self, analysis: &Analysis) -> bool {
        self.channelizer.map_or(analysis.timing().mixer_origin == -1, |name| name == Channelizer::Mid)
    }
}

/// A block whose ends cover the filter's reach.
fn block(geometry: Geometry, dual: &Dual, wrapped: usize) -> Geometry {
    let reach = dual.centre.max(dual.filter.taps().len() as f64 - dual.centre).ceil() as usize;
    let (nu, step) = (geometry.oversampling.numerator(), geometry.oversampling.critical(geometry.channels));
    let overlap = (reach.div_ceil(step) + 1 + wrapped).next_multiple_of(nu);
    Geometry { fft_length: LEAST_HOP.next_multiple_of(DUAL_PERIODS * nu) + 2 * overlap, overlap, ..geometry }
}
