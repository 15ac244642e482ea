"""Turns keywords into the library's settings."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._native import Arguments, Error

Path = str | os.PathLike[str]

HARDWARE = ("engine", "threads", "simd", "device", "batch_blocks")
AIMS = ("requirements", "margin_db")
_FILTERS = ("filter", "station_filter")


class Assumption(UserWarning):
    """Something that neither the settings nor the recording said, or samples that were lost."""


def warn(assumptions: Iterable[str], stacklevel: int) -> None:
    """Tells the user each assumption, against the line that is `stacklevel` calls above the caller."""
    for assumption in assumptions:
        warnings.warn(f"assuming that {assumption}", Assumption, stacklevel=stacklevel + 2)


def is_path(value: object) -> bool:
    """Whether it names a file."""
    return isinstance(value, str | os.PathLike)


def listed(values: Any) -> list[Any]:
    """None, one name or several, as a list."""
    return [] if values is None else [values] if is_path(values) else list(values)


def _plain(key: str, value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise Error(f"{key} cannot be {value}: give a finite number")
    return value


def to_json(keywords: Mapping[str, Any]) -> str:
    """Keywords as the library reads them. Paths and fractions are right as text."""
    return json.dumps({key: _plain(key, value) for key, value in keywords.items()}, default=str)


def _taps(value: Any) -> list[float]:
    taps = np.asarray(value)
    if taps.dtype.kind not in "fiu" or taps.squeeze().ndim > 1:
        raise Error(f"the filter is {taps.dtype} of shape {taps.shape}: give real taps as one vector, or a file")
    return [float(tap) for tap in taps.ravel().tolist()]


def check(keywords: Mapping[str, Any], *, is_purity: bool = False) -> Arguments:
    """Checks each keyword's name and type. None stands for the default."""
    given = {key: value for key, value in keywords.items() if value is not None}
    hardware = {key: given.pop(key) for key in HARDWARE if key in given}
    taps = [_taps(given.pop(key)) if key in given and not is_path(given[key]) else None for key in _FILTERS]
    return Arguments(to_json(given), is_purity, taps, **hardware)


def refuse(function: str, keywords: Mapping[str, Any], names: Iterable[str]) -> None:
    """Refuses keywords that would have no effect on a function."""
    for name in names:
        if keywords.get(name) is not None:
            raise Error(f"{name} has no effect on {function}: drop it")
