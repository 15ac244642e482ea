//! Inverts oversampled polyphase filterbanks, and judges the result for agreement, purity and speed.
//!
//! This crate gathers the workspace's crates under short names. `docs/architecture.md` says how they fit.
//!
//! ```
//! use ipfb::{engine::Options, pipeline::Driver, plan::{Plan, Preset, Settings}, signal::Agreement};
//!
//! let settings = Settings { preset: Some(Preset::SkaLow), channels: Some(16), ..Settings::default() };
//! let (bank, inversion) = settings.chain(1)?;
//! let (start, options) = (inversion.start_time() as usize, Options::default());
//!
//! let noise: Vec<_> = ipfb::reference::signals::gaussian_noise(1).take(20_000).collect();
//! let spectra = ipfb::Channelizer::new(&bank, 1, 1, &options)?.channelize(&noise);
//! let output = Driver::new(ipfb::engines::DEFAULT, &Plan::new(inversion), &options)?.invert(&spectra, None)?;
//!
//! assert!(Agreement::normalised(&output, &noise[start..][..output.len()]).error_db() < -70.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use ipfb_bench as bench;
pub use ipfb_cases as cases;
pub use ipfb_cpu::Channelizer;
pub use ipfb_engine as engine;
pub use ipfb_engines as engines;
pub use ipfb_filters as filters;
pub use ipfb_formats as formats;
pub use ipfb_pipeline as pipeline;
pub use ipfb_plan as plan;
pub use ipfb_plots as plots;
pub use ipfb_purity as purity;
pub use ipfb_reference as reference;
pub use ipfb_signal as signal;
