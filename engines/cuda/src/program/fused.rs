//! The two-pass and three-pass forms.

use ipfb_engine::{EngineError, Layout, form};
use ipfb_plan::{Method, Plan};
use ipfb_signal::SampleFormat;

use super::{
    DeviceLimits, Kernel, Operand, Program, Step, TileTuning, Tuning, UNUSED,
    across_channels::{AcrossChannels, Route},
    dual,
    tile::{MAX_PRIME, Tile, radices},
};

/// Four columns fill a 32-byte sector of device memory; fewer waste part of every access.
const SECTOR_COLUMNS: usize = 4;

impl Program {
    /// The fewest passes that the plan allows. Lengths that have no butterflies or fit no tile go to cuFFT, staged.
    pub fn fused(
        plan: &Plan,
        layout: Layout,
        tuning: Tuning,
        limits: DeviceLimits,
    ) -> Result<Self, EngineError> {
        match plan.inversion.method() {
            Method::Fft => {
                let form = if plan.response_differs_by_channel() { three_passes } else { two_passes };
                Ok(form(plan, layout, tuning, limits).unwrap_or_else(|| Self::staged(plan, layout)))
            }
            Method::Dual => dual::program(plan, layout, tuning, limits).ok_or_else(|| {
                EngineError::Unsupported(format!(
                    "the dual method on cuda takes no prime factor above {MAX_PRIME}, and there are {} channels: \
                     use --engine cpu, or --method fft",
                    plan.geometry.channels
                ))
            }),
        }
    }

    /// The two tables of `ColumnTwiddles` in `kernels/columns.cuh`.
    fn add_column_twiddles(&mut self, highs: usize) -> Operand {
        let geometry = self.layout.geometry;
        let (channels, lows) = (geometry.channels, geometry.kept_bins() / highs);
        self.add_complex_table((lows + highs + 1) * channels, move |plan, i| {
            match (i / channels).checked_sub(lows) {
                None => plan.column_twiddle((i / channels) as i64, i % channels),
                Some(row) => {
                    let high = row as i64 - highs.div_ceil(2) as i64;
                    plan.column_twiddle_step(high * lows as i64, i % channels)
                }
            }
        })
    }

    /// Adds a kernel that takes every column of every block, and gives its launch for a number of blocks.
    fn add_column_kernel(
        &mut self,
        kernel: Kernel,
        tile: &Tile,
        operands: Vec<Operand>,
    ) -> impl Fn(usize) -> Step + use<> {
        let kernel = self.add_kernel(kernel);
        let tiles = self.layout.geometry.width().div_ceil(tile.block_columns());
        move |blocks| Step::Launch {
            kernel,
            blocks: tiles * blocks,
            operands: [&operands[..], &[Operand::Number(blocks)]].concat(),
        }
    }
}

fn column_tile(radices: Vec<usize>, tuning: Tuning, limits: DeviceLimits) -> Option<Tile> {
    [SECTOR_COLUMNS, 2, 1]
        .into_iter()
        .find_map(|least| Tile::new(radices.clone(), least, tuning.along, limits))
}

fn column_kernel(
    name: &'static str,
    tile: &Tile,
    plan: &Plan,
    input: SampleFormat,
    tuning: Tuning,
) -> Kernel {
    let tiles = plan.geometry.width().div_ceil(tile.block_columns());
    tile.kernel(name, plan, input)
        .size("NEIGHBOURS", tuning.neighbours.min(tiles))
        .define("DC_BETWEEN_CHANNELS", plan.dc_between_channels())
}

fn two_passes(plan: &Plan, layout: Layout, tuning: Tuning, limits: DeviceLimits) -> Option<Program> {
    let geometry = plan.geometry;
    let (length, nu) = (geometry.fft_length, geometry.oversampling.numerator());
    let mut inner_radices = (nu..=tuning.inner_radix.max(nu).min(MAX_PRIME)).step_by(nu);
    let inner = inner_radices.by_ref().filter(|&radix| length.is_multiple_of(radix)).last()?;
    let outer = radices(length / inner, tuning.along.radix)?;
    let kept_radix = geometry.oversampling.critical(inner);
    let inverse_radices = [&outer[..], &[kept_radix]].concat();
    let tile = column_tile([&outer[..], &[inner]].concat(), tuning, limits)?;

    let mut program = Program::empty(layout, form::TWO_PASSES);
    let (across, ring) = AcrossChannels::add_to_ring(&mut program, plan, tuning, limits)?;

    let kept = geometry.kept_bins();
    let (response_type, response) = if plan.has_real_response() {
        let real = move |plan: &Plan| (0..kept).map(|slot| plan.scaled_response(slot).re as f32).collect();
        ("float", program.add_table(kept, real))
    } else {
        ("float2", program.add_complex_table(kept, Plan::scaled_response))
    };
    let operands = vec![
        ring,
        Operand::Output,
        Operand::Cursor,
        program.add_taper(),
        program.add_twiddles(&tile.radices, -1),
        program.add_twiddles(&inverse_radices, 1),
        response,
        program.add_column_twiddles(kept_radix),
    ];
    let kernel = column_kernel("along_time", &tile, plan, SampleFormat::F32, tuning)
        .radices("INVERSE_RADICES", &inverse_radices)
        .size("RING_ROWS", geometry.spectra_for(layout.batch_blocks))
        .define("Response", response_type);
    let along = program.add_column_kernel(kernel, &tile, operands);

    program.steps = Box::new(move |extent| {
        let new_rows = extent.known_spectra..geometry.spectra_for(extent.blocks);
        across.steps(new_rows).chain([along(extent.blocks)]).collect()
    });
    Some(program)
}

fn three_passes(plan: &Plan, layout: Layout, tuning: Tuning, limits: DeviceLimits) -> Option<Program> {
    let geometry = plan.geometry;
    let kept = geometry.kept_bins();
    let mut program = Program::empty(layout, form::THREE_PASSES);
    let rows = layout.batch_blocks * kept;
    let [bins, joined] = [(); 2].map(|()| program.add_scratch(rows * geometry.width()));

    let tile = column_tile(radices(geometry.fft_length, tuning.along.radix)?, tuning, limits)?;
    let operands = vec![
        Operand::Input,
        bins,
        program.add_taper(),
        program.add_twiddles(&tile.radices, -1),
        program.add_table(plan.weighted_channels() * kept, Plan::response_table),
    ];
    let kernel = column_kernel("forward_along_time", &tile, plan, layout.input, tuning);
    let forward = program.add_column_kernel(kernel, &tile, operands);

    let cursor = program.add_table(1, |_| vec![0u32]);
    let format = SampleFormat::F32;
    let route = Route { source: bins, format, phases: UNUSED, ring: joined, ring_rows: rows, cursor };
    let across = AcrossChannels::add(&mut program, plan, route, tuning, limits)?;

    // Each load of this kernel brings two twiddles with it.
    let along = TileTuning { registers: tuning.along.registers + 16, ..tuning.along };
    let tile = column_tile(radices(kept, along.radix)?, Tuning { along, ..tuning }, limits)?;
    let twiddles = program.add_twiddles(&tile.radices, 1);
    let operands = vec![joined, Operand::Output, twiddles, program.add_column_twiddles(tile.radices[0])];
    let inverse = program.add_column_kernel(
        column_kernel("inverse_along_time", &tile, plan, format, tuning),
        &tile,
        operands,
    );

    program.steps = Box::new(move |extent| {
        let blocks = extent.blocks;
        [forward(blocks)].into_iter().chain(across.steps(0..blocks * kept)).chain([inverse(blocks)]).collect()
    });
    Some(program)
}
