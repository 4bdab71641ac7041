"""The rows of a grouped model, sorted by their first factor."""

from typing import NamedTuple

import numpy as np

from ..likelihoods.links import Link, LinkTerms
from ..rows.blocks import StoredBlock
from ..rows.memory import MemoryRows
from ..rows.orthogonal import Basis
from ..runtime.arrays import Array
from .factors import Factors


class Table(NamedTuple):
    columns: Array  # (columns, rows)
    y: Array  # (rows,), as are the next four
    weights: Array | None
    offset: Array | None
    copies: Array | None
    cluster: Array | None
    factors: Factors

    def only(self, is_kept: Array) -> "Table":
        by_row = (self.weights, self.offset, self.copies, self.cluster)
        weights, offset, copies, cluster = (None if each is None else each[is_kept] for each in by_row)
        columns, factors = self.columns.compress(is_kept, axis=1), self.factors.only(is_kept)
        return Table(columns, self.y[is_kept], weights, offset, copies, cluster, factors)

    def logits(self, theta: Array) -> Array:
        """Without the groups' part, from an intercept and the coefficients."""
        z = theta[1:] @ self.columns
        z += theta[0] if self.offset is None else theta[0] + self.offset
        return z

    def transposed_times(self, by_row: Array) -> Array:
        return np.concatenate([[by_row.sum()], self.columns @ by_row])

    def weighted(self, by_row: Array, rows: slice = slice(None)) -> Array:
        return by_row if self.weights is None else by_row * self.weights[rows]

    def terms(self, link: Link, z: Array, rows: slice = slice(None)) -> LinkTerms:
        return link.terms(z, self.y[rows])

    def in_basis(self, basis: Basis, free: Array) -> "Table":
        """With working columns, and zeros for those that are not `free`. The columns are changed in place."""
        if not basis.is_plain:
            self.columns[basis.places - 1] = basis.combinations[:, 1:] @ self.columns + basis.combinations[:, :1]
        self.columns[~free[1:]] = 0
        return self

    def as_rows(self) -> MemoryRows:
        """As a model with no groups would have them."""
        per_row = (self.y, self.weights, self.offset, self.copies, self.cluster)
        stored = StoredBlock._make([self.columns.T, *(None if each is None else each[None] for each in per_row)])
        return MemoryRows(stored, np.zeros(len(self.columns)), "cpu")
