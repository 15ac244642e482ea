use anyhow::{Result, ensure};
use clap::Args;
use ipfb::{
    Settings,
    cases::Keys,
    engines,
    purity::precision::{Aims, Point, Widths},
    signal::NumberFormat,
    task::{Goal, Task},
};

use super::flags::{Hardware, PurityCase, choice};
use super::split::study;

#[derive(Args)]
#[command(mut_arg("device", |arg| arg.hide(true)))]
pub struct Precision {
    /// The points that are rounded, each alone [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "point", value_parser = choice::<Point>())]
    points: Vec<Point>,
    /// The formats: int2 to int16, f16, bf16, or such as e5m2 [default: every integer, f16 and bf16]
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "format")]
    formats: Vec<NumberFormat>,
    /// Check only these formats, all at once, such as channels=int8,output=f16
    #[arg(long, value_name = "POINT=FORMAT", value_delimiter = ',', value_parser = width)]
    together: Vec<(Point, NumberFormat)>,
    /// The RMS of noise relative to full scale, such as -18 [default: the best for each format]
    #[arg(long, value_name = "dB", allow_negative_numbers = true)]
    level_db: Option<f64>,
    /// The most signal-to-noise ratio that may be lost
    #[arg(long, value_name = "PERCENT", default_value = "0.1")]
    max_loss_percent: f64,
    #[command(flatten)]
    case: PurityCase,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    study: study::Flags,
}

fn width(text: &str) -> Result<(Point, NumberFormat), String> {
    let (point, format) = text.split_once('=').unwrap_or((text, ""));
    Ok((point.parse().map_err(|remedy| format!("give POINT=FORMAT, and {remedy}"))?, format.parse()?))
}

impl Precision {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        self.hardware.refuse(&["device"], "on precision, which runs on the CPU")?;
        let Self { points, formats, level_db, max_loss_percent, .. } = self;
        let widths: Widths = self.together.iter().copied().collect();
        ensure!(widths.len() == self.together.len(), "--together names a point twice: give each one format");
        let job = self.case.job(settings, Keys::default())?;
        let margin_db = job.margin_db();
        let aims = Aims { points, formats, together: Some(widths), level_db, margin_db, max_loss_percent };
        let goal = Goal::Precision(aims.checked()?);
        let task = Task { goal, jobs: vec![job], engines: vec![engines::DEFAULT] };
        study::run(&task, self.study, &self.hardware, &[])
    }
}
