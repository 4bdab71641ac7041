"""Rows of numbers and categories, stored as each category's codes and never as its 0/1 columns.

Categories of few levels share one array of codes, a *bundle*, which has a *cell* for each combination of their
levels. One pass over the rows then serves them all.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .blocks import Work

if TYPE_CHECKING:
    from scipy import sparse

MOST_CELLS = 256  # in a bundle of several: more mean fewer passes, but a pair's table of cells would leave the cache
VALUES_FOR_A_SUM = 2  # that a block reads for each that it returns; fewer, and adding the blocks up would dominate

Shape = tuple[int, ...]  # a bundle's: the number of levels in each of its categories


class Category(NamedTuple):
    codes: np.ndarray  # (rows,), from 0
    places: np.ndarray  # (levels,): each level's column, or the matrix's width where it has none


@dataclass(frozen=True)
class Categorical:
    """A matrix of (rows, columns). Its *slots* are the columns of `numbers`, and then every level of every category."""

    numbers: Array  # (rows, numbers)
    codes: tuple[Array, ...]  # (rows,) for each bundle: the cell, with the last category varying fastest
    shapes: tuple[Shape, ...]
    places: Array  # (slots,): the column of each, or the width where it has none
    slots: Array  # (columns,): the slot of each

    @classmethod
    def of(
        cls, numbers: np.ndarray, number_places: np.ndarray, categories: Sequence[Category], width: int
    ) -> "Categorical":
        bundles = [[categories[at] for at in members] for members in bundled([len(each.places) for each in categories])]
        shapes = tuple(tuple(len(each.places) for each in bundle) for bundle in bundles)
        codes = tuple(cell_codes([each.codes for each in bundle], shape) for bundle, shape in zip(bundles, shapes))
        places = np.concatenate([number_places, *(each.places for bundle in bundles for each in bundle)])
        return cls(numbers, codes, shapes, places, np.argsort(places, kind="stable")[:width])

    def followed_by(self, others: Sequence["Categorical"]) -> "Categorical":
        """With the rows of others that have the same columns."""
        parts = [self, *others]
        codes = tuple(map(np.concatenate, zip(*(part.codes for part in parts))))
        return replace(self, numbers=np.concatenate([part.numbers for part in parts]), codes=codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), len(self.slots)

    @property
    def dtype(self) -> np.dtype:
        return self.numbers.dtype

    @property
    def size(self) -> int:
        """Stored values, as for a sparse matrix."""
        return self.numbers.size + len(self.numbers) * len(self.codes)

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + sum(each.nbytes for each in self.codes)

    @property
    def number_places(self) -> Array:
        return self.places[: self.numbers.shape[1]]

    def __getitem__(self, rows: slice | np.ndarray) -> "Categorical":
        return self.per_row(lambda values: values[rows])

    def per_row(self, change: Callable[[Array], Array]) -> "Categorical":
        """With the numbers and the codes changed alike."""
        return replace(self, numbers=change(self.numbers), codes=tuple(map(change, self.codes)))

    def block_rows(self, work: Work, cache_values: int) -> int:
        """Few enough to stay in cache, unless the block's sums are themselves long."""
        rows, columns = self.shape
        sums = columns * (work.logits + work.grams * columns)
        values_per_row = self.size / max(1, rows) + 2 * work.logits + work.grams
        return max(1, int(max(cache_values, VALUES_FOR_A_SUM * sums) / values_per_row))

    def categories(self) -> Iterator[Category]:
        start = self.numbers.shape[1]
        for codes, shape in zip(self.codes, self.shapes):
            for levels, of_cell in zip(shape, np.indices(shape, codes.dtype).reshape(len(shape), -1)):
                yield Category(of_cell.take(codes) if len(shape) > 1 else codes, self.places[start : start + levels])
                start += levels

    def columns(self, keep: np.ndarray) -> "Categorical | np.ndarray":
        """Only these columns. A category's other levels become one, so that its tables shrink too."""
        width = len(keep)
        new_place = np.full(len(self.slots) + 1, width)
        new_place[keep] = np.arange(width)
        categories = []
        for codes, places in self.categories():
            distinct, recoded = np.unique(new_place[places], return_inverse=True)
            if distinct[0] < width:
                categories.append(Category(recoded.astype(codes.dtype).take(codes), distinct))
        number_slots = self.slots[keep]
        is_number = number_slots < self.numbers.shape[1]
        numbers = self.numbers[:, number_slots[is_number]]
        return Categorical.of(numbers, np.flatnonzero(is_number), categories, width) if categories else numbers

    def toarray(self) -> np.ndarray:
        rows, width = self.shape
        x = np.zeros((rows, width + 1), self.dtype, order="F")  # the last column takes the levels that have none
        x[:, self.number_places] = self.numbers
        for codes, places in self.categories():
            x[np.arange(rows), places.take(codes)] = 1
        return x[:, :width]

    def tocsr(self) -> "sparse.csr_array":
        """For rare work that needs the entries themselves. Zeros among the numbers stay stored."""
        from scipy import sparse

        rows, width = self.shape
        levels = [places.take(codes) for codes, places in self.categories()]
        columns = np.column_stack([np.broadcast_to(self.number_places, self.numbers.shape), *levels])
        values = np.column_stack([self.numbers, np.ones((rows, len(levels)))])
        has_column = columns < width
        x = sparse.csr_array(
            (values[has_column], columns[has_column], np.append(0, has_column.sum(1).cumsum())), self.shape
        )
        x.sort_indices()
        return x


def bundled(levels: Sequence[int]) -> list[list[int]]:
    """Which categories share codes. Each, from the largest, joins the first bundle with room."""
    bundles: list[list[int]] = []
    for index in sorted(range(len(levels)), key=lambda at: -levels[at]):
        with_room = (each for each in bundles if levels[index] * math.prod(levels[at] for at in each) <= MOST_CELLS)
        if (bundle := next(with_room, None)) is None:
            bundles.append([index])
        else:
            bundle.append(index)
    return bundles


def cell_codes(codes: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """`np.ravel_multi_index`, in a new array of the narrowest type."""
    cells = codes[0].astype(np.min_scalar_type(max(math.prod(shape) - 1, *shape[1:], 0)))
    for each, levels in zip(codes[1:], shape[1:]):
        cells *= levels
        np.add(cells, each, out=cells, casting="unsafe")
    return cells
