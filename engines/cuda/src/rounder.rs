//! Makes integer output on the device.

use ipfb_engine::EngineError;
use ipfb_signal::{Rounding, SampleFormat, TOO_LARGE};

use crate::{
    Kernel,
    driver::{Address, Device, DeviceBuffer, Function, Result, Stream},
};

/// The parts of one batch that clipped, and those that were not finite.
type Counts = [u64; 2];

/// The rounding of one batch in flight.
pub struct Rounder {
    /// Reads the counts without waiting for later batches.
    stream: Stream,
    pub format: SampleFormat,
    function: Function,
    threads: usize,
    counts: DeviceBuffer,
}

impl Rounder {
    pub fn new(device: &Device, format: SampleFormat) -> Result<Self> {
        let kernel = Kernel::rounding(format);
        let function = Function::load(&kernel, &device.compile(&kernel)?)?;
        let counts = DeviceBuffer::new(size_of::<Counts>())?;
        Ok(Self { stream: Stream::new()?, format, function, threads: kernel.threads[0], counts })
    }

    /// Queues the rounding of this many complex `values`.
    pub fn queue(
        &self,
        stream: &Stream,
        rounding: Rounding,
        [floats, integers]: [Address; 2],
        values: usize,
    ) -> Result<()> {
        let counts = self.counts.address();
        stream.fill(counts, 0, size_of::<Counts>() / size_of::<u32>())?;
        let mut arguments = [
            floats.holding(values * SampleFormat::F32.bytes()),
            integers.holding(values * self.format.bytes()),
            counts.holding(0),
            values as u64,
            rounding.scale.to_bits().into(),
        ];
        self.function.launch(stream, values.div_ceil(self.threads), &mut arguments)
    }

    /// The parts that clipped, once that work is done.
    pub fn clipped(&self) -> Result<u64> {
        let mut counts = Counts::default();
        self.stream.read(self.counts.address(), bytemuck::cast_slice_mut(&mut counts))?;
        let [clipped, overflowed] = counts;
        if overflowed == 0 { Ok(clipped) } else { Err(EngineError::Failed(TOO_LARGE.into())) }
    }
}
