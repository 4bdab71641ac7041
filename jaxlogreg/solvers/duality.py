"""The duality gap of a penalised fit: a bound on its distance from the optimum that no flat direction can hide.

The residuals that a step predicts are a point of the dual problem. Were the step's quadratic model solved exactly,
that point would be feasible, and the duality gap would be the decrease that the model predicts, which the stopping
rule has already judged. What the step leaves of each coordinate's slope, its `excess`, makes the point infeasible.
The functions here give what repairing that adds to the gap.
"""

import numpy as np

from ..runtime.arrays import namespace
from .penalties import Kinked, Penalty, Point
from .stopping import FLOAT32_TOLERANCE

MATRIX_ROUNDING = 1e-14  # of a Hessian with a unit diagonal, with the jitter that factoring it may take
FLATTEST_UNPENALISED = 1e-22  # of the diagonal: a flatter column is aliased
L1_PROMISE, SMOOTH_PROMISE = 1e-6, 1e-8  # of the docs, relative to the objective


def allowed_gap(penalty: Penalty, tolerance: float) -> float:
    """Half of the promise, which leaves ample room for the stopping rule's own share."""
    if tolerance > FLOAT32_TOLERANCE:
        return np.inf  # a rough fit, which only starts another
    return 0.5 * max(SMOOTH_PROMISE if penalty.is_smooth else L1_PROMISE, 100 * tolerance)


def rounding_in_slope(diagonal: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The slope that a step may really leave, where a rounded matrix with this diagonal says that it leaves none."""
    xp = namespace(direction)
    scale = xp.sqrt(abs(diagonal))
    return MATRIX_ROUNDING * scale * xp.linalg.norm(scale * direction, axis=1, keepdims=True)


def gap_of_ridge(excess: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """For each fit, from the coordinates that have a ridge: its conjugate."""
    return 0.5 * (excess**2 / namespace(excess).where(ridge > 0, ridge, np.inf)).sum(1)


def gap_of_kinked(penalty: Kinked, point: Point, excess: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """For each fit. An elastic net takes the better of two repairs."""
    by_ridge, by_lasso = gap_of_ridge(excess, penalty.ridge), _gap_of_lasso(point, excess, penalty.lasso, sparing=False)
    has_both = penalty.ridge.any(1) & penalty.lasso.any(1)
    # Nothing has made unpenalised columns with bounds orthogonal, so they may be as flat as aliasing allows.
    only_bounded = penalty.has_bound & (penalty.strength == 0)
    by_bounds = gap_of_ridge(excess, FLATTEST_UNPENALISED * diagonal * only_bounded)
    return np.where(has_both, np.minimum(by_ridge, by_lasso), by_ridge + by_lasso) + by_bounds


def gap_without_matrix(point: Point, excess: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """For a lasso whose dual point is the residuals as they are, so that all of each slope is excess.

    The strict gap charges the whole penalty for the worst coordinate, and closing it takes half as many sweeps again.
    Here a nonzero coefficient answers only for itself, which holds if none is off by more than its own size.
    """
    return _gap_of_lasso(point, excess, lasso, sparing=True)


def _gap_of_lasso(point: Point, excess: np.ndarray, lasso: np.ndarray, sparing: bool) -> np.ndarray:
    """Residuals shrunk by the largest share are feasible. That costs the penalty to first order, the loss to second."""
    violations = excess / np.where(lasso > 0, lasso, np.inf)
    shares, penalties = violations / (1 + violations), lasso * abs(point.theta)
    charged = (shares * (point.theta == 0) if sparing else shares).max(1)
    return charged * penalties.sum(1) + (violations * penalties).sum(1) + shares.max(1) ** 2 * point.value
