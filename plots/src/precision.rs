//! The table, words and figures of a study of bit widths.

use ipfb_purity::precision::{Aims, Precision, Trial};

use crate::{Axis, Cell, Figure, Scale, Series, Style, Table, values};

fn joined(items: impl Iterator<Item: ToString>, separator: &str) -> String {
    Vec::from_iter(items.map(|item| item.to_string())).join(separator)
}

/// A row for the chain that is not rounded, for each point in each format, and for each set that was tried together.
pub fn table(study: &Precision) -> Table {
    let row = |point: &str, trial: &Trial| {
        let format =
            if trial.formats.is_empty() { "f32".into() } else { joined(trial.formats.values(), " ") };
        let figure = |value: f64, decimals| Cell::number(trial.reason.is_none().then_some(value), decimals);
        let failure = if trial.reason.is_some() { "unusable" } else { "failed" };
        [
            ("point", Cell::text(point)),
            ("format", Cell::text(format)),
            ("impulse max dB", figure(trial.impulse_max_db, 1)),
            ("impulse total dB", figure(trial.impulse_total_db, 1)),
            ("tone max dB", figure(trial.tone_max_db, 1)),
            ("margin dB", figure(trial.margin_db, 1)),
            ("noise dB", figure(trial.noise_db, 1)),
            ("loss %", figure(trial.loss_percent, 3)),
            ("sweep", Cell::text(if trial.is_confirmed { "full" } else { "short" })),
            ("verdict", Cell::text(if trial.passed { "passed" } else { failure })),
        ]
    };
    let alone = study.alone.iter().map(|trial| row(&joined(trial.formats.keys(), ", "), trial));
    let together = study.together.iter().map(|trial| row("together", trial));
    [row("none", &study.unrounded)].into_iter().chain(alone).chain(together).collect()
}

/// What the study comes to.
pub fn findings(study: &Precision) -> Vec<String> {
    let Aims { margin_db, max_loss_percent, .. } = study.aims;
    let aim =
        format!("A format passes with a margin of {margin_db} dB and a loss of at most {max_loss_percent}%.");
    let mut lines = vec![study.stimulus.clone(), aim];
    if !study.unrounded.passed {
        let advice = "change its settings, or give --requirements";
        lines.push(format!("The chain misses that without any rounding: {advice}."));
    }
    let narrowest = study.narrowest.iter().map(|(point, format)| {
        format!("{point} {}", format.map_or("none of these".into(), |format| format.to_string()))
    });
    if !study.narrowest.is_empty() {
        lines.push(format!("Narrowest alone: {}", joined(narrowest, ", ")));
    }
    if let Some(Trial { passed, positions, tones, formats, .. }) = study.together.last() {
        let verdict = if *passed { "pass" } else { "FAIL" };
        let formats = joined(formats.iter().map(|(point, format)| format!("{point} {format}")), ", ");
        lines.push(format!("Together, these {verdict} on {positions} impulses and {tones} tones: {formats}"));
    }
    lines
}

/// The margin, and the noise that is added, for each point in each format.
pub fn figures(study: &Precision) -> Vec<Figure> {
    let aims = &study.aims;
    let figure = |name, [title, label, wanted]: [&str; 3], limit: f64, value: fn(&Trial) -> f64| {
        let of_point = |(index, (point, trials)): (usize, (&_, &[Trial]))| {
            // Points that agree would otherwise hide each other.
            let nudge = 0.1 * (index as f64 - (aims.points.len() - 1) as f64 / 2.0);
            let marks = (0..).zip(trials).map(|(row, trial)| [value(trial), f64::from(row) + nudge]);
            Series::new(ToString::to_string(point), Style::Points, marks.filter(|[x, _]| x.abs() < 300.0))
        };
        let y = Axis::names(aims.formats.iter().map(ToString::to_string).collect());
        let by_point = aims.points.iter().zip(study.alone.chunks(aims.formats.len()));
        let mut series = Vec::from_iter(by_point.enumerate().map(of_point));
        series.push(Series::new(wanted, Style::Limit, y.ends.map(|y| [limit, y])));
        let x = Axis::fitting(label, Scale::Linear, values(&series, 0));
        Figure { name, title: title.into(), x, y, series }
    };
    if study.alone.is_empty() {
        return Vec::new();
    }
    let most_noise = ipfb_signal::decibels(aims.max_loss_percent / (100.0 - aims.max_loss_percent));
    let margin = ["Purity with one point rounded", "Least margin of any requirement (dB)", "Wanted margin"];
    let noise = ["Noise added by rounding one point", "Relative to the signal (dB)", "Most that is allowed"];
    vec![
        figure("precision-margin", margin, aims.margin_db, |trial| trial.margin_db),
        figure("precision-noise", noise, most_noise, |trial| trial.noise_db),
    ]
}
