"""Conditional and absorbed fits. Both compare rows within groups, and learn nothing from a group of one outcome."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.columns import Coded
from ..data.problem import Problem
from ..grouped.absorbed import Absorbed
from ..grouped.conditional import Conditional
from ..grouped.objective import GroupedObjective, Loss
from ..grouped.selection import Selection, select
from ..grouped.table import Table
from ..grouped.within import is_positive, remove_levels
from ..inference.grouping import GroupFactor, Grouping, GroupKind
from ..likelihoods import Binary
from ..rows.blocks import StoredBlock
from ..rows.memory import MemoryRows
from ..runtime.arrays import Array
from ..solvers.aliasing import Aliasing
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import Objective
from ..solvers.separation import Separation
from ..solvers.stopping import UNPENALISED_TOLERANCE
from ..solvers.unbounded import describe_separation
from .estimate import Estimate, separation_proof, without_aliased
from .report import GroupsPart

# The mean curvature of the rows along some direction. A separated fit ends far below this.
SUSPECT_CURVATURE = 1e-5


class GroupedEstimate(NamedTuple):
    estimate: Estimate
    grouping: Grouping
    part: GroupsPart


class _Prepared(NamedTuple):
    selection: Selection
    removed: Array  # (columns, levels): the levels' part of the plain, centred columns
    objective: Objective  # of the table's rows, as if they had no groups
    aliasing: Aliasing


def stored_rows(problem: Problem) -> StoredBlock:
    assert isinstance(problem.rows, MemoryRows)
    return problem.rows.table


def estimate_conditional(
    problem: Problem, factors: Mapping[str, Coded], rows: Array, plain: Objective
) -> GroupedEstimate:
    """Of these `rows`. `plain` is the objective with no groups."""
    prepared = _prepare(problem, factors, rows, plain)
    table = prepared.selection.table
    _check_whole_strata(table)
    loss = Conditional(table)
    objective, solution, null_value = _minimise(prepared, loss)
    (theta,) = solution.theta
    if solution.hessian is None:
        solution = solution._replace(hessian=loss(theta).hessian[None])
    separation = _separation(prepared, solution, lambda: loss.for_separation(theta))
    scored = table if table.cluster is None else loss.for_scores(theta)
    estimate = Estimate(replace(objective, rows=scored.as_rows()), solution, separation, prepared.aliasing)
    (name,), strata = factors, len(table.factors.first)
    grouping = Grouping(GroupKind.CONDITIONAL, (GroupFactor(name, strata),))
    return GroupedEstimate(estimate, grouping, GroupsPart(0, loss.allowance, null_value))


def estimate_absorbed(problem: Problem, factors: Mapping[str, Coded], rows: Array, plain: Objective) -> GroupedEstimate:
    """Likewise."""
    assert isinstance(problem.likelihood, Binary)
    prepared = _prepare(problem, factors, rows, plain)
    selection = prepared.selection
    loss = Absorbed(selection.table, problem.likelihood)
    objective, solution, null_value = _minimise(prepared, loss)
    (theta,) = solution.theta
    best = loss.effects(theta)
    separation = _separation(prepared, solution, lambda: loss.for_separation(theta, best))
    solution = solution._replace(converged=solution.converged & best.converged, hessian=None)
    objective = replace(objective, rows=loss.for_scores(theta, best).as_rows())
    estimate = Estimate(objective, solution, separation, prepared.aliasing)

    coef = estimate.theta[0, 1:]
    effects = best.at.effects + best.step - coef @ prepared.removed
    effects[selection.table.factors.parts[0]] -= coef @ problem.rows.center
    islands, redundant = _identify(selection, effects)
    described = tuple(
        GroupFactor(
            name,
            used=len(selection.levels[at]),
            levels=column.levels,
            effects=selection.as_given(at, effects, len(column.levels)),
            islands=selection.as_given(at, islands, len(column.levels)) if islands.any() else None,
        )
        for at, (name, column) in enumerate(factors.items())
    )
    grouping = Grouping(GroupKind.ABSORBED, described, parameters=len(effects) - redundant)
    return GroupedEstimate(estimate, grouping, GroupsPart(grouping.parameters, loss.allowance, null_value))


def _prepare(problem: Problem, factors: Mapping[str, Coded], rows: Array, plain: Objective) -> _Prepared:
    selection = select(stored_rows(problem), problem.rows.center, [column.codes for column in factors.values()], rows)
    removed = remove_levels(selection.table, problem.rows.dtype == np.float32)
    free = plain.free.copy()
    free[:, 0] = False  # the groups stand in for the intercept
    objective, aliasing = without_aliased(replace(plain, rows=selection.table.as_rows(), free=free, spread=None))
    selection.table.in_basis(aliasing.basis, objective.free[0])
    return _Prepared(selection, removed, replace(objective, rows=selection.table.as_rows()), aliasing)


def _check_whole_strata(table: Table) -> None:
    strata = table.factors.first
    for name, values in (("weight", table.weights), ("cluster", table.cluster)):
        if values is not None and (values != strata.spread(values[strata.starts])).any():
            raise ValueError(
                f"A conditional model counts whole strata, but the rows of one differ in their {name}. "
                f"Give all rows of a stratum the same {name}."
            )


def _minimise(prepared: _Prepared, loss: Loss) -> tuple[GroupedObjective, Solution, float]:
    """Also gives the loss with no columns."""
    objective = GroupedObjective.like(prepared.objective, loss)
    zeros = np.zeros(objective.free.shape)
    null_value = loss(zeros[0]).value - loss.allowance
    return objective, minimise(objective, objective.penalty.nearest_allowed(zeros), UNPENALISED_TOLERANCE), null_value


def _separation(prepared: _Prepared, solution: Solution, stand_in: Callable[[], Table]) -> Separation | None:
    """The ordinary proof, on rows that stand in for the groups. They are built only if a direction is very flat."""
    objective, table = prepared.objective, prepared.selection.table
    among = np.flatnonzero(objective.unpenalised_columns[0])
    if (hessian := solution.schedule.exact_hessian) is not None:
        gram = (table.columns @ table.columns.T)[np.ix_(among - 1, among - 1)]
        weight = 1.0 if table.weights is None else table.weights.max()
        if is_positive(hessian[0][np.ix_(among, among)] - SUSPECT_CURVATURE * weight * gram):
            return None
    objective = replace(objective, rows=stand_in().as_rows())
    proof = separation_proof(objective, solution)
    return None if proof is None else describe_separation(objective, proof, prepared.aliasing.basis)


def _identify(selection: Selection, effects: Array) -> tuple[Array, int]:
    """Moves constants between factors, so that the first that was given holds the logits' level.

    Each other has an effect of 0 at its first level, in every *island* of levels that rows connect. Returns each
    level's island, and how many effects that fixed.
    """
    factors = selection.table.factors
    (main, *others), islands, fixed = selection.places, np.zeros(factors.levels), 0
    for other in others:
        of_main, of_other = np.split(factors.islands(main, other), [factors.sizes[main]])
        numbers, firsts = np.unique(of_other, return_index=True)
        constants = effects[factors.parts[other]][firsts]
        effects[factors.parts[other]] -= constants[of_other]
        effects[factors.parts[main]] += constants[of_main]
        fixed += len(numbers)
        if len(others) == 1:
            islands[factors.parts[main]], islands[factors.parts[other]] = of_main, of_other
    return islands, fixed
