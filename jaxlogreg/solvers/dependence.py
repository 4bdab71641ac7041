"""What a Gram matrix shows of the dependence among its columns, and how to get one that shows it fairly."""

from typing import NamedTuple

import numpy as np

from ..rows.base import Rows
from ..rows.sizes import ordinary_sizes
from .bordered import Bordered
from .factoring import Cholesky, cholesky, solve_triangular, submatrix

JITTER = 1e-13  # above a Gram matrix's rounding; it hides what is left of a column below 3e-7 of its spread
JITTER_DECADES = 12  # by which it may grow, for a matrix that rounding has left indefinite
BATCH_JITTER = 1e-10  # enough that no matrix of a batch needs more
SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 2000, 10  # enough to see all but rare columns
FEWEST_SAMPLE_ROWS, FEWEST_ROWS_PER_COLUMN = 1000, 4  # a smaller sample is no quicker, or too often inconclusive
SMALL_PIVOT = 1e-6  # of a unit diagonal. An inverse loses as many digits as its smallest pivot has zeros
OUTLYING = 1000.0  # times a column's ordinary size: far beyond honest tails, yet its square leaves JITTER room


class Dependence(NamedTuple):
    columns: np.ndarray  # the positions of the dependent columns
    vectors: np.ndarray  # (size, k): vanishing combinations, each with 1 at its own column and 0 at the others


def eliminate(gram: np.ndarray, least_jitter: float = JITTER) -> Cholesky:
    """With a little added to the diagonal, Cholesky's elimination runs straight through dependent columns."""
    return cholesky(gram, [least_jitter * 10.0**power for power in range(JITTER_DECADES)])


def small_pivots(elimination: Cholesky) -> np.ndarray:
    return elimination.pivots < SMALL_PIVOT * elimination.jitter / JITTER


def clearly_full_rank(grams: np.ndarray) -> np.ndarray:
    """For a batch of Gram matrices, a quick test that most pass."""
    return eliminate(grams, BATCH_JITTER).pivots.min(-1, initial=1) > SMALL_PIVOT


def dependence(gram: np.ndarray, among: np.ndarray) -> Dependence:
    """The columns, of those marked, that depend on earlier ones: each leaves a pivot that is nothing but jitter."""
    places = np.flatnonzero(among)
    if Bordered.of(gram_among := submatrix(gram, among), SMALL_PIVOT):
        return Dependence(places[:0], np.zeros((len(among), 0)))
    elimination = eliminate(gram_among)
    factor, _, jitter = elimination
    pivots, suspects = factor.diagonal(), np.flatnonzero(small_pivots(elimination))
    if not len(suspects):
        return Dependence(suspects, np.zeros((len(among), 0)))
    combinations = solve_triangular(factor.T, np.eye(len(places))[:, suspects], lower=False) * pivots[suspects]
    dependent = suspects[pivots[suspects] ** 2 < 2 * jitter * (combinations**2).sum(0)]
    columns = places[dependent]
    vectors = -regression_on_earlier(gram, columns, np.delete(places, dependent), JITTER**0.5).T
    vectors[columns, np.arange(len(columns))] = 1
    return Dependence(columns, vectors)


def regression_on_earlier(gram: np.ndarray, targets: np.ndarray, sound: np.ndarray, least_share: float) -> np.ndarray:
    """(targets, size): each target's least-squares coefficients on the `sound` columns before it.

    One that explains less than `least_share` of the target's norm is taken for rounding, and made 0.
    """
    factor, scale, _ = eliminate(gram[np.ix_(sound, sound)], least_jitter=np.finfo(float).eps)
    projections = solve_triangular(factor, gram[np.ix_(sound, targets)] * scale[:, None], lower=True)
    shares = solve_triangular(factor.T, projections * (sound[:, None] < targets), lower=False)
    shares[abs(shares) < least_share * np.sqrt(gram.diagonal()[targets])] = 0
    coefficients = np.zeros((len(targets), len(gram)))
    coefficients[:, sound] = shares.T * scale
    return coefficients


def telling_sample(rows: Rows, size: int) -> Rows | None:
    """Independence within a sample proves it for all rows, and spares ordinary data a pass. None if none would pay."""
    count = min(max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * size), rows.largest_sample)
    is_enough = count >= FEWEST_ROWS_PER_COLUMN * size and (count >= FEWEST_SAMPLE_ROWS or rows.read_cost)
    return rows.sample(count) if is_enough else None


def tempering_for(rows: Rows, squares: np.ndarray) -> np.ndarray | None:
    """What the kernels need to shrink outlying rows, or None if a Gram matrix's diagonal `squares` shows none.

    One huge value, such as a code of 99999999 for "unknown", drowns the other rows and makes columns look alike.
    Shrinking rows changes no dependence.
    """
    limits = OUTLYING * ordinary_sizes(rows)
    by_class = squares.reshape(-1, len(limits))
    return np.diag(limits**-2.0) if (by_class > by_class[:, :1] * limits**2).any() else None
