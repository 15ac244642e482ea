use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use ipfb::{
    bench::Machine,
    cases::{FORMAT_VERSION, Job, Keys},
    engines,
    plan::Settings,
    plots::{self, Bundle},
    purity::precision::{self, Aims, Point, Widths},
    signal::NumberFormat,
};
use serde::Serialize;

use super::{
    flags::Hardware,
    purity::Judged,
    results::Results,
    split::{
        Split,
        task::{Goal, Task},
    },
    terminal::say,
};

#[derive(Args)]
pub struct Precision {
    /// The points that are rounded, each alone [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "point")]
    points: Vec<Point>,
    /// The formats: int2 to int16, f16, bf16, or such as e5m2 [default: every integer, f16 and bf16]
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "format")]
    formats: Vec<NumberFormat>,
    /// Check only these formats, all at once, such as channels=int8,output=f16
    #[arg(long, value_name = "POINT=FORMAT", value_delimiter = ',', value_parser = width, conflicts_with_all = ["points", "formats"])]
    together: Vec<(Point, NumberFormat)>,
    /// The RMS of noise relative to full scale, such as -18 [default: the best for each format]
    #[arg(long, value_name = "dB", allow_negative_numbers = true)]
    level_db: Option<f64>,
    /// The most signal-to-noise ratio that may be lost
    #[arg(long, value_name = "PERCENT", default_value = "0.1")]
    max_loss_percent: f64,
    #[command(flatten)]
    judged: Judged,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    split: Split,
    #[command(flatten)]
    settings: Settings,
}

fn width(text: &str) -> Result<(Point, NumberFormat), String> {
    let names = || Point::value_variants().iter().map(Point::to_string).collect::<Vec<_>>().join(", ");
    let split = text
        .split_once('=')
        .and_then(|(point, format)| Some((Point::from_str(point.trim(), true).ok()?, format)));
    let (point, format) = split.ok_or_else(|| format!("give POINT=FORMAT, with one of {}", names()))?;
    Ok((point, format.parse()?))
}

/// What was given, each once, or else `all`.
fn chosen<T: PartialEq + Copy>(given: &[T], all: Vec<T>) -> Vec<T> {
    let firsts = given.iter().enumerate().filter(|(index, one)| !given[..*index].contains(one));
    if given.is_empty() { all } else { firsts.map(|(_, one)| *one).collect() }
}

impl Precision {
    fn aims(&self) -> Result<Aims> {
        let (level_db, max_loss_percent) = (self.level_db, self.max_loss_percent);
        if let Some(level) = level_db.filter(|level| !(-200.0..=0.0).contains(level)) {
            anyhow::bail!("the level is {level} dB: give one below full scale, from -200 to 0, such as -18");
        }
        ensure!(
            max_loss_percent > 0.0 && max_loss_percent < 100.0,
            "the loss that is allowed is {max_loss_percent}%: give more than 0 and less than 100"
        );
        let together: Widths = self.together.iter().copied().collect();
        ensure!(
            together.len() == self.together.len(),
            "--together names a point twice: give each one format"
        );
        Ok(Aims {
            points: if together.is_empty() {
                chosen(&self.points, Point::value_variants().into())
            } else {
                Vec::new()
            },
            formats: chosen(&self.formats, NumberFormat::usual()),
            together: Some(together).filter(|widths| !widths.is_empty()),
            level_db,
            margin_db: self.judged.margin_db.unwrap_or(0.0),
            max_loss_percent,
        })
    }

    pub fn run(self) -> Result<bool> {
        let (goal, job) = (Goal::Precision(self.aims()?), self.judged.job(&self.settings, Keys::default())?);
        Task { goal, jobs: vec![job], engines: vec![engines::DEFAULT] }.run(
            &self.split,
            (&self.hardware, &[]),
            self.results,
        )
    }
}

pub fn deliver(study: &precision::Precision, job: &Job, results: &Results) -> Result<bool> {
    #[derive(Serialize)]
    struct Document<'a> {
        format_version: u32,
        version: &'static str,
        machine: Machine,
        settings: String,
        #[serde(flatten)]
        study: &'a precision::Precision,
    }
    let (table, version, settings) =
        (plots::precision::table(study), env!("CARGO_PKG_VERSION"), job.case.to_toml());
    let document =
        Document { format_version: FORMAT_VERSION, version, machine: Machine::this(), settings, study };
    results.deliver(&document, &table, || {
        let mut bundle = Bundle::default();
        bundle.add("precision.csv", table.csv());
        bundle.add_figures("", &plots::precision::figures(study));
        bundle
    })?;
    if !results.json {
        say(format_args!("{}\n\n{}", table.text(), plots::precision::findings(study).join("\n")))?;
    }
    Ok(study.passed)
}
