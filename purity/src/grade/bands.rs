//! Where in an inversion's output channels a tone belongs.

use std::f64::consts::TAU;

use ipfb_signal::Complex64;

use crate::OutputChannel;
use crate::band::{EDGE_CHANNELS, ROLL_OFF_POWER};

/// Output samples on each side of an ideal impulse that give a taper's weight.
const RINGING: usize = 4096;

/// What a perfect inversion makes of a tone.
#[derive(Clone, Copy, Debug)]
pub struct Landing {
    /// Which of the channels holds it.
    pub number: usize,
    /// Its frequency in cycles per input sample, give or take the whole cycles that bring it into that channel's band.
    pub frequency: f64,
    /// Its amplitude there.
    pub weight: f64,
}

impl Landing {
    /// Where a tone of this many cycles per input sample lands, or why it cannot be judged.
    pub fn of<'a>(frequency: f64, channels: impl Iterator<Item = &'a OutputChannel>) -> Result<Self, String> {
        let unjudged = |place: &str| {
            format!(
                "the tone at {frequency} lies {place}, where it is not judged: generate another --frequency"
            )
        };
        let above_edge = |channel: &OutputChannel| {
            let all = channel.bank_channels as f64;
            (frequency * all - channel.landmarks().1).rem_euclid(all)
        };
        let mut channels = channels.enumerate();
        let home = channels.find(|(_, channel)| above_edge(channel) < channel.channels as f64);
        let (number, channel) = home.ok_or_else(|| unjudged("outside the output's band"))?;
        let place = above_edge(channel);
        if channel.channels < channel.bank_channels
            && place.min(channel.channels as f64 - place) < EDGE_CHANNELS
        {
            return Err(unjudged(&format!("within {EDGE_CHANNELS} channel of an output channel's edge")));
        }
        let frequency = (channel.landmarks().1 + place) / channel.bank_channels as f64;
        let turn = -TAU * channel.output_frequency(frequency);
        let response = channel.impulse(0, -(RINGING as f64) * channel.stride()).take(2 * RINGING + 1);
        let sum: Complex64 =
            response.zip(0u32..).map(|(value, time)| value * Complex64::cis(turn * f64::from(time))).sum();
        let weight = sum.norm() * channel.stride();
        (weight * weight >= ROLL_OFF_POWER)
            .then_some(Self { number, frequency, weight })
            .ok_or_else(|| unjudged("deep in the spectral taper's roll-off"))
    }
}
