"""Z, the 0/1 columns of every level of some factors, and systems in Z' W Z. Neither matrix is ever formed.

The rows are sorted by the first factor, which has the most levels. Its part of Z' W Z is diagonal, so it is eliminated
exactly, and conjugate gradients solve for the others.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.arrays import Array
from .groups import Groups

if TYPE_CHECKING:
    from scipy import sparse

MOST_ITERATIONS = 20_000  # levels that few rows connect, as firms are by the workers who move, can take thousands
JITTER = (
    1e-13  # of the diagonal: one factor can take over a constant from another, and rounding must not drift that way
)
TINY = 1e-300


class Factors:
    """Something by level has the levels of all factors, end to end, as its last axis."""

    def __init__(self, first: Groups, others: Sequence[Array]) -> None:
        """`others` are each row's level in the other factors, from 0 and with none unused."""
        self.first, self.others = first, others
        self.sizes = [len(first), *(int(codes.max()) + 1 for codes in others)]
        self.parts = [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]
        self.levels = sum(self.sizes)

    def only(self, is_kept: Array) -> "Factors":
        """Of some of the rows, and the levels that they have."""
        sizes = np.bincount(self.first.codes[is_kept])
        others = [np.unique(codes[is_kept], return_inverse=True)[1] for codes in self.others]
        return Factors(Groups(sizes[sizes > 0]), others)

    def times(self, by_level: Array) -> Array:
        """Each row's sum over its levels."""
        total = self.first.spread(by_level[..., self.parts[0]])
        for codes, part in zip(self.others, self.parts[1:]):
            total += by_level[..., part].take(codes, axis=-1, mode="clip")
        return total

    def totals(self, by_row: Array) -> Array:
        """Each level's sum over its rows."""
        of_others = [np.bincount(codes, by_row, size) for codes, size in zip(self.others, self.sizes[1:])]
        return np.concatenate([self.first.totals(by_row), *of_others])

    @cached_property
    def places(self) -> Array:
        """(rows, factors): each row's levels, among all."""
        codes = [self.first.codes, *self.others]
        return np.column_stack([each + part.start for each, part in zip(codes, self.parts)])

    def matrix(self, weights: Array) -> "sparse.csr_array":
        """W Z, of shape (rows, levels)."""
        from scipy import sparse

        rows, count = self.places.shape
        entries = np.repeat(weights, count), self.places.ravel(), np.arange(0, rows * count + 1, count)
        return sparse.csr_array(entries, (rows, self.levels))

    def crossings(self, weights: Array) -> "tuple[sparse.csr_array, sparse.coo_array | None]":
        """Two blocks of Z' W Z, with an entry for each row: the first factor's with the others, and theirs above the
        diagonal."""
        from scipy import sparse

        count, levels = len(self.others), self.levels - len(self.first)
        values = weights if count == 1 else np.repeat(weights, count)
        with_first = sparse.csr_array((values, *self._pattern), (len(self.first), levels))
        if count == 1:
            return with_first, None
        pairs = np.hstack(list(combinations(self._pattern[0].reshape(-1, count).T, 2)))
        return with_first, sparse.coo_array((np.resize(weights, pairs.shape[1]), tuple(pairs)), (levels, levels))

    @cached_property
    def _pattern(self) -> tuple[Array, Array]:
        index = np.int32 if self.first.rows * len(self.others) < 2**31 else np.int64  # or SciPy would convert each time
        places = [codes + (part.start - len(self.first)) for codes, part in zip(self.others, self.parts[1:])]
        return np.column_stack(places).ravel().astype(index), (self.first.bounds * len(self.others)).astype(index)

    def islands(self, a: int, b: int) -> Array:
        """For each level of two factors, end to end: the number of the set of levels that rows connect it with."""
        from scipy import sparse

        codes, size = [self.first.codes, *self.others], self.sizes[a] + self.sizes[b]
        links = sparse.coo_array((np.ones(self.first.rows, bool), (codes[a], codes[b] + self.sizes[a])), (size, size))
        return sparse.csgraph.connected_components(links, directed=False)[1]

    def separated_rows(self, a: int, b: int, y: Array) -> Array:
        """Whether the effects of two factors can make each row certain, and no other row less likely.

        An event holds one of its levels above minus the other, and a non-event below. Levels that such inequalities
        join in a cycle must move together, so a row is free to go just if its two levels share no cycle.
        """
        from scipy import sparse

        ends = self.places[:, [a, b]]
        arrows = np.concatenate([ends[y > 0], ends[y < 1, ::-1]])
        links = sparse.coo_array((np.ones(len(arrows), bool), tuple(arrows.T)), (self.levels, self.levels))
        cycles = sparse.csgraph.connected_components(links, connection="strong")[1]
        return cycles[ends[:, 0]] != cycles[ends[:, 1]]


class System:
    """Z' W Z + diag(ridge)."""

    def __init__(self, factors: Factors, weights: Array, ridge: Array | float = 0.0) -> None:
        self.diagonal = factors.totals(weights) + ridge + TINY
        self.is_solved = True  # whether every solution so far has reached its tolerance
        self._first, self._is_diagonal = len(factors.first), not factors.others
        if not self._is_diagonal:
            self._with_first, self._among_others = factors.crossings(weights)
            self._transposed = self._with_first.T

    def solve(self, right: Array, allowed_error: Array | float, start: Array | None = None) -> tuple[Array, Array]:
        """For each row of `right`, (k, levels): the solution, and what it leaves of `right` past the first factor.

        An error e is measured as e' A e, for this matrix A.
        """
        first = self._first
        of_first = right[:, :first] / self.diagonal[:first]
        if self._is_diagonal:
            return of_first, right[:, first:]
        remaining = right[:, first:].T - self._transposed @ of_first.T
        guess = None if start is None else start[:, first:].T
        others, residual = self._conjugate_gradients(remaining, allowed_error, guess)
        return np.hstack([of_first - self._through_first(others).T, others.T]), residual.T

    def _through_first(self, others: Array) -> Array:
        return self._with_first @ others / self.diagonal[: self._first, None]

    def _complement_times(self, others: Array) -> Array:
        """The Schur complement that eliminating the first factor leaves."""
        product = (1 + JITTER) * self.diagonal[self._first :, None] * others
        product -= self._transposed @ self._through_first(others)
        if self._among_others is not None:
            product += self._among_others @ others + self._among_others.T @ others
        return product

    def _conjugate_gradients(
        self, right: Array, allowed_error: Array | float, start: Array | None
    ) -> tuple[Array, Array]:
        """For all columns at once, preconditioned by the diagonal."""
        scale = 1 / self.diagonal[self._first :, None]
        solution = np.zeros(right.shape) if start is None else start.copy()
        residual = right if start is None else right - self._complement_times(solution)
        direction = residual * scale
        size = np.vecdot(residual, direction, axis=0)
        allowed_error = np.maximum(allowed_error, JITTER**2 * np.vecdot(right, right * scale, axis=0))
        flattest = np.ones(
            len(size)
        )  # of the directions so far; the error is the residual's size over the least of all
        for _ in range(MOST_ITERATIONS):
            is_open = size > allowed_error * flattest
            if not is_open.any():
                return solution, residual
            image = self._complement_times(direction)
            curvature = np.maximum(np.vecdot(direction, image, axis=0), TINY)
            flatness = curvature / (np.vecdot(direction, direction / scale, axis=0) + TINY)
            length = size / curvature * (is_open & (flatness > 2 * JITTER))
            flattest = np.where(length > 0, np.minimum(flattest, flatness), np.inf)
            solution += length * direction
            residual = residual - length * image
            before, size = size, np.vecdot(residual, residual * scale, axis=0)
            direction = residual * scale + size / (before + TINY) * direction
        self.is_solved = False
        return solution, residual
