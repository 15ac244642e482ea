use anyhow::Result;
use clap::Args;
use ipfb::{
    Settings,
    cases::{Description, Generator, Signal, SignalSettings},
    formats::{Format, OutputFile, Writer},
    pipeline::{Output, copy},
};

use super::files::{Recording, note_written};
use super::flags::choice;
use super::terminal::{Bar, note};

#[derive(Args)]
#[command(
    after_help = "All but noise and pulsars are also described in FILE.json, which `ipfb grade` reads."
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
        let description =
            generator.description.take().filter(|_| Format::of_name(&destination.path).is_some());
        let path = Description::beside(&destination.path);
        let file = description.as_ref().map(|_| OutputFile::create(&path, destination.force)).transpose()?;
        copy(&mut generator, Output::Sink(&mut writer), &Bar::new("generating").progress())?;
        note_written(&destination.path, writer.finish()?);
        if let Some(file) = file {
            file.finish_with(serde_json::to_string_pretty(&description)?.as_bytes())?;
            note(format_args!("described it in {}", path.display()));
        }
        Ok(true)
    }
}
