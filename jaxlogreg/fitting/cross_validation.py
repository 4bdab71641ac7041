"""Paths for all folds at once. A fold is a set of weights, so `x` is never copied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.classes import class_factors
from ..data.problem import Problem
from ..rows.memory import MemoryRows
from ..runtime.arithmetic import ceil_div
from ..solvers import kernels
from .estimate import solving
from .paths import fit_unpenalised_columns, follow_path, largest_alpha, warn_of_failures
from .regularisation import Regularisation, checked_regularisation

FITS_IN_A_SWEEP = 16  # up to about here, more fits in a sweep cost little more than reading x
RIDGE_ALPHAS = np.logspace(4, -4, 17)  # two in each decade: a ridge's score changes slowly
LASSO_ALPHAS = 30  # a lasso's changes as each column enters, and its warm starts make a fine grid cheap

Split = tuple[np.ndarray, np.ndarray]  # the training rows and the held-out rows
ClassWeight = str | Mapping[object, float] | None
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]  # coef and intercept (alphas, folds, ...) to (folds, alphas)


class Search(NamedTuple):
    """The chosen penalty, and what each candidate gave. The last two start with (folds, alphas, l1_ratios)."""

    alpha: float
    l1_ratio: float
    alphas: np.ndarray
    scores: np.ndarray  # higher is better
    paths: np.ndarray  # each fit's coefficients, with its intercept last


def search_penalties(
    problem: Problem,
    alphas: np.ndarray,
    l1_ratios: Sequence[float],
    splits: Sequence[Split],
    class_weight: ClassWeight = None,
    selection: str = "best",
    scorer: Scorer | None = None,
) -> Search:
    """Score each pair of an alpha and an l1_ratio on held-out rows, by minus the log-loss if there is no `scorer`."""
    scores, paths = [], []
    for l1_ratio in l1_ratios:
        regularisation = checked_regularisation(problem.encoding, l1_ratio)
        theta, log_loss = _fit_folds(problem, regularisation, alphas, splits, class_weight)
        by_fit = problem.coefficients(theta.reshape(-1, theta.shape[-1]))
        coef, intercept = (each.reshape(*theta.shape[:2], *each.shape[1:]) for each in by_fit)
        scores.append(-log_loss.T if scorer is None else scorer(coef, intercept))
        paths.append(np.concatenate([coef, intercept[..., None]], axis=-1).swapaxes(0, 1))
    all_scores = np.stack(scores, axis=2)
    best = _chosen_index(all_scores.reshape(len(splits), -1), np.repeat(alphas, len(l1_ratios)), selection)
    alpha_index, ratio_index = divmod(best, len(l1_ratios))
    return Search(float(alphas[alpha_index]), l1_ratios[ratio_index], alphas, all_scores, np.stack(paths, axis=2))


def choose_alpha(problem: Problem, l1_ratio: float, folds: int, seed: int, class_weight: ClassWeight) -> Search:
    """`search_penalties` with a grid and folds that suit the problem."""
    alphas = _default_alphas(problem, l1_ratio)
    return search_penalties(problem, alphas, [l1_ratio], _shuffled_splits(problem, folds, seed), class_weight)


def _default_alphas(problem: Problem, l1_ratio: float) -> np.ndarray:
    if not l1_ratio:
        return RIDGE_ALPHAS
    regularisation = checked_regularisation(problem.encoding, l1_ratio)
    with solving(problem):
        largest = largest_alpha(*fit_unpenalised_columns(problem, regularisation), regularisation)
    # A column in large units inflates the largest alpha, so the grid always reaches a weak penalty too.
    return np.geomspace(largest, min(largest / 1000, 0.1), LASSO_ALPHAS)


def _shuffled_splits(problem: Problem, folds: int, seed: int) -> list[Split]:
    """Of the rows that have weight. Clusters stay whole; without them, each fold gets its share of each class."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    assert isinstance(problem.rows, MemoryRows)
    table = problem.rows.table
    rows = np.arange(problem.rows.count) if table.weights is None else np.flatnonzero(table.weights[0])
    if table.cluster is not None:
        splitter, groups = GroupKFold, table.cluster[0, rows]
    elif "trials" in problem.given:  # counts have no classes to share out
        splitter, groups = KFold, None
    else:
        splitter, groups = StratifiedKFold, None
    splits = splitter(folds, shuffle=True, random_state=seed).split(rows, table.y[0, rows], groups)
    return [(rows[training], rows[held_out]) for training, held_out in splits]


def _fit_folds(
    problem: Problem,
    regularisation: Regularisation,
    alphas: np.ndarray,
    splits: Sequence[Split],
    class_weight: ClassWeight,
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters (alphas, folds, parameters), and their mean log-loss (alphas, folds) on held-out rows."""
    rows = problem.rows
    assert isinstance(rows, MemoryRows)
    training = np.stack([_as_weights(chosen, rows) for chosen, _ in splits])
    held_out = np.stack([_as_weights(chosen, rows) for _, chosen in splits])
    if not (training.any(1).all() and held_out.any(1).all()):
        raise ValueError("A fold has no training rows, or no held-out rows, of positive weight. Use fewer folds.")
    if class_weight is not None:
        training = _with_class_weights(training, rows.table.y[0], problem.classes.tolist(), class_weight)

    folds = replace(problem, rows=rows.with_per_row(weights=training))
    together = (
        1
        if regularisation.l1_ratio or rows.sparse
        else _alphas_in_a_sweep(len(alphas), len(splits) * problem.likelihood.logits)
    )
    with solving(problem):
        start = np.repeat(problem.start(), len(splits), axis=0)
        theta, converged, _ = follow_path(folds, regularisation, alphas, start, problem.free, together)
        scored = replace(regularisation.objective(problem, 0.0), rows=rows.with_per_row(weights=held_out))
        losses: list[np.ndarray] = []
        for first in range(0, len(alphas), together):
            losses += scored.sum(kernels.loss, theta[first : first + together].reshape(-1, theta.shape[-1]))
    warn_of_failures(converged)
    return theta, np.concatenate(losses).reshape(len(alphas), -1) / held_out.sum(1)


def _alphas_in_a_sweep(alphas: int, logits_for_each: int) -> int:
    """As many as there is room for, in groups of equal size."""
    room = max(1, FITS_IN_A_SWEEP // logits_for_each)
    groups = ceil_div(alphas, room)
    return ceil_div(alphas, groups)


def _with_class_weights(
    training: np.ndarray, y: np.ndarray, classes: list[object], class_weight: ClassWeight
) -> np.ndarray:
    """Worked out within each fold, so that held-out labels have no say."""
    labels, weighted = y.astype(np.intp), training.astype(float)
    for weights in weighted:
        totals = np.bincount(labels, weights, len(classes)).astype(float)
        factors = class_factors(class_weight, dict(zip(classes, totals.tolist())))
        weights *= np.array([factors.get(label, 1.0) for label in classes])[labels]
    return weighted


def _as_weights(chosen: np.ndarray, rows: MemoryRows) -> np.ndarray:
    counts = np.bincount(np.arange(rows.count)[chosen], minlength=rows.count)
    weights = rows.table.weights
    return counts.astype(np.min_scalar_type(counts.max())) if weights is None else counts * weights[0]


def _chosen_index(scores: np.ndarray, alphas: np.ndarray, selection: str) -> int:
    """From scores (folds, candidates), higher better: the best, or the largest alpha within a standard error of it."""
    if selection not in ("best", "1se"):
        raise ValueError(f'selection must be "best" or "1se"; got {selection!r}.')
    means = scores.mean(0)
    if np.isnan(means).all():
        raise ValueError("The score is NaN in some fold for every alpha. Use larger folds, or another scoring.")
    best = int(np.nanargmax(means))
    slack = scores[:, best].std(ddof=1) / np.sqrt(len(scores)) if selection == "1se" and len(scores) > 1 else 0.0
    close = np.flatnonzero(means >= means[best] - slack)
    by_alpha_then_score = np.lexsort((means[close], alphas[close]))
    return int(close[by_alpha_then_score[-1]])
