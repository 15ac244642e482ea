//! Chooses the pairs of channels whose seams are read.

use ipfb_plan::{ChannelOrder, Resolved};

/// The most seams within filterbanks that are read, as runs of neighbours, which share their transforms.
const MOST_SEAMS: usize = 256;
const RUN: usize = 8;

/// The most seams between station channels that are read.
const MOST_STATION_SEAMS: usize = 32;

/// The most filterbanks in which each other order is tried.
const MOST_BANKS: usize = 4;

/// Two of a recording's channels, the first of which is taken to lie just below the second.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub channels: [usize; 2],
    /// How many channels the lower one lies above the lowest of its filterbank.
    pub rank: usize,
}

/// The seams that tell another order from the one that is assumed, in one filterbank.
#[derive(Clone, Copy, Debug)]
pub struct OrderTrial {
    /// The seam that the other order does not have, since it puts the two ends of the band there.
    pub parted: Pair,
    /// The one on each side of that, and the one that only the other order has.
    pub joined: [Pair; 3],
}

/// The pairs that are read. None has a channel that is dropped or zapped.
pub struct Neighbours {
    pub within_banks: Vec<Pair>,
    pub between_stations: Vec<Pair>,
    pub other_orders: Vec<(ChannelOrder, Vec<OrderTrial>)>,
    /// Whether the bank made channels that the recording lacks.
    pub is_partial_band: bool,
}

impl Neighbours {
    /// Those of a recording of this many `channels`.
    pub fn new(resolved: &Resolved, channels: usize) -> Self {
        let Resolved { inversion, selected, .. } = resolved;
        let analysis = &inversion.analysis;
        let kept = inversion.station.as_ref().map_or(analysis.kept_channels, |station| station.fine_kept);
        let mut ascending = Vec::from_iter(selected.runs.iter().cloned().flatten());
        ascending
            .chunks_exact_mut(kept)
            .for_each(|bank| bank.rotate_left(analysis.order.lowest(kept) % kept));
        let banks = Vec::from_iter(ascending.chunks_exact(kept));

        let places = selected.places(channels);
        let is_live = |pair: &Pair| pair.channels.iter().all(|&channel| places[channel].is_some());
        let within = banks.iter().flat_map(|bank| bank.array_windows().enumerate());
        let within = Vec::from_iter(within.map(|(rank, &channels)| Pair { channels, rank }).filter(is_live));
        let runs = Vec::from_iter(within.chunks(RUN));
        let joins = banks.array_windows().filter(|_| inversion.station.is_some());
        let between =
            joins.map(|[lower, upper]| Pair { channels: [lower[kept - 1], upper[0]], rank: kept - 1 });
        let between = Vec::from_iter(between.filter(is_live));

        let is_partial_band = kept < inversion.last_bank_channels() || analysis.spans_banks;
        let trials = |order| {
            let trials = evenly(&banks, MOST_BANKS).filter_map(|bank| OrderTrial::new(order, bank));
            Vec::from_iter(trials.filter(|trial| trial.pairs().all(|pair| is_live(&pair))))
        };
        let orders =
            ChannelOrder::ALL.iter().filter(|&&order| order != ChannelOrder::Fft || !is_partial_band);
        Self {
            within_banks: evenly(&runs, MOST_SEAMS / RUN).flatten().copied().collect(),
            between_stations: evenly(&between, MOST_STATION_SEAMS).collect(),
            other_orders: orders.map(|&order| (order, trials(order))).collect(),
            is_partial_band,
        }
    }

    /// Every channel that is in any pair, once and in the recording's order.
    pub fn channels(&self) -> Vec<usize> {
        let trials = self.other_orders.iter().flat_map(|(_, trials)| trials).flat_map(OrderTrial::pairs);
        let pairs = self.within_banks.iter().chain(&self.between_stations).copied().chain(trials);
        let mut channels = Vec::from_iter(pairs.flat_map(|pair| pair.channels));
        channels.sort_unstable();
        channels.dedup();
        channels
    }
}

impl OrderTrial {
    /// `bank` has a filterbank's channels as they are assumed to ascend. Every order is a rotation of that.
    fn new(order: ChannelOrder, bank: &[usize]) -> Option<Self> {
        let kept = bank.len();
        let lowest = bank.iter().min()? + order.lowest(kept);
        let rank = bank.iter().position(|&channel| channel == lowest).filter(|&rank| rank > 0)?;
        let below = |upper: usize| {
            let rank = (upper + kept - 1) % kept;
            Pair { channels: [bank[rank], bank[upper % kept]], rank }
        };
        Some(Self { parted: below(rank), joined: [rank - 1, rank + 1, 0].map(below) })
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.joined.into_iter().chain([self.parted])
    }
}

/// At most this many of `items`, spread over all of them.
pub fn evenly<T: Copy>(items: &[T], most: usize) -> impl Iterator<Item = T> {
    let count = items.len().min(most);
    (0..count).map(move |index| items[index * items.len() / count])
}
