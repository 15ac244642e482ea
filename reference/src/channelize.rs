use ipfb_plan::{Bank, Cascade, Channelizer, Timing};
use ipfb_signal::Complex64;
use rustfft::{FftDirection, FftPlanner};

/// M, S and T.
fn sizes(bank: &Bank) -> (i64, i64, i64) {
    let (nu, de) = (bank.oversampling.numerator(), bank.oversampling.denominator());
    (bank.channels as i64, (bank.channels * de / nu) as i64, bank.filter.taps().len() as i64)
}

/// d = ⌈(T − 1)/2S⌉.
fn mid_shift(taps: i64, step: i64) -> i64 {
    (taps - 1 + 2 * step - 1) / (2 * step)
}

/// τ, φ and G of a bank.
pub fn timing(bank: &Bank) -> Timing {
    let (m, s, t) = sizes(bank);
    let h = bank.filter.taps();
    let sum: f64 = h.iter().sum();
    let moment: f64 = (0..).zip(h).map(|(n, h)| f64::from(n) * h).sum();
    let centre = (2.0 * moment / sum).round() / 2.0;
    let (delay, mixer_origin, gain) = match bank.channelizer {
        Channelizer::Low => (centre, 0, m as f64 * sum),
        Channelizer::Mid => ((mid_shift(t, s) * s - 1) as f64 - centre, -1, m as f64 * sum),
        Channelizer::LowCbf => (centre - 1536.0, 0, sum / 65536.0),
    };
    Timing { delay, mixer_origin, gain }
}

/// Splits one series into spectra, `[time][channel]`.
///
/// Each channelizer is a sum over the taps n of h\[n\] · x\[time\] · e^(∓2πi·c·turn/M). Terms whose `turn`
/// agrees modulo M are added first, which leaves an FFT.
pub fn channelize(bank: &Bank, x: &[Complex64]) -> Vec<Complex64> {
    let (m, s, t) = sizes(bank);
    let length = x.len() as i64;
    let (count, scale, direction) = match bank.channelizer {
        Channelizer::Low => ((length - (t + m - 1) / m * m) / s, m as f64, FftDirection::Forward),
        Channelizer::Mid => (length / s, m as f64, FftDirection::Inverse),
        Channelizer::LowCbf => ((length - 1536) / s, 1.0 / 65536.0, FftDirection::Forward),
    };
    let channels = bank.first_channel..bank.first_channel + bank.kept_channels.map_or(m, |kept| kept as i64);
    let fft = FftPlanner::new().plan_fft(m as usize, direction);

    let mut spectra = Vec::new();
    for k in 0..count {
        let k = if bank.channelizer == Channelizer::Mid { (k + mid_shift(t, s)) % count } else { k };
        let mut sums = vec![Complex64::ZERO; m as usize];
        for (n, h) in (0..).zip(bank.filter.taps()) {
            let (time, turn) = match bank.channelizer {
                Channelizer::Low => (k * s + n, k * s + n),
                Channelizer::Mid => (k * s - 1 - n, n - k * s),
                Channelizer::LowCbf => (k * s + n - 1536, k * s + n),
            };
            if (0..length).contains(&time) {
                sums[turn.rem_euclid(m) as usize] += h * x[time as usize];
            }
        }
        fft.process(&mut sums);
        spectra.extend(channels.clone().map(|c| scale * sums[c.rem_euclid(m) as usize]));
    }
    spectra
}

/// Splits one series by a station's bank, if there is one, and then each of its channels by the last.
pub fn channelize_through(cascade: &Cascade, x: &[Complex64]) -> Vec<Complex64> {
    let Some(station) = &cascade.station else { return channelize(&cascade.bank, x) };
    let (coarse, count, kept) =
        (channelize(station, x), station.output_channels(), cascade.bank.output_channels());
    let split = |c1: usize| {
        channelize(&cascade.bank, &coarse.iter().skip(c1).step_by(count).copied().collect::<Vec<_>>())
    };
    let fine: Vec<_> = (0..count).map(split).collect();
    (0..fine[0].len())
        .step_by(kept)
        .flat_map(|first| fine.iter().flat_map(move |spectra| &spectra[first..first + kept]))
        .copied()
        .collect()
}

/// Splits every series of `[time][group][polarisation]` into `[time][group][channel][polarisation]`.
pub fn channelize_all(
    cascade: &Cascade,
    x: &[Complex64],
    groups: usize,
    polarisations: usize,
) -> Vec<Complex64> {
    let (width, channels) = (groups * polarisations, cascade.output_channels());
    let split = |series: usize| {
        channelize_through(cascade, &x.iter().skip(series).step_by(width).copied().collect::<Vec<_>>())
    };
    let split: Vec<_> = (0..width).map(split).collect();
    let value = |i: usize| {
        let (time, group, channel) =
            (i / width / channels, i / polarisations / channels % groups, i / polarisations % channels);
        split[group * polarisations + i % polarisations][time * channels + channel]
    };
    (0..width * split[0].len()).map(value).collect()
}
