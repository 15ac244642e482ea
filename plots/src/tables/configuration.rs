//! What was run, in words.

use ipfb_cases::{Inputs, Outcome};
use ipfb_filters::Window;
use ipfb_plan::{Filterbank, Inversion, SpectralTaper, Synthesis};
use ipfb_signal::significant;

/// A name and a description for each part of an outcome's chain.
pub fn configuration(outcome: &Outcome) -> Vec<(&'static str, String)> {
    let Some(Inputs { case, cascade, inversion, limits }) = outcome.inputs.as_deref() else {
        return Vec::new();
    };
    let cascade = cascade.as_ref();
    let geometry = inversion.geometry;
    let outputs = match geometry.groups {
        1 => format!("{} channels joined into one", geometry.channels),
        groups => format!("{groups} output channels, each joined from {}", geometry.channels),
    };
    let rows = [
        ("Preset", case.settings.preset.map(|preset| preset.to_string())),
        ("Station", cascade.and_then(|cascade| cascade.station.as_ref()).map(bank)),
        ("Filterbank", cascade.map(|cascade| bank(&cascade.bank))),
        ("Band", Some(outputs)),
        ("Inversion", Some(format!("{}, on {}", method(inversion), outcome.engine.escape_debug()))),
        ("Spectral taper", spectral_taper(&inversion.spectral_taper)),
        ("Dedispersion", inversion.dedispersion.as_ref().map(|removed| format!("DM {} pc/cm³", removed.dm))),
        ("Sample time", limits.as_ref().map(|limits| format!("{} µs", significant(limits.sample_time_us)))),
    ];
    rows.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn bank(bank: &Filterbank) -> String {
    let kept = bank.kept_channels.map_or_default(|kept| format!(", {kept} kept"));
    let taps = bank.filter.taps().len();
    format!("{}, {} channels at {}{kept}, {taps} taps", bank.channelizer, bank.channels, bank.oversampling)
}

fn method(inversion: &Inversion) -> String {
    let geometry = inversion.geometry;
    match &inversion.synthesis {
        Synthesis::Fft { taper_edge, deripple } => format!(
            "FFT length {}, overlap {}, {}, {}",
            geometry.fft_length,
            geometry.overlap,
            if *taper_edge > 0 { format!("Tukey edge {taper_edge}") } else { "no taper".into() },
            if deripple.is_some() { "derippled" } else { "no deripple" }
        ),
        Synthesis::Dual(dual) => format!("dual filter of {} taps", dual.filter.taps().len()),
    }
}

fn spectral_taper(window: &Window) -> Option<String> {
    let kept = window.signal_to_noise_kept();
    let name = Some(SpectralTaper::of(window)).filter(|&name| name != SpectralTaper::None)?;
    Some(format!("{name}, which keeps {kept:.3} of the signal-to-noise ratio"))
}
