"""Rows that are sorted by group, so that a group is a run of them. Rows are the last axis of every array."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array


class Groups:
    def __init__(self, sizes: Array) -> None:
        """None may be empty."""
        self.sizes, self.bounds = sizes, np.concatenate([[0], sizes.cumsum()])
        self.starts = self.bounds[:-1]

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def codes(self) -> Array:
        """Each row's group."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def reduce(self, operation: np.ufunc, by_row: Array) -> Array:
        return operation.reduceat(by_row, self.starts, axis=-1)

    def totals(self, by_row: Array) -> Array:
        return self.reduce(np.add, by_row)

    def spread(self, by_group: Array) -> Array:
        """Each group's value on all its rows."""
        return by_group.take(self.codes, axis=-1, mode="clip")  # no check of bounds

    def highest_rows(self, by_row: Array) -> Array:
        """The position of each group's greatest value."""
        is_lower = by_row < self.spread(self.reduce(np.maximum, by_row))
        return self.reduce(np.maximum, np.arange(self.rows) * ~is_lower)

    def blocks(self, rows: int) -> Iterator["Block"]:
        """Of about so many rows each. No group is split."""
        _, firsts = np.unique(self.starts // rows, return_index=True)
        for first, end in pairwise([*firsts, len(self)]):
            yield Block(slice(self.bounds[first], self.bounds[end]), slice(first, end), Groups(self.sizes[first:end]))


class Block(NamedTuple):
    rows: slice
    places: slice  # of its groups, among all
    groups: Groups
