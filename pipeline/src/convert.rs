use ipfb_formats::{Container, Reader, Shape};
use ipfb_plan::Settings;
use ipfb_signal::SampleFormat;

use crate::{Destination, Error, Output, Progress, Written, header, in_file, pieces::Pieces};

/// Writes any recording as plain DADA or `.npy`, and gives what was written and the packets that were lost.
///
/// `settings` give the sample time where a `.npy` array becomes DADA.
pub fn convert(
    reader: &mut Reader,
    settings: &Settings,
    destination: &Destination,
    progress: Progress<'_>,
) -> Result<(Written, u64), Error> {
    let (shape, is_dada) = (reader.shape(), destination.is_dada(reader));
    // The header of an array cannot hold a scale, so the values are put back in their units.
    let is_rescaled = !is_dada && reader.scale() != 1.0;
    let container = if is_dada {
        let step = match (reader.header(), shape.channels) {
            (None, 2..) => settings.bank_size().map(|(channels, ratio)| ratio.critical(channels))?,
            _ => 1,
        };
        let (mut header, observation) =
            (reader.header().cloned().unwrap_or_default(), header::observation(reader, settings, step)?);
        let stored = Shape { format: destination.stored_format(true, shape.format), ..shape };
        observation.write_in_place(&mut header, stored).map_err(in_file(reader))?;
        Container::Dada(header)
    } else {
        Container::npy(shape, reader.has_polarisation_axis())
    };
    let destination =
        Destination { format: Some(destination.stored_format(is_dada, shape.format)), ..destination.clone() };
    let mut output = Output::create(
        &destination,
        container,
        Shape { format: if is_rescaled { SampleFormat::F64 } else { shape.format }, ..shape },
    )?;
    let (mut pieces, mut dropped) = (Pieces::new(reader)?, 0);
    while pieces.advance(usize::MAX, true)? > 0 {
        output.write(if is_rescaled { bytemuck::cast_slice(pieces.values()) } else { pieces.stored() })?;
        dropped += pieces.reader.take_dropped().len() as u64;
        progress(pieces.reader.times_read(), shape.times);
    }
    Ok((output.finish()?, dropped))
}
