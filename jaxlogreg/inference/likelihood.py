"""Profile intervals and likelihood-ratio tests: refits with something held fixed, run as one batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..rows.base import Work
from ..rows.orthogonal import Basis
from ..runtime.progress import Progress
from ..solvers import kernels
from ..solvers.curvature import Full
from ..solvers.directions import Directions
from ..solvers.minimise import Solution, minimise
from ..solvers.objective import NotFinite, Objective
from .firth import SAME_PEAK, STEEPER, FirthObjective
from .statistics import normal_quantile, uncentring

MOST_ROUNDS = 40
BATCH_VALUES = 2**23
REFIT_TOLERANCE = 1e-14  # a test reads the difference of two objectives


class Profile:
    """The objective's minimum as a function of one of the user's coefficients."""

    def __init__(
        self, objective: Objective, theta: np.ndarray, value: float, covariance: np.ndarray, basis: Basis
    ) -> None:
        """All in the working columns of `basis`.

        `theta` (1, parameters) is against the first class; `covariance` is zero for what stays fixed.
        """
        self._objective, self._theta, self._value, self._covariance = objective, theta, value, covariance
        to_plain = basis.to_plain(np.eye(theta.size)).T
        self._readers = uncentring(objective.rows.center, objective.classes) @ to_plain  # row j reads coefficient j
        self._basis = basis
        self._moving = np.flatnonzero(covariance.diagonal() > 0)
        self._information = np.zeros((1, *covariance.shape))
        block = np.ix_(self._moving, self._moving)
        self._scale = np.sqrt(covariance.diagonal()[self._moving])
        scales = np.outer(self._scale, self._scale)
        self._information[0][block] = np.linalg.inv(covariance[block] / scales) / scales

    def intervals(self, places: np.ndarray, level: float) -> np.ndarray:
        """(len(places), 2): where twice the rise in the objective reaches the chi-squared quantile."""
        z, both = normal_quantile(level), np.repeat(places, 2)
        ends = np.full(len(both), np.nan)
        for batch in self._batches(len(both)):
            estimates, errors, paths = self._paths(both[batch])
            distance = z * errors * np.where(batch % 2, 1, -1)
            theta, open_ = self._theta + paths * distance[:, None], np.ones(len(batch), bool)
            inside, outside = 0 * distance, np.inf * distance
            for _ in range(MOST_ROUNDS):
                solution = self._refit(both[batch], theta)
                root = np.sqrt(2 * np.maximum(solution.value - self._value, 1e-300))
                inside, outside = np.where(root < z, distance, inside), np.where(root < z, outside, distance)
                # Newton's method on the signed root, which is nearly a straight line; else bisection.
                target = distance + (z - root) * root / np.vecdot(solution.gradient, paths)
                settled = (abs(z - root) < 3e-4) & solution.converged
                # A bracket that closes on no root had its outer end judged by a minimum that was only local.
                outside = np.where((root < z - 0.01) & (abs(outside) < 1.002 * abs(inside)), np.inf * distance, outside)
                sound = ((target - inside) * (outside - target) > 0) & (abs(target) < 3 * abs(distance))
                fallback = np.where(np.isinf(outside), 3 * distance, (inside + outside) / 2)
                change = (np.where(sound | settled, target, fallback) - distance) * open_
                distance, theta = distance + change, solution.theta + paths * change[:, None]
                open_ &= ~settled
                if not open_.any():
                    break
            ends[batch] = np.where(open_, np.nan, estimates + distance)
        return ends.reshape(-1, 2)

    def statistics(self, places: np.ndarray) -> np.ndarray:
        """The likelihood-ratio statistic for each coefficient being zero."""
        rises = np.empty(len(places))
        for batch in self._batches(len(places)):
            estimates, _, paths = self._paths(places[batch])
            rises[batch] = _value(self._refit(places[batch], self._theta - paths * estimates[:, None])) - self._value
        return 2 * np.maximum(rises, 0)

    def _paths(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Estimates, standard errors, and how theta moves, to first order, as each coefficient rises by 1."""
        readers = self._readers[places]
        shifts = readers @ self._covariance
        variances = np.vecdot(shifts, readers)
        return readers @ self._theta[0], np.sqrt(variances), shifts / variances[:, None]

    def _refit(self, places: np.ndarray, start: np.ndarray) -> Solution:
        held = self._readers[places][:, self._moving] * self._scale
        basis = np.zeros((len(places), start.shape[1], len(self._moving) - 1))
        basis[:, self._moving] = np.linalg.qr(held[..., None], mode="complete").Q[..., 1:] * self._scale[:, None]
        objective = replace(self._objective, basis=basis)

        def from_start(start: np.ndarray) -> Solution:
            directions = Directions(objective, len(start))
            directions.curvature = Full(self._information)
            return minimise(objective, start, max(1e-8 / self._value, 1e-15), directions=directions)

        solution = from_start(start)
        if not (isinstance(objective, FirthObjective) and objective.may_have_several_peaks):
            return solution
        # On little data Firth's objective can have several minima, so also start from flatter and steeper models.
        readers = self._readers[places]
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

    def _batches(self, count: int) -> Iterator[np.ndarray]:
        size = max(1, BATCH_VALUES // self._theta.size**2)
        with Progress("profile", "fits", count) as progress:
            for start in range(0, count, size):
                yield np.arange(start, min(start + size, count))
                progress.advance(min(size, count - start))


def value_without(
    objective: Objective, start: np.ndarray, groups: list[list[int]], basis: Basis | None = None
) -> np.ndarray:
    """The objective's minimum with each group of the user's columns, in turn, held at zero.

    `start` has only intercepts. `basis` is the objective's, if it has working columns.
    """
    if basis is not None and not basis.is_plain:
        spans = (_span_without(objective, group, basis) for group in groups)
        return np.array([_value(minimise(replace(objective, basis=span), start, REFIT_TOLERANCE))[0] for span in spans])
    values = []
    size = max(1, BATCH_VALUES // start.size**2)
    for first in range(0, len(groups), size):
        free = np.repeat(objective.free, len(groups[first : first + size]), axis=0)
        for row, group in zip(free, groups[first : first + size]):
            row[1:][group] = False
        values.append(
            _value(minimise(replace(objective, free=free), start * np.tile(free, objective.classes), REFIT_TOLERANCE))
        )
    return np.concatenate(values) if values else np.empty(0)


def _span_without(objective: Objective, group: list[int], basis: Basis) -> np.ndarray:
    """(1, parameters, k): well-conditioned directions that span what the user's other columns do."""
    free = objective.free[0]
    kept = free.copy()
    kept[1:][group] = False
    norms = np.sqrt(objective.rows.sum(kernels.squares, work=Work())[0][0, free])
    plain_columns = basis.from_plain(np.eye(len(free))[kept])[:, free]
    span = np.zeros((len(free), kept.sum()))
    span[free] = np.linalg.qr((plain_columns * norms).T).Q / norms[:, None]
    moving_classes = np.eye(objective.classes)[:, 1:] if objective.classes > 1 else np.eye(1)
    return np.kron(moving_classes, span)[None]


def _value(solution: Solution) -> np.ndarray:
    return np.where(solution.converged, solution.value, np.nan)
