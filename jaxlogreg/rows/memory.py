"""Rows held in one array or sparse matrix, summed by whichever engine suits the job."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..runtime.arrays import Sums
from ..runtime.checks import float_type, is_sparse
from ..runtime.devices import DeviceChoice, accelerators, cpu_for_sweeps, is_one_cpu
from ..runtime.settings import jax_settings_for
from . import engines
from .base import Rows
from .blocks import Argument, Kernel, StoredBlock, Work, is_categorical
from .eager import EagerSums
from .engines import Choice, Engine, Job, choose_engine, saving, sweep_values
from .sampling import sampled

if TYPE_CHECKING:
    from jax import Device

    from .placement import Placement, SentMatrices

SMALL_VALUES = 2**21  # few enough to keep a centred copy
GPU_SPEED = 50  # against a small CPU; it only shifts effort between sweeps and curvatures
SAMPLE_SHARE, SAMPLE_VALUES = 1 / 9, 2**25  # a sample is a copy, and a fit may add a quarter of x
NARROWER = 4  # how many times fewer columns repay copying them
SMALL_COPY_SHARE = 0.7  # of the columns, where the copy is too small for its memory to matter
DUMMIES_FOR_MANY_FITS = 50  # that cost each of many fits about as much as one bundle of codes
HOST_VALUES = 2**24  # fetched from a device at a time


class MemoryRows(Rows):
    forgone: ClassVar[float] = 0.0  # nanoseconds that compiling would have saved this process so far

    def __init__(
        self, table: StoredBlock, center: np.ndarray, device: DeviceChoice = None, is_sample: bool = False
    ) -> None:
        x = table.x
        self.table, self.center, self.count = table, center, x.shape[0]
        self.sparse = is_sparse(x) or is_categorical(x)
        self.bundles = len(x.codes) if is_categorical(x) else 0
        self.values_per_row = x.size / max(1, self.count) if self.sparse else x.shape[1]
        self.dtype, self._device, self._is_sample = float_type(x), device, is_sample
        self._fits = max(len(table.y), 1 if table.weights is None else len(table.weights))
        self.devices = accelerators(device, x)
        self.speed = GPU_SPEED * len(self.devices) if self.devices and self.devices[0].platform != "cpu" else 1.0
        self.largest_sample = int(min(SAMPLE_SHARE * self.count, SAMPLE_VALUES / (self.values_per_row + 1)))
        self._engines: dict[Work, tuple[Engine, float]] = {}  # and what each forgoes on a sweep
        self._samples: dict[int, Rows] = {}
        self._sent: SentMatrices = {}

    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        is_small = not self.devices and sweep_values(self.count, self.values_per_row, work.logits) < SMALL_VALUES
        if is_small and self.dtype == np.float32 and not work.grams:
            work = work._replace(dtype=np.float64)  # nothing to gain from less
        if work not in self._engines:
            self._engines[work] = self._engine(work)
        engine, forgone = self._engines[work]
        MemoryRows.forgone += forgone
        return engine(kernel, *args)

    def devices_for_work(self) -> "Sequence[Device]":
        return () if is_sparse(self.table.x) or is_one_cpu(self.devices) else self.devices  # SciPy makes sparse Grams

    def _engine(self, work: Work) -> tuple[Engine, float]:
        sizes = self.count, len(self.center), self.values_per_row
        # Unlike other sparse rows, categories have Gram matrices that devices can sum.
        sparse = is_sparse(self.table.x) if self.devices else self.sparse
        job = Job(*sizes, sparse, self._fits, self._is_sample, bool(self.devices), work)
        choice = choose_engine(job, engines.POLICY, MemoryRows.forgone)
        if choice is Choice.XLA_ON_DEVICES:
            from .sharded import ShardedSums

            return ShardedSums(self._placement, work), 0.0
        if choice is Choice.XLA_ON_CPU and (cpu := cpu_for_sweeps()) is not None:
            from .windows import WindowSums

            return WindowSums(self.table, self.center, work, cpu), 0.0
        keep = is_sparse(self.table.x) or job.values < (2 * SMALL_VALUES if self._is_sample else SMALL_VALUES)
        return EagerSums(self.table, self.center, work, keep), saving(job, engines.POLICY)

    @cached_property
    def _placement(self) -> "Placement":
        from .placement import Placement

        return Placement(self.table, self.devices, self.center, self._sent)

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        if count not in self._samples:
            with jax_settings_for(*self.table):
                table = sampled(self.table, count)
            self._samples = {count: MemoryRows(table, self.center, self.devices or "cpu", is_sample=True)}
        return self._samples[count]

    def stored(self) -> Iterator[StoredBlock]:
        if isinstance(self.table.x, np.ndarray) or self.sparse:
            yield self.table.on_host() if self.devices else self.table
            return
        step = max(1, HOST_VALUES // len(self.center))
        for start in range(0, self.count, step):
            with jax_settings_for(self.table.x):
                part = self.table.take(slice(start, start + step)).on_host()
            yield part

    def with_per_row(self, **arrays: np.ndarray) -> "MemoryRows":
        """The same x with other labels or weights."""
        has_many_fits = any(len(each) > 1 for each in arrays.values())
        table = self._for_many_fits if has_many_fits else self.table
        rows = MemoryRows(table._replace(**arrays), self.center, self._device)
        rows._sent = self._sent if table.x is self.table.x else self._sent_for_many_fits
        return rows

    @cached_property
    def _sent_for_many_fits(self) -> "SentMatrices":
        return {}

    @cached_property
    def _for_many_fits(self) -> StoredBlock:
        """Codes take a pass for each fit, where 0/1 columns take one matrix product for all."""
        x, columns = self.table.x, len(self.center)
        if not is_categorical(x) or self.count * columns > SAMPLE_VALUES:
            return self.table
        is_narrow = columns - x.numbers.shape[1] <= DUMMIES_FOR_MANY_FITS * self.bundles
        return self.table._replace(x=x.toarray()) if is_narrow else self.table

    def columns(self, keep: np.ndarray) -> Rows | None:
        values, share = len(keep) * self.count, len(keep) / len(self.center)
        too_much_to_copy = share > (SMALL_COPY_SHARE if values <= 2 * SMALL_VALUES else 1 / NARROWER)
        too_much_to_copy |= values > NARROWER * SAMPLE_VALUES
        if too_much_to_copy and not self.sparse:
            return None
        with jax_settings_for(x := self.table.x):
            if is_categorical(x):
                x = x.columns(keep)
            elif isinstance(x, np.ndarray) and x.flags.c_contiguous:
                x = x.take(keep, 1)  # indexing would read it a column at a time; any other array `take` copies whole
            else:
                x = x[:, keep]
        return MemoryRows(self.table._replace(x=x), self.center[keep], self._device)
