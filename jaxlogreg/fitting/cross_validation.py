"""Paths for all folds at once. A fold is a set of weights, so `x` is never copied."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.classes import class_factors
from ..data.problem import Problem
from ..rows.memory import MemoryRows
from ..solvers import kernels
from .estimate import solving
from .paths import fit_unpenalised_columns, follow_path, largest_alpha, warn_of_failures
from .penalty import Penalty, checked_penalty

FITS_IN_A_SWEEP = 16  # up to about here, more fits in a sweep cost little more than reading x


class Validation(NamedTuple):
    theta: np.ndarray  # (alphas, folds, parameters)
    log_loss: np.ndarray  # (alphas, folds): the weighted mean on held-out rows


def cross_validate(
    problem: Problem, penalty: Penalty, alphas: np.ndarray, splits: list[Any], class_weight: Any = None
) -> Validation:
    """`splits` are pairs of training and held-out row numbers. Class weights are worked out within each fold."""
    rows = problem.rows
    assert isinstance(rows, MemoryRows)
    training, held_out = (np.stack([_as_weights(split[side], rows) for split in splits]) for side in (0, 1))
    if not (training.any(1).all() and held_out.any(1).all()):
        raise ValueError("A fold has no training rows, or no held-out rows, of positive weight. Use fewer folds.")
    labels, classes = rows.table.y[0].astype(np.intp), problem.classes.tolist()
    if class_weight is not None:
        training = training.astype(float)
        for weights in training:
            totals = dict(zip(classes, np.bincount(labels, weights, len(classes)).astype(float).tolist()))
            factors = class_factors(class_weight, totals)
            weights *= np.array([factors.get(label, 1.0) for label in classes])[labels]

    folds = replace(problem, rows=rows.with_per_row(weights=training))
    room = FITS_IN_A_SWEEP // (len(splits) * problem.logits)
    together = 1 if penalty.l1_ratio or rows.sparse else -(-len(alphas) // -(-len(alphas) // max(1, room)))
    with solving(problem):
        start = np.repeat(problem.start(), len(splits), axis=0)
        theta, converged, _ = follow_path(folds, penalty, alphas, start, problem.free, together)
        objective, scored = penalty.objective(problem, 0.0), rows.with_per_row(weights=held_out)
        losses = []
        for first in range(0, len(alphas), together):
            batch = objective.unflatten(theta[first : first + together].reshape(-1, theta.shape[-1]))
            losses.append(scored.sum(kernels.loss, batch, work=objective.work(len(batch)))[0])
    warn_of_failures(converged)
    return Validation(theta, np.concatenate(losses).reshape(len(alphas), -1) / held_out.sum(1))


def choose_alpha(problem: Problem, l1_ratio: float, folds: int, seed: int, class_weight: Any) -> tuple[Any, ...]:
    """The best alpha, the grid and its scores (folds, alphas). Folds are shuffled, and keep clusters whole."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    assert isinstance(problem.rows, MemoryRows)
    table, penalty = problem.rows.table, checked_penalty(problem.encoding, l1_ratio)
    alphas = np.logspace(4, -4, 17)
    if l1_ratio:
        with solving(problem):
            largest = largest_alpha(*fit_unpenalised_columns(problem, penalty), penalty)
        alphas = np.geomspace(largest, min(largest / 1000, 0.1), 30)
    rows = np.arange(problem.rows.count) if table.weights is None else np.flatnonzero(table.weights[0])
    kind = GroupKFold if table.cluster is not None else KFold if "trials" in problem.given else StratifiedKFold
    groups = None if table.cluster is None else table.cluster[0, rows]
    splits = kind(folds, shuffle=True, random_state=seed).split(rows, table.y[0, rows], groups)
    scores = -cross_validate(problem, penalty, alphas, [(rows[a], rows[b]) for a, b in splits], class_weight).log_loss.T
    return float(alphas[chosen_index(scores, alphas, "best")]), alphas, scores


def _as_weights(chosen: Any, rows: MemoryRows) -> np.ndarray:
    counts = np.bincount(np.arange(rows.count)[chosen], minlength=rows.count)
    weights = rows.table.weights
    return counts.astype(np.min_scalar_type(counts.max())) if weights is None else counts * weights[0]


def chosen_index(scores: np.ndarray, alphas: np.ndarray, selection: str) -> int:
    """From scores (folds, candidates), higher better: the best, or the largest alpha within a standard error of it."""
    if selection not in ("best", "1se"):
        raise ValueError(f'selection must be "best" or "1se"; got {selection!r}.')
    means = scores.mean(0)
    if np.isnan(means).all():
        raise ValueError("The score is NaN in some fold for every alpha. Use larger folds, or another scoring.")
    best = int(np.nanargmax(means))
    slack = scores[:, best].std(ddof=1) / np.sqrt(len(scores)) if selection == "1se" and len(scores) > 1 else 0.0
    close = np.flatnonzero(means >= means[best] - slack)
    return int(close[np.lexsort((means[close], alphas[close]))[-1]])
