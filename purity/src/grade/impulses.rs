//! Judges the impulses of a stimulus.

use ipfb_signal::{Complex64, narrow, worst};

use super::{Series, alignment, reading::Reading};
use crate::{
    Limits, OutputChannel, Temporal, Verdict,
    response::{Findings, Meter, Responses},
    stimulus::{Bursts, Group},
};

/// The groups of impulses in a stimulus.
pub struct Train {
    groups: Vec<Group>,
    spacing: f64,
    /// The input time at which any tones start.
    tones_start: Option<f64>,
}

impl Series<'_> {
    /// The first sample at or after an input time, or the end.
    pub(super) fn index(&self, time: f64, delay: f64) -> usize {
        (((time - delay) / self.channel.stride()).ceil().max(0.0) as usize).min(self.samples.len())
    }

    fn read_group(&self, (position, amplitudes): &Group, delay: f64) -> Reading {
        let channel = self.channel;
        let time = (*position as f64 - delay) / channel.stride();
        let first = self.index(*position as f64, delay);
        if channel.is_sharp() {
            let ideals =
                (*position..).zip(amplitudes).map(|(time, amplitude)| amplitude * channel.mixer(time));
            return Reading::new(time, &self.samples[first..], ideals);
        }
        let start = first.saturating_sub(alignment::REACH);
        let ideals = channel.impulse(*position, (start as f64 - time) * channel.stride());
        let ideals = ideals.take(2 * alignment::REACH).map(|ideal| ideal * amplitudes[0]);
        Reading::new(time, &self.samples[start..], ideals)
    }
}

/// The margin by which to rank verdicts, in which one that could not be measured is the least.
fn rank(verdict: &Verdict) -> f64 {
    if verdict.margin_db.is_nan() { f64::NEG_INFINITY } else { verdict.margin_db }
}

impl Train {
    /// Checks that the impulses of a group stay apart in `channel`.
    pub fn new(
        groups: Vec<Group>,
        spacing: u64,
        tones: Option<&Bursts>,
        channel: &OutputChannel,
    ) -> Result<Self, String> {
        let teeth = groups[0].1.len();
        if teeth > 1 && !channel.is_sharp() {
            return Err("a comb's impulses mix in a partial band, under a spectral taper or after two filterbanks: give \
                        the inversion's settings to `generate combined`, or use `generate impulse`"
                .into());
        }
        if teeth > channel.bank_channels {
            return Err(format!(
                "a comb of {teeth} impulses mixes in a bank of {} channels: give the settings that it was made for",
                channel.bank_channels
            ));
        }
        Ok(Self { groups, spacing: spacing as f64, tones_start: tones.map(|tones| tones.start as f64) })
    }

    /// The input time just after the last impulse.
    fn end(&self) -> f64 {
        self.groups[self.groups.len() - 1].0 as f64 + self.groups[0].1.len() as f64
    }

    /// Finds one delay and gain for all the series, and takes out that gain.
    ///
    /// Each output channel may have a phase of its own, since that only says when its mixer started.
    pub fn align(&self, all: &mut [Series<'_>]) -> Result<(f64, Complex64), String> {
        let stride = all[0].channel.stride();
        // An output that holds the first impulse holds no tone this early.
        let head = self
            .tones_start
            .map_or(f64::INFINITY, |start| (start + self.end() - self.groups[0].0 as f64) / 2.0);
        let find = |series: &Series<'_>| {
            let head = &series.samples[..series.index(head, 0.0)];
            let (first, number) = alignment::first_strong(head, self.groups.len(), self.spacing / stride)?;
            let group = &self.groups[number];
            let delay = alignment::delay(head, series.channel, group.0, first);
            let reading = series.read_group(group, delay);
            Some((delay, Complex64::from_polar(reading.level(), reading.overlap.arg()), number))
        };
        let none = "it holds only zeros where the impulses belong: is it the inversion of this stimulus?";
        let (delay, gain, number) = all.iter().find_map(find).ok_or(none)?;
        if all[0].index(self.end(), delay) == all[0].samples.len() {
            let last = self.end();
            return Err(format!(
                "it ends before the stimulus's last impulse, at sample {last}: invert the whole stimulus"
            ));
        }
        for polarisations in all.chunk_by_mut(|a, b| a.number == b.number) {
            let phase = polarisations[0].read_group(&self.groups[number], delay).overlap.arg();
            let correction = narrow(Complex64::from_polar(gain.norm().recip(), -phase));
            for series in polarisations {
                series.impulses = self.groups.iter().map(|group| series.read_group(group, delay)).collect();
                series.samples.iter_mut().for_each(|sample| *sample *= correction);
            }
        }
        Ok((delay, gain))
    }

    fn measure(&self, series: &Series<'_>, delay: f64, limits: &Limits) -> (Temporal, Vec<Verdict>) {
        let index = |time: f64| series.index(time, delay);
        let last = index(self.tones_start.map_or(f64::INFINITY, |start| (self.end() + start) / 2.0));
        // Each group answers for the samples that are nearest to it.
        let all = self.groups.iter().enumerate().map(|(number, &(position, ref amplitudes))| {
            let time = position as f64;
            let start = if number == 0 { 0 } else { index(time - self.spacing / 2.0) };
            let end = if number + 1 == self.groups.len() { last } else { index(time + self.spacing / 2.0) };
            let offset = delay + start as f64 * series.channel.stride() - time;
            Responses { samples: &series.samples[start..end], offset, position, amplitudes }
        });
        let meter = Meter::new(series.channel, limits);
        let findings = all.clone().map(|seen| meter.measure(seen)).fold(Findings::default(), Findings::merge);
        let worst = findings.worst_position();
        let holding_worst = all.take_while(|seen| seen.position <= worst).last();
        let curve = holding_worst.map_or_default(|seen| {
            meter.curve(Responses { offset: seen.offset - (worst - seen.position) as f64, ..seen })
        });
        meter.conclude(&findings, curve)
    }

    /// The worst of each figure and verdict over all the series, with the curves of the one that has the least margin.
    pub fn judge(&self, all: &mut [Series<'_>], delay: f64, limits: &Limits) -> (Temporal, Vec<Verdict>) {
        let measured = all.iter_mut().map(|series| {
            let (temporal, mut verdicts) = self.measure(series, delay, limits);
            let sample_ns = 1e3 * limits.sample_time_us * series.channel.stride();
            let errors =
                [temporal.amplitude_error, temporal.phase_error_rad, temporal.arrival_error_ns / sample_ns];
            // In a sharp channel an impulse that moves has left its sample, which is an error of amplitude.
            series.note(&errors[..if series.channel.is_sharp() { 2 } else { 3 }], "an impulse");
            verdicts.iter_mut().for_each(|verdict| verdict.place += &series.suffix);
            (temporal, verdicts)
        });
        measured.reduce(merge).expect("an output has a series")
    }
}

fn merge(a: (Temporal, Vec<Verdict>), b: (Temporal, Vec<Verdict>)) -> (Temporal, Vec<Verdict>) {
    let least = |verdicts: &[Verdict]| verdicts.iter().map(rank).fold(f64::INFINITY, f64::min);
    let [(mut temporal, ours), (other, theirs)] = if least(&b.1) < least(&a.1) { [b, a] } else { [a, b] };
    if other.worst_max_db > temporal.worst_max_db {
        temporal.worst_max_db = other.worst_max_db;
        temporal.worst_max_position = other.worst_max_position;
    }
    if other.worst_total_db > temporal.worst_total_db {
        temporal.worst_total_db = other.worst_total_db;
        temporal.worst_total_position = other.worst_total_position;
    }
    temporal.amplitude_error = worst(temporal.amplitude_error, other.amplitude_error);
    temporal.phase_error_rad = worst(temporal.phase_error_rad, other.phase_error_rad);
    temporal.arrival_error_ns = worst(temporal.arrival_error_ns, other.arrival_error_ns);
    if let Some((residual, other)) = temporal.residual.as_mut().zip(other.residual) {
        residual.max_db = worst(residual.max_db, other.max_db);
        residual.total_db = worst(residual.total_db, other.total_db);
        residual.on_grid_max_db =
            residual.on_grid_max_db.into_iter().chain(other.on_grid_max_db).reduce(worst);
    }
    let verdicts = ours.into_iter().zip(theirs).map(|(a, b)| if rank(&b) < rank(&a) { b } else { a });
    (temporal, verdicts.collect())
}
