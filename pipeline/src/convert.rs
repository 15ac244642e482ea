use ipfb_formats::{Destination, FormatError, Reader, Source, Writer, Written};
use ipfb_settings::{Resolver, Settings};
use ipfb_signal::Shape;

use crate::{Output, Progress, Result, copy};

/// A recording whose lost packets are counted as it is read.
pub(crate) struct Counted<'a>(pub &'a mut Reader, pub u64);

impl Source for Counted<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn read(&mut self, rows: &mut [u8]) -> Result<usize, FormatError> {
        self.0.read(rows).inspect(|_| self.1 += self.0.take_dropped().len() as u64)
    }
}

/// Writes any recording in a plain format, and gives what was written and how many packets were lost.
///
/// Whatever `settings` say of its time, sky and filterbank goes into the new header.
pub fn convert(
    reader: &mut Reader,
    settings: &Settings,
    destination: &Destination,
    progress: Progress<'_>,
) -> Result<(Written, u64)> {
    reader.check_readable()?;
    let kind = destination.kind(reader.format());
    let mut resolver = Resolver::new(settings);
    let metadata = match kind.has_metadata {
        true => resolver.describe(reader.metadata()?.clone())?,
        false => reader.known_metadata().clone(),
    };
    resolver.usage.check(settings)?;
    let mut writer = Writer::create(destination, kind, metadata)?;
    let mut source = Counted(reader, 0);
    copy(&mut source, Output::Sink(&mut writer), progress)?;
    source.0.finish()?;
    Ok((writer.finish()?, source.1))
}
