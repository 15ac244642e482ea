//! Measures the responses to impulses, and keeps the worst of each figure.

use std::f64::consts::LN_10;

use ipfb_signal::{Complex32, Complex64, decibels, widen, worst};
use serde::{Deserialize, Serialize};

use crate::{Curve, Limits, Measure, OutputChannel, Requirement, Verdict, peaks};

/// Output samples on each side of a broad response that give its gain and arrival time.
const CORE_SAMPLES: f64 = 4.0;

/// Points in each curve.
const CURVE_POINTS: usize = 1200;

/// What a sweep of impulses found. Powers are relative to each response's largest sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Temporal {
    /// The impulse positions that were tried.
    pub positions: u64,
    /// The positions after which the chain repeats.
    pub period: u64,
    /// Whether some positions were left out.
    pub sampled: bool,
    /// The output channels, in each of which every impulse was judged.
    pub output_channels: usize,
    /// Samples this close to the impulse are not counted as spurious. Zero leaves out only the peak.
    pub exclusion_us: f64,
    /// The largest spurious sample.
    pub worst_max_db: f64,
    /// The input time, modulo the period, of the impulse with the largest spurious sample.
    pub worst_max_position: u64,
    /// The largest sum of spurious samples.
    pub worst_total_db: f64,
    /// The input time, modulo the period, of the impulse with the largest sum of spurious samples.
    pub worst_total_position: u64,
    /// The largest relative error of an impulse's amplitude.
    pub amplitude_error: f64,
    /// The largest error of an impulse's phase.
    pub phase_error_rad: f64,
    /// The largest error of an impulse's arrival time.
    pub arrival_error_ns: f64,
    /// For a partial band or a spectral taper, the share that is not the band's own doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual: Option<Residual>,
    /// The largest spur against position.
    #[serde(skip)]
    pub max_curve: Curve,
    /// The total against position.
    #[serde(skip)]
    pub total_curve: Curve,
    /// The response with the least margin, against the distance from the impulse in µs.
    #[serde(skip)]
    pub worst_response: Curve,
}

/// What is left once the ideal band-limited impulse is subtracted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Residual {
    /// The largest sample of the residual.
    pub max_db: f64,
    /// The sum of the residual's samples.
    pub total_db: f64,
    /// The largest spur, with nothing subtracted, of impulses that fall on an output sample.
    pub on_grid_max_db: Option<f64>,
    /// The share of the signal-to-noise ratio that the spectral taper keeps.
    pub signal_to_noise_kept: f64,
}

/// The largest value so far, and where it was. A NaN stays.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Worst {
    pub value: f64,
    pub position: i64,
    offset: f64,
    /// Counted from the lowest frequency.
    pub output: usize,
    /// Whether any sample went into it.
    is_measured: bool,
}

impl Worst {
    fn merge(&mut self, other: Self) {
        let is_worse = !self.value.is_nan() && (other.value.is_nan() || other.value > self.value);
        if other.is_measured && (is_worse || !self.is_measured) {
            *self = other;
        }
    }
}

/// The worst of some impulses.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    impulses: u64,
    /// The highest output channel that was read.
    last_output: usize,
    pub max: Worst,
    pub total: Worst,
    /// For each requirement, power over its limit.
    pub excess: Vec<Worst>,
    /// The largest errors of amplitude, phase and arrival time.
    errors: [f64; 3],
    /// The residual's largest sample, and the sum of its samples.
    pub residual: [Worst; 2],
    on_grid_max: Option<f64>,
    /// Position, max and total, for each run.
    runs: Vec<(i64, f64, f64)>,
}

impl Findings {
    pub fn merge(mut self, other: Self) -> Self {
        self.impulses += other.impulses;
        self.last_output = self.last_output.max(other.last_output);
        self.excess.resize(self.excess.len().max(other.excess.len()), Worst::default());
        let ours =
            [&mut self.max, &mut self.total].into_iter().chain(&mut self.residual).chain(&mut self.excess);
        let theirs = [other.max, other.total].into_iter().chain(other.residual).chain(other.excess);
        ours.zip(theirs).for_each(|(ours, theirs)| ours.merge(theirs));
        self.errors = std::array::from_fn(|index| worst(self.errors[index], other.errors[index]));
        self.on_grid_max = self.on_grid_max.into_iter().chain(other.on_grid_max).reduce(worst);
        self.runs.extend(other.runs);
        self
    }

    /// The worst of one run, from its findings in each output channel.
    pub fn of_outputs(outputs: Vec<Self>) -> Self {
        let impulses = outputs[0].impulses;
        let position = outputs[0].runs[0].0;
        let all = outputs.into_iter().fold(Self::default(), Self::merge);
        Self { impulses, runs: vec![(position, all.max.value, all.total.value)], ..all }
    }

    /// Takes in another look at impulses that it has already counted.
    pub fn merge_repeat(self, again: Self) -> Self {
        self.merge(Self { impulses: 0, runs: Vec::new(), ..again })
    }

    /// The largest spur, the total, and the power over each requirement's limit.
    pub fn figures(&self) -> Vec<f64> {
        [self.max, self.total].iter().chain(&self.excess).map(|worst| worst.value).collect()
    }

    /// The spur that has the least margin.
    pub fn least_margin(&self) -> Worst {
        *self.excess.iter().max_by(|a, b| a.value.total_cmp(&b.value)).unwrap_or(&self.max)
    }

    /// The position that has the least margin.
    pub fn worst_position(&self) -> i64 {
        self.least_margin().position
    }
}

/// The output for impulses at consecutive input times. More than one needs a channel that is sharp.
#[derive(Clone, Copy)]
pub struct Responses<'a> {
    pub samples: &'a [Complex32],
    /// The input time of the first sample, less the first impulse's.
    pub offset: f64,
    /// The first impulse's input time.
    pub position: i64,
    pub amplitudes: &'a [Complex64],
}

/// Power far from an impulse, where every limit is flat.
#[derive(Clone, Copy, Default)]
struct Far {
    max: f32,
    sum: f32,
    row: u32,
}

pub struct Meter<'a> {
    channel: &'a OutputChannel,
    /// That channel's number, counted from the lowest frequency.
    output: usize,
    requirements: Vec<&'a Requirement>,
    sample_time: f64,
    /// In input samples, as are the other distances.
    exclusion: f64,
    near: f64,
}

impl<'a> Meter<'a> {
    pub fn new(channel: &'a OutputChannel, limits: &'a Limits) -> Self {
        let requirements = Vec::from_iter(limits.on_impulses());
        let sample_time = limits.sample_time_us;
        let flat_from = requirements.iter().map(|requirement| requirement.flat_from_us() / sample_time);
        let near = flat_from.fold(CORE_SAMPLES * channel.stride(), f64::max);
        let exclusion = if channel.is_sharp() { 0.0 } else { near };
        Self { channel, output: 0, requirements, sample_time, exclusion, near }
    }

    /// The same for a channel that has this number among several.
    pub fn of_output(self, output: usize) -> Self {
        Self { output, ..self }
    }

    /// The same, with the largest spur and the total taken only this far from an impulse.
    pub fn excluding(self, microseconds: f64) -> Self {
        let exclusion = microseconds / self.sample_time;
        Self { exclusion, near: self.near.max(exclusion), ..self }
    }

    /// How far from an impulse the largest spur and the total are taken.
    pub fn exclusion_us(&self) -> f64 {
        self.exclusion * self.sample_time
    }

    /// Which of [`Findings::figures`] are sums.
    pub fn totals(&self) -> Vec<bool> {
        let of_requirements = self.requirements.iter().map(|one| one.measure == Measure::ImpulseTotal);
        [false, true].into_iter().chain(of_requirements).collect()
    }

    /// The worst of the impulses of one run.
    pub fn measure(&self, responses: Responses<'_>) -> Findings {
        let mut findings = self.each(responses).fold(Findings::default(), Findings::merge);
        if (responses.offset / self.channel.stride()).fract().abs() < 1e-9 {
            findings.on_grid_max = Some(findings.max.value);
        }
        findings.runs.push((responses.position, findings.max.value, findings.total.value));
        findings
    }

    /// Impulse i of a comb is read from the samples that lie a multiple of M from it: column i of rows of M.
    pub fn each(&self, responses: Responses<'_>) -> impl Iterator<Item = Findings> {
        let Responses { samples, offset, position, amplitudes } = responses;
        let row_samples = if amplitudes.len() > 1 { self.channel.bank_channels } else { 1 };
        let row_distance = row_samples as f64 * self.channel.stride();
        // The first row is cut short unless it starts with the first impulse's residue.
        let missing = (offset as i64).rem_euclid(row_samples as i64) as usize;
        let distance = move |row: usize| offset - missing as f64 + row as f64 * row_distance;
        let mut near_rows = Vec::new();
        let mut has_far = false;
        let mut far = vec![Far::default(); amplitudes.len()];
        let mut far_sums = vec![0.0; amplitudes.len()];
        let (head, rest) = samples.split_at((row_samples - missing).min(samples.len()));
        for (row, values) in [head].into_iter().chain(rest.chunks(row_samples)).enumerate() {
            let skipped = if row == 0 { missing.min(far.len()) } else { 0 };
            if distance(row).abs() <= self.near {
                near_rows.push((distance(row), skipped, values));
                continue;
            }
            has_far = true;
            for (far, value) in far[skipped..].iter_mut().zip(values) {
                let power = value.norm_sqr();
                let (max, row) = if power > far.max { (power, row as u32) } else { (far.max, far.row) };
                *far = Far { max, sum: far.sum + power, row };
            }
            // Single precision cannot add up millions of terms.
            if row % 1024 == 0 {
                for (sum, far) in far_sums.iter_mut().zip(&mut far) {
                    *sum += f64::from(std::mem::take(&mut far.sum));
                }
            }
        }

        let mut near = Vec::new();
        far.into_iter().zip(far_sums).zip(amplitudes).enumerate().map(
            move |(tooth, ((far, far_sum), amplitude))| {
                let excess = vec![Worst::default(); self.requirements.len()];
                let mut findings = Findings { excess, last_output: self.output, ..Findings::default() };
                near.clear();
                near.extend(near_rows.iter().filter_map(|&(distance, skipped, values)| {
                    Some((distance, widen(*values.get(tooth.checked_sub(skipped)?)?) / amplitude))
                }));
                let power = amplitude.norm_sqr();
                let position = position + tooth as i64;
                let far_max = self.spur(f64::from(far.max) / power, position, distance(far.row as usize));
                let far_max = Worst { is_measured: has_far, ..far_max };
                let peak = self.judge(&mut findings, &near, far_max, (far_sum + f64::from(far.sum)) / power);
                if !self.channel.is_sharp() {
                    findings.residual = self.residual(responses, peak);
                }
                findings
            },
        )
    }

    fn spur(&self, value: f64, position: i64, offset: f64) -> Worst {
        Worst { value, position, offset, output: self.output, is_measured: true }
    }

    /// How far a spur lies from its impulse.
    fn distance_us(&self, spur: &Worst) -> f64 {
        spur.offset.abs() * self.sample_time
    }

    /// Takes in one impulse, and gives its peak power.
    fn judge(&self, findings: &mut Findings, near: &[(f64, Complex64)], far_max: Worst, far_sum: f64) -> f64 {
        let position = far_max.position;
        // A response that holds a NaN, or nothing at all, fails every limit.
        let peak = near.iter().map(|(_, value)| value.norm_sqr()).fold(far_max.value + 0.0 * far_sum, worst);
        let beyond = |exclusion: f64| {
            // An impulse's own sample is never spurious.
            let counts = move |distance: f64| distance >= exclusion * (1.0 - 1e-12) && distance > 0.0;
            let near = near.iter().filter(move |(offset, _)| counts(offset.abs()));
            near.map(move |&(offset, value)| self.spur(value.norm_sqr() / peak, position, offset))
        };
        let far_max = Worst { value: far_max.value / peak, ..far_max };
        let total = |exclusion| Worst {
            value: beyond(exclusion).map(|spur| spur.value).sum::<f64>() + far_sum / peak,
            is_measured: far_max.is_measured || beyond(exclusion).next().is_some(),
            ..far_max
        };
        beyond(self.exclusion).chain([far_max]).for_each(|spur| findings.max.merge(spur));
        findings.total.merge(total(self.exclusion));
        for (requirement, excess) in self.requirements.iter().zip(&mut findings.excess) {
            let exclusion = requirement.exclusion_us / self.sample_time;
            let is_in_reach =
                |spur: &Worst| requirement.until_us.is_none_or(|until| self.distance_us(spur) <= until);
            let mut weigh = |spur: Worst| {
                let limit = requirement.limit_at(self.distance_us(&spur));
                excess.merge(Worst { value: spur.value * (-limit / 10.0 * LN_10).exp(), ..spur });
            };
            match requirement.measure {
                Measure::ImpulseTotal => weigh(total(exclusion)),
                _ => beyond(exclusion).chain([far_max]).filter(is_in_reach).for_each(weigh),
            }
        }
        let errors = self.errors(position, near);
        findings.errors = std::array::from_fn(|index| worst(findings.errors[index], errors[index].abs()));
        findings.impulses += 1;
        peak
    }

    /// The errors of amplitude, phase and arrival time, from the samples around the impulse.
    fn errors(&self, position: i64, near: &[(f64, Complex64)]) -> [f64; 3] {
        let (mut overlap, mut powers, mut moments) = (Complex64::ZERO, [0.0; 2], [0.0; 2]);
        let core = CORE_SAMPLES * self.channel.stride();
        for &(offset, value) in near.iter().filter(|(offset, _)| offset.abs() <= core) {
            let ideal = match self.channel.is_sharp() {
                true if offset == 0.0 => self.channel.mixer(position),
                true => Complex64::ZERO,
                false => self.channel.impulse(position, offset).next().unwrap_or_default(),
            };
            overlap += value * ideal.conj();
            for (index, power) in [value.norm_sqr(), ideal.norm_sqr()].into_iter().enumerate() {
                (powers[index], moments[index]) = (powers[index] + power, moments[index] + power * offset);
            }
        }
        [overlap.norm() / powers[1] - 1.0, overlap.arg(), moments[0] / powers[0] - moments[1] / powers[1]]
    }

    fn residual(&self, responses: Responses<'_>, peak: f64) -> [Worst; 2] {
        let Responses { samples, offset, position, amplitudes } = responses;
        let unit = amplitudes[0].inv();
        let (mut max, mut total) = (0.0, 0.0);
        for (&value, ideal) in samples.iter().zip(self.channel.impulse(position, offset)) {
            let power = (widen(value) * unit - ideal).norm_sqr();
            (max, total) = (worst(max, power), total + power);
        }
        [max, total].map(|power| self.spur(power / peak, position, 0.0))
    }

    /// The first impulse's response in dB, against the distance from it in µs, with both sides folded together.
    pub fn curve(&self, responses: Responses<'_>) -> Curve {
        let Responses { samples, offset, amplitudes, .. } = responses;
        let distance = |index: usize| (offset + index as f64 * self.channel.stride()).abs();
        let is_own =
            |distance: f64| amplitudes.len() == 1 || distance % self.channel.bank_channels as f64 == 0.0;
        let powers = samples.iter().map(|sample| f64::from(sample.norm_sqr()));
        let own = (0..).map(distance).zip(powers).filter(|&(distance, _)| is_own(distance));
        let peak = own.clone().map(|(_, power)| power).fold(0.0, f64::max);
        let nearest = 0.1 * self.channel.stride();
        let furthest = distance(0).max(distance(samples.len()));
        let points = own.map(|(distance, power)| [distance.max(nearest).ln(), power]);
        let curve = peaks(points, [nearest.ln(), furthest.ln()], CURVE_POINTS);
        curve.into_iter().map(|[x, power]| [x.exp() * self.sample_time, decibels(power / peak)]).collect()
    }

    /// The figures and the verdicts.
    pub fn conclude(&self, findings: &Findings, worst_response: Curve) -> (Temporal, Vec<Verdict>) {
        let period = self.channel.period as u64;
        let reduced = |position: i64| position.rem_euclid(period as i64) as u64;
        let curve = |power: fn(&(i64, f64, f64)) -> f64| {
            let points = findings.runs.iter().map(|run| [reduced(run.0) as f64, decibels(power(run))]);
            peaks(points, [0.0, period as f64], CURVE_POINTS)
        };
        let verdict = |(requirement, excess): (&&Requirement, &Worst)| {
            if !excess.is_measured {
                return requirement.unmeasured();
            }
            let offset =
                (requirement.measure == Measure::ImpulseMax).then_some(excess.offset * self.sample_time);
            let distance = offset.map_or_default(|offset| format!("{offset:+.3} µs from "));
            let output = (findings.last_output > 0).then(|| format!(", in output channel {}", excess.output));
            let position = reduced(excess.position);
            let place = format!("{distance}the impulse at position {position}{}", output.unwrap_or_default());
            let measured = decibels(excess.value) + requirement.limit_at(self.distance_us(excess));
            requirement.verdict(measured, offset, place)
        };
        let temporal = Temporal {
            positions: findings.impulses,
            period,
            sampled: findings.impulses < period,
            output_channels: findings.last_output + 1,
            exclusion_us: self.exclusion_us(),
            worst_max_db: decibels(findings.max.value),
            worst_max_position: reduced(findings.max.position),
            worst_total_db: decibels(findings.total.value),
            worst_total_position: reduced(findings.total.position),
            amplitude_error: findings.errors[0],
            phase_error_rad: findings.errors[1],
            arrival_error_ns: findings.errors[2] * self.sample_time * 1e3,
            residual: (!self.channel.is_sharp()).then(|| Residual {
                max_db: decibels(findings.residual[0].value),
                total_db: decibels(findings.residual[1].value),
                on_grid_max_db: findings.on_grid_max.map(decibels),
                signal_to_noise_kept: self.channel.signal_to_noise_kept(),
            }),
            max_curve: curve(|run| run.1),
            total_curve: curve(|run| run.2),
            worst_response,
        };
        (temporal, self.requirements.iter().zip(&findings.excess).map(verdict).collect())
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ipfb_settings::{Preset, Settings};

    use super::*;

    /// The verdicts on a unit impulse with one spur.
    fn verdicts(preset: Preset, spur_offset: usize, spur_db: f64) -> Vec<Verdict> {
        let settings = Settings { preset: Some(preset), channels: Some(32), ..Settings::default() };
        let channel = OutputChannel::new(&settings.chain(1).unwrap().1);
        let telescope =
            if preset == Preset::SkaMid { crate::Telescope::SkaMid } else { crate::Telescope::SkaLow };
        let limits = Limits::new(Limits::SKA, telescope, preset.settings().sample_time.unwrap()).unwrap();
        let mut samples = vec![Complex32::ZERO; 400];
        (samples[200], samples[200 - spur_offset]) =
            (Complex32::ONE, (10f64.powf(spur_db / 20.0) as f32).into());
        let meter = Meter::new(&channel, &limits);
        let responses =
            Responses { samples: &samples, offset: -200.0, position: 0, amplitudes: &[Complex64::ONE] };
        meter.conclude(&meter.measure(responses), Curve::new()).1
    }

    #[test]
    fn each_mask_fails_a_spur_just_over_it_on_the_slope_and_on_the_flat() {
        let (low, mid) = (|samples: f64| -4.0 * 1.08 * samples, |samples: f64| -200.0 * samples / 220.20096);
        let points = [
            (Preset::SkaLow, "697", 1, low(1.0)),
            (Preset::SkaLow, "697", 13, low(13.0)),
            (Preset::SkaLow, "697", 14, -60.0),
            (Preset::SkaLow, "697", 150, -60.0),
            (Preset::SkaMid, "386", 5, mid(5.0)),
            (Preset::SkaMid, "386", 66, mid(66.0)),
            (Preset::SkaMid, "386", 67, -60.0),
            (Preset::SkaMid, "405", 67, -50.0),
        ];
        for (preset, id, offset, limit) in points {
            for excess in [0.01, -0.01] {
                let verdicts = verdicts(preset, offset, limit + excess);
                let verdict = verdicts.iter().find(|verdict| verdict.id.ends_with(id)).unwrap();
                assert_eq!(verdict.passed, excess < 0.0, "{verdict:?}");
                assert_abs_diff_eq!(verdict.limit_db, limit, epsilon = 1e-9);
                assert_abs_diff_eq!(verdict.margin_db, -excess, epsilon = 1e-4);
            }
        }
    }

    #[test]
    fn a_spur_within_the_exclusion_is_not_judged() {
        assert!(verdicts(Preset::SkaMid, 4, -1.0).iter().all(|verdict| verdict.passed));
    }

    #[test]
    fn a_nan_anywhere_fails_every_limit() {
        for offset in [2, 150] {
            assert!(verdicts(Preset::SkaMid, offset, f64::NAN).iter().all(|verdict| !verdict.passed));
        }
    }
}
