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
from ..solvers.objective import Objective
from ..solvers.schedule import Schedule
from ..solvers.stopping import UNPENALISED_TOLERANCE
from .firth import SAME_PEAK, FirthObjective

MOST_ROUNDS = 40  # of refits for an interval's end; an ordinary one takes two or three
MOST_SEARCHES = 10  # for a lower minimum at one end
RIVAL_SLOPES = (0.5, 1, 1, 1, 1, 1.5, 1.5, 2, 2)  # of the starts of that search, as multiples of the minimum in hand
RIVAL_SCATTER = 3  # around those, in standard errors
RIVAL_SWEEPS = (30, 50, 100)  # in turn, on the starts still running; one that needs more is lost in rounding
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
        self._firth = objective if isinstance(objective, FirthObjective) and objective.may_have_several_peaks else None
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
            distances = quantile * errors * np.where(batch % 2, 1, -1)
            theta = self._theta + paths * distances[:, None]
            found[batch] = estimates + self._distances(both[batch], theta, distances, quantile)
        return found.reshape(-1, 2)

    def _distances(
        self, places: Array, theta: Flat, distances: PerFit, quantile: float, searches: int = MOST_SEARCHES
    ) -> PerFit:
        """Follow each minimum from `theta` to its interval's end. Where a lower minimum lies there, follow that on."""
        ends, (_, _, paths) = Ends(distances, quantile), self._paths(places)
        for _ in range(MOST_ROUNDS):
            refit = self._refit(places, theta)
            distances = ends.distance
            change = ends.advance(refit.value - self._value, np.vecdot(refit.gradient, paths), refit.converged)
            theta = refit.theta + paths * change[:, None]
            if not ends.is_open.any():
                break
        found = np.where(ends.is_open, np.nan, ends.distance)
        lowest, _, is_other = self._lowest(places, refit)
        if is_other.any():
            rest = places[is_other], lowest[is_other], distances[is_other]
            found[is_other] = self._distances(*rest, quantile, searches - 1) if searches else np.nan
        return found

    def statistics(self, places: Array) -> Array:
        """The likelihood-ratio statistic for each coefficient being zero."""
        rises = np.empty(len(places))
        for batch in self._batches(len(places)):
            estimates, _, paths = self._paths(places[batch])
            refit = self._refit(places[batch], self._theta - paths * estimates[:, None])
            rises[batch] = self._lowest(places[batch], refit)[1] - self._value
        return 2 * np.maximum(rises, 0)

    def _paths(self, places: Array) -> tuple[PerFit, PerFit, Flat]:
        """Estimates, standard errors, and how theta moves, to first order, as each coefficient rises by 1."""
        readers = self._readers[places]
        shifts = readers @ self._covariance
        variances = np.vecdot(shifts, readers)
        return readers @ self._theta[0], np.sqrt(variances), shifts / variances[:, None]

    def _refit(self, places: Array, start: Flat, most_sweeps: int | None = None) -> Solution:
        """Each fit holds one coefficient at its value in `start`."""
        readers, start = self._readers[places], self._objective.likelihood.with_open_gaps(start, self._theta)
        held = readers[:, self._moving] * self._errors
        span = np.zeros((len(places), start.shape[1], len(self._moving) - 1))
        span[:, self._moving] = np.linalg.qr(held[..., None], mode="complete").Q[..., 1:] * self._errors[:, None]
        objective = replace(self._objective, span=span)
        schedule = Schedule(objective, len(start), first=Full(self._information))
        tolerance = max(PROFILE_GAP / self._value, UNPENALISED_TOLERANCE)
        return minimise(objective, start, tolerance, schedule=schedule, most_sweeps=most_sweeps)

    def _lowest(self, places: Array, refit: Solution) -> tuple[Flat, PerFit, PerFit]:
        """The lowest minimum that holds each coefficient where `refit` does, its value, and whether it is another.

        On little data Firth's objective can have several, so this also starts from scattered models.
        """
        theta, value, is_other = refit.theta.copy(), _value(refit), np.zeros(len(places), bool)
        if self._firth is None:
            return theta, value, is_other
        starts = self._rival_starts(places, refit.theta)
        owners = np.tile(np.arange(len(places)), len(starts) // len(places))
        for sweeps in RIVAL_SWEEPS:
            if not len(starts) or not (is_sound := self._firth.has_information(starts)).any():
                break
            starts, owners = starts[is_sound], owners[is_sound]
            rivals = self._refit(places[owners], starts, sweeps)
            for rival in np.flatnonzero(rivals.converged):
                if not rivals.value[rival] > value[owner := owners[rival]] - SAME_PEAK:
                    theta[owner], value[owner], is_other[owner] = rivals.theta[rival], rivals.value[rival], True
            starts, owners = rivals.theta[~rivals.converged], owners[~rivals.converged]
        return theta, value, is_other

    def _rival_starts(self, places: Array, theta: Flat) -> Flat:
        """Several for each of `theta`, with the same value of its coefficient. They are the same on every run."""
        readers, paths = self._readers[places], self._paths(places)[2]
        scatter = np.zeros((len(self._moving), theta.shape[1]))
        scatter[:, self._moving] = RIVAL_SCATTER * self._covariance_root()
        noise = np.random.default_rng(0).standard_normal((len(RIVAL_SLOPES), len(theta), len(scatter))) @ scatter
        guesses = np.reshape(RIVAL_SLOPES, (-1, 1, 1)) * theta + noise
        scattered = guesses + paths * np.vecdot(readers, theta - guesses)[..., None]
        # In the flattest start the coefficient is alone, unless nearly dependent columns have to move with it.
        axes = np.eye(theta.shape[1])[places] if self._basis.is_plain else paths
        return np.concatenate([axes * np.vecdot(readers, theta)[:, None], *scattered])

    def _covariance_root(self) -> Array:
        """R with R'R the covariance of what moves."""
        correlations, scale = unit_diagonal(self._covariance[np.ix_(self._moving, self._moving)])
        values, vectors = np.linalg.eigh(correlations)
        return (vectors * np.sqrt(values.clip(0))).T / scale

    def _batches(self, count: int) -> Iterator[Array]:
        starts = 1 + len(RIVAL_SLOPES) if self._firth else 1
        size = max(1, BATCH_VALUES // (starts * self._theta.size**2))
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
