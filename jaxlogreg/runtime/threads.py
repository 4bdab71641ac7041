"""One shared pool of worker threads. NumPy, SciPy and XLA all release the interpreter while they compute."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="jaxlogreg")


def in_parallel(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Results in the order of `items`, so that sums are the same on every run."""
    return map(function, items) if len(items) == 1 else _pool(os.getpid()).map(function, items)


@cache
def _blas(scipy_loaded: bool) -> list[Any]:
    """Looked up again once SciPy has brought its own copy."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasThreads:
    """BLAS's idle threads spin, and slow the pool's by a third, so it runs on one while the pool is at work."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._usual: list[tuple[Any, int]] = []

    def _change(self, holders: int) -> None:
        with self._lock:
            before, self._holders = self._holders, self._holders + holders
            if before <= 0 < self._holders:
                self._usual = [(each, each.num_threads) for each in _blas("scipy.linalg" in sys.modules)]
            if (before > 0) != (self._holders > 0):
                for library, usual in self._usual:
                    library.set_num_threads(1 if self._holders > 0 else usual)

    @contextmanager
    def _changed(self, holders: int) -> Iterator[None]:
        self._change(holders)
        try:
            yield
        finally:
            self._change(-holders)

    def one(self) -> Any:
        return self._changed(1)

    def all_for(self, size: int) -> Any:
        """Hand the threads back to factor a matrix of this size, if it is large enough to use them."""
        return self._changed(-(size > 1000))


blas_threads = _BlasThreads()
