//! Keeps the last few designs, since each takes longer than a short inversion.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
};

use ipfb_filters::{Design, Dual, Filter, FilterError, Margin};
use ipfb_signal::Oversampling;

const REMEMBERED: usize = 4;

fn remembered<K: PartialEq, V: Clone, E>(
    memory: &Mutex<Vec<(K, V)>>,
    key: K,
    design: impl FnOnce() -> Result<V, E>,
) -> Result<V, E> {
    let recent = || memory.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, value)) = recent().iter().find(|(known, _)| *known == key) {
        return Ok(value.clone());
    }
    let value = design()?;
    let mut recent = recent();
    recent.truncate(REMEMBERED - 1);
    recent.insert(0, (key, value.clone()));
    Ok(value)
}

/// [`Design::filter`].
pub fn remembered_filter(
    design: Design,
    channels: usize,
    ratio: Oversampling,
) -> Result<Filter, FilterError> {
    type Key = (Design, usize, Oversampling);
    static MEMORY: Mutex<Vec<(Key, Filter)>> = Mutex::new(Vec::new());
    remembered(&MEMORY, (design, channels, ratio), || design.filter(channels, ratio))
}

pub fn remembered_dual(
    filter: &Filter,
    reversed: bool,
    sizes: [usize; 2],
    margin: Margin,
) -> Result<Dual, FilterError> {
    type Key = (bool, [usize; 2], Margin, Filter);
    static MEMORY: Mutex<Vec<(Key, Dual)>> = Mutex::new(Vec::new());
    remembered(&MEMORY, (reversed, sizes, margin, filter.clone()), || {
        Dual::design(filter, reversed, sizes, margin)
    })
}

/// [`Filter::relative_magnitudes`].
pub fn remembered_magnitudes(filter: &Filter, period: usize, count: usize) -> Arc<[f64]> {
    type Key = ([usize; 2], Filter);
    static MEMORY: Mutex<Vec<(Key, Arc<[f64]>)>> = Mutex::new(Vec::new());
    let measure = || Ok::<_, Infallible>(filter.relative_magnitudes(period, count).into());
    let Ok(magnitudes) = remembered(&MEMORY, ([period, count], filter.clone()), measure);
    magnitudes
}
