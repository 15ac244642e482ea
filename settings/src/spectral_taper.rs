//! Resolves the spectral taper, and the limits that one is fitted to.

use ipfb_plan::{Beamformer, Channelizer, SettingsError, SpectralTaper, Window, WindowChoice, require};
use ipfb_requirements::{Limits, Telescope};

use crate::{Preset, Resolver, Result, read};

const MAX_REQUIREMENTS_BYTES: u64 = 1 << 20;

impl Resolver {
    pub(crate) fn spectral_taper(&mut self) -> Result<WindowChoice> {
        Ok(match read!(self.spectral_taper).unwrap_or(SpectralTaper::None) {
            SpectralTaper::None => WindowChoice::Given(Window::Flat),
            SpectralTaper::Hann => WindowChoice::Given(Window::Hann),
            SpectralTaper::Tukey => {
                let width = read!(self.spectral_taper_width).unwrap_or(0.5);
                require!(
                    width > 0.0 && width <= 1.0,
                    "spectral_taper_width",
                    "the spectral taper's width is {width}: give a share of the band above 0 and up to 1, such as 0.05"
                );
                WindowChoice::Given(Window::Tukey { width })
            }
            SpectralTaper::Fitted => WindowChoice::Fitted {
                limits: self.limits()?,
                margin_db: read!(self.margin_db).unwrap_or(0.0),
            },
        })
    }

    /// The requirements in force: those of the preset's telescope, or else the channelizer's.
    ///
    /// Without a sample time, that telescope's is used.
    pub fn limits(&mut self) -> Result<Limits> {
        let channelizer = self.settings.channelizer.or(self.beamformer.map(Beamformer::channelizer));
        let (telescope, preset) = match (self.settings.preset, channelizer) {
            (Some(Preset::SkaMid | Preset::SkaMidModel), _) | (None, Some(Channelizer::Mid)) => {
                (Telescope::SkaMid, Preset::SkaMid)
            }
            _ => (Telescope::SkaLow, Preset::SkaLow),
        };
        let sample_time = self.input_sample_time()?.map(|time| time.to_f64());
        let sample_time =
            sample_time.or(preset.settings().sample_time).expect("every preset has a sample time");
        let refusal = |message| SettingsError::new("requirements", message);
        let Some(path) = read!(self.requirements) else {
            return Limits::new(Limits::SKA, telescope, sample_time).map_err(refusal);
        };
        let text = ipfb_formats::read_text(&path, MAX_REQUIREMENTS_BYTES)
            .map_err(|error| refusal(error.to_string()))?;
        Limits::new(&text, telescope, sample_time)
            .map_err(|error| refusal(format!("{}: {error}", path.display())))
    }
}
