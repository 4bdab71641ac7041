"""Absorbed effects: the loss with every level's effect at its best. Its Hessian is of what the levels leave of x."""

from typing import NamedTuple

import numpy as np

from ..likelihoods import Binary
from ..likelihoods.base import FARTHEST
from ..runtime.arrays import Array
from ..solvers.factoring import unit_diagonal
from .effects import Best, Regression, best_effects, less_levels, regression_on_levels
from .factors import System
from .objective import ALLOWANCE, Evaluation, Loss
from .table import Table

EFFECTS_GAP = 1e-11  # of the loss. One more step is then allowed for, which leaves only the power 3/2 of that
DAMPING = 100  # times that gap
CANCELLED = 1e-8  # of a column's sum of squares: if the levels leave less, a difference of sums cannot show it
LOST_EFFECTS = 1e-6  # of the loss: effects that leave it higher by this much are not the best
NEWTON_ERROR = 1e-3  # of the Hessian's flattest direction: a smaller one would save no step
SCORES_ERROR, FINAL_ERROR = 1e-14, 1e-20  # of a column's sum of squares
DECIDED_SHARE = 1e-10  # of its weight that a decided row keeps, for levels that have no other rows
HELD = 1e20  # a ridge that keeps a level's effect at 0
LEAKED = 1e-8  # of a column's largest value: less is what those rows have added to a level's mean


class _Anchor(NamedTuple):
    """The lowest point so far, from which the effects elsewhere are foreseen."""

    theta: Array
    value: float
    effects: Array
    regression: Regression


class Absorbed(Loss):
    def __init__(self, table: Table, likelihood: Binary) -> None:
        self._table, self._likelihood, self._link = table, likelihood, likelihood.link
        self._anchor: _Anchor | None = None
        self._mean_squares = np.vecdot(table.columns, table.columns) / len(table.y)
        self.allowance = ALLOWANCE * len(table.factors.first) * (1 if table.weights is None else table.weights.mean())

    def _evaluate(self, theta: Array) -> Evaluation:
        table, anchor = self._table, self._anchor
        best = self.effects(theta)
        start = None if anchor is None else anchor.regression.coefficients
        regression = regression_on_levels(table, best.at.curvatures, best.system, self._tolerance(), start)
        value = best.at.value - best.gap + self.allowance
        if anchor is None or value <= anchor.value:
            self._anchor = _Anchor(theta, value, best.at.effects + best.step, regression)
        gradient = table.transposed_times(best.at.residuals) + regression.totals @ best.step
        return Evaluation(value, gradient, self._hessian(theta, best, regression))

    def _hessian(self, theta: Array, best: Best, regression: Regression) -> Array:
        """Safe to step by where rows are separated, and their curvature is next to nothing."""
        hessian = regression.remaining.copy()
        if (hessian.diagonal() < CANCELLED * regression.squares)[1:].any():
            left = less_levels(self._table, regression.coefficients[1:])
            hessian[1:, 1:] = (left * best.at.curvatures) @ left.T
        # Inexact effects leave noise in the gradient. This keeps it from moving a coefficient by more than its size.
        noise = DAMPING * EFFECTS_GAP * (best.at.value + self.allowance)
        hessian[1:, 1:] += np.diag(noise * self._mean_squares / (1 + theta[1:] ** 2 * self._mean_squares))
        return hessian

    def effects(self, theta: Array) -> Best:
        table, anchor = self._table, self._anchor
        base = table.logits(theta)
        if anchor is None:
            start, scale = self._first_effects(base), table.weighted(np.ones(len(base))).sum() / 10
        else:
            start, scale = anchor.effects - (theta - anchor.theta) @ anchor.regression.coefficients, anchor.value
        return best_effects(table, self._link, base, start, 0.0, EFFECTS_GAP * scale)

    def trusted(self, theta: Array, value: float) -> Array:
        """A long step can also lose the effects, which are known less closely than rounding."""
        assert self._anchor is not None
        best = self.effects(theta)
        is_sound = best.converged and best.at.value + self.allowance <= value * (1 + LOST_EFFECTS)
        return theta if is_sound else self._anchor.theta

    def _first_effects(self, base: Array) -> Array:
        """The first factor's levels each get about their own rate."""
        table, first = self._table, self._table.factors.first
        events, others = (first.totals(table.weighted(share)) for share in (table.y, 1 - table.y))
        unit = self._link.inverse(events=np.e, others=1) - self._link.inverse(events=1, others=1)
        effects = np.zeros(table.factors.levels)
        effects[: len(first)] = unit * np.log(events / others) - first.totals(base) / first.sizes
        return effects

    def _tolerance(self) -> float:
        if self._anchor is None:
            return NEWTON_ERROR / 10
        regression = self._anchor.regression
        present = np.flatnonzero(regression.squares[1:]) + 1
        correlations, scale = unit_diagonal(regression.remaining[np.ix_(present, present)])
        shares_left = scale**-2 / regression.squares[present]
        flattest = np.linalg.eigvalsh(correlations).min(initial=1) * shares_left.min(initial=1)
        return max(NEWTON_ERROR * flattest, FINAL_ERROR)

    def for_scores(self, theta: Array, best: Best) -> Table:
        """Rows whose model with no groups has this one's logits, information and scores."""
        information = self._table.weighted(self._table.terms(self._link, best.at.logits).information())
        columns = self._left_by_levels(information, SCORES_ERROR)
        return self._table._replace(columns=columns, offset=best.at.logits - theta[1:] @ columns)

    def for_separation(self, theta: Array) -> Table:
        """Rows whose model with no groups is separated just where this one is: undecided rows place each level."""
        best = self.effects(theta)
        table, z = self._table, best.at.logits
        is_open = self._likelihood.margins(z, table.y).open_pairs(self._likelihood.decided_margin)
        columns = self._left_by_levels(best.at.curvatures * np.where(is_open, 1, DECIDED_SHARE), FINAL_ERROR)
        columns += self._turns(theta, z, columns, is_open)
        for left, whole, coef in zip(columns, table.columns, theta[1:]):
            left[(abs(left) < LEAKED * abs(whole).max()) & (abs(left * coef) < 1)] = 0  # unless it moves a logit
        can_be_placed = best.at.curvatures > table.weighted(np.full(len(z), 2 * np.exp(-FARTHEST)))
        return table._replace(
            columns=columns, offset=z - theta[1:] @ columns, weights=table.weighted(1.0 * can_be_placed)
        )

    def _turns(self, theta: Array, z: Array, columns: Array, is_open: Array) -> Array:
        """To add to `columns` in the levels that have no undecided row, so that the fit alone gives their logits."""
        table, factors, coef = self._table, self._table.factors, theta[1:]
        lacking = z - coef @ columns - (0 if table.offset is None else table.offset)
        system, totals = System(factors, np.ones(len(z)), HELD * factors.totals(1.0 * is_open)), factors.totals(lacking)
        (by_level,), _ = system.solve(totals[None], SCORES_ERROR * (lacking @ lacking))
        shares = coef * np.vecdot(table.columns, table.columns)
        return np.outer(shares / (shares @ coef or 1.0), factors.times(by_level))

    def _left_by_levels(self, weights: Array, tolerance: float) -> Array:
        table = self._table
        start = None if self._anchor is None else self._anchor.regression.coefficients
        found = regression_on_levels(table, weights, System(table.factors, weights), tolerance, start)
        return less_levels(table, found.coefficients[1:])
