"""Judges inversions, and shows the verdicts."""

import base64
import html
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from . import _arguments, _function, _native
from ._arguments import Path


class Report(Mapping[str, Any]):
    """Verdicts and measurements, under the keys that ``--json`` gives. A notebook shows them with their plots."""

    def __init__(self, native: _native.Report, call: str) -> None:
        self._native = native
        self._call = call
        self._passed, facts, self._text = native.contents()
        self._facts: dict[str, Any] = json.loads(facts)

    @property
    def passed(self) -> bool:
        """Whether something ran, and nothing failed."""
        return self._passed

    @cached_property
    def plots(self) -> dict[str, str]:
        """Each plot as SVG, by name."""
        files = self._native.files(self._call)
        return {name[len("plots/") : -len(".svg")]: svg.decode() for name, svg in files if name.endswith(".svg")}

    @property
    def junit(self) -> str:
        """The verdicts as JUnit XML, as ``--junit`` writes them."""
        return self._native.junit(self._call.partition("(")[0])

    def save(self, folder: Path, *, force: bool = False) -> None:
        """Writes the report, its tables and its plots, as ``--out`` does. Files that exist stay unless `force`."""
        self._native.save(self._call, folder, force)

    def __getitem__(self, key: str) -> Any:
        return self._facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        images = (
            f'<img alt="{html.escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'
            for name, svg in self.plots.items()
        )
        return f"<pre>{html.escape(self._text)}</pre>{''.join(images)}"


def describe_call(name: str, keywords: Mapping[str, Any]) -> str:
    """The call that repeats a run, for its report."""
    given = (f"{key}={value!r:.200}" for key, value in keywords.items() if value is not None)
    return f"ipfb.{name}({', '.join(given)})"


def purity(case: Path | None = None, *, engine: str | _function.Inversion | None = None, **settings: Any) -> Report:
    """Sweeps impulses and tones through a channelizer and an inversion, and judges them against the limits.

    >>> round(purity(preset="ska-low")["temporal"]["worst_max_db"], 1)
    -75.5

    Args:
        case: A TOML file that holds a purity case. Keywords override it.
        engine: An engine's name, or your own inversion: a function from complex64 `[time, channel]` to complex
            `[time]`. Each call is a whole stream. Its delay is found first, and its gain does not matter. Give its
            ``fft_length`` and ``overlap``, so that the sweeps cover its period. Unless ``threads`` is given, it is
            called from one thread at a time.
        **settings: Any settings, and the keys of a purity case, such as ``positions``, ``sweeps``, ``requirements``
            and ``margin_db``.

    Raises:
        Error: The settings cannot work. Whatever your function raises is passed on as it is.
    """
    call = describe_call("purity", {"case": case, "engine": engine, **settings})
    if not callable(engine):
        arguments = _arguments.check({"engine": engine, **settings}, is_purity=True)
        return Report(_native.purity(arguments, case, None), call)
    _arguments.refuse("your own inversion, whose settings must be keywords", {"case": case}, ["case"])
    arguments = _arguments.check(settings, is_purity=True)
    of_inversion = {*_native.setting_keys(), *_arguments.HARDWARE}
    if settings.get("spectral_taper") == "fitted":
        of_inversion.update(_arguments.AIMS)
    function = _function.adapt(engine, {key: value for key, value in settings.items() if key in of_inversion})
    return Report(_native.purity(arguments, None, function), call)


def verify(
    cases: Path | Iterable[Path] | None = None,
    *,
    only: str | Iterable[str] | None = None,
    engine: str | Iterable[str] | None = None,
    against: Path | None = None,
    show_all: bool = False,
    **settings: Any,
) -> Report:
    """Runs cases on every available engine. Nothing is written unless the report is saved.

    Args:
        cases: TOML files, or folders of them; by default the built-in cases.
        only: Run only the cases whose names hold this text, or any of these.
        engine: Run only these engines, which must be available.
        against: Earlier results: a folder that a report was saved in, or its JSON. A case that has lost margin fails,
            and ``report["changes"]`` has what changed.
        show_all: Show a line for every case on every engine, and not only for those that failed.
        **settings: Settings that override the cases' own.

    Raises:
        Error: A case cannot be read or cannot work, or none could run.
    """
    _arguments.refuse("verify", settings, _arguments.AIMS)
    paths, texts, engines = (_arguments.listed(values) for values in (cases, only, engine))
    given = {"cases": paths or None, "only": only, "engine": engine, "against": against}
    call = describe_call("verify", {**given, **settings})
    return Report(_native.verify(_arguments.check(settings), paths, texts, engines, against, show_all), call)


def tune(case: Path | None = None, *, any_method: bool = False, **settings: Any) -> Report:
    """Finds the fastest block sizes that meet the limits, as ``ipfb tune`` does.

    ``report["winner"]`` has the settings that won, and ``report["case"]`` is a case file with them.

    Args:
        case: A TOML file that holds a purity case. Keywords override it.
        any_method: Search both methods, and not only the one in the settings.
        **settings: Any settings, and the keys of a purity case, such as ``margin_db``.

    Raises:
        Error: The settings cannot work.
    """
    call = describe_call("tune", {"case": case, "any_method": any_method or None, **settings})
    return Report(_native.tune(_arguments.check(settings, is_purity=True), case, any_method), call)


def tune_kernels(*variants: str, **settings: Any) -> Report:
    """Finds and remembers the ``cuda`` engine's fastest kernels for a shape, as ``ipfb tune --kernels`` does.

    Args:
        *variants: Those to try in place of the usual ones, such as ``"along.columns=4,along.threads=512"``.
        **settings: Any settings.

    Raises:
        Error: The settings cannot work, or there is no GPU.
    """
    settings = {"engine": "cuda", **settings}
    call = describe_call("tune_kernels", settings)
    return Report(_native.tune_kernels(_arguments.check(settings), list(variants)), call)


def precision(
    case: Path | None = None,
    *,
    points: str | Iterable[str] | None = None,
    formats: str | Iterable[str] | None = None,
    together: Mapping[str, str] | None = None,
    level_db: float | None = None,
    max_loss_percent: float | None = None,
    **settings: Any,
) -> Report:
    """Finds the fewest bits that each point of the signal path needs, as ``ipfb precision`` does.

    Args:
        case: A TOML file that holds a purity case. Keywords override it.
        points: The points that are rounded, each alone; by default all.
        formats: The formats that each is rounded to, such as ``"int8"`` or ``"bf16"``; by default all the usual.
        together: Check only these formats, all at once, such as ``{"channels": "int8", "output": "f16"}``.
        level_db: The RMS of noise relative to full scale; by default the best for each format.
        max_loss_percent: The most signal-to-noise ratio that may be lost; by default 0.1.
        **settings: Any settings, and the keys of a purity case, such as ``margin_db``.

    Raises:
        Error: The settings cannot work.
    """
    _arguments.refuse("precision", settings, ["engine"])
    aims = {
        "points": _arguments.listed(points) or None,
        "formats": _arguments.listed(formats) or None,
        "together": together,
        "level_db": level_db,
        "max_loss_percent": max_loss_percent,
    }
    given = _arguments.to_json({key: value for key, value in aims.items() if value is not None})
    arguments = _arguments.check(settings, is_purity=True)
    call = describe_call("precision", {"case": case, **aims, **settings})
    return Report(_native.precision(arguments, case, given), call)
