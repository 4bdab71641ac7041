"""The range of penalties that is worth trying on some data."""

import numpy as np

from ..data.problem import Problem
from ..runtime.arrays import Flat
from ..solvers.objective import Objective
from .regularisation import Regularisation

LEAST_L1_RATIO = 1e-3  # as in glmnet: with less, the alpha that zeroes every coefficient is uselessly large
ROUNDING_MARGIN = 1 + 1e-9  # on the first alpha, so that its coefficients are exactly zero
LARGEST_EFFECT = 30  # in logits, of a column's spread: a penalty that allows so much is weaker than the best
NARROW_QUANTILE = 0.25  # of the spreads: narrow columns need the weakest penalty, but the very narrowest may be noise
MOST_MIN_RATIO = 0.01  # even a weak signal gets a path as long as glmnet's for wide data
LEAST_MIN_RATIO = 1e-12  # a smaller penalty is lost in the loss's rounding


def largest_alpha(problem: Problem, regularisation: Regularisation, objective: Objective, theta: Flat) -> float:
    """The smallest that zeroes every penalised coefficient, given the fit `theta` of the others.

    No ridge does that, so its largest is some ten times the most curvature that the loss has in any direction.
    """
    if not regularisation.l1_ratio:
        spreads, factors = _spreads_and_factors(problem, regularisation)
        return float(problem.class_totals.sum() * (spreads**2 / factors).sum())
    slope = objective.evaluate(theta, False)[0].gradient
    if not np.isfinite(slope).all():
        raise FloatingPointError
    slope = objective.by_logit(objective.penalty.steepest_slope(theta, slope))
    pull = abs(slope).max((0, 1)) / np.where(regularisation.factors > 0, regularisation.factors, np.inf)
    pull = pull if regularisation.scales is None else pull / regularisation.scales
    return float(pull.max() or 1.0) / max(regularisation.l1_ratio, LEAST_L1_RATIO) * ROUNDING_MARGIN


def default_min_ratio(problem: Problem, regularisation: Regularisation, largest: float) -> float:
    """The share of `largest` at which the penalty, read as a prior, allows effects of `LARGEST_EFFECT`."""
    smallest = np.quantile(_alphas_allowing(LARGEST_EFFECT, problem, regularisation), NARROW_QUANTILE)
    return float(np.clip(smallest / largest, LEAST_MIN_RATIO, MOST_MIN_RATIO))


def alpha_allowing_all(effect: float, problem: Problem, regularisation: Regularisation) -> float:
    """Below it every column, even the narrowest, may move the logit by `effect`."""
    return float(_alphas_allowing(effect, problem, regularisation).min())


def _alphas_allowing(effect: float, problem: Problem, regularisation: Regularisation) -> np.ndarray:
    """For each column, the alpha whose penalty, read as a prior, lets its spread move the logit by `effect`."""
    spreads, factors = _spreads_and_factors(problem, regularisation)
    reach, l1_ratio = spreads / effect, regularisation.l1_ratio
    strength = factors * (l1_ratio / reach + (1 - l1_ratio) / reach**2)  # of alpha=1, in units of that prior
    lightness = min(1.0, problem.class_totals.sum() / problem.tally.rows)  # weights that sum to 1 shrink the loss
    return lightness / strength


def _spreads_and_factors(problem: Problem, regularisation: Regularisation) -> tuple[np.ndarray, np.ndarray]:
    """Of the penalised columns that vary often. If none does, they are taken for indicators."""
    spread = problem.spread if regularisation.scales is None else np.ones(len(problem.spread))
    known = np.isfinite(spread) & (regularisation.factors > 0)
    if not known.any():
        return np.ones(1), np.array([regularisation.factors.max() or 1.0])
    return spread[known], regularisation.factors[known]
