"""Type II likelihood-ratio tests: each term against the model without it, both lacking the terms that contain it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.problem import Problem
from ..inference.profiles import free_without, value_without
from ..runtime.arrays import Array
from .estimate import Estimate, estimate

Refit = Callable[[Array], Estimate]  # with only these columns free


def term_tests(
    problem: Problem, fitted: Estimate, firth: bool = False, refit: Refit | None = None
) -> dict[str, list[float]]:
    """Each term's statistic and degrees of freedom. A model that `estimate` cannot fit brings its own `refit`."""
    terms = problem.encoding.terms
    pairs = {}
    for name in terms:
        higher = frozenset(problem.encoding.terms_containing(name))
        pairs[name] = (higher, higher | {name})
    omissions = [each for each in dict.fromkeys(each for pair in pairs.values() for each in pair) if each]
    groups = [[place for name in omitted for place in terms[name]] for omitted in omissions]
    refits = dict(zip(omissions, _refits(problem, fitted, groups, firth, refit)))
    refits[frozenset()] = (float(fitted.solution.value[0]), int(fitted.objective.free.sum()))

    tests = {}
    for name, (with_term, without_term) in pairs.items():
        (value, columns), (smaller_value, fewer_columns) = refits[with_term], refits[without_term]
        statistic = float(np.maximum(2 * (smaller_value - value), 0.0))
        tests[name] = [statistic, (columns - fewer_columns) * problem.likelihood.contrast_count]
    return tests


def _refits(
    problem: Problem, fitted: Estimate, groups: list[list[int]], firth: bool, refit: Refit | None
) -> list[tuple[float, int]]:
    """Without each group of columns: the objective's minimum, and how many columns are estimated."""
    objective = fitted.objective
    # Firth's penalty is that of the whole model's columns.
    if refit is None and (firth or not len(fitted.aliasing.columns)):
        values = value_without(objective, problem.start(), groups, fitted.aliasing.basis)
        return [(value, int(free_without(objective.free, group).sum())) for value, group in zip(values, groups)]
    # A column that was aliased may stand in for those that go.
    plain = replace(objective, rows=problem.rows)
    refit = refit or (lambda free: estimate(replace(plain, free=free), problem.start()))
    refits = (refit(free_without(problem.free, group)) for group in groups)
    return [(float(each.solution.value[0]), int(each.objective.free.sum())) for each in refits]
