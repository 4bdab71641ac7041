"""Where to step next under a lasso or bounds."""

import numpy as np

from ..runtime.arrays import Flat, Hessians, PerFit
from . import duality, proximal
from .curvature import Curvature, Diagonal, Full
from .directions import Direction, ScaledQuasiNewton
from .objective import Objective
from .penalties import Point
from .per_fit import unpacked
from .quasi_newton import History
from .search import Proposal

LEAST_SECANT_SHARE = 1e-3  # of the curvature that the matrix expected: BFGS would make it nearly singular with less


def kinked_direction(objective: Objective, curvature: Curvature, history: History) -> Direction:
    """As `smooth_direction`."""
    if isinstance(curvature, Full):
        return ProximalNewton(objective, curvature, history)
    assert isinstance(curvature, Diagonal)
    curvature.prepare(objective)
    return ProjectedQuasiNewton(curvature, history)


class ProjectedQuasiNewton(ScaledQuasiNewton):
    """Kinks, and no matrix: the same, cut off at the kinks."""

    def propose(self, objective: Objective, point: Point) -> Proposal:
        penalty = objective.penalty.with_kinks()
        direction, gap = proximal.projected_direction(point, self._history, self._curvature, penalty)
        return Proposal(direction, unpacked(penalty.predicted_change(point, direction)), unpacked(gap))

    def duality_gap(self, objective: Objective, point: Point) -> PerFit:
        penalty = objective.penalty.with_kinks()
        if penalty.ridge.any():
            return super().duality_gap(objective, point)
        excess = abs(penalty.steepest_slope(point.theta, point.gradient)) * objective.free_parameters
        return duality.gap_without_matrix(point, excess, penalty.lasso)


class ProximalNewton:
    """Kinks, and a matrix: to the exact minimum of the quadratic model with its kinks. BFGS updates the matrix."""

    def __init__(self, objective: Objective, curvature: Full, history: History) -> None:
        curvature.check_precision(objective)
        self._history = history
        self._matrix, self._diagonal = curvature.matrix(objective), curvature.diagonal

    def propose(self, objective: Objective, point: Point) -> Proposal:
        penalty = objective.penalty.with_kinks()
        models = [proximal.Matrix(self._matrix[fit % len(self._matrix)]) for fit in range(len(point.theta))]
        self._landing = proximal.newton_landing(
            point, models, penalty, objective.free_parameters, self._history.landing
        )
        self._history.landing = self._landing.theta
        self._step = self._landing.theta - point.theta
        slope = unpacked(penalty.predicted_change(point, self._step))
        return Proposal(self._step, slope, -0.5 * slope)

    def learn(self, objective: Objective, step: Flat, change: Flat) -> None:
        self._matrix = _bfgs_update(self._matrix, step, change * objective.free_parameters)

    def duality_gap(self, objective: Objective, point: Point) -> PerFit:
        penalty = objective.penalty.with_kinks()
        left_over = abs(penalty.steepest_slope(*self._landing))
        excess = (duality.rounding_in_slope(self._diagonal, self._step) + left_over) * objective.free_parameters
        return duality.gap_of_kinked(penalty, point, excess, self._diagonal)


def _bfgs_update(matrix: Hessians, step: Flat, change: Flat) -> Hessians:
    expected = (matrix @ step[..., None])[..., 0]
    seen, assumed = np.vecdot(step, change), np.vecdot(step, expected)
    usable = (seen > LEAST_SECANT_SHARE * assumed) & (assumed > History.LEAST_CURVATURE)
    weights = np.stack([1 / np.where(usable, seen, np.inf), -1 / np.where(usable, assumed, np.inf)], axis=1)
    vectors = np.stack([change, expected], axis=1)
    return matrix + vectors.mT @ (vectors * weights[..., None])
