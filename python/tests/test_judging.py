import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import ipfb

SMALL = {"preset": "ska-low", "channels": 32, "deripple": False}


def textbook(spectra, length=256, overlap=48, tapered=True):
    """An inversion at 4/3 with no deripple, and with a gain and a first sample of its own."""
    channels, kept = spectra.shape[1], length * 3 // 4
    edge = np.sin(np.pi * np.arange(overlap) / (2 * overlap - 1)) ** 2 if tapered else np.ones(overlap)
    window, dropped = np.r_[edge, np.ones(length - 2 * overlap), edge[::-1]], channels * overlap * 3 // 4
    blocks = [np.zeros(1000)]
    for start in range(0, len(spectra) - length + 1, length - 2 * overlap):
        bins = np.fft.fft(spectra[start : start + length].T * window)[:, np.arange(-kept // 2, kept // 2)]
        blocks.append(np.fft.ifft(np.roll(bins.ravel(), -kept // 2))[dropped:-dropped])
    return 3j * np.concatenate(blocks)


def figures(report):
    return [
        report["temporal"]["worst_max_db"],
        report["temporal"]["worst_total_db"],
        report["spectral"]["worst_max_db"],
    ]


def test_a_function_is_judged_as_an_engine_is():
    theirs, ours = ipfb.purity(engine=textbook, seed=2, **SMALL), ipfb.purity(**SMALL)
    assert theirs.passed
    assert theirs["temporal"]["positions"] == ours["temporal"]["period"]
    assert figures(theirs) == pytest.approx(figures(ours), abs=0.02)
    assert theirs["outcomes"][0]["engine"] == "python"


def test_a_function_with_a_fault_fails():
    report = ipfb.purity(engine=lambda spectra: textbook(spectra, tapered=False), **SMALL)
    assert not report
    assert figures(report) == pytest.approx(figures(ipfb.purity(taper="none", **SMALL)), abs=0.02)


def test_a_function_is_judged_on_a_partial_band():
    settings = {"preset": "ska-low", "channels": 32, "kept_channels": 24}
    theirs = ipfb.purity(engine=lambda spectra: ipfb.invert(spectra, **settings), positions=8, threads=2, **settings)
    assert figures(theirs) == pytest.approx(figures(ipfb.purity(positions=8, **settings)), abs=1e-6)


def test_a_functions_own_exception_comes_through():
    calls = []

    def tiring(spectra):
        calls.append(len(spectra))
        return textbook(spectra) if len(calls) < 5 else {}["tired"]

    with pytest.raises(KeyError, match="tired"):
        ipfb.purity(engine=tiring, **SMALL)
    assert len(calls) == 5


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda spectra: None, "must give complex"),
        (lambda spectra: spectra, "must give complex"),
        (lambda spectra: textbook(spectra[:, ::-1]), "not an inversion"),
        (lambda spectra: np.nan * textbook(spectra), "not an inversion"),
        (lambda spectra: textbook(spectra, 512, 96), "own fft_length and overlap"),
    ],
)
def test_a_function_that_is_no_such_inversion_is_refused(function, message):
    with pytest.raises(ipfb.Error, match=message):
        ipfb.purity(engine=function, **SMALL)


def test_a_notebook_gets_the_plots_and_the_text_stays_text(tmp_path):
    (tmp_path / "case.toml").write_text('name = "<script>x</script>"\nkind = "purity"\npreset = "ska-low"')
    report = ipfb.verify(tmp_path / "case.toml", engine="cpu", channels=32)
    page = report._repr_html_()
    images = [base64.b64decode(text).decode() for text in re.findall(r'base64,([^"]*)"', page)]
    assert images == list(report.plots.values())
    assert len(images) == 6
    assert all(image.startswith("<svg") for image in images)
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_report_is_saved_and_replaces_nothing(tmp_path):
    report = ipfb.purity(**SMALL)
    report.save(tmp_path / "review")
    assert json.loads((tmp_path / "review/results.json").read_text()) == dict(report)
    assert "ipfb.purity(preset=" in (tmp_path / "review/report.html").read_text()
    with pytest.raises(ipfb.Error, match="exists"):
        report.save(tmp_path / "review")
    report.save(tmp_path / "review", force=True)


def test_built_in_cases_are_chosen_by_name():
    report = ipfb.verify(only=["round-trip/any-filter", "known-bad/no-taper"], engine=["cpu", "reference"])
    assert report.passed
    assert repr(report).endswith("8 passed, 2 failed as expected")
    with pytest.raises(ipfb.Error, match="no case's name holds"):
        ipfb.verify(only="nothing")


def test_a_case_file_is_judged_and_compared_with_earlier_results(tmp_path):
    case = tmp_path / "ours.toml"
    case.write_text("kind = 'purity'\npreset = 'ska-low'\nchannels = 16\nsweeps = 'impulses'\nengines = 'cpu'")
    ipfb.purity(case).save(tmp_path / "old")
    assert ipfb.verify(case, against=tmp_path / "old")
    worse = ipfb.verify(case, against=tmp_path / "old", overlap=32, show_all=True)
    assert [change["trend"] for change in worse["changes"]["checks"]] == ["lost"]
    assert "lost margin" in ElementTree.fromstring(worse.junit).find(".//failure").get("message")
    assert not ipfb.precision(case, together={"channels": "int3"})
    assert ipfb.tune(case)["case"].startswith('name = "ours-tuned"')
    with pytest.raises(ipfb.Error, match="case has no effect"):
        ipfb.purity(case, engine=lambda spectra: spectra)


def test_taps_from_an_array_are_in_the_report(tmp_path):
    taps = np.sinc(np.arange(-96, 97) / 12) * np.kaiser(193, 7)
    ipfb.purity(preset="ska-low", channels=16, filter=taps, sweeps="impulses").save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "filter = &quot;taps-" in page
    assert f"\n{float(taps[90])!r}\n" in page


def test_the_settings_that_win_a_search_have_the_margin():
    report = ipfb.tune(preset="ska-low", channels=16, margin_db=3)
    sizes = {key: report["winner"][key] for key in ("fft_length", "overlap", "taper_edge")}
    assert ipfb.purity(preset="ska-low", channels=16, margin_db=3, **sizes).passed
    assert not ipfb.tune(preset="ska-low", channels=16, margin_db=100)


def test_too_few_bits_fail_and_enough_pass():
    assert not ipfb.precision(preset="ska-low", channels=16, together={"channels": "int3"})
    report = ipfb.precision(preset="ska-low", channels=16, points="channels", formats=["int3", "int16"])
    assert report.passed
    assert "int16" in repr(report)


def test_only_an_engine_with_variants_has_kernels_to_tune():
    with pytest.raises(ipfb.Error, match="cpu has no variants"):
        ipfb.tune_kernels("along.columns=4", engine="cpu", channels=16)
