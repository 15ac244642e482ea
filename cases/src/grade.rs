//! Judges another implementation's inversion of a test signal.

use std::path::Path;

use ipfb_formats::{At, Contents, Reader, Source, read_text};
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
    /// Its samples, in time order.
    pub samples: Vec<Complex32>,
    /// The time that it gives for the first of them, if any.
    pub start: Option<StartTime>,
}

/// How an output relates to its stimulus.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Fit {
    /// The stimulus's sample that the output's first describes. A tone cannot tell.
    pub delay: Option<f64>,
    /// The same by their time stamps.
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
        let description = serde_json::from_str::<Self>(&read_text(path, 1 << 20)?);
        let description = description
            .map_err(|error| format!("this is not a description from `ipfb generate` ({error})"))
            .at(path)?;
        (description.format_version <= FORMAT_VERSION)
            .ok_or("this is from a later ipfb: upgrade")
            .at(path)?;
        Ok(description)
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
        let limits = job.limits().expect("it is a purity case");
        let grade = ipfb_purity::grade(self.stimulus.checked()?, &mut output.samples, &channel, limits)
            .at(Path::new(&output.name))?;
        let none = "no requirement applies to this stimulus: add one, or use another signal";
        (!grade.purity.requirements.is_empty()).ok_or_else(|| CaseError::new(none))?;

        let stamped_delay = self.start.as_ref().zip(output.start).map(|((start, sample_time), stamp)| {
            let sample_time = sample_time.parse::<Exact>().ok().filter(|time| !time.is_zero());
            let known = start.parse::<StartTime>().ok().zip(sample_time);
            let (start, sample_time) =
                known.ok_or_else(|| CaseError::new("the stimulus's start is damaged: generate it again"))?;
            Ok::<_, CaseError>((stamp.since(&start) / sample_time).to_f64())
        });
        let fit = Fit {
            delay: grade.delay,
            stamped_delay: stamped_delay.transpose()?,
            gain: grade.gain,
            phase_rad: grade.phase_rad,
        };
        let (mut checks, detail) = job.judge_purity(grade.purity);
        checks.extend(fit.stamped_delay.zip(fit.delay).map(|(stamped, found)| Check {
            place: format!("the header says {stamped:.2}, and the samples {found:.2}"),
            ..Check::at_most(
                "time stamp error",
                (stamped - found).abs(),
                STAMP_TOLERANCE * channel.stride(),
                "samples",
            )
        }));
        Ok((Report::new(vec![job.outcome(&output.name, (checks, detail))]), fit))
    }
}
