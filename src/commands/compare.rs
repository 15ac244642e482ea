use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{
    pipeline::{Comparison, compare},
    signal::Tolerance,
};
use serde_json::json;

use super::terminal::describe;

#[derive(Args)]
#[command(
    after_help = "A value is close if |a − b| ≤ atol + rtol·|b|, after both are divided by B's RMS. All must be close to pass, and any headers must agree on time and frequency."
)]
pub struct Compare {
    /// The file to judge
    a: PathBuf,
    /// The reference
    b: PathBuf,
    /// B's time sample that A starts at [default: from the time stamps, or else the files must be equally long]
    #[arg(long, value_name = "n")]
    offset: Option<u64>,
    /// The absolute tolerance
    #[arg(long, value_name = "x", default_value = "1e-5")]
    atol: f64,
    /// The relative tolerance
    #[arg(long, value_name = "x", default_value = "1e-5")]
    rtol: f64,
    /// Do not divide by B's RMS first
    #[arg(long)]
    no_normalise: bool,
    /// Pass if the error's power is at most this, however many values are close
    #[arg(long, value_name = "dB", allow_negative_numbers = true)]
    max_error_db: Option<f64>,
    /// Fit one complex gain of A over B, report it, and take it out
    #[arg(long)]
    fit_gain: bool,
    /// Find from the samples how many later A is than its time stamp or --offset says, report it, and take it out
    #[arg(long)]
    fit_lag: bool,
    /// Let headers pass that disagree
    #[arg(long)]
    ignore_headers: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self) -> Result<bool> {
        let tolerance = Tolerance { atol: self.atol, rtol: self.rtol, parts_apart: false };
        let Self { offset, max_error_db, fit_gain, fit_lag, ignore_headers, .. } = self;
        let normalise = !self.no_normalise;
        let how =
            Comparison { offset, tolerance, normalise, max_error_db, fit_gain, fit_lag, ignore_headers };
        let found = compare([&self.a, &self.b], &how)?;
        let agreement = found.agreement;
        let facts = json!({
            "offset": found.offset, "lag": found.lag, "left_out": found.lag.and(Some(found.left_out)),
            "gain": found.gain.map(|gain| gain.norm()), "phase_rad": found.gain.map(|gain| gain.arg()),
            "values": agreement.values, "close": agreement.close,
            "close_percent": agreement.close_percent(), "max_error": agreement.max_error,
            "relative_l2": agreement.relative_l2(), "error_db": agreement.error_db(),
            "mismatches": found.mismatches, "passed": found.passed,
        });
        describe(&facts, self.json).and(Ok(found.passed))
    }
}
