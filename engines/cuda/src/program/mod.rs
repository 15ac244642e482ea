//! An inversion as data: the buffers, kernels and steps that a device needs. Nothing here needs a device.

mod across_channels;
mod dual;
mod fused;
mod kernel;
mod staged;
mod tile;
mod transfers;
mod tuning;

use ipfb_engine::Layout;
use ipfb_plan::Plan;
use ipfb_signal::{Complex32, Complex64, Stage, narrow};
pub use kernel::Kernel;
pub(crate) use kernel::SOURCES;
use transfers::Unpack;
pub use tuning::{TileTuning, Tuning};

/// What a device allows a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLimits {
    /// The compute capability, such as 90.
    pub architecture: u32,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
}

impl DeviceLimits {
    /// The A100.
    pub const SM_80: Self = Self { architecture: 80, shared_bytes: 163 << 10 };
    /// The H100 and H200.
    pub const SM_90: Self = Self { architecture: 90, shared_bytes: 227 << 10 };
    /// The most blocks in a launch, on every device.
    pub const GRID_BLOCKS: usize = i32::MAX as usize;
    /// The most threads in a block, on every device.
    pub const BLOCK_THREADS: usize = 1024;
}

/// A kernel's argument. Each is 64 bits wide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    /// The batch's spectra, after room for the 2V that earlier batches brought.
    Input,
    Output,
    /// The ring row that holds the first spectrum of the batch's first block.
    Cursor,
    Buffer(usize),
    Number(usize),
}

/// A pointer that the kernel is compiled not to use.
pub(crate) const UNUSED: Operand = Operand::Number(0);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Launch {
        kernel: usize,
        blocks: usize,
        operands: Vec<Operand>,
    },
    Fft(usize),
    /// Shows a probe the units in `buffer`, each of `values` values, times `scale`.
    Inspect {
        stage: Stage,
        buffer: Operand,
        values: usize,
        scale: f32,
    },
}

/// A batched cuFFT, in place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fft {
    pub stage: Stage,
    pub buffer: Operand,
    pub length: usize,
    pub count: usize,
    pub inverse: bool,
}

type Contents = Box<dyn Fn(&Plan) -> Vec<u8> + Send + Sync>;

pub(crate) struct Buffer {
    pub bytes: usize,
    /// Makes a table when it is uploaded, so that planning a huge program costs nothing.
    pub contents: Option<Contents>,
}

/// The rows of a batch: it has `blocks`, and earlier batches brought its first `known_spectra`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub blocks: usize,
    pub known_spectra: usize,
}

/// Everything that a device needs to run one plan.
pub struct Program {
    pub(crate) layout: Layout,
    pub(crate) form: &'static str,
    /// Whether the kernels read the known spectra again from the input, and not from a ring of their own.
    pub(crate) rereads_spectra: bool,
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) ffts: Vec<Fft>,
    pub(crate) unpack: Option<Unpack>,
    pub(crate) steps: Box<dyn Fn(Extent) -> Vec<Step> + Send + Sync>,
}

impl Program {
    fn empty(layout: Layout, form: &'static str) -> Self {
        let (buffers, kernels, ffts) = Default::default();
        Self {
            layout,
            form,
            rereads_spectra: true,
            buffers,
            kernels,
            ffts,
            unpack: None,
            steps: Box::new(|_| Vec::new()),
        }
    }

    /// How it computes the inversion.
    pub fn form(&self) -> &'static str {
        self.form
    }

    /// Its kernels.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The buffers of one batch in flight: for its heaps and the one before them, its spectra, its output, and
    /// that as integers.
    pub(crate) fn slot_bytes(&self) -> [usize; 4] {
        let layout = self.layout;
        let heaps = layout.heaps.map_or(0, |heaps| heaps.packing.bytes() + layout.input_capacity());
        let spectra = layout.geometry.spectra_for(layout.batch_blocks) * layout.spectrum_bytes();
        [heaps, spectra, layout.output_capacity(), layout.output_capacity() / 2]
    }

    /// Device memory for the batches in flight and all buffers, without cuFFT's work area.
    pub fn device_bytes(&self) -> usize {
        let slots = self.layout.in_flight * self.slot_bytes().iter().sum::<usize>();
        slots + self.buffers.iter().map(|buffer| buffer.bytes).sum::<usize>()
    }

    /// All that decides its speed: programs that agree in this run alike.
    pub(crate) fn launches(&self) -> (Vec<Kernel>, Vec<Step>) {
        (self.kernels.clone(), (self.steps)(Extent { blocks: self.layout.batch_blocks, known_spectra: 0 }))
    }

    /// The blocks in its largest launch.
    pub fn largest_grid(&self) -> usize {
        let (_, steps) = self.launches();
        let grid = |step: &Step| if let Step::Launch { blocks, .. } = step { *blocks } else { 0 };
        steps.iter().map(grid).max().unwrap_or(0)
    }

    fn add_kernel(&mut self, kernel: Kernel) -> usize {
        self.kernels.push(kernel);
        self.kernels.len() - 1
    }

    fn add_buffer(&mut self, bytes: usize, contents: Option<Contents>) -> Operand {
        self.buffers.push(Buffer { bytes, contents });
        Operand::Buffer(self.buffers.len() - 1)
    }

    fn add_scratch(&mut self, values: usize) -> Operand {
        self.add_buffer(values * size_of::<Complex32>(), None)
    }

    fn add_table<T: bytemuck::Pod>(
        &mut self,
        values: usize,
        make: impl Fn(&Plan) -> Vec<T> + Send + Sync + 'static,
    ) -> Operand {
        let contents = move |plan: &Plan| bytemuck::cast_slice(&make(plan)).to_vec();
        self.add_buffer(values * size_of::<T>(), Some(Box::new(contents)))
    }

    /// A complex table whose entry `i` is `entry(plan, i)`.
    fn add_complex_table(
        &mut self,
        values: usize,
        entry: impl Fn(&Plan, usize) -> Complex64 + Send + Sync + 'static,
    ) -> Operand {
        self.add_table(values, move |plan| (0..values).map(|i| narrow(entry(plan, i))).collect())
    }

    fn add_taper(&mut self) -> Operand {
        let length = self.layout.geometry.fft_length;
        self.add_table(length, |plan| plan.taper.iter().map(|&weight| weight as f32).collect())
    }

    fn add_phases(&mut self, plan: &Plan) -> Operand {
        if !plan.has_channel_phases() {
            return UNUSED;
        }
        self.add_complex_table(plan.geometry.channels, |plan, channel| plan.channel_phases[channel])
    }
}
