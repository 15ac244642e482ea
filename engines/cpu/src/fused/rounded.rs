//! The fast engine with its tables and its data open to rounding, for the study of bit widths.

use std::sync::Arc;

use ipfb_engine::{Engine, EngineError, EngineFactory, Footprint, Options, Platform};
use ipfb_plan::{Method, Plan};

use super::{Fused, LARGEST_PRIME, Recipe, has_large_prime};

/// Where in the engine some values lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// The input.
    Spectra,
    /// One whole table of weights: the taper, the response or the dual filter.
    Response,
    /// Part of a table of roots of unity. The constants within a butterfly are in no table.
    Twiddles,
    /// The result of this pass, counted from 0.
    AfterPass(u8),
    /// The output.
    Output,
}

/// Sees, and may change, real and imaginary parts in any order.
pub type Rounder = Arc<dyn Fn(Site, &mut [f32]) + Send + Sync>;

/// `cpu`, for single-precision input, showing each table to a [`Rounder`] once and all data as they pass.
pub struct Rounded(pub Rounder);

impl EngineFactory for Rounded {
    fn name(&self) -> &'static str {
        Fused.name()
    }

    fn methods(&self) -> &'static [Method] {
        Fused.methods()
    }

    fn platform(&self, options: &Options) -> Result<Platform, EngineError> {
        Fused.platform(options)
    }

    fn check(&self, plan: &Plan, options: &Options) -> Result<Footprint, EngineError> {
        let sizes = [plan.geometry.channels, plan.geometry.fft_length, plan.geometry.kept_bins()];
        match sizes.into_iter().find(has_large_prime) {
            Some(size) => Err(EngineError::Unsupported(format!(
                "an FFT of length {size} has a prime factor above {LARGEST_PRIME}, so its tables are a library's and \
                 cannot be rounded: use a length with smaller factors"
            ))),
            None => Recipe { plan, options, rounder: Some(&self.0) }.footprint(),
        }
    }

    fn build(&self, plan: &Plan, options: &Options) -> Result<Box<dyn Engine>, EngineError> {
        assert_eq!(options.input, ipfb_signal::SampleFormat::F32, "only floats can be rounded");
        Recipe { plan, options, rounder: Some(&self.0) }.build()
    }
}

/// Rounds an engine's data, if it has a rounder.
pub struct DataRounding {
    rounder: Option<Rounder>,
    /// The input is the caller's, so a copy is rounded.
    spectra: Vec<f32>,
}

impl DataRounding {
    pub(super) fn new(recipe: Recipe<'_>) -> Self {
        Self { rounder: recipe.rounder.cloned(), spectra: Vec::new() }
    }

    pub fn spectra<'a>(&'a mut self, input: &'a [u8]) -> &'a [u8] {
        let Some(round) = &self.rounder else { return input };
        bytemuck::cast_slice(input).clone_into(&mut self.spectra);
        round(Site::Spectra, &mut self.spectra);
        bytemuck::cast_slice(&self.spectra)
    }

    pub fn apply<'a>(&self, site: Site, stretches: impl IntoIterator<Item = &'a mut [f32]>) {
        if let Some(round) = &self.rounder {
            stretches.into_iter().for_each(|floats| round(site, floats));
        }
    }
}
