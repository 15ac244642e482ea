//! Sends noise through SKA-Low's filterbank and back, by each method.

use ipfb::{Method, Preset, Samples, Settings, reference::signals::gaussian_noise, signal::Agreement};

fn main() -> Result<(), ipfb::Error> {
    let bank = Settings { preset: Some(Preset::SkaLow), ..Settings::default() };
    let noise = Samples::series(gaussian_noise(1).take(500_000));
    let spectra = ipfb::channelize(&noise, &bank)?;

    for (method, limit_db) in [(Method::Fft, -70.0), (Method::Dual, -120.0)] {
        let (output, start) = ipfb::invert(&spectra, &Settings { method: Some(method), ..bank.clone() })?;
        let input = &noise.values[start as usize..][..output.values.len()];
        let error_db = Agreement::normalised(&output.values, input).error_db();
        println!("{method}: {} samples from {start} on, with an error of {error_db:.1} dB", input.len());
        assert!(error_db < limit_db);
    }
    Ok(())
}
