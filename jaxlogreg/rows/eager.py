"""Sums with NumPy and SciPy: for sparse rows, wide Gram matrices, and jobs too short to repay compiling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..runtime.threads import cores, in_parallel
from .base import Block, Kernel, Work, add_up, block_rows
from .matrices import InPlace, WithOnes, dense_design
from .typical import center_and_spread

CACHE_VALUES = 2**18
IN_PLACE_CACHE_VALUES = 2**21  # with no copy to keep in cache, fewer blocks mean less waiting for the interpreter
MOST_VALUES = 2**22
FARTHEST_CENTER = {np.dtype(np.float32): 4, np.dtype(np.float64): 30}  # in spreads; uncentred sums lose that factor
BLAS_GRAM_COLUMNS = 128  # from here BLAS's symmetric product beats XLA's general one
SPARSE_VALUES_FOR_A_THREAD = 100_000


def _parts(table: Block, work: Work, cache_values: int = CACHE_VALUES) -> list[slice]:
    rows, columns = table.x.shape
    if isinstance(table.x, np.ndarray):
        size = block_rows(columns, work, cache_values, max(MOST_VALUES, work.grams * columns**2))
        blocks = -(-rows // size)
        if rows * (columns + 2 * work.logits) > CACHE_VALUES:
            blocks += -blocks % cores()  # so that no thread waits for the last
    else:
        # Each block returns sums as long as a row of x, so sparse blocks are few and large.
        shares = cores(most=1 + table.x.nnz * work.logits // SPARSE_VALUES_FOR_A_THREAD)
        blocks = max(shares, rows * (work.logits + work.grams) // MOST_VALUES)
    size = -(-rows // blocks)
    return [slice(start, start + size) for start in range(0, rows, size)]


def _reads_in_place(table: Block, center: np.ndarray, work: Work) -> bool:
    """Whether BLAS can take x as it is, and centring afterwards would lose hardly a digit."""
    x = table.x
    if work.grams or not isinstance(x, np.ndarray) or x.dtype != work.dtype or min(x.strides) != x.itemsize:
        return False
    spread = np.nan_to_num(center_and_spread(table, True)[1], posinf=0)
    return x.flags.aligned and bool((abs(center) <= FARTHEST_CENTER[x.dtype] * spread).all())


def _design_block(table: Block, part: slice, center: np.ndarray, work: Work, in_place: bool = False) -> Block:
    x: Any
    if in_place:
        x = InPlace(table.x[part], center)
    elif isinstance(table.x, np.ndarray):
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
        """`keep` holds on to the blocks, centred, from one sum to the next."""
        in_place = not keep and _reads_in_place(table, center, work)
        if work.grams == 1 and len(center) < BLAS_GRAM_COLUMNS:
            work = work._replace(grams=0)  # the gradient's blocks will do
        self._block, self._keep = partial(_design_block, table, center=center, work=work, in_place=in_place), keep
        self._parts = _parts(table, work, IN_PLACE_CACHE_VALUES if in_place else CACHE_VALUES * (1 + (work.grams > 1)))
        self._kept: dict[int, Block] = {}

    def __call__(self, kernel: Kernel, *args: Any) -> tuple[np.ndarray, ...]:
        def apply(part: slice) -> tuple[Any, ...]:
            with np.errstate(all="ignore"):  # a wild trial step may overflow; the line search rejects it
                block = self._kept.get(part.start) or self._block(part)
                if self._keep:
                    self._kept[part.start] = block
                return kernel(block, *args)

        return add_up(in_parallel(apply, self._parts))
