"""Arrays, streams and files are asked for their phase origin and convention."""

import numpy as np
import pytest

import ipfb

CHANNELS, DECIMATION, CENTRE, OVERLAP = 32, 24, 288, 64
TIMES = np.arange(-CENTRE, CENTRE + 1)
TAPS = np.sinc(TIMES / DECIMATION) * np.blackman(len(TIMES))
BANK = {"preset": "ska-low", "channels": CHANNELS, "filter": TAPS, "fft_length": 256, "overlap": OVERLAP}


@pytest.fixture
def recording(noise):
    """A series and its spectra, straight from the channelizer's equation."""
    series = noise(30_000)
    starts = np.arange(0, len(series) - len(TAPS), DECIMATION)
    mixer = np.exp(-2j * np.pi * np.outer(np.arange(CHANNELS), np.arange(CHANNELS)) / CHANNELS)
    taps = np.arange(len(TAPS))
    sums = (series[starts[:, None] + taps] * TAPS) @ mixer[taps % CHANNELS]
    return series, CHANNELS * sums * mixer[starts % CHANNELS]


def error_db(found, series, lost):
    expected = series[CENTRE + (lost + OVERLAP) * DECIMATION :][: len(found)]
    return 20 * np.log10(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def test_a_late_array_or_file_gets_the_origin_that_it_shows(recording, tmp_path):
    series, spectra = recording
    np.save(tmp_path / "late.npy", spectra[3:])
    for late in (spectra[3:], np.asfortranarray(spectra[3:]), tmp_path / "late.npy"):
        with pytest.warns(ipfb.Assumption, match="as the seams between channels show") as caught:
            assert error_db(ipfb.invert(late, **BANK), series, 3) < -60
        assert [warning.filename for warning in caught] == [__file__]
        assert error_db(ipfb.invert(late, seams=False, **BANK), series, 3) > -10


def test_a_stream_finds_it_however_it_is_cut(recording):
    series, spectra = recording
    inverter = ipfb.Inverter(**BANK)
    with pytest.warns(ipfb.Assumption, match="as the seams") as caught:
        pieces = [inverter.push(piece) for piece in np.split(spectra[1:], [0, 1, 100, 255, 700])]
    assert len(caught) == 1
    assert inverter.plan["mixer_origin"] == -DECIMATION
    assert error_db(np.concatenate(pieces), series, 1) < -60


def test_what_the_seams_contradict_is_refused(recording):
    series, spectra = recording
    with pytest.raises(ipfb.Error, match="--first-spectrum 1 "):
        ipfb.invert(spectra[1:], channelizer="low", **BANK)
    inverter = ipfb.Inverter(**BANK)
    for _ in range(2):
        with pytest.raises(ipfb.Error, match="conjugated or of the other FFT sign"):
            inverter.push(spectra.conj())
    assert error_db(inverter.push(spectra), series, 0) < -60
