"""Designs filters, splits series into channels and joins them again."""

import json
import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _arrays, _dada, _native
from ._arguments import Assumption, Path
from ._arrays import Samples
from ._native import Error

_SERIES = "a time series is [time], [time, polarisation] or [time, channel, polarisation]"
_SPECTRA = "channelized data are [time, channel] or [time, channel, polarisation]"

# A piece that is copied should stay in the cache. One that is not need only be short enough to interrupt.
_COPIED_BYTES = 1 << 21
_BORROWED_BYTES = 1 << 30


def design(kind: Literal["single-stage", "two-stage", "dual", "taper"], /, **settings: Any) -> NDArray[np.float64]:
    """Designs a prototype filter, the dual that inverts one, or a spectral taper, as ``ipfb design`` does.

    >>> design("single-stage", channels=256, oversampling="4/3").shape
    (3073,)
    """
    return _native.design(kind, _arguments.check(settings))


def plan(**settings: Any) -> dict[str, Any]:
    """The sizes, delay and gain of an inversion, as ``--dry-run`` gives them.

    ``start_sample`` is the sample of the channelizer's input that the inversion's first describes.
    """
    described: dict[str, Any] = json.loads(_native.plan(_arguments.check(settings)))
    return described


def channelize(series: ArrayLike, /, **settings: Any) -> Samples:
    """Splits a time series into channels.

    Args:
        series: `[time]`, `[time, polarisation]` or `[time, channel, polarisation]`, in any layout. Real samples
            give the lower half of the channels.
        **settings: A preset, or a channelizer with its channels, oversampling and filter.

    Returns:
        `[time, channel]`, with a last dimension for polarisations if the input has one. It is complex64, or
        complex128 from ``engine="reference"``.

    Raises:
        Error: The settings cannot work, or a sample is not finite.
    """
    array = _arrays.numbers(series, range(1, 4), _SERIES)
    polarisations = array.shape[1:][-1:]
    if polarisations not in ((), (1,), (2,)):
        raise Error(f"the array's shape is {array.shape}, but {_SERIES}, with 1 or 2 polarisations")
    is_reference = settings.get("engine") == "reference"
    bits = 64 if is_reference else _arrays.part_bits(array)
    sizes = (array.shape[1] if array.ndim == 3 else 1, *(polarisations or (1,)), bits)
    native = _native.Channelizer(_arguments.check(settings), len(array), sizes, array.dtype.kind != "c")
    times, channels, output_bits = native.output
    spectra = _arrays.result((times, channels, *polarisations), output_bits)
    # The channelizer's threads each want some tens of spectra at once.
    step = len(array) if is_reference else max(_COPIED_BYTES // array[0].nbytes, 64 * len(array) // times)
    unfilled = _arrays.as_bytes(spectra)
    for piece in _arrays.pieces(array, _arrays.complex_type(bits), step, step):
        unfilled = unfilled[native.push(_arrays.as_bytes(piece), unfilled) :]
    return spectra


class Inverter:
    """Inverts spectra as they come, in pieces of any length. The output does not depend on where they are cut.

    >>> inverter = Inverter(preset="ska-low")
    >>> [len(inverter.push(np.zeros((200, 256), np.complex64))) for _ in range(3)]
    [0, 30720, 61440]

    It takes the settings of :func:`invert`. The first piece fixes the channels, polarisations and precision. The
    seams are read from the first block, so the phase origin is settled before there is any output.
    """

    def __init__(self, **settings: Any) -> None:
        self._arguments = _arguments.check(settings)
        self._native: _native.Inverter | None = None
        self._layout: tuple[tuple[int, ...], np.dtype[Any]] = ((), np.dtype(np.complex64))
        self._spectra_seen = 0
        self._assumptions: list[str] = []
        self.plan: dict[str, Any] = {}
        """As :func:`plan` gives it, once there has been a piece."""

    def push(self, spectra: ArrayLike, *, out: Samples | None = None) -> Samples:
        """Takes the next spectra, and gives the samples that they complete, which may be none.

        Raises:
            Error: The settings do not suit the spectra or their seams, or a sample is not finite. A new stream then
                starts.
        """
        return self._push(spectra, out, is_whole=False)

    def _push(self, spectra: ArrayLike, out: Samples | None, *, is_whole: bool) -> Samples:
        array = _arrays.numbers(spectra, range(2, 4), _SPECTRA)
        if array.dtype.kind != "c":
            raise Error("the samples are real, and channelized voltages are complex: is it the right array?")
        if self._native is None:
            bits = _arrays.part_bits(array)
            sizes = (array.shape[1], *(array.shape[2:] or (1,)), bits)
            self._native = _native.Inverter(self._arguments, sizes, len(array) if is_whole else None)
            self._layout, self.plan = (array.shape[1:], _arrays.complex_type(bits)), json.loads(self._native.plan())
            self._spectra_seen = 0
        native, (shape, _) = self._native, self._layout
        if array.shape[1:] != shape:
            raise Error(f"each spectrum has shape {array.shape[1:]}, and the first had {shape}: use a new Inverter")
        times = native.samples_from(len(array))
        samples = _arrays.result(
            _arrays.series_shape(times, self.plan["output_channels"], shape[1:]), native.output_bits, out
        )
        if out is not None and np.may_share_memory(out, array):
            raise Error("out overlaps the spectra: give it memory of its own")
        try:
            self._read_seams(native, array)
            self._fill(native, array, samples)
        except Error:
            self._native = None
            raise
        self._spectra_seen += len(array)
        said, self._assumptions = self._assumptions, native.assumptions()
        _arguments.warn((assumption for assumption in self._assumptions if assumption not in said), stacklevel=2)
        return samples

    def _read_seams(self, native: _native.Inverter, array: NDArray[Any]) -> None:
        _, dtype = self._layout
        while (wanted := native.wanted_for_seams()) and wanted[0] < self._spectra_seen + len(array):
            start, end = (time - self._spectra_seen for time in wanted)
            if native.read_seams(_arrays.as_bytes(np.require(array[start:end], dtype, ["C", "A"]))):
                self.plan = json.loads(native.plan())

    def _fill(self, native: _native.Inverter, array: NDArray[Any], samples: Samples) -> None:
        shape, dtype = self._layout
        # Pieces that end where batches do leave no spectra to be held over.
        ends = 2 * self.plan["overlap"]
        batch = self.plan["batch_blocks"] * (self.plan["fft_length"] - ends)
        wanted = _BORROWED_BYTES if array.flags.c_contiguous and array.dtype == dtype else _COPIED_BYTES
        step = batch * max(1, wanted // (batch * int(np.prod(shape)) * dtype.itemsize))
        unfilled = samples
        for piece in _arrays.pieces(array, dtype, ends + step, step):
            made = native.samples_from(len(piece))
            native.push(_arrays.as_bytes(piece), _arrays.as_bytes(unfilled[:made]))
            unfilled = unfilled[made:]


def invert(
    spectra: ArrayLike | Path | Iterable[Path] | _dada.Recording, /, *, out: Samples | None = None, **settings: Any
) -> Samples:
    """Joins channels into a time series. Only whole blocks are inverted, and :func:`plan` says where they start.

    Args:
        spectra: `[time, channel]` or `[time, channel, polarisation]`, in any layout. Complex values in C order are
            not copied. It may also be a file, the files of one observation, or a whole :class:`Recording`. A header
            then gives the settings, and ``channel_range``, ``zap_channels`` and the keywords of :func:`read_dada`
            apply too.
        out: An array to fill, such as an earlier result or a memory map.
        **settings: A preset, or what is known of the filterbank; and any of the inversion's own. ``seams=False``
            keeps the spectra from being asked for their phase origin and convention.

    Returns:
        `[time]`, with a dimension for output channels if there are several, and for polarisations if the input has
        one. It is complex64, or complex128 from ``engine="reference"``.

    Raises:
        Error: The settings cannot work or the seams contradict them, a file cannot be read, or a sample is not finite.
    """
    given: Any = spectra
    if isinstance(given, _dada.Recording):
        if given._files is None:
            raise Error("this is not the whole of a recording: invert its file, or its samples with their settings")
        return _invert_files(given._files, out, settings)
    if _arguments.is_path(given) or (isinstance(given, list | tuple) and given and _arguments.is_path(given[0])):
        keys = ("weights", "no_weights", "polarisation_first", "header")
        of_files = {key: settings.pop(key) for key in keys if key in settings}
        return _invert_files(_dada.files(given, **of_files), out, settings)
    return Inverter(**settings)._push(given, out, is_whole=True)


def _invert_files(files: _dada.Files, out: Samples | None, settings: dict[str, Any]) -> Samples:
    channel_range, zapped = settings.pop("channel_range", None), settings.pop("zap_channels", None)
    if isinstance(zapped, Iterable) and not isinstance(zapped, str):
        zapped = ",".join(map(str, zapped)) or None
    channel_range, zapped = (None if text is None else str(text) for text in (channel_range, zapped))
    native = _native.FileInverter(_arguments.check(settings), files, channel_range, zapped)
    _arguments.warn(native.assumptions, stacklevel=2)
    times, channels, polarisations, bits = native.shape
    shape = _arrays.series_shape(times, channels, (polarisations,) if native.has_polarisation_axis else ())
    samples = _arrays.result(shape, bits, out)
    if dropped := native.run(_arrays.as_bytes(samples)):
        warnings.warn(f"{dropped} packets were dropped, and count as zeros", Assumption, stacklevel=3)
    return samples
