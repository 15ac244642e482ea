//! The dual method: across channels, and then the synthesis filter.
//!
//! Row r of column u₁ is Σₖ g\[u₁ + rM + centre − kS\]·U\[k, u₁\].

use ipfb_engine::{Layout, form};
use ipfb_plan::{DUAL_PERIODS, Plan};
use ipfb_signal::SampleFormat;

use super::{DeviceLimits, Kernel, Operand, Program, Step, Tuning, UNUSED, across_channels::AcrossChannels};

/// A warp takes adjacent columns, and a block's warps take rows that share their spectra in the L1 cache.
const THREADS: [usize; 2] = [32, 8];

pub(super) fn program(plan: &Plan, layout: Layout, tuning: Tuning, limits: DeviceLimits) -> Option<Program> {
    let (geometry, dual) = (plan.geometry, plan.inversion.dual()?);
    let (channels, step) = (geometry.channels, geometry.oversampling.critical(geometry.channels));
    let (period, phases) = (geometry.oversampling.numerator(), geometry.oversampling.denominator());
    let mut program = Program::empty(layout, form::DUAL_FILTER);
    let (across, ring) = AcrossChannels::add_to_ring(&mut program, plan, tuning, limits)?;

    // The tap that spectrum 0 has in column 0 of each phase's first row, and the spectra that reach any column.
    let origins =
        Vec::from_fn(phases, |row| (geometry.discarded_rows() + row) * channels + dual.centre as usize);
    let first = |origin: usize| (origin + 1).saturating_sub(dual.filter.taps().len()).div_ceil(step);
    let end = |origin: usize| (origin + channels - 1) / step + 1;
    let span = origins.iter().map(|&origin| end(origin) - first(origin)).max()?;
    let starts = Vec::from_iter(origins.iter().map(|&origin| end(origin).saturating_sub(span)));
    let first_spectra = Vec::from_iter(starts.iter().map(|&start| start as u32));
    let (filter, gain) = (dual.filter.clone(), plan.inversion.analysis.alignment().gain);
    let tap = move |index: usize| {
        let (phase, spectrum) = (index / channels / span, index / channels % span);
        let place = (origins[phase] + index % channels).wrapping_sub((starts[phase] + spectrum) * step);
        filter.taps().get(place).map_or(0.0, |tap| (tap / gain) as f32)
    };
    let taps = phases * span * channels;
    let mixer = match plan.bin_shift() {
        0 => UNUSED,
        _ => program.add_complex_table(channels, |plan, column| plan.column_twiddle(0, column)),
    };
    let operands = [
        ring,
        Operand::Output,
        Operand::Cursor,
        program.add_table(phases, move |_| first_spectra.clone()),
        program.add_table(taps, move |_| Vec::from_fn(taps, &tap)),
        mixer,
    ];

    let is_doubled = (geometry.hop() / period).is_multiple_of(2 * DUAL_PERIODS);
    let run = if is_doubled { 2 * DUAL_PERIODS } else { DUAL_PERIODS };
    let kernel = Kernel::new("dual_filter", plan, SampleFormat::F32, THREADS, 0)
        .size("STACK", THREADS[1])
        .size("RING_ROWS", geometry.spectra_for(layout.batch_blocks))
        .size("PERIOD", period)
        .size("PHASES", phases)
        .size("SPAN", span)
        .size("RUN", run)
        .define("HAS_MIXER", mixer != UNUSED)
        .define("DC_BETWEEN_CHANNELS", plan.dc_between_channels());
    let kernel = program.add_kernel(kernel);
    program.steps = Box::new(move |extent| {
        let runs = extent.blocks * geometry.kept_rows() / run;
        let filter = Step::Launch {
            kernel,
            blocks: geometry.width().div_ceil(THREADS[0]) * runs.div_ceil(THREADS[1]),
            operands: [&operands[..], &[Operand::Number(extent.blocks)]].concat(),
        };
        across.steps(extent.known_spectra..geometry.spectra_for(extent.blocks)).chain([filter]).collect()
    });
    Some(program)
}
