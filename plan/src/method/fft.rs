//! The FFT method: overlap-save, with a taper, a deripple and any dedispersion.

use ipfb_filters::Filter;
use ipfb_signal::{Oversampling, choice, decibels};

use crate::{
    Choices, Geometry, Inversion, MAX_FFT_LENGTH, Metadata, Observation, Result, Synthesis,
    designs::remembered_magnitudes, refuse, require,
};

choice! {
    /// The window applied along time to each block.
    Taper {
        /// No window
        None = "none",
        /// Flat, with raised-cosine edges
        Tukey = "tukey",
    }
}

/// What a user chooses of the FFT method. Whatever is left open follows from the filter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OverlapSave {
    /// N: the spectra in a block.
    pub fft_length: Option<usize>,
    /// V: the spectra that are discarded at each end.
    pub overlap: Option<usize>,
    /// The window along time; by default Tukey's.
    pub taper: Option<Taper>,
    /// E: the spectra in each edge of that window.
    pub taper_edge: Option<usize>,
    /// Whether the pass band is flattened; by default wherever there are taps.
    pub deripple: Option<bool>,
}

pub fn plan(
    mut inversion: Inversion,
    spectra: &Metadata,
    choices: &Choices,
    assumptions: &mut Vec<String>,
) -> Result<Inversion> {
    let given = &choices.overlap_save;
    let is_tapered = given.taper != Some(Taper::None);
    let given_edge = given.taper_edge.filter(|_| is_tapered);
    let deripple = spectra.last_banks().1.filter.filter(|_| given.deripple != Some(false));
    match (&deripple, given.deripple) {
        (Some(filter), _) => check_pass_band(filter, inversion.last_bank_channels(), "filter")?,
        (None, None) => {
            assumptions.push("there are no taps, so the pass band's ripple stays (--filter)".into())
        }
        (None, Some(is_wanted)) => require!(!is_wanted, "deripple", "deripple needs taps: give a filter"),
    }
    let usual = inversion.geometry;
    let edge;
    if let Some(dm) = choices.dm {
        // The taper keeps its own overlap, and the sizes that the user gives are those with the smearing added.
        edge = given_edge.unwrap_or(usual.overlap).min(MAX_FFT_LENGTH);
        inversion.geometry = Geometry { overlap: edge, ..usual.checked()? };
        let sky = sky(&inversion, spectra, choices)?;
        inversion = inversion.dedispersed(dm, sky, given)?;
    } else {
        let overlap = given.overlap.unwrap_or(usual.overlap);
        let fft_length = given.fft_length.unwrap_or(usual.fft_length);
        inversion.geometry =
            Geometry { fft_length, overlap, ..usual }.checked_above(given_edge.unwrap_or(0))?;
        edge = given_edge.unwrap_or(overlap);
        require!(
            edge <= overlap,
            "taper_edge",
            "a taper edge of {edge} would reach samples that are kept: use at most the overlap, {overlap}"
        );
    }
    let taper_edge = if is_tapered { edge } else { 0 };
    Ok(Inversion { synthesis: Synthesis::Fft { taper_edge, deripple }, ..inversion })
}

/// The sky frequency of the first bank's zero frequency, and the spacing of its channels, in MHz.
fn sky(inversion: &Inversion, spectra: &Metadata, choices: &Choices) -> Result<[f64; 2]> {
    if let Some((dm, _)) = spectra.removed_dm {
        let remedy = "drop --dm, or start from the original recording";
        refuse!("dm", "DM {dm} has already been removed from the input: {remedy}");
    }
    spectra.check_bandwidth()?;
    const MISSING: &str = "dedispersion needs to know where the band is";
    let Observation { frequency, bandwidth, .. } = &spectra.observation;
    let Some(bandwidth) = bandwidth else {
        let also = if frequency.is_none() && choices.placement.sky_frequency.is_none() {
            ", and --sky-frequency"
        } else {
            ""
        };
        refuse!("sample_time", "{MISSING}: give --sample-time or a --preset{also}")
    };
    let Some(frequency) = frequency else { refuse!("sky_frequency", "{MISSING}: give --sky-frequency") };
    let spacing = bandwidth / (inversion.geometry.channels * inversion.geometry.groups);
    Ok([(frequency + &spacing * inversion.to_first_bank() / 2).to_f64(), spacing.to_f64()])
}

/// Even a critically sampled bank is only 6 dB down at a channel's edge.
pub fn check_pass_band(filter: &Filter, channels: usize, key: &'static str) -> Result<()> {
    let weakest = remembered_magnitudes(filter, 512 * channels, 257).iter().copied().fold(1.0, f64::min);
    require!(
        weakest >= 0.1,
        key,
        "the filter falls to {:.0} dB inside a channel, so it is not a prototype for {channels} channels: check both",
        decibels(weakest * weakest)
    );
    Ok(())
}

/// The default FFT length and overlap: SKA-Low's for a filter as short as its own, and otherwise SKA-Mid's,
/// doubled until the overlap is four times the filter's span.
pub fn default_block(oversampling: Oversampling, channels: usize, filter: Option<&Filter>) -> (usize, usize) {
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
