import dataclasses

import numpy as np
import pytest

import ipfb

KEYS = {"NBIT": 8, "NDIM": 2, "NPOL": 2, "NCHAN": 32, "TSAMP": 24, "UTC_START": "2020-01-01-00:00:00"}
BANK = {"preset": "ska-low", "channels": 32}


@pytest.fixture
def parts(noise):
    return (20 * noise(1000, 32, 2, 2).real).astype(np.int8)


def as_complex(parts):
    return (parts[..., 0] + 1j * parts[..., 1]).astype(np.complex64)


def test_samples_come_with_their_header_and_time(parts, write_dada):
    recording = ipfb.read_dada(write_dada("a.dada", parts, **KEYS, source="J0437-4715", IPFB_SCALE=4))
    assert np.array_equal(recording.samples, as_complex(parts) / 4)
    assert (recording.header["SOURCE"], recording.sample_time_us) == ("J0437-4715", 24)
    assert recording.start_utc == "2020-01-01-00:00:00.000000000000"


def test_a_stretch_is_read_across_files(parts, write_dada):
    paths = [write_dada(f"{t}.dada", parts[t : t + 250], **KEYS, OBS_OFFSET=128 * t) for t in (500, 0, 750, 250)]
    recording = ipfb.read_dada(paths, 600, 300)
    assert np.array_equal(recording.samples, as_complex(parts[600:900]))
    assert recording.start_utc == "2020-01-01-00:00:00.014400000000"
    assert [len(ipfb.read_dada(paths, start, 50).samples) for start in (990, 1000)] == [10, 0]


def test_bare_samples_take_a_separate_header_in_baseband_order(parts, tmp_path):
    parts.swapaxes(1, 2).tofile(tmp_path / "bare.bin")
    (tmp_path / "keys.txt").write_text("".join(f"{key} {value}\n" for key, value in KEYS.items()))
    recording = ipfb.read_dada(tmp_path / "bare.bin", header=tmp_path / "keys.txt", polarisation_first=True)
    assert np.array_equal(recording.samples, as_complex(parts))


def test_an_unknown_instrument_is_a_warning(parts, write_dada):
    with pytest.warns(ipfb.Assumption, match="INSTRUMENT Ours has no known layout"):
        ipfb.read_dada(write_dada("a.dada", parts, **KEYS, INSTRUMENT="Ours"))


def test_real_samples_stay_real(parts, write_dada):
    samples = ipfb.read_dada(write_dada("a.dada", parts[..., 0], **{**KEYS, "NDIM": 1})).samples
    assert samples.dtype == np.float32
    assert np.array_equal(samples, parts[..., 0])


def test_a_file_is_inverted_with_what_its_header_says(parts, write_dada):
    path = write_dada("a.dada", parts, **KEYS, OS_FACTOR="4/3", OBS_OFFSET=128 * 3)
    spectra = as_complex(parts)
    expected = ipfb.invert(spectra, first_spectrum=3, **BANK)
    for source in (path, str(path), [path], ipfb.read_dada(path)):
        assert np.array_equal(ipfb.invert(source, **BANK), expected)
    spectra[:, [3, 9]] = 0
    assert np.array_equal(
        ipfb.invert(path, zap_channels=[3, 9], **BANK), ipfb.invert(spectra, first_spectrum=3, **BANK)
    )


def test_samples_that_are_not_the_files_are_not_taken_for_it(parts, write_dada):
    path = write_dada("a.dada", parts, **KEYS)
    whole = ipfb.read_dada(path)
    for recording in (ipfb.read_dada(path, 1), dataclasses.replace(whole, samples=2 * whole.samples)):
        with pytest.raises(ipfb.Error, match="not the whole of a recording"):
            ipfb.invert(recording, **BANK)
    with pytest.raises(ValueError, match="read-only"):
        whole.samples[0] = 0


def test_what_cannot_be_read_is_refused(parts, write_dada, tmp_path):
    np.save(tmp_path / "a.npy", as_complex(parts))
    path = write_dada("a.dada", parts, **KEYS)
    refusals = [
        ((tmp_path / "absent.dada",), "absent.dada"),
        ((tmp_path / "a.npy",), "numpy.load"),
        (([],), "no files"),
        ((path, 1001), "1000 times"),
        ((path, -1), "zero or more"),
        ((write_dada("b.dada", parts, **{**KEYS, "NBIT": 3}),), "NBIT"),
    ]
    for arguments, message in refusals:
        with pytest.raises(ipfb.Error, match=message):
            ipfb.read_dada(*arguments)
