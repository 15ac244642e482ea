//! The list of formats, and what each must provide.

use std::path::{Path, PathBuf};

use ipfb_plan::Metadata;
use ipfb_signal::{Packing, SampleFormat, Shape};

use crate::{Dropped, InputFile, Result, dada, has_extension, input::Payload, npy};

/// A file is in the first of these that recognises it.
const FORMATS: [&Format; 2] = [&npy::FORMAT, &dada::FORMAT];

/// A kind of file that holds a recording.
#[derive(Debug)]
pub struct Format {
    /// What users call it.
    pub name: &'static str,
    /// The ending that chooses it for an output.
    pub ending: &'static str,
    /// Whether it records time, sky, scale and filterbanks. Its channels must then ascend evenly.
    pub has_metadata: bool,
    /// Whether a file that starts so is a recording of this kind.
    pub(crate) recognises: fn(&[u8]) -> bool,
    /// Reads the header of a recording's first file, and finds its samples.
    pub(crate) open: fn(InputFile, &Files, Contents) -> Result<Opened>,
    /// How it stores samples of some format, unless the user says.
    pub(crate) stores: fn(SampleFormat) -> SampleFormat,
    /// What stands before the samples, in at least this many bytes.
    pub(crate) header: fn(&Metadata, usize) -> Result<Vec<u8>, String>,
}

impl Format {
    /// The format that a name's ending chooses. One such as `/dev/null` chooses none.
    pub fn of_name(path: &Path) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| has_extension(path, format.ending))
    }

    /// The first format that has metadata, or that has none.
    pub fn usual(has_metadata: bool) -> &'static Self {
        FORMATS.into_iter().find(|format| format.has_metadata == has_metadata).expect("there is one of each")
    }

    /// The format of a file, if it holds a recording.
    pub fn of_contents(file: &InputFile) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| (format.recognises)(file.start()))
    }
}

/// The files of a recording, and what they cannot say themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// One file, or those of one observation in any order. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// The DADA header of the one file's samples, in place of any that it has.
    pub header: Option<PathBuf>,
    /// For the SKA's voltage recorder: the files of each packet's scale.
    pub weights: Vec<PathBuf>,
    /// Whether the voltage recorder's integers are read with no scales.
    pub no_weights: bool,
    /// Whether polarisation comes before channel, in plain DADA or in the voltage recorder's packets.
    pub polarisation_first: bool,
}

impl Files {
    /// Refuses whatever is given for a DADA file.
    pub fn check_plain(&self) -> Result<(), String> {
        self.header.is_none().ok_or("--header is only for DADA's samples: drop it")?;
        self.check_no_layout()
    }

    /// Refuses whatever is said of weights and of order.
    pub(crate) fn check_no_layout(&self) -> Result<(), String> {
        const RECORDER: &str = "the heaps of LowCBF and MidCBF";
        let flags = [
            ("weights", !self.weights.is_empty(), ""),
            ("no-weights", self.no_weights, ""),
            (
                "polarisation-first",
                self.polarisation_first,
                ", and plain DADA of several channels and polarisations",
            ),
        ];
        let Some((flag, _, also)) = flags.into_iter().find(|&(_, is_given, _)| is_given) else {
            return Ok(());
        };
        Err(format!("--{flag} is only for {RECORDER}{also}: drop it"))
    }
}

/// What a file is expected to hold. It settles what the second of two `.npy` dimensions means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// `[time]` or `[time, polarisation]`.
    Series,
    /// `[time, channel]` or `[time, channel, polarisation]`.
    Spectra,
    /// Either. A second dimension of 1 or 2 is taken for polarisations, and a longer one for channels.
    Either,
}

/// How a recording lies in its files.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// The order of its samples in words, unless it is time, channel, polarisation.
    pub layout: Option<String>,
    /// The bits in each part of a sample, where that is not so of what is read.
    pub bits: Option<usize>,
    /// How its heaps hold their spectra, if it has heaps of integers.
    pub packing: Option<Packing>,
    /// Names that its header gives, such as its source's.
    pub labels: Vec<(&'static str, Option<String>)>,
    /// Whether it can be read again and from any time, as a pipe cannot.
    pub is_seekable: bool,
    /// Whether it says which of its packets were lost.
    pub knows_losses: bool,
    /// Whether it only describes another recording's samples.
    pub is_auxiliary: bool,
    /// Bytes at the end that make no whole time sample or heap. For a pipe they are known once it has ended.
    pub spare_bytes: u64,
    /// Why its samples cannot be read as they were meant.
    pub(crate) unreadable: Option<&'static str>,
    /// Why its metadata hold only what is needed to read the samples.
    pub(crate) undescribed: Option<String>,
}

/// A recording whose header has been read.
pub(crate) struct Opened {
    pub metadata: Metadata,
    pub storage: Storage,
    pub decoder: Box<dyn Decoder>,
}

/// Puts a format's samples into time order. Each method is given the shape of what is read.
pub(crate) trait Decoder: Send {
    /// Fills as many `rows` as are left. Gives their number, and the bytes at the end that made no more.
    fn read(&mut self, rows: &mut [u8], shape: Shape) -> Result<(usize, usize)>;

    /// As [`Self::read`], but gives whole heaps as its [`Storage::packing`] describes them. It counts their spectra.
    fn read_heaps(&mut self, _heaps: &mut [u8]) -> Result<(usize, usize)> {
        unreachable!("only a recording that has a packing is asked for heaps")
    }

    /// Moves to this time, or to the nearest before it that it can start from, and says which.
    fn seek(&mut self, times: u64, shape: Shape) -> Result<u64>;

    /// The bytes that it reads.
    fn payload(&mut self) -> &mut Payload;

    /// The packets that have been found missing since the last call.
    fn take_dropped(&mut self) -> Vec<Dropped> {
        Vec::new()
    }
}
