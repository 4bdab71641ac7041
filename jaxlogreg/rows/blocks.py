"""Some rows, as they are stored and as a kernel sees them. Per-row arrays are (fits or 1, rows)."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

import numpy as np

from ..runtime.arrays import Array, Matrix, Sums
from ..runtime.devices import is_jax_array
from .matrices import DesignMatrix

if TYPE_CHECKING:
    from .categorical import Categorical


def is_categorical(x: object) -> "TypeGuard[Categorical]":
    """`isinstance`, without an import that a fit to an array would pay for."""
    kind = getattr(sys.modules.get(f"{__package__}.categorical"), "Categorical", None)
    return kind is not None and isinstance(x, kind)


def rows_of(x: Matrix, rows: slice | np.ndarray) -> Matrix:
    """`x[rows]`. JAX's `take` is one program, where its indexing compiles and launches seven."""
    return x.take(rows, axis=0) if is_jax_array(x) and not isinstance(rows, slice) else x[rows]


def _columns_of(values: Array, rows: slice | np.ndarray) -> Array:
    return values[:, rows] if isinstance(values, np.ndarray) or isinstance(rows, slice) else values.take(rows, axis=1)


class DesignBlock(NamedTuple):
    """Its matrix is centred, with a leading column of ones."""

    x: DesignMatrix
    y: Array  # as `Likelihood.labels` gives them
    weights: Array | None = None  # everything that multiplies a row's loss; 0 marks padding
    offset: Array | None = None  # (logits, rows)
    copies: Array | None = None  # the frequency part of `weights`: how many identical rows this one stands for
    cluster: Array | None = None  # only `Rows.map` shows it


class StoredBlock(NamedTuple):
    """Its matrix is the user's own, or a `Categorical`. The other fields are a `DesignBlock`'s."""

    x: Matrix
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    copies: Array | None = None
    cluster: Array | None = None

    def per_row(self, change: Callable[[Array], Array]) -> list[Array | None]:
        """Every field but `x`, changed alike."""
        return [None if values is None else change(values) for values in self[1:]]

    def take(self, rows: slice | np.ndarray) -> "StoredBlock":
        return StoredBlock._make([rows_of(self.x, rows), *self.per_row(lambda values: _columns_of(values, rows))])

    def on_host(self) -> "StoredBlock":
        return StoredBlock._make(np.asarray(each) if is_jax_array(each) else each for each in self)

    def as_design(self, x: DesignMatrix, change: Callable[[Array], Array]) -> DesignBlock:
        return DesignBlock._make([x, *self._replace(cluster=None).per_row(change)])


class Work(NamedTuple):
    """What a kernel does with each row; engines size their blocks by it."""

    logits: int = 1  # over all fits
    grams: int = 0  # sums of size columns x columns
    dtype: type[np.floating] = np.float64  # the least precision that will do; sums between blocks are always float64


# kernel(block, *args) returns sums over the block's rows, using NumPy or JAX as the block does.
type Kernel = Callable[..., Sums]
type Argument = Array | float | None  # of a kernel

FEWEST_ROWS_FOR_VECTORS = 8
FEWEST_ROWS_FOR_MATRICES = 256  # below this a product with several logits runs at a fraction of its speed
FEWEST_ROWS_FOR_GRAMS = 512  # so that adding up a block's Gram matrix costs little beside forming it


def power_of_two_below(number: float) -> int:
    return 1 << (max(1, int(number)).bit_length() - 1)


def block_rows(columns: int, work: Work, cache_values: int, most_values: int) -> int:
    """Enough rows to keep a matrix product busy, and otherwise few enough to stay in cache."""
    values_per_row = columns + 2 * work.logits
    fewest = FEWEST_ROWS_FOR_VECTORS if work.logits == 1 else FEWEST_ROWS_FOR_MATRICES
    if work.grams:
        values_per_row += min(work.grams, columns // 2 + 1) * columns + work.grams
        fewest = max(FEWEST_ROWS_FOR_GRAMS, columns)
    most = max(most_values / values_per_row, FEWEST_ROWS_FOR_VECTORS)
    return power_of_two_below(min(max(cache_values / values_per_row, fewest), most))
