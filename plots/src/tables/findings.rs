//! What the sweeps found, in words.

use ipfb_purity::{Purity, Residual, Spectral, Temporal};

/// What the sweeps found, as a line for each figure.
pub fn findings(purity: &Purity) -> Vec<String> {
    let impulses = purity.temporal.iter().flat_map(impulse_findings);
    impulses.chain(purity.spectral.iter().flat_map(tone_findings)).collect()
}

fn impulse_findings(found: &Temporal) -> Vec<String> {
    let Temporal { positions, period, exclusion_us, worst_max_db, worst_total_db, .. } = *found;
    let sampled = if found.sampled { ", sampled" } else { "" };
    let outputs = found.output_channels;
    let each = if outputs > 1 { format!(", in each of {outputs} output channels") } else { String::new() };
    let outside = if exclusion_us > 0.0 { format!(" beyond {exclusion_us:.3} µs") } else { String::new() };
    let spur = |name, db: f64, position| format!("  {name}{outside}: {db:.2} dB, at position {position}");
    let mut lines = vec![
        format!("Impulses at {positions} of {period} positions{sampled}{each}"),
        spur("largest spur", worst_max_db, found.worst_max_position),
        spur("total spurious power", worst_total_db, found.worst_total_position),
        format!(
            "  errors: amplitude {:.1e}, phase {:.1e} rad, arrival time {:.3} ns",
            found.amplitude_error, found.phase_error_rad, found.arrival_error_ns
        ),
    ];
    if let Some(Residual { max_db, total_db, on_grid_max_db, signal_to_noise_kept: kept }) = found.residual {
        if let Some(level) = on_grid_max_db {
            lines.push(format!("  largest spur of impulses on the output's grid: {level:.2} dB"));
        }
        let levels = format!("largest {max_db:.2} dB, total {total_db:.2} dB");
        lines.push(format!("  residual, less the ideal band-limited impulse: {levels}"));
        if kept < 1.0 {
            lines.push(format!("  the spectral taper keeps {kept:.3} of the signal-to-noise ratio"));
        }
    }
    lines
}

fn tone_findings(found: &Spectral) -> Vec<String> {
    let across = if found.band_curve.is_empty() { "a channel" } else { "the band" };
    let frequencies =
        if found.tones == 1 { "frequency".into() } else { format!("frequencies across {across}") };
    let [of_max, of_total] = found.places();
    let mut lines = vec![
        format!("Tones at {} {frequencies}", found.tones),
        format!("  largest spur: {:.2} dB, at {of_max}", found.worst_max_db),
        format!("  total spurious power: {:.2} dB, at {of_total}", found.worst_total_db),
    ];
    lines.extend(
        found.leakage_max_db.map(|level| format!("  largest spur in another output channel: {level:.2} dB")),
    );
    lines.extend((found.tones > 1).then(|| format!("  gain flat to {:.4} dB", found.gain_flatness_db)));
    lines.extend(found.band_edge_max_db.map(|level| {
        format!("  largest spur within 0.05 channel of the band's edge, not judged: {level:.2} dB")
    }));
    lines.extend(found.roll_off_max_db.map(|level| {
        format!(
            "  largest spur where the spectral taper keeps under half the power, not judged: {level:.2} dB"
        )
    }));
    lines
}
