"""Labels that are not classes: counts of successes, proportions, and soft labels. Each function also tallies them."""

from collections.abc import Sequence

import numpy as np

from .columns import Level, RowNumbers
from .tally import Tally

COUNT_ROUNDING = 2e-7  # relative; enough for a share that was kept as float32
SUM_ROUNDING = 1e-3  # of a row of soft labels; enough for shares that were printed to four places


def _rounded(counts: np.ndarray) -> np.ndarray:
    """A count that was worked out from a share, as 0.07 * 100 is, misses its whole number by rounding."""
    whole = np.rint(counts)
    return np.where(abs(counts - whole) <= COUNT_ROUNDING * np.maximum(whole, 1), whole, counts)


def shares_of_trials(
    successes: np.ndarray, trials: np.ndarray, weights: np.ndarray, rows: RowNumbers, tally: Tally
) -> np.ndarray:
    """(rows,). The `weights` include the trials."""
    from scipy.special import gammaln

    successes, trials = _rounded(successes), _rounded(trials)
    wrong = np.flatnonzero((successes > trials) | (successes % 1 != 0))
    if len(wrong):
        at = wrong[0]
        raise ValueError(
            f"With trials, y counts successes: a whole number from 0 to trials. "
            f"Row {rows[at]} has {successes[at]:.12g} of {trials[at]:.12g}."
        )
    divisor = np.where(trials > 0, trials, 1)
    share = successes / divisor
    choices = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
    tally.log_choices = float((weights / divisor) @ choices)
    _tally_shares(np.stack([1 - share, share]), (0, 1), weights, tally)
    return share


def checked_proportions(values: np.ndarray, weights: np.ndarray | None, rows: RowNumbers, tally: Tally) -> np.ndarray:
    """(rows,)."""
    share = _within_bounds(values, rows)
    _tally_shares(np.stack([1 - share, share]), (0, 1), weights, tally)
    return share


def checked_soft_labels(
    values: np.ndarray, classes: Sequence[Level], weights: np.ndarray | None, rows: RowNumbers, tally: Tally
) -> np.ndarray:
    """(classes, rows) from (rows, classes), adding up to exactly 1."""
    shares = np.ascontiguousarray(_within_bounds(values, rows).T)
    sums = shares.sum(0)
    if len(wrong := np.flatnonzero(abs(sums - 1) > SUM_ROUNDING)):
        raise ValueError(
            f"Each row of soft labels must add up to 1, but row {rows[wrong[0]]} adds up to {sums[wrong[0]]:.6g}. "
            "Give every class a column, and divide each row by its sum."
        )
    shares /= sums
    _tally_shares(shares, classes, weights, tally)
    return shares


def _within_bounds(values: np.ndarray, rows: RowNumbers) -> np.ndarray:
    if len(wrong := np.argwhere(abs(values - 0.5) > 0.5 + COUNT_ROUNDING)):
        raise ValueError(
            f"With proportions=True, y must lie from 0 to 1, but row {rows[wrong[0, 0]]} has "
            f"{values[tuple(wrong[0])]:.6g}. Divide percentages by 100; for counts of successes, use trials instead."
        )
    return values.clip(0, 1)


def _tally_shares(shares: np.ndarray, classes: Sequence[Level], weights: np.ndarray | None, tally: Tally) -> None:
    weights = np.ones(shares.shape[1]) if weights is None else weights
    tally.classes = dict(zip(classes, (shares @ weights).tolist()))
    tally.saturated_loss = -sum(float((each * np.log(np.where(each > 0, each, 1))) @ weights) for each in shares)
