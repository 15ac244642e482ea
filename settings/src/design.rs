//! Resolves the settings of a filter, which is read or designed.

use std::path::Path;

use ipfb_filters::{Design, Dual, Filter, MAX_TAPS, Measurement};
use ipfb_formats::{FormatError, InputFile, taps, taps::Hints};
use ipfb_plan::{Channelizer, Method, SettingsError, SpectralTaper, remembered_filter, require};
use ipfb_signal::choice;
use serde::Serialize;

use crate::settings::{SINGLE_STAGE, TWO_STAGE};
use crate::{Resolver, Result, Settings, read};

choice! {
    /// A designer of prototype filters.
    Designer {
        /// Least squares at the full length, as for SKA-Low
        SingleStage = "single-stage",
        /// A short least-squares design, interpolated, as for SKA-Mid
        TwoStage = "two-stage",
    }
}

choice! {
    /// A filter that can be designed on its own.
    FilterKind {
        /// A prototype by least squares at the full length, as for SKA-Low
        SingleStage = "single-stage",
        /// A prototype from a short least-squares design, interpolated, as for SKA-Mid
        TwoStage = "two-stage",
        /// The synthesis filter that inverts a bank exactly
        Dual = "dual",
        /// The spectral taper, by default the fitted one: a weight for each bin, from the lowest frequency
        Taper = "taper",
    }
}

/// What is known of a filter that has been designed.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum Designed {
    /// A prototype's response.
    Prototype(Measurement),
    /// A synthesis filter's figures.
    Dual {
        /// The number of its taps.
        taps: usize,
        /// A: how many more of them it has at each end than the analysis filter.
        margin: usize,
        /// The most that a sample can err by, relative to the largest.
        error_bound_db: f64,
    },
    /// A spectral taper's figures.
    Taper {
        /// The bins across one output channel.
        bins: usize,
        /// The share of the signal-to-noise ratio that it keeps.
        signal_to_noise_kept: f64,
    },
}

impl Resolver {
    /// The prototype filter, read or designed, if the settings name one.
    pub fn prototype(&mut self) -> Result<Option<Filter>> {
        let designer = read!(self.design);
        for (section, owner) in [(SINGLE_STAGE, Designer::SingleStage), (TWO_STAGE, Designer::TwoStage)] {
            self.rule_out(section, designer != Some(owner), &format!("without --design {owner}"), "")?;
        }
        let path = read!(self.filter);
        let has_taps = path.is_some() || self.settings.taps.is_some();
        require!(!has_taps || designer.is_none(), "design", "both --filter and a design are given: drop one");
        if let Some(path) = path {
            return self.taps_at(&path).map(Some).map_err(|error| SettingsError::new("filter", error));
        }
        let design = match designer {
            None => return Ok(self.settings.taps.clone()),
            Some(Designer::SingleStage) => {
                Design::SingleStage { taps_per_channel: read!(self.taps_per_channel).unwrap_or(12) }
            }
            Some(Designer::TwoStage) => Design::TwoStage {
                taps_per_step: read!(self.taps_per_step).unwrap_or(28),
                stuffing: read!(self.stuffing),
                edge: read!(self.edge).unwrap_or(0.996),
            },
        };
        let (channels, oversampling) = self.bank_size()?;
        let mut filter = remembered_filter(design, channels, oversampling);
        if self.settings.channelizer.and_then(Channelizer::firmware_sizes).is_some() {
            // A firmware holds whole rows of taps, so a design for it loses its last one.
            self.usage.note("channelizer");
            filter = filter.and_then(|full| Filter::new(full.taps()[..full.taps().len() - 1].to_vec()));
        }
        filter.map(Some).map_err(|error| SettingsError::new("design", error))
    }

    /// The taps in the file at `path`, with whatever the settings say of its base and width.
    ///
    /// The variable that they name is the prototype's, and so is looked for only in its file.
    pub fn taps_at(&mut self, path: &Path) -> Result<Filter, FormatError> {
        let is_prototype = self.settings.filter.as_deref() == Some(path);
        self.read_taps(InputFile::open(path)?, self.settings.filter_variable.clone().filter(|_| is_prototype))
    }

    /// The prototype's taps, in a file that is open.
    pub fn filter_in(&mut self, file: InputFile) -> Result<Filter, FormatError> {
        self.read_taps(file, self.settings.filter_variable.clone())
    }

    fn read_taps(&mut self, file: InputFile, variable: Option<String>) -> Result<Filter, FormatError> {
        let given = Hints { variable, base: self.settings.taps_base, bits: self.settings.taps_bits };
        let mut left = given.clone();
        let filter = taps::read_file(file, &mut left)?;
        let used = [
            ("filter_variable", left.variable != given.variable),
            ("taps_base", left.base != given.base),
            ("taps_bits", left.bits != given.bits),
        ];
        used.into_iter().filter(|&(_, is_used)| is_used).for_each(|(key, _)| self.usage.note(key));
        Ok(filter)
    }

    /// Designs a filter. A dual is g of `docs/maths.md`, for `low` unless another channelizer is named.
    pub fn design(&mut self, kind: FilterKind) -> Result<(Filter, Designed)> {
        if *self.settings.channelizer.get_or_insert(Channelizer::Low) == Channelizer::Low {
            self.usage.note("channelizer");
        }
        let designer = match kind {
            FilterKind::SingleStage => Designer::SingleStage,
            FilterKind::TwoStage => Designer::TwoStage,
            FilterKind::Dual => return self.design_dual(),
            FilterKind::Taper => return self.design_taper(),
        };
        let is_only = self.given.design.is_none_or(|named| named == designer);
        require!(is_only, "design", "two designers are named: drop --design");
        self.settings = Settings { design: Some(designer), ..self.given.clone() }.with_preset();
        let filter = self.prototype()?.expect("a design makes a filter");
        let (channels, oversampling) = self.bank_size()?;
        let facts = Designed::Prototype(filter.measure(channels, oversampling));
        Ok((filter, facts))
    }

    fn design_taper(&mut self) -> Result<(Filter, Designed)> {
        self.settings.spectral_taper.get_or_insert(SpectralTaper::Fitted);
        // The weights do not depend on the overlap, so any FFT length is let through.
        self.settings.overlap = Some(0);
        let inversion = self.configuration()?.inversion(1)?;
        let bins = inversion.geometry.stitched_length();
        require!(
            bins <= MAX_TAPS,
            "fft_length",
            "the taper has {bins} bins, past the limit of {MAX_TAPS}: use a shorter --fft-length"
        );
        let weights = Filter::new(Vec::from_fn(bins, |bin| inversion.spectral_weight(bin)));
        let facts =
            Designed::Taper { bins, signal_to_noise_kept: inversion.spectral_taper.signal_to_noise_kept() };
        Ok((weights.map_err(|error| SettingsError::new("spectral_taper", error))?, facts))
    }

    fn design_dual(&mut self) -> Result<(Filter, Designed)> {
        self.settings.method = Some(Method::Dual);
        let configuration = self.configuration()?;
        let inversion = configuration.inversion(1)?;
        let &Dual { ref filter, margin, error_bound_db, .. } = inversion.dual().expect("the method is dual");
        let taps: Vec<f64> =
            filter.taps().iter().map(|tap| tap / configuration.cascade.bank.filter.sum()).collect();
        let facts = Designed::Dual { taps: taps.len(), margin, error_bound_db };
        Ok((Filter::new(taps).map_err(|error| SettingsError::new("filter", error))?, facts))
    }
}
