//! DADA files: an ASCII header, padded with NULs, then samples.

mod files;
mod filterbanks;
mod header;
mod heaps;
mod instruments;
mod keys;
mod time;
mod weights;

use std::path::Path;

pub(crate) use files::header_beside;
use files::{Joined, join};
pub use header::{Header, MAX_HEADER_BYTES};
use heaps::{Heaps, Layout};
use ipfb_plan::Metadata;
use ipfb_signal::{SampleFormat, Shape};
pub use weights::Dropped;

use crate::{Files, Format, InputFile, Result, Storage, error::At, format::Opened, input::Payload, note};

pub(crate) const FORMAT: Format = Format {
    name: "DADA",
    ending: "dada",
    has_metadata: true,
    recognises: Header::begins,
    open: |first, files, _| open(first, files),
    // DSPSR reads no doubles.
    stores: |format| if format == SampleFormat::F64 { SampleFormat::F32 } else { format },
    header: keys::encode,
};

/// What `ipfb info` shows of a header, and the key that each comes from.
const LABELS: [(&str, &str); 4] = [
    ("source", "SOURCE"),
    ("telescope", "TELESCOPE"),
    ("dm_removed", "IPFB_DM"),
    ("instrument", "INSTRUMENT"),
];

fn open(first: InputFile, files: &Files) -> Result<Opened> {
    let (header, mut payload) = join(first, &files.paths[1..], files.header.as_deref())?;
    let path = &payload.first.path.clone();
    header.check_layout_is_read().at(path)?;
    let mut shape = header.shape().at(path)?;
    let mut metadata = Metadata::new(shape);
    metadata.axes = [false, shape.polarisations > 1];
    metadata.scale = header.scale().at(path)?;
    let mut storage = Storage {
        bits: Some(shape.format.bits()),
        labels: LABELS.map(|(label, key)| (label, header.text(key).map(Header::shown))).into(),
        is_seekable: payload.bytes.is_some(),
        ..Storage::default()
    };
    if header.is_of_weights() {
        files.check_no_layout().at(path)?;
        // With these a job gets as far as reading, where it is told what this file is.
        metadata.filterbanks = header.filterbanks().unwrap_or_default();
        metadata.keys = header.entries;
        storage.layout = Some("a scale and weights for each packet".into());
        storage.is_auxiliary = true;
        storage.unreadable =
            Some("this holds a recording's weights: name its data file, and give this as --weights");
        return Ok(Opened { metadata, storage, decoder: Box::new(payload) });
    }

    let layout = header.layout(shape, files).at(path)?;
    if let Some(name) = header.unknown_instrument().filter(|_| layout.is_none()) {
        note!(path, "INSTRUMENT {name} has no known layout, so it is read as time, channel, polarisation");
    }
    let row_bytes = shape.stored_row_bytes() as u64;
    let heap_bytes = layout.map_or(row_bytes, |layout| layout.bytes() as u64);
    files::expect_size(&header, &mut payload, heap_bytes);
    if files.paths.len() == 1 {
        heed_count(&header, &mut payload, row_bytes, path);
    }
    storage.spare_bytes = payload.bytes.map_or(0, |bytes| bytes % heap_bytes);
    shape.times = payload.bytes.map_or(Shape::OPEN_ENDED, |bytes| (bytes - storage.spare_bytes) / row_bytes);
    metadata.shape = shape;
    storage.undescribed = header.describe(&mut metadata, path).err();
    storage.layout = layout.map(|layout| describe(layout, files));
    storage.packing = layout.and_then(Layout::for_engines);
    storage.knows_losses = !files.weights.is_empty();
    storage.unreadable = (header.is_of_recorder() && !storage.knows_losses && !files.no_weights).then_some(
        "each packet of this recording has its own scale: give --weights FILE, or --no-weights to read the bare integers",
    );

    let join_weights = |(first, rest): (&std::path::PathBuf, _)| join(InputFile::open(first)?, rest, None);
    let weights = files.weights.split_first().map(join_weights).transpose()?;
    if weights.is_some() {
        metadata.shape.format = SampleFormat::F32;
    }
    let decoder = match layout {
        Some(layout) => Box::new(Heaps::new(layout, (header, payload), weights)?) as _,
        None => Box::new(payload) as _,
    };
    Ok(Opened { metadata, storage, decoder })
}

/// The layout in words, with the flags that it is read by.
fn describe(layout: Layout, files: &Files) -> String {
    let flags = [
        (files.polarisation_first && layout.packing.heap.times > 1, ", polarisation first"),
        (!files.weights.is_empty(), ", scaled"),
        (files.no_weights, ", bare"),
    ];
    let given = flags.into_iter().filter_map(|(is_given, words)| is_given.then_some(words));
    layout.describe() + &String::from_iter(given)
}

/// Ends the samples where NDAT says, as DSPSR does.
fn heed_count(header: &Header, payload: &mut Payload, row_bytes: u64, path: &Path) {
    let count = header.get::<u64>("NDAT").ok().flatten();
    let Some(count) = count.filter(|&count| count > 0 && !header.has_passed_ipfb()) else { return };
    match payload.bytes.map(|bytes| bytes / row_bytes) {
        Some(held) if held < count => note!(path, "NDAT is {count}, and only {held} times are there"),
        Some(held) if held == count => {}
        _ => {
            note!(path, "NDAT is {count}, so nothing after that many times is read");
            payload.end_after(count.saturating_mul(row_bytes));
        }
    }
}
