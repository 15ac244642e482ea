use anyhow::Result;
use clap::Args;
use ipfb::{Settings, formats::Contents, pipeline};

use super::files::{Input, Recording, note_dropped, note_spare, note_written};
use super::terminal::Bar;

#[derive(Args)]
#[command(
    after_help = "The samples keep their format unless --output-bits says otherwise. Settings go into a DADA header, which needs a sample time."
)]
pub struct Convert {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    recording: Recording,
}

impl Convert {
    pub fn run(self, settings: &Settings) -> Result<bool> {
        let mut reader = self.input.open(Contents::Either)?;
        let destination = self.recording.destination()?;
        let (written, dropped) =
            pipeline::convert(&mut reader, settings, &destination, &Bar::new("converting").progress())?;
        note_written(&destination.path, written);
        note_spare(reader.storage().spare_bytes);
        note_dropped(reader.storage().knows_losses.then_some(dropped));
        Ok(true)
    }
}
