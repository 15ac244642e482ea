"""Fits a user's inversion into the sweeps."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays
from ._arguments import Assumption
from ._arrays import Samples
from ._native import Error
from ._samples import invert, plan

Inversion = Callable[[NDArray[np.complex64]], ArrayLike]

# Any inversion of the same channels is far above this, however impure, and anything else is far below.
_LEAST_CORRELATION = 0.3


def _call(function: Inversion, spectra: NDArray[np.complex64], outputs: int) -> Samples:
    samples = np.asarray(function(spectra))
    if samples.dtype.kind != "c" or samples.ndim == 0 or samples[:1].size != outputs:
        wanted = "[time]" if outputs == 1 else f"[time, {outputs}]"
        raise Error(f"the function gave {samples.dtype} of shape {samples.shape}: it must give complex {wanted}")
    return samples.reshape(len(samples), outputs)


def _lead(theirs: Samples, ours: Samples) -> int:
    """The index in `theirs` of the sample that is first in `ours`."""
    length = 1 << (len(theirs) + len(ours)).bit_length()
    theirs, ours = (samples.astype(np.complex128) for samples in (theirs, ours))
    correlation = abs(np.fft.ifft(np.fft.fft(theirs, length) * np.fft.fft(ours, length).conj()))
    if not correlation.max() > _LEAST_CORRELATION * np.linalg.norm(theirs) * np.linalg.norm(ours):
        raise Error(
            "what the function gives is not an inversion of these spectra at any delay: check its channel order, "
            "its zero frequency (dc), and that its samples are finite"
        )
    lead = int(correlation.argmax())
    return lead if lead < len(theirs) else lead - length


def adapt(function: Inversion, settings: Mapping[str, Any]) -> Callable[[NDArray[np.uint8]], NDArray[np.uint8]]:
    """Finds the function's delay on noise, and gives one that returns just the samples that ipfb's would."""
    sizes = plan(**settings)
    outputs, ends = sizes["output_channels"], 2 * sizes["overlap"]
    channels, hop = outputs * sizes["channels_joined"], sizes["fft_length"] - ends
    noise = np.random.default_rng(1).standard_normal((ends + 3 * hop, 2 * channels), np.float32).view(np.complex64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Assumption)
        ours = invert(noise, **settings).reshape(-1, outputs)
    lead = _lead(_call(function, noise, outputs)[:, 0], ours[:, 0])

    def aligned(memory: NDArray[np.uint8]) -> NDArray[np.uint8]:
        spectra = memory.view(np.complex64).reshape(-1, channels)
        wanted = (len(spectra) - ends) // hop * sizes["block_samples"]
        samples = _call(function, spectra, outputs)
        if lead < 0 or lead + wanted > len(samples):
            raise Error(
                f"from {len(spectra)} spectra the function gave samples {-lead} to {len(samples) - lead}, and the "
                f"settings describe 0 to {wanted}: give purity the function's own fft_length and overlap"
            )
        return _arrays.as_bytes(np.require(samples[lead : lead + wanted], np.complex64, ["C", "A"]))

    return aligned
