"""A symmetric matrix that is mostly one diagonal block, as a category of many levels makes a Hessian.

Eliminating that block takes a division. Only the Schur complement that it leaves of the other columns is factored.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .triangular import lower_inverse

FEWEST_COLUMNS = 200  # a smaller matrix is factored whole in less time than its block is found


@dataclass(frozen=True, eq=False, repr=False)
class Bordered:
    block: slice
    others: np.ndarray  # the positions outside it
    diagonal: np.ndarray  # (block,)
    shares: np.ndarray  # (block, others): the border, over that diagonal
    factor: np.ndarray  # (others, others): the complement's, once each side is multiplied by `scale`
    scale: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, least_pivot: float) -> "Bordered | None":
        """If half or more is diagonal, and each column keeps this share of itself as the others are eliminated."""
        size, diagonal = len(matrix), matrix.diagonal()
        if size < FEWEST_COLUMNS or 2 * np.count_nonzero(matrix.diagonal(1)) > size or not (diagonal > 0).all():
            return None
        block = _longest_diagonal_block(matrix)
        others = np.delete(np.arange(size), block)
        if 2 * len(others) > size:
            return None
        border, scale = matrix[block].take(others, 1), diagonal[others] ** -0.5
        shares = border / diagonal[block, None]
        complement = (matrix[others].take(others, 1) - border.T @ shares) * scale * scale[:, None]
        try:
            factor = np.linalg.cholesky(complement)
        except np.linalg.LinAlgError:
            return None
        is_sound = (factor.diagonal() ** 2 >= least_pivot).all()
        return cls(block, others, diagonal[block], shares, factor, scale) if is_sound else None

    @cached_property
    def _half(self) -> np.ndarray:
        """H, where H' H is the complement's inverse."""
        return lower_inverse(self.factor) * self.scale

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Solves for each of (count, size)."""
        solved, within = np.empty(vectors.shape), vectors[:, self.block]
        outside = (vectors[:, self.others] - within @ self.shares) @ self._half.T @ self._half
        solved[:, self.others], solved[:, self.block] = outside, within / self.diagonal - outside @ self.shares.T
        return solved

    def matrix(self) -> np.ndarray:
        """The inverse."""
        root = np.empty((len(self.others) + len(self.diagonal), len(self.others)))
        root[self.others], root[self.block] = self._half.T, -self.shares @ self._half.T
        inverse = root @ root.T
        np.einsum("ii->i", inverse)[self.block] += 1 / self.diagonal  # a view that can be written to
        return inverse


def _longest_diagonal_block(matrix: np.ndarray) -> slice:
    """No entry of the diagonal may be 0."""
    size = len(matrix)
    past_diagonal = (matrix != 0).ravel()[1:].reshape(size - 1, size + 1)  # from (i, i + 1) to (i + 1, i + 1)
    next_entries = np.minimum(np.arange(1, size) + past_diagonal.argmax(1), size)
    stops = np.minimum.accumulate(next_entries[::-1])[::-1]  # of the longest block that starts at each row
    start = int((stops - np.arange(size - 1)).argmax())
    return slice(start, int(stops[start]))
