use ipfb_filters::Dual;
use ipfb_plan::{Alignment, Inversion};
use ipfb_signal::{Complex64, phasor};
use rustfft::FftPlanner;

/// The dual-filter inversion of one block, `[channel][time]`, mixed down by `zero` half channels above its first:
///
/// y\[t\] = Σₖ g\[t − τ − kS + centre\] · U\[k, (t − φ) mod M\] / G, with U\[k, u\] = Σ X\[k, c\] · e^(2πi·cu/M).
pub fn invert_block(
    inversion: &Inversion,
    dual: &Dual,
    alignment: Alignment,
    zero: i64,
    input: &[Complex64],
) -> Vec<Complex64> {
    let Inversion { geometry, analysis, .. } = inversion;
    let [m, n, v] = [geometry.channels, geometry.fft_length, geometry.overlap].map(|size| size as i128);
    let s = m * geometry.oversampling.denominator() as i128 / geometry.oversampling.numerator() as i128;
    let (k0, first) = (i128::from(analysis.first_spectrum), i128::from(analysis.first_channel));

    let mut u: Vec<Complex64> =
        (0..n * m).map(|i| input[((i - first).rem_euclid(m) * n + i / m) as usize]).collect();
    FftPlanner::new().plan_fft_inverse(m as usize).process(&mut u);

    let start = alignment.delay.floor() as i128 + (k0 + v) * s;
    let sample = |t: i128| {
        let tap_of_first = t - k0 * s + (dual.centre - alignment.delay) as i128;
        let turn = t - i128::from(alignment.mixer_origin);
        let taps = dual.filter.taps().iter().skip((tap_of_first % s) as usize).step_by(s as usize);
        let spectra = u.chunks(m as usize).take((tap_of_first / s + 1) as usize).rev();
        let column = turn.rem_euclid(m) as usize;
        let sum: Complex64 = taps.zip(spectra).map(|(g, u)| g * u[column]).sum();
        sum / alignment.gain * phasor(-(2 * first + i128::from(zero)) * turn, 2 * m)
    };
    (start..start + (n - 2 * v) * s).map(sample).collect()
}
