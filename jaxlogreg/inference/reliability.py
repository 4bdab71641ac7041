"""How often an event happened, in groups of rows with similar predictions."""

from typing import NamedTuple

import numpy as np

from .distributions import normal_quantile

ROWS_IN_A_GROUP = 15  # smaller groups show mostly noise
FEWEST_GROUPS, MOST_GROUPS = 3, 10


class Reliability(NamedTuple):
    """Each is (groups,)."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray  # Wilson's interval, which keeps its width in a group with no events
    high: np.ndarray


def reliability(is_event: np.ndarray, p: np.ndarray, weights: np.ndarray | None, level: float) -> Reliability:
    """The groups have equal weight. scikit-learn's calibration_curve takes no weights, which counts of trials need.

    Whole weights count rows. The scale of any others means nothing, so a group then has Kish's effective size.
    """
    weights = np.ones(len(p)) if weights is None else weights
    weights = np.where(np.isnan(weights), 0.0, weights)  # as in a fit
    if weights.min() < 0 or not 0 < weights.sum() < np.inf:
        raise ValueError("weights must be finite and not negative, and some must be above zero.")
    are_counts = np.allclose(weights, weights.round(), rtol=1e-9, atol=0)
    rows = weights.sum() if are_counts else len(p)
    count = int(np.clip(rows // ROWS_IN_A_GROUP, FEWEST_GROUPS, MOST_GROUPS))
    shares = np.linspace(0, 1, count + 1)[1:-1] - 1e-12  # so that rounding never moves a cut up by a row
    groups = np.searchsorted(np.quantile(p, shares, weights=weights, method="inverted_cdf"), p)
    sums = np.array([np.bincount(groups, weights * each) for each in (1, is_event, p, weights)])
    total, events, expected, squares = sums[:, sums[0] > 0]
    observed = events / total
    interval = _wilson(observed, total if are_counts else total**2 / squares, normal_quantile(level))
    return Reliability(expected / total, observed, *interval)


def _wilson(share: np.ndarray, rows: np.ndarray, quantile: float) -> tuple[np.ndarray, np.ndarray]:
    pull = quantile**2 / rows
    middle, half = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)
