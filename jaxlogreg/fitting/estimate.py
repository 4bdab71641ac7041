"""One fit's coefficients: set aside aliased columns, minimise, look for separation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.problem import Problem
from ..inference.firth import with_firth_penalty
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.threads import blas_threads
from ..solvers import row_space, working_sets
from ..solvers.aliasing import unaliased
from ..solvers.directions import Directions
from ..solvers.minimise import NotFinite, Solution, minimise
from ..solvers.objective import Objective
from ..solvers.separation import Separation, against_first_class, find_separation
from ..solvers.step import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, UNPENALISED_TOLERANCE


class Estimate(NamedTuple):
    objective: Objective  # its `free` leaves out the aliased columns
    solution: Solution
    separation: Separation | None


@contextmanager
def solving(problem: Problem) -> Iterator[None]:
    """Where the solver runs. Sums that come out NaN or infinite are turned into the reason why."""
    try:
        with np.errstate(all="ignore"), blas_threads.one():
            yield
    except (NotFinite, FloatingPointError):
        problem.find_bad_value()
        raise ValueError("Values in x or the weights are so large that their squares overflow. Rescale them.") from None


def unpenalised_columns(objective: Objective) -> np.ndarray:
    strength = objective.ridge if objective.kinks is None else objective.ridge + objective.kinks.lasso
    return objective.free & (strength[:, : objective.free.shape[1]] == 0).all(0)


def solve(objective: Objective, start: np.ndarray, cold: bool, directions: Directions | None = None) -> Solution:
    """Minimise to the accuracy that this kind of objective is promised."""
    if objective.kinks is not None:
        start = start.clip(objective.kinks.lower, objective.kinks.upper)
    if unpenalised_columns(objective)[:, 1:].any() or not objective.free[:, 1:].any():
        tolerance, float32 = UNPENALISED_TOLERANCE, False
    else:
        float32 = objective.rows.dtype == np.float32
        tolerance = FLOAT32_TOLERANCE if float32 else FLOAT64_TOLERANCE
    if working_sets.suits(objective):
        return working_sets.minimise_in_working_sets(objective, start, tolerance)
    if row_space.suits(objective):
        # Well-scaled columns need few sweeps: where the detour costs more than those, try them first.
        if (sweeps := objective.rows.count // 40) > 30:
            attempt = minimise(objective, start, tolerance, float32=float32, most_sweeps=sweeps)
            if attempt.converged.all():
                return attempt
        start = row_space.minimise_in_row_space(objective, start, 1e-3 * tolerance)
    return minimise(objective, start, tolerance, cold=cold, directions=directions, float32=float32)


def estimate(objective: Objective, start: np.ndarray, cold: bool = True, firth: bool = False) -> Estimate:
    open_columns = unpenalised_columns(objective)
    if not open_columns[0, 1:].any() and not firth:
        return Estimate(objective, solve(objective, start, cold), None)
    kinks, rows = objective.kinks, objective.rows
    if open_columns.shape[1] <= MOST_COVARIANCE_SIDE:
        # A bounded column cannot stand in for another, nor another for it.
        limited = (
            False if kinks is None else objective.unflatten(np.isfinite(kinks.lower) | np.isfinite(kinks.upper)).any(1)
        )
        candidates = open_columns & np.logical_not(limited)
        aliased = candidates & ~unaliased(rows, candidates, objective.spread)
        objective, open_columns = replace(objective, free=objective.free & ~aliased), open_columns & ~aliased
        start = start * np.tile(objective.free, objective.classes)
    if firth:
        objective = with_firth_penalty(objective)
        return Estimate(objective, minimise(objective, start, UNPENALISED_TOLERANCE), None)
    solution = solve(objective, start, cold)
    if start.shape[1] > MOST_COVARIANCE_SIDE:
        return Estimate(objective, solution, _complete_separation(objective, solution))
    if kinks is not None and np.any(limited):  # a coefficient that its bound stops is not unbounded
        held = objective.unflatten((solution.theta <= kinks.lower) | (solution.theta >= kinks.upper)).any(1)
        open_columns = unaliased(rows, open_columns & ~held, objective.spread)
    return Estimate(objective, solution, find_separation(objective, solution.theta, open_columns))


def _complete_separation(objective: Objective, solution: Solution) -> Separation | None:
    """All that can be seen without a matrix: a loss of zero."""
    if solution.value[0] > 1e-9:
        return None
    signs = np.sign(against_first_class(solution.theta, objective.classes)[0])
    return Separation(signs, np.flatnonzero(signs))
