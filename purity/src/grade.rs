//! Judges what another implementation made of a stimulus.

use ipfb_signal::{Complex32, Complex64, narrow, widen};
use rustfft::FftPlanner;
use serde::Serialize;

use crate::{
    Limits, OutputChannel, Purity, Spectral, Stimulus,
    response::{Findings, Meter, Responses},
    spectral::{Tone, spectrum_curve},
};

/// How another implementation's output relates to the stimulus, and how pure it is.
#[derive(Clone, Debug, Serialize)]
pub struct Grade {
    /// The stimulus's sample that the output's first describes. A tone cannot tell.
    pub delay: Option<f64>,
    /// The output's amplitude for an input of 1.
    pub gain: f64,
    /// The phase of that gain. A tone cannot tell.
    pub phase_rad: Option<f64>,
    /// The figures and the verdicts.
    #[serde(flatten)]
    pub purity: Purity,
}

/// Finds the delay and gain of `output`, and judges it with those taken out.
pub fn grade(
    stimulus: Stimulus,
    output: &mut [Complex32],
    channel: &OutputChannel,
    limits: &Limits,
) -> Result<Grade, String> {
    match stimulus {
        Stimulus::Impulses { teeth: 2.., .. } if !channel.is_sharp() => {
            Err("a comb's impulses mix in a partial band, under a spectral taper or after two filterbanks: use `generate impulse`"
                .into())
        }
        Stimulus::Impulses { teeth, .. } if teeth as usize > channel.bank_channels => Err(format!(
            "a comb of {teeth} impulses mixes in a bank of {} channels: give the settings that it was made for",
            channel.bank_channels
        )),
        Stimulus::Impulses { position, teeth, count, spacing, seed } => {
            let time = |group: u32| (position + u64::from(group) * spacing) as i64;
            let groups = (0..count).map(|group| (time(group), Stimulus::amplitudes(teeth, seed, group)));
            grade_impulses(&groups.collect::<Vec<_>>(), spacing as f64, output, channel, limits)
        }
        Stimulus::Tone { frequency } => grade_tone(frequency, output, channel, limits),
        Stimulus::Noise { .. } => {
            Err("noise has no spurs to grade: use `generate comb`, `impulse` or `tone`, or `compare`".into())
        }
    }
}

/// Impulses at consecutive input times: the time of the first, and their amplitudes.
type Group = (i64, Vec<Complex64>);

/// The input time of the output's first sample, and the complex gain, from the first group of impulses.
fn align(group: &Group, output: &[Complex32], channel: &OutputChannel) -> Option<(f64, Complex64)> {
    const REACH: usize = 16;
    let (position, amplitudes) = group;
    let peak = output.iter().map(Complex32::norm_sqr).fold(0.0, f32::max);
    let first = output.iter().position(|sample| sample.norm_sqr() > peak / 4.0)?;
    if channel.is_sharp() {
        let ideals = (*position..).zip(amplitudes).map(|(time, amplitude)| amplitude * channel.mixer(time));
        let overlap: Complex64 =
            output[first..].iter().zip(ideals).map(|(&sample, ideal)| widen(sample) * ideal.conj()).sum();
        return Some(((position - first as i64) as f64, overlap / amplitudes.len() as f64));
    }
    let start = first.saturating_sub(REACH);
    let stride = channel.stride();
    let samples = &output[start..output.len().min(first + REACH)];
    // The overlap with the ideal response, and that response's power, if `start` lies this far from the impulse.
    let fit = |offset: f64| {
        let pairs = samples.iter().zip(channel.impulse(*position, offset));
        pairs.fold((Complex64::ZERO, 0.0), |(sum, power), (&sample, ideal)| {
            (sum + widen(sample) * ideal.conj(), power + ideal.norm_sqr())
        })
    };
    let quality = |offset: &f64| {
        let (overlap, power) = fit(*offset);
        overlap.norm_sqr() / power
    };
    let mut offset = (start as f64 - first as f64) * stride;
    for step in [0.1, 0.01, 0.001].map(|fraction| fraction * stride) {
        let nearby = (-20..=20).map(|steps| offset + f64::from(steps) * step);
        offset = nearby.max_by(|a, b| quality(a).total_cmp(&quality(b)))?;
    }
    let (overlap, power) = fit(offset);
    Some((*position as f64 + offset - start as f64 * stride, overlap / power))
}

fn grade_impulses(
    groups: &[Group],
    spacing: f64,
    output: &mut [Complex32],
    channel: &OutputChannel,
    limits: &Limits,
) -> Result<Grade, String> {
    let (delay, gain) = align(&groups[0], output, channel)
        .ok_or("it holds only zeros: is it the inversion of this stimulus?")?;
    let correction = narrow(gain.inv());
    output.iter_mut().for_each(|sample| *sample *= correction);
    let stride = channel.stride();
    let index = |time: f64| (((time - delay) / stride).ceil().max(0.0) as usize).min(output.len());
    let last = groups[groups.len() - 1].0 as f64 + groups[0].1.len() as f64;
    if index(last) == output.len() {
        return Err(format!(
            "it ends before the stimulus's last impulse, at sample {last}: invert the whole stimulus"
        ));
    }
    // Each group answers for the samples that are nearest to it.
    let all = groups.iter().enumerate().map(|(number, &(position, ref amplitudes))| {
        let time = position as f64;
        let start = if number == 0 { 0 } else { index(time - spacing / 2.0) };
        let end = if number + 1 == groups.len() { output.len() } else { index(time + spacing / 2.0) };
        let offset = delay + start as f64 * stride - time;
        Responses { samples: &output[start..end], offset, position, amplitudes }
    });
    let meter = Meter::new(channel, limits);
    let findings = all.clone().map(|seen| meter.measure(seen)).fold(Findings::default(), Findings::merge);
    let worst = findings.worst_position();
    let holding_worst = all.take_while(|seen| seen.position <= worst).last();
    let curve = holding_worst.map_or_default(|seen| {
        meter.curve(Responses { offset: seen.offset - (worst - seen.position) as f64, ..seen })
    });
    let (temporal, requirements) = meter.conclude(&findings, curve);
    let purity = Purity { temporal: Some(temporal), spectral: None, requirements };
    Ok(Grade { delay: Some(delay), gain: gain.norm(), phase_rad: Some(gain.arg()), purity })
}

fn grade_tone(
    frequency: f64,
    output: &mut [Complex32],
    channel: &OutputChannel,
    limits: &Limits,
) -> Result<Grade, String> {
    // The ends are left out, where the channelizer and the inversion may be starting and stopping.
    let period = channel.output_period();
    let periods = (output.len() / period).saturating_sub(2);
    if periods == 0 {
        let (length, needed) = (output.len(), 3 * period);
        return Err(format!("it has {length} samples, and a tone needs {needed}: make a longer stimulus"));
    }
    let samples = &mut output[period..][..periods * period];
    let offset = (frequency * channel.bank_channels as f64).rem_euclid(1.0);
    let fft = FftPlanner::new().plan_fft_forward(samples.len());
    let tone = Tone::measure(samples, channel.output_frequency(frequency), offset, &*fft);
    let spectral = Spectral::of(vec![tone], spectrum_curve(samples, channel));
    let purity = Purity { temporal: None, requirements: spectral.verdicts(limits), spectral: Some(spectral) };
    Ok(Grade { delay: None, gain: tone.gain, phase_rad: None, purity })
}
