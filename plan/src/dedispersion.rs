//! Coherent dedispersion: where each output channel lies in the sky, and the block that its smearing needs.

use crate::{Dc, Geometry, Inversion, MAX_FFT_LENGTH, OverlapSave, Result, refuse, require};

/// The delay in µs at 1 MHz for a DM of 1, by pulsar astronomy's convention.
pub const DISPERSION: f64 = 1e6 / 2.41e-4;

/// The most spectra of smearing that a block can hold.
const MAX_SMEARING: f64 = (MAX_FFT_LENGTH / 4) as f64;

/// The dispersion that an inversion removes.
#[derive(Clone, Debug, PartialEq)]
pub struct Dedispersion {
    /// The dispersion measure in pc cm⁻³.
    pub dm: f64,
    /// f₀ of each output channel in MHz: its centre, to which arrival times then refer.
    pub centres: Vec<f64>,
    /// MHz from one input channel to the next; negative for a lower sideband.
    pub spacing: f64,
}

impl Inversion {
    /// Whether an output channel's zero frequency lies nearer to its edge than to its middle.
    pub fn is_zero_at_edge(&self) -> bool {
        let channels = self.geometry.channels as i64;
        match self.dc {
            _ if self.is_full_band() => 2 * wrapped(self.zero_frequency(0), channels).abs() > channels,
            Dc::FirstChannel => channels > 2,
            dc => dc == Dc::BandEdge,
        }
    }

    /// The centre of output channel `group`, in channels above the zero frequency of its own filterbank.
    pub fn centre(&self, group: usize) -> f64 {
        let channels = self.geometry.channels as i64;
        let half_channels = self.zero_frequency(group) + if self.is_zero_at_edge() { channels } else { 0 };
        (if self.is_full_band() { wrapped(half_channels, channels) } else { half_channels }) as f64 / 2.0
    }

    /// How many channels above its output channel's centre a frequency lies that is `above_first` its first channel's.
    pub fn above_centre(&self, above_first: f64) -> f64 {
        let frequency = above_first + self.first_channel(0) as f64;
        let all = self.analysis.channels as f64;
        // A full band runs from one Nyquist frequency to the other, whatever the order of its channels.
        let wrapped = (frequency + all / 2.0).rem_euclid(all) - all / 2.0;
        (if self.is_full_band() { wrapped } else { frequency }) - self.centre(0)
    }

    /// Adds dedispersion, for a first filterbank whose zero frequency is at `sky` MHz and whose channels are `spacing` apart.
    ///
    /// The overlap grows by the smearing, and the FFT length follows it. Sizes that are `given` are only checked.
    pub fn dedispersed(mut self, dm: f64, [sky, spacing]: [f64; 2], given: &OverlapSave) -> Result<Self> {
        let Geometry { channels, groups, oversampling, overlap: edge, .. } = self.geometry;
        let per_bank = self.analysis.kept_channels;
        let bank_start = |group: usize| (group * channels / per_bank * per_bank) as f64;
        let centres = Vec::from_fn(groups, |group| sky + (bank_start(group) + self.centre(group)) * spacing);
        let half_band = channels as f64 / 2.0;
        let edges = if self.is_full_band() {
            [-half_band, half_band].map(|edge| edge - self.centre(0))
        } else {
            [-0.5, channels as f64 - 0.5].map(|edge| self.above_centre(edge))
        };
        let lowest_centre = centres.iter().copied().fold(f64::INFINITY, f64::min);
        let edges = edges.map(|edge| lowest_centre + edge * spacing);
        let lowest = edges[0].min(edges[1]).min(lowest_centre);
        require!(
            lowest > 0.0 && dm.is_finite(),
            "dm",
            "DM {dm} cannot be removed from a band that reaches {lowest} MHz: check --dm and --sky-frequency"
        );
        let spectra_between = |edge: f64, centre: f64| {
            (DISPERSION * dm * (edge.powi(-2) - centre.powi(-2))).abs() * spacing.abs() * oversampling.ratio()
        };
        let smearing = edges.map(|edge| spectra_between(edge, lowest_centre));
        let smearing = smearing[0].max(smearing[1]).ceil();
        if smearing > MAX_SMEARING {
            // A full band loses half a channel at Nyquist when it is split.
            let lowest = (lowest - spacing.abs() / 2.0).max(0.0);
            let is_narrow_enough = |&parts: &usize| {
                let half_width = (channels / parts) as f64 / 2.0 * spacing.abs();
                spectra_between(lowest, lowest + half_width) < MAX_SMEARING
            };
            let parts = (2..=channels).filter(|&parts| self.can_split(parts)).find(is_narrow_enough);
            let remedy = parts.map_or("check --dm and --sky-frequency".into(), |parts| {
                format!("use --output-channels {}", parts * groups)
            });
            refuse!(
                "dm",
                "DM {dm} smears an output channel at {lowest_centre:.3} MHz over {smearing:e} spectra, which no block \
                 can hold: {remedy}"
            );
        }

        let needed = (edge + smearing as usize).next_multiple_of(oversampling.numerator());
        let overlap = given.overlap.unwrap_or(needed);
        if overlap < needed {
            let shortest = Geometry { overlap: needed, ..self.geometry }.shortest_block();
            let longer = match given.fft_length {
                Some(length) if length < shortest => format!(", with an FFT length of at least {shortest}"),
                _ => String::new(),
            };
            let cause =
                format!("DM {dm} at {lowest_centre:.3} MHz needs an overlap of {needed}, not {overlap}");
            refuse!("overlap", "{cause}: give that, or leave it out{longer}");
        }
        // At least half of each block is then new, and the length has only small factors.
        let unit = oversampling.fft_length_unit();
        let least = 4 * overlap.min(MAX_FFT_LENGTH);
        let efficient = |factor: usize| factor * least.div_ceil(factor).next_power_of_two();
        let usual = efficient(unit).min(efficient(3 * unit)).max(self.geometry.fft_length);
        let fft_length = given.fft_length.unwrap_or(usual.min(MAX_FFT_LENGTH / unit * unit));
        self.geometry = Geometry { fft_length, overlap, ..self.geometry }.checked_above(needed)?;
        self.dedispersion = Some(Dedispersion { dm, centres, spacing });
        Ok(self)
    }
}

/// The alias of a frequency, in half channels, that lies within a full band of this many channels.
fn wrapped(half_channels: i64, channels: i64) -> i64 {
    (half_channels + channels).rem_euclid(2 * channels) - channels
}
