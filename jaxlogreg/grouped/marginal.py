"""Random intercepts: the loss with the levels' normal effects integrated out.

Its parameters are the intercept, the coefficients and each factor's variance. The gradient is exact. The Hessian is
that of the mode for the coefficients, and the expected one for the variances, which is near enough to steer by.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ..likelihoods.links import Link
from ..runtime.arrays import Array
from .effects import AtEffects, Regression, at_effects, best_effects, regression_on_levels
from .factors import Factors, System
from .objective import Evaluation, Loss
from .quadrature import Quadrature, at_the_mode
from .table import Table

LEAST_VARIANCE = 1e-10  # is added to each, so that 0 has a slope like any other
LARGEST_GUESS = 4.0  # at a variance: the scores of a few levels can suggest anything
STALE_SHARE = 0.2  # of a weight
MODE_GAP = 1e-10  # of the loss; one more step follows, which squares it
STEERING_ERROR, ADJOINT_ERROR = 1e-4, 1e-20  # of solutions, relative to their own squared size


class _Anchor(NamedTuple):
    """The lowest point so far, from which the modes elsewhere are foreseen."""

    theta: Array
    value: float
    effects: Array
    slopes: Array  # (parameters, levels)


class _Regressed(NamedTuple):
    weights: Array  # of the rows, and then of the levels
    regression: Regression


class _Uncertainty(NamedTuple):
    """Of the effects, by Laplace's normal approximation."""

    log_determinant: float  # of its precision
    covariances: list[Array]  # for each factor, by row: of the row's effect there with the sum of all its effects


class Marginal(Loss):
    def __init__(self, table: Table, link: Link) -> None:
        self._table, self._link, self._width = table, link, 1 + len(table.columns)
        self._quadrature: Quadrature | None = None
        self._anchor: _Anchor | None = None
        self._regressed: _Regressed | None = None
        self.converged = True  # whether the last modes were found

    def use_points(self, points: int) -> None:
        self._quadrature = Quadrature(self._table, self._link, points) if points > 1 else None
        self._last = None
        if self._anchor is not None:
            self._anchor = self._anchor._replace(value=np.inf)

    def first_guess(self, pooled: Array, free: Array) -> Array:
        """From the fit with no groups. Each variance explains how much more its levels' scores vary than by chance."""
        table, factors = self._table, self._table.factors
        at = at_effects(table, self._link, table.logits(pooled), np.zeros(factors.levels), 0.0)
        scores, information = factors.totals(at.residuals), factors.totals(at.curvatures)
        theta = np.pad(pooled, (0, len(factors.parts)))
        for place, part in enumerate(factors.parts, self._width):
            seen = max((scores[part] ** 2 - information[part]).sum() / (information[part] ** 2).sum(), 0)
            variance = seen * (1 + seen / self._link.latent_variance)  # effects are flattened as coefficients are
            theta = self.with_variance(theta, place, min(variance, LARGEST_GUESS), free)
        return theta

    def _evaluate(self, theta: Array) -> Evaluation:
        factors, width = self._table.factors, self._width
        value, gradient, at, system, shrinkage = self._value_and_gradient(theta)
        variances = theta[width:] + LEAST_VARIANCE
        regression = self._regression(at, system)
        if self._anchor is None or value <= self._anchor.value:
            pulls = np.repeat(np.diag(variances**-2.0), factors.sizes, axis=1) * at.effects
            slopes, _ = system.solve(pulls, STEERING_ERROR * np.vecdot(pulls, pulls / system.diagonal))
            self._anchor = _Anchor(theta, value, at.effects, np.concatenate([-regression.coefficients, slopes]))
        hessian = np.zeros((len(theta), len(theta)))
        hessian[:width, :width] = regression.remaining
        hessian[width:, width:] = np.diag([0.5 * each @ each for each in shrinkage])
        unscaling = np.eye(len(theta))  # the coefficients grow with a variance, as in `with_variance`
        unscaling[:width, width:] = -theta[:width, None] / (2 * (self._link.latent_variance + variances.sum()))
        return Evaluation(value, gradient, unscaling.T @ hessian @ unscaling)

    def _regression(self, at: AtEffects, system: System) -> Regression:
        """It only steers, so the last one serves while no row's or level's weight in it has changed much."""
        weights, last = np.concatenate([at.curvatures, system.diagonal]), self._regressed
        if last is None or not (abs(weights - last.weights) <= STALE_SHARE * weights).all():
            regression = regression_on_levels(self._table, at.curvatures, system, STEERING_ERROR)
            last = self._regressed = _Regressed(weights, regression)
        return last.regression

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        return self._value_and_gradient(theta)[:2]

    def with_variance(self, theta: Array, place: int, variance: float, free: Array) -> Array:
        """With that variance changed, and the `free` coefficients scaled so that the population's risks barely move."""
        width, changed = self._width, theta.copy()
        changed[place] = variance
        before, after = (self._link.latent_variance + each[width:].sum() for each in (theta, changed))
        changed[:width][free[:width]] *= np.sqrt(after / before)
        return changed

    def modes(self, theta: Array) -> Array:
        return self._modes(theta, self._table.logits(theta[: self._width]), self._ridge(theta))

    def _modes(self, theta: Array, base: Array, ridge: Array) -> Array:
        table, anchor = self._table, self._anchor
        start, scale = np.zeros(table.factors.levels), table.weighted(np.ones(len(base))).sum() / 10
        if anchor is not None:
            start, scale = anchor.effects + self._foreseen_change(anchor, theta), min(scale, anchor.value)
        best = best_effects(table, self._link, base, start, ridge, MODE_GAP * scale)
        self.converged = best.converged
        return best.at.effects + best.step

    def _foreseen_change(self, anchor: _Anchor, theta: Array) -> Array:
        """The modes are far from linear in a variance, so their slopes are followed only a short way."""
        change, before = theta - anchor.theta, anchor.theta[self._width :]
        change[self._width :] = np.minimum(change[self._width :], before)
        return change @ anchor.slopes

    def _ridge(self, theta: Array) -> Array:
        return np.repeat(1 / (theta[self._width :] + LEAST_VARIANCE), self._table.factors.sizes)

    def _value_and_gradient(self, theta: Array) -> tuple[float, Array, AtEffects, System, list[Array]]:
        """Also the modes, their Hessian, and for each factor the information on each level's effect."""
        table, factors = self._table, self._table.factors
        base, ridge = table.logits(theta[: self._width]), self._ridge(theta)
        at = at_effects(table, self._link, base, self._modes(theta, base, ridge), ridge)
        terms = table.terms(self._link, at.logits)
        information, scores = table.weighted(terms.information()), factors.totals(at.residuals)
        log_determinant, covariances = _uncertainty(factors, information, ridge)
        if self._quadrature is None:
            posterior = at_the_mode(at.residuals, scores)
        else:
            posterior = self._quadrature.posterior(at.logits, factors.totals(information), 1 / ridge[0])
        value = at.value + 0.5 * (log_determinant - np.log(ridge).sum()) + posterior.correction.sum()

        # The determinant pulls on each logit, both directly and by moving the modes.
        share = factors.first.spread(posterior.spread_share)
        pull = 0.5 * share * information * terms.information_slope() * sum(covariances)
        system, right = System(factors, at.curvatures, ridge), (factors.totals(pull) + posterior.mode_slope)[None]
        (adjoint,), _ = system.solve(right, ADJOINT_ERROR * np.vecdot(right, right / system.diagonal))
        pull -= at.curvatures * factors.times(adjoint)
        shrinkage = [
            (factors.totals(information * each) * ridge)[part] for each, part in zip(covariances, factors.parts)
        ]
        by_level = posterior.variance_slope + posterior.spread_share * np.concatenate(shrinkage)
        by_level -= scores * (2 * factors.totals(pull) + posterior.mode_slope)
        of_variances = [0.5 * by_level[part].sum() for part in factors.parts]
        gradient = np.concatenate([table.transposed_times(posterior.residuals + pull), of_variances])
        return float(value), gradient, at, system, shrinkage


def _uncertainty(factors: Factors, information: Array, ridge: Array) -> _Uncertainty:
    if not factors.others:
        precisions = factors.totals(information) + ridge
        return _Uncertainty(np.log(precisions).sum(), [factors.times(1 / precisions)])
    from scipy import sparse

    from .inverses import determinant_and_inverse

    root = factors.matrix(np.sqrt(information))
    log_determinant, inverse = determinant_and_inverse(
        (root.T @ root + sparse.diags_array(ridge)).tocsr(), factors.sizes
    )
    places, diagonal = factors.places.T, inverse.diagonal()
    covariances = [np.zeros(len(information)) for _ in places]
    for a, b in combinations_with_replacement(range(len(places)), 2):
        entries = diagonal[places[a]] if a == b else inverse[places[a], places[b]]
        for at in {a, b}:
            covariances[at] += entries
    return _Uncertainty(log_determinant, covariances)
