"""Compiled sums over a dense array on the CPU, read where it lies.

Copying x into JAX can cost more than the whole fit, so JAX is handed flat views (windows) that start on
a boundary it can share. Windows have a few fixed lengths, so a new row count rarely compiles, and each
is one thread's task.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..runtime.alignment import ALIGNMENT, aligned_copy, aligned_zeros, items_past_boundary
from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Sums
from ..runtime.checks import float_type
from ..runtime.settings import jax_settings
from ..runtime.threads import cores, in_parallel
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work, block_rows, power_of_two_below
from .compiled import design_block, less_center, padded_per_row, sum_blocks, window
from .matrices import Dense, WithOnes, add_up

CACHE_VALUES = 2**15 + 2**14  # a block of so many stays in a core's own cache between x @ w and r @ x
MOST_VALUES = 2**20  # in a block's temporaries
COLUMN_RUN = 512  # rows in a column-major block: shorter runs defeat the prefetcher
WINDOW_VALUES = 2**22  # longer windows spend less on dispatch, and shorter ones share the work more evenly
WINDOWS_FOR_A_THREAD = 1.5  # at least, so that rounding their length down leaves no thread idle
SHARED_COLUMNS_BYTES = 2**24  # a smaller column-major array is copied: reading it in place compiles for each size
SHARED_BYTES = 2**21  # a smaller array is copied sooner than its edges are dealt with
COPY_ONCE_BYTES = 2**30  # a larger array that cannot be shared is copied window by window, on every sweep


class Layout(NamedTuple):
    columns: int
    pitch: int  # values from one row to the next; 0 for column-major
    block: int
    dtype: np.dtype


class Task(NamedTuple):
    table: StoredBlock  # x is a flat window
    place: Array  # where its first row starts; values from column to column; its first and last block


@partial(jax.jit, static_argnames=("kernel", "layout"))
def sum_window(task: Task, center: Array, args: tuple[Argument, ...], kernel: Kernel, layout: Layout) -> Sums:
    lead, column_pitch, first, stop = task.place
    flat, (columns, pitch, size, dtype) = task.table.x, layout

    def cut(index: Array) -> DesignBlock:
        if pitch:
            x = window(flat, lead + index * size * pitch, size * pitch).reshape(size, pitch)[:, :columns]
        else:
            starts = lead + index * size + column_pitch * np.arange(columns)
            x = jax.vmap(lambda start: window(flat, start, size))(starts)
        x = less_center(x, center if pitch else center[:, None], dtype)
        return design_block(WithOnes(Dense(x, by_column=not pitch)), task.table, index * size, size)

    return sum_blocks(kernel, cut, first, stop, args)


class WindowSums:
    def __init__(self, table: StoredBlock, center: np.ndarray, work: Work, device: jax.Device) -> None:
        x, (rows, columns) = table.x, table.x.shape
        size = block_rows(columns, work, CACHE_VALUES, MOST_VALUES)
        self._slack = ALIGNMENT // x.itemsize
        by_column = _column_major(x) and rows >= 2 * max(size, COLUMN_RUN) and x.nbytes >= SHARED_COLUMNS_BYTES
        size = max(size, min(COLUMN_RUN, power_of_two_below(MOST_VALUES / columns))) if by_column else size
        if not (by_column or _row_major(x)) and x.nbytes <= COPY_ONCE_BYTES:
            x = aligned_copy(x, float_type(x))
            self._slack = ALIGNMENT // x.itemsize
        pitch = 0 if by_column else x.strides[0] // x.itemsize if _row_major(x) else columns
        self._table, self._layout = table._replace(x=x), Layout(columns, pitch, size, np.dtype(work.dtype))
        self._rows = max(
            size,
            power_of_two_below(min(WINDOW_VALUES / (columns + work.logits), rows / cores() / WINDOWS_FOR_A_THREAD)),
        )
        # Views reach a little before and after their rows, so the outermost rows are copied instead.
        edge = self._slack if by_column else ceil_div(self._slack, pitch)
        with jax_settings():
            self._center = jax.device_put(center, device)
            self._tasks: Sequence[Task | slice]
            if by_column or (_row_major(x) and rows >= self._rows + 2 * edge and x.nbytes > SHARED_BYTES):
                self._tasks = self._shared_tasks(edge)
            else:
                parts = [np.s_[start : start + self._rows] for start in range(0, rows, self._rows)]
                self._tasks = parts if x.nbytes > COPY_ONCE_BYTES else [self._copied_task(part) for part in parts]

    def __call__(self, kernel: Kernel, *args: Argument) -> Sums:
        def run(task: Task | slice) -> Sums:
            with jax_settings():
                task = self._copied_task(task) if isinstance(task, slice) else task
                return tuple(map(np.asarray, sum_window(task, self._center, args, kernel, self._layout)))

        return add_up(in_parallel(run, self._tasks))

    def _shared_tasks(self, edge: int) -> list[Task]:
        x, end = self._table.x, len(self._table.x) - edge
        if self._layout.pitch == 0:
            self._rows = min(self._rows, power_of_two_below(end - edge))
        tasks = []
        for start in range(edge, end, self._rows):
            origin = min(start, end - self._rows)  # the last window overlaps the one before
            flat, lead = self._view(origin, edge)
            tasks.append(self._task(flat, lead, np.s_[start : min(start + self._rows, end)], start - origin))
        edges = np.r_[:edge, end : len(x)]
        for start in range(0, len(edges), self._rows):
            tasks.append(self._copied_task(edges[start : start + self._rows], len(tasks[0].table.x)))
        return tasks

    def _view(self, origin: int, edge: int) -> tuple[np.ndarray, int]:
        """A flat, aligned view that holds the window starting at row `origin`, and where in it that row is."""
        x, pitch = self._table.x, self._layout.pitch
        extent = sum((length - 1) * stride for length, stride in zip(x.shape, x.strides)) // x.itemsize + 1
        whole = as_strided(x, (extent,), (x.itemsize,), writeable=False)
        anchor = origin * pitch if pitch else edge
        start = anchor - items_past_boundary(whole[anchor:])
        length = self._rows * pitch + self._slack if pitch else extent - edge
        if pitch and start + length > extent:  # a strided view ends before its last row's gap does
            return aligned_copy(np.pad(whole[anchor:], (0, anchor + length - extent)), x.dtype), 0
        return whole[start : start + length], origin * (pitch or 1) - start

    def _copied_task(self, rows: slice | np.ndarray, length: int | None = None) -> Task:
        x, (columns, pitch, _, _) = self._table.x[rows], self._layout
        dtype = x.dtype.newbyteorder("=")
        flat = aligned_zeros((length or self._rows * pitch + self._slack,), dtype)  # untouched pages cost nothing
        if pitch:
            flat[: len(x) * pitch].reshape(len(x), pitch)[:, :columns] = x
        else:
            flat[: len(x) * columns].reshape(columns, len(x))[:] = x.T
        return self._task(flat, 0, rows, 0, column_pitch=len(x))

    def _task(
        self, flat: np.ndarray, lead: int, rows: slice | np.ndarray, at: int, column_pitch: int | None = None
    ) -> Task:
        x, size = self._table.x, self._layout.block
        count = rows.size if isinstance(rows, np.ndarray) else len(range(*rows.indices(len(x))))
        place = np.array([lead, column_pitch or x.strides[1] // x.itemsize, at // size, ceil_div(at + count, size)])
        table = padded_per_row(self._table, rows, at, self._rows)._replace(x=flat)
        return Task(table, place)


def _shareable(x: np.ndarray) -> bool:
    return x.flags.aligned and x.dtype.isnative and x.itemsize <= 8


def _row_major(x: np.ndarray) -> bool:
    """C order, or a view of it that skips a few columns or every other row."""
    rows, columns = (stride / x.itemsize for stride in x.strides)
    return _shareable(x) and (columns == 1 or x.shape[1] == 1) and x.shape[1] <= rows <= 2 * x.shape[1]


def _column_major(x: np.ndarray) -> bool:
    return _shareable(x) and x.strides[0] == x.itemsize and x.strides[1] >= x.itemsize * len(x) and x.shape[1] > 1
