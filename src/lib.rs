//! Inverts oversampled polyphase filterbanks, and judges the result for agreement, purity and speed.
//!
//! [`Settings`] have the command line's names. [`channelize`] and [`invert`] work on whole arrays:
//!
//! ```
//! use ipfb::{Method, Preset, Samples, Settings, signal::Agreement};
//!
//! let settings = Settings { preset: Some(Preset::SkaLow), method: Some(Method::Dual), ..Settings::default() };
//! let noise = Samples::series(ipfb::reference::signals::gaussian_noise(1).take(100_000));
//!
//! let (output, start) = ipfb::invert(&ipfb::channelize(&noise, &settings)?, &settings)?;
//!
//! let input = &noise.values[start as usize..][..output.values.len()];
//! assert!(Agreement::normalised(&output.values, input).error_db() < -120.0);
//! # Ok::<(), ipfb::Error>(())
//! ```
//!
//! | to do this | use |
//! |---|---|
//! | work piece by piece | [`Channelizer`] and [`Stream`] |
//! | ask spectra for their phase origin and convention | [`resolve`] and [`pipeline::Seams`] |
//! | work on files | [`pipeline::ChannelizeJob`] and [`pipeline::InvertJob`] |
//! | judge purity | [`cases::Job::purity`] |
//! | find the fastest block, or the fewest bits | [`cases::Job::tune`] and [`cases::Job::precision_study`] |
//! | make a signal, and grade an inversion of it | [`cases::Generator`] and [`cases::Description::grade`] |
//! | run cases, on your own engine too | [`cases::Suite`] and [`engine::EngineFactory`] |

mod in_memory;
pub mod task;

pub use in_memory::{Samples, channelize, describe_plan, invert, resolve};
pub use ipfb_bench as bench;
pub use ipfb_cases as cases;
pub use ipfb_cpu::Channelizer;
pub use ipfb_engine::{self as engine, Options};
pub use ipfb_engines as engines;
pub use ipfb_filters as filters;
pub use ipfb_formats as formats;
pub use ipfb_pipeline::{self as pipeline, Error, Stream};
pub use ipfb_plan::{self as plan, Method};
pub use ipfb_plots as plots;
pub use ipfb_purity as purity;
pub use ipfb_reference as reference;
pub use ipfb_settings::{self as settings, Preset, Settings};
pub use ipfb_signal as signal;
