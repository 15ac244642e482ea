//! Settings that take one of a few words.

/// Declares an enum whose variants have the same names in flags, TOML, headers and messages.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name {
            $($(#[$variant_doc])* $variant),*
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                clap::ValueEnum::from_str(text, true)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
pub(crate) use choice;

choice! {
    /// The conventions of an analysis filterbank.
    Channelizer {
        /// The SKA-Low model: no padding, forward FFT
        Low,
        /// The SKA-Mid model: a delay line of zeros, inverse FFT, output shifted circularly
        Mid,
        /// The SKA-Low firmware: 256 channels at 4/3, of which 216 are kept
        LowCbf,
    }
}

choice! {
    /// A filter designer.
    Designer {
        /// Least squares at the full length, as for SKA-Low
        SingleStage,
        /// A short least-squares design, interpolated, as for SKA-Mid
        TwoStage,
    }
}

choice! {
    /// A filter that can be designed on its own.
    FilterKind {
        /// A prototype by least squares at the full length, as for SKA-Low
        SingleStage,
        /// A prototype from a short least-squares design, interpolated, as for SKA-Mid
        TwoStage,
        /// The synthesis filter that inverts a bank exactly
        Dual,
    }
}

choice! {
    /// A way to invert.
    Method {
        /// Stitch the channels' spectra in overlapping blocks; serves any band, to about -75 dB
        Fft,
        /// Filter with the analysis filter's dual; exact, for a full band whose taps are known
        Dual,
    }
}

choice! {
    /// The window applied along time to each block.
    Taper {
        /// No window
        None,
        /// Flat, with raised-cosine edges
        Tukey,
    }
}

choice! {
    /// The window applied across each output channel's band.
    SpectralTaper {
        /// No window
        None,
        /// A raised cosine, which softens the edges of a partial band
        Hann,
    }
}

choice! {
    /// The frequency of a group of channels that becomes zero in the output.
    Dc {
        /// The first channel's centre; the default for a full band in FFT order
        FirstChannel,
        /// The middle channel's centre; the default for a full band in ascending order
        Centre,
        /// The middle of the band; the default for a partial band
        BandCentre,
        /// The band's lower edge, as in the SKA model's partial-band output
        BandEdge,
    }
}

choice! {
    /// The order of a filterbank's channels.
    ChannelOrder {
        /// Zero frequency, the positive frequencies, then the negative ones
        Fft,
        /// From the lowest frequency to the highest
        Ascending,
    }
}
