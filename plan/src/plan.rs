use std::f64::consts::PI;

use ipfb_signal::{Complex64, phasor};

use crate::{Dc, Geometry, Inversion, designs::remembered_magnitudes};

/// An inversion with every table worked out: plain data for an engine to run.
///
/// The response of bin `i` of channel `c` is `bin_response[i] · channel_phases[c]`, times its entry
/// of [`Plan::bin_weights`] where there are any.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What the tables were made from.
    pub inversion: Inversion,
    /// The inversion's sizes, repeated here since every engine needs them.
    pub geometry: Geometry,
    /// The window along time: N values.
    pub taper: Vec<f64>,
    /// Deripple and half-sample delay for the K kept bins, lowest frequency first.
    pub bin_response: Vec<Complex64>,
    /// The phase-origin term of each of the C channels.
    pub channel_phases: Vec<Complex64>,
    /// b₀: the stitched bin that becomes zero frequency, a multiple of K/2.
    pub dc_bin: usize,
    /// The factor on the inverse FFT that restores a tone's amplitude.
    pub scale: f64,
}

impl Plan {
    /// Works out the tables.
    pub fn new(inversion: Inversion) -> Self {
        let geometry = inversion.geometry;
        let taper = tukey(geometry.fft_length, inversion.taper_edge());
        let bin_response = bin_response(&inversion);
        // The stitched spectrum is circular, so channels that are stored rotated need only rotated tables.
        let lowest = inversion.lowest_channel();
        let mut channel_phases = channel_phases(&inversion);
        channel_phases.rotate_right(lowest);
        let dc_bin = (inversion.dc_bin() + lowest * geometry.kept_bins()) % geometry.stitched_length();
        let scale = 1.0 / (geometry.fft_length as f64 * inversion.analysis.alignment().gain);
        Self { geometry, taper, bin_response, channel_phases, dc_bin, scale, inversion }
    }

    /// The same plan for only some of the output channels.
    pub fn of_groups(&self, groups: impl ExactSizeIterator<Item = usize>) -> Self {
        let inversion = self.inversion.of_groups(groups);
        Self { geometry: inversion.geometry, inversion, ..self.clone() }
    }

    /// The signed bin j at `slot` = j mod K, the order in which an inverse FFT takes its input.
    pub fn bin_at(&self, slot: usize) -> i64 {
        let kept = self.geometry.kept_bins();
        slot as i64 - if 2 * slot < kept { 0 } else { kept as i64 }
    }

    /// The response that all channels share at `slot`, with the scale folded in.
    pub fn scaled_response(&self, slot: usize) -> Complex64 {
        let kept = self.geometry.kept_bins();
        self.bin_response[(slot + kept / 2) % kept] * self.scale
    }

    /// Whether the response that all channels share is real, as it is unless the delay has a half sample.
    pub fn has_real_response(&self) -> bool {
        self.bin_response.iter().all(|value| value.im == 0.0)
    }

    /// Whether any channel has a phase to correct. The SKA's own settings have none.
    pub fn has_channel_phases(&self) -> bool {
        self.channel_phases.iter().any(|&phase| phase != Complex64::ONE)
    }

    /// e^(2πi·m·u₁/(CK)), which shifts column u₁ by its fraction of a row, for the bin j places above a
    /// channel's centre.
    pub fn column_twiddle(&self, bin: i64, column: usize) -> Complex64 {
        self.column_twiddle_step(bin + self.bin_shift(), column)
    }

    /// m − j = K/2 − b₀.
    pub fn bin_shift(&self) -> i64 {
        (self.geometry.kept_bins() / 2) as i64 - self.dc_bin as i64
    }

    /// The factor by which [`Self::column_twiddle`] changes over this many bins.
    pub fn column_twiddle_step(&self, bins: i64, column: usize) -> Complex64 {
        phasor(i128::from(bins) * column as i128, self.geometry.stitched_length() as i128)
    }

    /// Whether zero frequency lies between two channels, so that m and j differ by K/2 modulo K.
    pub fn dc_between_channels(&self) -> bool {
        self.dc_bin.is_multiple_of(self.geometry.kept_bins())
    }
}

fn tukey(length: usize, edge: usize) -> Vec<f64> {
    let weight =
        |i: usize| if i < edge { (PI * i as f64 / (2 * edge - 1) as f64).sin().powi(2) } else { 1.0 };
    (0..length).map(|n| weight(n.min(length - 1 - n))).collect()
}

fn bin_response(inversion: &Inversion) -> Vec<Complex64> {
    let kept = inversion.geometry.kept_bins();
    let period = inversion.analysis.channels * kept;
    let bank_period = inversion.last_bank_channels() * kept;
    let gains = inversion.deripple().map(|filter| remembered_magnitudes(filter, bank_period, kept / 2 + 1));
    let half_samples = i128::from(inversion.analysis.alignment().delay.fract() != 0.0);
    let response = |i: usize| {
        let bin = i as i128 - kept as i128 / 2;
        let gain = gains.as_ref().map_or(1.0, |gains| gains[bin.unsigned_abs() as usize]);
        phasor(-bin * half_samples, 2 * period as i128) / gain
    };
    (0..kept).map(response).collect()
}

/// e^(2πi·c′p/M), with c′ in halves and p in units of 1/ν, so that everything is whole.
fn channel_phases(inversion: &Inversion) -> Vec<Complex64> {
    let Geometry { channels, oversampling, .. } = inversion.geometry;
    let [nu, de] = [oversampling.numerator(), oversampling.denominator()].map(|part| part as i128);
    let analysis = &inversion.analysis;
    let alignment = analysis.alignment();
    let turn = 2 * analysis.channels as i128 * nu;
    let origin = (alignment.delay.floor() as i128 - i128::from(alignment.mixer_origin)) * nu
        + i128::from(analysis.first_spectrum) * analysis.channels as i128 * de;
    let distance = |channel: usize| match inversion.dc {
        Dc::FirstChannel if 2 * channel >= channels => 2 * (channel as i128 - channels as i128),
        _ => 2 * channel as i128 - i128::from(inversion.dc_half_channels()),
    };
    (0..channels).map(|channel| phasor(distance(channel) * (origin % turn), turn)).collect()
}
