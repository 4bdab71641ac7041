"""How many cores we may use, and a shared pool of that many threads.

NumPy, SciPy and XLA all release the interpreter while they compute.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path

from .arithmetic import ceil_div
from .blas import blas_limits
from .forks import on_fork

THREADED_FACTOR_SIZE = 1000  # a smaller matrix is factored before BLAS's threads have repaid waking them
CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # versions 2 and 1


def cores(most: int = sys.maxsize) -> int:
    """How many threads may compute at once, from 1 to `most`. Pass `most`, so that a small job looks nothing up.

    It is the lower of `process_cores` and any limit that threadpoolctl has set.
    """
    if most > 1:
        most = min([most, *blas_limits.users_limits()])
    return min(most, process_cores()) if most > 1 else 1


def process_cores() -> int:
    """The lowest of the CPU affinity, a container's quota and OMP_NUM_THREADS, which joblib sets in its workers."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # it may list nested levels
    asked = int(outermost) if outermost.isdecimal() else 0
    if asked == 1:
        return 1
    available = min(visible_cores(), _quota())
    return min(asked, available) if asked else available


def visible_cores() -> int:
    """The cores that this process may be scheduled on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _quota() -> int:
    """A container's share of the CPU, in whole cores. joblib knows it too, but takes 45 ms to import."""
    for files in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such files, or "max"
            time, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
            if time > 0:
                return ceil_div(time, period)
    return sys.maxsize


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="jaxlogreg", initializer=blas_limits.hold_this_thread)


on_fork(after_in_child=_pool.cache_clear)  # a child inherits the pools but not their threads


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in the order of `items`, so that sums are the same on every run."""
    if len(items) <= 1:
        return map(function, items)
    threads = cores()
    return map(function, items) if threads == 1 else _on_the_pool(threads, function, items)


def _on_the_pool[Item, Result](
    threads: int, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    with blas_limits.at_most(1):  # which also reaches a BLAS that has been loaded since the fit began
        yield from _pool(threads).map(function, items)


class _BlasThreads:
    """BLAS's idle threads spin, and slow the pool's by a third, so it runs on one while the pool is at work."""

    def one(self) -> AbstractContextManager[None]:
        return blas_limits.at_most(1)

    def all_for(self, size: int) -> AbstractContextManager[None]:
        """Hand the threads back to factor a matrix of this size, if it is large enough to use them."""
        return blas_limits.at_most(cores()) if size > THREADED_FACTOR_SIZE else nullcontext()


blas_threads = _BlasThreads()
