//! Chooses tones, and sends them through the chain.

use std::collections::BTreeSet;

use ipfb_plan::Plan;
use ipfb_signal::{Complex32, decibels, worst};
use rustfft::FftPlanner;

use crate::{
    Curve, Spectral,
    band::{Band, EDGE_CHANNELS},
    chain::{Chain, Chains, Result},
    search::{Search, Sweep, around, ladder},
    spectral::{Tone, spectrum_curve, transform, worst_by},
};

/// Tones lie on a grid of this many to a bin.
const STEPS_PER_BIN: i64 = 16;

/// The tones that cross a channel, and a station channel: a few for each ripple of the usual filters.
const ACROSS_CHANNEL: i64 = 48;
const ACROSS_STATION_CHANNEL: i64 = 64;

/// The peaks of each figure that are climbed, since the highest need not have the highest tone so far.
const PEAKS: usize = 2;

/// How closely tones are spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tones {
    /// Across a channel of each bank, through its slivers, at the band's ends, and around the worst.
    Thorough,
    /// A few in each sliver: enough to rule settings out, but not to pass them.
    Few,
}

/// The last place that is judged at one side of an output channel.
#[derive(Clone, Copy)]
struct End {
    place: i64,
    /// 1 if the output channel lies above it, and −1 if below.
    inwards: i64,
}

impl End {
    /// The place nearest to it, on the inside, that is a whole number of `spacing` from `place`.
    fn like(self, place: i64, spacing: i64) -> i64 {
        self.place + self.inwards * (self.inwards * (place - self.place)).rem_euclid(spacing)
    }

    /// Places `step` apart from it inwards, for a `distance`.
    fn across(self, distance: i64, step: i64) -> impl Iterator<Item = i64> {
        (0..distance).step_by(step.max(1) as usize).map(move |inside| self.place + self.inwards * inside)
    }
}

/// Sends tones through a chain. A tone's place is its steps of the grid above the filterbank's zero frequency.
pub struct ToneSweep<'a> {
    chains: &'a Chains<'a>,
    band: Band,
    /// The centre of a channel in the middle of the first output channel.
    centre: i64,
    blocks: usize,
    /// Places in each channel.
    steps: i64,
}

impl<'a> ToneSweep<'a> {
    pub fn new(chains: &'a Chains<'a>) -> Self {
        let bank = &chains.setup.cascade.bank;
        let steps = chains.channel.kept_bins as i64 * STEPS_PER_BIN;
        // Blocks are passed over until every spectrum's window lies within the input.
        let leading = (bank.convention.lead.max(0) as usize).div_ceil(bank.decimation());
        let starting = leading.saturating_sub(bank.convention.wrapped_spectra);
        let blocks = 1 + starting.div_ceil(chains.setup.plan.geometry.hop());
        let centre = chains.channel.landmarks().0 as i64 * steps;
        Self { chains, band: Band::new(chains), centre, blocks, steps }
    }

    /// A place's frequency in channels.
    fn frequency(&self, place: i64) -> f64 {
        place as f64 / self.steps as f64
    }

    /// Whether every channel is like every other, so that one stands for all.
    fn is_even(&self) -> bool {
        !self.band.has_edges && !self.band.is_tapered() && self.chains.setup.cascade.station.is_none()
    }

    /// Sends a tone at a `frequency` in channels. Gives its result, and one spectrum of all the output channels.
    fn send(&self, chain: &mut Chain, frequency: f64) -> Result<(Tone, Vec<Complex32>)> {
        let Chains { channel, outputs, tone_fft, .. } = self.chains;
        let period = channel.output_period();
        let fft = tone_fft.get_or_init(|| FftPlanner::new().plan_fft_forward(period));
        let cycles = frequency / channel.bank_channels as f64;
        let below = (self.band.above_edge(frequency) / self.band.width * period as f64) as usize;
        let all = chain.tone(self.blocks, cycles)?;
        let mut bins = Vec::with_capacity(period * outputs.len());
        for (samples, (_, output)) in all.chunks_mut(self.blocks * period).zip(outputs) {
            let last = &mut samples[(self.blocks - 1) * period..];
            transform(last, output.output_frequency(cycles), &**fft);
            // Each output channel's bins then run upwards from its edge.
            last.rotate_right(below % period);
            bins.extend_from_slice(last);
        }
        let own = below / period;
        let others = bins[..own * period].iter().chain(&bins[(own + 1) * period..]);
        let leaked = others.map(|bin| f64::from(bin.norm_sqr())).fold(0.0, worst);
        bins.rotate_left(below);
        let mut tone = Tone::of_spectrum(&bins, period, frequency.rem_euclid(1.0));
        tone.gain /= self.band.gain(frequency);
        tone.frequency = Some(cycles);
        tone.output = (outputs.len() > 1).then_some(own);
        tone.leakage = leaked / f64::from(bins[0].norm_sqr());
        Ok((tone, bins))
    }

    fn measure_at(&self, frequencies: &[f64]) -> Result<Vec<Tone>> {
        self.chains.map(frequencies, |chain, &frequency| Ok(self.send(chain, frequency)?.0))
    }

    /// The frequency `offset` above the `centre` of a channel, or above the one before if only that is judged.
    fn in_channel(&self, centre: f64, offset: f64) -> f64 {
        centre + offset - if self.band.judges(centre + offset) { 0.0 } else { 1.0 }
    }

    /// The same for a place that is a whole number of channels from `like`.
    fn place_in_channel(&self, centre: i64, like: i64) -> i64 {
        let offset = self.frequency(like.rem_euclid(self.steps));
        (self.in_channel(self.frequency(centre), offset) * self.steps as f64).round() as i64
    }

    /// Where a tone's spurs can lie furthest from it, are lifted most by a taper, or leak into the next output channel.
    fn ends(&self) -> Vec<End> {
        let Band { edge, width, outputs, judged: [lowest, highest], .. } = self.band;
        let steps = self.steps as f64;
        let lower = End { place: ((edge + lowest) * steps) as i64 + 1, inwards: 1 };
        let upper = |output: usize| End {
            place: ((edge + output as f64 * width + highest) * steps) as i64 - 1,
            inwards: -1,
        };
        if self.is_even() { Vec::new() } else { vec![lower, upper(0), upper(outputs - 1)] }
    }

    /// With two filterbanks, the places in a station channel, and those where its alias lands on an edge of what is kept.
    fn station(&self) -> Option<(i64, [i64; 2])> {
        let station = self.chains.setup.plan.inversion.station.as_ref()?;
        let width = station.fine_kept as i64 * self.steps;
        let rate = station.fine_channels as i64 * self.steps;
        let lower_edge = -(station.fine_kept as i64 / 2) * self.steps - self.steps / 2;
        Some((width, [lower_edge + rate, lower_edge + width - rate]))
    }

    /// The spacing of tones across a channel. It is odd, since a tone on a bin hides what the blocks do.
    fn coarse(&self) -> i64 {
        (self.steps / ACROSS_CHANNEL) | 1
    }

    /// Offsets across a channel, and through the slivers where its alias is worst and where it meets the next.
    fn offsets(&self, tones: Tones) -> impl Iterator<Item = i64> {
        let steps = self.steps;
        let (coarse, fine, bins) = match tones {
            Tones::Thorough => (self.coarse(), 1, 5),
            Tones::Few => (steps, STEPS_PER_BIN / 4, 2),
        };
        let alias =
            ((self.chains.setup.cascade.bank.oversampling.ratio() - 0.5) * steps as f64).round() as i64;
        let boundary =
            around(steps / 2, (steps / 100).clamp(STEPS_PER_BIN, bins * STEPS_PER_BIN) / fine, fine);
        let slivers = [alias, -alias]
            .into_iter()
            .flat_map(move |place| around(place, STEPS_PER_BIN / fine / fine, fine));
        // The taper along time spreads a tone over about N/E bins, and so over the boundary from that far away.
        let Plan { geometry, inversion, .. } = self.chains.setup.plan;
        let spread = geometry.fft_length.checked_div(inversion.taper_edge()).unwrap_or(1) as i64;
        let flanks = around(steps / 2, STEPS_PER_BIN / fine / fine, spread | 1);
        (0..steps).step_by(coarse as usize).chain(slivers).chain(boundary).chain(flanks)
    }

    /// The places that depend on no result.
    pub fn first_places(&self, tones: Tones) -> Vec<i64> {
        let steps = self.steps;
        let mut places =
            Vec::from_iter(self.offsets(tones).map(|like| self.place_in_channel(self.centre, like)));
        let is_thorough = tones == Tones::Thorough;
        for end in self.ends() {
            places.push(end.place);
            if is_thorough {
                places.extend(end.across(steps, self.coarse()));
                places.extend(end.across(3 * STEPS_PER_BIN, STEPS_PER_BIN / 4));
            }
            let Some((width, aliases)) = self.station() else { continue };
            let reach = if is_thorough { 4 } else { 1 };
            places
                .extend(aliases.iter().flat_map(|&alias| around(end.like(alias, width), reach, steps / 16)));
            if is_thorough {
                places.extend(end.across(width, width / ACROSS_STATION_CHANNEL));
            }
        }
        Vec::from_iter(BTreeSet::from_iter(places.into_iter().filter_map(|place| self.place(place))))
    }

    /// Climbs from the worst of the `first` tones, and tries what it finds at the ends and in every output channel.
    fn search(&self, first: Vec<Tone>) -> Result<Vec<Tone>> {
        let steps = self.steps;
        let mut search = Search::new(self, self.first_places(Tones::Thorough), first);
        let within_channel = || ladder(steps / ACROSS_CHANNEL / 3, 1);
        search.climb(PEAKS, within_channel())?;
        if self.is_even() {
            return Ok(search.finish());
        }
        let spacings = Vec::from_iter(self.station().map(|(width, _)| width).into_iter().chain([steps]));
        let worst = search.worst(PEAKS, STEPS_PER_BIN);
        for (end, &spacing) in self.ends().iter().flat_map(|end| spacings.iter().map(move |one| (end, one))) {
            search.visit(worst.iter().map(|&place| end.like(place, spacing)))?;
        }
        let centres = self.chains.outputs.iter().map(|(_, output)| output.landmarks().0 as i64 * steps);
        search.visit(centres.map(|centre| self.place_in_channel(centre, worst[0])))?;
        // A move by whole channels changes only what the station, the taper and the edges do.
        let station_ripple = spacings[0] / ACROSS_STATION_CHANNEL / 3;
        search.climb(PEAKS, ladder(station_ripple / steps, 1).map(|channels| channels * steps))?;
        if self.station().is_some() {
            search.climb(PEAKS, ladder(station_ripple.min(steps / 4), steps / ACROSS_CHANNEL))?;
        }
        search.climb(PEAKS, within_channel())?;
        Ok(search.finish())
    }

    /// Searches on from the tones that were `found` at a sweep's first places.
    pub fn conclude(&self, tones: Tones, found: Vec<Tone>) -> Result<Spectral> {
        let chains @ Chains { channel, outputs, .. } = self.chains;
        let found = if tones == Tones::Thorough { self.search(found)? } else { found };
        let mut curves = chains.map(&[worst_by(&found, |tone| tone.max)], |chain, tone| {
            let frequency = tone.frequency.unwrap_or_default() * channel.bank_channels as f64;
            let of_one_output = spectrum_curve(&self.send(chain, frequency)?.1, channel);
            Ok(of_one_output.into_iter().map(|[x, level]| [x * outputs.len() as f64, level]).collect())
        })?;
        let band_curve = if self.is_even() { Curve::new() } else { across_band(&found) };
        let mut spectral = Spectral { band_curve, ..Spectral::of(found, curves.remove(0)) };
        if tones == Tones::Thorough {
            self.show_unjudged(&mut spectral)?;
        }
        Ok(spectral)
    }

    /// Adds tones from the band's lower edge up to the first that is judged.
    fn show_unjudged(&self, spectral: &mut Spectral) -> Result<()> {
        let Band { edge, judged: [lowest, _], has_edges, .. } = self.band;
        let (level, above_edge) = if lowest > EDGE_CHANNELS {
            let evenly =
                (0..8).map(|count| EDGE_CHANNELS + (lowest - EDGE_CHANNELS) * f64::from(count) / 8.0);
            (&mut spectral.roll_off_max_db, Vec::from_iter(evenly))
        } else if has_edges {
            let guard = (EDGE_CHANNELS * self.steps as f64) as i64;
            let crowded = (0..16).map(|count| self.frequency(count * count * guard / 256 + 1));
            (&mut spectral.band_edge_max_db, crowded.collect())
        } else {
            return Ok(());
        };
        let tones = self.measure_at(&Vec::from_iter(above_edge.iter().map(|above| edge + above)))?;
        *level = Some(decibels(worst_by(&tones, |tone| tone.max).max));
        spectral.unjudged_curve = across_band(&tones);
        Ok(())
    }

    /// Sends the tone of `also` cycles a sample, and up to `count` across a channel with whole cycles in the period.
    ///
    /// In a chain that is not linear only those repeat, so that their harmonics too fall on bins.
    pub fn periodic(&self, count: usize, also: f64) -> Result<Spectral> {
        let cycles = self.chains.setup.plan.geometry.kept_rows();
        // A channel's centre makes its rounding errors constant, and an odd count of cycles makes them repeat least.
        let whole: BTreeSet<usize> = (1..count).map(|tone| (tone * cycles / count) | 1).chain([0]).collect();
        let centre = self.frequency(self.centre);
        let frequencies = whole.iter().map(|&whole| self.in_channel(centre, whole as f64 / cycles as f64));
        let judged = frequencies.filter(|&frequency| self.band.judges(frequency));
        let also = also * self.chains.channel.bank_channels as f64;
        Ok(Spectral::of(self.measure_at(&Vec::from_iter(judged.chain([also])))?, Curve::new()))
    }
}

/// The largest spur of each tone against its frequency.
fn across_band(tones: &[Tone]) -> Curve {
    tones.iter().filter_map(|tone| Some([tone.frequency?, decibels(tone.max)])).collect()
}

impl Sweep for ToneSweep<'_> {
    type Found = Tone;

    fn place(&self, wanted: i64) -> Option<i64> {
        if self.is_even() {
            return Some(self.place_in_channel(self.centre, wanted));
        }
        self.band.judges(self.frequency(wanted)).then_some(wanted)
    }

    fn measure(&self, places: &[i64]) -> Result<Vec<Tone>> {
        self.measure_at(&Vec::from_iter(places.iter().map(|&place| self.frequency(place))))
    }

    fn figures(found: &Tone) -> Vec<f64> {
        vec![found.max, found.total]
    }
}
