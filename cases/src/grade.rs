//! Judges another implementation's inversion of a test signal.

use std::path::Path;

use ipfb_formats::{At, Contents, Reader, Source, read_text, require_of};
use ipfb_pipeline::{Comparison, Error, check_memory};
use ipfb_plan::{Inversion, Observation, StartTime, require};
use ipfb_settings::{Purpose, Resolver, Settings, Table};
use ipfb_signal::{Complex32, Exact, narrow};
use serde::Serialize;

use crate::{Case, CaseError, Check, Description, FORMAT_VERSION, Job, Keys, Report, generate::MADE_UP_MHZ};

/// A time stamp that is this many output samples out names the wrong sample.
const STAMP_TOLERANCE: f64 = 0.25;

/// Another implementation's output.
pub struct Submission {
    /// What the report calls it.
    pub name: String,
    /// What its header says, if it has one. Its channels then ascend, and otherwise lie as the inversion's input did.
    pub observation: Option<Observation>,
    /// How many of its samples early its time stamp is known to be.
    pub stamp_early: Option<f64>,
    /// The samples of each polarisation of each channel in turn.
    series: Vec<Vec<Complex32>>,
    channels: usize,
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
    /// One word for what a ruined output looks like. The outcome's reason says more.
    pub looks: Option<&'static str>,
}

impl Submission {
    /// Takes values that are ordered by time, channel and polarisation.
    pub fn of_array(
        name: &str,
        values: &[Complex32],
        channels: usize,
        polarisations: usize,
    ) -> Result<Self, Error> {
        let width = channels * polarisations;
        require_of!(
            Path::new(name),
            channels > 0 && matches!(polarisations, 1 | 2) && values.len().is_multiple_of(width),
            "{} values are not {channels} channels of {polarisations} polarisations: give whole times, and 1 or 2 \
             polarisations",
            values.len()
        );
        let series = Vec::from_fn(width, |first| values.iter().skip(first).step_by(width).copied().collect());
        Ok(Self { name: name.into(), series, channels, observation: None, stamp_early: None })
    }

    /// Reads a recording.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut reader = Reader::open(path, Contents::Either)?;
        let observation = reader.format().has_metadata.then_some(reader.metadata()?.observation.clone());
        let shape = reader.shape();
        let width = shape.width();
        let mut series = vec![Vec::new(); width];
        while let piece @ [_, ..] = &reader.read_values(u64::MAX)?[..] {
            if series[0].len() + piece.len() / width > series[0].capacity() {
                check_memory(2 * width * size_of_val(&series[0][..]), "use a shorter file")?;
            }
            for (first, samples) in series.iter_mut().enumerate() {
                samples.extend(piece[first..].iter().step_by(width).copied().map(narrow));
            }
        }
        let name = path.display().to_string();
        Ok(Self { name, series, channels: shape.channels, observation, stamp_early: None })
    }

    /// The inversion's group that each of its channels should hold.
    fn groups(&self, inversion: &Inversion) -> Result<Vec<usize>, Error> {
        let wanted = inversion.geometry.groups;
        let is_bare = self.observation.is_none();
        // Two columns of an array may be polarisations or channels.
        let fits = self.channels == wanted || (is_bare && [self.series.len(), wanted] == [2, 2]);
        require_of!(
            Path::new(&self.name),
            fits,
            "the settings make {wanted} output channels, and it has {}: give all of them, or --output-channels",
            self.channels
        );
        Ok(if is_bare { (0..wanted).collect() } else { inversion.ascending_groups()? })
    }

    /// Replaces by zeros any values that are not finite, and gives the check that then fails.
    fn blank_non_finite(&mut self) -> Option<Check> {
        let mut count = 0.0;
        let mut first = usize::MAX;
        for samples in &mut self.series {
            for (time, sample) in samples.iter_mut().enumerate().filter(|(_, sample)| !sample.is_finite()) {
                *sample = Complex32::ZERO;
                count += 1.0;
                first = first.min(time);
            }
        }
        let place = format!("first at sample {first}");
        (count > 0.0).then(|| Check { place, ..Check::at_most("NaNs and infinities", count, 0.0, "") })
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

    /// The stimulus's start, and what a header should say of these `groups` of its inversion, as far as that is known.
    fn expected(
        &self,
        settings: &Settings,
        inversion: &Inversion,
        groups: &[usize],
        found: &Observation,
    ) -> Result<Observation, CaseError> {
        let damaged = |_| CaseError::new("the stimulus's start is damaged: generate it again");
        let start =
            self.start.as_ref().map(|(start, _)| start.parse::<StartTime>()).transpose().map_err(damaged)?;
        let mut resolver = Resolver::new(settings);
        let stated = resolver.placement(false)?;
        let Some(input_time) = resolver.input_sample_time()? else { return Ok(Observation::default()) };
        // A stimulus that had a header was given a place in the sky.
        let zero = stated.sky_frequency.or(start.as_ref().map(|_| MADE_UP_MHZ.into()));
        let is_lower = stated.is_lower_sideband.or(start.as_ref().map(|_| false));
        let is_lower = is_lower.unwrap_or(found.bandwidth.as_ref().is_some_and(Exact::is_negative));
        let spacing =
            Exact::from(if is_lower { -1 } else { 1 }) / (&input_time * inversion.analysis.channels);
        let half_channels: f64 = groups.iter().map(|&group| 2.0 * inversion.centre(group)).sum();
        Ok(Observation {
            start,
            samples_before: 0,
            sample_time: Some(input_time * inversion.analysis.channels / inversion.geometry.channels),
            frequency: zero.map(|zero| zero + &spacing * half_channels as i64 / (2 * groups.len())),
            bandwidth: Some(spacing * (groups.len() * inversion.geometry.channels)),
        })
    }

    /// Takes the delay and gain out of `output`, and judges it. `settings` go over those that the signal was made for.
    pub fn grade(
        &self,
        mut output: Submission,
        settings: &Settings,
        keys: Keys,
    ) -> Result<(Report, Fit), CaseError> {
        settings.check_use(Purpose::Grade)?;
        let mut all = settings.clone().over(self.settings.clone());
        all.output_channels = all.output_channels.or((output.channels > 1).then_some(output.channels));
        let job = Job::new(Case::purity(all, keys))?;
        job.usage.clone().with_output(output.observation.is_some()).check(settings)?;
        let inversion = &job.plan.inversion;
        let groups = output.groups(inversion)?;
        let non_finite = output.blank_non_finite();
        let stimulus = self.stimulus.clone().checked()?;
        let grade =
            ipfb_purity::grade(&stimulus, &mut output.series, inversion, &groups, job.purity_limits())
                .at(Path::new(&output.name))?;
        let none = "no requirement applies to this stimulus: add one, or use another signal";
        (!grade.purity.requirements.is_empty()).ok_or_else(|| CaseError::new(none))?;

        let found = output.observation.unwrap_or_default();
        let expected = self.expected(&job.case.settings, inversion, &groups, &found)?;
        let stride = inversion.analysis.channels as f64 / inversion.geometry.channels as f64;
        let stamped = Comparison::stamped_offset(&found, &expected);
        check_allowance(output.stamp_early, stamped.and(grade.delay).is_some())?;
        let stamped_delay = stamped.map(|delay| (delay + output.stamp_early.unwrap_or(0.0)) * stride);

        let (mut checks, detail) = job.judge_purity(grade.purity);
        checks.extend(grade.errors.into_iter().map(|error| Check {
            place: error.place,
            ..Check::at_most(error.name, error.value, error.limit, error.unit)
        }));
        checks.extend(stamped_delay.zip(grade.delay).map(|(stamped, found)| Check {
            place: format!("the header says {stamped:.2}, and the samples {found:.2}"),
            ..Check::at_most("time stamp error", (stamped - found).abs(), STAMP_TOLERANCE * stride, "samples")
        }));
        checks.extend(Comparison::deviations(&found, &expected).into_iter().map(|one| Check {
            place: if one.error > one.limit { one.values } else { "the header".into() },
            ..Check::at_most(format!("{} error", one.name), one.error, one.limit, one.unit)
        }));
        checks.extend(non_finite);

        let mut outcome = job.outcome(&output.name, (checks, detail));
        if let Some((reason, diagnosis)) = outcome.reason.as_mut().zip(grade.diagnosis.as_ref()) {
            *reason += &format!("; {}", diagnosis.text);
        }
        let looks = grade.diagnosis.map(|diagnosis| diagnosis.kind);
        let fit =
            Fit { delay: grade.delay, stamped_delay, gain: grade.gain, phase_rad: grade.phase_rad, looks };
        Ok((Report::new(vec![outcome]), fit))
    }
}

/// Refuses an allowance for an early time stamp that cannot be used.
fn check_allowance(early: Option<f64>, is_stamp_judged: bool) -> Result<(), Error> {
    let Some(early) = early else { return Ok(()) };
    require!(
        early.is_finite(),
        "stamp_early",
        "the time stamp cannot be {early} samples early: give a finite number"
    );
    require!(
        is_stamp_judged,
        "stamp_early",
        "--stamp-early has no effect unless the stimulus has impulses, and both files have time stamps: drop it"
    );
    Ok(())
}
