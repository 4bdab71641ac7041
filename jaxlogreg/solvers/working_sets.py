"""A wide L1 fit as a few narrow ones: most columns stay at zero, and need only be checked."""

from dataclasses import replace

import numpy as np

from .minimise import Solution
from .objective import Kinks, NotFinite, Objective
from .proximal import stretch
from .square_root import minimise_surely

WIDE = 700  # columns; with fewer, a fit to all of them is as quick
FIRST_COLUMNS = 100
ROUGH_TOLERANCE = 1e-4


def suits(objective: Objective) -> bool:
    return objective.kinks is not None and objective.free.shape[1] > WIDE and bool(objective.kinks.lasso.any())


def minimise_in_working_sets(objective: Objective, start: np.ndarray, tolerance: float) -> Solution:
    """Ends only when a sweep over all columns finds none outside the set that would lower the objective."""
    kinks, theta, sweeps = objective.kinks, start, 0
    assert kinks is not None
    solution, aim = None, ROUGH_TOLERANCE
    chosen = np.zeros(objective.free.shape[1], bool)
    while True:
        point, _ = objective.evaluate(theta, False)
        if not np.isfinite(point.gradient).all():
            raise NotFinite
        slope = abs(stretch(theta, point.gradient, kinks).slope) / np.maximum(kinks.lasso, 1e-300)
        urgency = (objective.unflatten(slope) * objective.free[:, None]).max((0, 1)) * ~chosen
        active = objective.unflatten(theta != 0).any((0, 1))
        newcomers = np.flatnonzero((urgency > 1e-9) & ~active)
        if solution is not None and not len(newcomers) and aim == tolerance:
            return solution._replace(theta=theta, gradient=point.gradient, sweeps=sweeps, hessian=None)
        if len(newcomers) <= 0.1 * active.sum() or aim == tolerance:
            aim = tolerance  # from here the set only grows, so the loop ends
        else:
            chosen[:], aim = False, max(tolerance, aim / 2)
        chosen |= active
        chosen[newcomers[np.argsort(-urgency[newcomers])[: max(FIRST_COLUMNS, 2 * active.sum())]]] = chosen[0] = True

        rows = objective.rows.columns(np.flatnonzero(chosen[1:]))
        if rows is None:
            return minimise_surely(objective, theta, tolerance)
        places = np.tile(chosen, objective.classes)
        narrow = replace(
            objective,
            rows=rows,
            ridge=objective.ridge[:, places],
            free=objective.free[:, chosen],
            spread=None if objective.spread is None else objective.spread[chosen],
            kinks=Kinks(*(each[:, places] for each in kinks)),
        )
        solution = minimise_surely(narrow, theta[:, places], aim)
        theta, sweeps = np.zeros_like(theta), sweeps + solution.sweeps + 1
        theta[:, places] = solution.theta
