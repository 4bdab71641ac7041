"""Columns that earlier columns already explain."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..rows.base import Rows, Work
from . import kernels
from .minimise import NotFinite

JITTER = 1e-13  # a column is dependent when what is left of it is below sqrt(JITTER), 3e-7, of its spread
CLEARLY_INDEPENDENT = 1e-8
OUTLYING = 100.0  # spreads from the centre


class Dependence(NamedTuple):
    columns: np.ndarray  # the positions of the dependent columns
    vectors: np.ndarray  # (size, len(columns)): combinations that vanish, each with a 1 at its own column


def _scaled(grams: np.ndarray, jitter: float) -> tuple[np.ndarray, np.ndarray]:
    diagonal = grams.diagonal(0, -2, -1)
    scale = np.where(diagonal > 0, diagonal, 1) ** -0.5
    return grams * scale[..., None] * scale[..., None, :] + jitter * np.eye(grams.shape[-1]), scale


def clearly_full_rank(grams: np.ndarray) -> np.ndarray:
    """For a batch of Gram matrices, a quick test that most pass."""
    pivots = np.linalg.cholesky(_scaled(grams, CLEARLY_INDEPENDENT / 100)[0]).diagonal(0, -2, -1)
    return pivots.min(-1, initial=1) ** 2 > 100 * CLEARLY_INDEPENDENT


def dependence(gram: np.ndarray, among: np.ndarray) -> Dependence:
    """The columns, of those marked, that depend on earlier ones.

    With a little added to the diagonal, Cholesky's elimination runs straight through them, and each leaves
    a pivot that is nothing but that addition.
    """
    places = np.flatnonzero(among)
    gram = gram[places][:, places]
    for jitter in JITTER * 10.0 ** np.arange(8):
        scaled, scale = _scaled(gram, jitter)
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(scaled)
            break
    pivots = factor.diagonal()
    suspects = np.flatnonzero(pivots**2 < 1e7 * jitter)
    if not len(suspects):
        return Dependence(suspects, np.zeros((len(among), 0)))
    from scipy.linalg import solve_triangular

    combinations = solve_triangular(factor.T, np.eye(len(places))[:, suspects]) * pivots[suspects]
    dependent = pivots[suspects] ** 2 < 2 * jitter * (combinations**2).sum(0)
    combinations[abs(combinations) < 1e-7] = 0
    vectors = np.zeros((len(among), dependent.sum()))
    vectors[places] = combinations[:, dependent] * scale[:, None] / scale[suspects[dependent]]
    return Dependence(places[suspects[dependent]], vectors)


def sample_first(rows: Rows, size: int, find: Callable[[Rows], Dependence]) -> Dependence:
    """Independence within a sample proves it for all rows, and spares ordinary data a pass."""
    count = min(max(2000, 10 * size), rows.largest_sample)
    if count >= 4 * size and (count >= 1000 or rows.read_cost) and not len((found := find(rows.sample(count))).columns):
        return found
    return find(rows)


def unaliased(rows: Rows, free: np.ndarray, spread: Any) -> np.ndarray:
    """`free` (1, 1 + columns) without the aliased columns. Of two that match, the later goes, as in R."""

    def find(part: Rows) -> Dependence:
        gram = part.sum(kernels.gram, None, work=Work(1, 1))[0][0]
        if not np.isfinite(gram).all():
            raise NotFinite
        if ((gram.diagonal() < 1e-280) & (gram[0] != 0)).any():
            raise ValueError("Values in x are so small that their squares underflow. Rescale them.")
        if (gram.diagonal() > gram[0, 0] * (OUTLYING * spread) ** 2).any():
            # One huge row would make its columns look alike. Shrinking rows changes no dependence.
            gram = part.sum(kernels.gram, np.diag((OUTLYING * spread) ** -2.0), work=Work(1, 1))[0][0]
        # A column that is constant but for its last bits has no spread to speak of.
        varies = np.append(True, gram.diagonal()[1:] > gram[0, 0] * (1e-14 * rows.center) ** 2)
        return dependence(gram * varies * varies[:, None], free[0])

    kept = free.copy()
    kept[0, sample_first(rows, free.shape[1], find).columns] = False
    return kept
