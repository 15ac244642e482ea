//! Finds each file's header, and joins the files of one observation.

use std::path::{Path, PathBuf};

use super::{Header, MAX_HEADER_BYTES};
use crate::error::{At, bail};
use crate::input::{Extent, Payload};
use crate::{InputFile, Result, foreign, has_extension, require_of};

/// Keys that must be the same in every file of an observation.
const SHARED_KEYS: &str = "UTC_START PICOSECONDS NBIT NDIM NPOL NCHAN TSAMP FREQ BW DSB INSTRUMENT ORDER OS_FACTOR SOURCE IPFB_SCALE";

/// The earliest header of an observation's files, and all their samples.
pub type Joined = (Header, Payload);

/// A file's OBS_OFFSET, its header and its samples.
type Piece = (u64, Header, Extent);

/// Where DSPSR looks for the header of a file that has none: `NAME.hdr`, in place of its ending or after it.
pub fn header_beside(path: &Path) -> Option<PathBuf> {
    [path.with_extension("hdr"), path.with_added_extension("hdr")].into_iter().find(|header| header.is_file())
}

/// Reads a file's header, or the `separate` one that stands in its place.
fn read_piece(mut file: InputFile, separate: Option<&Path>) -> Result<Piece> {
    let path = &file.path.clone();
    let read_separate = |path: &Path| InputFile::open(path)?.read_all(MAX_HEADER_BYTES as u64);
    let header = if Header::begins(file.start()) {
        let own = Header::read(&mut file).at(path)?;
        separate.map(read_separate).transpose()?.map_or(own, |bytes| Header::parse(&bytes))
    } else if separate.is_none() && has_extension(path, "hdr") {
        let bytes = read_separate(path)?;
        std::io::copy(&mut file, &mut std::io::sink()).at(path)?;
        Header::parse(&bytes)
    } else {
        foreign::refuse(&file).at(path)?;
        let found = separate.map(Path::to_owned).or_else(|| header_beside(path));
        let missing = "this is neither a .npy file nor a DADA file, whose first 4096 bytes name HDR_SIZE: if it holds \
                       bare samples, give their DADA header as --header FILE";
        Header::parse(&read_separate(&found.ok_or(missing).at(path)?)?)
    };
    Ok((header.offset().at(path)?, header, file.rest()))
}

/// Reads the headers of an observation's files, which may be named in any order.
pub fn join(first: InputFile, others: &[PathBuf], separate: Option<&Path>) -> Result<Joined> {
    require_of!(
        &first.path,
        separate.is_none() || others.is_empty(),
        "--header describes one file: drop it, and put each file's header beside it as NAME.hdr"
    );
    let opened = [Ok(first)].into_iter().chain(others.iter().map(|path| InputFile::open(path)));
    let mut files = opened.map(|file| read_piece(file?, separate)).collect::<Result<Vec<Piece>>>()?;
    files.sort_by_key(|(offset, _, extent)| (*offset, extent.bytes));
    files.array_windows().try_for_each(|[earlier, later]| check_follows(earlier, later).at(&later.2.path))?;
    let header = std::mem::take(&mut files[0].1);
    Ok((header, Payload::new(files.into_iter().map(|(.., extent)| extent).collect())?))
}

fn check_follows((start, first, earlier): &Piece, (offset, header, later): &Piece) -> Result<(), String> {
    let name = earlier.path.display();
    let Some(bytes) = later.bytes.and(earlier.bytes) else {
        bail!("it cannot be joined to {name}: only files on disk say where they belong");
    };
    let mut keys = SHARED_KEYS.split(' ').chain(first.text("UTC_START").is_none().then_some("MJD_START"));
    if let Some(key) = keys.find(|key| header.text(key) != first.text(key)) {
        bail!("its {key} differs from that of {name}: give the files of one observation");
    }
    let expected = start.saturating_add(bytes);
    let cause = if *offset > expected { "a file is missing or cut short" } else { "they overlap" };
    (*offset == expected).ok_or_else(|| format!("its OBS_OFFSET is {offset}, and {name} ends at {expected}, so {cause}: give an unbroken run of files"))
}

/// Has the samples, which come in units of `heap_bytes`, checked against FILE_SIZE and for a second header.
pub fn expect_size(header: &Header, payload: &mut Payload, heap_bytes: u64) {
    let promised = header.get::<u64>("FILE_SIZE").ok().flatten();
    let Extent { start, bytes, .. } = payload.first;
    // The search costs time, so it is left out where the file's length shows that it would find nothing.
    let is_one_file = bytes.is_some_and(|bytes| {
        promised == Some(bytes) || (bytes.is_multiple_of(heap_bytes) && !start.is_multiple_of(heap_bytes))
    });
    payload.expect(promised, (!is_one_file).then_some(b"HDR_SIZE".as_slice()));
}
