//! Whole FFTs down the lanes.

use fearless_simd::Simd;

use super::{Context, Ends, InPlace, Lanes, Leg, Pass, pass::LARGEST_UNROLLED};

/// The radices of a transform in lanes.
pub fn radices(length: usize) -> Vec<usize> {
    ipfb_signal::radices(length, LARGEST_UNROLLED)
}

/// A pass for each of `radices`, above digits that span `below`.
pub fn passes(radices: &[usize], below: usize) -> Vec<Pass> {
    let pass =
        |digit: usize| Pass::new(radices[digit], below * radices[digit + 1..].iter().product::<usize>());
    (0..radices.len()).map(pass).collect()
}

/// The bin that lies at each place after decimation in frequency by every one of `radices`.
pub fn digit_reversal(radices: &[usize]) -> Vec<usize> {
    radices.iter().fold(vec![0], |bins, &radix| {
        let weight = bins.len();
        bins.iter().flat_map(|&bin| (0..radix).map(move |digit| bin + digit * weight)).collect()
    })
}

/// Takes the results of a transform.
pub trait Sink<S: Simd> {
    fn store(&mut self, index: usize, value: Lanes<S>);
}

/// A forward FFT of each lane.
pub struct LaneFft {
    dif_passes: Vec<Pass>,
    last: Pass,
    /// The lowest bin of each butterfly of the last pass.
    first_bins: Vec<usize>,
}

impl LaneFft {
    pub fn new(length: usize) -> Self {
        // The largest radix goes last, where it needs no twiddles.
        let mut radices = radices(length);
        let last = if radices.is_empty() { 1 } else { radices.remove(0) };
        let dif_passes = passes(&radices, last);
        Self { dif_passes, last: Pass::new(last, 1), first_bins: digit_reversal(&radices) }
    }

    pub fn length(&self) -> usize {
        self.first_bins.len() * self.last.radix
    }

    /// The twiddle factors of every pass.
    pub fn twiddles(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.dif_passes.iter_mut().chain([&mut self.last]).flat_map(Pass::twiddles)
    }

    /// How often a transform goes through its values.
    pub fn sweeps(&self) -> usize {
        self.dif_passes.len() + 1
    }

    /// Where [`Self::in_place`] leaves each bin.
    pub fn places(&self) -> Vec<usize> {
        let (radix, count) = (self.last.radix, self.first_bins.len());
        let mut places = vec![0; self.length()];
        (0..places.len())
            .for_each(|place| places[self.first_bins[place / radix] + place % radix * count] = place);
        places
    }

    /// Transforms each run of [`Self::length`] values, and leaves it in digit-reversed order.
    pub fn in_place<S: Simd>(&self, context: &mut Context<'_, S>, values: &mut [Lanes<S>]) {
        self.decimate_in_frequency(context, values);
        self.last.finish(context, values.len(), InPlace(values));
    }

    /// Transforms `values`, which it spoils, into `sink`.
    pub fn transform<S: Simd>(
        &self,
        context: &mut Context<'_, S>,
        values: &mut [Lanes<S>],
        sink: impl Sink<S>,
    ) {
        let values = &mut values[..self.length()];
        self.decimate_in_frequency(context, values);
        self.last.finish(context, values.len(), Unscramble { values, first_bins: &self.first_bins, sink });
    }

    fn decimate_in_frequency<S: Simd>(&self, context: &mut Context<'_, S>, values: &mut [Lanes<S>]) {
        self.dif_passes
            .iter()
            .for_each(|pass| pass.decimate_in_frequency(context, values.len(), InPlace(values)));
    }
}

struct Unscramble<'a, S: Simd, K> {
    values: &'a [Lanes<S>],
    first_bins: &'a [usize],
    sink: K,
}

impl<S: Simd, K: Sink<S>> Ends<S> for Unscramble<'_, S, K> {
    #[inline(always)]
    fn load(&self, leg: Leg) -> Lanes<S> {
        self.values[leg.index]
    }

    #[inline(always)]
    fn store(&mut self, leg: Leg, value: Lanes<S>) {
        self.sink.store(self.first_bins[leg.upper] + leg.digit * self.first_bins.len(), value);
    }
}
