"""Rows in which each nearly dependent column is replaced by what earlier columns leave of it.

A Gram matrix squares the columns' condition number, so raw powers of a year lose every digit in one. Subtracting
the earlier columns row by row, before any product is summed, loses only what the data's own rounding does.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..runtime.arrays import Array, Sums
from .base import Rows
from .blocks import Argument, DesignBlock, Kernel, StoredBlock, Work
from .matrices import DesignMatrix, matmul

if TYPE_CHECKING:
    from jax import Device


class Basis(NamedTuple):
    """The working columns. Those at `places` are `combinations` of the plain (centred) ones; the rest are unchanged.

    Each method takes an array whose last axis is 1 + columns long, or a multiple of that for several classes.
    """

    places: np.ndarray  # (k,), ascending
    combinations: np.ndarray  # (k, 1 + columns): 1 at its own place, and 0 after it

    @classmethod
    def plain(cls, size: int) -> "Basis":
        return cls(np.zeros(0, np.intp), np.zeros((0, size)))

    @property
    def is_plain(self) -> bool:
        return not len(self.places)

    def to_plain(self, theta: np.ndarray) -> np.ndarray:
        """The plain columns' coefficients that give the same logits as the working columns' `theta`."""
        if self.is_plain:
            return theta
        by_class = theta.reshape(-1, self.combinations.shape[1])
        unchanged = by_class.copy()
        unchanged[:, self.places] = 0
        return (unchanged + by_class[:, self.places] @ self.combinations).reshape(theta.shape)

    def from_plain(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `to_plain`."""
        if self.is_plain:
            return theta
        working = theta.reshape(-1, self.combinations.shape[1]).copy()
        for place, combination in zip(self.places[::-1], self.combinations[::-1]):
            working[:, :place] -= working[:, place, None] * combination[:place]
        return working.reshape(theta.shape)

    def applied_to(self, rows: Rows) -> Rows:
        return rows if self.is_plain else OrthogonalRows(rows, self)


class OrthogonalMatrix:
    """A block's design matrix with some columns replaced.

    Only the new columns are stored, so a sparse matrix stays sparse.
    """

    def __init__(self, plain: DesignMatrix, selector: Array, combinations: Array) -> None:
        """`selector` (k, 1 + columns) has a single 1 in each row, at the column that its combination replaces."""
        self.dtype, self.xp = plain.dtype, plain.xp
        self._plain, self._selector, self._unchanged = plain, selector, 1 - selector.sum(0)
        self._new = plain.times(combinations)  # (k, rows)

    def times(self, w: Array) -> Array:
        return self._plain.times(w * self._unchanged) + matmul(w @ self._selector.T, self._new)

    def transposed_times(self, r: Array) -> Array:
        return self._plain.transposed_times(r) * self._unchanged + matmul(r, self._new.T) @ self._selector

    def squares(self, h: Array) -> Array:
        return self._plain.squares(h) * self._unchanged + matmul(h, self._new.T**2) @ self._selector

    def grams(self, h: Array) -> Array:
        weighted = (h[:, None] * self._new).reshape(-1, h.shape[1])
        new_rows = self._selector.T @ self.transposed_times(weighted).reshape(len(h), *self._selector.shape)
        unchanged_rows = self._plain.grams(h) * self._unchanged + new_rows.mT
        return unchanged_rows * self._unchanged[:, None] + new_rows

    def quadratic_forms(self, v: Array) -> Array:
        # Each new column meets an unchanged one twice, and a new one once.
        partners = (self._selector @ v * (1 + self._unchanged)).reshape(-1, v.shape[-1])
        with_new = (self.times(partners).reshape(len(v), *self._new.shape) * self._new).sum(1)
        return self._plain.quadratic_forms(v * self._unchanged * self._unchanged[:, None]) + with_new

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        new = np.column_stack([np.bincount(groups, r * column, count) for column in self._new])
        return self._plain.group_sums(r, groups, count) * self._unchanged + new @ self._selector


@cache  # a compiled engine knows a kernel by its identity
def _on_working_columns(kernel: Kernel) -> Kernel:
    def wrapped(block: DesignBlock, selector: Array, combinations: Array, *args: Argument) -> Sums:
        return kernel(block._replace(x=OrthogonalMatrix(block.x, selector, combinations)), *args)

    return wrapped


class OrthogonalRows(Rows):
    """Any rows, as kernels would see them in `basis`."""

    def __init__(self, plain: Rows, basis: Basis) -> None:
        self._plain, self._basis = plain, basis
        self._selector = (basis.places[:, None] == np.arange(len(plain.center) + 1)).astype(float)
        self.count, self.center, self.dtype, self.sparse = plain.count, plain.center, plain.dtype, plain.sparse
        self.values_per_row, self.largest_sample = plain.values_per_row + len(basis.places), plain.largest_sample
        self.read_cost, self.speed, self.bundles = plain.read_cost, plain.speed, plain.bundles

    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        new_values = len(self._basis.places) * (1 + work.grams)
        work = Work(work.logits + new_values, work.grams, np.float64)  # float32 would leave nothing of a new column
        return self._plain.sum(_on_working_columns(kernel), self._selector, self._basis.combinations, *args, work=work)

    def devices_for_work(self) -> "Sequence[Device]":
        return self._plain.devices_for_work()

    def sample(self, count: int) -> Rows:
        return self if count >= self.count else OrthogonalRows(self._plain.sample(count), self._basis)

    def stored(self) -> Iterator[StoredBlock]:
        return self._plain.stored()

    def map[Result](self, function: Callable[[DesignBlock], Result], work: Work) -> Iterator[Result]:
        def in_working_columns(block: DesignBlock) -> Result:
            return function(block._replace(x=OrthogonalMatrix(block.x, self._selector, self._basis.combinations)))

        return self._plain.map(in_working_columns, work)

    def combine(self, sums: Sums) -> Sums:
        return self._plain.combine(sums)
