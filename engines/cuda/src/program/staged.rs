//! The published design: three kernels around two batched cuFFTs.

use ipfb_engine::{Layout, form};
use ipfb_plan::Plan;
use ipfb_signal::{Complex32, SampleFormat, Stage};

use super::{Fft, Kernel, Operand, Program, Step, UNUSED};

const THREADS: usize = 256;
const VALUES_PER_THREAD: usize = 4;
const PATCH_VALUES: usize = THREADS * VALUES_PER_THREAD;

/// A kernel on `kernels/transpose.cuh`, and the blocks that it needs for each matrix.
pub(super) fn transposer(
    name: &'static str,
    plan: &Plan,
    input: SampleFormat,
    rows: usize,
    columns: usize,
) -> (Kernel, usize) {
    // Square patches, unless one side of the matrix is too short to fill them.
    let short_side = rows.min(columns).next_power_of_two().min(PATCH_VALUES.isqrt());
    let patch_rows = if rows < columns { short_side } else { PATCH_VALUES / short_side };
    let patch_columns = PATCH_VALUES / patch_rows;
    let shared_bytes = patch_rows * (patch_columns | 1) * size_of::<Complex32>();
    let kernel = Kernel::new(name, plan, input, [THREADS, 1], shared_bytes)
        .size("PATCH_ROWS", patch_rows)
        .size("PATCH_COLUMNS", patch_columns);
    (kernel, rows.div_ceil(patch_rows) * columns.div_ceil(patch_columns))
}

impl Program {
    /// The staged form, batched over blocks, output channels and polarisations.
    pub fn staged(plan: &Plan, layout: Layout) -> Self {
        let geometry = plan.geometry;
        let (length, stitched_length, series) =
            (geometry.fft_length, geometry.stitched_length(), geometry.series());
        let units = layout.batch_blocks * series;
        let mut program = Self::empty(layout, form::STAGED);
        let bins = program.add_scratch(units * geometry.channels * length);
        let stitched = program.add_scratch(units * stitched_length);
        program.ffts = vec![
            Fft { stage: Stage::Fft, buffer: bins, length, count: units * geometry.channels, inverse: false },
            Fft {
                stage: Stage::Ifft,
                buffer: stitched,
                length: stitched_length,
                count: units,
                inverse: true,
            },
        ];

        let (kernel, window_blocks) = transposer("fft_window", plan, layout.input, length, geometry.width());
        let window =
            (program.add_kernel(kernel), window_blocks, vec![Operand::Input, bins, program.add_taper()]);

        let kernel = Kernel::new("response_stitch", plan, SampleFormat::F32, [THREADS, 1], 0)
            .size("VALUES_PER_THREAD", VALUES_PER_THREAD)
            .define("DC_BIN", format_args!("{}ull", plan.dc_bin))
            .define("HAS_PHASES", plan.has_channel_phases())
            .define("HAS_WEIGHTS", plan.response_differs_by_channel());
        let response = program.add_complex_table(geometry.kept_bins(), |plan, bin| plan.bin_response[bin]);
        let weights = match plan.response_differs_by_channel() {
            true => program.add_table(plan.weighted_channels() * geometry.kept_bins(), |plan| {
                plan.bin_weights().unwrap_or_default()
            }),
            false => UNUSED,
        };
        let operands = vec![bins, stitched, response, program.add_phases(plan), weights];
        let stitch = (program.add_kernel(kernel), series * stitched_length.div_ceil(PATCH_VALUES), operands);

        let scale = plan.scale as f32;
        let (kernel, discard_blocks) =
            transposer("discard", plan, SampleFormat::F32, series, geometry.block_samples());
        let operands = vec![stitched, Operand::Output, program.add_table(1, move |_| vec![scale])];
        let discard = (program.add_kernel(kernel), discard_blocks, operands);

        program.steps = Box::new(move |extent| {
            let launch = |(kernel, blocks, operands): &(usize, usize, Vec<Operand>)| Step::Launch {
                kernel: *kernel,
                blocks: blocks * extent.blocks,
                operands: operands.clone(),
            };
            let inspect = |stage, buffer, values, scale| Step::Inspect { stage, buffer, values, scale };
            vec![
                launch(&window),
                inspect(Stage::FftWindow, bins, geometry.channels * length, 1.0),
                Step::Fft(0),
                inspect(Stage::Fft, bins, geometry.channels * length, 1.0),
                launch(&stitch),
                inspect(Stage::ResponseStitch, stitched, stitched_length, 1.0),
                Step::Fft(1),
                // The scale belongs to this stage, but costs nothing in the discard.
                inspect(Stage::Ifft, stitched, stitched_length, scale),
                launch(&discard),
            ]
        });
        program
    }
}
