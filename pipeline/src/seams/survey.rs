//! What many seams say together.

use std::{f64::consts::TAU, ops::Range};

use ipfb_plan::ChannelOrder;
use ipfb_signal::Complex64;

use super::edges::{Edges, Pairing, Seam};
use super::neighbours::{Neighbours, OrderTrial, Pair, evenly};

/// Channels that hold one signal are above this even at two bits, and unrelated ones are near 0.3.
const COHERENT: f64 = 0.8;

/// Where one seam decides, it must be clearly one or the other.
const CLEARLY_COHERENT: f64 = 0.9;
const INCOHERENT: f64 = 0.7;

/// Seams agree if this share of them lie within this many radians of their mean.
const NEARLY_ALL: f64 = 0.85;
const NEAR: f64 = 0.35;

/// The most [`Edges::roll_off`] that is taken for a signal's.
const MOST_ROLL_OFF: f64 = 0.9;

/// Another convention is tried on this many seams, and must fit over this many bins, which chance never does.
const TRIAL_SEAMS: usize = 32;
const LEAST_TRIAL_SPREAD: f64 = 80.0;

/// Its coherence must also be this far above that of the assumed convention, and of most others.
const LEAST_LEAD: f64 = 0.35;

/// The seams of one stretch of a recording.
#[derive(Clone, Debug)]
pub struct Seams {
    /// The spectra that were read.
    pub spectra: Range<u64>,
    /// Seams within the last filterbank: all of them, or some hundreds from across the band.
    pub within_banks: Vec<Seam>,
    /// Seams between station channels, if the station's filterbank is undone too.
    pub between_stations: Vec<Seam>,
    /// The convention that fits, if the one that was assumed does not.
    pub misfit: Option<Misfit>,
}

/// How spectra differ from the convention that they were taken to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// They are conjugated, or of the other FFT sign. The seams cannot tell which.
    Mirrored,
    /// They are not rotated from one spectrum to the next.
    Unrotated,
    /// They are both.
    MirroredAndUnrotated,
    /// Their channels are in this order.
    Order(ChannelOrder),
}

/// The phase by which each channel leads the next, where nearly all seams agree on one.
#[derive(Clone, Copy, Debug)]
pub struct PhaseStep {
    /// p/M, from −1/2 to 1/2.
    pub turns: f64,
    /// Its standard error.
    pub error: f64,
    /// The seams that agree.
    pub seams: usize,
}

impl Seam {
    fn is_coherent(&self) -> bool {
        self.is_usable && self.coherence.norm() >= COHERENT
    }
}

impl PhaseStep {
    /// The phase origin p of a bank of this many `channels`. It repeats every M, and this is the nearest to `origin`.
    pub fn origin_near(self, origin: f64, channels: usize) -> f64 {
        origin + wrapped(self.turns * channels as f64 - origin, channels as f64)
    }

    /// What `seams` agree on, if anything. Gains that differ by channel leave them coherent, but scattered.
    pub fn of(seams: &[Seam]) -> Option<Self> {
        let coherent = Vec::from_iter(seams.iter().filter(|seam| seam.is_coherent()));
        let direction = |seams: &[&Seam]| seams.iter().map(|seam| seam.coherence).sum::<Complex64>();
        let from = |mean: Complex64, seam: &Seam| (seam.coherence * mean.conj()).arg();
        let rough = direction(&coherent);
        let near = Vec::from_iter(coherent.iter().copied().filter(|seam| from(rough, seam).abs() <= NEAR));
        let count = near.len() as f64;
        let usable = seams.iter().filter(|seam| seam.is_usable).count();
        if near.is_empty() || 2 * coherent.len() < usable || count < NEARLY_ALL * coherent.len() as f64 {
            return None;
        }
        let mean = direction(&near);
        let scatter = |seams: &[&Seam]| seams.iter().map(|seam| from(mean, seam).powi(2)).sum::<f64>();
        let impurity = |seam: &Seam| 1.0 - seam.coherence.norm_sqr();
        let variance = if 2 * near.iter().filter(|seam| seam.is_steady).count() > near.len() {
            // A few seams can agree by luck, more closely than their noise allows.
            let noise: f64 = near.iter().map(|seam| impurity(seam) / seam.spread).sum();
            scatter(&near).max(noise) / (count * count)
        } else {
            // Pulses are clipped and rounded alike in every channel, so their errors do not average out.
            let distortion: f64 = coherent.iter().map(|seam| impurity(seam) / 4.0).sum();
            scatter(&coherent).max(distortion) / coherent.len() as f64
        };
        Some(Self { turns: mean.arg() / TAU, error: variance.sqrt() / TAU, seams: near.len() })
    }
}

impl Seams {
    pub(super) fn new(edges: &Edges<'_>, neighbours: &Neighbours, spectra: Range<u64>) -> Self {
        let pairs = &neighbours.within_banks;
        let mut within_banks = measure(edges, pairs, Pairing::Direct);
        let mut between_stations = measure(edges, &neighbours.between_stations, Pairing::Direct);
        // What is strongest may lie outside a partial band, which then holds nothing but its aliases.
        let coherent = pairs.iter().zip(&within_banks).filter(|(_, seam)| seam.is_coherent());
        if neighbours.is_partial_band && are_aliases(edges, coherent.map(|(&pair, _)| pair)) {
            within_banks.iter_mut().chain(&mut between_stations).for_each(|seam| seam.is_usable = false);
        }
        let misfit = match mean_coherence(&within_banks) {
            Some(INCOHERENT..) => other_order(edges, neighbours),
            _ => other_pairing(edges, pairs, &within_banks),
        };
        Self { spectra, within_banks, between_stations, misfit }
    }

    /// How many of the seams within filterbanks are usable.
    pub fn usable(&self) -> usize {
        self.within_banks.iter().filter(|seam| seam.is_usable).count()
    }

    /// The mean magnitude of their coherence, if there are any.
    pub fn coherence(&self) -> Option<f64> {
        mean_coherence(&self.within_banks)
    }

    /// The phase step within filterbanks, if the seams agree on one.
    pub fn step(&self) -> Option<PhaseStep> {
        PhaseStep::of(&self.within_banks)
    }

    /// Whether they show a phase origin or a convention.
    pub fn are_clear(&self) -> bool {
        self.misfit.is_some() || self.step().is_some()
    }
}

/// The value nearest to zero that differs from `value` by a multiple of `period`.
pub(super) fn wrapped(value: f64, period: f64) -> f64 {
    value - (value / period).round() * period
}

fn measure(edges: &Edges<'_>, pairs: &[Pair], pairing: Pairing) -> Vec<Seam> {
    pairs.iter().map(|&pair| edges.seam(pair, pairing)).collect()
}

fn mean_coherence(seams: &[Seam]) -> Option<f64> {
    let usable = Vec::from_iter(seams.iter().filter(|seam| seam.is_usable).map(|seam| seam.coherence.norm()));
    (!usable.is_empty()).then(|| usable.iter().sum::<f64>() / usable.len() as f64)
}

/// Whether most of these pairs lack the shape that the filter gives to a signal.
fn are_aliases(edges: &Edges<'_>, pairs: impl Iterator<Item = Pair>) -> bool {
    let roll_offs = Vec::from_iter(pairs.map(|pair| edges.roll_off(pair)));
    2 * roll_offs.iter().filter(|&&roll_off| roll_off > MOST_ROLL_OFF).count() > roll_offs.len()
}

/// The convention, if any, in which channels that seem unrelated hold the same signal.
fn other_pairing(edges: &Edges<'_>, pairs: &[Pair], direct: &[Seam]) -> Option<Misfit> {
    // The signal may fill only part of the band, so the many trials are spent where there is any.
    let strong = pairs.iter().zip(direct).filter(|(_, seam)| seam.is_usable).map(|(&pair, _)| pair);
    let few = Vec::from_iter(evenly(&Vec::from_iter(strong), TRIAL_SEAMS));
    let unrotated = |is_mirrored, misfit| {
        let offsets = 0..edges.oversampling().numerator();
        offsets.map(move |offset| (Pairing::Unrotated { is_mirrored, offset }, misfit))
    };
    let pairings = unrotated(true, Misfit::MirroredAndUnrotated)
        .chain(unrotated(false, Misfit::Unrotated))
        .chain([(Pairing::Mirrored, Misfit::Mirrored)]);
    let mut trials = Vec::from_iter(pairings.filter_map(|(pairing, misfit)| {
        let seams = measure(edges, &few, pairing);
        Some((mean_coherence(&seams)?, misfit, seams))
    }));
    trials.sort_by(|(a, ..), (b, ..)| a.total_cmp(b));
    let (best, misfit, seams) = trials.last()?;
    // A short pulse is coherent in any pairing, so the one that fits must stand out.
    let (typical, ..) = trials[(trials.len() - 1) / 2];
    let rival = typical.max(mean_coherence(direct)?);
    let spread: f64 = seams.iter().filter(|seam| seam.is_coherent()).map(|seam| seam.spread).sum();
    (*best >= COHERENT && best - rival >= LEAST_LEAD && spread >= LEAST_TRIAL_SPREAD).then_some(*misfit)
}

/// The order, if any, that has the ends of the band at the one seam of each filterbank that is broken.
///
/// Interference in a channel would break both of its seams. A full band has no ends, so it fits every order.
fn other_order(edges: &Edges<'_>, neighbours: &Neighbours) -> Option<Misfit> {
    let coherence = |pair| {
        let seam = edges.seam(pair, Pairing::Direct);
        seam.is_usable.then(|| seam.coherence.norm())
    };
    let fits = |trial: &OrderTrial| {
        let is_parted = coherence(trial.parted)? < INCOHERENT;
        let weakest =
            trial.joined.into_iter().try_fold(1.0, |weakest, pair| Some(coherence(pair)?.min(weakest)))?;
        Some(is_parted && weakest >= CLEARLY_COHERENT)
    };
    neighbours.other_orders.iter().find_map(|(order, trials)| {
        let verdicts = Vec::from_iter(trials.iter().filter_map(fits));
        let in_favour = verdicts.iter().filter(|&&fits| fits).count();
        (in_favour > 0 && 2 * in_favour >= verdicts.len()).then_some(Misfit::Order(*order))
    })
}
