"""Memory for results.

The system clears new memory, which adds a tenth or more to an inversion. So the last large result to be dropped
leaves its memory for the next. The system is told that it may take that back whenever it needs it.
"""

import contextlib
import mmap
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE = 64

# The C library reuses smaller blocks by itself.
_LARGE_BYTES = 32 << 20

spare: deque[mmap.mmap] = deque(maxlen=1)


def _keep(mapping: mmap.mmap) -> None:
    # Memory that the system could not take back is not kept.
    with contextlib.suppress(OSError):
        mapping.madvise(mmap.MADV_FREE)
        spare.append(mapping)


def _mapping(size: int) -> mmap.mmap:
    with contextlib.suppress(IndexError):
        if size <= len(mapping := spare.pop()) <= 2 * size:
            return mapping
    mapping = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


def allocate(size: int) -> NDArray[np.uint8]:
    """Bytes of any value that start a cache line, which the engines write fastest."""
    if size < _LARGE_BYTES:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % _CACHE_LINE :][:size]
    mapping = _mapping(size)
    memory = np.frombuffer(mapping, np.uint8, size)
    # Every view of the result keeps this array alive.
    weakref.finalize(memory, _keep, mapping).atexit = False
    return memory
