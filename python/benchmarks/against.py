"""Times ipfb.invert against `ipfb bench`, and against an inversion in NumPy and SciPy.

    python against.py path/to/ipfb [path/to/pfb.py]

The second file must have `invert`, `tukey` and `deripple` as the conformance data's oracle has them.
"""

import json
import runpy
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ipfb

ROUNDS = 5
LARGE_BYTES = 2 << 30
SHAPES: list[dict[str, Any]] = [
    {"preset": "ska-low"},
    {"preset": "ska-mid"},
    {"preset": "ska-mid", "method": "dual"},
    {"channels": 8192, "oversampling": "4/3", "fft_length": 1024, "overlap": 128},
]


def seconds(work: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    kept = work(*arguments, **keywords)
    elapsed = time.perf_counter() - start
    del kept
    return elapsed


def noise(times: int, *spectrum: int) -> Any:
    period = np.random.default_rng(1).standard_normal((257, *spectrum, 2), np.float32).view(np.complex64)[..., 0]
    return np.resize(period, (times, *spectrum))


def against_bench(program: str, settings: dict[str, Any], threads: int) -> None:
    plan = ipfb.plan(**settings)
    spectra = noise(LARGE_BYTES // (16 * plan["channels_joined"]), plan["channels_joined"], 2)
    samples = ipfb.invert(spectra, **settings).size
    msamples = samples / plan["block_samples"] * (plan["fft_length"] - 2 * plan["overlap"]) * spectra.shape[1] / 1e6
    command = [program, "bench", "--json", f"--threads={threads}"]
    command += [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    rounds = []
    for _ in range(ROUNDS):
        bench = json.loads(subprocess.check_output(command))["results"][0]["msamples_per_second"]
        # This also gets back memory that a virtual machine has returned to its host, which is very slow.
        np.ones(samples, np.complex64)
        ipfb._memory.spare.clear()
        times = [seconds(ipfb.invert, spectra, threads=threads, **settings) for _ in ("first", "next")]
        rounds.append([bench, *(msamples / elapsed / bench for elapsed in times)])
    bench, new, reused = map(statistics.median, zip(*rounds, strict=True))
    print(f"{settings}, {threads} threads: bench {bench:.0f} Msample/s, first call {new:.2f} of it, next {reused:.2f}")


def against_numpy(oracle: dict[str, Any], preset: str, blocks: int) -> None:
    plan = ipfb.plan(preset=preset)
    channels, length, overlap = plan["channels_joined"], plan["fft_length"], plan["overlap"]
    taps = ipfb.design("single-stage" if preset == "ska-low" else "two-stage", preset=preset)
    spectra = noise(length + (blocks - 1) * (length - 2 * overlap), channels)
    nu, de = map(int, plan["oversampling"].split("/"))
    window, response = oracle["tukey"](length, overlap), oracle["deripple"](taps, channels, plan["kept_bins"])
    arguments = (spectra, nu, de, length, overlap, window, response)
    expected = oracle["invert"](*arguments, gain=plan["gain"])
    error = np.linalg.norm(ipfb.invert(spectra, preset=preset) - expected) / np.linalg.norm(expected)
    rounds = [
        (seconds(oracle["invert"], *arguments), seconds(ipfb.invert, spectra, preset=preset, threads=1))
        for _ in range(ROUNDS)
    ]
    theirs, ours = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{preset}, {blocks} blocks: {theirs:.2f} ms, ipfb {ours:.2f} ms, {theirs / ours:.1f} times; L2 {error:.0e}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ipfb.Assumption)
    for path in sys.argv[2:]:
        for preset, blocks in [("ska-low", 1), ("ska-low", 20), ("ska-low", 500), ("ska-mid", 1), ("ska-mid", 20)]:
            against_numpy(runpy.run_path(path), preset, blocks)
    for threads in (1, 2):
        for shape in SHAPES:
            against_bench(sys.argv[1], shape, threads)
