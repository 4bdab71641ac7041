"""Class weights in fits that each have their own weights: folds and resamples."""

import numpy as np

from ..data.classes import class_factors
from ..data.problem import Problem
from .options import ClassWeight


def class_factors_in(problem: Problem) -> np.ndarray | None:
    """(classes,): those that its rows' weights already include."""
    if "class_weight" not in problem.given:
        return None
    return problem.class_totals / np.array([problem.tally.classes[label] for label in problem.classes.tolist()])


def without_class_weights(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """From (..., rows) multiples of its own weights."""
    factors = class_factors_in(problem)
    return weights if factors is None else weights / factors[_labels(problem)]


def with_class_weights(problem: Problem, weights: np.ndarray, class_weight: ClassWeight) -> np.ndarray:
    """(fits, rows). Each fit's are worked out from its own rows, so that held-out labels have no say."""
    labels, classes, weighted = _labels(problem), problem.classes.tolist(), weights.astype(float)
    for own in weighted:
        totals = np.bincount(labels, own, len(classes)).astype(float)
        factors = class_factors(class_weight, dict(zip(classes, totals.tolist())))
        own *= np.array([factors.get(label, 1.0) for label in classes])[labels]
    return weighted


def _labels(problem: Problem) -> np.ndarray:
    return np.asarray(problem.rows_in_memory.table.y)[0].astype(np.intp)
