//! Sends noise through the channelizer and an engine, and compares what comes back with what went in.

use ipfb_cpu::Channelizer;
use ipfb_engine::{EngineError, EngineFactory, Options};
use ipfb_pipeline::{Driver, check_memory};
use ipfb_plan::{Bank, Plan};
use ipfb_purity::OutputChannel;
use ipfb_reference::signals::gaussian_noise;
use ipfb_signal::{Agreement, Complex32, Complex64, narrow, widen};

use crate::{Bound, Check, Keys};

pub fn run(
    bank: &Bank,
    plan: &Plan,
    keys: &Keys,
    seed: u64,
    engine: &dyn EngineFactory,
    options: &Options,
) -> Result<Vec<Check>, EngineError> {
    let (geometry, blocks) = (plan.geometry, keys.blocks.map_or(3, |blocks| blocks.get().into()));
    let (polarisations, skipped) = (geometry.polarisations, plan.inversion.analysis.first_spectrum as usize);
    let spectra = skipped.saturating_add(geometry.spectra_for(blocks) + bank.wrapped_spectra());
    check_memory(
        spectra.saturating_mul(6 * geometry.width() * size_of::<Complex64>()),
        "use fewer blocks or channels",
    )?;
    let samples = bank.samples_for(spectra as u64) as usize * polarisations;
    let input: Vec<Complex32> = gaussian_noise(seed).take(samples).map(narrow).collect();
    let spectra = Channelizer::new(bank, 1, polarisations, options)?.channelize(&input);

    let last_of = |values: &[Complex32]| {
        values[polarisations - 1..].iter().step_by(polarisations).copied().map(widen).collect::<Vec<_>>()
    };
    let channelizer =
        Agreement::normalised(&last_of(&spectra), &ipfb_reference::channelize(bank, &last_of(&input)));

    let given = &spectra[skipped * geometry.width()..][..geometry.spectra_for(blocks) * geometry.width()];
    let output =
        Driver::new(engine, plan, &Options { stream_blocks: Some(blocks as u64), ..options.clone() })?
            .invert(given, None)?;
    let (channel, start) = (OutputChannel::new(&plan.inversion), plan.inversion.start_time() as i64);
    let expected = |index: usize| {
        let time = start + (index / polarisations) as i64;
        let sample = usize::try_from(time)
            .ok()
            .and_then(|time| input.get(time * polarisations + index % polarisations));
        sample.map_or(Complex64::ZERO, |&sample| widen(sample) * channel.mixer(time))
    };
    let error = Agreement::normalised(&output, &(0..output.len()).map(expected).collect::<Vec<_>>());
    Ok(vec![
        Check::new("channelizer relative L2", channelizer.relative_l2(), Bound::AtMost, 1e-6, ""),
        Check::new(
            "round trip error",
            error.error_db(),
            Bound::AtMost,
            keys.max_error_db.unwrap_or(-60.0),
            "dB",
        ),
    ])
}
