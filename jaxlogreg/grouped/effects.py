"""The levels' best effects for given coefficients, and how they move as the coefficients do."""

import math
from typing import NamedTuple

import numpy as np

from ..likelihoods.links import Link
from ..runtime.arrays import Array
from ..runtime.threads import in_parallel
from ..solvers.search import SUFFICIENT_DECREASE
from .factors import System
from .table import Table

BLOCK_ROWS = 2**15  # whose temporaries stay in cache
MOST_STEPS = 100  # effects that separate their rows gain about one unit of the logit a step
MOST_HALVINGS = 40
# For one effect's step: a level whose rows all look certain has hardly any curvature to hold it back. It doubles for as
# long as the effect keeps pressing the same way.
FIRST_REACH = 5.0
NOISE = 1e-14  # of the objective


class AtEffects(NamedTuple):
    effects: Array  # by level
    logits: Array  # by row, as are the last two, which include the rows' weights
    value: float  # the loss, plus ridge / 2 * effects**2
    residuals: Array
    curvatures: Array


def at_effects(table: Table, link: Link, base: Array, effects: Array, ridge: Array | float) -> AtEffects:
    """`base` are the logits without the effects."""
    z = table.factors.times(effects)
    z += base
    residuals, curvatures = np.empty_like(z), np.empty_like(z)

    def loss_of(rows: slice) -> float:
        with np.errstate(all="ignore"):
            terms = table.terms(link, z[rows], rows)
            losses, slopes = terms.loss_and_residual()
            residuals[rows], curvatures[rows] = table.weighted(slopes, rows), table.weighted(terms.curvature(), rows)
            return float(table.weighted(losses, rows).sum())

    loss = sum(in_parallel(loss_of, row_blocks(len(z))))
    return AtEffects(effects, z, loss + 0.5 * float((ridge * effects) @ effects), residuals, curvatures)


def row_blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]


class Best(NamedTuple):
    at: AtEffects
    system: System  # the Hessian there
    step: Array  # to the minimum of the quadratic model there
    gap: float  # what that step would gain
    converged: bool


def best_effects(table: Table, link: Link, base: Array, start: Array, ridge: Array | float, allowed_gap: float) -> Best:
    """Newton's method, until a step would gain less than `allowed_gap`."""
    at = at_effects(table, link, base, start, ridge)
    reach, last_step = np.full(len(start), FIRST_REACH), np.zeros(len(start))
    for _ in range(MOST_STEPS):
        system = System(table.factors, at.curvatures, ridge)
        gradient = table.factors.totals(at.residuals) + ridge * at.effects
        (step,), _ = system.solve(-gradient[None], _allowed_error(gradient, system, at.value))
        gap = -0.5 * float(step @ gradient)
        if not gap > allowed_gap:
            return Best(at, system, step, gap, system.is_solved and math.isfinite(at.value))
        presses_on = (step * last_step > 0) & (np.minimum(abs(step), abs(last_step)) > reach)
        reach = np.where(presses_on, 2 * reach, np.maximum(reach / 2, FIRST_REACH))
        move = _within_reach(step, reach, gradient, together=bool(table.factors.others))
        if (lower := _lower(table, link, base, at, move, gradient, ridge)) is None:
            break
        at, last_step = lower, step
    return Best(at, system, np.zeros_like(step), 0.0, False)


def _allowed_error(gradient: Array, system: System, value: float) -> float:
    """A step need be no better than Newton's method itself, which squares the relative gap."""
    gap = float(gradient @ (gradient / system.diagonal))
    return gap * min(1e-3, gap / value)


def _within_reach(step: Array, reach: Array, gradient: Array, together: bool) -> Array:
    """Effects of several factors may have to move `together`, so are all shortened if clipping would spoil the step."""
    clipped = step.clip(-reach, reach)
    if together and clipped @ gradient > 0.5 * (step @ gradient):
        return step / (abs(step) / reach).max()
    return clipped


def _lower(
    table: Table, link: Link, base: Array, at: AtEffects, step: Array, gradient: Array, ridge: Array | float
) -> AtEffects | None:
    """A point along the step that is enough lower, if there is one."""
    for halvings in range(MOST_HALVINGS):
        move = step / 2**halvings
        trial = at_effects(table, link, base, at.effects + move, ridge)
        if trial.value - at.value <= SUFFICIENT_DECREASE * (move @ gradient) + NOISE * at.value:
            return trial
    return None


class Regression(NamedTuple):
    """Of a column of ones and of each column on the levels, weighted as in some `System`."""

    coefficients: Array  # (1 + columns, levels); the effects move by minus these as the model's coefficients rise
    totals: Array  # the same shape: each level's weighted sum of each column
    squares: Array  # (1 + columns,): each column's weighted sum of them
    remaining: Array  # (1 + columns, 1 + columns): the weighted Gram matrix of what the levels leave of the columns


def regression_on_levels(
    table: Table, weights: Array, system: System, tolerance: float, start: Array | None = None
) -> Regression:
    """`tolerance` is relative to each column's weighted sum of squares."""
    factors, columns = table.factors, table.columns
    of_columns = in_parallel(lambda at: factors.totals(columns[at] * weights), range(len(columns)))
    totals = np.stack([factors.totals(weights), *of_columns])

    def gram_of(rows: slice) -> Array:
        scaled = columns[:, rows] * np.sqrt(weights[rows])
        return np.dot(scaled, scaled.T)

    gram = np.empty((len(totals), len(totals)))
    gram[0] = gram[:, 0] = totals[:, factors.parts[0]].sum(1)
    gram[1:, 1:] = sum(in_parallel(gram_of, row_blocks(len(weights))))
    coefficients, left = system.solve(totals, tolerance * gram.diagonal(), start)
    # With its last term an inexact regression errs to second order only, and never makes the matrix too small.
    remaining = gram - totals @ coefficients.T - coefficients[:, len(factors.first) :] @ left.T
    return Regression(coefficients, totals, gram.diagonal(), (remaining + remaining.T) / 2)


def less_levels(table: Table, by_level: Array, out: Array | None = None) -> Array:
    """Each column less its row of `by_level`, which is (columns, levels)."""
    result = np.empty_like(table.columns) if out is None else out

    def subtract(at: int) -> None:
        column, of_levels = table.columns[at], table.factors.times(by_level[at])
        np.subtract(column, of_levels, out=result[at])

    list(in_parallel(subtract, range(len(result))))
    return result
