"""Inverts oversampled polyphase filterbanks, and judges the result for agreement, purity and speed.

Settings are keywords with the command line's names, so ``--fft-length 512`` is ``fft_length=512`` and
``--no-deripple`` is ``deripple=False``. ``filter`` takes a file's name or the taps themselves. ``engine``,
``threads``, ``simd``, ``device`` and ``batch_blocks`` say how the work is done. Every function releases the GIL.

    >>> import ipfb, numpy as np
    >>> x = np.exp(0.3j * np.arange(100_000))
    >>> y = ipfb.invert(ipfb.channelize(x, preset="ska-low"), preset="ska-low", method="dual")
    >>> start = ipfb.plan(preset="ska-low", method="dual")["start_sample"]
    >>> bool(abs(y - x[start : start + len(y)]).max() < 1e-5)
    True
"""

from ._arguments import Assumption
from ._dada import Recording, read_dada
from ._judging import Report, precision, purity, tune, tune_kernels, verify
from ._native import VERSION, Error
from ._samples import Inverter, channelize, design, invert, plan
from ._signals import generate, grade

__version__ = VERSION

__all__ = [
    "Assumption",
    "Error",
    "Inverter",
    "Recording",
    "Report",
    "channelize",
    "design",
    "generate",
    "grade",
    "invert",
    "plan",
    "precision",
    "purity",
    "read_dada",
    "tune",
    "tune_kernels",
    "verify",
]
