"""Reads DADA recordings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os.path import abspath
from typing import Any

from numpy.typing import NDArray

from . import _arrays
from ._arguments import Path, listed
from ._native import Error, FileReader

Files = tuple[list[Path], list[Path], bool, bool, Path | None]


def files(
    paths: Path | Iterable[Path],
    weights: Path | Iterable[Path] | None = None,
    no_weights: bool = False,
    polarisation_first: bool = False,
    header: Path | None = None,
) -> Files:
    """Names a recording for the library."""
    if no_weights and weights is not None:
        raise Error("both weights and no_weights are given: drop one")
    return listed(paths), listed(weights), no_weights, polarisation_first, header


@dataclass(frozen=True, eq=False)
class Recording:
    """Samples from DADA files, with what their header says.

    Attributes:
        samples: `[time, channel, polarisation]`, with any scale taken out. It is read-only; copy it to change it.
        header: The keys of the first file, as text.
        start_utc: The time of the first of these samples, to the picosecond, if the header gives one.
        sample_time_us: From one time to the next, if the header gives it.
    """

    samples: NDArray[Any] = field(repr=False)
    header: dict[str, str] = field(repr=False)
    start_utc: str | None
    sample_time_us: float | None
    _files: Files | None = field(default=None, init=False, repr=False)


def read_dada(
    paths: Path | Iterable[Path],
    start: int = 0,
    count: int | None = None,
    *,
    weights: Path | Iterable[Path] | None = None,
    no_weights: bool = False,
    polarisation_first: bool = False,
    header: Path | None = None,
) -> Recording:
    """Reads a recording in time order, whatever its layout on disk.

    Args:
        paths: One file, or those of one observation in any order.
        start: The first time that is read.
        count: The most times that are read; by default all.
        weights: The files of packet scales, for the SKA's voltage recorder.
        no_weights: Read that recorder's integers with no scales.
        polarisation_first: Polarisation comes before channel: in plain DADA, or in that recorder's packets of 2023.
        header: The file that holds the samples' header. By default it is their own, or has their name with `.hdr`.

    Raises:
        Error: A file cannot be read.
    """
    if min(start, count or 0) < 0:
        raise Error(f"start is {start} and count is {count}: give zero or more")
    source = files(paths, weights, no_weights, polarisation_first, header)
    reader = FileReader(source, start)
    times, channels, polarisations, bits = reader.shape
    wanted = times - start if count is None else min(count, times - start)
    samples: NDArray[Any] = _arrays.result((wanted, channels, polarisations), bits)
    reader.read(_arrays.as_bytes(samples))
    samples = samples.real if reader.is_real else samples
    samples.flags.writeable = False
    keys = {key.upper(): value for key, value in reversed(reader.header)}
    recording = Recording(samples, dict(reversed(keys.items())), reader.start_utc, reader.sample_time_us)
    if wanted == times:
        data, scales = ([abspath(path) for path in named] for named in source[:2])
        anywhere = (data, scales, no_weights, polarisation_first, header and abspath(header))
        object.__setattr__(recording, "_files", anywhere)
    return recording
