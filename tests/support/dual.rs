//! The round trip of the dual method in double precision throughout.

use ipfb::{
    Method, Settings,
    reference::{self, Inverter, signals::gaussian_noise},
    signal::{Agreement, Complex64, narrow, widen},
};

/// The errors in dB with margins of D/2 and of D, and of D with the channels stored in single precision.
pub fn errors_db(bank: &Settings) -> [f64; 3] {
    let centre = bank.bank().unwrap().filter.centre() as usize;
    [(centre / 2, false), (centre, false), (centre, true)].map(|(margin, is_single)| {
        let settings = Settings { method: Some(Method::Dual), dual_margin: Some(margin), ..bank.clone() };
        let (cascade, inversion) = settings.chain(1).unwrap();
        let samples = cascade.samples_for(inversion.geometry.spectra_for(2) as u64) as usize;
        let input: Vec<Complex64> = gaussian_noise(1).take(samples).collect();
        let mut spectra = reference::channelize(&cascade.bank, &input);
        spectra.iter_mut().filter(|_| is_single).for_each(|value| *value = widen(narrow(*value)));
        let output = Inverter::new(&inversion).invert_all(&spectra);
        Agreement::normalised(&output, &input[inversion.start_time() as usize..][..output.len()]).error_db()
    })
}
