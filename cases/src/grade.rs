//! Judges another implementation's inversion of a test signal.

use std::path::Path;

use ipfb_formats::{At, Contents, Reader, Source, read_text, require_of};
use ipfb_pipeline::{Error, check_memory};
use ipfb_plan::StartTime;
use ipfb_purity::OutputChannel;
use ipfb_settings::{Purpose, Settings, Table};
use ipfb_signal::{Complex32, Exact, narrow};
use serde::Serialize;

use crate::{Case, CaseError, Check, Description, FORMAT_VERSION, Job, Keys, Report};

/// A time stamp that is this many output samples out names the wrong sample.
const STAMP_TOLERANCE: f64 = 0.25;

/// The first channel and polarisation of another implementation's output.
pub struct Submission {
    /// What the report calls it.
    pub name: String,
    /// The output's samples, in time order.
    pub samples: Vec<Complex32>,
    /// The time that it gives for its first sample, if any.
    pub start: Option<StartTime>,
}

/// How an output relates to its stimulus.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Fit {
    /// The stimulus's sample that the output's first describes. A tone cannot tell.
    pub delay: Option<f64>,
    /// The delay according to the time stamps of the output and the stimulus.
    pub stamped_delay: Option<f64>,
    /// The output's amplitude for an input of 1.
    pub gain: f64,
    /// The phase of that gain. A tone cannot tell.
    pub phase_rad: Option<f64>,
}

impl Submission {
    /// Reads a recording.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut reader = Reader::open(path, Contents::Series)?;
        let start = reader.metadata()?.observation.start.clone();
        let mut samples = Vec::new();
        while let piece @ [_, ..] = &reader.read_values(u64::MAX)?[..] {
            if samples.len() + piece.len() > samples.capacity() {
                check_memory(2 * size_of_val(&samples[..]), "use a shorter file")?;
            }
            samples.extend(piece.iter().step_by(reader.shape().width()).copied().map(narrow));
        }
        Ok(Self { name: path.display().to_string(), samples, start })
    }
}

impl Description {
    /// Reads the description of a signal, which is named either itself or by that signal's file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let is_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let path = &if is_json { path.to_owned() } else { Self::beside(path) };
        let description = serde_json::from_str::<Self>(&read_text(path, 1 << 20)?)
            .map_err(|error| format!("this is not a description from `ipfb generate` ({error})"))
            .at(path)?;
        require_of!(path, description.format_version <= FORMAT_VERSION, "this is from a later ipfb: upgrade");
        Ok(description)
    }

    /// How many of the stimulus's samples after its first a time `stamp` lies, if the stimulus has a start.
    fn delay_of(&self, stamp: Option<StartTime>) -> Result<Option<f64>, CaseError> {
        let (Some((start, sample_time)), Some(stamp)) = (&self.start, stamp) else { return Ok(None) };
        let sample_time = sample_time.parse::<Exact>().ok().filter(|time| !time.is_zero());
        let known = start.parse::<StartTime>().ok().zip(sample_time);
        let damaged = || CaseError::new("the stimulus's start is damaged: generate it again");
        let (start, sample_time) = known.ok_or_else(damaged)?;
        Ok(Some((stamp.since(&start) / sample_time).to_f64()))
    }

    /// Takes the delay and gain out of `output`, and judges it. `settings` go over those that the signal was made for.
    pub fn grade(
        &self,
        mut output: Submission,
        settings: &Settings,
        keys: Keys,
    ) -> Result<(Report, Fit), CaseError> {
        settings.check_use(Purpose::Grade)?;
        let job = Job::new(Case::purity(settings.clone().over(self.settings.clone()), keys))?;
        job.usage.check(settings)?;
        let channel = OutputChannel::new(&job.plan.inversion);
        let limits = job.purity_limits();
        let grade = ipfb_purity::grade(self.stimulus.checked()?, &mut output.samples, &channel, limits)
            .at(Path::new(&output.name))?;
        let none = "no requirement applies to this stimulus: add one, or use another signal";
        (!grade.purity.requirements.is_empty()).ok_or_else(|| CaseError::new(none))?;

        let stamped_delay = self.delay_of(output.start)?;
        let fit = Fit { delay: grade.delay, stamped_delay, gain: grade.gain, phase_rad: grade.phase_rad };
        let (mut checks, detail) = job.judge_purity(grade.purity);
        let tolerance = STAMP_TOLERANCE * channel.stride();
        checks.extend(stamped_delay.zip(fit.delay).map(|(stamped, found)| Check {
            place: format!("the header says {stamped:.2}, and the samples {found:.2}"),
            ..Check::at_most("time stamp error", (stamped - found).abs(), tolerance, "samples")
        }));
        Ok((Report::new(vec![job.outcome(&output.name, (checks, detail))]), fit))
    }
}
