"""Variance inflation factors, generalised to terms of several columns as by Fox and Monette (1992)."""

from collections.abc import Collection

import numpy as np

from ..solvers.factoring import unit_diagonal
from .statistics import Statistics


def variance_inflation(found: Statistics, terms: Collection[list[int]]) -> np.ndarray:
    """For each term, from the covariance in `found`, among the slopes that have an estimate. NaN if it has none."""
    is_slope = np.tile(found.free, (found.contrast_count, 1))
    if found.signs is not None:
        is_slope &= found.signs == 0
    is_slope[:, 0] = False
    try:
        root = _correlation_root(found, np.flatnonzero(found.for_table(is_slope, False)))
        inverse_root = np.linalg.inv(root).T
    except np.linalg.LinAlgError:
        return np.full(len(terms), np.nan)

    # With C the correlations, a term's factor is det(C[term, term]) det(inverse(C)[term, term]).
    places = (np.cumsum(is_slope) - 1).reshape(is_slope.shape)
    members = (places[:, 1:][:, columns][is_slope[:, 1:][:, columns]] for columns in terms)
    with np.errstate(over="ignore"):
        return np.exp([_log_volume(root[each]) + _log_volume(inverse_root[each]) for each in members])


def _correlation_root(found: Statistics, slopes: np.ndarray) -> np.ndarray:
    """A square R for which R R' is the correlations of these parameters."""
    if found.covariance_root is not None:  # the covariance itself is too nearly singular to factor
        rows = found.covariance_root[slopes]
        return np.linalg.qr(rows.T / np.linalg.norm(rows, axis=1), mode="r").T
    assert found.centred_covariance is not None
    correlations, _ = unit_diagonal(found.centred_covariance[np.ix_(slopes, slopes)])
    return np.linalg.cholesky(correlations)


def _log_volume(rows: np.ndarray) -> float:
    """log det(rows rows')."""
    if len(rows) < 2:
        return float(np.log(rows[0] @ rows[0])) if len(rows) else np.nan
    return 2 * float(np.log(abs(np.linalg.qr(rows.T, mode="r").diagonal())).sum())
