//! The FFT across channels, in one kernel or split into two.

use ipfb_plan::Plan;
use ipfb_signal::{Complex32, SampleFormat, phasor};

use super::{DeviceLimits, Operand, Program, Step, TileTuning, Tuning, UNUSED, tile::Tile};

const LARGE_RADIX: usize = 32;

/// Where the pass reads and writes.
pub(super) struct Route {
    pub source: Operand,
    pub format: SampleFormat,
    pub phases: Operand,
    pub ring: Operand,
    pub ring_rows: usize,
    pub cursor: Operand,
}

/// A kernel that takes `row_columns` columns of each of some rows.
struct RowKernel {
    kernel: usize,
    operands: Vec<Operand>,
    row_columns: usize,
    block_columns: usize,
}

pub(super) struct AcrossChannels {
    kernels: Vec<RowKernel>,
    rows_at_once: usize,
}

impl AcrossChannels {
    /// Adds the pass as a program's first, from its input into a ring that holds a batch, and gives that ring.
    pub fn add_to_ring(
        program: &mut Program,
        plan: &Plan,
        tuning: Tuning,
        limits: DeviceLimits,
    ) -> Option<(Self, Operand)> {
        program.rereads_spectra = false;
        let ring_rows = plan.geometry.spectra_for(program.layout.batch_blocks);
        let ring = program.add_scratch(ring_rows * plan.geometry.width());
        let (format, phases) = (program.layout.input, program.add_phases(plan));
        let route =
            Route { source: Operand::Input, format, phases, ring, ring_rows, cursor: Operand::Cursor };
        Some((Self::add(program, plan, route, tuning, limits)?, ring))
    }

    /// Adds the pass to a program, if there are butterflies for the number of channels.
    pub fn add(
        program: &mut Program,
        plan: &Plan,
        route: Route,
        tuning: Tuning,
        limits: DeviceLimits,
    ) -> Option<Self> {
        let Route { source, format, phases, ring, ring_rows, cursor } = route;
        let (channels, polarisations) = (plan.geometry.channels, plan.geometry.polarisations);
        // A larger radix pads the tile less, which is worth its registers if that saves a pass through memory.
        let whole = |radix| {
            let tile =
                Tile::of_length(channels, polarisations, TileTuning { radix, ..tuning.across }, limits);
            tile.filter(|tile| tile.shared_bytes() <= tuning.across.bytes)
        };
        let (tile, split) = match whole(tuning.across.radix).or_else(|| whole(LARGE_RADIX)) {
            Some(tile) => (tile, 1),
            None => {
                let split = (2..=channels.isqrt()).rev().find(|&split| channels.is_multiple_of(split))?;
                (Tile::of_length(channels / split, polarisations, tuning.split, limits)?, split)
            }
        };

        let length = channels / split;
        let split_twiddles = match split {
            1 => UNUSED,
            _ => program.add_complex_table(channels, move |_, i| {
                phasor((i / length * (i % length)) as i128, channels as i128)
            }),
        };
        let kernel = tile.kernel("across_channels", plan, format).size("RING_ROWS", ring_rows);
        let mut kernels = vec![RowKernel {
            kernel: program.add_kernel(kernel.size("SPLIT", split).define("HAS_PHASES", phases != UNUSED)),
            operands: vec![
                source,
                ring,
                cursor,
                program.add_twiddles(&tile.radices, 1),
                split_twiddles,
                phases,
            ],
            row_columns: plan.geometry.series() * split,
            block_columns: tile.block_columns(),
        }];
        if split == 1 {
            return Some(Self { kernels, rows_at_once: ring_rows });
        }

        let tile = Tile::of_length(split, 1, tuning.split, limits)?;
        let kernel =
            tile.kernel("across_channels_finish", plan, SampleFormat::F32).size("RING_ROWS", ring_rows);
        kernels.push(RowKernel {
            kernel: program.add_kernel(kernel),
            operands: vec![ring, cursor, program.add_twiddles(&tile.radices, 1)],
            row_columns: plan.geometry.series() * length,
            block_columns: tile.block_columns(),
        });
        let row_bytes = plan.geometry.width() * size_of::<Complex32>();
        Some(Self { kernels, rows_at_once: (tuning.split_bytes / row_bytes).max(1) })
    }

    pub fn steps(&self, rows: std::ops::Range<usize>) -> impl Iterator<Item = Step> {
        let end = rows.end;
        rows.step_by(self.rows_at_once).flat_map(move |first| {
            let count = self.rows_at_once.min(end - first);
            self.kernels.iter().map(move |launch| Step::Launch {
                kernel: launch.kernel,
                blocks: (count * launch.row_columns).div_ceil(launch.block_columns),
                operands: [&launch.operands[..], &[Operand::Number(first), Operand::Number(count)]].concat(),
            })
        })
    }
}
