"""The products of a block of `Categorical` rows, on NumPy or JAX.

`x @ w` looks each row's cell up in a table, and `x' r` totals the rows by cell. A bundle's own Gram matrix is a
diagonal of such totals, and a pair's is one total by both cells.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, combinations, combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .categorical import Categorical, Shape
from .matrices import Dense, InPlace, dense_design, matmul, totals_by_code

COLUMNS_IN_A_RUN = 40  # on average: with fewer, moving single values is quicker than copying stretches


class Bundle(NamedTuple):
    codes: Array
    shape: Shape
    slots: slice  # of its levels

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def by_cell(self, by_level: Array) -> Array:
        """The sum over each cell's levels: (..., levels) to (..., cells)."""
        return by_level if len(self.shape) == 1 else _along_last_axis(by_level, _levels_of_cells(self.shape).T)

    def by_level(self, by_cell: Array) -> Array:
        """The sum over each level's cells: (..., cells) to (..., levels)."""
        return by_cell if len(self.shape) == 1 else _along_last_axis(by_cell, _levels_of_cells(self.shape))


@lru_cache(64)  # asked for in every block
def _levels_of_cells(shape: Shape) -> np.ndarray:
    """(cells, levels): 1 where a cell has a level."""
    levels = np.indices(shape).reshape(len(shape), -1)
    return np.hstack([np.eye(count)[each] for count, each in zip(shape, levels)])


def _along_last_axis(values: Array, matrix: np.ndarray) -> Array:
    product = matmul(values.reshape(-1, len(matrix)), matrix.astype(values.dtype, copy=False))
    return product.reshape(*values.shape[:-1], matrix.shape[1])


class CategoricalMatrix:
    """With a leading column of ones. Only the numbers are centred."""

    def __init__(self, numbers: Dense | InPlace, x: Categorical) -> None:
        """`numbers` are those of `x`, centred and with their ones."""
        self._numbers, self._x, self.dtype, self.xp = numbers, x, numbers.dtype, numbers.xp
        self._number_slots = slice(0, 1 + x.numbers.shape[1])
        self._places, self._slots = (self.xp.append(0, each + 1) for each in (x.places, x.slots))
        starts = accumulate(map(sum, x.shapes), initial=self._number_slots.stop)
        self._bundles = [
            Bundle(codes.astype(np.intp), shape, slice(start, start + sum(shape)))
            for codes, shape, start in zip(x.codes, x.shapes, starts)
        ]

    def times(self, w: Array) -> Array:
        w = self._by_slot(w)
        z = self._numbers.times(w[:, self._number_slots])
        for bundle in self._bundles:
            z += bundle.by_cell(w[:, bundle.slots]).take(bundle.codes, axis=1, mode="clip")  # no check of bounds
        return z

    def transposed_times(self, r: Array) -> Array:
        return self._by_column([self._numbers.transposed_times(r), *self._level_totals(r)])

    def squares(self, h: Array) -> Array:
        return self._by_column([self._numbers.squares(h), *self._level_totals(h)])

    def grams(self, h: Array) -> Array:
        return self._gram(h)[None] if len(h) == 1 else self.xp.stack([self._gram(each) for each in h[:, None]])

    def _gram(self, h: Array) -> Array:
        """For one row of weights, (1, rows)."""
        weighted = self._numbers.values.T * h
        upper = {(0, 0): self._numbers.transposed_times(weighted)}
        numbered = list(enumerate(self._bundles, 1))
        for at, bundle in numbered:
            totals = totals_by_code(weighted, bundle.codes, bundle.cells)
            upper[0, at] = bundle.by_level(totals)
            upper[at, at] = bundle.by_level(bundle.by_level(self.xp.diag(totals[0])).T)
        for (row, a), (column, b) in combinations(numbered, 2):
            totals = totals_by_code(h, a.codes * b.cells + b.codes, a.cells * b.cells).reshape(a.cells, b.cells)
            upper[row, column] = a.by_level(b.by_level(totals).T).T
        parts = range(1 + len(numbered))
        by_parts = [[upper[i, j] if i <= j else upper[j, i].T for j in parts] for i in parts]
        if self.xp is np and len(runs := self._runs()) * COLUMNS_IN_A_RUN <= len(self._slots):
            return np.block([[by_parts[i][j][rows, columns] for j, columns in runs] for i, rows in runs])
        return self.xp.block(by_parts).take(self._slots, axis=0).take(self._slots, axis=1)

    def _runs(self) -> list[tuple[int, slice]]:
        """The columns in order, as stretches of slots: each one's part (the numbers, or a bundle) and place in it."""
        starts = np.array([0, *(bundle.slots.start for bundle in self._bundles)])
        parts = starts.searchsorted(self._slots, side="right") - 1
        within = self._slots - starts[parts]
        breaks = np.flatnonzero((np.diff(parts) != 0) | (np.diff(within) != 1)) + 1
        return [(parts[a], slice(within[a], within[a] + b - a)) for a, b in pairwise([0, *breaks, len(parts)])]

    def quadratic_forms(self, v: Array) -> Array:
        v, numbers = self._by_slot(self._by_slot(v).mT), self._number_slots
        forms, values = self._numbers.quadratic_forms(v[:, numbers, numbers]), self._numbers.values.T
        for bundle in self._bundles:
            forms += 2 * (bundle.by_cell(v[:, numbers, bundle.slots]).take(bundle.codes, axis=2) * values).sum(1)
        for a, b in combinations_with_replacement(self._bundles, 2):
            table = b.by_cell(a.by_cell(v[:, b.slots, a.slots]).mT)
            forms += (1 if a is b else 2) * table[:, a.codes, b.codes]
        return forms

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        parts = [self._numbers.group_sums(r, groups, count)]
        for codes, places in self._x.categories():
            both = groups.astype(np.intp) * len(places) + codes.astype(np.intp)
            parts.append(np.bincount(both, r, count * len(places)).reshape(count, len(places)))
        return self._by_column(parts)

    def _level_totals(self, r: Array) -> Iterator[Array]:
        return (bundle.by_level(totals_by_code(r, bundle.codes, bundle.cells)) for bundle in self._bundles)

    def _by_slot(self, by_column: Array) -> Array:
        """Along the last axis, with 0 for a level that has no column."""
        padded = self.xp.concatenate([by_column, self.xp.zeros_like(by_column[..., :1])], axis=-1)
        return padded.take(self._places, axis=-1)

    def _by_column(self, by_slot: list[Array]) -> Array:
        return self.xp.concatenate(by_slot, axis=1).take(self._slots, axis=1)


def categorical_design(x: Categorical, center: np.ndarray, in_place: bool = False) -> CategoricalMatrix:
    """On NumPy. It is in float64, as `bincount` is."""
    center = center[x.number_places]
    return CategoricalMatrix(InPlace(x.numbers, center) if in_place else dense_design(x.numbers, center, np.float64), x)
