"""`fit` with `conditional`, `absorb` or `random`: from those options to an estimate and its statistics."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.codes import renumbered
from ..data.columns import Coded
from ..data.encoding import Numbers
from ..data.frames import Groups
from ..data.groups import Columns, Factor, group_factors
from ..data.named import Named
from ..data.problem import Problem
from ..data.tally import cluster_numbers
from ..display.groups import missing_ends, unbounded_variances
from ..grouped.selection import counted_rows, informative_rows
from ..inference.grouping import Grouping, GroupKind
from ..inference.statistics import Statistics
from ..rows.memory import MemoryRows
from ..runtime.arrays import Array
from ..runtime.checks import check_count
from ..runtime.devices import DeviceChoice, is_jax_array
from ..runtime.errors import ConvergenceWarning, SeparationWarning, warn
from ..solvers.objective import Objective
from .conflicts import Feature, refuse_conflicts
from .estimate import Estimate
from .random_intercepts import POINTS, estimate_random
from .report import statistics
from .request import GROUP_FEATURES, Request, check_request
from .sources import Source
from .within_groups import GroupedEstimate, estimate_absorbed, estimate_conditional, stored_rows


class GroupChoice(NamedTuple):
    kind: GroupKind
    factors: dict[str, Factor]
    points: int | None

    @property
    def per_row(self) -> dict[str, Factor]:
        """The factors as per-row options, named as messages should name them."""
        numbered = len(self.factors) > 1
        return {
            f"{self.kind}[{at}]" if numbered else f"{self.kind}": each for at, each in enumerate(self.factors.values())
        }


def chosen_groups(
    source: Source, given: Mapping[str, Groups], points: int | None, device: DeviceChoice, distributed: bool
) -> GroupChoice:
    """`given` has those of the three options that were. A formula may have the others."""
    in_formula = getattr(source.formula, "groupings", {})
    if twice := given.keys() & in_formula.keys():
        raise ValueError(f"The formula has groups of its own, so leave {twice.pop()} out.")
    chosen = {**given, **in_formula}
    elsewhere = {
        Feature.STREAM: source.streamed,
        Feature.PROCESSES: distributed,
        Feature.DEVICE: not (device is None or (isinstance(device, str) and device == "cpu")),
    }
    refuse_conflicts({GROUP_FEATURES[option] for option in chosen} | {each for each in elsewhere if elsewhere[each]})
    if points is not None and GroupKind.RANDOM not in chosen:
        raise ValueError("quadrature has no effect without random intercepts. Give random too, or leave it out.")
    ((option, choice),) = chosen.items()
    kind, factors = GroupKind(option), group_factors(choice, option, source.x)
    if not factors:
        raise ValueError(f"{option} is empty. Give a column's name or each row's group, or leave it out.")
    if kind is GroupKind.CONDITIONAL and len(factors) > 1:
        named = [each for each in factors.values() if isinstance(each, Columns)]
        if len(named) < len(factors):
            raise ValueError("conditional takes one stratum for each row, or the names of the columns that define it.")
        columns = Columns(name for each in named for name in each)
        factors = {columns.name: columns}
    return GroupChoice(kind, factors, None if points is None else _checked_points(points, len(factors)))


def _checked_points(points: int, factors: int) -> int:
    if check_count(points, "quadrature", 1) > POINTS[-1]:
        raise ValueError(f"quadrature takes at most {POINTS[-1]} points; got {points}.")
    if points > 1 and factors > 1:
        raise ValueError("Several random factors are fitted by Laplace's approximation only. Leave quadrature out.")
    return int(points)


class GroupedFit(NamedTuple):
    problem: Problem  # as the model sees it: with no intercept and no centre, where the groups stand in for those
    estimate: Estimate
    statistics: Statistics
    grouping: Grouping


def fit_in_groups(problem: Problem, objective: Objective, request: Request, choice: GroupChoice) -> GroupedFit:
    if is_jax_array(stored_rows(problem).x):
        refuse_conflicts({GROUP_FEATURES[choice.kind], Feature.DEVICE})
    factors, given = dict(zip(choice.factors, problem.groups)), problem
    estimate: Callable[[Objective], GroupedEstimate]
    if choice.kind is GroupKind.RANDOM:
        level = None if request.cov is None or request.shrunk else request.level
        found = estimate_random(problem, factors, objective, choice.points, level)
        for message in unbounded_variances(found.grouping):
            warn(message, SeparationWarning)
        for message in missing_ends(found.grouping):
            warn(message, ConvergenceWarning)
        estimate = partial(estimate_random, problem, factors, points=found.grouping.points, level=None)
    else:
        rows = _informative_rows(problem, factors)
        problem = _with_only(problem, rows)
        check_request(request, problem)  # clusters may have gone
        within = estimate_conditional if choice.kind is GroupKind.CONDITIONAL else estimate_absorbed
        estimate = partial(within, problem, factors, rows)
        found = estimate(objective)
        assert isinstance(problem.encoding, Named | Numbers)
        encoding = replace(problem.encoding, intercept=False)
        problem = replace(problem, rows=found.estimate.objective.rows, encoding=encoding)

    def refit(free: Array) -> Estimate:
        return estimate(replace(objective, free=free)).estimate

    part = found.part._replace(has_dropped_rows=problem.tally.rows < given.tally.rows, refit=refit)
    described = statistics(problem, found.estimate, request, part)
    return GroupedFit(problem, found.estimate, described, _with_sources(found.grouping, choice, given, problem))


def _informative_rows(problem: Problem, factors: Mapping[str, Coded]) -> Array:
    rows = informative_rows(stored_rows(problem), [column.codes for column in factors.values()])
    if not len(rows):
        dropping = " once the rows of those with only one are dropped" if len(factors) > 1 else ""
        raise ValueError(
            f"No group of {' or '.join(map(repr, factors))} has both outcomes{dropping}, "
            "so nothing can be compared within one. "
            "Check that it is the grouping, and not a row's identifier or a variable that decides the label."
        )
    return rows


def _with_only(problem: Problem, rows: Array) -> Problem:
    """Counting only these rows, and the clusters that they are in. The others stay stored."""
    stored, tally = stored_rows(problem), problem.tally
    if len(rows) == tally.rows:
        return problem
    y, weights, _, copies, cluster = stored.per_row(lambda values: values[0, rows])
    assert y is not None
    weights, copies = (np.ones(len(rows)) if each is None else each for each in (weights, copies))
    totals, labels = np.array([weights @ (1.0 - y), weights @ y]), problem.classes.tolist()
    tally = replace(
        tally,
        rows=len(rows),
        stored_rows=tally.stored_rows - tally.rows + len(rows),
        observations=float(copies.sum()),
        class_counts=dict(zip(labels, totals.tolist())),
    )
    if stored.cluster is not None and cluster is not None:
        names = list(cluster_numbers(problem.tally))
        by_cluster = np.bincount(cluster, weights, len(names))
        tally.clusters = dict(zip(names, by_cluster.tolist()))
        stored = stored._replace(cluster=renumbered(stored.cluster, by_cluster > 0))
    return replace(problem, rows=MemoryRows(stored, problem.rows.center, "cpu"), tally=tally, class_totals=totals)


def _with_sources(grouping: Grouping, choice: GroupChoice, given: Problem, used: Problem) -> Grouping:
    """With the columns that gave each factor, and what was dropped."""
    rows = counted_rows(stored_rows(given))
    factors = tuple(
        replace(
            factor,
            columns=tuple(source) if isinstance(source, Columns) else (),
            dropped=int(np.count_nonzero(np.bincount(column.codes[rows]))) - factor.used,
        )
        for factor, source, column in zip(grouping.factors, choice.factors.values(), given.groups)
    )
    return replace(grouping, factors=factors, dropped_rows=given.tally.rows - used.tally.rows)
