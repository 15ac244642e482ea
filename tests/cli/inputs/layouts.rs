use ipfb::{
    formats::{Contents, Files, Reader},
    signal::Complex64,
};

use super::piped;
use crate::support::Workspace;

const TIMES: usize = 4096;

/// A part of a sample. Few places have the same.
fn part(time: usize, channel: usize, polarisation: usize, imaginary: usize) -> i16 {
    ((time * time / 3 + 7 * time + 59 * channel + 101 * polarisation + 31 * imaginary) % 255) as i16 - 127
}

/// An axis of a heap, and its length.
type Axis = (char, usize);

/// Two polarisations in heaps whose `axes` run from the slowest to the fastest. `D` is the real and imaginary part.
fn heaps(axes: [Axis; 4], stored: impl Fn(usize, usize, usize, usize) -> Vec<u8>) -> Vec<u8> {
    let length = |name| axes.iter().find(|axis| axis.0 == name).unwrap().1;
    let size: usize = axes.iter().map(|axis| axis.1).product();
    let value = |index: usize| {
        let along = |name| {
            let stride: usize =
                axes.iter().rev().take_while(|axis| axis.0 != name).map(|axis| axis.1).product();
            index / stride % length(name)
        };
        stored(index / size * length('T') + along('T'), along('F'), along('P'), along('D'))
    };
    (0..TIMES / length('T') * size).flat_map(value).collect()
}

fn byte(time: usize, channel: usize, polarisation: usize, imaginary: usize) -> Vec<u8> {
    vec![part(time, channel, polarisation, imaginary) as u8]
}

fn expected(channels: usize, parts: usize) -> Vec<Complex64> {
    Vec::from_fn(TIMES * channels * 2, |index| {
        let at =
            |imaginary| f64::from(part(index / 2 / channels, index / 2 % channels, index % 2, imaginary));
        Complex64::new(at(0), if parts == 2 { at(1) } else { 0.0 })
    })
}

fn plain() -> Vec<u8> {
    heaps([('T', 1), ('F', 3), ('P', 2), ('D', 2)], byte)
}

const PLAIN: &str = "NBIT 8\nNDIM 2\nNPOL 2\nNCHAN 3\nTSAMP 1";

#[test]
fn each_instruments_layout_gives_its_values_from_a_file_a_pipe_or_the_middle() {
    let work = Workspace::new();
    let meerkat = [('P', 2), ('F', 3), ('T', 256), ('D', 2)];
    let medusa = [('F', 1), ('P', 2), ('T', 2048), ('D', 2)];
    let offset = |t, f, p, d| ((i32::from(part(t, f, p, d)) + 32768) as u16).to_le_bytes().to_vec();
    let polarisation_first = heaps([('T', 1), ('P', 2), ('F', 3), ('D', 2)], byte);
    for (keys, [channels, parts, bits], samples) in [
        ("INSTRUMENT CASPSR", [1, 1, 8], heaps([('F', 1), ('P', 2), ('T', 4), ('D', 1)], byte)),
        ("INSTRUMENT Medusa", [1, 2, 16], heaps(medusa, offset)),
        ("INSTRUMENT UWB\nENCODING OFFSETBINARY", [1, 2, 16], heaps(medusa, offset)),
        ("INSTRUMENT MeerKAT", [3, 2, 8], heaps(meerkat, byte)),
        ("INSTRUMENT MKBF\nORDER TF", [3, 2, 8], heaps(meerkat, byte)),
        ("INSTRUMENT MKBFRo", [3, 2, 8], heaps(meerkat, |t, f, p, d| byte(t + 1 - 2 * (t % 2), f, p, d))),
        ("INSTRUMENT LFAASP", [3, 2, 8], heaps([('F', 3), ('T', 2048), ('P', 2), ('D', 2)], byte)),
        ("INSTRUMENT CASPSR\nUPM_MODE 10", [3, 2, 8], plain()),
        ("ORDER TPF", [3, 2, 8], polarisation_first),
        ("ORDER STFP\nNANT 1", [3, 2, 8], plain()),
        ("ORDER FTP\nDSB 0", [1, 1, 8], heaps([('F', 1), ('T', 1), ('P', 2), ('D', 1)], byte)),
    ] {
        let header = format!("{keys}\nNCHAN {channels}\nNDIM {parts}\nNBIT {bits}\nNPOL 2\nTSAMP 1");
        work.write_dada("in.dada", &header, &samples);
        let expected = expected(channels, parts);
        let (has_passed, said) = piped(&work, "cat in.dada | ipfb convert - -o plain.dada --force");
        assert!(has_passed && said.lines().count() == 1, "{keys}: {said}");
        assert!(work.load("in.dada").2 == expected && work.load("plain.dada").2 == expected, "{keys}");

        let mut reader = Reader::open(&work.path("in.dada"), Contents::Either).unwrap();
        for time in [2051, 3, 2052, 0] {
            reader.seek(time as u64).unwrap();
            let wanted = &expected[time * channels * 2..][..9 * channels * 2];
            assert_eq!(reader.read_values(9).unwrap(), wanted, "{keys}");
        }
    }
}

#[test]
fn a_flag_puts_polarisation_before_channel() {
    let work = Workspace::new();
    work.write_dada("in.dada", PLAIN, &heaps([('T', 1), ('P', 2), ('F', 3), ('D', 2)], byte));
    work.pass("convert in.dada --polarisation-first -o out.dada");
    assert!(work.load("out.dada").2 == expected(3, 2));
}

#[test]
fn a_layout_that_is_not_read_is_refused_and_an_unknown_one_is_plain() {
    let work = Workspace::new();
    let unread = ["APSR", "MOPSR", "KPSR", "LuMP", "PUPPI", "VDIF", "SKA1", "CASPSR", "Medusa"];
    let unread = unread.map(|name| (format!("INSTRUMENT {name}"), format!("INSTRUMENT is {name}")));
    let others = [
        ("UPM_MODE 30", "UPM_MODE is 30"),
        ("NANT 4", "NANT is 4"),
        ("ORDER FTP", "ORDER is FTP"),
        ("ENCODING OFFSETBINARY", "ENCODING is OFFSETBINARY"),
        ("SUBOBS_ID 1\nNINPUTS 256", "MWAX"),
    ];
    for (keys, cause) in unread.into_iter().chain(others.map(|(keys, cause)| (keys.into(), cause.into()))) {
        work.write_dada("in.dada", &format!("{PLAIN}\n{keys}"), &plain());
        work.refuses("convert in.dada -o out.dada", &cause);
    }
    // What those refusals ask for.
    work.write("right.hdr", format!("{PLAIN}\nINSTRUMENT dspsr\nORDER TFP\nNANT 1\nUPM_MODE 10"));
    work.pass("convert in.dada --header right.hdr -o out.dada");
    assert!(work.load("out.dada").2 == expected(3, 2));

    work.write_dada("in.dada", &format!("{PLAIN}\nINSTRUMENT homemade"), &plain());
    let said = work.exits(0, "convert in.dada -o out.dada --force").1;
    assert!(
        said.contains("INSTRUMENT homemade has no known layout") && work.load("out.dada").2 == expected(3, 2)
    );
}

#[test]
fn a_header_may_lie_in_a_file_of_its_own() {
    let work = Workspace::new();
    work.write("a.raw", plain());
    work.write("b.dat", plain());
    work.refuses("convert a.raw -o out.dada", "--header FILE");
    work.write("other.txt", PLAIN);
    assert!(piped(&work, "cat a.raw | ipfb convert - --header other.txt -o out.dada").0);
    assert_eq!(work.json("info a.raw --header other.txt")["times"], TIMES);
    work.write("a.hdr", format!("HDR_SIZE 4096\n{PLAIN}"));
    work.write("b.dat.hdr", format!("{PLAIN}\nOBS_OFFSET {}", plain().len()));
    for name in ["out.dada", "a.raw", "b.dat"] {
        assert!(work.load(name).2 == expected(3, 2), "{name}");
    }
    assert_eq!(work.json("info a.raw")["times"], TIMES);
    assert_eq!(work.json("info b.dat a.raw")["times"], 2 * TIMES);
    assert_eq!(work.json("info b.dat.hdr")["channels"], 3);
    work.refuses("info a.raw b.dat --header other.txt", "--header describes one file");
}

#[test]
fn a_file_of_another_kind_is_named() {
    let work = Workspace::new();
    let frame = |number: u32| {
        let words = [86_400, 40 << 24 | number, 8032 / 8, 1 << 26, 0, 0, 0, 0];
        [&words.map(u32::to_le_bytes).concat()[..], &[0x96; 8000]].concat()
    };
    let cards = ["BACKEND = 'GUPPI'", "OBSNCHAN= 32", "NBITS   = 8", "BLOCSIZE= 1024", "END"];
    let guppi = cards.map(|card| format!("{card:80}")).concat();
    for (contents, kind) in
        [([frame(0), frame(1)].concat(), "a VDIF file"), (guppi.into(), "a GUPPI raw file")]
    {
        work.write("scan", contents);
        work.refuses("convert scan -o out.npy", kind);
        work.refuses("info scan", kind);
    }
}

#[test]
fn a_weight_of_zero_and_a_scale_that_is_not_positive_are_lost_data() {
    const KEYS: &str =
        "INSTRUMENT LowCBF\nNBIT 8\nNDIM 2\nNPOL 2\nNCHAN 3\nUDP_NCHAN 3\nUDP_NSAMP 32\nTSAMP 1";
    let work = Workspace::new();
    let record = |heap: usize| {
        let scale: f32 = [0.0, -4.0, f32::NAN].get(heap).copied().unwrap_or(4.0);
        let weights: [u16; 3] = if heap == 5 { [0, 9, 0] } else { [1, 256, 65535] };
        [&scale.to_le_bytes()[..], &weights.map(u16::to_le_bytes).concat()].concat()
    };
    let channel_first = [('F', 3), ('P', 2), ('T', 32), ('D', 2)];
    let polarisation_first = [('P', 2), ('F', 3), ('T', 32), ('D', 2)];
    for (valid, axes) in [(1, channel_first), (1, polarisation_first), (0, channel_first)] {
        let keys = format!("{KEYS}\nWT_VALID {valid}");
        work.write_dada("data.dada", &keys, &heaps(axes, byte));
        work.write_dada("weights.dada", &keys, &Vec::from_iter((0..TIMES / 32).flat_map(record)));
        let files = Files {
            paths: vec![work.path("data.dada")],
            weights: vec![work.path("weights.dada")],
            polarisation_first: axes == polarisation_first,
            ..Files::default()
        };
        let is_flagged = |heap: usize, channel: usize| valid == 1 && heap == 5 && channel != 1;
        let mut reader = Reader::open_files(&files, Contents::Spectra).unwrap();
        for (index, (found, stored)) in
            reader.read_values(256).unwrap().into_iter().zip(expected(3, 2)).enumerate()
        {
            let heap = index / (32 * 6);
            let is_lost = heap < 3 || is_flagged(heap, index / 2 % 3);
            assert_eq!(found, if is_lost { Complex64::ZERO } else { stored / 4.0 }, "value {index}");
        }
        let lost = reader
            .take_dropped()
            .into_iter()
            .map(|packet| (packet.times.start, packet.lost_channels().collect()));
        let all = [(0, vec![0, 1, 2]), (32, vec![0, 1, 2]), (64, vec![0, 1, 2]), (160, vec![0, 2])];
        assert_eq!(Vec::<(u64, Vec<usize>)>::from_iter(lost), all[..3 + valid]);

        // An engine that unpacks heaps itself is given the same zeros, and NaN for each lost scale.
        let mut reader = Reader::open_files(&files, Contents::Spectra).unwrap();
        let mut whole = [[0u64; 1 + 32 * 12 / 8]; 6];
        reader.read_heaps(bytemuck::cast_slice_mut(whole.as_flattened_mut())).unwrap();
        let zeroed = heaps(axes, |t, f, p, d| if is_flagged(t / 32, f) { vec![0] } else { byte(t, f, p, d) });
        for (heap, (found, samples)) in whole.iter().zip(zeroed.chunks(32 * 12)).enumerate() {
            assert_eq!(f32::from_bits(found[0] as u32).is_nan(), heap < 3);
            assert_eq!(bytemuck::cast_slice::<u64, u8>(&found[1..]), samples);
        }
        assert_eq!(reader.take_dropped().len(), 3 + valid);
    }
}
