use ipfb_plan::{Alignment, Cascade, Convention, Filterbank};
use ipfb_signal::Complex64;
use rustfft::FftPlanner;

/// M, S and the window w: the taps in the order in which they meet the input.
fn sizes_and_window(bank: &Filterbank) -> (i64, i64, Vec<f64>) {
    let s = bank.channels * bank.oversampling.denominator() / bank.oversampling.numerator();
    let mut w = bank.filter.taps().to_vec();
    if bank.convention.reverses_taps {
        w.reverse();
    }
    (bank.channels as i64, s as i64, w)
}

/// One of `count` interleaved series.
pub(crate) fn series(x: &[Complex64], index: usize, count: usize) -> Vec<Complex64> {
    x.iter().skip(index).step_by(count).copied().collect()
}

/// τ, φ and G of a bank.
pub fn alignment(bank: &Filterbank) -> Alignment {
    let (_, s, w) = sizes_and_window(bank);
    let Convention { lead, wrapped_spectra, scale, mixer_origin, .. } = bank.convention;
    let sum: f64 = w.iter().sum();
    let moment: f64 = (0..).zip(&w).map(|(n, w)| f64::from(n) * w).sum();
    let centre = (2.0 * moment / sum).round() / 2.0;
    Alignment { delay: centre + (wrapped_spectra as i64 * s - lead) as f64, mixer_origin, gain: scale * sum }
}

/// Splits one series into spectra, `[time][channel]`.
///
/// Each is a sum over the taps n of w\[n\] · x\[t\] · e^(−2πi·c(t − φ)/M), with t = kS + n − L. Terms whose t
/// agrees modulo M are added first, which leaves an FFT.
pub fn channelize(bank: &Filterbank, x: &[Complex64]) -> Vec<Complex64> {
    let (m, s, w) = sizes_and_window(bank);
    let Convention { lead, unused_samples, wrapped_spectra, scale, mixer_origin, .. } = bank.convention;
    let count = (x.len() as i64 - unused_samples as i64) / s;
    let kept = bank.kept_channels.map_or(m, |kept| kept as i64);
    let mut channels = Vec::from_iter(bank.first_channel..bank.first_channel + kept);
    if bank.order().is_cut() {
        channels.sort_by_key(|c| c.rem_euclid(m));
    }
    let fft = FftPlanner::new().plan_fft_forward(m as usize);

    let mut spectra = Vec::new();
    for k in (0..count).map(|k| (k + wrapped_spectra as i64) % count) {
        let mut sums = vec![Complex64::ZERO; m as usize];
        for (t, w) in (k * s - lead..).zip(&w).filter(|(t, _)| (0..x.len() as i64).contains(t)) {
            sums[(t - mixer_origin % m).rem_euclid(m) as usize] += w * x[t as usize];
        }
        fft.process(&mut sums);
        spectra.extend(channels.iter().map(|c| scale * sums[c.rem_euclid(m) as usize]));
    }
    spectra
}

/// Splits one series by a station's bank, if there is one, and then each of its channels by the last.
pub fn channelize_through(cascade: &Cascade, x: &[Complex64]) -> Vec<Complex64> {
    let coarse = cascade.station.as_ref().map_or_else(|| x.to_vec(), |station| channelize(station, x));
    let count = cascade.station.as_ref().map_or(1, Filterbank::output_channels);
    let kept = cascade.bank.output_channels();
    let fine = Vec::from_fn(count, |c1| channelize(&cascade.bank, &series(&coarse, c1, count)));
    let starts = (0..fine[0].len()).step_by(kept).skip(cascade.first_spectrum as usize);
    let spectrum = |first: usize| fine.iter().flat_map(move |spectra| &spectra[first..first + kept]);
    starts.flat_map(spectrum).copied().collect()
}

/// Splits every series of `[time][group][polarisation]` into `[time][group][channel][polarisation]`.
pub fn channelize_all(
    cascade: &Cascade,
    x: &[Complex64],
    groups: usize,
    polarisations: usize,
) -> Vec<Complex64> {
    let width = groups * polarisations;
    let channels = cascade.output_channels();
    let split = Vec::from_fn(width, |index| channelize_through(cascade, &series(x, index, width)));
    Vec::from_fn(width * split[0].len(), |i| {
        let group = i / polarisations / channels % groups;
        let channel = i / polarisations % channels;
        split[group * polarisations + i % polarisations][i / width / channels * channels + channel]
    })
}
