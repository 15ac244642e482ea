use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use ipfb::{
    cases::{Bound, Check, Detail, FORMAT_VERSION, Keys, Report},
    formats::{
        self, Contents, Reader,
        dada::{Observation, StartTime},
    },
    pipeline::read_series,
    plan::Settings,
    purity::{self, OutputChannel},
    signal::Exact,
};
use serde_json::json;

use super::{
    generate::{Description, description_path},
    purity::Judged,
    results::Results,
    terminal::say,
};

/// A time stamp that is this many output samples out names the wrong sample.
const STAMP_TOLERANCE: f64 = 0.25;

#[derive(Args)]
pub struct Grade {
    /// The other implementation's output: .npy or DADA. Its first channel and polarisation are judged
    #[arg(value_name = "OUTPUT")]
    output: PathBuf,
    /// The file that `ipfb generate` wrote, or its description
    #[arg(long, value_name = "FILE")]
    stimulus: PathBuf,
    #[command(flatten)]
    judged: Judged,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    settings: Settings,
}

impl Grade {
    fn description(&self) -> Result<Description> {
        let is_json = self.stimulus.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let path = if is_json { self.stimulus.clone() } else { description_path(&self.stimulus) };
        let description: Result<Description, _> = serde_json::from_str(&formats::read_text(&path, 1 << 20)?);
        let description = description
            .with_context(|| format!("{} is not a description from `ipfb generate`", path.display()))?;
        ensure!(
            description.format_version <= FORMAT_VERSION,
            "{} is from a later ipfb: upgrade",
            path.display()
        );
        Ok(description)
    }

    /// The stimulus's sample at which the output's header says that it starts.
    fn stamped_delay(reader: &Reader, description: &Description) -> Result<Option<f64>, String> {
        let (Some(header), Some((start, sample_time))) = (reader.header(), &description.start) else {
            return Ok(None);
        };
        let sample_time = sample_time
            .parse::<Exact>()
            .ok()
            .filter(|time| !time.is_zero())
            .ok_or("the stimulus has no sample time")?;
        let (stamp, start) =
            (Observation::read(header, reader.stored_shape())?.start, start.parse::<StartTime>()?);
        Ok(stamp.map(|stamp| ((stamp.0 - start.0) * 1_000_000 / sample_time).to_f64()))
    }

    pub fn run(self) -> Result<bool> {
        let description = self.description()?;
        let job =
            self.judged.job(&self.settings.clone().over(description.settings.clone()), Keys::default())?;
        self.results.check()?;
        let (mut reader, in_output) = (Reader::open(&self.output, Contents::Series)?, |message| {
            anyhow!("{}: {message}", self.output.display())
        });
        let stamped = Self::stamped_delay(&reader, &description).map_err(in_output)?;
        let (channel, limits) =
            (OutputChannel::new(&job.plan.inversion), job.limits().expect("it is a purity case"));
        let grade =
            purity::grade(description.stimulus.checked()?, &mut read_series(&mut reader)?, &channel, limits)
                .map_err(in_output)?;
        ensure!(
            !grade.purity.requirements.is_empty(),
            "no requirement applies to this stimulus: add one, or use another signal"
        );

        let margin_db = self.judged.margin_db.unwrap_or(0.0);
        let mut checks: Vec<Check> =
            grade.purity.requirements.iter().map(|verdict| Check::of_verdict(verdict, margin_db)).collect();
        checks.extend(stamped.zip(grade.delay).map(|(stamped, found)| Check {
            place: format!("the header says {stamped:.2}, and the samples {found:.2}"),
            ..Check::new(
                "time stamp error",
                (stamped - found).abs(),
                Bound::AtMost,
                STAMP_TOLERANCE * channel.stride(),
                "samples",
            )
        }));
        if !self.results.json {
            grade.delay.iter().try_for_each(|delay| {
                say(format_args!("Delay: the first sample is the stimulus's sample {delay:.2}"))
            })?;
            let phase =
                grade.phase_rad.map(|phase| format!(", at a phase of {phase:.4} rad")).unwrap_or_default();
            say(format_args!("Gain: {:.6e}{phase}", grade.gain))?;
        }
        let extra = json!({"delay": grade.delay, "stamped_delay": stamped, "gain": grade.gain, "phase_rad": grade.phase_rad});
        let detail = Detail::Purity { purity: grade.purity.into(), limits: limits.clone() };
        let outcome = job.outcome(&self.output.display().to_string(), checks, Some(detail));
        self.results.deliver_purity(&Report::new(vec![outcome]), extra)
    }
}
