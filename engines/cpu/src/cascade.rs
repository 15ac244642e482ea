use ipfb_engine::Options;
use ipfb_plan::Cascade;
use ipfb_signal::{Complex, Complex32, Component};

use crate::{Result, channelizer::Polyphase};

/// Splits series into channels, piece by piece. The result does not depend on where the pieces are cut.
pub struct Channelizer {
    station: Option<Polyphase>,
    last: Polyphase,
    ending: Vec<Complex32>,
    /// The values that are left out at the start of each stream, and those of them that are still to come.
    left_out: usize,
    still_left_out: usize,
}

impl Channelizer {
    /// Input in pieces of this many spectra for each thread keeps every thread busy.
    pub const TASK_SPECTRA: usize = Polyphase::TASK_SPECTRA;

    /// A channelizer from `[time][group][polarisation]` to `[time][group][channel][polarisation]`.
    pub fn new(cascade: &Cascade, groups: usize, polarisations: usize, options: &Options) -> Result<Self> {
        let build = |bank, groups| Polyphase::new(bank, groups, polarisations, options);
        let station = cascade.station.as_ref().map(|bank| build(bank, groups)).transpose()?;
        let channels = groups * cascade.output_channels();
        let last = build(&cascade.bank, channels / cascade.bank.output_channels())?;
        let left_out = (channels * polarisations).saturating_mul(cascade.first_spectrum as usize);
        Ok(Self { station, last, ending: Vec::new(), left_out, still_left_out: left_out })
    }

    /// Takes more of the input, and gives the spectra that it completes.
    pub fn push<T: Component>(&mut self, samples: &[Complex<T>]) -> &[Complex32] {
        let spectra = match &mut self.station {
            Some(station) => self.last.push(station.push(samples)),
            None => self.last.push(samples),
        };
        let left_out = self.still_left_out.min(spectra.len());
        self.still_left_out -= left_out;
        &spectra[left_out..]
    }

    /// Gives the last spectra, and starts a new stream.
    pub fn finish(&mut self) -> &[Complex32] {
        self.ending.clear();
        if let Some(station) = &mut self.station {
            self.ending.extend_from_slice(self.last.push(station.finish()));
        }
        self.ending.extend_from_slice(self.last.finish());
        let left_out = std::mem::replace(&mut self.still_left_out, self.left_out);
        self.ending.get(left_out..).unwrap_or_default()
    }

    /// The spectra of a whole input.
    pub fn channelize<T: Component>(&mut self, samples: &[Complex<T>]) -> Vec<Complex32> {
        let mut spectra = self.push(samples).to_vec();
        spectra.extend_from_slice(self.finish());
        spectra
    }
}
