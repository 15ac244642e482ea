use std::fmt::{Display, Write};

use include_dir::{Dir, include_dir};
use ipfb_plan::Plan;
use ipfb_signal::SampleFormat;

/// The `.cu` files and the headers that they include.
pub static SOURCES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// One of the kernels in `kernels/`, with the sizes that it is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The function's name, and its file's.
    pub name: &'static str,
    /// The shape of a block.
    pub threads: [usize; 2],
    /// Shared memory for each block.
    pub shared_bytes: usize,
    /// The text of `sizes.cuh`.
    pub(crate) sizes: String,
}

impl Kernel {
    /// A kernel that knows the plan's geometry, and reads samples of format `input`.
    pub(super) fn new(
        name: &'static str,
        plan: &Plan,
        input: SampleFormat,
        threads: [usize; 2],
        shared_bytes: usize,
    ) -> Self {
        let geometry = plan.geometry;
        Self::bare(name, threads, shared_bytes)
            .format("Sample", input)
            .size("CHANNELS", geometry.channels)
            .size("WEIGHTED_CHANNELS", plan.weighted_channels())
            .size("GROUPS", geometry.groups)
            .size("POLARISATIONS", geometry.polarisations)
            .size("FFT_LENGTH", geometry.fft_length)
            .size("KEPT_BINS", geometry.kept_bins())
            .size("HOP", geometry.hop())
            .size("DISCARDED_ROWS", geometry.discarded_rows())
            .size("TAPER_EDGE", plan.inversion.taper_edge())
    }

    /// A kernel that knows only the size of its blocks.
    pub(super) fn bare(name: &'static str, threads: [usize; 2], shared_bytes: usize) -> Self {
        Self { name, threads, shared_bytes, sizes: String::new() }.size("THREADS", threads[0])
    }

    /// Names the type of a complex sample.
    pub(super) fn format(self, name: &str, format: SampleFormat) -> Self {
        let pair = match format {
            SampleFormat::I8 => "char2",
            SampleFormat::I16 => "short2",
            SampleFormat::F32 => "float2",
            SampleFormat::F64 => "double2",
        };
        self.define(name, pair)
    }

    pub(super) fn define(mut self, name: &str, value: impl Display) -> Self {
        let _ = writeln!(self.sizes, "#define {name} {value}");
        self
    }

    /// Defines a constant that the kernels may hold in 32 bits.
    pub(super) fn size(mut self, name: &str, value: usize) -> Self {
        let value = i32::try_from(value).expect("the limits on a plan keep each single size below 2^31");
        let _ = writeln!(self.sizes, "[[maybe_unused]] constexpr unsigned {name} = {value};");
        self
    }

    pub(super) fn radices(self, name: &str, radices: &[usize]) -> Self {
        self.define(name, radices.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))
    }
}
