//! The level of integer output, and rounding to it. `docs/files.md` gives the rule.

use ipfb_signal::{Component, SampleFormat};

/// Parts beyond the noise are spikes, and not pulses that need headroom, if they are at most this share.
const RARE: f64 = 1e-3;

/// Nothing is given headroom that would leave the noise an RMS of fewer steps than this.
const LEAST_STEPS: f64 = 2.0;

/// The RMS of each part in steps, and the largest step. Pulses need the headroom more than noise needs the bits.
fn levels(format: SampleFormat) -> (f64, f64) {
    if format == SampleFormat::I8 { (16.0, 127.0) } else { (2048.0, 32767.0) }
}

/// What `parts` are to be multiplied by to make integers of `format`, unless they are all zero.
pub fn scale<T: Component>(parts: &[T], format: SampleFormat) -> Option<f64> {
    let (level, largest) = levels(format);
    let parts = &parts[parts.iter().position(|&part| part.into() != 0.0)?..];
    // The count, the RMS and the peak of the parts up to a limit.
    let measure = |limit: f64| {
        let within = parts.iter().map(|&part| part.into().abs()).filter(|&size| size <= limit);
        let (count, power, peak) = within.fold((0.0, 0.0, 0.0), |(count, power, peak), size| {
            (count + 1.0, power + size * size, size.max(peak))
        });
        (count, f64::sqrt(power / count), peak)
    };
    let (count, rms, peak) = measure(f64::INFINITY);
    let keeping_all = f64::min(level / rms, largest / peak);
    let limit = noise_deviation(parts, peak).map(|deviation| deviation * largest / level);
    let Some((quiet_count, noise_rms, noise_peak)) = limit.filter(|&limit| limit < peak).map(measure) else {
        return Some(keeping_all);
    };
    let clips = count - quiet_count <= RARE * count || keeping_all * noise_rms < LEAST_STEPS;
    Some(if clips { f64::min(level / noise_rms, largest / noise_peak) } else { keeping_all })
}

/// The standard deviation of the noise among `parts`, from quantiles that spikes cannot move, if there is any noise.
fn noise_deviation<T: Component>(parts: &[T], peak: f64) -> Option<f64> {
    // A prime stride meets every channel and polarisation.
    let sampled = parts.iter().step_by(if parts.len() > 1 << 16 { 31 } else { 1 });
    let mut sizes: Vec<f64> = sampled.map(|&part| part.into().abs()).filter(|&size| size > 0.0).collect();
    let last = sizes.len().checked_sub(1)?;
    let [median, upper] =
        [5, 9].map(|tenths| *sizes.select_nth_unstable_by(last * tenths / 10, f64::total_cmp).1);
    // These are 0.67 and 1.64 of a Gaussian's deviation. The tails of an impulse spread wider, or are only rounding errors.
    (upper < 4.0 * median && median > 1e-7 * peak).then_some(upper / 1.645)
}

/// Rounds to integers, and counts those that clip.
pub fn quantise<From: Component, To: Component>(parts: &[From], scale: f64, integers: &mut [To]) -> u64 {
    let largest = levels(To::FORMAT).1 as f32;
    let mut clipped = 0u32;
    for (integer, &part) in integers.iter_mut().zip(parts) {
        let value = part.to_f32() * scale as f32;
        clipped += u32::from(value.abs() >= largest + 0.5);
        *integer = To::nearest(value.clamp(-largest, largest).into());
    }
    clipped.into()
}
