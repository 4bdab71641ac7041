"""A block's design matrix, and the products that kernels take with it. `c` counts fits, logits or pairs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Literal, Protocol, cast

import numpy as np

from ..runtime.arrays import Array, Sums, namespace

if TYPE_CHECKING:
    from scipy import sparse

TILE_VALUES = 2**18  # a dense copy of so many stays in cache
SYMMETRIC_COLUMNS = 16  # with more, BLAS's half-price product of a matrix and its own transpose repays the square root
NARROW_COLUMNS = 32  # with fewer, NumPy's loops are long enough only if they run down the columns


class DesignMatrix(Protocol):
    """X, of shape (rows, columns). Every product is required of every matrix."""

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def xp(self) -> ModuleType:
        """The array library of its results."""

    def times(self, w: Array) -> Array:
        """w X': (c, columns) to (c, rows)."""

    def transposed_times(self, r: Array) -> Array:
        """r X: (c, rows) to (c, columns)."""

    def grams(self, h: Array) -> Array:
        """X' diag(h) X for each row of h >= 0: (c, rows) to (c, columns, columns)."""

    def squares(self, h: Array) -> Array:
        """The diagonals of `grams`: (c, rows) to (c, columns)."""

    def quadratic_forms(self, v: Array) -> Array:
        """x v x' for each row x and each symmetric v: (c, columns, columns) to (c, rows)."""

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """`transposed_times` within each group of rows: (rows,) to (count, columns). NumPy only."""


def add_up(parts: Iterable[Sums]) -> Sums:
    """In float64."""
    total: Sums = ()
    for part in parts:
        total = tuple(map(np.add, total, part)) if total else tuple([np.asarray(a, np.float64) for a in part])
    return total


@lru_cache(8)  # asked for in every block
def _upper_triangle(size: int) -> tuple[Array, Array]:
    """As int32, which JAX can index with whether or not x64 is on."""
    left, right = np.triu_indices(size)
    return left.astype(np.int32), right.astype(np.int32)


def matmul(a: Array, b: Array) -> Array:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.dot(a, b)  # `@` keeps the interpreter lock when the result is small
    from ..runtime import products

    # XLA has faster kernels for a vector than for a matrix of one row.
    return products.matmul(a, b) if len(a) > 1 else products.matmul(a[0], b)[None]


def _matmul_transposed(a: Array, b: Array) -> Array:
    """a @ b.T. For a vector, XLA would really transpose b."""
    if len(a) > 1 or isinstance(b, np.ndarray):
        return matmul(a, b.T)
    from ..runtime import products

    return cast(Array, products.matmul(b, a[0])[None])


def _times_own_transpose(a: Array) -> Array:
    if isinstance(a, np.ndarray):
        return np.dot(a, a.T)
    from ..runtime import products

    return cast(Array, products.times_own_transpose(a))


class Dense:
    """A NumPy or JAX array of shape (rows, columns), or `by_column` its transpose."""

    def __init__(self, stored: Array, by_column: bool = False) -> None:
        self._stored, self._by_column = stored, by_column
        self.values = stored.T if by_column else stored
        self.dtype, self.xp = stored.dtype, namespace(stored)

    def times(self, w: Array) -> Array:
        return matmul(w, self._stored) if self._by_column else _matmul_transposed(w, self._stored)

    def transposed_times(self, r: Array) -> Array:
        return _matmul_transposed(r, self._stored) if self._by_column else matmul(r, self._stored)

    def squares(self, h: Array) -> Array:
        return matmul(h, self.values * self.values)

    def grams(self, h: Array) -> Array:
        rows, columns = self.values.shape
        if len(h) == 1 and columns > SYMMETRIC_COLUMNS:
            scaled = self.values.T * self.xp.sqrt(h)
            return _times_own_transpose(scaled)[None]
        if 2 * len(h) <= columns + 1:  # fewer products than there are pairs of columns
            scaled = (h[:, None] * self.values.T).reshape(-1, rows)
            return matmul(scaled, self.values).reshape(-1, columns, columns)
        left, right = _upper_triangle(columns)
        pair_of = np.empty((columns, columns), int)
        pair_of[left, right] = pair_of[right, left] = np.arange(len(left))
        return matmul(h, self._column_products().T)[:, pair_of]

    def quadratic_forms(self, v: Array) -> Array:
        columns = self.values.shape[1]
        if 2 * len(v) <= columns:
            half = matmul(v.reshape(-1, columns), self.values.T).reshape(len(v), columns, -1)
            return (half * self.values.T).sum(1)
        left, right = _upper_triangle(columns)
        appearances = np.where(left == right, 1, 2).astype(self.dtype)
        return matmul(v[:, left, right] * appearances, self._column_products())

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        return group_matrix(r, groups, count) @ self.values

    def _column_products(self) -> Array:
        """Shared by many fits, these make all their Hessians one matrix product."""
        left, right = _upper_triangle(self.values.shape[1])
        products = self.values.T[left]
        products *= self.values.T[right]
        return products


class Tiled(ABC):
    """A matrix that takes its rarer products through dense copies of a few rows at a time."""

    xp: ModuleType = np

    @abstractmethod
    def tiles(self) -> Iterator[tuple[slice, Dense]]: ...

    def squares(self, h: Array) -> Array:
        return cast(Array, sum(tile.squares(h[:, rows]) for rows, tile in self.tiles()))

    def grams(self, h: Array) -> Array:
        return cast(Array, sum(tile.grams(h[:, rows]) for rows, tile in self.tiles()))

    def quadratic_forms(self, v: Array) -> Array:
        return self.xp.concatenate([tile.quadratic_forms(v) for _, tile in self.tiles()], axis=1)

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        return cast(Array, sum(tile.group_sums(r[rows], groups[rows], count) for rows, tile in self.tiles()))


def tile_slices(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, TILE_VALUES // max(1, columns))
    return (slice(start, start + step) for start in range(0, rows, step))


class WithOnes:
    """A matrix with a column of ones in front, which is never stored."""

    def __init__(self, rest: DesignMatrix) -> None:
        self.rest, self.dtype, self.xp = rest, rest.dtype, rest.xp

    def times(self, w: Array) -> Array:
        return self.rest.times(w[:, 1:]) + w[:, :1]

    def transposed_times(self, r: Array) -> Array:
        return self.xp.concatenate([r.sum(1, keepdims=True), self.rest.transposed_times(r)], axis=1)

    def squares(self, h: Array) -> Array:
        return self.xp.concatenate([h.sum(1, keepdims=True), self.rest.squares(h)], axis=1)

    def grams(self, h: Array) -> Array:
        border = self.transposed_times(h)
        lower = self.xp.concatenate([border[:, 1:, None], self.rest.grams(h)], axis=2)
        return self.xp.concatenate([border[:, None], lower], axis=1)

    def quadratic_forms(self, v: Array) -> Array:
        return self.rest.quadratic_forms(v[:, 1:, 1:]) + 2 * self.times(v[:, 0]) - v[:, 0, :1]

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        return np.column_stack([np.bincount(groups, r, count), self.rest.group_sums(r, groups, count)])


class InPlace(Tiled):
    """NumPy rows with their ones, read where they lie: centring the parameters instead spares a copy on every sweep."""

    def __init__(self, x: np.ndarray, center: np.ndarray) -> None:
        self._x, self._center, self.dtype = x, center, x.dtype

    def times(self, w: Array) -> Array:
        z = self._product(w[:, 1:], self._x.T)
        z += (w[:, 0] - w[:, 1:] @ self._center).astype(self.dtype)[:, None]
        return z

    def transposed_times(self, r: Array) -> Array:
        total = r.sum(1, keepdims=True)
        return np.concatenate([total, self._product(r, self._x) - total * self._center], axis=1)

    @property
    def values(self) -> np.ndarray:
        """A centred copy, as `Dense` holds."""
        return dense_design(self._x, self._center, self.dtype).values

    def tiles(self) -> Iterator[tuple[slice, Dense]]:
        return ((rows, dense_design(self._x[rows], self._center, self.dtype)) for rows in tile_slices(*self._x.shape))

    def _product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return matmul(a, b) if b.flags.forc else a @ b  # `dot` would copy a strided view


def totals_by_code(values: Array, codes: Array, count: int) -> Array:
    """Within each code: (c, rows) to (c, count)."""
    if isinstance(values, np.ndarray):
        return np.array([np.bincount(codes, each, count) for each in values])
    import jax

    return cast(Array, jax.ops.segment_sum(values.T.astype(float), codes, count).T)  # float32 would drift, one by one


def group_matrix(r: np.ndarray, groups: np.ndarray, count: int) -> "sparse.csr_array":
    """(count, rows), with each row's `r` in its group."""
    from scipy import sparse

    return sparse.csr_array((r, (groups, np.arange(len(r)))), (count, len(r)))


def dense_design(x: np.ndarray, center: np.ndarray, dtype: np.dtype | type[np.floating]) -> Dense:
    """A centred copy with its ones."""
    order: Literal["C", "F"] = "F" if x.shape[1] < NARROW_COLUMNS or x.strides[0] < x.strides[1] else "C"
    values = np.empty((len(x), x.shape[1] + 1), dtype, order)
    values[:, 0] = 1
    np.subtract(x, center, out=values[:, 1:], casting="unsafe", order=order)
    return Dense(values)
