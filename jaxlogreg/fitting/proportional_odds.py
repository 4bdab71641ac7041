"""Likelihood-ratio tests of an ordinal model's assumption: each term in turn may act differently at each cut.

In the larger model the gaps between thresholds are linear in the term's columns. A row holds only its own class's gap
open, so another could turn negative there, and with it that class's probability. So the parameters are the gaps at the
corners of a simplex that holds all the rows, and are bounded at zero. A category's corners are its levels, and a
number's are its least and greatest values.
"""

import math
from dataclasses import replace

import numpy as np

from ..data.problem import Problem
from ..inference.statistics import Statistics
from ..inference.thresholds import OrdinalStatistics
from ..ordinal.problem import OrdinalProblem
from ..ordinal.rows import CutRows
from ..rows.base import Rows
from ..rows.blocks import DesignBlock, Work
from ..runtime.arrays import Array, Flat
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import Objective
from ..solvers.penalties import Kinked, Ridge
from ..solvers.stopping import FLOAT64_TOLERANCE
from .estimate import Estimate, without_aliased

UNBOUNDED_SWEEPS = 12  # from the bounded optimum; a sound one beyond it is close by
NO_LOSS = 1e-10  # for each row: a model that separates them all has no optimum, but can fall no further


class _OpenGaps(Kinked):
    """Bounds alone. The larger model is often separated, and then no duality gap could vouch for its fit."""

    is_zero = True


def with_proportional_odds(found: Statistics, problem: Problem, fitted: Estimate) -> Statistics:
    assert isinstance(found, OrdinalStatistics) and isinstance(problem, OrdinalProblem)
    terms = {name: [each for each in places if found.free[1 + each]] for name, places in problem.encoding.terms.items()}
    return replace(found, proportional_odds={name: _test(problem, fitted, each) for name, each in terms.items()})


def _test(problem: OrdinalProblem, fitted: Estimate, columns: list[int]) -> list[float]:
    """The statistic and its degrees of freedom. It is NaN if the larger model cannot be fitted."""
    plain, size, added = problem.rows.plain, 1 + problem.encoding.width, problem.likelihood.gaps * len(columns)
    if not added or problem.free.size + added > MOST_COVARIANCE_SIDE:
        return [math.nan if added else 0.0, added]
    corners = _corners(plain, columns)
    theta = fitted.theta if fitted.separation is None else problem.start()
    start = np.hstack([theta[:, :size], np.tile(theta[:, size:], len(corners))])
    rows = CutRows(plain, problem.likelihood.cuts, fits_samples=False, sets=corners)
    free = np.pad(fitted.objective.free, ((0, 0), (0, added)), constant_values=True)
    larger = replace(fitted.objective, rows=rows, penalty=Ridge.zero(start.size), free=free, spread=None)

    lower, zeros = np.where(np.arange(start.size) < size, -np.inf, 0)[None], np.zeros_like(start)
    bounds = _OpenGaps(zeros, zeros, lower, zeros + np.inf).with_kinks()
    best = _minimised(replace(larger, penalty=bounds), start)
    if len(columns) > 1 and not best.theta[:, size:].all():  # a spline's corners lie beyond its rows
        beyond = _minimised(larger, best.theta, UNBOUNDED_SWEEPS)
        gaps = beyond.theta[0, size:].reshape(len(corners), -1).T @ corners
        if beyond.converged[0] and _greatest(plain, -gaps).max() <= 0:
            best = beyond
    is_known = best.converged[0] or best.value[0] < NO_LOSS * problem.class_totals.sum()
    statistic = max(2 * float(fitted.solution.value[0] - best.value[0]), 0.0) if is_known else math.nan
    return [statistic, int(without_aliased(larger)[0].free.sum() - fitted.objective.free.sum())]


def _minimised(objective: Objective, start: Flat, most_sweeps: int | None = None) -> Solution:
    objective, aliasing = without_aliased(objective)
    solution = minimise(objective, aliasing.basis.from_plain(start), FLOAT64_TOLERANCE, most_sweeps=most_sweeps)
    return solution._replace(theta=aliasing.basis.to_plain(solution.theta))


def _corners(rows: Rows, columns: list[int]) -> Array:
    """(1 + len(columns), 1 + all columns): combinations that give each row's share of each corner, from 0 to 1."""
    picks = 1.0 * np.equal.outer([0, *np.add(columns, 1)], np.arange(1 + len(rows.center)))
    ones, shares = picks[:1], picks[1:]
    shares = shares + _greatest(rows, -shares)[:, None] * ones
    shares = shares / _greatest(rows, shares)[:, None]
    shares = shares / _greatest(rows, shares.sum(0, keepdims=True))
    return np.vstack([ones - shares.sum(0), shares])


def _greatest(rows: Rows, combinations: Array) -> Array:
    """Each one's, over the rows that count."""

    def in_block(block: DesignBlock) -> Array:
        counts = True if block.weights is None else block.weights > 0
        return block.x.times(combinations).max(1, where=counts, initial=-np.inf)

    return rows.greatest(np.max(list(rows.map(in_block, Work(len(combinations)))), axis=0))
