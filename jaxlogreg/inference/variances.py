"""The uncertainty of a fit with random intercepts: its exact Hessian, and an interval for each standard deviation."""

from dataclasses import replace

import numpy as np

from ..grouped.marginal import LEAST_VARIANCE, Marginal, MarginalObjective
from ..runtime.arrays import Array
from ..solvers.factoring import Inverse
from ..solvers.minimise import Solution, minimise
from .distributions import normal_quantile
from .profiles import MOST_ROUNDS, Ends

STEP = 1e-5  # in standard errors, for differences of the exact gradient
PROFILE_GAP = 1e-6  # absolute, in a refit's objective
# The standard error of the log of a standard deviation. Below this, which takes some 50 groups or more, the profile
# is so nearly a parabola in that log that its ends differ from Wald's by under 1%.
PRECISE = 0.1


class Curvature:
    """What the exact Hessian says of the first `width` parameters, and of the variances after them.

    A variance of 0 is taken as known.
    """

    def __init__(self, loss: Marginal, theta: Array, free: Array, width: int) -> None:
        among = free.copy()
        among[width:] &= theta[width:] > 0
        hessian, moving = _exact_hessian(loss, theta, among), width + np.flatnonzero(among[width:])
        given_coefficients = np.linalg.inv(hessian[np.ix_(moving, moving)])
        responses = -given_coefficients @ hessian[moving, :width]  # of each variance's best value to each coefficient
        self.of_coefficients = hessian[:width, :width] + hessian[:width, moving] @ responses
        # The error of the variances' sum is `slopes` times the coefficients' errors, plus an independent part.
        self.slopes, self.own_error = responses.sum(0), float(np.sqrt(given_coefficients.sum()))
        errors = np.full(len(theta), np.nan)
        if among.any():
            errors[among] = np.sqrt(Inverse(hessian[np.ix_(among, among)][None]).matrix().diagonal())
        self.errors = errors[width:]


def _exact_hessian(loss: Marginal, theta: Array, among: Array) -> Array:
    """Over the parameters `among`, with zeros elsewhere.

    The differences run along directions in which the approximate Hessian is the identity, so that correlated columns
    do not magnify their error. No variance falls along any.
    """
    _, gradient, approximate = loss(theta)
    block = np.ix_(among, among)
    factored = Inverse(approximate[block][None])
    root = factored.factor[0] / factored.scale[0][:, None]
    directions = np.zeros((len(root), len(theta)))
    directions[:, among] = np.linalg.inv(factored.factor[0]) * factored.scale[0]
    changes = np.array([loss.value_and_gradient(theta + STEP * each)[1] - gradient for each in directions])
    whitened = changes @ directions.T / STEP
    hessian = np.zeros_like(approximate)
    hessian[block] = root @ (whitened + whitened.T) @ root.T / 2
    return hessian


def sd_interval(
    objective: MarginalObjective, solution: Solution, place: int, variance_error: float, level: float
) -> tuple[float, float]:
    """For the variance at `place`, whose standard error is NaN if it is 0. An end that cannot be found is NaN."""
    quantile, variance = normal_quantile(level), solution.theta[0, place]
    sd = float(np.sqrt(variance))
    if variance_error < 2 * variance * PRECISE:
        factor = float(np.exp(quantile * variance_error / (2 * variance)))
        return sd / factor, sd * factor
    if not variance_error > 0:
        variance_error = objective.loss(solution.theta[0]).hessian[place, place] ** -0.5
    profile = _Profile(objective, solution, place, quantile)
    low = 0.0 if not sd or profile.rise_and_slope(0.0)[0] <= quantile**2 / 2 else None
    if low is None:
        low = profile.end(sd * np.exp(-quantile * variance_error / (2 * variance)))
    return low, profile.end(np.sqrt(variance + 1.5 * quantile * variance_error))


class _Profile:
    """The loss's minimum as a function of one standard deviation."""

    def __init__(self, objective: MarginalObjective, solution: Solution, place: int, quantile: float) -> None:
        free = objective.free.copy()
        free[:, place] = False
        self._objective, self._place, self._quantile = replace(objective, free=free), place, quantile
        self._best, self._last = solution, solution.theta

    def rise_and_slope(self, sd: float) -> tuple[float, float, bool]:
        """And whether the refit converged."""
        start = self._last.copy()
        start[0, self._place] = sd**2
        refit = minimise(self._objective, start, PROFILE_GAP / self._best.value[0])
        self._last = refit.theta
        slope = 2 * np.sqrt(sd**2 + LEAST_VARIANCE) * refit.gradient[0, self._place]
        return float(refit.value[0] - self._best.value[0]), float(slope), bool(refit.converged[0])

    def end(self, guess: float) -> float:
        estimate, self._last = np.sqrt(self._best.theta[0, self._place]), self._best.theta
        ends = Ends(np.array([guess - estimate]), self._quantile)
        for _ in range(MOST_ROUNDS):
            ends.advance(*map(np.atleast_1d, self.rise_and_slope(max(estimate + ends.distance[0], 0.0))))
            if not ends.is_open[0]:
                return float(estimate + ends.distance[0])
        return np.nan
