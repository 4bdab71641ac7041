"""The products that kernels take with a block's design matrix. `c` counts fits or classes."""

from functools import lru_cache
from typing import Any

import numpy as np

from .base import add_up

TILE_VALUES = 2**18

upper_triangle = lru_cache(8)(np.triu_indices)  # asked for in every block


def matmul(a: Any, b: Any) -> Any:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.dot(a, b)  # `@` keeps the interpreter lock when the result is small
    from ..runtime import products

    # XLA has faster kernels for a vector than for a matrix of one row.
    return products.matmul(a, b) if len(a) > 1 else products.matmul(a[0], b)[None]


def _matmul_transposed(a: Any, b: Any) -> Any:
    """a @ b.T. For a vector, XLA would really transpose b."""
    if len(a) > 1 or isinstance(b, np.ndarray):
        return matmul(a, b.T)
    from ..runtime import products

    return products.matmul(b, a[0])[None]


class Dense:
    """A NumPy or JAX array of shape (rows, columns), or `by_column` its transpose."""

    def __init__(self, stored: Any, by_column: bool = False) -> None:
        self.stored, self._by_column, self.values = stored, by_column, stored.T if by_column else stored
        self.dtype, self.xp = stored.dtype, stored.__array_namespace__()

    def times(self, w: Any) -> Any:
        """(c, columns) to (c, rows)."""
        return matmul(w, self.stored) if self._by_column else _matmul_transposed(w, self.stored)

    def transposed_times(self, r: Any) -> Any:
        """(c, rows) to (c, columns)."""
        return _matmul_transposed(r, self.stored) if self._by_column else matmul(r, self.stored)

    def squares(self, h: Any) -> Any:
        """The diagonals of `grams`."""
        return matmul(h, self.values * self.values)

    def grams(self, h: Any) -> Any:
        """x' diag(h) x for each row of h >= 0: (c, rows) to (c, columns, columns)."""
        rows, columns = self.values.shape
        if len(h) == 1 and columns > 16:
            scaled = self.values.T * self.xp.sqrt(h)  # BLAS halves the work for a matrix times its own transpose
            return matmul(scaled, scaled.T)[None]
        if 2 * len(h) <= columns + 1:
            scaled = (h[:, None] * self.values.T).reshape(-1, rows)
            return matmul(scaled, self.values).reshape(-1, columns, columns)
        left, right = upper_triangle(columns)
        place = np.empty((columns, columns), int)
        place[left, right] = place[right, left] = np.arange(len(left))
        return matmul(h, self._column_products().T)[:, place]

    def quadratic_forms(self, v: Any) -> Any:
        """x v x' for each row x and each symmetric v: (c, columns, columns) to (c, rows)."""
        columns = self.values.shape[1]
        if 2 * len(v) <= columns:
            half = matmul(v.reshape(-1, columns), self.values.T).reshape(len(v), columns, -1)
            return (half * self.values.T).sum(1)
        left, right = upper_triangle(columns)
        return matmul(v[:, left, right] * (1 + (left != right)).astype(self.dtype), self._column_products())

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """`transposed_times` within each group of rows: (rows,) to (count, columns). NumPy only."""
        return group_matrix(r, groups, count) @ self.values

    def _column_products(self) -> Any:
        """Shared by many fits, these make all their Hessians one matrix product."""
        left, right = upper_triangle(self.values.shape[1])
        products = self.values.T[left]
        products *= self.values.T[right]
        return products


class WithOnes:
    """A matrix with a column of ones in front, which is never stored."""

    def __init__(self, rest: Any) -> None:
        self.rest, self.dtype, self.xp = rest, rest.dtype, rest.xp

    def times(self, w: Any) -> Any:
        return self.rest.times(w[:, 1:]) + w[:, :1]

    def transposed_times(self, r: Any) -> Any:
        return self.xp.concatenate([r.sum(1, keepdims=True), self.rest.transposed_times(r)], axis=1)

    def squares(self, h: Any) -> Any:
        return self.xp.concatenate([h.sum(1, keepdims=True), self.rest.squares(h)], axis=1)

    def grams(self, h: Any) -> Any:
        border = self.transposed_times(h)
        lower = self.xp.concatenate([border[:, 1:, None], self.rest.grams(h)], axis=2)
        return self.xp.concatenate([border[:, None], lower], axis=1)

    def quadratic_forms(self, v: Any) -> Any:
        return self.rest.quadratic_forms(v[:, 1:, 1:]) + 2 * self.times(v[:, 0]) - v[:, 0, :1]

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        return np.column_stack([np.bincount(groups, r, count), self.rest.group_sums(r, groups, count)])


class InPlace:
    """NumPy rows, read where they lie: centring the parameters instead spares a copy on every sweep."""

    xp = np

    def __init__(self, x: np.ndarray, center: np.ndarray) -> None:
        self._x, self._center, self.dtype = x, center, x.dtype

    def times(self, w: np.ndarray) -> np.ndarray:
        z = self._product(w[:, 1:], self._x.T)
        z += (w[:, 0] - w[:, 1:] @ self._center).astype(self.dtype)[:, None]
        return z

    def transposed_times(self, r: np.ndarray) -> np.ndarray:
        total = r.sum(1, keepdims=True)
        return np.concatenate([total, self._product(r, self._x) - total * self._center], axis=1)

    def squares(self, h: np.ndarray) -> np.ndarray:
        step = max(1, TILE_VALUES // max(1, self._x.shape[1]))
        tiles = (slice(start, start + step) for start in range(0, len(self._x), step))
        return add_up((dense_design(self._x[at], self._center, self.dtype).squares(h[:, at]),) for at in tiles)[0]

    def _product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return matmul(a, b) if b.flags.forc else a @ b  # `dot` would copy a strided view


def group_matrix(r: np.ndarray, groups: np.ndarray, count: int) -> Any:
    from scipy import sparse

    return sparse.csr_array((r, (groups, np.arange(len(r)))), (count, len(r)))


def dense_design(x: np.ndarray, center: np.ndarray, dtype: Any) -> Dense:
    """A centred copy with its ones. Column by column, NumPy's loops are long even for a narrow table."""
    order: Any = "F" if x.shape[1] < 32 or x.strides[0] < x.strides[1] else "C"
    values = np.empty((len(x), x.shape[1] + 1), dtype, order)
    values[:, 0] = 1
    np.subtract(x, center, out=values[:, 1:], casting="unsafe", order=order)
    return Dense(values)
