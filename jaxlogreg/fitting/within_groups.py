"""Conditional and absorbed fits. Both compare rows within groups, and learn nothing from a group of one outcome."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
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
from ..solvers.dependence import dependence
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import Objective
from ..solvers.penalties import Ridge
from ..solvers.separation import Separation, prove_separation, undecided_grams
from ..solvers.stopping import UNPENALISED_TOLERANCE
from ..solvers.unbounded import describe_separation
from .estimate import Estimate, unrestrained, without_aliased
from .report import GroupsPart

# The mean curvature of the rows along some direction. A separated fit ends far below this.
SUSPECT_CURVATURE = 1e-5
MOST_PROGRAM_VALUES = 50_000  # in the rows' columns and factors: a linear program then takes under a second

WithinLoss = Conditional | Absorbed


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
    if is_flat := _has_flat_direction(prepared, solution):
        solution = _with_last_step_checked(solution, loss)
    (theta,) = solution.theta
    if solution.hessian is None:
        solution = solution._replace(hessian=loss(theta).hessian[None])
    separation = None
    if is_flat:
        separation = _separation(prepared, solution, loss, lambda: Conditional(table._replace(offset=None)))
    scored = table if table.cluster is None else loss.for_scores(theta)
    estimate = Estimate(replace(objective, rows=scored.as_rows()), solution, separation, prepared.aliasing)
    (name,), strata = factors, len(table.factors.first)
    grouping = Grouping(GroupKind.CONDITIONAL, (GroupFactor(name, strata),))
    return GroupedEstimate(estimate, grouping, GroupsPart(0, loss.allowance, null_value, is_within=True))


def estimate_absorbed(problem: Problem, factors: Mapping[str, Coded], rows: Array, plain: Objective) -> GroupedEstimate:
    """Likewise."""
    likelihood = problem.likelihood
    assert isinstance(likelihood, Binary)
    prepared = _prepare(problem, factors, rows, plain)
    selection = prepared.selection
    loss = Absorbed(selection.table, likelihood)
    objective, solution, null_value = _minimise(prepared, loss)
    if is_flat := _has_flat_direction(prepared, solution):
        solution = _with_last_step_checked(solution, loss)
    (theta,) = solution.theta
    best = loss.effects(theta)
    is_decided = _decided_by_effects(selection.table, best.at.logits, likelihood)

    def bare_loss() -> Absorbed:
        """Without the rows that the effects alone decide, since no direction of the columns accounts for those."""
        table = selection.table if is_decided.all() else selection.table.only(~is_decided)
        return Absorbed(table._replace(offset=None), likelihood)

    separation = _separation(prepared, solution, loss, bare_loss) if is_flat else None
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
    decided = int(is_decided.sum())
    grouping = Grouping(GroupKind.ABSORBED, described, parameters=len(effects) - redundant, decided_rows=decided)
    return GroupedEstimate(
        estimate, grouping, GroupsPart(grouping.parameters, loss.allowance, null_value, is_within=True)
    )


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


def _has_flat_direction(prepared: _Prepared, solution: Solution) -> bool:
    """Only then can the fit be separated, and are the rows that would prove it worth building."""
    if (hessian := solution.schedule.exact_hessian) is None:
        return True
    table, among = prepared.selection.table, np.flatnonzero(prepared.objective.unpenalised_columns[0])
    gram = (table.columns @ table.columns.T)[np.ix_(among - 1, among - 1)]
    weight = 1.0 if table.weights is None else table.weights.max()
    return not is_positive(hessian[0][np.ix_(among, among)] - SUSPECT_CURVATURE * weight * gram)


def _with_last_step_checked(solution: Solution, loss: Loss) -> Solution:
    return solution._replace(theta=loss.trusted(solution.theta[0], solution.value[0])[None])


def _separation(
    prepared: _Prepared, solution: Solution, loss: WithinLoss, bare_loss: Callable[[], WithinLoss]
) -> Separation | None:
    """The ordinary proof, on rows that stand in for the groups.

    A steep but finite slope can decide all of a group's rows, and their stand-ins then mislead. So if the proof fails,
    the directions that the undecided rows leave open are fitted alone, by a loss with no offset, for a second try.
    """
    table = prepared.selection.table
    if table.factors.others and table.columns.size + table.factors.places.size <= MOST_PROGRAM_VALUES:
        from ..grouped.linear_program import exact_separation

        (among,) = unrestrained(prepared.objective, solution.theta)
        return exact_separation(table, prepared.objective, among, prepared.aliasing.basis)
    objective = replace(prepared.objective, rows=loss.for_separation(solution.theta[0]).as_rows())
    among = unrestrained(objective, solution.theta)
    if (proof := prove_separation(objective, solution.theta, solution.value, among)) is None:
        (gram,) = undecided_grams(objective, objective.rows, solution.theta, solution.value)
        if not len((open_ := dependence(gram, among[0])).columns):
            return None
        loss, zeros = bare_loss(), np.zeros(solution.theta.shape)
        restricted = replace(prepared.objective, penalty=Ridge(zeros), span=open_.vectors[None])
        alone = minimise(GroupedObjective.like(restricted, loss), zeros, UNPENALISED_TOLERANCE)
        alone = _with_last_step_checked(alone, loss)
        objective = replace(prepared.objective, rows=loss.for_separation(alone.theta[0]).as_rows())
        proof = prove_separation(objective, alone.theta, alone.value, among)
    return None if proof is None else describe_separation(objective, proof, prepared.aliasing.basis)


def _decided_by_effects(table: Table, logits: Array, likelihood: Binary) -> Array:
    """Which rows the effects of some two factors predict perfectly. The fit has left any such row far out."""
    pairs = list(combinations(range(len(table.factors.sizes)), 2))
    if not pairs or abs(logits).max() < likelihood.decided_margin:
        return np.zeros(len(logits), bool)
    return np.any([table.factors.separated_rows(a, b, table.y) for a, b in pairs], axis=0)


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
