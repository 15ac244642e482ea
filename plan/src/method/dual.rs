//! The dual method, which is refused wherever it would not be exact.

use ipfb_filters::{Margin, Window};

use crate::{
    Alignment, Channelizer, Choices, Geometry, Inversion, Metadata, Result, SettingsError, Synthesis,
    WindowChoice, designs::remembered_dual,
};

/// A block holds a multiple of this many periods of ν spectra, so that an engine can work on several at once.
pub const DUAL_PERIODS: usize = 4;

/// The least spectra that are handed over at once. The output does not depend on it.
const LEAST_HOP: usize = 128;

pub fn plan(inversion: Inversion, spectra: &Metadata, choices: &Choices) -> Result<Inversion> {
    let inexact = |cause: &str, remedy: &str| {
        let message = format!("the dual method cannot be exact {cause}: {remedy}use --method fft");
        SettingsError::new("method", message)
    };
    if let Some(cause) = obstacle(&inversion, choices) {
        return Err(inexact(&cause, ""));
    }
    let (_, bank) = spectra.last_banks();
    let no_taps = || inexact("without the channelizer's own taps", "give --filter or a --preset, or ");
    let filter = bank.filter.ok_or_else(no_taps)?;
    let Alignment { delay, mixer_origin, .. } = inversion.analysis.alignment();
    let centre = filter.centre();
    if (delay - centre).fract() != 0.0 {
        let cause =
            format!("where the delay, {delay}, lies half a sample from the filter's centre, {centre}");
        return Err(inexact(&cause, "give --channelizer or the true --delay, or "));
    }
    let Geometry { channels, oversampling, .. } = inversion.geometry;
    let decimation = oversampling.critical(channels);
    let channelizer = bank.channelizer.unwrap_or(Channelizer::with_origin(mixer_origin));
    let convention = channelizer.convention(channels, decimation, filter.taps().len());
    let key = if matches!(choices.margin, Margin::Taps(_)) { "dual_margin" } else { "target_db" };
    let dual = remembered_dual(&filter, convention.reverses_taps, [channels, decimation], choices.margin)
        .map_err(|error| SettingsError::new(key, format!("{error}, or use --method fft")))?;

    // A block's ends cover the filter's reach, and any spectra that have wrapped round, which must reach no output.
    let reach = dual.centre.max(dual.filter.taps().len() as f64 - dual.centre).ceil() as usize;
    let nu = oversampling.numerator();
    let overlap = (reach.div_ceil(decimation) + 1 + convention.wrapped_spectra).next_multiple_of(nu);
    let fft_length = LEAST_HOP.next_multiple_of(DUAL_PERIODS * nu) + 2 * overlap;
    let geometry = Geometry { fft_length, overlap, ..inversion.geometry }.checked()?;
    Ok(Inversion { geometry, synthesis: Synthesis::Dual(dual), ..inversion })
}

/// What keeps the aliases of neighbouring channels from cancelling.
fn obstacle(inversion: &Inversion, choices: &Choices) -> Option<String> {
    const UNEQUAL: &str = "which treats neighbouring channels differently";
    Some(match choices.dm {
        Some(dm) => format!("with DM {dm}, {UNEQUAL}"),
        _ if choices.spectral_taper != WindowChoice::Given(Window::Flat) => {
            format!("under a spectral taper, {UNEQUAL}")
        }
        _ if inversion.station.is_some() => {
            "for two filterbanks, since the second keeps only part of its band".into()
        }
        _ if inversion.geometry.oversampling.ratio() == 1.0 => {
            "for a critically sampled bank, which has no inverse of finite length".into()
        }
        _ if inversion.is_full_band() => return None,
        _ => format!(
            "for a partial band, here {} of {} channels, since each one's aliases cancel only against its neighbours'",
            inversion.geometry.channels, inversion.analysis.channels
        ),
    })
}
