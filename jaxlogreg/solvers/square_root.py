"""Newton's method on a square root of the Hessian, for penalised columns that are too nearly dependent for the rest.

A penalty belongs to the user's columns, so they cannot simply be replaced by orthogonal ones. Instead the sums are
taken over orthogonal columns, and their Hessian's Cholesky factor is carried back. That loses half the digits that
the Hessian itself would.
"""

from dataclasses import replace

import numpy as np

from ..rows.orthogonal import Basis
from ..runtime.arrays import all_true
from . import budget, step
from .aliasing import find_aliasing
from .dependence import eliminate
from .duality import SMOOTH_PROMISE
from .factoring import solve_triangular
from .minimise import Solution, minimise
from .objective import Objective
from .penalties import Point, Ridge
from .per_fit import unpacked
from .schedule import Schedule
from .search import Proposal
from .stopping import Goal

MOST_STEPS = 100
TOLERANCE = 1e-13  # so close that the last steps have hardly any damping
# Of the diagonal, times the root of the relative gap. A gradient's rounding shrinks with that root, and without this
# curvature it would send the step along a flat direction to where the parameters' own rounding spoils the fit.
DAMPING = 1e-21
LEAST_DAMPING = 1e-30  # a root's own rounding, squared
NOISE = 1e-13  # in the objective, whose parameters are rounded once more on the way to the orthogonal columns
MATRICES = 4  # that a step holds at once


def minimise_surely(
    objective: Objective,
    start: np.ndarray,
    tolerance: float,
    *,
    cold: bool = False,
    schedule: Schedule | None = None,
    float32: bool = False,
) -> Solution:
    """`minimise`, and then the slower method here if that could not show that it reached the optimum."""
    solution = minimise(objective, start, tolerance, cold=cold, schedule=schedule, float32=float32)
    if all_true(solution.converged) or objective.penalty.is_zero:
        return solution
    if MATRICES * len(start) * start.shape[1] ** 2 > budget.MOST_MATRIX_VALUES:
        return solution
    return _continue_with_roots(objective, solution)


class Root:
    """A quadratic model's matrix, as the R of which it is R'R."""

    solves_before_entering = 3  # each gains six digits or more on the one before

    def __init__(self, root: np.ndarray, damping: float) -> None:
        norms = np.linalg.norm(root, axis=0)
        self.scale = np.where(norms > 0, norms, 1)
        self._root = np.vstack([root, np.diag(np.sqrt(damping) * self.scale)])
        self._factored, self._upper = np.zeros(0, np.intp), np.zeros((0, 0))  # the last solve's, which the next refines

    def solve(self, moving: np.ndarray, slope: np.ndarray) -> np.ndarray:
        scale = self.scale[moving]
        if not np.array_equal(moving, self._factored):
            self._factored, self._upper = moving, np.asarray(np.linalg.qr(self._root[:, moving] / scale, mode="r"))
        upper = self._upper
        return solve_triangular(upper, solve_triangular(upper.T, slope / scale, lower=True), lower=False) / scale

    def times(self, moving: np.ndarray, change: np.ndarray) -> np.ndarray:
        return self._root[:, moving] @ change @ self._root


def _continue_with_roots(objective: Objective, solution: Solution) -> Solution:
    from .proximal import newton_landing

    basis = find_aliasing(objective.rows, objective.free.max(0), exact=True).basis
    loss = replace(objective, rows=basis.applied_to(objective.rows), penalty=Ridge.zero(solution.theta.shape[1]))
    to_working = basis.from_plain(np.eye(objective.free.shape[1])).T  # one logit's plain parameters to working ones
    penalty, free = objective.penalty.with_kinks(), objective.free_parameters

    goal = Goal(TOLERANCE, 0.1 * SMOOTH_PROMISE, NOISE)
    point, hessians = _evaluate(objective, loss, basis, to_working, solution.theta)
    state, sweeps = step.begin(point), 1
    while True:
        if state.search.moved.any():  # the fits that did not move keep their directions, whatever these say
            last_gaps = state.verdict.gap / state.point.value if sweeps > 1 else np.ones(len(hessians))
            dampings = np.maximum(DAMPING * np.sqrt(last_gaps), LEAST_DAMPING)
            models = list(map(Root, _roots(objective, hessians, to_working), dampings))
            direction = newton_landing(state.point, models, penalty, free).theta - state.point.theta
            slope = unpacked(penalty.predicted_change(state.point, direction))
            state = step.aim(state, Proposal(direction, slope, 0.5 * abs(slope)), goal, exact=True)
        if not state.verdict.running.any() or sweeps >= MOST_STEPS:
            break
        point, hessians = _evaluate(objective, loss, basis, to_working, step.trial(state))
        hessians[~np.isfinite(hessians)] = 0  # from a wild trial, which is about to be refused
        state, sweeps = step.receive(state, point, goal), sweeps + 1
    converged = state.verdict.converged | (state.verdict.gap <= goal.promise * state.point.value)
    theta = penalty.nearest_allowed(step.answer(state))
    return Solution(
        theta, state.point.value, state.point.gradient, converged, solution.sweeps + sweeps, None, solution.schedule
    )


def _evaluate(
    objective: Objective, loss: Objective, basis: Basis, to_working: np.ndarray, theta: np.ndarray
) -> tuple[Point, np.ndarray]:
    """The objective at `theta`, and the loss's Hessians in the working columns."""
    working, hessians = loss.evaluate(basis.from_plain(objective.likelihood.against_first(theta)), True)
    assert hessians is not None
    gradient = objective.by_logit(working.gradient)
    if objective.likelihood.redundant_logits:
        # The classes' sum is zero, but its rounding in a large column can outweigh the penalty.
        gradient[:, 0] = -gradient[:, 1:].sum(1)
    return objective.penalty.added_to(theta, working.value, gradient @ to_working), hessians


def _roots(objective: Objective, hessians: np.ndarray, to_working: np.ndarray) -> list[np.ndarray]:
    """The Hessians with the ridge, and with the logits' common shift curved, as roots."""
    likelihood, size = objective.likelihood, len(to_working)
    # Only the contrasts curve the loss. Taking them exactly keeps that flatness exact.
    contrasts = likelihood.against_first(np.eye(likelihood.logits)).T[likelihood.redundant_logits :]
    to_contrasts, first = np.kron(contrasts, to_working), likelihood.redundant_logits * size
    ridges = np.broadcast_to(objective.penalty.ridge, (len(hessians), likelihood.logits * size))
    frees = np.broadcast_to(objective.free_parameters, ridges.shape)
    roots = []
    for hessian, ridge, free in zip(hessians, ridges, frees):
        factor, scale, _ = eliminate(hessian[first:, first:], least_jitter=np.finfo(float).eps)
        parts = [factor.T / scale @ to_contrasts, np.diag(np.sqrt(ridge))[ridge > 0]]
        if likelihood.redundant_logits:
            levels = np.linalg.norm(parts[0][:, :size], axis=0) * objective.smooth_columns
            parts.append(likelihood.for_each_logit(np.diag(levels)))
        roots.append(np.vstack(parts) * free)
    return roots
