use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ipfb::{pipeline, signal::Tolerance};
use serde_json::json;

use super::terminal::describe;

#[derive(Args)]
#[command(
    after_help = "A value is close if |a − b| ≤ atol + rtol·|b|, after both are divided by B's RMS. All must be close to pass."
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
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self) -> Result<bool> {
        let tolerance = Tolerance { atol: self.atol, rtol: self.rtol, parts_apart: false };
        let found = pipeline::compare([&self.a, &self.b], self.offset, tolerance, !self.no_normalise)?;
        let agreement = found.agreement;
        let are_close = agreement.close == agreement.values;
        let passed = self.max_error_db.map_or(are_close, |limit| agreement.error_db() <= limit);
        let facts = json!({
            "offset": found.offset, "values": agreement.values, "close": agreement.close,
            "close_percent": agreement.close_percent(), "max_error": agreement.max_error,
            "relative_l2": agreement.relative_l2(), "error_db": agreement.error_db(), "passed": passed,
        });
        describe(&facts, self.json).and(Ok(passed))
    }
}
