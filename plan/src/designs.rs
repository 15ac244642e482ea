//! Designs the filters that settings ask for. The last few are kept, since each takes longer than a short inversion.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
};

use ipfb_filters::{Design, Dual, Filter, FilterError, Margin, Measurement};
use ipfb_signal::Oversampling;
use serde::Serialize;

use crate::{Channelizer, Designer, FilterKind, Method, Settings, SettingsError};

/// What is known of a filter that has been designed.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum Designed {
    /// A prototype's response.
    Prototype(Measurement),
    /// A synthesis filter's figures.
    Dual {
        /// Its length.
        taps: usize,
        /// A.
        margin: usize,
        /// The most that a sample can err by, relative to the largest.
        error_bound_db: f64,
    },
}

impl Settings {
    /// Designs a filter. A dual is g of `docs/maths.md`, for `low` unless another channelizer is named.
    pub fn design_filter(&self, kind: FilterKind) -> Result<(Filter, Designed), SettingsError> {
        let designer = match kind {
            FilterKind::SingleStage => Designer::SingleStage,
            FilterKind::TwoStage => Designer::TwoStage,
            FilterKind::Dual => return self.design_dual(),
        };
        if self.design.is_some_and(|named| named != designer) {
            return Err(SettingsError::new("design", "two designers are named: drop --design"));
        }
        let settings = Self { design: Some(designer), ..self.clone() };
        let ((channels, oversampling), filter) = (settings.bank_size()?, settings.prototype()?);
        let filter = filter.expect("a design makes a filter");
        let facts = Designed::Prototype(filter.measure(channels, oversampling));
        Ok((filter, facts))
    }

    fn design_dual(&self) -> Result<(Filter, Designed), SettingsError> {
        let channelizer = self.with_preset().channelizer.or(Some(Channelizer::Low));
        let (cascade, inversion) =
            Self { method: Some(Method::Dual), channelizer, ..self.clone() }.chain(1)?;
        let Dual { filter, margin, error_bound_db, .. } = inversion.dual.expect("the method is dual");
        let taps: Vec<f64> = filter.taps().iter().map(|tap| tap / cascade.bank.filter.sum()).collect();
        let facts = Designed::Dual { taps: taps.len(), margin, error_bound_db };
        Ok((Filter::new(taps).map_err(|error| SettingsError::new("filter", error))?, facts))
    }
}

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
    let (value, mut recent) = (design()?, recent());
    recent.truncate(REMEMBERED - 1);
    recent.insert(0, (key, value.clone()));
    Ok(value)
}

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
