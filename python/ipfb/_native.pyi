from collections.abc import Callable, Sequence
from os import PathLike
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Bytes: TypeAlias = NDArray[np.uint8]
_Path: TypeAlias = str | PathLike[str]
_Files: TypeAlias = tuple[Sequence[_Path], Sequence[_Path], bool, bool, _Path | None]

__all__ = [
    "VERSION",
    "Arguments",
    "Channelizer",
    "Error",
    "FileInverter",
    "FileReader",
    "Generator",
    "Inverter",
    "Report",
    "design",
    "grade",
    "plan",
    "precision",
    "purity",
    "setting_keys",
    "signal_keys",
    "tune",
    "tune_kernels",
    "verify",
]

VERSION: str

class Error(ValueError): ...

@final
class Arguments:
    def __new__(
        cls,
        json: str,
        is_purity: bool,
        taps: Sequence[Sequence[float] | None],
        *,
        engine: str | None = None,
        threads: int | None = None,
        simd: str | None = None,
        device: int | None = None,
        batch_blocks: int | None = None,
    ) -> Arguments: ...

@final
class Inverter:
    output_bits: int
    def __new__(cls, arguments: Arguments, sizes: Sequence[int], spectra: int | None) -> Inverter: ...
    def plan(self) -> str: ...
    def assumptions(self) -> list[str]: ...
    def wanted_for_seams(self) -> tuple[int, int] | None: ...
    def read_seams(self, spectra: _Bytes) -> bool: ...
    def samples_from(self, spectra: int) -> int: ...
    def push(self, spectra: _Bytes, buffer: _Bytes) -> None: ...

@final
class Channelizer:
    output: tuple[int, int, int]
    def __new__(cls, arguments: Arguments, times: int, sizes: Sequence[int], is_real: bool) -> Channelizer: ...
    def push(self, samples: _Bytes, buffer: _Bytes) -> int: ...

@final
class FileReader:
    shape: tuple[int, int, int, int]
    header: list[tuple[str, str]]
    is_real: bool
    start_utc: str | None
    sample_time_us: float | None
    def __new__(cls, files: _Files, start: int) -> FileReader: ...
    def read(self, buffer: _Bytes) -> None: ...

@final
class FileInverter:
    shape: tuple[int, int, int, int]
    has_polarisation_axis: bool
    assumptions: list[str]
    def __new__(cls, arguments: Arguments, files: _Files, range: str | None, zapped: str | None) -> FileInverter: ...
    def run(self, buffer: _Bytes) -> int: ...

@final
class Generator:
    shape: tuple[int, int]
    description: str | None
    def __new__(cls, signal: str, own: str, arguments: Arguments) -> Generator: ...
    def fill(self, buffer: _Bytes) -> None: ...

@final
class Report:
    def contents(self) -> tuple[bool, str, str]: ...
    def junit(self, command: str) -> str: ...
    def files(self, call: str) -> list[tuple[str, bytes]]: ...
    def save(self, call: str, folder: _Path, force: bool) -> None: ...

def design(kind: str, arguments: Arguments) -> NDArray[np.float64]: ...
def plan(arguments: Arguments) -> str: ...
def purity(arguments: Arguments, case: _Path | None, function: Callable[[_Bytes], _Bytes] | None) -> Report: ...
def verify(
    arguments: Arguments,
    paths: Sequence[_Path],
    only: Sequence[str],
    names: Sequence[str],
    against: _Path | None,
    shows_all: bool,
) -> Report: ...
def precision(arguments: Arguments, case: _Path | None, aims: str) -> Report: ...
def tune_kernels(arguments: Arguments, variants: list[str]) -> Report: ...
def tune(arguments: Arguments, case: _Path | None, any_method: bool) -> Report: ...
def grade(
    output: _Path | NDArray[np.complex64],
    stimulus: tuple[_Path | None, str],
    stamp_early: float | None,
    arguments: Arguments,
) -> Report: ...
def setting_keys() -> list[str]: ...
def signal_keys() -> list[str]: ...
