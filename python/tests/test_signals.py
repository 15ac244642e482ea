import numpy as np
import pytest

import ipfb

SMALL = {"preset": "ska-low", "channels": 32}


def test_signals_are_what_their_names_say():
    tone = ipfb.generate("tone", frequency=0.125, samples=1000)
    assert tone == pytest.approx(np.exp(0.25j * np.pi * np.arange(1000)), abs=1e-6)
    impulses = ipfb.generate("impulse", position=3, count=3, spacing=10, samples=50)
    assert np.flatnonzero(impulses).tolist() == [3, 13, 23]
    noise = ipfb.generate("noise", polarisations=2, samples=100_000, seed=3)
    assert np.cov(noise.T) == pytest.approx(np.eye(2), abs=0.02)
    assert not np.array_equal(noise, ipfb.generate("noise", polarisations=2, samples=100_000))


def test_an_inversion_is_graded_whatever_its_delay_and_gain(tmp_path):
    stimulus = ipfb.generate("impulse", count=4, **SMALL)
    output = 2j * ipfb.invert(ipfb.channelize(stimulus, **SMALL), **SMALL)[7:]
    report = ipfb.grade(output, stimulus)
    assert report.passed
    assert report["delay"] == pytest.approx(ipfb.plan(**SMALL)["start_sample"] + 7, abs=0.01)
    assert (report["gain"], report["phase_rad"]) == pytest.approx((2, np.pi / 2), abs=1e-3)
    np.save(tmp_path / "output.npy", output)
    assert ipfb.grade(tmp_path / "output.npy", stimulus)["temporal"] == report["temporal"]
    assert ipfb.grade(output[:, None, None], stimulus)["temporal"] == report["temporal"]


def test_an_echo_fails_its_grade():
    stimulus = ipfb.generate("impulse", count=4, **SMALL)
    report = ipfb.grade(stimulus + 0.01 * np.roll(stimulus, 300), stimulus)
    assert not report
    assert report["temporal"]["worst_max_db"] == pytest.approx(-40, abs=0.1)


def test_one_stimulus_tests_impulses_and_tones_and_a_ruined_output_is_named():
    stimulus = ipfb.generate("combined", count=2, **SMALL)
    report = ipfb.grade(np.asarray(stimulus), stimulus)
    assert report.passed
    assert (report["temporal"]["positions"], report["spectral"]["tones"]) == (64, 5)
    report = ipfb.grade(np.conj(stimulus), stimulus)
    assert not report
    assert report["looks"] == "conjugated"


def test_every_channel_and_polarisation_is_graded():
    stimulus = ipfb.generate("tone", output_channels=4, **SMALL)
    output = ipfb.invert(ipfb.channelize(stimulus, **SMALL), output_channels=4, **SMALL)
    assert ipfb.grade(output, stimulus).passed
    assert ipfb.grade(np.roll(output, 1, axis=1), stimulus)["looks"] == "misordered"
    stimulus = ipfb.generate("comb", count=2, polarisations=2, **SMALL)
    assert ipfb.grade(np.asarray(stimulus), stimulus).passed
    assert not ipfb.grade(np.asarray(stimulus) * np.array([1, 0.9]), stimulus)


def test_an_allowance_for_an_early_time_stamp_needs_a_time_stamp():
    stimulus = ipfb.generate("comb", count=2, **SMALL)
    with pytest.raises(ipfb.Error, match=r"stamp.early has no effect"):
        ipfb.grade(np.asarray(stimulus), stimulus, stamp_early=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ipfb.generate("hum"), "no signal 'hum'"),
        (lambda: ipfb.generate("noise", frequency=0.1), "frequency has no effect"),
        (lambda: ipfb.generate("noise", threads=2), "threads has no effect"),
        (lambda: ipfb.generate("noise", samples=-1), "-1"),
        (lambda: ipfb.grade(np.ones(9), ipfb.generate("tone", **SMALL)[1:]), "no description"),
        (lambda: ipfb.grade(np.ones(9), ipfb.generate("tone", **SMALL), positions=3), "positions has no effect"),
        (lambda: ipfb.precision(formats="int99", **SMALL), "int99"),
        (lambda: ipfb.precision(engine="reference", **SMALL), "engine has no effect"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(ipfb.Error, match=message):
        call()
