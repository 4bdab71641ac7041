"""Sums with NumPy and SciPy: for sparse rows, wide Gram matrices, and jobs too small to repay compiling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..threads import CORES, in_parallel
from .base import Block, Kernel, Work, add_up, block_rows
from .matrices import WithOnes, dense_design

CACHE_VALUES = 2**18
MOST_VALUES = 2**22
SPARSE_VALUES_FOR_A_THREAD = 100_000


def _parts(table: Block, work: Work) -> list[slice]:
    rows, columns = table.x.shape
    if isinstance(table.x, np.ndarray):
        size = block_rows(columns, work, CACHE_VALUES, max(MOST_VALUES, work.grams * columns**2))
        blocks = -(-rows // size)
        blocks += -blocks % CORES * (blocks > CORES)  # so that no thread waits for the last
    else:
        # Each block returns sums as long as a row of x, so sparse blocks are few and large.
        shares = min(CORES, 1 + table.x.nnz * work.logits // SPARSE_VALUES_FOR_A_THREAD)
        blocks = max(shares, rows * (work.logits + work.grams) // MOST_VALUES)
    size = -(-rows // blocks)
    return [slice(start, start + size) for start in range(0, rows, size)]


def _design_block(table: Block, part: slice, center: np.ndarray, work: Work) -> Block:
    x: Any
    if isinstance(table.x, np.ndarray):
        x = dense_design(table.x[part], center, work.dtype)
    else:
        from .sparse import Sparse

        x = WithOnes(Sparse(table.x, part.start, part.stop, center))
    block = table._replace(cluster=None).with_rows(x, lambda values: values[:, part].astype(x.dtype, copy=False))
    return block if table.cluster is None else block._replace(cluster=table.cluster[:, part])


def design_blocks(table: Block, center: np.ndarray, work: Work) -> Iterator[Block]:
    """The table as kernels see it, a block at a time."""
    return (_design_block(table, part, center, work) for part in _parts(table, work))


class EagerSums:
    def __init__(self, table: Block, center: np.ndarray, work: Work, keep: bool) -> None:
        self._table, self._center, self._work, self._keep = table, center, work, keep
        self._parts = _parts(table, work)
        self._kept: dict[int, Block] = {}

    def __call__(self, kernel: Kernel, *args: Any) -> tuple[np.ndarray, ...]:
        def apply(part: slice) -> tuple[Any, ...]:
            with np.errstate(all="ignore"):  # a wild trial step may overflow; the line search rejects it
                block = self._kept.get(part.start) or _design_block(self._table, part, self._center, self._work)
                if self._keep:
                    self._kept[part.start] = block
                return kernel(block, *args)

        return add_up(in_parallel(apply, self._parts))
