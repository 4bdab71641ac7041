"""Peak memory, and how time grows with rows. Linux only: it reads the process's own /proc entry."""

import ctypes
import re
from functools import partial
from pathlib import Path

import numpy as np

import jaxlogreg as jl

from . import workloads
from .timing import best_seconds, seconds, show

HEADER = "| Workload | Measured |\n|---|---|"


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def row(name: str, measured: str, target: str, met: bool) -> str:
    return f"| {name} | {measured} ({'meets' if met else 'misses'} {target}) |"


def added_memory(name, shape, order="C", alpha=1.0, dtype=np.float64) -> str:
    x, y = workloads.dense(*shape, "raw", dtype=dtype)
    x = np.asarray(x, order=order)
    jl.fit(x, y, alpha)
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed by the first fit would hide the second's
    before = megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    jl.fit(x, y, alpha)
    added = megabytes("VmHWM") - before
    share = added * 1e6 / x.nbytes
    return row(name, f"{added:.0f} MB, {share:.0%} of x", "at most 25%", share <= 0.25)


def growth(name) -> str:
    x, y = workloads.dense(10_000_000, 20, "raw")
    small, large = (
        min(best_seconds(partial(jl.fit, x[:rows], y[:rows], 1)) for _ in range(3)) for rows in (len(y) // 10, len(y))
    )
    return row(name, f"{show(small)} to {show(large)}, {large / small:.1f}x", "at most 11x", large <= 11 * small)


def stream(name, chunks=1500, rows=50_000, columns=50) -> str:
    truth, passes, found = np.linspace(-0.5, 0.5, columns), [], []

    def generate():
        passes.append(1)
        for index in range(chunks):
            rng = np.random.default_rng(index)
            x = rng.random((rows, columns))
            yield x, x @ truth + rng.logistic(size=rows) > 0

    took = seconds(lambda: found.append(jl.fit_stream(generate, alpha=1)))
    assert found[0].converged
    assert np.allclose(found[0].coef, truth, atol=0.01)
    peak = megabytes("VmHWM")
    return row(
        name,
        f"{peak:.0f} MB at peak; {len(passes)} passes in {show(took)}, generation included",
        "under 1 GB",
        peak < 1000,
    )


CASES = {
    "memory added by fit 1M x 20": partial(added_memory, shape=(1_000_000, 20)),
    "memory added by fit 500k x 100, with standard errors": partial(added_memory, shape=(500_000, 100), alpha=0),
    "memory added by fit 500k x 100, Fortran order": partial(added_memory, shape=(500_000, 100), order="F"),
    "memory added by fit 500k x 100, float32": partial(added_memory, shape=(500_000, 100), dtype=np.float32),
    "memory added by fit 50k x 768": partial(added_memory, shape=(50_000, 768)),
    "time of fit from 1M to 10M x 20": growth,
    "fit_stream, 75M x 50 float64 (30 GB)": stream,
}
