//! DADA files: an ASCII header, padded with NULs, then samples.

mod filterbanks;
mod header;
mod heaps;
mod keys;

use std::path::PathBuf;

pub use header::{Header, MAX_HEADER_BYTES};
pub use heaps::Dropped;
use heaps::{HeapLayout, Heaps};
use ipfb_plan::Metadata;
use ipfb_signal::{SampleFormat, Shape};

use crate::input::{Extent, Payload};
use crate::{Files, Format, InputFile, Result, Storage, error::At, format::Opened};

pub(crate) const FORMAT: Format = Format {
    name: "DADA",
    ending: "dada",
    has_metadata: true,
    recognises: |start| Header::parse(start).text("HDR_SIZE").is_some(),
    open: |first, files, _| open(first, files),
    // DSPSR reads no doubles.
    stores: |format| if format == SampleFormat::F64 { SampleFormat::F32 } else { format },
    header: keys::encode,
};

/// Keys that must be the same in every file of an observation.
const SHARED_KEYS: &str =
    "UTC_START PICOSECONDS NBIT NDIM NPOL NCHAN TSAMP FREQ BW INSTRUMENT OS_FACTOR SOURCE IPFB_SCALE";

/// What `ipfb info` shows of a header, and the key that each comes from.
const LABELS: [(&str, &str); 4] = [
    ("source", "SOURCE"),
    ("telescope", "TELESCOPE"),
    ("dm_removed", "IPFB_DM"),
    ("instrument", "INSTRUMENT"),
];

fn open(first: InputFile, files: &Files) -> Result<Opened> {
    let (header, payload) = join(first, &files.paths[1..])?;
    let path = &payload.first.path.clone();
    let mut shape = header.shape().at(path)?;
    let is_of_weights = header.text("PACKET_SCALES_SIZE").is_some();
    let layout = if is_of_weights { None } else { HeapLayout::of(&header, shape, files).at(path)? };
    let has_scales = layout.is_some_and(|layout| layout.has_scales);
    if !has_scales {
        files.check_plain().at(path)?;
    }
    let scales =
        files.weights.split_first().map(|(first, rest)| join(InputFile::open(first)?, rest)).transpose()?;
    let unit = layout.map_or(1, |layout| layout.times as u64);
    let row_bytes = shape.stored_row_bytes() as u64;
    let times = payload.bytes.map_or(Shape::OPEN_ENDED, |bytes| bytes / row_bytes / unit * unit);
    shape.times = if is_of_weights { 0 } else { times };

    let scale = header.scale().at(path)?;
    let mut metadata = Metadata { axes: [false, shape.polarisations > 1], scale, ..Metadata::new(shape) };
    let promised = header.get::<u64>("FILE_SIZE").ok().flatten().zip(payload.first.bytes);
    let mut storage = Storage {
        layout: layout.map(|layout| layout.describe(files)),
        bits: Some(shape.format.bits()),
        packing: layout.filter(|_| !shape.format.is_float()).map(|layout| layout.packing(shape, scales.is_some())),
        labels: LABELS.map(|(label, key)| (label, header.text(key).map(str::to_owned))).into(),
        is_seekable: payload.bytes.is_some(),
        knows_losses: scales.is_some(),
        is_auxiliary: is_of_weights,
        spare_bytes: payload.bytes.map_or(0, |bytes| bytes - shape.times * row_bytes),
        // Some writers count the header too.
        missing_bytes: promised.map_or(0, |(promised, bytes)| promised.saturating_sub(payload.first.start + bytes)),
        unreadable: (has_scales && scales.is_none() && !files.no_weights).then_some(
            "each packet of this recording has its own scale: give --weights FILE, or --no-weights to read the bare integers",
        ),
        undescribed: header.describe(&mut metadata).err().filter(|_| !is_of_weights),
    };
    if is_of_weights {
        storage.layout = Some("a scale and weights for each packet".into());
        storage.unreadable =
            Some("this holds a recording's weights: name its data file, and give this as --weights");
    }
    if scales.is_some() {
        metadata.shape.format = SampleFormat::F32;
    }
    let decoder = match layout {
        Some(layout) => Box::new(Heaps::new(layout, shape, (header, payload), scales)?) as _,
        None => Box::new(payload) as _,
    };
    Ok(Opened { metadata, storage, decoder })
}

/// The earliest header of an observation's files, and all their samples.
type Joined = (Header, Payload);

/// Reads the headers of an observation's files, which may be named in any order.
fn join(first: InputFile, others: &[PathBuf]) -> Result<Joined> {
    let read = |file: Result<InputFile>| {
        let mut file = file?;
        let header = Header::read(&mut file).at(&file.path)?;
        Ok((header.offset().at(&file.path)?, header, file.rest()))
    };
    let opened = [Ok(first)].into_iter().chain(others.iter().map(|path| InputFile::open(path)));
    let mut files = opened.map(read).collect::<Result<Vec<Piece>>>()?;
    files.sort_by_key(|(offset, _, extent)| (*offset, extent.bytes));
    files.array_windows().try_for_each(|[earlier, later]| check_follows(earlier, later).at(&later.2.path))?;
    let header = std::mem::take(&mut files[0].1);
    Ok((header, Payload::new(files.into_iter().map(|(.., extent)| extent).collect())?))
}

/// A file's OBS_OFFSET, its header and its samples.
type Piece = (u64, Header, Extent);

fn check_follows((start, first, earlier): &Piece, (offset, header, later): &Piece) -> Result<(), String> {
    let name = earlier.path.display();
    let Some(bytes) = later.bytes.and(earlier.bytes) else {
        return Err(format!("it cannot be joined to {name}: only files on disk say where they belong"));
    };
    if let Some(key) = SHARED_KEYS.split(' ').find(|key| header.text(key) != first.text(key)) {
        return Err(format!("its {key} differs from that of {name}: give the files of one observation"));
    }
    let expected = start.saturating_add(bytes);
    let cause = if *offset > expected { "a file is missing or cut short" } else { "they overlap" };
    (*offset == expected).ok_or_else(|| format!("its OBS_OFFSET is {offset}, and {name} ends at {expected}, so {cause}: give an unbroken run of files"))
}
