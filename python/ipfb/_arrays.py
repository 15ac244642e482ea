"""Passes arrays to the library, and makes those that it fills."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._memory import allocate
from ._native import Error

Samples = NDArray[np.complexfloating[Any, Any]]


def complex_type(bits: int) -> np.dtype[Any]:
    """The type whose parts hold this many bits."""
    return np.dtype(np.complex128 if bits > 32 else np.complex64)


def part_bits(array: NDArray[Any]) -> int:
    """The bits of the float that holds an array's parts."""
    return 32 if np.can_cast(array.dtype, np.complex64) else 64


def numbers(values: Any, dimensions: range, layout: str) -> NDArray[Any]:
    """The values as an array of numbers, whose number of dimensions and any third dimension are checked."""
    if np.ma.is_masked(values):
        raise Error("the array has masked values: say what they are, for example with .filled(0)")
    array = np.asarray(values)
    if array.dtype.kind not in "iufc":
        raise Error(f"the array's type is {array.dtype}: give complex64 or complex128")
    if array.ndim not in dimensions or array.shape[2:] not in ((), (1,), (2,)):
        raise Error(f"the array's shape is {array.shape}, but {layout}, with 1 or 2 polarisations")
    return array


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The memory of an array that is in C order."""
    return array.reshape(-1).view(np.uint8)


def pieces(array: NDArray[Any], dtype: np.dtype[Any], first: int, later: int) -> Iterator[NDArray[Any]]:
    """Runs of times in the library's layout, each copied only if the array's own is another."""
    edges = [0, *range(first, len(array), later), len(array)]
    for start, end in pairwise(edges):
        yield np.require(array[start:end], dtype, ["C", "A"])


def result(shape: tuple[int, ...], bits: int, out: Samples | None = None) -> Samples:
    """An array to be filled: `out`, or a new one."""
    dtype = complex_type(bits)
    if out is None:
        return allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    if not (isinstance(out, np.ndarray) and (out.shape, out.dtype) == (shape, dtype) and out.flags.carray):
        raise Error(f"out must be a writable {dtype} array of shape {shape} in C order")
    return out


def series_shape(times: int, channels: int, polarisations: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of an inversion, which has a dimension for channels only if there are several."""
    return (times, *([channels] if channels > 1 else []), *polarisations)
