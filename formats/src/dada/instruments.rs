//! How each instrument lays out its samples. As in DSPSR, INSTRUMENT alone decides.

use ipfb_signal::{Packing, SampleFormat, Shape};

use super::Header;
use super::heaps::{Layout, Quirk};
use crate::{Files, error::bail};

/// A heap is held in memory whole. SKA-Low's largest has 21 MB.
const MAX_HEAP_BYTES: usize = 1 << 30;

/// An instrument whose heaps have one size, and hold each polarisation in turn unless their quirk says otherwise.
struct Instrument {
    names: &'static [&'static str],
    /// The times in a heap.
    times: u64,
    quirk: Option<Quirk>,
    /// The samples that it records, in words and as a test.
    samples: (&'static str, fn(Shape) -> bool),
}

const COMPLEX: (&str, fn(Shape) -> bool) = ("complex samples", |shape| !shape.is_real);

const INSTRUMENTS: [Instrument; 5] = [
    Instrument { names: &["MKBF", "MeerKAT"], times: 256, quirk: None, samples: COMPLEX },
    Instrument { names: &["MKBFRo"], times: 256, quirk: Some(Quirk::SwappedPairs), samples: COMPLEX },
    Instrument { names: &["LFAASP"], times: 2048, quirk: Some(Quirk::PolarisationLast), samples: COMPLEX },
    Instrument {
        names: &["Medusa", "UWB"],
        times: 2048,
        quirk: Some(Quirk::OffsetBinary),
        samples: ("one channel of complex 16-bit samples", |shape| {
            shape.channels == 1 && !shape.is_real && shape.format == SampleFormat::I16
        }),
    },
    Instrument {
        names: &["CASPSR"],
        times: 4,
        quirk: None,
        samples: ("one channel of real 8-bit samples", |shape| {
            shape.channels == 1 && shape.is_real && shape.format == SampleFormat::I8
        }),
    },
];

/// The SKA's voltage recorder, whose header gives the size of its heaps.
const RECORDERS: [&str; 2] = ["LowCBF", "MidCBF"];

/// Known to be in plain order.
const PLAIN: [&str; 2] = ["dspsr", "SPDA1K"];

/// The other names that DSPSR has an unpacker for. A `?` stands for any letter.
const UNREAD: &str = "Apollo APSR ASP BCPM Boreas BPSR CHIME COBALT CPSR CPSR2 Dummy EDA EMERLIN Fadc FITS GMRT KPSR \
    LBADR64 LuMP LWA Mark4 Mark5 Mark5b Maxim Mini Mock MOPSR PA PMDAQ PuMa PuMa2 S2 SigProc SKA1 SMRO Spigot VDIF WAPP ?UPPI";

/// The only mode of LOFAR's udpPacketManager that writes whole, ascending spectra of voltages in time order.
const PLAIN_UPM_MODE: u32 = 10;

fn is_among<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    let agree = |(known, letter): (u8, u8)| known == b'?' || known.eq_ignore_ascii_case(&letter);
    names.into_iter().any(|known| known.len() == name.len() && known.bytes().zip(name.bytes()).all(agree))
}

impl Header {
    fn instrument(&self) -> &str {
        self.text("INSTRUMENT").unwrap_or("dspsr")
    }

    /// Whether this is from the SKA's voltage recorder.
    pub(super) fn is_of_recorder(&self) -> bool {
        is_among(self.instrument(), RECORDERS)
    }

    /// Refuses a recording that is known to be laid out in a way that ipfb does not read.
    pub(super) fn check_layout_is_read(&self) -> Result<(), String> {
        if self.text("SUBOBS_ID").is_some() && self.text("NINPUTS").is_some() {
            bail!(
                "this is an MWAX file of each tile's voltages, which ipfb does not read: beamform it first"
            );
        }
        if let Some(mode) = self.get::<u32>("UPM_MODE")?.filter(|&mode| mode != PLAIN_UPM_MODE) {
            let cause = format!("UPM_MODE is {mode}, a layout of udpPacketManager that ipfb does not read");
            bail!("{cause}: extract the recording again in mode {PLAIN_UPM_MODE}");
        }
        let name = self.instrument();
        if is_among(name, UNREAD.split_whitespace()) {
            bail!("INSTRUMENT is {name}, which has a layout of its own that ipfb does not read: {UNPACK}");
        }
        if let Some(antennas @ 2..) = self.get::<u32>("NANT")? {
            let remedy = "give each antenna a file, or their sum, with NANT 1";
            bail!("NANT is {antennas}, and ipfb reads the voltages of one antenna or beam: {remedy}");
        }
        Ok(())
    }

    /// The instrument's name, unless its layout is known.
    pub(super) fn unknown_instrument(&self) -> Option<&str> {
        let known = INSTRUMENTS.iter().flat_map(|known| known.names).chain(&RECORDERS).chain(&PLAIN);
        Some(self.instrument())
            .filter(|name| self.text("UPM_MODE").is_none() && !is_among(name, known.copied()))
    }

    /// How samples of this `shape` are laid out. None for time, channel, polarisation.
    pub(super) fn layout(&self, shape: Shape, files: &Files) -> Result<Option<Layout>, String> {
        let name = self.instrument();
        let whole_spectra = |times, quirk| {
            let packing = Packing {
                heap: Shape { times, ..shape },
                packet_channels: shape.channels,
                is_polarisation_first: true,
                has_scales: false,
            };
            Layout { packing, quirk }
        };
        // udpPacketManager calls itself CASPSR, for PSRCHIVE's sake.
        let mut instruments = INSTRUMENTS.iter().filter(|_| self.text("UPM_MODE").is_none());
        let layout = if self.is_of_recorder() {
            Some(self.recorder_layout(shape, files)?)
        } else if let Some(known) = instruments.find(|known| is_among(name, known.names.iter().copied())) {
            files.check_no_layout()?;
            let (samples, fits) = known.samples;
            if !fits(shape) {
                bail!("INSTRUMENT is {name}, of which ipfb reads only {samples}: {UNPACK}");
            }
            Some(whole_spectra(known.times, known.quirk))
        } else {
            let has_choice = shape.channels > 1 && shape.polarisations > 1;
            Files { polarisation_first: files.polarisation_first && !has_choice, ..files.clone() }
                .check_no_layout()?;
            (self.is_polarisation_first(shape)? || files.polarisation_first).then(|| whole_spectra(1, None))
        };
        let is_offset = layout.is_some_and(|layout| layout.quirk == Some(Quirk::OffsetBinary));
        let encoding = if is_offset { "OFFSETBINARY" } else { "TWOSCOMPLEMENT" };
        if let Some(stated) = self.text("ENCODING").filter(|stated| !stated.eq_ignore_ascii_case(encoding)) {
            bail!("ENCODING is {stated}: from INSTRUMENT {name} ipfb reads only {encoding}");
        }
        let times = layout.map_or(1, |layout| layout.packing.heap.times);
        if !(1..=(MAX_HEAP_BYTES / shape.row_bytes()) as u64).contains(&times) {
            let limit = ipfb_signal::human_bytes(MAX_HEAP_BYTES);
            bail!(
                "{times} times of {} channels make no heap of up to {limit}: check NCHAN and any UDP_NSAMP",
                shape.channels
            );
        }
        Ok(layout)
    }

    fn recorder_layout(&self, shape: Shape, files: &Files) -> Result<Layout, String> {
        let packet_channels = self.require("UDP_NCHAN")?;
        if shape.is_real || !shape.channels.is_multiple_of(packet_channels) {
            let cause = format!("{} channels make no complex packets of {packet_channels}", shape.channels);
            bail!("{cause}: check NCHAN, NDIM and UDP_NCHAN");
        }
        let packing = Packing {
            heap: Shape { times: self.require("UDP_NSAMP")?, ..shape },
            packet_channels,
            is_polarisation_first: files.polarisation_first,
            has_scales: !files.weights.is_empty(),
        };
        Ok(Layout { packing, quirk: None })
    }

    /// Whether ORDER is time, polarisation, channel. An axis of length 1 may stand anywhere, and the last may be left out.
    fn is_polarisation_first(&self, shape: Shape) -> Result<bool, String> {
        let order = self.text("ORDER").unwrap_or("T");
        let is_short = |axis: &char| {
            matches!((axis, shape.channels, shape.polarisations), ('S', ..) | ('F', 1, _) | ('P', _, 1))
        };
        let long_axes: String = order.to_uppercase().chars().filter(|axis| !is_short(axis)).collect();
        match &*long_axes {
            "T" | "TF" | "TFP" => Ok(false),
            "TP" if shape.channels == 1 => Ok(false),
            "TPF" => Ok(true),
            _ => bail!("ORDER is {order}, and ipfb reads TFP and TPF: {UNPACK}"),
        }
    }
}

const UNPACK: &str =
    "put the samples in the order time, channel, polarisation, under INSTRUMENT dspsr and ORDER TFP";
