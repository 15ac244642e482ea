//! The window across each output channel: given, or fitted to the limits on impulses.

use ipfb_filters::{MAX_MARGIN_DB, Mask, Window};
use ipfb_requirements::Limits;
use ipfb_signal::choice;

use crate::{Inversion, Metadata, Result, designs::remembered_fit, refuse, require};

choice! {
    /// The window applied across each output channel's band.
    SpectralTaper {
        /// No window
        None = "none",
        /// A raised cosine, which softens the edges of a partial band
        Hann = "hann",
        /// Flat, with raised-cosine edges
        Tukey = "tukey",
        /// The one that meets the limits on impulses, by the margin, and keeps the most signal
        Fitted = "fitted",
    }
}

impl SpectralTaper {
    /// The name of a window. A fit that needs no taper is `None`.
    pub fn of(window: &Window) -> Self {
        match window {
            Window::Flat => Self::None,
            Window::Hann => Self::Hann,
            Window::Tukey { .. } => Self::Tukey,
            Window::Fitted(_) => Self::Fitted,
        }
    }
}

/// A [`SpectralTaper`], with all that only it needs.
#[derive(Clone, Debug, PartialEq)]
pub enum WindowChoice {
    /// This window.
    Given(Window),
    /// The window that is fitted to the band.
    Fitted {
        /// What it has to meet. Their sample time serves only if the spectra have none.
        limits: Limits,
        /// The margin that it has to meet them by.
        margin_db: f64,
    },
}

impl Inversion {
    /// Gives an inversion of `spectra` its spectral taper.
    pub(crate) fn with_window(
        self,
        spectra: &Metadata,
        choice: &WindowChoice,
        assumptions: &mut Vec<String>,
    ) -> Result<Self> {
        let (limits, margin_db) = match choice {
            WindowChoice::Given(window) => return Ok(Self { spectral_taper: window.clone(), ..self }),
            WindowChoice::Fitted { limits, margin_db } => (limits, *margin_db),
        };
        require!(
            !self.is_full_band(),
            "spectral_taper",
            "--spectral-taper has no effect when it is fitted to a full band, which has no edges to ring: drop it"
        );
        require!(
            limits.on_impulses().next().is_some(),
            "spectral_taper",
            "a taper is fitted to limits on impulses, and the requirements have none: add one, or drop --spectral-taper"
        );
        require!(
            margin_db.abs() <= MAX_MARGIN_DB,
            "margin_db",
            "the margin is {margin_db} dB: give a number within ±{MAX_MARGIN_DB}"
        );
        let sample_time = match &spectra.observation.sample_time {
            Some(time) => time.to_f64() * self.geometry.oversampling.ratio() / self.geometry.channels as f64,
            None => {
                assumptions.push(format!("the sample time is {} µs (--sample-time)", limits.sample_time_us));
                limits.sample_time_us * self.stride()
            }
        };
        let mask = Mask::new(limits, sample_time, margin_db);
        let Some(spectral_taper) = remembered_fit(&mask) else {
            refuse!(
                "spectral_taper",
                "no taper meets the limits by {margin_db} dB in a band of {:.4} MHz: give --margin-db {} or less, or join \
                 more channels in each output channel",
                1.0 / sample_time,
                mask.greatest_margin_db()
            )
        };
        Ok(Self { spectral_taper, ..self })
    }

    /// The first filterbank's input samples for each output sample.
    fn stride(&self) -> f64 {
        self.analysis.channels as f64 / self.geometry.channels as f64
    }

    /// The fitted window, if it meets `limits` where the ringing of this inversion's own band breaks them.
    pub fn cure_for_ringing(&self, limits: &Limits, margin_db: f64) -> Option<Window> {
        let mask = Mask::new(limits, limits.sample_time_us * self.stride(), margin_db);
        let rings = !self.is_full_band() && !mask.is_met_by(&self.spectral_taper);
        rings.then(|| remembered_fit(&mask))?
    }

    /// The spectral taper at this many bins above the band's lowest frequency, which in a full band is Nyquist.
    pub fn spectral_weight(&self, bins: usize) -> f64 {
        self.spectral_taper.at(bins as f64 / self.geometry.stitched_length() as f64 - 0.5)
    }
}
