use std::{f64::consts::PI, sync::Arc};

use ipfb_plan::{
    Alignment, AlignmentSource, ChannelOrder, Dc, Dedispersion, Geometry, Inversion, Trapezoid, Window,
};
use ipfb_signal::{Complex64, Stage, phasor};
use rustfft::{Fft, FftPlanner};

use crate::channelize::series;

/// The inversion of one block of one series: in stages, or by the dual filter if the settings have one.
///
/// Each `group` is an output channel's number, on which only dedispersion depends.
pub struct Inverter {
    inversion: Inversion,
    alignment: Alignment,
    /// C, N and K.
    channels: usize,
    length: usize,
    kept: usize,
    /// b₀.
    dc_bin: usize,
    taper: Vec<f64>,
    /// The factors of R that depend on j alone, for j = −K/2 … K/2 − 1.
    shape: Vec<Complex64>,
    /// |H₁(n/MK)| for n = 0, 1, …, where the station's ripple is corrected.
    station_gains: Option<Vec<f64>>,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

impl Inverter {
    /// Derives everything that it needs from the settings.
    pub fn new(inversion: &Inversion) -> Self {
        let Geometry { channels, fft_length: length, oversampling, .. } = inversion.geometry;
        let kept = length * oversampling.denominator() / oversampling.numerator();
        let alignment = match &inversion.analysis.alignment {
            AlignmentSource::Derived(bank) => crate::alignment(bank),
            AlignmentSource::Stated(alignment) => *alignment,
        };
        let mut planner = FftPlanner::new();
        Self {
            inversion: inversion.clone(),
            alignment,
            channels,
            length,
            kept,
            dc_bin: match inversion.dc {
                Dc::FirstChannel => kept / 2,
                Dc::Centre => central_channel(inversion) * kept + kept / 2,
                Dc::BandCentre => channels * kept / 2,
                Dc::BandEdge => 0,
            },
            taper: tukey(length, inversion.taper_edge()),
            shape: shape(inversion, kept, alignment.delay),
            station_gains: inversion.station.as_ref().and_then(|station| {
                let period = inversion.analysis.channels * kept;
                Some(station.deripple.as_ref()?.relative_magnitudes(period, (station.fine_kept + 1) * kept))
            }),
            forward: planner.plan_fft_forward(length),
            inverse: planner.plan_fft_inverse(channels * kept),
        }
    }

    /// Inverts every whole block of one series' spectra, `[time][channel]`.
    pub fn invert(&self, group: usize, spectra: &[Complex64]) -> Vec<Complex64> {
        let hop = self.length - 2 * self.inversion.geometry.overlap;
        let blocks = spectra.windows(self.length * self.channels).step_by(hop * self.channels);
        let inputs = blocks.map(|block| self.gather(|n, c| block[n * self.channels + c]));
        inputs.flat_map(|input| self.invert_block(group, input)).collect()
    }

    /// Inverts every series of `[time][group][channel][polarisation]` into `[time][group][polarisation]`.
    pub fn invert_all(&self, spectra: &[Complex64]) -> Vec<Complex64> {
        let Geometry { groups, polarisations, .. } = self.inversion.geometry;
        let inverted = Vec::from_fn(groups * polarisations, |index| {
            let (group, polarisation) = (index / polarisations, index % polarisations);
            let rows = spectra.chunks(self.channels * polarisations).skip(group).step_by(groups);
            self.invert(group, &Vec::from_iter(rows.flat_map(|row| series(row, polarisation, polarisations))))
        });
        (0..inverted[0].len()).flat_map(|time| inverted.iter().map(move |samples| samples[time])).collect()
    }

    /// A block's input, `[channel][time]`, from `sample(time, channel)`.
    pub fn gather(&self, sample: impl Fn(usize, usize) -> Complex64) -> Vec<Complex64> {
        (0..self.channels * self.length).map(|i| sample(i % self.length, i / self.length)).collect()
    }

    /// The output samples that one block's input gives.
    pub fn invert_block(&self, group: usize, input: Vec<Complex64>) -> Vec<Complex64> {
        if let Some(dual) = self.inversion.dual() {
            let zero = (2 * self.dc_bin / self.kept) as i64 - 1;
            return crate::dual::invert_block(&self.inversion, dual, self.alignment, zero, &input);
        }
        self.discard(Stage::ALL.into_iter().fold(input, |data, stage| self.apply(stage, group, data)))
    }

    /// Runs one stage on the result of the stage before it.
    pub fn apply(&self, stage: Stage, group: usize, mut data: Vec<Complex64>) -> Vec<Complex64> {
        match stage {
            Stage::FftWindow => data.iter_mut().zip(self.taper.iter().cycle()).for_each(|(x, w)| *x *= w),
            Stage::Fft => self.forward.process(&mut data),
            Stage::ResponseStitch => return self.stitch(group, &data),
            Stage::Ifft => {
                self.inverse.process(&mut data);
                let divisor = self.divisor();
                data.iter_mut().for_each(|x| *x /= divisor);
            }
        }
        data
    }

    /// Drops CVδ/ν samples at each end of the last stage's result.
    pub fn discard(&self, mut series: Vec<Complex64>) -> Vec<Complex64> {
        let dropped = self.channels * self.inversion.geometry.overlap * self.kept / self.length;
        series.truncate(series.len() - dropped);
        series.drain(..dropped);
        series
    }

    /// Output samples u₁ + C·u₂ of one block, for each u₁ in `columns` and every u₂ that is kept.
    ///
    /// The long inverse transform is summed channel by channel, so this suits a block of any size.
    pub fn invert_columns(
        &self,
        group: usize,
        columns: &[usize],
        sample: impl Fn(usize, usize) -> Complex64,
    ) -> Vec<Vec<Complex64>> {
        if self.inversion.dual().is_some() {
            let block = self.invert_block(group, self.gather(sample));
            return columns.iter().map(|&u1| series(&block, u1, self.channels)).collect();
        }
        let [channels, kept, dc_bin] = [self.channels, self.kept, self.dc_bin].map(|size| size as i128);
        let mut sums = vec![vec![Complex64::ZERO; self.kept]; columns.len()];
        for c in 0..self.channels {
            let mut bins: Vec<Complex64> =
                (0..self.length).map(|n| sample(n, self.place(c)) * self.taper[n]).collect();
            self.forward.process(&mut bins);
            let bins: Vec<Complex64> = self.kept_bins(group, c, &bins).collect();
            for (sums, &u1) in sums.iter_mut().zip(columns) {
                let turn = phasor((c * u1) as i128, channels);
                sums.iter_mut().zip(&bins).for_each(|(sum, bin)| *sum += bin * turn);
            }
        }
        let inverse = FftPlanner::new().plan_fft_inverse(self.kept);
        let dropped = self.inversion.geometry.overlap * self.kept / self.length;
        for (sums, &u1) in sums.iter_mut().zip(columns) {
            for (i, sum) in (0..).zip(sums.iter_mut()) {
                *sum *= phasor((i - dc_bin) * u1 as i128, channels * kept) / self.divisor();
            }
            sums.rotate_left(self.dc_bin % self.kept);
            inverse.process(sums);
            *sums = sums[dropped..self.kept - dropped].to_vec();
        }
        sums
    }

    /// Where channel c lies in the input. In a group whose middle is cut out, c counts from the lowest.
    fn place(&self, c: usize) -> usize {
        (c + self.inversion.lowest_channel()) % self.channels
    }

    /// (ν/δ)·K·G.
    fn divisor(&self) -> f64 {
        self.inversion.geometry.oversampling.ratio() * self.kept as f64 * self.alignment.gain
    }

    fn stitch(&self, group: usize, bins: &[Complex64]) -> Vec<Complex64> {
        let channels = (0..self.channels).map(|c| (c, &bins[self.place(c) * self.length..][..self.length]));
        let mut stitched = Vec::from_iter(channels.flat_map(|(c, bins)| self.kept_bins(group, c, bins)));
        stitched.rotate_left(self.dc_bin);
        stitched
    }

    /// F\[c, j\]·R\[c, j\] for j = −K/2 … K/2 − 1.
    fn kept_bins(&self, group: usize, c: usize, bins: &[Complex64]) -> impl Iterator<Item = Complex64> {
        let phase = self.phase_origin(c);
        let ascending = bins[self.length - self.kept / 2..].iter().chain(&bins[..self.kept / 2]);
        (c * self.kept..).zip(ascending.zip(&self.shape)).map(move |(index, (bin, shape))| {
            bin * shape * phase * self.spectral_taper(index) * self.station(index) * self.chirp(group, index)
        })
    }

    /// e^(2πi·c′p/M), with p = ⌊τ⌋ − φ + k₀S.
    fn phase_origin(&self, channel: usize) -> Complex64 {
        let [c, count, k, b0] = [channel, self.channels, self.kept, self.dc_bin].map(|size| size as i128);
        let twice_distance = match self.inversion.dc {
            Dc::FirstChannel => 2 * ((c + count / 2) % count - count / 2),
            _ => 2 * c - (2 * b0 - k) / k,
        };
        let analysis = &self.inversion.analysis;
        let delay = self.alignment.delay.floor() as i128 - i128::from(self.alignment.mixer_origin);
        // S/M is K/N, which serves also where no bank is known.
        phasor(twice_distance * delay, 2 * analysis.channels as i128)
            * phasor(twice_distance * i128::from(analysis.first_spectrum) * k, 2 * self.length as i128)
    }

    /// The window at stitched bin `index`, before the rotation.
    fn spectral_taper(&self, index: usize) -> f64 {
        let analysis = &self.inversion.analysis;
        let bins = (self.channels * self.kept) as f64;
        // A full band runs from one Nyquist frequency to the other, and peaks at the bank's zero frequency.
        let middle = match analysis.order {
            _ if !self.inversion.is_full_band() => self.channels * self.kept / 2,
            ChannelOrder::Fft => self.kept / 2,
            _ => central_channel(&self.inversion) * self.kept + self.kept / 2,
        };
        let cycles = (index as f64 - middle as f64) / bins;
        let f = (cycles - cycles.round()).abs();
        match &self.inversion.spectral_taper {
            Window::Flat => 1.0,
            Window::Hann => (PI * f).cos().powi(2),
            Window::Tukey { width } => (PI * (f - (1.0 - width) / 2.0).max(0.0) / width).cos().powi(2),
            Window::Fitted(terms) => {
                let fallen =
                    |&Trapezoid { inner, outer, height }| height * ((f - inner) / (outer - inner)).min(1.0);
                1.0 - terms.iter().filter(|term| f > term.inner).map(fallen).sum::<f64>()
            }
        }
    }

    /// |H₁(0)| / |H₁((c₂K + j)/MK)|, times e^(−2πi·c₂(τ₁ + φ₂S₁ − φ₁)/M).
    fn station(&self, index: usize) -> Complex64 {
        let Some(station) = &self.inversion.station else { return Complex64::ONE };
        let c2 = (index / self.kept % station.fine_kept) as i64 - (station.fine_kept / 2) as i64;
        let bin = c2 * self.kept as i64 + (index % self.kept) as i64 - self.kept as i64 / 2;
        let origin = station.alignment.delay
            + (station.fine_alignment.mixer_origin * station.decimation as i64
                - station.alignment.mixer_origin) as f64;
        let gain = self.station_gains.as_ref().map_or(1.0, |gains| gains[bin.unsigned_abs() as usize]);
        Complex64::cis(-2.0 * PI * c2 as f64 * origin / self.inversion.analysis.channels as f64) / gain
    }

    /// e^(−2πi·10⁶·(DM/2.41·10⁻⁴)·f²/(f₀²(f₀ + f))), for a bin f MHz above f₀; conjugated for a lower sideband.
    fn chirp(&self, group: usize, index: usize) -> Complex64 {
        let Some(Dedispersion { dm, centres, spacing }) = &self.inversion.dedispersion else {
            return Complex64::ONE;
        };
        let analysis = &self.inversion.analysis;
        let bins = (self.channels * self.kept) as i64;
        let to_centre = self.inversion.centre(group) - self.inversion.zero_frequency(group) as f64 / 2.0;
        let centre = self.dc_bin as i64 + (to_centre * self.kept as f64) as i64;
        // In a full band, bins past Nyquist are negative frequencies.
        let from_zero = index as i64 + analysis.first_channel * self.kept as i64 - self.kept as i64 / 2;
        let wraps = if self.inversion.is_full_band() { (from_zero + bins / 2).div_euclid(bins) } else { 0 };
        let f0 = centres[group];
        let f = (index as i64 - wraps * bins - centre) as f64 / self.kept as f64 * spacing;
        let turns = 1e6 * (dm / 2.41e-4) * f * f / (f0 * f0 * (f0 + f));
        Complex64::cis(-2.0 * PI * turns.fract() * spacing.signum())
    }
}

/// The middle channel, or in a full, ascending band or a cut one, the one at the bank's zero frequency.
fn central_channel(inversion: &Inversion) -> usize {
    let Inversion { analysis, geometry: Geometry { channels, .. }, .. } = inversion;
    let is_whole = inversion.is_full_band() && analysis.order == ChannelOrder::Ascending;
    if is_whole || analysis.order.is_cut() {
        (-analysis.first_channel).rem_euclid(*channels as i64) as usize
    } else {
        channels / 2
    }
}

fn tukey(length: usize, edge: usize) -> Vec<f64> {
    let mut w = vec![1.0; length];
    for i in 0..edge {
        w[i] = (PI * i as f64 / (2 * edge - 1) as f64).sin().powi(2);
        w[length - 1 - i] = w[i];
    }
    w
}

/// Deripple, |H(0)| / |H(j/MK)|, times the half sample, e^(−2πi·j(τ − ⌊τ⌋)/MK).
fn shape(inversion: &Inversion, kept: usize, delay: f64) -> Vec<Complex64> {
    let period = inversion.analysis.channels * kept;
    let response = inversion.deripple().map(|filter| {
        let period = inversion.station.as_ref().map_or(period, |station| station.fine_channels * kept);
        let mut h = vec![Complex64::ZERO; period];
        filter.taps().iter().enumerate().for_each(|(n, tap)| h[n % period] += tap);
        FftPlanner::new().plan_fft_forward(period).process(&mut h);
        h
    });
    let half = kept as isize / 2;
    let factor = |j: isize| {
        let deripple = response.as_ref().map_or(1.0, |h| h[0].norm() / h[j.unsigned_abs()].norm());
        deripple * Complex64::cis(-2.0 * PI * j as f64 * (delay - delay.floor()) / period as f64)
    };
    (-half..half).map(factor).collect()
}
