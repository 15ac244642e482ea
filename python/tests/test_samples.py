import doctest
import sys
import threading
import time
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import ipfb

SMALL = {"preset": "ska-low", "channels": 32}


def error_db(found, expected):
    return 20 * np.log10(np.linalg.norm(found - expected) / np.linalg.norm(expected))


@pytest.mark.parametrize("module", [ipfb, ipfb._samples, ipfb._judging])
def test_the_examples_in_docstrings_hold(module):
    result = doctest.testmod(module)
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize(("method", "limit_db"), [("fft", -70), ("dual", -120)])
@pytest.mark.parametrize("preset", ["ska-low", "ska-mid"])
@pytest.mark.parametrize("polarisations", [(), (1,), (2,)])
def test_noise_comes_back(noise, method, limit_db, preset, polarisations):
    settings = {"preset": preset, "channels": 128, "method": method}
    series = noise(300_000, *polarisations)
    output = ipfb.invert(ipfb.channelize(series, **settings), **settings)
    start = ipfb.plan(**settings)["start_sample"]
    assert (output.dtype, output.shape[1:]) == (np.complex64, polarisations)
    assert error_db(output, series[start : start + len(output)]) < limit_db


def test_the_channelizer_follows_its_equation(noise):
    taps, series = ipfb.design("single-stage", channels=8, oversampling=Fraction(4, 3)), noise(400).astype(complex)
    times = 6 * 5 + np.arange(len(taps))
    expected = 8 * np.exp(-2j * np.pi * np.outer(np.arange(8), times) / 8) @ (taps * series[times])
    bank = {"channelizer": "low", "channels": np.int64(8), "oversampling": "4/3", "filter": taps}
    assert error_db(ipfb.channelize(series, **bank)[5], expected) < -120
    assert error_db(ipfb.channelize(series, engine="reference", **bank)[5], expected) < -270


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_real_samples_keep_half_the_channels(noise, dtype):
    series = (20 * noise(5000).real).astype(dtype)
    whole = ipfb.channelize(series.astype(complex), **SMALL)
    assert np.array_equal(ipfb.channelize(series, **SMALL), whole[:, :16])


def test_several_channels_are_split_and_joined_apart(noise):
    series = noise(20_000, 3, 2)
    spectra = ipfb.channelize(series, **SMALL)
    assert error_db(ipfb.channelize(series, engine="reference", **SMALL), spectra) < -120
    output, start = ipfb.invert(spectra, **SMALL), ipfb.plan(**SMALL)["start_sample"]
    assert error_db(output, series[start : start + len(output)]) < -70


def unaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">c8"),
    "double": lambda array: array.astype(np.complex128),
    "extended": lambda array: array.astype(np.clongdouble),
    "unaligned": unaligned,
    "read-only": lambda array: np.broadcast_to(array, array.shape),
    "lists": lambda array: array.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(noise, layout):
    series, spectra = noise(300_000, 2), noise(9000, 32, 2)
    assert np.array_equal(ipfb.channelize(LAYOUTS[layout](series), **SMALL), ipfb.channelize(series, **SMALL))
    assert np.array_equal(ipfb.invert(LAYOUTS[layout](spectra), **SMALL), ipfb.invert(spectra, **SMALL))


@pytest.mark.parametrize(("layout", "most_bytes"), [(np.asarray, 1 << 17), (np.asfortranarray, 20 << 20)])
def test_only_what_must_be_is_copied_and_a_little_at_a_time(noise, layout, most_bytes):
    spectra = layout(noise(300_000, 32))
    out = ipfb.invert(spectra, **SMALL)
    tracemalloc.start()
    assert ipfb.invert(spectra, out=out, threads=2, **SMALL) is out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most_bytes < spectra.nbytes / 3


def test_a_results_memory_is_used_again_only_when_no_view_of_it_is_left(noise):
    spectra = noise(300_000, 32)
    view = ipfb.invert(spectra, **SMALL)[1000:].real[::2]
    kept, address = view.copy(), view.ctypes.data - 8000
    other = ipfb.invert(2 * spectra, **SMALL)
    assert np.array_equal(view, kept)
    del view
    again = ipfb.invert(2 * spectra, **SMALL)
    assert again.ctypes.data == address
    assert np.array_equal(again, other)


def test_other_threads_run_during_an_inversion(noise):
    spectra, go, seen = noise(1600, 32), threading.Event(), []
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    inverter = ipfb.Inverter(**SMALL)
    inverter.push(spectra)
    native, memory = inverter._native, spectra.reshape(-1).view(np.uint8)
    buffer = np.empty(8 * native.samples_from(len(spectra)), np.uint8)
    interval, deadline = sys.getswitchinterval(), time.monotonic() + 60
    # With so long an interval the watcher can run only when a call lets go of the GIL, however late it is scheduled.
    sys.setswitchinterval(1000)
    try:
        watcher.start()
        go.set()
        while not seen and time.monotonic() < deadline:
            native.push(memory, buffer)
        has_run = bool(seen)
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert has_run


def test_a_plan_for_taps_starts_where_their_inversion_does(noise):
    bank = {**SMALL, "method": "dual"}
    taps = ipfb.design("single-stage", channels=32, oversampling="4/3", taps_per_channel=20)
    series = noise(60_000)
    back = ipfb.invert(ipfb.channelize(series, filter=taps, **bank), filter=taps, **bank)
    start = ipfb.plan(filter=taps, **bank)["start_sample"]
    assert start != ipfb.plan(**bank)["start_sample"]
    assert abs(back - series[start : start + len(back)]).max() < 1e-4


@pytest.mark.parametrize("method", ["fft", "dual"])
def test_a_stream_gives_the_same_bits_however_it_is_cut(noise, method):
    spectra, inverter = noise(2000, 32, 2), ipfb.Inverter(method=method, **SMALL)
    pieces = [inverter.push(piece) for piece in np.split(spectra, [0, 1, 255, 256, 256, 300, 1400])]
    assert np.array_equal(np.concatenate(pieces), ipfb.invert(spectra, method=method, **SMALL))
    with pytest.raises(ipfb.Error, match="use a new Inverter"):
        inverter.push(spectra[:, :16])


def test_what_is_assumed_is_said_at_the_callers_line(noise):
    with pytest.warns(ipfb.Assumption) as caught:
        ipfb.invert(noise(300, 32), channels=32, oversampling="4/3")
    assert any("no taps" in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fft_lenght": 64}, "did you mean fft_length"),
        ({"fft_length": 100}, "the nearest value that works is 104"),
        ({"fft_length": [64, 128]}, "give one value"),
        ({"fft_length": 4096}, "less than one block"),
        ({"overlap": -4}, "overlap cannot be -4"),
        ({"dm": float("nan")}, "finite"),
        ({"seed": 1}, "no effect here"),
        ({"engine": "gpu"}, "use one of reference"),
        ({"threads": 0}, "give 1 or more"),
        ({"method": "dual", "output_channels": 2}, "use --method fft"),
        ({"filter": "absent.txt"}, "absent.txt"),
        ({"filter": np.ones((2, 50))}, "one vector"),
        ({"filter": [1j, 2j]}, "real taps"),
        ({"out": np.empty(3, np.complex64)}, r"shape \(3840,\)"),
    ],
)
def test_bad_settings_have_the_command_lines_messages(noise, settings, message):
    with pytest.raises(ipfb.Error, match=message):
        ipfb.invert(noise(300, 32), **SMALL, **settings)


def test_bad_samples_are_named(noise):
    series, spectra = noise(900_000, 2), noise(30_000, 32, 2)
    series[800_000, 1] = spectra[20_000, 7, 1] = np.nan
    refusals = [
        (ipfb.channelize, series, "time 800000, channel 0, polarisation 1 is NaN"),
        (ipfb.channelize, series[:10], "one spectrum needs"),
        (ipfb.channelize, series.T, "1 or 2 polarisations"),
        (ipfb.channelize, np.ma.masked_invalid(series), "masked"),
        (ipfb.channelize, ["a"] * 1000, "give complex64"),
        (ipfb.invert, spectra, "time 20000, channel 7, polarisation 1 is NaN"),
        (ipfb.invert, np.asfortranarray(spectra), "time 20000, channel 7"),
        (ipfb.invert, 1e300 * spectra[:300].astype(complex), "too large for single precision"),
        (ipfb.invert, spectra.real, "real"),
        (ipfb.invert, spectra[:, :31], "31 channels"),
        (ipfb.invert, spectra[:, :0], "0 channels"),
        (ipfb.invert, spectra[0, 0], "channelized data are"),
    ]
    for function, samples, message in refusals:
        with pytest.raises(ipfb.Error, match=message):
            function(samples, **SMALL)


def test_a_fitted_taper_follows_the_margin_and_weights_each_bin():
    band = {**SMALL, "kept_channels": 27}
    fitted = {**band, "spectral_taper": "fitted", "margin_db": 3}
    weights = ipfb.design("taper", **fitted)
    kept = np.mean(weights**2) / np.sqrt(np.mean(weights**4))
    assert ipfb.plan(**fitted)["signal_to_noise_kept"] == pytest.approx(kept, abs=1e-4)
    assert weights.sum() < ipfb.design("taper", **band).sum()
    tone = np.exp(2j * np.pi * (150 / 192 - 13.5) / 32 * np.arange(20_000))
    output = ipfb.invert(ipfb.channelize(tone, **fitted), **fitted)
    assert abs(output[len(output) // 3]) == pytest.approx(weights[150], abs=1e-3)
    with pytest.raises(ipfb.Error, match="only with --spectral-taper fitted"):
        ipfb.plan(margin_db=3, **band)
