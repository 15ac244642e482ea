//! Which tones are judged. Frequencies are in channels above the filterbank's zero.

use ipfb_plan::{Inversion, Plan};

use crate::chain::Chains;

/// No inversion can keep a tone pure that is within this many channels of an output channel's edge.
pub const EDGE_CHANNELS: f64 = 0.05;

/// A spectral taper that leaves less of a tone's power than this lifts every spur by as much as it takes.
pub const ROLL_OFF_POWER: f64 = 0.5;

/// The output channels side by side.
pub struct Band {
    /// The lower edge of the lowest.
    pub edge: f64,
    /// The width of each.
    pub width: f64,
    pub outputs: usize,
    /// M, after which frequencies repeat.
    turn: f64,
    /// The lowest and the highest tone that is judged, above each output channel's lower edge.
    pub judged: [f64; 2],
    /// Whether each output channel is cut off from what lies beside it.
    pub has_edges: bool,
    /// The spectral taper at each bin of an output channel, from its lower edge up. Empty if there is none.
    taper: Vec<f64>,
}

/// The taper's weights, from an output channel's lower edge up.
fn taper_of(inversion: &Inversion, lower_edge: f64) -> Vec<f64> {
    let alone = Plan::new(Inversion { station: None, dedispersion: None, ..inversion.clone() });
    let weights = alone.bin_weights().unwrap_or_default();
    let mut taper = Vec::from_iter(weights.iter().map(|weight| f64::from(weight.norm())));
    // A full band's bins start at its first channel, wherever that lies.
    let above_first = lower_edge - inversion.first_channel(0) as f64 + 0.5;
    let first = (above_first * inversion.geometry.kept_bins() as f64) as i64;
    let turn = first.checked_rem_euclid(taper.len() as i64).unwrap_or(0);
    taper.rotate_left(turn as usize);
    taper
}

impl Band {
    pub fn new(Chains { setup, channel, outputs, .. }: &Chains<'_>) -> Self {
        let inversion = &setup.plan.inversion;
        let width = channel.channels as f64;
        // Dedispersion sets the two ends of a full band apart.
        let has_edges = !inversion.is_full_band() || inversion.dedispersion.is_some();
        let guard = if has_edges { EDGE_CHANNELS } else { 0.0 };
        let taper = taper_of(inversion, channel.landmarks().1);
        let least = taper.iter().copied().fold(0.0, f64::max) * ROLL_OFF_POWER.sqrt();
        let is_kept = |&weight: &f64| weight >= least;
        let in_channels = |bin: usize| bin as f64 / channel.kept_bins as f64;
        let lowest = taper.iter().position(is_kept).map_or(0.0, in_channels);
        let highest = taper.iter().rposition(is_kept).map_or(width, in_channels);
        Self {
            edge: outputs[0].1.landmarks().1,
            width,
            outputs: outputs.len(),
            turn: channel.bank_channels as f64,
            judged: [lowest.max(guard), highest.min(width - guard)],
            has_edges,
            taper,
        }
    }

    /// How far a frequency lies above the lowest edge.
    pub fn above_edge(&self, frequency: f64) -> f64 {
        (frequency - self.edge).rem_euclid(self.turn)
    }

    /// The output channel that holds a frequency, counted from the lowest.
    pub fn output_of(&self, frequency: f64) -> usize {
        (self.above_edge(frequency) / self.width) as usize
    }

    pub fn judges(&self, frequency: f64) -> bool {
        let [lowest, highest] = self.judged;
        let within = self.above_edge(frequency) % self.width;
        self.output_of(frequency) < self.outputs && (lowest..=highest).contains(&within)
    }

    pub fn is_tapered(&self) -> bool {
        !self.taper.is_empty()
    }

    /// The gain that a tone is meant to have.
    pub fn gain(&self, frequency: f64) -> f64 {
        if !self.is_tapered() {
            return 1.0;
        }
        let bins = self.above_edge(frequency) / self.width * self.taper.len() as f64;
        let weight = |bin: usize| self.taper[bin % self.taper.len()];
        weight(bins as usize) * (1.0 - bins.fract()) + weight(bins as usize + 1) * bins.fract()
    }
}
