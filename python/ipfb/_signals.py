"""Makes test signals, and grades what another implementation makes of them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments, _arrays, _native
from ._arguments import Path
from ._arrays import Samples
from ._judging import Report, describe_call
from ._native import Error

_OUTPUT = "an inversion is [time], [time, channel] or [time, channel, polarisation]"
_OF_SWEEPS = ("sweeps", "positions", "seed", "lost_channels", "lost_spectra", "lost_db")


class Stimulus(np.ndarray[Any, np.dtype[np.complex64]]):
    """Samples that know what :func:`grade` needs. A slice or a copy is another signal, and does not."""

    description: str | None = None


def generate(signal: Literal["impulse", "tone", "noise", "comb", "combined", "pulsar"], /, **settings: Any) -> Samples:
    """Makes a test signal, as ``ipfb generate`` does.

    >>> generate("impulse", samples=5, position=2).real.tolist()
    [0.0, 0.0, 1.0, 0.0, 0.0]

    Args:
        signal: Its kind.
        **settings: The signal's own, such as ``samples``, ``polarisations``, ``frequency`` and ``seed``; and those
            of the filterbank that it is to test.

    Returns:
        complex64 `[time]`, or `[time, polarisation]` if there are two.

    Raises:
        Error: The settings cannot work.
    """
    _arguments.refuse("generate", settings, _arguments.HARDWARE)
    own = {key: settings.pop(key) for key in _native.signal_keys() if key in settings}
    generator = _native.Generator(signal, _arguments.to_json(own), _arguments.check(settings))
    times, polarisations = generator.shape
    samples = _arrays.result((times, polarisations) if polarisations > 1 else (times,), 32)
    generator.fill(_arrays.as_bytes(samples))
    if generator.description is None:
        return samples
    stimulus = samples.view(Stimulus)
    stimulus.description = generator.description
    return stimulus


def grade(
    output: ArrayLike | Path, /, stimulus: Samples | Path, *, stamp_early: float | None = None, **settings: Any
) -> Report:
    """Judges another implementation's inversion of a test signal, as ``ipfb grade`` does.

    Args:
        output: The inversion, or its file. Every channel and polarisation is graded. Its delay and gain are
            found and taken out. Two columns are polarisations, unless there are two ``output_channels``.
        stimulus: What :func:`generate` gave, or a file from ``ipfb generate``.
        stamp_early: How many of its samples early a file's time stamp is known to be.
        **settings: Settings that override those the stimulus was made for, and ``requirements``.

    Raises:
        Error: The output is no inversion of the stimulus, or the settings cannot work.
    """
    _arguments.refuse("grade", settings, [*_arguments.HARDWARE, *_OF_SWEEPS])
    named: Any = stimulus
    description = getattr(stimulus, "description", None)
    if not (description or _arguments.is_path(stimulus)):
        raise Error("the stimulus has no description: give any signal but noise or a pulsar, just as generate gave it")
    graded: Any = output
    if not _arguments.is_path(output):
        array = _arrays.numbers(output, range(1, 4), _OUTPUT)
        if array.shape[1:] == (2,):
            array = array[:, np.newaxis]
        graded = np.require(array.reshape((*array.shape, 1, 1)[:3]), np.complex64, ["C", "A"])
    arguments = _arguments.check(settings, is_purity=True)
    native = _native.grade(graded, (None if description else named, description or ""), stamp_early, arguments)
    return Report(native, describe_call("grade", {"stamp_early": stamp_early, **settings}))
