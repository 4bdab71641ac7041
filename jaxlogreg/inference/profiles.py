"""Profile intervals and likelihood-ratio tests: refits with something held fixed, run as one batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..rows.blocks import Work
from ..rows.centring import uncentred
from ..rows.orthogonal import Basis
from ..runtime.arrays import Array, Flat, PerFit
from ..runtime.progress import Progress
from ..solvers import kernels
from ..solvers.curvature import Full
from ..solvers.factoring import unit_diagonal
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import NotFinite, Objective
from ..solvers.schedule import Schedule
from ..solvers.stopping import UNPENALISED_TOLERANCE
from .firth import SAME_PEAK, STEEPER, FirthObjective

MOST_ROUNDS = 40  # of refits for an interval's end; an ordinary one takes two or three
BATCH_VALUES = 2**23  # in the Hessians of the refits that run together
TEST_TOLERANCE = 1e-14  # a test reads the difference of two objectives
PROFILE_GAP = 1e-8  # absolute, in a refit's objective
SETTLED_MISS = 3e-4  # in standard errors; the Newton step that follows squares it
CLEAR_MISS = 0.01  # in standard errors: more than a refit's inexactness could explain
CLOSED_BRACKET = 1.002  # the ratio of its ends
FARTHEST_JUMP = 3  # times the distance so far; the profile may flatten, and Newton's step then has no end


class Ends:
    """The search for some intervals' ends, each as its signed distance from the estimate."""

    def __init__(self, distance: PerFit, quantile: float) -> None:
        self.distance, self._quantile = distance, quantile
        self.is_open = np.ones(len(distance), bool)
        self._inside, self._outside = np.zeros_like(distance), np.inf * distance

    def advance(self, rise: PerFit, slope: PerFit, converged: PerFit) -> PerFit:
        """Take in how far the objective has risen at `distance`, and how steeply. Returns the change in distance."""
        distance, root = self.distance, np.sqrt(2 * np.maximum(rise, np.finfo(float).tiny))
        miss = self._quantile - root
        inside = self._inside = np.where(miss > 0, distance, self._inside)
        outside = np.where(miss > 0, self._outside, distance)
        # A bracket that closes on no root had its outer end judged by a minimum that was only local.
        is_false = (miss > CLEAR_MISS) & (abs(outside) < CLOSED_BRACKET * abs(inside))
        outside = self._outside = np.where(is_false, np.inf * distance, outside)

        newton = distance + miss * root / slope  # the signed root is nearly a straight line
        is_settled = (abs(miss) < SETTLED_MISS) & converged
        is_sound = ((newton - inside) * (outside - newton) > 0) & (abs(newton) < FARTHEST_JUMP * abs(distance))
        fallback = np.where(np.isinf(outside), FARTHEST_JUMP * distance, (inside + outside) / 2)
        change = (np.where(is_sound | is_settled, newton, fallback) - distance) * self.is_open
        self.distance, self.is_open = distance + change, self.is_open & ~is_settled
        return change


class Profile:
    """The objective's minimum as a function of one of the user's coefficients."""

    def __init__(self, objective: Objective, theta: Flat, value: float, covariance: Array, basis: Basis) -> None:
        """All in the working columns of `basis`.

        `theta` (1, parameters) is against the first class; `covariance` is zero for what stays fixed.
        """
        self._objective, self._theta, self._value, self._covariance = objective, theta, value, covariance
        self._readers = uncentred(basis.to_plain(np.eye(theta.size)), objective.rows.center).T  # row j: coefficient j
        self._basis = basis
        self._moving = np.flatnonzero(covariance.diagonal() > 0)
        block = np.ix_(self._moving, self._moving)
        correlations, scale = unit_diagonal(covariance[block])
        self._errors = 1 / scale
        self._information = np.zeros((1, *covariance.shape))
        self._information[0][block] = np.linalg.inv(correlations) * np.outer(scale, scale)

    def intervals(self, places: Array, quantile: float) -> Array:
        """(len(places), 2): where twice the rise in the objective reaches the square of `quantile`."""
        both = np.repeat(places, 2)
        found = np.full(len(both), np.nan)
        for batch in self._batches(len(both)):
            estimates, errors, paths = self._paths(both[batch])
            ends = Ends(quantile * errors * np.where(batch % 2, 1, -1), quantile)
            theta = self._theta + paths * ends.distance[:, None]
            for _ in range(MOST_ROUNDS):
                refit = self._refit(both[batch], theta)
                change = ends.advance(refit.value - self._value, np.vecdot(refit.gradient, paths), refit.converged)
                theta = refit.theta + paths * change[:, None]
                if not ends.is_open.any():
                    break
            found[batch] = np.where(ends.is_open, np.nan, estimates + ends.distance)
        return found.reshape(-1, 2)

    def statistics(self, places: Array) -> Array:
        """The likelihood-ratio statistic for each coefficient being zero."""
        rises = np.empty(len(places))
        for batch in self._batches(len(places)):
            estimates, _, paths = self._paths(places[batch])
            rises[batch] = _value(self._refit(places[batch], self._theta - paths * estimates[:, None])) - self._value
        return 2 * np.maximum(rises, 0)

    def _paths(self, places: Array) -> tuple[PerFit, PerFit, Flat]:
        """Estimates, standard errors, and how theta moves, to first order, as each coefficient rises by 1."""
        readers = self._readers[places]
        shifts = readers @ self._covariance
        variances = np.vecdot(shifts, readers)
        return readers @ self._theta[0], np.sqrt(variances), shifts / variances[:, None]

    def _refit(self, places: Array, start: Flat) -> Solution:
        """Each fit holds one coefficient at its value in `start`."""
        readers, start = self._readers[places], self._objective.likelihood.with_open_gaps(start, self._theta)
        held = readers[:, self._moving] * self._errors
        span = np.zeros((len(places), start.shape[1], len(self._moving) - 1))
        span[:, self._moving] = np.linalg.qr(held[..., None], mode="complete").Q[..., 1:] * self._errors[:, None]
        objective = replace(self._objective, span=span)

        def from_start(start: Flat) -> Solution:
            schedule = Schedule(objective, len(start), first=Full(self._information))
            return minimise(objective, start, max(PROFILE_GAP / self._value, UNPENALISED_TOLERANCE), schedule=schedule)

        solution = from_start(start)
        if not (isinstance(objective, FirthObjective) and objective.may_have_several_peaks):
            return solution
        # On little data Firth's objective can have several minima, so also start from flatter and steeper models.
        # To hold its value, the coefficient moves alone, unless nearly dependent columns have to move with it.
        axes = np.eye(start.shape[1])[places] if self._basis.is_plain else self._paths(places)[2]
        for guess in (0 * start, 2 * start, *(factor * self._theta for factor in STEEPER)):
            try:
                other = from_start(guess + axes * np.vecdot(readers, start - guess)[:, None])
            except NotFinite:  # so steep that no row has any information
                continue
            better = other.converged & ((other.value < solution.value - SAME_PEAK) | ~solution.converged)
            for name in ("theta", "value", "gradient", "converged"):
                getattr(solution, name)[better] = getattr(other, name)[better]
        return solution

    def _batches(self, count: int) -> Iterator[Array]:
        size = max(1, BATCH_VALUES // self._theta.size**2)
        with Progress("profile", "fits", count) as progress:
            for start in range(0, count, size):
                yield np.arange(start, min(start + size, count))
                progress.advance(min(size, count - start))


def value_without(objective: Objective, start: Flat, groups: list[list[int]], basis: Basis | None = None) -> PerFit:
    """The objective's minimum with each group of the user's columns, in turn, held at zero.

    `start` has only intercepts. `basis` is the objective's, if it has working columns.
    """
    if basis is not None and not basis.is_plain:
        restricted = (replace(objective, span=_span_without(objective, group, basis)) for group in groups)
        return np.array([_value(minimise(each, start, TEST_TOLERANCE))[0] for each in restricted])
    values = []
    size = max(1, BATCH_VALUES // start.size**2)
    for first in range(0, len(groups), size):
        free = np.concatenate([free_without(objective.free, group) for group in groups[first : first + size]])
        batch = replace(objective, free=free)
        values.append(_value(minimise(batch, start * batch.free_parameters, TEST_TOLERANCE)))
    return np.concatenate(values) if values else np.empty(0)


def free_without(free: Array, columns: list[int]) -> Array:
    """`free` (1, 1 + columns), with these of the user's columns held."""
    rest = free.copy()
    rest[0, 1:][columns] = False
    return rest


def _span_without(objective: Objective, group: list[int], basis: Basis) -> Array:
    """(1, parameters, k): well-conditioned directions that span what the user's other columns do."""
    (free,), (kept,), likelihood = objective.free, free_without(objective.free, group), objective.likelihood
    (squares,) = objective.rows.sum(kernels.squares, work=Work())
    norms = np.sqrt(squares[0, free])
    plain_columns = basis.from_plain(np.eye(len(free))[kept])[:, free]
    span = np.zeros((len(free), kept.sum()))
    span[free] = np.linalg.qr((plain_columns * norms).T).Q / norms[:, None]
    return np.kron(np.eye(likelihood.logits)[:, likelihood.redundant_logits :], span)[None]


def _value(solution: Solution) -> PerFit:
    return np.where(solution.converged, solution.value, np.nan)
