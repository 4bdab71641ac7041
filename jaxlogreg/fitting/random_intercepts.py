"""Fits with random intercepts. Each starts from the fit without them, which finds any aliasing and separation."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..data.columns import Coded
from ..data.problem import Problem
from ..grouped.marginal import Marginal
from ..grouped.marginal_search import MarginalObjective, minimise_marginal
from ..grouped.selection import Selection, counted_rows, informative_rows, select
from ..inference.grouping import GroupFactor, Grouping, GroupKind
from ..inference.variances import Curvature, sd_interval
from ..likelihoods import Binary
from ..runtime.arrays import Array, Flat
from ..runtime.limits import LARGEST_SD
from ..solvers.factoring import Inverse
from ..solvers.minimise import Solution
from ..solvers.objective import Objective
from ..solvers.penalties import Kinked
from ..solvers.stopping import UNPENALISED_TOLERANCE
from .estimate import Estimate, estimate
from .report import GroupsPart
from .within_groups import GroupedEstimate, stored_rows

ROUGH_TOLERANCE = 1e-5  # relative to the objective
NO_LOSS = 1e-6  # a single row that is in any doubt has far more
SECOND_START = 4.0  # for the variances
POINTS = (5, 9, 15, 25, 41, 67, 111, 181, 301, 501, 835)  # each about 5/3 of the last
MOST_RUNGS = 5  # of those at a time: a fit with too few points can overshoot to where far more would be needed
# Quadrature has enough points once the next number changes the answer by less than these.
SETTLED_LOSS, SETTLED_STEP = 1e-3, 1e-4  # the log-likelihood; and the estimates, in standard errors


def estimate_random(
    problem: Problem, factors: Mapping[str, Coded], plain: Objective, points: int | None, level: float | None
) -> GroupedEstimate:
    """`points` None takes as many as are needed. `level` None skips the standard errors and intervals."""
    assert isinstance(problem.likelihood, Binary)
    _check_factors(problem, factors)
    pooled, stored = estimate(plain, problem.start() * plain.free), stored_rows(problem)
    if pooled.separation is not None and pooled.solution.value[0] < NO_LOSS:
        raise ValueError(
            "The columns alone predict every row perfectly, which leaves nothing to say how the groups differ. "
            "Drop the columns that give the label away, or use a penalty such as alpha=1."
        )
    selection = select(stored, problem.rows.center, [each.codes for each in factors.values()], counted_rows(stored))
    loss = Marginal(selection.table.in_basis(pooled.aliasing.basis, pooled.objective.free[0]), problem.likelihood.link)
    objective, width = _with_variances(pooled, loss, len(factors)), plain.free.shape[1]
    start = objective.penalty.nearest_allowed(loss.first_guess(pooled.solution.theta[0], objective.free[0])[None])
    if points is None and len(factors) == 1:
        solution, points = _with_enough_points(objective, loss, start)
    else:
        loss.use_points(points := points or 1)
        solution = _lowest(objective, start, len(factors), UNPENALISED_TOLERANCE)
    (theta,), hessian = solution.theta, None
    described = _described(factors, selection, loss.modes(theta), theta[width:])
    grouping = Grouping(GroupKind.RANDOM, described, parameters=len(factors), points=points)
    converged = solution.converged & loss.converged & (not any(each.is_unbounded for each in described))
    if level is not None:
        curvature = Curvature(loss, theta, objective.free[0], width)
        hessian, slopes = curvature.of_coefficients[None], _in_users_columns(curvature.slopes, pooled)
        if converged[0]:
            described = tuple(
                replace(factor, sd_interval=sd_interval(objective, solution, width + at, curvature.errors[at], level))
                for factor, at in zip(described, selection.places)
            )
        grouping = replace(grouping, factors=described, variance_slopes=slopes, variance_error=curvature.own_error)
    solution = solution._replace(theta=solution.theta[:, :width], converged=converged, hessian=hessian)
    estimated = pooled._replace(objective=MarginalObjective.like(pooled.objective, loss), solution=solution)
    part = GroupsPart(grouping.parameters, rows_stand_in=False)
    return GroupedEstimate(estimated, grouping, part)


def _described(
    factors: Mapping[str, Coded], selection: Selection, modes: Array, variances: Array
) -> tuple[GroupFactor, ...]:
    effects = modes * np.repeat(variances > 0, selection.table.factors.sizes)
    places = dict(zip(factors, selection.places))
    return tuple(
        GroupFactor(
            name,
            used=len(selection.levels[at]),
            levels=column.levels,
            effects=selection.as_given(at, effects, len(column.levels)),
            sd=float(np.sqrt(variances[places[name]])),
            nested_in=tuple(other for other in factors if other != name and _is_nested(column, factors[other])),
        )
        for at, (name, column) in enumerate(factors.items())
    )


def _is_nested(inner: Coded, outer: Coded) -> bool:
    outer_of = np.zeros(len(inner.levels), np.intp)
    outer_of[inner.codes] = outer.codes
    return bool((outer_of[inner.codes] == outer.codes).all())


def _in_users_columns(slopes: Array, pooled: Estimate) -> Array:
    """From slopes on the solver's parameters."""
    slopes = pooled.aliasing.basis.from_plain(np.eye(len(slopes))) @ slopes
    slopes[1:] += slopes[0] * pooled.objective.rows.center
    return slopes


def _check_factors(problem: Problem, factors: Mapping[str, Coded]) -> None:
    stored = stored_rows(problem)
    for name, column in factors.items():
        if np.count_nonzero(np.bincount(column.codes[counted_rows(stored)])) < 2:
            raise ValueError(f"random={name!r} has a single level, which is the intercept itself. Leave it out.")
        if not len(informative_rows(stored, [column.codes])):
            raise ValueError(
                f"No group of {name!r} has both outcomes, so the spread of its intercepts has no finite estimate. "
                "Check that it is the grouping, and not a row's identifier or a variable that decides the label."
            )
    for (name, column), (other_name, other) in combinations(factors.items(), 2):
        if _is_nested(column, other) and _is_nested(other, column):
            raise ValueError(f"{name!r} and {other_name!r} group the rows alike, so only one can be random. Drop one.")


def _with_variances(pooled: Estimate, loss: Marginal, count: int) -> MarginalObjective:
    """They follow the coefficients, and cannot be negative."""

    def extended(by_parameter: Array, value: float) -> Array:
        return np.pad(by_parameter, ((0, 0), (0, count)), constant_values=value)

    objective, free = pooled.objective, extended(pooled.objective.free, True)
    if pooled.separation is not None:
        free[:, pooled.separation.pinned] = False  # already so far out that nothing more is to be gained
    given = objective.penalty.with_kinks()
    ridge, lasso, lower = (extended(each, 0) for each in (given.ridge, given.lasso, given.lower))
    penalty = Kinked(ridge, lasso, lower, extended(given.upper, LARGEST_SD**2))
    return MarginalObjective.like(replace(objective, penalty=penalty, free=free, spread=None), loss)


def _lowest(objective: MarginalObjective, start: Flat, variances: int, tolerance: float) -> Solution:
    """On little data a variance of 0 can be a minimum that is only local, so it gets a second start."""
    solution = minimise_marginal(objective, start, tolerance)
    if solution.theta[0, -variances:].all():
        return solution
    again = solution.theta.copy()
    again[:, -variances:] = SECOND_START
    rival = minimise_marginal(objective, again, tolerance)
    return rival if rival.converged[0] and rival.value[0] < solution.value[0] - SETTLED_LOSS else solution


def _with_enough_points(objective: MarginalObjective, loss: Marginal, start: Flat) -> tuple[Solution, int]:
    """Laplace's approximation gets near cheaply. The points are chosen there, and checked again at the end."""
    solution = _lowest(objective, start, 1, ROUGH_TOLERANCE)
    points, sweeps = 0, solution.sweeps
    while (needed := _points_needed(objective, loss, solution.theta[0], points)) > points:
        points = needed
        loss.use_points(points)
        solution = minimise_marginal(objective, solution.theta, UNPENALISED_TOLERANCE)
        sweeps += solution.sweeps
    loss.use_points(points)
    return solution._replace(sweeps=sweeps, converged=solution.converged & (points < POINTS[-1])), points


def _points_needed(objective: MarginalObjective, loss: Marginal, theta: Array, least: int) -> int:
    """The fewest, from `least`, that are enough at `theta`; or the most that are worth trying before a refit."""
    fewer, *ladder = [each for each in POINTS if each >= least][:MOST_RUNGS]
    loss.use_points(fewer)
    value, gradient, hessian = loss(theta)
    (free,) = objective.free
    inverse = Inverse(hessian[np.ix_(free, free)][None])
    for more in ladder:
        loss.use_points(more)
        finer_value, finer_gradient = loss.value_and_gradient(theta)
        change = (finer_gradient - gradient)[None, free]
        if abs(finer_value - value) < SETTLED_LOSS and np.vecdot(inverse(change), change)[0] < SETTLED_STEP**2:
            return fewer
        fewer, value, gradient = more, finer_value, finer_gradient
    return fewer
