//! Keeps the last few designs, since each takes longer than a short inversion.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

use ipfb_filters::{Design, Dual, Filter, FilterError, Margin, Mask, Window};
use ipfb_signal::Oversampling;

const REMEMBERED: usize = 4;

type Result<T, E = FilterError> = std::result::Result<T, E>;

/// The latest designs and what each was made from, newest first.
struct Recent<K, V>(Mutex<Vec<(K, V)>>);

impl<K: PartialEq, V: Clone> Recent<K, V> {
    fn get_or_design<E>(&self, key: K, design: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let recent = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = recent().iter().find(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        let value = design()?;
        let mut recent = recent();
        recent.truncate(REMEMBERED - 1);
        recent.insert(0, (key, value.clone()));
        Ok(value)
    }
}

/// [`Design::filter`].
pub fn remembered_filter(design: Design, channels: usize, ratio: Oversampling) -> Result<Filter> {
    static RECENT: Recent<(Design, usize, Oversampling), Filter> = Recent(Mutex::new(Vec::new()));
    RECENT.get_or_design((design, channels, ratio), || design.filter(channels, ratio))
}

/// [`Dual::design`].
pub fn remembered_dual(filter: &Filter, reversed: bool, sizes: [usize; 2], margin: Margin) -> Result<Dual> {
    static RECENT: Recent<(bool, [usize; 2], Margin, Filter), Dual> = Recent(Mutex::new(Vec::new()));
    let key = (reversed, sizes, margin, filter.clone());
    RECENT.get_or_design(key, || Dual::design(filter, reversed, sizes, margin))
}

/// [`Mask::fit`].
pub fn remembered_fit(mask: &Mask) -> Option<Window> {
    static RECENT: Recent<Mask, Option<Window>> = Recent(Mutex::new(Vec::new()));
    let Ok(window) = RECENT.get_or_design(mask.clone(), || Ok::<_, Infallible>(mask.fit()));
    window
}

/// [`Filter::relative_magnitudes`].
pub fn remembered_magnitudes(filter: &Filter, period: usize, count: usize) -> Arc<[f64]> {
    static RECENT: Recent<([usize; 2], Filter), Arc<[f64]>> = Recent(Mutex::new(Vec::new()));
    let measure = || Ok::<_, Infallible>(filter.relative_magnitudes(period, count).into());
    let Ok(magnitudes) = RECENT.get_or_design(([period, count], filter.clone()), measure);
    magnitudes
}
