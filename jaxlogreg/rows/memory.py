"""Rows held in one array or sparse matrix, summed by whichever engine suits the job."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..runtime.checks import float_type, is_sparse
from ..runtime.devices import accelerators, cpu_for_sweeps
from ..runtime.settings import jax_settings_for
from .base import Block, Kernel, Rows, Work
from .eager import BLAS_GRAM_COLUMNS, EagerSums

COMPILE_VALUES = 2**25  # a smaller sweep takes about 10 ms in NumPy, and importing JAX and compiling take hundreds
SMALL_VALUES = 2**21  # few enough to keep a centred copy
LOGIT_VALUES = 20  # a logit's exp and log cost about as much as this many values of x
MANY_FITS = 64  # so many come in one batch after another, and XLA runs their logits three times faster
GPU_SPEED = 50
RARE_SHARE = 0.1
SAMPLE_SHARE, SAMPLE_VALUES = 1 / 9, 2**25  # a sample is a copy
ONE_OFF_COMPILE_VALUES = 2**29  # where importing JAX and compiling are repaid within a single fit

_compile_values: ContextVar[int] = ContextVar("compile_values", default=0)


@contextmanager
def one_off() -> Iterator[None]:
    """For a process that fits once and exits, so that no later fit can share the cost of compiling."""
    token = _compile_values.set(ONE_OFF_COMPILE_VALUES)
    try:
        yield
    finally:
        _compile_values.reset(token)


class MemoryRows(Rows):
    def __init__(self, table: Block, center: np.ndarray, device: Any = None, is_sample: bool = False) -> None:
        x = table.x
        self.table, self.center, self.count, self.sparse = table, center, x.shape[0], is_sparse(x)
        self.values_per_row = x.nnz / max(1, self.count) if self.sparse else x.shape[1]
        self.dtype, self._device, self._is_sample = float_type(x), device, is_sample
        fits = max(len(table.y), _fits(table))
        self.devices = accelerators(device, x, self._size(fits))
        self._least_to_compile = SMALL_VALUES if fits >= MANY_FITS else COMPILE_VALUES
        self.speed = GPU_SPEED * len(self.devices) if self.devices and self.devices[0].platform != "cpu" else 1.0
        self.largest_sample = int(min(SAMPLE_SHARE * self.count, SAMPLE_VALUES / (self.values_per_row + 1)))
        self._engines: dict[Any, Any] = {}
        self._samples: dict[int, Rows] = {}

    def _size(self, logits: int) -> float:
        return self.count * (self.values_per_row + LOGIT_VALUES * logits)

    def sum(self, kernel: Kernel, *args: Any, work: Work) -> tuple[np.ndarray, ...]:
        if self.devices and not (self.sparse and work.grams):
            if "sharded" not in self._engines:
                from .sharded import ShardedSums

                self._engines["sharded"] = ShardedSums(self.table, self.center, self.devices)
            return self._engines["sharded"](kernel, *args, work=work)
        columns, size = len(self.center), self._size(work.logits)
        small, wide_gram = size < SMALL_VALUES, work.grams and columns >= BLAS_GRAM_COLUMNS
        # A sample is summed only a few times, as is everything in a process that fits once.
        brief = (self._is_sample and work.logits == 1) or size < max(self._least_to_compile, _compile_values.get())
        eager = self.sparse or brief or wide_gram or not columns
        if small and self.dtype == np.float32 and not work.grams:
            work = work._replace(dtype=np.float64)  # nothing to gain from less
        if work not in self._engines:
            if not eager and (cpu := cpu_for_sweeps()) is not None:
                from .windows import WindowSums

                self._engines[work] = WindowSums(self.table, self.center, work, cpu)
            else:
                keep = self.sparse or small or (self._is_sample and size < 2 * SMALL_VALUES)
                self._engines[work] = EagerSums(self.table, self.center, work, keep)
        return self._engines[work](kernel, *args)

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        if count not in self._samples:
            rows, weights = _draw(self.table, count)
            with jax_settings_for(self.table.x):
                table = self.table.take(rows)
            table = table._replace(weights=weights if table.weights is None else weights * table.weights)
            self._samples = {count: MemoryRows(table, self.center, self.devices[:1] or "cpu", is_sample=True)}
        return self._samples[count]

    def stored(self) -> Iterator[Block]:
        if isinstance(self.table.x, np.ndarray) or self.sparse:
            yield self.table
            return
        step = max(1, 2**24 // len(self.center))
        for start in range(0, self.count, step):
            with jax_settings_for(self.table.x):
                part = self.table.take(slice(start, start + step))
                part = part._replace(x=np.asarray(part.x))
            yield part

    def with_per_row(self, **arrays: np.ndarray) -> "MemoryRows":
        """The same x with other labels or weights."""
        return MemoryRows(self.table._replace(**arrays), self.center, self._device)

    def columns(self, keep: np.ndarray) -> Rows | None:
        if not self.sparse and (4 * len(keep) > len(self.center) or len(keep) * self.count > 4 * SAMPLE_VALUES):
            return None
        with jax_settings_for(self.table.x):
            x = self.table.x[:, keep]
        return MemoryRows(self.table._replace(x=x), self.center[keep], self._device)


def _fits(table: Block) -> int:
    return 1 if table.weights is None else len(table.weights)


def _draw(table: Block, count: int) -> tuple[np.ndarray, np.ndarray]:
    """One random row from each of `count` equal stretches, so that sorted data is covered evenly."""
    y, random = table.y[0], np.random.default_rng(0)
    strata: list[Any] = [len(y)]
    if y.dtype == bool and len(table.y) == 1:
        events = np.count_nonzero(y)
        if 0 < min(events, len(y) - events) < RARE_SHARE * len(y):  # rare events carry most of the information
            strata = [np.flatnonzero(y), np.flatnonzero(~y)]
    rows, weights = [], []
    for stratum in strata:
        size = stratum if isinstance(stratum, int) else len(stratum)
        drawn = max(1, min(size, count // len(strata)))
        picks = np.minimum((np.arange(drawn) + random.random(drawn)) * (size / drawn), size - 1).astype(np.intp)
        rows.append(picks if isinstance(stratum, int) else stratum[picks])
        weights.append(np.full(drawn, size / drawn))
    return np.concatenate(rows), np.concatenate(weights)[None]
