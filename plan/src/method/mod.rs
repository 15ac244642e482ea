//! The list of methods. Each has a module that checks that it can serve, and chooses its block.

mod dual;
mod fft;

use ipfb_filters::{Dual, Filter};
use ipfb_signal::choice;

pub use self::dual::DUAL_PERIODS;
pub use self::fft::{OverlapSave, Taper};
pub(crate) use self::fft::{check_pass_band, default_block};
use crate::{Choices, Inversion, Metadata, Result};

choice! {
    /// A way to invert.
    Method {
        /// Stitch the channels' spectra by overlap-save; serves any band, to about -75 dB
        Fft = "fft",
        /// Filter with the analysis filter's dual; exact, for a full band whose taps are known
        Dual = "dual",
    }
}

/// A [`Method`], with all that only it needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Synthesis {
    /// Overlap-save with a stitch of the channels' spectra.
    Fft {
        /// E: the spectra in each edge of the Tukey window. Zero for no window.
        taper_edge: usize,
        /// The filter whose pass-band ripple is corrected, if any is.
        deripple: Option<Filter>,
    },
    /// A synthesis filter. Blocks then only say how spectra are handed over.
    Dual(Dual),
}

impl Inversion {
    /// The name of its method.
    pub fn method(&self) -> Method {
        match self.synthesis {
            Synthesis::Fft { .. } => Method::Fft,
            Synthesis::Dual(_) => Method::Dual,
        }
    }

    /// Gives an inversion of `spectra`, which so far has the default block, its method.
    pub(crate) fn with_method(
        self,
        spectra: &Metadata,
        choices: &Choices,
        assumptions: &mut Vec<String>,
    ) -> Result<Self> {
        match choices.method {
            Method::Fft => fft::plan(self, spectra, choices, assumptions),
            Method::Dual => dual::plan(self, spectra, choices),
        }
    }
}
