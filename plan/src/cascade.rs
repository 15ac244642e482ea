//! One filterbank, or SKA-Low's two: the station's, and then another on each of its channels.

use ipfb_filters::Filter;
use ipfb_signal::{SampleFormat, Shape};

use crate::{Alignment, Filterbank, Result, check_channel_count, require};

/// The filterbanks that a signal goes through.
#[derive(Clone, Debug, PartialEq)]
pub struct Cascade {
    /// The station's bank, each of whose channels the last bank splits further.
    pub station: Option<Filterbank>,
    /// The bank that makes the spectra.
    pub bank: Filterbank,
    /// k₀: the spectra that are left out at the start.
    pub first_spectrum: u64,
}

impl From<Filterbank> for Cascade {
    fn from(bank: Filterbank) -> Self {
        Self { station: None, bank, first_spectrum: 0 }
    }
}

impl Cascade {
    /// The same filterbanks, checked against an input of this shape.
    pub fn for_input(mut self, input: Shape) -> Result<Self> {
        if input.is_real {
            require!(
                self.station.is_none(),
                "station_channels",
                "the input is real, and a station's is complex: channelize it twice"
            );
            self.bank = self.bank.for_real_input()?;
        }
        check_channel_count(input.channels.saturating_mul(self.output_channels()))?;
        self.check_input_length(input.times).map(|()| self)
    }

    /// Checks that this many samples make a spectrum.
    pub fn check_input_length(&self, samples: u64) -> Result<()> {
        let least = self.samples_for(1);
        let earlier = match self.banks().fold(samples, |count, bank| bank.spectra_in(count)) {
            0 => String::new(),
            spectra => format!(", or --first-spectrum {} or less", spectra - 1),
        };
        require!(
            samples >= least,
            "channels",
            "the input has {samples} samples, and one spectrum needs {least}: give more{earlier}"
        );
        Ok(())
    }

    /// The size of what they make of `input`, in this format.
    pub fn output_shape(&self, input: Shape, format: SampleFormat) -> Shape {
        let times = input.map_times(|samples| self.spectra_in(samples));
        Shape::new(times, input.channels * self.output_channels(), input.polarisations, format)
    }

    /// The banks in the order in which the signal meets them.
    pub fn banks(&self) -> impl DoubleEndedIterator<Item = &Filterbank> {
        self.station.iter().chain([&self.bank])
    }

    /// The input samples from one spectrum to the next.
    pub fn decimation(&self) -> usize {
        self.banks().map(Filterbank::decimation).product()
    }

    /// The channels in each spectrum.
    pub fn output_channels(&self) -> usize {
        self.banks().map(Filterbank::output_channels).product()
    }

    /// The input samples that are needed to give this many spectra.
    pub fn samples_for(&self, spectra: u64) -> u64 {
        let made = spectra.saturating_add(self.first_spectrum);
        self.banks().rev().fold(made, |count, bank| bank.samples_for(count))
    }

    /// The spectra that this many input samples give.
    pub fn spectra_in(&self, samples: u64) -> u64 {
        self.banks().fold(samples, |count, bank| bank.spectra_in(count)).saturating_sub(self.first_spectrum)
    }

    /// The delay, mixer origin and gain of the whole.
    pub fn alignment(&self) -> Alignment {
        let Some(station) = &self.station else { return self.bank.alignment() };
        station.alignment().followed_by(self.bank.alignment(), station.decimation())
    }

    /// How far from the time that a spectrum describes its input can lie, in input samples.
    pub fn reach(&self) -> usize {
        let reach =
            |filter: &Filter| filter.centre().max(filter.taps().len() as f64 - filter.centre()) as usize + 2;
        self.banks().rev().fold(0, |later, bank| later * bank.decimation() + reach(&bank.filter))
    }
}
