use ipfb_plan::Channelizer;
use ipfb_signal::{Oversampling, choice};

use crate::{Designer, Settings};

choice! {
    /// A telescope's filterbank.
    Preset {
        /// 256 channels at 4/3, 3,073 taps
        SkaLow = "ska-low",
        /// The SKA-Low firmware's geometry: 216 of 256 channels, 3,072 taps
        SkaLowCbf = "ska-low-cbf",
        /// 4,096 channels at 8/7, 100,353 taps
        SkaMid = "ska-mid",
        /// As ska-mid, with the SKA model's filter edge of 0.998
        SkaMidModel = "ska-mid-model",
    }
}

impl Preset {
    /// What the preset stands for.
    ///
    /// Its FFT length, overlap, taper and design are the defaults for its bank, so they follow any setting
    /// that is overridden.
    pub fn settings(self) -> Settings {
        let low = Settings {
            channelizer: Some(Channelizer::Low),
            channels: Some(256),
            oversampling: Some(Oversampling::LOW),
            design: Some(Designer::SingleStage),
            sample_time: Some(1.08),
            ..Settings::default()
        };
        let mid = Settings {
            channelizer: Some(Channelizer::Mid),
            channels: Some(4096),
            oversampling: Some(Oversampling::MID),
            design: Some(Designer::TwoStage),
            sample_time: Some(1.0 / 220.20096),
            ..Settings::default()
        };
        match self {
            Self::SkaLow => low,
            Self::SkaLowCbf => Settings { channelizer: Some(Channelizer::LowCbf), ..low },
            Self::SkaMid => mid,
            Self::SkaMidModel => Settings { edge: Some(0.998), ..mid },
        }
    }
}
