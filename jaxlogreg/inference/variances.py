"""The uncertainty of a fit with random intercepts: the coefficients' Hessian, and each spread's interval."""

from dataclasses import replace

import numpy as np

from ..grouped.marginal import LEAST_VARIANCE, Marginal
from ..grouped.marginal_search import MarginalObjective, exact_hessian, minimise_marginal
from ..runtime.arrays import Array
from ..runtime.limits import LARGEST_SD
from ..solvers.factoring import Inverse
from ..solvers.minimise import Solution
from .distributions import normal_quantile
from .profiles import MOST_ROUNDS, Ends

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
        hessian, moving = exact_hessian(loss, theta, among), width + np.flatnonzero(among[width:])
        given_coefficients = np.linalg.pinv(hessian[np.ix_(moving, moving)])
        responses = -given_coefficients @ hessian[moving, :width]  # of each variance's best value to each coefficient
        self.of_coefficients = hessian[:width, :width] + hessian[:width, moving] @ responses
        # The error of the variances' sum is `slopes` times the coefficients' errors, plus an independent part.
        self.slopes, self.own_error = responses.sum(0), float(np.sqrt(given_coefficients.sum()))
        errors = np.full(len(theta), np.nan)
        if among.any():
            errors[among] = np.sqrt(Inverse(hessian[np.ix_(among, among)][None]).matrix().diagonal())
        self.errors = errors[width:]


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
        objective, loss = self._objective, self._objective.loss
        assert isinstance(loss, Marginal)
        start = loss.with_variance(self._last[0], self._place, sd**2, objective.free[0])[None]
        refit = minimise_marginal(
            objective, objective.penalty.nearest_allowed(start), PROFILE_GAP / (1 + self._best.value[0])
        )
        self._last = refit.theta
        slope = 2 * np.sqrt(sd**2 + LEAST_VARIANCE) * refit.gradient[0, self._place]
        return float(refit.value[0] - self._best.value[0]), float(slope), bool(refit.converged[0])

    def end(self, guess: float) -> float:
        estimate, self._last = np.sqrt(self._best.theta[0, self._place]), self._best.theta
        ends = Ends(np.array([min(guess, LARGEST_SD) - estimate]), self._quantile)
        for _ in range(MOST_ROUNDS):
            sd = float(np.clip(estimate + ends.distance[0], 0, LARGEST_SD))
            rise, slope, converged = self.rise_and_slope(sd)
            if sd == LARGEST_SD and rise < self._quantile**2 / 2:
                return np.inf
            if not converged:
                break
            ends.advance(np.array([rise]), np.array([slope]), np.array([converged]))
            if not ends.is_open[0]:
                return float(estimate + ends.distance[0])
        return np.nan
