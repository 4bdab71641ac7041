"""Sums with NumPy and SciPy: for sparse rows, categories, wide Gram matrices, and jobs too small to compile."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Sums, all_true
from ..runtime.threads import cores, in_parallel
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work, block_rows, is_categorical
from .matrices import DesignMatrix, InPlace, WithOnes, add_up, dense_design
from .typical import center_and_spread

CACHE_VALUES = 2**18  # a centred copy of so many is still in cache when the kernel reads it
IN_PLACE_CACHE_VALUES = 2**21  # with no copy to keep in cache, fewer blocks mean less waiting for the interpreter
CATEGORICAL_VALUES = 2**19  # each bundle adds several calls to a block: longer ones wait less, shorter stay in cache
MOST_VALUES = 2**22  # in a block's temporaries, which bounds the memory that a thread adds
FARTHEST_CENTER = {np.dtype(np.float32): 4, np.dtype(np.float64): 30}  # in spreads; uncentred sums lose that factor
QUICKLY_COPIED_VALUES = 2**16  # a larger copy lands on fresh pages, which cost more than a fit's sweeps save
BLAS_GRAM_COLUMNS = 128  # from here BLAS's symmetric product beats XLA's general one
DENSE_VALUES_FOR_A_THREAD, SPARSE_VALUES_FOR_A_THREAD = 2**18, 100_000  # fewer are summed sooner than one is woken


def _parts(table: StoredBlock, work: Work, cache_values: int = CACHE_VALUES) -> list[slice]:
    rows, columns = table.x.shape
    if isinstance(table.x, np.ndarray):
        blocks = ceil_div(rows, block_rows(columns, work, cache_values, max(MOST_VALUES, work.grams * columns**2)))
        threads = cores() if blocks > 1 else cores(most=table.x.size // DENSE_VALUES_FOR_A_THREAD)
        blocks = ceil_div(blocks, threads) * threads  # so that no thread waits for the last
    elif is_categorical(table.x):
        # A Gram matrix takes several times as many calls again.
        blocks = ceil_div(rows, table.x.block_rows(work, CATEGORICAL_VALUES * (2 if work.grams else 1)))
        blocks = ceil_div(blocks, cores()) * cores() if blocks > 1 else 1
    else:
        # Each block returns sums as long as a row of x, so sparse blocks are few and large.
        shares = cores(most=1 + table.x.nnz * work.logits // SPARSE_VALUES_FOR_A_THREAD)
        blocks = max(shares, rows * (work.logits + work.grams) // MOST_VALUES)
    size = ceil_div(rows, blocks)
    return [slice(start, start + size) for start in range(0, rows, size)]


def _reads_in_place(table: StoredBlock, center: np.ndarray, work: Work) -> bool:
    """Whether BLAS can take x as it is, and centring afterwards would lose hardly a digit."""
    x = table.x
    if is_categorical(x):
        has_numbers = x.numbers.size > 0
        return has_numbers and _reads_in_place(table._replace(x=x.numbers), center[x.number_places], work)
    if work.grams or not isinstance(x, np.ndarray) or x.dtype != work.dtype or min(x.strides) != x.itemsize:
        return False
    _, spread = center_and_spread(table, True)
    return x.flags.aligned and all_true(abs(center) <= FARTHEST_CENTER[x.dtype] * np.where(spread < np.inf, spread, 0))


def _design_block(
    table: StoredBlock, part: slice, center: np.ndarray, work: Work, in_place: bool = False
) -> DesignBlock:
    x: DesignMatrix
    if is_categorical(table.x):
        from .categorical_products import categorical_design

        x = categorical_design(table.x[part], center, in_place)
    elif not isinstance(table.x, np.ndarray):
        from .sparse import Sparse

        x = WithOnes(Sparse(table.x, part.start, part.stop, center))
    elif in_place:
        x = InPlace(table.x[part], center)
    else:
        x = dense_design(table.x[part], center, work.dtype)
    block = table.as_design(x, lambda values: values[:, part].astype(x.dtype, copy=False))
    return block if table.cluster is None else block._replace(cluster=table.cluster[:, part])


def design_blocks(table: StoredBlock, center: np.ndarray, work: Work) -> Iterator[DesignBlock]:
    """The table as kernels see it, a block at a time."""
    parts = _parts(table, work) if table.x.shape[0] else []
    return (_design_block(table, part, center, work) for part in parts)


class EagerSums:
    def __init__(self, table: StoredBlock, center: np.ndarray, work: Work, keep: bool) -> None:
        """`keep` says that there is room to hold on to the blocks, centred, from one sum to the next."""
        if is_categorical(table.x):
            work = work._replace(dtype=np.float64)  # as `bincount` is
        is_copy_cheap = keep and (work.logits > 1 or table.x.size < QUICKLY_COPIED_VALUES)
        self._in_place = not is_copy_cheap and _reads_in_place(table, center, work)
        is_for_one_curvature = bool(work.grams) and work.dtype is np.float32
        if work.grams == 1 and len(center) < BLAS_GRAM_COLUMNS and not is_categorical(table.x):
            work = work._replace(grams=0)  # the gradient's blocks will do
        cache_values = 2 * CACHE_VALUES if work.grams > 1 else CACHE_VALUES
        self._table, self._center, self._work = table, center, work
        self._keep = keep and not is_for_one_curvature
        self._parts = _parts(table, work, IN_PLACE_CACHE_VALUES if self._in_place else cache_values)
        self._kept: dict[int, DesignBlock] = {}

    def _block(self, part: slice) -> DesignBlock:
        block = self._kept.get(part.start) or _design_block(self._table, part, self._center, self._work, self._in_place)
        if self._keep:
            self._kept[part.start] = block
        return block

    def __call__(self, kernel: Kernel, *args: Argument) -> Sums:
        return add_up(in_parallel(partial(self._apply, kernel, args), self._parts))

    @np.errstate(all="ignore")  # a wild trial step may overflow; the line search rejects it
    def _apply(self, kernel: Kernel, args: tuple[Argument, ...], part: slice) -> Sums:
        return kernel(self._block(part), *args)
