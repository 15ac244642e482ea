//! The table, words and figures of a study of bit widths.

use ipfb_purity::precision::{Precision, Trial};

use crate::{
    Cell, Figure, Table,
    axis::{Axis, Scale},
    figure::{Series, Style, values},
};

fn joined(words: impl Iterator<Item = String>) -> String {
    words.collect::<Vec<_>>().join(", ")
}

/// A row for the chain that is not rounded, for each point in each format, and for each set that was tried together.
pub fn table(study: &Precision) -> Table {
    let row = |(point, format, trial): (String, String, &Trial)| {
        let figure =
            |value: f64, decimals| Cell::number(Some(value).filter(|_| trial.reason.is_none()), decimals);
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
            (
                "verdict",
                Cell::text(if trial.passed {
                    "passed"
                } else if trial.reason.is_some() {
                    "unusable"
                } else {
                    "failed"
                }),
            ),
        ]
    };
    let formats =
        |trial: &Trial| trial.formats.values().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let alone = study
        .alone
        .iter()
        .map(|trial| (joined(trial.formats.keys().map(ToString::to_string)), formats(trial), trial));
    let together = study.together.iter().map(|trial| ("together".into(), formats(trial), trial));
    [("none".into(), "f32".into(), &study.unrounded)]
        .into_iter()
        .chain(alone)
        .chain(together)
        .map(row)
        .collect()
}

/// What the study comes to.
pub fn findings(study: &Precision) -> Vec<String> {
    let mut lines = vec![study.stimulus.clone()];
    lines.push(format!(
        "A format passes with a margin of {} dB and a loss of at most {}%.",
        study.aims.margin_db, study.aims.max_loss_percent
    ));
    if !study.unrounded.passed {
        lines.push(
            "The chain misses that without any rounding: change its settings, or give --requirements.".into(),
        );
    }
    let narrowest = study.narrowest.iter().map(|(point, format)| {
        format!("{point} {}", format.map_or("none of these".into(), |format| format.to_string()))
    });
    lines.extend((!study.narrowest.is_empty()).then(|| format!("Narrowest alone: {}", joined(narrowest))));
    lines.extend(study.together.last().map(|trial| {
        format!(
            "Together, these {} on {} impulses and {} tones: {}",
            if trial.passed { "pass" } else { "FAIL" },
            trial.positions,
            trial.tones,
            joined(trial.formats.iter().map(|(point, format)| format!("{point} {format}")))
        )
    }));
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
        let mut series: Vec<Series> = aims
            .points
            .iter()
            .zip(study.alone.chunks(aims.formats.len()))
            .enumerate()
            .map(of_point)
            .collect();
        series.push(Series::new(wanted, Style::Limit, y.ends.map(|y| [limit, y])));
        Figure {
            name,
            title: title.into(),
            x: Axis::fitting(label, Scale::Linear, values(&series, 0)),
            y,
            series,
        }
    };
    if study.alone.is_empty() {
        return Vec::new();
    }
    let most_noise = ipfb_signal::decibels(aims.max_loss_percent / (100.0 - aims.max_loss_percent));
    vec![
        figure(
            "precision-margin",
            ["Purity with one point rounded", "Least margin of any requirement (dB)", "Wanted margin"],
            aims.margin_db,
            |trial| trial.margin_db,
        ),
        figure(
            "precision-noise",
            ["Noise added by rounding one point", "Relative to the signal (dB)", "Most that is allowed"],
            most_noise,
            |trial| trial.noise_db,
        ),
    ]
}
