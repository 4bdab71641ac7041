"""Paths for all folds at once. A fold is a set of weights, so `x` is never copied."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.problem import Problem
from ..likelihoods import Likelihood
from ..rows.blocks import DesignBlock, Kernel
from ..rows.memory import MemoryRows
from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import ByLogit, Sums
from ..runtime.checks import check_number
from ..solvers import kernels
from ..solvers.objective import Objective
from ..solvers.penalties import Ridge
from .balancing import with_class_weights
from .estimate import solving
from .folds import Split, shuffled_splits
from .grids import LARGEST_EFFECT, alpha_allowing_all
from .options import ClassWeight
from .paths import Followed, default_alpha_range, follow_path, warn_of_failures
from .regularisation import Regularisation, checked_regularisation

FITS_IN_A_SWEEP = 16  # up to about here, more fits in a sweep cost little more than reading x
FITS_IN_A_SEARCH = 25  # what its warm-started fits typically cost, in cold ones
RIDGE_ALPHAS_IN_A_DECADE = 2  # a ridge's score changes slowly
LASSO_ALPHAS = 30  # a lasso's changes as each column enters, and its warm starts make a fine grid cheap
FALLING_SCORES = 3  # in a row, at the last alphas that are not weak, show that the best has been passed
LEVEL_SCORES = 0.01  # a relative fall from one alpha to the next; less shows that the columns so far are fully fitted
FURTHER_ALPHAS = 10

Scorer = Callable[[np.ndarray], np.ndarray]  # from a `Search`'s paths to its scores


def log_likelihood(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    (loss,) = kernels.loss(likelihood, block, theta)
    return (-loss,)


def correct_labels(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    predicted = likelihood.likeliest(kernels.logits(block, theta))[:, None]
    is_correct = predicted == kernels.for_each_fit(block.y, len(theta))
    return (kernels.weighted(block, is_correct.astype(float))[:, 0].sum(1),)


class MeanScore(NamedTuple):
    """A kernel's mean over the held-out rows. The folds share its sweeps, where a `Scorer` copies each one's rows."""

    kernel: Kernel
    weights: np.ndarray | None  # of all rows


class Search(NamedTuple):
    """The chosen penalty, and what each candidate gave. The last three start with (folds, l1_ratios, alphas)."""

    alpha: float
    l1_ratio: float
    alphas: np.ndarray
    scores: np.ndarray  # higher is better
    paths: np.ndarray  # each fit's (logits, columns + 1), with the intercept last
    sweeps: np.ndarray


def search_penalties(
    problem: Problem,
    alphas: np.ndarray,
    l1_ratios: Sequence[float],
    splits: Sequence[Split],
    score: MeanScore | Scorer,
    class_weight: ClassWeight = None,
    selection: str = "best",
    regularisation: Regularisation | None = None,
) -> Search:
    """Score each pair of an alpha and an l1_ratio on held-out rows. `regularisation` has the rest of the penalty."""
    rows = problem.rows_in_memory
    training = _fold_weights([chosen for chosen, _ in splits], rows.count, _weights_of(rows))
    if class_weight is not None:
        training = with_class_weights(problem, training, class_weight)
    folds = replace(problem, rows=problem.for_solver(rows.with_per_row(weights=training)))

    common = regularisation or checked_regularisation(problem.encoding, 0.0)
    regularisations = [common._replace(l1_ratio=check_number(each, "l1_ratio", high=1)) for each in l1_ratios]
    followed = [_fit_folds(folds, len(splits), each, alphas) for each in regularisations]
    thetas, converged = [each.theta for each in followed], np.concatenate([each.converged for each in followed])
    if not converged.all():  # a fold of one class has no optimum to stop short of: its intercept only grows
        has_one_class = np.array([np.ptp(rows.table.y[0, weights > 0].astype(float)) == 0 for weights in training])
        warn_of_failures(converged | has_one_class)
    paths = np.stack([_as_path(problem, theta) for theta in thetas], axis=1)
    if isinstance(score, MeanScore):
        held_out = _fold_weights([chosen for _, chosen in splits], rows.count, score.weights)
        scored = replace(problem, rows=problem.for_solver(rows.with_per_row(weights=held_out)))
        totals = np.stack([_fold_sums(scored, score.kernel, theta) for theta in thetas], axis=1)
        scores = totals / held_out.sum(1)[:, None, None]
    else:
        scores = score(paths)
    ratio_index, alpha_index = chosen_place(scores, alphas, selection)
    alpha, l1_ratio = float(alphas[alpha_index]), l1_ratios[ratio_index]
    sweeps = np.tile([each.sweeps for each in followed], (len(splits), 1, 1))
    return Search(alpha, l1_ratio, alphas, scores, paths, sweeps)


def choose_alpha(
    problem: Problem, regularisation: Regularisation, folds: int, seed: int, class_weight: ClassWeight
) -> Search:
    """`search_penalties` by log-loss, with a grid and folds that suit the problem."""
    l1_ratio, (largest, smallest) = regularisation.l1_ratio, default_alpha_range(problem, regularisation)
    count = LASSO_ALPHAS if l1_ratio else 1 + round(RIDGE_ALPHAS_IN_A_DECADE * np.log10(largest / smallest))
    alphas, splits = np.geomspace(largest, smallest, count), shuffled_splits(problem, folds, seed)
    score = MeanScore(log_likelihood, _weights_of(problem.rows_in_memory))

    def search(some: np.ndarray) -> Search:
        return search_penalties(problem, some, [l1_ratio], splits, score, class_weight, regularisation=regularisation)

    every_column = regularisation.for_every_column(problem)
    is_weak = alphas < alpha_allowing_all(1, problem, every_column)
    if not is_weak.any():  # a column in far smaller units than the others has not yet entered the model
        found = search(alphas)
        before, last = found.scores.mean(0)[0, -2:]
        if before - last > LEVEL_SCORES * abs(last):  # the others are overfitting by more than it could repay
            return found
        weakest = alpha_allowing_all(LARGEST_EFFECT, problem, every_column)
        return _joined(found, search(np.geomspace(smallest, weakest, 1 + FURTHER_ALPHAS)[1:]))
    if np.count_nonzero(~is_weak) < FALLING_SCORES:
        return search(alphas)
    found = search(alphas[~is_weak])  # the weak ones can take most of the time, and are seldom the best
    has_turned = (np.diff(found.scores.mean(0)[0, -FALLING_SCORES:]) < 0).all()
    return found if has_turned else _joined(found, search(alphas[is_weak]))


def _joined(first: Search, second: Search) -> Search:
    """Of one l1_ratio."""
    alphas = np.append(first.alphas, second.alphas)
    pairs = (first.scores, second.scores), (first.paths, second.paths), (first.sweeps, second.sweeps)
    scores, paths, sweeps = (np.concatenate(pair, axis=2) for pair in pairs)
    _, best = chosen_place(scores, alphas, "best")
    return Search(float(alphas[best]), first.l1_ratio, alphas, scores, paths, sweeps)


def chosen_place(scores: np.ndarray, alphas: np.ndarray, selection: str) -> tuple[int, int]:
    """Its l1_ratio and alpha in a `Search`'s scores: the best, or the largest alpha within a standard error of it.

    Of equal scores the first alpha wins, and then the first l1_ratio, as in scikit-learn.
    """
    if selection not in ("best", "1se"):
        raise ValueError(f'selection must be "best" or "1se"; got {selection!r}.')
    folds, ratios, _ = scores.shape
    by_candidate = scores.swapaxes(1, 2).reshape(folds, -1)
    totals = by_candidate.sum(0)
    if np.isnan(totals).all():
        raise ValueError("The score is NaN in some fold for every alpha. Use larger folds, or another scoring.")
    best = int(np.nanargmax(totals))
    if selection == "1se" and folds > 1:
        close = np.flatnonzero(totals >= totals[best] - by_candidate[:, best].std(ddof=1) * np.sqrt(folds))
        by_alpha_then_score = np.lexsort((totals[close], alphas[close // ratios]))
        best = int(close[by_alpha_then_score[-1]])
    alpha_index, ratio_index = divmod(best, ratios)
    return ratio_index, alpha_index


def _fit_folds(folds: Problem, count: int, regularisation: Regularisation, alphas: np.ndarray) -> Followed:
    together = 1 if regularisation.l1_ratio or regularisation.bounded else _alphas_in_a_sweep(folds, count, len(alphas))
    with solving(folds):
        start = np.repeat(folds.start(), count, axis=0)
        return follow_path(folds, regularisation, alphas, start, folds.free, together)


def _as_path(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """(folds, alphas, logits, columns + 1), from the solver's (alphas, folds, parameters)."""
    coef, intercept = problem.coefficients(theta.reshape(-1, theta.shape[-1]))
    by_fit = np.concatenate([coef, intercept[..., None]], axis=-1)
    return by_fit.reshape(*theta.shape[:2], problem.likelihood.logits, -1).swapaxes(0, 1)


def _fold_sums(scored: Problem, kernel: Kernel, theta: np.ndarray) -> np.ndarray:
    """(folds, alphas), from the solver's (alphas, folds, parameters)."""
    alphas, folds, parameters = theta.shape
    objective = Objective(scored.rows, scored.likelihood, Ridge.zero(parameters), scored.free)
    together = _alphas_in_a_sweep(scored, folds, alphas)
    with solving(scored):
        groups = np.split(theta, range(together, alphas, together))
        sums = [objective.sum(kernel, group.reshape(-1, parameters))[0] for group in groups]
    return np.concatenate(sums).reshape(alphas, folds).T


def _alphas_in_a_sweep(problem: Problem, folds: int, alphas: int) -> int:
    """As many as there is room for, in groups of equal size."""
    room = 1 if problem.rows.sparse else max(1, FITS_IN_A_SWEEP // (folds * problem.likelihood.logits))
    groups = ceil_div(alphas, room)
    return ceil_div(alphas, groups)


def _weights_of(rows: MemoryRows) -> np.ndarray | None:
    return None if rows.table.weights is None else rows.table.weights[0]


def _fold_weights(folds: Sequence[np.ndarray], rows: int, weights: np.ndarray | None) -> np.ndarray:
    """(folds, rows): how much each row counts in each fold, given the numbers of the fold's rows."""

    def of_fold(chosen: np.ndarray) -> np.ndarray:
        counts = np.bincount(np.arange(rows)[chosen], minlength=rows)
        return counts.astype(np.min_scalar_type(counts.max())) if weights is None else counts * weights

    by_fold = np.stack([of_fold(chosen) for chosen in folds])
    if not by_fold.any(1).all():
        raise ValueError("A fold has no training rows, or no held-out rows, of positive weight. Use fewer folds.")
    return by_fold
