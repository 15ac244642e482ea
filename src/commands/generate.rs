use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{Generator, Signal, SignalSettings},
    formats::{At, Format, OutputFile, Writer},
    pipeline::{Output, copy},
};

use super::files::{Recording, note_written};
use super::flags::choice;
use super::terminal::{Bar, note};

#[derive(Args)]
#[command(
    after_help = "All but noise and pulsars are also described in FILE.json, which `ipfb grade` reads. A pulsar in DADA gets its parameters in FILE.par and its true arrival times in FILE.tim."
)]
pub struct Generate {
    /// The signal
    #[arg(value_parser = choice::<Signal>())]
    signal: Signal,
    #[command(flatten)]
    recording: Recording,
}

impl Generate {
    pub fn run(self, settings: &Settings, own: &SignalSettings) -> Result<bool> {
        let destination = self.recording.destination()?;
        let kind = destination.kind(Format::usual(settings.with_preset().sample_time.is_some()));
        let mut generator = Generator::new(self.signal, own, settings, kind.has_metadata)?;
        let mut writer = Writer::create(&destination, kind, generator.metadata.clone())?;
        let is_named = Format::of_name(&destination.path).is_some();
        let mut companions = Vec::new();
        let mut stale = Vec::new();
        for (path, text) in generator.companions(&destination.path).into_iter().filter(|_| is_named) {
            match text {
                Some(text) => companions.push((OutputFile::create(&path, destination.force)?, path, text)),
                // Left in place, it would be taken for the new signal's.
                None if destination.force && path.is_file() => {
                    stale.push((OutputFile::reserve(&path, true)?, path))
                }
                None => {}
            }
        }
        copy(&mut generator, Output::Sink(&mut writer), &Bar::new("generating").progress())?;
        note_written(&destination.path, writer.finish()?);
        for (_claim, path) in stale {
            std::fs::remove_file(&path).at(&path)?;
        }
        for (file, path, text) in companions {
            file.finish_with(text.as_bytes())?;
            note(format_args!("described it in {}", path.display()));
        }
        Ok(true)
    }
}
