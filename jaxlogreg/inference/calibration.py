"""Whether the probabilities of two classes can be taken at face value."""

from typing import NamedTuple

import numpy as np

from ..likelihoods import Binary, Likelihood
from ..likelihoods.ordinal import Ordinal
from ..rows.blocks import StoredBlock
from ..rows.memory import MemoryRows
from ..runtime.threads import blas_threads
from ..solvers.objective import Objective
from ..solvers.penalties import Ridge
from ..solvers.solve import solve
from .discrimination import with_ties
from .distributions import chi_squared_tail
from .scores import Predictions

GROUPS = 10  # of the Hosmer-Lemeshow test


class HosmerLemeshow(NamedTuple):
    statistic: float = np.nan
    df: int = 0
    p_value: float = np.nan


def _has_both_outcomes(likelihood: Likelihood, predictions: Predictions) -> bool:
    return likelihood.classes == 2 and predictions.codes.min() < predictions.codes.max()


def calibration_intercept(likelihood: Likelihood, predictions: Predictions) -> float:
    """What is best added to every logit, with the slope held at 1."""
    return _refitted(likelihood, predictions, slope=False) if _has_both_outcomes(likelihood, predictions) else np.nan


def calibration_slope(likelihood: Likelihood, predictions: Predictions) -> float:
    """What the logits are best multiplied by, with an intercept of their own. Infinite if they separate the rows."""
    if not _has_both_outcomes(likelihood, predictions):
        return np.nan
    values, is_event = with_ties(predictions.z[:, 0]), predictions.codes == 1
    events, others = values[is_event], values[~is_event]
    rises, falls = events.min() >= others.max(), events.max() <= others.min()
    if rises or falls:
        return np.nan if rises and falls else np.inf if rises else -np.inf
    return _refitted(likelihood, predictions, slope=True)


def _refitted(likelihood: Likelihood, predictions: Predictions, slope: bool) -> float:
    z, codes, weights = predictions
    if isinstance(likelihood, Ordinal):  # whose link has the lower class as its event
        found = _refitted(Binary(likelihood.link), Predictions(likelihood.distances(z), 1 - codes, weights), slope)
        return found if slope else -found
    table = StoredBlock(z, likelihood.labels(codes)[None], None if weights is None else weights[None])
    center = np.median(z[:: 1 + len(z) // 1000], axis=0)
    objective = Objective(MemoryRows(table, center, "cpu"), likelihood, Ridge.zero(2), np.array([[True, slope]]))
    with np.errstate(all="ignore"), blas_threads.one():
        solution = solve(objective, np.array([[center[0], 1.0]]), cold=False)
    ((at_center, found_slope),) = solution.theta
    return float(found_slope if slope else at_center - center[0]) if solution.converged[0] else np.nan


def hosmer_lemeshow(likelihood: Likelihood, predictions: Predictions) -> HosmerLemeshow:
    """Pearson's statistic over tenths of risk. Equal risks share a group, so there may be fewer."""
    if likelihood.classes != 2:
        return HosmerLemeshow()
    z, codes, weights = predictions
    weights = np.ones(len(z)) if weights is None else weights
    groups = _tenths(with_ties(z[:, 0]), weights)
    expected = np.array([np.bincount(groups, weights * each) for each in likelihood.probabilities(z).T])
    found = np.array([np.bincount(groups, weights * (codes == code)) for code in (0, 1)])
    has_rows = found.any(0)
    if (degrees := int(has_rows.sum()) - 2) < 1:
        return HosmerLemeshow()
    with np.errstate(over="ignore"):
        statistic = float(((found - expected) ** 2 / np.maximum(expected, np.finfo(float).tiny)).sum())
    return HosmerLemeshow(statistic, degrees, float(chi_squared_tail(statistic, degrees)))


def _tenths(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's group, as R's `cut` makes them at the distinct deciles of the repeated rows."""
    from ..data.formulas.transforms import quantiles

    edges = np.unique(quantiles(values, weights, np.linspace(0, 1, GROUPS + 1)))
    return np.searchsorted(edges[1:-1], values)
