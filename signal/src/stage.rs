use std::fmt;

/// A point of the staged inversion at which its data can be inspected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// After the taper: `[channel][time]`, C × N values.
    FftWindow,
    /// After the forward transforms: `[channel][bin]`, C × N values.
    Fft,
    /// After the response, the stitch and the rotation: CK bins.
    ResponseStitch,
    /// After the scaled inverse transform, before the discard: CK samples.
    Ifft,
}

impl Stage {
    /// The stages in the order in which they run.
    pub const ALL: [Self; 4] = [Self::FftWindow, Self::Fft, Self::ResponseStitch, Self::Ifft];

    /// The name that cases, results and documents use.
    pub fn name(self) -> &'static str {
        match self {
            Self::FftWindow => "fft_window",
            Self::Fft => "fft",
            Self::ResponseStitch => "response_stitch",
            Self::Ifft => "ifft",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
