"""One fit's coefficients: set aside aliased columns, minimise, look for separation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.encoding import Encoding
from ..data.problem import Problem
from ..inference.firth import highest_peak, with_firth_penalty
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.threads import blas_threads
from ..solvers import row_space, working_sets
from ..solvers.aliasing import Aliasing, find_aliasing
from ..solvers.directions import Directions
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import NotFinite, Objective
from ..solvers.separation import Separation, prove_separation
from ..solvers.square_root import minimise_surely
from ..solvers.step import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, UNPENALISED_TOLERANCE
from ..solvers.unbounded import describe_separation
from ..solvers.wide_separation import find_wide_separation


class Estimate(NamedTuple):
    """`objective` and `solution` are in the working columns of `aliasing.basis`."""

    objective: Objective  # its `free` leaves out the aliased columns
    solution: Solution
    separation: Separation | None
    aliasing: Aliasing

    @property
    def theta(self) -> np.ndarray:
        """The parameters of the plain, centred columns."""
        return self.aliasing.basis.to_plain(self.solution.theta)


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
    return minimise_surely(objective, start, tolerance, cold=cold, directions=directions, float32=float32)


def estimate(
    objective: Objective, start: np.ndarray, cold: bool = True, firth: bool = False, encoding: Encoding | None = None
) -> Estimate:
    """One fit from `start`. Past the largest matrix, `encoding` helps to find a separated reference level."""
    open_columns = unpenalised_columns(objective)
    aliasing = Aliasing.none(open_columns.shape[1])
    if not open_columns[0, 1:].any() and not firth:
        return Estimate(objective, solve(objective, start, cold), None, aliasing)
    bounded = _bounded_columns(objective)
    if open_columns.shape[1] <= MOST_COVARIANCE_SIDE:
        # A bounded column cannot stand in for another, nor another for it.
        aliasing = find_aliasing(objective.rows, open_columns[0] & ~bounded)
        open_columns = aliasing.without_aliased(open_columns)
        rows = aliasing.basis.applied_to(objective.rows)
        objective = replace(objective, rows=rows, free=aliasing.without_aliased(objective.free))
        start = aliasing.basis.from_plain(start * np.tile(objective.free, objective.classes))
    if firth:
        objective = with_firth_penalty(objective)
        return Estimate(objective, highest_peak(objective, start), None, aliasing)

    solution = solve(objective, start, cold)
    if start.shape[1] > MOST_COVARIANCE_SIDE:
        terms = [] if encoding is None else list(encoding.terms.values())
        separation = find_wide_separation(objective, solution.theta, open_columns[0] & ~bounded, terms)
        return Estimate(objective, solution, separation, aliasing)
    if (kinks := objective.kinks) is not None and bounded.any():  # a coefficient that its bound stops is not unbounded
        held = objective.unflatten((solution.theta <= kinks.lower) | (solution.theta >= kinks.upper)).any(1)
        open_columns = open_columns & ~held
        open_columns = find_aliasing(objective.rows, open_columns[0]).without_aliased(open_columns)
    proof = prove_separation(objective, solution.theta, solution.value, open_columns)
    if proof is None:
        return Estimate(objective, solution, None, aliasing)
    if not proof.reached:
        solution = _moved_along(objective, solution, proof.witness)
    return Estimate(objective, solution, describe_separation(objective, proof, aliasing.basis), aliasing)


def _bounded_columns(objective: Objective) -> np.ndarray:
    if objective.kinks is None:
        return np.zeros(objective.free.shape[1], bool)
    bounded = np.isfinite(objective.kinks.lower) | np.isfinite(objective.kinks.upper)
    return objective.unflatten(bounded).max((0, 1))


def _moved_along(objective: Objective, solution: Solution, witness: np.ndarray) -> Solution:
    """The fit with its separated rows decided, even those too light to have moved it. No bound may be crossed."""
    by_class = objective.unflatten(witness)
    if objective.classes > 1:  # keep the sum over classes, in every column whose shift no bound could notice
        by_class = by_class - by_class.mean(1, keepdims=True) * ~_bounded_columns(objective)
    theta, kinks = solution.theta + by_class.reshape(witness.shape), objective.kinks
    if kinks is not None and ((theta < kinks.lower) | (theta > kinks.upper)).any():
        return solution
    return solution._replace(theta=theta, hessian=None)
