"""A wide L1 fit as a few narrow ones: most columns stay at zero, and need only be checked."""

from dataclasses import replace

import numpy as np

from .minimise import Solution
from .objective import NotFinite, Objective
from .square_root import minimise_surely

WIDE = 700  # columns; with fewer, a fit to all of them is as quick
FIRST_COLUMNS = 100  # a smaller set is fitted no faster, and takes more rounds to grow
ROUGH_TOLERANCE = 1e-4  # while the set is still changing, closer fits are wasted
SETTLED_SHARE = 0.1  # of the active columns: with fewer newcomers, the set is nearly right
LEAST_URGENCY = 1e-9  # of a column's lasso; a smaller slope is rounding


def suits(objective: Objective) -> bool:
    penalty = objective.penalty
    return not penalty.is_smooth and objective.free.shape[1] > WIDE and bool(penalty.with_kinks().lasso.any())


def minimise_in_working_sets(objective: Objective, start: np.ndarray, tolerance: float) -> Solution:
    """Ends only when a sweep over all columns finds none outside the set that would lower the objective."""
    penalty, theta, sweeps = objective.penalty.with_kinks(), start, 0
    solution, aim = None, ROUGH_TOLERANCE
    chosen = np.zeros(objective.free.shape[1], bool)
    while True:
        point, _ = objective.evaluate(theta, False)
        if not np.isfinite(point.gradient).all():
            raise NotFinite
        slope = abs(penalty.steepest_slope(theta, point.gradient)) / np.maximum(penalty.lasso, 1e-300)
        urgency = (objective.by_logit(slope) * objective.free[:, None]).max((0, 1)) * ~chosen
        active = objective.in_any_parameter(theta != 0)
        newcomers = np.flatnonzero((urgency > LEAST_URGENCY) & ~active)
        if solution is not None and not len(newcomers) and aim == tolerance:
            return solution._replace(theta=theta, gradient=point.gradient, sweeps=sweeps, hessian=None)
        if len(newcomers) <= SETTLED_SHARE * active.sum() or aim == tolerance:
            aim = tolerance  # from here the set only grows, so the loop ends
        else:
            chosen[:], aim = False, max(tolerance, aim / 2)
        chosen |= active
        chosen[newcomers[np.argsort(-urgency[newcomers])[: max(FIRST_COLUMNS, 2 * active.sum())]]] = chosen[0] = True

        rows = objective.rows.columns(np.flatnonzero(chosen[1:]))
        if rows is None:
            return minimise_surely(objective, theta, tolerance)
        places = objective.likelihood.for_each_logit(chosen)
        narrow = replace(
            objective,
            rows=rows,
            penalty=penalty.of_parameters(places),
            free=objective.free[:, chosen],
            spread=None if objective.spread is None else objective.spread[chosen],
        )
        solution = minimise_surely(narrow, theta[:, places], aim)
        theta, sweeps = np.zeros_like(theta), sweeps + solution.sweeps + 1
        theta[:, places] = solution.theta
