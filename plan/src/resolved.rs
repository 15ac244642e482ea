//! From spectra and choices to a checked inversion.

use std::ops::Range;

use ipfb_signal::{Exact, Oversampling, SampleFormat, Shape};

use crate::{
    Analysis, Beamformer, ChannelOrder, ChannelSelection, Choices, Dc, Geometry, Inversion, Metadata,
    Observation, RecordedBank, Result, Selected, grouping::grouping, method, require,
    station_grid::StationGrid,
};

/// A checked inversion, with what it reads and what had to be assumed for it.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// What will be done.
    pub inversion: Inversion,
    /// One sentence for each thing that neither the user nor the recording said.
    pub assumptions: Vec<String>,
    /// The recording's channels that it takes.
    pub selected: Selected,
    /// The recording, with the observation of those channels alone.
    spectra: Metadata,
}

impl Resolved {
    /// The inversion of some channels of `spectra`, whose filterbanks are one, or a station's and one.
    pub fn new(mut spectra: Metadata, choices: &Choices, selection: &ChannelSelection) -> Result<Self> {
        let Shape { channels: recorded, polarisations, is_real, .. } = spectra.shape;
        require!(
            !is_real,
            "channels",
            "the samples are real, and channelized voltages are complex: is it the right input?"
        );
        let (station, mut whole) = spectra.last_banks();
        let oversampling = whole.ratio()?;
        let mut assumptions = Vec::new();
        let mut selection = selection.clone();
        let is_mid = whole.beamformer == Some(Beamformer::MidCbf);
        if is_mid {
            whole.group_slices(recorded, choices.output_channels, &mut selection, &mut assumptions);
        }
        let (selected, bank) = Selected::new(&selection, recorded, &whole, &mut assumptions)?;
        let station_channels = bank.output_channels().and_then(|kept| selected.count().checked_div(kept));
        let joins = choices.output_channels.zip(station_channels).is_some_and(|(outputs, all)| outputs < all);
        // A station that only the beamformer's name implies is undone where that changes more than the ripple.
        let is_wanted =
            |station: &&RecordedBank| station.kept_channels.is_some() || joins || choices.names_station;
        let undone = station.filter(|_| choices.undoes_station).filter(is_wanted).cloned();
        if let Some(grid) = StationGrid::of(&spectra, &choices.placement) {
            let named = station.and_then(|station| station.first_channel);
            grid.check(named, joins && undone.is_some(), &mut assumptions)?;
        }
        let (joined, kept_channels) =
            grouping(&bank, selected.count(), choices.output_channels.filter(|_| undone.is_none()))?;

        let (channels, order) = bank.layout(kept_channels)?;
        if bank.channels.is_none() {
            assumptions.push(format!("the filterbank has {channels} channels (--channels)"));
        }
        let alignment = bank.alignment(channels, &mut assumptions)?;
        if bank.order.is_none() && bank.channelizer.is_none() {
            assumptions.push(format!("the channels are in {order} order (--channel-order)"));
        }
        let likeliest = if selection.range.is_some() { recorded } else { kept_channels };
        let per_bank = whole.output_channels().unwrap_or(likeliest);
        spectra.filterbanks.pop();
        spectra.filterbanks.push(whole);
        spectra.place_banks(&choices.placement, (channels, selected.recorded_order(order)), per_bank)?;
        spectra.observation.narrow(recorded, selected.count(), selected.half_channels(recorded, order));

        let (fft_length, overlap) = method::default_block(oversampling, channels, bank.filter.as_ref());
        let groups = selected.count() / joined;
        let geometry =
            Geometry { channels: joined, groups, polarisations, oversampling, fft_length, overlap };
        let first_channel = if order == ChannelOrder::Fft { 0 } else { order.lowest_number(kept_channels) };
        let spans_banks = is_mid && recorded != channels;
        if joined > channels {
            assumptions.push("the frequency slices are in phase with each other (--output-channels)".into());
        }
        let first_spectrum = spectra.observation.samples_before;
        let dc = match (choices.dc.or(bank.dc), order) {
            // The first of a cut bank's channels is its central one.
            (Some(Dc::FirstChannel), _) if order.is_cut() => Dc::Centre,
            (Some(dc), _) => dc,
            _ if joined != channels => Dc::BandCentre,
            (None, ChannelOrder::Fft) => Dc::FirstChannel,
            // This gives back an input whose zero frequency was at its edge.
            _ if bank.first_channel == Some(0) => Dc::FirstChannel,
            _ => Dc::Centre,
        };
        let mut inversion = Inversion {
            dc,
            analysis: Analysis {
                channels,
                kept_channels,
                order,
                first_channel,
                spans_banks,
                alignment,
                first_spectrum,
            },
            ..Inversion::bare(geometry)
        };
        if let Some(station) = &undone {
            inversion = inversion.with_station(station, choices, &mut assumptions)?;
        }
        let inversion = inversion.with_method(&spectra, choices, &mut assumptions)?;
        let inversion = inversion.with_window(&spectra, &choices.spectral_taper, &mut assumptions)?;
        let inversion = inversion.with_input_scale(spectra.scale)?;
        Ok(Self { inversion, assumptions, selected, spectra })
    }

    /// The description of some `blocks` and `outputs` of the inversion's output, in this format.
    ///
    /// `groups` names the group that each output channel of the whole is made from.
    pub fn output(
        &self,
        blocks: Range<u64>,
        outputs: Range<usize>,
        groups: &[usize],
        format: SampleFormat,
    ) -> Metadata {
        let Inversion { geometry, analysis, dedispersion, .. } = &self.inversion;
        let joined = geometry.channels as i64;
        let ratio = Exact::from(geometry.oversampling.numerator()) / geometry.oversampling.denominator();
        // All in half channels: to the first bank's centre, to its first group's, and to the middle output's.
        let to_group = (2.0 * self.inversion.centre(groups[0])) as i64;
        let to_middle = joined * (outputs.start + outputs.end - 1) as i64;
        let offset = self.inversion.to_first_bank() + to_group + to_middle;
        let mut observation = Observation { samples_before: 0, ..self.spectra.observation.clone() };
        observation.narrow(self.selected.count(), outputs.len() * geometry.channels, offset);
        let half_sample =
            &ratio * i64::from(analysis.alignment().delay.fract() != 0.0) / (2 * analysis.channels);
        observation.advance(Exact::from(blocks.start) * geometry.hop() + geometry.overlap - half_sample);
        observation.sample_time = observation.sample_time.map(|time| time * ratio / joined);

        let times =
            self.spectra.shape.map_times(|_| (blocks.end - blocks.start) * geometry.block_samples() as u64);
        let removed_dm =
            dedispersion.as_ref().map(|removed| (removed.dm, Some(removed.centres[groups[outputs.start]])));
        Metadata {
            axes: [false, self.spectra.axes[1]],
            observation,
            joined_channels: Some(geometry.channels),
            is_zero_at_edge: self.inversion.is_zero_at_edge(),
            removed_dm: removed_dm.or(self.spectra.removed_dm),
            keys: self.spectra.keys.clone(),
            ..Metadata::new(Shape::new(times, outputs.len(), geometry.polarisations, format))
        }
    }
}

impl Inversion {
    /// The inversion of made-up spectra, each of whose output channels is taken for a whole bank.
    pub fn of_no_bank(shape: Shape, oversampling: Oversampling, choices: &Choices) -> Result<Self> {
        let groups = choices.output_channels.unwrap_or(1);
        let channels = Geometry::group_size(shape.channels, groups)?;
        let (fft_length, overlap) = method::default_block(oversampling, channels, None);
        let polarisations = shape.polarisations;
        let mut inversion =
            Self::bare(Geometry { channels, groups, polarisations, oversampling, fft_length, overlap });
        inversion.dc = choices.dc.unwrap_or(inversion.dc);
        inversion.analysis.first_spectrum = choices.placement.first_spectrum.unwrap_or(0);
        let mut spectra = Metadata::new(shape);
        let grid = crate::observation::Grid { decimation: 1.into(), width: groups.into(), to_zero: 0.into() };
        spectra.observation.place(&choices.placement, grid);
        let inversion = inversion.with_method(&spectra, choices, &mut Vec::new())?;
        inversion.with_window(&spectra, &choices.spectral_taper, &mut Vec::new())
    }

    /// The half channels from an observation's frequency to the zero frequency of its first filterbank.
    pub(crate) fn to_first_bank(&self) -> i64 {
        let channels = (self.geometry.channels * self.geometry.groups) as i64;
        let Analysis { order, first_channel, .. } = self.analysis;
        if order == ChannelOrder::Fft { 0 } else { 1 - channels - 2 * first_channel }
    }
}
