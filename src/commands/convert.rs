use anyhow::Result;
use clap::Args;
use ipfb::{formats::Contents, pipeline, plan::Settings};

use super::{
    files::{Input, Recording, note_spare, note_written},
    terminal::{Bar, note},
};

#[derive(Args)]
#[command(
    after_help = "The samples keep their format unless --output-bits says otherwise. From .npy, DADA needs a sample time."
)]
pub struct Convert {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    settings: Settings,
}

impl Convert {
    pub fn run(self) -> Result<bool> {
        let (mut reader, bar) = (self.input.open(Contents::Either)?, Bar::new("converting"));
        let destination = self.recording.destination(false)?;
        let (written, dropped) =
            pipeline::convert(&mut reader, &self.settings, &destination, &|done, total| {
                bar.set(done, total)
            })?;
        drop(bar);
        note_written(&destination.path, written);
        note_spare(reader.spare_bytes());
        if reader.knows_losses() {
            note(format_args!("{dropped} packets were dropped, and are zeros"));
        }
        Ok(true)
    }
}
