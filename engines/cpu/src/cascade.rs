use ipfb_engine::{EngineError, Options};
use ipfb_plan::Cascade;
use ipfb_signal::{Complex, Complex32, Component};

use crate::channelizer::Stage;

/// Splits series into channels, piece by piece. The result does not depend on where the pieces are cut.
pub struct Channelizer {
    station: Option<Stage>,
    last: Stage,
    ending: Vec<Complex32>,
}

impl Channelizer {
    /// Input in pieces of this many spectra for each thread keeps every thread busy.
    pub const TASK_SPECTRA: usize = Stage::TASK_SPECTRA;

    /// A channelizer from `[time][group][polarisation]` to `[time][group][channel][polarisation]`.
    pub fn new(
        cascade: &Cascade,
        groups: usize,
        polarisations: usize,
        options: &Options,
    ) -> Result<Self, EngineError> {
        let station = cascade
            .station
            .as_ref()
            .map(|bank| Stage::new(bank, groups, polarisations, options))
            .transpose()?;
        let groups = groups * cascade.output_channels() / cascade.bank.output_channels();
        Ok(Self {
            station,
            last: Stage::new(&cascade.bank, groups, polarisations, options)?,
            ending: Vec::new(),
        })
    }

    /// Takes more of the input, and gives the spectra that it completes.
    pub fn push<T: Component>(&mut self, samples: &[Complex<T>]) -> &[Complex32] {
        match &mut self.station {
            Some(station) => self.last.push(station.push(samples)),
            None => self.last.push(samples),
        }
    }

    /// Gives the last spectra, and starts a new stream.
    pub fn finish(&mut self) -> &[Complex32] {
        let Some(station) = &mut self.station else { return self.last.finish() };
        self.last.push(station.finish()).clone_into(&mut self.ending);
        self.ending.extend_from_slice(self.last.finish());
        &self.ending
    }

    /// The spectra of a whole input.
    pub fn channelize<T: Component>(&mut self, samples: &[Complex<T>]) -> Vec<Complex32> {
        let mut spectra = self.push(samples).to_vec();
        spectra.extend_from_slice(self.finish());
        spectra
    }
}
