"""The area under the ROC curve, and its variance. With many classes it is the mean of each against the rest."""

from collections.abc import Iterator

import numpy as np

from ..likelihoods import Likelihood
from ..runtime.threads import in_parallel
from .scores import Predictions

# Equal rows can get logits that differ in their last bits, by where they lie in a matrix product. Adding this many
# times the largest rounds those bits away, so that the rows tie.
TIE_FACTOR = 2.0**12
LARGEST_FOR_TIES = 64.0  # so that one wild logit does not make the others tie
THREADED_ROWS = 2**17  # fewer are sorted sooner than they are handed over


def with_ties(values: np.ndarray) -> np.ndarray:
    """Something in the same order, and equal where only rounding set them apart."""
    return values + TIE_FACTOR * min(max(values.max(), -values.min()), LARGEST_FOR_TIES)


def _rankings(likelihood: Likelihood, predictions: Predictions) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each class that some rows have and others lack: what ranks the rows, and which have it."""
    z, codes, _ = predictions
    by_class = {1: z[:, 0]} if likelihood.classes == 2 else dict(enumerate(likelihood.log_probabilities(z).T))
    for code, values in by_class.items():
        if (is_event := codes == code).any() and not is_event.all():
            yield with_ties(values), is_event


def auc(likelihood: Likelihood, predictions: Predictions) -> float:
    """The chance that an event outranks a non-event. Importing scikit-learn's would take longer than a small fit."""
    areas = [_area(*ranking, predictions.weights) for ranking in _rankings(likelihood, predictions)]
    return sum(areas) / len(areas) if areas else np.nan


def _area(values: np.ndarray, is_event: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None or (weights == weights[0]).all():  # sorting values is several times faster than sorting indices
        run = in_parallel if len(values) > THREADED_ROWS else map
        events, others = run(lambda rows: _sorted(values, rows), [is_event, ~is_event])
        wins = run(lambda half: _wins(half, others), np.array_split(events, 2))
        return sum(wins) / len(events) / len(others)
    return float(np.average(_placements(values, is_event, weights), weights=weights * is_event))


def _sorted(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    chosen = values.compress(rows)
    chosen.sort()
    return chosen


def _wins(events: np.ndarray, others: np.ndarray) -> float:
    """How many pairs have the event above, with a tie as half. Both are sorted."""
    below = np.searchsorted(others, events)
    tied = np.flatnonzero(others.take(below, mode="clip") == events)
    return float(below.sum() + (np.searchsorted(others, events[tied], "right") - below[tied]).sum() / 2)


def _placements(values: np.ndarray, is_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the share of the other outcome's rows against which it is ranked rightly. A tie counts half."""
    _, rank = np.unique(values, return_inverse=True)
    events, others = (np.bincount(rank, weights * each) for each in (is_event, ~is_event))
    events_below, others_below = ((each.cumsum() - each / 2) / each.sum() for each in (events, others))
    return np.where(is_event, others_below[rank], 1 - events_below[rank])


def auc_error(likelihood: Likelihood, predictions: Predictions) -> float:
    """DeLong's: from each row's influence on the area, with the classes' sizes held fixed. Weights are frequencies."""
    _, codes, weights = predictions
    weights = np.ones(len(codes)) if weights is None else weights
    sizes, influence, areas = np.bincount(codes, weights), np.zeros(len(codes)), 0
    for values, is_event in _rankings(likelihood, predictions):
        events = weights[is_event].sum()
        influence += _placements(values, is_event, weights) / np.where(is_event, events, sizes.sum() - events)
        areas += 1
    if not areas or ((sizes > 0) & (sizes <= 1)).any():
        return np.nan
    sizes = np.where(sizes > 0, sizes, np.nan)
    influence -= (np.bincount(codes, weights * influence) / sizes)[codes]
    return float(np.sqrt(np.nansum(np.bincount(codes, weights * influence**2) * sizes / (sizes - 1)))) / areas
