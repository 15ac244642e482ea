//! `channelize` and `invert` against each channelizer's equation, written out with none of ipfb's code.

use std::f64::consts::{PI, TAU};

use ipfb::{
    Samples, Settings,
    signal::{Agreement, Complex64, widen},
};

use crate::support::{Workspace, number};

/// A bank at 4/3, with what a user can say of it beside its name.
#[derive(Clone, Copy, Debug)]
struct Bank {
    name: &'static str,
    channels: i64,
    is_ascending: bool,
    first_spectrum: i64,
    /// How many samples its delay is beyond the convention's own.
    later: i64,
    mixer_origin: Option<i64>,
    gain: Option<f64>,
}

impl Bank {
    fn named(name: &'static str) -> Self {
        let channels = if name == "low-cbf" { 256 } else { 16 };
        Self {
            name,
            channels,
            is_ascending: false,
            first_spectrum: 0,
            later: 0,
            mixer_origin: None,
            gain: None,
        }
    }

    /// With each thing said alone, and then all together.
    fn variants(self) -> [Self; 7] {
        let (mixer_origin, gain) = (Some(5), Some(0.25));
        [
            self,
            Self { is_ascending: true, ..self },
            Self { first_spectrum: 3, ..self },
            Self { later: 7, ..self },
            Self { mixer_origin, ..self },
            Self { gain, ..self },
            Self { is_ascending: true, first_spectrum: 2, later: -5, mixer_origin, gain, ..self },
        ]
    }

    /// A windowed sinc that leans a little, so that its reverse is another filter.
    fn taps(self) -> Vec<f64> {
        let half = 6 * self.channels;
        let tap = |n: i64| {
            let (angle, place) = (PI * n as f64 * 4.0 / 3.0 / self.channels as f64, n as f64 / half as f64);
            let window = 0.42 + 0.5 * (PI * place).cos() + 0.08 * (TAU * place).cos();
            window * (1.0 + 0.01 * place) * if n == 0 { 1.0 } else { angle.sin() / angle }
        };
        (-half..half + i64::from(self.name != "low-cbf")).map(tap).collect()
    }

    /// τ, for taps whose centre is 6M. For `mid`, d is 8 spectra.
    fn delay(self) -> i64 {
        let (centre, step) = (6 * self.channels, self.channels * 3 / 4);
        self.later
            + match self.name {
                "low" => centre,
                "mid" => 8 * step - 1 - centre,
                _ => centre - 1536,
            }
    }

    fn flags(self) -> String {
        let Self { name, channels, first_spectrum, .. } = self;
        let said = [
            self.is_ascending.then(|| "--channel-order ascending".into()),
            (first_spectrum != 0).then(|| format!("--first-spectrum {first_spectrum}")),
            (self.later != 0).then(|| format!("--delay {}", self.delay())),
            self.mixer_origin.map(|origin| format!("--mixer-origin {origin}")),
            self.gain.map(|gain| format!("--gain {gain}")),
        ];
        let said = Vec::from_iter(said.into_iter().flatten()).join(" ");
        format!("--channelizer {name} --channels {channels} --oversampling 4/3 --filter taps.txt {said}")
    }

    /// The channels in a spectrum, and the first `count` spectra of `x`.
    fn spectra(self, x: &[Complex64], count: i64) -> (usize, Vec<Complex64>) {
        let (taps, size, step) = (self.taps(), self.channels, self.channels * 3 / 4);
        let (channels, scale, origin) = match self.name {
            "low-cbf" => (-108..108, 2f64.powi(-16), 0),
            name if self.is_ascending => (-size / 2..size / 2, size as f64, -i64::from(name == "mid")),
            name => (0..size, size as f64, -i64::from(name == "mid")),
        };
        let scale = self.gain.map_or(scale, |gain| gain / taps.iter().sum::<f64>());
        let origin = self.mixer_origin.unwrap_or(origin);
        let term = |k: i64, c: i64, n: i64| {
            let time = self.later
                + match self.name {
                    "low" => k * step + n,
                    "mid" => (k + 8) * step - 1 - n,
                    _ => k * step + n - 1536,
                };
            let mixer = Complex64::cis(-TAU * (c * (time - origin) % size) as f64 / size as f64);
            scale * taps[n as usize] * x.get(time as usize).copied().unwrap_or_default() * mixer
        };
        let places =
            (self.first_spectrum..).take(count as usize).flat_map(|k| channels.clone().map(move |c| (k, c)));
        let spectra = places.map(|(k, c)| (0..taps.len() as i64).map(|n| term(k, c, n)).sum()).collect();
        (channels.count(), spectra)
    }

    /// A workspace with its taps and a series, whose phase jumps about so that it fills the band.
    fn workspace(self) -> (Workspace, Vec<Complex64>) {
        let work = Workspace::new();
        work.write("taps.txt", self.taps().iter().map(|tap| format!("{tap:e}\n")).collect::<String>());
        let series = Vec::from_iter((0..6000u64).map(|time| Complex64::cis((time.pow(3) % 10_007) as f64)));
        work.save("series.npy", None, 1, &series);
        (work, series)
    }
}

fn error_db(found: &[Complex64], expected: &[Complex64]) -> f64 {
    Agreement::normalised(found, expected).error_db()
}

#[test]
fn channelize_obeys_all_that_is_said_of_the_bank() {
    for bank in ["low", "mid", "low-cbf"].into_iter().flat_map(|name| Bank::named(name).variants()) {
        let (work, series) = bank.workspace();
        let (channels, expected) = bank.spectra(&series, 2 + 320 / bank.channels);
        for (engine, limit) in [("cpu", -120.0), ("reference", -240.0)] {
            work.pass(&format!(
                "channelize series.npy {} --engine {engine} -o out.npy --force",
                bank.flags()
            ));
            let (_, shape, found) = work.load("out.npy");
            let error = error_db(&found[..expected.len()], &expected);
            assert!(shape.channels == channels && error < limit, "{bank:?} on {engine}: {error} dB");
        }
    }
}

#[test]
fn invert_obeys_all_that_is_said_of_the_bank() {
    for bank in ["low", "mid"].into_iter().flat_map(|name| Bank::named(name).variants()) {
        let (work, series) = bank.workspace();
        let (channels, spectra) = bank.spectra(&series, 300);
        work.save("spectra.npy", None, channels, &spectra);
        let plan =
            &work.json(&format!("invert spectra.npy {} --method dual -o out.npy", bank.flags()))["plan"];
        let start = bank.delay() + (bank.first_spectrum + number(&plan["overlap"]) as i64) * 12;
        assert_eq!(plan["start_sample"], start, "{bank:?}");
        let found = work.load("out.npy").2;
        let error = error_db(&found, &series[start as usize..][..found.len()]);
        assert!(error < -115.0, "{bank:?}: {error} dB");
    }
}

#[test]
fn a_header_keeps_all_that_was_said_of_the_bank() {
    for bank in ["low", "mid"].into_iter().flat_map(|name| Bank::named(name).variants()) {
        let (work, series) = bank.workspace();
        work.save("series.dada", Some("UTC_START 2024-01-01-00:00:00\nTSAMP 1\nFREQ 100\nBW 1"), 1, &series);
        work.pass(&format!("channelize series.dada {} -o spectra.dada", bank.flags()));
        work.pass("invert spectra.dada --method dual -o out.dada");
        work.pass("compare out.dada series.dada --max-error-db -115");
    }
}

#[test]
fn one_set_of_settings_serves_both_halves_in_rust() {
    let bank = Bank::named("mid").variants()[6];
    let (work, series) = bank.workspace();
    let keys = format!(
        "channelizer = 'mid'\nchannels = 16\noversampling = '4/3'\nchannel_order = 'ascending'\nfirst_spectrum = 2\n\
         delay = {}\nmixer_origin = 5\ngain = 0.25\nmethod = 'dual'",
        bank.delay()
    );
    let settings = Settings { filter: Some(work.path("taps.txt")), ..toml::from_str(&keys).unwrap() };
    let widened = |samples: &Samples| Vec::from_iter(samples.values.iter().copied().map(widen));
    let spectra = ipfb::channelize(&Samples::series(series.clone()), &settings).unwrap();
    assert!(error_db(&widened(&spectra)[..16 * 20], &bank.spectra(&series, 20).1) < -120.0);
    let (output, start) = ipfb::invert(&spectra, &settings).unwrap();
    assert!(error_db(&widened(&output), &series[start as usize..][..output.values.len()]) < -115.0);
}
